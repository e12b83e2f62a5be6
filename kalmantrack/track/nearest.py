"""The distance from each of many positions to the nearest fix of a path, without comparing all pairs.

Consecutive fixes are close together, so blocks of them, and blocks of blocks, form a ball tree.
"""

import numpy as np

from kalmantrack.arrays import Floats
from kalmantrack.track import geodesy

BRANCH_COUNT = 8
QUERY_BLOCK_SIZE = 1024  # bounds the memory
# A ball is searched only if it may be nearer by this much, which bounds the work among equally near fixes.
TOLERANCE_FRACTION, TOLERANCE_M = 0.002, 0.1


def compute_nearest_distances(lat: Floats, lon: Floats, path_lat: Floats, path_lon: Floats) -> Floats:
    """Return each position's distance in metres from the path, or infinity if either has no value."""
    queries_m = geodesy.to_cartesian(lat, lon)
    has_fix = np.isfinite(path_lat + path_lon)
    path_m = geodesy.to_cartesian(path_lat[has_fix], path_lon[has_fix])
    distance_m = np.full(len(lat), np.inf)
    valid = np.flatnonzero(np.isfinite(lat + lon))
    if len(path_m):
        levels = _build_levels(path_m)
        for start in range(0, len(valid), QUERY_BLOCK_SIZE):
            block = valid[start : start + QUERY_BLOCK_SIZE]
            distance_m[block] = _search_levels(queries_m[block], levels)
    return distance_m


def _build_levels(path_m: Floats) -> list[tuple[Floats, Floats]]:
    """Return the centres and radii of each level's balls, from the root down. Each centre is a fix."""
    centres_m, radii_m = path_m, np.zeros(len(path_m))
    levels = [(centres_m, radii_m)]
    while len(centres_m) > 1:
        parents_m = centres_m[::BRANCH_COUNT]
        offsets_m = centres_m - parents_m[np.arange(len(centres_m)) // BRANCH_COUNT]
        reach_m = np.linalg.norm(offsets_m, axis=1) + radii_m
        centres_m, radii_m = parents_m, np.maximum.reduceat(reach_m, np.arange(0, len(reach_m), BRANCH_COUNT))
        levels.append((centres_m, radii_m))
    return levels[::-1]


def _search_levels(queries_m: Floats, levels: list[tuple[Floats, Floats]]) -> Floats:
    nearest_m = np.full(len(queries_m), np.inf)
    query, ball = np.arange(len(queries_m)), np.zeros(len(queries_m), dtype=int)
    for centres_m, radii_m in levels:
        exists = ball < len(centres_m)
        query, ball = query[exists], ball[exists]
        distance_m = np.linalg.norm(queries_m[query] - centres_m[ball], axis=1)
        np.minimum.at(nearest_m, query, distance_m)
        may_be_nearer = distance_m - radii_m[ball] < nearest_m[query] * (1 - TOLERANCE_FRACTION) - TOLERANCE_M
        query = np.repeat(query[may_be_nearer], BRANCH_COUNT)
        ball = (ball[may_be_nearer, None] * BRANCH_COUNT + np.arange(BRANCH_COUNT)).ravel()
    return nearest_m
