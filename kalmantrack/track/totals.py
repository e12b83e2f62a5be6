"""The interface through which a writer gets the totals to store. `metrics.totals` implements it."""

from enum import Enum, auto
from typing import Protocol

from kalmantrack.arrays import Floats, Ints


class Metric(Enum):
    """A value that a file may store for a lap, a session or another group of rows, in SI units or degrees."""

    DISTANCE = auto()
    ASCENT = auto()
    DESCENT = auto()
    ELAPSED_TIME = auto()
    TIMER_TIME = auto()
    MOVING_TIME = auto()
    CYCLES = auto()
    WORK = auto()
    MEAN_SPEED = auto()
    MAX_SPEED = auto()
    MIN_ELEVATION = auto()
    MEAN_ELEVATION = auto()
    MAX_ELEVATION = auto()
    START_LAT = auto()
    START_LON = auto()
    END_LAT = auto()
    END_LON = auto()
    MIN_LAT = auto()
    MIN_LON = auto()
    MAX_LAT = auto()
    MAX_LON = auto()
    MIN_HEART_RATE = auto()
    MEAN_HEART_RATE = auto()
    MAX_HEART_RATE = auto()
    MIN_CADENCE = auto()
    MEAN_CADENCE = auto()
    MAX_CADENCE = auto()
    MIN_POWER = auto()
    MEAN_POWER = auto()
    MAX_POWER = auto()
    MIN_TEMPERATURE = auto()
    MEAN_TEMPERATURE = auto()
    MAX_TEMPERATURE = auto()


type Summary = dict[Metric, float]

ADDITIVE_METRICS = (Metric.DISTANCE, Metric.ASCENT, Metric.DESCENT, Metric.TIMER_TIME, Metric.MOVING_TIME)
POSITION_METRICS = (
    Metric.START_LAT,
    Metric.START_LON,
    Metric.END_LAT,
    Metric.END_LON,
    Metric.MIN_LAT,
    Metric.MIN_LON,
    Metric.MAX_LAT,
    Metric.MAX_LON,
)


class TotalsPolicy(Enum):
    """Which of a file's stored totals a writer replaces."""

    KEEP = auto()
    REPAIR = auto()  # only those that were derived from the faults that smoothing repaired
    RECOMPUTE = auto()


class Totals(Protocol):
    """The totals of one track under one policy. Rows are indexed, and arrays ordered, as in the file."""

    @property
    def policy(self) -> TotalsPolicy: ...

    @property
    def has_changes(self) -> bool:
        """Whether any per-row value changes, or the distance or ascent of the whole track."""

    @property
    def has_stale_bounds(self) -> bool:
        """Whether a stored bounding box has to be rewritten."""

    def compute_distances(self) -> Floats:
        """Return the cumulative distance to store in each row, or NaN to keep the stored one."""

    def compute_speeds(self) -> Floats:
        """Return the speed to store in each row, or NaN to keep the stored one."""

    def compute_courses(self) -> Floats:
        """Return the course to store in each row, or NaN to keep the stored one."""

    def compute_changes(self, rows: Ints, stored: Summary) -> Summary:
        """Return the metrics of `rows` that replace their `stored` values."""

    def summarize_rows(self, rows: Ints) -> Summary:
        """Return every metric that `rows` define. The step into the first row counts, so laps add up."""

    def describe_repair(self) -> str | None:
        """Return a note on what the REPAIR policy changed, if anything."""
