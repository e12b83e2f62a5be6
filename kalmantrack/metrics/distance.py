"""Distance along a track, excluding what was covered while the recording was paused."""

import numpy as np

from kalmantrack.arrays import Floats, Mask, get_previous, mark_changes, sum_by_group
from kalmantrack.metrics.motion import MIN_MOVING_SPEED_MPS
from kalmantrack.timeline import Samples
from kalmantrack.track import geodesy
from kalmantrack.track.counters import compute_increments

MIN_OUTAGE_S = 30.0  # the smoothed path is accurate enough across a shorter one
STALE_SPEED_SAMPLES = 9  # a recorded speed that is constant for this long is no longer being measured
MAX_RECORDED_SPEED_MPS = 340.0  # a higher one is a placeholder
MAX_DEVICE_SPEED_RATIO = 5.0  # of a device's speed in an outage to the track's mean speed


def compute_step_distances(
    samples: Samples, lat: Floats, lon: Floats, is_blind: Mask | None = None
) -> Floats:
    """Return the metres of the step into each sample, along the positions `lat` and `lon`.

    A sample without a position adds nothing. With `is_blind`, a long run of such samples or a time gap is an
    outage, in which the device's own distance or speed counts if it is the greater.
    """
    positioned = np.flatnonzero(~np.isnan(lat + lon))
    is_travelled = np.diff(np.cumsum(samples.follows_pause)[positioned]) == 0
    step_distance_m = np.zeros(len(lat))
    length_m = geodesy.compute_step_distances(lat[positioned], lon[positioned])
    step_distance_m[positioned[1:]] = length_m * is_travelled
    if is_blind is not None:
        for track in samples.order.find_tracks(is_blind | (samples.follows_gap & ~samples.follows_pause)):
            step_distance_m[track] = _fill_outages(samples, track, step_distance_m[track], is_blind[track])
    return np.asarray(step_distance_m * ~samples.is_paused)


def _fill_outages(samples: Samples, track: slice, step_distance_m: Floats, is_blind: Mask) -> Floats:
    """Return one track's `step_distance_m`, with each outage distributed as the device measured it."""
    is_running = ~(samples.follows_pause[track] | samples.is_paused[track])
    dt_s = np.fmax(samples.dt_s[track], 0) * is_running
    device_step_m = _compute_device_steps(samples, track, dt_s) * is_running

    # An interval has the steps between two good fixes. The first fix after an outage is too poor to count.
    interval = np.cumsum(get_previous(~(is_blind | get_previous(is_blind))))
    path_m = sum_by_group(interval, step_distance_m)
    device_m = sum_by_group(interval, device_step_m)
    duration_s = sum_by_group(interval, dt_s)
    lacks_fixes = sum_by_group(interval, is_blind | samples.follows_gap[track]) > 0
    is_outage = lacks_fixes & (duration_s > MIN_OUTAGE_S)
    is_moving = ~is_outage & (path_m > MIN_MOVING_SPEED_MPS * duration_s)
    mean_speed_mps = path_m[is_moving].sum() / (duration_s[is_moving].sum() + 1e-9)
    is_device_plausible = (device_m > path_m / 2) & (
        device_m < MAX_DEVICE_SPEED_RATIO * mean_speed_mps * duration_s
    )

    excess_m = np.maximum(device_m - path_m, 0) * (is_outage & is_device_plausible)
    if samples.has_device_distance and excess_m.any():
        # A distance that lags the fixes has an excess in some outages that it lacks in others.
        excess_m *= np.clip((device_m.sum() - path_m.sum()) / excess_m.sum(), 0, 1)
    outage_m = path_m + excess_m
    device_fraction = device_step_m / (device_m[interval] + 1e-9)
    time_fraction = dt_s / (duration_s[interval] + 1e-9)
    fraction = np.where(is_device_plausible[interval], device_fraction, time_fraction)
    return np.where(is_outage[interval], outage_m[interval] * fraction, step_distance_m)


def _compute_device_steps(samples: Samples, track: slice, dt_s: Floats) -> Floats:
    """Return the metres of each step of one track, from the device's distance or else its speed."""
    if samples.has_device_distance:
        return compute_increments(samples.recorded.raw_distance_m[track])
    speed_mps = samples.recorded.speed[track]
    speed_mps = np.where(speed_mps < MAX_RECORDED_SPEED_MPS, speed_mps, 0).clip(0)
    change_count = np.convolve(mark_changes(speed_mps), np.ones(STALE_SPEED_SAMPLES))
    is_measured = change_count[STALE_SPEED_SAMPLES // 2 :][: len(dt_s)] > 0
    return np.asarray(speed_mps * dt_s * (is_measured & ~samples.follows_gap[track]))
