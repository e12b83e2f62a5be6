"""Score the default model against the truth, beside the unsmoothed recording.

    python -m benchmarks.accuracy [--seeds N] [--cases] [DIRECTORY ...]

The seeded simulated suites always run. A DIRECTORY adds external cases: recordings in input/SUITE/NAME.csv,
each with either its true rows in truth/SUITE/NAME.csv or the line that it followed in route/SUITE/NAME.csv.
"""

import argparse
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import kalmantrack
from benchmarks import aiding_suites  # noqa: F401 (registers its suites)
from benchmarks.simulation import Case, compute_rms
from benchmarks.suites import SUITES
from kalmantrack.estimation.pipeline import NO_AIDING, Aiding, estimate_trajectory
from kalmantrack.estimation.references.index import ReferenceIndex
from kalmantrack.estimation.trajectory import Trajectory
from kalmantrack.formats.tables.dataframe import read_dataframe
from kalmantrack.inputs.references import build_reference_path
from kalmantrack.metrics.motion import compute_step_ascents
from kalmantrack.options import Options
from kalmantrack.timeline import Samples
from kalmantrack.track import Track, geodesy

# Added before a geometric mean, so that one case near zero cannot dominate a suite.
ERROR_FLOORS = {
    "position_m": 0.25,
    "route_m": 1.0,
    "distance_pct": 0.25,
    "speed_mps": 0.02,
    "ascent_m": 5.0,
    "height_m": 0.5,
}
HARM_FLOOR_M = 2.0
ROUTE_SAMPLE_COUNT = 400
FIRST_EVALUATION_SEED = 1000


class Trial(NamedTuple):
    suite: str
    name: str
    recording: Track
    truth: Samples
    has_row_truth: bool = True  # otherwise the truth is only a line
    aiding: Aiding = NO_AIDING


def make_trial(case: Case, suite: str = "", name: str = "") -> Trial:
    paths = [build_reference_path(read_dataframe(table)) for table in case.references]
    aiding = Aiding(case.terrain, ReferenceIndex(paths) if paths else None)
    truth = Samples.from_track(read_dataframe(case.truth))
    return Trial(suite, name, read_dataframe(case.recording), truth, aiding=aiding)


def simulate_trials(seeds: range) -> Iterator[Trial]:
    for suite, simulators in SUITES.items():
        for name, simulate in simulators.items():
            for seed in seeds:
                case = simulate(np.random.default_rng([seed, zlib.crc32(name.encode())]))
                yield make_trial(case, suite, f"{name}/{seed}")


def load_trials(directory: Path) -> Iterator[Trial]:
    for path in sorted(directory.glob("input/*/*.csv")):
        name = path.relative_to(directory / "input")
        has_row_truth = (directory / "truth" / name).exists()
        truth = Samples.from_track(
            kalmantrack.read(directory / ("truth" if has_row_truth else "route") / name)
        )
        suite = f"{directory.name}/{name.parent}" if has_row_truth else directory.name
        yield Trial(suite, str(name.with_suffix("")), kalmantrack.read(path), truth, has_row_truth)


def smooth_trial(trial: Trial) -> Trajectory:
    samples = Samples.from_track(trial.recording)
    return estimate_trajectory(samples, Options(), trial.aiding, trial.recording.barometer)


def get_recorded(trial: Trial) -> Trajectory:
    recorded = Samples.from_track(trial.recording).recorded
    return Trajectory.from_recorded(recorded, None, has_terrain=False, has_references=False)


def compute_errors(trajectory: Trajectory, trial: Trial) -> dict[str, float]:
    """Return the errors, and the fraction of true positions that `radius95_m` covers."""
    truth = trial.truth.recorded
    step_m = geodesy.compute_step_distances(trajectory.lat, trajectory.lon)
    true_step_m = geodesy.compute_step_distances(truth.lat, truth.lon)
    errors = {"distance_pct": 100 * abs(step_m.sum() / true_step_m.sum() - 1)}
    if not trial.has_row_truth:
        origin = truth.lat[0], truth.lon[0]
        errors["route_m"] = _compute_line_distance(_project(trajectory, *origin), _project(truth, *origin))
        return errors
    error_m = np.abs(geodesy.compute_offsets(trajectory.lat, trajectory.lon, truth.lat, truth.lon))
    errors["position_m"] = compute_rms(error_m)
    errors["speed_mps"] = compute_rms((step_m - true_step_m) / np.diff(trial.truth.elapsed_s))
    if trajectory.is_estimated.any():
        errors["coverage"] = np.mean(error_m <= trajectory.radius95_m)
    if not np.isnan(truth.ele).any():
        errors["ascent_m"] = abs(compute_ascent(trajectory.elevation_m) - compute_ascent(truth.ele))
        errors["height_m"] = compute_rms(trajectory.elevation_m - truth.ele)
    return errors


