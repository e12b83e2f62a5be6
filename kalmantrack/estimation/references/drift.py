"""The slow drift of a smoothed path, measured against the references that it follows.

The state is the path's error d, east and north, and the lateral error r that the references share:

    d' = d·exp(-dt/τ) + noise      r' = r·exp(-dt/τ) + noise      offset to the references = r - n·d + noise

n is the normal of the reference. Each offset measures d in one direction only, but d persists through a
bend, so the error along the path is observable too.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kalmantrack import kalman
from kalmantrack.arrays import (
    Floats,
    Ints,
    Mask,
    RowArrays,
    Vectors,
    get_previous,
    mark_changes,
    sum_by_group,
)
from kalmantrack.estimation.references import parameters
from kalmantrack.estimation.references.index import Matches, ReferenceIndex
from kalmantrack.estimation.windows import average_windows

MATCHING_PASSES = 2
CONSENSUS_ITERATIONS = 3
# A reference is the recording itself if this fraction of its signature fixes are this close to it.
SELF_MATCH_FRACTION = 0.7
SELF_MATCH_DISTANCE_M = 1.5


@dataclass(frozen=True, eq=False)
class SmoothedPath(RowArrays):
    """One smoothed track, with an element for each estimated sample."""

    moving_time_s: Floats  # constant during a stop
    position: Vectors  # in Web Mercator
    scale: Floats  # metres per Mercator unit
    error_m: Floats
    distance_m: Floats
    unix_time_s: Floats
    recorded_position: Vectors
    day: float


class DriftEstimate(NamedTuple):
    """The first three fields have an element for each element of the `SmoothedPath`."""

    correction_m: Vectors
    error_m: Floats
    is_covered: Mask
    knot_index: Ints  # the path element of each knot
    matches: Matches


@dataclass(frozen=True, eq=False)
class LateralOffsets(RowArrays):
    """How far a reference lies to the left: for each match, or for each knot with NaN for no reference."""

    normal: Vectors
    offset_m: Floats
    variance_m2: Floats


def estimate_drift(path: SmoothedPath, references: ReferenceIndex) -> DriftEstimate:
    knot_index = np.flatnonzero(np.diff(path.distance_m // parameters.KNOT_SPACING_M, prepend=-1))
    knots = path.select(knot_index)
    heading = _compute_heading(knots)
    radius_m = parameters.SEARCH_RADIUS_SIGMAS * np.hypot(knots.error_m, parameters.ROUTE_ERROR_M)
    radius = np.minimum(radius_m, parameters.MAX_SEARCH_RADIUS_M) / knots.scale

    drift_m: Vectors = np.zeros(len(knots), dtype=complex)
    is_self = None
    for _ in range(MATCHING_PASSES):
        matches = references.find_matches(knots.position - drift_m / knots.scale, heading, radius)
        if is_self is None:
            is_self = _mark_self_references(path, references, np.unique(matches.path))
        matches = matches.select(_mark_followed(knots, matches, references) & ~is_self[matches.path])
        offsets = _measure_offsets(knots, heading, matches, references)
        redundancy = _compute_redundancy(matches, references, path.day)
        consensus = _find_consensus(knots, drift_m, matches, offsets, redundancy)
        lane_m = _estimate_lane_offset(knots, consensus)
        consensus.offset_m[:] -= lane_m
        consensus.variance_m2[:] += lane_m**2
        drift_m, remaining_error_m = _smooth_drift(knots, consensus)

    share = _limit_rescaling(knots, drift_m)
    drift_m *= share
    remaining_error_m += (1 - share * parameters.OBSERVABLE_ERROR_FRACTION) * (
        knots.error_m - remaining_error_m
    )
    error_ratio = np.interp(path.distance_m, knots.distance_m, remaining_error_m / knots.error_m)
    coverage = np.interp(path.distance_m, knots.distance_m, ~np.isnan(consensus.offset_m))
    correction_m = np.interp(path.distance_m, knots.distance_m, -drift_m)
    return DriftEstimate(correction_m, path.error_m * error_ratio, coverage > 0.5, knot_index, matches)


def _compute_heading(knots: SmoothedPath) -> Vectors:
    """Return unit vectors along the path, from chords that are long compared with the position error."""
    half_chord_m = parameters.KNOT_SPACING_M + knots.error_m
    ahead = np.interp(knots.distance_m + half_chord_m, knots.distance_m, knots.position)
    behind = np.interp(knots.distance_m - half_chord_m, knots.distance_m, knots.position)
    return _normalize(ahead - behind)


def _normalize(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / (np.abs(vectors) + 1e-9))


def _mark_self_references(path: SmoothedPath, references: ReferenceIndex, candidates: Ints) -> Mask:
    """Mark the references that are the recording itself, in any format, whole or in part."""
    is_self = np.zeros(len(references.paths), dtype=bool)
    timed = np.flatnonzero(~np.isnan(path.unix_time_s + path.recorded_position.real))
    fixes = path.select(timed[np.argsort(path.unix_time_s[timed], kind="stable")])
    for candidate in candidates.tolist():
        reference = references.paths[candidate]
        time_s, position = reference.signature_time_s, reference.signature_position
        if np.isnan(reference.day):
            is_match = np.isin(position.round(), path.recorded_position.round())
        else:
            is_concurrent = (time_s >= fixes.unix_time_s.min(initial=np.inf)) & (
                time_s <= fixes.unix_time_s.max(initial=-np.inf)
            )
            if not is_concurrent.any():
                continue
            time_s, position = time_s[is_concurrent], position[is_concurrent]
            to_recorded = np.abs(np.interp(time_s, fixes.unix_time_s, fixes.recorded_position) - position)
            to_smoothed = np.abs(np.interp(time_s, fixes.unix_time_s, fixes.position) - position)
            is_match = np.minimum(to_recorded, to_smoothed) * path.scale[0] < SELF_MATCH_DISTANCE_M
        is_self[candidate] = is_match.mean() >= SELF_MATCH_FRACTION
    return is_self


def _measure_offsets(
    knots: SmoothedPath, heading: Vectors, matches: Matches, references: ReferenceIndex
) -> LateralOffsets:
    step = references.position[matches.vertex] - references.position[matches.vertex - 1]
    normal = _normalize(1j * step)
    is_reversed = (step * heading[matches.knot].conj()).real < 0
    normal[is_reversed] *= -1
    offset = ((matches.position - knots.position[matches.knot]) * normal.conj()).real
    variance_m2 = references.error_m[matches.vertex] ** 2 + parameters.LINE_ERROR_M**2
    return LateralOffsets(normal, offset * knots.scale[matches.knot], variance_m2)


def _mark_followed(knots: SmoothedPath, matches: Matches, references: ReferenceIndex) -> Mask:
    """Mark the matches in a run along one reference, unlike a crossing or the next switchback."""
    track_distance_m = knots.distance_m[matches.knot]
    reference_distance_m = matches.interpolate(references.distance_m)
    track_step_m = track_distance_m - get_previous(track_distance_m)
    reference_step_m = np.abs(reference_distance_m - get_previous(reference_distance_m))
    continues_run = (
        ~mark_changes(matches.path)
        & (matches.knot - get_previous(matches.knot) <= 1 + parameters.MAX_SKIPPED_KNOTS)
        & (np.abs(reference_step_m - track_step_m) < parameters.MIN_RUN_LENGTH_M + track_step_m)
    )
    run = np.cumsum(~continues_run)
    length_m = sum_by_group(run, track_step_m * ~mark_changes(run))
    return length_m[run] > parameters.MIN_RUN_LENGTH_M


def _compute_redundancy(matches: Matches, references: ReferenceIndex, track_day: float) -> Floats:
    """Return the factor on each match's variance for passes on the same day, the track's own included."""
    unique_days = -1 - np.arange(len(references.path_days))
    day = np.where(np.isnan(references.path_days), unique_days, references.path_days)[matches.path]
    _, group, group_sizes = np.unique(matches.knot * 2.0**20 + day, return_inverse=True, return_counts=True)
    other_pass_count = group_sizes[group] - 1 + (day == track_day)
    redundancy: Floats = 1 + parameters.SAME_DAY_CORRELATION * other_pass_count
    return redundancy


def _find_consensus(
    knots: SmoothedPath, drift_m: Vectors, matches: Matches, offsets: LateralOffsets, redundancy: Floats
) -> LateralOffsets:
    """Return each knot's robust mean offset, by iteratively reweighted least squares."""
    knot, knot_count = matches.knot, len(knots)
    residual_m = offsets.offset_m + (drift_m[knot] * offsets.normal.conj()).real
    variance_m2 = offsets.variance_m2
    residual_variance_m2 = variance_m2 + knots.error_m[knot] ** 2
    for _ in range(CONSENSUS_ITERATIONS):
        outlier_factor = 1 + residual_m**2 / residual_variance_m2 / parameters.STUDENT_T_DEGREES
        weight = 1 / (variance_m2 * redundancy * outlier_factor)
        total_weight = sum_by_group(knot, weight, knot_count) + 1e-30
        weighted_sum_m = sum_by_group(knot, weight * offsets.offset_m, knot_count)
        mean_offset_m = weighted_sum_m / np.where(total_weight > 1e-29, total_weight, np.nan)
        residual_m = offsets.offset_m - mean_offset_m[knot]
        residual_variance_m2 = variance_m2
    normal_east = sum_by_group(knot, weight * offsets.normal.real, knot_count)
    normal_north = sum_by_group(knot, weight * offsets.normal.imag, knot_count)
    normal = np.asarray((normal_east + 1j * normal_north) / total_weight, dtype=complex)
    # However many references agree, no two passes take exactly the same line.
    return LateralOffsets(normal, mean_offset_m, 1 / total_weight + parameters.LINE_ERROR_M**2)


