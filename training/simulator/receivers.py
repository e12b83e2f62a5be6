"""The ordinary errors of each kind of receiver, and the sensors that are recorded beside it.

A receiver adds its error to `recording.position`, and returns the scale of that error for each fix in metres.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from kalmantrack.arrays import Floats, Vectors
from training.simulator.motion import Grid
from training.simulator.recording import Recording
from training.simulator.signals import (
    apply_low_pass,
    hold_values,
    sample_gauss_markov,
    sample_log_uniform,
    sample_option,
    sample_regimes,
    sample_smooth_noise,
    sample_white_noise,
)

type Receiver = Callable[[Generator, Recording], Floats]


class ErrorSeries(NamedTuple):
    """The error of a real receiver against a surveyed truth, with a value for each second."""

    horizontal: Vectors
    vertical_m: Floats | None


def sample_conditions(rng: Generator, dt_s: Floats) -> Floats:
    """Return a factor near 1 for how sky view changes the error along the track."""
    time_constant_s = sample_log_uniform(rng, 20, 400) * max(1, dt_s.mean() / 5)
    strength = sample_option(rng, 0, rng.uniform(0, 0.4), rng.uniform(0.2, 0.9))
    return np.exp(strength * sample_gauss_markov(rng, dt_s, time_constant_s).real)


def sample_drift(rng: Generator, dt_s: Floats) -> Vectors:
    smoothing_s = sample_option(rng, 0.1, sample_log_uniform(rng, 1, 15), sample_log_uniform(rng, 1, 15))
    return sample_smooth_noise(rng, dt_s, sample_log_uniform(rng, 15, 200), smoothing_s)


def add_negligible_error(rng: Generator, recording: Recording) -> Floats:
    """A survey receiver, a virtual ride, or a track that another tool has smoothed."""
    noise_m = sample_option(rng, 0, sample_log_uniform(rng, 0.003, 0.05), sample_log_uniform(rng, 0.03, 0.5))
    recording.position += noise_m * sample_white_noise(rng, len(recording))
    return np.full(len(recording), sample_log_uniform(rng, 0.3, 5))


def add_chipset_error(rng: Generator, recording: Recording, max_drift_m: float = 7) -> Floats:
    """A watch or a phone's GPS: slow drift that its own filter has smoothed, and little jitter."""
    dt_s, conditions = recording.dt_s, sample_conditions(rng, recording.dt_s)
    drift_m = sample_log_uniform(rng, 0.6, max_drift_m)
    error = drift_m * np.sqrt(conditions) * sample_drift(rng, dt_s)
    error += sample_log_uniform(rng, 0.02, 1) * conditions * sample_white_noise(rng, len(dt_s))
    if rng.random() < 0.35:
        quick = sample_smooth_noise(
            rng, dt_s, sample_log_uniform(rng, 2, 15), sample_log_uniform(rng, 0.3, 4)
        )
        error += drift_m * sample_log_uniform(rng, 0.1, 0.7) * conditions * quick
    recording.position += error
    if rng.random() < 0.3:  # static navigation: the position is held at low speed
        is_moving = recording.true_speed_mps > sample_log_uniform(rng, 0.1, 0.8)
        recording.position[:] = hold_values(recording.position, is_moving | (rng.random(len(dt_s)) < 0.01))
    return drift_m * conditions


def add_unfiltered_error(rng: Generator, recording: Recording) -> Floats:
    """Independent least-squares fixes: white noise with heavy tails, on top of drift and multipath."""
    dt_s, count, conditions = recording.dt_s, len(recording), sample_conditions(rng, recording.dt_s)
    white_m, drift_m = (
        sample_log_uniform(rng, 0.7, 16),
        sample_log_uniform(rng, 0.3, 8) * (rng.random() < 0.8),
    )
    if rng.random() < 0.5:  # poor reception raises both
        drift_m = min(white_m * sample_log_uniform(rng, 0.5, 2), 12)
    noise = sample_white_noise(rng, count)
    if rng.random() < 0.5:
        noise /= np.sqrt(rng.gamma(2, 0.5, count))
    if rng.random() < 0.4:
        noise += sample_log_uniform(rng, 0.3, 2) * sample_gauss_markov(
            rng, dt_s, sample_log_uniform(rng, 1.5, 15)
        )
    if rng.random() < 0.3:  # a street canyon: the error is larger across the street
        noise += noise.real * rng.uniform(0, 1.5)
    recording.position += white_m * conditions * noise + drift_m * sample_drift(rng, dt_s)
    return np.hypot(white_m * conditions, drift_m)


