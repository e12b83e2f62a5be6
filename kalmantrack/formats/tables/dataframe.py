"""Convert a user's table, from a DataFrame or a parsed file, to a `Track`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kalmantrack.arrays import Mask
from kalmantrack.errors import NotATrackError, ReadError
from kalmantrack.formats.limits import check_point_count
from kalmantrack.formats.speed_unit import infer_speed_unit
from kalmantrack.formats.tables.columns import MIN_REAL_DATE, ParsedColumn, parse_columns, validate_columns
from kalmantrack.formats.tables.dates import check_has_seconds
from kalmantrack.formats.tables.headers import Heading, describe_unknown_units, match_headings
from kalmantrack.formats.tables.ids import find_id_columns, infer_id_column, is_generic_id_label
from kalmantrack.formats.tables.numbers import detect_decimal_separator
from kalmantrack.formats.tables.time_column import choose_time_column
from kalmantrack.formats.validation import require_positions
from kalmantrack.track import Track, geometry
from kalmantrack.track.columns import ADDED_COLUMNS, RECORDED_COLUMNS, REQUIRED_COLUMNS, STANDARD_COLUMNS
from kalmantrack.track.dataframe import TIME_DTYPE, number_groups

NO_POSITION_COLUMNS = "a table without position columns; if it is a track, name them lat and lon"
INDEX_LABEL = "DatetimeIndex"  # under which a DataFrame's index competes with its time columns


class TableFile(NamedTuple):
    """What a reader found while it parsed a table. `row_noun` says what the table's index counts."""

    format: str
    row_noun: str
    decimal: str
    warnings: tuple[str, ...]


def read_dataframe(frame: pd.DataFrame, ids: tuple[str, ...] = ()) -> Track:
    """Read `frame` by the rules for a CSV file. The track keeps its index, and shares no memory with it."""
    level_names: list[Any] = [name for name in frame.index.names if name not in (None, *frame.columns)]
    levels = pd.DataFrame({name: frame.index.get_level_values(name) for name in level_names})
    _check_not_in_index(levels, (*ids, *find_id_columns(levels, ())))
    table = _add_geometry_positions(frame).reset_index(drop=True)
    if _has_track_layout(table):
        track = _read_track_layout(table, ids)
    elif isinstance(frame.index, pd.DatetimeIndex) and INDEX_LABEL not in frame.columns:
        track = read_table(table.assign(**{INDEX_LABEL: frame.index}), ids).drop_columns([INDEX_LABEL])
    else:
        track = read_table(table, ids)
    _check_not_in_index(levels, [_infer_track_id(track, {name: levels[name].array for name in levels})])
    return replace(track, row_labels=frame.index.copy())


def read_table(table: pd.DataFrame, ids: tuple[str, ...] = (), file: TableFile | None = None) -> Track:
    """Read a table. One from a `file` loses its non-data rows."""
    check_point_count(len(table))
    original_table = table
    is_own_output = table.columns.is_unique and {"lat", "lon", "raw_lat", "status"} <= set(table.columns)
    ids = find_id_columns(table, ids)
    if is_own_output:
        table = _remove_estimates(table)
    # Times and speeds are judged by their steps, so the tracks are parsed one after another.
    by_track = np.argsort(number_groups([table[name] for name in ids]), kind="stable") if ids else None
    if by_track is not None:
        table = table.iloc[by_track]

    headings, heading_warnings = _match_table_headings(table, ids, is_own_output)
    decimal = file.decimal if file else detect_decimal_separator(table.iloc[:100, headings["lat"].position])
    parsed = parse_columns(table, headings, decimal)
    parsed, cell_warnings = validate_columns(parsed, file.row_noun if file else "row")
    arrays: dict[Any, Any] = {name: column.values for name, column in parsed.items()}
    new_labels = _add_extra_columns(arrays, table, parsed)
    labels = list(table.columns)
    candidates = {
        label: arrays[new_labels[label]]
        for label in new_labels
        if label not in ids and labels.count(label) == 1
    }
    if (inferred_id := infer_id_column(candidates, [table[name] for name in ids], arrays)) is not None:
        return _warn_of_inferred_id(read_table(original_table, (*ids, inferred_id), file), inferred_id)

    warnings = [*(file.warnings if file else ()), *heading_warnings, *cell_warnings]
    if "time" in parsed:
        warnings += _check_times(parsed["time"], is_own_output)
    if "speed" in parsed and not parsed["speed"].has_unit and not is_own_output:
        warnings += _convert_speed(arrays, parsed["speed"].label)
    is_non_data = _mark_non_data_rows(parsed)
    arrays["lat"] = np.where(is_non_data, np.nan, arrays["lat"])
    if by_track is not None:
        file_order = np.argsort(by_track)
        arrays = {name: values[file_order] for name, values in arrays.items()}
        is_non_data = is_non_data[file_order]
    if file and is_non_data.any():
        arrays = {name: values[~is_non_data] for name, values in arrays.items()}
    track = Track.from_columns(
        arrays,
        ids=tuple(new_labels[name] for name in ids),
        warnings=tuple(warnings),
        format=file.format if file else None,
    )
    return require_positions(track)


