"""Edit a track's source document and read the result, so that no writer can see what was removed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kalmantrack.formats.document import Omissions, SourceDocument
from kalmantrack.track import Track
from kalmantrack.track.selection import JoinedPart, KeptTotals, RowSelection
from kalmantrack.track.totals import Totals
lazy from kalmantrack.formats.fit.join import join_fit
lazy from kalmantrack.formats.fit.read import read_fit
lazy from kalmantrack.formats.fit.select import select_fit
lazy from kalmantrack.formats.fit.shift import shift_fit
lazy from kalmantrack.formats.gpx.join import join_gpx
lazy from kalmantrack.formats.gpx.read import read_gpx
lazy from kalmantrack.formats.gpx.select import select_gpx
lazy from kalmantrack.formats.tcx.join import join_tcx
lazy from kalmantrack.formats.tcx.read import read_tcx
lazy from kalmantrack.formats.tcx.select import select_tcx
lazy from kalmantrack.formats.xml.parse import Document
lazy from kalmantrack.formats.xml.shift import shift_xml
lazy from kalmantrack.track.time_shift import TimeShift


def select_document(
    track: Track, selection: RowSelection, kept_totals: KeptTotals, totals: Totals
) -> tuple[Track, Omissions]:
    """Return the track that the document holds after `selection`, and what else it had to lose."""
    document = _finish_document(track, totals)
    if track.format == "fit":
        data, omissions = select_fit(document, selection, kept_totals)
        # Records that have lost their positions might otherwise merge into one row.
        kept_rows = document.record_row[selection.is_kept[document.record_row]]
        return read_fit(data, np.cumsum(selection.is_kept)[kept_rows] - 1), omissions
    select = select_gpx if track.format == "gpx" else select_tcx
    data, omissions = select(document, selection, kept_totals)
    edited = _read_xml(data, track.format)
    # The remaining rows may be too few to show the unit.
    edited_document: Any = edited.document
    return replace(
        edited, document=replace(edited_document, speed_unit_mps=document.speed_unit_mps)
    ), omissions


def shift_document(track: Track, shift: TimeShift, totals: Totals) -> object:
    """Return the track's document with every timestamp shifted."""
    document = _finish_document(track, totals)
    if track.format == "fit":
        return read_fit(shift_fit(document, shift), document.record_row).document
    return _read_xml(shift_xml(document, shift), track.format).document


def join_documents(parts: Sequence[JoinedPart], totals: Sequence[Totals]) -> Track | None:
    """Return the track of one document with all `parts`, or None unless they have one editable format."""
    format = parts[0].track.format
    if not all(part.track.format == format and part.track.document is not None for part in parts):
        return None
    documents = [
        _finish_document(part.track, part_totals, writes_edits=True)
        for part, part_totals in zip(parts, totals, strict=True)
    ]
    if format == "fit":
        return read_fit(join_fit(documents, parts))
    data = join_gpx(documents, parts) if format == "gpx" else join_tcx(documents, parts)
    return None if data is None else _read_xml(data, format)


def _finish_document(track: Track, totals: Totals, *, writes_edits: bool = False) -> Any:
    """Return the document without garbage and with its summaries.

    With `writes_edits`, it also has any positions that the user changed in the track.
    """
    document: Any = track.document
    assert isinstance(track.document, SourceDocument)
    document.check_rows(track.columns)
    has_edits = writes_edits and not np.isnan(document.find_changes(track.columns)).all()
    if track.format != "fit":
        if not has_edits:
            return document
        # Without its circles, the track keeps its hidden points.
        return _read_xml(document.edit(replace(track, hidden_circles=()), totals), track.format).document
    lacks_session = writes_edits and not document.messages.is_kind("session").any()
    if not (document.is_unfinished or lacks_session or has_edits):
        return document
    source = track if writes_edits else replace(track, columns=document.recorded)
    return read_fit(document.edit(source, totals, adds_summaries=lacks_session), document.record_row).document


def _read_xml(data: bytes, format: str | None) -> Track:
    """Read an editor's output, which is well-formed UTF-8 already."""
    document = Document(data, root_name="")
    return read_gpx(document) if format == "gpx" else read_tcx(document)
