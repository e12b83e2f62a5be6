"""Decide from a table's fixes whether a column identifies several devices, or only counts the rows."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, RowArrays, compute_median, drop_nan, mark_changes
from kalmantrack.track import geodesy

# A fix's offset is its distance from the chord between its neighbours. For one device it is about as large
# between the nearest fixes as between those of the same label. For several, the first is their separation.
MIN_DISTANCE_M = 0.5  # added to the second, which is 0 for smoothed positions
POSSIBLE_RATIO, CERTAIN_RATIO = 2.0, 4.0
MIN_ALTERNATING_FRACTION = 0.05  # of the fixes, which must lie between two with other labels
MIN_ALTERNATING_COUNT = 6
MIN_STEP_RATIO = 1.2  # of the steps between all fixes to those within a label; at most 1 for one device
STEP_CAP_QUANTILE = 0.97
# A few poor fixes of one phone can have a large offset by chance, but add little to its steps.
SMALL_SAMPLE_COUNT, SMALL_SAMPLE_STEP_RATIO = 30, 1.5
# A moving device gets this many times further in DISPLACEMENT_STEPS than in one. A street name does not.
DISPLACEMENT_STEPS, MIN_DISPLACEMENT_RATIO = 10, 2.5
MAX_SINGLE_DEVICE_SPEED_MPS = 60.0
# The rows of one recording have steps within a receiver's error, or offsets that are small beside them.
MAX_NOISE_STEP_M = 15.0
MAX_OFFSET_PER_STEP = 0.35
MIN_RISING_FRACTION = 0.8  # of a counter's steps
MAX_SIMULTANEOUS_FRACTION = 0.95  # of those steps; a 10 Hz log with whole seconds has 0.9


class Evidence(IntEnum):
    """How strongly the fixes show that a column identifies devices."""

    NONE = 0
    AMBIGUOUS = 1
    CERTAIN = 2


class Rating(NamedTuple):
    evidence: Evidence
    separation_ratio: float = 0.0


@dataclass(frozen=True, eq=False)
class Fixes(RowArrays):
    """A table's rows that have a position. `track` numbers the tracks that are known so far."""

    row: Ints
    track: Ints
    time_s: Floats
    lat: Floats
    lon: Floats

    def sort_by(self, group: Ints) -> tuple[Fixes, Ints]:
        """Return the fixes with each `group` of a track as a track of its own, and their permutation."""
        permutation = np.lexsort((group, self.track))
        fixes = self.select(permutation)
        track = np.cumsum(mark_changes(fixes.track) | mark_changes(group[permutation]))
        return Fixes(fixes.row, track, fixes.time_s, fixes.lat, fixes.lon), permutation

    def measure_displacements(self, step_count: int = 1) -> Floats:
        """Return the distance to the fix `step_count` later, or NaN if that is in another track."""
        start, end = slice(None, -step_count), slice(step_count, None)
        offset_m = geodesy.compute_offsets(self.lat[start], self.lon[start], self.lat[end], self.lon[end])
        return np.where(self.track[start] == self.track[end], np.abs(offset_m), np.nan)

    def measure_offsets(self) -> Floats:
        """Return each fix's distance from the chord between its neighbours, or NaN at a track's ends."""
        step_m = geodesy.compute_steps(self.lat, self.lon)
        chord_m = step_m[:-1] + step_m[1:]
        fraction = (step_m[:-1] * chord_m.conj()).real / np.maximum(np.abs(chord_m) ** 2, 1e-9)
        distance_m = np.abs(step_m[:-1] - fraction.clip(0, 1) * chord_m)
        offset_m = np.full(len(self), np.nan)
        offset_m[1:-1] = np.where(self.track[:-2] == self.track[2:], distance_m, np.nan)
        return offset_m


