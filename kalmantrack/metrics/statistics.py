"""The statistics that say what smoothing changed."""

from typing import TypedDict, cast

import numpy as np

from kalmantrack.arrays import Floats, Vectors, drop_nan, has_values
from kalmantrack.metrics.distance import MIN_OUTAGE_S
from kalmantrack.metrics.findings import collect_findings
from kalmantrack.metrics.messages import VERDICTS, Finding, compute_severity
from kalmantrack.metrics.motion import compute_step_ascents
from kalmantrack.metrics.parts import MIN_MOVING_TIME_S, PartStats, PartTotals, to_json_numbers
from kalmantrack.metrics.steps import Estimation
from kalmantrack.metrics.stops import Stop, list_stops
from kalmantrack.track import Status

type Numbers = dict[str, float | None]  # fields of `Stats`; NaN also means None


class Stats(TypedDict):
    """Plain values, ready for JSON. A value that is undefined for the track is None."""

    verdict: str
    verdict_size_m: float
    findings: list[Finding]
    start_time: str | None
    name: str | None
    sport: str | None
    device: str | None
    points: int
    segments: int
    rejected: int
    filled: int
    stops: int
    raw_distance_m: float | None
    smoothed_distance_m: float | None
    device_distance_m: float | None
    raw_ascent_m: float | None
    smoothed_ascent_m: float | None
    device_ascent_m: float | None
    raw_descent_m: float | None
    smoothed_descent_m: float | None
    elapsed_time_s: float | None
    moving_time_s: float | None
    average_speed_mps: float | None
    raw_top_speed_mps: float | None
    top_speed_mps: float | None
    horizontal_mean_m: float | None
    horizontal_rms_m: float | None
    horizontal_median_m: float | None
    horizontal_p95_m: float | None
    horizontal_max_m: float | None
    vertical_mean_m: float | None
    vertical_rms_m: float | None
    vertical_median_m: float | None
    vertical_p95_m: float | None
    vertical_max_m: float | None
    mean_nis: float | None
    innovation_autocorrelation: float | None
    model: str
    gps_noise_m: float | None
    gps_drift_m: float | None
    acceleration_mps2: float | None
    elevation_noise_m: float | None
    id_columns: list[str]
    parts: list[PartStats]
    stop_list: list[Stop]
    warnings: list[str]


@np.errstate(over="ignore")  # a placeholder elevation such as 1e308 gives None
def compute_statistics(estimation: Estimation) -> Stats:
    track, samples, trajectory = estimation.track, estimation.samples, estimation.trajectory
    part_labels = track.get_part_labels()
    parts = PartTotals.from_estimation(estimation, len(part_labels))
    findings = collect_findings(estimation, part_labels)
    severity = compute_severity(findings)
    stops = list_stops(estimation, part_labels)
    start_times = [time for time in parts.start_times if time]
    if track.ids:
        start_times.sort()
    numbers = {
        **_summarize_distance(estimation, parts),
        **_summarize_time(estimation, parts),
        **_summarize_residuals("horizontal", trajectory.residual_m),
        **_summarize_residuals("vertical", np.abs(trajectory.elevation_m - samples.recorded.ele)),
        **_summarize_innovations(trajectory.innovation),
        **trajectory.noise_levels._asdict(),
    }
    stats = {
        "verdict": VERDICTS[severity.rank],
        "verdict_size_m": round(severity.size_m, 1),
        "findings": findings,
        "start_time": start_times[0] if start_times else None,
        "name": track.name,
        "sport": track.sport,
        "device": track.device,
        "points": len(track.columns),
        "segments": int(samples.is_segment_start.sum()) + 1,
        "rejected": int(trajectory.has_status(Status.REJECTED).sum()),
        "filled": int(trajectory.has_status(Status.FILLED).sum()),
        "stops": len(stops),
        **dict(zip(numbers, to_json_numbers(np.array(list(numbers.values()), dtype=float)), strict=True)),
        "model": estimation.options.model,
        "id_columns": [str(name) for name in track.ids],
        "parts": parts.to_stats(part_labels),
        "stop_list": stops,
        "warnings": [str(warning) for warning in track.warnings],
    }
    return cast(Stats, {name: stats[name] for name in Stats.__annotations__})


