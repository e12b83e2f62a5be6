"""What an edit keeps of a track. `editing` decides it, and each format applies it to its own content."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask
from kalmantrack.track import geodesy
from kalmantrack.track.columns import Columns
from kalmantrack.track.nearest import compute_nearest_distances
from kalmantrack.track.totals import Metric, Summary
from kalmantrack.track.track import Circle, Track

# Decimal degrees that are precise to about 100 m, or degrees and minutes. A time's fraction is neither.
COORDINATE_TEXT = re.compile(r"(?<![\d:.])\d{1,5}[.,]\d{3,}|\d+\s*[°º]\s*\d[\d.,' ]*")


@dataclass(frozen=True, eq=False, kw_only=True)
class RowSelection:
    """Each array has one element per row of the unedited track, in file order.

    Attributes:
        recorded: The unedited columns.
        is_step_kept: The row and its chronological predecessor both remain.
        follows_cut: The row is the first after a span that was removed from the middle, so a pause ends here.
        removed_distance_m: What to subtract from the row's stored distance.
        is_hidden: The row remains without its position and course.
        circles: No position within these may remain anywhere.
    """

    recorded: Columns
    is_kept: Mask
    is_step_kept: Mask
    follows_cut: Mask
    removed_distance_m: Floats
    is_hidden: Mask
    circles: tuple[Circle, ...]

    @property
    def removes_rows(self) -> bool:
        return not self.is_kept.all()

    def mark_private(self, lat: Floats, lon: Floats) -> Mask:
        """Mark the positions within a circle, and those as near to the removed rows as to the kept ones."""
        is_private = mark_inside(self.circles, lat, lon)
        if self.removes_rows and len(lat):
            kept_m, removed_m = (
                compute_nearest_distances(lat, lon, self.recorded.lat[rows], self.recorded.lon[rows])
                for rows in (self.is_kept, ~self.is_kept)
            )
            is_private |= removed_m <= kept_m
        return is_private


class KeptTotals(Protocol):
    """The totals of what a `RowSelection` keeps. `rows` are those of a lap or other group before the edit."""

    def summarize_rows(self, rows: Ints, stored: Summary) -> Summary:
        """Return the metrics of the remaining `rows`. A sum is the kept fraction of its `stored` value."""

    def compute_fraction(self, rows: Ints, metric: Metric) -> float:
        """Return the fraction of an additive `metric` of `rows` that remains."""


class KeptIntervals(NamedTuple):
    """The time intervals that a selection keeps, in order. An end that is not cut is infinite."""

    start_s: Floats
    end_s: Floats

    @classmethod
    def from_rows(cls, time_s: Floats, is_kept: Mask) -> KeptIntervals:
        """Build the intervals from each row's time. Rows whose time is NaN are ignored."""
        rows = np.argsort(time_s, kind="stable")[: np.count_nonzero(~np.isnan(time_s))]
        if not is_kept[rows].any():
            return cls(np.array([-np.inf]), np.array([np.inf]))
        sorted_s = np.r_[-np.inf, time_s[rows], np.inf]
        is_sorted_kept = is_kept[np.r_[rows[0], rows, rows[-1]]]
        edges = np.flatnonzero(np.diff(np.r_[False, is_sorted_kept, False]))
        return cls(sorted_s[edges[::2]], sorted_s[edges[1::2] - 1])

    def contains(self, time_s: Floats) -> Mask:
        is_contained: Mask = self.clip_start(time_s) == time_s
        return is_contained

    def clip_start(self, time_s: Floats) -> Floats:
        """Move each removed time to the next kept one or, if there is none, to the last."""
        index = np.searchsorted(self.end_s, time_s).clip(max=len(self.end_s) - 1)
        return np.clip(time_s, self.start_s[index], self.end_s[index])

    def clip_end(self, time_s: Floats) -> Floats:
        """Move each removed time to the previous kept one or, if there is none, to the first."""
        index = (np.searchsorted(self.start_s, time_s, "right") - 1).clip(0)
        return np.clip(time_s, self.start_s[index], self.end_s[index])


class JoinedPart(NamedTuple):
    """One of the tracks to join.

    Attributes:
        start, end: Its first and last valid timestamp.
        is_repeated: For each row, whether it repeats the end of the previous part, as after a split.
        added_distance_m: What to add to each row's stored distance.
    """

    track: Track
    start: np.datetime64
    end: np.datetime64
    is_repeated: Mask
    added_distance_m: Floats

    @property
    def is_continuation(self) -> bool:
        """Whether it starts where the previous part ends, with no pause between them."""
        return bool(self.is_repeated.any())


def mark_inside(circles: tuple[Circle, ...], lat: Floats, lon: Floats) -> Mask:
    """Mark the positions that lie within any of `circles`."""
    is_inside = np.zeros(len(lat), dtype=bool)
    if circles:
        points_m = geodesy.to_cartesian(lat, lon)
        for circle in circles:
            centre_m = geodesy.to_cartesian(np.array([circle.lat]), np.array([circle.lon]))
            is_inside |= np.linalg.norm(points_m - centre_m, axis=1) <= circle.radius_m
    return is_inside
