"""Merge the sessions of the FIT activities that are being joined, and renumber their other summaries."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import Bytes, Floats, Ints, Mask, fill_nan, has_values
from kalmantrack.formats.fit.messages import Messages
from kalmantrack.formats.fit.profile import MESSAGE_NUMBERS, get_field_names, get_field_specs
from kalmantrack.formats.fit.repack import split_by_definition
from kalmantrack.formats.fit.summaries import EVENT_NUMBERS, GENERIC_SPORT

NUMBERED_KINDS = ("lap", "length", "split", "segment_lap", "set")
REFERENCE_FIELDS = {"first_lap_index": "lap", "best_lap_index": "lap", "first_length_index": "length"}
MULTISPORT_ACTIVITY_TYPE = 1
# How the values of several summaries combine. The first match counts, and other fields keep the longest's.
MERGE_RULES = {
    "max": re.compile(r"(.*_)?max_.*|.*training_effect|nec_.*|timestamp|end_time"),
    "min": re.compile(r"(.*_)?min_.*|swc_.*|start_time|first_.*_index"),
    "sum": re.compile(
        r"total_.*|num_.*|.*(?<!stroke)_count|(metabolic_calories|(active|standing)_time)|time_(in_.*|standing)"
        r"|training_(stress_score|load_peak)"
    ),
    "mean": re.compile(r"avg_.*"),
    "quartic mean": re.compile(r"normalized_power|intensity_factor"),
    "first": re.compile(r"start_position_.*"),
    "last": re.compile(r"end_position_.*"),
}


class Input(NamedTuple):
    """One file to join. `output` is its edited data, and the other arrays have an element per message."""

    messages: Messages
    output: Bytes
    is_copied: Mask
    sort_key: Floats


class Member(NamedTuple):
    """One message of an input."""

    input: Input
    offset: int  # its index among the input's messages
    message: Messages


def join_summaries(inputs: Sequence[Input]) -> None:
    """Edit each input's summaries and choose those to copy, so that together they describe one activity."""
    new_indices = _renumber_messages(inputs)
    session_groups = _group_sessions(inputs)
    split_summary_groups = defaultdict(list)
    for member in _list_members(inputs, "split_summary"):
        split_summary_groups[str(member.message.read_values("split_type"))].append(member)
    for kind, groups in (("session", session_groups), ("split_summary", list(split_summary_groups.values()))):
        for number, members in enumerate(groups):
            for member in members:
                new_indices[id(member.input), kind, _read_index(member, kind)] = number
            merged = _merge_members(members)
            merged.message.write_values(merged.input.output, "message_index", np.array([number]))
    _join_time_in_zone(inputs, new_indices)
    _drop_continued_sports(inputs, session_groups)

    sessions = _list_members(inputs, "session")
    if activities := _list_members(inputs, "activity"):
        for member in activities[:-1]:
            member.input.is_copied[member.offset] = False
        last = activities[-1]
        last.input.sort_key[last.offset] = np.inf
        values: dict[str, float] = {"total_timer_time": _read_field(sessions, "total_timer_time").sum()}
        values["num_sessions"] = len(session_groups)
        if len(session_groups) > 1:
            values["type"] = MULTISPORT_ACTIVITY_TYPE
        for field, value in values.items():
            last.message.write_values(last.input.output, field, np.array([value]))


type NewIndices = dict[tuple[int, str, float], float]  # by the input's id, the kind and the old index


def _renumber_messages(inputs: Sequence[Input]) -> NewIndices:
    """Number the laps and their like through all inputs, and correct the references to them."""
    new_indices: NewIndices = {}
    earlier_counts = dict.fromkeys(NUMBERED_KINDS, 0)
    for item in inputs:
        by_kind = {kind: item.messages.select_kind(kind) for kind in (*NUMBERED_KINDS, "session")}
        for kind, messages in by_kind.items():
            for field in REFERENCE_FIELDS.keys() & get_field_specs(kind).keys() if len(messages) else ():
                offset = earlier_counts[REFERENCE_FIELDS[field]]
                messages.write_values(item.output, field, messages.read_values(field) + offset)
        for kind in NUMBERED_KINDS:
            if len(messages := by_kind[kind]):
                position = np.arange(len(messages), dtype=float)
                old_index = fill_nan(messages.read_values("message_index"), position)
                messages.write_values(item.output, "message_index", position + earlier_counts[kind])
                for old, new in zip(old_index, position + earlier_counts[kind], strict=True):
                    new_indices[id(item), kind, old] = new
                earlier_counts[kind] += len(messages)
    return new_indices


def _group_sessions(inputs: Sequence[Input]) -> list[list[Member]]:
    """Group each input's first session with the previous input's last, unless their sports differ."""
    groups: list[list[Member]] = []
    for member in _list_members(inputs, "session"):
        if groups and groups[-1][-1].input is not member.input:
            sports = _read_field([*groups[-1], member], "sport")
            if len(set(sports[sports > GENERIC_SPORT].tolist())) <= 1:
                groups[-1].append(member)
                continue
        groups.append([member])
    return groups


def _drop_continued_sports(inputs: Sequence[Input], session_groups: list[list[Member]]) -> None:
    """Where a session now runs on into the next input, leave out its end event and the repeated sport."""
    for members in session_groups:
        for earlier, later in pairwise(members):
            later.input.is_copied[np.flatnonzero(later.input.messages.is_kind("sport"))[:1]] &= not (
                earlier.input.messages.is_kind("sport").any()
            )
            messages = earlier.input.messages
            is_session_event = messages.select_kind("event").read_values("event") == EVENT_NUMBERS["session"]
            earlier.input.is_copied[np.flatnonzero(messages.is_kind("event"))[is_session_event][-1:]] = False


