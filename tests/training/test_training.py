"""Training agrees with inference, has exact gradients, and runs without any real data."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kalmantrack import kalman
from kalmantrack.estimation.learned.smoother import Noise
from kalmantrack.estimation.learned.stages import WEIGHTS_PATH, iterate_stages, load_weights, solve_stage
from tests.conftest import PROJECT_ROOT
from training.examples import ElevationExample, PositionExample
from training.gradients import compute_variance_gradient
from training.real_data import RealData, select_training_trips
from training.simulator.faults import FAULT_PROBABILITIES
from training.simulator.positions import simulate_recording

EXAMPLE_TYPES = {"horizontal": PositionExample, "vertical": ElevationExample}
# JAX starts threads, after which the other tests of this process could not fork safely.
AGREEMENT_SCRIPT = """
import sys
import numpy as np
from kalmantrack.estimation.learned.stages import load_weights
from training.optimization import compute_gradients
from training.real_data import RealData
from training.run import CHANNELS

name, output_path = sys.argv[1:]
settings = CHANNELS[name]
generators = map(np.random.default_rng, range(4))
examples = [settings.example_type.sample(rng, 150, RealData(), ()) for rng in generators]
_, results = compute_gradients(settings.objective, load_weights(name), examples)
np.save(output_path, [[states.position for states in result.states] for result in results])
"""


def run_python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], cwd=PROJECT_ROOT, check=True, capture_output=True)


def sample_channel(name, seed, row_count):
    return EXAMPLE_TYPES[name].sample(np.random.default_rng(seed), row_count, RealData(), ()).channel


@pytest.mark.parametrize("name", EXAMPLE_TYPES)
def test_training_and_inference_give_the_same_estimates(name, tmp_path):
    run_python("-c", AGREEMENT_SCRIPT, name, tmp_path / "positions.npy")
    trained_m = np.load(tmp_path / "positions.npy")
    for seed in range(4):
        stages = iterate_stages(load_weights(name), sample_channel(name, seed, 150))
        assert_allclose([stage.states.position for stage in stages], trained_m[:, seed], rtol=0, atol=0.02)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", EXAMPLE_TYPES)
def test_gradient_matches_finite_differences(name, seed):
    rng = np.random.default_rng(seed)
    problem = next(iterate_stages(load_weights(name), sample_channel(name, seed, 30))).problem
    variances = rng.lognormal(0, 1, (len(Noise), 30))
    by_position, by_velocity = rng.normal(size=(2, 30)) + 1j * rng.normal(size=(2, 30))

    def compute_loss(variances):
        states = solve_stage(problem, variances).states
        return (np.vdot(by_position, states.position) + np.vdot(by_velocity, states.velocity)).real

    smoothed = kalman.smooth_means(solve_stage(problem, variances).filtered)
    gradient = compute_variance_gradient(problem, variances, smoothed, by_position, by_velocity)
    for noise in Noise:
        direction = np.zeros_like(variances)
        direction[noise] = rng.normal(0, 1e-2, 30)
        difference = compute_loss(variances * np.exp(direction)) - compute_loss(variances / np.exp(direction))
        assert (gradient * direction).sum() == pytest.approx(difference / 2, rel=0.01, abs=1e-4), noise


def test_simulator_is_seeded_and_finite():
    for seed in range(150):
        first, second = (simulate_recording(np.random.default_rng(seed), 120) for _ in range(2))
        assert np.array_equal(first.position, second.position)
        assert np.isfinite(first.position + first.true_position + first.dt_s).all()


def test_excluded_fault_is_never_simulated(monkeypatch):
    calls = []

    def add_new_fault(rng, recording):
        calls.append(recording)

    monkeypatch.setitem(FAULT_PROBABILITIES, add_new_fault, 1)
    for excluded in (["add_new_fault"], []):
        for seed in range(20):
            simulate_recording(np.random.default_rng(seed), 50, excluded_faults=excluded)
        assert bool(calls) == (not excluded)


def test_a_third_of_the_trips_is_held_out():
    assert select_training_trips(set("abcdefghi")) == set("abdegh")


def test_command_trains_one_channel_on_the_simulator_alone(tmp_path):
    output_path = tmp_path / "weights.npz"
    run_python("-m", "training", "--channel", "vertical", "--steps", 2, "--output", output_path)
    with np.load(output_path) as trained, np.load(WEIGHTS_PATH) as shipped:
        assert {name: trained[name].shape for name in trained} == {
            name: shipped[name].shape for name in shipped
        }
        assert np.isfinite(trained["vertical/output"]).all()
        assert not np.array_equal(trained["vertical/output"], shipped["vertical/output"])
        assert np.array_equal(trained["horizontal/output"], shipped["horizontal/output"])
    assert WEIGHTS_PATH.stat().st_size < 1_000_000
