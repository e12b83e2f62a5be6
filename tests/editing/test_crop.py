"""Cropping, in every format."""

import copy
import json
import re
import struct

import gpxpy
import numpy as np
import pandas as pd
import pytest
from lxml import etree
from pytest import approx

import kalmantrack
from tests.editing.helpers import FILES, TABLE
from tests.formats.fit.packing import (
    COURSE_FILE,
    COURSE_POINT,
    LAP,
    RECORD,
    SESSION,
    START_TIMESTAMP,
    WEATHER_CONDITIONS,
    make_position_fields,
    make_time_field,
    pack_field_description,
    pack_file,
    pack_message,
    pack_record,
)
from tests.formats.helpers import (
    decode_tables,
    find_numbers,
    passes_integrity_check,
    read_data,
    write_with_notes,
)
from tests.formats.simulated_run import encode_fit
from tests.helpers import encode_csv, make_gpx, write_files


def crop_file(data, span):
    """Return `data` cropped, smoothed and written in its own format, and the notes."""
    return write_with_notes(kalmantrack.smooth(kalmantrack.crop(read_data(data), span)))


@pytest.mark.parametrize("format", FILES)
def test_span_keeps_its_sensors_and_distance_starts_at_zero(format):
    output, _ = crop_file(FILES[format], "0:06:40..0:13:20")
    points = read_data(output).points
    assert points.heart_rate.tolist() == TABLE.heart_rate[400:801].tolist()
    assert points.raw_distance_m.iloc[0] == 0
    assert points.raw_distance_m.iloc[-1] == approx(1200, abs=5)


@pytest.mark.parametrize(
    ("span", "first_row", "last_row", "tolerance"),
    [
        ("..0:01:00", 0, 60, 0),
        ("1.5km..", 500, 899, 1),
        ("300m..1mi", 100, 536, 1),
        ("2024-05-01T08:05:00Z..2024-05-01T10:06:00+02:00", 300, 360, 0),
        ("600m..-600m", 200, 699, 1),
        ("-0:01:00..", 839, 899, 0),
        ("-1km..-0:00:09", 566, 890, 1),
        (" 0:00:10 .. 2024-05-01 08:00:20 ", 10, 20, 0),
    ],
)
def test_each_kind_of_bound_selects_its_rows(span, first_row, last_row, tolerance):
    table = TABLE.set_axis(TABLE.index + 1000)
    kept_rows = kalmantrack.crop(table, span).points.index - 1000
    assert [kept_rows[0], kept_rows[-1]] == approx([first_row, last_row], abs=tolerance)


@pytest.mark.parametrize(
    "span",
    [
        "..",
        "10",
        "10:00..",
        "5..6",
        "10m..",
        "1km...2km",
        "2km..1km",
        "1:00:00..",
        "5km..",
        "1km..0:00:10",
        "-10m..",
        "-1km..-2km",
    ],
)
def test_ambiguous_or_empty_span_is_rejected(span):
    with pytest.raises(kalmantrack.OptionError, match="span"):
        kalmantrack.crop(TABLE, span)


def test_cropped_result_keeps_its_options_and_recorded_values():
    result = kalmantrack.crop(kalmantrack.smooth(read_data(FILES["fit"]), model="classic"), "..0:05:00")
    assert (result.stats["points"], result.stats["model"]) == (301, "classic")
    assert result.points.raw_lat.tolist() == approx(TABLE.lat[:301].tolist(), abs=1e-7)


def test_fault_at_span_end_is_repaired_as_in_the_whole_track():
    is_displaced = TABLE.index.isin(range(280, 320))
    whole = kalmantrack.smooth(TABLE.assign(lat=TABLE.lat + 0.002 * is_displaced))
    cropped = kalmantrack.crop(whole, "..0:05:00")
    assert cropped.points.lat.tolist() == whole.points.lat[:301].tolist()
    assert cropped.points.lat.tolist() == approx(TABLE.lat[:301].tolist(), abs=5e-5)


def test_column_that_holds_a_removed_position_is_dropped():
    table = TABLE.assign(start_lat=TABLE.lat[0], lat_copy=TABLE.index, colony="north")
    cropped = kalmantrack.crop(table, "1km..")
    assert {"start_lat", "lat_copy", "colony"} - set(cropped.points) == {"start_lat"}
    assert "start_lat" in cropped.notes[0]


