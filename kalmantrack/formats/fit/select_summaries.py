"""Correct the laps, sessions, splits and activity of a FIT file for a selection of its rows."""

import re
from dataclasses import dataclass

import numpy as np

from kalmantrack.arrays import Bytes, Floats, Ints, Mask, fill_nan, has_values
from kalmantrack.formats.document import Omissions
from kalmantrack.formats.fit.document import FitDocument
from kalmantrack.formats.fit.messages import Messages
from kalmantrack.formats.fit.profile import MESSAGE_NUMBERS, get_field_specs
from kalmantrack.formats.fit.summaries import (
    FIELD_METRICS,
    iter_summary_messages,
    read_summaries,
    write_summaries,
)
from kalmantrack.formats.fit.timer import read_start_times
from kalmantrack.track.selection import KeptIntervals, KeptTotals, RowSelection, mark_inside
from kalmantrack.track.totals import ADDITIVE_METRICS, POSITION_METRICS, Metric, Summary

SUMMARY_KINDS = ("lap", "session", "segment_lap", "split", "split_summary", "time_in_zone")
# These fields identify a lap or session, and stay valid whichever of its rows remain.
IDENTITY_FIELD = re.compile(
    r"timestamp|event.*|(sub_)?sport.*|.*(trigger|_type)|intensity|(wkt_step|message|first_lap)_index|status"
    r"|num_(laps|splits)|(start|end)_time|pool_.*|threshold_power|workout_(feel|rpe)|repetition_num|swim_stroke"
)
# Sums that the records do not give, and the metric in proportion to which each is kept.
APPORTIONED_FIELDS = {
    "total_calories": Metric.TIMER_TIME,
    "total_fat_calories": Metric.TIMER_TIME,
    "metabolic_calories": Metric.TIMER_TIME,
    "active_time": Metric.TIMER_TIME,
    "total_cycles": Metric.CYCLES,
    "total_work": Metric.WORK,
}
POSITION_PREFIXES = ("start_position", "end_position", "nec", "swc")


@dataclass(frozen=True, eq=False)
class _Summaries:
    """All messages of one kind. Each list and array has an element per message."""

    messages: Messages
    row_groups: list[Ints]
    stored: list[Summary]
    edited: list[Summary]
    start_s: Floats  # after the edit
    end_s: Floats
    is_remaining: Mask
    is_truncated: Mask  # it remains, but has lost rows


def is_valid_after_cut(field: str) -> bool:
    """Return whether `select_summaries` leaves a correct value in this field of a truncated summary."""
    is_corrected = field.removeprefix("enhanced_") in FIELD_METRICS or field in APPORTIONED_FIELDS
    return is_corrected or bool(IDENTITY_FIELD.fullmatch(field))


def select_summaries(
    output: Bytes,
    is_copied: Mask,
    document: FitDocument,
    selection: RowSelection,
    totals: KeptTotals,
    omissions: Omissions,
) -> Mask:
    """Rewrite the summaries in `output`, and mark in `is_copied` which remain. Return which lost rows."""
    messages = document.messages
    intervals = KeptIntervals.from_rows(document.time_s, selection.is_kept)
    is_truncated = np.zeros(len(messages), dtype=bool)
    groups: dict[str, _Summaries] = {}
    for kind_messages, row_groups in iter_summary_messages(messages, document.time_s):
        kind = kind_messages.kind
        group = groups[kind] = _classify_messages(kind_messages, row_groups, document, selection, intervals)
        is_copied[messages.is_kind(kind)] = group.is_remaining
        is_truncated[messages.is_kind(kind)] = group.is_truncated
        if group.is_truncated.any():
            _recompute_truncated(group, groups["lap"] if kind == "session" else None, totals)
            _write_truncated(output, group, intervals, totals, omissions)
        if len(kind_messages) and kind != "split_summary":
            _replace_positions(output, group, selection, totals)
    time_in_zone = messages.select_kind("time_in_zone")
    is_copied[messages.is_kind("time_in_zone")] = _select_time_in_zone(
        output, time_in_zone, groups, selection
    )
    if not is_copied[messages.is_kind("time_in_zone")].all() and is_truncated.any():
        omissions.stale.append("time in zones")
    if selection.removes_rows:
        _update_indices(output, groups)
        _update_activity(output, messages.select_kind("activity"), groups["session"], intervals)
        is_copied[messages.is_kind("sport")] = _select_sports(
            messages.select_kind("sport"), groups["session"]
        )
    return is_truncated


