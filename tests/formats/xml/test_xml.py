"""GPX and TCX: reading, editing in place, and gpxpy objects."""

import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import gpxpy
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

import kalmantrack
from kalmantrack import LimitError, NotATrackError, ReadError
from kalmantrack.formats.xml.parse import parse as parse_xml
from tests.formats.helpers import (
    assert_close,
    find_numbers,
    get_elapsed_seconds,
    read_data,
    smooth_data,
    write_data,
)
from tests.formats.simulated_run import encode_gpx, encode_tcx, simulate_run

TCX = Path(__file__).with_name("laps.tcx").read_text()
GPX = """<?xml version="1.0" encoding="UTF-8"?>
<!-- before -->
<gpx xmlns="http://www.topografix.com/GPX/1/1" xmlns:x="urn:x" version="1.1" creator="Hand">
<metadata><time>2020-01-01T00:00:00Z</time></metadata>
<wpt lat="1.0" lon="2.0"><ele>5</ele><name>Hut</name></wpt>
<trk><name>Café &amp; back</name><trkseg/><trkseg>
<trkpt lat="45.10" lon="7.10"><ele>1234.50</ele><time>2024-05-01T10:00:00Z</time></trkpt>
<trkpt lat="45.2" lon="7.2"><time>2024-05-01T12:00:01.5+02:00</time>
<extensions><x:hr>150</x:hr></extensions></trkpt>
<extensions><x:hr>1</x:hr><x:power>1</x:power></extensions></trkseg></trk>
<trk><trkseg><trkpt lat=" 45.3 " lon="7.3"><ele> 1236 </ele><time>
2024-05-01T10:00:03 </time></trkpt></trkseg></trk>
</gpx>"""
GPX_VARIANTS = {
    "plain": GPX,
    "leading-space": "\n  " + GPX,
    "bom": GPX.encode("utf-8-sig"),
    "utf-16": GPX.replace("UTF-8", "UTF-16").encode("utf-16"),
    "latin-1": GPX.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "no-namespace": GPX.replace(' xmlns="http://www.topografix.com/GPX/1/1"', ""),
    "undeclared-prefix": GPX.replace(' xmlns:x="urn:x"', ""),
    "prefixed": GPX.replace("xmlns=", "xmlns:g=").replace("<trk", "<g:trk").replace("</trk", "</g:trk"),
    "doctype": GPX.replace("<!-- before -->", '<!DOCTYPE gpx SYSTEM "gpx.dtd">'),
    "internal-subset": GPX.replace("<!-- before -->", "<!DOCTYPE gpx [<!-- ]> ' --><!ELEMENT a ANY>]>"),
    "utf-16-be": GPX.replace("UTF-8", "UTF-16").encode("utf-16-be"),
    "mislabelled-utf-16": GPX.replace("UTF-8", "utf-16"),
    "cdata": GPX.replace("1234.50", "<![CDATA[1234.50]]>"),
    "character-reference": GPX.replace("1234.50", "&#49;234.50").replace("45.10", "45&#x2E;10"),
    "comment-in-value": GPX.replace("1234.50", "12<!-- <ele>9</ele> -->34.50"),
    "commented-point": GPX.replace("<trkseg/>", '<!-- <trkpt lat="1" lon="1"/> -->'),
    "prefixed-attribute": GPX.replace('<trkpt lat="45.2"', '<trkpt x:lat="9" note="a>b" lat="45.2"'),
    "decimal-comma": GPX.replace("1234.50", "1234,50"),
}


def shift_points(track):
    """Add 1 to every latitude and elevation in `track.points`, and return `track`."""
    track.points[["lat", "ele"]] += 1
    return track


def make_gpx(*points):
    """Return a document of `points`, each a tuple of latitude, longitude and inner XML."""
    body = "".join(f'<trkpt lat="{lat}" lon="{lon}">{children}</trkpt>' for lat, lon, children in points)
    return f'<gpx version="1.1"><trk><trkseg>{body}</trkseg></trk></gpx>'