def test_tcx_laps_that_each_repeat_every_point_divide_the_span():
    root = etree.fromstring(FILES["tcx"])
    points = root.findall(".//{*}Trackpoint")
    for track in root.findall(".//{*}Track"):
        track[:] = map(copy.deepcopy, points)
    output, _ = crop_file(etree.tostring(root), "0:03:20..0:11:40")
    assert find_numbers(output, "TotalTimeSeconds").sum() == 500
    assert find_numbers(output, "Lap/DistanceMeters").sum() == approx(1500, abs=10)


def test_fit_summaries_are_recomputed_or_apportioned():
    output, notes = crop_file(FILES["fit"], "0:06:40..")
    assert passes_integrity_check(output)
    assert notes == (
        "in the laps and totals that were cut, estimated the calories from the time that is left",
    )
    before, after = decode_tables(FILES["fit"]), decode_tables(output)
    laps, records = after["lap_mesgs"], after["record_mesgs"]
    [session] = after["session_mesgs"].itertuples()
    assert laps.message_index.tolist() == [0, 1]
    assert (session.first_lap_index, session.num_laps) == (0, 2)
    assert laps.total_timer_time.tolist() == [199, 300]
    assert laps.start_time[0] == session.start_time == START_TIMESTAMP + 400
    assert session.total_elapsed_time == after["activity_mesgs"].total_timer_time[0] == 499
    for kind in ("lap_mesgs", "split_mesgs", "split_summary_mesgs", "session_mesgs"):
        assert after[kind].total_distance.sum() == approx(records.distance.iloc[-1], abs=0.1)
    assert after["split_summary_mesgs"].num_splits[0] == 2
    assert laps.total_calories.tolist() == [40, 60]
    assert session.total_calories == approx(100, abs=1)
    assert laps.iloc[1].to_dict() == before["lap_mesgs"].iloc[2].to_dict() | {"message_index": 1}
    assert after["event_mesgs"].timestamp.tolist() == [START_TIMESTAMP + 400, START_TIMESTAMP + 899]
    assert after["event_mesgs"].event_type.tolist() == ["start", "stop_all"]


def test_no_removed_position_remains_in_fit():
    home_fields = make_position_fields(45.0000123, 7)
    _, _, home_lat = home_fields[0]
    developer_fields = [(0, "i", home_lat), (1, "i", 250)]
    data = pack_file(
        pack_field_description(0, b"home latitude\0", 0x85),
        pack_field_description(1, b"Power\0", 0x85),
        pack_message(999, home_fields),
        pack_message(WEATHER_CONDITIONS, [make_time_field(30), (10, "i", home_lat)]),
        *(
            pack_record(time_s, (200, "i", home_lat), developer_fields=developer_fields)
            for time_s in range(40)
        ),
        pack_message(
            SESSION,
            [make_time_field(39), (2, "I", START_TIMESTAMP), (3, "i", home_lat), (240, "i", home_lat)],
        ),
    )
    output, notes = crop_file(data, "0:00:20..")
    assert struct.pack("<i", home_lat) in data
    assert struct.pack("<i", home_lat) not in output
    assert "unknown messages, unknown fields" in notes[-1]
    assert read_data(output).points.power.tolist() == [250] * 20


def test_compressed_timestamps_survive_removal_of_their_full_timestamp():
    compressed_records = [
        pack_message(
            RECORD, make_position_fields(45 + time_s * 45e-6, 7), compressed_time=START_TIMESTAMP + time_s
        )
        for time_s in range(1, 100)
    ]
    output, _ = crop_file(pack_file(pack_record(0), *compressed_records), "0:01:10..")
    expected = read_data(pack_file(*map(pack_record, range(70, 100))))
    assert read_data(output).points.time.equals(expected.points.time)


def test_no_removed_position_remains_in_gpx():
    output, notes = crop_file(FILES["gpx"], "0:06:40..")
    note = " ".join(notes)
    longitudes = [float(text) for text in re.findall(rb"\b8\.\d{3,}", output)]
    assert min(longitudes) == approx(TABLE.lon[400], abs=2e-5)
    assert [waypoint.name for waypoint in gpxpy.parse(output.decode()).waypoints] == ["View"]
    assert "1 waypoint" in note
    assert "Calories" in note
    assert find_numbers(output, "Distance")[0] == approx(find_numbers(output, "distance")[-1], abs=0.1)
    assert find_numbers(output, "Calories").size == 0


