"""The commands and code in the manual run, and do what it says."""

import gzip
import json
import re
from pathlib import Path

import click
import numpy as np
import pytest
from scipy.spatial import KDTree

import kalmantrack
from benchmarks.aiding_suites import make_pass_case
from benchmarks.simulation import compute_rms, extract_positions, make_table, simulate_streets
from benchmarks.speed_inputs import write_laps, write_ride
from kalmantrack.cli import command_group
from tests.formats.helpers import decode_messages
from tests.helpers import encode_csv, linux_only, make_zip, read_csv_rows, read_files, run_shell, write_files

DOCS_DIRECTORY = Path(__file__).resolve().parent.parent / "docs"


@pytest.fixture(autouse=True)
def input_files(working_directory, sample_directory):
    ride = (sample_directory / "ride.fit").read_bytes()
    export = make_zip({"activities/1.fit.gz": gzip.compress(ride), "media/1.jpg": b"photo"})
    write_files({"ride.fit": ride, "rides/a b.fit": ride, "rides/c.fit": ride, "export.zip": export})


def run_examples(page, heading=None):
    """Run the sh and python blocks of a page, or of one section, and return the Python variables."""
    text = (DOCS_DIRECTORY / page).read_text(encoding="utf-8")
    if heading:
        [text] = [section for section in text.split("\n## ") if section.startswith(heading)]
    variables = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, variables)
        else:
            status, _, stderr = run_shell(code)
            assert status == 0, stderr
    return variables


@linux_only
def test_export_recipe():
    variables = run_examples("recipes.md", "Clean")
    assert list(variables["summary"].outcome) == ["smoothed", "skipped"]
    assert list(read_files("smoothed")) == ["activities/1.gpx"]


@linux_only
def test_single_ride_recipe():
    run_examples("recipes.md", "Fix")
    assert len(decode_messages(Path("ride-fixed.fit").read_bytes())["session_mesgs"]) == 1
    assert Path("ride-fixed.html").exists()


@linux_only
@pytest.mark.usefixtures("privacy_key_path")
def test_editing_recipes():
    ride = kalmantrack.read("ride.fit")
    kalmantrack.write(kalmantrack.crop(ride, "..0:08:00"), "morning.fit")
    kalmantrack.write(kalmantrack.crop(ride, "0:09:00.."), "afternoon.fit")
    run_examples("recipes.md", "Cut, join")
    row_counts = [len(kalmantrack.read(f"{name}.fit").points) for name in ("no-train", "day", "earlier")]
    assert row_counts == [1200 - 301, 1200 - 59, 1200]
    assert kalmantrack.read("trimmed.fit").device_distance_m == pytest.approx(
        ride.device_distance_m - 1000, rel=0.1
    )
    assert kalmantrack.read("public/activities/1.gpx").points.time[0] > ride.points.time[10]
    assert kalmantrack.read("dated.fit").points.time[0].isoformat() == "2024-05-01T06:00:00+00:00"


@linux_only
def test_lane_recipe(working_directory):
    write_laps(working_directory).rename("intervals.fit")
    run_examples("recipes.md", "Measure laps")
    distance_m = kalmantrack.smooth(kalmantrack.read("measured.fit")).stats["smoothed_distance_m"]
    assert distance_m == pytest.approx(4 * 3599, rel=0.01)


@linux_only
def test_other_input_recipes(working_directory):
    inputs = {
        "hike.kml": "kml",
        "survey.geojson": "line.geojson",
        "Records.json": "records.json",
        "flight.igc": "igc",
    }
    for name, extension in inputs.items():
        write_ride(working_directory, 100, extension).rename(name)
    run_examples("recipes.md", "Read KML")
    for name in ("hike.gpx", "survey.gpx", "history.csv", "flight.gpx"):
        assert len(kalmantrack.read(name).points) == 100


@linux_only
def test_terrain_recipe():
    points = kalmantrack.read("ride.fit").points
    south, west = int(points.lat[0]), int(points.lon[0])
    offsets_deg = np.linspace(0, 1, 1201)
    grid = np.dstack(np.meshgrid(south + 1 - offsets_deg, west + offsets_deg, indexing="ij"))
    _, nearest_row = KDTree(points[["lat", "lon"]]).query(grid, distance_upper_bound=0.003)
    # The terrain is 40 m above the nearest point of the ride, and at sea level far from it.
    terrain_m = np.append(points.ele + 40, 0)[nearest_row]
    write_files({f"tiles/N{south}E{west:03}.hgt": terrain_m.round().astype(">i2").tobytes()})
    run_examples("recipes.md", "Correct")
    assert (kalmantrack.read("climb.gpx").points.ele - points.ele).mean() == pytest.approx(40, abs=3)


@linux_only
def test_reference_recipe():
    path_m = simulate_streets(np.random.default_rng(0), 4, 500, has_stops=False)
    cases = [make_pass_case(np.random.default_rng(day), path_m, day) for day in range(4)]
    write_files({f"archive/{day}.csv": encode_csv(case.recording) for day, case in enumerate(cases)})
    course = make_table(path_m[::4])
    kalmantrack.write(kalmantrack.Track.from_columns({"lat": course.lat, "lon": course.lon}), "course.gpx")
    run_examples("recipes.md", "Take out")
    truth_m = extract_positions(cases[0].truth)
    raw_error_m = compute_rms(extract_positions(cases[0].recording) - truth_m)
    for output in ("improved/0.gpx", "race.gpx"):
        assert compute_rms(extract_positions(kalmantrack.read(output).points) - truth_m) < 0.8 * raw_error_m


@linux_only
def test_shell_loop_and_pipe_recipe():
    run_examples("recipes.md", "A shell loop")
    features = json.loads(Path("ride.geojson").read_text())["features"]
    assert len(read_csv_rows("csv/a b.csv")) == len(features) == 1200


@linux_only
def test_shared_output_directory_recipe():
    run_examples("recipes.md", "Spread")
    assert set(read_files("shared")) == {"a b.gpx", "c.gpx"}


def test_notebook_recipe():
    variables = run_examples("recipes.md", "A notebook")
    assert (variables["points"].status == "rejected").any()
    assert Path("ride.png").exists()


def test_api_page_examples():
    variables = run_examples("api.md")
    assert variables["document"].get_points_no() == variables["track"].points.lat.count()


def test_usage_page_lists_every_option():
    usage = (DOCS_DIRECTORY / "usage.md").read_text(encoding="utf-8")
    for command in command_group.commands.values():
        for parameter in command.params:
            if isinstance(parameter, click.Option):
                assert parameter.opts[0] in usage
