"""Train the noise model, and store its weights in the package.

The same seed gives the same weights on one machine. An interrupted run resumes from its checkpoints.
"""

import argparse
import os
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the two processes already use both cores

from kalmantrack.estimation.learned.stages import WEIGHTS_PATH
from training.real_data import RealData, load_real_data
from training.run import CHANNELS, store_weights, train_channel
from training.simulator.faults import FAULT_PROBABILITIES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("--real", type=Path, metavar="DIRECTORY", help="real recordings, as in docs/model.md")
    parser.add_argument(
        "--channel", choices=CHANNELS, help="train only this one, and keep the other's weights"
    )
    parser.add_argument("--steps", type=int, help="for each channel, instead of its default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--exclude-fault",
        action="append",
        default=[],
        choices=[fault.__name__ for fault in FAULT_PROBABILITIES],
        metavar="FUNCTION",
        help="a function of training/simulator/faults.py to leave out; repeatable",
    )
    parser.add_argument("--output", type=Path, default=WEIGHTS_PATH)
    parser.add_argument("--checkpoints", type=Path, metavar="DIRECTORY", help="where to save and resume")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    data = load_real_data(arguments.real) if arguments.real else RealData()
    for name in [arguments.channel] if arguments.channel else CHANNELS:
        checkpoint_path = arguments.checkpoints / f"{name}.pickle" if arguments.checkpoints else None
        weights = train_channel(
            name, data, tuple(arguments.exclude_fault), arguments.seed, arguments.steps, checkpoint_path
        )
        store_weights(arguments.output, name, weights)


if __name__ == "__main__":
    main()
