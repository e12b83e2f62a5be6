"""Values outside a record's plain fields: packed, in developer fields, or in other messages.

Each `read_` function returns arrays by column name, and nothing if the file has no such values.
"""

import numpy as np

from kalmantrack.arrays import Bytes, Floats, Ints, fill_nan
from kalmantrack.formats.document import PositionChanges
from kalmantrack.formats.fit.messages import Messages
from kalmantrack.formats.fit.profile import FieldSpec
from kalmantrack.track import geodesy

# The column for each developer field, by its name in lower case.
DEVELOPER_COLUMNS = {
    **dict.fromkeys(("cog", "course", "heading", "bearing"), "course"),
    "hdop": "hdop",
    "power": "power",
}
MAX_DEVELOPER_FIELDS = 16
# compressed_speed_distance holds 12 bits of speed in 1/100 m/s, then the low 12 bits of distance in 1/16 m.
PACKED_FIELD = "compressed_speed_distance"
PACKED_BYTES = 3
PACKED_SPEED_SCALE = 100
PACKED_DISTANCE_SCALE = 16
UINT12_RANGE = 4096
BEATS_PER_MESSAGE = 8
BEAT_TICKS_PER_S = 1024
MAX_HEART_RATE_AGE_S = 5.0


def read_packed_motion(records: Messages) -> dict[str, Floats]:
    if not records.locate_field(PACKED_FIELD).size.any():
        return {}
    packed = records.read_bytes(PACKED_FIELD, PACKED_BYTES)
    is_valid = (packed >= 0).all(axis=1) & (packed != 0xFF).any(axis=1)
    speed_bits, distance_bits = _unpack_uint12(packed[is_valid]).T
    speed_mps, distance_m = np.full((2, len(records)), np.nan)
    speed_mps[is_valid] = speed_bits / PACKED_SPEED_SCALE
    distance_m[is_valid] = _unwrap_uint12(distance_bits) / PACKED_DISTANCE_SCALE
    return {"speed": speed_mps, "raw_distance_m": distance_m}


def write_motion(output: Bytes, records: Messages, speed_mps: Floats, distance_m: Floats) -> None:
    """Store speeds and distances, plain or packed as the records hold them. NaN keeps a value."""
    records.write_values(output, "speed", speed_mps)
    records.write_values(output, "distance", distance_m)
    stored = read_packed_motion(records)
    if not stored:
        return
    speed_mps = fill_nan(speed_mps, stored["speed"])
    distance_m = fill_nan(distance_m, stored["raw_distance_m"])
    is_packed = ~np.isnan(stored["speed"] + distance_m)
    speed_bits = np.rint(speed_mps[is_packed] * PACKED_SPEED_SCALE).clip(0, UINT12_RANGE - 2)
    distance_bits = np.rint(distance_m[is_packed] * PACKED_DISTANCE_SCALE) % UINT12_RANGE
    packed = (speed_bits + UINT12_RANGE * distance_bits).astype("<u4").view(np.uint8).reshape(-1, 4)
    offsets = records.locate_field(PACKED_FIELD).offset[is_packed, None] + np.arange(PACKED_BYTES)
    output[offsets] = packed[:, :PACKED_BYTES]


def read_developer_columns(descriptions: Messages, records: Messages) -> dict[str, Floats]:
    names = [name.lower() for name in descriptions.read_strings("field_name")]
    rows = [row for row, name in enumerate(names) if name in DEVELOPER_COLUMNS]
    arrays: dict[str, Floats] = {}
    for row in rows[:MAX_DEVELOPER_FIELDS]:
        if spec := read_developer_spec(descriptions[row : row + 1]):
            fill_missing(arrays, {DEVELOPER_COLUMNS[names[row]]: records.read_values(spec)})
    return arrays


def read_gps_metadata_course(metadata: Messages, time_s: Floats) -> dict[str, Floats]:
    """Return the heading of the first gps_metadata message in each row's second."""
    heading_deg, metadata_time_s = metadata.read_values("heading"), metadata.read_timestamps()
    is_known = ~np.isnan(heading_deg + metadata_time_s)
    if not is_known.any():
        return {}
    unique_time_s, first = np.unique(metadata_time_s[is_known], return_index=True)
    match = np.minimum(np.searchsorted(unique_time_s, time_s), len(unique_time_s) - 1)
    return {"course": np.where(unique_time_s[match] == time_s, heading_deg[is_known][first][match], np.nan)}


