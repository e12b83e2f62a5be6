"""Properties of any track: invariance, finite output, and correct geometry anywhere on Earth."""

import numpy as np
import pandas as pd
import pytest
from geographiclib.geodesic import Geodesic
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx
from threadpoolctl import threadpool_limits

from benchmarks.simulation import (
    START_TIME,
    blur,
    compute_length,
    simulate_drift,
    simulate_jitter,
    simulate_route,
    simulate_streets,
)
from kalmantrack import Track, smooth
from kalmantrack.options import MODEL_DESCRIPTIONS
from kalmantrack.track.geodesy import compute_offsets
from tests.estimation.helpers import make_track, smooth_positions, smooth_track

MODELS = list(MODEL_DESCRIPTIONS)
POSITIONS = st.one_of(
    st.tuples(st.floats(-90, 90), st.floats(-180, 180)),
    st.tuples(st.floats(45, 45.001), st.floats(7, 7.001)),
    st.just((45.0, 7.0)),
    st.just((np.nan, np.nan)),
)
SENSOR_VALUES = st.one_of(st.floats(0, 30), st.floats(allow_infinity=False), st.just(np.nan))
TIME_STEPS_S = st.sampled_from([0, 0, 0.001, 1, 1, 1, 1, 7, 100, -3, 1e7])
ROWS = st.tuples(TIME_STEPS_S, POSITIONS, SENSOR_VALUES, SENSOR_VALUES, SENSOR_VALUES, SENSOR_VALUES)


def simulate_faulty_fixes():
    """Return fixes with noise, a stop, a spike and a jump."""
    rng = np.random.default_rng(0)
    truth_m = simulate_route(rng, blur(np.repeat([3, 0, 3], 300), 2), 900)
    fixes_m = truth_m + simulate_drift(rng, 900, 2) + simulate_jitter(rng, 900, 0.5)
    fixes_m[100] += 300
    fixes_m[700:720] += 90j
    return fixes_m


def make_geodesic_track(position_m, start_lat, start_lon, start_time=START_TIME):
    """Return a track that takes the steps of `position_m` on the ellipsoid."""
    lat, lon = [start_lat], [start_lon]
    for step_m in np.diff(position_m):
        azimuth_deg = np.degrees(np.arctan2(step_m.real, step_m.imag))
        end = Geodesic.WGS84.Direct(lat[-1], lon[-1], azimuth_deg, abs(step_m))
        lat.append(end["lat2"])
        lon.append(end["lon2"])
    time = start_time + np.arange(len(lat)).astype("m8[s]")
    return Track.from_columns({"time": time, "lat": lat, "lon": lon})


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "names", [("residual_m", "distance_m", "speed"), ("radius95_m",)], ids=["path", "radius"]
)
@settings(max_examples=8, phases=[Phase.generate])  # shrinking an expected failure takes minutes
@given(
    lat=st.floats(-70, 70),
    lon=st.floats(-180, 180),
    angle_rad=st.floats(0, 6.3),
    delay_days=st.integers(-9000, 9000),
)
def test_estimate_is_invariant_to_translation_rotation_and_delay(
    model, names, lat, lon, angle_rad, delay_days
):
    fixes_m = simulate_faulty_fixes()
    expected = smooth(make_geodesic_track(fixes_m, 46, 8), model=model).points
    start_time = START_TIME + np.timedelta64(delay_days, "D")
    transformed = make_geodesic_track(fixes_m * np.exp(1j * angle_rad), lat + 1e-3, lon, start_time)
    points = smooth(transformed, model=model).points
    assert points["status"].equals(expected["status"])
    for name in names:
        assert_allclose(points[name], expected[name], atol=0.05, rtol=1e-4)


