"""Gaps, pauses and impossible timestamps, against the distance and the times that were simulated."""

import numpy as np
import pytest
from pytest import approx

import kalmantrack
from benchmarks.simulation import START_TIME, make_table, simulate_chipset_error
from tests.estimation.helpers import make_track
from tests.formats.helpers import read_data, smooth_data, write_data

ROW_COUNT, SPEED_MPS = 600, 3.0
ROW = np.arange(ROW_COUNT)
DURATION_S, DISTANCE_M = ROW_COUNT - 1, SPEED_MPS * (ROW_COUNT - 1)
FIXES_M = SPEED_MPS * ROW + simulate_chipset_error(np.random.default_rng(0), ROW_COUNT, 0.5)
WEEK_S = 7 * 86_400


def make_track_with_gap(gap_s, gap_speed_mps, **columns):
    is_after = ROW >= ROW_COUNT // 2
    return make_track(FIXES_M + gap_s * gap_speed_mps * is_after, ROW + gap_s * is_after, **columns)


def get_finding_kinds(stats):
    return [finding["kind"] for finding in stats["findings"]]


@pytest.mark.parametrize("gap_s", [20, 70, 400])
@pytest.mark.parametrize("gap_speed_mps", [0, 0.3, 1.2, 15], ids=["stop", "shuffle", "walk", "car"])
def test_unmarked_pause_adds_nothing_and_is_no_fault(gap_s, gap_speed_mps):
    stats = kalmantrack.smooth(make_track_with_gap(gap_s, gap_speed_mps)).stats
    assert stats["smoothed_distance_m"] == approx(DISTANCE_M, abs=15)
    assert stats["moving_time_s"] == approx(DURATION_S, abs=3)
    assert stats["elapsed_time_s"] == DURATION_S + gap_s
    assert max(stats["top_speed_mps"], stats["raw_top_speed_mps"]) < 1.4 * SPEED_MPS
    assert (stats["verdict"], stats["findings"]) == ("good", [])


@pytest.mark.parametrize("gap_s", [20, 70, 400])
def test_tunnel_adds_distance_and_moving_time(gap_s):
    stats = kalmantrack.smooth(make_track_with_gap(gap_s, SPEED_MPS)).stats
    assert stats["smoothed_distance_m"] == approx(DISTANCE_M + gap_s * SPEED_MPS, abs=15)
    assert stats["moving_time_s"] == approx(DURATION_S + gap_s, abs=3)


