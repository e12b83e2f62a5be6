"""Write a track that was not read from GPX as GPX 1.1."""

import re
from collections.abc import Sequence
from datetime import UTC
from html import escape
from typing import Any

import gpxpy.gpx
import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, drop_nan, get_previous, has_values, mark_changes
from kalmantrack.formats.document import Serialized, get_waypoints, list_other_content
from kalmantrack.formats.text import fields
from kalmantrack.formats.text.fields import DEGREE_DECIMALS, Field
from kalmantrack.track import Columns, SmoothedColumns, Track, geodesy
from kalmantrack.track.columns import STANDARD_COLUMNS
from kalmantrack.track.track import PartLabel
from kalmantrack.units import format_count

SENSOR_NAMESPACE = "http://www.garmin.com/xmlschemas/TrackPointExtension/v1"
DISTANCE_NAMESPACE = "http://www.cluetrust.com/XML/GPXDATA/1/0"
MIN_OUTAGE, MIN_OUTAGE_M = np.timedelta64(10, "s"), 20.0
BAROMETER_SUFFIX = " with barometer"  # Strava replaces the elevations unless the creator ends in this
ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def generate_gpx(track: Track) -> Serialized:
    """Let gpxpy build the document with an empty segment per track, and insert the points in bulk."""
    rows = np.flatnonzero(track.columns.has_fix)
    if track.ids:
        rows = rows[np.argsort(track.part_index[rows], kind="stable")]
        parts, track_number = np.unique(track.part_index[rows], return_inverse=True)
        part_labels = track.get_part_labels()
        labels = [part_labels[part] for part in parts.tolist() or [0]]
    else:
        track_number = np.zeros(len(rows), dtype=np.int64)
        labels = [PartLabel(track.name, track.sport)]
    distance_m = _get_distances_if_needed(track.columns, rows)
    header, *track_separators, footer = _build_skeleton(track, labels, has_values(distance_m)).split(
        "<trkseg>"
    )

    columns = track.columns
    # Separator 0 is between two segments, and separator n is before track n.
    separators = [text.lstrip("\n") + "<trkseg>\n" for text in ("    </trkseg>\n    ", *track_separators)]
    separator = np.where(_mark_pauses(track, rows), 0, -1)
    separator = np.where(mark_changes(track_number), track_number, separator)
    row_fields = [fields.make_choice(separator, separators), *_make_point_fields(columns, rows, distance_m)]
    data = fields.write_rows(len(rows), row_fields, f"{header}<trkseg>\n", footer.lstrip("\n") + "\n")
    return Serialized(data, _list_dropped_content(track))


def _mark_pauses(track: Track, rows: Ints) -> Mask:
    """Mark the `rows` that start a `<trkseg>`, which is GPX's only way to say that a step does not count."""
    segment = track.columns.segment[rows]
    follows_pause = mark_changes(segment)
    if track.travelled_segments:
        is_next = segment == get_previous(segment) + 1
        follows_pause &= ~(is_next & np.isin(segment, list(track.travelled_segments)))
    follows_pause[1:] |= track.columns.paused[rows[1:]] > 0
    return follows_pause


def _get_distances_if_needed(columns: Columns, rows: Ints) -> Floats:
    """Return the cumulative distance of `rows` if their positions cannot show it, and otherwise NaN.

    That is so in an outage, whose rows GPX cannot hold and whose length a sensor may have measured.
    """
    distance_m = (columns.distance_m if isinstance(columns, SmoothedColumns) else columns.raw_distance_m)[
        rows
    ]
    step_m = np.diff(distance_m)
    long = np.flatnonzero((np.diff(columns.time[rows]) > MIN_OUTAGE) & (step_m > MIN_OUTAGE_M))
    first, second = rows[long], rows[long + 1]
    chord_m = geodesy.compute_offsets(
        columns.lat[first], columns.lon[first], columns.lat[second], columns.lon[second]
    )
    is_needed = (step_m[long] > np.abs(chord_m) + MIN_OUTAGE_M) | ~columns.has_fix[second - 1]
    return distance_m if is_needed.any() else np.full(len(rows), np.nan)


