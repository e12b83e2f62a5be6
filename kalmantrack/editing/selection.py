"""Decide which samples the spans keep and the circles hide, and express that as a `RowSelection`."""

import numpy as np

from kalmantrack.arrays import Floats, Mask, find_neighbors, get_previous
from kalmantrack.editing.edits import Edits
from kalmantrack.editing.span import Bound, parse_span
from kalmantrack.errors import NotATrackError, OptionError
from kalmantrack.metrics.steps import Estimation
from kalmantrack.timeline import Samples
from kalmantrack.track.counters import compute_removed_counts
from kalmantrack.track.selection import RowSelection, mark_inside
from kalmantrack.track.timestamps import to_unix_seconds
from kalmantrack.track.track import Circle
from kalmantrack.units import UNIT_SYSTEMS, format_duration

TOLERANCE = 1e-3  # in seconds or metres, so that a bound may be given as it was printed
MIN_FIX_COUNT = 2


def select_spans(estimation: Estimation, edits: Edits) -> RowSelection:
    """Select the rows within `edits.crop` and outside `edits.remove`. All count along the whole recording."""
    samples, distance_m = estimation.samples, estimation.steps.cumulative_distance_m
    is_kept = np.ones(len(samples), dtype=bool)
    if edits.crop is not None:
        is_kept = _mark_span(samples, distance_m, edits.crop)
        if _count_fixes(samples, is_kept) < MIN_FIX_COUNT:
            raise OptionError(f"the span {edits.crop} is empty: {_describe_extent(samples, distance_m)}")
    for span in edits.remove:
        is_removed = _mark_span(samples, distance_m, span)
        if not is_removed.any():
            raise OptionError(f"the span {span} to remove is empty: {_describe_extent(samples, distance_m)}")
        is_kept &= ~is_removed
        if _count_fixes(samples, is_kept) < MIN_FIX_COUNT:
            raise OptionError(
                f"removing the span {span} leaves no track: {_describe_extent(samples, distance_m)}"
            )
    return _build_selection(estimation, is_kept, np.zeros(len(samples), dtype=bool), ())


def select_outside(estimation: Estimation, circles: tuple[Circle, ...]) -> RowSelection:
    """Hide each row whose recorded or estimated position lies within `circles`."""
    samples, trajectory = estimation.samples, estimation.trajectory
    is_hidden = mark_inside(circles, samples.recorded.lat, samples.recorded.lon)
    is_hidden |= mark_inside(circles, trajectory.lat, trajectory.lon)
    if _count_fixes(samples, ~is_hidden) < MIN_FIX_COUNT:
        raise NotATrackError("every position lies in or near a privacy zone, so no track is left to write")
    # A row without a fix may still have a course, or a position that was filled in from a hidden one.
    before, after = find_neighbors(samples.recorded.has_fix)
    is_hidden |= is_hidden[before] | is_hidden[after]
    return _build_selection(estimation, np.ones(len(samples), dtype=bool), is_hidden, circles)


def _build_selection(
    estimation: Estimation, is_kept: Mask, is_hidden: Mask, circles: tuple[Circle, ...]
) -> RowSelection:
    """Convert masks of samples to a selection of rows."""
    samples, order = estimation.samples, estimation.samples.order
    track_starts = order.track_boundaries[:-1]
    follows_kept = get_previous(is_kept)
    follows_kept[track_starts] = True
    earlier_count = np.cumsum(is_kept) - is_kept
    has_earlier = earlier_count > np.repeat(earlier_count[track_starts], np.diff(order.track_boundaries))
    removed_distance_m = np.zeros(len(samples))
    if samples.has_device_distance:
        for track in order.find_tracks(~is_kept):
            removed_distance_m[track] = compute_removed_counts(
                samples.recorded.raw_distance_m[track], is_kept[track]
            )
    return RowSelection(
        recorded=estimation.track.columns,
        is_kept=is_kept[order.inverse],
        is_step_kept=(is_kept & follows_kept)[order.inverse],
        follows_cut=(is_kept & ~follows_kept & has_earlier)[order.inverse],
        removed_distance_m=removed_distance_m[order.inverse],
        is_hidden=is_hidden[order.inverse],
        circles=circles,
    )


def _mark_span(samples: Samples, distance_m: Floats, span: str) -> Mask:
    """Mark the samples in `span`, bounds included. Each of a table's tracks counts from its own ends."""
    start, end = parse_span(span)
    is_selected = np.ones(len(samples), dtype=bool)
    if start:
        is_selected &= _measure_from_bound(samples, distance_m, start) > -TOLERANCE
    if end:
        is_selected &= _measure_from_bound(samples, distance_m, end) < TOLERANCE
    return is_selected


def _measure_from_bound(samples: Samples, distance_m: Floats, bound: Bound) -> Floats:
    """Return how far each sample lies after `bound`, in seconds or metres."""
    values = distance_m
    if bound.axis != "distance":
        has_time = ~np.isnan(samples.elapsed_s)
        if not has_time.any():
            raise OptionError("the track has no times to cut by; give distances, such as 1km..42.2km")
        time_s = samples.elapsed_s if bound.axis == "elapsed" else to_unix_seconds(samples.recorded.time)
        last_timed, _ = find_neighbors(has_time)  # a sample without a valid time goes with the one before it
        values = time_s[last_timed]
    if bound.is_from_end:
        boundaries = samples.order.track_boundaries
        values = values - np.repeat(values[boundaries[1:] - 1], np.diff(boundaries))
    return values - bound.value


def _count_fixes(samples: Samples, mask: Mask) -> int:
    return int(np.count_nonzero((mask & samples.recorded.has_fix)[samples.order.inverse]))


def _describe_extent(samples: Samples, distance_m: Floats) -> str:
    duration = format_duration(np.fmax.reduce(samples.elapsed_s, initial=0))
    length = " or ".join(units.format_distance(distance_m.max()) for units in UNIT_SYSTEMS.values())
    return f"the track lasts {duration}, and {length}"
