"""Read and overwrite one field across all the messages of a kind."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from kalmantrack.arrays import Bytes, Floats, Ints, Mask, Selection, fill_nan, find_neighbors
from kalmantrack.compiled import compile_kernel
from kalmantrack.formats.fit.index import (
    BYTE_ORDER_OFFSET,
    DEFINITION,
    MESSAGE_NUMBER,
    NO_TIMESTAMP,
    START,
    TIMESTAMP,
    MessageIndex,
    Subfile,
    find_field,
    read_unsigned,
)
from kalmantrack.formats.fit.profile import MESSAGE_NUMBERS, FieldSpec, get_field_specs

# The protocol's base types, indexed by their low five bits: size, kind, and the bits that mean "no value".
BASE_TYPE_MASK = 31
UNSIGNED, SIGNED, FLOAT = range(3)
BASE_TYPES = np.zeros((BASE_TYPE_MASK + 1, 3), dtype=np.int64)
BASE_TYPES[[0, 2, 13]] = 1, UNSIGNED, 0xFF
BASE_TYPES[[1, 3, 5]] = (1, SIGNED, 0x7F), (2, SIGNED, 0x7FFF), (4, SIGNED, 0x7FFFFFFF)
BASE_TYPES[[4, 6]] = (2, UNSIGNED, 0xFFFF), (4, UNSIGNED, 0xFFFFFFFF)
BASE_TYPES[8] = 4, FLOAT, 0xFFFFFFFF
BASE_TYPES[[10, 11, 12]] = (1, UNSIGNED, 0), (2, UNSIGNED, 0), (4, UNSIGNED, 0)
NO_LOCATIONS = np.empty((3, 0), dtype=np.int64)


class FieldLocations(NamedTuple):
    """One field in each message. `size` is 0 where the message lacks it."""

    offset: Ints
    size: Ints
    base_type: Ints
    stored_value: Floats  # the first element, unscaled


@dataclass(frozen=True, eq=False)
class Messages:
    """Some of a file's data messages, in file order. Methods write to `output`, a copy of `data`."""

    data: bytes
    index: MessageIndex
    kind: str = ""

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Selection) -> Self:
        return type(self)(self.data, self.index[rows], self.kind)

    def is_kind(self, kind: str) -> Mask:
        matches: Mask = self._message_numbers == MESSAGE_NUMBERS[kind]
        return matches

    def is_in_subfile(self, subfile: Subfile) -> Mask:
        return (self.index[:, START] >= subfile.body) & (self.index[:, START] < subfile.end)

    def select_kind(self, kind: str) -> Self:
        rows = self.is_kind(kind).nonzero()[0]
        return type(self)(self.data, self.index.take(rows, axis=0), kind)

    def copy_data(self) -> Bytes:
        return np.frombuffer(self.data, np.uint8).copy()

    def read_timestamps(self) -> Floats:
        """Return the timestamps, compressed ones included, in seconds since FIT's epoch."""
        timestamps = self.index[:, TIMESTAMP]
        return np.where(timestamps == NO_TIMESTAMP, np.nan, timestamps)

    def infer_timestamps(self) -> Floats:
        """Like `read_timestamps`, but a message without one gets that of the last record before it."""
        time_s = self.read_timestamps()
        is_timed_record = self.is_kind("record") & ~np.isnan(time_s)
        if not is_timed_record.any():
            return time_s
        last_record, _ = find_neighbors(is_timed_record)
        return fill_nan(time_s, time_s[last_record])

    def locate_field(self, field: str | FieldSpec) -> FieldLocations:
        locations = np.zeros((3, len(self)), dtype=np.int64)
        stored_values = self._decode_fields([self._get_spec(field)._replace(scale=1, offset=0)], locations)
        return FieldLocations(locations[0], locations[1], locations[2], stored_values)

    def read_values(self, field: str | FieldSpec) -> Floats:
        """Return the field in its unit, or NaN. An enhanced_ variant, which has more range, is preferred."""
        specs = [self._get_spec(field)]
        if isinstance(field, str) and (enhanced := get_field_specs(self.kind).get(f"enhanced_{field}")):
            specs.append(enhanced)
        return self._decode_fields(specs, NO_LOCATIONS)

    def read_bytes(self, field: str, width: int) -> Ints:
        """Return the field's first `width` bytes as one row per message, with -1 beyond its end."""
        locations, columns = self.locate_field(field), np.arange(width)
        values = np.frombuffer(self.data, np.uint8).take(locations.offset[:, None] + columns, mode="clip")
        return np.where(columns < locations.size[:, None], values.astype(np.int64), -1)

    def read_strings(self, field: str) -> list[str]:
        locations = self.locate_field(field)
        return [
            self.data[offset : offset + size].partition(b"\0")[0].decode(errors="replace")
            for offset, size in zip(locations.offset, locations.size, strict=True)
        ]

    def is_big_endian(self) -> Mask:
        byte_order = np.frombuffer(self.data, np.uint8)[self.index[:, DEFINITION] + BYTE_ORDER_OFFSET]
        is_big_endian: Mask = byte_order == 1
        return is_big_endian

    def write_values(self, output: Bytes, field: str, values: Floats, *, fill_empty: bool = False) -> None:
        """Store `values` in the field and in its enhanced_ variant.

        NaN leaves a message unchanged. So does a field that holds no value, unless `fill_empty` is set.
        """
        specs = get_field_specs(self.kind)
        for name in {field, f"enhanced_{field}"} & specs.keys():
            self.write_field(output, specs[name], values, fill_empty=fill_empty)

    def write_field(
        self, output: Bytes, spec: FieldSpec, values: Floats, *, fill_empty: bool = False
    ) -> None:
        """Like `write_values`, for exactly one field, which need not be in the profile."""
        locations = self.locate_field(spec)
        is_written = np.isfinite(values) & (locations.size > 0)
        if not fill_empty:
            is_written &= ~np.isnan(locations.stored_value)
        for base_type in np.flatnonzero(np.bincount(locations.base_type[is_written])).tolist():
            fits = (locations.base_type == base_type) & (locations.size >= get_type_size(base_type))
            rows = np.flatnonzero(is_written & fits)
            encoded = encode_values(
                values[rows], spec._replace(base_type=base_type), self.is_big_endian()[rows]
            )
            output[locations.offset[rows, None] + np.arange(encoded.shape[1])] = encoded

    def clear_field(self, output: Bytes, field: str | FieldSpec) -> None:
        """Store "no value" in every element of the field."""
        offsets, sizes, base_types, _ = self.locate_field(field)
        layouts = (sizes * 256 + base_types) * 2 + self.is_big_endian()
        for layout in np.unique(layouts).tolist():
            size, base_type = divmod(layout // 2, 256)
            invalid = encode_invalid(base_type, size, is_big_endian=bool(layout % 2))
            output[offsets[layouts == layout, None] + np.arange(size)] = invalid

    @cached_property
    def _message_numbers(self) -> Ints:
        return self.index[:, MESSAGE_NUMBER].astype(np.uint16)  # contiguous, and so faster to compare

    def _decode_fields(self, specs: list[FieldSpec], locations: Ints) -> Floats:
        """Return each message's value for the last of `specs` that has one."""
        values = np.full(len(self.index), np.nan)
        if len(values):
            data = np.frombuffer(self.data, np.uint8)
            for spec in specs:
                key = spec.number, spec.developer_index, spec.base_type
                _decode_field(data, self.index, key, float(spec.scale), float(spec.offset), locations, values)
        return values

    def _get_spec(self, field: str | FieldSpec) -> FieldSpec:
        return get_field_specs(self.kind)[field] if isinstance(field, str) else field


def get_type_size(base_type: int) -> int:
    return int(BASE_TYPES[base_type & BASE_TYPE_MASK, 0])


def encode_invalid(base_type: int, size: int, is_big_endian: bool) -> Bytes:
    """Return the `size` bytes of a field that holds no value."""
    width, _, invalid_bits = BASE_TYPES[base_type & BASE_TYPE_MASK].tolist()
    element = invalid_bits.to_bytes(max(width, 1), "big" if is_big_endian else "little")
    return np.frombuffer((element * size)[:size], np.uint8)


def encode_values(values: Floats, spec: FieldSpec, is_big_endian: Mask | None = None) -> Bytes:
    """Return one row of bytes per value, clamped to the type's range. NaN becomes "no value"."""
    size, kind, invalid_bits = BASE_TYPES[spec.base_type & BASE_TYPE_MASK].tolist()
    stored = (values + spec.offset) * spec.scale
    if kind == FLOAT:
        bits = stored.astype(np.float32).view(np.uint32).astype("<i8")
    else:
        minimum, maximum = (-invalid_bits - 1, invalid_bits - 1) if kind == SIGNED else (0, 256**size - 2)
        bits = np.where(np.isnan(stored), invalid_bits, np.clip(np.rint(stored), minimum, maximum)).astype(
            "<i8"
        )
    encoded = bits.view(np.uint8).reshape(-1, 8)[:, :size]
    if is_big_endian is not None:
        encoded[is_big_endian] = encoded[is_big_endian, ::-1]
    return encoded


@compile_kernel
def _decode_field(
    data: Bytes,
    index: MessageIndex,
    key: tuple[int, int, int],
    scale: float,
    value_offset: float,
    locations: Ints,
    values: Floats,
) -> None:
    """Fill `values` where the field has one, and `locations` unless that is empty.

    `key` holds the last three arguments of `find_field`.
    The constants imported from `index` are safe to read here, since importing `find_field` from that file
    puts it in this function's cache key.
    """
    definition = field_offset = size = base_type = width = kind = invalid_bits = 0
    is_big_endian = False
    for row in range(len(index)):
        if index[row, DEFINITION] != definition:
            definition = index[row, DEFINITION]
            is_big_endian = data[definition + BYTE_ORDER_OFFSET] == 1
            field_offset, size, base_type = find_field(data, definition, key[0], key[1], key[2])
            width = BASE_TYPES[base_type & BASE_TYPE_MASK, 0]
            kind = BASE_TYPES[base_type & BASE_TYPE_MASK, 1]
            invalid_bits = BASE_TYPES[base_type & BASE_TYPE_MASK, 2]
        if size == 0:
            continue
        offset = index[row, START] + field_offset
        if locations.shape[1]:
            locations[0, row], locations[1, row], locations[2, row] = offset, size, base_type
        if not 0 < width <= size:
            continue
        bits = read_unsigned(data, offset, width, is_big_endian)
        if bits == invalid_bits:
            continue
        stored: Any = bits
        if kind == FLOAT:
            stored = np.uint32(bits).view(np.float32)
        elif kind == SIGNED and bits > invalid_bits:
            stored = bits - 2 * (invalid_bits + 1)
        if stored == stored:  # a float may be NaN
            values[row] = stored / scale - value_offset
