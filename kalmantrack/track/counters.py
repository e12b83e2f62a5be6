"""Cumulative counters that a device stores in each row, such as distance. NaN and 0 mean no value."""

from collections.abc import Sequence

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, drop_nan, get_previous


def is_cumulative(counter: Floats) -> bool:
    """Return False if `counter` decreases so often that it must hold each step's own value."""
    steps = np.diff(counter[counter > 0])
    return bool(4 * (steps < 0).sum() <= max(len(steps), 4))


def compute_increments(counter: Floats) -> Floats:
    """Return the increase of `counter` in each row, or 0 where it resets or has no value."""
    increments = np.zeros(len(counter))
    rows = np.flatnonzero(counter > 0)
    increments[rows[1:]] = np.diff(counter[rows]).clip(0)
    if len(rows) and (counter[: rows[0]] == 0).any():
        increments[rows[0]] = counter[rows[0]]
    return increments


def find_resets(counter: Floats) -> Ints:
    """Return the rows at which `counter` starts again, as it does for each leg of some activities."""
    rows = np.flatnonzero(counter > 0)
    is_before_reset = counter[rows[1:]] < counter[rows[:-1]] / 2
    return rows[:-1][is_before_reset] + 1


def compute_removed_counts(counter: Floats, is_kept: Mask) -> Floats:
    """Return what to subtract from each kept row, so that `counter` does not rise across the others."""
    is_started = np.fmax.accumulate(counter) > 0
    has_value = is_kept & ((counter > 0) | ((counter == 0) & ~is_started))
    rows = np.flatnonzero(has_value)
    if not len(rows):
        return np.zeros(len(counter))
    is_restart = np.diff(np.searchsorted(find_resets(counter), rows, "right"), prepend=-1) > 0
    follows_cut = np.diff(np.cumsum(~is_kept)[rows], prepend=0) > 0
    removed = np.where(is_restart, counter[rows], counter[rows] - get_previous(counter[rows])) * follows_cut
    total = np.cumsum(removed)
    total -= (total - removed)[is_restart][np.cumsum(is_restart) - 1]
    return np.asarray(total[(np.cumsum(has_value) - 1).clip(0)])


def compute_continuation_offsets(counters: Sequence[Floats]) -> list[Floats]:
    """Return what to add to each row of each counter, so that it starts where the previous one ends.

    The values after a counter's first reset are unchanged.
    """
    offsets = []
    end = None
    for counter in counters:
        offset = np.zeros(len(counter))
        if len(values := drop_nan(counter)):
            if end is not None:
                offset[: np.r_[find_resets(counter), len(counter)][0]] = end - values[0]
            last = np.flatnonzero(counter > 0 if values.any() else counter == 0)[-1:]
            end = (counter + offset)[last].sum()
        offsets.append(offset)
    return offsets
