"""The START..END syntax of `--crop` and `--remove`, and the quantities in it."""

import re
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from kalmantrack.errors import OptionError
from kalmantrack.units import M_PER_FOOT, M_PER_MILE

DURATION = re.compile(r"(?P<hours>\d{1,12}):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?)")
DISTANCE = re.compile(r"(?i)(?P<value>\d+(?:\.\d+)?) ?(?P<unit>km|mi|m|ft)", re.ASCII)
METRES_PER_UNIT = {"km": 1000, "mi": M_PER_MILE, "m": 1, "ft": M_PER_FOOT}
MIN_UNAMBIGUOUS_M = 100  # below this, "m" may have been meant as minutes

type Axis = Literal["elapsed", "distance", "time"]


class Bound(NamedTuple):
    """One end of a span: seconds since the first row, metres along the path, or seconds since 1970."""

    axis: Axis
    value: float
    is_from_end: bool = False  # `value` is not positive, and counts from the last row


class Span(NamedTuple):
    start: Bound | None
    end: Bound | None


def parse_span(text: str) -> Span:
    sides = [side.strip() for side in text.split("..")] if isinstance(text, str) else []
    if len(sides) != 2 or not any(sides):
        raise OptionError(
            f"a span is START..END with at least one side, such as 0:10:00..42.2km, not {text!r}"
        )
    start, end = (_parse_bound(side) if side else None for side in sides)
    is_comparable = start and end and (start.axis, start.is_from_end) == (end.axis, end.is_from_end)
    if start and end and is_comparable and start.value >= end.value:
        raise OptionError(f"the span {text} is empty; its end must come after its start")
    return Span(start, end)


def parse_duration(text: str) -> float | None:
    """Return the seconds of H:MM:SS, or None for any other text."""
    match = DURATION.fullmatch(text)
    return (
        int(match["hours"]) * 3600 + int(match["minutes"]) * 60 + float(match["seconds"]) if match else None
    )


def parse_distance(text: str) -> float | None:
    """Return the metres of a number with a unit, or None for any other text."""
    match = DISTANCE.fullmatch(text)
    return float(match["value"]) * METRES_PER_UNIT[match["unit"].lower()] if match else None


def parse_time(text: str) -> datetime | None:
    """Return an ISO 8601 time, which is in UTC unless it has a zone, or None for any other text."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC)


def _parse_bound(text: str) -> Bound:
    is_from_end, magnitude = text.startswith("-"), text.removeprefix("-")
    sign = -1 if is_from_end else 1
    if (duration_s := parse_duration(magnitude)) is not None:
        return Bound("elapsed", sign * duration_s, is_from_end)
    if (distance_m := parse_distance(magnitude)) is not None:
        if distance_m < MIN_UNAMBIGUOUS_M and re.search(r"[\d ][mM]$", text):
            raise OptionError(f"{text!r} in a span may be metres or minutes; write it like 0.01km or 0:10:00")
        return Bound("distance", sign * distance_m, is_from_end)
    if time := parse_time(text):
        return Bound("time", time.timestamp())
    raise OptionError(
        f"cannot read {text!r} in the span; write H:MM:SS or a distance such as 42.2km or 26.2mi, "
        "with a minus sign to count from the end, or a time such as 2024-05-31T14:30:00Z"
    )
