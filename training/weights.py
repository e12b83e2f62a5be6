"""The network's sizes, its initial weights, and the fixed bases of its outputs."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from kalmantrack.estimation.horizontal.channel import SQUARED_RADIUS, STOP_ODDS
from kalmantrack.estimation.learned.network import LEVEL_COUNT, OUTPUT_LIMIT, STRIDE
from kalmantrack.estimation.learned.smoother import Noise
from kalmantrack.estimation.vertical.channel import BAROMETER_ODDS

# These two are not trained. The product reads the meaning of each output from them.
FIXED_WEIGHTS = ("basis", "summation")


class Term(NamedTuple):
    """One summand of a prediction: exp(output + log_prior) times each named feature to its exponent."""

    prediction: int
    log_prior: float
    exponents: dict[str, float]


class Architecture(NamedTuple):
    widths: tuple[int, ...]
    stage_count: int
    terms: tuple[Term, ...]


COMMON_TERMS = (
    Term(Noise.FIX, 0, {}),
    Term(Noise.FIX, -1, {"residual": 2}),
    Term(Noise.FIX, -4, {"deviation": 2}),
    Term(Noise.FIX, -8, {"median_residual3": 2}),
    Term(Noise.FIX, -8, {"offset3": 2}),
    Term(Noise.ZERO_DRIFT, 4, {"dt": -0.5}),
    Term(Noise.ZERO_DRIFT, -2, {"residual": 2}),
    Term(Noise.ZERO_DRIFT, -6, {"median_residual3": 2}),
    Term(Noise.ZERO_DRIFT, 2, {"offset1": 2}),
    Term(Noise.ZERO_DRIFT, 2, {"offset3": 2}),
    Term(Noise.ZERO_DRIFT, 2, {"excursion": 2}),
    Term(Noise.ZERO_VELOCITY, 4, {"dt": -1}),
    Term(Noise.ZERO_VELOCITY, 5, {"speed": 2, "dt": -1}),
    Term(Noise.ACCELERATION, -2, {"dt": -0.5}),
    Term(Noise.ACCELERATION, -2, {"velocity_step": 2, "dt": -1}),
    Term(Noise.DRIFT_STEP, -3, {"dt": 0.5}),
    Term(Noise.DRIFT_STEP, -5, {"residual_step": 2}),
    Term(Noise.DRIFT_STEP, 1, {"jump": 2}),
    Term(Noise.POSITION_STEP, -7, {"estimate_step": 2}),
    Term(Noise.POSITION_STEP, -4, {"lasting_jump": 2}),
)
HORIZONTAL = Architecture(
    widths=(32, 48, 64, 64, 48),
    stage_count=3,
    terms=(
        *COMMON_TERMS,
        Term(Noise.FIX, -4, {"accuracy": 2}),
        Term(Noise.SPEED, 2, {}),
        Term(Noise.SPEED, 1, {"speed_error": 2}),
        Term(Noise.SCALED_SPEED, 2, {}),
        Term(Noise.SCALED_SPEED, 1, {"scaled_speed_error": 2}),
        Term(Noise.COURSE, 1, {}),
        Term(Noise.COURSE, 1, {"course_error": 2}),
        Term(SQUARED_RADIUS, 4, {}),
        Term(SQUARED_RADIUS, -3, {"accuracy": 2}),
        Term(SQUARED_RADIUS, -4, {"residual": 2}),
        Term(SQUARED_RADIUS, -3, {"estimate_step": 2}),
        Term(STOP_ODDS, -2, {}),
    ),
)
VERTICAL = Architecture(
    widths=(32, 32, 32, 32, 32),
    stage_count=2,
    terms=(
        *COMMON_TERMS,
        Term(Noise.ZERO_VELOCITY, -1, {"horizontal_speed": 2, "dt": -1}),
        Term(Noise.TERRAIN, 2, {"terrain_error": 2}),
        Term(Noise.TERRAIN, 1, {"terrain_difference": 2}),
        Term(Noise.TERRAIN, 1, {"terrain_residual": 2}),
        Term(BAROMETER_ODDS, 0, {}),
    ),
)


def initialize_weights(
    rng: Generator, architecture: Architecture, feature_names: list[str]
) -> dict[str, np.ndarray]:
    widths, terms = architecture.widths, architecture.terms
    # Each entry is a shape and a gain. The log features have a standard deviation of about 2.
    layers = {"mix": (widths[0], widths[0], 0.6), "output": (widths[0], len(terms), 0.05 / OUTPUT_LIMIT)}
    for stage in range(architecture.stage_count):
        layers[f"input{stage}"] = len(feature_names), widths[0], 0.4
        if stage:
            layers[f"carry{stage}"] = widths[0], widths[0], 0.2
    for level in range(LEVEL_COUNT):
        layers |= {f"convolution{level}_{tap}": (widths[level], widths[level], 0.4) for tap in range(3)}
        if level + 1 < LEVEL_COUNT:
            layers[f"down{level}"] = STRIDE * widths[level], widths[level + 1], 1.0
            layers[f"up{level}"] = widths[level + 1], STRIDE * widths[level], 0.35
    weights = {
        name: rng.normal(0, gain / np.sqrt(rows), (rows, columns))
        for name, (rows, columns, gain) in layers.items()
    }

    weights["basis"] = np.zeros((len(feature_names), len(terms)))
    weights["summation"] = np.zeros((len(terms), max(term.prediction for term in terms) + 1))
    for index, term in enumerate(terms):
        weights["summation"][index, term.prediction] = 1
        for name, exponent in {"constant": term.log_prior, **term.exponents}.items():
            weights["basis"][feature_names.index(name), index] = exponent
    return {name: value.astype(np.float32) for name, value in weights.items()}
