"""The per-row arrays of a track. Each field is the documented column of the same name."""

from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, RowArrays, Timestamps


class Status(IntEnum):
    """What smoothing did to a row."""

    OK = 0
    STOPPED = 1
    REJECTED = 2
    FILLED = 3
    MISSING = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Columns(RowArrays):
    """The columns of a recording. A missing value is NaN or NaT, and so is all of an absent column.

    Arrays are shared between instances, so copy one before modifying it.
    """

    time: Timestamps
    segment: Ints
    lat: Floats  # degrees
    lon: Floats
    ele: Floats  # metres
    speed: Floats  # m/s
    course: Floats  # degrees from true north
    hacc: Floats  # metres
    hdop: Floats
    heart_rate: Floats
    cadence: Floats
    power: Floats
    temperature: Floats
    lap: Floats
    raw_distance_m: Floats  # cumulative, as the device stored it
    paused: Floats  # 1 while the device's timer was stopped, else 0

    @property
    def has_fix(self) -> Mask:
        """Whether each row has a recorded position."""
        return np.isfinite(self.lat + self.lon)

    def get_recorded(self) -> Columns:
        """Return the columns as they were before smoothing."""
        return self

    def hide_positions(self, is_hidden: Mask) -> Self:
        """Return the columns without a position in these rows, nor a course from which to reckon one."""
        names = vars(self).keys() & {"lat", "lon", "course", "raw_lat", "raw_lon", "raw_course"}
        hidden: dict[str, Any] = {name: np.where(is_hidden, np.nan, getattr(self, name)) for name in names}
        return replace(self, **hidden)


@dataclass(frozen=True, eq=False, kw_only=True)
class SmoothedColumns(Columns):
    """The columns of a smoothed track, in which `lat`, `lon`, `ele`, `speed` and `course` are estimates."""

    raw_lat: Floats
    raw_lon: Floats
    raw_ele: Floats
    raw_speed: Floats
    raw_course: Floats
    distance_m: Floats  # cumulative, along the smoothed path
    residual_m: Floats
    radius95_m: Floats
    status: Ints  # `Status` values

    @property
    def has_fix(self) -> Mask:
        return np.isfinite(self.lat + self.lon) & ~np.isnan(self.raw_lat)

    def get_recorded(self) -> Columns:
        arrays = {name: getattr(self, name) for name in RECORDED_COLUMNS}
        arrays |= {name: getattr(self, f"raw_{name}") for name in ESTIMATED_COLUMNS}
        return Columns(**arrays)


# Column names, each tuple in table order.
RECORDED_COLUMNS = tuple(field.name for field in fields(Columns))
STANDARD_COLUMNS = tuple(field.name for field in fields(SmoothedColumns))
REQUIRED_COLUMNS = ("time", "segment", "lat", "lon", "ele")
OPTIONAL_COLUMNS = tuple(name for name in RECORDED_COLUMNS if name not in REQUIRED_COLUMNS)
ESTIMATED_COLUMNS = ("lat", "lon", "ele", "speed", "course")
ADDED_COLUMNS = tuple(name for name in STANDARD_COLUMNS if name not in RECORDED_COLUMNS)

STATUS_NAMES = tuple(status.name.lower() for status in Status)
