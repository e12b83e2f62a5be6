"""Join FIT activities into one, with every message of each but those that a file may have only once."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from kalmantrack.errors import ReadError
from kalmantrack.formats.fit import allowed, counters, timer
from kalmantrack.formats.fit.document import FitDocument
from kalmantrack.formats.fit.encode import FIT_EPOCH
from kalmantrack.formats.fit.index import END, MESSAGE_NUMBER, START
from kalmantrack.formats.fit.join_summaries import Input, join_summaries
from kalmantrack.formats.fit.messages import Messages
from kalmantrack.formats.fit.profile import MESSAGE_NUMBERS
from kalmantrack.formats.fit.repack import MessageGroup, encode_groups, group_messages
from kalmantrack.track.counters import compute_continuation_offsets
from kalmantrack.track.selection import JoinedPart

DEVELOPER_KINDS = ("developer_data_id", "field_description")
MAX_DEVELOPER_INDEX = 254
# One of these that repeats an earlier input's is left out. Other rules cover the kinds that are excluded.
DEDUPLICATED_NUMBERS = sorted(
    set(allowed.SETTINGS_NUMBERS)
    - {MESSAGE_NUMBERS[kind] for kind in (*DEVELOPER_KINDS, "activity", "sport")}
)


def join_fit(documents: Sequence[FitDocument], parts: Sequence[JoinedPart]) -> bytes:
    inputs = []
    first_key = 0
    for messages in (document.messages for document in documents):
        sort_key = first_key + np.arange(len(messages), dtype=float)
        inputs.append(Input(messages, messages.copy_data(), np.ones(len(messages), dtype=bool), sort_key))
        first_key += len(messages)
    _continue_counters(inputs, documents, parts)
    _drop_repeated_messages(inputs, documents, parts)
    groups = _join_timers(inputs, parts)
    join_summaries(inputs)
    for item, developer_indices in zip(inputs, _renumber_developers(inputs), strict=True):
        edited = Messages(item.output.tobytes(), item.messages.index)
        for group in group_messages(edited, item.is_copied, item.sort_key):
            fields = [
                field._replace(type=developer_indices.get(field.type, field.type))
                if field.is_developer
                else field
                for field in group.fields
            ]
            groups.append(replace(group, fields=tuple(fields)))
    # The header states the protocol version, and developer fields need the newer one.
    headers = [document.messages.data[: document.salvages[0].subfile.body] for document in documents]
    return encode_groups(groups, max(headers, key=lambda header: header[1]))


def _continue_counters(
    inputs: Sequence[Input], documents: Sequence[FitDocument], parts: Sequence[JoinedPart]
) -> None:
    all_records = [item.messages.select_kind("record") for item in inputs]
    for item, records, document, part in zip(inputs, all_records, documents, parts, strict=True):
        counters.add_to_distances(item.output, records, part.added_distance_m[document.record_row])
    for field in counters.COUNTER_MODULI:
        all_values = [counters.read_counter(records, field) for records in all_records]
        offsets = compute_continuation_offsets(all_values)
        for item, records, values, offset in zip(inputs, all_records, all_values, offsets, strict=True):
            counters.write_counter(item.output, records, field, values + offset)


def _drop_repeated_messages(
    inputs: Sequence[Input], documents: Sequence[FitDocument], parts: Sequence[JoinedPart]
) -> None:
    """Leave out all but the first file header, repeated settings, and the samples of a shared row."""
    for kind in ("file_id", "file_creator"):
        is_first = True
        for item in inputs:
            indices = np.flatnonzero(item.messages.is_kind(kind))
            item.is_copied[indices[1:] if is_first else indices] = False
            is_first &= not len(indices)

    earlier_settings: set[tuple[int, bytes]] = set()
    for item, document, part in zip(inputs, documents, parts, strict=True):
        messages = item.messages
        number = messages.index[:, MESSAGE_NUMBER]
        indices = np.flatnonzero(np.isin(number, DEDUPLICATED_NUMBERS))
        settings = [(int(number[index]), _get_content(messages, index)) for index in indices.tolist()]
        item.is_copied[indices] &= np.array([key not in earlier_settings for key in settings], dtype=bool)
        earlier_settings.update(settings)
        if part.is_continuation:
            is_sample = np.isin(number, allowed.SENSOR_NUMBERS + allowed.MOTION_NUMBERS)
            is_shared = messages.read_timestamps() == _to_fit_seconds(part.start)
            item.is_copied[is_sample & is_shared & ~timer.mark_timer_events(messages)] = False
            item.is_copied[messages.is_kind("record")] = ~part.is_repeated[document.record_row]


def _join_timers(inputs: Sequence[Input], parts: Sequence[JoinedPart]) -> list[MessageGroup]:
    """Make the timer stop between two inputs, or run on if they share a row. Return the events to add."""
    events = []
    for index, (item, part) in enumerate(zip(inputs, parts, strict=True)):
        messages, is_event = item.messages, item.messages.is_kind("event")
        is_timer, time_s = timer.mark_timer_events(messages), messages.read_timestamps()
        is_start = np.zeros(len(messages), dtype=bool)
        is_start[is_event] = messages.select_kind("event").read_values("event_type") == timer.START
        following = parts[index + 1] if index + 1 < len(parts) else None
        if index:
            previous_end_s = _to_fit_seconds(parts[index - 1].end)
            item.is_copied[
                is_timer & ((time_s < previous_end_s) | (is_start & (time_s == previous_end_s)))
            ] = False
        if following:
            item.is_copied[timer.mark_final_stops(messages, _to_fit_seconds(part.end))] = False
            next_start_s = _to_fit_seconds(following.start)
            item.is_copied[is_timer & ((time_s > next_start_s) | (~is_start & (time_s == next_start_s)))] = (
                False
            )

        copied, record_keys = messages[item.is_copied], item.sort_key[messages.is_kind("record")]
        start_s, end_s = _to_fit_seconds(part.start), _to_fit_seconds(part.end)
        if not part.is_continuation and not timer.is_started_by(copied, start_s):
            events.append((record_keys[0] - 0.3, start_s, timer.START))
        if not (following and following.is_continuation) and not timer.is_stopped_after(copied, -np.inf):
            events.append((record_keys[-1] + 0.3, end_s, timer.STOP_ALL))
    if not events:
        return []
    sort_key, time_s, event_type = np.array(events).T
    return [MessageGroup.from_encoded("event", timer.encode_timer_event(time_s, event_type), sort_key)]


def _renumber_developers(inputs: Sequence[Input]) -> list[dict[int, int]]:
    """Give each distinct app one developer index. Return each input's new indices by its old ones."""
    assigned: dict[tuple[bytes, ...], int] = {}
    all_indices = []
    for item in inputs:
        messages = item.messages
        old_index = np.full(len(messages), np.nan)
        for kind in DEVELOPER_KINDS:
            old_index[messages.is_kind(kind)] = messages.select_kind(kind).read_values("developer_data_index")
        new_indices = {}
        for old in np.unique(old_index[~np.isnan(old_index)]).astype(int).tolist():
            indices = np.flatnonzero(old_index == old)
            app = tuple(_get_content(messages, index) for index in indices.tolist())
            item.is_copied[indices] = app not in assigned
            unused = next(index for index in count(old) if index not in assigned.values())
            new_indices[old] = assigned.setdefault(app, unused)
            if new_indices[old] > MAX_DEVELOPER_INDEX:
                raise ReadError("the inputs have developer fields of more apps than FIT can hold; join fewer")
            for kind in DEVELOPER_KINDS:
                described = messages[indices].select_kind(kind)
                described.write_values(
                    item.output, "developer_data_index", np.full(len(described), new_indices[old])
                )
        all_indices.append(new_indices)
    return all_indices


def _get_content(messages: Messages, index: int) -> bytes:
    return messages.data[messages.index[index, START] + 1 : messages.index[index, END]]


def _to_fit_seconds(time: np.datetime64) -> float:
    return float((time - FIT_EPOCH) / np.timedelta64(1, "s"))
