"""True movement. Each kind is a function from a uniform time grid to the velocity at each of its points."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from kalmantrack.arrays import Floats, Vectors
from training.simulator.signals import (
    blur,
    sample_gauss_markov,
    sample_log_uniform,
    sample_option,
    sample_smooth_noise,
    sample_weighted,
)

GRID_POINTS_PER_FIX = 4
CRUISE_RANGES_MPS = {(0.2, 0.8): 8, (0.8, 1.8): 24, (1.8, 5): 24, (5, 12): 21, (12, 40): 20, (40, 260): 5}


class Grid(NamedTuple):
    time_s: Floats
    dt_s: Floats  # constant


class Route(NamedTuple):
    """A real route, lightly blurred, with a value for each second."""

    velocity: Vectors
    elevation_m: Floats


type Motion = Callable[[Generator, Grid], Vectors]


def build_grid(time_s: Floats) -> Grid:
    step_s = max(min(float(np.median(np.diff(time_s))), 1), time_s[-1] / (GRID_POINTS_PER_FIX * len(time_s)))
    count = int(time_s[-1] / step_s) + 2
    return Grid(step_s * np.arange(count), np.full(count, step_s))


def sample_legs(rng: Generator, grid: Grid, mean_duration_s: float, spread: float = 1.0) -> np.ndarray:
    """Return the index of the leg at each grid point, for legs of log-normal duration."""
    mean_duration_s = max(mean_duration_s, grid.dt_s[0])
    durations_s = mean_duration_s * rng.lognormal(0, spread, int(2 * grid.time_s[-1] / mean_duration_s) + 3)
    return np.searchsorted(np.cumsum(durations_s) - durations_s[0] * rng.random(), grid.time_s)


def sample_activity(rng: Generator, grid: Grid, stop_probability: float) -> Floats:
    """Return 1 while moving and 0 in stops, which last from seconds to much of the recording."""
    duration_s = sample_log_uniform(rng, 10, max(grid.time_s[-1] / 3, 60)) * max(1, grid.dt_s[0] / 4)
    leg = sample_legs(rng, grid, min(duration_s, max(grid.time_s[-1] / 2, 10)))
    return (rng.random(leg[-1] + 1) >= stop_probability)[leg] * 1.0


def sample_pace(rng: Generator, grid: Grid, cruise_mps: float) -> Floats:
    """Return a speed near `cruise_mps` that changes by leg and fluctuates within each."""
    leg = sample_legs(rng, grid, sample_log_uniform(rng, 8, 400))
    by_leg = rng.lognormal(0, sample_log_uniform(rng, 0.02, 0.6), leg[-1] + 1).clip(0.2, 3)[leg]
    noise = sample_smooth_noise(
        rng, grid.dt_s, sample_log_uniform(rng, 3, 60), sample_log_uniform(rng, 1, 15)
    )
    steadiness = max(1, cruise_mps / 25)  # a train or an aircraft cannot change its speed by much
    return cruise_mps * by_leg * np.exp(sample_log_uniform(rng, 0.01, 0.25) / steadiness * noise.real)


def move_along_streets(rng: Generator, grid: Grid, cruise_mps: float | None = None) -> Vectors:
    """Walk, run, ride, drive or fly, with bends, corners and stops."""
    cruise_mps = cruise_mps or sample_log_uniform(rng, *sample_weighted(rng, CRUISE_RANGES_MPS))
    dt_s, count = grid.dt_s, len(grid.dt_s)
    inertia_s = max(sample_log_uniform(rng, 0.4, 2), cruise_mps / sample_log_uniform(rng, 1.2, 11))
    is_tracker = dt_s[0] > 5  # a sparse logger is left on all day, and is mostly at rest
    activity = sample_activity(rng, grid, (0.8 if is_tracker else 0.55) * rng.random() ** 2)
    is_corner = rng.random(count) < dt_s / (sample_log_uniform(rng, 12, 900) + 6 * inertia_s) * activity
    angle = np.where(
        rng.random(count) < 0.5, np.pi / 2, rng.uniform(0.2, 3.1, count) * rng.random(count) ** 0.5
    )
    corners = blur(is_corner * angle * rng.choice([-1, 1], count), dt_s, inertia_s * rng.uniform(0.4, 1.2))
    braking = np.clip(
        1 - rng.uniform(0, 2.5) * inertia_s * blur(np.abs(corners), dt_s, inertia_s) / dt_s, 0.25, 1
    )
    speed_mps = blur(sample_pace(rng, grid, cruise_mps) * activity, dt_s, inertia_s) * braking
    bend_s = sample_log_uniform(rng, 2, 30)
    curvature = sample_smooth_noise(rng, dt_s, bend_s, sample_log_uniform(rng, 1, 10)).real
    turn_rate = min(sample_log_uniform(rng, 0.002, 0.15), 2 / cruise_mps) / np.sqrt(1 + dt_s / bend_s)
    heading = np.cumsum(corners + curvature * turn_rate * dt_s * speed_mps / cruise_mps)
    if cruise_mps < 6 and rng.random() < 0.25:  # a trail that winds around rocks and roots
        heading += rng.uniform(0.05, 0.4) * sample_gauss_markov(rng, dt_s, sample_log_uniform(rng, 2, 8)).real
    return speed_mps * np.exp(1j * heading)


def move_in_switchbacks(rng: Generator, grid: Grid, cruise_mps: float | None = None) -> Vectors:
    """Turn back again and again: hairpins, tacks, pool lengths and shuttle runs."""
    cruise_mps = cruise_mps or sample_log_uniform(rng, 0.3, sample_option(rng, 1.2, 12, 12))
    leg = sample_legs(rng, grid, sample_log_uniform(rng, 12, 120), sample_log_uniform(rng, 0.01, 0.6))
    turn = sample_option(rng, np.pi, rng.uniform(1.5, np.pi), rng.uniform(2.5, np.pi))
    width_s = sample_log_uniform(rng, 0.3, 1.5) + cruise_mps / 6
    speed_mps = cruise_mps * blur(sample_pace(rng, grid, 1) ** rng.random(), grid.dt_s, 2)
    if rng.random() < 0.5:  # keeps its speed through the turn
        return speed_mps * np.exp(1j * blur(turn * (leg % 2), grid.dt_s, width_s))
    return blur(speed_mps * np.exp(1j * turn * (leg % 2)), grid.dt_s, width_s)


def move_in_laps(rng: Generator, grid: Grid) -> Vectors:
    lap_m = sample_option(rng, 400, sample_log_uniform(rng, 150, 3000))
    speed_mps = blur(sample_pace(rng, grid, sample_log_uniform(rng, 1.3, lap_m / 40)), grid.dt_s, 2)
    half_laps, phase = np.divmod(2 * np.cumsum(speed_mps * grid.dt_s) / lap_m, 1)
    return speed_mps * np.exp(1j * np.pi * (half_laps + np.minimum(phase / rng.uniform(0.3, 0.8), 1)))


def move_in_slalom(rng: Generator, grid: Grid) -> Vectors:
    """Ski: runs of linked turns, between straight lifts and waits."""
    dt_s = grid.dt_s
    leg = sample_legs(rng, grid, sample_log_uniform(rng, 40, 300), 0.5)
    kind = rng.integers(0, 3, leg[-1] + 1)[leg]
    speed_mps = np.array([0, rng.uniform(2, 6), rng.uniform(5, 20)])[kind]
    speed_mps = blur(
        speed_mps * np.where(kind == 2, sample_pace(rng, grid, 1), 1), dt_s, sample_log_uniform(rng, 2, 25)
    )
    rhythm = np.exp(sample_log_uniform(rng, 0.01, 0.3) * sample_gauss_markov(rng, dt_s, 20).real)
    swing = rng.uniform(0.3, 1.2) * np.sin(
        2 * np.pi * np.cumsum(rhythm * dt_s) / sample_log_uniform(rng, 3, 16)
    )
    direction = blur(rng.uniform(-3, 3, leg[-1] + 1)[leg], dt_s, 3)
    swing *= blur((kind == 2) * 1.0, dt_s, 2)
    return (
        speed_mps
        * np.exp(1j * direction)
        * sample_option(rng, np.exp(1j * swing), 1 + 1j * swing * rng.uniform(0.4, 1))
    )


def move_in_circles(rng: Generator, grid: Grid) -> Vectors:
    """Soar: straight glides, and circles in thermals that drift with the wind."""
    dt_s, airspeed_mps = grid.dt_s, sample_log_uniform(rng, 8, 45)
    leg = sample_legs(rng, grid, sample_log_uniform(rng, 40, 300), 0.7)
    turn_rate = rng.choice([-1, 0, 0, 1], leg[-1] + 1) * 2 * np.pi / rng.uniform(14, 40, leg[-1] + 1)
    turn_rate = blur(turn_rate[leg] + 0.04 * sample_gauss_markov(rng, dt_s, 10).real, dt_s, 2)
    wind = airspeed_mps * rng.uniform(0, 0.35)
    speed_mps = blur(sample_pace(rng, grid, 1) ** 0.4, dt_s, 4) * airspeed_mps
    return speed_mps * np.exp(1j * np.cumsum(turn_rate * dt_s)) + wind


def move_on_pitch(rng: Generator, grid: Grid) -> Vectors:
    """Walk and sprint between random points of a small area."""
    size_m = sample_log_uniform(rng, 10, 60)
    count = min(int(grid.time_s[-1] * 2 / size_m**0.5) + 3, 5 * len(grid.dt_s))
    points = size_m * (rng.uniform(-1, 1, count) + 0.6j * rng.uniform(-1, 1, count))
    if rng.random() < 0.5:  # shorter moves
        points = blur(points, np.ones(count), sample_log_uniform(rng, 0.5, 2)) * 1.5
    speed_mps = np.minimum(
        sample_log_uniform(rng, 0.9, 2.2) * rng.lognormal(0, rng.uniform(0.3, 0.8), count), 7
    )
    arrival_s = np.cumsum(np.abs(np.diff(points, prepend=points[0])) / speed_mps + rng.uniform(0.1, 2))
    position = np.interp(grid.time_s, arrival_s - arrival_s[0], points)
    return blur(np.gradient(position) / grid.dt_s, grid.dt_s, sample_log_uniform(rng, 0.4, 1.5))


def move_by_swimming(rng: Generator, grid: Grid) -> Vectors:
    return move_along_streets(rng, grid, sample_log_uniform(rng, 0.4, 1.4))


def move_slowly(rng: Generator, grid: Grid) -> Vectors:
    """Climb steeply or drift: so slowly that only minutes of progress tell it from a stop."""
    speed_mps = sample_log_uniform(rng, 0.15, 0.7) * blur(
        sample_pace(rng, grid, 1) ** rng.random(), grid.dt_s, 3
    )
    curvature = sample_smooth_noise(rng, grid.dt_s, 20, 5).real * sample_log_uniform(rng, 0.003, 0.05)
    return speed_mps * np.exp(1j * np.cumsum(curvature * np.minimum(grid.dt_s, 10)))


def move_straight(rng: Generator, grid: Grid) -> Vectors:
    """Keep an exact speed and heading for whole legs, as a generated track does."""
    leg = sample_legs(rng, grid, grid.time_s[-1] * sample_log_uniform(rng, 0.1, 5))
    speed_mps = sample_log_uniform(rng, 1, 30) * rng.choice([0, 0.3, 1, 1, 1, 3], leg[-1] + 1)
    heading = rng.uniform(-2, 2, leg[-1] + 1) * (rng.random() < 0.5) + rng.random()
    return blur((speed_mps * np.exp(1j * heading))[leg], grid.dt_s, sample_log_uniform(rng, 0.1, 5))


def stay_in_place(rng: Generator, grid: Grid) -> Vectors:
    return np.zeros(len(grid.dt_s), complex)


def move_in_slow_switchbacks(rng: Generator, grid: Grid) -> Vectors:
    return move_in_switchbacks(rng, grid, sample_log_uniform(rng, 0.35, 1.3))


def move_on_trail(rng: Generator, grid: Grid) -> Vectors:
    """Hike around rocks and roots, at an uneven pace."""
    unevenness = sample_smooth_noise(rng, grid.dt_s, sample_log_uniform(rng, 1, 6), rng.uniform(0.5, 2))
    velocity = move_along_streets(rng, grid, sample_log_uniform(rng, 0.5, 1.6))
    return velocity * np.exp(rng.uniform(0.2, 0.6) * unevenness)


def move_with_long_stop(rng: Generator, grid: Grid) -> Vectors:
    duration_s = grid.time_s[-1] * rng.uniform(0.25, 0.95)
    since_arrival_s = grid.time_s - rng.uniform(-0.1, 1.1) * (grid.time_s[-1] - duration_s)
    is_moving = (since_arrival_s < 0) | (since_arrival_s > duration_s)
    velocity = move_along_streets(rng, grid, sample_log_uniform(rng, 1, 10))
    return velocity * blur(is_moving * 1.0, grid.dt_s, sample_log_uniform(rng, 1, 4))


# Slow movement and wandering at rest look alike, so both get more examples than their frequency would give.
WATCH_MOTION_WEIGHTS: dict[Motion, float] = {
    move_along_streets: 32,
    move_with_long_stop: 33,
    move_in_slow_switchbacks: 17,
    move_slowly: 8,
    move_on_trail: 6,
    move_on_pitch: 4,
}
MOTION_WEIGHTS: dict[Motion, float] = {
    move_along_streets: 62,
    move_in_switchbacks: 15,
    move_in_laps: 4,
    move_in_slalom: 7,
    move_in_circles: 5,
    move_on_pitch: 6,
    move_by_swimming: 3,
    move_slowly: 4,
    stay_in_place: 5,
}


def sample_route_progress(rng: Generator, grid: Grid, route: Route) -> tuple[Floats, Floats]:
    """Return a time on `route` for each grid point and its rate, for another pace and with added stops."""
    rate = rng.uniform(0.8, 1.25) * blur(sample_activity(rng, grid, 0.3 * (rng.random() < 0.3)), grid.dt_s, 2)
    last_s = len(route.velocity) - 1
    progress_s = np.cumsum(rate * grid.dt_s)
    progress_s += rng.uniform(0, max(last_s - progress_s[-1], 0))
    # Beyond its end, the route is travelled backward.
    trips, progress_s = np.divmod(progress_s, last_s)
    return np.where(trips % 2, last_s - progress_s, progress_s), np.where(trips % 2, -rate, rate)


def simulate_velocity(rng: Generator, grid: Grid, routes: Sequence[Route]) -> Vectors:
    """Return the velocity on a real route, or of one or two simulated kinds that alternate."""
    if routes and 0.5 < grid.dt_s[0] < 4 and rng.random() < 0.35:
        route = routes[rng.integers(len(routes))]
        progress_s, rate = sample_route_progress(rng, grid, route)
        velocity = np.interp(progress_s, np.arange(len(route.velocity)), route.velocity)
        return velocity * rate * rng.uniform(0.85, 1.15)
    velocity = sample_weighted(rng, MOTION_WEIGHTS)(rng, grid)
    if rng.random() < 0.4:
        other = sample_option(rng, stay_in_place, *[sample_weighted(rng, MOTION_WEIGHTS)] * 2)(rng, grid)
        leg = sample_legs(rng, grid, max(grid.time_s[-1] / sample_log_uniform(rng, 1.5, 10), 20))
        change_s = 1 + np.abs(other - velocity).mean() / sample_log_uniform(rng, 1, 6)
        velocity = velocity + (other - velocity) * blur(leg % 2 * 1.0, grid.dt_s, change_s)
    return velocity


def integrate_velocity(grid: Grid, velocity: Vectors, time_s: Floats) -> Vectors:
    """Return the position at each of `time_s`, exactly for a velocity that is linear between grid points."""
    step_s = grid.dt_s[0]
    position = (np.cumsum(velocity) - velocity / 2) * step_s
    index = np.minimum((time_s / step_s).astype(int), len(velocity) - 2)
    since_s = time_s - grid.time_s[index]
    acceleration = (velocity[index + 1] - velocity[index]) / step_s
    return position[index] + (velocity[index] + acceleration * since_s / 2) * since_s
