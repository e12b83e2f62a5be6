"""Fill an outage along a reference that enters and leaves it, if that reference's length fits the time."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import Floats, Ints, compute_median
from kalmantrack.estimation.references import parameters
from kalmantrack.estimation.references.drift import DriftEstimate, SmoothedPath
from kalmantrack.estimation.references.index import ReferenceIndex
from kalmantrack.estimation.trajectory import RADIUS95_SIGMAS, Trajectory
from kalmantrack.timeline import Clock, Samples
from kalmantrack.track import Status, geodesy

MIN_OUTAGE_STEPS = 4  # median steps


class Bridge(NamedTuple):
    """A part of one reference that spans an outage. The best fit sorts first."""

    length_log_ratio: float
    path: int
    start_distance_m: float  # along the reference
    end_distance_m: float
    error_m: float


@dataclass(frozen=True, eq=False)
class OutageBridger:
    """Bridges the outages of one track. `before` and `after` index `clock`, at the fixes around an outage."""

    trajectory: Trajectory
    samples: Samples
    clock: Clock
    path: SmoothedPath
    drift: DriftEstimate
    references: ReferenceIndex

    def bridge_outages(self) -> None:
        """Rewrite the trajectory in place, in each outage that a reference fits."""
        clock, trajectory = self.clock, self.trajectory
        is_discarded = trajectory.status[clock.sample_index] == Status.REJECTED
        fixes = np.flatnonzero(clock.has_fix & ~is_discarded)
        dt_s = np.diff(clock.time_s[fixes])
        outages = np.flatnonzero(dt_s > max(parameters.MIN_OUTAGE_S, MIN_OUTAGE_STEPS * compute_median(dt_s)))
        for before, after in zip(fixes[outages].tolist(), fixes[outages + 1].tolist(), strict=True):
            if clock.is_start[before + 1 : after + 1].any():
                continue
            bridge = min(self._list_bridges(before, after), default=None)
            if bridge is not None and not bridge.length_log_ratio > parameters.MAX_BRIDGE_LOG_RATIO:
                self._apply_bridge(before, after, bridge)

    @cached_property
    def _path_index(self) -> Ints:
        return np.cumsum(self.clock.is_estimable) - 1

    @cached_property
    def _match_distance_m(self) -> Floats:
        return self.drift.matches.interpolate(self.references.distance_m)

    def _list_bridges(self, before: int, after: int) -> list[Bridge]:
        matches, knot_index = self.drift.matches, self.drift.knot_index
        ends = self._path_index[[before, after]]
        knots_before = np.searchsorted(knot_index, ends[0], "right") - 1 - matches.knot
        knots_after = matches.knot - np.searchsorted(knot_index, ends[1])
        entering = np.flatnonzero((knots_before >= 0) & (knots_before < parameters.OUTAGE_SEARCH_KNOTS))
        leaving = np.flatnonzero((knots_after >= 0) & (knots_after < parameters.OUTAGE_SEARCH_KNOTS))
        # Each reference's match that is closest to the outage, on each side.
        entry_by_path = {int(matches.path[match]): match for match in entering}
        exit_by_path = {int(matches.path[match]): match for match in leaving[::-1]}
        paths = sorted(entry_by_path.keys() & exit_by_path.keys())
        if not paths:
            return []

        expected_m = self._estimate_length(before, after)
        bridges = []
        for path in paths:
            pair = [entry_by_path[path], exit_by_path[path]]
            match_distance_m = self._match_distance_m[pair]
            direction = np.sign(match_distance_m[1] - match_distance_m[0])
            knot_to_end_m = self.path.distance_m[ends] - self.path.distance_m[knot_index[matches.knot[pair]]]
            start_m, end_m = match_distance_m + direction * knot_to_end_m
            vertices = matches.vertex[pair]
            error_m = self.references.error_m[vertices.min() : vertices.max() + 1].max()
            if direction * (end_m - start_m) > 0 and error_m < parameters.MAX_BRIDGE_ERROR_M:
                log_ratio = abs(np.log(abs(end_m - start_m) / expected_m))
                bridges.append(Bridge(log_ratio, path, start_m, end_m, error_m))
        return bridges

    def _estimate_length(self, before: int, after: int) -> float:
        """Return the outage's length as the device measured it, or else from the speed around it."""
        index, time_s = self.clock.sample_index, self.clock.time_s
        device_distance_m = self.samples.recorded.raw_distance_m
        measured_m = float(device_distance_m[index[after]] - device_distance_m[index[before]])
        if measured_m > 0:
            return measured_m
        is_just_before = (time_s > time_s[before] - parameters.SPEED_WINDOW_S) & (time_s <= time_s[before])
        is_just_after = (time_s >= time_s[after]) & (time_s < time_s[after] + parameters.SPEED_WINDOW_S)
        speed_mps = np.nanmean(self.trajectory.speed_mps[index[is_just_before | is_just_after]])
        return float(speed_mps * (time_s[after] - time_s[before])) + 1e-9

    def _apply_bridge(self, before: int, after: int, bridge: Bridge) -> None:
        trajectory, reference = self.trajectory, self.references.paths[bridge.path]
        assert trajectory.is_on_reference is not None
        index = self.clock.sample_index[before : after + 1]
        ends, inside = index[[0, -1]], index[1:-1]
        time_s = self.clock.time_s[before : after + 1]
        duration_s = time_s[-1] - time_s[0]
        progress = (time_s - time_s[0]) / duration_s
        signed_length_m = bridge.end_distance_m - bridge.start_distance_m
        length_m = abs(signed_length_m)

        distance_m = bridge.start_distance_m + progress * signed_length_m
        position = np.interp(distance_m, reference.distance_m, reference.position)
        end_offsets = geodesy.to_mercator(trajectory.lat[ends], trajectory.lon[ends]) - position[[0, -1]]
        position += end_offsets[0] + progress * (end_offsets[1] - end_offsets[0])
        trajectory.lat[inside], trajectory.lon[inside] = geodesy.from_mercator(position[1:-1])
        trajectory.speed_mps[inside] = length_m / duration_s
        trajectory.course_deg[inside] = (90 - np.angle(position[2:] - position[:-2], deg=True)) % 360

        # The path is known, but not the speed along it.
        along_error_m = parameters.MAX_BRIDGE_LOG_RATIO * length_m * (progress * (1 - progress))[1:-1]
        bridge_radius_m = np.hypot(RADIUS95_SIGMAS * bridge.error_m, along_error_m)
        trajectory.radius95_m[inside] = bridge_radius_m + trajectory.radius95_m[index[0]] / 2
        trajectory.status[inside] = np.where(
            self.clock.has_fix[before + 1 : after], Status.REJECTED, Status.FILLED
        )
        trajectory.is_on_reference[index] = True
        trajectory.reference_step_m[index[1:]] = np.diff(progress) * length_m
