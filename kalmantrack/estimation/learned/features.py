"""Network inputs that both channels share. Each is a magnitude or a flag, so none depends on the origin or
on the direction of north."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from kalmantrack.arrays import Floats, Mask, Vectors, compute_median
from kalmantrack.estimation.learned.medians import compute_median_pyramid

MIN_ROW_COUNT = 3
MIN_DT_S = 0.01  # simultaneous fixes count as this far apart
MAGNITUDE_FLOOR = 0.01  # added before the logarithm; in m, s or m/s
MEDIAN_LEVEL_COUNT = 5
# A step anomaly is a jump candidate beyond this distance, plus this multiple of the nearby anomalies.
JUMP_FLOOR_M, JUMP_NOISE_FACTOR = 4.0, 5.0
JUMP_ACCELERATION_MPS2, JUMP_MAX_SPEED_MPS = 0.3, 30.0
RETURN_ROW_COUNT = 1500


class Features(NamedTuple):
    """Named inputs, each a scalar or an array with a value for each row. Flags lie between -1 and 1."""

    magnitudes: dict[str, Any]
    flags: dict[str, Any]

    def encode(self, out: Floats) -> None:
        """Write the logarithm of each magnitude, then each flag, into the rows of `out`."""
        for row, values in zip(out, (*self.magnitudes.values(), *self.flags.values()), strict=True):
            row[:] = values
        logarithms = out[: len(self.magnitudes)]
        logarithms += MAGNITUDE_FLOOR
        np.log(logarithms, out=logarithms)

    @property
    def names(self) -> list[str]:
        return [*self.magnitudes, *self.flags]


class States(NamedTuple):
    """An estimate for each row."""

    position: Vectors
    velocity: Vectors
    drift: Vectors


@dataclass(frozen=True)
class Series:
    """The fixes of one channel, at least `MIN_ROW_COUNT`, on a strictly increasing clock."""

    time_s: Floats
    dt_s: Floats
    is_start: Mask
    fix: Vectors

    @classmethod
    def from_times(cls, time_s: Floats, is_start: Mask, fix: Vectors) -> Self:
        dt_s = np.maximum(compute_steps(time_s), MIN_DT_S)
        dt_s[0] = dt_s[1]
        return cls(np.cumsum(dt_s), dt_s, is_start, fix)


def compute_steps(values: Any) -> Any:
    """Return the difference from the previous row along the last axis, which is 0 in the first row."""
    steps = np.zeros_like(values)
    np.subtract(values[..., 1:], values[..., :-1], out=steps[..., 1:])
    return steps


def shift_back(values: Any) -> Any:
    """Return each row's successor. The last row is its own."""
    return np.concatenate([values[1:], values[-1:]])


def compute_alignment(a: Vectors, b: Vectors) -> Floats:
    """Return the cosine of the angle between the vectors, which fades to 0 for very short ones."""
    product = a * b.conj()
    return product.real / (np.abs(product) + MAGNITUDE_FLOOR**2)