def compute_ascent(elevation_m: np.ndarray) -> float:
    return float(compute_step_ascents(elevation_m, np.zeros(len(elevation_m), dtype=int)).sum())


def score_trials(trials: list[Trial], estimate=smooth_trial) -> pd.DataFrame:
    index = pd.MultiIndex.from_tuples(
        [(trial.suite, trial.name) for trial in trials], names=["suite", "case"]
    )
    return pd.DataFrame([compute_errors(estimate(trial), trial) for trial in trials], index)


def average_by_suite(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each suite's geometric means."""
    floors = pd.Series(ERROR_FLOORS).reindex(scores.columns).dropna()
    return np.exp(np.log(scores[floors.index] + floors).groupby("suite").mean()) - floors


def compute_harm(smoothed: pd.DataFrame, recorded: pd.DataFrame) -> pd.Series:
    """Return the factor by which each case's position error grew, with `HARM_FLOOR_M` added to both."""
    columns = ["position_m", "route_m"]
    after_m = smoothed.filter(columns).max(axis=1) + HARM_FLOOR_M
    before_m = recorded.filter(columns).max(axis=1) + HARM_FLOOR_M
    return after_m / before_m


def _project(points, origin_lat: float, origin_lon: float) -> np.ndarray:
    count = len(points.lat)
    return geodesy.compute_offsets(
        np.full(count, origin_lat), np.full(count, origin_lon), points.lat, points.lon
    )


def _compute_line_distance(path_m: np.ndarray, line_m: np.ndarray) -> float:
    """Return the RMS distance in both directions, so that straying and omitting a part both count."""
    distance_m = np.r_[0, np.cumsum(np.abs(np.diff(line_m)))]
    line_samples_m = np.interp(np.linspace(0, distance_m[-1], ROUTE_SAMPLE_COUNT), distance_m, line_m)
    to_line = _compute_mean_square_distance(path_m, line_m)
    to_path = _compute_mean_square_distance(line_samples_m, path_m)
    return float(np.sqrt((to_line + to_path) / 2))


def _compute_mean_square_distance(points_m: np.ndarray, line_m: np.ndarray) -> float:
    step_m = np.diff(line_m)
    offset_m = points_m[:, None] - line_m[:-1]
    fraction = np.clip((offset_m * step_m.conj()).real / (np.abs(step_m) ** 2 + 1e-9), 0, 1)
    return np.mean(np.abs(offset_m - fraction * step_m).min(axis=1) ** 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directories", nargs="*", type=Path, metavar="DIRECTORY")
    parser.add_argument("--seeds", type=int, default=10, help="cases of each simulated kind")
    parser.add_argument("--cases", action="store_true", help="also print every case")
    arguments = parser.parse_args()

    trials = list(simulate_trials(range(FIRST_EVALUATION_SEED, FIRST_EVALUATION_SEED + arguments.seeds)))
    trials += [trial for directory in arguments.directories for trial in load_trials(directory)]
    smoothed, recorded = score_trials(trials), score_trials(trials, get_recorded)
    harm = compute_harm(smoothed, recorded)
    if arguments.cases:
        print(smoothed.assign(harm=harm).round(2).to_string(), end="\n\n")
    averages = {
        "recorded": average_by_suite(recorded).stack(),
        "smoothed": average_by_suite(smoothed).stack(),
    }
    print(pd.DataFrame(averages).dropna().round(2).to_string(), end="\n\n")
    checks = {
        "cases": harm.groupby("suite").size(),
        "worst harm": harm.groupby("suite").max(),
        "coverage": smoothed.coverage.groupby("suite").mean(),
    }
    print(pd.DataFrame(checks).round(2).to_string())


if __name__ == "__main__":
    main()
