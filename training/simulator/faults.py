"""Faults of position, time and sensors. To teach the model one, add a function with `@register_fault`."""

from collections.abc import Callable, Collection

import numpy as np
from numpy.random import Generator

from training.simulator.recording import Recording
from training.simulator.signals import (
    apply_low_pass,
    blur,
    hold_values,
    sample_gauss_markov,
    sample_log_uniform,
    sample_offset,
    sample_option,
    sample_regimes,
    sample_smooth_noise,
    sample_span,
    sample_white_noise,
)

type Fault = Callable[[Generator, Recording], None]

FAULT_PROBABILITIES: dict[Fault, float] = {}


def register_fault(probability: float) -> Callable[[Fault], Fault]:
    """Register a fault, with the share of recordings that get it."""

    def register(fault: Fault) -> Fault:
        FAULT_PROBABILITIES[fault] = probability
        return fault

    return register


def add_faults(rng: Generator, recording: Recording, excluded: Collection[str] = ()) -> None:
    """Add no fault to some recordings, and several to others. `excluded` holds function names."""
    rate = sample_option(rng, 0, 1, 1, 1, 1.5) * (0.7 + 0.6 * (len(recording) > 400))
    for fault, probability in FAULT_PROBABILITIES.items():
        if rng.random() < rate * probability and fault.__name__ not in excluded:
            fault(rng, recording)


def sample_fault_size(rng: Generator, recording: Recording, low_m: float = 15) -> complex:
    """Return an offset that stands out from the steps of `recording`: mostly small, sometimes continental."""
    low_m += 0.3 * float(np.median(np.abs(np.diff(recording.position)))) * (np.median(recording.dt_s) > 5)
    return sample_offset(rng, low_m, low_m + sample_option(rng, 150, 400, 1500, 20_000, 20_000, 10_000_000))


def degrade_accuracy(rng: Generator, recording: Recording, rows: slice | np.ndarray, error_m: float) -> None:
    """Let the receiver admit to a fault, in most cases."""
    if rng.random() < 0.65:
        recording.accuracy_m[rows] += min(error_m * sample_log_uniform(rng, 0.1, 2), 10_000)
        recording.hdop[rows] *= sample_log_uniform(rng, 2, 40)


# Faults at rest


@register_fault(0.4)
def add_stationary_wander(rng: Generator, recording: Recording) -> None:
    dt_s = recording.dt_s
    envelope = blur(recording.is_stopped * 1.0, dt_s, sample_log_uniform(rng, 1, 10)) ** 2
    smoothing_s = sample_option(rng, 0.1, sample_log_uniform(rng, 1, 10))
    wander = sample_smooth_noise(rng, dt_s, sample_log_uniform(rng, 3, 120), smoothing_s)
    wander += sample_option(rng, 0, sample_log_uniform(rng, 0.03, 1.5)) * sample_white_noise(rng, len(dt_s))
    if rng.random() < 0.4:  # as smooth as real movement, or smoothness alone would tell the two apart
        width_s = sample_log_uniform(rng, 1, 4)
        wander = blur(blur(wander, dt_s, width_s), dt_s, width_s)
    wander *= np.exp(rng.uniform(0, 0.6) * sample_gauss_markov(rng, dt_s, 60).real)
    recording.position += envelope * sample_log_uniform(rng, 2, 22) * wander
    recording.speed_mps += envelope * np.abs(wander.real) * sample_option(rng, 0, 0.1, 0.3)


@register_fault(0.15)
def add_hops_at_rest(rng: Generator, recording: Recording) -> None:
    """Hop to cell towers or access points and back, or scatter in a star, while indoors."""
    count, error_m = len(recording), sample_log_uniform(rng, 25, 3000)
    is_away = sample_regimes(rng, count, rng.uniform(0.05, 0.5), sample_log_uniform(rng, 1, 25))
    is_away &= recording.is_stopped
    towers = error_m * sample_white_noise(rng, sample_option(rng, 1, 2, 4, count))
    choice = hold_values(rng.integers(0, len(towers), count), ~np.roll(is_away, 1) | (len(towers) == count))
    recording.position[is_away] += towers[choice[is_away]]
    degrade_accuracy(rng, recording, is_away, error_m)


# Faults of position


