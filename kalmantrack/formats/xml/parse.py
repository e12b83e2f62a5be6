"""Turn untrusted XML into well-formed UTF-8, repairing only what can be repaired without a guess.

lxml's own recovery is not used: it can drop an &amp;, or read an <ele>1234 that was cut short as 12.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from lxml import etree

from kalmantrack.errors import LimitError, ReadError
from kalmantrack.formats.limits import check_byte_count, check_point_count
from kalmantrack.formats.xml.prolog import ENTITIES_MESSAGE, PROLOG, convert_to_utf8, remove_doctype
from kalmantrack.track import DamageWarning
lazy from kalmantrack.formats.xml.salvage import salvage_document

Element = etree._Element

# Salvage keeps or drops each of these elements as a whole.
POINT_NAMES, KML_POINT_NAMES = ("trkpt", "Trackpoint"), ("coord", "Point")
# How to count points without parsing: what each one has, without a prefix or with one, and how often.
POINT_MARKS = {b"<trkpt": 1, b"<Trackpoint": 1, b":trkpt ": 1, b":Trackpoint>": 2, b"<when": 1, b"<begin>": 1}
# A tree takes far more memory than its text, so a document may have only so many tags besides its points.
SPARE_TAGS, TAGS_PER_POINT = 4_000_000, 200
COUNT_BLOCK_BYTES = 2**18
UNDECLARED_PREFIX = re.compile(r"Namespace prefix ([\w.-]+) ", re.ASCII)
MAX_DECLARATION_PASSES = 8  # lxml reports only the first hundred errors of a pass
# What files mean by the prefixes that they most often leave undeclared.
USUAL_NAMESPACES = {
    "xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "gpxtpx": "http://www.garmin.com/xmlschemas/TrackPointExtension/v1",
    "gpxx": "http://www.garmin.com/xmlschemas/GpxExtensions/v3",
    "gpxdata": "http://www.cluetrust.com/XML/GPXDATA/1/0",
}


@dataclass(frozen=True, eq=False)
class Document:
    """A well-formed document in UTF-8, without a DOCTYPE. `root_name` has no prefix."""

    data: bytes
    root_name: str
    warnings: tuple[str, ...] = ()

    @cached_property
    def root(self) -> Element:
        """The whole document as an lxml tree, built on first access. It takes ten times its text's memory."""
        return build_tree(self.data)


class _NullTarget:
    """A parser target without callbacks, for which lxml builds nothing."""

    def close(self) -> None:
        pass


def local_name(tag: object) -> str:
    """Return a tag without its namespace. A comment has a function for a tag, and no name."""
    return tag.rpartition("}")[2] if isinstance(tag, str) else ""


def parse(data: bytes) -> Document:
    """Check a document in any encoding. Of a damaged one, keep the points before the first error.

    Raises:
        LimitError: It has too many points or tags.
        ReadError: It has entities, or is damaged before its first point.
    """
    try:
        data = convert_to_utf8(data)
        _check_size(data)
        prolog = PROLOG.match(data)
        if prolog and prolog["doctype"]:
            data = remove_doctype(data, prolog)
    except etree.XMLSyntaxError as error:
        raise _make_syntax_error(error.lineno, error.msg) from error
    data, errors = _declare_prefixes(data)
    if prolog is None:
        line, message = (errors[0].line, errors[0].message) if errors else (1, "no root element")
        raise _make_syntax_error(line, message)
    root_name = prolog["root"].rpartition(b":")[2].decode(errors="replace")
    if not errors:
        return Document(data, root_name)
    if prolog["external_id"] and errors[0].type_name == "ERR_UNDECLARED_ENTITY":
        raise ReadError(ENTITIES_MESSAGE)
    return _salvage_points(data, root_name, errors[0])


def build_tree(data: bytes, *, keep_comments: bool = True) -> Element:
    """Return the root of XML that `parse` has checked. Without comments, the text around one is joined."""
    parser = etree.XMLParser(
        resolve_entities=False,
        huge_tree=True,  # allows a text of over 10 MB; `parse` has limited the depth
        collect_ids=False,
        remove_comments=not keep_comments,
        remove_pis=not keep_comments,
    )
    return etree.fromstring(data, parser)


def _find_errors(data: bytes) -> list[Any]:
    """Return lxml's log entry for each error in the syntax or the namespaces of `data`."""
    parser = etree.XMLParser(target=_NullTarget(), resolve_entities=False, no_network=True)  # type: ignore[arg-type]
    with suppress(etree.XMLSyntaxError):
        etree.fromstring(data, parser)
    return list(parser.error_log.filter_from_errors())


def _declare_prefixes(data: bytes) -> tuple[bytes, list[Any]]:
    """Return `data` with its undeclared prefixes declared on the root, and the errors that remain."""
    errors = _find_errors(data)
    for _ in range(MAX_DECLARATION_PASSES):
        prefixes = {match[1] for error in errors if (match := UNDECLARED_PREFIX.match(error.message))}
        if not prefixes or not (prolog := PROLOG.match(data)):
            break
        declarations = "".join(
            f' xmlns:{prefix}="{USUAL_NAMESPACES.get(prefix, f"urn:undeclared:{prefix}")}"'
            for prefix in sorted(prefixes)
        )
        data = data[: prolog.end()] + declarations.encode() + data[prolog.end() :]
        errors = _find_errors(data)
    return data, errors


def _salvage_points(data: bytes, root_name: str, error: Any) -> Document:
    salvaged, point_count = salvage_document(data, KML_POINT_NAMES if root_name == "kml" else POINT_NAMES)
    # The parser continues after a bad namespace, which no output may inherit.
    if not point_count or _find_errors(salvaged):
        raise _make_syntax_error(error.line, error.message)
    warning = f"{_describe_damage(error.line)}; kept the {point_count:,} points before it"
    if (lost_count := _count_points(data) - point_count) > 0:
        warning += f" and left out {lost_count:,}"
    return Document(salvaged, root_name, (DamageWarning(warning),))


def _describe_damage(line: int | None) -> str:
    return f"the XML is damaged or cut short at line {line or 1:,}"


def _make_syntax_error(line: int | None, message: str) -> ReadError:
    detail = " ".join(message.split()).partition(", line ")[0][:120]
    return ReadError(f"{_describe_damage(line)} ({detail}); mend that line or export the file again")


def _count_points(data: bytes) -> int:
    counts = (data.count(mark) // count_per_point for mark, count_per_point in POINT_MARKS.items())
    return next(filter(None, counts), 0)


def _count_tags(data: bytes) -> int:
    """Return `data.count(b"<")`, which is ten times slower."""
    array = np.frombuffer(data, np.uint8)
    starts = range(0, len(data), COUNT_BLOCK_BYTES)
    return sum(
        int(np.count_nonzero(array[start : start + COUNT_BLOCK_BYTES] == ord("<"))) for start in starts
    )


def _check_size(data: bytes) -> None:
    check_byte_count(len(data))  # UTF-8 may be longer than the original, and offsets have 32 bits
    if len(data) <= SPARE_TAGS or (tag_count := _count_tags(data)) <= SPARE_TAGS:
        return
    point_count = _count_points(data)
    check_point_count(point_count)
    if tag_count > SPARE_TAGS + TAGS_PER_POINT * point_count:
        raise LimitError(
            f"over the limit of {SPARE_TAGS:,} XML tags outside its points; export the track alone"
        )
