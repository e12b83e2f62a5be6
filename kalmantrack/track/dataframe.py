"""Conversion between a track's arrays and pandas. Import this module lazily, since pandas loads slowly."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kalmantrack.arrays import Floats, Ints, Timestamps
from kalmantrack.errors import ReadError
from kalmantrack.track import geometry
from kalmantrack.track.columns import RECORDED_COLUMNS, STANDARD_COLUMNS, STATUS_NAMES, SmoothedColumns
from kalmantrack.track.track import Track

TIME_DTYPE = pd.DatetimeTZDtype("us", "UTC")
STATUS_DTYPE = pd.CategoricalDtype(list(STATUS_NAMES))


def build_dataframe(track: Track) -> pd.DataFrame:
    """Return the track's table. It shares no memory with the track, so the user may edit it."""
    arrays = {name: track.get_column(name).copy() for name in track.column_names}
    if "time" in arrays:
        arrays["time"] = pd.array(arrays["time"], dtype=TIME_DTYPE)
    if "status" in arrays and "status" not in track.extra_columns:
        arrays["status"] = pd.Categorical.from_codes(arrays["status"], dtype=STATUS_DTYPE)
    index = None if track.row_labels is None else track.row_labels.copy()
    table = pd.DataFrame(arrays, index=index, copy=False)
    geometry_label = geometry.find_geometry_label(track.extra_columns)
    return table if geometry_label is None else geometry.to_geodataframe(table, geometry_label)


def replace_columns[AnyTrack: Track](track: AnyTrack, points: pd.DataFrame) -> AnyTrack:
    """Return `track` with the rows and columns of `points`, a table that `build_dataframe` returned."""
    is_smoothed = isinstance(track.columns, SmoothedColumns)
    standard_names = STANDARD_COLUMNS if is_smoothed else RECORDED_COLUMNS
    arrays: dict[Any, Any] = {name: _extract_column(points, name) for name in standard_names}
    for name in ("lat", "lon"):
        if is_smoothed and f"raw_{name}" not in points:  # or dropping it would mark every fix as missing
            arrays[f"raw_{name}"] = arrays[name]
    columns = type(track.columns)(**arrays)
    extra_columns = {name: series.array.copy() for name, series in points.items() if name not in arrays}
    return replace(
        track,
        columns=columns,
        column_names=tuple(points.columns),
        extra_columns=geometry.move_points(extra_columns, columns),
        row_labels=points.index.copy(),
        ids=tuple(name for name in track.ids if name in points),
    )


def number_groups(key_columns: Sequence[Any]) -> Ints:
    """Number each row by its combination of keys, in order of first appearance. Stray spaces are ignored."""
    group: Ints = np.zeros(len(key_columns[0]), dtype=np.int64)
    for keys in key_columns:
        codes, unique_keys = pd.factorize(keys, use_na_sentinel=False)
        if not pd.api.types.is_numeric_dtype(unique_keys.dtype):
            stripped_keys = np.fromiter(map(_strip_spaces, unique_keys.tolist()), object, len(unique_keys))
            codes = pd.factorize(stripped_keys, use_na_sentinel=False)[0][codes]
        group = pd.factorize(group * len(unique_keys) + codes)[0]
    return group


def join_values(columns: Sequence[Any]) -> list[str]:
    """Return each row's non-missing values as one space-separated string."""
    rows = pd.DataFrame(dict(enumerate(columns))).to_numpy(object)
    return [_strip_spaces(" ".join(str(value) for value in row if not pd.isna(value))) or "" for row in rows]


def factorize_as_text(values: Any) -> tuple[Ints, list[str]]:
    """Return an extra column as codes into its unique values as text. A missing value has code -1."""
    series = pd.Series(values)
    if series.dtype == object:  # its values may be unhashable
        series = series.astype(str).where(series.notna())
    codes, unique_values = pd.factorize(series)
    return codes.astype(np.int64), [str(value) for value in unique_values.tolist()]


def _strip_spaces(key: Any) -> Any:
    """Return a text with single spaces between its words and no others, or None if it is blank."""
    if isinstance(key, str):
        return " ".join(key.split()) or None
    return key


def _extract_column(points: pd.DataFrame, name: str) -> Floats | Ints | Timestamps:
    series = points[name] if name in points else pd.Series(np.nan, index=points.index)
    try:
        match name:
            case "time":
                return pd.to_datetime(series, utc=True).to_numpy("M8[us]", copy=True)
            case "segment":
                return series.ffill().bfill().fillna(0).to_numpy(np.int64, copy=True)
            case "status":
                return pd.Index(STATUS_NAMES).get_indexer(pd.Index(series))
            case _:
                return series.to_numpy(float, copy=True, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ReadError(
            f"points[{name!r}] has values of the wrong type ({series.dtype}); put them in a new column"
        ) from error