def _estimate_lane_offset(knots: SmoothedPath, consensus: LateralOffsets) -> Floats:
    """Return the part of each offset that stays on one side while the path turns, as a parallel lane's does.

    Drift keeps its compass direction instead, so around a loop it averages to no lateral offset.
    """
    weight = ~np.isnan(consensus.offset_m) * 1.0
    mean_m, east, north, variance_m2 = (
        average_windows(values, weight, knots.moving_time_s, parameters.LANE_WINDOW_S)
        for values in (consensus.offset_m, consensus.normal.real, consensus.normal.imag, knots.error_m**2)
    )
    drift_share = east**2 + north**2 + parameters.DRIFT_TIME_CONSTANT_S / parameters.LANE_WINDOW_S
    return mean_m**3 / (mean_m**2 + parameters.LANE_SIGMAS**2 * variance_m2 * drift_share + 1e-9)


def _limit_rescaling(knots: SmoothedPath, drift_m: Vectors) -> Floats:
    """Return the share of `drift_m` that can be removed without changing the length beyond its own error."""
    step_m = (knots.position - get_previous(knots.position)) * knots.scale
    length_m = np.abs(step_m) + 1e-9
    stretch = np.abs(step_m - (drift_m - get_previous(drift_m))) / length_m - 1
    allowed = parameters.MAX_STRETCH + (knots.error_m / parameters.FREE_STRETCH_ERROR_M) ** 2
    excess = average_windows(stretch / allowed, length_m, knots.distance_m, parameters.STRETCH_WINDOW_M)
    return 1 / np.maximum(np.abs(excess), 1)


