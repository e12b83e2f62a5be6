"""A document's points as byte offsets, and everything else as a small lxml tree."""

import html
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from kalmantrack.arrays import Floats, Ints, Timestamps
from kalmantrack.formats.limits import check_point_count
from kalmantrack.formats.text.ranges import parse_number_ranges, parse_time_ranges
from kalmantrack.formats.text.values import drop_implausible
from kalmantrack.formats.validation import check_positions
from kalmantrack.formats.xml import scan
from kalmantrack.formats.xml.parse import Element, build_tree

TEXT_MARKUP = re.compile(
    r"<!--.*?-->|<\?.*?\?>|<!\[CDATA\[(?P<cdata>.*?)\]\]>|(?P<reference>&.*?;)", re.DOTALL
)


@dataclass(frozen=True, eq=False)
class Layout:
    """How a format stores its points.

    Attributes:
        point_name: The local name of a point's element.
        field_names: For each field, what it may be called within a point, as `scan.build_vocabulary` takes
            names. If a point has it twice, the first counts.
        container_fields: The fields that are elements around values. Each of the others is a column.
        select_parents: Given the root, returns the elements whose points are rows. By default all are.
    """

    point_name: str
    field_names: Mapping[str, Sequence[str]]
    container_fields: Collection[str] = ()
    select_parents: Callable[[Element], Collection[Element]] | None = None

    @cached_property
    def vocabulary(self) -> scan.Vocabulary:
        return scan.build_vocabulary([self.point_name], list(self.field_names.values()))


class Run(NamedTuple):
    """Consecutive sibling points, and the one empty element that stands for them in the tree."""

    placeholder: Element
    rows: slice


