"""Estimate positions: run the stages, apply the user's noise levels and the guards, fill gaps."""

import math
from dataclasses import replace

import numpy as np

from kalmantrack.arrays import (
    Floats,
    Mask,
    Vectors,
    compute_median,
    find_neighbors,
    get_previous,
    mark_changes,
    sum_by_group,
)
from kalmantrack.estimation.blocks import iterate_estimation_blocks
from kalmantrack.estimation.horizontal import guards
from kalmantrack.estimation.horizontal.channel import SQUARED_RADIUS, STOP_ODDS, HorizontalChannel
from kalmantrack.estimation.learned.features import MIN_ROW_COUNT, compute_steps, shift_back
from kalmantrack.estimation.learned.smoother import Noise
from kalmantrack.estimation.learned.stages import Stage, run_stages, solve_stage
from kalmantrack.estimation.measurements import LocalEstimate, Measurements, NoiseLevels
from kalmantrack.estimation.trajectory import RADIUS95_SIGMAS
from kalmantrack.options import Options

DEFAULT_RADIUS_M = 15.0  # for too few fixes to judge
RADIUS_CALIBRATION = 1.05  # centres the coverage of real errors on 95%
MEDIAN_NIS = math.log(2)  # of an isotropic normal innovation in two dimensions
# An unseen turn makes a filled position wrong by about this share of its distance from the nearest fix.
FILLED_ERROR_FRACTION = 0.4
CONFIDENT_STOP_ODDS, MAX_STOP_SPEED_MPS = 3.0, 0.1


@np.errstate(all="ignore")  # absurd input may overflow, and the guards check the result
def estimate_positions(measurements: Measurements, options: Options) -> LocalEstimate:
    # A duplicate row is no second measurement.
    is_new = mark_changes(measurements.time_s) | mark_changes(measurements.position_m) | measurements.is_start
    has_fix = ~np.isnan(measurements.position_m.real) & is_new
    if has_fix.all():
        return _estimate_blocks(measurements, options)
    return _fill_gaps(measurements, has_fix, _estimate_blocks(measurements.select(has_fix), options))


def _estimate_blocks(fixes: Measurements, options: Options) -> LocalEstimate:
    estimates = []
    for rows, core in iterate_estimation_blocks(len(fixes)):
        block = replace(fixes.select(rows), is_start=np.r_[True, fixes.is_start[rows][1:]])
        estimates.append(_estimate_fixes(block, options).select(core))
    return LocalEstimate.concatenate(estimates)


def _estimate_fixes(fixes: Measurements, options: Options) -> LocalEstimate:
    if len(fixes) < MIN_ROW_COUNT:
        return _keep_fixes(fixes)
    channel = HorizontalChannel.from_measurements(fixes)
    stage = run_stages("horizontal", channel)
    scale = _estimate_variance_scale(stage)
    noise_levels = _summarize_noise(stage, scale)
    if options.gps_noise or options.acceleration:
        stage, noise_levels = _impose_noise_levels(stage, noise_levels, options)
    stage = _hold_stops(stage)
    states, series = stage.filtered_states if options.forward_only else stage.states, channel.series

    position_m = guards.limit_extrapolation(series, states.position)
    radius_m = RADIUS_CALIBRATION * np.sqrt(stage.predictions[SQUARED_RADIUS]) + np.abs(
        position_m - states.position
    )
    deviation_m = channel.features.magnitudes["deviation"]
    is_unsupported = guards.mark_unsupported(series, position_m, deviation_m, fixes.accuracy_m)
    velocity_mps = states.velocity
    if is_unsupported.any():
        # Either may be right, so the radius covers both.
        disagreement_m = np.nan_to_num(np.abs(position_m - series.fix), posinf=0)
        radius_m = np.where(is_unsupported, np.fmax(radius_m, DEFAULT_RADIUS_M) + disagreement_m, radius_m)
        position_m = np.where(is_unsupported, series.fix, position_m)
        velocity_mps = np.where(is_unsupported, channel.initial_states.velocity, velocity_mps)
    return LocalEstimate(
        position_m=position_m,
        velocity_mps=_limit_velocity(series.dt_s, fixes.follows_pause, position_m, velocity_mps),
        radius95_m=radius_m,
        elevation_m=fixes.elevation_m,
        is_stopped=(stage.predictions[STOP_ODDS] > 1)
        & (np.abs(velocity_mps) < MAX_STOP_SPEED_MPS)
        & ~is_unsupported,
        is_unsupported=is_unsupported,
        break_m=guards.measure_breaks(series, position_m, velocity_mps),
        innovation=stage.innovation / math.sqrt(scale),
        noise_levels=noise_levels,
    )