def _summarize_distance(estimation: Estimation, parts: PartTotals) -> Numbers:
    samples = estimation.samples
    has_raw_elevation = has_values(samples.recorded.ele)
    raw_descent_m = compute_step_ascents(-samples.recorded.ele, samples.active_interval)
    return {
        "raw_distance_m": _sum_known(parts.raw_distance_m),
        "smoothed_distance_m": _sum_known(parts.distance_m),
        "device_distance_m": estimation.track.device_distance_m,
        "raw_ascent_m": estimation.steps.raw_ascent_m.sum() if has_raw_elevation else None,
        "smoothed_ascent_m": _sum_known(parts.ascent_m),
        "device_ascent_m": estimation.track.device_ascent_m,
        "raw_descent_m": raw_descent_m.sum() if has_raw_elevation else None,
        "smoothed_descent_m": _sum_known(parts.descent_m),
    }


def _summarize_time(estimation: Estimation, parts: PartTotals) -> Numbers:
    time_s = estimation.samples.elapsed_s
    time_span_s = np.fmax.reduce(time_s) - np.fmin.reduce(time_s)
    moving_time_s = _sum_known(parts.moving_time_s)
    raw_speed_mps = _compute_raw_speeds(estimation)
    return {
        # The sum is the greater if the parts overlap in time, as the tracks of a GPX file may.
        "elapsed_time_s": np.fmax(_sum_known(parts.elapsed_time_s), time_span_s),
        "moving_time_s": moving_time_s,
        "average_speed_mps": _sum_known(parts.moving_distance_m) / moving_time_s
        if moving_time_s >= MIN_MOVING_TIME_S
        else None,
        "raw_top_speed_mps": raw_speed_mps.max() if len(raw_speed_mps) else None,
        "top_speed_mps": np.fmax.reduce(parts.top_speed_mps),
    }


def _compute_raw_speeds(estimation: Estimation) -> Floats:
    """Return the speed of each step between two fixes that has valid times, and no gap or outage in it."""
    samples = estimation.samples
    fixes = np.flatnonzero(samples.recorded.has_fix)
    dt_s = np.diff(samples.elapsed_s[fixes])
    is_outage = (np.diff(fixes) > 1) & (dt_s > MIN_OUTAGE_S)
    is_valid = (dt_s > 0) & ~is_outage & (np.diff(np.cumsum(samples.follows_gap)[fixes]) == 0)
    return np.asarray(estimation.steps.raw_distance_m[fixes[1:][is_valid]] / dt_s[is_valid])


def _summarize_residuals(axis: str, residual_m: Floats) -> Numbers:
    names = [f"{axis}_{statistic}_m" for statistic in ("mean", "rms", "median", "p95", "max")]
    residual_m = np.sort(drop_nan(residual_m))
    count = len(residual_m)
    if not count:
        return dict.fromkeys(names)
    quantiles_m = np.interp(np.array([0.5, 0.95, 1]) * (count - 1), np.arange(count), residual_m)
    return dict(zip(names, (residual_m.mean(), np.sqrt(np.mean(residual_m**2)), *quantiles_m), strict=True))


def _summarize_innovations(innovation: Vectors) -> Numbers:
    """Return the filter's health: correct noise levels give a mean NIS of 1 and no autocorrelation."""
    y = innovation[~np.isnan(innovation)]
    sum_of_squares = float(np.vdot(y, y).real)
    lagged_sum = float(np.vdot(y[1:], y[:-1]).real)
    return {
        "mean_nis": sum_of_squares / (2 * len(y)) if len(y) else None,
        "innovation_autocorrelation": lagged_sum / sum_of_squares if sum_of_squares else None,
    }


def _sum_known(values: Floats) -> float:
    return float(np.nansum(values)) if has_values(values) else np.nan
