"""The per-sample quantities that statistics and findings are computed from, and the smoothed columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kalmantrack.arrays import Floats, Mask, mark_changes
from kalmantrack.estimation.trajectory import Trajectory
from kalmantrack.metrics.distance import compute_step_distances
from kalmantrack.metrics.motion import compute_step_ascents
from kalmantrack.options import Options
from kalmantrack.timeline import Samples
from kalmantrack.track import Columns, SmoothedColumns, Status, Track


@dataclass(frozen=True, eq=False)
class Steps:
    """One element per sample. Distance and ascent are those of the step into it, smoothed and as recorded."""

    distance_m: Floats
    raw_distance_m: Floats
    ascent_m: Floats
    raw_ascent_m: Floats
    cumulative_distance_m: Floats  # from the start of the sample's track
    is_blind: Mask  # the receiver had no fix, or repeated a stale one

    @classmethod
    def from_trajectory(cls, samples: Samples, trajectory: Trajectory) -> Self:
        recorded = samples.recorded
        is_repeated = ~mark_changes(recorded.lat) & ~mark_changes(recorded.lon)
        is_blind = ~recorded.has_fix | (is_repeated & trajectory.has_status(Status.REJECTED))
        distance_m = compute_step_distances(samples, trajectory.lat, trajectory.lon, is_blind)
        is_measured = (trajectory.reference_step_m > 0) & ~(samples.follows_pause | samples.is_paused)
        distance_m = np.where(is_measured, trajectory.reference_step_m, distance_m)
        distance_m[trajectory.break_m > 0] = 0

        boundaries = samples.order.track_boundaries
        total_m = np.cumsum(distance_m)
        track_start_m = (total_m - distance_m)[boundaries[:-1]]
        return cls(
            distance_m=distance_m,
            raw_distance_m=compute_step_distances(samples, recorded.lat, recorded.lon),
            ascent_m=compute_step_ascents(trajectory.elevation_m, samples.active_interval),
            raw_ascent_m=compute_step_ascents(recorded.ele, samples.active_interval),
            cumulative_distance_m=total_m - np.repeat(track_start_m, np.diff(boundaries)),
            is_blind=is_blind,
        )


@dataclass(frozen=True, eq=False)
class Estimation:
    """A recorded track with everything that was estimated for it: the input to statistics and findings.

    `is_hidden` marks the rows whose positions a privacy zone has taken from `track`, if there is a zone.
    """

    track: Track
    samples: Samples
    trajectory: Trajectory
    steps: Steps
    options: Options
    is_hidden: Mask | None = None


def build_smoothed_columns(
    recorded: Columns, samples: Samples, trajectory: Trajectory, steps: Steps
) -> SmoothedColumns:
    """Return the `recorded` columns, in file order, with the estimates beside them."""
    sample = samples.order.inverse
    # A duplicate row shares its sample's estimate, unless only one of the two recorded an elevation.
    differs_from_sample = np.isnan(recorded.ele) != np.isnan(samples.recorded.ele[sample])
    estimates = {
        "lat": trajectory.lat[sample],
        "lon": trajectory.lon[sample],
        "ele": np.where(differs_from_sample, recorded.ele, trajectory.elevation_m[sample]),
        "speed": trajectory.speed_mps[sample],
        "course": trajectory.course_deg[sample],
    }
    return SmoothedColumns(
        **(vars(recorded) | estimates),
        raw_lat=recorded.lat,
        raw_lon=recorded.lon,
        raw_ele=recorded.ele,
        raw_speed=recorded.speed,
        raw_course=recorded.course,
        distance_m=steps.cumulative_distance_m[sample],
        residual_m=trajectory.residual_m[sample],
        radius95_m=trajectory.radius95_m[sample],
        status=trajectory.status[sample],
    )