class Points:
    """The index of a document that `parse` has checked.

    Attributes:
        nodes: Every node of the document.
        point_nodes: The node of each row.
        root: The tree of the document without comments, and with a placeholder for each run of points.
        tree_nodes: The node of each element of that tree. A placeholder's is its first point.
        runs: The runs that hold the rows, in order.
        parents: Each parent of points in order, and how many rows it has.
    """

    def __init__(self, data: bytes, layout: Layout) -> None:
        self.data, self.layout = data, layout
        self.nodes = nodes = scan.scan_nodes(data, layout.vocabulary)
        all_points = np.flatnonzero(nodes.kind == scan.POINT)
        check_point_count(len(all_points))
        outer_elements = np.flatnonzero((nodes.row < 0) & (nodes.kind >= scan.ELEMENT))
        firsts, ends = _find_runs(nodes, all_points, outer_elements)
        self.tree_nodes = np.sort(np.concatenate([outer_elements, all_points[firsts]]))
        self.root = self._build_outer_tree(nodes.start[all_points[firsts]], nodes.end[all_points[ends - 1]])

        selected = layout.select_parents(self.root) if layout.select_parents else None
        self._is_row = np.zeros(len(all_points), dtype=bool)
        self.runs: list[Run] = []
        row_count = 0
        placeholders = self.root.iter("{*}" + layout.point_name)
        for placeholder, first, end in zip(placeholders, firsts.tolist(), ends.tolist(), strict=True):
            if selected is None or placeholder.getparent() in selected:
                self._is_row[first:end] = True
                self.runs.append(Run(placeholder, slice(row_count, row_count + end - first)))
                row_count += end - first
        self.point_nodes = all_points[self._is_row]
        by_parent: Any = groupby(self.runs, lambda run: run.placeholder.getparent())
        self.parents: list[tuple[Element, int]] = [
            (parent, sum(run.rows.stop - run.rows.start for run in runs)) for parent, runs in by_parent
        ]
        self._field_nodes = self._index_fields()

    def __len__(self) -> int:
        return len(self.point_nodes)

    def get_field_nodes(self, field: str) -> Ints:
        """Return the node that holds `field` in each row, or 0."""
        if field in self._field_nodes:
            return self._field_nodes[field]
        return np.zeros(len(self), dtype=np.int32)

    def read_columns(self) -> tuple[dict[str, Any], tuple[str, ...]]:
        """Return lat, lon and each other field that any point has, and warnings about unreadable values."""
        columns: dict[str, Any] = {"lat": self.read_numbers("lat"), "lon": self.read_numbers("lon")}
        warnings: tuple[str, ...] = ()
        for name in self._field_nodes:
            if name == "time":
                columns[name] = self.read_times(name)
                warnings += self._describe_invalid_times(columns[name])
            elif name not in columns and name not in self.layout.container_fields:
                columns[name] = drop_implausible(name, self.read_numbers(name))
        return columns, warnings + self._check_positions(columns["lat"], columns["lon"])

    def read_numbers(self, field: str) -> Floats:
        return parse_number_ranges(self.data, *self._get_text_ranges(field), _decode_text)

    def read_times(self, field: str) -> Timestamps:
        return self.parse_times(self.get_field_nodes(field))

    def parse_times(self, nodes: Ints) -> Timestamps:
        starts, ends = self.nodes.text_start.take(nodes), self.nodes.text_end.take(nodes)
        return parse_time_ranges(self.data, starts, ends, _decode_text)

    def read_text(self, field: str, row: int) -> str:
        node = self._field_nodes[field][row] if field in self._field_nodes else 0
        return _decode_text(self.data[self.nodes.text_start[node] : self.nodes.text_end[node]])

    def _get_text_ranges(self, field: str) -> tuple[Ints, Ints]:
        field_nodes = self.get_field_nodes(field)
        return self.nodes.text_start.take(field_nodes), self.nodes.text_end.take(field_nodes)

    def _build_outer_tree(self, run_starts: Ints, run_ends: Ints) -> Element:
        ranges = zip([0, *run_ends.tolist()], [*run_starts.tolist(), len(self.data)], strict=True)
        placeholder = f"<{self.layout.point_name}/>".encode()
        return build_tree(
            placeholder.join(self.data[start:end] for start, end in ranges), keep_comments=False
        )

    def _index_fields(self) -> dict[str, Ints]:
        """Return the nodes of each field that any row has."""
        kinds = self.nodes.kind.astype(np.uint8)  # faster to compare
        field_nodes: dict[str, Ints] = {}
        for kind, field in enumerate(self.layout.field_names, scan.FIRST_NAMED_KIND):
            reversed_nodes = (kinds == kind).nonzero()[0][::-1]
            if len(reversed_nodes):
                # The last assignment wins, and the extra element takes the nodes outside the points.
                by_point = np.zeros(len(self._is_row) + 1, dtype=np.int32)
                by_point[self.nodes.row.take(reversed_nodes)] = reversed_nodes
                by_row = by_point[:-1][self._is_row]
                if by_row.any():
                    field_nodes[field] = by_row
        return field_nodes

    def _check_positions(self, lat: Floats, lon: Floats) -> tuple[str, ...]:
        # Like 0,0, a point without coordinates has no fix, and its text needs no look.
        is_stated = (self.get_field_nodes("lat") | self.get_field_nodes("lon")) > 0
        return check_positions(
            np.where(is_stated, lat, 0),
            np.where(is_stated, lon, 0),
            lambda row: [self.read_text("lat", row), self.read_text("lon", row)],
        )

    def _describe_invalid_times(self, times: Timestamps) -> tuple[str, ...]:
        untimed_rows = np.flatnonzero(np.isnat(times) & (self.get_field_nodes("time") > 0))
        rows = [row for row in untimed_rows.tolist() if self.read_text("time", row).strip()]
        if not rows:
            return ()
        text = self.read_text("time", rows[0]).strip()
        line = self.data.count(b"\n", 0, self.nodes.text_start[self.point_nodes[rows[0]]]) + 1
        return (
            f"{len(rows):,} of the times are not ISO 8601 and count as missing, "
            f"such as {text[:40]!r} in the point on line {line}",
        )


def _find_runs(nodes: scan.Nodes, point_nodes: Ints, outer_elements: Ints) -> tuple[Ints, Ints]:
    """Return the start and the exclusive end of each run, as indices into `point_nodes`."""
    parents = nodes.parent.take(point_nodes)
    is_boundary = np.ones(len(point_nodes) + 1, dtype=bool)
    is_boundary[1:-1] = parents[1:] != parents[:-1]
    is_boundary[np.searchsorted(point_nodes, outer_elements)] = True
    boundaries = np.flatnonzero(is_boundary)
    return boundaries[:-1], boundaries[1:]


def _decode_text(content: bytes) -> str:
    """Return the text of element content or an attribute value, as an XML parser reports it."""
    text = content.decode()
    if "<" not in text and "&" not in text:
        return text
    return TEXT_MARKUP.sub(lambda match: match["cdata"] or html.unescape(match["reference"] or ""), text)
