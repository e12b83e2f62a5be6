"""Real routes, error series and phone logs to mix into training. docs/model.md gives the layout and credit.

Every third trip of each kind, in name order, is held out: nothing here returns it for training.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

import kalmantrack
from kalmantrack.arrays import Floats, Mask, Vectors, find_runs
from training.routes import interpolate_line, measure_arc_length, project_on_line
from training.simulator.motion import Route
from training.simulator.receivers import ErrorSeries
from training.simulator.recording import Recording
from training.simulator.signals import blur

METRES_PER_DEGREE = 111_200
MIN_ROUTE_ROW_COUNT, MIN_ROUTE_SPEED_MPS, MIN_RELIEF_M = 200, 0.5, 12
SENSOR_COLUMNS = {
    "accuracy_m": "hacc",
    "hdop": "hdop",
    "speed_mps": "speed",
    "course_rad": "course",
    "cadence": "cadence",
}


@dataclass
class RealData:
    routes: list[Route] = field(default_factory=list)
    profiles: list[Route] = field(default_factory=list)  # routes whose elevations are a barometer's
    error_series: list[ErrorSeries] = field(default_factory=list)
    surveyed: list[Recording] = field(default_factory=list)
    good_recordings: list[Recording] = field(default_factory=list)  # which stand in for their own truth
    phone_logs: list[Recording] = field(default_factory=list)


def select_training_trips[Trip: (str, int)](trips: set[Trip]) -> set[Trip]:
    return {trip for index, trip in enumerate(sorted(trips)) if index % 3 != 2}


def get_drive_name(path: Path) -> str:
    """Return what the recordings of one surveyed drive by several receivers have in common."""
    return "-".join(path.stem.split("-")[:2])


def load_real_data(directory: Path) -> RealData:
    data = RealData()
    surveys = sorted(
        path for suite in ("receiver", "jitter") for path in directory.glob(f"accuracy/input/{suite}/*.csv")
    )
    drives = select_training_trips(set(map(get_drive_name, surveys)))
    for path in surveys:
        if get_drive_name(path) in drives:
            _add_survey(
                data,
                pd.read_csv(path),
                pd.read_csv(directory / "accuracy/truth" / path.parent.name / path.name),
            )
    logs = sorted(directory.glob("wild/phones/input/*/*.csv"))
    trips = select_training_trips({path.parent.name for path in logs})
    for path in logs:
        if path.parent.name in trips:
            route = pd.read_csv(directory / "wild/phones/route" / path.parent.name / path.name)
            data.phone_logs.append(_convert_phone_log(pd.read_csv(path), route))
    # Recordings in one degree of latitude count as one trip, since several devices may have recorded it.
    tables = list(_read_activities(directory / "corpus"))
    latitudes = select_training_trips({int(table.lat.median()) for table in tables})
    for table in tables:
        if int(table.lat.median()) in latitudes:
            _add_activity(data, table)
    return data


def _read_activities(directory: Path) -> Iterator[pd.DataFrame]:
    for path in sorted([*directory.glob("fit/*"), *directory.glob("tcx/*")]):
        with suppress(kalmantrack.ReadError):
            track = kalmantrack.read(path)
            points = track.points.dropna(subset=["time", "lat"])
            if len(points) >= MIN_ROUTE_ROW_COUNT and not track.is_planned:
                yield points


def _project_positions(table: pd.DataFrame, origin: pd.DataFrame) -> Vectors:
    lat, lon = origin.lat.iloc[0], origin.lon.iloc[0]
    east = (table.lon - lon) * np.cos(np.radians(lat))
    return METRES_PER_DEGREE * (east + 1j * (table.lat - lat)).to_numpy()


def _get_seconds(table: pd.DataFrame) -> Floats:
    time = pd.to_datetime(table.time, format="ISO8601")
    return (time - time.iloc[0]).dt.total_seconds().to_numpy()


def _build_recording(table: pd.DataFrame, position: Vectors, true_position: Vectors) -> Recording:
    dt_s = np.diff(_get_seconds(table), prepend=-1).clip(0.01)
    recording = Recording.from_truth(dt_s, np.arange(len(table)) == 0, true_position)
    sensors = {
        name: table[column].to_numpy(float) for name, column in SENSOR_COLUMNS.items() if column in table
    }
    recording = replace(recording, position=position, **sensors)
    return replace(recording, course_rad=np.radians(recording.course_rad))


def _add_survey(data: RealData, table: pd.DataFrame, truth: pd.DataFrame) -> None:
    recording = _build_recording(table, _project_positions(table, truth), _project_positions(truth, truth))
    data.surveyed.append(recording)
    error = recording.position - recording.true_position
    vertical_m = (table.ele - truth.ele).to_numpy() if "ele" in table and truth.ele.notna().all() else None
    data.error_series.append(
        ErrorSeries(error, None if vertical_m is None else vertical_m - np.median(vertical_m))
    )


def _convert_phone_log(table: pd.DataFrame, route_table: pd.DataFrame) -> Recording:
    """The route has no times, so the progress along it is interpolated between the fixes that lie on it."""
    position, route = _project_positions(table, route_table), _project_positions(route_table, route_table)
    index, fraction = project_on_line(position, route)
    arc_m = measure_arc_length(route)
    progress_m = interpolate_line(arc_m, index, fraction)
    progress_m[[0, -1]] = 0, arc_m[-1]
    is_anchor = np.abs(interpolate_line(route, index, fraction) - position) < 30
    is_anchor &= ~(table.hacc.to_numpy() > 150) & (np.diff(position, prepend=np.inf) != 0)
    is_anchor[[0, -1]] = True
    time_s = _get_seconds(table)
    progress_m = np.interp(time_s, time_s[is_anchor], np.sort(progress_m[is_anchor]))
    recording = _build_recording(table, position, np.interp(progress_m, arc_m, route))
    return replace(recording, route=route, route_progress_m=progress_m)


def _add_activity(data: RealData, table: pd.DataFrame) -> None:
    """Add the parts without a gap as profiles, and those without a step out of line too as routes."""
    time_s, position = _get_seconds(table), _project_positions(table, table)
    dt_s = np.diff(time_s, prepend=-1)
    velocity = np.diff(position, prepend=position[0]) / dt_s.clip(0.01)
    is_continuous = (dt_s > 0) & (dt_s < 12)
    for rows in _find_long_runs(is_continuous | (dt_s == 0)):
        route = _build_route(time_s[rows], position[rows], table.ele.to_numpy()[rows])
        elevation_m = route.elevation_m
        is_barometer = (
            np.median(np.abs(np.diff(elevation_m[::10], 3))) < 0.7 and np.abs(np.diff(elevation_m)).max() < 2
        )
        if is_barometer and np.ptp(elevation_m) > MIN_RELIEF_M:
            data.profiles.append(route)
    for rows in _find_long_runs(is_continuous & (np.abs(np.diff(velocity, prepend=0)) < 5)):
        if np.abs(velocity[rows]).mean() > MIN_ROUTE_SPEED_MPS:
            data.routes.append(_build_route(time_s[rows], position[rows], table.ele.to_numpy()[rows]))
            recording = _build_recording(table.iloc[rows], position[rows], position[rows])
            data.good_recordings.append(replace(recording, has_exact_truth=False))


def _find_long_runs(mask: Mask) -> list[slice]:
    return [
        slice(start, end)
        for start, end in zip(*find_runs(mask), strict=True)
        if end - start >= MIN_ROUTE_ROW_COUNT
    ]


def _build_route(time_s: Floats, position: Vectors, elevation_m: Floats) -> Route:
    seconds = np.arange(time_s[0], time_s[-1])
    width_s, dt_s = max(2, np.median(np.diff(time_s))), np.ones(len(seconds))
    path, elevation_m = (
        blur(np.interp(seconds, time_s, values), dt_s, width_s) for values in (position, elevation_m)
    )
    inner = slice(10, -10)  # the blur shortens both ends
    return Route(np.gradient(path)[inner], elevation_m[inner])
