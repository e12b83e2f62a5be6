"""`Samples`: a track's recorded values in chronological order, as they are estimated and measured."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, get_previous, has_values, mark_changes
from kalmantrack.timeline.clock import Clock, build_clock
from kalmantrack.timeline.gaps import find_breaks, mark_declared_pauses, mark_independent_pauses
from kalmantrack.timeline.order import Order, find_order
from kalmantrack.timeline.retiming import merge_interleaved_clocks
from kalmantrack.track import Columns, Track
from kalmantrack.track.counters import is_cumulative
from kalmantrack.track.timestamps import compute_elapsed_time


@dataclass(frozen=True, eq=False)
class Samples:
    """Arrays with one element per sample, in the chronological order that `order` defines.

    Attributes:
        order: The mapping to and from the track's rows.
        recorded: The recorded columns. `segment` increases at each pause and each long gap.
        elapsed_s: Seconds since the first timestamp of the sample's track; NaN if missing or an outlier.
        follows_gap: The step into the sample is unusually long in time.
        follows_pause: The step into the sample adds neither distance nor moving time.
        follows_declared_pause: The file states that pause, or a table's next track starts.
        is_paused: The sample was recorded while the timer was stopped.
        part_index: The index of the sample's table track or leg.
        clock: The times that the filter uses.
    """

    order: Order
    recorded: Columns
    elapsed_s: Floats
    follows_gap: Mask
    follows_pause: Mask
    follows_declared_pause: Mask
    is_paused: Mask
    part_index: Ints
    clock: Clock

    @classmethod
    def from_track(cls, track: Track, interval_s: float | None = None) -> Self:
        """Build the samples of `track`. `interval_s` is the step between rows that have no usable time."""
        recorded = track.columns.get_recorded()
        order = find_order(recorded, track.part_index if track.ids else None)
        recorded = recorded.select(order.rows)
        tracks = order.track_slices
        elapsed_s = np.concatenate(
            [merge_interleaved_clocks(compute_elapsed_time(recorded.time[samples])) for samples in tracks]
        )

        if not is_cumulative(recorded.raw_distance_m):
            recorded = replace(recorded, raw_distance_m=np.full(len(recorded), np.nan))

        if track.gap_segments is None:
            is_declared = mark_declared_pauses(recorded, elapsed_s, tracks, order.is_sorted)
        else:
            is_declared = mark_changes(recorded.segment) & ~np.isin(
                recorded.segment, list(track.gap_segments)
            )
            is_declared[order.track_boundaries[1:-1]] = True
        boundaries = order.track_boundaries
        if track.join_times:  # each device has its own usual step and noise, like a table's tracks
            is_joined = is_declared & np.isin(recorded.time, np.array(track.join_times))
            boundaries = np.union1d(boundaries, np.flatnonzero(is_joined))
        breaks = find_breaks(recorded, elapsed_s, is_declared, boundaries)
        if track.gap_segments is None:
            recorded = replace(recorded, segment=np.cumsum(breaks.is_segment_start))

        is_start = is_declared | mark_independent_pauses(breaks)
        # The times of a planned course, if it has any, were computed rather than measured.
        measured_s = np.full(len(elapsed_s), np.nan) if track.is_planned else elapsed_s
        return cls(
            order=order,
            recorded=recorded,
            elapsed_s=elapsed_s,
            follows_gap=breaks.is_gap,
            follows_pause=breaks.is_pause,
            follows_declared_pause=is_declared,
            is_paused=recorded.paused > 0,
            part_index=track.part_index[order.rows],
            clock=build_clock(recorded, measured_s, is_start, breaks.is_pause, boundaries, interval_s),
        )

    def __len__(self) -> int:
        return len(self.elapsed_s)

    @cached_property
    def has_device_distance(self) -> bool:
        return has_values(self.recorded.raw_distance_m)

    @cached_property
    def dt_s(self) -> Floats:
        """The duration of the step into each sample. It may be negative or NaN."""
        return self.elapsed_s - get_previous(self.elapsed_s)

    @cached_property
    def is_segment_start(self) -> Mask:
        """Whether each sample is the first of a segment other than the track's first."""
        return mark_changes(self.recorded.segment)

    @cached_property
    def is_timer_running(self) -> Mask:
        """Whether the device's timer ran during the step into each sample."""
        return ~self.follows_declared_pause & ~self.is_paused

    @cached_property
    def active_interval(self) -> Ints:
        """A number for each sample that changes at each pause and at each paused sample."""
        return np.cumsum(self.follows_pause | self.is_paused)


def store_segments(track: Track, samples: Samples) -> Track:
    """Return `track` with the segment numbers and gap segments of its `samples`."""
    segment = samples.recorded.segment
    return replace(
        track,
        columns=replace(track.columns, segment=segment[samples.order.inverse]),
        gap_segments=frozenset(segment[samples.is_segment_start & ~samples.follows_declared_pause].tolist()),
        travelled_segments=frozenset(segment[samples.is_segment_start & ~samples.follows_pause].tolist()),
    )


def assign_segments(track: Track) -> Track:
    """Return a reader's `track` with its final segment numbers, for a caller that needs no `Samples`."""
    return store_segments(track, Samples.from_track(track))
