"""Limits on an estimate that hold whatever the network predicts."""

from typing import NamedTuple, Self

import numpy as np

from kalmantrack.arrays import Floats, Mask, Vectors, compute_median, find_runs, get_previous
from kalmantrack.estimation.learned.features import Series, compute_steps

FAR_M = 20.0  # a fix this far from its estimate does not support it
ONWARD_S = 3.0  # how long a path may continue beyond its last supporting fix
MAX_SHAPE_STEP_S = 15.0  # two fixes further apart in time share no offset
OVERRULED_M = 100.0  # moving consistent fixes this far needs a discontinuity as evidence
MAX_RELATIVE_DEVIATION = 0.15  # of a consistent fix from its neighbours' line, as a share of its residual
# A displaced span at either end of a track lasts no longer than this, nor than this share of the track.
MAX_END_FAULT_S, MAX_END_FAULT_SHARE = 300.0, 0.2
# A break is a step this long and this fast, and this many times faster than the estimated speed.
MIN_BREAK_M, MIN_BREAK_SPEED_MPS, MIN_BREAK_SPEED_RATIO = 200.0, 100.0, 4.0


def limit_extrapolation(series: Series, position: Vectors) -> Vectors:
    """Return `position`, with each end of a segment drawn back to where the fixes there support it.

    A run of far fixes at an end supports the steps whose shape the estimate kept, as in a displaced span,
    and otherwise no more than how far those fixes reach in the estimate's direction.
    """
    is_far = np.abs(series.fix - position) > FAR_M
    starts = np.flatnonzero(series.is_start)
    ends = np.append(starts[1:], len(position))
    position = position.copy()
    for index in np.flatnonzero(is_far[starts] | is_far[ends - 1]):
        segment = np.arange(starts[index], ends[index])
        if len(supported := np.flatnonzero(~is_far[segment])):
            for rows in (segment[supported[0] :: -1], segment[supported[-1] :]):
                position[rows] = _limit_end(series.time_s[rows], series.fix[rows], position[rows])
    return position


def _limit_end(time_s: Floats, fix: Vectors, position: Vectors) -> Vectors:
    """Scale the path from its first row, which is supported, toward the end of its segment."""
    travel, step = position - position[0], compute_steps(position)
    farthest = np.abs(travel).argmax()
    reach_m = abs(travel[farthest])
    if reach_m < FAR_M:
        return position
    step_m = np.abs(step)
    keeps_shape = np.abs(compute_steps(fix) - step) < step_m / 2
    shape_m = step_m.sum(where=keeps_shape & (np.abs(compute_steps(time_s)) < MAX_SHAPE_STEP_S))
    fix_reach_m = (((fix - position[0]) * travel[farthest].conjugate()).real / reach_m).max()
    onward_m = step_m[1] * min(ONWARD_S / abs(time_s[1] - time_s[0]), 1)
    return np.asarray(position[0] + travel * min(max(shape_m + onward_m, fix_reach_m, FAR_M) / reach_m, 1))


def mark_unsupported(series: Series, position: Vectors, deviation_m: Floats, accuracy_m: Floats) -> Mask:
    """Mark the rows in which the recording is more credible than `position`.

    These are a segment that is not finite, or in which most fixes are consistent yet far from the estimate,
    and each run of far fixes that `_Evidence` finds credible.
    """
    residual_m = np.abs(series.fix - position)
    is_overruled = ~(residual_m < OVERRULED_M)
    if not is_overruled.any():
        return is_overruled
    is_admitted = accuracy_m > residual_m / 2
    is_consistent = (deviation_m < MAX_RELATIVE_DEVIATION * residual_m) & ~is_admitted
    segment = np.cumsum(series.is_start)
    overruled_count = np.bincount(segment, is_overruled & is_consistent)
    is_invalid = np.bincount(segment, ~np.isfinite(residual_m)) > 0
    is_unsupported = (is_invalid | (2 * overruled_count > np.bincount(segment)))[segment]

    evidence = _Evidence.from_estimate(series, position, deviation_m)
    for start, end in zip(*find_runs(residual_m > FAR_M), strict=True):
        peak_m = residual_m[start:end].max()
        if peak_m > OVERRULED_M and not is_admitted[start:end].any():
            is_unsupported[start:end] |= evidence.is_credible(start, end, peak_m)
    return is_unsupported


class _Evidence(NamedTuple):
    """What decides whether a run of fixes that the estimate overrules is credible."""

    series: Series
    deviation_m: Floats
    usual_deviation_m: float
    is_boundary: Mask  # has one more element, for the end of the last segment
    is_invented_leap: Mask  # the estimate makes an impossible step where the fixes do not

    @classmethod
    def from_estimate(cls, series: Series, position: Vectors, deviation_m: Floats) -> Self:
        step_m = np.abs(compute_steps(position))
        is_leap = _mark_leaps(series, step_m, compute_median(step_m / series.dt_s))
        is_invented_leap = is_leap & (np.abs(compute_steps(series.fix)) < step_m / 2)
        is_boundary = np.append(series.is_start, True)
        return cls(series, deviation_m, compute_median(deviation_m), is_boundary, is_invented_leap)

    def is_credible(self, start: int, end: int, peak_m: float) -> bool:
        if self.is_invented_leap[start : end + 1].any():
            return True
        if self.is_boundary[start : end + 1].any():
            return self._is_relocation(start, end)
        # The fixes leave the estimate and return to it without a discontinuity.
        return bool(self.deviation_m[start - 1 : end + 1].max() < MAX_RELATIVE_DEVIATION * peak_m)

    def _is_relocation(self, start: int, end: int) -> bool:
        """Return whether the run is a long, ordinary track at one end, which may well be the true part."""
        time_s, fix = self.series.time_s, self.series.fix[start:end]
        max_fault_s = min(MAX_END_FAULT_S, MAX_END_FAULT_SHARE * time_s[-1])
        return bool(
            (start == 0 or end == len(time_s))
            and time_s[end - 1] - time_s[start] > max_fault_s
            and compute_median(np.abs(fix - fix[len(fix) // 2])) > FAR_M
            and compute_median(self.deviation_m[start:end]) < 2 * self.usual_deviation_m + 1
        )


def measure_breaks(series: Series, position: Vectors, velocity: Vectors) -> Floats:
    """Return the length of each step that nothing could have travelled, and 0 for the others."""
    step_m, speed_mps = np.abs(compute_steps(position)), np.abs(velocity)
    return np.where(_mark_leaps(series, step_m, np.minimum(speed_mps, get_previous(speed_mps))), step_m, 0)


def _mark_leaps(series: Series, step_m: Floats, speed_mps: Floats | float) -> Mask:
    limit_m = series.dt_s * np.maximum(MIN_BREAK_SPEED_RATIO * speed_mps, MIN_BREAK_SPEED_MPS)
    return (step_m > np.maximum(limit_m, MIN_BREAK_M)) & ~series.is_start