@pytest.mark.parametrize("variant", GPX_VARIANTS)
def test_every_variant_gives_the_same_track_and_well_formed_output(variant):
    track = read_data(GPX_VARIANTS[variant])
    expected = [(45.1, 1234.5, np.nan), (45.2, np.nan, 150), (45.3, 1236, np.nan)]
    assert_close(track.points[["lat", "ele", "heart_rate"]], expected)
    assert get_elapsed_seconds(track) == [0, 1.5, 3]
    assert track.points["segment"].tolist() == [0, 0, 1]
    assert (track.name, track.device, track.warnings) == ("Café & back", "Hand", ())
    assert "power" not in track.points

    output = write_data(shift_points(track))
    latitudes = [point.get("lat") for point in etree.fromstring(output).iter("{*}trkpt")]
    assert latitudes == ["46.1", "46.2", "46.3"]
    assert b"DOCTYPE" not in output


def test_writing_does_not_modify_the_source_document():
    track = read_data(GPX)
    original_values = track.points[["lat", "ele"]]
    edited_output = write_data(shift_points(track))
    track.points[["lat", "ele"]] = original_values
    output = write_data(track)
    assert output != edited_output
    assert etree.canonicalize(output.decode(), with_comments=True) == etree.canonicalize(
        GPX, with_comments=True
    )


def test_unpickled_track_gives_the_same_output():
    unpickled = pickle.loads(pickle.dumps(read_data(GPX)))
    assert write_data(shift_points(unpickled)) == write_data(shift_points(read_data(GPX)))


def test_large_document_releases_its_index_and_gives_the_same_output(monkeypatch):
    expected = write_data(shift_points(read_data(GPX)))
    monkeypatch.setattr("kalmantrack.formats.xml.document.MAX_INDEXED_BYTES", 10)
    track = read_data(GPX)
    assert not track.document.unused_indexes
    assert write_data(shift_points(track)) == expected


def test_edit_changes_no_byte_but_the_numbers():
    text = GPX.replace("\n", "\r\n").replace('lon="7.2"', "lon = '7.20'").replace("Hut", "H&#117;t")
    expected = text.replace('"45.10" lon="7.10"', '"46.1" lon="7.1"').replace("1234.50", "1235.5")
    expected = expected.replace("45.2", "46.2").replace("7.20", "7.2")
    expected = expected.replace(" 45.3 ", "46.3").replace(" 1236 ", "1237")
    assert write_data(shift_points(read_data(text))).decode() == expected


def test_missing_elevation_is_inserted_in_schema_order():
    gpx = read_data(
        '<g:gpx xmlns:g="urn:g"><g:trk><g:trkseg><g:trkpt lat="1" lon="2"/></g:trkseg></g:trk></g:gpx>'
    )
    gpx.points["ele"] = 3.5
    assert b'<g:trkpt lat="1" lon="2"><g:ele>3.5</g:ele></g:trkpt>' in write_data(gpx)
    tcx = read_data(re.sub("<AltitudeMeters>.*?</AltitudeMeters>", "", TCX))
    tcx.points["ele"] = 3.5
    assert write_data(tcx).count(b"</Position><AltitudeMeters>3.5</AltitudeMeters><DistanceMeters>") == 23


@given(st.integers(1200, len(TCX) - 3))
def test_truncated_document_gives_complete_points_only(length):
    text = TCX[:length]
    track = read_data(text)
    point_count = text.count("</Trackpoint>")
    assert track.points.equals(read_data(TCX).points[:point_count])
    assert f"line {text.count('\n') + 1}" in track.warnings[0]
    assert len(etree.fromstring(write_data(track)).findall(".//{*}Trackpoint")) == point_count


def test_syntax_error_gives_the_points_before_it():
    track = read_data(GPX.replace("1236", "12\0\0<<36"))
    assert len(track.points) == 2
    assert "line 11" in track.warnings[0]


def test_syntax_error_warning_counts_the_lost_points():
    points = [(45, 7, "")] * 9
    points[2] = (45, 7, "<name>a & b</name>")
    assert read_data(make_gpx(*points)).warnings[0].endswith("kept the 2 points before it and left out 7")