def add_phone_error(rng: Generator, recording: Recording) -> Floats:
    """GPS mixed with Wi-Fi and cell fixes, which are late, stale, and tied to a few fixed locations."""
    count, time_s = len(recording), recording.time_s
    error_m = add_chipset_error(rng, recording)
    for low_m, high_m, max_share in ((8, 70, 1.0), (70, 2500, 0.5)):
        if rng.random() < 0.25:
            continue
        is_network = sample_regimes(rng, count, max_share * rng.random() ** 2, sample_log_uniform(rng, 1, 40))
        scale_m = sample_log_uniform(rng, low_m, high_m) * rng.lognormal(0, rng.uniform(0, 0.6), count)
        delay_s = sample_log_uniform(rng, 0.3, 20) * rng.exponential(1, count)
        position = np.interp(time_s - delay_s, time_s, recording.true_position)
        noise = sample_gauss_markov(rng, np.ones(count), sample_log_uniform(rng, 0.2, 6))
        position += scale_m * noise * sample_log_uniform(rng, 0.15, 1) / np.sqrt(rng.gamma(3, 1 / 3, count))
        is_updated = rng.random(count) < sample_option(rng, 1, rng.uniform(0.15, 1))
        is_updated[1:] |= ~is_network[:-1]
        recording.position[is_network] = hold_values(position, is_updated)[is_network]
        error_m = np.where(is_network, hold_values(scale_m, is_updated), error_m)
        recording.speed_mps[is_network] *= sample_option(rng, np.nan, np.nan, 0)
        recording.course_rad[is_network] = np.nan
    return error_m


def sample_series_times(rng: Generator, time_s: Floats, length: int) -> Floats:
    """Return an index into a series of `length` seconds for each of `time_s`, reflected at its ends."""
    index = np.rint(time_s * sample_option(rng, 1, 1, -1)).astype(int) + rng.integers(2 * length)
    return np.abs(index % (2 * length - 2) - (length - 1))


def add_real_error(rng: Generator, recording: Recording, series: ErrorSeries) -> Floats:
    error = series.horizontal[sample_series_times(rng, recording.time_s, len(series.horizontal))]
    error = error * sample_log_uniform(rng, 0.5, 1.6)
    recording.position += error
    return np.full(len(recording), np.abs(error).mean()) * sample_conditions(rng, recording.dt_s) ** 0.3


RECEIVER_WEIGHTS: dict[Receiver, float] = {
    add_negligible_error: 11,
    add_chipset_error: 48,
    add_unfiltered_error: 16,
    add_phone_error: 22,
}


def add_stated_accuracy(rng: Generator, recording: Recording, error_m: Floats) -> None:
    """Add an accuracy or an HDOP that is honest up to a factor, coarse, constant or absent."""
    count = len(recording)
    stated = error_m * rng.lognormal(0, rng.uniform(0, 0.35), count) * sample_log_uniform(rng, 0.8, 4)
    style = rng.random()
    if style < 0.12:
        stated[:] = np.median(stated)
    elif style < 0.3:  # a few levels only
        stated = 2 ** np.ceil(np.log2(stated) + rng.random())
    elif style < 0.45:
        stated = np.ceil(stated)
    elif style < 0.55:  # iOS states 65 m for most Wi-Fi fixes
        stated = np.where((stated > 15) & (stated < 120), 65, stated)
    is_mixed = error_m.max() > 15 * error_m.min()
    choice = rng.random()
    if choice < (0.8 if is_mixed else 0.25):
        recording.accuracy_m[:] = stated
    elif choice < (0.84 if is_mixed else 0.42):
        recording.hdop[:] = np.round((stated / np.median(stated)) ** rng.uniform(0.2, 1), 1) + 0.1


def add_motion_sensors(rng: Generator, recording: Recording, grid: Grid, velocity: Vectors) -> None:
    """Add a recorded speed with its lag, scale and noise, and perhaps a course and a cadence."""
    time_s, dt_s = recording.time_s, grid.dt_s
    if rng.random() < 0.2:
        is_pedalling = ~sample_regimes(rng, len(time_s), sample_option(rng, 0, 0.2), 15)
        recording.cadence[:] = 80 * (is_pedalling & (recording.true_speed_mps > 0.15))
    has_speed, has_course = rng.random() < 0.5, rng.random() < 0.3
    if not (has_speed or has_course):
        return
    noise = sample_gauss_markov(rng, dt_s, sample_log_uniform(rng, 0.3, 10))
    noisy = velocity + sample_log_uniform(rng, 0.02, 0.5) * noise
    if has_speed:
        speed_mps = np.abs(noisy) * (np.abs(velocity) > sample_option(rng, -1, 0.1, 0.1, 0.5))
        speed_mps = apply_low_pass(speed_mps, dt_s, sample_option(rng, 0.01, sample_log_uniform(rng, 0.3, 8)))
        lag_s = sample_option(rng, 0, rng.uniform(0, 1), rng.uniform(0, 8))
        scale = rng.normal(1, sample_option(rng, 0.002, 0.03, 0.06))
        recording.speed_mps[:] = np.round(np.interp(time_s - lag_s, grid.time_s, speed_mps) * scale, 2)
    if has_course and (has_speed or rng.random() < 0.15):
        lag_s = sample_option(rng, 0, rng.uniform(0, 1), rng.uniform(0, 5))
        direction = np.interp(
            time_s - lag_s, grid.time_s, apply_low_pass(noisy, dt_s, sample_log_uniform(rng, 0.1, 2))
        )
        recording.course_rad[:] = np.arctan2(direction.real, direction.imag) + rng.normal(0, 0.05)
