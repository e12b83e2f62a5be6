"""Score weights on single kinds of simulated fault, such as those that their training excluded.

    python -m benchmarks.generalization [--weights FILE] FUNCTION ...

A FUNCTION is one of training/simulator/faults.py. Each case is a simulated recording with only that fault.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import HARM_FLOOR_M, average_by_suite
from benchmarks.simulation import compute_rms
from kalmantrack.estimation.horizontal.model import estimate_positions
from kalmantrack.estimation.learned import stages
from kalmantrack.options import Options
from training.simulator.faults import FAULT_PROBABILITIES
from training.simulator.positions import simulate_recording
from training.simulator.recording import Recording

FAULTS = {fault.__name__: fault for fault in FAULT_PROBABILITIES}
CASE_COUNT, ROW_COUNT = 200, 600
EVALUATION_SEED = 1000
MIN_LENGTH_M = 300  # the relative error of a shorter distance says little
HARM_FACTOR = 1.25


def simulate_cases(fault_name: str) -> list[Recording]:
    rng, cases = np.random.default_rng(EVALUATION_SEED), []
    while len(cases) < CASE_COUNT:
        recording = simulate_recording(rng, ROW_COUNT, excluded_faults=FAULTS)
        if compute_length(recording.true_position, recording) > MIN_LENGTH_M:
            FAULTS[fault_name](rng, recording)
            cases.append(recording)
    return cases


def compute_length(position_m: np.ndarray, recording: Recording) -> float:
    return float(np.abs(np.diff(position_m))[~recording.is_start[1:]].sum())


def score_positions(suite: str, cases: list[Recording], positions_m: list[np.ndarray]) -> pd.DataFrame:
    rows = []
    for case, position_m in zip(cases, positions_m, strict=True):
        length_ratio = compute_length(position_m, case) / compute_length(case.true_position, case)
        rows.append((suite, compute_rms(position_m - case.true_position), 100 * abs(length_ratio - 1)))
    return pd.DataFrame(rows, columns=["suite", "position_m", "distance_pct"]).set_index("suite")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("faults", nargs="+", choices=FAULTS, metavar="FUNCTION")
    parser.add_argument("--weights", type=Path, default=stages.WEIGHTS_PATH)
    arguments = parser.parse_args()
    stages.WEIGHTS_PATH = arguments.weights

    for name in arguments.faults:
        cases = simulate_cases(name)
        estimates = [estimate_positions(case.to_measurements(), Options()) for case in cases]
        recorded = score_positions("recorded", cases, [case.position for case in cases])
        smoothed = score_positions("smoothed", cases, [estimate.position_m for estimate in estimates])
        before_m, after_m = (scores.position_m.to_numpy() + HARM_FLOOR_M for scores in (recorded, smoothed))
        print(f"{name}: {np.count_nonzero(after_m > HARM_FACTOR * before_m)} of {CASE_COUNT} harmed")
        print(average_by_suite(pd.concat([recorded, smoothed])).round(2).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
