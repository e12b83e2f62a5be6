"""Find the samples of a smoothed path that are laps of a running track."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import Floats, Mask, Vectors, compute_median, find_runs, get_previous, sum_by_group
from kalmantrack.estimation.lanes.oval import FIT_SCALE_M, STANDARD_STRAIGHT_M, Oval

MARK_SPACING_M = 10.0
# After this many marks a lap in any lane has about closed, and after half as many it is across the infield.
LAP_MARK_COUNT = 43
MAX_OFFSET_M = 12.0  # from the oval, of a position that is on it
MIN_ALIGNMENT = 0.7  # the cosine between the path and the oval
MAX_SPEED_MPS = 11.0


class Laps(NamedTuple):
    oval: Oval
    is_on_oval: Mask


def find_laps(position_m: Vectors, speed_mps: Floats) -> Iterator[Laps]:
    """Yield each running track that the path goes round more than once."""
    step_m = position_m - get_previous(position_m)
    # The limit bounds the number of marks, and a longer step is no part of a lap.
    distance_m = np.cumsum(np.minimum(np.abs(step_m), STANDARD_STRAIGHT_M))
    mark_distance_m = np.arange(0, distance_m[-1], MARK_SPACING_M)
    if len(mark_distance_m) <= LAP_MARK_COUNT:
        return
    marks = np.interp(mark_distance_m, distance_m, position_m)
    start, middle = marks[:-LAP_MARK_COUNT], marks[LAP_MARK_COUNT // 2 :][: len(marks) - LAP_MARK_COUNT]
    is_closed = np.abs(marks[LAP_MARK_COUNT:] - start) < np.abs(middle - start) * 2 / 3
    is_taken = np.zeros(len(position_m), dtype=bool)
    for first, end in sorted(zip(*find_runs(is_closed), strict=True), key=lambda run: run[0] - run[1]):
        if end - first < LAP_MARK_COUNT // 2:
            return
        rows = slice(*np.searchsorted(distance_m, mark_distance_m[[first, end + LAP_MARK_COUNT - 1]]))
        if 2 * is_taken[rows].sum() > len(is_taken[rows]) or compute_median(speed_mps[rows]) > MAX_SPEED_MPS:
            continue
        lap_marks = marks[first : end + LAP_MARK_COUNT]
        if _is_running_track(oval := Oval.fit(lap_marks), lap_marks):
            is_on_oval = _mark_on_oval(oval, position_m, step_m) & ~is_taken
            is_taken |= is_on_oval
            yield Laps(oval, is_on_oval)


def _is_running_track(oval: Oval, marks: Vectors) -> bool:
    is_lane_length = abs(oval.length_m - LAP_MARK_COUNT * MARK_SPACING_M) < STANDARD_STRAIGHT_M / 2
    if not is_lane_length or abs(oval.straight_m / STANDARD_STRAIGHT_M - 1) > 1 / 2:
        return False
    offset_m, _ = oval.measure_offsets(marks)
    is_near = np.abs(offset_m) < MAX_OFFSET_M
    part_count = LAP_MARK_COUNT // 2
    part = (oval.measure_progress(marks) / oval.length_m * part_count // 1).astype(int) % part_count
    mark_count = sum_by_group(part, is_near, part_count)
    if not mark_count.all():
        return False
    # Averaging each part over the laps removes the drift, and leaves any difference in shape.
    mean_offset_m = sum_by_group(part, offset_m * is_near) / mark_count
    return bool(np.sqrt(np.mean(mean_offset_m**2)) < FIT_SCALE_M)


def _mark_on_oval(oval: Oval, position_m: Vectors, step_m: Vectors) -> Mask:
    """Mark the runs along the oval that are longer than a straight, which a road beside it is not."""
    offset_m, normal = oval.measure_offsets(position_m)
    is_along = np.abs((step_m * normal.conj()).imag) >= MIN_ALIGNMENT * np.abs(step_m) - 1 / MARK_SPACING_M
    is_along[:-1] |= is_along[1:]  # the step into a run's first sample may come from anywhere
    is_on_oval: Mask = is_along & (np.abs(offset_m) < MAX_OFFSET_M)
    progress_m = oval.measure_progress(position_m)
    for start, end in zip(*find_runs(is_on_oval), strict=True):
        is_on_oval[start:end] = np.ptp(progress_m[start:end]) > 2 * STANDARD_STRAIGHT_M
    return is_on_oval