@settings(max_examples=300)
@given(
    rows=st.lists(ROWS, min_size=1, max_size=30), model=st.sampled_from(MODELS), forward_only=st.booleans()
)
def test_every_fix_gets_a_finite_estimate(rows, model, forward_only):
    dt_s, positions, *sensor_values = map(np.array, zip(*rows, strict=True))
    sensors = dict(zip(("ele", "speed", "course", "hacc"), sensor_values, strict=True))
    time = START_TIME + (np.cumsum(dt_s) * 1e6).astype("m8[us]")
    track = Track.from_columns({"time": time, "lat": positions[:, 0], "lon": positions[:, 1], **sensors})
    result = smooth(track, model=model, forward_only=forward_only)
    has_fix = ~np.isnan(track.columns.lat)
    assert result.points["time"].equals(track.points["time"])
    assert (np.abs(result.columns.lat[has_fix]) <= 90).all()
    assert (np.abs(result.columns.lon[has_fix]) <= 180).all()
    assert np.isfinite(result.columns.distance_m).all()
    assert (np.isfinite(result.columns.ele) == np.isfinite(track.columns.ele)).all()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("count", [1, 2, 3, 200])
def test_identical_positions_or_times_are_unchanged(model, count):
    assert np.abs(smooth_positions(make_track(np.zeros(count, complex)), model=model)).max() < 1e-6
    line_m = 5.0 * np.arange(count) + 0j
    assert np.abs(smooth_positions(make_track(line_m, np.zeros(count)), model=model) - line_m).max() < 1e-6


def test_estimate_does_not_depend_on_the_blas_thread_count():
    rng = np.random.default_rng(0)
    track = make_track(simulate_route(rng, 4, 5000) + simulate_jitter(rng, 5000, 2))
    estimates = []
    for thread_count in (1, 2):
        with threadpool_limits(thread_count):
            estimates.append(smooth_positions(track))
    assert np.array_equal(*estimates)


def test_smoothing_is_deterministic_and_shares_no_memory_with_its_input():
    track = make_track(simulate_faulty_fixes(), heart_rate=np.full(900, 120.0))
    original_points = track.points.copy()
    points = smooth(track).points
    pd.testing.assert_frame_equal(points, smooth(track).points, check_exact=True)
    points.loc[:, "heart_rate"] = 0.0
    pd.testing.assert_frame_equal(track.points, original_points, check_exact=True)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("lat", "lon", "azimuth_deg", "speed_mps", "step_s", "distance_m"),
    [(-17, 179.98, 80, 8, 1, 5000), (85, 30, 75, 5, 2, 20_000), (40, -74, 50, 240, 5, 1_600_000)],
    ids=["antimeridian", "85 degrees", "flight"],
)
def test_geodesic_keeps_its_length_and_shape(model, lat, lon, azimuth_deg, speed_mps, step_s, distance_m):
    count = distance_m // speed_mps // step_s
    time_s = np.cumsum(np.random.default_rng(0).choice([0, 1, 1, 1, 2], count) * step_s)
    points = [Geodesic.WGS84.Direct(lat, lon, azimuth_deg, along_m) for along_m in speed_mps * time_s]
    columns = {
        "time": START_TIME + time_s.astype("m8[s]"),
        "lat": [point["lat2"] for point in points],
        "lon": [point["lon2"] for point in points],
    }
    result = smooth(Track.from_columns(columns), model=model)
    assert result.columns.distance_m[-1] == approx(speed_mps * (time_s[-1] - time_s[0]), rel=5e-4)
    assert result.columns.residual_m.max() < 0.25


def test_antipodal_spike_is_removed():
    track = make_track(simulate_route(np.random.default_rng(0), 5, 300))
    truth = track.columns
    track.points.loc[150, ["lat", "lon"]] = -33.0, -170.0
    smoothed = smooth(track).columns
    assert smoothed.raw_lat[150] == -33
    assert np.abs(compute_offsets(truth.lat, truth.lon, smoothed.lat, smoothed.lon)).max() < 0.3


def test_estimate_does_not_depend_on_block_boundaries(monkeypatch):
    rng = np.random.default_rng(0)
    truth_m = simulate_route(rng, 4, 6000)
    track = make_track(truth_m + simulate_jitter(rng, 6000, 2))
    single_block_m = smooth_positions(track)
    monkeypatch.setattr("kalmantrack.estimation.learned.stages.BLOCK_ROW_COUNT", 2048)
    multi_block_m = smooth_positions(track)
    assert np.abs(multi_block_m - single_block_m).max() < 1e-3


