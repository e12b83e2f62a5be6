"""The horizontal channel: the network's inputs and the smoother's measurements for positions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kalmantrack.arrays import Floats, Vectors, compute_median
from kalmantrack.estimation.horizontal.sensors import align_course, align_speed, estimate_speed_scale
from kalmantrack.estimation.learned.features import (
    MAGNITUDE_FLOOR,
    Features,
    Series,
    States,
    compute_steps,
    describe_estimate,
    describe_fixes,
)
from kalmantrack.estimation.learned.smoother import Noise
from kalmantrack.estimation.measurements import Measurements

# The predictions that follow the variances.
SQUARED_RADIUS, STOP_ODDS = len(Noise), len(Noise) + 1


@dataclass(frozen=True)
class HorizontalChannel:
    series: Series
    features: Features
    initial_states: States
    speed_mps: Floats | None  # aligned with the positions, as `direction` is
    direction: Vectors | None

    @classmethod
    def from_measurements(cls, fixes: Measurements) -> Self:
        series = Series.from_times(fixes.time_s, fixes.is_start, fixes.position_m)
        (magnitudes, flags), states = describe_fixes(series)
        has_accuracy, has_speed = fixes.accuracy_m > 0, fixes.speed_mps >= 0
        has_hdop, has_course = ~has_accuracy & (fixes.hdop > 0), ~np.isnan(fixes.course_rad)
        speed_mps = align_speed(series.time_s, fixes.speed_mps, states.velocity) if has_speed.any() else None
        direction = (
            align_course(series.time_s, fixes.course_rad, states.velocity) if has_course.any() else None
        )
        magnitudes |= {
            "accuracy": np.where(has_accuracy, fixes.accuracy_m, 1),
            "relative_accuracy": compute_relative_accuracy(fixes.accuracy_m, fixes.hdop),
            "recorded_speed": 1 if speed_mps is None else np.where(has_speed, speed_mps, 1),
        }
        flags |= {
            "has_accuracy": has_accuracy,
            "has_hdop": has_hdop,
            "has_speed": has_speed,
            "is_speed_repeat": compute_steps(fixes.speed_mps) == 0,
            "has_course": has_course,
            "has_positive_cadence": fixes.cadence > 0,
            "has_zero_cadence": fixes.cadence == 0,
        }
        return cls(series, Features(magnitudes, flags), states, speed_mps, direction)

    def observe(self, states: States) -> tuple[Features, dict[Noise, Vectors]]:
        """Return the features of `states`, and the velocity measurements linearized about them."""
        magnitudes, flags = describe_estimate(self.series, states)
        estimated_mps = magnitudes["speed"]
        heading = states.velocity * (1 / (estimated_mps + MAGNITUDE_FLOOR))
        cross_residual_m = np.abs(((self.series.fix - states.position) * heading.conj()).imag)
        observations: dict[Noise, Vectors] = {}
        best_speed_mps = estimated_mps
        if self.speed_mps is not None:
            scaled_mps = self.speed_mps * estimate_speed_scale(self.speed_mps, estimated_mps)
            observations = {Noise.SPEED: heading * self.speed_mps, Noise.SCALED_SPEED: heading * scaled_mps}
            best_speed_mps = np.where(np.isnan(scaled_mps), estimated_mps, scaled_mps)
        if self.direction is not None:
            observations[Noise.COURSE] = self.direction * best_speed_mps
        errors: dict[Noise, Floats | float] = dict.fromkeys(
            (Noise.SPEED, Noise.SCALED_SPEED, Noise.COURSE), 1.0
        )
        for noise, velocity in observations.items():
            error_mps = np.abs(velocity - states.velocity)
            errors[noise] = np.where(np.isnan(error_mps), 1, error_mps)
        magnitudes |= {f"{noise.name.lower()}_error": error for noise, error in errors.items()}
        flags["is_recorded_faster"] = np.tanh(best_speed_mps - estimated_mps)
        return Features(magnitudes | {"cross_residual": cross_residual_m}, flags), observations


def compute_relative_accuracy(accuracy_m: Floats, hdop: Floats) -> Floats:
    """Return each row's stated accuracy, or else its HDOP, over the track's median; 1 without either."""
    relative = np.ones(len(hdop))
    for values in (hdop, accuracy_m):
        if (is_stated := values > 0).any():
            np.divide(values, compute_median(values[is_stated]), out=relative, where=is_stated)
    return relative
