"""Simulated recordings beside simulated references."""

import numpy as np
import pytest
from pytest import approx

from benchmarks import aiding_suites
from benchmarks.accuracy import make_trial, smooth_trial
from benchmarks.aiding_suites import SECONDS_PER_DAY, make_pass_case, make_reference_case
from benchmarks.simulation import (
    compute_length,
    compute_rms,
    extract_positions,
    make_table,
    simulate_chipset_error,
    simulate_drift,
    simulate_hills,
    simulate_smooth_noise,
    simulate_streets,
)
from kalmantrack.estimation.pipeline import NO_AIDING
from tests.estimation.helpers import trace_oval


@pytest.fixture(params=range(2000, 2003))
def rng(request):
    return np.random.default_rng(request.param)


def smooth_aided_and_unaided(case):
    trial = make_trial(case)
    return smooth_trial(trial), smooth_trial(trial._replace(aiding=NO_AIDING))


def compute_distances(first, second):
    return np.abs(extract_positions(first) - extract_positions(second))


@pytest.mark.parametrize(
    "simulate",
    [
        aiding_suites.simulate_daily_loop,
        aiding_suites.simulate_race_on_a_course,
        aiding_suites.simulate_switchbacks,
    ],
)
def test_drift_is_reduced_and_the_radius_still_covers_the_truth(rng, simulate):
    case = simulate(rng)
    aided, unaided = smooth_aided_and_unaided(case)
    error_m = compute_distances(aided, case.truth)
    assert compute_rms(error_m) < 0.85 * compute_rms(compute_distances(unaided, case.truth))
    assert (error_m < aided.radius95_m).mean() > 0.9


def test_parallel_street_changes_nothing(rng):
    aided, unaided = smooth_aided_and_unaided(aiding_suites.simulate_next_street(rng))
    assert np.array_equal(extract_positions(aided), extract_positions(unaided))


@pytest.mark.parametrize("excess_m", [4, 9, 16])
def test_path_around_a_running_track_does_not_rescale_its_laps(rng, excess_m):
    distance_m = np.arange(0, 4000, 4.0)
    laps_m, outer_path_m = trace_oval(distance_m), trace_oval(distance_m, excess_m=excess_m)
    aided, unaided = smooth_aided_and_unaided(make_reference_case(rng, laps_m, [outer_path_m] * 5, 2))
    assert compute_length(extract_positions(aided)) == approx(
        compute_length(extract_positions(unaided)), rel=0.01
    )


def test_crossing_references_add_no_error(rng):
    case = aiding_suites.simulate_crossings(rng)
    aided, unaided = smooth_aided_and_unaided(case)
    unaided_error_m = compute_rms(compute_distances(unaided, case.truth))
    assert compute_rms(compute_distances(aided, case.truth)) < unaided_error_m + 0.5


def test_detour_is_not_snapped_to_the_references(rng):
    case = aiding_suites.simulate_detour(rng)
    is_on_detour = extract_positions(case.truth).imag > 35
    correction_m = compute_distances(*smooth_aided_and_unaided(case))
    assert np.median(correction_m[is_on_detour]) < 2


def test_same_day_references_weigh_less_than_independent_ones(rng):
    path_m = simulate_streets(rng, 3.2, 600, has_stops=False)
    case = make_pass_case(rng, path_m, 0, 2)
    biased_path_m = path_m + simulate_drift(rng, 600, 4)

    def compute_correction(spacing_s):
        references = []
        for index in range(5):
            time_s = np.arange(600) + SECONDS_PER_DAY + index * spacing_s
            references.append(make_table(biased_path_m + simulate_drift(rng, 600, 4), time_s))
        return compute_rms(compute_distances(*smooth_aided_and_unaided(case._replace(references=references))))

    assert compute_correction(1000) < 0.9 * compute_correction(SECONDS_PER_DAY)


@pytest.mark.parametrize(("outage_step_s", "is_bridged"), [(1, True), (3, False)])
def test_outage_is_bridged_along_a_reference_of_plausible_length(rng, outage_step_s, is_bridged):
    row = np.arange(600)
    path_m = np.cumsum(5 * np.exp(1j * np.cumsum(0.02 * np.sin(row / 25))))
    is_outage = (row >= 250) & (row < 350)
    fixes_m = path_m + simulate_chipset_error(rng, 600)
    fixes_m[is_outage] = np.nan
    recording = make_table(fixes_m, np.cumsum(np.where(is_outage, outage_step_s, 1)))
    case = make_reference_case(rng, path_m, [path_m] * 3, 2)._replace(recording=recording)
    trajectory = smooth_trial(make_trial(case))
    assert np.isfinite(trajectory.lat[is_outage]).all() == is_bridged
    if is_bridged:
        assert np.abs(extract_positions(trajectory) - path_m)[is_outage].max() < 15
        assert trajectory.reference_step_m.sum() == approx(compute_length(path_m[249:351]), rel=0.03)


def test_barometric_references_correct_gps_elevations(rng):
    count = 1200
    path_m = simulate_streets(rng, 5, count, has_stops=False)
    true_elevation_m = simulate_hills(rng, path_m, 12, 200)
    references = []
    for day in (1, 2, 3):
        fixes_m = path_m + simulate_chipset_error(rng, count)
        elevation_m = true_elevation_m + 9 * day + 0.1 * simulate_smooth_noise(rng, count, 5)
        references.append(make_table(fixes_m, np.arange(count) + day * SECONDS_PER_DAY, ele=elevation_m))
    fixes_m = path_m + simulate_chipset_error(rng, count)
    elevation_m = true_elevation_m + simulate_drift(rng, count, 6).real + rng.normal(0, 1, count)
    recording = make_table(fixes_m, ele=elevation_m)
    case = make_pass_case(rng, path_m, 0)._replace(recording=recording, references=references)
    aided, unaided = smooth_aided_and_unaided(case)
    assert np.std(aided.elevation_m - true_elevation_m) < 0.5 * np.std(unaided.elevation_m - true_elevation_m)
