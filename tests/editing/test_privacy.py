"""Privacy zones: what they hide, what they keep, and what the outputs say about their centres."""

import base64
import io
import json
import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from geographiclib.geodesic import Geodesic
from pytest import approx

import kalmantrack
from benchmarks import simulation
from kalmantrack.editing.edits import Zone
from kalmantrack.editing.privacy import load_key, offset_zone
from kalmantrack.track.nearest import compute_nearest_distances
from tests.editing.helpers import CONVERSIONS, FILES, TABLE, compute_stats, edit_data
from tests.formats.fit.packing import SEMICIRCLES_PER_DEGREE
from tests.formats.helpers import decode_tables, read_data, write_data
from tests.helpers import encode_csv, linux_only, write_files

pytestmark = pytest.mark.usefixtures("privacy_key_path")

RADIUS_M = 100
CENTRES = [(TABLE.lat[row], TABLE.lon[row]) for row in (0, 600)]  # the start, and the end of a lap
ZONES = [f"{lat:.6f},{lon:.6f},{RADIUS_M}m" for lat, lon in CENTRES]
ZONE_ARGUMENTS = " ".join(f"--privacy-zone {zone}" for zone in ZONES)
MERCATOR_RADIUS_M = 6378137


def measure_distance(first, second):
    return Geodesic.WGS84.Inverse(*first, *second)["s12"]


def mark_inside(lon):
    """Mark the longitudes at which the run, which heads due east, is in a zone."""
    metres_per_degree = 111_320 * np.cos(np.radians(CENTRES[0][0]))
    offsets_deg = np.subtract.outer(np.array(lon, dtype=float), [lon for _, lon in CENTRES])
    return (np.abs(offsets_deg) * metres_per_degree < RADIUS_M).any(axis=-1)


