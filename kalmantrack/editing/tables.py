"""Edit the columns of a table that kalmantrack does not interpret. It needs pandas, so import it lazily."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kalmantrack.arrays import Floats, drop_nan
from kalmantrack.track import Columns, Track, geometry
from kalmantrack.track.dataframe import factorize_as_text
from kalmantrack.track.selection import COORDINATE_TEXT, RowSelection
from kalmantrack.track.time_shift import TimeShift

ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)? ?(?:Z|UTC|[+-]\d\d:?\d\d)?")
ISO_SECONDS_LENGTH = len("2024-05-31T14:30:00")
DATE_OR_TIME = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})?[T ]?(\d\d?:\d\d(:\d\d(\.\d+)?)?)?")
# Words that may end in a short number, such as "lap 12", or a code as short as "3D".
PLAIN_TEXT = re.compile(r"\w{0,3}|(?:[^\W\d]|[ .,'/()!?#-])*+\d{0,4}")
# These names suggest a position, or a direction or offset from which one follows, whatever the values.
SPATIAL_NAME = re.compile(
    r"(?i)(?<![a-z])(lat|lon|long|lng|d?x|d?y|h3|cog|geo)(?![a-z])"
    r"|latitude|longitude|east|north|utm|mgrs|geohash|wkt|polyline|address|street|heading|bearing|course|azimuth"
)
LARGE_MEASUREMENT_NAME = re.compile(r"(?i)time|epoch|date|pressure|volt|odometer|energy|steps|^distance")
MAX_MEASUREMENT = 10_000  # a larger number may be a projected coordinate, or degrees as an integer
COORDINATE_MARGIN_DEG = 0.1


def drop_unsafe_columns(track: Track, selection: RowSelection) -> tuple[Track, list[str]]:
    """Return `track` with only the extra columns that are known to hold no position, and name the others."""
    safe: dict[Any, Any] = {}
    for name, values in track.extra_columns.items():
        if name == geometry.find_geometry_label(track.extra_columns) and geometry.has_only_points(values):
            safe |= geometry.move_points({name: values}, track.columns)
        elif name in track.ids:
            safe[name] = _replace_coordinate_ids(values)
        elif _is_position_free(str(name), values[selection.is_kept], selection.recorded):
            safe[name] = values
    unsafe_names = [name for name in track.extra_columns if name not in safe]
    track = replace(track.drop_columns(unsafe_names), extra_columns=safe)
    return track, [f"the column {name!r}" for name in unsafe_names]


def shift_other_times(track: Track, shift: TimeShift) -> Track:
    """Shift the index and each extra column that holds datetimes, or ISO 8601 texts."""
    extra_columns = {name: _shift_column(values, shift) for name, values in track.extra_columns.items()}
    row_labels = track.row_labels
    if isinstance(row_labels, pd.DatetimeIndex):
        row_labels = pd.DatetimeIndex(_shift_column(row_labels.array, shift), name=row_labels.name)
    return replace(track, extra_columns=extra_columns, row_labels=row_labels)


def concatenate_extra_columns(tracks: Sequence[Track]) -> dict[Any, Any]:
    """Return the extra columns of all `tracks`, with missing values in the rows of those that lack one."""
    frames = [
        pd.DataFrame(dict(track.extra_columns), index=pd.RangeIndex(len(track.columns))) for track in tracks
    ]
    return {name: series.array for name, series in pd.concat(frames, ignore_index=True).items()}


def _is_position_free(name: str, values: Any, recorded: Columns) -> bool:
    series = pd.Series(values).dropna()
    if series.dtype.kind in "bMm" or series.empty:
        return True
    if series.dtype.kind in "iuf":
        return _are_numbers_position_free(name, series.to_numpy(float), recorded)
    codes, texts = factorize_as_text(series)
    numbers = pd.to_numeric(pd.Series(texts).str.replace(",", "."), errors="coerce").to_numpy(float)
    words = [text.strip() for text, number in zip(texts, numbers, strict=True) if np.isnan(number)]
    if not _are_numbers_position_free(name, drop_nan(numbers[codes]), recorded):
        return False
    if all(ISO_TIME.fullmatch(word) or DATE_OR_TIME.fullmatch(word) for word in words):
        return True
    return not SPATIAL_NAME.search(name) and all(map(PLAIN_TEXT.fullmatch, words))


def _are_numbers_position_free(name: str, numbers: Floats, recorded: Columns) -> bool:
    is_row_counter = len(numbers) > 1 and 2 * np.count_nonzero(np.diff(numbers) == 1) >= len(numbers)
    numbers = np.abs(numbers[numbers != 0])
    if is_row_counter or not len(numbers):
        return True
    if SPATIAL_NAME.search(name):
        return False
    if numbers.max() >= MAX_MEASUREMENT:
        return bool(LARGE_MEASUREMENT_NAME.search(name))
    if (numbers == numbers.round(2)).all() and numbers.max() <= 360:  # as degrees, a kilometre wide
        return True
    degrees_and_minutes = numbers // 100 + numbers % 100 / 60
    for degrees in (numbers, np.degrees(numbers), degrees_and_minutes):
        for axis in (np.abs(recorded.lat), np.abs(recorded.lon)):
            low, high = np.nanmin(axis) - COORDINATE_MARGIN_DEG, np.nanmax(axis) + COORDINATE_MARGIN_DEG
            if np.mean((degrees > low) & (degrees < high)) > 0.5:
                return False
    return True


def _replace_coordinate_ids(values: Any) -> Any:
    """Return an id column, or numbers in its place if it holds coordinates, as a placemark's name may."""
    codes, texts = factorize_as_text(values)
    return pd.array(codes + 1) if any(map(COORDINATE_TEXT.search, texts)) else values


def _shift_column(values: Any, shift: TimeShift) -> Any:
    series = pd.Series(values)
    if series.dtype.kind == "M":
        times = pd.to_datetime(series, utc=True).to_numpy("M8[us]")
        return (series + (shift.apply(times) - times)).array
    if series.dtype.kind != "O" or series.dtype.name == "geometry":
        return values
    codes, texts = factorize_as_text(values)
    if not texts or not all(map(ISO_TIME.fullmatch, texts)):
        return values
    # Each text keeps its separator, fraction and zone.
    heads = pd.Series([text[:ISO_SECONDS_LENGTH].replace(" ", "T") for text in texts])
    times = pd.to_datetime(heads, format="ISO8601", errors="coerce").to_numpy("M8[us]")
    shifted = [
        text if head == "NaT" else head.replace("T", text[10]) + text[ISO_SECONDS_LENGTH:]
        for text, head in zip(texts, np.datetime_as_string(shift.apply(times), "s").tolist(), strict=True)
    ]
    return pd.array(shifted, dtype="str").take(codes, allow_fill=True)
