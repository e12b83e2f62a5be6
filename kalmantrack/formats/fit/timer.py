"""The device's timer. Its events are matched to records by time, since some files store them all first."""

import numpy as np
from numpy.typing import ArrayLike

from kalmantrack.arrays import Floats, Mask, fill_nan, find_runs
from kalmantrack.formats.fit.encode import encode_messages
from kalmantrack.formats.fit.messages import Messages

TIMER_EVENT = 0
# Values of event_type.
START, STOP, STOP_ALL, STOP_DISABLE, STOP_DISABLE_ALL = TIMER_EVENT_TYPES = (0, 1, 4, 8, 9)


def read_timer_events(messages: Messages) -> tuple[Floats, Mask]:
    """Return the times of the timer's starts and stops in order, and which of them are starts."""
    events = messages.select_kind("event")
    time_s = events.read_timestamps()
    event_type = events.read_values("event_type")
    is_start_or_stop = (event_type[:, None] == TIMER_EVENT_TYPES).any(axis=1)
    rows = np.flatnonzero((events.read_values("event") == TIMER_EVENT) & is_start_or_stop & ~np.isnan(time_s))
    rows = rows[np.argsort(time_s[rows], kind="stable")]
    return time_s[rows], event_type[rows] == START


def mark_timer_events(messages: Messages) -> Mask:
    is_timer_event = messages.is_kind("event")
    is_timer_event[messages.is_kind("event")] = (
        messages.select_kind("event").read_values("event") == TIMER_EVENT
    )
    return is_timer_event


def mark_final_stops(messages: Messages, before_s: float) -> Mask:
    """Mark the stops before `before_s` that no start follows.

    The records after such a stop count, so an edit that adds a later start has to drop it.
    """
    event_time_s, is_start = read_timer_events(messages)
    time_s = messages.read_timestamps()
    is_final: Mask = (time_s > event_time_s[is_start].max(initial=-np.inf)) & (time_s < before_s)
    return is_final & mark_timer_events(messages)


def encode_timer_event(time_s: ArrayLike, event_type: ArrayLike) -> bytes:
    return encode_messages("event", {"timestamp": time_s, "event": TIMER_EVENT, "event_type": event_type})


def is_started_by(messages: Messages, time_s: float) -> bool:
    """Return whether the first timer event is a start that is not after `time_s`."""
    event_time_s, is_start = read_timer_events(messages)
    return bool(len(is_start) and is_start[0] and not event_time_s[0] > time_s)


def is_stopped_after(messages: Messages, time_s: float) -> bool:
    """Return whether the last timer event is a stop that is not before `time_s`."""
    event_time_s, is_start = read_timer_events(messages)
    return bool(len(is_start) and not is_start[-1] and not event_time_s[-1] < time_s)


def read_pauses(messages: Messages) -> tuple[Floats, Floats]:
    """Return when the timer was stopped, and when it was restarted. A final stop is not a pause."""
    time_s, is_start = read_timer_events(messages)
    stops, restarts = find_runs(~is_start)
    is_restarted = restarts < len(time_s)
    return time_s[stops[is_restarted]], time_s[restarts[is_restarted]]


def read_start_times(summaries: Messages) -> Floats:
    """Return the start of each lap or session. Without a start_time, it is the end of the previous one."""
    previous_end_s = np.r_[0, summaries.read_timestamps()][:-1]
    return fill_nan(summaries.read_values("start_time"), previous_end_s)