@pytest.mark.parametrize(("gap_speed_mps", "counted_m"), [(SPEED_MPS, 0), (0.2, 270)], ids=["pause", "loop"])
def test_device_distance_decides_a_gap(gap_speed_mps, counted_m):
    device_m = SPEED_MPS * ROW + counted_m * (ROW >= ROW_COUNT // 2)
    stats = kalmantrack.smooth(make_track_with_gap(90, gap_speed_mps, raw_distance_m=device_m)).stats
    assert stats["smoothed_distance_m"] == approx(DISTANCE_M + counted_m, abs=15)


def make_track_with_outage():
    """Return a track whose wheel sensor measured a loop without fixes."""
    is_lost = (ROW >= 200) & (ROW < 400)
    fixes_m = np.where(is_lost, np.nan, FIXES_M - 550 * (ROW >= 400))
    return make_track(fixes_m, raw_distance_m=SPEED_MPS * ROW)


def make_track_with_paused_rows():
    is_paused = (ROW >= 200) & (ROW < 400)
    return make_track(FIXES_M, paused=is_paused * 1.0, segment=(ROW >= 400) * 1)


@pytest.mark.parametrize("format", ["gpx", "csv"])
@pytest.mark.parametrize(
    ("track", "expected_m"),
    [
        (make_track_with_gap(400, SPEED_MPS), DISTANCE_M + 1200),
        (make_track_with_gap(70, 1.2), DISTANCE_M),
        (make_track_with_gap(70, SPEED_MPS, raw_distance_m=SPEED_MPS * ROW), DISTANCE_M),
        (make_track_with_gap(70, SPEED_MPS, segment=ROW // 300), DISTANCE_M),
        (make_track_with_outage(), DISTANCE_M),
        (make_track_with_paused_rows(), DISTANCE_M - 600),
    ],
    ids=["tunnel", "unmarked pause", "pause by device", "declared pause", "outage", "paused rows"],
)
def test_output_reads_back_with_the_same_distance(track, expected_m, format):
    result = kalmantrack.smooth(track)
    read_back = smooth_data(write_data(result, format))
    assert result.stats["smoothed_distance_m"] == approx(expected_m, abs=15)
    assert read_back.stats["smoothed_distance_m"] == approx(expected_m, abs=15)
    assert read_back.stats["moving_time_s"] == approx(result.stats["moving_time_s"], abs=3)
    assert read_back.columns.has_fix.sum() == track.columns.has_fix.sum()


def test_no_speed_is_taken_across_an_outage():
    fixes_m = np.where((ROW >= 200) & (ROW < 400), np.nan, FIXES_M)
    assert kalmantrack.smooth(make_track(fixes_m)).stats["raw_top_speed_mps"] < 1.4 * SPEED_MPS


@pytest.mark.parametrize("rows", [[0], [300], [-1], [0, 1, 200, -1], np.r_[:40], np.r_[300:330]], ids=str)
@pytest.mark.parametrize("timestamp", ["1970-01-01", "1989-12-31"])
def test_sentinel_records_are_in_no_duration(rows, timestamp):
    table = make_table(FIXES_M)
    table.loc[ROW[rows], ["time", "lat", "lon"]] = table.time[0].fromisoformat(f"{timestamp}T00:00Z"), 90, -80
    stats = kalmantrack.smooth(table).stats
    assert stats["elapsed_time_s"] == approx(DURATION_S, abs=len(rows))
    assert stats["smoothed_distance_m"] == approx(DISTANCE_M, abs=15 + SPEED_MPS * len(rows))
    assert stats["start_time"].startswith(str(START_TIME)[:10])


@pytest.mark.parametrize("rows", [[0], [-1], [-3, -2, -1], [300], np.r_[300:330]], ids=str)
@pytest.mark.parametrize("error_s", [-70_000_000, 200_000, 70_000_000])
def test_wild_timestamps_are_in_no_duration(rows, error_s):
    stats = kalmantrack.smooth(make_track(FIXES_M, ROW + error_s * np.isin(ROW, ROW[rows]))).stats
    assert stats["elapsed_time_s"] == approx(DURATION_S, abs=3)
    assert stats["smoothed_distance_m"] == approx(DISTANCE_M, abs=15)
    assert get_finding_kinds(stats) == ["wrong_times"]


def test_recording_that_resumes_after_weeks_keeps_its_elapsed_time():
    assert (
        kalmantrack.smooth(make_track_with_gap(5 * WEEK_S, 0)).stats["elapsed_time_s"]
        == DURATION_S + 5 * WEEK_S
    )


@pytest.mark.parametrize("rows", [np.r_[3:ROW_COUNT], np.r_[:400]], ids=["later rows", "earlier rows"])
def test_week_rollover_is_undone_and_reported(rows):
    stats = kalmantrack.smooth(make_track(FIXES_M, ROW - 1024 * WEEK_S * np.isin(ROW, rows))).stats
    assert stats["elapsed_time_s"] == DURATION_S
    assert stats["smoothed_distance_m"] == approx(DISTANCE_M, abs=15)
    [finding] = stats["findings"]
    assert (finding["kind"], finding["shift_time"]) == ("week_rollover", f"+{1024 * 7 * 24}:00:00")


def test_two_interleaved_clocks_count_the_time_once():
    time_s = ROW - 3.6 * (ROW % 2)
    stats = kalmantrack.smooth(make_track(FIXES_M, time_s)).stats
    assert stats["moving_time_s"] == approx(DURATION_S, abs=10)
    assert stats["smoothed_distance_m"] == approx(DISTANCE_M, rel=0.02)


def test_sensor_rows_that_span_the_same_time_as_the_fixes_count_once():
    def encode_point(second, content):
        return f"<Trackpoint><Time>{START_TIME + np.timedelta64(second, 's')}Z</Time>{content}</Trackpoint>"

    step_m = np.random.default_rng(0).uniform(20, 40, 60)
    sensor_rows = [encode_point(10 * k, f"<DistanceMeters>{step_m[k]}</DistanceMeters>") for k in range(60)]
    position = (
        "<Position><LatitudeDegrees>{0.lat}</LatitudeDegrees>"
        "<LongitudeDegrees>{0.lon}</LongitudeDegrees></Position>"
    )
    fix_rows = [
        encode_point(row.Index, position.format(row)) for row in make_table(FIXES_M)[::3].itertuples()
    ]
    tracks = "".join(f"<Track>{''.join(rows)}</Track>" for rows in (sensor_rows, fix_rows))
    activities = f"<Activities><Activity><Lap>{tracks}</Lap></Activity></Activities>"
    document = f"<TrainingCenterDatabase>{activities}</TrainingCenterDatabase>"
    stats = kalmantrack.smooth(read_data(document)).stats
    assert stats["smoothed_distance_m"] == approx(DISTANCE_M, abs=15)
    assert stats["moving_time_s"] == approx(DURATION_S, abs=3)
    assert (stats["segments"], stats["findings"]) == (1, [])


def test_lower_rate_at_a_lower_speed_is_no_series_of_pauses():
    """A run that is logged every second, and then a swim that is logged every 45 s."""
    dt_s = np.repeat([1, 45], [1400, 80])
    truth_m = np.cumsum(dt_s * np.where(dt_s == 1, 3.5, 0.7)) + 0j
    stats = kalmantrack.smooth(make_track(truth_m, np.cumsum(dt_s))).stats
    assert stats["smoothed_distance_m"] == approx(truth_m[-1].real, rel=0.01)


def test_untimed_segment_between_two_timed_ones_keeps_its_distance():
    segment = np.arange(300) // 100
    track = make_track(4.0 * np.arange(300) + 0j, np.arange(300) + 9000 * segment, segment=segment)
    track.points.loc[100:199, "time"] = None
    stats = kalmantrack.smooth(track).stats
    assert stats["smoothed_distance_m"] == approx(3 * 99 * 4, rel=0.01)
    assert stats["moving_time_s"] == approx(2 * 99, abs=5)