def rate_labels(fixes: Fixes, label: Ints, is_numeric: bool) -> Rating:
    """Rate a column by its code for each of `fixes`, which are in chronological order within each track."""
    is_change = mark_changes(label) & ~mark_changes(fixes.track)
    is_alternating = is_change & np.r_[is_change[1:], False]
    min_count = max(MIN_ALTERNATING_COUNT, MIN_ALTERNATING_FRACTION * len(fixes))
    if is_alternating.sum() < min_count:
        return Rating(Evidence.NONE)
    grouped, permutation = fixes.sort_by(label)
    own_offset_m = drop_nan(grouped.measure_offsets()[is_alternating[permutation]])
    if len(own_offset_m) < is_alternating.sum() / 2:
        return Rating(Evidence.NONE)
    offset_m = compute_median(fixes.measure_offsets()[is_alternating])
    step_m, own_step_m = fixes.measure_displacements(), drop_nan(grouped.measure_displacements())
    step_ratio = _compute_capped_mean(drop_nan(step_m)) / (_compute_capped_mean(own_step_m) + MIN_DISTANCE_M)
    # Devices in a row have small offsets, but the steps between them show the separation too.
    ratio = max(offset_m / (compute_median(own_offset_m) + MIN_DISTANCE_M), step_ratio)

    is_simultaneous = _is_mostly(_mark_shared_times(fixes)[is_alternating]) and not _is_mostly(
        _mark_shared_times(grouped)
    )
    if (
        not is_simultaneous
        and is_alternating.sum() < SMALL_SAMPLE_COUNT
        and step_ratio < SMALL_SAMPLE_STEP_RATIO
    ):
        return Rating(Evidence.NONE)
    if is_simultaneous or _is_moving(grouped, own_step_m):
        if ratio >= CERTAIN_RATIO:
            return Rating(Evidence.CERTAIN, ratio)
        is_possible = ratio >= POSSIBLE_RATIO
        if is_simultaneous and compute_median(step_m[np.diff(fixes.time_s) == 0]) > MIN_DISTANCE_M:
            # A number may also be the fraction of a second that the times lack.
            is_possible |= not is_numeric or step_ratio > MIN_STEP_RATIO
    else:
        is_too_fast = step_m > MAX_SINGLE_DEVICE_SPEED_MPS * np.diff(fixes.time_s)
        is_possible = ratio >= CERTAIN_RATIO and _is_mostly(is_too_fast[is_alternating[1:]])
    return Rating(Evidence.AMBIGUOUS if is_possible else Evidence.NONE, ratio)


def is_restarting_counter(fixes: Fixes, code: Ints) -> bool:
    """Return whether `code` rises along one path, rather than across devices that report in turn."""
    is_rising = np.diff(code) > 0
    if len(fixes) < 3 or is_rising.mean() < MIN_RISING_FRACTION:
        return False
    if (np.diff(fixes.time_s)[is_rising] == 0).mean() > MAX_SIMULTANEOUS_FRACTION:
        return False
    step_m = compute_median(drop_nan(fixes.measure_displacements()))
    offset_m = compute_median(drop_nan(fixes.measure_offsets()))
    return step_m < MAX_NOISE_STEP_M or offset_m < MAX_OFFSET_PER_STEP * step_m


def _compute_capped_mean(step_m: Floats) -> float:
    """Return the mean step, in which a few leaps, as between two logs, count as ordinary steps."""
    return float(np.minimum(step_m, np.quantile(step_m, STEP_CAP_QUANTILE, method="lower")).mean())


def _mark_shared_times(fixes: Fixes) -> Mask:
    """Mark the fixes that have the time of the previous or the next one."""
    is_repeat = np.diff(fixes.time_s) == 0
    is_shared: Mask = np.r_[False, is_repeat] | np.r_[is_repeat, False]
    return is_shared


def _is_mostly(mask: Mask) -> bool:
    return bool(2 * mask.sum() > len(mask))


def _is_moving(fixes: Fixes, step_m: Floats) -> bool:
    """Return whether at least about a quarter of the fixes belong to tracks that make progress."""
    displacement_m = drop_nan(fixes.measure_displacements(DISPLACEMENT_STEPS))
    if not len(displacement_m):
        return False
    return bool(np.quantile(displacement_m, 0.75) > MIN_DISPLACEMENT_RATIO * np.quantile(step_m, 0.75))
