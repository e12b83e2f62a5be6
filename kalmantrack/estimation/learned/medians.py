"""Robust running averages of vectors at several scales, in linear time."""

import numpy as np

from kalmantrack.arrays import Floats, Vectors
from kalmantrack.compiled import compile_kernel

WINDOW_SIZE, DECIMATION = 5, 4
MIN_SQUARED_DISTANCE = 1e-4  # nearer values count as equal


def compute_median_pyramid(time_s: Floats, values: Vectors, level_count: int) -> Vectors:
    """Return running medians of `values` over about 5, 17, 65, ... rows, with one row for each level.

    A median of each coordinate would depend on the direction of north, and a medoid is discontinuous. So each
    value in a window is weighted by the inverse fourth power of the distance to its second nearest neighbour.
    """
    pyramid = np.empty((level_count + 1, len(values)), complex)
    pyramid[0] = values
    _fill_pyramid(time_s, pyramid.view(float), np.empty((2, WINDOW_SIZE)))
    return pyramid[1:]


@compile_kernel
def _fill_pyramid(time_s: Floats, pyramid: Floats, window: Floats) -> None:
    """Compute each level at its knots from the level before it, and interpolate linearly between them."""
    last, stride = len(time_s) - 1, 1
    for level in range(1, len(pyramid)):
        knot_count = (last + stride - 1) // stride + 1
        size = min(knot_count, WINDOW_SIZE)
        previous_row, previous_x, previous_y = -1, 0.0, 0.0
        for knot in range(knot_count):
            row = min(knot * stride, last)
            # Near either end the window shifts inward, so that a fault there is still a minority.
            first = max(min(knot - WINDOW_SIZE // 2, knot_count - size), 0)
            for i in range(WINDOW_SIZE):
                source = min((first + i) * stride, last) if size > 2 else row
                window[0, i], window[1, i] = (
                    pyramid[level - 1, 2 * source],
                    pyramid[level - 1, 2 * source + 1],
                )
            x = y = total_weight = 0.0
            for i in range(size):
                nearest = second = 1e100
                for j in range(WINDOW_SIZE):
                    dx, dy = window[0, i] - window[0, j], window[1, i] - window[1, j]
                    squared = dx * dx + dy * dy if j != i and j < size else 1e100
                    nearest, second = min(nearest, squared), min(second, max(nearest, squared))
                weight = 1 / ((second + MIN_SQUARED_DISTANCE) * (second + MIN_SQUARED_DISTANCE))
                x, y, total_weight = (
                    x + weight * window[0, i],
                    y + weight * window[1, i],
                    total_weight + weight,
                )
            x, y = x / total_weight, y / total_weight
            rate = 1 / (time_s[row] - time_s[previous_row]) if knot else 0.0
            for k in range(previous_row + 1, row + 1):
                fraction = (time_s[row] - time_s[k]) * rate
                pyramid[level, 2 * k] = x + fraction * (previous_x - x)
                pyramid[level, 2 * k + 1] = y + fraction * (previous_y - y)
            previous_row, previous_x, previous_y = row, x, y
        stride *= DECIMATION
