"""Take FIT messages out of their files as arrays, and pack any selection of them into a new file body."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kalmantrack.arrays import Bytes, Floats, Ints, Mask, make_slices
from kalmantrack.formats.fit.encode import encode_field_definitions, encode_file
from kalmantrack.formats.fit.index import (
    BYTE_ORDER_OFFSET,
    DEFINITION,
    DEFINITION_FLAG,
    DEVELOPER_FIELDS_FLAG,
    FIELD_COUNT_OFFSET,
    FIELD_DEFINITION_BYTES,
    FIELDS_OFFSET,
    LOCAL_NUMBER_COUNT,
    MESSAGE_NUMBER,
    NO_TIMESTAMP,
    START,
    TIMESTAMP,
    TIMESTAMP_FIELD_NUMBER,
)
from kalmantrack.formats.fit.messages import Messages, encode_invalid
from kalmantrack.formats.fit.profile import MESSAGE_KINDS, MESSAGE_NUMBERS

UINT32_BASE_TYPE = 0x86


class Field(NamedTuple):
    number: int
    size: int
    type: int  # the base type, or a developer field's developer index
    is_developer: bool = False


TIMESTAMP_FIELD = Field(TIMESTAMP_FIELD_NUMBER, 4, UINT32_BASE_TYPE)


@dataclass(frozen=True, eq=False)
class MessageGroup:
    """Messages with one definition.

    Attributes:
        content: One row of bytes per message, without its header.
        sort_key: Where each message goes in the file.
    """

    message_number: int
    is_big_endian: bool
    fields: tuple[Field, ...]
    content: Bytes
    sort_key: Floats

    @classmethod
    def from_encoded(cls, kind: str, encoded: bytes, sort_key: Floats) -> Self:
        """Take the output of `encode_messages`."""
        definition = _extract_definition(encoded, 0)
        messages = np.frombuffer(encoded, np.uint8)[len(definition) :].reshape(len(sort_key), -1)
        return cls(MESSAGE_NUMBERS[kind], False, _parse_fields(definition), messages[:, 1:], sort_key)

    @property
    def kind(self) -> str:
        return str(MESSAGE_KINDS.get(self.message_number, ""))

    def get_bytes(self, field: Field) -> Bytes:
        """Return a view of one field in each message."""
        start = sum(other.size for other in self.fields[: self.fields.index(field)])
        return self.content[:, start : start + field.size]

    def has_value(self, field: Field) -> bool:
        """Return whether any message has a value in `field`. A developer field is assumed to."""
        invalid = encode_invalid(field.type, field.size, self.is_big_endian)
        return field.is_developer or bool((self.get_bytes(field) != invalid).any())

    def select_fields(self, fields: Sequence[Field]) -> Self:
        if len(fields) == len(self.fields):
            return self
        is_kept = [field in fields for field in self.fields]
        content = self.content[:, np.repeat(is_kept, [field.size for field in self.fields])]
        return replace(self, fields=tuple(fields), content=content)

    def encode_definition(self) -> bytes:
        """Return the definition message for local number 0."""
        native = [field[:3] for field in self.fields if not field.is_developer]
        developer = [field[:3] for field in self.fields if field.is_developer]
        header = DEFINITION_FLAG | DEVELOPER_FIELDS_FLAG if developer else DEFINITION_FLAG
        byte_order = ">" if self.is_big_endian else "<"
        encoded = struct.pack(f"{byte_order}BxBH", header, self.is_big_endian, self.message_number)
        encoded += encode_field_definitions(native)
        return encoded + encode_field_definitions(developer) if developer else encoded


def split_by_definition(messages: Messages) -> list[tuple[tuple[Field, ...], Ints]]:
    """Return the fields of each distinct definition, and the indices of its messages."""
    offsets, offset_number = np.unique(messages.index[:, DEFINITION], return_inverse=True)
    numbers: dict[bytes, int] = {}
    distinct = [
        numbers.setdefault(_extract_definition(messages.data, offset), len(numbers))
        for offset in offsets.tolist()
    ]
    definition_number = np.array(distinct, dtype=np.int32)[offset_number]
    by_definition = np.argsort(definition_number, kind="stable")
    slices = make_slices(np.r_[0, np.cumsum(np.bincount(definition_number))])
    return [
        (_parse_fields(definition), by_definition[rows])
        for definition, rows in zip(numbers, slices, strict=True)
    ]


def group_messages(messages: Messages, is_selected: Mask, sort_key: Floats) -> list[MessageGroup]:
    """Copy the selected messages. A compressed timestamp, which depends on earlier ones, becomes a field."""
    messages, sort_key = messages[is_selected], sort_key[is_selected]
    data = np.frombuffer(messages.data, np.uint8)
    groups = []
    for fields, rows in split_by_definition(messages):
        index = messages.index[rows]
        size = sum(field.size for field in fields)
        content = sliding_window_view(data, size + 1)[index[:, START]][:, 1:]
        is_big_endian = bool(data[index[0, DEFINITION] + BYTE_ORDER_OFFSET])
        group = MessageGroup(int(index[0, MESSAGE_NUMBER]), is_big_endian, fields, content, sort_key[rows])
        group = replace(group, fields=tuple(field for field in fields if field.size))  # others refuse these
        if (index[:, TIMESTAMP] != NO_TIMESTAMP).any():
            group = _store_timestamps(group, index[:, TIMESTAMP])
        groups.append(group)
    return groups


def _pack_groups(groups: Sequence[MessageGroup]) -> bytes:
    """Return all messages in the order of their keys, each after a definition where it needs one."""
    counts = [len(group.sort_key) for group in groups]
    # The largest groups have a local number each, and all others share the last one.
    rank = np.argsort(np.argsort(np.negative(counts), kind="stable"))
    local_numbers = rank.clip(max=LOCAL_NUMBER_COUNT - 1)
    order = np.argsort(np.concatenate([group.sort_key for group in groups]), kind="stable")
    group_number = np.repeat(np.arange(len(groups)), counts)[order]
    by_local_number = np.argsort(local_numbers[group_number].astype(np.uint8), kind="stable")
    needs_definition = np.empty(len(order), dtype=bool)
    needs_definition[by_local_number] = np.diff(group_number[by_local_number], prepend=-1) != 0

    definitions = [np.frombuffer(group.encode_definition(), np.uint8) for group in groups]
    message_sizes = np.array([1 + group.content.shape[1] for group in groups])[group_number]
    definition_sizes = np.array(list(map(len, definitions)))[group_number] * needs_definition
    ends = np.cumsum(message_sizes + definition_sizes)
    body = np.empty(ends[-1], dtype=np.uint8)
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    for index, rows in enumerate(make_slices(np.r_[0, np.cumsum(counts)])):
        messages, definition, content = position[rows], definitions[index], groups[index].content
        starts = ends[messages] - message_sizes[messages]
        body[starts] = local_numbers[index]
        sliding_window_view(body, content.shape[1], writeable=True)[starts + 1] = content
        definition_starts = starts[needs_definition[messages]] - len(definition)
        body[definition_starts[:, None] + np.arange(len(definition))] = definition
        body[definition_starts] |= np.uint8(local_numbers[index])
    return body.tobytes()


def encode_groups(groups: Sequence[MessageGroup], header: bytes) -> bytes:
    """Return a complete file. Its header gets a CRC even if that was zero, which Garmin's SDK refuses."""
    return encode_file(_pack_groups(groups), header, keeps_zero_crc=False)


