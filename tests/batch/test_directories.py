"""Many inputs, and resuming from the manifest of an output directory."""

import json
import os
import shutil
import zlib
from pathlib import Path

import pytest

from tests.helpers import (
    linux_only,
    make_gpx,
    make_ride_csv,
    make_ride_gpx,
    make_zip,
    read_csv_rows,
    read_files,
    write_files,
)

OLD_OUTPUT = b"an older result"


def parse_outcome_counts(result):
    """Return the counts in the last line: smoothed, skipped, failed and already done."""
    return [int(part.split()[0]) for part in result.stderr.splitlines()[-1].split(", ")]


def smooth_to_stdout(run_cli, arguments):
    return run_cli(f"smooth {arguments} -o -").stdout.encode()


def test_directory_tree_is_mirrored_and_a_failure_stops_nothing(run_cli):
    write_files(
        {
            "in/a.csv": make_ride_csv(1),
            "in/b.fit": b"junk",
            "in/c.gpx": make_gpx(),
            "in/d.jpg": b"",
            "in/x/y/e.GPX": make_ride_gpx(),
        }
    )
    result = run_cli("smooth in -o out --format csv --stats s.csv")
    assert (result.status, result.stdout, parse_outcome_counts(result)) == (1, "", [2, 2, 1, 0])
    assert set(read_files("out")) == {"a.csv", "x/y/e.csv"}
    reports = read_csv_rows("s.csv")
    assert [(row["input"], row["outcome"], bool(row["reason"]), row["points"]) for row in reports] == [
        ("in/a.csv", "smoothed", False, "120"),
        ("in/b.fit", "failed", True, ""),
        ("in/c.gpx", "skipped", True, ""),
        ("in/d.jpg", "skipped", True, ""),
        ("in/x/y/e.GPX", "smoothed", False, "120"),
    ]
    assert run_cli("smooth in -o out --format csv --quiet").stderr.count("\n") == 1


def test_outputs_are_independent_of_job_count(run_cli):
    write_files({f"in/{index}.csv": make_ride_csv(index, 2000 if index == 0 else 60) for index in range(8)})
    outputs = []
    for jobs in (1, 3):
        run_cli(f"smooth in -o out --jobs {jobs} --stats out/s.json")
        outputs.append(read_files("out"))
        shutil.rmtree("out")
    assert outputs[0] == outputs[1]
    assert len(json.loads(outputs[0]["s.json"])) == 8


def test_finished_work_is_reported_but_not_repeated(run_cli):
    write_files({"in/a.csv": make_ride_csv(1), "in/b.csv": make_ride_csv(2)})
    run_cli("smooth in -o out --stats first.csv")
    Path("out/b.gpx").unlink()
    Path("in").rename("moved")
    assert parse_outcome_counts(run_cli("smooth moved -o out --stats second.csv")) == [1, 0, 0, 1]
    expected = [row["raw_distance_m"] for row in read_csv_rows("first.csv")]
    assert [row["raw_distance_m"] for row in read_csv_rows("second.csv")] == expected


@pytest.mark.parametrize(
    ("changed_files", "options", "message"),
    [
        ({"in/a.csv": make_ride_csv(2)}, "", "different input"),
        ({}, "--gps-noise 9", "different options"),
        ({"out/a.gpx": b"edited"}, "", "edited"),
    ],
)
def test_conflicting_output_is_an_error_without_overwrite(run_cli, changed_files, options, message):
    write_files({"in/a.csv": make_ride_csv(1)})
    run_cli("smooth in -o out")
    write_files(changed_files)
    original_files = read_files("out")
    status, _, stderr = run_cli(f"smooth in -o out {options}")
    assert (status, read_files("out")) == (1, original_files)
    assert message in stderr
    assert run_cli(f"smooth in -o out --overwrite {options}").status == 0
    assert read_files("out") == {"a.gpx": smooth_to_stdout(run_cli, f"in/a.csv {options}")}


