"""Faults, and movements that resemble them, which users of other tools report. Each is simulated here."""

import numpy as np
import pytest
from pytest import approx

import kalmantrack
from benchmarks.simulation import (
    blur,
    compute_length,
    compute_rms,
    make_table,
    simulate_drift,
    simulate_jitter,
    simulate_route,
    simulate_streets,
)
from tests.estimation.adaptive.helpers import ROW_COUNT, get_statuses, simulate_watch_error
from tests.estimation.helpers import make_track, smooth_track

ROW = np.arange(ROW_COUNT)


def test_walk_with_coordinates_rounded_to_four_decimals(rng):
    truth_m = simulate_route(rng, 1.3, 2400, turn_rate=0.01)
    table = make_table(truth_m + simulate_watch_error(rng, 2400)).round({"lat": 4, "lon": 4})
    stats = kalmantrack.smooth(table).stats
    assert stats["smoothed_distance_m"] == approx(compute_length(truth_m), rel=0.05)
    assert stats["moving_time_s"] == approx(2400, rel=0.05)


@pytest.mark.parametrize("clock_offset_s", [0.4, -2.6])
def test_two_interleaved_location_providers(rng, clock_offset_s):
    truth_m = simulate_route(rng, 7)
    delayed_m = np.interp(ROW - 0.7, ROW, truth_m) + simulate_watch_error(rng)
    fixes_m = np.column_stack([truth_m + simulate_watch_error(rng), delayed_m]).ravel()
    result, _ = smooth_track(make_track(fixes_m, np.column_stack([ROW, ROW + clock_offset_s]).ravel()))
    assert compute_length(fixes_m) > 2 * compute_length(truth_m)
    assert result.stats["smoothed_distance_m"] == approx(compute_length(truth_m), rel=0.05)


def test_fixes_before_lock_on_another_continent(rng):
    truth_m = simulate_route(rng, 12)
    fixes_m = truth_m + simulate_watch_error(rng)
    fixes_m[:40] = -4e6 + np.cumsum(simulate_jitter(rng, 40, 3000))
    result, smoothed_m = smooth_track(make_track(fixes_m))
    assert (get_statuses(result)[:40] == "rejected").all()
    assert np.abs(smoothed_m - truth_m)[40:].max() < 10
    assert result.stats["smoothed_distance_m"] == approx(compute_length(truth_m), rel=0.05)


def test_outlier_that_the_receiver_forgets_slowly(rng):
    truth_m = simulate_route(rng, 1.4)
    error_m = 900j * np.exp(-np.abs(ROW - 500) / 6) * (ROW >= 500)
    result, smoothed_m = smooth_track(make_track(truth_m + simulate_watch_error(rng) + error_m))
    assert np.abs(smoothed_m - truth_m).max() < 25
    assert result.stats["smoothed_distance_m"] == approx(compute_length(truth_m), rel=0.03)


def test_ski_turns_are_preserved(rng):
    heading_rad = 0.9 * np.sin(2 * np.pi * ROW / rng.uniform(6, 10))
    truth_m = np.cumsum(blur(np.where(ROW // 150 % 2, 4j, 12 * np.exp(1j * heading_rad)), 1))
    result, smoothed_m = smooth_track(make_track(truth_m + simulate_watch_error(rng)))
    assert compute_length(smoothed_m) == approx(compute_length(truth_m), rel=0.02)
    assert result.stats["horizontal_p95_m"] < 3


def test_circles_of_a_glider_are_preserved(rng):
    turn_rate = blur(2 * np.pi / 24 * (np.arange(4800) // 300 % 2), 2)
    truth_m = np.cumsum(27 * np.exp(1j * np.cumsum(turn_rate)) + 4)[::4]
    result, smoothed_m = smooth_track(make_track(truth_m + simulate_jitter(rng, ROW_COUNT, 2), 4 * ROW))
    assert np.abs(smoothed_m - truth_m).max() < 15
    assert "rejected" not in get_statuses(result)


def test_vertical_climb_of_a_drone_is_preserved(rng):
    climb_mps = blur(np.repeat([0, 4, 0, 3, 0, -3], [30, 30, 200, 23, 200, 63]), 1)
    elevation_m, row_count = 300 + np.cumsum(climb_mps), len(climb_mps)
    truth_m = simulate_route(rng, blur(np.repeat([0, 6, 0, 6, 0], [65, 190, 33, 190, 68]), 2), row_count)
    recorded_m = elevation_m + simulate_drift(rng, row_count, 0.5).real
    result, _ = smooth_track(make_track(truth_m + simulate_watch_error(rng, row_count), ele=recorded_m))
    assert result.stats["smoothed_ascent_m"] == approx(189, rel=0.05)
    assert np.abs(result.columns.ele - elevation_m).max() < 5


def test_stop_does_not_absorb_an_excursion(rng):
    """A phone at rest, whose owner walks 1.6 km away and back between sparse, coarse fixes."""
    speed_mps = np.repeat([0, 1.4, 0, -1.4, 0], [60, 10, 5, 10, 60])
    truth_m = np.cumsum(120 * speed_mps) + 0j
    hacc = np.where(truth_m.real > 1, 65.0, 20.0)
    fixes_m = truth_m + simulate_jitter(rng, len(truth_m), hacc / 3)
    _, smoothed_m = smooth_track(make_track(fixes_m, 120 * np.arange(len(truth_m)), hacc=hacc))
    assert np.abs(smoothed_m - truth_m).max() < 100


@pytest.mark.parametrize("is_declared", [True, False])
def test_path_ends_at_its_last_fix_before_a_pause(rng, is_declared):
    time_s = np.r_[np.arange(0, 1500, 10), np.arange(9000, 10_000, 10)]
    truth_m, is_coarse = 25 * np.minimum(time_s, 1300) + 0j, (time_s > 1250) & (time_s < 1500)
    truth_m += 1.4j * np.maximum(time_s - 9000, 0)
    fixes_m = truth_m + simulate_jitter(rng, len(time_s), np.where(is_coarse, 100, 5))
    track = make_track(
        fixes_m, time_s, hacc=np.where(is_coarse, 3000, 15), segment=is_declared * (time_s >= 9000)
    )
    assert smooth_track(track)[1].real.max() < fixes_m.real.max() + 100


def test_phone_with_network_fixes_is_improved_and_few_fixes_are_rejected(rng):
    time_s = np.cumsum(rng.integers(5, 30, 150))
    truth_m = simulate_streets(rng, 5, time_s[-1] + 1)[time_s]
    hacc = np.repeat(rng.choice([8, 8, 8, 40], 50), 3) * rng.lognormal(0, 0.3, 150)
    fixes_m = truth_m + simulate_jitter(rng, 150, hacc / 2)
    result, smoothed_m = smooth_track(make_track(fixes_m, time_s, hacc=hacc))
    assert compute_rms(smoothed_m - truth_m) < compute_rms(fixes_m - truth_m)
    assert (np.abs(smoothed_m - truth_m) < result.columns.radius95_m).mean() > 0.88
    assert (get_statuses(result) == "rejected").mean() < 0.08
