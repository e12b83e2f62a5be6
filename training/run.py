"""The training loop of each channel, its checkpoints, and the file of weights."""

import pickle
import time
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from kalmantrack.estimation.learned.network import Weights
from kalmantrack.estimation.learned.stages import WEIGHTS_PATH
from training import losses, optimization
from training.batches import Curriculum, iterate_batches, sample_batch
from training.examples import ElevationExample, PositionExample
from training.optimization import Objective
from training.real_data import RealData
from training.weights import HORIZONTAL, VERTICAL, Architecture, initialize_weights

CHECKPOINT_STEP_COUNT = 1050  # a multiple of both numbers of shapes, so that the logged losses are comparable


class ChannelSettings(NamedTuple):
    architecture: Architecture
    objective: Objective
    example_type: type[PositionExample] | type[ElevationExample]
    shapes: tuple[tuple[int, int], ...]  # see `Curriculum`; each distinct one is compiled separately
    step_count: int


CHANNELS = {
    "horizontal": ChannelSettings(
        HORIZONTAL,
        Objective(losses.PositionErrors, losses.compute_position_loss),
        PositionExample,
        (
            *((32, 26), (14, 470), (28, 101), (6, 1203), (30, 51), (20, 215), (14, 470), (3, 2801)),
            *((28, 101), (6, 1203), (20, 215), (6, 1203), (14, 470), (3, 2801), (16, 7)),
        ),
        step_count=41_000,
    ),
    "vertical": ChannelSettings(
        VERTICAL,
        Objective(losses.ElevationErrors, losses.compute_elevation_loss),
        ElevationExample,
        ((16, 301), (8, 1203), (24, 70), (12, 600), (16, 301), (12, 600), (16, 13)),
        step_count=8000,
    ),
}


def create_weights(architecture: Architecture, curriculum: Curriculum) -> Weights:
    channel = sample_batch(curriculum, 0)[0].channel
    feature_names = channel.features.names + channel.observe(channel.initial_states)[0].names
    return initialize_weights(np.random.default_rng(curriculum.seed), architecture, feature_names)


def train_channel(
    name: str,
    data: RealData,
    excluded_faults: tuple[str, ...],
    seed: int,
    step_count: int | None,
    checkpoint_path: Path | None,
) -> Weights:
    settings = CHANNELS[name]
    step_count = step_count or settings.step_count
    curriculum = Curriculum(settings.example_type, settings.shapes, data, excluded_faults, seed)
    optimizer = optimization.build_optimizer(step_count)
    if checkpoint_path and checkpoint_path.exists():
        first_step, weights, state = pickle.loads(checkpoint_path.read_bytes())
    else:
        first_step, weights = 0, create_weights(settings.architecture, curriculum)
        state = optimizer.init(weights)

    start_s, stage_losses = time.monotonic(), []
    batches = iterate_batches(curriculum, range(first_step, step_count))
    for step, batch in enumerate(batches, first_step + 1):
        gradients, results = optimization.compute_gradients(settings.objective, weights, batch)
        weights, state = optimization.update_weights(optimizer, weights, state, gradients)
        stage_losses.append([result.losses.mean() for result in results])
        if step % CHECKPOINT_STEP_COUNT == 0 or step == step_count:
            mean_losses, elapsed_s = np.mean(stage_losses, axis=0).round(3), time.monotonic() - start_s
            print(f"{name}: step {step} of {step_count}, {elapsed_s:.0f} s, losses {mean_losses}", flush=True)
            stage_losses.clear()
            if checkpoint_path:
                checkpoint_path.parent.mkdir(parents=True, exist_ok=True)
                partial_path = checkpoint_path.with_suffix(".partial")
                partial_path.write_bytes(pickle.dumps(jax.device_get((step, weights, state))))
                partial_path.replace(checkpoint_path)
    return weights


def store_weights(path: Path, channel_name: str, weights: Weights) -> None:
    """Write one channel's weights in half precision, beside the other's from `path` or the package."""
    with np.load(path if path.exists() else WEIGHTS_PATH) as archive:
        arrays = {key: archive[key] for key in archive if not key.startswith(f"{channel_name}/")}
    arrays |= {f"{channel_name}/{name}": np.asarray(value, np.float16) for name, value in weights.items()}
    np.savez_compressed(path, **dict(sorted(arrays.items())))
