"""The implementation of each model that `options.MODEL_DESCRIPTIONS` names."""

from collections.abc import Callable
from typing import NamedTuple

from kalmantrack.estimation import classic
from kalmantrack.estimation.horizontal import model as horizontal
from kalmantrack.estimation.measurements import LocalEstimate, Measurements
from kalmantrack.options import Options


class Model(NamedTuple):
    """One value of the `model` option.

    Attributes:
        estimate_positions: Estimates one track, or a part of it between long gaps.
        is_robust: It can smooth across a time gap and reject fixes, and elevations get their own model.
    """

    estimate_positions: Callable[[Measurements, Options], LocalEstimate]
    is_robust: bool


MODELS = frozendict(
    adaptive=Model(horizontal.estimate_positions, is_robust=True),
    classic=Model(classic.estimate_positions, is_robust=False),
)
