"""A 1-D U-Net of matrix products. `xp` is numpy for inference and jax.numpy for training.

Activations have the shape (..., rows, width). Features and outputs have the shape (..., channels, rows).
No layer has a bias: one feature is constant, and that saves a pass over each activation.
"""

from collections.abc import Mapping
from typing import Any

type Array = Any  # of numpy or JAX
type Weights = Mapping[str, Array]

STRIDE, LEVEL_COUNT = 4, 5
# The period with which outputs depend on the row index, and a bound on how far apart two rows interact.
ALIGNMENT = STRIDE ** (LEVEL_COUNT - 1)
RECEPTIVE_RADIUS = STRIDE * ALIGNMENT
# Each output is bounded smoothly. A hard clip would leave training without a gradient.
OUTPUT_LIMIT = 18.0


def apply_network(
    xp: Any, weights: Weights, stage: int, features: Array, carry: Array
) -> tuple[Array, Array]:
    """Return one stage's log terms, and its last activation, which is the next stage's `carry`.

    A log term is the logarithm of one summand of a variance: a bounded output, plus a fixed linear function
    of the log features. The summand can thus be a multiple of a squared residual, whatever its scale.
    """
    x = features.mT @ weights[f"input{stage}"]
    if stage:
        x += carry @ weights[f"carry{stage}"]
    x = _apply_level(xp, weights, 0, xp.maximum(x, 0))
    x += xp.maximum(x @ weights["mix"], 0)
    log_terms = OUTPUT_LIMIT * xp.tanh(weights["output"].T @ x.mT)
    log_terms += weights["basis"].T @ features
    return log_terms, x


def sum_terms(xp: Any, weights: Weights, log_terms: Array) -> Array:
    """Return the network's predictions: the variances in the order of `Noise`, then the channel's own."""
    return weights["summation"].T @ xp.exp(log_terms)


def _apply_level(xp: Any, weights: Weights, level: int, x: Array) -> Array:
    """Add the context from all coarser levels to `x`, then convolve it."""
    *batch, row_count, width = x.shape
    if level + 1 < LEVEL_COUNT:
        padding = xp.zeros((*batch, -row_count % STRIDE, width), x.dtype)
        blocks = xp.concatenate([x, padding], axis=-2).reshape(*batch, -1, STRIDE * width)
        coarse = _apply_level(xp, weights, level + 1, xp.maximum(blocks @ weights[f"down{level}"], 0))
        x += (coarse @ weights[f"up{level}"]).reshape(*batch, -1, width)[..., :row_count, :]
    edge = xp.zeros((*batch, 1, width), x.dtype)
    padded = xp.concatenate([edge, x, edge], axis=-2)
    before, centre, after = (weights[f"convolution{level}_{tap}"] for tap in range(3))
    convolved = x @ centre
    convolved += padded[..., :-2, :] @ before
    convolved += padded[..., 2:, :] @ after
    x += xp.maximum(convolved, 0)
    return x
