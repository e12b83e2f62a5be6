"""True elevation profiles, the errors of barometers and of GPS, and their faults."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from kalmantrack.arrays import Floats, Mask
from kalmantrack.estimation.vertical.channel import KNOT_INTERVAL_S, Profile, find_knots
from training.simulator.motion import (
    Grid,
    Route,
    build_grid,
    sample_legs,
    sample_route_progress,
    simulate_velocity,
)
from training.simulator.receivers import ErrorSeries, sample_conditions, sample_series_times
from training.simulator.sampling import sample_intervals, sample_nominal_interval
from training.simulator.signals import (
    apply_low_pass,
    blur,
    hold_values,
    sample_gauss_markov,
    sample_log_uniform,
    sample_option,
    sample_smooth_noise,
    sample_span,
    sample_weighted,
    sample_white_noise,
)
from training.simulator.terrain import simulate_terrain

MAX_ROW_COUNT = 12_000
GRADE_RANGES = {(0.002, 0.015): 17, (0.015, 0.07): 63, (0.07, 0.25): 20}


@dataclass
class ElevationRecording:
    """Errors and faults modify the arrays of `profile` in place."""

    profile: Profile
    dt_s: Floats
    true_elevation_m: Floats
    is_barometer: bool
    stated_barometer: bool | None


type ElevationFault = Callable[[Generator, ElevationRecording], None]


def simulate_hills(rng: Generator, grid: Grid, speed_mps: Floats) -> tuple[Floats, Floats]:
    """Return the speed as the grade changes it, and the elevations: flat land, rollers or mountains."""
    step_m = speed_mps * grid.dt_s + 1e-6
    grade = sample_log_uniform(rng, *sample_weighted(rng, GRADE_RANGES)) / max(1, speed_mps.mean() / 10)
    hill_m, rounding_m = sample_log_uniform(rng, 80, 2000), sample_log_uniform(rng, 10, 80)
    if rng.random() < 0.1:  # laps, or regular rollers
        slope = 1.4 * np.cos(
            2 * np.pi * (np.cumsum(step_m) / sample_log_uniform(rng, 200, 3000) + rng.random())
        )
    else:
        slope = sample_smooth_noise(rng, step_m, hill_m, rounding_m).real
        slope += (
            rng.uniform(0.2, 0.9)
            * sample_smooth_noise(rng, step_m, sample_log_uniform(rng, 40, 250), rounding_m).real
        )
        slope *= np.exp(rng.uniform(0, 0.5) * sample_smooth_noise(rng, step_m, 1500, 200).real)
        slope /= np.sqrt(1 + step_m / hill_m)
    slope = np.clip(grade * slope, -0.6, 0.6)
    # Muscles climb slowly and descend quickly. An engine does neither.
    effort = sample_option(rng, 0, rng.uniform(1, 5), *rng.uniform(4, 14, 2)) * (speed_mps.mean() < 12)
    pace = np.exp(np.clip(-effort * apply_low_pass(slope, grid.dt_s, 5), -1.1, 0.6))
    elevation_m = np.cumsum(slope * step_m * pace)
    trend_m = apply_low_pass(elevation_m, step_m * pace, hill_m * sample_log_uniform(rng, 3, 50))
    return speed_mps * pace, elevation_m - trend_m


def simulate_vertical_travel(rng: Generator, grid: Grid) -> Floats:
    """Return elevations that change with time: a lift, a drone, a glider or a skydive."""
    leg = sample_legs(rng, grid, sample_log_uniform(rng, 12, 400), 0.7)
    rate_mps = (
        sample_log_uniform(rng, 0.4, 8) * rng.normal(size=leg[-1] + 1) * (rng.random(leg[-1] + 1) < 0.6)
    )
    rate_mps[rng.random(len(rate_mps)) < sample_option(rng, 0, 0, 0.15)] = -rng.uniform(10, 70)
    rate_mps = rate_mps[leg] * np.exp(rng.uniform(0, 0.4) * sample_gauss_markov(rng, grid.dt_s, 10).real)
    ramp_s = sample_log_uniform(rng, 0.5, 5) + np.abs(rate_mps).max() / 15
    return np.cumsum(blur(rate_mps, grid.dt_s, ramp_s) * grid.dt_s) / max(1, grid.dt_s[0] / 10)


def add_barometer_error(rng: Generator, recording: ElevationRecording) -> None:
    dt_s, elevation_m = recording.dt_s, recording.profile.elevation_m
    elevation_m += sample_log_uniform(rng, 0.2, 8) * sample_smooth_noise(rng, dt_s, 8000, 1000).real
    elevation_m += sample_log_uniform(rng, 0.02, 0.4) * sample_smooth_noise(rng, dt_s, 10, 3).real
    elevation_m += sample_log_uniform(rng, 0.005, 0.2) * sample_white_noise(rng, len(dt_s)).real


def add_gps_error(rng: Generator, recording: ElevationRecording) -> None:
    """Add drift on two time scales, both smoothed by the receiver, and perhaps white noise."""
    dt_s, count, elevation_m = recording.dt_s, len(recording.dt_s), recording.profile.elevation_m
    # The receiver's own filter assumes level travel, so it flattens short hills.
    lagging_m = apply_low_pass(elevation_m, dt_s, sample_log_uniform(rng, 2, 40))
    elevation_m += np.clip(lagging_m - elevation_m, -8, 8) * rng.random()
    conditions, smoothing_s = sample_conditions(rng, dt_s), sample_option(rng, 0.1, *rng.uniform(1, 14, 2))
    slow = sample_smooth_noise(rng, dt_s, sample_log_uniform(rng, 100, 1500), 20 + smoothing_s).real
    quick = sample_smooth_noise(rng, dt_s, sample_log_uniform(rng, 8, 90), smoothing_s).real
    white_m = sample_option(rng, 0, 0, sample_log_uniform(rng, 0.1, 1.5), sample_log_uniform(rng, 0.5, 12))
    quick_m = sample_log_uniform(rng, 0.8, 5) * (1 + smoothing_s / 6)
    elevation_m += sample_log_uniform(rng, 0.7, 6) * slow + conditions * (
        quick_m * quick + white_m * sample_white_noise(rng, count).real
    )
    if rng.random() < 0.35:
        recording.profile.relative_accuracy[:] = (conditions / np.median(conditions)) ** rng.uniform(0.2, 1)
    if rng.random() < 0.2:
        is_updated = rng.random(count) < rng.uniform(0.1, 0.8)
        elevation_m[:] = hold_values(elevation_m, is_updated)


def add_dropouts(rng: Generator, recording: ElevationRecording) -> None:
    """Leap to a false level, which is constant or keeps the profile's shape."""
    elevation_m, count = recording.profile.elevation_m, len(recording.dt_s)
    for _ in range(rng.integers(1, 4)):
        span = sample_span(rng, count, *sample_option(rng, (1, 3), (2, 60), (count / 30, count)), 0.3)
        offset_m = sample_log_uniform(rng, 15, 3000) * sample_option(rng, -1, -1, 1)
        if (span.start == 0 or span.stop == count) and span.stop - span.start > 100:
            elevation_m[span] = elevation_m[span.start] + offset_m
        else:
            elevation_m[span] = offset_m + sample_option(rng, elevation_m[span], elevation_m[span.start])


