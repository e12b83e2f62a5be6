"""The statistics of each part of a track: a multisport leg, a GPX track or a track in a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypedDict, cast

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, get_previous, sum_by_group
from kalmantrack.estimation.trajectory import Trajectory
from kalmantrack.metrics.motion import compute_step_ascents, mark_reacquisitions, measure_moving_steps
from kalmantrack.metrics.steps import Estimation
from kalmantrack.track.track import PartLabel

DECIMALS = 3
MIN_MOVING_TIME_S = 1.0  # less comes from a stuck clock, and gives no average speed
# A top speed needs a radius within this multiple of the typical one, or within this much travel.
MAX_RADIUS_RATIO, MAX_RADIUS_S = 2.0, 8.0


class PartStats(TypedDict):
    """The main statistics of one leg, GPX track or id."""

    name: str | None
    sport: str | None
    start_time: str | None
    points: int
    raw_distance_m: float | None
    smoothed_distance_m: float | None
    smoothed_ascent_m: float | None
    smoothed_descent_m: float | None
    elapsed_time_s: float | None
    moving_time_s: float | None
    average_speed_mps: float | None
    top_speed_mps: float | None


@dataclass(frozen=True, eq=False)
class PartTotals:
    """One element per part, or NaN where it is undefined. A table may have thousands of parts."""

    start_times: list[str | None]
    row_count: Ints
    raw_distance_m: Floats
    distance_m: Floats
    moving_distance_m: Floats
    average_speed_mps: Floats
    ascent_m: Floats
    descent_m: Floats
    elapsed_time_s: Floats
    moving_time_s: Floats
    top_speed_mps: Floats

    @classmethod
    def from_estimation(cls, estimation: Estimation, part_count: int) -> Self:
        samples, trajectory, steps = estimation.samples, estimation.trajectory, estimation.steps
        parts = _PartReducer(samples.part_index, part_count)
        time_s = samples.elapsed_s
        descent_m = compute_step_ascents(-trajectory.elevation_m, samples.active_interval)
        # A leg starts where the previous one ends, unless a pause lies between.
        step_start_s = np.where(samples.follows_pause, time_s, np.fmin(time_s, get_previous(time_s)))
        counts_for_speed = trajectory.is_estimated & ~samples.is_paused & ~mark_reacquisitions(samples)
        counts_for_speed &= ~_mark_uncertain_speeds(trajectory, samples.part_index, parts)
        step_time_s, step_distance_m = measure_moving_steps(time_s, steps.distance_m)
        moving_time_s, moving_distance_m = parts.sum_if_known(step_time_s, time_s), parts.sum(step_distance_m)
        average_speed_mps = moving_distance_m / np.where(
            moving_time_s >= MIN_MOVING_TIME_S, moving_time_s, np.nan
        )
        top_speed_mps = parts.max(np.where(counts_for_speed, trajectory.speed_mps, np.nan))

        timestamps = samples.recorded.time
        first_timed = parts.min(np.where(np.isnan(time_s), np.nan, np.arange(len(samples))))
        start_texts = np.datetime_as_string(timestamps[np.nan_to_num(first_timed).astype(int)], "s")
        return cls(
            start_times=[
                f"{text}Z" if index >= 0 else None
                for text, index in zip(start_texts, first_timed, strict=True)
            ],
            row_count=np.bincount(estimation.track.part_index, minlength=part_count),
            raw_distance_m=parts.sum(steps.raw_distance_m),
            distance_m=parts.sum(steps.distance_m),
            moving_distance_m=moving_distance_m,
            average_speed_mps=average_speed_mps,
            ascent_m=parts.sum_if_known(steps.ascent_m, trajectory.elevation_m),
            descent_m=parts.sum_if_known(descent_m, trajectory.elevation_m),
            # A clock that steps backward hides time that did pass.
            elapsed_time_s=np.fmax(parts.max(time_s) - parts.min(step_start_s), moving_time_s),
            moving_time_s=moving_time_s,
            # The speed at each fix may be below the mean speed between them.
            top_speed_mps=np.where(average_speed_mps > top_speed_mps, average_speed_mps, top_speed_mps),
        )

    def to_stats(self, labels: Sequence[PartLabel]) -> list[PartStats]:
        columns: dict[str, list[Any]] = {
            "name": [label.name for label in labels],
            "sport": [label.sport for label in labels],
            "start_time": self.start_times,
            "points": self.row_count.tolist(),
            "raw_distance_m": to_json_numbers(self.raw_distance_m),
            "smoothed_distance_m": to_json_numbers(self.distance_m),
            "smoothed_ascent_m": to_json_numbers(self.ascent_m),
            "smoothed_descent_m": to_json_numbers(self.descent_m),
            "elapsed_time_s": to_json_numbers(self.elapsed_time_s),
            "moving_time_s": to_json_numbers(self.moving_time_s),
            "average_speed_mps": to_json_numbers(self.average_speed_mps),
            "top_speed_mps": to_json_numbers(self.top_speed_mps),
        }
        rows = zip(*columns.values(), strict=True)
        return cast(list[PartStats], [dict(zip(columns, row, strict=True)) for row in rows])


def _mark_uncertain_speeds(trajectory: Trajectory, part_index: Ints, parts: _PartReducer) -> Mask:
    """Mark the samples whose radius is large both for their part and beside the distance that they cover."""
    log_radius = np.log(trajectory.radius95_m)
    sample_count = parts.sum(trajectory.is_estimated.astype(float))
    typical_m = np.exp(parts.sum(np.nan_to_num(log_radius)) / np.maximum(sample_count, 1))
    limit_m = np.maximum(MAX_RADIUS_RATIO * typical_m[part_index], MAX_RADIUS_S * trajectory.speed_mps)
    return np.asarray(trajectory.radius95_m > limit_m)


def to_json_numbers(values: Floats, decimals: int = DECIMALS) -> list[float | None]:
    """Return `values` rounded, with None for any that is not finite."""
    return [value if math.isfinite(value) else None for value in values.round(decimals).tolist()]


class _PartReducer:
    """Reduces per-sample values by part. A part is one run, unless its rows were stored among another's."""

    def __init__(self, part_index: Ints, part_count: int) -> None:
        self.run_starts = np.flatnonzero(np.diff(part_index, prepend=-1))
        self.run_parts = part_index[self.run_starts]
        self.part_count = part_count

    def sum(self, values: Floats) -> Floats:
        return sum_by_group(self.run_parts, np.add.reduceat(values, self.run_starts), self.part_count)

    def sum_if_known(self, values: Floats, source: Floats) -> Floats:
        """Like `sum`, but NaN for a part in which `source` is all NaN."""
        return np.where(np.isnan(self.max(source)), np.nan, self.sum(values))

    def max(self, values: Floats) -> Floats:
        maximum = np.full(self.part_count, np.nan)
        np.fmax.at(maximum, self.run_parts, np.fmax.reduceat(values, self.run_starts))
        return maximum

    def min(self, values: Floats) -> Floats:
        return -self.max(-values)