def describe_fixes(series: Series) -> tuple[Features, States]:
    """Return the features that depend on the fixes alone, and a robust first estimate."""
    time_s, dt_s, fix = series.time_s, series.dt_s, series.fix
    rate_hz, next_dt_s = 1 / dt_s, shift_back(dt_s)
    step = compute_steps(fix)
    step[0] = step[1]
    step_m, velocity = np.abs(step), step * rate_hz
    # The distance from the line through both neighbours, or at either end through the next two rows.
    deviation = (velocity - shift_back(velocity)) * (dt_s * next_dt_s / (dt_s + next_dt_s))
    deviation[[0, -1]] = 2 * deviation[[1, -2]]
    medians = compute_median_pyramid(time_s, fix, MEDIAN_LEVEL_COUNT)
    median_residual_m, median_speed_mps = np.abs(medians - fix), np.abs(compute_steps(medians)) * rate_hz
    usual_velocity = compute_median_pyramid(time_s, velocity, 1)[0]

    is_end = np.append(series.is_start[1:], True)
    magnitudes = {
        "dt": dt_s,
        "next_dt": next_dt_s,
        "median_dt": compute_median(dt_s),
        "time_since_start": time_s - np.maximum.accumulate(time_s * series.is_start) + dt_s[1],
        "time_until_end": np.minimum.accumulate(np.where(is_end, time_s, np.inf)[::-1])[::-1]
        - time_s
        + dt_s[-1],
        "step": step_m,
        "next_step": shift_back(step_m),
        "double_step": np.abs(step + shift_back(step)),
        "deviation": np.abs(deviation),
        "deviation_change": np.abs(compute_steps(deviation)),
        "median_deviation": compute_median(np.abs(deviation)),
        **{f"median_residual{level}": each for level, each in enumerate(median_residual_m)},
        **{f"median_speed{level}": each for level, each in enumerate(median_speed_mps)},
        **_describe_jumps(series, step - usual_velocity * dt_s, np.abs(usual_velocity)),
    }
    flags = {
        "constant": 1,
        "is_start": series.is_start,
        "is_end": is_end,
        "is_repeat": step_m == 0,
        # White noise reverses from row to row, and real turns do not.
        "step_alignment": compute_alignment(step, shift_back(step)),
        "deviation_alignment": compute_alignment(deviation, shift_back(deviation)),
        "deviation_second_alignment": compute_alignment(deviation, shift_back(shift_back(deviation))),
        "deviation_along_path": compute_alignment(deviation, usual_velocity),
    }
    initial_velocity = (usual_velocity + shift_back(usual_velocity)) / 2
    return Features(magnitudes, flags), States(medians[0], initial_velocity, np.zeros_like(fix))


def _describe_jumps(series: Series, anomaly: Vectors, speed_mps: Floats) -> dict[str, Floats]:
    """Return the jump candidates, and how far their running sum lies from its medians.

    That sum is constant over a displaced span, so it tells which rows are the minority at each scale.
    """
    anomaly[0] = 0
    anomaly_m, dt_s = np.abs(anomaly), series.dt_s
    noise_m = compute_median_pyramid(series.time_s, anomaly_m, 2)[-1].real
    plausible_mps = speed_mps / 2 + np.minimum(JUMP_ACCELERATION_MPS2 * dt_s, JUMP_MAX_SPEED_MPS)
    odds = np.square(anomaly_m / (JUMP_FLOOR_M + JUMP_NOISE_FACTOR * noise_m + plausible_mps * dt_s))
    odds *= odds * odds
    jump = anomaly * (odds / (1 + odds))
    offset = np.cumsum(jump)
    medians = compute_median_pyramid(series.time_s, offset, MEDIAN_LEVEL_COUNT + 1)[2:]
    offset_m, rows = np.abs(medians - offset), np.arange(len(offset))
    # After a displaced span the sum returns to its former value. After a relocation it does not.
    before, after = (
        medians[0].take(rows + shift, mode="clip") for shift in (-RETURN_ROW_COUNT, RETURN_ROW_COUNT)
    )
    net_offset_m = np.abs(after - before)
    return {
        "anomaly": anomaly_m,
        "anomaly_level": noise_m,
        "jump": np.abs(jump),
        "lasting_jump": np.minimum(np.abs(jump), net_offset_m),
        "net_offset": net_offset_m + 1,
        "excursion": np.minimum(np.abs(offset - before), np.abs(offset - after)) + 1,
        **{f"offset{level}": each + 1 for level, each in enumerate(offset_m)},
    }


def describe_estimate(series: Series, states: States) -> Features:
    """Return the features that compare the previous stage's estimate with the fixes."""
    residual = series.fix - states.position
    speed_mps, residual_step_m = np.abs(states.velocity), np.abs(compute_steps(residual))
    magnitudes = {
        "residual": np.abs(residual),
        "residual_step": residual_step_m,
        "white_residual": np.abs(residual - states.drift),
        "drift": np.abs(states.drift),
        "speed": speed_mps,
        "speed_step": np.abs(compute_steps(speed_mps)),
        "velocity_step": np.abs(compute_steps(states.velocity)),
        "estimate_step": np.abs(compute_steps(states.position)),
    }
    flags = {
        "residual_alignment": compute_alignment(residual, shift_back(residual)),
        "residual_along_path": compute_alignment(residual, states.velocity),
    }
    return Features(magnitudes, flags)
