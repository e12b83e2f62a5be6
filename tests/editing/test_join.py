"""Joining recordings."""

import json
import struct
from pathlib import Path

import pytest
from pytest import approx

import kalmantrack
from tests.editing.helpers import FILES, TABLE, compute_stats
from tests.formats.fit.packing import (
    FIELD_DESCRIPTION,
    SESSION,
    START_TIMESTAMP,
    make_time_field,
    pack_file,
    pack_message,
    pack_record,
)
from tests.formats.helpers import (
    decode_messages,
    decode_tables,
    find_numbers,
    passes_integrity_check,
    read_data,
    write_data,
)
from tests.helpers import encode_csv, write_files

DEVELOPER_DATA_ID = 207


def split_data(data, *spans):
    return [write_data(kalmantrack.crop(read_data(data), span)) for span in spans]


def join_data(*parts, format="same"):
    return write_data(kalmantrack.join(*map(read_data, parts)), format)


def pack_activity(start_s, *messages, sport=2, session_fields=(), developer_fields=()):
    records = [pack_record(start_s + time_s, developer_fields=developer_fields) for time_s in range(101)]
    session = [make_time_field(start_s + 100), (2, "I", START_TIMESTAMP + start_s), (5, "E", sport)]
    session += [(7, "I", 100_000), (8, "I", 100_000), *session_fields]
    return pack_file(*messages, *records, pack_message(SESSION, session))


@pytest.mark.parametrize("format", FILES)
def test_split_and_join_give_the_records_and_totals_back(format):
    parts = split_data(FILES[format], "0:11:00..", "..0:06:40", "0:06:40..0:11:00")
    joined, original = read_data(join_data(*parts)), read_data(FILES[format])
    for name in original.points.columns.difference(["lap", "time"]):
        assert joined.points[name].tolist() == approx(original.points[name].tolist(), abs=1e-3), name
    assert joined.points.time.equals(original.points.time)
    assert joined.device_distance_m == approx(original.device_distance_m, abs=0.2)
    assert joined.device_ascent_m == approx(original.device_ascent_m, abs=1)


def test_split_and_join_give_the_fit_session_and_events_back():
    output = join_data(*split_data(FILES["fit"], "..0:06:40", "0:06:40.."))
    assert passes_integrity_check(output)
    joined, original = decode_messages(output), decode_messages(FILES["fit"])
    for kind in ("file_id_mesgs", "event_mesgs", "gps_metadata_mesgs", "activity_mesgs"):
        assert joined[kind] == original[kind]
    [session], [expected] = joined["session_mesgs"], original["session_mesgs"]
    for field in ("nec_lat", "swc_lat", "nec_long", "end_position_long"):  # recomputed from the smoothed path
        assert session.pop(field) == approx(expected.pop(field), abs=200)
    assert session == approx(expected | {"num_laps": 4}, abs=1)
    assert [lap["message_index"] for lap in joined["lap_mesgs"]] == [0, 1, 2, 3]
    assert [summary["num_splits"] for summary in joined["split_summary_mesgs"]] == [4]


@pytest.mark.parametrize("spans", [("..0:04:09", "0:10:50.."), ("..0:04:09", "0:04:11..0:08:20")])
@pytest.mark.parametrize(
    ("first", "second", "target"),
    [
        *((format,) * 3 for format in FILES),
        ("gpx", "tcx", "gpx"),
        ("csv", "gpx", "csv"),
        ("tcx", "csv", "geojson"),
    ],
)
def test_gap_is_a_pause_without_distance(first, second, target, spans):
    parts = split_data(FILES[second], spans[1]) + split_data(FILES[first], spans[0])
    output = join_data(*parts, format=target)
    points, stats = read_data(output).points, compute_stats(output)
    assert points.segment.tolist() == [0] * 250 + [1] * 250
    assert points.time.is_monotonic_increasing
    assert stats["moving_time_s"] == 498
    assert stats["smoothed_distance_m"] == approx(3 * 498, rel=0.01)
    if "raw_distance_m" in points:
        assert points.raw_distance_m[249] == approx(points.raw_distance_m[250])
    if first == second != "csv":
        assert stats["device_distance_m"] == approx(points.raw_distance_m.iloc[-1], abs=0.2)


def test_fit_sessions_merge_field_by_field_and_unknown_content_stays():
    def list_fields(heart_rate, zones_ms):
        zones = struct.pack("<2I", *zones_ms)
        return [
            (16, "B", heart_rate),
            (17, "B", heart_rate + 10),
            (11, "H", 50),
            (65, "x", zones),
            (250, "I", 7),
        ]

    unknown = pack_message(999, [(1, "I", 123_456_789)])
    output = join_data(
        pack_activity(0, unknown, session_fields=list_fields(100, [1000, 2000])),
        pack_activity(500, unknown, session_fields=list_fields(140, [3000, 4000])),
    )
    assert output.count(struct.pack("<I", 123_456_789)) == 2
    assert struct.pack("<2I", 4000, 6000) in output
    [session] = decode_messages(output)["session_mesgs"]
    expected = {"avg_heart_rate": 120, "max_heart_rate": 150, "total_calories": 100, 250: 7}
    assert session.items() >= (expected | {"total_timer_time": 200, "total_elapsed_time": 600}).items()
    events = decode_tables(output)["event_mesgs"]
    assert (events.timestamp - START_TIMESTAMP).tolist() == [0, 100, 500, 600]


