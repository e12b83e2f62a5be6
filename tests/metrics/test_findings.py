"""Each simulated fault is reported with the right kind, rows and size."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import kalmantrack
from benchmarks.simulation import (
    START_TIME,
    blur,
    compute_length,
    simulate_chipset_error,
    simulate_drift,
    simulate_jitter,
    simulate_route,
)
from kalmantrack.report.terminal import format_summary
from kalmantrack.units import UNIT_SYSTEMS
from tests.estimation.helpers import make_track

ROW_COUNT = 1200
ROW = np.arange(ROW_COUNT)


@pytest.fixture
def clean_fixes_m():
    rng = np.random.default_rng(0)
    return simulate_route(rng, 3) + simulate_chipset_error(rng, ROW_COUNT)


def mark_rows(start, stop):
    return (start <= ROW) & (stop > ROW)


def smooth_fixes(fixes_m, time_s=None, sport=None, **columns):
    return kalmantrack.smooth(replace(make_track(fixes_m, time_s, **columns), sport=sport))


def simulate_activity_and_drive():
    """Return a path of 20 minutes at 3 m/s, a stop, and a drive at 16 m/s."""
    speed_mps = blur(np.repeat([3, 0, 16, 0], [1200, 60, 400, 30]), 4)
    return simulate_route(np.random.default_rng(0), speed_mps, len(speed_mps), 0.005)


def test_clean_recording_is_good_even_with_a_short_gap(clean_fixes_m):
    for fixes_m in (clean_fixes_m, np.where(mark_rows(500, 525), np.nan, clean_fixes_m)):
        stats = smooth_fixes(fixes_m).stats
        assert (stats["verdict"], stats["findings"]) == ("good", [])


@pytest.mark.parametrize(
    ("error_m", "kind", "verdict", "rows", "size_m"),
    [
        (300 * mark_rows(500, 501), "spike", "repaired", [500, 500], 300),
        (150j * mark_rows(500, 530), "jump", "repaired", [500, 530], 150),
        (400 * mark_rows(0, 20), "cold_start", "repaired", [0, 20], 400),
        (np.where(mark_rows(400, 800), np.nan, 0), "outage", "doubtful", [399, 800], None),
        (5000 * mark_rows(600, ROW_COUNT), "break", "doubtful", [599, 600], 5000),
    ],
)
def test_position_fault_is_reported(clean_fixes_m, error_m, kind, verdict, rows, size_m):
    step_s = 3 if kind == "break" else 1  # makes both sides too long for either to be the fault
    stats = smooth_fixes(clean_fixes_m + error_m, ROW * step_s).stats
    [finding] = stats["findings"]
    assert (stats["verdict"], finding["kind"], finding["rows"]) == (verdict, kind, rows)
    outage_size_m = abs(clean_fixes_m[800] - clean_fixes_m[399])
    assert finding["size"] == approx(size_m or outage_size_m, rel=0.05)
    start_time = np.datetime64(finding["start"].removesuffix("Z"))
    assert start_time == START_TIME + np.timedelta64(step_s * rows[0], "s")


def test_wandering_during_a_stop_is_reported():
    rng = np.random.default_rng(0)
    stop_weight = blur(1.0 * mark_rows(400, 800), 2)
    truth_m = simulate_route(rng, 3 * (1 - stop_weight))
    error_m = simulate_drift(rng, ROW_COUNT, 6) + simulate_jitter(rng, ROW_COUNT, 0.5)
    [finding] = smooth_fixes(truth_m + stop_weight * error_m).stats["findings"]
    assert finding["kind"] == "wandering"
    assert 390 < finding["rows"][0] < 500
    assert 700 < finding["rows"][1] < 810


def test_elevation_dropout_is_reported(clean_fixes_m):
    elevation_m = 500 + ROW / 20 - 200 * mark_rows(300, 400)
    [finding] = smooth_fixes(clean_fixes_m, ele=elevation_m).stats["findings"]
    assert (finding["kind"], finding["rows"]) == ("height_dropout", [300, 400])
    assert finding["size"] == approx(200, abs=2)


def test_summary_groups_findings_of_one_kind(clean_fixes_m):
    stats = smooth_fixes(clean_fixes_m + 100 * (ROW % 300 == 150)).stats
    assert len(stats["findings"]) == 4
    assert format_summary(stats, UNIT_SYSTEMS["metric"])[1].startswith("- 4 spikes of up to 10")


def test_drive_after_a_run_suggests_a_crop_that_removes_it():
    truth_m = simulate_activity_and_drive()
    result = smooth_fixes(truth_m, sport="running")
    assert result.stats["smoothed_distance_m"] == approx(compute_length(truth_m), rel=0.01)
    [finding] = result.stats["findings"]
    assert finding["kind"] == "drive"
    assert f"--crop {finding['crop']}" in finding["text"]
    stats = kalmantrack.crop(result, finding["crop"]).stats
    assert stats["smoothed_distance_m"] == approx(compute_length(truth_m[:1230]), rel=0.02)

    # The span that a cropped track suggests also applies to the whole recording.
    [finding] = kalmantrack.crop(result, "0:05:00..").stats["findings"]
    stats = kalmantrack.crop(result, finding["crop"]).stats
    assert stats["smoothed_distance_m"] == approx(compute_length(truth_m[300:1230]), rel=0.02)


def test_drive_between_two_runs_suggests_its_removal():
    speed_mps = blur(np.repeat([3, 0, 20, 0, 3], [900, 30, 300, 30, 600]), 3)
    result = smooth_fixes(np.cumsum(speed_mps) + 0j, sport="running")
    for shown in (result, kalmantrack.crop(result, "0:05:00..")):
        [finding] = shown.stats["findings"]
        assert f"--remove {finding['remove']}" in finding["text"]
        stats = kalmantrack.edit(result, remove=finding["remove"]).stats
        assert (stats["findings"], stats["smoothed_distance_m"]) == ([], approx(4500, rel=0.01))


def test_fast_part_of_a_ride_is_not_a_drive():
    truth_m = simulate_activity_and_drive()
    stats = smooth_fixes(truth_m, sport="cycling").stats
    assert stats["smoothed_distance_m"] == approx(compute_length(truth_m), rel=0.01)
    assert stats["findings"] == []


@pytest.mark.parametrize("sport", ["cycling", None])
@pytest.mark.parametrize(("descent_mps", "kinds"), [(0, ["drive"]), (2, [])], ids=["level", "descent"])
def test_drive_after_a_ride_is_found_unless_it_is_a_descent(sport, descent_mps, kinds):
    speed_mps = blur(np.repeat([7, 0, 13, 23, 13, 0], [1500, 60, 60, 200, 60, 30]), 6)
    truth_m = simulate_route(np.random.default_rng(0), speed_mps, len(speed_mps), 0.005)
    result = smooth_fixes(truth_m, sport=sport, ele=1500 - descent_mps * np.cumsum(speed_mps > 10.0))
    findings = result.stats["findings"]
    assert [finding["kind"] for finding in findings] == kinds
    for finding in findings:
        cropped_m = kalmantrack.crop(result, finding["crop"]).stats["smoothed_distance_m"]
        assert cropped_m == approx(compute_length(truth_m[:1530]), rel=0.01)


def test_gap_is_an_outage_even_if_speed_is_recorded_after_it():
    is_recorded = ~mark_rows(400, 700)
    speed_mps = 10 + np.random.default_rng(0).normal(0, 0.1, is_recorded.sum())
    fixes_m = 10.0 * ROW + 300j * (ROW == 700)
    result = smooth_fixes(fixes_m[is_recorded], ROW[is_recorded], speed=speed_mps)
    assert "outage" in [finding["kind"] for finding in result.stats["findings"]]
    assert result.points.distance_m[[399, 400]].tolist() == approx([3990, 7000], abs=50)


def test_elapsed_time_speed_descent_and_pace():
    speed_mps = 1000 / 300
    stats = smooth_fixes(speed_mps * ROW + 0j, sport="running", ele=500 - ROW / 12).stats
    assert (stats["elapsed_time_s"], stats["average_speed_mps"]) == approx(
        (ROW_COUNT - 1, speed_mps), rel=1e-3
    )
    assert (stats["smoothed_ascent_m"], stats["smoothed_descent_m"]) == approx((0, 100), abs=0.5)
    assert "5:00 /km" in "".join(format_summary(stats, UNIT_SYSTEMS["metric"]))


def test_exactly_straight_track_is_no_weak_signal():
    assert smooth_fixes(8.0 * np.arange(3000) + 0j).stats["findings"] == []
