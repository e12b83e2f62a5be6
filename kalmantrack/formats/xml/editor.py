"""Edit a document's points and other elements, and keep every other byte."""

import html
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from lxml import etree

from kalmantrack.arrays import Floats, Ints, Mask, Timestamps, fill_nan, find_runs
from kalmantrack.formats.text import fields
from kalmantrack.formats.xml import scan
from kalmantrack.formats.xml.parse import Element, local_name
from kalmantrack.formats.xml.points import Points
from kalmantrack.formats.xml.splice import Patches, apply_patches

METRE_DECIMALS = 3
XML_DECLARATION = re.compile(rb"<\?xml\s")
INDENTED_TIME = re.compile(rb"\s+\d{4}-\d\d-\d\dT")


class Editor:
    """Collects changes to a document, which `serialize` splices into its bytes.

    Rows are always those of the original, and a deletion overrides every change inside what it deletes.
    Change the tree at `root` only through these methods. They update it too, so it shows what remains.
    """

    def __init__(self, points: Points) -> None:
        self.points, self.root = points, points.root
        self._data, self._nodes = points.data, points.nodes
        self._is_deleted = np.zeros(len(points), dtype=bool)
        self._is_split = np.zeros(len(points), dtype=bool)
        self._written_numbers: dict[str, Floats] = {}
        self._patches: list[Patches] = []
        # By range, so that a later change replaces an earlier one. New attributes share theirs.
        self._element_texts: dict[tuple[int, int], str] = {}
        self._attribute_texts: dict[tuple[int, int, str], str] = {}
        self._filled_nodes: set[int] = set()  # empty-element tags that now have content

    def serialize(self) -> bytes:
        """Return the changed document. Afterwards only `root` remains usable."""
        # Insertions at one offset keep this order. In <a/> all are at the "/", which is replaced last.
        slashes = {self._nodes.end[node] - len("/>"): self._read_name(node) for node in self._filled_nodes}
        single_patches = [
            *((start, end, text) for (start, end, _), text in self._attribute_texts.items()),
            *((slash, slash, ">") for slash in slashes),
            *((slash, slash + 1, f"</{name}") for slash, name in slashes.items()),
            *((start, end, text) for (start, end), text in self._element_texts.items()),
        ]
        groups = [
            Patches.from_tuples(single_patches),
            *self._patches,
            Patches.from_tuples(self._list_splits()),
        ]
        del self.points, self._nodes  # frees the index before the output is allocated
        return apply_patches(self._data, groups)

    # The points' values, with an array element per row. NaN or NaT keeps a value. Write each only once.

    def read_numbers(self, field: str) -> Floats:
        """Return `field` as `replace_numbers` left it, with NaN in deleted rows."""
        values = self.points.read_numbers(field)
        if field in self._written_numbers:
            values = fill_nan(self._written_numbers[field], values)
        return np.where(self._is_deleted, np.nan, values)

    def replace_numbers(self, field: str, values: Floats, decimals: int = METRE_DECIMALS) -> None:
        """Write `values` into the points that have `field`."""
        field_nodes = self.points.get_field_nodes(field)
        is_written = np.isfinite(values) & (field_nodes > 0)
        if is_written.any():
            self._replace_texts(field_nodes[is_written], [fields.make_number(values[is_written], decimals)])
            self._written_numbers[field] = values

    def map_times(self, function: Callable[[Timestamps], Timestamps]) -> None:
        """Pass each point's time, and each other value that is an ISO 8601 time, through `function`.

        Those that it changes are written in UTC. The tree does not show this.
        """
        nodes, data = self._nodes, np.frombuffer(self._data, np.uint8)
        is_time = (nodes.kind >= scan.ATTRIBUTE) & (
            nodes.text_end - nodes.text_start >= len("2024-05-31T14:30")
        )
        candidates = np.flatnonzero(is_time)
        starts = nodes.text_start[candidates]
        is_time[candidates] = (data[starts + 4] == ord("-")) & (data[starts + 10] == ord("T"))
        for node in candidates[(data[starts] <= ord(" ")) & (nodes.row[candidates] < 0)].tolist():
            is_time[node] = bool(INDENTED_TIME.match(self._data, nodes.text_start[node]))
        is_time[self.points.get_field_nodes("time")] = True
        time_nodes = np.flatnonzero(is_time)
        times = self.points.parse_times(time_nodes)
        new_times = function(times)
        is_written = ~np.isnat(times) & (new_times != times)
        if is_written.any():
            self._replace_texts(time_nodes[is_written], fields.make_iso_time(new_times[is_written]))

    def insert_numbers(self, field: str, values: Floats, after: str | None = None) -> None:
        """Add an element to the points that lack `field`: after their child `after`, or else first."""
        is_written = np.isfinite(values) & (self.points.get_field_nodes(field) == 0)
        if not is_written.any():
            return
        point_nodes = self.points.point_nodes[is_written]
        offsets, _ = self._open_texts(point_nodes)
        if after is not None:
            siblings = self.points.get_field_nodes(after)[is_written]
            offsets = np.where(
                self._nodes.parent[siblings] == point_nodes, self._nodes.end[siblings], offsets
            )
        start_tag, end_tag = self._make_tags(point_nodes, self.points.layout.field_names[field][0])
        content = [start_tag, fields.make_number(values[is_written], METRE_DECIMALS), end_tag]
        self._patches.append(Patches.from_fields(offsets, offsets, content))

    def insert_extensions(self, name: str, namespace: str, values: Floats, container: str) -> None:
        """Add a foreign element to the child `container` of each point, which is added if missing."""
        rows = np.flatnonzero(np.isfinite(values))
        point_nodes = self.points.point_nodes[rows]
        tag_starts = np.flatnonzero(np.frombuffer(self._data, np.uint8) == ord("<"))
        offsets = tag_starts[tag_starts.searchsorted(self._nodes.end[point_nodes]) - 1]  # of the end tags
        containers = np.flatnonzero(self._classify_nodes([container]) == scan.FIRST_NAMED_KIND)
        containers = containers[np.isin(self._nodes.parent[containers], point_nodes)]
        has_container = point_nodes.searchsorted(self._nodes.parent[containers])
        offsets[has_container], _ = self._open_texts(containers)
        start_tag, end_tag = self._make_tags(point_nodes, container, omitted=has_container)
        number = fields.make_number(values[rows], METRE_DECIMALS, f'<{name} xmlns="{namespace}">')
        content = [start_tag, number, fields.make_literal(f"</{name}>"), end_tag]
        self._patches.append(Patches.from_fields(offsets, offsets, content))

    def delete_values(self, field: str, is_deleted: Mask) -> None:
        """Delete the element or attribute of `field` from the rows in `is_deleted`."""
        field_nodes = self.points.get_field_nodes(field)
        self._delete_nodes(field_nodes[is_deleted & (field_nodes > 0)])

    # Whole points.

    def delete_points(self, is_deleted: Mask) -> None:
        """Delete the rows in `is_deleted`, and the placeholder of each run that has none left."""
        self._is_deleted |= is_deleted
        ranges = []
        for placeholder, rows in self.points.runs:
            point_nodes = self.points.point_nodes[rows]
            for first, end in zip(*find_runs(is_deleted[rows]), strict=True):
                ranges.append(
                    (self._nodes.start[point_nodes[first]], self._skip_tail(point_nodes[end - 1]), "")
                )
            if self._is_deleted[rows].all():
                self._detach(placeholder)
        self._patches.append(Patches.from_tuples(ranges))

    def split_segments(self, is_first: Mask) -> None:
        """End the <trkseg> or <Track> before each row in `is_first`, and start another with the same tag.

        A split that would leave either one without points is ignored. The tree does not show splits.
        """
        self._is_split |= is_first

    def delete_unlisted_children(self, allowed_names: Collection[str]) -> list[str]:
        """Delete each element within a point, at any depth, whose local name is not allowed in any case.

        Return the distinct local names of the outermost ones that remaining rows lose.
        """
        kinds = self._classify_nodes(allowed_names)
        nodes = self._nodes
        is_remaining = np.isin(nodes.row, nodes.row[self.points.point_nodes[~self._is_deleted]])
        unlisted = np.flatnonzero(is_remaining & (kinds == scan.ELEMENT))
        previous_ends = np.maximum.accumulate(np.r_[0, nodes.end[unlisted]])[:-1]
        outermost = unlisted[nodes.start[unlisted] >= previous_ends]
        self._delete_nodes(outermost)
        return sorted({self._read_name(node).rpartition(":")[2] for node in outermost})

    def delete_unlisted_attributes(self, allowed_names: Collection[str]) -> list[str]:
        """Delete each attribute that is no field, namespace declaration or allowed local name.

        A name such as "wpt/lat" is allowed on that element only.
        Return the distinct local names that remaining elements lose. The tree does not show this.
        """
        nodes = self._nodes
        remaining = {self._element_nodes[element] for element in self.root.iter(etree.Element)}
        names, deleted = set(), []
        for node in np.flatnonzero(nodes.kind == scan.ATTRIBUTE).tolist():
            name = self._read_name(node)
            if name.startswith("xmlns") or (name := name.rpartition(":")[2]) in allowed_names:
                continue
            if f"{self._read_name(nodes.parent[node]).rpartition(':')[2]}/{name}" not in allowed_names:
                deleted.append(node)
                if nodes.row[node] >= 0 or nodes.parent[node] in remaining:
                    names.add(name)
        self._delete_nodes(np.array(deleted, dtype=int))
        return sorted(names)

    def delete_comments(self) -> bool:
        """Delete the comments and the processing instructions. Return whether there were any."""
        nodes = np.flatnonzero(np.isin(self._nodes.kind, (scan.COMMENT, scan.INSTRUCTION)))
        if len(nodes) and XML_DECLARATION.match(self._data, self._nodes.start[nodes[0]]):
            nodes = nodes[1:]
        self._delete_nodes(nodes)
        return len(nodes) > 0

    def read_point_texts(self, names: Collection[str]) -> str:
        """Return the texts of all elements within points that have one of these local `names`, one a line."""
        nodes = self._nodes
        is_named = (self._classify_nodes(names) == scan.FIRST_NAMED_KIND) & (nodes.row >= 0)
        ranges = zip(nodes.text_start[is_named].tolist(), nodes.text_end[is_named].tolist(), strict=True)
        return b"\n".join(self._data[start:end] for start, end in ranges).decode()

    def read_point(self, row: int) -> str:
        """Return the XML of a point, without any changes."""
        node = self.points.point_nodes[row]
        return self._data[self._nodes.start[node] : self._nodes.end[node]].decode()

    # The elements of the tree at `root`.

    def set_text(self, element: Element, text: str) -> None:
        """Replace the text before the first child of `element`."""
        [start], [end] = self._open_texts(np.array([self._element_nodes[element]]))
        element.text = text
        self._element_texts[start, end] = html.escape(text, quote=False)

    def set_attribute(self, element: Element, name: str, value: str) -> None:
        """Replace or add the attribute `name`, which has no prefix."""
        nodes, node = self._nodes, self._element_nodes[element]
        element.set(name, value)
        escaped = html.escape(value)
        for attribute in range(node + 1, nodes.start.searchsorted(nodes.text_start[node])):
            if self._read_name(attribute) == name:
                self._attribute_texts[nodes.text_start[attribute], nodes.text_end[attribute], name] = escaped
                return
        offset = nodes.start[node] + len(f"<{self._read_name(node)}".encode())
        self._attribute_texts[offset, offset, name] = f' {name}="{escaped}"'

    def rename_element(self, element: Element, name: str) -> None:
        """Replace the local name of `element`, which has an end tag."""
        node = self._element_nodes[element]
        old_name = self._read_name(node)
        element.tag = element.tag.removesuffix(local_name(element.tag)) + name
        end_tag_start = self._find_end_tag(node)
        for offset in (self._nodes.start[node] + 1, end_tag_start + 2):
            self._element_texts[offset, offset + len(old_name.encode())] = _replace_local_name(old_name, name)

    def insert_after(self, element: Element, xml: str) -> None:
        """Insert well-formed `xml` as the next siblings of `element`. The tree does not show it."""
        offset = self._skip_tail(self._element_nodes[element])
        self._patches.append(Patches.from_tuples([(offset, offset, xml)]))

    def insert_before(self, element: Element, xml: str) -> None:
        """Like `insert_after`, as the previous siblings."""
        offset = self._nodes.start[self._element_nodes[element]]
        self._patches.append(Patches.from_tuples([(offset, offset, xml)]))

    def append_content(self, element: Element, xml: str) -> None:
        """Insert `xml` before the end tag of `element`. The tree does not show it."""
        offset = self._find_end_tag(self._element_nodes[element])
        self._patches.append(Patches.from_tuples([(offset, offset, xml)]))

    def read_element(self, element: Element) -> tuple[str, str, str]:
        """Return the start tag, the content and the end tag of `element`, without any changes."""
        nodes, node = self._nodes, self._element_nodes[element]
        edges = nodes.start[node], nodes.text_start[node], self._find_end_tag(node), nodes.end[node]
        start_tag, content, end_tag = (self._data[start:end].decode() for start, end in pairwise(edges))
        return start_tag, content, end_tag

    def delete_elements(self, elements: Iterable[Element]) -> None:
        """Delete each of `elements`, with any points in it. None may be the root or a placeholder."""
        for element in list(elements):
            node = self._element_nodes[element]
            self._element_texts[self._nodes.start[node], self._skip_tail(node)] = ""
            end_node = self._nodes.start.searchsorted(self._nodes.end[node])
            first_row, end_row = self.points.point_nodes.searchsorted([node, end_node])
            self._is_deleted[first_row:end_row] = True
            self._detach(element)

    @cached_property
    def _element_nodes(self) -> dict[Element, int]:
        return dict(zip(self.root.iter(etree.Element), self.points.tree_nodes.tolist(), strict=True))

    def _detach(self, element: Element) -> None:
        # The lookup builds `_element_nodes`, which needs the whole tree.
        if element in self._element_nodes and (parent := element.getparent()) is not None:
            parent.remove(element)

    def _read_name(self, node: int) -> str:
        return scan.read_name(self._data, self._nodes.start[node])

    def _classify_nodes(self, names: Collection[str]) -> Ints:
        """Return each node's kind if `names` were those of the only field."""
        layout = replace(self.points.layout, field_names={"named": tuple(names)})
        return scan.scan_nodes(self._data, layout.vocabulary).kind

    def _make_tags(
        self, point_nodes: Ints, name: str, omitted: Ints | None = None
    ) -> tuple[fields.Field, fields.Field]:
        """Return the start and end tag of a new child for each point, with that point's prefix."""
        point_names: dict[str, int] = {}
        codes = np.array(
            [point_names.setdefault(self._read_name(node), len(point_names)) for node in point_nodes]
        )
        if omitted is not None:
            codes[omitted] = -1
        names = [_replace_local_name(point_name, name) for point_name in point_names]
        return (
            fields.make_choice(codes, [f"<{name}>" for name in names]),
            fields.make_choice(codes, [f"</{name}>" for name in names]),
        )

    def _find_end_tag(self, node: int) -> int:
        """Return the offset of an element's end tag or, if it has none, of its end."""
        offset = self._data.rfind(b"</", self._nodes.text_start[node], self._nodes.end[node])
        return offset if offset >= 0 else int(self._nodes.end[node])

    def _skip_tail(self, node: int) -> int:
        """Return the offset after an element and the plain text that follows it."""
        return self._data.index(b"<", self._nodes.end[node])

    def _open_texts(self, nodes: Ints) -> tuple[Ints, Ints]:
        """Return the range to write each node's text to. Arrange an end tag for any that lacks one."""
        starts, ends = self._nodes.text_start.take(nodes), self._nodes.text_end.take(nodes)
        is_empty_tag = starts == self._nodes.end.take(nodes)
        if is_empty_tag.any():
            self._filled_nodes.update(nodes[is_empty_tag].tolist())
            starts[is_empty_tag] = ends[is_empty_tag] = starts[is_empty_tag] - len("/>")
        return starts, ends

    def _replace_texts(self, nodes: Ints, content: Sequence[fields.Field]) -> None:
        self._patches.append(Patches.from_fields(*self._open_texts(nodes), content))

    def _delete_nodes(self, nodes: Ints) -> None:
        starts, ends = self._nodes.start[nodes], self._nodes.end[nodes]
        # Joining the text on both sides must not form the forbidden "]]>".
        next_bytes = np.frombuffer(self._data, np.uint8).take(ends, mode="clip")
        needs_space = np.isin(next_bytes, list(b"]>"))
        self._patches.append(Patches.from_fields(starts, ends, [fields.make_literal(" ", needs_space)]))

    def _list_splits(self) -> list[tuple[int, int, str]]:
        if not self._is_split.any():
            return []
        nodes, is_kept = self._nodes, ~self._is_deleted
        point_nodes = self.points.point_nodes[is_kept]
        parents = nodes.parent[point_nodes]
        # A split at a deleted row moves to the next row that remains.
        is_split = np.diff(np.cumsum(self._is_split)[is_kept]) > 0
        splits = []
        for node in point_nodes[1:][is_split & (parents[1:] == parents[:-1])]:
            parent = nodes.parent[node]
            start_tag = self._data[nodes.start[parent] : nodes.text_start[parent]].decode()
            splits.append((nodes.start[node], nodes.start[node], f"</{self._read_name(parent)}>{start_tag}"))
        return splits


def _replace_local_name(qualified_name: str, name: str) -> str:
    prefix, colon, _ = qualified_name.rpartition(":")
    return prefix + colon + name
