"""Shifting the timestamps of a recording."""

import io
import re

import fitparse
import numpy as np
import pandas as pd
import pytest

import kalmantrack
from tests.editing.helpers import CONVERSIONS, FILES, TABLE, compute_stats, edit_data
from tests.formats.fit.packing import (
    RECORD,
    START_TIMESTAMP,
    make_position_fields,
    make_time_field,
    pack_file,
    pack_message,
)
from tests.formats.helpers import decode_messages, passes_integrity_check, read_data, write_data
from tests.formats.simulated_run import encode_gpx
from tests.helpers import encode_csv

ROLLOVER = pd.Timedelta(weeks=1024)
ACTIVITY = 34


@pytest.mark.parametrize(("source", "target"), CONVERSIONS)
def test_rows_move_by_the_duration(source, target):
    points = read_data(edit_data(FILES[source], target, shift_time="-25:00:01")).points
    expected = read_data(FILES[source]).points.time - pd.Timedelta(hours=25, seconds=1)
    assert points.time.tolist() == expected.tolist()


@pytest.mark.parametrize("format", FILES)
def test_start_moves_to_the_given_time(format):
    stats = compute_stats(edit_data(FILES[format], shift_time="2025-01-02T03:04:05+01:00"))
    assert (stats["start_time"], stats["elapsed_time_s"]) == ("2025-01-02T02:04:05Z", 899)


def test_fit_changes_in_its_times_only():
    output = write_data(kalmantrack.edit(read_data(FILES["fit"]), shift_time="+1:00:00"))
    expected = decode_messages(FILES["fit"])
    for message in (message for messages in expected.values() for message in messages):
        for field in message.keys() & {"timestamp", "start_time", "time_created"}:
            message[field] += 3600
    assert passes_integrity_check(output)
    assert decode_messages(output) == expected


def test_compressed_local_and_unknown_times_of_fit_move_and_sentinels_stay():
    def pack_activity(shift_s):
        time = START_TIMESTAMP + shift_s
        positions = [make_position_fields(45 + time_s * 45e-6, 7) for time_s in range(100)]
        return pack_file(
            pack_message(RECORD, [make_time_field(shift_s), *positions[0]]),
            *(
                pack_message(RECORD, positions[index], compressed_time=time + index)
                for index in range(1, 100)
            ),
            pack_message(999, [make_time_field(shift_s), (1, "I", time + 5), (2, "I", 123_456_789)]),
            pack_message(ACTIVITY, [make_time_field(shift_s + 99), (5, "I", time + 7200)]),
            pack_message(ACTIVITY, [(253, "I", 0), (5, "I", 0xFFFFFFFE)]),
        )

    def list_fields(data):
        messages = fitparse.FitFile(io.BytesIO(data)).get_messages()
        return [{field.def_num: field.raw_value for field in message.fields} for message in messages]

    shifted = kalmantrack.edit(read_data(pack_activity(0)), shift_time="+0:01:01")
    assert list_fields(write_data(shifted)) == list_fields(pack_activity(61))


@pytest.mark.parametrize("format", ["gpx", "tcx"])
def test_every_time_in_xml_moves(format):
    waypoint_time = b"<time>\n  2024-05-01T10:00:00+02:00\n</time><name>Home"
    output = edit_data(FILES[format].replace(b"<name>Home", waypoint_time), shift_time="+48:00:00")
    assert set(re.findall(rb"\d{4}-\d\d-\d\dT\d\d", output)) == {b"2024-05-03T08"}


def test_other_time_columns_and_the_index_of_a_table_move():
    table = TABLE.assign(received=TABLE.time, noted="2024-05-01 10:00:00.5+02:00").set_axis(TABLE.time.array)
    points = kalmantrack.edit(table, shift_time="+1:00:00").points
    expected = (TABLE.time + pd.Timedelta(hours=1)).tolist()
    assert points.received.tolist() == points.index.tolist() == expected
    assert set(points.noted) == {"2024-05-01 11:00:00.5+02:00"}


@pytest.mark.parametrize("rows", [np.r_[:900], np.r_[:5], np.r_[3:900], np.r_[600:900]])
@pytest.mark.parametrize("format", ["fit", "gpx", "csv"])
def test_suggested_shift_corrects_a_week_rollover(rows, format):
    is_early = TABLE.index.isin(rows)
    if format == "fit":
        time_s = TABLE.index - is_early * int(ROLLOVER.total_seconds())
        data = pack_file(
            *(
                pack_message(RECORD, [make_time_field(time), *make_position_fields(lat, lon)])
                for time, lat, lon in zip(time_s, TABLE.lat, TABLE.lon, strict=True)
            ),
            file_id_fields=[(4, "I", START_TIMESTAMP)],
        )
    else:
        encode = encode_gpx if format == "gpx" else encode_csv
        data = encode(TABLE.assign(time=TABLE.time.mask(is_early, TABLE.time - ROLLOVER)))
    suggestions = [finding.get("shift_time") for finding in compute_stats(data)["findings"]]
    assert suggestions == ([] if is_early.all() else ["+172032:00:00"])
    output = edit_data(data, shift_time="+172032:00:00")
    assert read_data(output).points.time.tolist() == read_data(FILES[format]).points.time.tolist()
    if format == "fit":
        assert decode_messages(output)["file_id_mesgs"][0]["time_created"] == START_TIMESTAMP


def test_sentinel_rows_stay():
    sentinel = pd.Timestamp(0, tz="UTC")
    table = TABLE.assign(time=TABLE.time.mask(TABLE.index < 2, sentinel))
    times = kalmantrack.edit(table, shift_time="2025-01-01T00:00Z").points.time
    assert times[:3].tolist() == [sentinel, sentinel, pd.Timestamp("2025-01-01T00:00Z")]


def test_clock_that_was_never_set_can_be_set():
    records = ([(253, "I", time_s), *make_position_fields(45 + time_s * 45e-6, 7)] for time_s in range(50))
    data = pack_file(*(pack_message(RECORD, fields) for fields in records))
    assert (
        compute_stats(edit_data(data, shift_time="2024-05-01 08:00"))["start_time"] == "2024-05-01T08:00:00Z"
    )


@pytest.mark.parametrize(
    ("format", "shift"), [("fit", "1995-01-01T00:00Z"), ("fit", "+999999:00:00"), ("gpx", "+80000000:00:00")]
)
def test_shift_beyond_the_range_of_the_format_is_rejected(format, shift):
    with pytest.raises(kalmantrack.OptionError, match="holds only"):
        edit_data(FILES[format], shift_time=shift)


@pytest.mark.parametrize("shift", ["1:00:00", "+1:00", "+0:00:00.5", "2024-05-01", "", 3600])
def test_ambiguous_shift_is_rejected(shift):
    with pytest.raises(kalmantrack.OptionError, match="time shift is"):
        kalmantrack.edit(TABLE, shift_time=shift)