def write_gps_metadata(output: Bytes, messages: Messages, time_s: Floats, changes: PositionChanges) -> None:
    """Interpolate the new positions into the gps_metadata messages, which repeat the path."""
    metadata = messages.select_kind("gps_metadata")
    rows = np.flatnonzero(~np.isnan(changes.lat))
    if not len(metadata) or not len(rows):
        return
    rows = rows[np.argsort(time_s[rows], kind="stable")]
    metadata_time_s = messages.infer_timestamps()[messages.is_kind(metadata.kind)]
    metadata_time_s += np.nan_to_num(metadata.read_values("timestamp_ms")) / 1000
    lat = np.interp(metadata_time_s, time_s[rows], changes.lat[rows])
    lon = np.interp(metadata_time_s, time_s[rows], np.unwrap(changes.lon[rows], period=360))
    metadata.write_values(output, "position_lat", lat)
    metadata.write_values(output, "position_long", geodesy.wrap_longitude(lon))


def read_strap_heart_rate(hr_messages: Messages, time_s: Floats) -> dict[str, Floats]:
    """Return each row's heart rate, from the beats that a strap stored and transferred afterwards."""
    if not len(hr_messages):
        return {}
    beat_time_s, rate_bpm = _read_beats(hr_messages)
    if not len(beat_time_s):
        return {}
    last_beat = np.searchsorted(beat_time_s, time_s, side="right") - 1
    is_recent = (last_beat >= 0) & (time_s - beat_time_s[last_beat] <= MAX_HEART_RATE_AGE_S)
    return {"heart_rate": np.where(is_recent, rate_bpm[last_beat], np.nan)}


def fill_missing(arrays: dict[str, Floats], fallback: dict[str, Floats]) -> None:
    """Add the values of `fallback` to `arrays`, where that has none."""
    for name, values in fallback.items():
        arrays[name] = fill_nan(arrays[name], values) if name in arrays else values


def read_developer_spec(description: Messages) -> FieldSpec | None:
    number = description.read_values("field_definition_number")[0]
    base_type = description.read_values("fit_base_type_id")[0]
    developer_index = description.read_values("developer_data_index")[0]
    if not all(0 <= byte <= 255 for byte in (number, base_type, developer_index)):
        return None
    scale = description.read_values("scale")[0]
    offset = np.nan_to_num(description.read_values("offset")[0])
    return FieldSpec(int(number), int(base_type), scale if scale > 0 else 1, offset, int(developer_index))


def _read_beats(hr_messages: Messages) -> tuple[Floats, Floats]:
    """Return each beat's time and rate, in order of time.

    An anchor message ties the strap's clock to a timestamp. Later ones give the low 12 bits of that clock.
    """
    rates = hr_messages.read_bytes("filtered_bpm", BEATS_PER_MESSAGE)
    ticks = _unpack_uint12(hr_messages.read_bytes("event_timestamp_12", BEATS_PER_MESSAGE * 3 // 2))
    anchor_ticks = hr_messages.locate_field("event_timestamp").stored_value
    anchor_time_s = hr_messages.read_timestamps() + np.nan_to_num(
        hr_messages.read_values("fractional_timestamp")
    )
    is_anchor = np.isfinite(anchor_ticks + anchor_time_s)
    ticks[is_anchor, 0] = anchor_ticks[is_anchor] % UINT12_RANGE

    message, slot = np.nonzero((ticks >= 0) & (rates >= 0))
    strap_time_s = _unwrap_uint12(ticks[message, slot]) / BEAT_TICKS_PER_S
    anchor = np.maximum.accumulate(np.where(is_anchor[message] & (slot == 0), np.arange(len(slot)), -1))
    time_s = anchor_time_s[message[anchor]] + strap_time_s - strap_time_s[anchor]
    rate_bpm = rates[message, slot]
    valid = np.flatnonzero((anchor >= 0) & (rate_bpm > 0) & (rate_bpm < 0xFF))
    valid = valid[np.argsort(time_s[valid], kind="stable")]
    return time_s[valid], rate_bpm[valid].astype(float)


def _unwrap_uint12(low_bits: Ints) -> Ints:
    """Return a counter from its low 12 bits."""
    return np.cumsum(np.diff(low_bits, prepend=0) % UINT12_RANGE)


def _unpack_uint12(packed: Ints) -> Ints:
    """Return two numbers for every three bytes of each row, or -1 for one that lacks a byte."""
    first, second, third = packed[:, 0::3], packed[:, 1::3], packed[:, 2::3]
    numbers = np.empty((len(packed), 2 * first.shape[1]), dtype=np.int64)
    numbers[:, 0::2] = np.where(second < 0, -1, first | (second & 15) << 8)
    numbers[:, 1::2] = np.where(third < 0, -1, second >> 4 | third << 4)
    return numbers
