"""The values that a file should store for its rows and its laps. This implements `track.totals.Totals`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, drop_nan, has_values
from kalmantrack.errors import WriteError
from kalmantrack.metrics import attribution
from kalmantrack.metrics.attribution import MIN_REPAIR_FRACTION
from kalmantrack.metrics.distance import compute_step_distances
from kalmantrack.metrics.motion import compute_step_ascents, measure_moving_steps
from kalmantrack.metrics.summaries import (
    ELEVATION_METRICS,
    summarize_positions,
    summarize_range,
    summarize_sensors,
)
from kalmantrack.timeline import Samples
from kalmantrack.track import Columns, SmoothedColumns, Status, Track
from kalmantrack.track.counters import compute_increments, find_resets
from kalmantrack.track.totals import POSITION_METRICS, Metric, Summary, TotalsPolicy

RECOMPUTED_METRICS = (
    Metric.DISTANCE,
    Metric.ASCENT,
    Metric.DESCENT,
    Metric.MAX_SPEED,
    Metric.MEAN_SPEED,
    *POSITION_METRICS,
    *ELEVATION_METRICS,
)
BOUNDS_METRICS = (Metric.MIN_LAT, Metric.MIN_LON, Metric.MAX_LAT, Metric.MAX_LON)
# A lap is consistent with its rows if their distances differ by less than this fraction plus these metres.
LAP_TOLERANCE_FRACTION = 0.05
LAP_TOLERANCE_M = 20.0
MIN_ELEVATION_CHANGE_M = 1.0  # for a repair to rewrite the elevation range


@dataclass(frozen=True, eq=False)
class TrackTotals:
    """`rows` are in file order, and an `index` is of samples. All results are lazy."""

    track: Track
    samples: Samples
    policy: TotalsPolicy = TotalsPolicy.KEEP
    is_on_lane: Mask | bool = False  # a lane measured the step into the sample, better than any device

    def __post_init__(self) -> None:
        if self._is_recomputing and not self._is_smoothed:
            raise WriteError("recompute_totals needs a smoothed track; smooth it first")

    @cached_property
    def has_changes(self) -> bool:
        if self._is_recomputing:
            return True
        if not self._is_repairing or not self._has_stored_values:
            return False
        has_new_rows = self._has_new_distance.any() or self._has_new_speed.any()
        return bool(has_new_rows or self._distance_repair_fraction or self._ascent_repair_fraction)

    @property
    def has_stale_bounds(self) -> bool:
        if self.policy is TotalsPolicy.KEEP or not self._is_smoothed or self.track.hidden_circles:
            return False
        recorded_extent = _measure_extent(self.samples.recorded)
        is_similar = np.allclose(recorded_extent, _measure_extent(self._columns), MIN_REPAIR_FRACTION, atol=0)
        return self.has_changes or not is_similar

    def compute_distances(self) -> Floats:
        if self._is_recomputing:
            distance_m = self._accumulate_between_resets(self._step_m)
        else:
            change_m = self._accumulate_between_resets(self._step_m - self._device_step_m)
            repaired_m = (self.samples.recorded.raw_distance_m + change_m).clip(0)
            distance_m = np.where(change_m != 0, repaired_m, np.nan)
        return distance_m[self.samples.order.inverse]

    def compute_speeds(self) -> Floats:
        return np.where(self._has_new_speed, self._columns.speed, np.nan)[self.samples.order.inverse]

    def compute_courses(self) -> Floats:
        return np.where(self._has_new_speed, self._columns.course, np.nan)[self.samples.order.inverse]

    def compute_changes(self, rows: Ints, stored: Summary) -> Summary:
        if self.policy is TotalsPolicy.KEEP or not self._is_smoothed or not len(rows):
            return {}
        index = self.to_samples(rows)
        computed = self.summarize_rows(rows)
        if self._is_repairing:
            changes = self._repair_summary(index, computed, stored)
        elif Metric.START_LAT in computed or self._device_step_m[index].any():
            changes = {metric: computed[metric] for metric in RECOMPUTED_METRICS if metric in computed}
        else:  # rows with neither positions nor distances, as in a pool, keep the device's values
            changes = {}

        if self.track.hidden_circles:  # a corner of the bounds may lie in one, although no row does
            changes = {metric: value for metric, value in changes.items() if metric not in BOUNDS_METRICS}
        if Metric.DISTANCE in changes and Metric.MEAN_SPEED in stored:
            stored_m = stored.get(Metric.DISTANCE, 0)
            timer_s = stored.get(Metric.TIMER_TIME) or computed[Metric.TIMER_TIME]
            if self._is_repairing and stored_m > 0:  # a device may exclude stops, so a repair only scales
                changes[Metric.MEAN_SPEED] = stored[Metric.MEAN_SPEED] * changes[Metric.DISTANCE] / stored_m
            elif timer_s > 0:
                changes[Metric.MEAN_SPEED] = changes[Metric.DISTANCE] / timer_s
        return changes

    def summarize_rows(self, rows: Ints) -> Summary:
        index = self.to_samples(rows)
        active = index[~self.samples.is_paused[index]]
        summary = self._sum_steps(index)
        timer_s = summary[Metric.TIMER_TIME]
        summary[Metric.MEAN_SPEED] = summary[Metric.DISTANCE] / timer_s if timer_s else 0.0
        if len(speed_mps := drop_nan(self._speed_mps[active])):
            summary[Metric.MAX_SPEED] = speed_mps.max()
        summary |= summarize_range(self._columns.ele[index], ELEVATION_METRICS)
        if Metric.MAX_ELEVATION not in summary:
            del summary[Metric.ASCENT], summary[Metric.DESCENT]
        return summary | summarize_sensors(self._columns, active) | summarize_positions(self._columns, index)

    def describe_repair(self) -> str | None:
        if not self._is_repairing or not self.has_changes:
            return None
        stored = {
            Metric.DISTANCE: self.track.device_distance_m or self._device_step_m.sum(),
            Metric.ASCENT: self.track.device_ascent_m or 0,
        }
        changes = self.compute_changes(np.arange(len(self.track.columns)), stored)
        repairs = [
            f"{metric.name.lower()} ({stored_m:,.0f} m to {changes[metric]:,.0f} m)"
            for metric, stored_m in stored.items()
            if metric in changes
        ]
        subject = " and ".join(repairs) or "speed"
        return f"mended the stored {subject}, which followed the faults; --keep-totals leaves it"

    def _repair_summary(self, index: Ints, computed: Summary, stored: Summary) -> Summary:
        changes = {}
        fractions = {
            Metric.DISTANCE: self._distance_repair_fraction,
            Metric.ASCENT: self._ascent_repair_fraction,
            Metric.DESCENT: self._ascent_repair_fraction,
        }
        for metric, fraction in fractions.items():
            if fraction and metric in stored and metric in computed:
                changes[metric] = stored[metric] + fraction * (computed[metric] - stored[metric])
        if self._has_new_distance[index].any() and Metric.DISTANCE in stored:
            device_m = self._device_step_m[index].sum()
            discrepancy_m = stored[Metric.DISTANCE] - device_m
            is_consistent = abs(discrepancy_m) < LAP_TOLERANCE_FRACTION * device_m + LAP_TOLERANCE_M
            changes[Metric.DISTANCE] = max(
                computed[Metric.DISTANCE] + (discrepancy_m if is_consistent else 0), 0
            )
        if self._is_max_speed_faulty(index, computed, stored):
            changes[Metric.MAX_SPEED] = computed[Metric.MAX_SPEED]
        if self.has_changes:
            elevation_change_m = np.abs(self._columns.ele[index] - self.samples.recorded.ele[index])
            metrics: tuple[Metric, ...] = POSITION_METRICS
            if (elevation_change_m > MIN_ELEVATION_CHANGE_M).any():
                metrics += ELEVATION_METRICS
            changes |= {metric: computed[metric] for metric in metrics if metric in computed}
        return changes

    def _is_max_speed_faulty(self, index: Ints, computed: Summary, stored: Summary) -> bool:
        stored_mps = stored.get(Metric.MAX_SPEED, np.nan)
        if not stored_mps > (1 + MIN_REPAIR_FRACTION) * computed.get(Metric.MAX_SPEED, np.nan):
            return False
        limit_mps = attribution.compute_speed_limit(np.fmax.reduce(self._columns.speed[index]))
        is_spike = self._is_rejected[index].any() and stored_mps > limit_mps
        return bool(is_spike or self._has_new_speed[index].any())

    def to_samples(self, rows: Ints) -> Ints:
        inverse = self.samples.order.inverse
        return rows if isinstance(inverse, slice) else np.unique(inverse[rows])

    def _sum_steps(self, index: Ints) -> Summary:
        return {metric: float(values[index].sum()) for metric, values in self.additive_steps.items()}

    def _accumulate_between_resets(self, step_m: Floats) -> Floats:
        total_m = np.cumsum(step_m)
        starts = np.r_[0, self._distance_resets]
        return total_m - np.repeat(total_m[starts], np.diff(starts, append=len(step_m)))

    @property
    def _is_smoothed(self) -> bool:
        return isinstance(self.track.columns, SmoothedColumns)

    @property
    def _is_repairing(self) -> bool:
        return self.policy is TotalsPolicy.REPAIR and self._is_smoothed

    @property
    def _is_recomputing(self) -> bool:
        return self.policy is TotalsPolicy.RECOMPUTE

    @property
    def _has_stored_values(self) -> bool:
        has_totals = self.track.device_distance_m is not None or self.track.device_ascent_m is not None
        return has_totals or self.samples.has_device_distance or has_values(self.samples.recorded.speed)

    @cached_property
    def _columns(self) -> Columns:
        """The track's columns, smoothed if it is, in chronological order."""
        return self.track.columns.select(self.samples.order.rows)

    @cached_property
    def _is_rejected(self) -> Mask:
        assert isinstance(self._columns, SmoothedColumns)
        is_rejected: Mask = self._columns.status == Status.REJECTED.value
        return is_rejected

    @cached_property
    def _raw_step_m(self) -> Floats:
        return compute_step_distances(self.samples, self.samples.recorded.lat, self.samples.recorded.lon)

    @cached_property
    def _path_step_m(self) -> Floats:
        """The step distances along the track's positions, smoothed or not."""
        if isinstance(self._columns, SmoothedColumns):
            return np.diff(self._columns.distance_m, prepend=0).clip(0)
        return self._raw_step_m

    @cached_property
    def _device_step_m(self) -> Floats:
        return compute_increments(self.samples.recorded.raw_distance_m)

    @cached_property
    def _distance_resets(self) -> Ints:
        return find_resets(self.samples.recorded.raw_distance_m)

    @cached_property
    def _has_new_distance(self) -> Mask:
        if self._is_repairing and self._device_step_m.any():
            return self.is_on_lane | attribution.mark_faulty_distances(
                self.samples, self._device_step_m, self._raw_step_m, self._path_step_m
            )
        return np.full(len(self.samples), self._is_recomputing)

    @cached_property
    def _has_new_speed(self) -> Mask:
        recorded_mps = self.samples.recorded.speed
        if not self._is_repairing or not has_values(recorded_mps):
            return self._has_new_distance
        is_faulty = attribution.mark_faulty_speeds(self.samples, self._columns.speed, self._is_rejected)
        valid_max_mps = np.fmax.reduce(recorded_mps[~is_faulty], initial=0)
        lowers_maximum = np.nanmax(recorded_mps) > (1 + MIN_REPAIR_FRACTION) * valid_max_mps
        if lowers_maximum or self._has_new_distance.any():
            return self._has_new_distance | is_faulty
        return self._has_new_distance

    @cached_property
    def _step_m(self) -> Floats:
        """The step distances that the output stores."""
        path_step_m = self._path_step_m.copy()
        path_step_m[self._distance_resets] = 0  # such a step belongs to neither leg
        if not self._device_step_m.any():
            return path_step_m
        return np.where(self._has_new_distance, path_step_m, self._device_step_m)

    @cached_property
    def _speed_mps(self) -> Floats:
        """The speeds that the output stores, or the smoothed ones if it stores none."""
        smoothed_mps, recorded_mps = self._columns.speed, self.samples.recorded.speed
        if not has_values(recorded_mps):
            return smoothed_mps
        return np.where(self._has_new_speed & ~np.isnan(smoothed_mps), smoothed_mps, recorded_mps)

    @cached_property
    def _distance_repair_fraction(self) -> float:
        """For a file that stores a total distance, but none in its rows."""
        stored_m = self.track.device_distance_m
        if not self._is_repairing or stored_m is None or self._device_step_m.any():
            return 0.0
        return attribution.compute_repair_fraction(stored_m, self._raw_step_m.sum(), self._path_step_m.sum())

    @cached_property
    def _ascent_repair_fraction(self) -> float:
        stored_m = self.track.device_ascent_m
        if not self._is_repairing or stored_m is None:
            return 0.0
        raw_m = compute_step_ascents(self.samples.recorded.ele, self.samples.active_interval).sum()
        smoothed_m = self.additive_steps[Metric.ASCENT].sum()
        return attribution.compute_repair_fraction(stored_m, raw_m, smoothed_m, bool(self.track.barometer))

    @cached_property
    def additive_steps(self) -> dict[Metric, Floats]:
        samples, elevation_m = self.samples, self._columns.ele
        dt_s = np.fmax(samples.dt_s, 0)
        return {
            Metric.DISTANCE: self._step_m,
            Metric.ASCENT: compute_step_ascents(elevation_m, samples.active_interval),
            Metric.DESCENT: compute_step_ascents(-elevation_m, samples.active_interval),
            Metric.ELAPSED_TIME: dt_s,
            Metric.TIMER_TIME: dt_s * samples.is_timer_running,
            Metric.MOVING_TIME: measure_moving_steps(samples.elapsed_s, self._step_m)[0],
        }


def _measure_extent(columns: Columns) -> list[float]:
    """Return the size of the bounding box in degrees of latitude and longitude."""
    return [np.fmax.reduce(degrees) - np.fmin.reduce(degrees) for degrees in (columns.lat, columns.lon)]