@pytest.mark.parametrize("entity", ['"boom"', 'SYSTEM "secret.txt"'])
def test_entities_are_rejected(entity):
    text = GPX.replace("<!-- before -->", f"<!DOCTYPE gpx [<!ENTITY e {entity}>]>").replace("Hut", "&e;")
    with pytest.raises(ReadError, match="entities"):
        read_data(text)


def test_entity_of_an_external_dtd_is_rejected():
    text = GPX.replace("<!-- before -->", '<!DOCTYPE gpx SYSTEM "gpx.dtd">').replace("1236", "&e;")
    with pytest.raises(ReadError, match="entities"):
        read_data(text)


@pytest.mark.parametrize(
    "prolog", ["<!DOCTYPE gpx><!DOCTYPE gpx>", "<!DOCTYPE gpx [<!oops>]>", "<!DOCTYPE gpx [", "<!-- unclosed"]
)
def test_malformed_prolog_is_an_error(prolog):
    with pytest.raises(ReadError, match="damaged"):
        read_data(GPX.replace("<!-- before -->", prolog))


@pytest.mark.parametrize(
    ("encoding", "name", "encoded_name"),
    [("Shift_JIS", "山", b"\x8eR"), ("windows-1251", "Бег", b"\xc1\xe5\xe3"), ("VISCII", "Ạ", b"\x80")],
)
def test_declared_encoding_is_read_and_written_as_utf8(encoding, name, encoded_name):
    track = read_data(
        GPX.replace("UTF-8", encoding).encode().replace("Café &amp; back".encode(), encoded_name)
    )
    assert track.name == name
    assert etree.fromstring(write_data(track)).findtext("{*}trk/{*}name") == name


@pytest.mark.parametrize("encoding", ["no-such-encoding", "punycode", "hex"])
def test_unknown_encoding_is_an_error(encoding):
    with pytest.raises(ReadError, match=encoding):
        read_data(GPX.replace("UTF-8", encoding))


def test_undecodable_byte_gives_the_points_before_it():
    track = read_data(GPX.replace("UTF-8", "windows-1252").encode("cp1252").replace(b"1236", b"12\x81"))
    assert track.warnings[0].endswith("line 11; kept the 2 points before it and left out 1")


def test_parse_gives_a_tree_of_any_xml():
    document = parse_xml(
        b'<k:kml xmlns:k="urn:k"><!--a--><b xml:id="1">' + b"1 " * 6_000_000 + b"</b></k:kml>"
    )
    assert (document.root_name, document.root.tag) == ("kml", "{urn:k}kml")
    assert len(document.root.findtext("b")) == 12_000_000


def test_tags_outside_the_points_are_limited(monkeypatch):
    monkeypatch.setattr("kalmantrack.formats.xml.parse.SPARE_TAGS", 100)
    with pytest.raises(LimitError, match="XML tags"):
        read_data(make_gpx((45, 7, "<a/>" * 400)))


@pytest.mark.parametrize(
    ("creator", "expected"), [("StravaGPX iPhone", ["running", "cycling", "99"]), ("Other", ["9", "1", "99"])]
)
def test_numeric_type_gives_the_sport_in_strava_files_only(creator, expected):
    tracks = "".join(
        f'<trk><type>{number}</type><trkseg><trkpt lat="1" lon="2"/></trkseg></trk>' for number in (9, 1, 99)
    )
    track = read_data(f'<gpx creator="{creator}">{tracks}</gpx>')
    assert track.sport == expected[0]
    assert [leg.sport for leg in track.legs] == expected


def make_speed_tcx(point_factor, lap_factor):
    """Return a simulated run at 3 m/s, whose speeds are multiplied by these factors."""
    text = encode_tcx(simulate_run(has_faults=False)).decode()
    text = re.sub("(?<=<MaximumSpeed>)[^<]*", str(3 * lap_factor), text)
    return text.replace(
        "</Trackpoint>", f"<Extensions><Speed>{3 * point_factor}</Speed></Extensions></Trackpoint>"
    )


