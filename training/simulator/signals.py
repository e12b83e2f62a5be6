"""Random variables and processes that the rest of the simulator is built from."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from numpy.random import Generator

from kalmantrack.arrays import Floats, Mask, Vectors


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def sample_weighted[Option](rng: Generator, weights: Mapping[Option, float]) -> Option:
    """Return a key of `weights`, with a probability proportional to its value."""
    cumulative = np.cumsum(list(weights.values()))
    return list(weights)[np.searchsorted(cumulative, rng.random() * cumulative[-1])]


def sample_option[Option](rng: Generator, *options: Option) -> Option:
    return options[rng.integers(len(options))]


def sample_white_noise(rng: Generator, count: int) -> Vectors:
    """Return independent vectors with unit variance on each axis."""
    return rng.standard_normal(2 * count).view(complex)


def sample_offset(rng: Generator, low_m: float, high_m: float) -> complex:
    return complex(sample_log_uniform(rng, low_m, high_m) * np.exp(2j * np.pi * rng.random()))


def sample_gauss_markov(rng: Generator, dt_s: Floats, time_constant_s: float) -> Vectors:
    """Return a first-order Gauss-Markov process with unit variance on each axis."""
    decay = np.exp(-dt_s / time_constant_s)
    decay[0] = 0
    return _accumulate(sample_white_noise(rng, len(dt_s)) * np.sqrt(1 - decay * decay), decay)


def sample_smooth_noise(rng: Generator, dt_s: Floats, time_constant_s: float, smoothing_s: float) -> Vectors:
    """Return a Gauss-Markov process after a low-pass filter, with about unit variance on each axis."""
    noise = apply_low_pass(sample_gauss_markov(rng, dt_s, time_constant_s), dt_s, smoothing_s / 2)
    return apply_low_pass(noise, dt_s, smoothing_s / 2)


def sample_span(
    rng: Generator, count: int, shortest: float, longest: float, max_share: float = 0.35
) -> slice:
    """Return a slice of `shortest` to `longest` rows, which touches an end more often than by chance."""
    longest = max(min(longest, max_share * count), 1)
    length = round(sample_log_uniform(rng, min(shortest, longest), longest))
    start = int(np.clip(rng.integers(-count // 8, count + count // 16) - length // 2, 0, count - length))
    return slice(start, start + length)


def sample_regimes(rng: Generator, count: int, share: float, mean_length: float) -> Mask:
    """Return a mask that covers about `share` of the rows, in runs of about `mean_length`."""
    run = np.cumsum(rng.random(count) < 1 / mean_length)
    return (rng.random(count + 1) < share)[run]


def apply_low_pass(values: Any, dt_s: Floats, time_constant_s: float) -> Any:
    decay = np.exp(-dt_s / time_constant_s)
    decay[0] = 0
    return _accumulate(values * (1 - decay), decay)


def blur(values: Any, dt_s: Floats, width_s: float) -> Any:
    """Return `values` after a symmetric low-pass filter whose standard deviation is `width_s`."""
    reversed_dt_s = np.roll(dt_s[::-1], 1)
    for _ in range(2):
        values = apply_low_pass(apply_low_pass(values, dt_s, width_s / 2)[::-1], reversed_dt_s, width_s / 2)[
            ::-1
        ]
    return values


def hold_values(values: Any, is_updated: Mask) -> Any:
    """Return `values`, with the last updated value repeated in each other row."""
    return values[np.maximum.accumulate(np.arange(len(values)) * is_updated)]


@numba.njit(cache=True)
def _accumulate(inputs: Any, decay: Floats) -> Any:
    outputs = inputs.copy()
    for k in range(1, len(outputs)):
        outputs[k] += decay[k] * outputs[k - 1]
    return outputs