def test_tcx_laps_are_recomputed():
    output, _ = crop_file(FILES["tcx"], "0:06:40..")
    assert find_numbers(output, "TotalTimeSeconds").tolist() == [199, 300]
    assert find_numbers(output, "Calories").tolist() == [40, 60]
    end_distance_m = find_numbers(output, "Trackpoint/DistanceMeters")[-1]
    assert find_numbers(output, "Lap/DistanceMeters").sum() == approx(end_distance_m, abs=0.2)
    assert pd.Timestamp(etree.fromstring(output).findtext(".//{*}Id")) == TABLE.time[400]


def test_gpxpy_object_is_cropped():
    result = kalmantrack.smooth(kalmantrack.crop(gpxpy.parse(FILES["gpx"].decode()), "..0:00:09"))
    assert result.to_gpxpy().get_points_no() == 10


def test_cropped_track_cannot_overwrite_its_input(tmp_path):
    path = tmp_path / "run.fit"
    path.write_bytes(FILES["fit"])
    result = kalmantrack.smooth(kalmantrack.crop(kalmantrack.read(path), "1km.."))
    with pytest.raises(kalmantrack.WriteError, match="input"):
        kalmantrack.write(result, path)


@pytest.mark.parametrize(
    "values",
    [
        {"a": TABLE.lon[0]},
        {"a": f"{TABLE.lon[0]:.6f}".replace(".", ",")},
        {"a": f"[{TABLE.lat[0]}, {TABLE.lon[0]}]"},
        {"a": f"POINT({TABLE.lon[0]} {TABLE.lat[0]})"},
        {"a": round(TABLE.lon[0] * 1e7)},
        {"a": np.radians(TABLE.lat[0])},
        {"a": TABLE.lat.shift(100)},
        {"a": "u0qj8x2b"},
        {"a": "12 High Street"},
        {"dx": TABLE.index * 3.0},
    ],
)
def test_only_columns_that_are_known_to_be_harmless_remain(values):
    rng = np.random.default_rng(0)
    harmless = {
        "gear": TABLE.index % 11,
        "tilt": rng.normal(size=len(TABLE)),
        "surface": "gravel road",
        "interval": "set 12",
        "uploaded": "2024-05-02T10:00:00.123Z",
    }
    cropped = kalmantrack.crop(read_data(encode_csv(TABLE.assign(**harmless, **values))), "1km..")
    assert {*harmless, *values} - set(cropped.points) == set(values)
    assert all(repr(name) in cropped.notes[0] for name in values)


def test_free_text_and_unknown_content_of_gpx_is_dropped_and_named():
    home = "45.123456 7.654321"
    points = "".join(
        f'<trkpt lat="{row.lat}" lon="{row.lon}" origin="{home}"><time>{row.time.isoformat()}</time>'
        f"<name>{home}</name><desc>{home}</desc><extensions><hr>120</hr><start>{home}</start></extensions></trkpt>"
        for row in TABLE.itertuples()
    )
    data = make_gpx(
        f'<!-- {home} --><?app {home}?><metadata><link href="geo:{home}"/></metadata>'
        f"<trk><name>From {home}</name><cmt>{home}</cmt><type>running</type><trkseg>{points}</trkseg></trk>"
    )
    cropped = kalmantrack.crop(read_data(data), "1km..")
    for format in ("gpx", "geojson"):
        output, [note] = write_with_notes(cropped, format)
        assert b"654321" not in output
    assert all(
        name in note for name in ("<desc>", "<start>", "<link>", "<cmt>", "<name>", "origin", "comments")
    )
    reread = read_data(write_with_notes(cropped)[0])
    assert (reread.sport, set(reread.points.heart_rate)) == ("running", {120})


@pytest.mark.parametrize("has_times", [True, False])
def test_course_points_of_the_removed_part_are_dropped(has_times):
    def pack_course_point(time_s, name):
        lat, lon = make_position_fields(45 + time_s * 45e-6, 7)
        time_fields = [(1, "I", START_TIMESTAMP + time_s)] if has_times else []
        return pack_message(
            COURSE_POINT, [*time_fields, (2, *lat[1:]), (3, *lon[1:]), (4, "I", time_s * 500), (6, "s", name)]
        )

    records = [pack_record(time_s, (5, "I", time_s * 500)) for time_s in range(400)]
    points = [pack_course_point(0, b"Home\0"), pack_course_point(300, b"Left\0")]
    output, notes = crop_file(pack_file(*records, *points, file_type=COURSE_FILE), "0:03:20..")
    kept = decode_tables(output)["course_point_mesgs"]
    assert (kept.name.tolist(), kept.distance.tolist()) == (["Left"], [500])
    assert "1 course point" in notes[0]


