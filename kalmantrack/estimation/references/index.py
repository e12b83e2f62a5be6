"""A spatial index of reference paths, with a bounded cost for each lookup. Positions are in Web Mercator."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, Vectors, mark_changes
from kalmantrack.compiled import compile_function, compile_inline
from kalmantrack.estimation.references.parameters import MIN_ALIGNMENT
from kalmantrack.estimation.references.path import ReferencePath

CELL_SIZE = 64.0
MAX_PATHS_PER_CELL = 16  # more would add little, so the most accurate are kept
MAX_MATCHES_PER_KNOT = 2 * MAX_PATHS_PER_CELL
MAX_CELLS_PER_STEP = 200  # a longer step says nothing about the path between its ends
PROBES_PER_CELL = 4  # along a step, to find the cells that it crosses
KEYS_PER_COLUMN = 1 << 24


class Matches(NamedTuple):
    """For each pair of a knot and a path near it, the nearest point of that path."""

    knot: Ints
    path: Ints
    vertex: Ints  # the end of the step on which the point lies
    fraction: Floats  # along that step
    position: Vectors

    def select(self, rows: Ints | Mask) -> Matches:
        return Matches._make(values[rows] for values in self)

    def interpolate(self, vertex_values: Floats) -> Floats:
        """Return one of the index's per-vertex arrays at each matched point."""
        before, after = vertex_values[self.vertex - 1], vertex_values[self.vertex]
        interpolated: Floats = before + (after - before) * self.fraction
        return interpolated


class ReferenceIndex:
    """The vertices of all paths, concatenated, and the steps that cross each grid cell."""

    def __init__(self, paths: Sequence[ReferencePath]) -> None:
        # Sorted by content, so that neither the names nor the order of the files affect a result.
        self.paths = sorted(
            paths, key=lambda path: (float(np.nanmean(path.error_m[1:])), path.position[:2].tobytes())
        )
        self.position = np.concatenate([np.empty(0, complex), *(path.position for path in self.paths)])
        self.distance_m = np.concatenate([np.empty(0), *(path.distance_m for path in self.paths)])
        self.error_m = np.concatenate([np.empty(0), *(path.error_m for path in self.paths)])
        self.elevation_m = np.concatenate([np.empty(0), *(path.elevation_m for path in self.paths)])
        self.path_days = np.array([path.day for path in self.paths])
        vertex_counts = [len(path.position) for path in self.paths]
        self._vertex_path = np.repeat(np.arange(len(paths), dtype=np.int32), vertex_counts)

        keys, vertices = _list_cell_crossings(self.position, self.error_m)
        by_key = np.argsort(keys, kind="stable")
        keys, vertices = keys[by_key], vertices[by_key]
        is_cell_start = np.diff(keys, prepend=-1) != 0
        path_count = np.cumsum(is_cell_start | mark_changes(self._vertex_path[vertices]))
        rank_in_cell = path_count - np.maximum.accumulate(path_count * is_cell_start)
        is_kept = rank_in_cell < MAX_PATHS_PER_CELL
        self._cell_keys = keys[is_kept]
        self._cell_vertices = vertices[is_kept]

    def find_matches(self, position: Vectors, heading: Vectors, radius: Floats) -> Matches:
        """Return the paths within `radius` of each knot and aligned with its `heading`, grouped by path."""
        capacity = len(position) * MAX_MATCHES_PER_KNOT
        matches = Matches._make(np.empty(capacity, dtype) for dtype in (int, int, int, float, complex))
        grid = self._cell_keys, self._cell_vertices, self.position, self._vertex_path
        match_count = _find_nearest_points(position, heading, radius, MIN_ALIGNMENT, grid, matches)
        return matches.select(np.argsort(matches.path[:match_count], kind="stable"))


@compile_inline
def _compute_length(vector: complex) -> float:
    """Return abs(vector) several times faster, without a guard against overflow."""
    return math.sqrt(vector.real * vector.real + vector.imag * vector.imag)


