"""Simulated laps of a running track, against the published length of each lane."""

import numpy as np
import pytest
from pytest import approx

import kalmantrack
from benchmarks.simulation import blur, make_table, simulate_chipset_error, simulate_streets
from tests.estimation.helpers import make_track, smooth_track, trace_oval
from tests.formats.helpers import decode_tables, read_data, write_data
from tests.formats.simulated_run import ROW_COUNT, encode_fit, simulate_run

# World Athletics' Track and Field Facilities Manual gives these for the standard track.
LANE_LENGTHS_M = {1: 400.0, 2: 407.04, 4: 422.37, 8: 453.03}


def simulate_race(rng, distance_m, **shape):
    along_m = np.linspace(0, distance_m, int(distance_m / rng.uniform(3.5, 6))) + rng.uniform(0, 400)
    fixes_m = trace_oval(along_m, excess_m=2.5, **shape) * np.exp(1j * rng.uniform(0, 7))
    return fixes_m + simulate_chipset_error(rng, len(fixes_m), 1.5)


def get_finding_kinds(result):
    return [finding["kind"] for finding in result.stats["findings"]]


def test_races_recorded_too_wide_get_their_true_distance():
    errors, unaided_errors = [], []
    for seed, distance_m in enumerate([800, 1500, 3000] * 4):
        track = make_track(simulate_race(np.random.default_rng(seed), distance_m))
        errors.append(kalmantrack.smooth(track, lane=1).stats["smoothed_distance_m"] / distance_m - 1)
        unaided_errors.append(kalmantrack.smooth(track).stats["smoothed_distance_m"] / distance_m - 1)
    assert min(unaided_errors) > 0.025
    assert np.abs(errors).max() < 0.008


@pytest.mark.parametrize("straight_m", [84.39, 100])
@pytest.mark.parametrize(("lane", "lap_m"), LANE_LENGTHS_M.items())
def test_each_lane_has_its_own_length(lane, lap_m, straight_m):
    fixes_m = simulate_race(np.random.default_rng(lane), 10 * lap_m, lap_m=lap_m, straight_m=straight_m)
    result = kalmantrack.smooth(make_track(fixes_m), lane=lane)
    assert result.stats["smoothed_distance_m"] == approx(10 * lap_m, rel=0.002)


@pytest.mark.parametrize("step", [1, 7, -1])
def test_distance_depends_on_neither_sampling_nor_direction(step):
    time_s = np.arange(1002)[:: abs(step)]
    fixes_m = trace_oval(4.0 * time_s, excess_m=2)[:: np.sign(step)]
    result = kalmantrack.smooth(make_track(fixes_m, time_s), lane=1)
    assert result.stats["smoothed_distance_m"] == approx(4004, rel=0.002)


def test_road_sections_stay_as_they_are():
    rng = np.random.default_rng(0)
    laps_m = trace_oval(np.arange(0, 2000, 4.0) + 40, excess_m=2)
    road_m = -3j * np.arange(1, 301)
    fixes_m = blur(np.r_[laps_m[0] + road_m[::-1], laps_m, laps_m[-1] + road_m], 1)
    track = make_track(fixes_m + simulate_chipset_error(rng, len(fixes_m), 1))
    (unaided, unaided_m), (result, corrected_m) = smooth_track(track), smooth_track(track, lane=1)
    on_road = np.r_[:260, -260:0]
    assert np.array_equal(corrected_m[on_road], unaided_m[on_road])
    assert np.ptp(result.columns.distance_m[[320, 720]]) == approx(1600, abs=6)
    assert "laps" in get_finding_kinds(unaided)
    assert "lane" in get_finding_kinds(result)
    assert unaided.stats["verdict"] == "good"


def test_stored_distance_follows_the_lane():
    fixes_m = trace_oval(4.0 * np.arange(ROW_COUNT), excess_m=2)
    recorded_m = np.cumsum(np.abs(np.diff(fixes_m, prepend=fixes_m[0])))
    table = simulate_run(has_faults=False).assign(**make_table(fixes_m), distance=recorded_m, speed=4.1)
    track, true_m = read_data(encode_fit(table)), 4 * (ROW_COUNT - 1)
    for lane, expected_m in ((None, recorded_m[-1]), (1, true_m)):
        tables = decode_tables(write_data(kalmantrack.smooth(track, lane=lane)))
        assert tables["session_mesgs"].total_distance[0] == approx(expected_m, abs=8)
        assert tables["lap_mesgs"].total_distance.sum() == approx(expected_m, abs=8)
        assert tables["record_mesgs"].distance.max() == approx(expected_m, abs=8)


def make_loop(corners_m):
    corners_m = np.tile(corners_m, 8)
    along_m = np.cumsum(np.abs(np.diff(corners_m, prepend=corners_m[0])))
    return blur(np.interp(np.arange(0, along_m[-1], 3.5), along_m, corners_m), 1)


@pytest.mark.parametrize(
    "path_m",
    [
        simulate_streets(np.random.default_rng(0), 3.2, 3000),
        make_loop([0, 135, 135 + 70j, 70j]),
        make_loop(64 * np.exp(2j * np.pi * np.arange(40) / 40)),
        make_loop([0, 200]),
        trace_oval(np.arange(0, 3000, 4.0), lap_m=333.3, straight_m=70),
    ],
    ids=["streets", "city block", "circle", "shuttle", "333 m track"],
)
def test_other_paths_are_unchanged(path_m):
    track = make_track(path_m + simulate_chipset_error(np.random.default_rng(1), len(path_m), 1))
    unaided, result = kalmantrack.smooth(track), kalmantrack.smooth(track, lane=1)
    assert result.points.equals(unaided.points)
    assert result.stats == unaided.stats


@pytest.mark.parametrize("lane", [0, 11, 1.5, "1", True])
def test_invalid_lane_is_refused(lane):
    with pytest.raises(kalmantrack.OptionError, match="lane must be an integer from 1 to 10"):
        kalmantrack.smooth(make_track(np.zeros(3, complex)), lane=lane)
