"""Timestamps that the positions contradict, as when fixes come from two clocks or were stamped on arrival."""

import numpy as np

from kalmantrack.arrays import Floats, compute_median, mark_changes, sum_by_group
from kalmantrack.track import geodesy

MAX_COMPRESSED_FRACTION = 0.25  # of the median step duration
MIN_SPEED_RATIO = 2.0  # of a compressed step's speed to the track's mean
MAX_ACCELERATION_MPS2 = 10.0
MAX_CLOCK_OFFSET_S = 30.0  # between two location providers
MIN_INTERLEAVED_STEP_COUNT = 5


def merge_interleaved_clocks(elapsed_s: Floats) -> Floats:
    """Return one track's times, sorted in each interval in which they step slightly backward again and again.

    The rows keep their order, which was found to give a shorter path than the order of their times.
    """
    timed = np.flatnonzero(~np.isnan(elapsed_s))
    dt_s = np.diff(elapsed_s[timed])
    backward = np.flatnonzero(dt_s < 0)
    if len(backward) < MIN_INTERLEAVED_STEP_COUNT:
        return elapsed_s
    # Sorting is confined between two cuts, at which no later time precedes an earlier one.
    time_s = elapsed_s[timed]
    is_cut = np.maximum.accumulate(time_s)[:-1] <= np.minimum.accumulate(time_s[::-1])[-2::-1]
    merged_s = elapsed_s.copy()
    is_near = np.diff(backward, prepend=backward[0]) * compute_median(np.abs(dt_s)) < MAX_CLOCK_OFFSET_S
    cuts = np.r_[0, np.flatnonzero(is_cut) + 1, len(timed)]
    for steps in np.split(backward, np.flatnonzero(~is_near)):
        if len(steps) >= MIN_INTERLEAVED_STEP_COUNT:
            start, end = cuts[np.searchsorted(cuts, steps[[0, -1]], side="right") + np.array([-1, 0])]
            if dt_s[start : end - 1].min() > -MAX_CLOCK_OFFSET_S:
                merged_s[timed[start:end]] = np.sort(time_s[start:end])
    return merged_s - float(merged_s[timed[0]])


def expand_compressed_steps(dt_s: Floats, lat: Floats, lon: Floats, accuracy_m: Floats) -> Floats:
    """Return the step durations of one track, with each impossibly short one set from its length."""
    fixes = np.flatnonzero(~np.isnan(lat))
    fix_dt_s = np.diff(np.cumsum(dt_s)[fixes])
    median_s = compute_median(fix_dt_s[fix_dt_s > 0])
    is_short = (fix_dt_s > 0) & (fix_dt_s < MAX_COMPRESSED_FRACTION * median_s)
    if not is_short.any():
        return dt_s
    step_m = geodesy.compute_step_distances(lat[fixes], lon[fixes])
    is_regular = ~is_short & (fix_dt_s > 0) & (fix_dt_s < median_s / MAX_COMPRESSED_FRACTION)
    mean_mps = step_m[is_regular].sum() / fix_dt_s[is_regular].sum() + 1e-9
    speed_mps = step_m / np.where(fix_dt_s > 0, fix_dt_s, np.inf)
    is_fast = is_short & (speed_mps > MIN_SPEED_RATIO * mean_mps) & ~(step_m < accuracy_m[fixes[1:]])
    # A vehicle in a log that is otherwise sparse is fast too, but it accelerates gradually.
    is_abrupt = np.abs(np.diff(speed_mps, prepend=0)) > MAX_ACCELERATION_MPS2 * np.maximum(fix_dt_s, 1)
    run = np.cumsum(mark_changes(is_fast))
    is_subsecond = fix_dt_s < MAX_COMPRESSED_FRACTION
    is_fast &= (2 * sum_by_group(run, is_abrupt | is_subsecond) > np.bincount(run))[run]
    expanded_s = dt_s.copy()
    expanded_s[fixes[1:][is_fast]] += (np.minimum(step_m / mean_mps, median_s) - fix_dt_s)[is_fast]
    return expanded_s
