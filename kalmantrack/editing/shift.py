"""Move every timestamp of a recording."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from kalmantrack.editing.edits import parse_shift
from kalmantrack.errors import OptionError
from kalmantrack.formats.edit import shift_document
from kalmantrack.metrics.steps import Estimation
from kalmantrack.metrics.totals import TrackTotals
from kalmantrack.timeline import Samples
from kalmantrack.track.time_shift import ROLLOVER, TimeShift
from kalmantrack.track.timestamps import count_rollovers
lazy from kalmantrack.editing import tables

UNSET_CLOCK_WARNING = "times count from"  # in each reader's warning, which a shift outdates


def shift_estimation(estimation: Estimation, text: str) -> Estimation:
    """Return `estimation` on another clock. No duration changes, so every estimate stays valid."""
    track, samples = estimation.track, estimation.samples
    shift = _resolve_shift(samples, text)
    shifted = replace(
        track,
        columns=replace(track.columns, time=shift.apply(track.columns.time)),
        warnings=tuple(warning for warning in track.warnings if UNSET_CLOCK_WARNING not in warning),
        join_times=tuple(shift.apply(np.array(track.join_times, dtype="M8[us]"))),
        pauses=tuple(
            (stop, start) for stop, start in (shift.apply(np.array(pause)) for pause in track.pauses)
        ),
    )
    if track.extra_columns or track.row_labels is not None:
        shifted = tables.shift_other_times(shifted, shift)
    if track.document is not None:
        shifted = replace(shifted, document=shift_document(track, shift, TrackTotals(track, samples)))
    recorded = replace(samples.recorded, time=shifted.columns.time[samples.order.rows])
    return replace(estimation, track=shifted, samples=replace(samples, recorded=recorded))


def _resolve_shift(samples: Samples, text: str) -> TimeShift:
    times = samples.recorded.time[~np.isnan(samples.elapsed_s)]
    if not len(times):
        raise OptionError("the track has no times to shift; omit the time shift")
    period = count_rollovers(times)
    target = parse_shift(text)
    if not isinstance(target, timedelta):
        times = times - period * ROLLOVER
        start = times.min() if len(samples.order.track_boundaries) > 2 else times[0]
        offset = np.datetime64(round(target.timestamp()), "s") - start
        return TimeShift(offset, times.min(), times.max(), merges_rollovers=True)

    # A shift by about 1,024 weeks corrects a rollover, so it must not move the times that were right.
    offset = np.timedelta64(target)
    period_count = round(offset / ROLLOVER)
    if period_count:
        times = times - (period - (period.min() if period_count > 0 else period.max())) * ROLLOVER
    return TimeShift(offset, times.min(), times.max(), merges_rollovers=period_count != 0)
