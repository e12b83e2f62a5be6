"""Training examples: a channel as the product builds it, and the errors of an estimate against its truth."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numba
import numpy as np
from numpy.random import Generator

from kalmantrack.arrays import Floats, Vectors
from kalmantrack.estimation.horizontal.channel import HorizontalChannel
from kalmantrack.estimation.learned.features import States, compute_steps
from kalmantrack.estimation.vertical.channel import VerticalChannel, compute_knot_means
from training.augmentation import replace_receiver, sample_window
from training.real_data import RealData
from training.routes import interpolate_line, measure_arc_length, project_on_line
from training.simulator.elevations import simulate_elevations
from training.simulator.faults import add_faults
from training.simulator.positions import simulate_recording
from training.simulator.recording import Recording

MIN_MARK_COUNT = 128
HYSTERESIS_M = 3.0
PHONE_SHARE, SURVEY_SHARE, GOOD_RECORDING_SHARE = 0.24, 0.04, 0.2
MAX_PHONE_ROW_COUNT = 600


def split_axes(vectors: Vectors) -> Floats:
    return np.ascontiguousarray(vectors, complex).view(float).reshape(-1, 2)


@dataclass(frozen=True)
class PositionExample:
    channel: HorizontalChannel
    recording: Recording
    raw_rms_m: float

    @classmethod
    def sample(cls, rng: Generator, count: int, data: RealData, excluded_faults: Collection[str]) -> Self:
        recording = _sample_real_recording(rng, count, data)
        if recording is None:
            recording = simulate_recording(rng, count, data.routes, data.error_series, excluded_faults)
        elif recording.route is None and rng.random() < 0.4:
            add_faults(rng, recording, excluded_faults)
        raw = _compare_paths(recording.position, recording)
        raw_rms_m = np.sqrt((raw["error"] ** 2).mean() + (raw["mark_error"] ** 2).mean())
        return cls(HorizontalChannel.from_measurements(recording.to_measurements()), recording, raw_rms_m)

    def measure_errors(self, states: States) -> dict[str, Any]:
        """Return the fields of `losses.PositionErrors`."""
        recording, has_route = self.recording, self.recording.route is not None
        is_step = ~recording.is_start & (
            np.abs(compute_steps(recording.true_position)) < 400 * recording.dt_s + 20
        )
        true_step_m = np.abs(compute_steps(recording.true_position)) * is_step
        return _compare_paths(states.position, recording) | {
            "timed_error": split_axes(states.position - recording.true_position),
            "raw_rms_m": self.raw_rms_m,
            "step": split_axes(compute_steps(states.position)),
            "true_step_m": true_step_m,
            "true_length_m": measure_arc_length(recording.route)[-1] if has_route else true_step_m.sum(),
            "velocity": split_axes(states.velocity),
            "true_speed_mps": recording.true_speed_mps,
            "dt_s": recording.dt_s,
            "is_step": is_step | (has_route & ~recording.is_start),
            "is_stopped": recording.is_stopped,
            "has_route": has_route,
            "has_exact_truth": recording.has_exact_truth,
        }


def _sample_real_recording(rng: Generator, count: int, data: RealData) -> Recording | None:
    choice = rng.random()
    if choice < SURVEY_SHARE:
        return sample_window(rng, data.surveyed, count)
    if choice < SURVEY_SHARE + GOOD_RECORDING_SHARE:
        window = sample_window(rng, data.good_recordings, count)
        return replace_receiver(rng, window, data.error_series) if window and rng.random() < 0.5 else window
    if choice > 1 - PHONE_SHARE and count <= MAX_PHONE_ROW_COUNT:
        return sample_window(rng, data.phone_logs, count)
    return None


def _compare_paths(path: Vectors, recording: Recording) -> dict[str, Any]:
    mark_count, route = max(len(path), MIN_MARK_COUNT), recording.route
    if route is None:
        error, rows = path - recording.true_position, np.arange(mark_count) * len(path) // mark_count
        index = np.minimum(rows, len(path) - 2)
        mark_error, fraction = error[rows], (rows - index) * 1.0
    else:
        arc_m = measure_arc_length(route)
        marks = np.interp(np.linspace(0, arc_m[-1], mark_count), arc_m, route)
        index, fraction = project_on_line(marks, np.ascontiguousarray(path))
        mark_error = interpolate_line(path, index, fraction) - marks
        error = path - interpolate_line(route, *project_on_line(np.ascontiguousarray(path), route))
    return {
        "error": split_axes(error),
        "mark_error": split_axes(mark_error),
        "mark_index": index,
        "mark_fraction": fraction,
    }


@dataclass(frozen=True)
class ElevationExample:
    channel: VerticalChannel
    true_elevation_m: Floats  # at each knot
    is_barometer: bool

    @classmethod
    def sample(cls, rng: Generator, count: int, data: RealData, excluded_faults: Collection[str]) -> Self:
        error_series = [series for series in data.error_series if series.vertical_m is not None]
        recording = simulate_elevations(rng, count, data.profiles, error_series)
        channel = VerticalChannel.from_profile(recording.profile, recording.stated_barometer)
        return cls(
            channel,
            compute_knot_means(recording.true_elevation_m, channel.first_rows),
            recording.is_barometer,
        )

    def measure_errors(self, states: States) -> dict[str, Any]:
        """Return the fields of `losses.ElevationErrors`."""
        true_m, elevation_m = self.true_elevation_m, states.position.real.copy()
        turn_sign, true_climb_m = _find_turns(elevation_m), _find_turns(true_m) @ true_m
        return {
            "error": split_axes(states.position - true_m),
            "raw_rms_m": np.sqrt(np.mean(np.abs(self.channel.series.fix - true_m) ** 2)),
            "turn_sign": turn_sign,
            "climb_error_m": turn_sign @ elevation_m - true_climb_m,
            "true_climb_m": true_climb_m,
            "is_step": ~self.channel.series.is_start,
            "is_barometer": self.is_barometer,
        }


@numba.njit(cache=True)
def _find_turns(elevation_m: Floats) -> Floats:
    """Return the weights whose dot product with `elevation_m` is its ascent plus its descent."""
    weights, direction, turn, extreme = np.zeros(len(elevation_m)), 0, 0, 0
    for k in range(len(elevation_m)):
        change_m = elevation_m[k] - elevation_m[extreme]
        if direction * change_m > 0:
            extreme = k
        elif abs(change_m) >= HYSTERESIS_M:
            weights[extreme] += direction
            weights[turn] -= direction
            direction, turn, extreme = 1 if change_m > 0 else -1, extreme, k
    weights[extreme] += direction
    weights[turn] -= direction
    return weights
