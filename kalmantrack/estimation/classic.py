"""The classic extended Kalman filter: position is observed directly, and moved by speed and heading.

The state is east, north and up. The control is speed v and heading ψ:

    east' = east + v·dt·sin ψ      north' = north + v·dt·cos ψ      up' = up

The Jacobian with respect to the state is the identity. The one with respect to the control, G, carries the
uncertainty of v and ψ into Q. The motion does not depend on the state, so it is computed in advance.
"""

from typing import NamedTuple

import numpy as np

from kalmantrack import kalman
from kalmantrack.arrays import Floats, Vectors, find_neighbors, get_previous
from kalmantrack.estimation.measurements import LocalEstimate, Measurements, NoiseLevels
from kalmantrack.estimation.trajectory import RADIUS95_SIGMAS
from kalmantrack.options import Options

# This model fits nothing, so these constants define it.
GPS_NOISE_M = 3.0
VERTICAL_NOISE_RATIO = 1.5  # all satellites are overhead, so elevations are worse than positions
ACCELERATION_MPS2 = 0.5
CLIMB_NOISE_MPS = 0.5  # per √s
SPEED_NOISE_MPS = 0.5  # of a recorded speed
HEADING_NOISE_RAD = 0.1  # of a recorded heading
BASELINE_S = 4.0  # a speed or heading that was not recorded comes from two earlier fixes this far apart
UNKNOWN_CONTROL_AGE_S = 100.0  # the age assumed for the control when there are no earlier fixes
INITIAL_ERROR_M = 1000.0
SLOW_DRIFT_M = 1.6  # added to the radius, for the error that is indistinguishable from movement


class Control(NamedTuple):
    """The control input for the step into each sample."""

    v: Floats
    psi: Floats
    v_variance: Floats
    psi_variance: Floats
    age_s: Floats


def compute_displacement(v: Floats, psi: Floats, dt: Floats) -> Floats:
    return np.column_stack([v * dt * np.sin(psi), v * dt * np.cos(psi), np.zeros_like(dt)])


def compute_control_jacobian(v: Floats, psi: Floats, dt: Floats) -> Floats:
    """Return the displacement's derivatives with respect to v and ψ, with shape (steps, 3, 2)."""
    by_v = compute_displacement(np.ones_like(v), psi, dt)
    by_psi = compute_displacement(v, psi + np.pi / 2, dt)
    return np.stack([by_v, by_psi], axis=2)


def estimate_positions(measurements: Measurements, options: Options) -> LocalEstimate:
    gps_noise_m = options.gps_noise or GPS_NOISE_M
    acceleration_mps2 = options.acceleration or ACCELERATION_MPS2
    control = _compute_control(measurements, gps_noise_m)
    dt_s = (measurements.time_s - get_previous(measurements.time_s)) * ~measurements.is_start
    filtered = _run_filter(measurements, dt_s, control, gps_noise_m, acceleration_mps2)
    states = filtered if options.forward_only else kalman.smooth(filtered)
    x, P = states.x, states.P

    position_m = x[:, 0] + 1j * x[:, 1]
    if options.forward_only:
        velocity_mps = control.v * 1j * np.exp(-1j * control.psi)
    else:
        velocity_mps = _differentiate_position(position_m, dt_s)
    elevation_m = measurements.elevation_m
    noise_levels = NoiseLevels(gps_noise_m=gps_noise_m, acceleration_mps2=acceleration_mps2)
    if not options.keep_elevation:
        elevation_m = np.where(np.isnan(elevation_m), np.nan, x[:, 2])
        noise_levels = noise_levels._replace(elevation_noise_m=gps_noise_m * VERTICAL_NOISE_RATIO)
    innovation = filtered.y[:, :2] / np.sqrt(filtered.S[:, :2]) @ np.array([1, 1j])
    innovation[measurements.is_start] = np.nan
    return LocalEstimate(
        position_m=position_m,
        velocity_mps=velocity_mps,
        radius95_m=RADIUS95_SIGMAS * np.sqrt(np.abs(P[:, 0, 0] + P[:, 1, 1]) / 2 + SLOW_DRIFT_M**2),
        elevation_m=elevation_m,
        is_stopped=np.zeros(len(measurements), dtype=bool),
        is_unsupported=np.zeros(len(measurements), dtype=bool),
        break_m=np.zeros(len(measurements)),
        innovation=innovation,
        noise_levels=noise_levels,
    )


