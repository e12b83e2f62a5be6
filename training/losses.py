"""The loss of one window. Each error enters as a logarithm, so good and ruined tracks count equally.

Positions need float64 and JAX runs in float32. So a loss is given the errors of the current estimate, and is
differentiated by a `Perturbation` of that estimate at zero. Vectors have the shape (rows, 2).
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from kalmantrack.estimation.horizontal.channel import SQUARED_RADIUS, STOP_ODDS
from kalmantrack.estimation.vertical.channel import BAROMETER_ODDS

COVERAGE = 0.965  # real errors have longer tails than simulated ones


class Perturbation(NamedTuple):
    position: Array
    velocity: Array
    log_predictions: Array


class PositionErrors(NamedTuple):
    """Against a route, `error` is from its nearest point, and marks on it measure what the path omits."""

    error: Array
    timed_error: Array  # against the true position at each time, which is approximate for a route
    mark_error: Array
    mark_index: Array
    mark_fraction: Array
    raw_rms_m: Array
    step: Array
    true_step_m: Array
    true_length_m: Array
    velocity: Array
    true_speed_mps: Array
    dt_s: Array
    is_step: Array  # False after a pause
    is_stopped: Array
    has_route: Array
    has_exact_truth: Array


class ElevationErrors(NamedTuple):
    error: Array
    raw_rms_m: Array
    turn_sign: Array  # the derivative of ascent plus descent by each elevation
    climb_error_m: Array
    true_climb_m: Array
    is_step: Array
    is_barometer: Array


def _compute_norm(vectors: Array, floor: float = 1e-3) -> Array:
    return jnp.sqrt((vectors**2).sum(-1) + floor**2)


def _compute_rms(values: Array) -> Array:
    return jnp.sqrt((values**2).mean() + 1e-8)


def _compute_steps(values: Array) -> Array:
    return jnp.diff(values, axis=0, prepend=values[:1])


def _compute_cross_entropy(log_odds: Array, label: Array) -> Array:
    return (jnp.logaddexp(0, log_odds) - label * log_odds).mean()


def _compute_accuracy_loss(rms_m: Array, raw_rms_m: Array, error_m: Array) -> Array:
    harm = jnp.maximum(jnp.log((rms_m + 1.5) / (raw_rms_m + 1.5)), 0)
    return 0.9 * jnp.log(rms_m + 0.5) + 0.25 * jnp.log(error_m**2 + 1).mean() + 2.5 * harm


def compute_position_loss(change: Perturbation, errors: PositionErrors, log_predictions: Array) -> Array:
    error_m, timed_error_m = (
        _compute_norm(each + change.position) for each in (errors.error, errors.timed_error)
    )
    before, after = change.position[errors.mark_index], change.position[errors.mark_index + 1]
    mark_error_m = _compute_norm(
        errors.mark_error + before + errors.mark_fraction[:, None] * (after - before)
    )
    rms_m = jnp.sqrt(((error_m**2).mean() + (mark_error_m**2).mean()) / 2)
    # A real recording is its own truth only to within its own error, so small changes cost nothing.
    slack = 1.0 * ~errors.has_exact_truth
    loss = _compute_accuracy_loss(
        jnp.hypot(rms_m, 2 * slack), errors.raw_rms_m + 2 * slack, jnp.hypot(error_m, 2 * slack)
    )

    step_m = _compute_norm(errors.step + _compute_steps(change.position)) * errors.is_step
    length_scale_m = errors.true_length_m + 0.03 * jnp.sqrt(errors.dt_s).sum()
    length_error = _compute_norm((step_m.sum() - errors.true_length_m)[None] / length_scale_m)
    loss += 0.35 * jnp.log(jnp.hypot(length_error, 0.005 * slack) + 0.01)
    # Erasing slow movement is worse than leaving the distance that noise adds.
    shortfall = (errors.true_length_m - step_m.sum()) / length_scale_m
    loss += 1.5 * jnp.log1p(3 * jnp.maximum(shortfall - 0.04, 0)) / 3

    step_error_mps = (step_m - errors.true_step_m) / jnp.maximum(errors.dt_s, 0.3)
    speed_error_mps = _compute_norm(errors.velocity + change.velocity) - errors.true_speed_mps
    stop_drift_mps = (step_m * errors.is_stopped).sum() / ((errors.dt_s * errors.is_stopped).sum() + 30)
    timed_loss = (
        0.4 * jnp.log(jnp.hypot(_compute_rms(step_error_mps), 0.7 * slack) + 0.06)
        + 0.1 * jnp.log(_compute_rms(speed_error_mps) + 0.1 + slack)
        + 0.12 * jnp.log(_compute_rms(speed_error_mps**2) ** 0.5 + 0.25 + slack)
        + 0.08 * jnp.log(stop_drift_mps + 0.006) * errors.has_exact_truth
    )
    route_loss = 0.15 * jnp.log(_compute_rms(timed_error_m) + 5) + 0.05 * jnp.log(
        _compute_rms(speed_error_mps) + 0.5
    )
    loss += jnp.where(errors.has_route, route_loss, timed_loss)

    # The radius is a quantile, so its loss is the pinball loss. It does not move the estimate.
    log_predictions += change.log_predictions
    excess = jnp.log(_compute_norm(errors.timed_error, 0.3)) - log_predictions[SQUARED_RADIUS] / 2
    radius_loss = jnp.maximum(COVERAGE * excess, (COVERAGE - 1) * excess).mean()
    stop_loss = _compute_cross_entropy(log_predictions[STOP_ODDS], errors.is_stopped) * ~errors.has_route
    return loss + (1.5 * radius_loss + 0.5 * stop_loss) * errors.has_exact_truth


def compute_elevation_loss(change: Perturbation, errors: ElevationErrors, log_predictions: Array) -> Array:
    error = errors.error + change.position
    error_m = _compute_norm(error)
    step_error_m = _compute_steps(error[:, 0]) * errors.is_step
    climb_error_m = errors.climb_error_m + errors.turn_sign @ change.position[:, 0]
    # The position terms favour a flatter profile, so lost climb costs more than added climb.
    relative_climb_error = climb_error_m / (errors.true_climb_m + 40)
    relative_climb_error = _compute_norm(relative_climb_error[None], 0.01) - 0.3 * relative_climb_error
    log_odds = (log_predictions + change.log_predictions)[BAROMETER_ODDS]
    return (
        _compute_accuracy_loss(_compute_rms(error_m), errors.raw_rms_m, error_m)
        + 0.3 * jnp.log(_compute_rms(step_error_m) + 0.03)
        + 1.2 * jnp.log(relative_climb_error + 0.12)
        + 0.5 * _compute_cross_entropy(log_odds, errors.is_barometer)
    )
