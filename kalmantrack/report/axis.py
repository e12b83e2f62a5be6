"""The charts' horizontal axis: elapsed time with long pauses shortened, or distance if there are no times."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kalmantrack.arrays import Floats, Mask
from kalmantrack.timeline import Samples
from kalmantrack.timeline.gaps import MIN_LONG_GAP_S
from kalmantrack.units import Unit, format_duration

MAX_PAUSE_FRACTION = 0.25  # of the recorded time; a longer pause is shortened
MIN_SHORTENED_PAUSE_COUNT = 5  # the shortened pauses share the width of one pause as if there were this many
OFFSET_TOLERANCE = 1e-4
DAY_S = 86_400
TIME_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)


class Interval(NamedTuple):
    """A range of x in which the axis reads x + `offset`."""

    start: float
    end: float
    offset: float


@dataclass(frozen=True)
class Axis:
    """The axis of one track.

    Attributes:
        x: The position of each sample, in seconds or in the display unit of distance. It never decreases.
        intervals: The mapping from x to tick labels, which jumps at each shortened pause and table track.
    """

    x: Floats
    intervals: list[Interval]
    is_time: bool
    label: str

    @classmethod
    def build(
        cls, samples: Samples, distance_m: Floats, is_in_outage: Mask, distance_unit: Unit, is_cropped: bool
    ) -> Self:
        timed = np.flatnonzero(~np.isnan(samples.elapsed_s))
        is_time = 2 * len(timed) >= len(samples) and bool((np.diff(samples.elapsed_s[timed]) > 0).any())
        known = timed if is_time else np.arange(len(samples))
        values = samples.elapsed_s[timed] if is_time else np.nan_to_num(distance_m) / distance_unit.size
        steps = np.diff(values).clip(0)
        origin = _describe_origin(samples, is_cropped, is_time)
        label = f"Distance ({distance_unit.name}) from {origin}"
        if is_time:
            is_pause = np.diff(samples.recorded.segment[timed]) != 0
            shortened_steps = _shorten_pauses(steps, is_pause, is_in_outage[timed[1:]])
            remark = " (long pauses cut short)" if (shortened_steps < steps).any() else ""
            steps, label = shortened_steps, f"Time since {origin}{remark}"
        x = np.r_[0, np.cumsum(steps)]
        return cls(np.interp(np.arange(len(samples)), known, x), _list_intervals(x, values), is_time, label)


def list_ticks(axis: Axis, max_count: int) -> dict[float, str]:
    """Return the label at each x that has a round value. `web/charts.js` does the same for a zoomed axis."""
    min_spacing = (axis.x[-1] or 1) / max_count
    if axis.is_time:
        steps = [*TIME_STEPS_S, DAY_S * math.ceil(min_spacing / DAY_S)]
    else:
        steps = [factor * 10 ** math.floor(math.log10(min_spacing)) for factor in (1, 2, 5, 10)]
    step = next(step for step in steps if step >= min_spacing)
    ticks = {}
    previous_x = -math.inf
    for start, end, offset in axis.intervals:
        for count in range(math.ceil((start + offset) / step - 1e-6), math.floor((end + offset) / step) + 1):
            value = count * step
            if value >= 0 and value - offset - previous_x >= 0.8 * min_spacing:
                previous_x = value - offset
                ticks[previous_x] = format_duration(value) if axis.is_time else f"{value:,g}"
    return ticks


def _describe_origin(samples: Samples, is_cropped: bool, is_time: bool) -> str:
    """Return what elapsed times and distances count from."""
    origin = "the start of the cropped part" if is_cropped else "the start"
    if len(samples.order.track_boundaries) > 2:
        return f"{origin} of each track"
    if not is_time:
        return origin
    first_time = samples.recorded.time[np.argmax(~np.isnat(samples.recorded.time))]
    return f"{origin}, {str(np.datetime_as_string(first_time, 's')).replace('T', ' ')} UTC"


def _shorten_pauses(dt_s: Floats, is_pause: Mask, is_outage: Mask) -> Floats:
    """Return `dt_s` with long pauses shortened. An outage keeps its duration, up to the recorded time."""
    recorded_s = dt_s[~is_pause].sum()
    max_pause_s = max(MAX_PAUSE_FRACTION * recorded_s, MIN_LONG_GAP_S)
    is_long = is_pause & ~is_outage & (dt_s > max_pause_s)
    shortened_s = max_pause_s / max(MIN_SHORTENED_PAUSE_COUNT, int(is_long.sum()))
    return np.where(is_long, shortened_s, np.minimum(dt_s, max(recorded_s, MIN_LONG_GAP_S)))


def _list_intervals(x: Floats, values: Floats) -> list[Interval]:
    offset = values - x
    first = np.flatnonzero(np.r_[True, np.abs(np.diff(offset)) > OFFSET_TOLERANCE])
    last = np.r_[first[1:], len(x)] - 1
    return list(map(Interval, x[first].tolist(), x[last].tolist(), offset[first].tolist(), strict=True))
