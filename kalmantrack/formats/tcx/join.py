"""Join TCX documents. The first keeps its metadata, and gains the others' laps or activities."""

from collections.abc import Sequence

import numpy as np

from kalmantrack.formats.tcx.document import TcxDocument, find_activities
from kalmantrack.formats.tcx.pauses import declare_pauses
from kalmantrack.formats.xml.join import copy_element, has_one_sport, open_editors
from kalmantrack.formats.xml.parse import Element
from kalmantrack.track.selection import JoinedPart


def join_tcx(documents: Sequence[TcxDocument], parts: Sequence[JoinedPart]) -> bytes | None:
    """Return None if the documents lack the elements that would hold the result."""
    editors = open_editors(documents, parts)
    activities = [find_activities(editor.root) for editor in editors]
    copied: list[list[Element]]
    if has_one_sport(parts) and all(len(elements) == 1 for elements in activities):
        copied = [activity.findall("{*}Lap") for [activity] in activities]
    else:
        copied = [
            [child for parent in editor.root.iter("{*}Activities") for child in parent] for editor in editors
        ]
    if not all(copied):
        return None
    anchor = copied[0][-1]
    for source, elements in zip(editors[1:], copied[1:], strict=True):
        for element in elements:
            editors[0].insert_after(anchor, copy_element(source, element, next(anchor.iterancestors())))

    row_counts = [len(editor.points) for editor in editors]
    follows_pause = np.zeros(sum(row_counts), dtype=bool)
    follows_pause[np.cumsum(row_counts)[:-1]] = [not part.is_continuation for part in parts[1:]]
    return declare_pauses(editors[0].serialize(), follows_pause)