def _make_point_fields(columns: Columns, rows: Ints, distance_m: Floats) -> list[Field]:
    # The order and the ranges are those of Garmin's schema.
    sensors = [
        *_make_element("gpxtpx:atemp", _drop_out_of_range(columns.temperature[rows], -273, 1000), 2),
        *_make_element("gpxtpx:hr", _drop_out_of_range(columns.heart_rate[rows], 1, 255), 0),
        *_make_element("gpxtpx:cad", _drop_out_of_range(columns.cadence[rows], 0, 254), 0),
    ]
    # The schema requires a namespace on every extension, but Strava reads power only without one.
    extensions = [
        *_make_element("power", columns.power[rows], 0),
        *_make_element("gpxdata:distance", distance_m, 2),
        *_wrap_in_element("gpxtpx:TrackPointExtension", sensors),
    ]
    return [
        fields.make_number(columns.lat[rows], DEGREE_DECIMALS, '      <trkpt lat="'),
        fields.make_number(fields.wrap_antimeridian(columns.lon[rows]), DEGREE_DECIMALS, '" lon="'),
        fields.make_literal('">'),
        *_make_element("ele", columns.ele[rows], 3),
        *fields.make_iso_time(columns.time[rows], "<time>", "</time>"),
        *_make_element("hdop", columns.hdop[rows], 2),
        *_wrap_in_element("extensions", extensions),
        fields.make_literal("</trkpt>\n"),
    ]


def _drop_out_of_range(values: Floats, minimum: float, maximum: float) -> Floats:
    return np.where((values >= minimum) & (values <= maximum), values, np.nan)


def _make_element(tag: str, values: Floats, decimals: int) -> list[Field]:
    has_value = np.isfinite(values)
    if not has_value.any():
        return []
    return [fields.make_number(values, decimals, f"<{tag}>"), fields.make_literal(f"</{tag}>", has_value)]


def _wrap_in_element(tag: str, content: list[Field]) -> list[Field]:
    """Wrap `content` in an element, in the rows that have any."""
    if not content:
        return []
    has_content = np.any([field.values != fields.MISSING for field in content], axis=0)
    return [
        fields.make_literal(f"<{tag}>", has_content),
        *content,
        fields.make_literal(f"</{tag}>", has_content),
    ]


def _build_skeleton(track: Track, labels: Sequence[PartLabel], has_distances: bool) -> str:
    gpx = gpxpy.gpx.GPX()
    gpx.creator = escape(_sanitize(track.device) or "kalmantrack")  # gpxpy does not escape attributes
    if track.barometer and not gpx.creator.endswith(BAROMETER_SUFFIX):
        gpx.creator += BAROMETER_SUFFIX
    gpx.nsmap["gpxtpx"] = SENSOR_NAMESPACE
    if has_distances:
        gpx.nsmap["gpxdata"] = DISTANCE_NAMESPACE
    times = track.columns.time[~np.isnat(track.columns.time)]
    if len(times):
        gpx.time = times[0].astype("M8[s]").item().replace(tzinfo=UTC)
    for waypoint in get_waypoints(track):
        name, type = _sanitize(waypoint.name), _sanitize(waypoint.type)
        gpx.waypoints.append(gpxpy.gpx.GPXWaypoint(waypoint.lat, waypoint.lon, name=name, type=type))
    for label in labels:
        gpx_track: Any = gpxpy.gpx.GPXTrack(name=_sanitize(label.name))
        gpx_track.type = _sanitize(label.sport)
        gpx_track.segments.append(gpxpy.gpx.GPXTrackSegment())
        gpx.tracks.append(gpx_track)
    return gpx.to_xml(version="1.1")


def _sanitize(text: str | None) -> str | None:
    return ILLEGAL_IN_XML.sub("", text) if text else None


def _list_dropped_content(track: Track) -> list[str]:
    dropped = []
    if (lap_count := len(np.unique(drop_nan(track.columns.lap)))) > 1:
        dropped.append(format_count(lap_count, "lap"))
    if sample_count := int((~track.columns.has_fix).sum()):
        dropped.append(f"{format_count(sample_count, 'sample')} without a position")
    if column_count := len(set(track.column_names) - {*STANDARD_COLUMNS, *track.ids}):
        dropped.append(format_count(column_count, "extra column"))
    return dropped + list_other_content(track)
