"""Windows of real recordings, varied anew each time so that the network cannot memorize them."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from kalmantrack.arrays import Ints
from training.real_data import SENSOR_COLUMNS
from training.routes import measure_arc_length
from training.simulator.receivers import (
    RECEIVER_WEIGHTS,
    ErrorSeries,
    add_real_error,
)
from training.simulator.recording import Recording
from training.simulator.signals import blur, hold_values, sample_log_uniform, sample_option, sample_weighted

MAX_BENT_ERROR_M = 400  # a larger error belongs to a cell tower's location, and does not turn with the route


def sample_window(rng: Generator, recordings: Sequence[Recording], count: int) -> Recording | None:
    """Return `count` fixes of one of `recordings` at another scale, or None if all are shorter."""
    candidates = [recording for recording in recordings if len(recording) >= count]
    if not candidates:
        return None
    # Sparse recordings are few and short, so they are drawn more often.
    weights = np.array([each.dt_s.mean() for each in candidates]) ** 0.5
    source = candidates[rng.choice(len(candidates), p=weights / weights.sum())]
    rows = _sample_rows(rng, len(source), count)
    motion_scale = sample_log_uniform(rng, 0.7, 1.4)
    error_scale = sample_option(rng, motion_scale, sample_log_uniform(rng, 0.6, 1.5))
    time_scale = 1 if source.route is None else sample_log_uniform(rng, 0.7, 1.4)
    dt_s = np.diff(source.time_s[rows], prepend=source.time_s[rows[0]] - 1) * time_scale
    true_position, error = source.true_position[rows], (source.position - source.true_position)[rows]
    route, rotation = None, np.ones(count)
    if source.route is not None:
        route, true_position, rotation = _bend_route(rng, source, rows)
    window = Recording.from_truth(dt_s, np.arange(count) == 0, true_position * motion_scale)
    window.position += error * error_scale * rotation
    window.position[:] = hold_values(window.position, np.diff(source.position[rows], prepend=np.inf) != 0)
    window.has_exact_truth, window.route = (
        source.has_exact_truth,
        None if route is None else route * motion_scale,
    )
    scales = {"accuracy_m": sample_option(rng, 1, error_scale), "speed_mps": motion_scale / time_scale}
    for name in SENSOR_COLUMNS:
        if rng.random() < 0.85:
            getattr(window, name)[:] = getattr(source, name)[rows] * scales.get(name, 1)
    window.course_rad -= np.angle(rotation)
    return window


def replace_receiver(rng: Generator, window: Recording, error_series: Sequence[ErrorSeries]) -> Recording:
    """Return a good recording's blurred path as the truth, with its sensors and another receiver's error."""
    path = window.position.copy()
    path[1:-1] += (blur(path, window.dt_s, sample_log_uniform(rng, 1, 3)) - path)[1:-1] * _fade_ends(
        len(path)
    )[1:-1]
    replaced = Recording.from_truth(window.dt_s, window.is_start, path)
    replaced.speed_mps, replaced.cadence = window.speed_mps * sample_option(rng, 1, np.nan), window.cadence
    if rng.random() < 0.65:
        add_real_error(rng, replaced, sample_option(rng, *error_series))
    else:
        sample_weighted(rng, RECEIVER_WEIGHTS)(rng, replaced)
    return replaced


def _fade_ends(count: int) -> np.ndarray:
    """Return weights that keep a blur from shortening both ends."""
    return np.minimum(np.minimum(np.arange(count), np.arange(count)[::-1]) / 8, 1) ** 2


def _sample_rows(rng: Generator, available: int, count: int) -> Ints:
    """Return `count` increasing rows: consecutive, every few, or a random subset of a span."""
    if rng.random() < 0.2 and (stride := min(available // count, rng.integers(2, 8))) > 1:
        return rng.integers(0, available - stride * (count - 1)) + stride * np.arange(count)
    length = sample_option(rng, count, min(round(count * sample_log_uniform(rng, 1, 4)), available))
    start = sample_option(rng, 0, available - length, rng.integers(0, available - length + 1))
    inner = np.sort(rng.choice(length - 2, count - 2, replace=False)) + 1
    return start + np.r_[0, inner, length - 1]


def _bend_route(rng: Generator, source: Recording, rows: Ints) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the window's part of the route with other corners, the truth on it, and each fix's rotation."""
    arc_m, progress_m = measure_arc_length(source.route), source.route_progress_m[rows]
    first_m, last_m = progress_m[0], progress_m[-1] + 0.1
    corners_m = rng.uniform(first_m, last_m, rng.poisson(sample_option(rng, 0, 2, 5)))
    vertices_m = np.unique(np.r_[first_m, arc_m[(arc_m > first_m) & (arc_m < last_m)], corners_m, last_m])
    steps = np.diff(np.interp(vertices_m, arc_m, source.route))
    speed_mps = (last_m - first_m) / source.dt_s[rows[0] + 1 : rows[-1] + 1].sum()
    turns = np.isin(vertices_m[:-1], corners_m) * rng.normal(0, min(1.1, 8 / speed_mps), len(steps))
    turns[1:] += np.angle(steps[1:] * steps[:-1].conj()) * rng.uniform(-0.5, 0.2)
    angle = np.cumsum(turns) * (np.abs(source.position - source.true_position)[rows].max() < MAX_BENT_ERROR_M)
    route = np.r_[0, np.cumsum(steps * np.exp(1j * angle))]
    rotation = np.exp(1j * angle[np.searchsorted(vertices_m[1:-1], progress_m)])
    return route, np.interp(progress_m, vertices_m, route), rotation