def test_steps_of_a_sparse_part_are_no_pauses():
    sparse = (
        TABLE[600::30].assign(lon=TABLE.lon[600] + (TABLE.lon - TABLE.lon[600]) / 4).drop(columns="distance")
    )
    joined = kalmantrack.join(TABLE[:500].drop(columns="distance"), sparse)
    assert kalmantrack.smooth(joined).stats["moving_time_s"] == 499 + 270


def test_different_sports_become_legs():
    output = join_data(pack_activity(200, sport=1), pack_activity(0, sport=2))
    assert [part["sport"] for part in compute_stats(output)["parts"]] == ["cycling", "running"]


def test_developer_fields_of_different_apps_keep_their_meaning():
    def pack_part(start_s, name, value):
        app = pack_message(DEVELOPER_DATA_ID, [(3, "B", 0), (4, "I", value)])
        description = pack_message(
            FIELD_DESCRIPTION, [(0, "B", 0), (1, "B", 0), (2, "B", 0x84), (3, "s", name)]
        )
        return pack_activity(start_s, app, description, developer_fields=[(0, "H", value)])

    output = join_data(
        pack_part(0, b"Power\0", 250), pack_part(200, b"Heading\0", 90), pack_part(400, b"Power\0", 250)
    )
    points = read_data(output).points
    assert points.power.fillna(0).tolist() == [250] * 101 + [0] * 101 + [250] * 101
    assert points.course.count() == 101
    assert len(decode_messages(output)["field_description_mesgs"]) == 2


def test_gpx_keeps_the_waypoints_and_namespaces_of_each_part():
    first, second = split_data(FILES["gpx"], "..0:04:00", "0:10:00..")
    output = join_data(
        first, second.replace(b"x:", b"y:").replace(b"xmlns:x", b"xmlns:y").replace(b"urn:x", b"urn:y")
    )
    assert b"Home" in output
    assert b"View" in output
    assert len(find_numbers(output, "hr")) == 241 + 300
    assert not read_data(output).warnings


def test_overlap_is_refused_and_named(run_cli):
    write_files(
        dict(zip(("a.gpx", "b.gpx"), split_data(FILES["gpx"], "..0:06:00", "0:05:00.."), strict=True))
    )
    status, _, stderr = run_cli("smooth b.gpx a.gpx --join -o out.gpx")
    assert status == 1
    assert (
        "a.gpx and b.gpx: they overlap for 0:01:00, from 2024-05-01T08:05:00Z to 2024-05-01T08:06:00Z"
        in stderr
    )
    assert not Path("out.gpx").exists()


def test_track_without_times_is_refused():
    with pytest.raises(kalmantrack.ReadError, match="track 2: it has no recorded times"):
        kalmantrack.join(TABLE, TABLE.drop(columns="time"))


def test_directory_is_joined_and_resumed(run_cli):
    first, second, third = split_data(FILES["fit"], "..0:04:00", "0:05:00..0:09:00", "0:10:00..")
    write_files({"in/b.fit": first, "in/a.fit": second, "in/photo.jpg": b"photo"})
    command = "smooth in --join -o out/ --format same --plot html"
    assert run_cli(command).status == 0
    assert len(read_data(Path("out/a.fit").read_bytes()).points) == 482
    assert "kalmantrack smooth in -o a-cut.fit --join" in Path("out/a.fit.html").read_text()
    assert "already done" in run_cli(command).stderr
    write_files({"in/c.fit": third})
    assert "different input" in run_cli(command).stderr


@pytest.mark.usefixtures("privacy_key_path")
@pytest.mark.parametrize("format", FILES)
def test_all_edits_combine(run_cli, format):
    parts = split_data(FILES[format], "..0:06:00", "0:07:00..")
    write_files({f"{name}.{format}": data for name, data in zip("ab", parts, strict=True)})
    arguments = (
        f"a.{format} b.{format} --join --shift-time 2030-01-01T00:00Z --crop 0:01:00..-0:01:00 --lane 1 "
        f"--remove 2030-01-01T00:02Z..2030-01-01T00:03Z --privacy-zone {TABLE.lat[650]},{TABLE.lon[650]},50m"
    )
    assert run_cli(f"smooth {arguments} -o out.{format} --stats stats.json").status == 0
    for stats in (
        json.loads(Path("stats.json").read_text()),
        compute_stats(Path(f"out.{format}").read_bytes()),
    ):
        assert (stats["start_time"], stats["moving_time_s"]) == ("2030-01-01T00:01:00Z", 779 - 62 - 60)
        assert stats["smoothed_distance_m"] == approx(3 * 657, rel=0.01)


def test_no_joined_input_can_be_overwritten(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    write_files({paths[0]: encode_csv(TABLE[:400]), paths[1]: encode_csv(TABLE[500:])})
    result = kalmantrack.smooth(kalmantrack.join(*map(kalmantrack.read, paths)))
    with pytest.raises(kalmantrack.WriteError, match="input"):
        kalmantrack.write(result, paths[1])
