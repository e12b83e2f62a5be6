"""Shift every timestamp of a GPX or TCX document, and keep every other byte."""

from kalmantrack.formats.xml.document import XmlDocument
from kalmantrack.track.time_shift import TimeShift


def shift_xml(document: XmlDocument, shift: TimeShift) -> bytes:
    editor = document.open_editor()
    editor.map_times(shift.apply)
    return editor.serialize()
