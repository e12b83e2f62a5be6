"""The adaptive model's positions, on seeded simulations and judged against their truth."""

import numpy as np
import pytest
from pytest import approx

from benchmarks.simulation import (
    blur,
    compute_length,
    compute_rms,
    simulate_drift,
    simulate_jitter,
    simulate_route,
)
from tests.estimation.adaptive.helpers import ROW_COUNT, get_statuses, simulate_watch_error
from tests.estimation.helpers import make_track, smooth_track


class TestOrdinaryNoise:
    @pytest.mark.parametrize(("speed", "turn_rate"), [(1.2, 0.03), (8, 0.02), (30, 0.005), (220, 0.002)])
    @pytest.mark.parametrize("sigma_m", [1, 8])
    def test_noise_is_reduced_at_any_speed(self, rng, speed, turn_rate, sigma_m):
        truth_m = simulate_route(rng, speed, turn_rate=turn_rate)
        fixes_m = truth_m + simulate_jitter(rng, ROW_COUNT, sigma_m)
        _, smoothed_m = smooth_track(make_track(fixes_m))
        assert compute_rms(smoothed_m - truth_m) < 0.65 * compute_rms(fixes_m - truth_m)
        assert compute_length(smoothed_m) == approx(compute_length(truth_m), rel=0.03)

    def test_noise_is_reduced_across_a_change_of_sport(self, rng):
        truth_m = simulate_route(rng, blur(np.repeat([0.9, 10, 3.5], 600), 4), count=1800)
        fixes_m = truth_m + simulate_jitter(rng, 1800, np.repeat([5, 1, 2], 600))
        _, smoothed_m = smooth_track(make_track(fixes_m))
        for leg in np.split(np.arange(1800), 3):
            assert compute_rms((smoothed_m - truth_m)[leg]) < 0.65 * compute_rms((fixes_m - truth_m)[leg])
            assert compute_length(smoothed_m[leg]) == approx(compute_length(truth_m[leg]), rel=0.04)

    def test_stated_accuracy_reduces_the_error(self, rng):
        truth_m, sigma_m = simulate_route(rng, 4), rng.choice([2.0, 12.0], ROW_COUNT)
        fixes_m = truth_m + simulate_jitter(rng, ROW_COUNT, sigma_m)
        assert compute_rms(smooth_track(make_track(fixes_m, hacc=sigma_m))[1] - truth_m) < 0.95 * compute_rms(
            smooth_track(make_track(fixes_m))[1] - truth_m
        )

    def test_exact_recording_is_barely_changed(self, rng):
        truth_m = simulate_route(rng, 5, turn_rate=0.05)
        result, smoothed_m = smooth_track(make_track(truth_m))
        assert np.abs(smoothed_m - truth_m).max() < 0.3
        assert set(get_statuses(result)) == {"ok"}