def add_position_faults(rng: Generator, recording: ElevationRecording) -> None:
    """Let the elevation fail along with the position: in spikes, jumps, a cold start or a tunnel."""
    profile, count = recording.profile, len(recording.dt_s)
    for _ in range(rng.integers(1, 2 + min(count // 150, 10))):
        span = sample_span(rng, count, 1, sample_option(rng, 3, 100), 0.15)
        ramp = np.linspace(0, 1, span.stop - span.start + 1)[1:]
        shape = sample_log_uniform(rng, 20, 1000) * sample_option(
            rng, ramp * 0 + 1, ramp * 0 + 1, ramp**2, ramp[::-1] ** 4
        )
        profile.position_residual_m[span] = shape
        profile.elevation_m[span] += shape * rng.normal(0, 0.4) * (rng.random() < 0.75)
        profile.relative_accuracy[span] *= sample_option(rng, 1, 1, sample_log_uniform(rng, 2, 30))


def add_noise_at_rest(rng: Generator, recording: ElevationRecording) -> None:
    profile, dt_s = recording.profile, recording.dt_s
    is_still = (
        np.abs(np.gradient(profile.distance_m)) + np.abs(np.gradient(recording.true_elevation_m))
        < 0.05 * dt_s
    )
    wander = sample_smooth_noise(
        rng, dt_s, sample_log_uniform(rng, 3, 100), sample_log_uniform(rng, 0.1, 5)
    ).real
    profile.elevation_m[:] += blur(is_still * 1.0, dt_s, 4) ** 2 * sample_log_uniform(rng, 2, 20) * wander
    profile.position_residual_m[:] += is_still * np.abs(wander) * sample_log_uniform(rng, 1, 15)


def add_frozen_elevation(rng: Generator, recording: ElevationRecording) -> None:
    span = sample_span(rng, len(recording.dt_s), 5, 500)
    recording.profile.elevation_m[span] = recording.profile.elevation_m[span.start]


def add_recalibration(rng: Generator, recording: ElevationRecording) -> None:
    """Step to another level for good. Neither side can be shown to be wrong, so both count as true."""
    count = len(recording.dt_s)
    offset_m = rng.normal(0, 70) * (np.arange(count) >= rng.integers(count // 4, count - count // 4))
    recording.profile.elevation_m[:] += offset_m
    if np.isnan(recording.profile.terrain_m).all():
        recording.true_elevation_m += offset_m


def add_water_pressure(rng: Generator, recording: ElevationRecording) -> None:
    """Swim with a barometer: level water, and readings that are tens to hundreds of metres too low."""
    profile, dt_s = recording.profile, recording.dt_s
    pressure = sample_smooth_noise(
        rng, dt_s, sample_log_uniform(rng, 5, 100), sample_log_uniform(rng, 0.5, 8)
    ).real
    pressure *= sample_conditions(rng, dt_s)
    profile.distance_m[:] *= sample_log_uniform(rng, 0.4, 1.3) * dt_s.sum() / (profile.distance_m[-1] + 1)
    profile.elevation_m[:] = -sample_log_uniform(rng, 15, 120) * np.abs(pressure + rng.uniform(0, 1.5))
    profile.terrain_m[:] *= 0
    recording.true_elevation_m[:], recording.is_barometer = 0, False


ELEVATION_FAULT_PROBABILITIES: dict[ElevationFault, float] = {
    add_water_pressure: 0.03,
    add_dropouts: 0.2,
    add_position_faults: 0.18,
    add_noise_at_rest: 0.15,
    add_frozen_elevation: 0.03,
    add_recalibration: 0.04,
}


def simulate_true_profile(
    rng: Generator, grid: Grid, routes: Sequence[Route]
) -> tuple[Floats, Floats, Floats]:
    """Return the horizontal speed, the elevation of the ground and the height above it, on `grid`."""
    if routes and 0.5 < grid.dt_s[0] < 6 and rng.random() < 0.3:
        route = sample_option(rng, *routes)
        progress_s, rate = sample_route_progress(rng, grid, route)
        seconds = np.arange(len(route.velocity))
        speed_mps = np.abs(np.interp(progress_s, seconds, route.velocity) * rate) * rng.uniform(0.8, 1.25)
        ground_m = np.interp(progress_s, seconds, route.elevation_m) * sample_log_uniform(rng, 0.6, 1.6)
        return speed_mps, ground_m, 0 * ground_m
    speed_mps = np.abs(simulate_velocity(rng, grid, ()))
    height_m = 0 * speed_mps
    if rng.random() < 0.2:
        height_m = simulate_vertical_travel(rng, grid)
        height_m = np.maximum(height_m - np.quantile(height_m, rng.uniform(0, 0.4)), 0)
    return *simulate_hills(rng, grid, speed_mps), height_m


def sample_knot_intervals(rng: Generator, knot_count: int) -> tuple[Floats, Mask]:
    """Return the intervals and starts of as many rows as make `knot_count` knots."""
    while True:
        interval_s = sample_nominal_interval(rng, knot_count)
        row_count = int(1.1 * knot_count * max(1, KNOT_INTERVAL_S / interval_s)) + 2
        if row_count > MAX_ROW_COUNT:
            continue
        dt_s, is_start = sample_intervals(rng, row_count, interval_s)
        first_rows = find_knots(np.cumsum(dt_s) - dt_s[0], is_start)
        if len(first_rows) >= knot_count:
            rows = slice(first_rows[knot_count - 1] + 1)
            return dt_s[rows], is_start[rows]


def simulate_elevations(
    rng: Generator, knot_count: int, routes: Sequence[Route] = (), error_series: Sequence[ErrorSeries] = ()
) -> ElevationRecording:
    """Return a profile of `knot_count` knots. `routes` and `error_series` must all have elevations."""
    dt_s, is_start = sample_knot_intervals(rng, knot_count)
    count, time_s = len(dt_s), np.cumsum(dt_s) - dt_s[0]
    grid = build_grid(time_s)
    speed_mps, ground_m, height_m = simulate_true_profile(rng, grid, routes)
    distance_m, ground_m, height_m = (
        np.interp(time_s, grid.time_s, values)
        for values in (np.cumsum(speed_mps * grid.dt_s), ground_m, height_m)
    )
    terrain_m, terrain_error_m = np.full((2, count), np.nan)
    if has_terrain := rng.random() < 0.35:
        terrain_m, terrain_error_m = simulate_terrain(rng, distance_m, ground_m)
    true_m = ground_m + height_m
    profile = Profile(
        time_s,
        is_start,
        true_m.copy(),
        distance_m,
        np.zeros(count),
        np.ones(count),
        terrain_m,
        terrain_error_m,
    )
    is_barometer = rng.random() < 0.4
    stated = sample_option(rng, None, None, None, is_barometer != (rng.random() < 0.05))
    recording = ElevationRecording(profile, dt_s, true_m, is_barometer, stated)
    _add_errors(rng, recording, error_series)
    if has_terrain:
        profile.elevation_m[:] += rng.normal(0, 30)  # the datum
        _remove_elevations(rng, recording, ground_m)
    return recording


def _add_errors(rng: Generator, recording: ElevationRecording, error_series: Sequence[ErrorSeries]) -> None:
    elevation_m = recording.profile.elevation_m
    if recording.is_barometer:
        if rng.random() < 0.85:
            add_barometer_error(rng, recording)
    elif error_series and np.median(recording.dt_s) >= 1 and rng.random() < 0.25:
        error_m = sample_option(rng, *error_series).vertical_m
        elevation_m += error_m[
            sample_series_times(rng, recording.profile.time_s, len(error_m))
        ] * rng.uniform(0.5, 1.4)
    else:
        add_gps_error(rng, recording)
    for fault, probability in ELEVATION_FAULT_PROBABILITIES.items():
        if rng.random() < probability:
            fault(rng, recording)
    resolution_m = sample_option(rng, 0.001, 0.01, 0.1, 0.2, 0.2, 0.48, 1)
    elevation_m[:] = np.round(elevation_m / resolution_m) * resolution_m


def _remove_elevations(rng: Generator, recording: ElevationRecording, ground_m: Floats) -> None:
    """Leave some recordings with the terrain alone, over a span or throughout."""
    profile, choice = recording.profile, rng.random()
    if choice < 0.25:
        profile.elevation_m[:], profile.position_residual_m[:] = np.nan, 0
        recording.true_elevation_m[:] = ground_m
        recording.is_barometer, recording.stated_barometer = False, None
    elif choice < 0.35:
        profile.elevation_m[sample_span(rng, len(ground_m), 3, 500)] = np.nan
    elif choice < 0.5:  # a void, or the edge of the tiles
        void = sample_span(rng, len(ground_m), 3, len(ground_m), 0.7)
        profile.terrain_m[void] = profile.terrain_error_m[void] = np.nan
