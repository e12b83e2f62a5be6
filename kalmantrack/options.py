"""The smoothing options and their validation."""

from dataclasses import dataclass
from numbers import Real

from kalmantrack.errors import OptionError

# Each description follows the model's name in --help. estimation/models.py has the implementations.
MODEL_DESCRIPTIONS = frozendict(
    adaptive="fits itself to each track",
    classic="is the plain speed-and-heading EKF",
)
MODELS_WITHOUT_AIDING = frozenset({"classic"})
# The range of each numeric option. It covers any receiver or vehicle, and its squares cannot overflow.
MIN_VALUE, MAX_VALUE = 0.001, 100_000
LANE_COUNT = 10


@dataclass(frozen=True)
class Options:
    """The smoothing options. The field names are also keys of the stored manifest entries.

    Attributes:
        model: A key of `MODEL_DESCRIPTIONS`.
        forward_only: Skip the backward pass. Only the "classic" model is then causal.
        gps_noise: Error of a fix in metres, one standard deviation per axis. Larger is smoother.
        acceleration: Typical change of velocity in one second, in m/s. Smaller is smoother.
        keep_elevation: Leave the recorded elevations unchanged.
        interval: Seconds between the points of a recording that has no timestamps.
        lane: The lane, from 1 at the inside, in which any laps of a 400 m track were run.
    """

    model: str = "adaptive"
    forward_only: bool = False
    gps_noise: float | None = None
    acceleration: float | None = None
    keep_elevation: bool = False
    interval: float | None = None
    lane: int | None = None

    def __post_init__(self) -> None:
        if self.model not in MODEL_DESCRIPTIONS:
            raise OptionError(f"model must be {' or '.join(MODEL_DESCRIPTIONS)}, not {self.model!r}")
        for name in ("gps_noise", "acceleration", "interval"):
            value = getattr(self, name)
            is_in_range = isinstance(value, Real) and MIN_VALUE <= float(value) <= MAX_VALUE
            if value is not None and not is_in_range:
                raise OptionError(f"{name} must be a number from {MIN_VALUE} to {MAX_VALUE}, not {value!r}")
        if self.lane is not None and (
            isinstance(self.lane, bool) or self.lane not in range(1, LANE_COUNT + 1)
        ):
            raise OptionError(f"lane must be an integer from 1 to {LANE_COUNT}, not {self.lane!r}")

    def check_aiding(self, *, has_terrain: bool, has_references: bool) -> None:
        """Raise OptionError if these options conflict with the given aiding data."""
        if (has_terrain or has_references) and self.model in MODELS_WITHOUT_AIDING:
            raise OptionError(f"model {self.model!r} takes no terrain or reference; omit one or the other")
        if has_terrain and self.keep_elevation:
            raise OptionError("terrain changes the elevations, which keep_elevation forbids; omit one")
