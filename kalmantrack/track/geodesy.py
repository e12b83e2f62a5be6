"""Geodesy on the WGS 84 ellipsoid. A horizontal vector is the complex number east + i·north, in metres.

No single plane fits a long track, so each step is measured in the tangent plane at its own midpoint, and
each correction is applied in the tangent plane of its own fix.
"""

import math

import numpy as np

from kalmantrack.arrays import Floats, Mask, Vectors
from kalmantrack.compiled import compile_function, compile_inline

EQUATORIAL_RADIUS_M = 6378137.0
ECCENTRICITY_SQUARED = 6.69437999014e-3
MAX_PLANAR_STEP_RAD = 1e-3  # about 6 km at the equator
MAX_MERCATOR_LAT = 89.9


def is_in_range(lat: Floats, lon: Floats) -> Mask:
    return (np.abs(lat) <= 90) & (np.abs(lon) <= 180)


def is_valid_position(lat: Floats, lon: Floats) -> Mask:
    """Mark the positions that are in range and not 0,0, which devices write when they have no fix."""
    is_valid: Mask = is_in_range(lat, lon) & ((lat != 0) | (lon != 0))
    return is_valid


def wrap_longitude(lon: Floats) -> Floats:
    return (lon + 180) % 360 - 180


def compute_offsets(from_lat: Floats, from_lon: Floats, to_lat: Floats, to_lon: Floats) -> Vectors:
    """Return the vector between each pair of points. Its length is that of the geodesic."""
    offset_m, is_long = _compute_planar_offsets(np.array([from_lat, from_lon, to_lat, to_lon], dtype=float))
    if is_long.any():
        angles_deg = [from_lat[is_long], to_lat[is_long], to_lon[is_long] - from_lon[is_long]]
        length_m = _compute_geodesic_length(*np.radians(angles_deg))
        offset_m[is_long] = length_m * np.exp(1j * np.angle(offset_m[is_long]))
    return offset_m


def compute_steps(lat: Floats, lon: Floats) -> Vectors:
    """Return the vectors between consecutive points."""
    return compute_offsets(lat[:-1], lon[:-1], lat[1:], lon[1:])


def compute_step_distances(lat: Floats, lon: Floats) -> Floats:
    """Return the distances between consecutive points."""
    return np.abs(compute_steps(lat, lon))


def apply_offsets(lat: Floats, lon: Floats, offset_m: Vectors) -> tuple[Floats, Floats]:
    """Return the latitude and longitude of each point, moved by its `offset_m`."""
    return _apply_planar_offsets(np.array([lat, lon, offset_m.real, offset_m.imag], dtype=float))


def to_cartesian(lat: Floats, lon: Floats) -> Floats:
    """Return one row of Earth-centred metres for each position on the ellipsoid."""
    lat_rad, lon_rad = np.radians(lat), np.radians(lon)
    sine = np.sin(lat_rad)
    prime_vertical_m = EQUATORIAL_RADIUS_M / np.sqrt(1 - ECCENTRICITY_SQUARED * sine**2)
    parallel_m = prime_vertical_m * np.cos(lat_rad)
    z_m = prime_vertical_m * (1 - ECCENTRICITY_SQUARED) * sine
    return np.column_stack([parallel_m * np.cos(lon_rad), parallel_m * np.sin(lon_rad), z_m])


def from_cartesian(points_m: Floats) -> tuple[Floats, Floats]:
    """Invert `to_cartesian`, for points on or near the ellipsoid."""
    x_m, y_m, z_m = points_m.T
    lat_rad = np.arctan2(z_m, np.hypot(x_m, y_m) * (1 - ECCENTRICITY_SQUARED))
    return np.degrees(lat_rad), np.degrees(np.arctan2(y_m, x_m))


def to_mercator(lat: Floats, lon: Floats) -> Vectors:
    """Project to Web Mercator, which is conformal. One unit is cos(lat) metres."""
    lat_rad = np.radians(lat.clip(-MAX_MERCATOR_LAT, MAX_MERCATOR_LAT))
    return np.asarray(EQUATORIAL_RADIUS_M * (np.radians(lon) + 1j * np.arcsinh(np.tan(lat_rad))))


