"""Read TCX activities and courses."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from kalmantrack.arrays import Floats
from kalmantrack.formats.document import Waypoint
from kalmantrack.formats.speed_unit import infer_speed_unit
from kalmantrack.formats.tcx.document import LAP_PATHS, LAYOUT, TcxDocument, find_activities, find_lap_rows
from kalmantrack.formats.text.values import parse_numbers
from kalmantrack.formats.xml.elements import SPEED_METRICS, SummaryLayout, find_text, read_summary, sum_values
from kalmantrack.formats.xml.parse import Document, Element, local_name
from kalmantrack.formats.xml.points import Points
from kalmantrack.track import Leg, Track

SPORT_NAMES = {"Biking": "cycling", "Other": ""}
# Noise lengthens a slow path, such as a swim's, by up to this factor. More would confuse mph and km/h.
MAX_PATH_INFLATION = 1.15
# A lap's speed that exceeds the top speed of the points by this factor is not in m/s.
MAX_LAP_SPEED_RATIO = 1.5


def read_tcx(document: Document) -> Track:
    points = Points(document.data, LAYOUT)
    root = points.root
    activities = find_activities(root)
    arrays, warnings = points.read_columns()
    arrays["segment"] = np.repeat(number_segments(points), [count for _, count in points.parents])
    arrays["lap"] = np.full(len(points), np.nan)
    for lap_number, rows in enumerate(find_lap_rows(points).values()):
        arrays["lap"][rows] = lap_number
    speed_unit_mps = _infer_point_speed_unit(arrays)
    if speed_unit_mps != 1:
        arrays["speed"] = arrays["speed"] * speed_unit_mps

    first_activity = activities[0] if activities else root
    sports = {_get_sport(activity) for activity in activities} - {None, "transition"}
    laps = [lap for activity in activities for lap in activity.iter("{*}Lap")]
    track = Track.from_columns(
        arrays,
        name=find_text(first_activity, "Name", "Notes"),
        sport="multisport" if len(sports) > 1 else next(iter(sports), None),
        device=find_text(first_activity, "Creator/Name"),
        device_distance_m=sum_values(laps, "DistanceMeters"),
        legs=_read_legs(points, activities) if len(activities) > 1 else (),
        is_planned=local_name(first_activity.tag) == "Course",
        warnings=document.warnings + warnings,
        format="tcx",
    )
    source = TcxDocument(
        recorded=track.columns,
        waypoints=_read_course_points(root),
        data=document.data,
        layout=LAYOUT,
        speed_unit_mps=speed_unit_mps,
        lap_layout=SummaryLayout(LAP_PATHS, _infer_lap_speed_unit(laps, track.columns.speed, speed_unit_mps)),
        unused_indexes=[points],
    )
    return replace(track, document=source)


def _infer_point_speed_unit(arrays: dict[str, Any]) -> float:
    """Return the unit of the speeds in m/s: the schema's, unless the positions show that it is km/h."""
    return (
        infer_speed_unit(arrays)
        or infer_speed_unit(arrays | {"speed": arrays["speed"] * MAX_PATH_INFLATION})
        or 1.0
    )


def _infer_lap_speed_unit(laps: list[Element], speed_mps: Floats, point_unit_mps: float) -> float:
    """Return the points' unit if the laps' speeds are too high for m/s, and otherwise 1."""
    if point_unit_mps == 1:
        return 1.0
    summaries = [read_summary(lap, SummaryLayout(LAP_PATHS)) for lap in laps]
    top_speed = max((summary.get(metric, 0) for summary in summaries for metric in SPEED_METRICS), default=0)
    return point_unit_mps if top_speed > MAX_LAP_SPEED_RATIO * np.nanmax(speed_mps) else 1.0


def number_segments(points: Points) -> list[int]:
    """Number each <Track>'s segment. Every lap opens one, so only a lap's later ones follow a pause."""
    laps = [track_element.getparent() for track_element, _ in points.parents]
    segments = [0] if laps else []
    for previous_lap, lap in pairwise(laps):
        follows_pause = lap is previous_lap or _get_parent(lap) is not _get_parent(previous_lap)
        segments.append(segments[-1] + follows_pause)
    return segments


def _get_parent(element: Element | None) -> Element | None:
    return None if element is None else element.getparent()


def _get_sport(activity: Element) -> str | None:
    sport = activity.get("Sport") or ("Transition" if local_name(activity.tag) == "Transition" else "")
    return SPORT_NAMES.get(sport, sport.lower()) or None


def _read_legs(points: Points, activities: list[Element]) -> tuple[Leg, ...]:
    run_lengths = {placeholder: rows.stop - rows.start for placeholder, rows in points.runs}
    legs = []
    for activity in activities:
        if row_count := sum(run_lengths.get(element, 0) for element in activity.iter("{*}Trackpoint")):
            legs.append(Leg(row_count, find_text(activity, "Name", "Notes"), _get_sport(activity)))
    return tuple(legs)


def _read_course_points(root: Element) -> tuple[Waypoint, ...]:
    waypoints = []
    for point in root.iter("{*}CoursePoint"):
        texts = [find_text(point, f"Position/{axis}Degrees") for axis in ("Latitude", "Longitude")]
        lat, lon = parse_numbers(texts).tolist()
        if abs(lat) <= 90 and abs(lon) < 180:
            waypoints.append(Waypoint(lat, lon, find_text(point, "Name"), find_text(point, "PointType")))
    return tuple(waypoints)
