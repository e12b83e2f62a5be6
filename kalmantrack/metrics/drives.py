"""Detection of drives within a run, hike or ride, as when the device was left running."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, find_runs
from kalmantrack.timeline import Samples
from kalmantrack.track import sports
from kalmantrack.units import format_duration


class SpeedLimits(NamedTuple):
    """What tells a drive from one kind of sport. Speeds are in m/s."""

    matches: Callable[[str | None], bool]
    sustained: float  # a drive exceeds this for over MIN_DRIVE_S in total,
    peak: float  # and this at some point
    usual: float  # a recording without a stated sport is of this kind if it hardly exceeds this otherwise
    max_descent: float  # a faster loss of elevation explains any speed


SPORT_LIMITS = (
    SpeedLimits(sports.is_on_foot, sustained=7.5, peak=11.0, usual=4.5, max_descent=math.inf),
    SpeedLimits(sports.is_cycling, sustained=19.0, peak=22.0, usual=11.0, max_descent=0.3),
)
MIN_DRIVE_S = 60.0
MAX_TRAFFIC_STOP_S = 240.0
MAX_STANDING_SPEED_MPS = 1.0
MIN_SPORT_TIME_S = 600.0  # of movement outside the drives, to infer a sport that is not stated
MAX_UNUSUAL_FRACTION = 0.03
DESCENT_WINDOW_S = 30.0
MAX_DESCENT_SPEED_MPS = 27.0  # no cyclist sustains this
MAX_END_DISTANCE_M = 200.0  # a drive with no more than this before or after it is at that end


class Drive(NamedTuple):
    first: int  # sample indices, inclusive
    last: int


def find_drives(
    samples: Samples, speed_mps: Floats, elevation_m: Floats, part_sports: list[str | None]
) -> list[Drive]:
    """Return the drives of a recording that is otherwise on foot or by bicycle, in chronological order."""
    dt_s = _get_capped_steps(samples)
    drives: list[Drive] = []
    for limits in SPORT_LIMITS:
        may_match = np.array(
            [limits.matches(sport) or (sport is None and not drives) for sport in part_sports]
        )
        is_candidate = may_match[samples.part_index] & ~samples.is_paused & ~np.isnan(samples.elapsed_s)
        fast = np.flatnonzero(is_candidate & (speed_mps > limits.sustained))
        if not len(fast):
            continue
        is_descent = _measure_descent_rate(np.cumsum(dt_s), elevation_m, fast) > limits.max_descent
        fast = fast[~is_descent | (speed_mps[fast] > MAX_DESCENT_SPEED_MPS)]
        found = _group_fast_samples(samples, speed_mps, fast, limits)
        is_driving = _mark_drives(samples, found)
        is_stated = any(map(limits.matches, part_sports))
        if not is_driving.all() and (is_stated or _has_usual_speeds(speed_mps, dt_s, is_driving, limits)):
            drives += found
    return sorted(drives)


def suggest_crop(samples: Samples, drives: list[Drive], is_cropped: bool) -> str:
    """Return the span that keeps the longest time between `drives`."""
    dt_s = _get_capped_steps(samples) * ~np.isnan(samples.elapsed_s)
    intervals = zip(*find_runs(~_mark_drives(samples, drives)), strict=True)
    start, end = max(intervals, key=lambda interval: dt_s[interval[0] : interval[1]].sum())
    # The first and last sample of a drive also belong to the walk, and have valid times.
    return _format_span(samples, start - 1, end, is_cropped)


def suggest_removals(samples: Samples, drives: list[Drive], step_m: Floats, is_cropped: bool) -> list[str]:
    """Return the span to remove for each of `drives`, or none if all are at an end, where a crop does it."""
    distance_m = np.cumsum(step_m * ~_mark_drives(samples, drives))
    spans, has_inner_drive = [], False
    for first, last in drives:
        is_at_start = distance_m[first] < MAX_END_DISTANCE_M
        is_at_end = distance_m[-1] - distance_m[last] < MAX_END_DISTANCE_M
        has_inner_drive |= not (is_at_start or is_at_end)
        spans.append(
            _format_span(
                samples, -1 if is_at_start else first, len(samples) if is_at_end else last, is_cropped
            )
        )
    return spans if has_inner_drive else []


def _format_span(samples: Samples, first: int, last: int, is_cropped: bool) -> str:
    """Return START..END for two samples. An index beyond either end stands for that end.

    For a cropped track it uses absolute times, which are also valid for the whole recording.
    """
    time_s = samples.elapsed_s
    if is_cropped:
        timed = np.flatnonzero(~np.isnan(time_s))
        bounds = np.clip([first, last], timed[0], timed[-1])
        start_text, end_text = np.datetime_as_string(samples.recorded.time[bounds], "s")
        return f"{start_text}Z..{end_text}Z"
    start_text = format_duration(math.floor(time_s[first])) if first >= 0 else ""
    end_text = format_duration(math.ceil(time_s[last])) if last < len(time_s) else ""
    return f"{start_text}..{end_text}"


def _get_capped_steps(samples: Samples) -> Floats:
    return np.fmin(np.abs(samples.dt_s), MIN_DRIVE_S)


def _measure_descent_rate(time_s: Floats, elevation_m: Floats, index: Ints) -> Floats:
    """Return the metres lost per second before each sample in `index`. Without elevations it may be any."""
    is_known = ~np.isnan(elevation_m)
    if not is_known.any():
        return np.full(len(index), np.inf)
    earlier_m, later_m = np.interp(
        [time_s[index] - DESCENT_WINDOW_S, time_s[index]], time_s[is_known], elevation_m[is_known]
    )
    return np.asarray((earlier_m - later_m) / DESCENT_WINDOW_S)


def _group_fast_samples(samples: Samples, speed_mps: Floats, fast: Ints, limits: SpeedLimits) -> list[Drive]:
    time_s, dt_s = samples.elapsed_s, _get_capped_steps(samples)
    standing = np.r_[0, np.flatnonzero(~(speed_mps > MAX_STANDING_SPEED_MPS)), len(samples) - 1]
    return [
        _extend_to_standstill(group, standing, time_s)
        for group in np.split(fast, np.flatnonzero(np.diff(time_s[fast]) > MAX_TRAFFIC_STOP_S) + 1)
        if dt_s[group].sum() > MIN_DRIVE_S and speed_mps[group].max() > limits.peak
    ]


def _extend_to_standstill(fast: Ints, standing: Ints, time_s: Floats) -> Drive:
    """Extend the `fast` samples to where the car started and stopped, if that is close enough in time."""
    first, last = int(fast[0]), int(fast[-1])
    departure = int(standing[standing <= first][-1])
    arrival = int(standing[standing >= last][0])
    return Drive(
        departure if abs(time_s[departure] - time_s[first]) < MAX_TRAFFIC_STOP_S else first,
        arrival if abs(time_s[arrival] - time_s[last]) < MAX_TRAFFIC_STOP_S else last,
    )


def _mark_drives(samples: Samples, drives: list[Drive]) -> Mask:
    is_driving = np.zeros(len(samples), dtype=bool)
    for first, last in drives:
        is_driving[first : last + 1] = True
    return is_driving


def _has_usual_speeds(speed_mps: Floats, dt_s: Floats, is_driving: Mask, limits: SpeedLimits) -> bool:
    moving_s = dt_s[~is_driving & (speed_mps > MAX_STANDING_SPEED_MPS / 2)].sum()
    unusual_s = dt_s[~is_driving & (speed_mps > limits.usual)].sum()
    driving_s = dt_s[is_driving].sum()
    return bool(moving_s > max(MIN_SPORT_TIME_S, driving_s) and unusual_s < MAX_UNUSUAL_FRACTION * moving_s)
