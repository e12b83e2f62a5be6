"""The geometry of a 400 m running track, and its fit to a path."""

import math
from typing import NamedTuple, Self

import numpy as np

from kalmantrack.arrays import Floats, Vectors

# World Athletics' dimensions. The first lane is measured 0.1 m further from its inner edge than the others.
LAP_M, STANDARD_STRAIGHT_M, LANE_WIDTH_M, FIRST_LANE_EXCESS_M = 400.0, 84.39, 1.22, 0.1
FIT_ITERATION_COUNT = 8
FIT_SCALE_M = 3.0  # a larger residual is an outlier


def compute_lane_length(lane: int) -> float:
    return LAP_M + 2 * math.pi * max((lane - 1) * LANE_WIDTH_M - FIRST_LANE_EXCESS_M, 0)


class Oval(NamedTuple):
    """All positions at `radius_m` from the line between the centres of the two bends."""

    centre_m: complex
    axis: complex  # a unit vector along the straights
    straight_m: float  # many tracks have longer straights and tighter bends than the standard
    radius_m: float

    @classmethod
    def fit(cls, position_m: Vectors) -> Self:
        """Fit evenly spaced positions by iteratively reweighted Gauss-Newton steps."""
        centre_m = position_m.mean()
        axis = np.exp(1j * np.angle(np.square(position_m - centre_m).sum()) / 2)
        oval = cls(centre_m, axis, STANDARD_STRAIGHT_M, 0).with_length(LAP_M)
        for _ in range(FIT_ITERATION_COUNT):
            offset_m, normal = oval.measure_offsets(position_m)
            by_angle = (normal * (position_m - oval.centre_m).conj()).imag
            by_straight = np.abs((normal * oval.axis.conjugate()).real) / 2
            jacobian = np.column_stack(
                [normal.real, normal.imag, by_angle, by_straight, np.ones(len(normal))]
            )
            weight = 1 / np.hypot(1, offset_m / FIT_SCALE_M)
            east, north, angle, straight, radius = np.linalg.lstsq(
                jacobian * weight[:, None], offset_m * weight
            )[0]
            oval = cls(
                oval.centre_m + complex(east, north),
                oval.axis * np.exp(1j * angle),
                oval.straight_m + straight,
                oval.radius_m + radius,
            )
        return oval

    @property
    def length_m(self) -> float:
        return 2 * (self.straight_m + math.pi * self.radius_m)

    def with_length(self, length_m: float) -> Self:
        """Return the parallel oval of that length."""
        return self._replace(radius_m=(length_m / 2 - self.straight_m) / math.pi)

    def measure_offsets(self, position_m: Vectors) -> tuple[Floats, Vectors]:
        """Return how far each position lies outside the oval, and the outward unit normal there."""
        _, outward_m = self._decompose(position_m)
        return np.abs(outward_m) - self.radius_m, np.sign(outward_m) * self.axis

    def measure_progress(self, position_m: Vectors) -> Floats:
        """Return the distance along the oval, counterclockwise and on through the laps."""
        along_m, outward_m = self._decompose(position_m)
        angle = np.angle(outward_m * 1j) % (2 * math.pi)  # 0 on the first straight, and π on the second
        is_second_half = outward_m.imag > 0
        straight_m = np.where(is_second_half, self.straight_m - along_m, along_m)
        straight_m += 2 * self.straight_m * (~is_second_half & (outward_m.real < 0))
        return np.unwrap(straight_m + angle * self.radius_m, period=self.length_m)

    def _decompose(self, position_m: Vectors) -> tuple[Floats, Vectors]:
        """Return the nearest coordinate on the centre line, and the offset from it, in the oval's axes."""
        local_m = (position_m - self.centre_m) * self.axis.conjugate()
        along_m = local_m.real.clip(-self.straight_m / 2, self.straight_m / 2)
        return along_m, local_m - along_m
