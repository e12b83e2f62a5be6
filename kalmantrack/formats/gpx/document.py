"""Edit a GPX document: its points, its bounds and Garmin's statistics."""

from collections import Counter

import numpy as np

from kalmantrack.arrays import Ints, has_values
from kalmantrack.formats.text import fields
from kalmantrack.formats.text.fields import DEGREE_DECIMALS
from kalmantrack.formats.text.values import parse_numbers
from kalmantrack.formats.xml.document import XmlDocument
from kalmantrack.formats.xml.editor import Editor
from kalmantrack.formats.xml.elements import SummaryLayout, update_summary
from kalmantrack.formats.xml.parse import USUAL_NAMESPACES, Element
from kalmantrack.formats.xml.points import Layout, Points
from kalmantrack.track import Columns, SmoothedColumns, Track
from kalmantrack.track.totals import Metric, Totals

# GPX's own elements, and the extension elements of Garmin, Strava, Apple, Coros, OsmAnd and others.
# "heading" is excluded: it is a phone's compass direction, not its direction of travel.
FIELD_NAMES = {
    "lat": ("@lat",),
    "lon": ("@lon",),
    "time": ("time",),
    "ele": ("ele",),
    "speed": ("speed",),
    "course": ("course", "cog", "bearing"),
    "hacc": ("hAcc", "accuracy", "accuracy_horizontal"),
    "hdop": ("hdop",),
    "heart_rate": ("hr", "heartRate", "heart_rate", "bpm"),
    "cadence": ("cad", "cadence", "rpm"),
    "power": ("power", "PowerInWatts", "watts"),
    "temperature": ("atemp", "temp", "temperature"),
    "water_temperature": ("wtemp",),
    "raw_distance_m": ("distance",),
}
TRACK_LAYOUT = Layout("trkpt", FIELD_NAMES)
ROUTE_LAYOUT = Layout("rtept", FIELD_NAMES)
# The children of Garmin's TrackStatsExtension.
STATISTICS_PATHS = {
    Metric.DISTANCE: "Distance",
    Metric.ASCENT: "Ascent",
    Metric.DESCENT: "Descent",
    Metric.MAX_SPEED: "MaxSpeed",
    Metric.MEAN_SPEED: "MovingSpeed",
    Metric.MIN_ELEVATION: "MinElevation",
    Metric.MAX_ELEVATION: "MaxElevation",
    Metric.TIMER_TIME: "TimerTime",
    Metric.MOVING_TIME: "MovingTime",
    Metric.ELAPSED_TIME: "TotalElapsedTime",
}
STATISTICS_LAYOUT = SummaryLayout(STATISTICS_PATHS)


class GpxDocument(XmlDocument):
    def write_changes(self, editor: Editor, track: Track, totals: Totals) -> None:
        changes = self.find_changes(track.columns)
        editor.replace_numbers("lat", changes.lat, DEGREE_DECIMALS)
        editor.replace_numbers("lon", fields.wrap_antimeridian(changes.lon), DEGREE_DECIMALS)
        editor.replace_numbers("ele", changes.ele)
        editor.insert_numbers("ele", changes.ele)
        if totals.has_changes:
            editor.replace_numbers("speed", totals.compute_speeds() / self.speed_unit_mps)
            editor.replace_numbers("course", totals.compute_courses().round(1) % 360, 1)
            if has_values(track.columns.raw_distance_m):
                editor.replace_numbers("raw_distance_m", totals.compute_distances())
        for element, rows in find_statistics(editor.points):
            update_summary(editor, element, STATISTICS_LAYOUT, rows, totals)
        if find_bounds(editor.root) and totals.has_stale_bounds:
            update_bounds(editor)
        if track.hidden_circles:  # the schema requires a position
            editor.delete_points(~self.recorded.has_fix)
            _store_hidden_distance(editor, track.columns)


def _store_hidden_distance(editor: Editor, columns: Columns) -> None:
    """Add a distance to each point if the track passes through a zone, and has no other record of how far."""
    fixes = np.flatnonzero(columns.has_fix & ~np.isnat(columns.time))
    if not isinstance(columns, SmoothedColumns) or editor.points.get_field_nodes("raw_distance_m").any():
        return
    if (np.diff(fixes) > 1).any() and "GPX/1/0" not in editor.root.tag:  # 1.0 has no <extensions>
        distance_m = np.full(len(columns), np.nan)
        distance_m[fixes] = columns.distance_m[fixes] - columns.distance_m[fixes].min()
        editor.insert_extensions("distance", USUAL_NAMESPACES["gpxdata"], distance_m, "extensions")


def count_points_by_track(points: Points) -> Counter[Element]:
    counts: Counter[Element] = Counter()
    for segment, count in points.parents:
        counts[next(segment.iterancestors("{*}trk"), segment)] += count
    return counts


def find_statistics(points: Points) -> list[tuple[Element, Ints]]:
    """Return each TrackStatsExtension with the rows of its track."""
    found: list[tuple[Element, Ints]] = []
    start = 0
    for track_element, count in count_points_by_track(points).items():
        element = track_element.find("{*}extensions/{*}TrackStatsExtension")
        if element is not None:
            found.append((element, np.arange(start, start + count)))
        start += count
    return found


def find_bounds(root: Element) -> list[Element]:
    return [*root.iterfind("{*}bounds"), *root.iterfind("{*}metadata/{*}bounds")]


def update_bounds(editor: Editor) -> None:
    for element in find_bounds(editor.root):
        for axis in ("lat", "lon"):
            other_degrees = parse_numbers(
                [point.get(axis) for point in editor.root.iter("{*}wpt", "{*}rtept")]
            )
            degrees = np.concatenate([editor.read_numbers(axis), other_degrees])
            for name, bound in (
                (f"min{axis}", np.fmin.reduce(degrees)),
                (f"max{axis}", np.fmax.reduce(degrees)),
            ):
                editor.set_attribute(element, name, fields.format_number(bound, DEGREE_DECIMALS))
