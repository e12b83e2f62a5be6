"""Overlapping blocks of rows, which bound the memory that a long track needs."""

from collections.abc import Iterator
from typing import NamedTuple

# A longer track is estimated in blocks. The margin is longer than the context of the network's features.
ESTIMATION_ROW_COUNT, ESTIMATION_MARGIN = 1 << 16, 1 << 12


class Block(NamedTuple):
    rows: slice  # of the whole, with both margins
    core: slice  # of `rows`, without them


def iterate_blocks(row_count: int, core_count: int, margin: int) -> Iterator[Block]:
    for start in range(0, row_count, core_count):
        first = max(start - margin, 0)
        yield Block(
            slice(first, start + core_count + margin), slice(start - first, start - first + core_count)
        )


def iterate_estimation_blocks(row_count: int) -> Iterator[Block]:
    return iterate_blocks(row_count, ESTIMATION_ROW_COUNT, ESTIMATION_MARGIN)
