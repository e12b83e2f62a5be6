"""Compose sampling, motion, a receiver and faults into one recording of positions."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from training.simulator.faults import (
    add_cold_start,
    add_dead_reckoning,
    add_displaced_spans,
    add_faults,
    add_hops_at_rest,
    add_stationary_wander,
)
from training.simulator.motion import (
    WATCH_MOTION_WEIGHTS,
    Motion,
    Route,
    build_grid,
    integrate_velocity,
    move_straight,
    simulate_velocity,
)
from training.simulator.receivers import (
    RECEIVER_WEIGHTS,
    ErrorSeries,
    add_chipset_error,
    add_motion_sensors,
    add_real_error,
    add_stated_accuracy,
)
from training.simulator.recording import Recording
from training.simulator.sampling import sample_intervals, sample_nominal_interval
from training.simulator.signals import sample_log_uniform, sample_option, sample_weighted, sample_white_noise

PLANNED_ROUTE_SHARE, GENERATED_SHARE, REAL_ERROR_SHARE = 0.035, 0.035, 0.25
WATCH_SHARE, MIN_WATCH_ROW_COUNT = 0.3, 200
COORDINATE_RESOLUTION_M = 0.01


def simulate_recording(
    rng: Generator,
    count: int,
    routes: Sequence[Route] = (),
    error_series: Sequence[ErrorSeries] = (),
    excluded_faults: Collection[str] = (),
) -> Recording:
    """Return `count` fixes. Real `routes` and `error_series`, if given, are combined anew each time."""
    if rng.random() < PLANNED_ROUTE_SHARE:
        return simulate_planned_route(rng, count)
    if rng.random() < GENERATED_SHARE:
        recording = simulate_truth(
            rng, count, sample_option(rng, 1.0, 1.0, 5.0), move_straight, rng.random() < 0.3
        )
        add_faults(rng, recording, excluded_faults)
    elif count > MIN_WATCH_ROW_COUNT and rng.random() < WATCH_SHARE:
        recording = simulate_watch_recording(rng, count, excluded_faults)
    else:
        recording = simulate_any_recording(rng, count, routes, error_series)
        add_faults(rng, recording, excluded_faults)
    if rng.random() < 0.8:
        recording.position[:] = (
            np.round(recording.position / COORDINATE_RESOLUTION_M) * COORDINATE_RESOLUTION_M
        )
    return recording


def simulate_any_recording(
    rng: Generator, count: int, routes: Sequence[Route], error_series: Sequence[ErrorSeries]
) -> Recording:
    interval_s = sample_nominal_interval(rng, count)
    recording = simulate_truth(
        rng, count, interval_s, partial(simulate_velocity, routes=routes), has_sensors=True
    )
    if error_series and np.median(recording.dt_s) >= 1 and rng.random() < REAL_ERROR_SHARE:
        error_m = add_real_error(rng, recording, sample_option(rng, *error_series))
    else:
        error_m = sample_weighted(rng, RECEIVER_WEIGHTS)(rng, recording)
    add_stated_accuracy(rng, recording, error_m)
    return recording


def simulate_watch_recording(rng: Generator, count: int, excluded_faults: Collection[str]) -> Recording:
    """Return the commonest kind of recording, with a fix a second and at most one kind of fault."""
    recording = simulate_truth(
        rng, count, 1.0, sample_weighted(rng, WATCH_MOTION_WEIGHTS), rng.random() < 0.3
    )
    add_stated_accuracy(rng, recording, add_chipset_error(rng, recording, sample_option(rng, 2.5, 2.5, 7)))
    if recording.is_stopped.mean() > 0.2:
        fault = sample_option(rng, *[add_stationary_wander] * 4, add_hops_at_rest, None)
    else:
        fault = sample_option(rng, add_cold_start, add_displaced_spans, add_dead_reckoning, None)
    if fault and fault.__name__ not in excluded_faults:
        fault(rng, recording)
    return recording


def simulate_truth(
    rng: Generator, count: int, interval_s: float, move: Motion, has_sensors: bool
) -> Recording:
    dt_s, is_start = sample_intervals(rng, count, interval_s)
    time_s = np.cumsum(dt_s) - dt_s[0]
    grid = build_grid(time_s)
    velocity = move(rng, grid)
    recording = Recording.from_truth(dt_s, is_start, integrate_velocity(grid, velocity, time_s))
    if np.median(dt_s) > 2 and rng.random() < 0.75:
        add_sway(rng, recording)
    if has_sensors:
        add_motion_sensors(rng, recording, grid, velocity)
    return recording


def add_sway(rng: Generator, recording: Recording) -> None:
    """Step off the smooth line by decimetres. Between sparse fixes that is real, but looks like noise."""
    sway = sample_log_uniform(rng, 0.15, 0.6) * sample_white_noise(rng, len(recording))
    recording.true_position = recording.true_position + sway * np.minimum(recording.true_speed_mps * 2, 1)
    recording.position[:] = recording.true_position


def simulate_planned_route(rng: Generator, count: int) -> Recording:
    """Return a route planner's exact corners, with times computed from a steady speed or a steady step."""
    leg_m = sample_log_uniform(rng, 8, 80) * rng.lognormal(0, rng.uniform(0.3, 1.1), count)
    is_corner = rng.random(count) < rng.uniform(0.03, 0.25)
    bend = np.where(
        is_corner, rng.normal(0, 1.3, count), rng.normal(0, sample_log_uniform(rng, 0.05, 0.4), count)
    )
    speed_mps = sample_log_uniform(rng, 1, 25)
    dt_s = (
        leg_m / speed_mps
        if rng.random() < 0.6
        else np.full(count, sample_option(rng, 1, np.ceil(leg_m.mean() / speed_mps)))
    )
    dt_s = sample_option(rng, dt_s, np.ceil(dt_s))
    position = np.cumsum(leg_m * np.exp(1j * np.cumsum(bend)))
    return Recording.from_truth(dt_s, np.arange(count) == 0, position)
