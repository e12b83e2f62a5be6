"""Recorded speed and heading, gaps and the radius, on seeded simulations and judged against their truth."""

import numpy as np
import pytest
from pytest import approx

from benchmarks.simulation import (
    compute_length,
    compute_rms,
    simulate_drift,
    simulate_jitter,
    simulate_route,
    simulate_smooth_noise,
)
from tests.estimation.adaptive.helpers import ROW_COUNT, get_statuses, simulate_watch_error
from tests.estimation.helpers import make_track, smooth_track


class TestSensors:
    def simulate_ride(self, rng):
        truth_m = simulate_route(rng, 6 + 2 * simulate_smooth_noise(rng, ROW_COUNT, 4))
        return (
            truth_m,
            truth_m + simulate_drift(rng, ROW_COUNT, 3, 10) + simulate_jitter(rng, ROW_COUNT, 2),
            np.gradient(truth_m),
        )

    def compute_speed_error(self, truth_m, fixes_m, **columns):
        return compute_rms(
            np.abs(np.diff(smooth_track(make_track(fixes_m, **columns))[1])) - np.abs(np.diff(truth_m))
        )

    @pytest.mark.parametrize(("lag_s", "scale"), [(0, 1), (7, 0.93), (1, 1.15)])
    def test_speed_reduces_the_error_at_any_lag_and_scale(self, rng, lag_s, scale):
        truth_m, fixes_m, velocity = self.simulate_ride(rng)
        speed = scale * np.interp(np.arange(ROW_COUNT) - lag_s, np.arange(ROW_COUNT), np.abs(velocity))
        assert self.compute_speed_error(truth_m, fixes_m, speed=speed) < 0.85 * self.compute_speed_error(
            truth_m, fixes_m
        )
        assert compute_length(smooth_track(make_track(fixes_m, speed=speed))[1]) == approx(
            compute_length(truth_m), rel=0.01
        )

    @pytest.mark.parametrize(("lag_s", "offset"), [(0, 0), (5, 0), (0, 12)])
    def test_heading_reduces_the_error_at_any_lag_and_offset(self, rng, lag_s, offset):
        truth_m, fixes_m, velocity = self.simulate_ride(rng)
        late = np.interp(np.arange(ROW_COUNT) - lag_s, np.arange(ROW_COUNT), velocity)
        speed, course = np.abs(velocity), (np.degrees(np.arctan2(late.real, late.imag)) + offset) % 360
        with_heading = compute_rms(smooth_track(make_track(fixes_m, speed=speed, course=course))[1] - truth_m)
        assert with_heading < 0.9 * compute_rms(smooth_track(make_track(fixes_m, speed=speed))[1] - truth_m)

    @pytest.mark.parametrize("fault", ["zero", "stuck", "km/h", "heading"])
    def test_faulty_sensor_is_ignored(self, rng, fault):
        truth_m, fixes_m, velocity = self.simulate_ride(rng)
        speed, late = np.abs(velocity), np.arange(ROW_COUNT) > 500
        columns = {
            "zero": {"speed": np.where(late, 0, speed)},
            "stuck": {"speed": np.where(late, 7.5, speed)},
            "km/h": {"speed": 3.6 * speed},
            "heading": {"course": np.zeros(ROW_COUNT)},
        }[fault]
        _, smoothed_m = smooth_track(make_track(fixes_m, **columns))
        assert compute_rms(smoothed_m - truth_m) < 1.05 * compute_rms(
            smooth_track(make_track(fixes_m))[1] - truth_m
        )
        assert compute_length(smoothed_m) == approx(compute_length(truth_m), rel=0.01)


class TestGaps:
    def test_short_gaps_are_bridged_and_long_ones_are_not(self, rng):
        truth_m = simulate_route(rng, 4)
        fixes_m = truth_m + simulate_watch_error(rng)
        fixes_m[:5] = fixes_m[200:215] = fixes_m[600:700] = np.nan
        result, smoothed_m = smooth_track(make_track(fixes_m))
        assert set(get_statuses(result)[200:215]) == {"filled"}
        assert np.abs(smoothed_m - truth_m)[200:215].max() < 7
        assert set(get_statuses(result)[np.r_[:5, 600:700]]) == {"missing"}
        assert np.isnan(smoothed_m[600:700]).all()

    @pytest.mark.parametrize("model", ["adaptive", "classic"])
    def test_nothing_is_smoothed_or_counted_across_a_pause(self, rng, model):
        truth_m = simulate_route(rng, 4) + 50j * (np.arange(ROW_COUNT) >= 600)
        result, smoothed_m = smooth_track(
            make_track(truth_m, segment=np.arange(ROW_COUNT) // 600), model=model
        )
        assert np.abs(smoothed_m - truth_m)[597:603].max() < 1.5
        assert result.columns.distance_m[600] == result.columns.distance_m[599]

    @pytest.mark.parametrize(("offset_m", "counted_m"), [(1200, 1200), (10, 0), (20_000, 0)])
    def test_undeclared_gap_counts_if_its_speed_is_plausible(self, offset_m, counted_m):
        is_after = np.arange(200) >= 100
        result, _ = smooth_track(
            make_track(
                4.0 * np.arange(200) + (offset_m - 4) * is_after + 0j, time_s=np.arange(200) + 300 * is_after
            )
        )
        assert result.columns.segment[100] == 1
        assert np.diff(result.columns.distance_m)[99] == approx(counted_m, abs=1)

    @pytest.mark.parametrize("sensor", ["speed", "raw_distance_m"])
    def test_distance_and_moving_time_include_an_outage_that_the_device_measured(self, rng, sensor):
        truth_m = simulate_route(rng, 3, turn_rate=0.05)
        fixes_m, speed = truth_m + simulate_watch_error(rng), np.abs(np.gradient(truth_m))
        fixes_m[300:900] = np.nan
        stats = smooth_track(
            make_track(fixes_m, **{sensor: speed if sensor == "speed" else np.cumsum(speed)})
        )[0].stats
        assert stats["smoothed_distance_m"] == approx(compute_length(truth_m), rel=0.02)
        assert stats["moving_time_s"] == approx(ROW_COUNT, abs=10)
        assert stats["top_speed_mps"] < 1.3 * speed.max()


class TestRadius:
    @pytest.mark.parametrize(("sigma_m", "jitter_m"), [(3, 0.3), (5, 3), (8, 8)])
    def test_radius_covers_the_truth_and_is_not_too_wide(self, rng, sigma_m, jitter_m):
        truth_m = simulate_route(rng, 4, count=3000)
        result, smoothed_m = smooth_track(
            make_track(truth_m + simulate_drift(rng, 3000, sigma_m) + simulate_jitter(rng, 3000, jitter_m))
        )
        error_m, radius_m = np.abs(smoothed_m - truth_m), result.columns.radius95_m
        assert (error_m <= radius_m).mean() > 0.9
        assert np.median(radius_m) < 2 * np.quantile(error_m, 0.95)

    def test_radius_grows_in_a_gap(self, rng):
        fixes_m = simulate_route(rng, 8, turn_rate=0.05) + simulate_watch_error(rng)
        fixes_m[500:528] = np.nan
        radius_m = smooth_track(make_track(fixes_m))[0].columns.radius95_m
        assert radius_m[514] > 1.1 * radius_m[490]