def _smooth_drift(knots: SmoothedPath, consensus: LateralOffsets) -> tuple[Vectors, Floats]:
    """Return the drift at each knot, and the error that remains once it is removed."""
    error_m = knots.error_m
    decay = np.exp(-np.diff(knots.moving_time_s, prepend=-np.inf) / parameters.DRIFT_TIME_CONSTANT_S)
    F = decay[:, None, None] * np.eye(3)
    Q = (1 - decay**2)[:, None, None] * np.eye(3)
    # Each state is in units of its own error, since that error may change abruptly.
    reference_error_m = np.sqrt(np.where(np.isnan(consensus.offset_m), 0, consensus.variance_m2))
    normal = consensus.normal
    H = np.stack([-normal.real * error_m, -normal.imag * error_m, reference_error_m], axis=1)[:, None]
    variances = (parameters.WHITE_NOISE_FRACTION * np.hypot(reference_error_m, error_m / 2))[:, None] ** 2
    z = consensus.offset_m[:, None]
    filtered = kalman.filter(np.zeros(3), np.zeros((3, 3)), F=F, Q=Q, z=z, H=H, variances=variances)
    smoothed = kalman.smooth(filtered)
    x, P = smoothed.x, smoothed.P
    # The radius is a circle, so it has to cover the larger eigenvalue of the position covariance.
    max_variance = (P[:, 0, 0] + P[:, 1, 1]) / 2 + np.hypot((P[:, 0, 0] - P[:, 1, 1]) / 2, P[:, 0, 1])
    return np.asarray((x[:, 0] + 1j * x[:, 1]) * error_m), np.sqrt(max_variance) * error_m