def test_long_track_is_as_accurate_at_the_seams_of_its_blocks(monkeypatch):
    rng = np.random.default_rng(0)
    truth_m, elevation_m = simulate_route(rng, 4, 12_000), 50 * np.sin(np.arange(12_000) / 200)
    fixes_m = truth_m + simulate_jitter(rng, 12_000, 2)
    fixes_m[4080:4110] += 300  # a displaced span across a seam
    track = make_track(fixes_m, ele=elevation_m + rng.normal(0, 2, 12_000))
    whole_error_m = np.abs(smooth_positions(track) - truth_m)
    monkeypatch.setattr("kalmantrack.estimation.blocks.ESTIMATION_ROW_COUNT", 4096)
    result, smoothed_m = smooth_track(track)
    seams = np.r_[4070:4120, 8170:8220]
    assert np.abs(smoothed_m - truth_m)[seams].max() < whole_error_m[seams].max() + 0.5
    assert np.abs(np.diff(smoothed_m - truth_m))[seams].max() < 1
    assert np.abs(result.columns.ele - elevation_m)[seams].max() < 2
    assert result.stats["smoothed_distance_m"] == approx(compute_length(truth_m), rel=0.005)


@pytest.mark.parametrize("model", MODELS)
def test_options_act_in_the_documented_direction(model):
    rng = np.random.default_rng(0)
    fixes_m = simulate_route(rng, 4) + simulate_jitter(rng, 1200, 3)
    elevation_m = rng.normal(100, 3, 1200)
    track = make_track(fixes_m, ele=elevation_m)

    def get_length(**options):
        return compute_length(smooth_positions(track, model=model, **options))

    assert get_length(gps_noise=30, acceleration=0.3) < get_length(gps_noise=0.3, acceleration=0.3)
    assert get_length(gps_noise=3, acceleration=0.1) < get_length(gps_noise=3, acceleration=5)
    assert get_length() < get_length(forward_only=True) < compute_length(fixes_m)
    assert (smooth(track, model=model, keep_elevation=True).columns.ele == elevation_m).all()
    assert smooth(track, model=model).columns.ele.std() < 1.5


@settings(max_examples=15)
@given(seed=st.integers(0, 999), speed_mps=st.sampled_from([1.4, 3.2, 7.5]))
def test_estimate_is_invariant_to_row_order(seed, speed_mps):
    rng = np.random.default_rng(seed)
    fixes_m = simulate_streets(rng, speed_mps, 400) + simulate_jitter(rng, 400, 0.5)
    permutation = rng.permutation(400)
    expected, expected_m = smooth_track(make_track(fixes_m))
    result, smoothed_m = smooth_track(make_track(fixes_m[permutation], permutation))
    assert_allclose(smoothed_m, expected_m[permutation], atol=1e-6)
    assert result.stats["smoothed_distance_m"] == expected.stats["smoothed_distance_m"]


@settings(max_examples=60)
@given(
    seed=st.integers(0, 999),
    speed_mps=st.sampled_from([1.4, 3.2, 7.5, 20]),
    step_s=st.sampled_from([1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 120, 300]),
)
def test_downsampled_exact_track_barely_moves(seed, speed_mps, step_s):
    truth_m = simulate_streets(np.random.default_rng(seed), speed_mps, 150 * step_s)[::step_s]
    smoothed_m = smooth_positions(make_track(truth_m, np.arange(150) * step_s))
    assert np.abs(smoothed_m - truth_m).max() < 5


@settings(max_examples=40)
@given(
    seed=st.integers(0, 999),
    row=st.integers(0, 399),
    spike_m=st.floats(50, 1e5),
    angle_rad=st.floats(0, 6.3),
)
def test_one_spike_barely_changes_the_estimate(seed, row, spike_m, angle_rad):
    rng = np.random.default_rng(seed)
    fixes_m = simulate_streets(rng, 4, 400) + simulate_drift(rng, 400, 2) + simulate_jitter(rng, 400, 0.5)
    spiked_m = fixes_m.copy()
    spiked_m[row] += spike_m * np.exp(1j * angle_rad)
    change_m = np.abs(smooth_positions(make_track(spiked_m)) - smooth_positions(make_track(fixes_m)))
    assert np.delete(change_m, row).max() < 3
    assert change_m[row] < 4
