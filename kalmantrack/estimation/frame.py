"""Local metres: an oblique stereographic projection about a point of the track.

It is conformal and covers the whole globe, poles and antimeridian included, so a fix on another continent
disturbs no other position. Its scale is exact at the origin and 0.6% too large at 1,000 km. That affects only
the noise model, since distances are measured on the ellipsoid afterwards.

With ζ = tan(π/4 - φ/2)·exp(i·Δλ), the projection about the north pole, it is the Möbius transformation

    w = (ζ - ζ₀) / (1 + ζ₀·ζ)        position = -2i·R·w
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kalmantrack.arrays import Floats, Vectors
from kalmantrack.track import geodesy

ORIGIN_CANDIDATE_COUNT = 9


class Projected(NamedTuple):
    position_m: Vectors
    derivative: Vectors  # multiplies a local vector, such as a velocity, to give the projected one


class Unprojected(NamedTuple):
    lat: Floats
    lon: Floats
    derivative: Vectors


@dataclass(frozen=True)
class LocalFrame:
    origin_lon: float
    origin_zeta: float
    east_diameter_m: float  # twice the ellipsoid's radii of curvature at the origin
    north_diameter_m: float

    @classmethod
    def from_fixes(cls, lat: Floats, lon: Floats) -> Self:
        """Return the frame about the medoid of a few fixes, which a minority of false ones cannot move."""
        rows = np.arange(ORIGIN_CANDIDATE_COUNT) * (len(lat) - 1) // (ORIGIN_CANDIDATE_COUNT - 1)
        candidates = lon[rows] + 1j * lat[rows]
        origin = candidates[np.abs(candidates[:, None] - candidates).sum(axis=1).argmin()]
        w = 1 - geodesy.ECCENTRICITY_SQUARED * np.sin(np.radians(origin.imag)) ** 2
        east_diameter_m = 2 * geodesy.EQUATORIAL_RADIUS_M / np.sqrt(w)
        north_diameter_m = east_diameter_m * (1 - geodesy.ECCENTRICITY_SQUARED) / w
        return cls(origin.real, np.tan(np.radians(90 - origin.imag) / 2), east_diameter_m, north_diameter_m)

    def project(self, lat: Floats, lon: Floats) -> Projected:
        radius = np.tan(np.radians(90 - lat) / 2)
        lon_rad = np.radians(lon - self.origin_lon)
        direction = np.cos(lon_rad) + 1j * np.sin(lon_rad)
        zeta = radius * direction
        with np.errstate(invalid="ignore"):  # a row without a fix is NaN
            inverse = 1 / (1 + self.origin_zeta * zeta)
        w = (zeta - self.origin_zeta) * inverse
        position_m = w.imag * self.east_diameter_m - 1j * (w.real * self.north_diameter_m)
        return Projected(position_m, self._compute_derivative(radius, direction, inverse))

    def unproject(self, position_m: Vectors) -> Unprojected:
        w = 1j * (position_m.real / self.east_diameter_m) - position_m.imag / self.north_diameter_m
        denominator = np.asarray(1 - self.origin_zeta * w, complex)
        zeta = (w + self.origin_zeta) / denominator
        radius = np.abs(zeta)
        direction = np.divide(zeta, radius, out=np.ones_like(zeta), where=radius > 0)
        lon = self.origin_lon + np.degrees(np.angle(zeta))
        derivative = self._compute_derivative(radius, direction, denominator / (1 + self.origin_zeta**2))
        return Unprojected(90 - 2 * np.degrees(np.arctan(radius)), lon - 360 * np.rint(lon / 360), derivative)

    def _compute_derivative(self, radius: Floats, direction: Vectors, inverse: Vectors) -> Vectors:
        """`inverse` is 1 / (1 + ζ₀·ζ), and ζ is `radius` times `direction`."""
        return ((1 + self.origin_zeta**2) * (1 + radius * radius)) * direction * inverse * inverse
