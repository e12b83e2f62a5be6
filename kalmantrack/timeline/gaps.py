"""Gaps and pauses. This module alone decides which steps of a recording were travelled.

A gap is an unusually long time between two rows. One that was crossed at about the usual speed, as a tunnel
is, adds distance and moving time. Any other is a pause, like one that the file declares, and adds neither.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, compute_median, find_slices, get_previous, mark_changes
from kalmantrack.track import Columns, geodesy
from kalmantrack.track.counters import compute_increments

# A gap is longer than MIN_GAP_S, and than MIN_GAP_RATIO times the step duration at STEP_QUANTILE.
MIN_GAP_S = 10.0
MIN_GAP_RATIO = 3.0
STEP_QUANTILE = 0.9
RATE_STEP_COUNT = 6  # this many long steps in a row are a lower rate, not gaps
# A long gap starts a segment even if it was travelled. It exceeds this time and this many median steps.
MIN_LONG_GAP_S = 120.0
MIN_LONG_GAP_STEPS = 10
# A gap was travelled if the speed across it is between these multiples of the usual speed, or up to the
# track's fast speed. A slower one is a stop or a walk, and a faster one is a ride in a vehicle.
MIN_SPEED_RATIO = 0.5
MAX_SPEED_RATIO = 2.5
FAST_SPEED_QUANTILE = 0.95
MIN_USUAL_SPEED_MPS = 1.0  # slower steps beside a gap are no evidence of the speed within it
NEARBY_STEP_COUNT = 15  # on each side of a gap, for the local speed
END_FIX_COUNT = 5  # on each side of a gap; their median position is not affected by a spike
MIN_INDEPENDENT_ROW_COUNT = 100
MIN_COUNTED_S = 2.0  # a paused device may still count this much travel
MIN_DISPLACEMENT_M = 20.0  # a shorter step may be GPS noise


class Breaks(NamedTuple):
    """Properties of the step into each sample."""

    is_gap: Mask
    is_pause: Mask  # declared or not
    is_segment_start: Mask
    is_fast_pause: Mask  # undeclared, and crossed too fast, as in a vehicle


def compute_long_gap_threshold(median_step_s: float) -> float:
    return max(MIN_LONG_GAP_S, MIN_LONG_GAP_STEPS * median_step_s)


def mark_declared_pauses(
    recorded: Columns, elapsed_s: Floats, tracks: Sequence[slice], is_reordered: bool
) -> Mask:
    """Mark the samples at which the file starts a new segment, or a table a new track."""
    if not is_reordered:
        is_declared = mark_changes(recorded.segment)
    else:  # a misplaced row may be in any segment, so a pause also needs a long step between two fixes
        is_declared = np.zeros(len(elapsed_s), dtype=bool)
        for track in tracks:
            fixes = track.start + np.flatnonzero(recorded.has_fix[track])
            dt_s = elapsed_s[fixes] - get_previous(elapsed_s[fixes])
            is_declared[fixes] = mark_changes(recorded.segment[fixes]) & (dt_s > 2 * compute_median(dt_s[1:]))
    is_declared[[track.start for track in tracks[1:]]] = True
    return is_declared


def find_breaks(recorded: Columns, elapsed_s: Floats, is_declared: Mask, track_boundaries: Ints) -> Breaks:
    """Add the gaps, and the pauses among them, to the pauses that the file declares."""
    is_gap, is_fast_pause = np.zeros((2, len(elapsed_s)), dtype=bool)
    breaks = Breaks(is_gap, is_declared.copy(), is_declared.copy(), is_fast_pause)
    timed = np.flatnonzero(~np.isnan(elapsed_s))
    long_steps = timed[1:][np.abs(np.diff(elapsed_s[timed])) > MIN_GAP_S]
    for track in find_slices(track_boundaries, long_steps):
        _mark_gaps(recorded.select(track), elapsed_s[track], Breaks(*(mask[track] for mask in breaks)))
    return breaks


def mark_independent_pauses(breaks: Breaks) -> Mask:
    """Mark the fast pauses with enough rows on both sides to smooth each alone. A few may all be a fault."""
    is_independent = breaks.is_pause & breaks.is_segment_start
    starts = np.flatnonzero(is_independent)
    row_counts = np.diff(starts, prepend=0, append=len(is_independent))
    is_independent[starts] = np.minimum(row_counts[:-1], row_counts[1:]) >= MIN_INDEPENDENT_ROW_COUNT
    return is_independent & breaks.is_fast_pause


def _mark_gaps(recorded: Columns, elapsed_s: Floats, breaks: Breaks) -> None:
    """Mark the gaps of one track in `breaks`, which holds its declared pauses."""
    timed = np.flatnonzero(~np.isnan(elapsed_s))
    dt_s = np.diff(elapsed_s[timed])
    forward_s = np.sort(dt_s[dt_s > 0]) if (dt_s > 0).any() else np.zeros(1)
    is_long = np.abs(dt_s) > compute_long_gap_threshold(forward_s[(len(forward_s) - 1) // 2])
    breaks.is_segment_start[timed[1:]] |= is_long
    threshold_s = max(MIN_GAP_S, MIN_GAP_RATIO * _get_quantile(forward_s, STEP_QUANTILE))
    step_count = np.diff(timed)  # rows without a valid time share the duration
    is_gap = (is_long & (step_count == 1)) | (dt_s > threshold_s * step_count)
    is_gap[is_gap] = ~_mark_regular_steps(dt_s, np.flatnonzero(is_gap))
    if not is_gap.any():
        return
    first, last = timed[:-1][is_gap], timed[1:][is_gap]
    breaks.is_gap[last] = True
    is_travelled, is_fast, length_m = _classify_gaps(
        recorded, elapsed_s, breaks.is_gap | breaks.is_pause, first, last
    )
    is_travelled &= dt_s[is_gap] > 0
    # A declared pause explains the duration, so untimed rows beside it are no part of the pause.
    declared_count = np.cumsum(breaks.is_pause)
    is_travelled |= (declared_count[last] > declared_count[first]) & np.isnat(recorded.time[last - 1])
    breaks.is_fast_pause[last] = is_fast & ~is_travelled
    breaks.is_segment_start[last] |= ~is_travelled & (length_m > MIN_DISPLACEMENT_M)
    # Rows with outlier timestamps may lie within a pause.
    for start, end in zip(first[~is_travelled].tolist(), last[~is_travelled].tolist(), strict=True):
        breaks.is_pause[start + 1 : end + 1] = True


def _mark_regular_steps(dt_s: Floats, steps: Ints) -> Mask:
    """Mark the `steps` that resemble most of those on one side, as when a logger has lowered its rate."""
    padded_s, offsets = np.pad(dt_s, RATE_STEP_COUNT), np.arange(RATE_STEP_COUNT)
    before_s, after_s = (
        np.sort(padded_s[steps[:, None] + start + offsets])[:, RATE_STEP_COUNT // 4]
        for start in (0, RATE_STEP_COUNT + 1)
    )
    return np.asarray((dt_s[steps] > 0) & (dt_s[steps] < MIN_GAP_RATIO * np.maximum(before_s, after_s)))


def _classify_gaps(
    recorded: Columns, elapsed_s: Floats, is_break: Mask, first: Ints, last: Ints
) -> tuple[Mask, Mask, Floats]:
    """Return whether each gap from row `first` to `last` was travelled, whether too fast, and its length."""
    counter = np.cumsum(compute_increments(recorded.raw_distance_m))
    device_m = counter[last] - counter[first]
    fixes = np.flatnonzero(recorded.has_fix & ~np.isnan(elapsed_s))
    if len(fixes) < 2:
        return device_m > MIN_DISPLACEMENT_M, np.zeros(len(first), dtype=bool), np.zeros(len(first))
    lat, lon, dt_s = recorded.lat[fixes], recorded.lon[fixes], np.diff(elapsed_s[fixes])
    step_m = geodesy.compute_step_distances(lat, lon)
    is_regular = (dt_s > 0) & (np.diff(np.cumsum(is_break)[fixes]) == 0)
    # The step between fixes that contains each gap. A gap before the first fix or after the last has none.
    step = np.searchsorted(fixes, first, side="right") - 1
    is_enclosed = (step >= 0) & (step < len(step_m))
    step = step.clip(0, len(step_m) - 1)
    length_m, duration_s = step_m[step] * is_enclosed, dt_s[step]
    min_mps, max_mps = _compute_speed_range(
        step_m[is_regular] / dt_s[is_regular], np.cumsum(is_regular)[step]
    )

    offsets = np.arange(END_FIX_COUNT)
    before, after = (
        np.maximum(step[:, None] - offsets, 0),
        np.minimum(step[:, None] + 1 + offsets, len(step_m)),
    )
    ends = [
        np.sort(degrees[rows])[:, END_FIX_COUNT // 2] for rows in (before, after) for degrees in (lat, lon)
    ]
    robust_m = np.minimum(length_m, np.abs(geodesy.compute_offsets(*ends)))
    is_fast = robust_m >= max_mps * duration_s + MIN_DISPLACEMENT_M
    is_usual = (length_m > min_mps * duration_s) & ~is_fast
    # The device's own distance shows whether it was paused, although it may add a gap a few rows late.
    min_device_m = MIN_COUNTED_S * min_mps / MIN_SPEED_RATIO
    is_counted = (device_m > np.maximum(length_m / 2, min_device_m)) & (device_m < max_mps * duration_s)
    later_m = counter[np.minimum(last + END_FIX_COUNT, len(counter) - 1)]
    is_skipped = (counter[first] > 0) & (later_m > counter[last]) & (later_m - counter[first] < robust_m / 2)
    return (is_usual & ~is_skipped) | is_counted, is_fast, length_m


def _compute_speed_range(speed_mps: Floats, gap_index: Ints) -> tuple[Floats, Floats]:
    """Return the range of usual speeds for each gap, which lies before `speed_mps[gap_index]`."""
    if not len(speed_mps):
        return np.zeros(len(gap_index)), np.zeros(len(gap_index))
    offsets = np.arange(NEARBY_STEP_COUNT)
    before_mps, after_mps = (
        np.sort(speed_mps[rows.clip(0, len(speed_mps) - 1)])[:, NEARBY_STEP_COUNT // 2]
        for rows in (gap_index[:, None] - 1 - offsets, gap_index[:, None] + offsets)
    )
    local_mps = np.maximum(np.maximum(before_mps, after_mps), MIN_USUAL_SPEED_MPS)
    sorted_mps = np.sort(speed_mps)
    median_mps = max(_get_quantile(sorted_mps, 0.5), MIN_USUAL_SPEED_MPS / 2)
    fast_mps = _get_quantile(sorted_mps, FAST_SPEED_QUANTILE)
    return (
        MIN_SPEED_RATIO * np.minimum(local_mps, median_mps),
        np.maximum(MAX_SPEED_RATIO * np.maximum(local_mps, median_mps), fast_mps),
    )


def _get_quantile(sorted_values: Floats, quantile: float) -> float:
    return float(sorted_values[int(quantile * (len(sorted_values) - 1))])
