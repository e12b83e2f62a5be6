"""Reduce a FIT file to a selection of its records. Only what is known to hold no other position is copied."""

import numpy as np

from kalmantrack.arrays import Bytes, Floats, Mask, find_neighbors, find_runs
from kalmantrack.formats.document import Omissions
from kalmantrack.formats.fit import allowed, auxiliary, counters, timer
from kalmantrack.formats.fit.document import FitDocument
from kalmantrack.formats.fit.index import MESSAGE_NUMBER
from kalmantrack.formats.fit.messages import Messages
from kalmantrack.formats.fit.profile import MESSAGE_KINDS, get_field_names
from kalmantrack.formats.fit.repack import MessageGroup, encode_groups, group_messages
from kalmantrack.formats.fit.select_summaries import SUMMARY_KINDS, is_valid_after_cut, select_summaries
from kalmantrack.track.counters import compute_removed_counts
from kalmantrack.track.selection import KeptIntervals, KeptTotals, RowSelection, mark_inside
from kalmantrack.track.timestamps import DAY_S
from kalmantrack.units import format_count


def select_fit(document: FitDocument, selection: RowSelection, totals: KeptTotals) -> tuple[bytes, Omissions]:
    messages, output, omissions = document.messages, document.messages.copy_data(), Omissions()
    _edit_records(output, document, selection)
    is_copied = _select_time_series(document, selection)
    is_copied |= np.isin(messages.index[:, MESSAGE_NUMBER], allowed.SETTINGS_NUMBERS)
    is_copied[messages.is_kind("course_point")] = _select_course_points(
        output, document, selection, omissions
    )
    last_restart_s = document.time_s[selection.follows_cut].max(initial=-np.inf)
    is_stop_dropped = timer.mark_final_stops(messages, last_restart_s)
    is_copied &= ~is_stop_dropped
    is_truncated = select_summaries(output, is_copied, document, selection, totals, omissions)
    _name_dropped_kinds(messages, is_copied, omissions)

    edited = Messages(output.tobytes(), messages.index)
    sort_key = np.arange(len(messages), dtype=float)
    developer_fields = allowed.find_allowed_developer_fields(messages.select_kind("field_description"))
    encoded_subfiles = []
    for subfile in (salvage.subfile for salvage in document.salvages):
        is_in_subfile = messages.is_in_subfile(subfile)
        is_record = messages.is_kind("record") & is_in_subfile
        is_selected = is_in_subfile & is_copied
        if not is_selected.any() or (is_record.any() and not is_copied[is_record].any()):
            continue
        groups = group_messages(edited, is_selected & ~is_truncated, sort_key)
        for group in group_messages(edited, is_selected & is_truncated, sort_key):
            groups.append(_drop_stale_fields(group, omissions))
        groups = [_drop_unsafe_fields(group, developer_fields, omissions) for group in groups]
        if selection.removes_rows and is_record.any():
            groups += _make_timer_events(document, selection, is_in_subfile & ~is_stop_dropped)
        encoded_subfiles.append(encode_groups(groups, messages.data[subfile.start : subfile.body]))
    return b"".join(encoded_subfiles), omissions


def _edit_records(output: Bytes, document: FitDocument, selection: RowSelection) -> None:
    """Take the removed steps out of the cumulative fields, and clear the hidden positions and directions."""
    records, row = document.messages.select_kind("record"), document.record_row
    if selection.removes_rows:
        counters.add_to_distances(output, records, -selection.removed_distance_m[row])
        for field in counters.COUNTER_MODULI:
            values = counters.read_counter(records, field)
            values -= compute_removed_counts(values, selection.is_kept[row])
            counters.write_counter(output, records, field, values.clip(0))
    if selection.circles:
        # A record without a fix may still have one valid coordinate.
        unpositioned = records[(selection.is_hidden | ~selection.recorded.has_fix)[row]]
        unpositioned.clear_field(output, "position_lat")
        unpositioned.clear_field(output, "position_long")
        descriptions = document.messages.select_kind("field_description")
        for index, name in enumerate(descriptions.read_strings("field_name")):
            is_direction = allowed.DIRECTION_WORDS.search(name)
            if is_direction and (spec := auxiliary.read_developer_spec(descriptions[index : index + 1])):
                records[selection.is_hidden[row]].clear_field(output, spec)


def _select_time_series(document: FitDocument, selection: RowSelection) -> Mask:
    """Mark the records and other messages over time that remain."""
    messages = document.messages
    number = messages.index[:, MESSAGE_NUMBER]
    is_copied = np.isin(number, allowed.SENSOR_NUMBERS) & _mark_within_rows(document, selection.is_kept)
    is_motion = np.isin(number, allowed.MOTION_NUMBERS)
    if is_motion.any():
        is_copied |= is_motion & _mark_within_rows(document, selection.is_kept & ~selection.is_hidden)
        for kind in ("gps_metadata", "jump", "climb_pro"):
            is_inside = mark_inside(selection.circles, *_read_positions(messages.select_kind(kind)))
            is_copied[messages.is_kind(kind)] &= ~is_inside
    is_copied[messages.is_kind("record")] = selection.is_kept[document.record_row]
    return is_copied


def _mark_within_rows(document: FitDocument, is_selected: Mask) -> Mask:
    """Mark the messages that lie among the selected rows: by their time, or else in file order."""
    messages = document.messages
    if is_selected.all():
        return np.ones(len(messages), dtype=bool)
    is_record = messages.is_kind("record")
    is_selected_record = np.zeros(len(messages), dtype=bool)
    is_selected_record[is_record] = is_selected[document.record_row]
    before, after = find_neighbors(is_record)
    # A message outside the records may have been buffered, and be from any time.
    is_between_records = is_selected_record[before] & is_selected_record[after] & (before < after)
    time_s = messages.read_timestamps()
    has_same_clock = (time_s > document.time_s.min() - DAY_S) & (time_s < document.time_s.max() + DAY_S)
    is_within_times = KeptIntervals.from_rows(document.time_s, is_selected).contains(time_s)
    return np.where(has_same_clock, is_within_times, is_between_records)


