"""A smoothed path reduced to a few hundred points, for the overview's map."""

import base64
from typing import TypedDict

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, Vectors, mark_changes
from kalmantrack.report.plot_data import number_lines, unwrap_longitude
from kalmantrack.timeline import Samples
from kalmantrack.track import SmoothedColumns
from kalmantrack.track.geodesy import to_mercator

TOLERANCE_M = 6.0  # in Web Mercator metres
MAX_POINTS_PER_TRACK = 200  # besides the ends of its lines
MAX_TRACK_COUNT = 50  # a table's further tracks share the points of this many
MAX_COORDINATE = 0xFFFE
SEPARATOR = 0xFFFF


class Outline(TypedDict):
    """A path in Web Mercator. Manifest entries store it, so it must not change.

    Attributes:
        bounds: West, south, east and north, in metres.
        points: Base64 of little-endian uint16 pairs: east and north, from 0 to MAX_COORDINATE across
            `bounds`. A pair of SEPARATOR lies between lines.
    """

    bounds: list[int]
    points: str


def build_outline(columns: SmoothedColumns, samples: Samples) -> Outline | None:
    """Return the outline of `columns`, which are in file order, or None if no row has a position."""
    lat, lon = columns.lat[samples.order.rows], columns.lon[samples.order.rows]
    has_position = ~np.isnan(lat)
    if not has_position.any():
        return None
    position = to_mercator(lat, unwrap_longitude(lon))[has_position]
    line_index = number_lines(lat, samples)[has_position]
    track_count = min(len(samples.order.track_boundaries) - 1, MAX_TRACK_COUNT)
    kept = _simplify(position, mark_changes(line_index), MAX_POINTS_PER_TRACK * track_count)

    coordinates = np.column_stack([position[kept].real, position[kept].imag])
    low, high = np.floor(coordinates.min(axis=0)), np.floor(coordinates.max(axis=0)) + 1
    quantized = np.rint((coordinates - low) / (high - low) * MAX_COORDINATE).astype("<u2")
    quantized = np.insert(quantized, np.flatnonzero(mark_changes(line_index[kept])), SEPARATOR, axis=0)
    return Outline(bounds=np.r_[low, high].astype(int).tolist(), points=base64.b64encode(quantized).decode())


def _simplify(position: Vectors, is_line_start: Mask, max_point_count: int) -> Ints:
    """Return the points that Douglas and Peucker's algorithm keeps, splitting many segments in each pass."""
    is_kept = is_line_start | np.r_[is_line_start[1:], True]
    is_kept[0] = True
    remaining_count = max_point_count
    while remaining_count:
        kept = np.flatnonzero(is_kept)
        segment = np.cumsum(is_kept) - 1
        deviation_m = _measure_deviation(position, kept, segment)
        peak_m = np.maximum.reduceat(deviation_m, kept)
        # Only the worst segments are split, so that the points go where they matter most.
        threshold_m = max(TOLERANCE_M, peak_m.max() / 2)
        peaks = np.flatnonzero((deviation_m == peak_m[segment]) & (deviation_m > threshold_m))
        peaks = peaks[np.diff(segment[peaks], prepend=-1) > 0]  # the first of equal ones
        if not len(peaks):
            break
        peaks = peaks[np.argsort(-deviation_m[peaks], kind="stable")][:remaining_count]
        is_kept[peaks] = True
        remaining_count -= len(peaks)
    return np.flatnonzero(is_kept)


def _measure_deviation(position: Vectors, kept: Ints, segment: Ints) -> Floats:
    """Return each point's distance from the chord between the `kept` points of its `segment`."""
    chord = np.diff(position[kept], append=position[-1])
    # A chord of length zero, as a closed loop has, gives the distance from its start.
    reciprocal = np.divide(1, chord, out=np.zeros_like(chord), where=chord != 0)
    offset = position - position[kept][segment]
    fraction = (offset * reciprocal[segment]).real.clip(0, 1)
    return np.asarray(np.abs(offset - fraction * chord[segment]))
