"""Apply edits to an estimated recording: shift its clock, remove rows, then hide positions.

The whole recording is estimated first, so that a fault beside a cut stays repaired from both sides.
"""

from dataclasses import replace

import numpy as np

from kalmantrack.editing.edits import Edits
from kalmantrack.editing.selection import select_outside, select_spans
from kalmantrack.estimation.trajectory import NO_REFERENCE_LINES
from kalmantrack.formats.edit import select_document
from kalmantrack.metrics.kept_totals import SelectionTotals
from kalmantrack.metrics.statistics import Stats
from kalmantrack.metrics.steps import Estimation, Steps
from kalmantrack.timeline import Samples, store_segments
from kalmantrack.track import Track
from kalmantrack.track.selection import COORDINATE_TEXT, RowSelection, mark_inside
from kalmantrack.track.track import Circle
from kalmantrack.units import format_count, summarize_words
lazy from kalmantrack.editing import tables
lazy from kalmantrack.editing.privacy import resolve_zones
lazy from kalmantrack.editing.shift import shift_estimation


def edit_estimation(estimation: Estimation, edits: Edits) -> Estimation:
    """Return `estimation` with `edits` applied, and with any circles that its track already has hidden again.

    Hidden positions are gone from the track, but remain in the samples and the trajectory so that the totals
    include them. Pass what is derived from those through `Columns.hide_positions` and `hide_stops`.
    """
    arguments = _list_arguments(estimation.track, edits)
    if edits.shift_time is not None:
        estimation = shift_estimation(estimation, edits.shift_time)
    if edits.crop is not None or edits.remove:
        estimation = _remove_rows(estimation, select_spans(estimation, edits))
    circles = estimation.track.hidden_circles
    if edits.privacy_zone:
        circles += resolve_zones(edits.privacy_zone)
    if circles:
        estimation = _hide_positions(estimation, select_outside(estimation, circles))
    return replace(estimation, track=replace(estimation.track, edit_arguments=arguments))


def hide_stops(stats: Stats, circles: tuple[Circle, ...]) -> None:
    """Clear the position of each stop within `circles`."""
    stops = stats["stop_list"]
    lat, lon = np.array([(stop["lat"], stop["lon"]) for stop in stops], dtype=float).reshape(-1, 2).T
    for index in np.flatnonzero(mark_inside(circles, lat, lon)):
        stops[index]["lat"] = stops[index]["lon"] = None


def _list_arguments(track: Track, edits: Edits) -> tuple[str, ...] | None:
    """Return the value of `Track.edit_arguments` after `edits`."""
    arguments = [] if edits.shift_time is None else ["--shift-time", edits.shift_time]
    for span in edits.remove:
        arguments += ["--remove", span]
    if not arguments:
        return track.edit_arguments
    # These count from a track that was edited already, so they do not apply to the input.
    return None if track.is_cropped or track.edit_arguments != () else tuple(arguments)


def _remove_rows(whole: Estimation, selection: RowSelection) -> Estimation:
    if not selection.removes_rows:
        return whole
    order, is_kept = whole.samples.order, selection.is_kept
    track = _apply_selection(whole, selection)
    pause_count = np.cumsum(whole.samples.follows_declared_pause | selection.follows_cut[order.rows])
    columns = replace(
        track.columns,
        segment=pause_count[order.inverse][is_kept],
        raw_distance_m=(track.columns.raw_distance_m - selection.removed_distance_m[is_kept]).clip(0),
    )
    warnings = track.warnings + _describe_removed_tracks(whole.track, selection)
    track = replace(track, columns=columns, gap_segments=None, is_cropped=True, warnings=warnings)

    samples = Samples.from_track(track)
    kept_samples = order.to_samples(np.flatnonzero(is_kept))[samples.order.rows]
    starts = np.flatnonzero(~selection.is_step_kept[is_kept][samples.order.rows])
    trajectory = whole.trajectory.crop(kept_samples, starts)
    steps = Steps.from_trajectory(samples, trajectory)
    return Estimation(store_segments(track, samples), samples, trajectory, steps, whole.options)


def _hide_positions(estimation: Estimation, selection: RowSelection) -> Estimation:
    track = replace(_apply_selection(estimation, selection), hidden_circles=selection.circles)
    trajectory = replace(estimation.trajectory, reference_lines=NO_REFERENCE_LINES)
    return replace(estimation, track=track, trajectory=trajectory, is_hidden=selection.is_hidden)


def _apply_selection(estimation: Estimation, selection: RowSelection) -> Track:
    """Return the track with the selected rows, and nothing that may hold a position of the others."""
    whole = estimation.track
    track = replace(whole, columns=whole.columns.hide_positions(selection.is_hidden))
    dropped: list[str] = []
    notes: list[str] = []
    if track.extra_columns:
        track, dropped = tables.drop_unsafe_columns(track, selection)
    if selection.removes_rows:
        track = replace(track.select_rows(selection.is_kept), device_distance_m=None, device_ascent_m=None)
    if whole.document is not None:
        totals = SelectionTotals(estimation, selection)
        edited, omissions = select_document(whole, selection, totals, totals.unedited)
        track = replace(
            track,
            columns=replace(track.columns, lap=edited.columns.lap),
            sport=edited.sport if whole.sport == "multisport" else whole.sport,
            device_distance_m=edited.device_distance_m,
            device_ascent_m=edited.device_ascent_m,
            pauses=edited.pauses,
            document=edited.document,
        )
        dropped += omissions.unsafe
        notes += omissions.describe_totals()
    if track.name and COORDINATE_TEXT.search(track.name):
        dropped.append("the track's name")
    if dropped:
        notes.append(f"also left out {summarize_words(dropped)}, which may hold removed or hidden positions")
    return replace(_remove_coordinate_texts(track), notes=tuple(dict.fromkeys((*track.notes, *notes))))


def _remove_coordinate_texts(track: Track) -> Track:
    def filter_name(name: str | None) -> str | None:
        return None if COORDINATE_TEXT.search(name or "") else name

    # A warning may quote a position that was unreadable.
    warnings = [
        type(warning)(COORDINATE_TEXT.sub("…", warning)) if "such as" in warning else warning
        for warning in track.warnings
    ]
    legs = tuple(leg._replace(name=filter_name(leg.name)) for leg in track.legs)
    return replace(track, name=filter_name(track.name), legs=legs, warnings=tuple(warnings))


def _describe_removed_tracks(track: Track, selection: RowSelection) -> tuple[str, ...]:
    """Return a warning about the tracks of a table that have no row left."""
    if not track.ids:
        return ()
    removed = np.flatnonzero(np.bincount(track.part_index, selection.is_kept) == 0)
    if not len(removed):
        return ()
    labels = track.get_part_labels()
    names = summarize_words([repr(labels[part].name) for part in removed])
    return (f"left out {format_count(len(removed), 'track')} with no row in the kept span: {names}",)