class TestFaults:
    def smooth_with_fault(self, rng, fault, rows, **columns):
        truth_m = simulate_route(rng, 4)
        fixes_m = truth_m + simulate_watch_error(rng)
        fixes_m[rows] = fault(fixes_m[rows])
        result, smoothed_m = smooth_track(make_track(fixes_m, **columns))
        assert (get_statuses(result)[rows][1:] == "rejected").all()
        assert (np.delete(get_statuses(result), rows) == "rejected").sum() <= 2
        return result, np.abs(smoothed_m - truth_m)

    def test_spikes(self, rng):
        rows = np.array([0, 50, 300, 301, 700, ROW_COUNT - 1])
        _, error_m = self.smooth_with_fault(
            rng, lambda position_m: position_m + np.array([90, 30j, 400, -250j, 2e5, 60]), rows
        )
        assert error_m.max() < 7

    @pytest.mark.parametrize("offset_m", [25, 150, 900])
    def test_displaced_span(self, rng, offset_m):
        _, error_m = self.smooth_with_fault(
            rng, lambda position_m: position_m + offset_m, np.arange(400, 440)
        )
        assert error_m.max() < 7

    def test_outlier_after_a_pause(self, rng):
        result, error_m = self.smooth_with_fault(
            rng, lambda position_m: position_m + 300, np.array([600]), segment=np.arange(ROW_COUNT) // 600
        )
        assert get_statuses(result)[600] == "rejected"
        assert error_m.max() < 7

    def test_cold_start_in_steps(self, rng):
        _, error_m = self.smooth_with_fault(
            rng, lambda position_m: position_m + np.repeat([600, -300j, 120, 40j], 7), np.arange(28)
        )
        assert error_m.max() < 12

    def test_cold_start_that_converges_smoothly(self, rng):
        truth_m = simulate_route(rng, 3)
        fixes_m = truth_m + simulate_watch_error(rng) + 400 * np.exp(-np.arange(ROW_COUNT) / 8)
        result, smoothed_m = smooth_track(make_track(fixes_m))
        assert (get_statuses(result)[:15] == "rejected").all()
        assert compute_rms((smoothed_m - truth_m)[:60]) < 0.5 * compute_rms((fixes_m - truth_m)[:60])

    def test_cached_fix_that_comes_first_and_recurs(self, rng):
        truth_m, rows = simulate_route(rng, 4), np.arange(0, ROW_COUNT, 60)
        fixes_m, elevation_m = truth_m + simulate_watch_error(rng), 500 + np.arange(ROW_COUNT) / 10
        fixes_m[rows], elevation_m[rows] = 2000j, 0
        result, smoothed_m = smooth_track(make_track(fixes_m, ele=elevation_m))
        assert np.flatnonzero(get_statuses(result) == "rejected").tolist() == rows.tolist()
        assert np.abs(smoothed_m - truth_m).max() < 7
        assert result.columns.ele == approx(500 + np.arange(ROW_COUNT) / 10, abs=0.2)

    @pytest.mark.parametrize("start_row", [0, 200, 900])
    def test_ten_minutes_at_one_false_location(self, rng, start_row):
        truth_m, rows = simulate_route(rng, 4, count=2400), np.arange(start_row, start_row + 600)
        fixes_m = truth_m + simulate_watch_error(rng, 2400)
        fixes_m[rows] = truth_m[rows].mean() + 5000j
        result, smoothed_m = smooth_track(make_track(fixes_m))
        assert np.flatnonzero(get_statuses(result) == "rejected").tolist() == rows.tolist()
        assert compute_length(smoothed_m) < 1.01 * compute_length(truth_m)

    def test_position_frozen_in_a_tunnel(self, rng):
        _, error_m = self.smooth_with_fault(rng, lambda position_m: position_m[0], np.arange(500, 530))
        assert error_m.max() < 10

    @pytest.mark.parametrize(
        "fault",
        [
            lambda position_m: position_m + 5000,
            lambda position_m: position_m[0] + 5000 + 0.3 * np.cos(position_m.real),
        ],
    )
    def test_ten_minutes_displaced_by_kilometres(self, rng, fault):
        truth_m, rows = simulate_route(rng, 4, count=2400), np.arange(900, 1500)
        fixes_m = truth_m + simulate_watch_error(rng, 2400)
        fixes_m[rows] = fault(fixes_m[rows])
        result, smoothed_m = smooth_track(make_track(fixes_m))
        assert np.flatnonzero(get_statuses(result) == "rejected").tolist() == rows.tolist()
        assert compute_length(smoothed_m) < 1.01 * compute_length(truth_m)
        assert (np.abs(smoothed_m - truth_m) <= result.columns.radius95_m)[rows].all()
        [finding] = [finding for finding in result.stats["findings"] if finding["kind"] == "jump"]
        assert finding["rows"] == approx([900, 1500], abs=1)

    @pytest.mark.parametrize("offset_m", [40, 500])
    def test_stationary_phone_that_alternates_between_two_locations(self, rng, offset_m):
        is_away = np.repeat(np.arange(ROW_COUNT) % 2, rng.integers(2, 40, ROW_COUNT))[:ROW_COUNT]
        _, smoothed_m = smooth_track(make_track(is_away * offset_m + simulate_jitter(rng, ROW_COUNT, 0.3)))
        assert compute_length(smoothed_m) < 5

    @pytest.mark.parametrize("top_speed_mps", [25, 85])
    def test_descent_or_train_is_not_a_fault(self, rng, top_speed_mps):
        truth_m = simulate_route(rng, blur(np.repeat([1.4, top_speed_mps, 1.4], 400), 20), turn_rate=0.003)
        result, smoothed_m = smooth_track(make_track(truth_m + simulate_watch_error(rng)))
        assert "rejected" not in get_statuses(result)
        assert compute_length(smoothed_m) == approx(compute_length(truth_m), rel=0.005)


class TestCoarseFixes:
    @pytest.mark.parametrize("is_reversed", [False, True])
    def test_path_is_not_extrapolated_beyond_them(self, rng, is_reversed):
        """A train halts underground, where the phone has only cell towers."""
        time_s = np.arange(0, 1500, 10.0)
        truth_m, is_coarse = 25 * np.minimum(time_s, 1300) + 0j, time_s > 1200
        fixes_m = truth_m + simulate_jitter(rng, len(time_s), np.where(is_coarse, 100, 5))
        order = slice(None, None, -1 if is_reversed else 1)
        _, smoothed_m = smooth_track(
            make_track(fixes_m[order], time_s, hacc=np.where(is_coarse, 5000, 15)[order])
        )
        assert smoothed_m.real.max() < truth_m.real.max() + 400


