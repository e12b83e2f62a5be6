"""Alternate network and smoother: each stage predicts variances from the previous stage's residuals."""

from collections import deque
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from kalmantrack import kalman
from kalmantrack.arrays import Floats, Vectors
from kalmantrack.estimation.blocks import iterate_blocks
from kalmantrack.estimation.learned import network
from kalmantrack.estimation.learned.features import Features, Series, States
from kalmantrack.estimation.learned.network import Weights
from kalmantrack.estimation.learned.smoother import Noise, Problem, bound_variances, run_filter

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")
THREAD_POOLS = ThreadpoolController()
# The network runs on blocks that overlap by its receptive radius, which fit the cache and change no output.
BLOCK_ROW_COUNT = 32 * network.ALIGNMENT
MAX_SETTLED_RESIDUAL_M, MAX_SETTLED_MEAN_RESIDUAL_M = 8.0, 0.5

# Freeing one large block raises glibc's mmap and trim thresholds (see mallopt(3)). Otherwise each temporary
# array gets new pages from the kernel, and the page faults take an eighth of the time.
np.empty(31 << 20, np.uint8)


class Channel(Protocol):
    """One quantity to smooth: position or elevation."""

    @property
    def series(self) -> Series: ...
    @property
    def features(self) -> Features: ...
    @property
    def initial_states(self) -> States: ...
    def observe(self, states: States) -> tuple[Features, dict[Noise, Vectors]]: ...


class Stage(NamedTuple):
    problem: Problem
    predictions: Floats  # the variances in the order of `Noise`, then the channel's own predictions
    filtered: kalman.Filtered
    states: States

    @property
    def filtered_states(self) -> States:
        return States(*self.filtered.x.T)

    @property
    def innovation(self) -> Vectors:
        """Of each fix, in standard deviations. It is NaN where the state is reset."""
        return np.where(self.problem.is_start, np.nan, self.filtered.y[:, 0] / np.sqrt(self.filtered.S[:, 0]))


@cache
def load_weights(channel_name: str) -> Weights:
    with np.load(WEIGHTS_PATH) as archive:
        prefix = f"{channel_name}/"
        return {
            key.removeprefix(prefix): archive[key].astype(np.float32)
            for key in archive
            if key.startswith(prefix)
        }


def count_stages(weights: Weights) -> int:
    return sum(name.startswith("input") for name in weights)


def build_problem(channel: Channel, states: States, features: Floats) -> Problem:
    """Return the smoothing problem about `states`, and encode them in the last rows of `features`."""
    estimate_features, observations = channel.observe(states)
    estimate_features.encode(features[len(channel.features.names) :])
    series = channel.series
    return Problem(series.dt_s, series.is_start, states.position, series.fix, observations)


def solve_stage(problem: Problem, predictions: Floats) -> Stage:
    filtered = run_filter(problem, bound_variances(problem, predictions[: len(Noise)]))
    return Stage(problem, predictions, filtered, States(*kalman.smooth_means(filtered).x.T))


def run_stages(channel_name: str, channel: Channel) -> Stage:
    """Return the last stage, or the first if that found nothing to correct."""
    stages = iterate_stages(load_weights(channel_name), channel)
    stage = next(stages)
    residual_m = np.abs(stage.states.position - channel.series.fix)
    if residual_m.max() < MAX_SETTLED_RESIDUAL_M and residual_m.mean() < MAX_SETTLED_MEAN_RESIDUAL_M:
        return stage
    del stage  # frees its arrays
    return deque(stages, maxlen=1).pop()


def iterate_stages(weights: Weights, channel: Channel) -> Iterator[Stage]:
    """Yield each stage in turn. The caller may stop once an estimate is good enough."""
    feature_count, width = weights["input0"].shape
    row_count, states = len(channel.series.fix), channel.initial_states
    features, carry = (
        np.empty((feature_count, row_count), np.float32),
        np.empty((row_count, width), np.float32),
    )
    channel.features.encode(features[: len(channel.features.names)])
    for index in range(count_stages(weights)):
        problem = build_problem(channel, states, features)
        # BLAS rounds differently with more threads, and results must not depend on the caller's setting.
        with THREAD_POOLS.limit(limits=1, user_api="blas"):
            predictions, carry = _predict_in_blocks(weights, index, features, carry)
        stage = solve_stage(problem, predictions)
        states = stage.states
        yield stage


def _predict_in_blocks(
    weights: Weights, stage: int, features: Floats, carry: Floats
) -> tuple[Floats, Floats]:
    predictions, carries = [], []
    for block, core in iterate_blocks(len(carry), BLOCK_ROW_COUNT, network.RECEPTIVE_RADIUS):
        log_terms, activation = network.apply_network(np, weights, stage, features[:, block], carry[block])
        predictions.append(network.sum_terms(np, weights, log_terms[:, core]))
        carries.append(activation[core])
    return np.concatenate(predictions, axis=1), np.concatenate(carries)
