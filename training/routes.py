"""Geometry of a true route that has no times, such as the declared route of a phone log."""

import numba
import numpy as np

from kalmantrack.arrays import Floats, Ints, Vectors


def measure_arc_length(line: Vectors) -> Floats:
    return np.cumsum(np.abs(np.diff(line, prepend=line[0])))


def interpolate_line(line: Vectors, index: Ints, fraction: Floats) -> Vectors:
    return line[index] + fraction * (line[index + 1] - line[index])


@numba.njit(cache=True)
def project_on_line(points: Vectors, line: Vectors) -> tuple[Ints, Floats]:
    """Return the segment of `line` that is nearest to each point, and the fraction along that segment."""
    index, fraction = np.zeros(len(points), np.int64), np.zeros(len(points))
    for k, point in enumerate(points):
        nearest = np.inf
        for i in range(len(line) - 1):
            step, offset = line[i + 1] - line[i], point - line[i]
            along = (offset * step.conjugate()).real / (step.real**2 + step.imag**2 + 1e-12)
            along = min(max(along, 0.0), 1.0)
            miss = offset - along * step
            squared = miss.real**2 + miss.imag**2
            if squared < nearest:
                nearest = squared
                index[k], fraction[k] = i, along
    return index, fraction
