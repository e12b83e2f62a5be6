"""The chronological order of a track's rows, where it differs from the file order."""

from dataclasses import dataclass

import numpy as np

from kalmantrack.arrays import (
    Floats,
    Ints,
    Mask,
    Timestamps,
    compute_median,
    find_neighbors,
    find_slices,
    make_slices,
    sum_by_group,
)
from kalmantrack.timeline.gaps import compute_long_gap_threshold
from kalmantrack.track import Columns, geodesy
from kalmantrack.track.timestamps import compute_elapsed_time

# A row may be delivered hours late, but a timestamp that jumps further than this and back is an outlier.
MAX_DELIVERY_DELAY_S = 86_400.0


@dataclass(frozen=True, eq=False)
class Order:
    """The mapping between rows, in file order, and samples, in chronological order without duplicates.

    The tracks of a table follow one another. If the two orders are equal, both mappings are a full slice.

    Attributes:
        rows: The row of each sample.
        inverse: The sample of each row. Duplicate rows share a sample.
        track_boundaries: The first sample of each of a table's tracks, and then the sample count.
        is_misplaced: For each sample, whether it is a fix that was stored out of order, or a repeated row.
        is_sorted: Whether sorting by time changed the order within any track.
    """

    rows: Ints | slice
    inverse: Ints | slice
    track_boundaries: Ints
    is_misplaced: Mask
    is_sorted: bool

    @property
    def track_slices(self) -> list[slice]:
        return make_slices(self.track_boundaries)

    def find_tracks(self, mask: Mask) -> list[slice]:
        """Return the tracks that contain a sample in `mask`."""
        return find_slices(self.track_boundaries, np.flatnonzero(mask))

    def to_rows(self, samples: Ints) -> Ints:
        return samples if isinstance(self.rows, slice) else self.rows[samples]

    def to_samples(self, rows: Ints) -> Ints:
        return rows if isinstance(self.inverse, slice) else self.inverse[rows]


def find_order(columns: Columns, track_index: Ints | None = None) -> Order:
    """Group the rows by their `track_index`, and put each track in its most plausible order."""
    row_count = len(columns)
    if track_index is None:
        rows = np.arange(row_count)
        boundaries = np.array([0, row_count])
    else:
        rows = np.argsort(track_index, kind="stable")
        boundaries = np.r_[0, np.cumsum(np.bincount(track_index))]

    is_duplicate = np.zeros(row_count, dtype=bool)
    is_misplaced = np.zeros(row_count, dtype=bool)
    is_sorted = False
    for track in _find_unsorted_tracks(columns.time[rows], boundaries):
        track_rows = rows[track]
        sorting = _sort_track(columns.time[track_rows], columns.lat[track_rows], columns.lon[track_rows])
        if sorting is not None:
            permutation, is_duplicate[track] = sorting
            rows[track] = track_rows[permutation]
            has_fix = ~np.isnan(columns.lat[rows[track]])
            is_misplaced[track][has_fix] = _mark_misplaced(permutation[has_fix])
            is_misplaced[track] |= is_duplicate[track]
            is_sorted = True
    if not is_duplicate.any() and (rows[1:] > rows[:-1]).all():
        return Order(slice(None), slice(None), boundaries, is_misplaced, is_sorted)

    sample = np.cumsum(~is_duplicate) - 1
    inverse = np.empty_like(rows)
    inverse[rows] = sample
    sample_boundaries = np.r_[0, sample[boundaries[1:] - 1] + 1]
    is_misplaced = sum_by_group(sample, is_misplaced) > 0
    return Order(rows[~is_duplicate], inverse, sample_boundaries, is_misplaced, is_sorted)


def _find_unsorted_tracks(timestamps: Timestamps, boundaries: Ints) -> list[slice]:
    """Return the tracks that contain a backward step or a missing timestamp."""
    backward_rows = np.flatnonzero(~(timestamps[1:] >= timestamps[:-1])) + 1
    if not len(backward_rows):
        return []
    return find_slices(boundaries, np.setdiff1d(backward_rows, boundaries))


def _sort_track(timestamps: Timestamps, lat: Floats, lon: Floats) -> tuple[Ints, Mask] | None:
    """Sort by time wherever that shortens the path.

    Return the permutation and, in its order, a mask of the duplicates; or None if nothing is sorted.
    """
    time_s = compute_elapsed_time(timestamps, MAX_DELIVERY_DELAY_S)
    has_time = ~np.isnan(time_s)
    has_fix = ~np.isnan(lat + lon)
    if not has_time.any() or not has_fix.any():
        return None
    time_s = time_s[find_neighbors(has_time)[0]]
    by_time = np.argsort(time_s, kind="stable")
    last_fix, last_sorted_fix = find_neighbors(has_fix)[0], by_time[find_neighbors(has_fix[by_time])[0]]

    # A block is a span of rows that sorting permutes among themselves. Each is decided separately.
    latest_before_s = np.maximum.accumulate(time_s)[:-1]
    earliest_after_s = np.minimum.accumulate(time_s[::-1])[-2::-1]
    block = np.cumsum(np.r_[False, latest_before_s <= earliest_after_s])
    stored_length_m = _measure_blocks(lat[last_fix], lon[last_fix], block)
    sorted_length_m = _measure_blocks(lat[last_sorted_fix], lon[last_sorted_fix], block)

    # Sorting must also join rows that are close in time, or it would only reorder whole recordings.
    dt_s = np.diff(time_s[by_time])
    is_short_step = dt_s <= compute_long_gap_threshold(compute_median(dt_s))
    is_join = is_short_step & (np.diff(by_time) != 1) & (np.diff(block) == 0)
    has_join = sum_by_group(block[1:], is_join, len(stored_length_m)) > 0

    is_sorted = ((sorted_length_m <= stored_length_m * (1 + 1e-6)) & has_join)[block]
    if not is_sorted.any():
        return None
    permutation = np.where(is_sorted, by_time, np.arange(len(time_s)))
    is_duplicate = is_sorted[1:].copy()
    for values in (timestamps, lat, lon):
        is_duplicate &= _mark_equal_pairs(values[permutation])
    return permutation, np.r_[False, is_duplicate]


def _measure_blocks(lat: Floats, lon: Floats, block: Ints) -> Floats:
    """Return the path length through each block, including the steps into it and out of it."""
    step_distance_m = geodesy.compute_step_distances(lat, lon)
    block_count = int(block[-1]) + 1
    entry_and_inner_m = sum_by_group(block[1:], step_distance_m, block_count)
    exit_m = sum_by_group(block[:-1], step_distance_m * np.diff(block), block_count)
    return entry_and_inner_m + exit_m


def _mark_equal_pairs(values: Floats | Timestamps) -> Mask:
    is_equal: Mask = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    return is_equal


def _mark_misplaced(permutation: Ints) -> Mask:
    """Mark the rows that were stored too late, or else those stored too early, whichever are fewer."""
    is_late: Mask = permutation > np.minimum.accumulate(permutation[::-1])[::-1]
    is_early: Mask = permutation < np.maximum.accumulate(permutation)
    return is_late if is_late.sum() <= is_early.sum() else is_early
