"""The simplified paths of the overview's map."""

import base64

import numpy as np
from scipy.spatial import KDTree

import kalmantrack
from benchmarks.simulation import make_table, simulate_route
from kalmantrack.report.outline import MAX_POINTS_PER_TRACK, TOLERANCE_M, build_outline

EARTH_RADIUS_M = 6_378_137


def build_points(table):
    """Return the smoothed track and its outline, as rows of east and north in Web Mercator."""
    result = kalmantrack.smooth(table)
    outline = build_outline(result.columns, result.samples)
    low, high = np.reshape(outline["bounds"], (2, 2))
    fractions = np.frombuffer(base64.b64decode(outline["points"]), "<u2").reshape(-1, 2) / 65_534
    lat, lon = np.radians(result.points.lat), np.unwrap(np.radians(result.points.lon))
    track_m = EARTH_RADIUS_M * np.column_stack([lon, np.log(np.tan(np.pi / 4 + lat / 2))])
    return track_m, low + fractions * (high - low)


def measure_error(track_m, outline_m):
    dense_outline_m = np.linspace(outline_m[:-1], outline_m[1:], 2000).reshape(-1, 2)
    return KDTree(dense_outline_m).query(track_m)[0].max()


def test_outline_of_a_closed_loop_is_within_the_tolerance():
    track_m, outline_m = build_points(make_table(500 * np.exp(2j * np.pi * np.arange(601) / 600)))
    assert len(outline_m) < 50
    assert measure_error(track_m, outline_m) < TOLERANCE_M + 0.5


def test_outline_of_a_long_track_is_bounded_and_beats_even_spacing():
    track_m, outline_m = build_points(make_table(simulate_route(np.random.default_rng(0), 6, 20_000)))
    assert len(outline_m) == MAX_POINTS_PER_TRACK + 2
    evenly_spaced_m = track_m[np.linspace(0, len(track_m) - 1, len(outline_m)).astype(int)]
    assert measure_error(track_m, outline_m) < measure_error(track_m, evenly_spaced_m)


def test_outline_keeps_the_turn_of_an_out_and_back_across_the_antimeridian():
    table = make_table(5.0 * np.r_[0:300, 300:100:-1] + 0j)
    track_m, outline_m = build_points(table.assign(lon=(table.lon - table.lon[150]) % 360 - 180))
    assert np.ptp(outline_m[:, 0]) < 3000
    assert measure_error(track_m, outline_m) < TOLERANCE_M + 0.5
