"""The document that a track was read from, which the writer of its format edits in place of regenerating."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import Floats
from kalmantrack.errors import WriteError
from kalmantrack.track import Columns, SmoothedColumns, Track
from kalmantrack.track.totals import Totals
from kalmantrack.units import format_count, summarize_words


class Waypoint(NamedTuple):
    lat: float
    lon: float
    name: str | None
    type: str | None


class PositionChanges(NamedTuple):
    """The values to write in each row. NaN where the recorded value stands, or there was no fix."""

    lat: Floats
    lon: Floats
    ele: Floats


class Serialized(NamedTuple):
    """A file's bytes, and a description of each thing that it leaves out."""

    data: bytes
    dropped: list[str]


@dataclass
class Omissions:
    """What a document loses besides the rows or positions that an edit asks for.

    Attributes:
        unsafe: Content that is not known to be free of those positions.
        stale: Values of a summary that has lost rows, which cannot be recomputed.
        has_estimates: Calories were kept in proportion to the time.
    """

    unsafe: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    has_estimates: bool = False

    def describe_totals(self) -> list[str]:
        """Return a note on the summaries, if there is anything to say."""
        clauses = ["estimated the calories from the time that is left"] if self.has_estimates else []
        if self.stale:
            clauses.append(f"left out what cannot be recomputed: {summarize_words(self.stale)}")
        return [f"in the laps and totals that were cut, {', and '.join(clauses)}"] if clauses else []


@dataclass(frozen=True, eq=False, kw_only=True)
class SourceDocument(ABC):
    """The value of `Track.document`.

    Attributes:
        recorded: The columns as they were read.
        waypoints: A course's points of interest, which GPX can hold too.
        other_content: A description of each other thing that the document has and the columns lack.
        is_unfinished: It lacks summaries, which `edit` adds.
    """

    recorded: Columns
    waypoints: tuple[Waypoint, ...] = ()
    other_content: tuple[str, ...] = ()
    is_unfinished: bool = False

    @abstractmethod
    def edit(self, track: Track, totals: Totals) -> bytes:
        """Return the document with the positions of `track` in place of the recorded ones."""

    def check_rows(self, new: Columns) -> None:
        """Raise WriteError unless `new` has the rows that were read."""
        old = self.recorded
        has_same_rows = np.array_equal(old.time, new.time, equal_nan=True)
        if has_same_rows and isinstance(new, SmoothedColumns):
            has_same_rows = np.array_equal(np.isnan(old.lat), np.isnan(new.raw_lat))
        if not has_same_rows:
            raise WriteError(
                "the rows no longer match the file that was read, so it cannot be edited; "
                "keep every row and its time, use kalmantrack.crop, or write another format"
            )

    def find_changes(self, new: Columns) -> PositionChanges:
        """Compare `new` with the recorded columns. Raise WriteError if an edit cannot represent it."""
        self.check_rows(new)
        old = self.recorded
        for old_values, new_values in ((old.lat, new.lat), (old.lon, new.lon), (old.ele, new.ele)):
            if (np.isfinite(old_values) & ~np.isfinite(new_values)).any():
                raise WriteError(
                    "lat, lon or ele values were blanked, but an edit of the file that was read would keep "
                    "them; write another format, or use kalmantrack.crop"
                )
        is_moved = old.has_fix & ((new.lat != old.lat) | (new.lon != old.lon))
        can_store_elevation = np.isfinite(old.ele) | old.has_fix
        has_new_elevation = can_store_elevation & np.isfinite(new.ele) & (new.ele != old.ele)
        return PositionChanges(
            np.where(is_moved, new.lat, np.nan),
            np.where(is_moved, new.lon, np.nan),
            np.where(has_new_elevation, new.ele, np.nan),
        )


def get_waypoints(track: Track) -> tuple[Waypoint, ...]:
    return track.document.waypoints if isinstance(track.document, SourceDocument) else ()


def list_other_content(track: Track) -> list[str]:
    return list(track.document.other_content) if isinstance(track.document, SourceDocument) else []


def list_non_tabular_content(track: Track) -> list[str]:
    """Describe what a format loses if it holds only the rows."""
    content = list_other_content(track)
    if waypoints := get_waypoints(track):
        content.append(format_count(len(waypoints), "course point"))
    return content
