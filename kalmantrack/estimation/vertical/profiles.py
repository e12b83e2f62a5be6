"""Collect what is known of the elevation along each smoothed path: recording, terrain and references."""

from collections.abc import Iterator

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, drop_nan, get_previous, has_values, mark_changes
from kalmantrack.estimation.horizontal.channel import compute_relative_accuracy
from kalmantrack.estimation.learned.features import MIN_DT_S, compute_steps
from kalmantrack.estimation.measurements import drop_placeholders
from kalmantrack.estimation.references import parameters
from kalmantrack.estimation.terrain import GroundElevation, TerrainModel, sample_ground
from kalmantrack.estimation.trajectory import RADIUS95_SIGMAS, Trajectory
from kalmantrack.estimation.vertical.channel import Profile
from kalmantrack.estimation.vertical.model import WEATHER_WINDOW_S
from kalmantrack.timeline import Samples
from kalmantrack.track import geodesy
lazy from kalmantrack.estimation.windows import average_windows

ROUTE_SPEED_MPS = 5.0  # assumed for a route without times


def iterate_profiles(
    samples: Samples, trajectory: Trajectory, terrain: TerrainModel | None
) -> Iterator[tuple[Ints, Profile]]:
    """Yield the samples and the profile of each track that has elevations. This fills in `is_on_terrain`."""
    clock = samples.clock
    for track in clock.track_slices if len(clock) else ():
        index, is_start = clock.sample_index[track], clock.is_start[track]
        distance_m = _measure_path(trajectory, index, is_start, clock.time_s[track])
        yield from _build_profile(
            samples, trajectory, terrain, index, is_start, clock.time_s[track], distance_m
        )
    if terrain is None:
        return
    # A route without times has no noise to remove, but it gets elevations if it has none.
    index = np.setdiff1d(np.flatnonzero(samples.recorded.has_fix), clock.sample_index, assume_unique=True)
    if len(index) and _is_constant(samples.recorded.ele[index]):
        is_start = mark_changes(samples.recorded.segment[index])
        is_start[0] = True
        distance_m = _measure_path(trajectory, index, is_start, index)
        time_s = distance_m / ROUTE_SPEED_MPS
        yield from _build_profile(samples, trajectory, terrain, index, is_start, time_s, distance_m)


def _build_profile(
    samples: Samples,
    trajectory: Trajectory,
    terrain: TerrainModel | None,
    index: Ints,
    is_start: Mask,
    time_s: Floats,
    distance_m: Floats,
) -> Iterator[tuple[Ints, Profile]]:
    recorded = samples.recorded
    elevation_m = drop_placeholders(recorded.ele[index])
    reference_m = trajectory.reference_elevation_m[index]
    ground = GroundElevation(reference_m, reference_m * 0 + parameters.ELEVATION_ERROR_M)
    if terrain is not None:
        ground = _merge_ground(ground, _sample_terrain(trajectory, index, terrain), time_s)
    has_ground = ~np.isnan(ground.elevation_m)
    if _is_constant(elevation_m):
        if not has_ground.any():
            return
        elevation_m[has_ground] = np.nan
    profile = Profile(
        time_s=np.cumsum(np.maximum(compute_steps(time_s), MIN_DT_S)),
        is_start=is_start,
        elevation_m=elevation_m,
        distance_m=distance_m,
        position_residual_m=trajectory.residual_m[index],
        relative_accuracy=compute_relative_accuracy(
            drop_placeholders(recorded.hacc[index]), drop_placeholders(recorded.hdop[index])
        ),
        terrain_m=ground.elevation_m,
        terrain_error_m=np.where(has_ground, ground.error_m, np.nan),
    )
    is_known = has_ground | ~np.isnan(elevation_m)
    if not is_known.all():
        is_start = np.diff(np.cumsum(is_start)[is_known], prepend=0) > 0
        profile = Profile._make(values[is_known] for values in profile)._replace(is_start=is_start)
    yield index[is_known], profile


def _measure_path(trajectory: Trajectory, index: Ints, is_start: Mask, time_s: Floats | Ints) -> Floats:
    """Return the distance along the smoothed path, interpolated in time where there is no position."""
    has_position = ~np.isnan(trajectory.lat[index])
    if not has_position.any():
        return np.zeros(len(index))
    lat, lon = trajectory.lat[index[has_position]], trajectory.lon[index[has_position]]
    step_m = np.abs(geodesy.compute_offsets(get_previous(lat), get_previous(lon), lat, lon))
    distance_m = np.cumsum(step_m * ~is_start[has_position])
    return distance_m if has_position.all() else np.interp(time_s, time_s[has_position], distance_m)


def _sample_terrain(trajectory: Trajectory, index: Ints, terrain: TerrainModel) -> GroundElevation:
    assert trajectory.is_on_terrain is not None
    elevation_m, error_m = np.full((2, len(index)), np.nan)
    has_position = ~np.isnan(trajectory.lat[index])
    if len(positioned := index[has_position]):
        sigma_m = np.nan_to_num(
            trajectory.radius95_m[positioned] / RADIUS95_SIGMAS, nan=parameters.ROUTE_ERROR_M
        )
        elevation_m[has_position], error_m[has_position] = sample_ground(
            terrain, trajectory.lat[positioned], trajectory.lon[positioned], sigma_m
        )
    trajectory.is_on_terrain[index] = ~np.isnan(elevation_m)
    return GroundElevation(elevation_m, error_m)


def _merge_ground(references: GroundElevation, terrain: GroundElevation, time_s: Floats) -> GroundElevation:
    """Take the shape from the references' barometers where there are any, and the level from the terrain."""
    if not has_values(references.elevation_m):
        return terrain
    weight = 1 / np.nan_to_num(terrain.error_m, nan=1) ** 2
    offset_m = average_windows(terrain.elevation_m - references.elevation_m, weight, time_s, WEATHER_WINDOW_S)
    has_reference = ~np.isnan(references.elevation_m)
    return GroundElevation(
        np.where(has_reference, references.elevation_m + offset_m, terrain.elevation_m),
        np.where(has_reference, references.error_m, terrain.error_m),
    )


def _is_constant(elevation_m: Floats) -> bool:
    """Some apps write 0, or another constant, where they have no elevation."""
    known_m = drop_nan(elevation_m)
    return bool((known_m == known_m[:1]).all())