class TestStops:
    @pytest.mark.parametrize(
        ("duration_s", "sigma_m", "jitter_m"), [(600, 3, 0.3), (600, 2, 3), (3600, 10, 1)]
    )
    @pytest.mark.parametrize("smoothed_by_receiver", [False, True])
    def test_stop_adds_no_distance(self, rng, duration_s, sigma_m, jitter_m, smoothed_by_receiver):
        activity = blur(np.repeat([1, 0, 1], [400, duration_s, 400]), 2)
        row_count = len(activity)
        truth_m = simulate_route(rng, 3 * activity, count=row_count)
        error_m = simulate_drift(rng, row_count, sigma_m) + simulate_jitter(rng, row_count, jitter_m)
        error_m = blur(error_m, 3) if smoothed_by_receiver else error_m
        result, smoothed_m = smooth_track(
            make_track(truth_m + simulate_watch_error(rng, row_count) / 3 + blur(1 - activity, 5) * error_m)
        )
        stop = slice(430, 370 + duration_s)
        assert compute_length(smoothed_m[stop]) < 2
        assert (get_statuses(result)[stop] != "ok").mean() > 0.98

    def test_one_fix_held_for_two_hours(self):
        truth_m = np.cumsum(blur(np.repeat([1.4, 0, 1.4], [300, 7200, 300]), 2)) + 0j
        assert np.abs(smooth_track(make_track(truth_m))[1] - truth_m).max() < 0.5

    def test_slow_switchbacks_are_not_a_stop(self, rng):
        truth_m = np.cumsum(0.5 * np.exp(2.75j * (np.arange(ROW_COUNT) // 30 % 2)))
        result, smoothed_m = smooth_track(make_track(truth_m + simulate_drift(rng, ROW_COUNT, 2)))
        assert (get_statuses(result) == "stopped").mean() < 0.05
        assert compute_length(smoothed_m) == approx(compute_length(truth_m), rel=0.15)

    @pytest.mark.parametrize("speed", [0.25, 0.5])
    def test_slow_hiker_is_not_stopped(self, rng, speed):
        truth_m = simulate_route(rng, speed, turn_rate=0.01)
        result, smoothed_m = smooth_track(
            make_track(
                truth_m + simulate_drift(rng, ROW_COUNT, 1.5, 100) + simulate_jitter(rng, ROW_COUNT, 0.5)
            )
        )
        assert (get_statuses(result) == "stopped").mean() < 0.05
        assert compute_length(smoothed_m) == approx(compute_length(truth_m), rel=0.1)


def integrate_turns(speed, rates):
    return np.cumsum(speed * np.exp(1j * np.cumsum(rates)))


SHAPES = {
    "switchbacks": integrate_turns(4, np.tile(np.repeat([0, np.pi / 5, 0, -np.pi / 5], [25, 5, 25, 5]), 20)),
    "400 m track": integrate_turns(5, np.tile(np.repeat([0, np.pi / 23], [17, 23]), 30)),
    "u-turns": np.cumsum(blur(np.tile(np.repeat([3, -3], 30), 20), 1)) + 0j,
    "pool lengths": np.cumsum(blur(np.tile(np.repeat([0.8, -0.8], 30), 20), 1)) + 0j,
    "sprints": np.cumsum(blur(np.tile(np.repeat([2, 8], [45, 15]), 20), 2)) + 0j,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_corners_and_sprints_are_preserved(rng, shape):
    truth_m = SHAPES[shape]
    fixes_m = truth_m + simulate_drift(rng, ROW_COUNT, 0.7) + simulate_jitter(rng, ROW_COUNT, 0.3)
    _, smoothed_m = smooth_track(make_track(fixes_m))
    assert compute_length(smoothed_m) == approx(
        compute_length(truth_m), rel=0.04 if shape == "pool lengths" else 0.025
    )
    assert compute_rms(smoothed_m - truth_m) < compute_rms(fixes_m - truth_m)
    assert np.abs(np.diff(smoothed_m)).max() > 0.97 * np.abs(np.diff(truth_m)).max()


@pytest.mark.parametrize("step", [10, 15, 30])
def test_bends_of_a_sparse_track_are_not_noise(step):
    truth_m = SHAPES["400 m track"][::step]
    assert (
        np.abs(smooth_track(make_track(truth_m, time_s=np.arange(0, ROW_COUNT, step)))[1] - truth_m).max() < 1
    )