def _classify_messages(
    messages: Messages,
    row_groups: list[Ints],
    document: FitDocument,
    selection: RowSelection,
    intervals: KeptIntervals,
) -> _Summaries:
    start_s = end_s = np.full(len(messages), np.nan)
    if messages.kind != "split_summary" and len(messages):
        start_s = read_start_times(messages)
        last_row_s = np.array([document.time_s[rows].max() if len(rows) else np.nan for rows in row_groups])
        end_s = fill_nan(start_s + messages.read_values("total_elapsed_time"), last_row_s)
    kept_start_s, kept_end_s = intervals.clip_start(start_s), intervals.clip_end(end_s)
    row_counts = np.array([len(rows) for rows in row_groups], dtype=int)
    step_counts = np.array([selection.is_step_kept[rows].sum() for rows in row_groups], dtype=int)
    is_whole = (step_counts == row_counts) & ~(np.abs(kept_start_s - start_s) > 0)
    is_whole &= ~(np.abs(end_s - kept_end_s) > 1)
    is_remaining = (step_counts > 0) | (
        is_whole & (intervals.contains(start_s) | (not selection.removes_rows))
    )
    if messages.kind == "segment_lap":  # a partial effort on a segment is meaningless
        is_remaining &= is_whole
    stored = read_summaries(messages)
    return _Summaries(
        messages,
        row_groups,
        stored,
        list(stored),
        kept_start_s,
        kept_end_s,
        is_remaining,
        is_remaining & ~is_whole,
    )


def _recompute_truncated(group: _Summaries, laps: _Summaries | None, totals: KeptTotals) -> None:
    """Fill in `group.edited`. A session keeps the same fraction of each sum as its `laps` do."""
    for message in np.flatnonzero(group.is_truncated):
        rows, stored = group.row_groups[message], group.stored[message]
        summary = totals.summarize_rows(rows, stored)
        if laps is not None:
            summary |= _scale_by_laps(stored, rows, laps)
        elapsed_s = group.end_s[message] - group.start_s[message]
        if elapsed_s > 0:
            summary[Metric.ELAPSED_TIME] = elapsed_s
            for metric in (Metric.TIMER_TIME, Metric.MOVING_TIME):
                summary[metric] = min(summary[metric], elapsed_s)
        summary[Metric.MEAN_SPEED] = summary[Metric.DISTANCE] / max(summary[Metric.TIMER_TIME], 1)
        group.edited[message] = {metric: value for metric, value in summary.items() if metric in stored}


