"""The `Track` that readers return and writers take."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
lazy from pandas import DataFrame, RangeIndex

from kalmantrack.arrays import Ints, Mask, has_values
from kalmantrack.track.columns import (
    OPTIONAL_COLUMNS,
    RECORDED_COLUMNS,
    REQUIRED_COLUMNS,
    Columns,
)
from kalmantrack.track.geodesy import is_valid_position
lazy from kalmantrack.track import dataframe

type Pauses = tuple[tuple[np.datetime64, np.datetime64], ...]


class DamageWarning(str):
    """A warning that part of a recording is lost."""


class Leg(NamedTuple):
    """Consecutive rows that a file groups: one sport of a multisport activity, or one of its tracks."""

    row_count: int
    name: str | None
    sport: str | None


class Circle(NamedTuple):
    lat: float
    lon: float
    radius_m: float


class PartLabel(NamedTuple):
    """The name and sport of a part, which is a leg or one of the tracks in a table."""

    name: str | None
    sport: str | None


@dataclass(frozen=True, eq=False)
class Track:
    """One activity, with its rows in file order.

    Attributes:
        columns: The documented columns, as arrays.
        column_names: The names of the columns that the track has, documented or extra, in table order.
        extra_columns: A table's other columns. Smoothing passes them through unread.
        row_labels: The index of `points`, or None for the default one.
        name, sport, device: As the file states them.
        device_distance_m, device_ascent_m: The totals that the file states.
        barometer: Whether the elevations are barometric, or None if that is unknown.
        is_planned: It is a course to follow rather than a recording, so it has no noise to remove.
        is_cropped: Rows of the recording have been removed, at an end or in the middle.
        hidden_circles: What privacy zones have hidden. Smoothing again hides these too.
        edit_arguments: The command-line arguments that repeat its removed spans and its time shift on the
            input, or None if no command does.
        legs: The legs that the rows divide into, in order.
        ids: The columns that identify a table's tracks. Each combination of their values is one track.
        gap_segments: The segments that follow a time gap rather than a declared pause. A reader leaves
            it None, and its `segment` column then changes at declared pauses only: `timeline` finds gaps.
        travelled_segments: Those of `gap_segments` whose gap was travelled, so that it is no pause.
        pauses: When a FIT timer was stopped and restarted, for each pause that contains samples.
        warnings: Problems with the input, one line each.
        notes: What has been dropped from the track on purpose, one line each.
        format: The format that it was read from.
        document: The source document, for the writer of that format to edit.
        path: The file that it was read from, which is never overwritten.
        join_times: When each track that it was joined from starts, after the first.
        joined_paths: The file of each track that it was joined from. Nor are these overwritten.
    """

    columns: Columns = field(repr=False)
    column_names: tuple[Any, ...]
    extra_columns: Mapping[Any, Any] = field(default=frozendict(), repr=False)
    row_labels: Any = field(default=None, repr=False)
    name: str | None = None
    sport: str | None = None
    device: str | None = None
    device_distance_m: float | None = None
    device_ascent_m: float | None = None
    barometer: bool | None = None
    is_planned: bool = False
    is_cropped: bool = False
    hidden_circles: tuple[Circle, ...] = field(default=(), repr=False)
    edit_arguments: tuple[str, ...] | None = field(default=(), repr=False)
    legs: tuple[Leg, ...] = field(default=(), repr=False)
    ids: tuple[str, ...] = ()
    gap_segments: frozenset[int] | None = None
    travelled_segments: frozenset[int] = frozenset()
    pauses: Pauses = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    format: str | None = None
    document: object = field(default=None, repr=False)
    path: Path | None = None
    join_times: tuple[np.datetime64, ...] = field(default=(), repr=False)
    joined_paths: tuple[Path | None, ...] = field(default=(), repr=False)

    @classmethod
    def from_columns(cls, arrays: Mapping[Any, Any], **attributes: Any) -> Self:
        """Build a track from a reader's `arrays`, keyed by column name.

        `lat` and `lon` are required. `time` is in UTC, and `segment` changes its value at each declared
        pause. A position that is out of range or exactly 0,0 becomes NaN, an optional column without
        values is dropped, and an unknown name becomes an extra column.
        """
        row_count = len(arrays["lat"])
        absent = np.full(row_count, np.nan)
        standard: dict[str, Any] = {
            name: np.asarray(arrays.get(name, absent), dtype=float)
            for name in ("lat", "lon", "ele", *OPTIONAL_COLUMNS)
        }
        is_valid = is_valid_position(standard["lat"], standard["lon"])
        standard["lat"] = np.where(is_valid, standard["lat"], np.nan)
        standard["lon"] = np.where(is_valid, standard["lon"], np.nan)
        standard["time"] = np.asarray(arrays.get("time", absent), dtype="M8[us]")
        standard["segment"] = np.asarray(arrays.get("segment", np.zeros(row_count)), dtype=np.int64)

        optional_names = [name for name in OPTIONAL_COLUMNS if name in arrays and has_values(standard[name])]
        extra_columns = {name: values for name, values in arrays.items() if name not in RECORDED_COLUMNS}
        column_names = (*REQUIRED_COLUMNS, *optional_names, *extra_columns)
        return cls(Columns(**standard), column_names, extra_columns, **attributes)

    @cached_property
    def points(self) -> DataFrame:
        """The rows as a DataFrame, built on first access. The API's functions apply edits made to it."""
        return dataframe.build_dataframe(self)

    def paused(self) -> Mask:
        """Return a mask of the rows recorded while the timer was stopped. No total includes them."""
        return self.apply_edits().columns.paused > 0

    def apply_edits(self) -> Self:
        """Return the track with the user's edits to `points`, or itself if `points` was never read."""
        if "points" not in vars(self):
            return self
        return dataframe.replace_columns(self, self.points)

    def get_column(self, name: Any) -> Any:
        """Return the array of one of `column_names`."""
        if name in self.extra_columns:
            return self.extra_columns[name]
        return getattr(self.columns, name)

    def drop_columns(self, names: Container[Any]) -> Self:
        """Return the track without the extra columns in `names`."""
        return replace(
            self,
            column_names=tuple(name for name in self.column_names if name not in names),
            extra_columns={name: values for name, values in self.extra_columns.items() if name not in names},
        )

    def select_rows(self, is_kept: Mask) -> Self:
        """Return the track with only the rows in `is_kept`. Those of a table keep their labels."""
        row_labels = self.row_labels
        if row_labels is None and self.document is None:
            row_labels = RangeIndex(len(is_kept))
        legs = []
        if not self.ids and sum(leg.row_count for leg in self.legs) == len(is_kept):
            row_counts = np.bincount(self.part_index[is_kept], minlength=len(self.legs)).tolist()
            legs = [leg._replace(row_count=count) for leg, count in zip(self.legs, row_counts, strict=True)]
        return replace(
            self,
            columns=self.columns.select(is_kept),
            extra_columns={name: values[is_kept] for name, values in self.extra_columns.items()},
            row_labels=None if row_labels is None else row_labels[is_kept],
            legs=tuple(leg for leg in legs if leg.row_count),
        )

    @cached_property
    def part_index(self) -> Ints:
        """For each row, the index of its table track or leg."""
        if self.ids:
            return dataframe.number_groups([self.get_column(name) for name in self.ids])
        row_counts = [leg.row_count for leg in self.legs]
        if sum(row_counts) != len(self.columns):  # there are no legs, or the user has dropped rows
            return np.zeros(len(self.columns), dtype=np.int64)
        return np.repeat(np.arange(len(row_counts)), row_counts)

    def get_part_labels(self) -> list[PartLabel]:
        """Return the label of each part, in the order of `part_index`."""
        if self.ids:
            _, first_rows = np.unique(self.part_index, return_index=True)
            names = dataframe.join_values([self.get_column(name)[first_rows] for name in self.ids])
            return [PartLabel(name, self.sport) for name in names]
        if self.part_index.any():
            return [PartLabel(leg.name, leg.sport) for leg in self.legs]
        return [PartLabel(self.name, self.sport)]
