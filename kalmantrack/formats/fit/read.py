"""Read a FIT file."""

from dataclasses import replace

import numpy as np

from kalmantrack.arrays import Floats, Ints, drop_nan, find_neighbors, has_values
from kalmantrack.errors import NotATrackError, ReadError
from kalmantrack.formats.fit import auxiliary
from kalmantrack.formats.fit.document import FitDocument
from kalmantrack.formats.fit.encode import to_timestamps
from kalmantrack.formats.fit.index import CRC_BYTES, Subfile, index_subfiles, is_chained
from kalmantrack.formats.fit.messages import Messages
from kalmantrack.formats.fit.metadata import read_attributes, read_course_points
from kalmantrack.formats.fit.salvage import salvage_subfile
from kalmantrack.formats.fit.timer import read_pauses, read_start_times
from kalmantrack.track import Track
from kalmantrack.track.timestamps import compute_elapsed_time
from kalmantrack.track.track import Pauses

RECORD_FIELDS = {
    "lat": "position_lat",
    "lon": "position_long",
    "ele": "altitude",
    "speed": "speed",
    "hacc": "gps_accuracy",
    "heart_rate": "heart_rate",
    "cadence": "cadence",
    "power": "power",
    "temperature": "temperature",
    "raw_distance_m": "distance",
}
ACTIVITY_FILE_TYPE = 4
COURSE_FILE_TYPE = 6
MIN_MANUFACTURER_FILE_TYPE = 0xF7
FILE_ID_SEARCH_BYTES = 2048  # file_id is the first message
MIN_ABSOLUTE_TIMESTAMP = 0x10000000  # a smaller one counts from when the device was switched on


def read_fit(data: bytes, record_row: Ints | None = None) -> Track:
    """Read `data`. An edit passes each record's row as `record_row`, so that the rows stay as they were."""
    file_type = _read_file_type(data)
    # A manufacturer's own file type may hold anything, and a chain may have an activity after its first file.
    may_be_activity = (
        file_type in (ACTIVITY_FILE_TYPE, COURSE_FILE_TYPE) or file_type >= MIN_MANUFACTURER_FILE_TYPE
    )
    if not may_be_activity and not is_chained(data):
        raise NotATrackError("a FIT file that is not an activity, such as settings, a workout or sleep")
    subfiles = index_subfiles(data)
    salvages = [salvage_subfile(data, subfile) for subfile in subfiles]
    messages = Messages(data, np.concatenate([salvage.subfile.message_index for salvage in salvages]))
    arrays, time_s, record_row = _read_rows(messages, record_row)
    if not all(subfile.is_finished for subfile in subfiles) and not has_values(arrays["lat"]):
        raise ReadError(
            f"damaged or cut short at byte {subfiles[-1].end:,}, before any position; copy it again"
        )

    warnings = [warning for salvage in salvages for warning in salvage.warnings]
    warnings += _describe_trailing_bytes(data, subfiles[-1])
    if file_type != COURSE_FILE_TYPE and len(time_s) and (time_s < MIN_ABSOLUTE_TIMESTAMP).all():
        warnings.append("the device's clock was not set, so its times count from 1989-12-31")

    matching_time_s = _replace_outlier_times(time_s)
    timer_arrays, pauses = _read_timer_columns(messages, time_s, matching_time_s)
    track = Track.from_columns(
        {"time": to_timestamps(time_s), **arrays, **timer_arrays},
        pauses=pauses,
        is_planned=file_type == COURSE_FILE_TYPE,
        warnings=tuple(warnings),
        format="fit",
        **read_attributes(messages, matching_time_s),
    )
    document = FitDocument(
        recorded=track.columns,
        waypoints=read_course_points(messages),
        other_content=("developer fields",) if messages.is_kind("field_description").any() else (),
        is_unfinished=any(salvage.warnings for salvage in salvages),
        messages=messages,
        salvages=salvages,
        record_row=record_row,
        time_s=matching_time_s,
    )
    return replace(track, document=document)


def _read_file_type(data: bytes) -> float:
    head = data[:FILE_ID_SEARCH_BYTES]
    subfiles = index_subfiles(head)
    if not subfiles:
        raise ReadError("the FIT header is damaged; copy the file from the device again")
    file_types = Messages(head, subfiles[0].message_index).select_kind("file_id").read_values("type")
    return float(file_types[0]) if len(file_types) else ACTIVITY_FILE_TYPE