@pytest.mark.parametrize(
    ("factor", "expected_mps"), [(1, 3), (3.6, 3), (2.8, 3 * 2.8 / 3.6), (2.237, 3 * 2.237)]
)
def test_tcx_speed_is_converted_only_from_kmh(factor, expected_mps):
    assert_close(read_data(make_speed_tcx(factor, 1)).points["speed"], expected_mps)


@pytest.mark.parametrize("lap_factor", [1, 3.6])
def test_tcx_speeds_are_written_in_the_units_of_the_file(lap_factor):
    result = smooth_data(make_speed_tcx(3.6, lap_factor))
    output = write_data(result, recompute_totals=True)
    assert_close(find_numbers(output, "Speed"), 3.6 * result.points["speed"], 0.001)
    expected = lap_factor * result.points.groupby("lap")["speed"].max()
    assert_close(find_numbers(output, "MaximumSpeed"), expected, 0.001)


def test_crop_renames_the_first_remaining_sport_of_a_multisport_session():
    activity = re.search("<Activity .*</Activity>", TCX, re.DOTALL)[0]
    sports = f"<FirstSport>{activity}</FirstSport><NextSport>{activity.replace('T17:', 'T18:')}</NextSport >"
    track = read_data(TCX.replace(activity, f"<MultiSportSession>{sports}</MultiSportSession>"))
    [session] = etree.fromstring(write_data(kalmantrack.crop(track, "0:30:00.."))).iter(
        "{*}MultiSportSession"
    )
    assert [etree.QName(child).localname for child in session] == ["FirstSport"]
    assert session.findtext(".//{*}Id") == "2024-06-02T18:32:10Z"


def test_invalid_times_are_reported():
    track = read_data(GPX.replace("2024-05-01T10:00:00Z", "now"))
    assert track.points["time"].isna().tolist() == [True, False, False]
    assert "'now' in the point on line 7" in track.warnings[0]


def test_invalid_positions_are_reported_and_absent_ones_are_not():
    track = read_data(make_gpx((45, 7, ""), ("x45", 7, ""), (45, 353, ""), ("", "", ""), (0, 0, "")))
    [warning] = track.warnings
    assert warning.startswith("2 of the positions")
    assert "lat 'x45', lon '7' in point 2" in warning
    [warning] = read_data(TCX.replace("<LatitudeDegrees>", "<LatitudeDegrees>x", 1)).warnings
    assert warning.startswith("1 of the positions")


@pytest.mark.parametrize("parse", [read_data, gpxpy.parse])
def test_track_with_only_invalid_positions_is_an_error_not_a_skip(parse):
    with pytest.raises(ReadError, match="every position is unreadable or out of range"):
        kalmantrack.smooth(parse(make_gpx((45, 353, ""), (45, 354, ""))))


def test_route_only_gpx_is_a_skip_and_other_xml_is_an_error():
    with pytest.raises(NotATrackError, match="route"):
        read_data('<gpx><rte><rtept lat="1" lon="2"/></rte></gpx>')
    with pytest.raises(ReadError, match="<svg>"):
        read_data("<svg/>")


@pytest.mark.parametrize("parse", [read_data, gpxpy.parse])
@pytest.mark.parametrize(("air_element", "expected"), [("<atemp>25</atemp>", 25), ("", 10)])
def test_air_temperature_takes_precedence_over_water_temperature(air_element, expected, parse):
    text = make_gpx((45, 7, f"<extensions><wtemp>10</wtemp>{air_element}</extensions>"))
    recorded = kalmantrack.smooth(parse(text)).get_recorded()
    assert recorded.points.iloc[0, 5:].dropna().to_dict() == {"temperature": expected}


def test_tcx_segment_starts_at_a_second_track_but_not_at_a_lap():
    track = read_data(TCX)
    assert track.points["lap"].tolist() == [0] * 12 + [1] * 12
    assert track.points["segment"].tolist() == [0] * 18 + [1] * 6
    assert track.points["heart_rate"].tolist() == list(range(140, 164))
    assert track.points["lat"].isna().sum() == 1
    assert (track.sport, track.name, track.device_distance_m) == ("running", "Hill & dale", 207)
    assert not track.is_planned


