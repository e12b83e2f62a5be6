"""Array type aliases, and the array operations that several packages share."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]
type Vectors = NDArray[np.complex128]  # horizontal vectors, as east + i·north
type Mask = NDArray[np.bool_]
type Timestamps = NDArray[np.datetime64]  # UTC, in microseconds
type Bytes = NDArray[np.uint8]
type Selection = Ints | Mask | slice


class RowArrays:
    """Base class for dataclasses whose array fields all have one element per row."""

    def __len__(self) -> int:
        return next(len(value) for value in vars(self).values() if isinstance(value, np.ndarray))

    def select(self, rows: Selection) -> Self:
        """Return an instance with only `rows` of each array field. Other fields are shared."""
        fields = dict(vars(self))
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                fields[name] = value[rows]
        return type(self)(**fields)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Concatenate each array field of `parts`. Other fields are those of the longest part."""
        if len(parts) == 1:
            return parts[0]
        fields = dict(vars(max(parts, key=len)))
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                fields[name] = np.concatenate([getattr(part, name) for part in parts])
        return cls(**fields)


def make_slices(boundaries: Ints) -> list[slice]:
    """Return the slice between each pair of consecutive `boundaries`."""
    return [slice(start, end) for start, end in pairwise(boundaries.tolist())]


def find_slices(boundaries: Ints, indices: Ints) -> list[slice]:
    """Return those of `make_slices(boundaries)` that contain any of `indices`."""
    ends = np.unique(np.searchsorted(boundaries, indices, side="right"))
    return [slice(boundaries[end - 1], boundaries[end]) for end in ends.tolist()]


def find_runs(mask: Mask) -> tuple[Ints, Ints]:
    """Return the start and the exclusive end of each run of True."""
    padded = np.concatenate(([False], mask, [False]))
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[::2], edges[1::2]


def find_neighbors(mask: Mask, group: Ints | None = None) -> tuple[Ints, Ints]:
    """Return, for each row, the nearest True row at or before it and at or after it, within its `group`.

    Where one side has no True row, both indices are the other side's. Each group needs a True row.
    """
    true_rows = np.flatnonzero(mask)
    true_count = np.cumsum(mask)
    before = true_rows[np.maximum(true_count - 1, 0)]
    after = true_rows[np.minimum(true_count - mask, len(true_rows) - 1)]
    if group is not None:
        before = np.where(group[before] == group, before, after)
        after = np.where(group[after] == group, after, before)
    return before, after


def get_previous[Scalar: np.generic](values: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return each row's predecessor. The first row is its own predecessor."""
    shifted = values.copy()
    shifted[1:] = values[:-1]
    return shifted


def mark_changes(values: NDArray[Any]) -> Mask:
    """Return a mask of the rows that differ from their predecessor."""
    has_changed: Mask = values != get_previous(values)
    return has_changed


def compute_median(values: Floats) -> float:
    """Return the upper median, or NaN for no values. It is several times faster than np.median."""
    if not len(values):
        return np.nan
    middle = len(values) // 2
    partitioned = values.copy()
    partitioned.partition(middle)
    return float(partitioned[middle])


def sum_by_group(group: Ints, values: NDArray[Any], group_count: int = 0) -> Floats:
    """Return the sum of `values` for each `group` number, for at least `group_count` groups."""
    return np.asarray(np.bincount(group, values, group_count), dtype=float)


def drop_nan(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def fill_nan(values: Floats, fallback: Floats) -> Floats:
    return np.where(np.isnan(values), fallback, values)


def has_values(values: Floats) -> bool:
    """Return whether any element is not NaN."""
    return not np.isnan(values).all()


def sum_finite(values: Floats) -> float | None:
    """Return the sum of the finite elements, or None if there are none."""
    finite = values[np.isfinite(values)]
    return float(finite.sum()) if len(finite) else None


def mark_excursions(values: Floats, entry_threshold: float, peak_threshold: float) -> Mask:
    """Mark each same-signed run beyond `entry_threshold` that exceeds `peak_threshold` somewhere."""
    magnitude = np.abs(values)
    sign = np.sign(np.nan_to_num(values)) * (magnitude > entry_threshold)
    run = np.cumsum(mark_changes(sign))
    return sum_by_group(run, magnitude > peak_threshold)[run] > 0
