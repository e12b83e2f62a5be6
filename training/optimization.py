"""One training step: the network in JAX, and the features and the smoother by the product's own code."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from kalmantrack import kalman
from kalmantrack.arrays import Floats
from kalmantrack.estimation.learned import network
from kalmantrack.estimation.learned.features import States
from kalmantrack.estimation.learned.network import Weights
from kalmantrack.estimation.learned.smoother import Noise, Problem, bound_variances, run_filter
from kalmantrack.estimation.learned.stages import build_problem, count_stages
from training.batches import Example
from training.gradients import compute_variance_gradient
from training.losses import Perturbation
from training.weights import FIXED_WEIGHTS

LEARNING_RATE, WEIGHT_DECAY, WARMUP_STEP_COUNT = 3e-3, 0.03, 100
EARLY_STAGE_WEIGHT = 0.35
MAX_WINDOW_GRADIENT_NORM = 1.0
SATURATION_PENALTY = 5e-5
# The output layer is scaled down by the output limit, so its steps must be too.
OUTPUT_STEP_SCALE = 3 / network.OUTPUT_LIMIT


class Objective(NamedTuple):
    errors_type: Any
    compute_loss: Callable[..., jax.Array]


class StageResult(NamedTuple):
    states: list[States]
    losses: Floats
    gradient: Floats  # by the log predictions


def build_optimizer(step_count: int) -> optax.GradientTransformation:
    warmup_count = min(WARMUP_STEP_COUNT, step_count // 2)
    warmup = optax.linear_schedule(0, LEARNING_RATE, warmup_count)
    decay = optax.linear_schedule(LEARNING_RATE, LEARNING_RATE / 200, step_count - warmup_count)
    return optax.contrib.muon(
        optax.join_schedules([warmup, decay], [warmup_count]), weight_decay=WEIGHT_DECAY
    )


@partial(jax.jit, static_argnums=0)
def update_weights(
    optimizer: Any, weights: Weights, state: Any, gradients: list[Weights]
) -> tuple[Weights, Any]:
    total = jax.tree.map(lambda *parts: sum(parts), *gradients)
    updates, state = optimizer.update(total, state, weights)
    updates["output"] *= OUTPUT_STEP_SCALE
    return {
        name: value if name in FIXED_WEIGHTS else value + updates[name] for name, value in weights.items()
    }, state


@partial(jax.jit, static_argnums=1)
def predict_stage(weights: Weights, stage: int, features: jax.Array, carry: jax.Array) -> Any:
    """Return the log predictions, the carry and a penalty, and the pullback of their gradients."""

    def apply(weights: Weights, carry: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        weights = {**weights, **{name: jax.lax.stop_gradient(weights[name]) for name in FIXED_WEIGHTS}}
        log_terms, carry = network.apply_network(jnp, weights, stage, features, carry)
        # A variance that is far too small or large has no gradient left, so outputs are drawn toward 0.
        saturation = log_terms - weights["basis"].T @ features
        log_predictions = jnp.log(network.sum_terms(jnp, weights, log_terms) + 1e-20)
        return log_predictions, carry, (saturation**2).sum(1).mean()

    return jax.vjp(apply, weights, carry)


_apply_pullback = jax.jit(lambda pullback, cotangents: pullback(cotangents))


@partial(jax.jit, static_argnums=0)
def _differentiate_loss(
    compute_loss: Any, errors: Any, log_predictions: jax.Array
) -> tuple[jax.Array, Perturbation]:
    zero = Perturbation(
        jnp.zeros_like(errors.error), jnp.zeros_like(errors.error), jnp.zeros_like(log_predictions)
    )
    return jax.vmap(jax.value_and_grad(compute_loss))(zero, errors, log_predictions)


def concatenate_problems(problems: list[Problem]) -> Problem:
    absent = np.full(len(problems[0].fix), np.nan + 0j)
    observations = {
        noise: np.concatenate([problem.observations.get(noise, absent) for problem in problems])
        for noise in Noise
        if any(noise in problem.observations for problem in problems)
    }
    *columns, _ = zip(*problems, strict=True)
    return Problem(*map(np.concatenate, columns), observations)


def evaluate_stage(
    objective: Objective, examples: list[Example], problem: Problem, log_predictions: Floats
) -> StageResult:
    """Smooth all windows as one series, and differentiate their losses by `log_predictions`."""
    variances = np.exp(np.hstack(log_predictions[:, : len(Noise)]), dtype=float)
    smoothed = kalman.smooth_means(run_filter(problem, bound_variances(problem, variances)))
    states = [States(*window.T) for window in np.split(smoothed.x, len(examples))]
    measured = [example.measure_errors(each) for example, each in zip(examples, states, strict=True)]
    errors = objective.errors_type(
        **{name: np.array([each[name] for each in measured]) for name in measured[0]}
    )
    losses, change = _differentiate_loss(objective.compute_loss, errors, log_predictions)
    position_gradient, velocity_gradient = (
        np.array(each, float).view(complex).ravel() for each in change[:2]
    )
    by_variance = compute_variance_gradient(
        problem, variances, smoothed, position_gradient, velocity_gradient
    )
    by_variance = np.nan_to_num(np.array(np.split(by_variance, len(examples), axis=1)), posinf=0, neginf=0)
    # One ill-conditioned window must not decide the step.
    norm = np.linalg.norm(by_variance, axis=(1, 2), keepdims=True)
    gradient = np.nan_to_num(np.array(change.log_predictions))
    gradient[:, : len(Noise)] = by_variance / np.maximum(norm / MAX_WINDOW_GRADIENT_NORM, 1)
    return StageResult(states, np.asarray(losses), gradient / len(examples))


def compute_gradients(
    objective: Objective, weights: Weights, examples: list[Example]
) -> tuple[list[Weights], list[StageResult]]:
    """Return each stage's share of the gradient, and its result. Only the carry links the stages."""
    (feature_count, width), length = weights["input0"].shape, len(examples[0].channel.series.fix)
    features = np.empty((len(examples), feature_count, length), np.float32)
    for example, window in zip(examples, features, strict=True):
        example.channel.features.encode(window[: len(example.channel.features.names)])
    carry, states = (
        jnp.zeros((len(examples), length, width)),
        [each.channel.initial_states for each in examples],
    )
    results, pullbacks = [], []
    for stage in range(count_stages(weights)):
        features = features.copy()  # JAX may still refer to the previous stage's
        problems = list(
            map(build_problem, (each.channel for each in examples), states, features, strict=True)
        )
        (log_predictions, carry, _), pullback = predict_stage(weights, stage, features, carry)
        results.append(
            evaluate_stage(objective, examples, concatenate_problems(problems), np.asarray(log_predictions))
        )
        pullbacks.append(pullback)
        states = results[-1].states

    gradients, carry_gradient = [], jnp.zeros_like(carry)
    for result, pullback in zip(results[::-1], pullbacks[::-1], strict=True):
        weight = np.float32(EARLY_STAGE_WEIGHT if gradients else 1)
        cotangents = weight * result.gradient, carry_gradient, np.float32(SATURATION_PENALTY)
        gradient, carry_gradient = _apply_pullback(pullback, cotangents)
        gradients.append(gradient)
    return gradients, results
