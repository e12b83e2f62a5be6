"""A change of clock, as a function of a timestamp's value, so that it applies alike to every field."""

from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import Mask, Timestamps
from kalmantrack.errors import OptionError
from kalmantrack.track.timestamps import MIN_SET_CLOCK, ROLLOVER_S

ROLLOVER = np.timedelta64(int(ROLLOVER_S), "s")
MAX_SET_CLOCK = np.datetime64("2100-01-01")  # later times are the maximum of some type
MARGIN = np.timedelta64(30, "D")  # within which a file's other timestamps belong to its recording
ISO_RANGE = np.datetime64("0001-01-01", "s"), np.datetime64("9999-12-31T23:59:59")


class TimeShift(NamedTuple):
    """A shift of one recording.

    Attributes:
        offset: What is added to each timestamp.
        start, end: The range of the recording's valid timestamps before the shift, without rollovers.
        merges_rollovers: First move the timestamps of other periods of 1,024 weeks into that range.
    """

    offset: np.timedelta64
    start: np.datetime64
    end: np.datetime64
    merges_rollovers: bool

    def apply(
        self,
        times: Timestamps,
        format_title: str = "ISO 8601",
        limits: tuple[np.datetime64, np.datetime64] = ISO_RANGE,
    ) -> Timestamps:
        """Return the shifted `times`, with sentinels unchanged. Raise OptionError if one leaves `limits`."""
        merged = times
        if self.merges_rollovers:
            middle = self.start + (self.end - self.start) // 2
            period_count = np.nan_to_num(np.rint((times - middle) / ROLLOVER)).astype(np.int64)
            candidates = times - period_count * ROLLOVER
            merged = np.where(self.is_near(candidates) & ~self.is_near(times), candidates, times)
        is_shifted = self.is_near(merged)
        if self.start >= MIN_SET_CLOCK:  # otherwise a set time is from another clock, which was right
            is_shifted |= (times >= MIN_SET_CLOCK) & (times < MAX_SET_CLOCK)
        shifted: Timestamps = np.where(is_shifted, merged + self.offset, times)
        is_out_of_range = is_shifted & ((shifted < limits[0]) | (shifted > limits[1]))
        if is_out_of_range.any():
            date, first, last = (
                np.datetime_as_string(time, "D") for time in (shifted[is_out_of_range][0], *limits)
            )
            raise OptionError(
                f"the time shift moves a timestamp to {date}, but {format_title} holds only "
                f"{first} to {last}; check its sign and size"
            )
        return shifted

    def is_near(self, times: Timestamps) -> Mask:
        """Mark the `times` that belong to the recording."""
        is_near: Mask = (times >= self.start - MARGIN) & (times <= self.end + MARGIN)
        return is_near
