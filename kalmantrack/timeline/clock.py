"""A monotonic clock for the filter, from recorded times that may repeat, be missing or step backward."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kalmantrack.arrays import (
    Floats,
    Ints,
    Mask,
    RowArrays,
    compute_median,
    find_neighbors,
    find_slices,
    get_previous,
    make_slices,
    mark_changes,
)
from kalmantrack.timeline.gaps import MIN_LONG_GAP_S
from kalmantrack.timeline.retiming import MAX_COMPRESSED_FRACTION, expand_compressed_steps
from kalmantrack.track import Columns

MAX_FILLED_GAP_S = 30.0  # samples without a fix get a position across a gap up to this long
MAX_LOGGER_RATE_HZ = 25  # more fixes than this with one timestamp mean a stuck clock
# Added to recorded times, so that they are never contiguous with those generated from an interval.
RECORDED_TIME_OFFSET_S = 1e9
# The filter restarts after a step this long. A backward step counts as one.
RESTART_STEP_S = 86_400.0


@dataclass(frozen=True, eq=False)
class Clock(RowArrays):
    """One entry for each sample that has a usable time."""

    sample_index: Ints
    track_index: Ints  # changes between the tracks of a table
    time_s: Floats  # never decreases
    is_start: Mask  # the filter restarts here: at a pause, a new track or a clock reset
    follows_pause: Mask  # declared or not; no speed is taken from the step into the entry
    is_time_imputed: Mask
    has_fix: Mask
    is_estimable: Mask  # it has a fix, or lies in a short gap between two

    @property
    def track_slices(self) -> list[slice]:
        starts = np.flatnonzero(mark_changes(self.track_index))
        return make_slices(np.concatenate(([0], starts, [len(self.track_index)])))

    def filter(self, is_kept: Mask) -> Self:
        """Return the entries in `is_kept`. A dropped start or pause moves to the next entry that is kept."""
        if is_kept.all():
            return self
        is_start, follows_pause = (
            np.diff(np.cumsum(mask)[is_kept], prepend=0) > 0 for mask in (self.is_start, self.follows_pause)
        )
        return replace(self.select(is_kept), is_start=is_start, follows_pause=follows_pause)


def build_clock(
    recorded: Columns,
    elapsed_s: Floats,
    is_restart: Mask,
    follows_pause: Mask,
    boundaries: Ints,
    interval_s: float | None,
) -> Clock:
    """Build the clock for samples whose tracks start at `boundaries`. The filter starts at `is_restart`.

    Samples without a usable time get one `interval_s` apart, or are left out if that is None.
    """
    time_s = _impute_times(recorded, elapsed_s, is_restart, boundaries)
    is_time_imputed = time_s != elapsed_s
    if interval_s is not None:
        has_time = ~np.isnan(time_s)
        is_time_imputed &= has_time
        time_s = np.where(has_time, time_s + RECORDED_TIME_OFFSET_S, np.arange(len(time_s)) * interval_s)

    timed = np.flatnonzero(~np.isnan(time_s))
    track_index = np.searchsorted(boundaries, timed, side="right")
    dt_s = time_s[timed] - get_previous(time_s[timed])
    follows_untimed = timed > get_previous(timed) + 1
    is_reset = (dt_s < 0) | (dt_s >= RESTART_STEP_S) | follows_untimed | mark_changes(track_index)
    dt_s[is_reset] = RESTART_STEP_S
    is_time_imputed = is_time_imputed[timed]
    is_short = (dt_s > 0) & (dt_s < MAX_COMPRESSED_FRACTION * dt_s.max(initial=0))
    for track in find_slices(np.searchsorted(timed, boundaries), np.flatnonzero(is_short)):
        rows = timed[track]
        expanded_s = expand_compressed_steps(
            dt_s[track], recorded.lat[rows], recorded.lon[rows], recorded.hacc[rows]
        )
        is_time_imputed[track] |= expanded_s != dt_s[track]
        dt_s[track] = expanded_s
    time_s = np.cumsum(dt_s)

    is_start = is_reset | is_restart[timed]
    is_start[:1] = True
    has_fix = recorded.has_fix[timed]
    is_estimable = _mark_estimable(time_s, is_start, has_fix)
    follows_pause = follows_pause[timed] | is_start
    return Clock(timed, track_index, time_s, is_start, follows_pause, is_time_imputed, has_fix, is_estimable)


def _impute_times(recorded: Columns, elapsed_s: Floats, is_restart: Mask, boundaries: Ints) -> Floats:
    time_s = _interpolate_missing_times(elapsed_s, np.cumsum(is_restart))
    outliers = np.flatnonzero(np.isnan(time_s) & ~np.isnat(recorded.time))
    for track in find_slices(boundaries, outliers):
        time_s[track] = _extrapolate_outlier_times(time_s[track], ~np.isnat(recorded.time[track]))
    repeats = np.flatnonzero(time_s[1:] == time_s[:-1])
    for track in find_slices(boundaries, repeats):
        time_s[track] = _separate_repeated_times(time_s[track], recorded.lat[track], recorded.lon[track])
    return time_s


def _interpolate_missing_times(time_s: Floats, segment: Ints) -> Floats:
    """Return a copy of `time_s` with evenly spaced values between two timed samples of one segment."""
    has_time = ~np.isnan(time_s)
    if has_time.all() or not has_time.any():
        return time_s.copy()
    before, after = find_neighbors(has_time)
    is_enclosed = (segment[before] == segment[after]) & (time_s[after] > time_s[before])
    index = np.arange(len(time_s))
    return np.where(is_enclosed, np.interp(index, index[has_time], time_s[has_time]), time_s)


def _extrapolate_outlier_times(time_s: Floats, has_timestamp: Mask) -> Floats:
    """Return `time_s` with the outliers at either end of a track continued at its median step."""
    timed = np.flatnonzero(~np.isnan(time_s))
    if len(timed) < 2:
        return time_s
    index = np.arange(len(time_s))
    nearest = index.clip(timed[0], timed[-1])
    extrapolated_s = time_s[nearest] + (index - nearest) * compute_median(np.diff(time_s[timed]))
    return np.where(has_timestamp, extrapolated_s, time_s)


def _separate_repeated_times(time_s: Floats, lat: Floats, lon: Floats) -> Floats:
    """Undo the rounding to whole seconds that gives several fixes one time. A stuck clock gives NaN."""
    run_starts = np.flatnonzero(np.r_[True, np.diff(time_s) != 0])
    run_lengths = np.diff(run_starts, append=len(time_s))
    run_duration_s = np.diff(time_s[run_starts], append=np.nan)
    is_regular = (run_duration_s > 0) & (run_duration_s <= MIN_LONG_GAP_S)
    run_duration_s[~is_regular] = compute_median(run_duration_s[is_regular])
    even_step_s = run_duration_s / run_lengths
    typical_step_s = compute_median(even_step_s[is_regular])

    # The fixes of a run are simultaneous unless the step to the next time is long enough for them all.
    is_long_enough = run_duration_s >= 0.75 * run_lengths * typical_step_s
    step_s = np.where(is_long_enough, np.minimum(even_step_s, 1.5 * typical_step_s), 0.0)
    is_rate_plausible = run_lengths <= MAX_LOGGER_RATE_HZ * np.maximum(run_duration_s, 1)
    step_s[(run_lengths > 1) & ~is_rate_plausible] = np.nan

    move_count = np.cumsum(mark_changes(lat) | mark_changes(lon))
    moves_in_run = move_count - np.repeat(move_count[run_starts], run_lengths)
    separated_s: Floats = time_s + moves_in_run * np.repeat(step_s, run_lengths)
    return separated_s


def _mark_estimable(time_s: Floats, is_start: Mask, has_fix: Mask) -> Mask:
    if has_fix.all() or not has_fix.any():
        return has_fix
    before, after = find_neighbors(has_fix)
    start_count = np.cumsum(is_start)
    is_enclosed = (start_count[before] == start_count[after]) & (before < after)
    is_estimable: Mask = has_fix | (is_enclosed & (time_s[after] - time_s[before] <= MAX_FILLED_GAP_S))
    return is_estimable
