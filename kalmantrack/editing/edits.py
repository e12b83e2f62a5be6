"""The edits that a user asks for, and their syntax. Without numpy, a usage error is reported at once."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from kalmantrack.editing.span import parse_distance, parse_duration, parse_span, parse_time
from kalmantrack.errors import OptionError

DEGREES = re.compile(r"[+-]?\d+(?:\.\d*)?")
MIN_RADIUS_M, MAX_RADIUS_M = 10, 100_000
MAX_SHIFT = timedelta(days=366 * 10_000)


class Zone(NamedTuple):
    """A privacy zone as the user states it."""

    lat: float
    lon: float
    radius_m: float


@dataclass(frozen=True)
class Edits:
    """Each field has the text of the command-line option of that name. They apply in this order."""

    shift_time: str | None = None
    crop: str | None = None
    remove: tuple[str, ...] = ()
    privacy_zone: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if self.shift_time is not None:
            parse_shift(self.shift_time)
        if self.crop is not None:
            parse_span(self.crop)
        for span in self.remove:
            parse_span(span)
        for zone in self.privacy_zone:
            parse_zone(zone)


NO_EDITS = Edits()


def parse_shift(text: str) -> timedelta | datetime:
    """Return the duration to add, or the time to move the start to."""
    stripped = text.strip() if isinstance(text, str) else ""
    if stripped.startswith(("+", "-")):
        duration_s = parse_duration(stripped[1:])
        if duration_s is not None and duration_s <= MAX_SHIFT.total_seconds() and duration_s.is_integer():
            return timedelta(seconds=-duration_s if stripped[0] == "-" else duration_s)
    elif ":" in stripped and (time := parse_time(stripped)) and not time.microsecond:
        return time
    raise OptionError(
        "a time shift is +H:MM:SS or -H:MM:SS, or the date and time of the start, such as "
        f"2024-05-31T14:30:00Z, in whole seconds and within 10,000 years; not {text!r}"
    )


def parse_zone(text: str) -> Zone:
    parts = [part.strip() for part in text.split(",")] if isinstance(text, str) else []
    radius_m = parse_distance(parts[2]) if len(parts) == 3 else None
    if radius_m is None or not all(map(DEGREES.fullmatch, parts[:2])):
        raise OptionError(
            "a privacy zone is LAT,LON,RADIUS in decimal degrees and with a unit, "
            f"such as 47.3769,8.5417,300m, not {text!r}"
        )
    zone = Zone(float(parts[0]), float(parts[1]), radius_m)
    if abs(zone.lat) > 90 or abs(zone.lon) > 180:
        raise OptionError(
            f"the privacy zone {text} is out of range; give LAT within ±90, then LON within ±180"
        )
    if not MIN_RADIUS_M <= radius_m <= MAX_RADIUS_M:
        raise OptionError(
            f"a privacy zone's radius must be from {MIN_RADIUS_M} m to {MAX_RADIUS_M // 1000} km, "
            f"not {parts[2]}"
        )
    return zone
