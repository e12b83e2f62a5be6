"""Simulated recordings with known faults, and the pages made from them."""

from contextlib import chdir
from dataclasses import replace

import numpy as np

import kalmantrack
from benchmarks.simulation import blur, make_table, simulate_jitter
from kalmantrack.cli import run_command
from kalmantrack.timeline import Samples
from tests.helpers import encode_csv, write_files

# The rows of `simulate_faulty_ride`, which are one second apart.
ROW_COUNT = 7200
STOP_ROWS = slice(900, 1020)
JUMP_ROWS = slice(2400, 2405)
WORST_JUMP_ROW = 2403
OUTAGE_ROWS = slice(4200, 5400)
HOSTILE_TEXT = "</title></h1></script><script>window.injected=1</script><img src=x onerror=injected=1> $x {0}"


def simulate_faulty_ride():
    """Return three quarters of a circle at 5 m/s, with a stop, a jump, and an outage."""
    rng = np.random.default_rng(0)
    speed_mps = np.full(ROW_COUNT, 5.0)
    speed_mps[STOP_ROWS] = 0
    distance_m = np.cumsum(blur(speed_mps, 1))
    fixes_m = 7500 * np.exp(1j * distance_m / 7500) + simulate_jitter(rng, ROW_COUNT, 0.3)
    fixes_m[JUMP_ROWS] += 1j * np.array([1000, 1050, 1100, 1500, 1050])
    fixes_m[OUTAGE_ROWS] = complex(np.nan, np.nan)
    return make_table(fixes_m, ele=200 + 50 * np.sin(distance_m / 3000))


def make_straight_table(step_m, row_count=600):
    """Return a track without noise that advances by `step_m`, east + i·north, each second."""
    return make_table(np.arange(row_count) * complex(step_m))


def hide_positions(result, rows):
    """Return `result` without any position in `rows`."""
    hidden = {}
    for name in ("lat", "lon", "raw_lat", "raw_lon"):
        hidden[name] = getattr(result.columns, name).copy()
        hidden[name][rows] = np.nan
    result = replace(result, columns=replace(result.columns, **hidden))
    return replace(result, samples=Samples.from_track(result))


def write_report(directory, table, *arguments, filename="ride.csv"):
    """Run the command line on `table` in `directory`, and return the path of its report."""
    with chdir(directory):
        write_files({filename: encode_csv(table)})
        command = ["smooth", f"./{filename}" if filename.startswith("-") else filename, "-o", "out.csv"]
        assert run_command([*command, "--plot", "report.html", "--quiet", *arguments]) == 0
    return directory / "report.html"


def write_result_report(directory, result, **options):
    kalmantrack.plot(result, directory / "report.html", **options)
    return directory / "report.html"
