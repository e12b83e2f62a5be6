"""The adaptive model's elevations, on seeded simulations and judged against their truth."""

import numpy as np
import pytest
from pytest import approx

from benchmarks.simulation import (
    simulate_drift,
    simulate_route,
    simulate_smooth_noise,
)
from kalmantrack.metrics.motion import compute_step_ascents
from tests.estimation.adaptive.helpers import ROW_COUNT, simulate_watch_error
from tests.estimation.helpers import make_track, smooth_track


class TestElevation:
    def simulate_hilly_ride(self, rng, row_count=2400):
        truth_m = simulate_route(rng, 4, count=row_count)
        return truth_m + simulate_watch_error(rng, row_count), 500 + 40 * simulate_smooth_noise(
            rng, row_count, 120
        )

    def compute_ascent(self, elevation_m):
        return compute_step_ascents(elevation_m, np.zeros(len(elevation_m), dtype=int)).sum()

    def test_noisy_gps_elevations_give_the_true_ascent(self, rng):
        fixes_m, elevation_m = self.simulate_hilly_ride(rng)
        recorded_m = (
            elevation_m + simulate_drift(rng, len(fixes_m), 4, 30).real + rng.normal(0, 2, len(fixes_m))
        )
        assert self.compute_ascent(recorded_m) > 4 * self.compute_ascent(elevation_m)
        assert self.compute_ascent(
            smooth_track(make_track(fixes_m, ele=recorded_m))[0].columns.ele
        ) == approx(self.compute_ascent(elevation_m), rel=0.15)

    @pytest.mark.parametrize("resolution", [0.2, 1.0])
    def test_barometric_profile_keeps_its_summits(self, rng, resolution):
        fixes_m, elevation_m = self.simulate_hilly_ride(rng)
        elevation_m += 15 * np.maximum(
            1 - np.abs(np.arange(len(fixes_m)) - 1000) / 40, 0
        ) + simulate_smooth_noise(rng, len(fixes_m), 12)
        smoothed_m = smooth_track(make_track(fixes_m, ele=np.round(elevation_m / resolution) * resolution))[
            0
        ].columns.ele
        assert np.abs(smoothed_m - elevation_m).max() < 1 + resolution
        assert self.compute_ascent(smoothed_m) == approx(self.compute_ascent(elevation_m), rel=0.04)

    def test_sparse_barometric_profile_keeps_its_short_hills(self, rng):
        time_s = np.arange(0, ROW_COUNT, 5)
        elevation_m = np.round(6 * np.sin(time_s / 7.5), 1)
        smoothed_m = smooth_track(make_track(simulate_route(rng, 8)[time_s], time_s=time_s, ele=elevation_m))[
            0
        ].columns.ele
        assert self.compute_ascent(smoothed_m) == approx(self.compute_ascent(elevation_m), rel=0.03)

    def test_dropout_that_lasts_into_a_gap_is_repaired(self, rng):
        (fixes_m, elevation_m), time_s = self.simulate_hilly_ride(rng), np.r_[:1200, 1600:2400]
        recorded_m = elevation_m - 380 * ((np.arange(2400) > 950) & (np.arange(2400) < 1400))
        assert smooth_track(make_track(fixes_m[time_s], time_s, ele=recorded_m[time_s]))[
            0
        ].columns.ele == approx(elevation_m[time_s], abs=25)

    def test_permanent_recalibration_is_unchanged(self, rng):
        fixes_m, elevation_m = self.simulate_hilly_ride(rng, 6000)
        recorded_m = elevation_m + 90 * (np.arange(6000) > 4000)
        assert smooth_track(make_track(fixes_m, ele=recorded_m))[0].columns.ele[-100:] == approx(
            recorded_m[-100:], abs=1
        )

    def test_missing_elevations_stay_missing(self, rng):
        fixes_m, elevation_m = self.simulate_hilly_ride(rng)
        elevation_m[rng.random(len(fixes_m)) < 0.5] = np.nan
        assert (
            np.isnan(smooth_track(make_track(fixes_m, ele=elevation_m))[0].columns.ele)
            == np.isnan(elevation_m)
        ).all()

    def test_lift_during_a_pause_is_not_ascent(self, rng):
        segment = np.arange(ROW_COUNT) // 600
        result, _ = smooth_track(
            make_track(
                simulate_route(rng, 4), ele=400.0 * segment + rng.normal(0, 1, ROW_COUNT), segment=segment
            )
        )
        assert compute_step_ascents(result.columns.ele, segment).sum() == 0
        assert result.columns.ele[[599, 600]] == approx([0, 400], abs=1.5)
