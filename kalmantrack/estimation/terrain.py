"""Terrain elevation along a path: its value and its error."""

from typing import NamedTuple, Protocol

import numpy as np

from kalmantrack.arrays import Floats
from kalmantrack.track import geodesy
from kalmantrack.units import join_words

# The vertical error of a terrain model is MIN_ERROR_M plus a fraction of its cell size, up to a limit.
MIN_ERROR_M = 0.3
VERTICAL_ERROR_PER_CELL = 0.06
MAX_CELL_SIZE_M = 30.0
HORIZONTAL_ERROR_PER_CELL = 0.14
COMPASS_DIRECTIONS = np.array([1, 1j, -1, -1j])
MAX_LISTED_TILES = 4


class TerrainModel(Protocol):
    def sample_elevation(self, lat: Floats, lon: Floats) -> tuple[Floats, Floats]:
        """Return the elevation and the cell size at each position, in metres, or NaN without data."""


class GroundElevation(NamedTuple):
    """The elevation of the ground under each sample, or NaN where it is unknown."""

    elevation_m: Floats
    error_m: Floats


def sample_ground(
    terrain: TerrainModel, lat: Floats, lon: Floats, position_error_m: Floats
) -> GroundElevation:
    """Return the ground elevation, with an error that grows with the slope times `position_error_m`."""
    elevation_m, cell_size_m = terrain.sample_elevation(lat, lon)
    radius_m = np.hypot(position_error_m, HORIZONTAL_ERROR_PER_CELL * np.nan_to_num(cell_size_m))
    direction_count = len(COMPASS_DIRECTIONS)
    nearby_lat, nearby_lon = geodesy.apply_offsets(
        np.repeat(lat, direction_count),
        np.repeat(lon, direction_count),
        (radius_m[:, None] * COMPASS_DIRECTIONS).ravel(),
    )
    nearby_m, _ = terrain.sample_elevation(nearby_lat, nearby_lon)
    difference_m = nearby_m.reshape(-1, direction_count) - elevation_m[:, None]
    slope_error_m = np.sqrt(np.mean(np.nan_to_num(difference_m) ** 2, axis=1) * 2)
    model_error_m = MIN_ERROR_M + VERTICAL_ERROR_PER_CELL * np.minimum(cell_size_m, MAX_CELL_SIZE_M)
    return GroundElevation(elevation_m, np.hypot(model_error_m, slope_error_m))


def describe_missing_tiles(lat: Floats, lon: Floats) -> str:
    """Return a warning that names the SRTM or Copernicus tiles of these positions."""
    corners = np.unique(np.floor([lat, lon]).astype(int), axis=1).T.tolist()
    names = [_format_tile_name(south, west) for south, west in corners]
    noun = "tile" if len(names) == 1 else "tiles"
    if len(names) > MAX_LISTED_TILES:
        names = [*names[:MAX_LISTED_TILES], "more"]
    return (
        f"the terrain has no heights for {len(lat):,} of the points; "
        f"add the {noun} {join_words(names)}, or a version without voids"
    )


def _format_tile_name(south: int, west: int) -> str:
    lat_hemisphere = "S" if south < 0 else "N"
    lon_hemisphere = "W" if west < 0 else "E"
    return f"{lat_hemisphere}{abs(south):02}{lon_hemisphere}{abs(west):03}"
