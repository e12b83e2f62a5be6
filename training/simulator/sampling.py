"""When a logger records: from 25 fixes a second to one an hour, regular or not, with gaps and pauses."""

import numpy as np
from numpy.random import Generator

from kalmantrack.arrays import Floats, Mask
from training.simulator.signals import sample_log_uniform, sample_option, sample_regimes, sample_weighted

INTERVAL_RANGES_S = {(0.04, 0.5): 9, (1, 1): 46, (2, 10): 22, (10, 120): 18, (120, 3600): 5}
SHORT_TRACK_INTERVAL_RANGES_S = {(0.04, 0.5): 3, (1, 1): 20, (2, 10): 27, (10, 120): 42, (120, 3600): 8}
SHORT_TRACK_ROW_COUNT = 200


def sample_nominal_interval(rng: Generator, count: int) -> float:
    ranges = SHORT_TRACK_INTERVAL_RANGES_S if count < SHORT_TRACK_ROW_COUNT else INTERVAL_RANGES_S
    interval_s = sample_log_uniform(rng, *sample_weighted(rng, ranges))
    return float(round(interval_s)) if interval_s >= 1 else interval_s


def sample_intervals(rng: Generator, count: int, interval_s: float) -> tuple[Floats, Mask]:
    """Return the seconds before each fix, and the fixes that follow a declared pause."""
    dt_s = np.full(count, interval_s)
    pattern = rng.random()
    if pattern < 0.14:  # smart recording
        dt_s *= rng.integers(1, rng.integers(3, 10), count)
    elif pattern < 0.28:
        dt_s *= rng.lognormal(0, sample_log_uniform(rng, 0.02, 0.9), count)
    elif pattern < 0.35:  # a phone that changes its rate
        dt_s[sample_regimes(rng, count, rng.uniform(0.1, 0.6), 60)] *= sample_log_uniform(rng, 2, 20)
    elif pattern < 0.4:  # fixes that arrive in pairs
        dt_s[rng.random(count) < rng.uniform(0.03, 0.4)] *= sample_log_uniform(rng, 0.005, 0.3)
    elif pattern < 0.46:
        dt_s[rng.random(count) < sample_log_uniform(rng, 0.003, 0.2)] *= 2
    elif pattern < 0.5:  # intermittent reception, as on a swimmer's wrist
        is_gap = rng.random(count) < sample_log_uniform(rng, 0.01, 0.15)
        dt_s[is_gap] *= np.ceil(sample_log_uniform(rng, 4, 30) * rng.lognormal(0, 0.7, is_gap.sum()))
    if rng.random() < 0.3:
        gaps = rng.integers(1, count, rng.integers(1, 2 + min(count // 40, 6)))
        dt_s[gaps] *= 2 * 150 ** rng.random(len(gaps)) if interval_s < 10 else rng.uniform(2, 15, len(gaps))
    if rng.random() < 0.08:  # a few fixes long before the rest, or long after
        dt_s[sample_option(rng, 1, 1, 2, 3, -1, -2)] += sample_log_uniform(rng, 10, 400)
    is_start = np.arange(count) == 0
    if rng.random() < 0.2:
        pauses = rng.integers(1, count, rng.integers(1, 2 + min(count // 100, 8)))
        is_start[pauses] = True
        dt_s[pauses] += 300 ** rng.random(len(pauses)) * (rng.random() < 0.85)
    return dt_s, is_start
