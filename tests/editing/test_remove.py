"""Removing spans from the middle of a recording."""

import json

import numpy as np
import pytest
from pytest import approx

import kalmantrack
from tests.editing.helpers import CONVERSIONS, FILES, TABLE, compute_stats, edit_data
from tests.formats.fit.packing import (
    START_TIMESTAMP,
    TIMER_START,
    TIMER_STOP_ALL,
    pack_file,
    pack_record,
    pack_timer_event,
)
from tests.formats.helpers import decode_tables, find_numbers, passes_integrity_check, read_data
from tests.formats.simulated_run import encode_tcx
from tests.helpers import write_files

# A cut that is too short to be a gap, and one that spans the whole middle lap.
SPANS = ["0:01:40..0:01:44", "0:04:10..0:10:49"]
KEPT_ROWS = np.r_[:100, 105:250, 650:900]
KEPT_S = len(KEPT_ROWS) - 3


@pytest.mark.parametrize(("source", "target"), CONVERSIONS)
def test_removed_spans_read_back_as_pauses(source, target):
    output = edit_data(FILES[source], target, remove=SPANS)
    points, stats = read_data(output).points, compute_stats(output)
    assert points.time.tolist() == read_data(FILES[source]).points.time[KEPT_ROWS].tolist()
    assert points.heart_rate.tolist() == TABLE.heart_rate[KEPT_ROWS].tolist()
    assert np.flatnonzero(np.diff(points.segment)).tolist() == [99, 244]
    assert (stats["elapsed_time_s"], stats["moving_time_s"]) == (899, KEPT_S)
    assert stats["smoothed_distance_m"] == approx(3 * KEPT_S, rel=0.01)
    if "raw_distance_m" in points:
        assert np.diff(points.raw_distance_m)[[99, 244]].tolist() == [0, 0]


def test_fit_records_laps_session_and_events_agree():
    output = edit_data(FILES["fit"], remove="0:04:10..0:10:49")
    assert passes_integrity_check(output)
    tables = decode_tables(output)
    laps, events = tables["lap_mesgs"], tables["event_mesgs"]
    [session] = tables["session_mesgs"].itertuples()
    assert (events.timestamp - START_TIMESTAMP).tolist() == [0, 249, 650, 899]
    assert events.event_type.tolist() == ["start", "stop_all"] * 2
    assert (laps.start_time - START_TIMESTAMP).tolist() == [0, 650]
    assert laps.total_timer_time.tolist() == laps.total_elapsed_time.tolist() == [249, 249]
    assert (session.total_timer_time, session.total_elapsed_time, session.num_laps) == (498, 899, 2)
    end_distance_m = tables["record_mesgs"].distance.iloc[-1]
    assert [session.total_distance, laps.total_distance.sum()] == approx([end_distance_m] * 2, abs=0.1)
    assert len(tables["gps_metadata_mesgs"]) == len(tables["record_mesgs"])


@pytest.mark.parametrize(
    ("span", "expected_events"),
    [
        ("0:00:30..0:00:49", [0, 29, 60, 99]),
        ("0:00:50..0:01:09", [0, 40, 70, 99]),
        ("0:00:30..0:01:09", [0, 29, 70, 99]),
        ("0:00:45..0:00:55", [0, 40, 60, 99]),
    ],
)
def test_timer_events_alternate_where_a_span_meets_a_pause(span, expected_events):
    messages = list(map(pack_record, range(100)))
    for time_s, event_type in (
        (99, TIMER_STOP_ALL),
        (60, TIMER_START),
        (40, TIMER_STOP_ALL),
        (0, TIMER_START),
    ):
        messages.insert(time_s + (event_type == TIMER_STOP_ALL), pack_timer_event(time_s, event_type))
    events = decode_tables(edit_data(pack_file(*messages), remove=span))["event_mesgs"]
    assert (events.timestamp - START_TIMESTAMP).tolist() == expected_events
    assert events.event_type.tolist() == ["start", "stop_all"] * 2


def test_tcx_without_distances_has_a_pause_between_two_laps():
    data = encode_tcx(TABLE.assign(distance=np.nan))
    output = edit_data(data, remove="0:04:10..0:10:49")
    assert compute_stats(output)["smoothed_distance_m"] == approx(3 * 498, rel=0.01)
    assert find_numbers(output, "TotalTimeSeconds").tolist() == [249, 249]


def test_all_spans_count_along_the_whole_recording(run_cli):
    write_files({"a.fit": FILES["fit"]})
    arguments = (
        "--crop -0:10:00.. --remove 0:06:00..0:06:59 --remove -0:01:00..-0:00:31 --shift-time -1:00:00"
    )
    stats = json.loads(run_cli(f"stats a.fit --json {arguments}").stdout)
    assert (stats["points"], stats["segments"]) == (601 - 60 - 30, 3)


@pytest.mark.parametrize("span", ["1:00:00..", "0:00:00..", "10"])
def test_span_that_removes_nothing_or_everything_is_rejected(span):
    with pytest.raises(kalmantrack.OptionError, match="span"):
        kalmantrack.edit(TABLE, remove=span)


def test_each_track_of_a_table_counts_from_its_own_ends():
    table = TABLE.assign(device_id=np.where(TABLE.index < 600, "a", "b"))
    kept_rows = kalmantrack.edit(table, remove="-0:00:20..-0:00:11").points.index
    assert sorted(set(TABLE.index) - set(kept_rows)) == [*range(579, 589), *range(879, 889)]


def test_records_after_a_final_stop_still_count():
    events = [pack_timer_event(0, TIMER_START), pack_timer_event(20, TIMER_STOP_ALL)]
    data = pack_file(*events, *map(pack_record, range(100)))
    assert compute_stats(edit_data(data, remove="0:01:00..0:01:09"))["moving_time_s"] == 88
    later = read_data(pack_file(*map(pack_record, range(200, 251))))
    assert kalmantrack.smooth(kalmantrack.join(read_data(data), later)).stats["moving_time_s"] == 149