def test_corrupt_manifest_entry_matches_no_output(run_cli):
    write_files({"in/a.csv": make_ride_csv()})
    run_cli("smooth in -o out")
    for content in (b"", b"[]", b"{}"):
        write_files(dict.fromkeys(Path("out/.kalmantrack").glob("*.json"), content))
        result = run_cli("smooth in -o out")
        assert parse_outcome_counts(result) == [0, 0, 1, 0]
        assert "already exists" in result.stderr


def test_colliding_output_names_are_numbered(run_cli):
    inputs = {
        "one/a.gpx": make_ride_gpx(1),
        "one/a.csv": make_ride_csv(2),
        "one/a-2.csv": make_ride_csv(3),
        "two/A.csv": make_ride_csv(4),
    }
    write_files(inputs)
    assert parse_outcome_counts(run_cli("smooth one two one/a.csv -o out")) == [4, 0, 0, 0]
    expected = dict(zip(["a.gpx", "a-3.gpx", "a-2.gpx", "A-4.gpx"], inputs, strict=True))
    assert read_files("out") == {output: smooth_to_stdout(run_cli, name) for output, name in expected.items()}
    assert parse_outcome_counts(run_cli("smooth two one -o out")) == [0, 0, 0, 4]


def test_new_input_does_not_take_an_existing_output_name(run_cli):
    write_files({"in/a.csv": make_ride_csv(1)})
    run_cli("smooth in -o out")
    write_files({"in/a.gpx": make_ride_gpx(2)})
    assert parse_outcome_counts(run_cli("smooth in -o out")) == [1, 0, 0, 1]
    assert read_files("out") == {
        "a.gpx": smooth_to_stdout(run_cli, "in/a.csv"),
        "a-2.gpx": smooth_to_stdout(run_cli, "in/a.gpx"),
    }


def test_output_name_avoids_the_statistics_file(run_cli):
    write_files({"in/s.gpx": make_ride_gpx()})
    run_cli("smooth in -o out --format csv --stats out/s.csv")
    assert len(read_csv_rows(read_csv_rows("out/s.csv")[0]["output"])) == 120


def test_format_same_follows_the_content(run_cli):
    write_files({"in/a.csv": make_ride_csv(), "in/a.gpx": make_ride_gpx(), "in/b.csv": make_ride_gpx()})
    run_cli("smooth in -o out --format same")
    assert set(read_files("out")) == {"a.csv", "a.gpx", "b.csv.gpx"}


@pytest.mark.parametrize("output", ["in/out", "in"])
def test_outputs_in_the_input_directory_are_not_read_back(run_cli, output):
    write_files({"in/a.csv": make_ride_csv(), "in/x/b.csv": make_ride_csv(1)})
    command_line = f"smooth in -o {output} --stats in/summary.csv"
    assert parse_outcome_counts(run_cli(command_line)) == [2, 0, 0, 0]
    assert parse_outcome_counts(run_cli(command_line)) == [0, 0, 0, 2]


@pytest.mark.parametrize(
    "outputs", ["-o in --overwrite", "-o out --stats in/a.csv", "-o out --stats in/table.csv"]
)
def test_no_input_is_overwritten(run_cli, outputs):
    inputs = {"a.csv": make_ride_csv(1), "a.gpx": make_ride_gpx(2), "table.csv": b"id,name\n1,Ride\n"}
    write_files({f"in/{name}": data for name, data in inputs.items()})
    assert run_cli(f"smooth in {outputs}").status == 1
    assert read_files("in").items() >= inputs.items()


@linux_only
def test_special_files_links_and_undecodable_names_are_handled(run_cli):
    write_files(
        {
            os.fsdecode(b"in/caf\xe9\n.csv"): make_ride_csv(),
            "elsewhere/b.csv": make_ride_csv(),
            "in/._a.fit": b"\0",
        }
    )
    os.mkfifo("in/pipe.fit")
    links = {"loop": ".", "linked": "../elsewhere", "dangling.fit": "nothing", "self.fit": "self.fit"}
    for link, target in links.items():
        Path("in", link).symlink_to(target)
    result = run_cli("smooth in -o out --stats s.csv")
    assert parse_outcome_counts(result) == [2, 2, 2, 0]
    assert "unexpected" not in result.stderr
    assert len(read_csv_rows("s.csv")) == 6
    assert "linked/b.gpx" in read_files("out")