def _read_rows(messages: Messages, record_row: Ints | None) -> tuple[dict[str, Floats], Floats, Ints]:
    """Return the arrays by column name, each row's FIT time, and each record's row."""
    records = messages.select_kind("record")
    arrays = {name: records.read_values(field) for name, field in RECORD_FIELDS.items()}
    for name in ("heart_rate", "hacc"):  # some devices write 0 for "no value"
        arrays[name][arrays[name] == 0] = np.nan
    auxiliary.fill_missing(arrays, auxiliary.read_packed_motion(records))
    descriptions = messages.select_kind("field_description")
    auxiliary.fill_missing(arrays, auxiliary.read_developer_columns(descriptions, records))

    time_s = records.read_timestamps()
    if record_row is None:
        record_row = _assign_records_to_rows(time_s, arrays)
    if len(records) and record_row[-1] + 1 < len(records):
        arrays = {name: _merge_records(values, record_row) for name, values in arrays.items()}
        time_s = _merge_records(time_s, record_row)
    auxiliary.fill_missing(
        arrays, auxiliary.read_gps_metadata_course(messages.select_kind("gps_metadata"), time_s)
    )
    auxiliary.fill_missing(arrays, auxiliary.read_strap_heart_rate(messages.select_kind("hr"), time_s))
    return arrays, time_s, record_row


def _read_timer_columns(
    messages: Messages, time_s: Floats, matching_time_s: Floats
) -> tuple[dict[str, Floats | Ints], Pauses]:
    """Return the `segment`, `paused` and `lap` arrays, and the pauses that contain rows."""
    stop_s, restart_s = read_pauses(messages)
    arrays: dict[str, Floats | Ints] = {"segment": np.searchsorted(restart_s, matching_time_s, "right")}
    pauses = _find_pauses_with_rows(stop_s, restart_s, matching_time_s)
    if pauses:
        is_paused = np.searchsorted(stop_s, time_s, "left") > np.searchsorted(restart_s, time_s, "right")
        arrays["paused"] = is_paused.astype(float)
    lap_start_s = np.unique(drop_nan(read_start_times(messages.select_kind("lap"))))
    if len(lap_start_s):
        arrays["lap"] = np.searchsorted(lap_start_s[1:], matching_time_s, "right").astype(float)
    return arrays, pauses


def _assign_records_to_rows(time_s: Floats, arrays: dict[str, Floats]) -> Ints:
    """Return each record's row. Records of one second share a row unless two have the same field."""
    is_row_start = np.diff(time_s, prepend=np.nan) != 0
    for values in arrays.values():
        if is_row_start.all():
            break
        known = np.flatnonzero(~np.isnan(values))
        shares_row = np.diff(np.cumsum(is_row_start)[known]) == 0
        is_row_start[known[1:][shares_row]] = True
    record_row: Ints = np.cumsum(is_row_start) - 1
    return record_row


def _merge_records(values: Floats, record_row: Ints) -> Floats:
    merged = np.full(record_row[-1] + 1, np.nan)
    is_known = ~np.isnan(values)
    merged[record_row[is_known]] = values[is_known]
    return merged


def _describe_trailing_bytes(data: bytes, last_subfile: Subfile) -> list[str]:
    end = last_subfile.end + CRC_BYTES
    if not last_subfile.is_finished or end == len(data):
        return []
    return [f"the FIT data ends at byte {end:,}; left out the {len(data) - end:,} bytes after it"]


def _replace_outlier_times(time_s: Floats) -> Floats:
    """Return the times for matching laps and pauses, in which a missing or outlier one repeats the last."""
    is_valid = ~np.isnan(compute_elapsed_time(to_timestamps(time_s)))
    if not is_valid.any():
        return np.zeros(len(time_s))
    last_valid, _ = find_neighbors(is_valid)
    return time_s[last_valid]


def _find_pauses_with_rows(stop_s: Floats, restart_s: Floats, time_s: Floats) -> Pauses:
    """Return the pauses during which the device kept recording."""
    sorted_s = np.sort(time_s)
    has_rows = np.searchsorted(sorted_s, restart_s, "left") > np.searchsorted(sorted_s, stop_s, "right")
    return tuple(zip(to_timestamps(stop_s[has_rows]), to_timestamps(restart_s[has_rows]), strict=True))
