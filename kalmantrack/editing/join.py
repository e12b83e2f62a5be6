"""Make one recording of several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kalmantrack.arrays import Floats, Mask, drop_nan, has_values
from kalmantrack.errors import OptionError, ReadError
from kalmantrack.formats.document import list_non_tabular_content
from kalmantrack.formats.edit import join_documents
from kalmantrack.formats.limits import check_point_count
from kalmantrack.metrics.totals import TrackTotals
from kalmantrack.timeline import Samples
from kalmantrack.track import Columns, Leg, Track, geodesy
from kalmantrack.track.columns import RECORDED_COLUMNS
from kalmantrack.track.counters import compute_continuation_offsets
from kalmantrack.track.selection import JoinedPart
from kalmantrack.track.sports import is_same_sport
from kalmantrack.units import format_duration, summarize_words
lazy from kalmantrack.editing import tables

# Two parts whose ends have one timestamp, and are at most this far apart, share that row.
MAX_REPEAT_OFFSET_M = 50.0


class Recording(NamedTuple):
    label: str
    track: Track
    samples: Samples
    start: np.datetime64
    end: np.datetime64


def join_tracks(tracks: Sequence[Track], labels: Sequence[str]) -> Track:
    """Return the recorded `tracks` in time order as one, with a pause between each two.

    Messages refer to them by their `labels`. Raise ReadError if they overlap in time, or one has no times.
    """
    if not tracks:
        raise OptionError("there is no track to join; give at least one")
    if len(tracks) == 1:
        return tracks[0]
    check_point_count(sum(len(track.columns) for track in tracks))
    recordings = sorted(
        map(_describe_recording, labels, tracks, strict=True), key=lambda item: (item.start, item.end)
    )
    parts = _list_parts(recordings)
    tracks = [part.track for part in parts]
    joined = join_documents(parts, [TrackTotals(item.track, item.samples) for item in recordings])
    notes = [note for track in tracks for note in track.notes]
    if joined is None:
        joined = _concatenate_rows(parts, recordings)
        if lost := [content for track in tracks for content in list_non_tabular_content(track)]:
            notes.append(f"joining different formats left out the {summarize_words(lost)}")
    warnings = [
        type(warning)(f"{item.label}: {warning}") for item in recordings for warning in item.track.warnings
    ]
    is_edited = any(track.is_cropped or track.edit_arguments != () for track in tracks)
    return replace(
        joined,
        name=next((track.name for track in tracks if track.name), None),
        sport=_merge_sports([track.sport for track in tracks]),
        barometer=_get_common_value([track.barometer for track in tracks]),
        warnings=tuple(warnings),
        notes=tuple(dict.fromkeys(notes)),
        hidden_circles=tuple(dict.fromkeys(circle for track in tracks for circle in track.hidden_circles)),
        edit_arguments=None if is_edited else (),
        path=tracks[0].path,
        join_times=tuple(part.start for part in parts[1:] if not part.is_continuation),
        joined_paths=tuple(path for track in tracks for path in track.joined_paths or [track.path]),
    )


def _describe_recording(label: str, track: Track) -> Recording:
    samples = Samples.from_track(track)
    times = samples.recorded.time[~np.isnan(samples.elapsed_s)]
    if track.is_planned or not len(times):
        raise ReadError(f"cannot join {label}: it has no recorded times to order it by; leave it out")
    return Recording(label, track, samples, times.min(), times.max())


def _list_parts(recordings: Sequence[Recording]) -> list[JoinedPart]:
    offsets_m = compute_continuation_offsets([item.samples.recorded.raw_distance_m for item in recordings])
    parts = []
    for index, item in enumerate(recordings):
        is_repeated = np.zeros(len(item.track.columns), dtype=bool)
        if index and item.start <= recordings[index - 1].end:
            is_repeated = _mark_repeated_rows(recordings[index - 1], item)
        offset_m = offsets_m[index][item.samples.order.inverse]
        parts.append(JoinedPart(item.track, item.start, item.end, is_repeated, offset_m))
    return parts


def _mark_repeated_rows(earlier: Recording, later: Recording) -> Mask:
    """Mark the rows of `later` at the last time of `earlier`. Raise ReadError for any other overlap."""
    first, second = earlier.track.columns, later.track.columns
    is_repeated: Mask = second.time == earlier.end
    if later.start == earlier.end < later.end:
        ends = first.select(first.time == earlier.end), second.select(is_repeated)
        offset_m = geodesy.compute_offsets(ends[0].lat[:1], ends[0].lon[:1], ends[1].lat[:1], ends[1].lon[:1])
        if not abs(offset_m[0]) > MAX_REPEAT_OFFSET_M:
            return is_repeated
    end = min(earlier.end, later.end)
    start_text, end_text = (f"{np.datetime_as_string(time, 's')}Z" for time in (later.start, end))
    duration = format_duration((end - later.start) / np.timedelta64(1, "s"))
    raise ReadError(
        f"cannot join {earlier.label} and {later.label}: they overlap for {duration}, "
        f"from {start_text} to {end_text}; crop or shift one of them first"
    )


def _concatenate_rows(parts: Sequence[JoinedPart], recordings: Sequence[Recording]) -> Track:
    """Join the rows of any tracks. The result has no source document."""
    tracks = [part.track for part in parts]
    ids = _get_common_value([track.ids for track in tracks]) or ()
    for item in recordings:
        if not ids and len(item.samples.order.track_boundaries) > 2:
            raise ReadError(
                f"cannot join {item.label}: it has several tracks, and not all inputs have its id columns "
                f"({', '.join(map(str, item.track.ids))}); add those, or leave it out"
            )
    columns = []
    legs: list[Leg] = []
    segment_offset, lap_offset = 0, 0.0
    for part, item in zip(parts, recordings, strict=True):
        track, samples = part.track, item.samples
        segment = np.cumsum(samples.follows_declared_pause)[samples.order.inverse]
        segment += segment_offset + (not part.is_continuation)
        lap = _renumber_laps(track.columns.lap, lap_offset)
        distance_m = track.columns.raw_distance_m + part.added_distance_m
        columns.append(replace(track.columns, segment=segment, lap=lap, raw_distance_m=distance_m))
        segment_offset, lap_offset = int(segment.max()), np.fmax.reduce(lap + 1, initial=lap_offset)
        legs += track.select_rows(~part.is_repeated).legs or [
            Leg(int(np.count_nonzero(~part.is_repeated)), track.name, track.sport)
        ]

    is_kept = ~np.concatenate([part.is_repeated for part in parts])
    merged = Columns.concatenate(columns).select(is_kept)
    arrays = dict(vars(merged))
    if any(track.extra_columns for track in tracks):
        extra_columns = tables.concatenate_extra_columns(tracks)
        arrays |= {
            name: values[is_kept] for name, values in extra_columns.items() if name not in RECORDED_COLUMNS
        }
    return Track.from_columns(
        arrays,
        device=_get_common_value([track.device for track in tracks]),
        device_distance_m=_sum_if_all_known([track.device_distance_m for track in tracks]),
        device_ascent_m=_sum_if_all_known([track.device_ascent_m for track in tracks]),
        legs=tuple(legs) if _merge_sports([leg.sport for leg in legs]) == "multisport" else (),
        ids=ids,
        pauses=tuple(pause for track in tracks for pause in track.pauses),
        format=_get_common_value([track.format for track in tracks]),
    )


def _renumber_laps(lap: Floats, first_number: float) -> Floats:
    return lap - drop_nan(lap).min() + first_number if has_values(lap) else lap


def _merge_sports(sports: Sequence[str | None]) -> str | None:
    stated = [sport for sport in sports if sport]
    if not all(is_same_sport(stated[0], sport) for sport in stated):
        return "multisport"
    return next(iter(stated), None)


def _get_common_value(values: Sequence[Any]) -> Any:
    return values[0] if len(set(values)) == 1 else None


def _sum_if_all_known(values: Sequence[float | None]) -> float | None:
    return None if None in values else sum(filter(None, values))