def test_stored_ascent_is_apportioned_and_never_rises():
    records = [pack_record(time_s, (2, "H", (500 + min(time_s, 200)) * 5)) for time_s in range(400)]
    session = [make_time_field(399), (2, "I", START_TIMESTAMP), (7, "I", 399_000), (22, "H", 160)]
    data = pack_file(*records, pack_message(SESSION, session))
    for span, expected_m in (("..0:06:00", 160), ("0:01:40..", 80)):
        assert decode_tables(crop_file(data, span)[0])["session_mesgs"].total_ascent[0] == approx(
            expected_m, abs=2
        )


def test_indices_counters_and_zones_of_fit_follow_the_crop():
    messages = [
        pack_record(time_s, (18, "B", time_s * 2 % 256), (19, "I", time_s * 2)) for time_s in range(301)
    ]
    for index in range(3):
        times = [(2, "I", START_TIMESTAMP + index * 100), (7, "I", 100_000)]
        messages += [
            pack_message(LAP, [(254, "H", index), *times, (33, "H", 210)]),
            pack_message(312, [(9, *times[0][1:]), (1, "I", 100_000), (67, "H", index), (68, "H", 1)]),
            pack_message(216, [(0, "H", LAP), (1, "H", index), (2, "I", 1000 * index)]),
        ]
    output, [note] = crop_file(pack_file(*messages), "0:02:30..")
    tables = decode_tables(output)
    assert tables["split_mesgs"].first_lap_index.tolist() == [0, 1]
    assert tables["time_in_zone_mesgs"][["reference_index", "time_in_hr_zone"]].to_numpy().tolist() == [
        [1, 2]
    ]
    assert tables["record_mesgs"].cycles.tolist() == [step * 2 % 256 for step in range(151)]
    assert "time in zones" in note
    assert "normalized_power" in note


def test_fit_summaries_end_with_the_span():
    tables = decode_tables(crop_file(FILES["fit"], "..0:06:40")[0])
    for kind in ("lap_mesgs", "session_mesgs", "activity_mesgs", "event_mesgs"):
        assert tables[kind].timestamp.max() == START_TIMESTAMP + 400


def test_sport_message_of_a_removed_leg_is_dropped():
    messages = list(map(pack_record, range(201)))
    for index, sport in enumerate((5, 2)):
        session = [(2, "I", START_TIMESTAMP + index * 100), (7, "I", 100_000), (5, "E", sport)]
        messages += [pack_message(12, [(0, "E", sport)]), pack_message(SESSION, session)]
    tables = decode_tables(crop_file(pack_file(*messages), "0:02:00..")[0])
    assert tables["sport_mesgs"].sport.tolist() == tables["session_mesgs"].sport.tolist() == ["cycling"]


def test_each_leg_of_a_multisport_activity_still_counts_from_zero():
    output, _ = crop_file(encode_fit(TABLE, is_multisport=True), "0:02:00..")
    distance_m = read_data(output).points.raw_distance_m
    assert distance_m[[0, 179, 180, 779]].tolist() == approx([0, 537, 3, 900], abs=5)


def test_track_of_a_table_that_has_no_row_left_is_named(run_cli):
    write_files({"a.csv": encode_csv(TABLE.assign(device_id=np.where(TABLE.index < 850, "a", "b")))})
    [warning] = json.loads(run_cli("stats a.csv --json --crop 0.3km..").stdout)["warnings"][-1:]
    assert warning == "left out 1 track with no row in the kept span: 'b'"


def test_positions_on_another_clock_do_not_survive_at_an_end_that_is_kept():
    metadata = [
        pack_message(160, [(253, "I", time_s), (1, "i", 536_871_000 + time_s)]) for time_s in range(100)
    ]
    output, _ = crop_file(pack_file(*metadata, *map(pack_record, range(100))), "..0:00:50")
    assert struct.pack("<i", 536_871_099) not in output


def test_points_outside_their_usual_container_remain():
    data = FILES["gpx"].replace(b"trkseg>", b"section>")
    assert len(read_data(crop_file(data, "..0:01:00")[0]).points) == 61