def test_plots_can_be_added_to_finished_work(run_cli):
    write_files({"in/a.csv": make_ride_csv(1), "in/x/b.csv": make_ride_csv(2)})
    run_cli("smooth in -o out")
    assert parse_outcome_counts(run_cli("smooth in -o out --plot png")) == [2, 0, 0, 0]
    assert parse_outcome_counts(run_cli("smooth in -o out --plot png")) == [0, 0, 0, 2]
    run_cli("smooth in -o out --plot plots/.svg")
    assert set(read_files("out")) == {"a.gpx", "a.png", "x/b.gpx", "x/b.png"}
    assert set(read_files("plots")) == {"a.svg", "x/b.svg"}


def test_trees_of_several_directories_are_merged(run_cli):
    write_files(
        {"y/2023/ride.gpx": make_ride_gpx(1), "y/2024/ride.gpx": make_ride_gpx(2), "y/2024/empty.csv": b""}
    )
    assert run_cli("smooth y/2023 y/2024 -o merged").status == 0
    assert run_cli("smooth y -o nested").status == 0
    merged, nested = read_files("merged"), read_files("nested")
    assert merged == {"ride.gpx": nested["2023/ride.gpx"], "ride-2.gpx": nested["2024/ride.gpx"]}


def downgrade_output(stem):
    """Replace an output in out/ and its manifest entry with ones as 0.1.0 wrote them."""
    Path("out", f"{stem}.gpx").write_bytes(OLD_OUTPUT)
    [path] = (path for path in Path("out/.kalmantrack").glob("*.json") if f"/{stem}.csv" in path.read_text())
    entry = json.loads(path.read_text())
    old_entry = {
        "origin": entry["origin"],
        "input": entry["input"],
        "options": {
            "model": "adaptive",
            "forward_only": False,
            "gps_noise": None,
            "acceleration": None,
            "keep_elevation": False,
            "interval": None,
            "recompute_totals": False,
        },
        "output": f"{len(OLD_OUTPUT)}:{zlib.crc32(OLD_OUTPUT):08x}",
        "stats": {},
        "notes": [],
    }
    path.write_text(json.dumps(old_entry))


def test_output_of_an_earlier_release_is_replaced_unless_edited(run_cli):
    write_files({f"old/{name}.csv": make_ride_csv(seed) for seed, name in enumerate(("unedited", "edited"))})
    run_cli("smooth old -o out")
    current_outputs = read_files("out")
    downgrade_output("unedited")
    downgrade_output("edited")
    write_files({"out/edited.gpx": b"my own work"})
    for option in (
        "--model classic",
        "--crop 0:00:10..",
        "--lane 1",
        "--keep-totals",
        "--shift-time +1:00:00",
    ):
        assert "different options" in run_cli(f"smooth old -o out {option}").stderr
    assert "1 smoothed, 0 skipped, 1 failed" in run_cli("smooth old -o out").stderr
    assert read_files("out") == current_outputs | {"edited.gpx": b"my own work"}
    assert "1 already done" in run_cli("smooth old -o out").stderr

    # This is the state after a run is killed between writing the new entry and the new output.
    write_files({"out/unedited.gpx": OLD_OUTPUT})
    assert "1 smoothed" in run_cli("smooth old -o out").stderr
    assert read_files("out")["unedited.gpx"] == current_outputs["unedited.gpx"]


def test_statistics_file_never_replaces_a_recording(run_cli):
    write_files({"one.csv": make_ride_csv(0), "two.csv": make_ride_csv(1)})
    status, _, stderr = run_cli("smooth -o out/ --stats one.csv two.csv")
    assert (status, Path("one.csv").read_bytes()) == (1, make_ride_csv(0))
    assert "is a recording" in stderr


def test_utf8_member_name_without_the_utf8_flag_is_decoded(run_cli):
    name = "Zürich.csv".encode()
    write_files({"mac.zip": make_zip({"x" * len(name): make_ride_csv()}).replace(b"x" * len(name), name)})
    run_cli("smooth mac.zip -o unzipped")
    assert list(read_files("unzipped")) == ["Zürich.gpx"]
