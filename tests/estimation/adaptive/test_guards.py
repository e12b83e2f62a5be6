"""The guards hold whatever the network predicts, so these tests replace its predictions."""

import numpy as np
import pytest

from benchmarks.simulation import simulate_route
from kalmantrack.estimation.learned import network
from kalmantrack.estimation.learned.smoother import Noise
from tests.estimation.adaptive.helpers import ROW_COUNT, get_statuses, simulate_watch_error
from tests.estimation.helpers import make_track, smooth_track


@pytest.fixture
def override_predictions(monkeypatch):
    """Return a function that sets the variances of some rows, in both channels."""
    sum_terms = network.sum_terms

    def override(rows, variances):
        def predict(xp, weights, log_terms):
            predictions = sum_terms(xp, weights, log_terms)
            for noise, variance in variances.items():
                predictions[noise, rows] = variance
            return predictions

        monkeypatch.setattr(network, "sum_terms", predict)

    return override


IGNORE_FIXES = {Noise.FIX: 1e15, Noise.ACCELERATION: 1e-3, Noise.ZERO_VELOCITY: 1e15, Noise.POSITION_STEP: 0}


def test_estimate_is_not_extrapolated_beyond_its_fixes(rng, override_predictions):
    fixes_m = 20.0 * np.minimum(np.arange(ROW_COUNT), 1000) + simulate_watch_error(rng)
    override_predictions(slice(1000, None), IGNORE_FIXES)
    result, smoothed_m = smooth_track(make_track(fixes_m))
    assert smoothed_m.real.max() < fixes_m.real.max() + 100
    assert (np.abs(smoothed_m - fixes_m) < result.columns.radius95_m)[1020:].all()


def test_consistent_fixes_overrule_the_estimate(rng, override_predictions):
    detour_m = 600j * np.sin(np.pi * (np.arange(ROW_COUNT) - 400).clip(0, 400) / 400) ** 2
    fixes_m = 5.0 * np.arange(ROW_COUNT) + detour_m + simulate_watch_error(rng)
    override_predictions(slice(400, 800), IGNORE_FIXES)
    result, smoothed_m = smooth_track(make_track(fixes_m))
    assert np.abs(smoothed_m - fixes_m).max() < 21
    assert result.columns.radius95_m[600] > 300
    assert result.stats["verdict"] == "doubtful"
    assert "poor_fit" in [finding["kind"] for finding in result.stats["findings"]]


@pytest.mark.parametrize("first_ignored_row", [0, 380])
def test_neither_side_of_a_lasting_leap_is_moved_to_the_other(rng, override_predictions, first_ignored_row):
    """Two recordings were joined with no time between them."""
    truth_m = simulate_route(rng, 4) + 5000j * (np.arange(ROW_COUNT) >= 400)
    position_step = np.r_[1e8, np.zeros(400 - first_ignored_row)]
    override_predictions(slice(first_ignored_row, 401), IGNORE_FIXES | {Noise.POSITION_STEP: position_step})
    result, smoothed_m = smooth_track(make_track(truth_m + simulate_watch_error(rng)))
    assert np.abs(smoothed_m - truth_m).max() < 25
    assert result.stats["verdict"] == "doubtful"


@pytest.mark.parametrize("variance", [np.nan, np.inf])
def test_result_that_is_not_finite_falls_back_to_the_recording(rng, override_predictions, variance):
    track = make_track(simulate_route(rng, 4) + simulate_watch_error(rng), ele=rng.normal(100, 3, ROW_COUNT))
    override_predictions(slice(100, 101), {Noise.ACCELERATION: variance})
    result, _ = smooth_track(track)
    for name in ("lat", "lon", "ele"):
        assert np.array_equal(getattr(result.columns, name), getattr(track.columns, name))
    assert np.isfinite(result.columns.radius95_m + result.columns.speed).all()
    assert result.stats["verdict"] == "doubtful"


@pytest.mark.parametrize(("offset_m", "elevation_offset_m"), [(60, 0), (0, 60)])
def test_track_with_a_large_correction_is_never_good(rng, offset_m, elevation_offset_m):
    is_spike = np.arange(ROW_COUNT) == 600
    fixes_m = simulate_route(rng, 4) + simulate_watch_error(rng) + offset_m * is_spike
    stats = smooth_track(make_track(fixes_m, ele=100.0 + elevation_offset_m * is_spike))[0].stats
    assert max(stats["horizontal_max_m"], stats["vertical_max_m"]) > 50
    assert stats["verdict"] == "repaired"


def test_fix_that_the_network_ignores_is_rejected_only_if_it_is_far(rng, override_predictions):
    override_predictions(slice(0, None, 3), {Noise.FIX: 1e15})
    result, _ = smooth_track(make_track(simulate_route(rng, 4) + simulate_watch_error(rng)))
    assert set(get_statuses(result)) == {"ok"}