def find_longitudes(data):
    """Return every number in `data` that may be a longitude: as text, or as semicircles at any offset."""
    numbers = [float(text) for text in re.findall(rb"(?<![\d:])\d+\.\d{4,}", data)]
    if data[8:12] == b".FIT":
        for offset in range(4):
            for dtype in ("<i4", ">i4"):
                integers = np.frombuffer(data, dtype, (len(data) - offset) // 4, offset)
                # Any four bytes may happen to match, so a position also needs its latitude beside it.
                is_latitude = np.abs(integers / SEMICIRCLES_PER_DEGREE - CENTRES[0][0]) < 0.01
                numbers += (integers[1:][is_latitude[:-1]] / SEMICIRCLES_PER_DEGREE).tolist()
    return numbers


def decode_page_longitudes(page):
    """Decode the samples of a report as its script does."""
    scales, deflated = re.search(
        r'"scales": ?(\{[^}]*rawEast[^}]*\}), ?"deflated": ?"([^"]*)"', page
    ).groups()
    scales = json.loads(scales)
    planes = np.frombuffer(zlib.decompress(base64.b64decode(deflated)), np.uint8).reshape(8, -1)
    columns = dict(zip(scales, planes.T.copy().view("<f8").reshape(len(scales), -1), strict=True))
    east_m = [
        np.cumsum(columns[name][~np.isnan(columns[name])]) / scales[name] for name in ("east", "rawEast")
    ]
    return np.degrees(np.concatenate(east_m) / MERCATOR_RADIUS_M)


@pytest.mark.parametrize("recompute_totals", [False, True])
@pytest.mark.parametrize(("source", "target"), CONVERSIONS)
def test_no_position_in_a_zone_remains(source, target, recompute_totals):
    result = kalmantrack.smooth(read_data(FILES[source]))
    assert mark_inside(find_longitudes(write_data(result, target))).any()
    output = write_data(
        kalmantrack.edit(result, privacy_zone=ZONES), target, recompute_totals=recompute_totals
    )
    assert not mark_inside(find_longitudes(output)).any()
    points = read_data(output).points
    assert not mark_inside(points.lon).any()
    assert 600 < points.lon.count() < 800
    if target == "fit":
        for table in decode_tables(output).values():
            assert not mark_inside(table.filter(regex="_long$") / SEMICIRCLES_PER_DEGREE).any()


@pytest.mark.parametrize(("source", "target"), [pair for pair in CONVERSIONS if pair[1] != "gpx"])
def test_times_heart_rate_and_totals_stay(source, target):
    output = edit_data(FILES[source], target, privacy_zone=ZONES)
    points = read_data(output).points
    assert points[["time", "heart_rate"]].equals(read_data(FILES[source]).points[["time", "heart_rate"]])
    assert "course" not in points or points.course[points.lat.isna()].isna().all()
    stats, expected = compute_stats(output), compute_stats(edit_data(FILES[source], target))
    for name in ("smoothed_distance_m", "moving_time_s", "smoothed_ascent_m"):
        assert stats[name] == approx(expected[name], rel=0.01)
    assert stats["device_distance_m"] == expected["device_distance_m"]


@pytest.mark.parametrize("source", ["gpx", "csv"])
@pytest.mark.parametrize("target", ["gpx", "csv"])
def test_distance_through_a_zone_reads_back_without_a_stored_one(source, target):
    # The path turns back within the zone, so the straight line across it has no length.
    table = simulation.make_table(3.0 * (300 - np.abs(np.arange(600) - 300)) + 0j)
    data = encode_csv(table) if source == "csv" else write_data(read_data(encode_csv(table)), "gpx")
    output = edit_data(data, target, privacy_zone=f"{table.lat[300]},{table.lon[300]},100m")
    assert compute_stats(output)["smoothed_distance_m"] == approx(1797, rel=0.02)


def test_statistics_are_those_of_the_whole_track_without_its_hidden_stops():
    fixes_m = 3.0 * np.clip(np.arange(900) - 100, 0, None) + simulation.simulate_jitter(
        np.random.default_rng(0), 900, 0.3
    )
    result = kalmantrack.smooth(simulation.make_table(fixes_m))
    expected = result.stats | {
        "stop_list": [stop | {"lat": None, "lon": None} for stop in result.stats["stop_list"]]
    }
    assert expected["stop_list"]
    assert kalmantrack.edit(result, privacy_zone=ZONES[0]).stats == expected


def test_batch_leaves_no_position_in_a_zone_in_any_file(run_cli):
    write_files({f"in/{format}.{format}": data for format, data in FILES.items()})
    command = "smooth in -o out --format same --plot html --stats out/stats.json --jobs 1 "
    assert run_cli(command + ZONE_ARGUMENTS).status == 0
    paths = [path for path in Path("out").rglob("*") if path.is_file() and path.suffix != ".js"]
    assert {".fit", ".gpx", ".tcx", ".csv", ".html", ".json"} <= {path.suffix for path in paths}
    for path in paths:
        assert not mark_inside(find_longitudes(path.read_bytes())).any(), path
    page = Path("out/fit.fit.html").read_text()
    longitudes = decode_page_longitudes(page)
    assert len(longitudes) > 1200
    assert not mark_inside(longitudes).any()
    assert "--privacy-zone LAT,LON,RADIUS" in page
    assert "add each one" in page
    for path in Path("out/.kalmantrack").glob("*.json"):
        if outline := json.loads(path.read_text()).get("overview", {}).get("outline"):
            west_m, _, east_m, _ = outline["bounds"]
            east = np.frombuffer(base64.b64decode(outline["points"]), "<u2")[::2]
            mercator_m = west_m + east[east != 0xFFFF] / 0xFFFE * (east_m - west_m)
            assert not mark_inside(np.degrees(mercator_m / MERCATOR_RADIUS_M)).any()

    assert "4 already done" in run_cli(command + ZONE_ARGUMENTS).stderr
    assert "different options" in run_cli(f"{command} --privacy-zone {ZONES[0]}").stderr
    assert "different options" in run_cli(command).stderr


def test_figure_does_not_depend_on_the_hidden_positions():
    result = kalmantrack.edit(kalmantrack.smooth(TABLE), privacy_zone=ZONES)
    pictures = [io.BytesIO(), io.BytesIO()]
    kalmantrack.plot(result, pictures[0], "png")
    result.samples.recorded.lat[np.isnan(result.columns.lat)] += 0.001
    kalmantrack.plot(result, pictures[1], "png")
    assert pictures[0].getvalue() == pictures[1].getvalue()


def test_manifest_cannot_be_matched_to_a_guess_without_the_key(run_cli, privacy_key_path):
    write_files({"a.csv": FILES["csv"]})
    stored_options = []
    for directory in ("first", "second"):
        assert run_cli(f"smooth a.csv -o {directory}/ {ZONE_ARGUMENTS}").status == 0
        [path] = Path(directory, ".kalmantrack").glob("*.json")
        stored_options.append(json.loads(path.read_text())["options"])
        privacy_key_path.unlink()
    assert {name for name, value in stored_options[0].items() if value != stored_options[1][name]} == {
        "privacy_zones"
    }


def test_waypoint_in_a_zone_goes_although_the_track_is_far_away(run_cli):
    write_files({"a.gpx": FILES["gpx"].replace(b"<wpt", b'<wpt lat="-33.9" lon="151.2"/><wpt', 1)})
    assert run_cli("smooth a.gpx -o out.gpx --privacy-zone -33.9,151.2,300m").status == 0
    output = Path("out.gpx").read_bytes()
    assert (output.count(b"<wpt"), output.count(b"<trkpt")) == (2, len(TABLE))


def test_smoothing_again_does_not_fill_in_a_hidden_position():
    zone = f"{CENTRES[1][0]},{CENTRES[1][1]},10m"
    hidden = kalmantrack.edit(TABLE, privacy_zone=zone)
    assert 0 < hidden.points.lat.isna().sum() < 20
    assert kalmantrack.smooth(hidden).points.lat.isna().equals(hidden.points.lat.isna())


def test_track_that_lies_wholly_in_a_zone_is_skipped(run_cli):
    write_files({"in/a.csv": FILES["csv"]})
    status, _, stderr = run_cli(f"smooth in -o out --privacy-zone {CENTRES[0][0]},{CENTRES[0][1]},5km")
    assert (status, "1 skipped" in stderr, Path("out/a.gpx").exists()) == (0, True, False)


@pytest.mark.parametrize("centre", [(47.4, 8.5), (-33.9, 179.9999), (90, 0)])
@pytest.mark.parametrize("radius_m", [10, 255, 256, 300, 100_000])
def test_hidden_circle_contains_the_zone(centre, radius_m):
    for seed in range(20):
        circle = offset_zone(Zone(*centre, radius_m), bytes([seed]))
        assert measure_distance(centre, circle[:2]) + radius_m < circle.radius_m <= 2 * radius_m


def test_offset_depends_on_the_key_but_hardly_on_how_the_zone_is_typed():
    rng = np.random.default_rng(0)
    offsets_m = []
    for seed in range(40):
        centres = rng.normal([47.4, 8.5], 1e-4, (30, 2))
        circles = [offset_zone(Zone(*centre, rng.uniform(260, 500)), bytes([seed])) for centre in centres]
        mean_centre = np.mean([circle[:2] for circle in circles], axis=0)
        assert max(measure_distance(mean_centre, circle[:2]) for circle in circles) < 60
        offsets_m.append(measure_distance(mean_centre, (47.4, 8.5)))
    assert np.median(offsets_m) > 100
    assert np.std(offsets_m) > 20


@linux_only
def test_concurrent_first_uses_share_one_private_key(privacy_key_path):
    privacy_key_path.unlink()
    with ThreadPoolExecutor(8) as pool:
        keys = {future.result() for future in [pool.submit(load_key) for _ in range(8)]}
    assert len(keys) == 1
    assert privacy_key_path.stat().st_mode & 0o777 == 0o600


def test_damaged_key_is_an_error_and_is_not_replaced(privacy_key_path):
    privacy_key_path.write_text("")
    with pytest.raises(kalmantrack.ReadError, match="damaged"):
        kalmantrack.edit(TABLE, privacy_zone=ZONES)
    assert privacy_key_path.read_text() == ""


@pytest.mark.parametrize(
    "zone", ["47,8", "47,8,300", "151.2,-33.9,300m", "47,8,1m", "nan,8,300m", "47,4,8,5,300m"]
)
def test_invalid_zone_is_rejected(zone):
    with pytest.raises(kalmantrack.OptionError, match="privacy zone"):
        kalmantrack.edit(TABLE, privacy_zone=zone)


def test_nearest_distances_match_a_comparison_of_all_pairs():
    rng = np.random.default_rng(0)
    path = np.cumsum(rng.normal(0, 1e-4, (300, 2)), axis=0) + np.array([47, 8])
    queries = rng.normal([47, 8], 2e-3, (20, 2))
    expected_m = [min(measure_distance(query, fix) for fix in path) for query in queries]
    assert compute_nearest_distances(*queries.T, *path.T) == approx(expected_m, rel=0.003, abs=0.2)
