"""Reduce a TCX document to a selection of its points."""

import numpy as np

from kalmantrack.arrays import Floats, Ints
from kalmantrack.formats.document import Omissions
from kalmantrack.formats.tcx.document import (
    FIELD_NAMES,
    TcxDocument,
    assign_rows_to_laps,
    find_activities,
    is_course,
)
from kalmantrack.formats.tcx.pauses import declare_pauses
from kalmantrack.formats.text.values import parse_numbers, parse_times
from kalmantrack.formats.xml.editor import Editor
from kalmantrack.formats.xml.elements import find_text, read_summary, store_summary
from kalmantrack.formats.xml.parse import Element
from kalmantrack.formats.xml.select import (
    AllowList,
    delete_stale_elements,
    delete_unlisted_content,
    subtract_removed_distances,
)
from kalmantrack.track.selection import KeptIntervals, KeptTotals, RowSelection, mark_inside
from kalmantrack.track.totals import Metric, Summary
from kalmantrack.units import format_count

POINT_CONTAINERS = ("{*}Track", "{*}Lap", "{*}Transition", "{*}Activity", "{*}FirstSport", "{*}NextSport")
POINT_CONTENT = (
    *(name for names in FIELD_NAMES.values() for name in names),
    *("HeartRateBpm", "SensorState", "Extensions", "TPX", "ActivityTrackpointExtension"),
)
ALLOWED = AllowList(
    in_points=POINT_CONTENT,
    elements={
        *("Time", "CoursePoint/Position", "AltitudeMeters"),
        *(
            f"{end}Position/{axis}Degrees"
            for end in ("", "Begin", "End")
            for axis in ("Latitude", "Longitude")
        ),
        *("DistanceMeters", "Value", "Cadence", "Extensions"),
        *("Activities", "Activity", "MultiSportSession", "FirstSport", "NextSport", "Transition", "Id"),
        *("Courses", "Course", "CoursePoint", "PointType", "Name", "Track", "Trackpoint"),
        *(
            "Lap",
            "TotalTimeSeconds",
            "MaximumSpeed",
            "Calories",
            "AverageHeartRateBpm",
            "MaximumHeartRateBpm",
        ),
        *(
            "Intensity",
            "TriggerMethod",
            "BeginPosition",
            "EndPosition",
            "BeginAltitudeMeters",
            "EndAltitudeMeters",
        ),
        *(
            "LX",
            "AvgSpeed",
            "MaxBikeCadence",
            "AvgRunCadence",
            "MaxRunCadence",
            "Steps",
            "AvgWatts",
            "MaxWatts",
        ),
        *("Training", "QuickWorkoutResults", "Plan", "Creator", "UnitId", "ProductID", "Author", "LangID"),
        *("Version", "VersionMajor", "VersionMinor", "BuildMajor", "BuildMinor", "Build", "Builder", "Type"),
        "PartNumber",
    },
    labels=("Name",),
    attributes=(
        *("schemaLocation", "type", "Type", "Sport", "StartTime"),
        *("CadenceSensor", "VirtualPartner", "IntervalWorkout"),
    ),
)
# The sums in a lap that its points do not give, and the metric in proportion to which each is kept.
APPORTIONED_PATHS = {"{*}Calories": Metric.TIMER_TIME, "{*}Extensions/{*}LX/{*}Steps": Metric.CYCLES}
OPTIONAL_LAP_PATHS = (
    *("{*}Extensions/*/*", "{*}Cadence", "{*}MaximumSpeed"),
    *("{*}AverageHeartRateBpm", "{*}MaximumHeartRateBpm", "{*}BeginAltitudeMeters", "{*}EndAltitudeMeters"),
)