@compile_inline
def _compute_cell_key(column: int, row: int) -> int:
    return (column + KEYS_PER_COLUMN // 2) * KEYS_PER_COLUMN + row + KEYS_PER_COLUMN // 2


@compile_inline
def _bisect_left(keys: Ints, key: int) -> int:
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) // 2
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low


@compile_function
def _list_cell_crossings(position: Vectors, error_m: Floats) -> tuple[Ints, Ints]:
    """Return the key of each cell that a step crosses, and the vertex that ends that step."""
    keys = np.empty(0, np.int64)
    vertices = np.empty(0, np.int32)
    count = 0
    for is_filling in (False, True):  # the first pass only counts
        if is_filling:
            keys = np.empty(count, np.int64)
            vertices = np.empty(count, np.int32)
            count = 0
        for vertex in range(1, len(position)):
            step = position[vertex] - position[vertex - 1]
            probe_count = int(PROBES_PER_CELL * _compute_length(step) / CELL_SIZE) + 1
            if not (error_m[vertex] > 0 and probe_count < PROBES_PER_CELL * MAX_CELLS_PER_STEP):
                continue
            last_key = -1
            for probe in range(probe_count):
                cell = (position[vertex - 1] + step * ((probe + 0.5) / probe_count)) * (1 / CELL_SIZE)
                key = _compute_cell_key(math.floor(cell.real), math.floor(cell.imag))
                if key != last_key:
                    if is_filling:
                        keys[count] = key
                        vertices[count] = vertex
                    count += 1
                last_key = key
    return keys, vertices


@compile_function
def _find_nearest_points(
    position: Vectors,
    heading: Vectors,
    radius: Floats,
    min_cosine: float,
    grid: tuple[Ints, Ints, Vectors, Ints],
    matches: Matches,
) -> int:
    """Fill `matches` with each nearby path's nearest point to each knot. Return the match count."""
    cell_keys, cell_vertices, vertex_position, vertex_path = grid
    count = 0
    for knot in range(len(position)):
        point = position[knot]
        first_slot = count
        margin = radius[knot] + CELL_SIZE / (2 * PROBES_PER_CELL)
        first_column = math.floor((point.real - margin) / CELL_SIZE)
        last_column = math.floor((point.real + margin) / CELL_SIZE)
        for column in range(first_column, last_column + 1):
            first_key = _compute_cell_key(column, math.floor((point.imag - margin) / CELL_SIZE))
            last_key = _compute_cell_key(column, math.floor((point.imag + margin) / CELL_SIZE))
            entry = _bisect_left(cell_keys, first_key)
            while entry < len(cell_keys) and cell_keys[entry] <= last_key:
                vertex = cell_vertices[entry]
                entry += 1
                step = vertex_position[vertex] - vertex_position[vertex - 1]
                offset = point - vertex_position[vertex - 1]
                step_squared = step.real * step.real + step.imag * step.imag + 1e-12
                fraction = min(
                    max((offset.real * step.real + offset.imag * step.imag) / step_squared, 0.0), 1.0
                )
                distance = _compute_length(offset - fraction * step)
                alignment = heading[knot].real * step.real + heading[knot].imag * step.imag
                if distance > radius[knot] or alignment**2 < min_cosine**2 * step_squared:
                    continue
                slot = first_slot
                while slot < count and matches.path[slot] != vertex_path[vertex]:
                    slot += 1
                if slot < count:
                    is_accepted = distance < _compute_length(matches.position[slot] - point)
                else:
                    is_accepted = slot - first_slot < MAX_MATCHES_PER_KNOT
                if is_accepted:
                    matches.knot[slot] = knot
                    matches.path[slot] = vertex_path[vertex]
                    matches.vertex[slot] = vertex
                    matches.fraction[slot] = fraction
                    matches.position[slot] = vertex_position[vertex - 1] + fraction * step
                    count = max(count, slot + 1)
    return count
