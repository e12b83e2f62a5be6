"""The estimator's output, in degrees and SI units."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, RowArrays, Vectors
from kalmantrack.estimation.measurements import NoiseLevels
from kalmantrack.track import Columns, Status

# The radius, in standard deviations, that holds 95% of an isotropic two-dimensional normal error.
RADIUS95_SIGMAS = math.sqrt(-2 * math.log(0.05))


@dataclass(frozen=True, eq=False)
class ReferenceLines(RowArrays):
    """The parts of the references that a track followed, for plotting."""

    position: Vectors  # in Web Mercator, with NaN between lines
    sample_index: Ints  # the sample that each point lies beside


NO_REFERENCE_LINES = ReferenceLines(np.empty(0, dtype=complex), np.empty(0, dtype=int))


@dataclass(frozen=True, eq=False, kw_only=True)
class Trajectory(RowArrays):
    """The estimates, with one element for each of a track's `Samples`.

    A sample without an estimate keeps its recorded values, and has a `radius95_m` of NaN.
    """

    lat: Floats
    lon: Floats
    elevation_m: Floats
    speed_mps: Floats
    course_deg: Floats
    radius95_m: Floats
    status: Ints  # `Status` values
    innovation: Vectors  # of the fix, in standard deviations
    residual_m: Floats  # from the recorded fix to the estimate
    is_unsupported: Mask  # the model contradicted credible fixes, so these keep their recorded positions
    break_m: Floats  # the size of an impossible step into the sample that was left in place, or 0
    elevation_dropout_m: Floats  # the correction to the elevation where it is far beyond the noise, or 0
    reference_step_m: Floats  # the length of the step into the sample along a lane or an outage's reference
    reference_elevation_m: Floats  # from the references' barometers
    is_on_oval: Mask  # the sample is part of a lap of a running track
    is_on_terrain: Mask | None  # the terrain model has an elevation here; None without a terrain model
    is_on_reference: Mask | None  # the sample follows a reference; None without references
    barometer: bool | None
    noise_levels: NoiseLevels
    reference_lines: ReferenceLines

    @classmethod
    def from_recorded(
        cls, recorded: Columns, barometer: bool | None, *, has_terrain: bool, has_references: bool
    ) -> Self:
        """Return a trajectory without estimates, whose arrays the estimator then fills in."""
        count = len(recorded)
        return cls(
            lat=recorded.lat.copy(),
            lon=recorded.lon.copy(),
            elevation_m=recorded.ele.copy(),
            speed_mps=recorded.speed.copy(),
            course_deg=recorded.course.copy(),
            radius95_m=np.full(count, np.nan),
            status=np.where(np.isnan(recorded.lat), Status.MISSING, Status.OK),
            innovation=np.full(count, np.nan, dtype=complex),
            residual_m=np.full(count, np.nan),
            is_unsupported=np.zeros(count, dtype=bool),
            break_m=np.zeros(count),
            elevation_dropout_m=np.zeros(count),
            reference_step_m=np.zeros(count),
            reference_elevation_m=np.full(count, np.nan),
            is_on_oval=np.zeros(count, dtype=bool),
            is_on_terrain=np.zeros(count, dtype=bool) if has_terrain else None,
            is_on_reference=np.zeros(count, dtype=bool) if has_references else None,
            barometer=barometer,
            noise_levels=NoiseLevels(),
            reference_lines=NO_REFERENCE_LINES,
        )

    @property
    def is_estimated(self) -> Mask:
        return ~np.isnan(self.radius95_m)

    def has_status(self, status: Status) -> Mask:
        matches: Mask = self.status == status.value
        return matches

    def crop(self, sample_index: Ints, cut_ends: Ints) -> Self:
        """Return the samples at `sample_index`, without the steps into `cut_ends`, which index the result."""
        cropped = self.select(sample_index)
        cropped.break_m[cut_ends] = 0
        cropped.reference_step_m[cut_ends] = 0
        lines = self.reference_lines
        position = np.where(np.isin(lines.sample_index, sample_index), lines.position, np.nan)
        return replace(cropped, reference_lines=replace(lines, position=position))
