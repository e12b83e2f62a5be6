"""Timestamps as seconds, without outliers. Both the FIT reader and `timeline` depend on these rules."""

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, Timestamps, compute_median

MIN_OUTLIER_S = 120.0
MAX_OUTLIER_RUN = 8  # consecutive rows; a longer run is an outlier only if it is a day off and returns
DAY_S = 86_400.0
ROLLOVER_S = 1024 * 7 * DAY_S  # GPS broadcasts its week number in 10 bits
# The default values of unset clocks (1900, 1970, 1980, 1989) all precede this.
MIN_SET_CLOCK = np.datetime64("1995-01-01")
MIN_END_OUTLIER_STEPS = 10_000  # so that the long gaps of a sparse track are not outliers


def compute_elapsed_time(timestamps: Timestamps, min_outlier_s: float = MIN_OUTLIER_S) -> Floats:
    """Return the seconds since the first valid timestamp, or NaN where it is missing or an outlier.

    Outliers jump by over `min_outlier_s` and back, or are far from all others at either end, or come from
    a clock that was not set yet. A GPS week rollover is undone.
    """
    if not len(timestamps):
        return np.empty(0)
    time_us = timestamps.view(np.int64)
    has_time = ~np.isnat(timestamps)
    elapsed_s = np.where(has_time, (time_us - time_us[has_time.argmax()]) / 1e6, np.nan)
    dt_s = np.diff(elapsed_s[has_time])
    if not len(dt_s) or (dt_s.min() >= -min_outlier_s and dt_s.max() < DAY_S):
        return elapsed_s
    time_us = time_us - count_rollovers(timestamps) * int(ROLLOVER_S * 1e6)
    is_unset = timestamps < MIN_SET_CLOCK
    valid = np.flatnonzero(has_time & ~is_unset if (has_time & ~is_unset).sum() > 1 else has_time)
    for mark_outliers in (_mark_short_excursions, _mark_long_excursions, _mark_end_outliers):
        if len(valid) > 2:
            valid = valid[~mark_outliers((time_us[valid] - time_us[valid[0]]) / 1e6, min_outlier_s)]
    elapsed_s[:] = np.nan
    elapsed_s[valid] = (time_us[valid] - time_us[valid[:1]]) / 1e6
    return elapsed_s


def count_rollovers(timestamps: Timestamps) -> Ints:
    """Return by how many periods of 1,024 weeks each timestamp is ahead of the first."""
    timed = np.flatnonzero(~np.isnat(timestamps))
    dt_s = np.diff(to_unix_seconds(timestamps[timed]))
    period_count = np.rint(dt_s / ROLLOVER_S)
    change = np.zeros(len(timestamps), dtype=np.int64)
    change[timed[1:]] = period_count * (np.abs(dt_s - period_count * ROLLOVER_S) < DAY_S / 2)
    return np.cumsum(change)


def to_unix_seconds(timestamps: Timestamps) -> Floats:
    """Return the seconds since 1970. The value for NaT is meaningless."""
    return timestamps.view(np.int64) / 1e6


def _mark_short_excursions(time_s: Floats, min_outlier_s: float) -> Mask:
    """Mark the times that are far from their rolling median, which equals each time of a sorted series."""
    short_step_s = np.quantile(np.abs(np.diff(time_s)), 0.25, method="lower")
    threshold_s = max(min_outlier_s, 2 * MAX_OUTLIER_RUN * short_step_s)
    padded_s = np.pad(time_s, MAX_OUTLIER_RUN, "edge")
    # The median is beyond the threshold exactly if most of the window is, and counting needs no sort.
    earlier_count = np.zeros(len(time_s), dtype=np.int8)
    later_count = np.zeros(len(time_s), dtype=np.int8)
    for start in range(2 * MAX_OUTLIER_RUN + 1):
        difference_s = padded_s[start : start + len(time_s)] - time_s
        earlier_count += difference_s < -threshold_s
        later_count += difference_s > threshold_s
    return (earlier_count > MAX_OUTLIER_RUN) | (later_count > MAX_OUTLIER_RUN)


def _mark_long_excursions(time_s: Floats, min_outlier_s: float) -> Mask:
    """Mark each run that is over a day off, and after which the time resumes as if it had run on."""
    dt_s = np.diff(time_s)
    jumps = np.flatnonzero(np.abs(dt_s) >= DAY_S) + 1
    start, end = jumps[:-1], jumps[1:]
    skipped_s = time_s[end] - time_s[start - 1]
    expected_s = (end - start + 1) * compute_median(np.abs(dt_s))
    is_excursion = (skipped_s >= 0) & (skipped_s < np.minimum(2 * expected_s + MIN_OUTLIER_S, DAY_S))
    is_outlier = np.zeros(len(time_s), dtype=bool)
    for first, stop in zip(start[is_excursion], end[is_excursion], strict=True):
        # The rows between two excursions also look like one.
        is_outlier[first:stop] = not is_outlier[first - 1] and 2 * (stop - first) < len(time_s)
    return is_outlier


def _mark_end_outliers(time_s: Floats, min_outlier_s: float) -> Mask:
    """Mark the few times at either end that lie further from the rest than the rest lasts."""
    is_outlier = np.zeros(len(time_s), dtype=bool)
    end_count = min(MAX_OUTLIER_RUN, (len(time_s) - 1) // 3)
    inner_s = time_s[end_count : len(time_s) - end_count]
    step_s = compute_median(np.abs(np.diff(time_s)))
    margin_s = max(DAY_S, np.ptp(inner_s), MIN_END_OUTLIER_STEPS * step_s)
    is_outlier[:] = (time_s < inner_s.min() - margin_s) | (time_s > inner_s.max() + margin_s)
    return is_outlier