def _keep_fixes(fixes: Measurements) -> LocalEstimate:
    dt_s = compute_steps(fixes.time_s) * ~fixes.follows_pause
    step_m = compute_steps(fixes.position_m)
    return LocalEstimate(
        position_m=fixes.position_m,
        velocity_mps=np.full(len(fixes), step_m[-1] / dt_s[-1] if dt_s[-1] else 0j),
        radius95_m=np.fmax(fixes.accuracy_m, DEFAULT_RADIUS_M),
        elevation_m=fixes.elevation_m,
        is_stopped=np.zeros(len(fixes), dtype=bool),
        is_unsupported=np.zeros(len(fixes), dtype=bool),
        break_m=np.zeros(len(fixes)),
        innovation=np.full(len(fixes), np.nan, dtype=complex),
        noise_levels=NoiseLevels(),
    )


def _estimate_variance_scale(stage: Stage) -> float:
    """Return the factor on all variances that fits the innovations. Training leaves it undetermined."""
    squared = np.square(np.abs(stage.innovation[~stage.problem.is_start]))
    scale = compute_median(squared[squared > 0]) / (2 * MEDIAN_NIS)
    return scale if 0 < scale < math.inf else 1.0


def _summarize_noise(stage: Stage, scale: float) -> NoiseLevels:
    fix, acceleration, squared_radius = (
        compute_median(stage.predictions[row]) for row in (Noise.FIX, Noise.ACCELERATION, SQUARED_RADIUS)
    )
    return NoiseLevels(
        gps_noise_m=math.sqrt(scale * fix),
        gps_drift_m=math.sqrt(squared_radius) / RADIUS95_SIGMAS,
        acceleration_mps2=math.sqrt(scale * acceleration),
    )


def _impose_noise_levels(stage: Stage, fitted: NoiseLevels, options: Options) -> tuple[Stage, NoiseLevels]:
    """Smooth again with the user's levels as the medians. Outliers and corners keep their relative size."""
    imposed = fitted._replace(
        gps_noise_m=options.gps_noise or fitted.gps_noise_m,
        acceleration_mps2=options.acceleration or fitted.acceleration_mps2,
    )
    predictions = stage.predictions.astype(float)
    predictions[Noise.FIX] *= (imposed.gps_noise_m / fitted.gps_noise_m) ** 2
    predictions[Noise.ACCELERATION] *= (imposed.acceleration_mps2 / fitted.acceleration_mps2) ** 2
    return solve_stage(stage.problem, predictions), imposed


def _hold_stops(stage: Stage) -> Stage:
    """Smooth again without process noise in each confident stop, if the estimate crept during any."""
    is_stopped = stage.predictions[STOP_ODDS] > CONFIDENT_STOP_ODDS
    is_held = is_stopped & get_previous(is_stopped) & ~stage.problem.is_start
    rows = np.flatnonzero(is_held)
    creep_m = np.abs(stage.states.position[rows] - stage.states.position[rows - 1])
    if not sum_by_group(rows - np.arange(len(rows)), creep_m).max(initial=0) > 1:
        return stage
    predictions = stage.predictions.copy()
    predictions[Noise.ZERO_VELOCITY, is_stopped] = 0
    predictions[np.ix_([Noise.ACCELERATION, Noise.POSITION_STEP], is_held)] = 0
    return solve_stage(stage.problem, predictions)


def _limit_velocity(dt_s: Floats, follows_pause: Mask, position_m: Vectors, velocity_mps: Vectors) -> Vectors:
    """Return the velocity, but no faster than the faster of the two steps beside each fix."""
    step_mps = np.abs(compute_steps(position_m)) / dt_s * ~follows_pause
    limit_mps, speed_mps = np.maximum(step_mps, shift_back(step_mps)), np.abs(velocity_mps)
    factor: Floats = np.divide(limit_mps, speed_mps, out=np.ones_like(limit_mps), where=speed_mps > limit_mps)
    return np.asarray(velocity_mps * factor)


def _fill_gaps(measurements: Measurements, has_fix: Mask, estimate: LocalEstimate) -> LocalEstimate:
    """Return the estimate of the fixes, with each other sample on the line between its two neighbours."""
    before, after = find_neighbors(has_fix)
    fix_number = np.cumsum(has_fix) - 1
    first, second = estimate.select(fix_number[before]), estimate.select(fix_number[after])
    time_s = measurements.time_s
    duration_s = time_s[after] - time_s[before]
    fraction: Floats = np.divide(
        time_s - time_s[before], duration_s, out=np.zeros(len(time_s)), where=duration_s > 0
    )
    chord_m = second.position_m - first.position_m
    nearest_fix_m = np.minimum(fraction, 1 - fraction) * np.abs(chord_m)
    return replace(
        first,
        position_m=first.position_m + fraction * chord_m,
        velocity_mps=first.velocity_mps + fraction * (second.velocity_mps - first.velocity_mps),
        radius95_m=np.hypot(
            np.maximum(first.radius95_m, second.radius95_m), FILLED_ERROR_FRACTION * nearest_fix_m
        ),
        elevation_m=measurements.elevation_m,
        is_stopped=first.is_stopped & second.is_stopped,
        break_m=first.break_m * has_fix,
        innovation=np.where(has_fix, first.innovation, np.nan),
    )
