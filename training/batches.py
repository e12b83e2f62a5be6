"""Batches of examples, simulated in a second process while the first one trains."""

import multiprocessing
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from training.examples import ElevationExample, PositionExample
from training.real_data import RealData

type Example = PositionExample | ElevationExample

PREFETCH_COUNT = 8


class Curriculum(NamedTuple):
    """What to draw batches from. A batch holds windows of one length, and each step takes the next shape."""

    example_type: type[PositionExample] | type[ElevationExample]
    shapes: tuple[tuple[int, int], ...]  # window count and window length
    data: RealData
    excluded_faults: tuple[str, ...]
    seed: int


def sample_batch(curriculum: Curriculum, step: int) -> list[Example]:
    rng = np.random.default_rng([curriculum.seed, step])
    window_count, length = curriculum.shapes[step % len(curriculum.shapes)]
    sample = curriculum.example_type.sample
    return [sample(rng, length, curriculum.data, curriculum.excluded_faults) for _ in range(window_count)]


def iterate_batches(curriculum: Curriculum, steps: range) -> Iterator[list[Example]]:
    context = multiprocessing.get_context("spawn")  # JAX's threads do not survive a fork
    queue = context.Queue(PREFETCH_COUNT)
    producer = context.Process(target=_produce_batches, args=(curriculum, steps, queue), daemon=True)
    producer.start()
    for _ in steps:
        if isinstance(batch := queue.get(), Exception):
            raise batch
        yield batch
    producer.join()


def _produce_batches(curriculum: Curriculum, steps: range, queue: multiprocessing.Queue[object]) -> None:
    try:
        for step in steps:
            queue.put(sample_batch(curriculum, step))
    except Exception as error:
        queue.put(error)
        raise