@register_fault(0.16)
def add_spikes(rng: Generator, recording: Recording) -> None:
    count, size_m = len(recording), abs(sample_fault_size(rng, recording))
    for _ in range(min(round(sample_log_uniform(rng, 1, 25)), count // 12 + 1)):
        span = sample_span(rng, count, 1, sample_option(rng, 1, 1, 4), max_share=0.1)
        directions = sample_white_noise(rng, sample_option(rng, 1, span.stop - span.start))
        recording.position[span] += size_m * rng.lognormal(0, 0.4) * directions / np.abs(directions)
        degrade_accuracy(rng, recording, span, size_m)


@register_fault(0.14)
def add_displaced_spans(rng: Generator, recording: Recording) -> None:
    count = len(recording)
    if rng.random() > 8 / np.median(recording.dt_s):  # an offset seldom outlasts several sparse fixes
        return
    for _ in range(rng.integers(1, 2 + min(count // 150, 4))):
        span, offset = (
            sample_span(rng, count, *sample_option(rng, (2, 60), (2, 60), (count / 20, count)), 0.3),
            sample_fault_size(rng, recording),
        )
        if span.start == 0 or span.stop == count:  # a long one would be a relocation
            length = min(span.stop - span.start, 60 + count // 20)
            span = slice(0, length) if span.start == 0 else slice(count - length, count)
        recording.position[span] += offset
        degrade_accuracy(rng, recording, span, abs(offset))


@register_fault(0.16)
def add_cold_start(rng: Generator, recording: Recording) -> None:
    """Converge in steps or in a slide, at the start or after a pause."""
    start = rng.choice(np.flatnonzero(recording.is_start))
    length = min(round(sample_log_uniform(rng, 3, 100)), (len(recording) - start) // 4)
    length = min(length, np.searchsorted(np.cumsum(recording.dt_s[start + 1 :]), 150) + 1)
    offset = sample_offset(rng, 40, 3000)
    if rng.random() < 0.6:
        level = np.cumsum(rng.random(length) < 4 / (length + 1))
        error = (0.45 ** np.arange(length + 1) * sample_white_noise(rng, length + 1))[level]
    else:
        error = np.exp(-6 * np.arange(length) / (length + 1))
    recording.position[start : start + length] += offset * error
    degrade_accuracy(rng, recording, slice(start, start + length // 2), abs(offset))


@register_fault(0.15)
def add_offset_after_pause(rng: Generator, recording: Recording) -> None:
    """Resume at a wrong location, with the right shape, until the receiver corrects itself."""
    if len(pauses := np.flatnonzero(recording.is_start)[1:]):
        start = rng.choice(pauses)
        end = start + min(
            round(sample_log_uniform(rng, 1, 300)),
            int((np.append(pauses[pauses > start], len(recording))[0] - start) * 0.4),
        )
        recording.position[start:end] += sample_fault_size(rng, recording, 50)


@register_fault(0.15)
def add_reacquisition_errors(rng: Generator, recording: Recording) -> None:
    """After each gap, start from a poor or stale position and catch up within seconds."""
    gaps = np.flatnonzero(recording.dt_s > 3.5 * np.median(recording.dt_s))
    size_m, time_constant = sample_log_uniform(rng, 4, 60), sample_log_uniform(rng, 1, 10)
    for row in gaps[gaps > 0][:60]:
        stale = (recording.true_position[row - 1] - recording.true_position[row]) * rng.random() ** 2
        offset = size_m * complex(*rng.normal(size=2)) + stale * (abs(stale) < 10 * size_m)
        following = recording.position[row : row + 60]
        following += offset * np.exp(-np.arange(len(following)) / time_constant)


@register_fault(0.06)
def add_decaying_outlier(rng: Generator, recording: Recording) -> None:
    """One wild fix, which the receiver's own filter then forgets slowly. It may also build up slowly."""
    span, offset = sample_span(rng, len(recording), 4, 120), sample_offset(rng, 25, 10_000)
    length = span.stop - span.start
    decay = np.exp(-np.log(abs(offset) * 3) * np.arange(length) / length)
    if rng.random() < 0.3:
        decay *= 1 - np.exp(-np.arange(1, length + 1) / sample_log_uniform(rng, 0.5, 3))
    recording.position[span] += offset * decay


@register_fault(0.12)
def add_dead_reckoning(rng: Generator, recording: Recording) -> None:
    """Drift off ever faster or coast straight on, as in a tunnel, and then snap back."""
    span = sample_span(rng, len(recording), 8, 150)
    ramp = np.linspace(0, 1, span.stop - span.start)
    if rng.random() < 0.6 or span.start < 2:
        recording.position[span] += sample_offset(rng, 25, 800) * ramp ** rng.uniform(1, 2)
    else:
        before, time_s = span.start - 1, recording.time_s
        velocity = (recording.position[before] - recording.position[before - 1]) / recording.dt_s[before]
        recording.position[span] = recording.position[before] + velocity * (time_s[span] - time_s[before])
    recording.position[span] += sample_option(rng, 0, 0, rng.uniform(0, 5)) * sample_white_noise(
        rng, len(ramp)
    )
    degrade_accuracy(rng, recording, span, 100)


@register_fault(0.05)
def add_fixes_without_lock(rng: Generator, recording: Recording) -> None:
    """Garbage far away: a random walk, with leaps of its own."""
    span = sample_span(rng, len(recording), 3, len(recording))
    length = span.stop - span.start
    steps = sample_white_noise(rng, length) * sample_log_uniform(rng, 5, 5000)
    steps *= np.where(rng.random(length) < sample_option(rng, 0, 0.05), sample_log_uniform(rng, 10, 5000), 1)
    garbage = np.cumsum(steps) if rng.random() < 0.7 else steps
    recording.position[span] += garbage + sample_offset(rng, 300, 10_000_000)


@register_fault(0.09)
def add_false_location(rng: Generator, recording: Recording) -> None:
    """Stay at one wrong location, or circle it as under spoofing, for one span or again and again."""
    count = len(recording)
    rows: slice | np.ndarray = sample_span(rng, count, sample_option(rng, 2, count / 6), count)
    if rng.random() < 0.25:
        rows = np.arange(rng.integers(0, 2), count, round(sample_log_uniform(rng, 4, 200)))
    location = recording.position[rows].mean() + sample_offset(
        rng, 300, sample_option(rng, 10_000, 5_000_000)
    )
    noise = sample_option(rng, 0, 0, 0.3, 3) * sample_white_noise(rng, count)
    if rng.random() < 0.15:
        noise += sample_log_uniform(rng, 20, 500) * np.exp(
            1j * recording.time_s / sample_log_uniform(rng, 3, 30)
        )
    recording.position[rows] = location + noise[rows]
    degrade_accuracy(rng, recording, rows, 1000)


@register_fault(0.1)
def add_frozen_position(rng: Generator, recording: Recording) -> None:
    for _ in range(rng.integers(1, 2 + min(len(recording) // 200, 3))):
        span = sample_span(rng, len(recording) - 1, 3, 120)
        recording.position[span] = recording.position[span.start]
        recording.speed_mps[span] = sample_option(
            rng, recording.speed_mps[span], recording.speed_mps[span.start], 0 * recording.speed_mps[span]
        )


@register_fault(0.05)
def add_noise_bursts(rng: Generator, recording: Recording) -> None:
    count, size_m = len(recording), sample_log_uniform(rng, 4, 150)
    noise = sample_gauss_markov(rng, np.ones(count), sample_log_uniform(rng, 0.2, 5))
    if rng.random() < 0.25:  # a zigzag between two solutions
        noise = noise[0] * (np.arange(count) // rng.integers(1, 4) % 2)
    for _ in range(rng.integers(1, 4)):
        span = sample_span(rng, count, 5, 300)
        recording.position[span] += size_m * noise[span]
        degrade_accuracy(rng, recording, span, size_m)


@register_fault(0.04)
def add_multipath_steps(rng: Generator, recording: Recording) -> None:
    """Step between reflected solutions, as in a street canyon."""
    count = len(recording)
    is_reflected = sample_regimes(rng, count, rng.uniform(0.1, 0.5), sample_log_uniform(rng, 3, 40))
    offsets = hold_values(sample_white_noise(rng, count), rng.random(count) < 0.1) * is_reflected
    smoothing_s = sample_option(rng, 0.01, sample_log_uniform(rng, 0.5, 5))
    recording.position += sample_log_uniform(rng, 4, 40) * apply_low_pass(
        offsets, recording.dt_s, smoothing_s
    )


@register_fault(0.04)
def add_slow_updates(rng: Generator, recording: Recording) -> None:
    """Log more often than the receiver updates, or update only after a minimum distance."""
    count = len(recording)
    if rng.random() < 0.3:
        distance_m = np.cumsum(np.abs(np.diff(recording.true_position, prepend=recording.true_position[0])))
        is_updated = np.diff(distance_m // sample_log_uniform(rng, 3, 50), prepend=0) > 0
    else:
        period = rng.integers(2, 12)
        is_updated = sample_option(rng, np.arange(count) % period == 0, rng.random(count) < 1.5 / period)
    recording.position[:] = hold_values(recording.position, is_updated)


@register_fault(0.07)
def add_quantization(rng: Generator, recording: Recording) -> None:
    """Round the coordinates to few decimals, to whole seconds of arc, or to single precision."""
    north_m = sample_option(rng, 0.11, 0.4, 1.11, 1.11, 1.85, 11.1, 11.1, 11.1, 18.5, 31, 111)
    east_m, shift = north_m * rng.uniform(0.4, 1), sample_offset(rng, 1, 200)
    shifted = recording.position + shift
    recording.position[:] = (
        np.round(shifted.real / east_m) * east_m + 1j * np.round(shifted.imag / north_m) * north_m
    )
    recording.position -= shift


# Faults of time


@register_fault(0.06)
def add_interleaved_provider(rng: Generator, recording: Recording) -> None:
    """Take some fixes from a second provider, which has its own clock offset and its own error."""
    count, time_s = len(recording), recording.time_s
    is_second = np.arange(count) % rng.integers(2, 5) == 0 if rng.random() < 0.6 else rng.random(count) < 0.3
    delay_s = rng.normal() * sample_log_uniform(rng, 0.3, 5) * max(1, np.median(recording.dt_s) / 3)
    error = sample_log_uniform(rng, 0.5, 12) * sample_smooth_noise(rng, recording.dt_s, 80, 3)
    recording.position[is_second] = (np.interp(time_s - delay_s, time_s, recording.position) + error)[
        is_second
    ]


@register_fault(0.07)
def add_timestamp_jitter(rng: Generator, recording: Recording) -> None:
    """Stamp each fix on arrival, or round its time, so that it is the position of a slightly other time."""
    count, time_s, interval_s = len(recording), recording.time_s, float(np.median(recording.dt_s))
    delay = sample_option(
        rng,
        rng.normal(0, 0.5, count),
        rng.normal(0, 1, count) * (rng.random(count) < sample_log_uniform(rng, 0.01, 0.3)),
        np.arange(count) * sample_log_uniform(rng, 0.01, 0.4) % 1 - 0.5,
    )
    delay_s = delay * min(interval_s, 4) * sample_log_uniform(rng, 0.05, 1)
    recording.position += (
        np.interp(time_s - delay_s, time_s, recording.true_position) - recording.true_position
    )


@register_fault(0.06)
def add_clock_slips(rng: Generator, recording: Recording) -> None:
    """Lose or gain seconds between two fixes. The fixes are right, but their step implies a false speed."""
    count = len(recording)
    rows = rng.integers(1, count, min(round(sample_log_uniform(rng, 1, 40)), count // 15 + 1))
    velocity = np.diff(recording.true_position)[rows - 1] / recording.dt_s[rows]
    slip = np.zeros(count, complex)
    slip[rows] = velocity * np.maximum(rng.choice([-1, 1, 1, 2, 3], len(rows)), -recording.dt_s[rows])
    recording.true_position = recording.true_position + np.cumsum(slip)
    recording.position += np.cumsum(slip)


@register_fault(0.03)
def add_relocation(rng: Generator, recording: Recording) -> None:
    """Go on somewhere else with no time in between, as in two recordings joined. Both parts are right."""
    count = len(recording)
    row = rng.integers(count // 4, count - count // 4)
    offset = sample_fault_size(rng, recording, 100) * (np.arange(count) >= row)
    recording.true_position = recording.true_position + offset
    recording.position += offset


# Faults of the other sensors


@register_fault(0.12)
def add_speed_fault(rng: Generator, recording: Recording) -> None:
    rows = sample_span(rng, len(recording), 10, 2000, 0.7) if rng.random() < 0.7 else slice(0, None)
    speed_mps = recording.speed_mps[rows]
    speed_mps[:] = sample_option(rng, 0 * speed_mps, speed_mps[0], speed_mps / 2, speed_mps * 3.6, np.nan)


@register_fault(0.1)
def add_derived_speed(rng: Generator, recording: Recording) -> None:
    """Compute speed and course from the fixes, so that they repeat every fault instead of revealing it."""
    velocity = np.diff(recording.position, prepend=recording.position[0]) / recording.dt_s
    speed_mps = apply_low_pass(np.abs(velocity), recording.dt_s, sample_option(rng, 0.01, 2, 5))
    recording.speed_mps[:] = np.minimum(speed_mps, 300)
    recording.course_rad[:] = recording.course_rad * 0 + np.arctan2(velocity.real, velocity.imag)


@register_fault(0.08)
def add_course_fault(rng: Generator, recording: Recording) -> None:
    """Record a compass that points anywhere, or a constant."""
    compass = np.angle(sample_gauss_markov(rng, recording.dt_s, sample_log_uniform(rng, 1, 100)))
    recording.course_rad[:] = recording.course_rad * 0 + sample_option(rng, 0, compass)


@register_fault(0.12)
def add_pessimistic_accuracy(rng: Generator, recording: Recording) -> None:
    span = sample_span(rng, len(recording), 1, 100, 0.5)
    recording.accuracy_m[span] += sample_log_uniform(rng, 60, 10_000)
    recording.hdop[span] *= sample_log_uniform(rng, 3, 50)