def _join_time_in_zone(inputs: Sequence[Input], new_indices: NewIndices) -> None:
    kinds = {MESSAGE_NUMBERS[kind]: kind for kind in (*NUMBERED_KINDS, "session", "split_summary")}
    groups: dict[tuple[str, float], list[Member]] = defaultdict(list)
    for item in inputs:
        messages = item.messages.select_kind("time_in_zone")
        references = zip(
            messages.read_values("reference_mesg"), messages.read_values("reference_index"), strict=True
        )
        members = _list_members([item], "time_in_zone")
        for member, (number, old_index) in zip(members, references, strict=True):
            kind = kinds.get(number, "")
            if (new_index := new_indices.get((id(item), kind, old_index))) is not None:
                groups[kind, new_index].append(member)
    for (_, new_index), members in groups.items():
        merged = _merge_members(members)
        merged.message.write_values(merged.input.output, "reference_index", np.array([new_index]))


def _merge_members(members: Sequence[Member]) -> Member:
    """Store the combined values in one of `members`, which takes the last one's place. Drop the others."""
    if len(members) == 1:
        return members[0]
    kind = members[0].message.kind
    weights = np.ones(len(members))
    if kind != "time_in_zone":
        weights = np.nan_to_num(_read_field(members, "total_timer_time")) + 1e-6
    merged = members[int(weights.argmax())]
    # The references to laps are already renumbered in the outputs.
    edited = [member._replace(message=_read_edited(member)) for member in members]
    [(fields, _)] = split_by_definition(merged.message)
    names = get_field_names(kind)
    for name in (names[field.number] for field in fields if field.number in names and not field.is_developer):
        if re.fullmatch(r"time_in_.*_zone|(stroke|zone)_count", name):
            _add_arrays(edited, merged, name)
        elif rule := _find_rule(name.removeprefix("enhanced_")):
            values = _read_field(edited, name.removeprefix("enhanced_"))
            if has_values(values):
                value = np.array([_combine_values(rule, values, weights)])
                merged.message.write_values(merged.input.output, name, value, fill_empty=True)
    if kind == "session":
        end_s = _read_field(members, "start_time") + _read_field(members, "total_elapsed_time")
        elapsed_s = end_s.max() - _read_field(members, "start_time").min()
        merged.message.write_values(merged.input.output, "total_elapsed_time", np.array([elapsed_s]))
        sport = np.fmax.reduce(_read_field(members, "sport"))
        merged.message.write_values(merged.input.output, "sport", np.array([sport]))
    last_key = max(member.input.sort_key[member.offset] for member in members)
    for member in members:
        member.input.is_copied[member.offset] = member is merged
    merged.input.sort_key[merged.offset] = last_key
    return merged


def _find_rule(field: str) -> str | None:
    if field.startswith("total_fractional_") or re.search("avg_.*(_position|_phase(_peak)?)$", field):
        return None  # a remainder, or an array
    if field.startswith("avg_"):
        return "mean"
    return next((rule for rule, pattern in MERGE_RULES.items() if pattern.fullmatch(field)), None)


def _combine_values(rule: str, values: Floats, weights: Floats) -> float:
    is_known = ~np.isnan(values)
    values, weights = values[is_known], weights[is_known]
    results = {
        "max": values.max(),
        "min": values.min(),
        "sum": values.sum(),
        "mean": values @ weights / weights.sum(),
        "quartic mean": (values**4 @ weights / weights.sum()) ** 0.25,
        "first": values[0],
        "last": values[-1],
    }
    return float(results[rule])


def _add_arrays(members: Sequence[Member], merged: Member, field: str) -> None:
    """Store the element-wise sum of an array of unsigned counts, if `merged` has that field."""
    total = _view_array(merged.message, merged.input.output, field)
    invalid = np.iinfo(total.dtype).max
    sums = np.zeros(len(total), dtype=np.int64)
    for member in members:
        values = _view_array(member.message, np.frombuffer(member.message.data, np.uint8), field)[: len(sums)]
        sums[: len(values)] += np.where(values == np.iinfo(values.dtype).max, 0, values)
    total[:] = np.where((total == invalid) & (sums == 0), invalid, sums.clip(max=invalid - 1))


def _view_array(message: Messages, data: Bytes, field: str) -> Ints:
    [offset], [size], _, _ = message.locate_field(field)
    width = 4 if field.startswith("time_") else 2
    byte_order = ">" if message.is_big_endian()[0] else "<"
    return data[offset : offset + size - size % width].view(f"{byte_order}u{width}")


def _list_members(inputs: Sequence[Input], kind: str) -> list[Member]:
    return [
        Member(item, index, Messages(item.messages.data, item.messages.index[index : index + 1], kind))
        for item in inputs
        for index in np.flatnonzero(item.messages.is_kind(kind)).tolist()
    ]


def _read_edited(member: Member) -> Messages:
    return Messages(member.input.output.tobytes(), member.message.index, member.message.kind)


def _read_field(members: Sequence[Member], field: str) -> Floats:
    return np.array([member.message.read_values(field)[0] for member in members])


def _read_index(member: Member, kind: str) -> float:
    """Return the stored message_index, or else the position among the input's messages of that kind."""
    [stored] = member.message.read_values("message_index")
    position = np.count_nonzero(member.input.messages.is_kind(kind)[: member.offset])
    return float(position if np.isnan(stored) else stored)
