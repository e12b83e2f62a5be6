"""Estimate elevations: smooth a receiver's, and keep a barometer's apart from its faults and its offset."""

from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import Floats, compute_median, drop_nan, fill_nan, has_values, mark_excursions
from kalmantrack.estimation.blocks import iterate_estimation_blocks
from kalmantrack.estimation.learned.features import MIN_ROW_COUNT
from kalmantrack.estimation.learned.stages import run_stages
from kalmantrack.estimation.vertical.channel import BAROMETER_ODDS, Profile, VerticalChannel, find_knots
from kalmantrack.options import Options
lazy from kalmantrack.estimation.windows import average_windows

# Elevations are kept if they are more likely a barometer's than not, and called so from this probability.
CERTAIN_BAROMETER_PROBABILITY = 0.75
# A fault of a barometer is a run of residuals over the first size that somewhere exceeds the second.
FAULT_THRESHOLDS_M = 2.0, 12.0
WEATHER_WINDOW_S = 900.0  # over which a barometer's offset from the terrain is averaged
# A dropout is a residual of this many times the median one, limited to this range.
DROPOUT_FACTOR, DROPOUT_RANGE_M = 8.0, (20.0, 50.0)


class ElevationEstimate(NamedTuple):
    elevation_m: Floats
    dropout_m: Floats  # the correction where it is far beyond the noise, or 0
    noise_m: float
    barometer: bool | None


@np.errstate(all="ignore")  # absurd input may overflow, and the result is checked
def estimate_elevations(profile: Profile, options: Options, barometer: bool | None) -> ElevationEstimate:
    """`barometer` is what the device states about itself, if anything."""
    cores, estimates = [], []
    for rows, core in iterate_estimation_blocks(len(profile.time_s)):
        block = Profile._make(values[rows] for values in profile)
        block = block._replace(is_start=np.r_[True, block.is_start[1:]])
        estimate = _estimate_block(block, options, barometer)
        estimates.append(estimate)
        cores.append((estimate.elevation_m[core], estimate.dropout_m[core]))
    elevation_m, dropout_m = np.concatenate(cores, axis=1)
    return estimates[0]._replace(elevation_m=elevation_m, dropout_m=dropout_m)


def _estimate_block(profile: Profile, options: Options, barometer: bool | None) -> ElevationEstimate:
    unchanged_m = fill_nan(profile.elevation_m, profile.terrain_m)
    if len(find_knots(profile.time_s, profile.is_start)) < MIN_ROW_COUNT:
        return ElevationEstimate(unchanged_m, np.zeros(len(unchanged_m)), np.nan, barometer)
    channel = VerticalChannel.from_profile(profile, barometer)
    stage = run_stages("vertical", channel)
    states = stage.filtered_states if options.forward_only else stage.states
    smoothed_m = np.interp(profile.time_s, channel.knots.time_s, states.position.real)
    smoothed_m = np.where(np.isfinite(smoothed_m), smoothed_m, unchanged_m)
    if not has_values(profile.elevation_m):
        return ElevationEstimate(smoothed_m, np.zeros(len(smoothed_m)), np.nan, barometer)

    odds = stage.predictions[BAROMETER_ODDS][~np.isnan(channel.knots.elevation_m)]
    probability = float(np.mean(odds / (1 + odds)))
    recorded_m = profile.elevation_m - channel.datum_m
    if probability > 1 / 2:
        smoothed_m = _restore_barometer(profile, recorded_m, smoothed_m)
    residual_m = np.abs(recorded_m - smoothed_m)
    noise_m = compute_median(drop_nan(residual_m))
    is_dropout = residual_m > np.clip(DROPOUT_FACTOR * noise_m, *DROPOUT_RANGE_M)
    if barometer is None or probability < 1 / 2:
        barometer = probability > CERTAIN_BAROMETER_PROBABILITY
    return ElevationEstimate(smoothed_m, np.where(is_dropout, residual_m, 0), noise_m, barometer)


def _restore_barometer(profile: Profile, recorded_m: Floats, smoothed_m: Floats) -> Floats:
    """Return the recorded elevations, without their slow offset from the terrain and outside their faults."""
    if has_values(profile.terrain_m):
        residual_m = recorded_m - smoothed_m
        weight = 1 / (1 + (residual_m / FAULT_THRESHOLDS_M[1]) ** 4)
        recorded_m = recorded_m - average_windows(residual_m, weight, profile.time_s, WEATHER_WINDOW_S)
    is_fault = mark_excursions(recorded_m - smoothed_m, *FAULT_THRESHOLDS_M)
    return np.where(is_fault | np.isnan(recorded_m), smoothed_m, recorded_m)
