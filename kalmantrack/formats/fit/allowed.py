"""The FIT messages and fields that are known to hold no position, or only one that an edit can check."""

import re
from collections.abc import Container

from kalmantrack.formats.fit.index import TIMESTAMP_FIELD_NUMBER
from kalmantrack.formats.fit.messages import Messages
from kalmantrack.formats.fit.metadata import STRING_BASE_TYPE
from kalmantrack.formats.fit.profile import MESSAGE_NUMBERS, get_field_names
from kalmantrack.formats.fit.repack import Field, MessageGroup
from kalmantrack.track.selection import COORDINATE_TEXT

# These are recorded over time, and remain if their time does.
SENSOR_KINDS = (
    *("record", "event", "hrv", "length", "set", "beat_intervals", "raw_bbi", "respiration_rate"),
    *("barometer_data", "battery", "tank_update", "obdii_data", "camera_event"),
)
# So are these, but they hold positions or allow dead reckoning, so they also go where a row is hidden.
MOTION_KINDS = (
    *("gps_metadata", "jump", "climb_pro", "aviation_attitude"),
    *("accelerometer_data", "gyroscope_data", "magnetometer_data"),
)
# These describe the device, its user and its settings, and always remain.
SETTINGS_KIND = re.compile(
    r"file_(id|creator)|device_.*|developer_data_id|field_description|sport|course|activity|hr|workout(_step)?"
    r"|timestamp_correlation|training_file|weight_scale|software|exercise_title|dive_(gas|alarm)"
    r"|.*_(profile|zone|settings|target|calibration)(?<!time_in_zone)"
)
SENSOR_NUMBERS = [MESSAGE_NUMBERS[kind] for kind in SENSOR_KINDS]
MOTION_NUMBERS = [MESSAGE_NUMBERS[kind] for kind in MOTION_KINDS]
SETTINGS_NUMBERS = [number for kind, number in MESSAGE_NUMBERS.items() if SETTINGS_KIND.fullmatch(kind)]
MAX_POSITION_FREE_BYTES = 2  # a field this small cannot hold a coordinate to better than 300 m
POSITION_WORDS = re.compile(r"(?i)lat(?![a-z])|latitude|lon|lng|position|coord|semicircle|east|north|utm")
DIRECTION_WORDS = re.compile(r"(?i)cog|course|heading|bearing|direction")
SENSOR_WORDS = re.compile(r"(?i)power|heart|cadence|speed|pace|temp|calor|hdop|distance|ascent|descent|time")
SENSOR_UNIT = re.compile(
    r"(?i)w(atts?)?(/kg)?|[brs]pm|%|percent|k?m/[sh]|[km]ph|kn(ots?|/m)?|kts?|m?s|sec(onds)?|milliseconds|min"
    r"|°?[cf]|k?(cal|j)|[cm]m|centimeters|k?g|n|nm|[hk]?pa|m?bar|mmol/l|g/dl|m?v"
)

type DeveloperKey = tuple[int, int]  # a field's number and developer index


def find_allowed_developer_fields(descriptions: Messages) -> set[DeveloperKey]:
    """Return the numeric developer fields whose name or unit is that of a sensor."""
    fields = zip(
        descriptions.read_values("field_definition_number"),
        descriptions.read_values("developer_data_index"),
        descriptions.read_values("fit_base_type_id"),
        descriptions.read_strings("field_name"),
        descriptions.read_strings("units"),
        strict=True,
    )
    allowed: set[DeveloperKey] = set()
    refused: set[DeveloperKey] = set()
    for number, developer_index, base_type, name, unit in fields:
        if number + developer_index >= 0:
            is_sensor = (
                SENSOR_UNIT.fullmatch(unit) or SENSOR_WORDS.search(name) or DIRECTION_WORDS.search(name)
            )
            is_allowed = (
                is_sensor and base_type != STRING_BASE_TYPE and not POSITION_WORDS.search(name + unit)
            )
            # Chained files may describe one key differently.
            (allowed if is_allowed else refused).add((int(number), int(developer_index)))
    return allowed - refused


def is_allowed_field(group: MessageGroup, field: Field, developer_fields: Container[DeveloperKey]) -> bool:
    if field.size <= MAX_POSITION_FREE_BYTES:
        return True
    if field.is_developer:
        return (field.number, field.type) in developer_fields
    if field.number not in get_field_names(group.kind):
        return field.number == TIMESTAMP_FIELD_NUMBER
    if field.type == STRING_BASE_TYPE:
        return not COORDINATE_TEXT.search(group.get_bytes(field).tobytes().decode(errors="replace"))
    return True
