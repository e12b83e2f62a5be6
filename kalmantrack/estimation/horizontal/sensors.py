"""Align recorded speed and course with the positions: devices report both late, and course with an offset."""

import numpy as np

from kalmantrack.arrays import Floats, Vectors

LAGS_S = np.array([0, 0.5, 1, 2, 3, 4.5, 6.5, 9])
MAX_SAMPLE_COUNT = 512
SPEED_TOLERANCE_MPS = 2.0  # a larger difference is an outlier of either speed
LAG_PENALTY_PER_S = 0.002  # prefers the shorter of two lags that fit equally


def align_speed(time_s: Floats, speed_mps: Floats, velocity: Vectors) -> Floats:
    """Return `speed_mps` advanced by the lag at which it best matches `velocity`."""
    rows, candidates = _sample_lags(time_s, speed_mps)
    squared_error = np.square(candidates - np.abs(velocity[rows]))
    cost = np.nansum(squared_error / (squared_error + SPEED_TOLERANCE_MPS**2), axis=1)
    return _advance(time_s, speed_mps, LAGS_S[np.argmin(cost * (1 + LAG_PENALTY_PER_S * LAGS_S))])


def align_course(time_s: Floats, course_rad: Floats, velocity: Vectors) -> Vectors:
    """Return unit vectors along `course_rad`, advanced and rotated to match `velocity` best."""
    direction = np.sin(course_rad) + 1j * np.cos(course_rad)
    rows, candidates = _sample_lags(time_s, direction)
    # Each row counts by its speed, up to the speed at which a direction is reliable.
    reference = velocity[rows] / (np.abs(velocity[rows]) + SPEED_TOLERANCE_MPS)
    correlation = np.nansum(reference * candidates.conj(), axis=1)
    best = np.argmax(np.abs(correlation))
    return _advance(time_s, direction, LAGS_S[best]) * complex(np.exp(1j * np.angle(correlation[best])))


def estimate_speed_scale(speed_mps: Floats, estimated_mps: Floats) -> float:
    """Return the factor that calibrates `speed_mps`, from the rows in which the two roughly agree."""
    agrees = np.abs(speed_mps - estimated_mps) < (speed_mps + estimated_mps) / 4
    return float((estimated_mps.sum(where=agrees) + 1) / (speed_mps.sum(where=agrees) + 1))


def _sample_lags[Values: (Floats, Vectors)](time_s: Floats, values: Values) -> tuple[slice, Values]:
    """Return a sample of the rows, and their `values` at each of `LAGS_S`."""
    rows = slice(None, None, len(time_s) // MAX_SAMPLE_COUNT + 1)
    return rows, np.interp(time_s[rows] + LAGS_S[:, None], time_s, values)


def _advance[Values: (Floats, Vectors)](time_s: Floats, values: Values, lag_s: float) -> Values:
    if not lag_s:
        return values
    advanced = np.interp(time_s + lag_s, time_s, values)
    return np.where(np.isnan(advanced), values, advanced)
