"""Cut a damaged document before its first error, and close the elements that are open there."""

from collections.abc import Collection
from contextlib import suppress

from lxml import etree

from kalmantrack.formats.xml.scan import ELEMENT, build_vocabulary, read_name, scan_nodes


class _ProgressTarget:
    """A parser target that records how far lxml got. Elements are numbered in document order."""

    def __init__(self, point_names: Collection[str]) -> None:
        self.point_names = point_names
        self.element_count = self.point_count = 0
        self.last_closed = -1
        self.unclosed: list[int] = []

    def start(self, _tag: str, _attributes: object) -> None:
        self.unclosed.append(self.element_count)
        self.element_count += 1

    def end(self, tag: str) -> None:
        self.last_closed = self.unclosed.pop()
        self.point_count += tag.rpartition("}")[2] in self.point_names

    def close(self) -> None:
        pass


def salvage_document(data: bytes, point_names: Collection[str]) -> tuple[bytes, int]:
    """Return the well-formed start of `data`, without any partial point or value, and its point count."""
    progress = _ProgressTarget(point_names)
    with suppress(etree.XMLSyntaxError):
        etree.fromstring(data, etree.XMLParser(target=progress, resolve_entities=False, no_network=True))  # type: ignore[arg-type]
    if not progress.point_count:
        return b"", 0
    nodes = scan_nodes(data, build_vocabulary(point_names))
    elements = (nodes.kind >= ELEMENT).nonzero()[0]
    end = nodes.end[elements[progress.last_closed]]
    end_tags = ""
    for number in progress.unclosed:
        node = elements[number]
        if nodes.row[node] >= 0 or number == progress.element_count - 1:
            end = nodes.start[node]
            break
        end_tags = f"</{read_name(data, nodes.start[node])}>{end_tags}"
    point_count = int(nodes.row[nodes.start < end].max()) + 1
    return data[:end] + f"{end_tags}\n".encode(), point_count