def _run_filter(
    measurements: Measurements, dt: Floats, control: Control, gps_noise_m: float, acceleration_mps2: float
) -> kalman.Filtered:
    G = compute_control_jacobian(control.v, control.psi, dt)
    Q = (G * np.c_[control.v_variance, control.psi_variance][:, None]) @ G.transpose(0, 2, 1)
    # The control is `age_s` older than the middle of the step, and the motion has changed since.
    unmodelled_variance = (acceleration_mps2 * (control.age_s + dt / 2) * dt) ** 2
    Q[:, 0, 0] += unmodelled_variance
    Q[:, 1, 1] += unmodelled_variance
    Q[:, 2, 2] = CLIMB_NOISE_MPS**2 * dt
    F = np.tile(np.eye(3), (len(dt), 1, 1))
    u = compute_displacement(control.v, control.psi, dt)
    z = np.c_[measurements.position_m.real, measurements.position_m.imag, measurements.elevation_m]
    z[np.isnan(measurements.position_m), :2] = np.nan

    # At each start the state is reset to the measurement, with a diffuse covariance.
    is_start = measurements.is_start
    F[is_start] = 0
    u[is_start] = np.nan_to_num(z[is_start])
    Q[is_start] = np.eye(3) * INITIAL_ERROR_M**2

    variances = np.array([gps_noise_m, gps_noise_m, gps_noise_m * VERTICAL_NOISE_RATIO]) ** 2
    return kalman.filter(np.zeros(3), np.eye(3), F=F, u=u, Q=Q, z=z, H=np.eye(3), variances=variances)


def _compute_control(measurements: Measurements, gps_noise_m: float) -> Control:
    """Take speed and heading from the previous sample's sensors, or else from earlier fixes.

    Using the step to the fix being predicted would give the filter its own measurement as the control.
    """
    time_s = measurements.time_s
    last_fix, _ = find_neighbors(~np.isnan(measurements.position_m))
    last_start, _ = find_neighbors(measurements.is_start)
    newer = last_fix[np.maximum(np.arange(len(time_s)) - 1, last_start)]
    baseline_start = np.searchsorted(time_s, time_s[newer] - BASELINE_S, side="right") - 1
    older = last_fix[np.clip(baseline_start, last_start, newer)]
    baseline_s = time_s[newer] - time_s[older]
    has_baseline = baseline_s != 0
    baseline_s[~has_baseline] = 1
    velocity_mps = (measurements.position_m[newer] - measurements.position_m[older]) / baseline_s
    velocity_variance = 2 * (gps_noise_m / baseline_s) ** 2
    velocity_age_s = np.where(has_baseline, baseline_s / 2, UNKNOWN_CONTROL_AGE_S)

    speed_mps = np.roll(measurements.speed_mps, 1)
    course_rad = np.roll(measurements.course_rad, 1)
    has_speed = speed_mps >= 0
    has_course = ~np.isnan(course_rad)
    v = np.where(has_speed, speed_mps, np.abs(velocity_mps))
    return Control(
        v=v,
        psi=np.where(has_course, course_rad, np.arctan2(velocity_mps.real, velocity_mps.imag)),
        v_variance=np.where(has_speed, SPEED_NOISE_MPS**2, velocity_variance),
        psi_variance=np.where(
            has_course, HEADING_NOISE_RAD**2, velocity_variance / (v**2 + velocity_variance)
        ),
        age_s=np.where(has_speed & has_course, 0, velocity_age_s),
    )


def _differentiate_position(position_m: Vectors, dt_s: Floats) -> Vectors:
    """Return the mean velocity over the steps on both sides of each sample, since the state has none."""
    step_m = np.where(dt_s > 0, np.diff(position_m, prepend=position_m[0]), 0)
    velocity_mps: Vectors = (step_m + np.roll(step_m, -1)) / np.maximum(dt_s + np.roll(dt_s, -1), 1e-9)
    return velocity_mps
