"""Mark a trajectory's laps, and correct them with the lane that the user names."""

import numpy as np

from kalmantrack import kalman
from kalmantrack.arrays import Floats, Ints, Vectors, get_previous
from kalmantrack.estimation.lanes.laps import Laps, find_laps
from kalmantrack.estimation.lanes.oval import compute_lane_length
from kalmantrack.estimation.trajectory import Trajectory
from kalmantrack.timeline import Clock
from kalmantrack.track import geodesy

LANE_ERROR_FRACTION = 0.02  # of the path's error: how closely a runner keeps to a lane
ERROR_TIME_CONSTANT_S = 4.0  # over which the correction fades before and after the laps


def apply_lanes(trajectory: Trajectory, clock: Clock, lane: int | None) -> None:
    """Fill in `is_on_oval` for the entries of `clock`. With `lane`, also correct those samples."""
    index = clock.sample_index
    position_m = np.cumsum(np.r_[0, geodesy.compute_steps(trajectory.lat[index], trajectory.lon[index])])
    for laps in find_laps(position_m, trajectory.speed_mps[index]):
        trajectory.is_on_oval[index] |= laps.is_on_oval
        if lane is not None:
            _correct_laps(trajectory, index, clock.time_s, position_m, laps, lane)


def _correct_laps(
    trajectory: Trajectory, index: Ints, time_s: Floats, position_m: Vectors, laps: Laps, lane: int
) -> None:
    oval, is_on_oval = laps.oval.with_length(compute_lane_length(lane)), laps.is_on_oval
    offset_m, normal = oval.measure_offsets(position_m)
    correction_m = _smooth_correction(time_s, np.where(is_on_oval, -offset_m * normal, np.nan)).round(3)
    is_corrected = correction_m != 0
    corrected = index[is_corrected]
    trajectory.lat[corrected], trajectory.lon[corrected] = geodesy.apply_offsets(
        trajectory.lat[corrected], trajectory.lon[corrected], correction_m[is_corrected]
    )
    # Between two sparse fixes the lane is longer than the chord.
    progress_m = oval.measure_progress(position_m)
    arc_m, chord_m = (
        np.abs(progress_m - get_previous(progress_m)),
        np.abs(position_m - get_previous(position_m)),
    )
    is_step = is_on_oval & get_previous(is_on_oval)
    trajectory.reference_step_m[index[is_step]] = arc_m[is_step]
    is_moving = is_step & (chord_m > 0)
    trajectory.speed_mps[index[is_moving]] *= np.minimum(arc_m[is_moving] / chord_m[is_moving], 1)


def _smooth_correction(time_s: Floats, measured_m: Vectors) -> Vectors:
    """Return the path's error as a Gauss-Markov process of unit variance, which each lane offset measures."""
    decay = np.exp(-np.diff(time_s, prepend=-np.inf) / ERROR_TIME_CONSTANT_S)[:, None, None]
    filtered = kalman.filter(
        0, 0, F=decay, Q=1 - decay**2, z=measured_m[:, None], H=1, variances=LANE_ERROR_FRACTION**2
    )
    return kalman.smooth_means(filtered).x[:, 0]
