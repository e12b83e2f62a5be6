"""Serialize a track in any output format, with notes on what that format could not hold."""

from typing import NamedTuple

from kalmantrack.errors import WriteError
from kalmantrack.formats.document import SourceDocument
from kalmantrack.formats.registry import FORMATS
from kalmantrack.track import Track
from kalmantrack.track.totals import Totals, TotalsPolicy
from kalmantrack.units import format_count, join_words


class Rendering(NamedTuple):
    data: bytes
    notes: tuple[str, ...]


def serialize_track(track: Track, format: str, totals: Totals) -> Rendering:
    """Edit the track's source document if that has this `format`, and otherwise generate a new file."""
    notes = list(track.notes)
    if isinstance(track.document, SourceDocument) and track.format == format:
        data = track.document.edit(track, totals)
        if note := totals.describe_repair():
            notes.append(note)
        if format == "gpx" and track.hidden_circles and (count := int((~track.columns.has_fix).sum())):
            notes.append(
                f"GPX cannot hold the {format_count(count, 'sample')} without a position; CSV keeps them"
            )
        return Rendering(data, tuple(notes))

    title, write = FORMATS[format].title, FORMATS[format].write
    if write is None:
        raise WriteError(f"{title} output is an edit of a {title} input, which this is not; write GPX or CSV")
    data, dropped = write(track)
    if dropped:
        input_title = FORMATS[track.format or "csv"].title
        notes.append(f"{title} cannot hold the input's {', '.join(dropped)}; {input_title} output keeps them")
    if totals.policy is TotalsPolicy.RECOMPUTE:
        titles = join_words([other.title for other in FORMATS.values() if other.is_editable], "or")
        notes.append(
            f"recomputing totals changes nothing here; it applies to a {titles} input in its own format"
        )
    return Rendering(data, tuple(notes))
