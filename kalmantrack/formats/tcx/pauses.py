"""Declare pauses in a TCX document, in which only a lap's second <Track> or another activity is one."""

import numpy as np

from kalmantrack.arrays import Mask, mark_changes
from kalmantrack.formats.tcx.document import LAYOUT
from kalmantrack.formats.tcx.read import number_segments
from kalmantrack.formats.xml.editor import Editor
from kalmantrack.formats.xml.join import format_declarations
from kalmantrack.formats.xml.points import Points


def declare_pauses(data: bytes, follows_pause: Mask) -> bytes:
    """Return the document with a pause before each row in `follows_pause`.

    Where that row starts a lap, it moves to a new <Track> at the end of the previous one, as in a FIT file.
    """
    if not follows_pause.any():
        return data
    editor = Editor(Points(data, LAYOUT))
    tracks, row_counts = zip(*editor.points.parents, strict=True)
    track_index = np.repeat(np.arange(len(tracks)), row_counts)
    is_missing = follows_pause & ~mark_changes(np.array(number_segments(editor.points))[track_index])
    is_moved = is_missing & mark_changes(track_index)
    editor.split_segments(is_missing & ~is_moved)
    for row in np.flatnonzero(is_moved).tolist():
        track, previous = tracks[track_index[row]], tracks[track_index[row] - 1]
        end_tag = editor.read_element(previous)[2]
        declarations = format_declarations(track, next(previous.iterancestors()))
        start_tag = f"<{end_tag.strip('</> \t\r\n')}{declarations}>"
        editor.insert_after(previous, start_tag + editor.read_point(row) + end_tag)
    editor.delete_points(is_moved)
    editor.delete_elements(track for track in tracks if not len(track))
    return editor.serialize()
