"""Edit a TCX document: its points and laps."""

from dataclasses import dataclass

import numpy as np

from kalmantrack.arrays import Ints, Timestamps
from kalmantrack.formats.text.fields import DEGREE_DECIMALS, wrap_antimeridian
from kalmantrack.formats.text.values import parse_times
from kalmantrack.formats.xml.document import XmlDocument
from kalmantrack.formats.xml.editor import Editor
from kalmantrack.formats.xml.elements import SummaryLayout, update_summary
from kalmantrack.formats.xml.parse import Element, local_name
from kalmantrack.formats.xml.points import Layout, Points
from kalmantrack.track import Track
from kalmantrack.track.totals import Metric, Totals

FIELD_NAMES = {
    "time": ("Time",),
    "position": ("Position",),
    "lat": ("LatitudeDegrees",),
    "lon": ("LongitudeDegrees",),
    "ele": ("AltitudeMeters",),
    "raw_distance_m": ("DistanceMeters",),
    "speed": ("Speed",),
    "heart_rate": ("Value",),  # a track point's only <Value> is in <HeartRateBpm>
    "cadence": ("Cadence", "RunCadence"),
    "power": ("Watts",),
}
LAP_PATHS = {
    Metric.TIMER_TIME: "TotalTimeSeconds",
    Metric.DISTANCE: "DistanceMeters",
    Metric.MAX_SPEED: "MaximumSpeed",
    Metric.MEAN_SPEED: "Extensions/LX/AvgSpeed",
    Metric.MEAN_HEART_RATE: "AverageHeartRateBpm/Value",
    Metric.MAX_HEART_RATE: "MaximumHeartRateBpm/Value",
    Metric.MEAN_CADENCE: "Cadence",
    Metric.MEAN_POWER: "Extensions/LX/AvgWatts",
    Metric.MAX_POWER: "Extensions/LX/MaxWatts",
    Metric.START_LAT: "BeginPosition/LatitudeDegrees",
    Metric.START_LON: "BeginPosition/LongitudeDegrees",
    Metric.END_LAT: "EndPosition/LatitudeDegrees",
    Metric.END_LON: "EndPosition/LongitudeDegrees",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class TcxDocument(XmlDocument):
    lap_layout: SummaryLayout

    def write_changes(self, editor: Editor, track: Track, totals: Totals) -> None:
        changes = self.find_changes(track.columns)
        editor.replace_numbers("lat", changes.lat, DEGREE_DECIMALS)
        editor.replace_numbers("lon", wrap_antimeridian(changes.lon), DEGREE_DECIMALS)
        editor.replace_numbers("ele", changes.ele)
        editor.insert_numbers("ele", changes.ele, after="position")
        if totals.has_changes:
            editor.replace_numbers("raw_distance_m", totals.compute_distances())
            editor.replace_numbers("speed", totals.compute_speeds() / self.speed_unit_mps)
        for lap, rows in assign_rows_to_laps(editor.points, track.columns.time).items():
            update_summary(editor, lap, self.lap_layout, rows, totals)


def find_activities(root: Element) -> list[Element]:
    """Return the recorded activities and transitions or, if there are none, the courses."""
    return list(root.iter("{*}Activity", "{*}Transition")) or list(root.iter("{*}Course"))


def find_tracks(root: Element) -> set[Element]:
    return {element for activity in find_activities(root) for element in activity.iter("{*}Track")}


LAYOUT = Layout("Trackpoint", FIELD_NAMES, container_fields=("position",), select_parents=find_tracks)


def find_lap_rows(points: Points) -> dict[Element, Ints]:
    """Return the rows that each lap element contains."""
    first_rows: dict[Element, int] = {}
    lap_rows: dict[Element, Ints] = {}
    start = 0
    for track_element, count in points.parents:
        lap = track_element.getparent()
        if lap is not None and not is_course(lap):
            lap_rows[lap] = np.arange(first_rows.setdefault(lap, start), start + count)
        start += count
    return lap_rows


def is_course(element: Element | None) -> bool:
    return element is not None and local_name(element.tag) == "Course"


def assign_rows_to_laps(points: Points, times: Timestamps) -> dict[Element, Ints]:
    """Like `find_lap_rows`, but a time that several laps repeat counts only in the lap that it falls in."""
    lap_rows = find_lap_rows(points)
    times_by_lap = [np.unique(times[rows]) for rows in lap_rows.values()]
    unique_times, lap_counts = np.unique(np.concatenate([times[:0], *times_by_lap]), return_counts=True)
    start_times = parse_times([lap.get("StartTime") for lap in lap_rows])
    if (lap_counts < 2).all() or not (start_times[1:] > start_times[:-1]).all():
        return lap_rows
    is_repeated = np.isin(times, unique_times[lap_counts > 1])
    lap_by_time = np.searchsorted(start_times[1:], times)
    return {
        lap: rows[~is_repeated[rows] | (lap_by_time[rows] == lap_number)]
        for lap_number, (lap, rows) in enumerate(lap_rows.items())
    }
