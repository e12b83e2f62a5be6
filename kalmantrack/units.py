"""Unit conversions, and the formatting of quantities for messages."""

from collections.abc import Sequence
from typing import NamedTuple

KMH_PER_MPS = 3.6
MPS_PER_KNOT = 1852 / 3600
M_PER_MILE = 1609.344
M_PER_FOOT = 0.3048


class Unit(NamedTuple):
    name: str
    size: float  # in metres, or metres per second


class UnitSystem(NamedTuple):
    """The display units. Data files always use metres and seconds."""

    distance: Unit
    length: Unit  # for elevations and distances under a kilometre
    speed: Unit
    swim_distance: Unit  # the distance that a swimming pace refers to

    def format_distance(self, distance_m: float) -> str:
        if distance_m < 1000:
            return self.format_length(distance_m)
        value = distance_m / self.distance.size
        decimals = 2 if value < 100 else 1
        return f"{value:,.{decimals}f} {self.distance.name}"

    def format_length(self, length_m: float) -> str:
        value = length_m / self.length.size
        decimals = 1 if 0 < abs(value) < 9.95 else 0
        return f"{value:,.{decimals}f} {self.length.name}"

    def format_speed(self, speed_mps: float) -> str:
        return f"{speed_mps / self.speed.size:,.1f} {self.speed.name}"

    def format_pace(self, speed_mps: float, is_swimming: bool) -> str:
        if speed_mps <= 0:
            return "-"
        unit = self.swim_distance if is_swimming else self.distance
        pace = format_duration(unit.size / speed_mps).removeprefix("0:").removeprefix("0")
        return f"{pace} /{unit.name}"


UNIT_SYSTEMS = frozendict(
    metric=UnitSystem(Unit("km", 1000), Unit("m", 1), Unit("km/h", 1 / KMH_PER_MPS), Unit("100 m", 100)),
    imperial=UnitSystem(
        Unit("mi", M_PER_MILE),
        Unit("ft", M_PER_FOOT),
        Unit("mph", M_PER_MILE / 3600),
        Unit("100 yd", 300 * M_PER_FOOT),
    ),
)


def format_count(count: int, noun: str) -> str:
    """Return, for example, "1 lap" or "2 laps"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def join_words(words: Sequence[str], conjunction: str = "and") -> str:
    """Return, for example, "a, b and c"."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def summarize_words(words: Sequence[str], max_count: int = 12) -> str:
    """Like `join_words`, with each word once, and only a count of those after the first `max_count`."""
    distinct = list(dict.fromkeys(words))
    if len(distinct) > max_count:
        distinct[max_count:] = [f"{len(distinct) - max_count:,} more"]
    return join_words(distinct)


def format_duration(duration_s: float) -> str:
    """Return H:MM:SS."""
    minutes, seconds = divmod(round(duration_s), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}"


def format_approximate_duration(duration_s: float) -> str:
    if duration_s < 100:
        return f"{duration_s:.0f} s"
    if duration_s < 6000:
        return f"{duration_s / 60:.0f} min"
    return f"{duration_s / 3600:,.1f} h"
