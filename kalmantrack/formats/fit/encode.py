"""Encode FIT messages and files."""

import struct
from collections.abc import Mapping, Sequence

import numpy as np
from fastcrc import crc16
from numpy.typing import ArrayLike

from kalmantrack.arrays import Floats, Timestamps
from kalmantrack.formats.fit.index import DEFINITION_FLAG
from kalmantrack.formats.fit.messages import encode_values
from kalmantrack.formats.fit.profile import MESSAGE_NUMBERS, get_field_specs

type FieldDefinition = tuple[int, int, int]  # number, size, and base type or developer index

FIT_EPOCH = np.datetime64("1989-12-31T00:00:00", "us")
# Protocol 2.0 and profile 21.00. `encode_file` fills in the data size.
DEFAULT_HEADER = struct.pack("<BBHI4sH", 14, 0x20, 2100, 0, b".FIT", 0)


def to_timestamps(fit_time_s: Floats) -> Timestamps:
    timestamps: Timestamps = FIT_EPOCH + (fit_time_s * 1e6).astype("m8[us]")
    return timestamps


def encode_field_definitions(fields: Sequence[FieldDefinition]) -> bytes:
    """Return the field count, followed by the fields."""
    return bytes([len(fields), *(byte for field in fields for byte in field)])


def encode_definition(kind: str, fields: Sequence[FieldDefinition], is_big_endian: bool = False) -> bytes:
    """Return a definition message for local number 0."""
    byte_order = ">" if is_big_endian else "<"
    start = struct.pack(f"{byte_order}BxBH", DEFINITION_FLAG, is_big_endian, MESSAGE_NUMBERS[kind])
    return start + encode_field_definitions(fields)


def encode_messages(kind: str, fields: Mapping[str, ArrayLike]) -> bytes:
    """Return a definition and its data messages, from scalars or columns in the profile's units."""
    specs = [get_field_specs(kind)[name] for name in fields]
    columns = np.broadcast_arrays(*(np.array(values, dtype=float, ndmin=1) for values in fields.values()))
    encoded = [encode_values(column, spec) for column, spec in zip(columns, specs, strict=True)]
    definitions = [
        (spec.number, block.shape[1], spec.base_type) for spec, block in zip(specs, encoded, strict=True)
    ]
    headers = np.zeros((len(columns[0]), 1), dtype=np.uint8)
    return encode_definition(kind, definitions) + np.hstack([headers, *encoded]).tobytes()


def encode_file(body: bytes, header: bytes = DEFAULT_HEADER, *, keeps_zero_crc: bool = True) -> bytes:
    """Return a complete file: `header` with the size of `body`, then `body`, then the CRC."""
    start = header[:4] + struct.pack("<I", len(body)) + header[8:12]
    # A header's own CRC may be zero, and it stays so in a header that is otherwise unchanged.
    if len(header) >= 14 and not (keeps_zero_crc and header[:14] == start + b"\0\0"):
        start += _encode_crc(start)
    content = start + header[len(start) :] + body
    return content + _encode_crc(content)


def _encode_crc(content: bytes) -> bytes:
    return struct.pack("<H", crc16.arc(content))
