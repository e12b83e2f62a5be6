"""The parts of editing that GPX and TCX share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from kalmantrack.formats.document import SourceDocument
from kalmantrack.formats.xml.editor import Editor
from kalmantrack.formats.xml.points import Layout, Points
from kalmantrack.track import Track
from kalmantrack.track.totals import Totals

# An index is about as large as its document. Above this size, scanning again is better than holding it.
MAX_INDEXED_BYTES = 2**25


@dataclass(frozen=True, eq=False, kw_only=True)
class XmlDocument(SourceDocument):
    """A well-formed document in UTF-8.

    Attributes:
        speed_unit_mps: The unit of the points' speeds, or NaN if that is unclear.
        unused_indexes: The reader's index, which the first edit consumes. Later ones scan `data` again.
    """

    data: bytes
    layout: Layout
    speed_unit_mps: float
    unused_indexes: list[Points]

    def __post_init__(self) -> None:
        if len(self.data) > MAX_INDEXED_BYTES:
            self.unused_indexes.clear()

    @abstractmethod
    def write_changes(self, editor: Editor, track: Track, totals: Totals) -> None:
        """Write the positions of `track`, and the changes in `totals`."""

    def edit(self, track: Track, totals: Totals) -> bytes:
        editor = self.open_editor()
        self.write_changes(editor, track, totals)
        return editor.serialize()

    def open_editor(self) -> Editor:
        try:
            return Editor(self.unused_indexes.pop())
        except IndexError:
            return Editor(Points(self.data, self.layout))

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the index, whose tree cannot be pickled."""
        return {**self.__dict__, "unused_indexes": []}
