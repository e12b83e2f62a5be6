"""What GPX and TCX share when documents are joined: elements are copied into the first, byte for byte."""

import html
import re
from collections.abc import Sequence

from lxml import etree

from kalmantrack.formats.xml.document import XmlDocument
from kalmantrack.formats.xml.editor import Editor
from kalmantrack.formats.xml.parse import Element
from kalmantrack.formats.xml.points import Points
from kalmantrack.track.selection import JoinedPart
from kalmantrack.track.sports import is_same_sport

TAG_NAME = re.compile(r"<[^\s/>]+")


def open_editors(documents: Sequence[XmlDocument], parts: Sequence[JoinedPart]) -> list[Editor]:
    """Return an editor for each document, without its repeated rows and with its distances continued."""
    editors = []
    for document, part in zip(documents, parts, strict=True):
        editor = document.open_editor()
        if part.is_continuation or part.added_distance_m.any():
            distance_m = document.recorded.raw_distance_m + part.added_distance_m
            editor.replace_numbers("raw_distance_m", distance_m.clip(0))
            parents = [parent for parent, _ in editor.points.parents]
            editor.delete_points(part.is_repeated)
            editor.delete_elements(parent for parent in parents if not len(parent))
            editor = Editor(Points(editor.serialize(), document.layout))
        editors.append(editor)
    return editors


def has_one_sport(parts: Sequence[JoinedPart]) -> bool:
    sports = [part.track.sport for part in parts if part.track.sport]
    return all(is_same_sport(sports[0], sport) for sport in sports)


def copy_element(source: Editor, element: Element, new_parent: Element) -> str:
    """Return the XML of `element`, with the namespace declarations that it needs under `new_parent`."""
    start_tag, content, end_tag = source.read_element(element)
    declarations = format_declarations(element, new_parent, start_tag)
    return TAG_NAME.sub(lambda match: match[0] + declarations, start_tag, count=1) + content + end_tag


def format_declarations(element: Element, new_parent: Element, start_tag: str = "") -> str:
    """Return the declarations in the scope of `element` that neither `new_parent` nor `start_tag` has."""
    own_namespace, new_namespace = etree.QName(element).namespace, etree.QName(new_parent).namespace
    declarations = ""
    for prefix, uri in element.nsmap.items():
        attribute = f"xmlns:{prefix}" if prefix else "xmlns"
        new_uri = (new_namespace or uri) if uri == own_namespace else uri
        is_declared = re.search(rf"\s{re.escape(attribute)}\s*=", start_tag)
        if new_parent.nsmap.get(prefix) != new_uri and not is_declared:
            declarations += f' {attribute}="{html.escape(new_uri)}"'
    return declarations
