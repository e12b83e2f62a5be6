"""The statistics as plain text and tables, for the terminal, the figure and the page."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from kalmantrack.metrics.messages import describe_findings, group_findings
from kalmantrack.track import sports
from kalmantrack.units import UnitSystem, format_count, format_duration

type StatsMapping = Mapping[str, Any]  # a `Stats` or `PartStats`, possibly loaded from a manifest
type Table = list[list[str]]  # the first row is the header
type Formatter = Callable[[float], str]

HEADLINES = {
    "good": "Good: nothing needed repair.",
    "repaired": "Repaired: the recording had faults, and they are mended.",
    "doubtful": "Doubtful: not all of it could be mended.",
}
RESIDUAL_TEMPLATES = {
    "horizontal_mean_m": "mean {:,.2f} m",
    "horizontal_rms_m": "RMS {:,.2f} m",
    "horizontal_p95_m": "95% {:,.2f} m",
}
NOISE_TEMPLATES = {
    "gps_noise_m": "jitter {:.2f} m",
    "gps_drift_m": "drift {:.2f} m",
    "acceleration_mps2": "acceleration {:.2f} m/s²",
    "elevation_noise_m": "height {:.2f} m",
}
HEALTH_TEMPLATES = {
    "mean_nis": "mean NIS {:.2f}",
    "innovation_autocorrelation": "lag-1 autocorrelation {:.2f}",
}
MAX_LISTED_PARTS = 12
MAX_PART_NAME_LENGTH = 28


def list_findings(stats: StatsMapping, units: UnitSystem) -> list[str]:
    """Return one sentence for each kind of finding, the most severe first."""
    return [describe_findings(group, units) for group in group_findings(stats["findings"])]


def describe_activity(stats: StatsMapping) -> str:
    start = None
    if stats["start_time"]:
        start = f"{datetime.fromisoformat(stats['start_time']):%d %b %Y %H:%M} UTC".lstrip("0")
    return ", ".join(filter(None, (stats["name"], format_sport(stats), start, stats["device"])))


def build_comparison_table(stats: StatsMapping, units: UnitSystem) -> Table:
    """Return the recorded, smoothed and device values of each total that the track has."""
    average_label, format_average = _choose_average_format(stats, units)
    speed_mps = stats["average_speed_mps"]
    raw_speed_mps = None
    if stats["moving_time_s"] and speed_mps:
        raw_speed_mps = speed_mps * stats["raw_distance_m"] / stats["smoothed_distance_m"]
    rows: list[tuple[str, Formatter, float | None, float | None, float | None]] = [
        (
            "Distance",
            units.format_distance,
            stats["raw_distance_m"],
            stats["smoothed_distance_m"],
            stats["device_distance_m"],
        ),
        (
            "Ascent",
            units.format_length,
            stats["raw_ascent_m"],
            stats["smoothed_ascent_m"],
            stats["device_ascent_m"],
        ),
        ("Descent", units.format_length, stats["raw_descent_m"], stats["smoothed_descent_m"], None),
        (average_label, format_average, raw_speed_mps, speed_mps, None),
        ("Top speed", units.format_speed, stats["raw_top_speed_mps"], stats["top_speed_mps"], None),
    ]
    table = [["", "recorded", "smoothed", "device"]]
    for label, formatter, raw, smoothed, device in rows:
        if smoothed is not None:
            table.append([label, *(_format_optional(value, formatter) for value in (raw, smoothed, device))])
    if stats["device_distance_m"] is None and stats["device_ascent_m"] is None:
        return [row[:-1] for row in table]
    return table


def build_parts_table(stats: StatsMapping, units: UnitSystem) -> Table:
    """Return a row for each leg or track, or no table if there is only one."""
    parts = stats["parts"]
    if len(parts) < 2:
        return []
    id_label = f"by {', '.join(stats['id_columns'])}" if stats["id_columns"] else ""
    table = [[id_label, "distance", "ascent", "moving", "average"]]
    for number, part in enumerate(parts[:MAX_LISTED_PARTS], 1):
        _, format_average = _choose_average_format(part, units)
        table.append(
            [
                format_part_name(part, number),
                _format_optional(part["smoothed_distance_m"], units.format_distance),
                _format_optional(part["smoothed_ascent_m"], units.format_length),
                _format_optional(part["moving_time_s"], format_duration),
                _format_optional(part["average_speed_mps"], format_average),
            ]
        )
    if len(parts) > MAX_LISTED_PARTS:
        table.append([f"and {len(parts) - MAX_LISTED_PARTS:,} more", "", "", "", ""])
    return table


def format_sport(stats: StatsMapping) -> str:
    return str(stats["sport"] or "").replace("_", " ")


def format_part_name(part: StatsMapping, number: int) -> str:
    name = part["name"] or format_sport(part) or "Track"
    return f"{number}. {name[:MAX_PART_NAME_LENGTH]}"


def build_details(stats: StatsMapping, units: UnitSystem, verbose: bool = False) -> dict[str, str]:
    """Return the times, counts and residuals by label. `verbose` adds the filter's own values."""
    details = {
        "Time": _describe_time(stats),
        "Points": _describe_points(stats),
        "Points moved": _describe_residuals(stats, "horizontal", units.format_distance),
        "Heights moved": _describe_residuals(stats, "vertical", units.format_length),
    }
    if verbose:
        details["Segments"] = f"{stats['segments']:,}"
        details["Residuals"] = _fill_templates(stats, RESIDUAL_TEMPLATES)
        details[f"Noise ({stats['model']})"] = _fill_templates(stats, NOISE_TEMPLATES)
        details["Filter health"] = _fill_templates(stats, HEALTH_TEMPLATES)
    return {label: text for label, text in details.items() if text}


def _describe_time(stats: StatsMapping) -> str:
    if not stats["elapsed_time_s"]:
        return ""
    moving, elapsed = format_duration(stats["moving_time_s"]), format_duration(stats["elapsed_time_s"])
    return f"{moving} moving, {elapsed} in all, {format_count(stats['stops'], 'stop')}"


def _describe_points(stats: StatsMapping) -> str:
    repairs = ", ".join(f"{stats[status]:,} {status}" for status in ("rejected", "filled") if stats[status])
    return f"{stats['points']:,} ({repairs})" if repairs else f"{stats['points']:,}"


def _describe_residuals(stats: StatsMapping, axis: str, formatter: Formatter) -> str:
    median_m, max_m = stats[f"{axis}_median_m"], stats[f"{axis}_max_m"]
    if max_m is None:
        return ""
    return f"{formatter(median_m)} typically, {formatter(max_m)} at most" if max_m else "not at all"


def _fill_templates(stats: StatsMapping, templates: Mapping[str, str]) -> str:
    return ", ".join(
        template.format(stats[key]) for key, template in templates.items() if stats[key] is not None
    )


def _format_optional(value: float | None, formatter: Formatter) -> str:
    return "" if value is None else formatter(value)


def _choose_average_format(stats: StatsMapping, units: UnitSystem) -> tuple[str, Formatter]:
    is_swimming = sports.is_swimming(stats["sport"])
    if is_swimming or sports.is_on_foot(stats["sport"]):
        return "Average pace", lambda speed_mps: units.format_pace(speed_mps, is_swimming)
    return "Average speed", units.format_speed
