"""The estimator's steps, in order: positions, rejected fixes, references, lanes, elevations.

Each step writes its results into the arrays of one `Trajectory`.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kalmantrack.arrays import (
    Floats,
    Vectors,
    compute_median,
    drop_nan,
    fill_nan,
    get_previous,
    make_slices,
    mark_changes,
    sum_by_group,
)
from kalmantrack.estimation.frame import LocalFrame
from kalmantrack.estimation.lanes.correction import apply_lanes
from kalmantrack.estimation.measurements import Measurements, NoiseLevels
from kalmantrack.estimation.models import MODELS
from kalmantrack.estimation.terrain import TerrainModel, describe_missing_tiles
from kalmantrack.estimation.trajectory import Trajectory
from kalmantrack.estimation.vertical.model import estimate_elevations
from kalmantrack.estimation.vertical.profiles import iterate_profiles
from kalmantrack.options import Options
from kalmantrack.timeline import Clock, Samples
from kalmantrack.timeline.gaps import compute_long_gap_threshold
from kalmantrack.track import Status, geodesy
lazy from kalmantrack.estimation.references.correction import apply_references
lazy from kalmantrack.estimation.references.index import ReferenceIndex

# After a gap this long, a track may go on anywhere on Earth, so it gets a new local frame.
MIN_NEW_FRAME_GAP_S = 10_800.0
# A fix is rejected if its residual exceeds `radius95_m` or this multiple of the median, within this range.
REJECTION_FACTOR, REJECTION_RANGE_M = 10.0, (20.0, 50.0)


class Aiding(NamedTuple):
    """The data that the user supplies besides the recording."""

    terrain: TerrainModel | None = None
    references: ReferenceIndex | None = None


NO_AIDING = Aiding()


def estimate_trajectory(
    samples: Samples, options: Options, aiding: Aiding = NO_AIDING, barometer: bool | None = None
) -> Trajectory:
    """Estimate every sample that has a usable time. `barometer` is what the device states, if anything."""
    terrain, references = aiding
    trajectory = Trajectory.from_recorded(
        samples.recorded, barometer, has_terrain=terrain is not None, has_references=references is not None
    )
    is_robust = MODELS[options.model].is_robust
    noise_levels, longest_count = NoiseLevels(), 0
    clocks = list(_split_clock(samples.clock, restart_at_gaps=not is_robust))
    for clock in clocks:
        levels = _estimate_positions(trajectory, samples, clock, options)
        if len(clock) > longest_count:
            noise_levels, longest_count = levels, len(clock)
    trajectory = replace(trajectory, noise_levels=noise_levels)
    _measure_residuals(trajectory, samples, is_robust)
    if references is not None:
        trajectory = replace(trajectory, reference_lines=apply_references(trajectory, samples, references))
    for clock in clocks:
        apply_lanes(trajectory, clock, options.lane)
    if references is not None or options.lane is not None:
        _measure_residuals(trajectory, samples, is_robust)
    return _estimate_elevations(trajectory, samples, options, terrain) if is_robust else trajectory


def collect_warnings(samples: Samples, trajectory: Trajectory, is_planned: bool) -> tuple[str, ...]:
    """Return warnings about fixes that got no estimate, and positions that the terrain does not cover."""
    has_fix = samples.recorded.has_fix
    warnings = []
    if (unchanged_count := int((has_fix & ~trajectory.is_estimated).sum())) > 0:
        if is_planned:
            cause = "this is a course, with no noise to remove, so its path is left unchanged"
        elif unchanged_count == has_fix.sum():
            cause = "the track has no usable times and may be a plan, so its path is left unchanged"
        else:
            cause = f"a part without usable times ({unchanged_count:,} of the points) is left unchanged"
        warnings.append(
            f"{cause}; if it was recorded at a steady step, give that step with --interval SECONDS"
        )
    if trajectory.is_on_terrain is not None:
        needs_terrain = trajectory.is_estimated | (has_fix & np.isnan(trajectory.elevation_m))
        is_uncovered = needs_terrain & ~trajectory.is_on_terrain
        if is_uncovered.any():
            warnings.append(
                describe_missing_tiles(trajectory.lat[is_uncovered], trajectory.lon[is_uncovered])
            )
    return tuple(warnings)


def _split_clock(clock: Clock, restart_at_gaps: bool) -> Iterator[Clock]:
    """Yield the estimable entries of each track, divided at very long gaps."""
    clock = clock.filter(clock.is_estimable)
    for track in clock.track_slices if len(clock) else ():
        entries = clock.select(track)
        dt_s = entries.time_s - get_previous(entries.time_s)
        is_long_gap = dt_s > compute_long_gap_threshold(compute_median(dt_s[dt_s > 0]))
        splits = np.flatnonzero(is_long_gap & (dt_s > MIN_NEW_FRAME_GAP_S))
        is_start = entries.is_start | (is_long_gap & restart_at_gaps)
        is_start[0] = is_start[splits] = True
        for part in make_slices(np.concatenate(([0], splits, [len(dt_s)]))):
            yield replace(entries, is_start=is_start).select(part)


def _estimate_positions(
    trajectory: Trajectory, samples: Samples, clock: Clock, options: Options
) -> NoiseLevels:
    """Fill in the horizontal estimates for the entries of `clock`."""
    index = clock.sample_index
    lat, lon = samples.recorded.lat[index], samples.recorded.lon[index]
    frame = LocalFrame.from_fixes(lat[clock.has_fix], lon[clock.has_fix])
    measurements = Measurements.from_samples(samples, clock, frame.project(lat, lon))
    estimate = MODELS[options.model].estimate_positions(measurements, options)

    unprojected = frame.unproject(estimate.position_m)
    is_unchanged = estimate.position_m == measurements.position_m
    velocity_mps = estimate.velocity_mps * ~estimate.is_stopped / unprojected.derivative
    trajectory.lat[index] = np.where(is_unchanged, lat, unprojected.lat)
    trajectory.lon[index] = np.where(is_unchanged, lon, unprojected.lon)
    trajectory.elevation_m[index] = fill_nan(estimate.elevation_m, samples.recorded.ele[index])
    trajectory.speed_mps[index] = np.abs(velocity_mps)
    trajectory.course_deg[index] = _compute_course(velocity_mps)
    trajectory.radius95_m[index] = estimate.radius95_m
    status = np.where(estimate.is_stopped, Status.STOPPED.value, Status.OK.value)
    trajectory.status[index] = np.where(clock.has_fix, status, Status.FILLED.value)
    trajectory.innovation[index] = estimate.innovation
    trajectory.is_unsupported[index] = estimate.is_unsupported
    trajectory.break_m[index] = estimate.break_m
    return estimate.noise_levels


def _measure_residuals(trajectory: Trajectory, samples: Samples, reject: bool) -> None:
    """Fill in `residual_m`. With `reject`, mark each far fix, and each repeat of a fix that became far."""
    recorded = samples.recorded
    offset_m = geodesy.compute_offsets(recorded.lat, recorded.lon, trajectory.lat, trajectory.lon)
    trajectory.residual_m[:] = np.abs(offset_m)
    threshold_m = trajectory.radius95_m.copy()
    for track in samples.order.find_tracks(trajectory.residual_m > REJECTION_RANGE_M[0]):
        usual_m = compute_median(drop_nan(trajectory.residual_m[track]))
        threshold_m[track] = np.minimum(threshold_m[track], REJECTION_FACTOR * usual_m)
    is_far = trajectory.residual_m > threshold_m.clip(*REJECTION_RANGE_M)
    if reject and is_far.any():
        is_new = mark_changes(recorded.lat) | mark_changes(recorded.lon)
        fix_number = np.cumsum(is_new)
        is_stale = ~is_new & (sum_by_group(fix_number, is_far) > 0)[fix_number]
        is_stale &= trajectory.has_status(Status.OK) & (trajectory.residual_m > 1)
        trajectory.status[is_far | is_stale] = Status.REJECTED


def _estimate_elevations(
    trajectory: Trajectory, samples: Samples, options: Options, terrain: TerrainModel | None
) -> Trajectory:
    """Fill in the elevations. Return the trajectory with `barometer` and its longest track's noise."""
    longest_count, noise_m, answers = 0, np.nan, set()
    for index, profile in iterate_profiles(samples, trajectory, terrain):
        estimate = estimate_elevations(profile, options, trajectory.barometer)
        answers.add(estimate.barometer)
        if not options.keep_elevation:
            trajectory.elevation_m[index] = estimate.elevation_m
            trajectory.elevation_dropout_m[index] = estimate.dropout_m
            if len(index) > longest_count:
                longest_count, noise_m = len(index), estimate.noise_m
    # The tracks of a table may come from different devices, and then neither answer holds for all.
    barometer = None if len(answers) > 1 else next(iter(answers), trajectory.barometer)
    noise_levels = trajectory.noise_levels._replace(elevation_noise_m=noise_m)
    return replace(trajectory, noise_levels=noise_levels, barometer=barometer)


def _compute_course(velocity_mps: Vectors) -> Floats:
    """Return degrees clockwise from north, or NaN at zero velocity."""
    course_deg = np.degrees(np.arctan2(velocity_mps.real, velocity_mps.imag))
    return np.where(velocity_mps == 0, np.nan, course_deg + 360 * (course_deg < 0))