def test_tcx_totals_change_only_with_recompute_totals():
    result = smooth_data(TCX)
    points = result.points
    assert find_numbers(write_data(result), "Lap/DistanceMeters").tolist() == [99, 108]
    output = write_data(result, recompute_totals=True)
    lap_distances_m = find_numbers(output, "Lap/DistanceMeters")
    assert_close(np.cumsum(lap_distances_m), points["distance_m"][[11, 23]], 0.002)
    assert_close(find_numbers(output, "Trackpoint/DistanceMeters"), points["distance_m"].ffill(), 0.001)
    assert_close(find_numbers(output, "MaximumSpeed"), points.groupby("lap")["speed"].max(), 0.001)
    assert_close(find_numbers(output, "AvgSpeed"), lap_distances_m / 11, 0.001)
    assert len(find_numbers(output, "LatitudeDegrees")) == 23


def test_sample_matches_gpxpy(sample_directory):
    text = (sample_directory / "run.gpx").read_text()
    points = read_data(text).points
    expected = list(gpxpy.parse(text).walk(only_points=True))
    expected_positions = [(point.latitude, point.longitude, point.elevation) for point in expected]
    assert_close(points[["lat", "lon", "ele"]], expected_positions)
    assert points["time"].tolist() == [point.time for point in expected]


def test_gpxpy_object_gives_the_same_result_and_totals_as_its_file():
    text = encode_gpx(simulate_run()).decode().replace('creator="test"', 'creator="A &amp; B with barometer"')
    result, expected = kalmantrack.smooth(gpxpy.parse(text)), smooth_data(text)
    pd.testing.assert_frame_equal(result.points, expected.points, check_exact=True)
    assert result.stats == expected.stats
    assert (result.device, result.barometer) == (expected.device, True)
    for tag in ("distance", "speed", "Distance", "MaxSpeed"):
        assert (
            find_numbers(write_data(result), tag).tolist() == find_numbers(write_data(expected), tag).tolist()
        )


def test_gpxpy_object_keeps_text_that_gpxpy_does_not_escape():
    gpx = gpxpy.parse(GPX)
    gpx.link = "https://example.org/?a=1&b=2"
    comment = ElementTree.Element("{urn:undeclared}comment")
    comment.text = "1 < 2 & 3"
    gpx.tracks[0].extensions.append(comment)
    output = kalmantrack.smooth(gpx).to_gpxpy()
    assert output.get_points_no() == 3
    assert output.link == gpx.link == "https://example.org/?a=1&b=2"
    assert output.tracks[0].extensions[0].text == comment.text == "1 < 2 & 3"


def test_gpxpy_object_built_in_code_keeps_its_speeds():
    points = [gpxpy.gpx.GPXTrackPoint(45 + index * 1e-4, 7, speed=5) for index in range(3)]
    gpx = gpxpy.gpx.GPX()
    gpx.tracks.append(gpxpy.gpx.GPXTrack())
    gpx.tracks[0].segments.append(gpxpy.gpx.GPXTrackSegment(points))
    assert kalmantrack.smooth(gpx).points["raw_speed"].tolist() == [5, 5, 5]
    assert gpx.version is None


def test_to_gpxpy_returns_an_edited_copy():
    gpx = gpxpy.parse(GPX)
    original_xml = gpx.to_xml()
    for source in (gpx, read_data(GPX)):
        result = kalmantrack.smooth(source)
        result.points["lat"] = [46.1, 46.2, 46.3]
        edited = result.to_gpxpy()
        assert_close([point.latitude for point in edited.walk(only_points=True)], [46.1, 46.2, 46.3])
        assert edited.waypoints[0].name == "Hut"
        assert edited.tracks[0].segments[1].points[1].extensions[0].text == "150"
    assert gpx.to_xml() == original_xml
