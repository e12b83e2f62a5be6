"""What GPX and TCX share when rows are removed or hidden: only listed content remains."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from kalmantrack.formats.document import Omissions
from kalmantrack.formats.xml.editor import Editor
from kalmantrack.formats.xml.parse import Element, local_name
from kalmantrack.track.selection import COORDINATE_TEXT, RowSelection


class AllowList(NamedTuple):
    """The local names that are known to hold no position, or only one that the edit checks.

    Attributes:
        in_points: Elements within a point, in any letter case.
        elements: Elements outside the points. A name such as "gpx/wpt" is allowed in that parent only.
        labels: Elements whose text a user may write, which is checked for coordinates. Points may have them.
    """

    in_points: Collection[str]
    elements: Collection[str]
    labels: Collection[str]
    attributes: Collection[str]


def subtract_removed_distances(editor: Editor, selection: RowSelection) -> None:
    if selection.removed_distance_m.any():
        distance_m = selection.recorded.raw_distance_m - selection.removed_distance_m
        editor.replace_numbers("raw_distance_m", distance_m.clip(0))


def delete_unlisted_content(editor: Editor, allowed: AllowList, omissions: Omissions) -> None:
    """Delete everything that `allowed` does not list, and name it in `omissions`."""
    has_safe_labels = not COORDINATE_TEXT.search(editor.read_point_texts(allowed.labels))
    point_labels = allowed.labels if has_safe_labels else ()
    names = editor.delete_unlisted_children([*allowed.in_points, *point_labels])
    containers = {
        ancestor for parent, _ in editor.points.parents for ancestor in (parent, *parent.iterancestors())
    }
    parents = [editor.root]
    while parents:
        parent = parents.pop()
        for element in list(parent):
            name = local_name(element.tag)
            is_listed = name in allowed.elements or f"{local_name(parent.tag)}/{name}" in allowed.elements
            if not is_listed and element not in containers:
                editor.delete_elements([element])
                names.append(name)
            elif name in allowed.labels and COORDINATE_TEXT.search(element.text or ""):
                editor.set_text(element, "-")  # a schema may require a text
                names.append(name)
            else:
                parents.append(element)
    omissions.unsafe += [f"<{name}>" for name in names]
    omissions.unsafe += [
        f"the attribute {name}" for name in editor.delete_unlisted_attributes(allowed.attributes)
    ]
    if editor.delete_comments():
        omissions.unsafe.append("XML comments")


def delete_stale_elements(editor: Editor, elements: Iterable[Element], omissions: Omissions) -> None:
    """Delete the values of a summary that no longer hold and cannot be recomputed."""
    elements = list(elements)
    omissions.stale += [local_name(element.tag) for element in elements]
    editor.delete_elements(elements)
