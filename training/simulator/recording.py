"""A recording under construction, beside its truth."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kalmantrack.arrays import Floats, Mask, Vectors
from kalmantrack.estimation.measurements import Measurements

STOP_SPEED_MPS = 0.08


@dataclass
class Recording:
    """Receivers and faults modify these arrays in place. An absent sensor value is NaN."""

    dt_s: Floats
    is_start: Mask
    true_position: Vectors
    true_speed_mps: Floats  # the mean over the steps on both sides
    position: Vectors
    accuracy_m: Floats
    hdop: Floats
    speed_mps: Floats
    course_rad: Floats
    cadence: Floats
    has_exact_truth: bool = True  # otherwise neither the radius nor the stops can be learned from it
    route: Vectors | None = None  # the true line, where the true times along it are unknown
    route_progress_m: Floats | None = None  # the approximate arc length along it at each fix

    @classmethod
    def from_truth(cls, dt_s: Floats, is_start: Mask, true_position: Vectors) -> Self:
        """Return a recording by a perfect receiver that has no other sensors."""
        step_m = np.abs(np.diff(true_position, prepend=0)) * ~is_start
        counted_s = dt_s * ~is_start
        true_speed_mps = (step_m + np.roll(step_m, -1)) / (counted_s + np.roll(counted_s, -1) + 1e-9)
        sensors = np.full((5, len(dt_s)), np.nan)
        return cls(dt_s, is_start, true_position, true_speed_mps, true_position.copy(), *sensors)

    def __len__(self) -> int:
        return len(self.dt_s)

    @property
    def time_s(self) -> Floats:
        return np.cumsum(self.dt_s) - self.dt_s[0]

    @property
    def is_stopped(self) -> Mask:
        # A sparse logger can miss a whole excursion, so a long step also needs a short distance.
        return self.true_speed_mps < np.minimum(STOP_SPEED_MPS, 2 / self.dt_s)

    def to_measurements(self) -> Measurements:
        return Measurements(
            follows_pause=self.is_start,
            time_s=self.time_s,
            is_start=self.is_start,
            position_m=self.position,
            elevation_m=np.full(len(self), np.nan),
            speed_mps=self.speed_mps,
            course_rad=self.course_rad,
            accuracy_m=self.accuracy_m,
            hdop=self.hdop,
            cadence=self.cadence,
        )
