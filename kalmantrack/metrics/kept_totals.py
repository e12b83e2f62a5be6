"""The totals of the rows that an edit keeps. This implements `track.selection.KeptTotals`.

A device's sums come from filters and sensors that we cannot reproduce. So they are apportioned rather than
recomputed: removing rows never raises one, and the parts of a split add up to the whole.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import Floats, Ints, drop_nan
from kalmantrack.metrics.motion import compute_step_ascents
from kalmantrack.metrics.steps import Estimation, build_smoothed_columns
from kalmantrack.metrics.totals import TrackTotals
from kalmantrack.track.counters import compute_increments
from kalmantrack.track.selection import RowSelection
from kalmantrack.track.totals import ADDITIVE_METRICS, Metric, Summary


class Basis(NamedTuple):
    """A quantity in the step into each sample, before and after the edit."""

    whole: Floats
    kept: Floats


@dataclass(frozen=True, eq=False)
class SelectionTotals:
    estimation: Estimation
    selection: RowSelection

    @cached_property
    def unedited(self) -> TrackTotals:
        """The totals of all rows, apart from any hidden positions."""
        track, samples = self.estimation.track, self.estimation.samples
        columns = build_smoothed_columns(
            track.columns, samples, self.estimation.trajectory, self.estimation.steps
        )
        return TrackTotals(replace(track, columns=columns.hide_positions(self.selection.is_hidden)), samples)

    def summarize_rows(self, rows: Ints, stored: Summary) -> Summary:
        kept_rows = rows[self.selection.is_kept[rows]]
        summary = self.unedited.summarize_rows(kept_rows)
        index = self.unedited.to_samples(rows)
        for metric in ADDITIVE_METRICS:
            if metric in stored:
                summary[metric] = stored[metric] * self._compute_fraction(index, metric, stored[metric])
            elif metric in summary:
                summary[metric] = float(self._bases[metric][0].kept[index].sum())
        time_s = drop_nan(self.estimation.samples.elapsed_s[self.unedited.to_samples(kept_rows)])
        summary[Metric.ELAPSED_TIME] = float(np.ptp(time_s)) if len(time_s) else 0.0
        summary[Metric.MEAN_SPEED] = summary[Metric.DISTANCE] / max(summary[Metric.TIMER_TIME], 1)
        if Metric.MAX_SPEED in summary and stored.get(Metric.MAX_SPEED):
            summary[Metric.MAX_SPEED] = min(summary[Metric.MAX_SPEED], stored[Metric.MAX_SPEED])
        return summary

    def compute_fraction(self, rows: Ints, metric: Metric) -> float:
        return self._compute_fraction(self.unedited.to_samples(rows), metric, 0)

    def _compute_fraction(self, index: Ints, metric: Metric, stored: float) -> float:
        """Use the basis whose sum is nearest to `stored`, since the device may have counted the faults."""
        row_count = Basis(np.ones(len(self._is_step_kept)), self._is_step_kept)
        for bases in (self._bases[metric], self._bases[Metric.TIMER_TIME], [row_count]):
            whole, kept = min(
                ((basis.whole[index].sum(), basis.kept[index].sum()) for basis in bases),
                key=lambda sums: abs(sums[0] - stored),
            )
            if whole > 0:
                return float(min(kept / whole, 1))
        return 0.0

    @cached_property
    def _is_step_kept(self) -> Floats:
        return self.selection.is_step_kept[self.estimation.samples.order.rows].astype(float)

    @cached_property
    def _bases(self) -> dict[Metric, list[Basis]]:
        samples, steps, smoothed = (
            self.estimation.samples,
            self.estimation.steps,
            self.unedited.additive_steps,
        )
        recorded, timer_s = samples.recorded, smoothed[Metric.TIMER_TIME]
        raw_descent_m = compute_step_ascents(-recorded.ele, samples.active_interval)
        quantities = {
            Metric.DISTANCE: [steps.distance_m, steps.raw_distance_m],
            Metric.ASCENT: [steps.ascent_m, steps.raw_ascent_m],
            Metric.DESCENT: [smoothed[Metric.DESCENT], raw_descent_m],
            Metric.TIMER_TIME: [timer_s],
            Metric.MOVING_TIME: [smoothed[Metric.MOVING_TIME]],
            Metric.CYCLES: [np.nan_to_num(recorded.cadence) * timer_s],
            Metric.WORK: [np.nan_to_num(recorded.power) * timer_s],
        }
        bases = {
            metric: [Basis(values, values * self._is_step_kept) for values in candidates]
            for metric, candidates in quantities.items()
        }
        device_m = compute_increments(recorded.raw_distance_m)
        if device_m.any():
            rows = samples.order.rows
            kept_m = (recorded.raw_distance_m - self.selection.removed_distance_m[rows]).clip(0)
            kept_m[~self.selection.is_kept[rows]] = np.nan
            bases[Metric.DISTANCE] = [Basis(device_m, compute_increments(kept_m))]
        return bases