def _store_timestamps(group: MessageGroup, timestamps: Ints) -> MessageGroup:
    encoded = timestamps.astype(">u4" if group.is_big_endian else "<u4").view(np.uint8).reshape(-1, 4)
    for field in group.fields:
        if field[:2] == TIMESTAMP_FIELD[:2] and not field.is_developer:
            is_compressed = (group.get_bytes(field) == 0xFF).all(
                axis=1
            )  # an edit may have changed the others
            group.get_bytes(field)[is_compressed] = encoded[is_compressed]
            return group
    return replace(
        group, fields=(TIMESTAMP_FIELD, *group.fields), content=np.hstack([encoded, group.content])
    )


def _extract_definition(data: bytes, offset: int) -> bytes:
    """Return the definition message at `offset`, for local number 0."""
    end = offset + FIELDS_OFFSET + FIELD_DEFINITION_BYTES * data[offset + FIELD_COUNT_OFFSET]
    developer_flag = data[offset] & DEVELOPER_FIELDS_FLAG
    if developer_flag:
        end += 1 + FIELD_DEFINITION_BYTES * data[end]
    return bytes([DEFINITION_FLAG | developer_flag]) + data[offset + 1 : end]


def _parse_fields(definition: bytes) -> tuple[Field, ...]:
    native_end = FIELDS_OFFSET + FIELD_DEFINITION_BYTES * definition[FIELD_COUNT_OFFSET]
    native = struct.iter_unpack("BBB", definition[FIELDS_OFFSET:native_end])
    developer = struct.iter_unpack("BBB", definition[native_end + 1 :])
    return (
        *(Field(number, size, base_type) for number, size, base_type in native),
        *(Field(number, size, index, is_developer=True) for number, size, index in developer),
    )