def _select_course_points(
    output: Bytes, document: FitDocument, selection: RowSelection, omissions: Omissions
) -> Mask:
    """Return which course points remain, and correct their distances and indices."""
    points = document.messages.select_kind("course_point")
    if not len(points):
        return np.zeros(0, dtype=bool)
    lat, lon = _read_positions(points)
    time_s = points.read_values("timestamp")  # field 1, unlike that of other messages
    has_time = (time_s >= document.time_s.min()) & (time_s <= document.time_s.max())
    has_time &= np.ptp(document.time_s) > 0 and np.ptp(time_s) > 0
    is_within_times = KeptIntervals.from_rows(document.time_s, selection.is_kept).contains(time_s)
    is_kept = np.where(has_time, is_within_times, ~selection.mark_private(lat, lon))
    is_kept &= ~mark_inside(selection.circles, lat, lon)
    if not is_kept.all():
        omissions.unsafe.append(format_count(int(np.count_nonzero(~is_kept)), "course point"))
        points.write_values(output, "message_index", np.cumsum(is_kept) - 1.0)

    record_m = selection.recorded.raw_distance_m
    rows = np.flatnonzero(selection.is_kept & ~np.isnan(record_m))
    if len(rows):
        distance_m = points.read_values("distance")
        removed_m = np.interp(distance_m, record_m[rows], selection.removed_distance_m[rows])
        points.write_values(output, "distance", (distance_m - removed_m).clip(0))
    return is_kept


def _read_positions(messages: Messages) -> tuple[Floats, Floats]:
    return messages.read_values("position_lat"), messages.read_values("position_long")


def _name_dropped_kinds(messages: Messages, is_copied: Mask, omissions: Omissions) -> None:
    handled = {*allowed.SENSOR_KINDS, *allowed.MOTION_KINDS, *SUMMARY_KINDS, "course_point", "sport"}
    for number in np.unique(messages.index[~is_copied, MESSAGE_NUMBER]).tolist():
        kind = MESSAGE_KINDS.get(number, "mfg_range")
        if kind.startswith("mfg_range"):
            omissions.unsafe.append("unknown messages")
        elif kind not in handled:
            omissions.unsafe.append(f"{kind} messages")


def _drop_stale_fields(group: MessageGroup, omissions: Omissions) -> MessageGroup:
    """Drop the fields of summaries that have lost rows, unless they were corrected or still hold."""
    names = get_field_names(group.kind)
    fields = []
    for field in group.fields:
        name = None if field.is_developer else names.get(field.number)
        if name and is_valid_after_cut(name):
            fields.append(field)
        elif group.has_value(field):
            omissions.stale.append(name or "unknown fields")
    return group.select_fields(fields)


def _drop_unsafe_fields(
    group: MessageGroup, developer_fields: set[allowed.DeveloperKey], omissions: Omissions
) -> MessageGroup:
    fields = []
    for field in group.fields:
        if allowed.is_allowed_field(group, field, developer_fields):
            fields.append(field)
        elif field.is_developer:
            omissions.unsafe.append("some developer fields")
        elif name := get_field_names(group.kind).get(field.number):
            omissions.unsafe.append(f"{group.kind}.{name}")
        elif group.has_value(field):
            omissions.unsafe.append("unknown fields")
    return group.select_fields(fields)


def _make_timer_events(
    document: FitDocument, selection: RowSelection, is_in_subfile: Mask
) -> list[MessageGroup]:
    """Return the events that stop the timer before each cut in one subfile, and start it after."""
    messages = document.messages
    is_record = messages.is_kind("record")
    record_index = np.flatnonzero(is_record & is_in_subfile)
    row = document.record_row[is_in_subfile[is_record]]
    event_time_s, is_start = timer.read_timer_events(messages[is_in_subfile])
    has_events = len(event_time_s) > 0
    if np.isnan(messages[record_index].read_timestamps()).all() or not (
        has_events or selection.follows_cut.any()
    ):
        return []
    pause_start_s, pause_end_s = timer.read_pauses(messages[is_in_subfile])
    events = []
    for first, end in zip(*find_runs(selection.is_kept[row]), strict=True):
        first_s, last_s = document.time_s[row[[first, end - 1]]]
        if first > 0 or not has_events:
            if ((pause_start_s < first_s) & (first_s < pause_end_s)).any():
                if not selection.follows_cut[row[first]]:  # the file starts within the device's own pause
                    events.append((record_index[first] - 0.6, first_s, timer.START))
                    events.append((record_index[first] - 0.3, first_s, timer.STOP_ALL))
            elif not (is_start & (event_time_s == first_s)).any():
                events.append((record_index[first] - 0.3, first_s, timer.START))
        if end < len(row) or is_start[-1:].all():
            is_stopped = ((pause_start_s <= last_s) & (last_s < pause_end_s)).any()
            if not is_stopped and is_start[event_time_s == last_s][-1:].all():
                events.append((record_index[end - 1] + 0.3, last_s, timer.STOP_ALL))
    if not events:
        return []
    sort_key, time_s, event_type = np.array(events).T
    return [MessageGroup.from_encoded("event", timer.encode_timer_event(time_s, event_type), sort_key)]
