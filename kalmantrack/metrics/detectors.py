"""The rules that detect each kind of finding. A detector takes an `Estimation` and yields `Detection`s."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import Ints, Mask, get_previous
from kalmantrack.metrics.distance import MIN_OUTAGE_S
from kalmantrack.metrics.messages import Verdict
from kalmantrack.metrics.motion import find_stops
from kalmantrack.metrics.steps import Estimation
from kalmantrack.timeline import Samples
from kalmantrack.track import DamageWarning, Status
from kalmantrack.track.timestamps import count_rollovers

# Anything smaller is not reported.
MIN_OFFSET_M = 20.0  # how far a fix or an elevation was moved
MIN_LENGTH_M = 100.0  # how far the position wandered, or how much of the route is affected
MIN_DISTANCE_JITTER_FRACTION = 0.1
MIN_ASCENT_JITTER_FRACTION = 0.5
MAX_SPIKE_SAMPLES = 2
# An interval that is unknown, or known only within this radius, for this long makes a recording doubtful.
MIN_DOUBTFUL_S = 120.0
MIN_DOUBTFUL_RADIUS_M = 100.0
MIN_WEAK_RESIDUAL_M = 0.5
MAX_UNREPORTED_OFFSET_M = 50.0  # a track with a larger correction is never good


class Detection(NamedTuple):
    kind: str  # a key of `messages.TEMPLATES`
    first: int  # sample indices, inclusive
    last: int
    size_m: float
    verdict: Verdict = "repaired"


def detect_rejected_fixes(estimation: Estimation) -> Iterator[Detection]:
    samples = estimation.samples
    residual_m = estimation.trajectory.residual_m
    is_rejected = estimation.trajectory.has_status(Status.REJECTED) | (residual_m > MAX_UNREPORTED_OFFSET_M)
    segment_starts = np.flatnonzero(np.diff(samples.recorded.segment, prepend=-1))
    for start, end in _find_intervals(is_rejected, segment_starts):
        offset_m = residual_m[start:end].max()
        if offset_m > MIN_OFFSET_M:
            yield _classify_rejected_interval(estimation, start, end, offset_m)


def detect_wandering(estimation: Estimation) -> Iterator[Detection]:
    steps = estimation.steps
    for start, end in zip(*find_stops(estimation.samples, estimation.trajectory.status), strict=True):
        length_m = steps.raw_distance_m[start + 1 : end].sum()
        if (
            length_m > MIN_LENGTH_M
            and np.nanmax(estimation.trajectory.residual_m[start:end]) > MIN_OFFSET_M / 2
        ):
            yield Detection("wandering", start, end - 1, length_m)


def detect_breaks(estimation: Estimation) -> Iterator[Detection]:
    jump_m = estimation.trajectory.break_m
    for index in np.flatnonzero(jump_m).tolist():
        yield Detection("break", index - 1, index, jump_m[index], "doubtful")


def detect_outages(estimation: Estimation) -> Iterator[Detection]:
    """Detect travel through samples without a fix, or through a time gap."""
    samples = estimation.samples
    lacks_fix = ~samples.recorded.has_fix & ~samples.is_paused
    intervals = _find_intervals(lacks_fix, samples.order.track_boundaries[:-1])
    outages = [_find_adjacent_samples(samples, start, end) for start, end in intervals]
    gap_ends = np.flatnonzero(
        samples.follows_gap
        & ~samples.follows_pause
        & samples.recorded.has_fix
        & get_previous(samples.recorded.has_fix)
    )
    outages += [(index - 1, index) for index in gap_ends.tolist()]
    for before, after in outages:
        duration_s = samples.elapsed_s[after] - samples.elapsed_s[before]
        length_m = estimation.steps.distance_m[before + 1 : after + 1].sum()
        if duration_s > MIN_OUTAGE_S and length_m > MIN_LENGTH_M:
            is_doubtful = duration_s > MIN_DOUBTFUL_S and length_m > 2 * MIN_LENGTH_M
            yield Detection("outage", before, after, length_m, "doubtful" if is_doubtful else "repaired")


def detect_weak_signal(estimation: Estimation) -> Iterator[Detection]:
    samples, trajectory, steps = estimation.samples, estimation.trajectory, estimation.steps
    is_weak = (trajectory.radius95_m > MIN_DOUBTFUL_RADIUS_M) & ~steps.is_blind & ~trajectory.is_unsupported
    is_weak &= ~trajectory.has_status(Status.STOPPED)
    for start, end in _find_intervals(is_weak, samples.order.track_boundaries[:-1]):
        duration_s = samples.elapsed_s[end - 1] - samples.elapsed_s[start]
        length_m = steps.distance_m[start:end].sum()
        # An exactly straight stretch gets a large radius too, since a receiver may be coasting.
        is_noisy = np.nanmean(trajectory.residual_m[start:end]) > MIN_WEAK_RESIDUAL_M
        has_break = trajectory.break_m[start:end].any()  # which has a finding of its own
        if duration_s > MIN_DOUBTFUL_S and length_m > MIN_LENGTH_M and is_noisy and not has_break:
            yield Detection("weak_signal", start, end - 1, length_m, "doubtful")


def detect_poor_fit(estimation: Estimation) -> Iterator[Detection]:
    """Detect intervals in which the estimate contradicted the recording, which was kept instead."""
    boundaries = estimation.samples.order.track_boundaries[:-1]
    for start, end in _find_intervals(estimation.trajectory.is_unsupported, boundaries):
        yield Detection("poor_fit", start, end - 1, estimation.steps.distance_m[start:end].sum(), "doubtful")


def detect_elevation_dropouts(estimation: Estimation) -> Iterator[Detection]:
    samples, trajectory = estimation.samples, estimation.trajectory
    dropout_m = trajectory.elevation_dropout_m
    for start, end in _find_intervals(dropout_m > 0, samples.order.track_boundaries[:-1]):
        offset_m = dropout_m[start:end].max()
        # The elevation of a faulty fix is part of that fault.
        if offset_m > MIN_OFFSET_M and not (trajectory.status[start:end] == Status.REJECTED.value).any():
            _, after = _find_adjacent_samples(samples, start, end)
            yield Detection("height_dropout", start, after, offset_m)


def detect_jitter(estimation: Estimation, local_detections: Sequence[Detection]) -> Iterator[Detection]:
    """Detect excess distance and ascent that `local_detections` do not explain."""
    steps = estimation.steps
    is_explained = np.zeros(len(estimation.samples), dtype=bool)
    for detection in local_detections:
        is_explained[max(detection.first - 1, 0) : detection.last + 2] = True
    last = len(is_explained) - 1
    excess_m = (steps.raw_distance_m - steps.distance_m)[~is_explained].sum()
    if excess_m > max(MIN_DISTANCE_JITTER_FRACTION * steps.distance_m.sum(), MIN_LENGTH_M):
        yield Detection("jitter", 0, last, excess_m)
    excess_m = (steps.raw_ascent_m - steps.ascent_m)[~is_explained].sum()
    if excess_m > max(MIN_ASCENT_JITTER_FRACTION * steps.ascent_m.sum(), 2 * MIN_OFFSET_M):
        yield Detection("height_jitter", 0, last, excess_m)


def detect_time_problems(estimation: Estimation) -> Iterator[Detection]:
    samples, is_estimated = estimation.samples, estimation.trajectory.is_estimated
    is_time_outlier = np.isnan(samples.elapsed_s) & ~np.isnat(samples.recorded.time)
    yield from _detect_any(estimation, "out_of_order", samples.order.is_misplaced, "repaired")
    yield from _detect_any(estimation, "wrong_times", is_time_outlier & is_estimated, "repaired")
    rollover_count = count_rollovers(samples.recorded.time)
    if rollover_count.any() and not estimation.track.ids:
        yield from _detect_any(estimation, "week_rollover", rollover_count < rollover_count.max(), "repaired")
    if not estimation.track.is_planned:
        yield from _detect_any(estimation, "untimed", samples.recorded.has_fix & ~is_estimated, "doubtful")


def detect_aiding_coverage(estimation: Estimation) -> Iterator[Detection]:
    trajectory = estimation.trajectory
    for kind, is_covered in (
        ("terrain", trajectory.is_on_terrain),
        ("reference", trajectory.is_on_reference),
    ):
        if is_covered is not None:
            yield Detection(
                kind, 0, len(is_covered) - 1, estimation.steps.distance_m[is_covered].sum(), "good"
            )


def detect_laps(estimation: Estimation) -> Iterator[Detection]:
    kind = "laps" if estimation.options.lane is None else "lane"
    yield from _detect_any(estimation, kind, estimation.trajectory.is_on_oval, "good")


def detect_elevation_shift(estimation: Estimation, detections: Sequence[Detection]) -> Iterator[Detection]:
    """Report a large change of elevation that nothing else has, such as the removal of an offset."""
    if any(detection.verdict != "good" for detection in detections):
        return
    shift_m = np.abs(estimation.trajectory.elevation_m - estimation.samples.recorded.ele)
    if len(shifted := np.flatnonzero(shift_m > MAX_UNREPORTED_OFFSET_M)):
        yield Detection("height_dropout", int(shifted[0]), int(shifted[-1]), shift_m[shifted].max())


def detect_damage(estimation: Estimation) -> Iterator[Detection]:
    if any(isinstance(warning, DamageWarning) for warning in estimation.track.warnings):
        last = len(estimation.samples) - 1
        yield Detection("damage", last, last, estimation.steps.distance_m.sum(), "doubtful")


# Detectors of an interval, and of the whole recording. Ties between findings keep this order.
LOCAL_DETECTORS = (
    detect_rejected_fixes,
    detect_wandering,
    detect_breaks,
    detect_outages,
    detect_weak_signal,
    detect_poor_fit,
    detect_elevation_dropouts,
)
GLOBAL_DETECTORS = (detect_time_problems, detect_aiding_coverage, detect_laps, detect_damage)


def _classify_rejected_interval(estimation: Estimation, start: int, end: int, offset_m: float) -> Detection:
    samples, trajectory, steps = estimation.samples, estimation.trajectory, estimation.steps
    before, after = _find_adjacent_samples(samples, start, end)
    length_m = steps.distance_m[start : after + 1].sum()
    is_mostly_stale = 2 * steps.is_blind[start:end].sum() > end - start
    if is_mostly_stale and length_m > MIN_OFFSET_M:
        duration_s = samples.elapsed_s[after] - samples.elapsed_s[before]
        if duration_s > MIN_DOUBTFUL_S and trajectory.radius95_m[start:end].max() > MIN_DOUBTFUL_RADIUS_M:
            return Detection("outage", before, after, length_m, "doubtful")
        return Detection("frozen", before, after, length_m)
    if end - start <= MAX_SPIKE_SAMPLES:
        return Detection("spike", start, end - 1, offset_m)
    is_at_start = before == start or np.isnan(trajectory.lat[before])
    return Detection("cold_start" if is_at_start else "jump", start, after, offset_m)


def _detect_any(estimation: Estimation, kind: str, mask: Mask, verdict: Verdict) -> Iterator[Detection]:
    """Yield one detection from the first to the last sample in `mask`, if there is any."""
    indices = np.flatnonzero(mask)
    if len(indices):
        yield Detection(
            kind, int(indices[0]), int(indices[-1]), estimation.steps.distance_m[indices].sum(), verdict
        )


def _find_intervals(mask: Mask, boundaries: Ints) -> list[tuple[int, int]]:
    """Return the start and exclusive end of each run of True. A run also ends before each of `boundaries`."""
    if not mask.any():
        return []
    is_start = mask & ~np.r_[False, mask[:-1]]
    is_start[boundaries] = mask[boundaries]
    is_last = mask & np.r_[is_start[1:] | ~mask[1:], True]
    return list(zip(np.flatnonzero(is_start).tolist(), (np.flatnonzero(is_last) + 1).tolist(), strict=True))


def _find_adjacent_samples(samples: Samples, start: int, end: int) -> tuple[int, int]:
    """Return the samples just before and after an interval, or its own end where the segment has none."""
    segment = samples.recorded.segment
    before, after = max(start - 1, 0), min(end, len(samples) - 1)
    return (
        before if segment[before] == segment[start] else start,
        after if segment[after] == segment[end - 1] else end - 1,
    )