def select_tcx(document: TcxDocument, selection: RowSelection, totals: KeptTotals) -> tuple[bytes, Omissions]:
    editor, omissions = document.open_editor(), Omissions()
    root = editor.root
    activities = find_activities(root)
    time_s = (selection.recorded.time - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    intervals = KeptIntervals.from_rows(time_s, selection.is_kept)
    if selection.removes_rows:
        for lap, rows in assign_rows_to_laps(editor.points, selection.recorded.time).items():
            if selection.is_kept[rows].any() and not selection.is_step_kept[rows].all():
                summary = totals.summarize_rows(rows, read_summary(lap, document.lap_layout))
                _update_lap(editor, lap, document, rows, summary, totals, omissions)
            _update_start_time(editor, lap, intervals)
        for course in filter(is_course, activities):  # its laps have no points of their own
            laps, rows = course.findall("{*}Lap"), np.arange(len(time_s))
            editor.delete_elements(laps[1:])
            for lap in laps[:1]:
                _update_lap(editor, lap, document, rows, totals.summarize_rows(rows, {}), totals, omissions)
        subtract_removed_distances(editor, selection)
        editor.delete_points(~selection.is_kept)
        _delete_empty_containers(editor)
        _update_activity_ids(editor)
    if selection.circles:
        # A point without a fix may still have one valid coordinate.
        editor.delete_values("position", selection.is_hidden | ~selection.recorded.has_fix)
        ends = list(root.iter("{*}BeginPosition", "{*}EndPosition"))
        is_inside = mark_inside(selection.circles, *_read_positions(ends))
        editor.delete_elements(end for end, flag in zip(ends, is_inside, strict=True) if flag)

    removed = {
        "course point": _find_private_course_points(root, selection, intervals),
        "course": [course for course in root.iter("{*}Course") if course not in activities],
    }
    for noun, elements in removed.items():
        if elements:
            editor.delete_elements(elements)
            omissions.unsafe.append(format_count(len(elements), noun))
    delete_unlisted_content(editor, ALLOWED, omissions)
    return declare_pauses(editor.serialize(), selection.follows_cut[selection.is_kept]), omissions


def _update_lap(
    editor: Editor,
    lap: Element,
    document: TcxDocument,
    rows: Ints,
    summary: Summary,
    totals: KeptTotals,
    omissions: Omissions,
) -> None:
    """Store `summary` in `lap`, apportion its other sums, and delete the values that are left."""
    updated = store_summary(editor, lap, document.lap_layout, summary)
    for path, metric in APPORTIONED_PATHS.items():
        for element in lap.iterfind(path):
            [value] = np.nan_to_num(parse_numbers([element.text]))
            editor.set_text(element, str(round(value * totals.compute_fraction(rows, metric))))
            updated.append(element)
            omissions.has_estimates |= value > 0
    optional = (element for path in OPTIONAL_LAP_PATHS for element in lap.iterfind(path))
    stale = (element for element in optional if not any(child in updated for child in element.iter()))
    delete_stale_elements(editor, stale, omissions)


def _update_start_time(editor: Editor, lap: Element, intervals: KeptIntervals) -> None:
    start_s = (parse_times([lap.get("StartTime")]) - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    [kept_s] = intervals.clip_start(start_s)
    if abs(kept_s - start_s[0]) > 0:
        editor.set_attribute(lap, "StartTime", f"{np.datetime64(round(kept_s * 1000), 'ms')}Z")


def _find_private_course_points(
    root: Element, selection: RowSelection, intervals: KeptIntervals
) -> list[Element]:
    """Return the course points in a circle or a removed span. One without a usable time goes by position."""
    points = list(root.iter("{*}CoursePoint"))
    if not points:
        return []
    lat, lon = _read_positions([next(point.iterchildren("{*}Position"), point) for point in points])
    times, row_times = parse_times([find_text(point, "Time") for point in points]), selection.recorded.time
    first, last = np.fmin.reduce(row_times), np.fmax.reduce(row_times)
    has_time = (times >= first) & (times <= last) & (first < last) & (times != times[0]).any()
    is_removed = ~intervals.contains((times - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    is_private = np.where(has_time, is_removed, selection.mark_private(lat, lon))
    is_private |= mark_inside(selection.circles, lat, lon)
    return [point for point, flag in zip(points, is_private, strict=True) if flag]


def _read_positions(elements: list[Element]) -> tuple[Floats, Floats]:
    lat, lon = (
        parse_numbers([find_text(element, name) for element in elements])
        for name in ("LatitudeDegrees", "LongitudeDegrees")
    )
    return lat, lon


def _delete_empty_containers(editor: Editor) -> None:
    editor.delete_elements(
        element
        for element in editor.root.iter(*POINT_CONTAINERS)
        if element.find(".//{*}Trackpoint") is None and not is_course(element.getparent())
    )
    editor.delete_elements(track for track in editor.root.iter("{*}Track") if not len(track))
    for session in editor.root.iter("{*}MultiSportSession"):
        next_sport = session.find("{*}NextSport")
        if session.find("{*}FirstSport") is None and next_sport is not None:
            editor.rename_element(next_sport, "FirstSport")
            editor.delete_elements(next_sport.findall("{*}Transition"))


def _update_activity_ids(editor: Editor) -> None:
    """Set each activity's <Id>, which is its start time, from its first lap."""
    for activity in editor.root.iter("{*}Activity"):
        id_element, first_lap = activity.find("{*}Id"), activity.find("{*}Lap")
        if id_element is not None and first_lap is not None and (start := first_lap.get("StartTime")):
            editor.set_text(id_element, start)
