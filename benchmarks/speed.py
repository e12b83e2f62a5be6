"""Time kalmantrack beside its baselines, as whole processes, and print the ratios.

    python -m benchmarks.speed CORPUS [ROW ...]

CORPUS is a directory of real recordings with an expected.csv. The directory rows need gpsbabel.
The two sides of a ratio run alternately, and the best repeat counts. Exits 1 if a target is missed.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed_inputs import (
    fill_directory,
    list_recordings,
    write_archive,
    write_days,
    write_fleet,
    write_laps,
    write_ride,
    write_terrain,
)

PYTHON = sys.executable
KALMANTRACK = str(Path(PYTHON).with_name("kalmantrack"))
HOUR_POINTS = 3600
IMPORT_FLOOR_SCRIPT = """
import click, fitparse, gpxpy, lxml.etree, numba, numpy, pandas

@numba.njit(cache=True)
def total(values):
    return values.sum()

total(numpy.ones(3))
"""
API_SCRIPT = """
import pathlib, sys, kalmantrack
for path in pathlib.Path(sys.argv[1]).iterdir():
    kalmantrack.write(kalmantrack.smooth(kalmantrack.read(path)), f"{path.stem}.gpx")
"""
API_TABLE_SCRIPT = """
import sys, time, pandas, kalmantrack
table = pandas.read_csv(sys.argv[1], parse_dates=["time"])
kalmantrack.smooth(table[:1000])
start = time.perf_counter()
kalmantrack.smooth(table)
print(time.perf_counter() - start)
"""
# A child's peak memory starts from its parent's, so a small process in between takes the reading.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


class Measurement(NamedTuple):
    name: str
    value: float
    limit: float | None
    detail: str


def make_smooth_command(*arguments: object) -> list[object]:
    return [KALMANTRACK, "smooth", *arguments]


def get_child_cpu_time() -> float:
    times = os.times()
    return times.children_user + times.children_system


@dataclass
class Runner:
    corpus: Path
    scratch_directory: Path
    file_count: int
    repeat_count: int
    core_count: int
    clock: Callable[[], float] = time.perf_counter

    def run(
        self, command: list[object], expected_status: int | None = 0, **environment: str
    ) -> tuple[float, str]:
        """Run `command` in an empty directory. Return its duration in seconds and its output."""
        with (
            tempfile.TemporaryDirectory(dir=self.scratch_directory) as directory,
            tempfile.TemporaryFile("w+") as log,
        ):
            # This keeps the key for privacy zones out of the user's own configuration.
            home = dict.fromkeys(("XDG_CONFIG_HOME", "APPDATA"), str(self.scratch_directory))
            argv, variables = list(map(str, command)), os.environ | home | environment
            start = self.clock()
            process = subprocess.run(argv, cwd=directory, env=variables, stdout=log, stderr=log)
            seconds = self.clock() - start
            log.seek(0)
            if expected_status is not None and process.returncode != expected_status:
                sys.exit(f"{' '.join(argv)} ended with status {process.returncode}:\n{log.read()[-2000:]}")
            return seconds, log.read()

    def time_commands(
        self, *commands: list[object], repeat_factor: int = 1, expected_status: int | None = 0
    ) -> list[float]:
        rounds = [
            [self.run(command, expected_status)[0] for command in commands]
            for _ in range(self.repeat_count * repeat_factor)
        ]
        return [min(times) for times in zip(*rounds, strict=True)]

    def make_copies(self, original: Path, count: int) -> Path:
        return fill_directory(
            [original], count, self.scratch_directory / f"{count}-{original.name.replace('.', '-')}"
        )

    def get_simulated_ride(self, extension: str = "fit", points: int = HOUR_POINTS) -> Path:
        return write_ride(self.scratch_directory, points, extension)

    def get_real_ride(self) -> Path:
        return self.corpus / "fit" / "edge500-road-ride-switchbacks.fit"


def make_ratio(name: str, measured_s: float, baseline_s: float, limit: float | None) -> Measurement:
    return Measurement(
        name, measured_s / baseline_s, limit, f"{measured_s * 1000:,.1f} ms / {baseline_s * 1000:,.1f} ms"
    )


def compare_with_gpsbabel(runner: Runner, format: str, reader: str, limit: float) -> Iterator[Measurement]:
    # A file that GPSBabel refuses would cost it no time, so both sides leave those out.
    convert = f"gpsbabel -i {reader} -f %s -o gpx,garminextensions -F %s"
    readable = [
        path
        for path in list_recordings(runner.corpus, format)
        if not subprocess.run([*convert.split()[:4], path], capture_output=True).returncode
    ]
    directory = fill_directory(readable, runner.file_count, runner.scratch_directory / format)
    xargs = f'ls "$0" | xargs -P {runner.core_count} -I@ ' + convert % ('"$0"/@', "@.gpx")
    measured_s, baseline_s = runner.time_commands(
        make_smooth_command(directory, "-o", "out", "--jobs", runner.core_count),
        ["sh", "-c", xargs, directory],
    )
    yield make_ratio(
        f"{runner.file_count} real {format.upper()} to GPX / GPSBabel", measured_s, baseline_s, limit
    )


def measure_fit_directory(runner: Runner) -> Iterator[Measurement]:
    return compare_with_gpsbabel(runner, "fit", "garmin_fit", 0.8)


def measure_gpx_directory(runner: Runner) -> Iterator[Measurement]:
    return compare_with_gpsbabel(runner, "gpx", "gpx", 0.9)


def measure_one_ride(runner: Runner) -> Iterator[Measurement]:
    ride, floor = runner.get_real_ride(), runner.scratch_directory / "floor.py"
    floor.write_text(IMPORT_FLOOR_SCRIPT)
    script = [PYTHON, Path(__file__).with_name("plain_script.py").resolve(), ride, "out.gpx"]
    measured_s, imports, plain = runner.time_commands(
        make_smooth_command(ride, "-o", "out.gpx"), [PYTHON, floor], script, repeat_factor=2
    )
    yield make_ratio("One real ride / imports and one numba call", measured_s, imports, 0.55)
    yield make_ratio("One real ride / fitparse + filterpy + gpxpy", measured_s, plain, 0.5)


def measure_start_up(runner: Runner) -> Iterator[Measurement]:
    cases = {
        "--help": ["--help"],
        "--version": ["--version"],
        "Usage error": ["smooth", "a.fit", "-o", "b.x"],
    }
    commands = [[KALMANTRACK, *argv] for argv in cases.values()]
    floor_s, *durations_s = runner.time_commands(
        [PYTHON, "-c", "import click"], *commands, repeat_factor=7, expected_status=None
    )
    for name, seconds in zip(cases, durations_s, strict=True):
        yield make_ratio(f"{name} / import click", seconds, floor_s, 2)


def measure_first_run(runner: Runner) -> Iterator[Measurement]:
    directory = runner.make_copies(runner.get_real_ride(), 4 * runner.core_count)
    for name, command in {
        "one ride": make_smooth_command(runner.get_real_ride(), "-o", "a.gpx"),
        "directory": make_smooth_command(directory, "-o", "out"),
    }.items():
        seconds, log = runner.run(command, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=runner.scratch_directory))
        yield Measurement(
            f"First run, {name} (s)", seconds, 5, f"says it compiles {log.count('Compiling')} time(s)"
        )


def measure_scaling(runner: Runner) -> Iterator[Measurement]:
    for format in ("fit", "csv", "gpx", "tcx"):
        small, large = (
            make_smooth_command(runner.get_simulated_ride(format, n), "-o", "out.gpx")
            for n in (50_000, 500_000)
        )
        yield make_ratio(
            f"500,000 / 50,000 simulated points, {format.upper()}", *runner.time_commands(large, small), 11
        )
        peak = int(runner.run([PYTHON, "-c", PEAK_MEMORY_SCRIPT, *large, "--quiet"])[1])
        yield Measurement(
            f"Peak kB a point, {format.upper()}", peak / 500_000 / 1000, 1.5, f"{peak / 1e6:.0f} MB"
        )


def time_per_file(runner: Runner, command, original: Path, count: int) -> float:
    """Return the seconds for each additional file, which excludes the start-up."""
    many, one = runner.time_commands(
        command(runner.make_copies(original, count + 1)), command(runner.make_copies(original, 1))
    )
    return (many - one) / count


def make_batch_command(*options: str):
    return lambda directory: make_smooth_command(directory, "-o", "out", "--jobs", 1, *options)


def measure_skipping(runner: Runner) -> Iterator[Measurement]:
    variables = runner.corpus / "fit" / "edge510-settings-not-an-activity.fit"
    skip = time_per_file(runner, make_batch_command(), variables, 10 * runner.file_count)
    ride = time_per_file(runner, make_batch_command(), runner.get_real_ride(), runner.file_count // 3)
    yield make_ratio("Skipping a settings file / smoothing a ride", skip, ride, 1 / 20)


def measure_other_paths(runner: Runner) -> Iterator[Measurement]:
    def make_zip_command(directory: Path) -> list[object]:
        return make_batch_command()(shutil.make_archive(str(directory), "zip", directory))

    paths = {
        "TCX to GPX": (make_batch_command(), "tcx"),
        "TCX to TCX": (make_batch_command("--format", "same"), "tcx"),
        "CSV to GPX": (make_batch_command(), "csv"),
        "CSV to CSV": (make_batch_command("--format", "csv"), "csv"),
        "FIT to CSV": (make_batch_command("--format", "csv"), "fit"),
        "FIT to FIT": (make_batch_command("--format", "same"), "fit"),
        "FIT to GeoJSON": (make_batch_command("--format", "geojson"), "fit"),
        ".fit.gz to GPX": (make_batch_command(), "fit.gz"),
        "zip to GPX": (make_zip_command, "fit"),
        "--terrain": (
            make_batch_command("--terrain", write_terrain(runner.scratch_directory / "tiles")),
            "fit",
        ),
        "classic": (make_batch_command("--model", "classic"), "fit"),
        "stats": (lambda directory: [KALMANTRACK, "stats", directory, "--jobs", 1], "fit"),
        "Python API": (lambda directory: [PYTHON, "-c", API_SCRIPT, directory], "fit"),
    }
    count = runner.file_count // 3
    base = time_per_file(runner, make_batch_command(), runner.get_simulated_ride(), count)
    for name, (command, extension) in paths.items():
        seconds = time_per_file(runner, command, runner.get_simulated_ride(extension), count)
        yield make_ratio(f"{name} / FIT to GPX, a simulated hour", seconds, base, 3)


def measure_tcx(runner: Runner) -> Iterator[Measurement]:
    command, count = make_batch_command("--format", "same"), runner.file_count // 3
    tcx_s, gpx_s = (
        time_per_file(runner, command, runner.get_simulated_ride(each), count) for each in ("tcx", "gpx")
    )
    yield make_ratio("TCX to TCX / GPX to GPX, a simulated hour", tcx_s, gpx_s, 1.5)


def measure_editing(runner: Runner) -> Iterator[Measurement]:
    """Compare CPU times, which other work on the machine disturbs less."""
    runner = replace(runner, clock=get_child_cpu_time)
    count = runner.file_count // 3
    base = time_per_file(runner, make_batch_command(), runner.get_simulated_ride(), count)
    edits = {
        "--crop": "0:05:00..-0:05:00",
        "--remove": "0:20:00..0:30:00",
        "--shift-time": "+1:00:00",
        "--privacy-zone": "45,7,300m",
    }
    conversions = [("fit", "gpx"), ("fit", "fit"), ("gpx", "gpx"), ("tcx", "tcx"), ("csv", "csv")]
    for (option, value), (source, target) in product(edits.items(), conversions):
        command = make_batch_command(option, value, "--format", target)
        seconds = time_per_file(runner, command, runner.get_simulated_ride(source), count)
        yield make_ratio(f"{option}, {source.upper()} to {target.upper()} / FIT to GPX", seconds, base, 3)
    for source, target in conversions:
        many, one = runner.time_commands(
            *(
                make_smooth_command(
                    write_days(runner.scratch_directory, n, source), "--join", "-o", f"a.{target}"
                )
                for n in (count + 1, 1)
            )
        )
        yield make_ratio(
            f"--join, {source.upper()} to {target.upper()} / FIT to GPX", (many - one) / count, base, 3
        )
    seconds = time_per_file(
        runner, make_batch_command("--lane", "1"), write_laps(runner.scratch_directory), count
    )
    yield make_ratio("--lane, an hour of laps / FIT to GPX", seconds, base, 3)


def measure_readers(runner: Runner) -> Iterator[Measurement]:
    extensions = {
        "NMEA": "nmea",
        "Columbus CSV": "columbus.csv",
        "IGC": "igc",
        "KML track": "kml",
        "KML placemarks": "placemarks.kml",
        "KMZ": "kmz",
        "GeoJSON points": "points.geojson",
        "GeoJSON line": "line.geojson",
        "Own GeoJSON": "smoothed.geojson",
        "Records.json": "records.json",
        "Android Timeline": "android.json",
        "iOS Timeline": "ios.json",
    }
    ride, count = runner.get_simulated_ride(), runner.file_count // 3
    runner.run(make_smooth_command(ride, "-o", ride.with_suffix(".smoothed.geojson")))
    base = time_per_file(runner, make_batch_command(), ride, count)
    for name, extension in extensions.items():
        seconds = time_per_file(runner, make_batch_command(), runner.get_simulated_ride(extension), count)
        yield make_ratio(f"{name} / FIT to GPX, {HOUR_POINTS:,} points", seconds, base, 3)


def measure_location_history(runner: Runner) -> Iterator[Measurement]:
    history = runner.get_simulated_ride("records.json", 1_000_000)
    archive = shutil.make_archive(str(history), "zip", history.parent, history.name)
    for name, path in {"Records.json": history, "a zip of it": archive}.items():
        command = make_smooth_command(path, "-o", "out/", "--quiet")
        peak = int(runner.run([PYTHON, "-c", PEAK_MEMORY_SCRIPT, *command])[1])
        detail = f"{history.stat().st_size / 1e6:.0f} MB of JSON"
        yield Measurement(f"Peak GB, a million points in {name}", peak / 1e9, 2, detail)


def measure_many_tracks(runner: Runner) -> Iterator[Measurement]:
    tables = write_fleet(runner.scratch_directory, 2000, 200), runner.get_simulated_ride("csv", 400_000)
    name = "2,000 tracks of 200 / one of 400,000"
    yield make_ratio(
        f"{name}, command",
        *runner.time_commands(*(make_smooth_command(table, "-o", "out.csv") for table in tables)),
        1.5,
    )
    rounds = [
        [float(runner.run([PYTHON, "-c", API_TABLE_SCRIPT, table])[1]) for table in tables]
        for _ in range(runner.repeat_count)
    ]
    yield make_ratio(f"{name}, API", *map(min, zip(*rounds, strict=True)), 1.5)


def measure_references(runner: Runner) -> Iterator[Measurement]:
    loop, mixed = (
        write_archive(runner.scratch_directory / "loop", 1000, 1000),
        write_archive(runner.scratch_directory / "mixed", 1000, 100),
    )
    plain, with_references = (
        make_smooth_command(loop, "-o", "out"),
        make_smooth_command(loop, "-o", "out", "--reference", loop),
    )
    yield make_ratio(
        "1,000 rides of one loop, with / without themselves", *runner.time_commands(with_references, plain), 4
    )
    peak = int(runner.run([PYTHON, "-c", PEAK_MEMORY_SCRIPT, *with_references, "--quiet"])[1])
    yield Measurement("Peak GB of a process in that", peak / 1e9, 2, "")
    one = make_smooth_command(mixed / "00000.fit", "-o", "out.gpx", "--reference", mixed)
    yield make_ratio(
        "One ride against 1,000 / smoothing them all",
        *runner.time_commands(one, make_smooth_command(mixed, "-o", "out")),
        0.5,
    )


def measure_plots(runner: Runner) -> Iterator[Measurement]:
    kinds = ("png", "svg", "pdf", "html")
    for points in (HOUR_POINTS, 40_000):
        plain = make_smooth_command(runner.get_simulated_ride(points=points), "-o", "out.gpx")
        without, *times = runner.time_commands(plain, *([*plain, "--plot", f"ride.{kind}"] for kind in kinds))
        for kind, seconds in zip(kinds, times, strict=True):
            yield make_ratio(f"With / without a {kind} plot, {points:,} points", seconds, without, None)


ROWS = {
    row.__name__.removeprefix("measure_").replace("_", "-"): row
    for row in (
        measure_fit_directory,
        measure_gpx_directory,
        measure_one_ride,
        measure_start_up,
        measure_first_run,
        measure_scaling,
        measure_skipping,
        measure_other_paths,
        measure_tcx,
        measure_editing,
        measure_readers,
        measure_location_history,
        measure_many_tracks,
        measure_references,
        measure_plots,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("rows", nargs="*", metavar="row", help=f"any of {', '.join(ROWS)}; all by default")
    parser.add_argument("--files", type=int, default=300, help="files in a directory")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cores", type=int, default=os.process_cpu_count())
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")

    # pip compiles an installed package to bytecode, but not an editable one.
    compileall.compile_dir(Path(__file__).parents[1] / "kalmantrack", quiet=1)
    has_missed = False
    with tempfile.TemporaryDirectory() as scratch_directory:
        runner = Runner(
            arguments.corpus.resolve(),
            Path(scratch_directory),
            arguments.files,
            arguments.repeats,
            arguments.cores,
        )
        # This fills numba's cache, so that no row includes compilation.
        runner.run(make_smooth_command(runner.get_real_ride(), "-o", "out.gpx"))
        for row in arguments.rows or ROWS:
            for name, value, limit, detail in ROWS[row](runner):
                is_over_limit = limit is not None and value > limit
                verdict = "" if limit is None else f"{'MISSES' if is_over_limit else 'meets'} {limit:g}"
                print(f"{name:<52}{value:>7.3f}  {verdict:<12} {detail}", flush=True)
                has_missed |= is_over_limit
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
