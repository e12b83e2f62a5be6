"""Write FIT by overwriting fields in a copy of the file that was read, which keeps every other byte."""

from dataclasses import dataclass

import numpy as np

from kalmantrack.arrays import Bytes, Floats, Ints, has_values
from kalmantrack.formats.document import SourceDocument
from kalmantrack.formats.fit import auxiliary
from kalmantrack.formats.fit.encode import encode_file
from kalmantrack.formats.fit.index import (
    DEFINITION,
    FIELD_COUNT_OFFSET,
    FIELD_DEFINITION_BYTES,
    FIELDS_OFFSET,
    START,
    index_subfiles,
)
from kalmantrack.formats.fit.messages import Messages, encode_values
from kalmantrack.formats.fit.profile import get_field_specs
from kalmantrack.formats.fit.salvage import Salvage
from kalmantrack.track import Track
from kalmantrack.track.totals import Totals
lazy from kalmantrack.formats.fit.summaries import encode_closing_messages, update_summaries


@dataclass(frozen=True, eq=False, kw_only=True)
class FitDocument(SourceDocument):
    """A FIT file with its index.

    Attributes:
        messages: The valid messages of all subfiles.
        salvages: What is kept of each subfile.
        record_row: Each record's row in the track.
        time_s: Each row's FIT time without outliers, by which laps are matched.
    """

    messages: Messages
    salvages: list[Salvage]
    record_row: Ints
    time_s: Floats

    def edit(self, track: Track, totals: Totals, *, adds_summaries: bool = False) -> bytes:
        """With `adds_summaries`, a file that is not damaged gets any missing closing messages too."""
        output = self.messages.copy_data()
        records, row = self.messages.select_kind("record"), self.record_row
        changes = self.find_changes(track.columns)
        records.write_values(output, "position_lat", changes.lat[row])
        records.write_values(output, "position_long", changes.lon[row])
        records.write_values(output, "altitude", changes.ele[row])
        added_elevation_m = np.where(np.isnan(self.recorded.ele), changes.ele, np.nan)[row]
        records.write_values(output, "altitude", added_elevation_m, fill_empty=True)
        if totals.has_changes:
            auxiliary.write_motion(
                output, records, totals.compute_speeds()[row], totals.compute_distances()[row]
            )
            auxiliary.write_gps_metadata(output, self.messages, self.time_s, changes)
        update_summaries(output, self.messages, self.time_s, totals, self.is_unfinished)

        data = b"".join(
            self._encode_subfile(
                output, salvage, totals, (adds_summaries or bool(salvage.warnings)) and not track.is_planned
            )
            for salvage in self.salvages
        )
        field_size = records.locate_field("altitude").size + records.locate_field("enhanced_altitude").size
        return _insert_altitude_fields(data, np.where(field_size == 0, added_elevation_m, np.nan))

    def _encode_subfile(self, output: Bytes, salvage: Salvage, totals: Totals, needs_closing: bool) -> bytes:
        """Return one subfile of `output`, without its garbage and with any missing closing messages."""
        subfile, data = salvage.subfile, self.messages.data
        edges = [subfile.body, *salvage.garbage_ranges.ravel().tolist(), subfile.end]
        body = b"".join(
            output[start:end].tobytes() for start, end in zip(edges[::2], edges[1::2], strict=True)
        )
        if needs_closing:
            rows = np.unique(self.record_row[self.messages.select_kind("record").is_in_subfile(subfile)])
            if len(rows):
                body += encode_closing_messages(
                    Messages(data, subfile.message_index), rows, self.time_s, totals
                )
        return encode_file(body, data[subfile.start : subfile.body]) if body else b""


def _insert_altitude_fields(data: bytes, elevation_m: Floats) -> bytes:
    """Add an altitude field to the records that lack one. `elevation_m` is NaN for all other records."""
    if not has_values(elevation_m):
        return data
    spec = get_field_specs("record")["enhanced_altitude"]
    encoded_subfiles = []
    for subfile in index_subfiles(data):
        records = Messages(data, subfile.message_index).select_kind("record")
        subfile_elevation_m, elevation_m = elevation_m[: len(records)], elevation_m[len(records) :]
        index = records.index.astype(np.int64)
        definitions = np.unique(index[~np.isnan(subfile_elevation_m), DEFINITION])
        is_extended = np.isin(index[:, DEFINITION], definitions)
        values = encode_values(subfile_elevation_m[is_extended], spec, records.is_big_endian()[is_extended])
        size = values.shape[1]

        # The new field goes first, in each definition and in each of its messages.
        output = records.copy_data()
        output[definitions + FIELD_COUNT_OFFSET] += 1
        offsets = np.r_[
            np.repeat(definitions + FIELDS_OFFSET, FIELD_DEFINITION_BYTES),
            np.repeat(index[is_extended, START] + 1, size),
        ]
        inserted = np.r_[np.tile([spec.number, size, spec.base_type], len(definitions)), values.ravel()]
        body = np.insert(output[subfile.body : subfile.end], offsets - subfile.body, inserted)
        encoded_subfiles.append(encode_file(body.tobytes(), data[subfile.start : subfile.body]))
    return b"".join(encoded_subfiles)
