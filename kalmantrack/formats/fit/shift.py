"""Shift every timestamp of a FIT file, and keep every other field."""

import numpy as np

from kalmantrack.arrays import Floats
from kalmantrack.formats.fit.document import FitDocument
from kalmantrack.formats.fit.encode import FIT_EPOCH, to_timestamps
from kalmantrack.formats.fit.index import NO_TIMESTAMP, TIMESTAMP_FIELD_NUMBER
from kalmantrack.formats.fit.profile import get_field_names, get_time_field_numbers
from kalmantrack.formats.fit.read import MIN_ABSOLUTE_TIMESTAMP
from kalmantrack.formats.fit.repack import (
    UINT32_BASE_TYPE,
    Field,
    MessageGroup,
    encode_groups,
    group_messages,
)
from kalmantrack.track.time_shift import TimeShift


def shift_fit(document: FitDocument, shift: TimeShift) -> bytes:
    messages = document.messages
    sort_key = np.arange(len(messages), dtype=float)
    encoded_subfiles = []
    for subfile in (salvage.subfile for salvage in document.salvages):
        groups = group_messages(messages, messages.is_in_subfile(subfile), sort_key)
        for group in groups:
            for field in group.fields:
                if field.size == 4 and not field.is_developer:
                    _shift_field(group, field, shift)
        if groups:
            header = messages.data[subfile.start : subfile.body]
            encoded_subfiles.append(encode_groups(groups, header))
    return b"".join(encoded_subfiles)


def _shift_field(group: MessageGroup, field: Field, shift: TimeShift) -> None:
    """Shift `field` if it is a time: by the profile or, if that does not list it, by all its values."""
    is_time = field.number == TIMESTAMP_FIELD_NUMBER or field.number in get_time_field_numbers(group.kind)
    if not is_time and (field.number in get_field_names(group.kind) or field.type != UINT32_BASE_TYPE):
        return
    stored = group.get_bytes(field).view(">u4" if group.is_big_endian else "<u4")[:, 0]
    has_value = stored != NO_TIMESTAMP
    time_s = stored[has_value].astype(float)
    stated_s = time_s[time_s > 0]
    if is_time or ((stated_s >= MIN_ABSOLUTE_TIMESTAMP) & shift.is_near(to_timestamps(stated_s))).all():
        is_shifted = is_time | (time_s > 0)
        stored[has_value] = np.where(is_shifted, _shift_seconds(time_s, shift), time_s)


def _shift_seconds(time_s: Floats, shift: TimeShift) -> Floats:
    # A value below MIN_ABSOLUTE_TIMESTAMP is no date, but counts from when the device was switched on.
    zero, first_date, last = to_timestamps(np.array([0, MIN_ABSOLUTE_TIMESTAMP, NO_TIMESTAMP - 1]))
    has_dates = shift.start >= first_date
    is_kept = has_dates & (time_s < MIN_ABSOLUTE_TIMESTAMP)
    times = to_timestamps(np.where(is_kept, np.nan, time_s))
    shifted = shift.apply(times, "FIT", (first_date if has_dates else zero, last))
    return np.where(is_kept, time_s, (shifted - FIT_EPOCH) / np.timedelta64(1, "s"))
