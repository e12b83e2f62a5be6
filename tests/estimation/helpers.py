"""Build and smooth tracks whose positions are complex metres, as in `benchmarks.simulation`."""

import numpy as np

import kalmantrack
from benchmarks.simulation import extract_positions, make_table


def make_track(position_m, time_s=None, **columns):
    return kalmantrack.Track.from_columns({**make_table(position_m, time_s), **columns})


def smooth_track(track, **options):
    """Return the result, and its positions."""
    result = kalmantrack.smooth(track, **options)
    return result, extract_positions(result.columns)


def smooth_positions(track, **options):
    return extract_positions(kalmantrack.smooth(track, **options).columns)


def compute_numerical_jacobian(function, point, step=1e-5):
    """Return the Jacobian of `function` at `point`, by central differences."""
    offsets = step * np.eye(len(point))
    return np.transpose(
        [(function(point + offset) - function(point - offset)) / (2 * step) for offset in offsets]
    )


def trace_oval(distance_m, lap_m=400.0, straight_m=84.39, excess_m=0.0):
    """Return the positions at `distance_m` along a lane, moved outward by `excess_m`."""
    radius_m = (lap_m / 2 - straight_m) / np.pi
    half_laps, along_m = np.divmod(distance_m, lap_m / 2)
    angle_rad = np.maximum(along_m - straight_m, 0) / radius_m
    centre_m = np.minimum(along_m, straight_m) - straight_m / 2
    return (centre_m - 1j * (radius_m + excess_m) * np.exp(1j * angle_rad)) * (-1) ** half_laps
