"""The messages that describe an activity, decoded by fitparse.

fitparse reads sequentially and slowly, and stops at the first irregularity. So it gets a small synthetic file
that holds only the required fields.
"""

import io
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import fitparse
import numpy as np

from kalmantrack.arrays import Floats, sum_finite
from kalmantrack.formats.document import Waypoint
from kalmantrack.formats.fit import profile
from kalmantrack.formats.fit.encode import encode_definition, encode_file
from kalmantrack.formats.fit.messages import Messages, get_type_size
from kalmantrack.formats.fit.timer import read_start_times
from kalmantrack.track import Leg

STRING_BASE_TYPE = 7
# Values in device_info messages.
LOCAL_SOURCE_TYPE = 5
GNSS_DEVICE_TYPES = (0, 1, 2)
BAROMETER_DEVICE_TYPE = 4
# These have a barometer, but their older firmware does not list it.
BAROMETER_MODELS = re.compile(r"Garmin (Edge ([58]\d|10\d)0|Fenix|Forerunner 9[12]0)")
CREATOR_DEVICE_INDEX = 0
REGION_SUFFIX = re.compile(r"_(asia|apac|japan|jpn|china|chn|taiwan|twn|korea|kor|sea|russia)$")
ACRONYMS = ("gps", "gpsmap", "mtb", "virb", "marq")
MAX_DECODED_MESSAGES = 2000  # more than any device stores; it bounds the time that fitparse takes


def read_attributes(messages: Messages, time_s: Floats) -> dict[str, Any]:
    """Return the name, sport, device, legs and totals as `Track` attributes. `time_s` is per row."""
    sessions = messages.select_kind("session")
    course = messages.select_kind("course")[:1]
    decoded = (
        _decode_fields(sessions, "sport")
        or _decode_fields(messages.select_kind("sport")[:1], "sport")
        or _decode_fields(course, "sport")
    )
    session_sports = [_get_name(profile.SPORT_NAMES, fields.get("sport")) for fields in decoded]
    sports = set(session_sports) - {None, "generic", "transition"}
    return {
        "name": "".join(course.read_strings("name")) or None,
        "sport": "multisport" if len(sports) > 1 else next(iter(sports), None),
        "device": (device := _read_device_name(messages)),
        "barometer": _has_barometer(messages.select_kind("device_info"), device),
        "legs": _read_legs(sessions, session_sports, time_s) if len(sessions) > 1 else (),
        "device_distance_m": sum_finite(sessions.read_values("total_distance")),
        "device_ascent_m": sum_finite(sessions.read_values("total_ascent")),
    }


def read_course_points(messages: Messages) -> tuple[Waypoint, ...]:
    points = messages.select_kind("course_point")
    if not len(points):
        return ()
    lats = points.read_values("position_lat").tolist()
    lons = points.read_values("position_long").tolist()
    return tuple(
        Waypoint(lat, lon, fields.get("name"), str(fields.get("type") or ""))
        for lat, lon, fields in zip(lats, lons, _decode_fields(points, "name", "type"), strict=False)
        if abs(lat) <= 90 and abs(lon) < 180
    )


def _read_legs(sessions: Messages, sports: list[str | None], time_s: Floats) -> tuple[Leg, ...]:
    start_s = read_start_times(sessions)
    names = sessions.read_strings("sport_profile_name")
    by_start = np.argsort(start_s, kind="stable")[: len(sports)]
    leg_number = np.searchsorted(start_s[by_start][1:], np.maximum.accumulate(time_s), "left")
    row_counts = np.bincount(leg_number, minlength=len(by_start)).tolist()
    return tuple(
        Leg(row_count, names[session] or None, sports[session])
        for session, row_count in zip(by_start, row_counts, strict=True)
        if row_count
    )


def _has_barometer(devices: Messages, device_name: str | None) -> bool | None:
    """Return None if the device neither lists its built-in sensors nor is known to have one."""
    built_in_types = devices.read_values("device_type")[
        devices.read_values("source_type") == LOCAL_SOURCE_TYPE
    ]
    if BAROMETER_DEVICE_TYPE in built_in_types or BAROMETER_MODELS.match(device_name or ""):
        return True
    return False if set(GNSS_DEVICE_TYPES) & set(built_in_types.tolist()) else None


def _get_name(names: Mapping[int, str], value: str | int | None) -> str | None:
    """Resolve an enumeration value, which fitparse leaves as a number if it is newer than its profile."""
    return names.get(value) if isinstance(value, int) else value


def _read_device_name(messages: Messages) -> str | None:
    file_id = messages.select_kind("file_id")[:1]
    fields = next(iter(_decode_fields(file_id, "manufacturer", "product", "product_name")), frozendict())
    manufacturer = _get_name(profile.MANUFACTURER_NAMES, fields.get("manufacturer")) or ""
    # "development" is the number for any program without one of its own.
    manufacturer = manufacturer.replace("_", " ").title().removeprefix("Development")
    devices = messages.select_kind("device_info")
    creator = devices[devices.read_values("device_index") == CREATOR_DEVICE_INDEX][:1]
    name = fields.get("product_name") or "".join(creator.read_strings("product_name"))
    if not name and fields.get("garmin_product"):
        name = format_garmin_product(int(file_id.read_values("product")[0]))
    if not name.lower().startswith(manufacturer.lower()):
        name = f"{manufacturer} {name}"
    return name.strip() or None


def format_garmin_product(product_number: int) -> str:
    """Return the retail name: edge_530_apac is the Edge 530, and fr255_music the Forerunner 255 Music."""
    identifier = profile.GARMIN_PRODUCT_NAMES.get(product_number)
    if identifier is None:
        return f"product {product_number}"
    identifier = REGION_SUFFIX.sub("", identifier).replace("vivo_", "vivo")
    identifier = re.sub(r"^fr(?=\d)", "forerunner", identifier)
    words = re.sub(r"(?<=[a-z]{3})(?=\d)|(?<=\d)(?=[a-z]{3})", "_", identifier).split("_")
    return " ".join(
        word.upper() if len(word) < 3 or word[0].isdigit() or word in ACRONYMS else word.title()
        for word in words
    )


def _decode_fields(messages: Messages, *names: str) -> tuple[frozendict[str, Any], ...]:
    """Return the named fields of each message, as fitparse decodes them."""
    messages = messages[:MAX_DECODED_MESSAGES]
    if not len(messages):
        return ()
    specs = profile.get_field_specs(messages.kind)
    fields = [(specs[name], messages.locate_field(name)) for name in names]
    body = b""
    for row, is_big_endian in enumerate(messages.is_big_endian().tolist()):
        definitions = []
        content = b"\0"
        for spec, locations in fields:
            offset, stored_size = locations.offset[row], locations.size[row]
            size = stored_size if spec.base_type == STRING_BASE_TYPE else get_type_size(spec.base_type)
            if 0 < size <= stored_size:
                definitions.append((spec.number, size, spec.base_type))
                content += messages.data[offset : offset + size]
        body += encode_definition(messages.kind, definitions, is_big_endian) + content
    return _parse_body(body)


@lru_cache(maxsize=64)  # the files of an archive repeat a few devices and sports
def _parse_body(body: bytes) -> tuple[frozendict[str, Any], ...]:
    fit_file = fitparse.FitFile(io.BytesIO(encode_file(body)), check_crc=False)
    return tuple(frozendict(message.get_values()) for message in fit_file.get_messages())
