"""The state-space model whose noise variances the network predicts.

The state is position p, velocity v and receiver drift b. Vectors are complex (east + i·north), so both axes
share one real covariance. Elevation uses the same model with a zero imaginary part.

    p' = p + v·dt + position step      fix      = p + b + noise
    v' = v + acceleration              0        = b + noise
    b' = b + drift step                velocity = v + noise      (zero, recorded speed, recorded course)
                                       terrain  = p + noise
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from kalmantrack import kalman
from kalmantrack.arrays import Floats, Mask, Vectors

POSITION, VELOCITY, DRIFT = range(3)
H = np.array([[1.0, 0, 1], [0, 0, 1], [0, 1, 0], [1, 0, 0]])
INITIAL_COVARIANCE = np.diag([1e9, 1e4, 1e9])
# These bounds keep the condition number of the covariance within float64.
MIN_MEASUREMENT_VARIANCE, MAX_PROCESS_VARIANCE = 1e-5, 1e8


class Noise(IntEnum):
    """The rows of an array of variances: the measurements, then the process noises."""

    FIX = 0
    ZERO_DRIFT = 1
    TERRAIN = 2
    ZERO_VELOCITY = 3
    SPEED = 4
    SCALED_SPEED = 5
    COURSE = 6
    ACCELERATION = 7
    DRIFT_STEP = 8
    POSITION_STEP = 9


class Problem(NamedTuple):
    """One series to smooth, with a value for each row."""

    dt_s: Floats
    is_start: Mask  # the state is reset at these rows
    prior_position: Vectors  # the mean of p after a reset
    fix: Vectors
    observations: dict[Noise, Vectors]  # TERRAIN and the recorded velocities; NaN where not observed


def bound_variances(problem: Problem, variances: Floats) -> Floats:
    """Return `variances` in float64, bounded smoothly so that training gets exact derivatives."""
    bounded = variances.astype(float)
    bounded[: Noise.ACCELERATION] += MIN_MEASUREMENT_VARIANCE
    process = bounded[Noise.ACCELERATION :]
    saturation = process / MAX_PROCESS_VARIANCE
    saturation[0] *= 1 + problem.dt_s * problem.dt_s * problem.dt_s
    process /= 1 + saturation
    return bounded


def build_model(problem: Problem, variances: Floats) -> dict[str, Floats | Vectors]:
    """Return the keyword arguments of `kalman.filter` for the bounded `variances`."""
    dt_s, starts, row_count = problem.dt_s, np.flatnonzero(problem.is_start), len(problem.dt_s)
    F, Q = np.zeros((2, row_count, 3, 3))
    F[:, POSITION, POSITION] = F[:, VELOCITY, VELOCITY] = F[:, DRIFT, DRIFT] = 1
    F[:, POSITION, VELOCITY] = dt_s
    # White acceleration of density q: Q = q·[[dt³/3, dt²/2], [dt²/2, dt]]
    Q[:, VELOCITY, VELOCITY] = q_dt = variances[Noise.ACCELERATION] * dt_s
    Q[:, POSITION, VELOCITY] = Q[:, VELOCITY, POSITION] = q_dt * dt_s / 2
    Q[:, POSITION, POSITION] = q_dt * dt_s * dt_s / 3 + variances[Noise.POSITION_STEP]
    Q[:, DRIFT, DRIFT] = variances[Noise.DRIFT_STEP]
    u = np.zeros((row_count, 3), complex)
    F[starts], Q[starts], u[starts, POSITION] = 0, INITIAL_COVARIANCE, problem.prior_position[starts]

    velocity, velocity_variance = _fuse_velocities(problem, variances)
    z = [problem.fix, np.zeros(row_count), velocity]
    R = [variances[Noise.FIX], variances[Noise.ZERO_DRIFT], velocity_variance]
    if Noise.TERRAIN in problem.observations:
        z.append(problem.observations[Noise.TERRAIN])
        R.append(variances[Noise.TERRAIN])
    return {
        "F": F,
        "Q": Q,
        "u": u,
        "H": H[: len(z)],
        "z": np.column_stack(z),
        "variances": np.column_stack(R),
    }


def run_filter(problem: Problem, variances: Floats) -> kalman.Filtered:
    """Run the forward pass with the bounded `variances`."""
    return kalman.filter(np.zeros(3), INITIAL_COVARIANCE, **build_model(problem, variances))


def _fuse_velocities(problem: Problem, variances: Floats) -> tuple[Vectors, Floats]:
    """Return the one measurement, and its variance, that is equivalent to all measurements of v."""
    precision = 1 / variances[Noise.ZERO_VELOCITY]
    weighted_sum = np.zeros(len(precision), complex)
    for noise, velocity in problem.observations.items():
        if noise > Noise.ZERO_VELOCITY:
            is_observed = ~np.isnan(velocity.real)
            weight = is_observed / variances[noise]
            precision += weight
            weighted_sum += weight * np.where(is_observed, velocity, 0)
    variance = 1 / precision
    return weighted_sum * variance, variance
