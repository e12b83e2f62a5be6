"""Ascent, moving time and stops. The first two are computed per step, so that parts sum to the whole."""

import math

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, find_runs, get_previous
from kalmantrack.compiled import compile_function
from kalmantrack.timeline import Samples
from kalmantrack.track import Status

ASCENT_HYSTERESIS_M = 3.0  # a climb this high counts in full, from bottom to top; a lower one does not count
MIN_MOVING_SPEED_MPS = 0.2  # slower than any walk or swim
MIN_STOP_S = 10.0
REACQUISITION_S = 10.0


def compute_step_ascents(elevation_m: Floats, interval: Ints) -> Floats:
    """Return the ascent that each sample adds. The change between two `interval` numbers does not count.

    Negate `elevation_m` for the descent.
    """
    ascent_m = np.zeros(len(elevation_m))
    _accumulate_ascent(np.array(elevation_m, dtype=np.float64), np.array(interval, dtype=np.int64), ascent_m)
    return ascent_m


def measure_moving_steps(time_s: Floats, step_distance_m: Floats) -> Floats:
    """Return a row of durations and a row of distances, with 0 for steps below `MIN_MOVING_SPEED_MPS`.

    A step runs from one distinct time to the next, and includes the samples between that have none.
    """
    timed = np.flatnonzero(~np.isnan(time_s))
    timed = timed[np.diff(time_s[timed], append=np.inf) != 0]
    totals = np.array([time_s[timed], np.cumsum(step_distance_m)[timed]])
    dt_s, distance_m = steps = np.diff(totals)
    moving_steps = np.zeros((2, len(time_s)))
    moving_steps[:, timed[1:]] = steps * ((distance_m > MIN_MOVING_SPEED_MPS * dt_s) & (dt_s > 0))
    return moving_steps


def mark_reacquisitions(samples: Samples) -> Mask:
    """Mark the first seconds after each loss of signal, in which the position catches up too fast."""
    has_fix = samples.recorded.has_fix
    is_reacquiring = np.zeros(len(samples), dtype=bool)
    if has_fix.all():
        return is_reacquiring
    fixes = np.flatnonzero(has_fix)
    time_s = samples.elapsed_s[fixes]
    follows_loss = (np.diff(fixes, prepend=fixes[:1]) > 1) & (time_s - get_previous(time_s) > REACQUISITION_S)
    last_loss = np.maximum.accumulate(np.where(follows_loss, np.arange(len(fixes)), -1))
    is_reacquiring[fixes] = (last_loss >= 0) & (np.abs(time_s - time_s[last_loss]) < REACQUISITION_S)
    return is_reacquiring


def find_stops(samples: Samples, status: Ints) -> tuple[Ints, Ints]:
    """Return the start and exclusive end of each stop. A rejected or missing fix does not split one."""
    is_stopped = status == Status.STOPPED.value
    valid = np.flatnonzero((is_stopped | (status == Status.OK.value)) & ~np.isnan(samples.elapsed_s))
    # A separator that is never stopped goes between the tracks of a table.
    separators = np.searchsorted(valid, samples.order.track_boundaries[1:-1])
    starts, ends = find_runs(np.insert(is_stopped[valid], separators, False))
    valid = np.insert(valid, separators, 0)
    first, last = valid[starts], valid[ends - 1]
    is_long_enough = samples.elapsed_s[last] - samples.elapsed_s[first] >= MIN_STOP_S
    return first[is_long_enough], last[is_long_enough] + 1


@compile_function
def _accumulate_ascent(elevation_m: Floats, interval: Ints, ascent_m: Floats) -> None:
    extreme_m = 0.0  # the highest elevation while climbing, and the lowest otherwise
    is_climbing = False
    previous = -1
    for index in range(len(elevation_m)):
        current_m = elevation_m[index]
        if math.isnan(current_m):
            continue
        if previous < 0:
            extreme_m = current_m
        elif interval[index] != interval[previous]:
            extreme_m += current_m - elevation_m[previous]
        elif is_climbing:
            if current_m > extreme_m:
                ascent_m[index] = current_m - extreme_m
                extreme_m = current_m
            elif current_m <= extreme_m - ASCENT_HYSTERESIS_M:
                extreme_m = current_m
                is_climbing = False
        elif current_m >= extreme_m + ASCENT_HYSTERESIS_M:
            ascent_m[index] = current_m - extreme_m
            extreme_m = current_m
            is_climbing = True
        elif current_m < extreme_m:
            extreme_m = current_m
        previous = index
