"""A position model's input and output, in local metres and seconds."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kalmantrack.arrays import Floats, Mask, RowArrays, Vectors
from kalmantrack.estimation.frame import Projected
from kalmantrack.timeline import Clock, Samples

MAX_SENSOR_VALUE = 1e6  # a larger elevation, speed, course or accuracy is a placeholder


@dataclass(frozen=True, eq=False)
class Measurements(RowArrays):
    """One element for each sample that gets an estimate. A value that was not recorded is NaN."""

    time_s: Floats
    is_start: Mask  # nothing is smoothed across the step into the sample
    follows_pause: Mask  # no speed is taken from the step into the sample
    position_m: Vectors
    elevation_m: Floats
    speed_mps: Floats
    course_rad: Floats  # clockwise from the frame's north
    accuracy_m: Floats  # as the device states it
    hdop: Floats
    cadence: Floats

    @classmethod
    def from_samples(cls, samples: Samples, clock: Clock, projected: Projected) -> Self:
        """Build the measurements for the entries of `clock`, which all belong to one track."""
        recorded, index = samples.recorded, clock.sample_index
        speed_mps = _drop_all_zeros(drop_placeholders(recorded.speed[index]))
        course_rad = np.radians(_drop_all_zeros(drop_placeholders(recorded.course[index])))
        derivative = np.where(clock.has_fix, projected.derivative, 1)
        if not np.isnan(course_rad).all():
            course_rad -= np.angle(derivative)
        return cls(
            time_s=clock.time_s,
            is_start=clock.is_start,
            follows_pause=clock.follows_pause | clock.is_start,
            position_m=projected.position_m,
            elevation_m=drop_placeholders(recorded.ele[index]),
            speed_mps=np.where(speed_mps >= 0, speed_mps * np.abs(derivative), np.nan),
            course_rad=course_rad,
            accuracy_m=drop_placeholders(recorded.hacc[index]),
            hdop=drop_placeholders(recorded.hdop[index]),
            cadence=recorded.cadence[index],
        )


class NoiseLevels(NamedTuple):
    """The noise levels that a model used. NaN for one that it does not have."""

    gps_noise_m: float = np.nan
    gps_drift_m: float = np.nan
    acceleration_mps2: float = np.nan
    elevation_noise_m: float = np.nan


@dataclass(frozen=True, eq=False)
class LocalEstimate(RowArrays):
    """A position model's output, with one element for each of its `Measurements`."""

    position_m: Vectors
    velocity_mps: Vectors
    radius95_m: Floats
    elevation_m: Floats
    is_stopped: Mask
    is_unsupported: Mask  # the model contradicted credible fixes, so these keep their recorded positions
    break_m: Floats  # the size of an impossible step into the sample that was left in place, or 0
    innovation: Vectors  # of the fix, in standard deviations; NaN where there is none
    noise_levels: NoiseLevels


def drop_placeholders(values: Floats) -> Floats:
    return np.where(np.abs(values) < MAX_SENSOR_VALUE, values, np.nan)


def _drop_all_zeros(values: Floats) -> Floats:
    """Return NaN throughout for a sensor that has only zeros, which are placeholders."""
    return values if (np.abs(values) > 0).any() else np.full(len(values), np.nan)