def _scale_by_laps(stored: Summary, rows: Ints, laps: _Summaries) -> Summary:
    """Return the sums of a session with these `rows`, for each metric that all of its laps have."""
    members = [
        lap
        for lap, lap_rows in enumerate(laps.row_groups)
        if len(lap_rows) and rows[0] <= lap_rows[len(lap_rows) // 2] <= rows[-1]
    ]
    scaled = {}
    for metric in stored.keys() & ADDITIVE_METRICS:
        whole = sum(laps.stored[lap].get(metric, np.nan) for lap in members)
        if whole > 0:
            kept = sum(laps.edited[lap][metric] for lap in members if laps.is_remaining[lap])
            scaled[metric] = stored[metric] * kept / whole
    return scaled


def _write_truncated(
    output: Bytes, group: _Summaries, intervals: KeptIntervals, totals: KeptTotals, omissions: Omissions
) -> None:
    indices = np.flatnonzero(group.is_truncated)
    truncated, specs = group.messages[indices], get_field_specs(group.messages.kind)
    for field, metric in FIELD_METRICS.items():
        lacks_value = np.array([metric in group.stored[i] and metric not in group.edited[i] for i in indices])
        if lacks_value.any():
            for name in {field, f"enhanced_{field}"} & specs.keys():
                truncated[lacks_value].clear_field(output, name)
    write_summaries(output, truncated, [group.edited[index] for index in indices], fill_empty=False)
    for field, metric in APPORTIONED_FIELDS.items():
        if field in specs and has_values(values := truncated.read_values(field)):
            fractions = [totals.compute_fraction(group.row_groups[index], metric) for index in indices]
            truncated.write_values(output, field, values * fractions)
            omissions.has_estimates |= field == "total_calories"
    truncated.write_values(output, "start_time", group.start_s[indices])
    truncated.write_values(output, "end_time", group.end_s[indices])
    truncated.write_values(output, "timestamp", intervals.clip_end(truncated.read_timestamps()))


def _replace_positions(output: Bytes, group: _Summaries, selection: RowSelection, totals: KeptTotals) -> None:
    """Take the ends and bounds of summaries with hidden rows from the others, and clear any in a circle."""
    messages, has_fix = group.messages, selection.recorded.has_fix
    summaries = [
        {metric: edited.get(metric, np.nan) for metric in POSITION_METRICS} for edited in group.edited
    ]
    is_replaced = np.zeros(len(messages), dtype=bool)
    for message, rows in enumerate(group.row_groups):
        # Without a fix of its own, a lap may have the last known position.
        if group.is_remaining[message] and (selection.is_hidden[rows].any() or not has_fix[rows].any()):
            is_replaced[message] = True
            visible = totals.summarize_rows(rows, {})
            summaries[message] = {metric: visible.get(metric, np.nan) for metric in POSITION_METRICS}
    if not (is_replaced.any() or selection.circles):
        return
    for prefix in POSITION_PREFIXES:
        fields = f"{prefix}_lat", f"{prefix}_long"
        lat, lon = (np.array([summary[FIELD_METRICS[field]] for summary in summaries]) for field in fields)
        is_cleared = np.isnan(lat + lon) | mark_inside(selection.circles, lat, lon)
        for field, degrees in zip(fields, (lat, lon), strict=True):
            messages.write_values(output, field, np.where(is_replaced, degrees, np.nan))
            messages[is_cleared].clear_field(output, field)


def _select_time_in_zone(
    output: Bytes, messages: Messages, groups: dict[str, _Summaries], selection: RowSelection
) -> Mask:
    """Return which of `messages` refer to a summary that is still whole, and renumber their references."""
    if not selection.removes_rows or not len(messages):
        return np.ones(len(messages), dtype=bool)
    numbers, old_index = messages.read_values("reference_mesg"), messages.read_values("reference_index")
    new_index = np.full(len(messages), np.nan)
    for kind, group in groups.items():
        stored_index = fill_nan(
            group.messages.read_values("message_index"), np.arange(len(group.messages), dtype=float)
        )
        for position, message in enumerate(np.flatnonzero(group.is_remaining)):
            if not group.is_truncated[message]:
                new_index[(numbers == MESSAGE_NUMBERS[kind]) & (old_index == stored_index[message])] = (
                    position
                )
    messages.write_values(output, "reference_index", new_index)
    return ~np.isnan(new_index)


def _update_indices(output: Bytes, groups: dict[str, _Summaries]) -> None:
    """Renumber the summaries, and their references to one another."""
    for group in groups.values():
        if not group.is_remaining.all():
            group.messages.write_values(
                output, "message_index", np.cumsum(group.is_remaining, dtype=float) - 1
            )
    laps, sessions, splits = groups["lap"], groups["session"], groups["split"]
    lap_start_s = np.sort(laps.start_s[laps.is_remaining])
    first_lap = np.searchsorted(lap_start_s, sessions.start_s).astype(float)
    session_start_s = np.r_[np.sort(sessions.start_s[sessions.is_remaining]), np.inf]
    next_start_s = session_start_s.take(
        np.searchsorted(session_start_s, sessions.start_s, "right"), mode="clip"
    )
    end_lap = np.searchsorted(lap_start_s, next_start_s).astype(float)
    sessions.messages.write_values(output, "first_lap_index", first_lap)
    sessions.messages.write_values(output, "num_laps", end_lap - first_lap)
    if not len(splits.messages):
        return

    old_first = splits.messages.read_values("first_lap_index")
    old_end = old_first + splits.messages.read_values("num_laps")
    earlier_count = np.r_[0, np.cumsum(laps.is_remaining)]
    first_lap, end_lap = np.interp([old_first, old_end], np.arange(len(earlier_count)), earlier_count)
    splits.messages.write_values(output, "first_lap_index", first_lap)
    splits.messages.write_values(output, "num_laps", end_lap - first_lap)
    split_summaries = groups["split_summary"].messages
    remaining_types = splits.messages.read_values("split_type")[splits.is_remaining]
    split_counts = (split_summaries.read_values("split_type")[:, None] == remaining_types).sum(axis=1)
    split_summaries.write_values(output, "num_splits", split_counts.astype(float))


def _update_activity(
    output: Bytes, activity: Messages, sessions: _Summaries, intervals: KeptIntervals
) -> None:
    remaining = np.flatnonzero(sessions.is_remaining)
    timer_s = sum(sessions.edited[session].get(Metric.TIMER_TIME, np.nan) for session in remaining)
    if not timer_s > 0:
        activity.clear_field(output, "total_timer_time")
    else:
        activity.write_values(output, "total_timer_time", np.full(len(activity), timer_s))
    activity.write_values(output, "num_sessions", np.full(len(activity), float(len(remaining))))
    time_s = activity.read_timestamps()
    shift_s = np.fmax(time_s - intervals.end_s[-1], 0)
    activity.write_values(output, "timestamp", time_s - shift_s)
    activity.write_values(output, "local_timestamp", activity.read_values("local_timestamp") - shift_s)


def _select_sports(sports: Messages, sessions: _Summaries) -> Mask:
    """Return which `sports` messages do not belong to a removed leg."""
    stated, session_sports = sports.read_values("sport"), sessions.messages.read_values("sport")
    if np.array_equal(stated, session_sports):
        return sessions.is_remaining
    return np.isin(stated, session_sports[sessions.is_remaining]) | ~np.isin(stated, session_sports)