def from_mercator(position: Vectors) -> tuple[Floats, Floats]:
    lat = np.degrees(np.arctan(np.sinh(position.imag / EQUATORIAL_RADIUS_M)))
    lon = wrap_longitude(np.degrees(position.real / EQUATORIAL_RADIUS_M))
    return lat, lon


@compile_inline
def _compute_metres_per_radian(lat_rad: float) -> tuple[float, float]:
    """Return the eastward and the northward scale."""
    cosine = math.cos(lat_rad)
    w = 1 - ECCENTRICITY_SQUARED * (1 - cosine * cosine)
    prime_vertical_m = EQUATORIAL_RADIUS_M / math.sqrt(w)
    return prime_vertical_m * cosine, prime_vertical_m * (1 - ECCENTRICITY_SQUARED) / w


@compile_inline
def _wrap_degrees(angle_deg: float) -> float:
    return angle_deg if abs(angle_deg) <= 180 else (angle_deg + 180) % 360 - 180


@compile_inline
def _clamp(value: float, limit: float) -> float:
    """Limit `value` to ±`limit`. NaN stays NaN."""
    if value > limit:
        return limit
    if value < -limit:
        return -limit
    return value


@compile_function
def _compute_planar_offsets(inputs: Floats) -> tuple[Vectors, Mask]:
    """Return each offset in its tangent plane, and whether it is too long for a plane."""
    row_count = inputs.shape[1]
    offset_m = np.empty(row_count, np.complex128)
    is_long = np.empty(row_count, np.bool_)
    for row in range(row_count):
        from_lat, from_lon, to_lat, to_lon = inputs[0, row], inputs[1, row], inputs[2, row], inputs[3, row]
        dlat_rad = math.radians(to_lat - from_lat)
        dlon_rad = math.radians(_wrap_degrees(to_lon - from_lon))
        east_scale, north_scale = _compute_metres_per_radian(math.radians(from_lat) + dlat_rad / 2)
        offset_m[row] = complex(east_scale * dlon_rad, north_scale * dlat_rad)
        is_long[row] = abs(dlat_rad) + abs(dlon_rad) > MAX_PLANAR_STEP_RAD
    return offset_m, is_long


@compile_function
def _apply_planar_offsets(inputs: Floats) -> tuple[Floats, Floats]:
    row_count = inputs.shape[1]
    new_lat = np.empty(row_count)
    new_lon = np.empty(row_count)
    for row in range(row_count):
        lat, lon, east_m, north_m = inputs[0, row], inputs[1, row], inputs[2, row], inputs[3, row]
        dlat_rad = north_m / _compute_metres_per_radian(math.radians(lat))[1]
        # At a pole, where east is undefined, clamping keeps the result a valid position.
        east_scale, _ = _compute_metres_per_radian(_clamp(math.radians(lat) + dlat_rad / 2, math.pi / 2))
        new_lat[row] = _clamp(lat + math.degrees(dlat_rad), 90.0)
        new_lon[row] = _wrap_degrees(lon + _clamp(math.degrees(east_m / east_scale), 180.0))
    return new_lat, new_lon


def _compute_geodesic_length(from_lat_rad: Floats, to_lat_rad: Floats, dlon_rad: Floats) -> Floats:
    """Apply Lambert's formula: the great circle between the reduced latitudes, corrected for flattening."""
    axis_ratio = np.sqrt(1 - ECCENTRICITY_SQUARED)
    beta1 = np.arctan(axis_ratio * np.tan(from_lat_rad))
    beta2 = np.arctan(axis_ratio * np.tan(to_lat_rad))
    half_sum = (beta1 + beta2) / 2
    half_difference = (beta2 - beta1) / 2
    haversine = np.sin(half_difference) ** 2 + np.cos(beta1) * np.cos(beta2) * np.sin(dlon_rad / 2) ** 2
    haversine = np.clip(haversine, 1e-30, 1 - 1e-12)
    sigma = 2 * np.arcsin(np.sqrt(haversine))
    x = (sigma - np.sin(sigma)) * (np.sin(half_sum) * np.cos(half_difference)) ** 2 / (1 - haversine)
    y = (sigma + np.sin(sigma)) * (np.cos(half_sum) * np.sin(half_difference)) ** 2 / haversine
    length_m: Floats = EQUATORIAL_RADIUS_M * (sigma - (1 - axis_ratio) / 2 * (x + y))
    return length_m