def _check_not_in_index(levels: pd.DataFrame, ids: Iterable[Any]) -> None:
    """Raise ReadError if one of `ids` is among the index's `levels`, whose tracks would be merged."""
    for name in ids:
        if name in levels and levels[name].nunique() > 1:
            raise ReadError(f"the index {name!r} identifies several tracks; pass df.reset_index()")


def _infer_track_id(track: Track, candidates: Mapping[Any, Any]) -> Any | None:
    return infer_id_column(candidates, [track.get_column(name) for name in track.ids], vars(track.columns))


def _warn_of_inferred_id(track: Track, label: Any) -> Track:
    if is_generic_id_label(label):
        return track
    warning = f"column {label!r} identifies devices that recorded at the same time, so each is a track"
    return replace(track, warnings=(*track.warnings, warning))


def _check_times(time: ParsedColumn, is_own_output: bool) -> list[str]:
    """Raise ReadError if the times have lost their seconds. Return a warning if they have no dates."""
    if not is_own_output:
        check_has_seconds(time.values, time.label)
    if np.fmax.reduce(time.values, initial=np.datetime64("NaT", "us")) < MIN_REAL_DATE:
        return [f"column {time.label!r} holds no real dates, so the times count from 1970-01-01"]
    return []


def _add_geometry_positions(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a plain table with the active geometry before any other, and the position columns it lacks."""
    table = pd.DataFrame(frame)
    geometry_labels: list[Any] = [label for label, dtype in frame.dtypes.items() if dtype.name == "geometry"]
    if not geometry_labels:
        return table
    label = getattr(frame, "active_geometry_name", None) or geometry_labels[0]
    table.insert(list(table.columns).index(geometry_labels[0]), label, table.pop(label))
    headings = match_headings(map(str, table.columns))
    has_position_columns = "lat" in headings or "lon" in headings
    if not geometry.has_only_points(table[label].array):
        if has_position_columns:
            return table
        raise ReadError(f"the geometry {label!r} has shapes other than points; pass one point per row")
    lat, lon, z = geometry.extract_positions(table[label].array)
    if not has_position_columns:
        table = table.assign(lat=lat, lon=lon)
    return table if "ele" in headings else table.assign(ele=z)


def _has_track_layout(table: pd.DataFrame) -> bool:
    """Return whether `table` has the layout of `Track.points`, whose names, units and times are known."""
    starts_alike = tuple(table.columns[: len(REQUIRED_COLUMNS)]) == REQUIRED_COLUMNS
    if not (starts_alike and table.columns.is_unique and len(table) and table["time"].dtype == TIME_DTYPE):
        return False
    numeric_names = [
        name for name in table.columns if name in STANDARD_COLUMNS and name not in ("time", "status")
    ]
    return all(pd.api.types.is_numeric_dtype(table[name]) for name in numeric_names)


def _read_track_layout(table: pd.DataFrame, ids: tuple[str, ...]) -> Track:
    check_point_count(len(table))
    table = _remove_estimates(table)
    arrays: dict[Any, Any] = {
        name: cells.to_numpy(float, copy=True) if name in RECORDED_COLUMNS else cells.array.copy()
        for name, cells in table.drop(columns=["time", "segment"]).items()
    }
    arrays["time"] = table["time"].to_numpy("M8[us]", copy=True)
    arrays["segment"], _ = pd.factorize(table["segment"])
    track = require_positions(Track.from_columns(arrays, ids=find_id_columns(table, ids)))
    while True:
        candidates = {name: values for name, values in track.extra_columns.items() if name not in track.ids}
        if (label := _infer_track_id(track, candidates)) is None:
            return track
        track = _warn_of_inferred_id(replace(track, ids=(*track.ids, label)), label)


def _remove_estimates(table: pd.DataFrame) -> pd.DataFrame:
    """Return a smoothed table as a recording: its smoothed positions, and the other values as measured."""
    if "raw_lat" not in table:
        return table
    measured = {axis: table[axis].where(table["raw_lat"].notna()) for axis in ("lat", "lon")}
    measured |= {name: table[f"raw_{name}"] for name in ("speed", "course") if f"raw_{name}" in table}
    if "ele" in table and "raw_ele" in table:
        measured["ele"] = table["ele"].where(table["raw_ele"].notna())
    if "distance_m" in table and "raw_distance_m" not in table:
        # Only this column knows what was travelled in rows without a position, such as hidden ones.
        cumulative_m = pd.to_numeric(table["distance_m"], errors="coerce")
        if (cumulative_m.diff()[table["lat"].isna()] > 0).any():
            measured["raw_distance_m"] = cumulative_m
    if "segment" in table and "distance_m" in table:
        # Distance grows across a time gap, which the times will show again, but not across a declared pause.
        distance_m = pd.to_numeric(table["distance_m"], errors="coerce").groupby(table["segment"])
        follows_pause = ~(distance_m.min() > distance_m.max().shift())
        measured["segment"] = table["segment"].map(follows_pause.cumsum())
    return table.assign(**measured).drop(columns=list(ADDED_COLUMNS), errors="ignore")


def _match_table_headings(
    table: pd.DataFrame, ids: tuple[str, ...], is_own_output: bool
) -> tuple[dict[str, Heading], list[str]]:
    """Return the heading of each track column, and warnings about the choice."""
    labels = [str(label) for label in table.columns]
    headings = match_headings(labels)
    if "lat" not in headings and "lon" not in headings:
        raise NotATrackError(NO_POSITION_COLUMNS)
    for column, noun in (("lat", "latitude"), ("lon", "longitude")):
        if column not in headings:
            raise ReadError(f"no column for the {noun}; name it {column}, and give it in decimal degrees")
    headings = {column: heading for column, heading in headings.items() if heading.label not in ids}
    if is_own_output and "paused" in table:
        headings["paused"] = Heading(labels.index("paused"), "paused", "")
    headings, warnings = choose_time_column(table, headings)
    return headings, [*warnings, *describe_unknown_units(labels, headings)]


def _convert_speed(arrays: dict[str, Any], label: str) -> list[str]:
    """Convert a speed without a stated unit to m/s in place. Return a warning if it was in another unit."""
    unit_mps = infer_speed_unit(arrays)
    if unit_mps is None:
        raise ReadError(
            f"column {label!r} is too fast for the positions to be in m/s; "
            "add its unit to the heading, as in speed (mph) or speed (knots)"
        )
    if unit_mps == 1:
        return []
    arrays["speed"] = arrays["speed"] * unit_mps
    return [f"column {label!r} matches the positions in km/h, so it is read in that unit"]


def _mark_non_data_rows(parsed: dict[str, ParsedColumn]) -> Mask:
    """Mark footers, totals and garbage, which have something else in place of the time or the position."""
    lat, lon = parsed["lat"], parsed["lon"]
    if "time" not in parsed:
        return lat.is_invalid & lon.is_invalid
    time = parsed["time"]
    return time.is_invalid | (np.isnat(time.values) & (lat.is_invalid | lon.is_invalid))


def _add_extra_columns(
    arrays: dict[Any, Any], table: pd.DataFrame, parsed: dict[str, ParsedColumn]
) -> dict[Any, Any]:
    """Add the unparsed columns to `arrays`. Return their new labels, which are prefixed if taken."""
    used_positions = {position for column in parsed.values() for position in column.positions}
    new_labels = {}
    for position, label in enumerate(table.columns):
        if position in used_positions:
            continue
        new_label = label
        while new_label in STANDARD_COLUMNS or new_label in arrays:
            new_label = f"input_{new_label}"
        arrays[new_label] = table.iloc[:, position].array.copy()
        new_labels[label] = new_label
    return new_labels
