"""What a terrain model shows along a path: blurred ground with errors, trees, bridges and tunnels."""

import numpy as np
from numpy.random import Generator

from kalmantrack.arrays import Floats
from training.simulator.signals import blur, sample_log_uniform, sample_option, sample_smooth_noise


def simulate_terrain(rng: Generator, distance_m: Floats, ground_m: Floats) -> tuple[Floats, Floats]:
    """Return the model's elevation beneath each row, and the error that it states."""
    step_m = np.diff(distance_m, prepend=0) + 1e-6
    cell_m = sample_option(rng, 1, 5, 10, 30, 30, 30, 90, 90)
    stated_m = 0.3 + 0.06 * min(cell_m, 30)
    # On a slope, an error of position becomes one of elevation.
    slope_noise = sample_smooth_noise(rng, step_m, 800, 200).real
    slope_m = sample_log_uniform(rng, 0.05, 4) * np.exp(rng.uniform(0.2, 1) * slope_noise)
    error_m = np.hypot(stated_m, slope_m)
    noise = sample_smooth_noise(rng, step_m, sample_log_uniform(rng, 100, 1500), 10 + cell_m).real
    terrain_m = blur(ground_m, step_m, cell_m * rng.uniform(0.3, 0.8)) + error_m * noise * sample_log_uniform(
        rng, 0.25, 1.3
    )
    if cell_m > 10 and rng.random() < 0.6:  # these models show treetops and roofs
        canopy = sample_smooth_noise(rng, step_m, sample_log_uniform(rng, 100, 1500), cell_m).real
        terrain_m += sample_log_uniform(rng, 1, 10) * np.maximum(canopy - rng.uniform(0.5, 2), 0)
    for _ in range(rng.poisson(sample_option(rng, 0, 1, 2))):
        terrain_m += _simulate_crossing(rng, distance_m, cell_m)
    return terrain_m, error_m


def _simulate_crossing(rng: Generator, distance_m: Floats, cell_m: float) -> Floats:
    """Return the valley under a bridge or the hill over a tunnel, steeper than the path could be."""
    length_m = sample_log_uniform(rng, 30 + cell_m, 2000)
    if length_m > 0.4 * distance_m[-1]:
        return 0 * distance_m
    start_m = rng.uniform(0, distance_m[-1] - length_m)
    inside_m = np.maximum(np.minimum(distance_m - start_m, start_m + length_m - distance_m), 0)
    depth_m = np.minimum(
        inside_m * sample_log_uniform(rng, 0.25, 25), length_m * sample_log_uniform(rng, 0.06, 1.5)
    )
    return np.minimum(depth_m, 600) * sample_option(rng, -1, 1)
