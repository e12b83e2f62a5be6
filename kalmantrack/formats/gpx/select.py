"""Reduce a GPX document to a selection of its points."""

import numpy as np

from kalmantrack.arrays import Floats
from kalmantrack.formats.document import Omissions
from kalmantrack.formats.gpx.document import (
    FIELD_NAMES,
    STATISTICS_LAYOUT,
    GpxDocument,
    find_bounds,
    find_statistics,
    update_bounds,
)
from kalmantrack.formats.text.values import parse_numbers
from kalmantrack.formats.xml.editor import Editor
from kalmantrack.formats.xml.elements import read_summary, store_summary
from kalmantrack.formats.xml.parse import Element, local_name
from kalmantrack.formats.xml.select import (
    AllowList,
    delete_stale_elements,
    delete_unlisted_content,
    subtract_removed_distances,
)
from kalmantrack.track.selection import KeptTotals, RowSelection, mark_inside
from kalmantrack.track.totals import Metric
from kalmantrack.units import format_count

POINT_CHILDREN = (
    *(
        "ele",
        "time",
        "magvar",
        "geoidheight",
        "fix",
        "sat",
        "hdop",
        "vdop",
        "pdop",
        "ageofdgpsdata",
        "dgpsid",
    ),
    "extensions",
)
STATISTICS_CHILDREN = (
    *STATISTICS_LAYOUT.paths.values(),
    *("StoppedTime", "Calories", "AvgHeartRate", "MaxHeartRate", "MinHeartRate", "AvgCadence", "MaxCadence"),
)
LABELS = ("name", "type", "sym", "src", "license", "author")
ALLOWED = AllowList(
    in_points=(
        *POINT_CHILDREN,
        *(name for names in FIELD_NAMES.values() for name in names if not name.startswith("@")),
        *("TrackPointExtension", "PowerExtension", "heading", "vAcc", "accuracy_vertical", "depth"),
        *("pressure", "mbar", "seaLevelPressure", "verticalSpeed", "energy"),
    ),
    elements={
        *POINT_CHILDREN,
        *LABELS,
        *("metadata", "copyright", "year", "number", "gpx/bounds", "metadata/bounds"),
        *("wpt", "rte", "rtept", "trk", "trkseg", "trkpt"),
        *("TrackStatsExtension", *(f"TrackStatsExtension/{name}" for name in STATISTICS_CHILDREN)),
        *("TrackExtension", "RouteExtension", "WaypointExtension", "DisplayColor", "DisplayMode"),
        *("IsAutoNamed", "line", "color", "opacity", "width"),
    },
    labels=LABELS,
    attributes={
        *("version", "creator", "schemaLocation", "author", "src"),
        *("wpt/lat", "wpt/lon", "rtept/lat", "rtept/lon", "minlat", "minlon", "maxlat", "maxlon"),
    },
)


def select_gpx(document: GpxDocument, selection: RowSelection, totals: KeptTotals) -> tuple[bytes, Omissions]:
    """A hidden point only loses its coordinates here, to keep its row. `GpxDocument.edit` deletes it."""
    editor, omissions = document.open_editor(), Omissions()
    root = editor.root
    if selection.removes_rows:
        _update_statistics(editor, selection, totals, omissions)
        subtract_removed_distances(editor, selection)
        editor.delete_points(~selection.is_kept)
        editor.split_segments(selection.follows_cut)
        containers = root.iter("{*}trk", "{*}trkseg")
        editor.delete_elements(element for element in containers if element.find(".//{*}trkpt") is None)
    for field in ("lat", "lon", "course"):
        editor.delete_values(field, selection.is_hidden)

    points = list(root.iter("{*}wpt", "{*}rtept"))
    is_private = selection.mark_private(*_read_positions(points))
    private = [point for point, flag in zip(points, is_private, strict=True) if flag]
    waypoints = [point for point in private if local_name(point.tag) == "wpt"]
    routes = {
        next(point.iterancestors("{*}rte"), point) for point in private if local_name(point.tag) != "wpt"
    }
    for noun, elements in (("waypoint", waypoints), ("route", routes)):
        if elements:
            editor.delete_elements(elements)
            omissions.unsafe.append(format_count(len(elements), noun))
    delete_unlisted_content(editor, ALLOWED, omissions)
    if selection.removes_rows:
        update_bounds(editor)
    # Even without the hidden points, a corner of the bounds may lie in a circle.
    editor.delete_elements(
        bounds
        for bounds in find_bounds(root)
        if selection.is_hidden.any() or mark_inside(selection.circles, *_read_corners(bounds)).any()
    )
    return editor.serialize(), omissions


def _update_statistics(
    editor: Editor, selection: RowSelection, totals: KeptTotals, omissions: Omissions
) -> None:
    for element, rows in find_statistics(editor.points):
        if selection.is_kept[rows].any() and not selection.is_kept[rows].all():
            summary = totals.summarize_rows(rows, read_summary(element, STATISTICS_LAYOUT))
            summary[Metric.MEAN_SPEED] = summary[Metric.DISTANCE] / max(summary[Metric.MOVING_TIME], 1)
            updated = store_summary(editor, element, STATISTICS_LAYOUT, summary)
            delete_stale_elements(editor, (child for child in element if child not in updated), omissions)


def _read_positions(points: list[Element]) -> tuple[Floats, Floats]:
    lat, lon = (parse_numbers([point.get(axis) for point in points]) for axis in ("lat", "lon"))
    return lat, lon


def _read_corners(bounds: Element) -> tuple[Floats, Floats]:
    lat, lon = (
        parse_numbers([bounds.get(f"min{axis}"), bounds.get(f"max{axis}")]) for axis in ("lat", "lon")
    )
    return np.repeat(lat, 2), np.tile(lon, 2)
