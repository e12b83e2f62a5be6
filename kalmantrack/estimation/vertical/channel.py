"""The vertical channel: the network's inputs and the smoother's measurements for elevations."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, Vectors
from kalmantrack.estimation.learned.features import (
    Features,
    Series,
    States,
    compute_steps,
    describe_estimate,
    describe_fixes,
)
from kalmantrack.estimation.learned.smoother import Noise

BAROMETER_ODDS = len(Noise)  # the prediction that follows the variances
KNOT_INTERVAL_S = 4.0  # the model runs on the means over this long
MIN_POSITION_FAULT_M = 10.0  # a smaller horizontal residual says nothing about the elevation
DATUM_BINS_M = np.arange(-400, 401, 2.0)  # no receiver or barometer is further off than this
DATUM_KERNEL = np.hanning(9)
TYPICAL_DATUM_M = 60.0


class Profile(NamedTuple):
    """A value for each row that has a recorded elevation, a terrain elevation or both. Absent is NaN."""

    time_s: Floats
    is_start: Mask
    elevation_m: Floats
    distance_m: Floats  # along the smoothed path
    position_residual_m: Floats
    relative_accuracy: Floats
    terrain_m: Floats
    terrain_error_m: Floats


@dataclass(frozen=True)
class VerticalChannel:
    series: Series
    features: Features
    initial_states: States
    first_rows: Ints  # of each knot
    knots: Profile
    datum_m: float  # subtracted from the recorded elevations

    @classmethod
    def from_profile(cls, profile: Profile, barometer: bool | None) -> Self:
        """`barometer` is what the device states about itself."""
        first_rows = find_knots(profile.time_s, profile.is_start)
        knots = Profile._make(compute_knot_means(column, first_rows) for column in profile)
        knots = knots._replace(is_start=profile.is_start[first_rows])
        is_recorded, has_terrain = ~np.isnan(knots.elevation_m), ~np.isnan(knots.terrain_m)
        datum_m = estimate_datum(knots) if (is_recorded & has_terrain).any() else 0.0
        # Where nothing was recorded, the terrain takes the place of the fix, with its own faults.
        fix = np.where(is_recorded, knots.elevation_m - datum_m, knots.terrain_m).astype(complex)
        series = Series.from_times(knots.time_s, knots.is_start, fix)
        (magnitudes, flags), states = describe_fixes(series)
        distance_step_m = np.abs(compute_steps(knots.distance_m))
        row_step_m = compute_steps(profile.elevation_m)
        magnitudes |= {
            "row_roughness": _fill_absent(compute_knot_means(np.abs(compute_steps(row_step_m)), first_rows)),
            "row_count": np.diff(first_rows, append=len(profile.time_s)),
            "distance_step": distance_step_m,
            "horizontal_speed": distance_step_m / series.dt_s,
            "position_fault": np.fmax(knots.position_residual_m / MIN_POSITION_FAULT_M, 1),
            "relative_accuracy": knots.relative_accuracy,
            **_describe_terrain(knots, fix.real),
        }
        flags |= {
            "repeat_share": compute_knot_means((row_step_m == 0) * 1.0, first_rows),
            "is_filled": ~is_recorded,
            "has_terrain": has_terrain,
            "is_stated_barometer": barometer is True,
            "is_stated_gps": barometer is False,
        }
        return cls(series, Features(magnitudes, flags), states, first_rows, knots, datum_m)

    def observe(self, states: States) -> tuple[Features, dict[Noise, Vectors]]:
        """Return the features of `states`, and the terrain as a measurement."""
        terrain_m = self.knots.terrain_m
        magnitudes, flags = describe_estimate(self.series, states)
        above_terrain_m = states.position.real - terrain_m
        magnitudes["terrain_residual"] = _fill_absent(np.abs(above_terrain_m))
        flags |= {
            "is_rising": np.tanh(states.velocity.real),
            "is_fix_above": np.tanh((self.series.fix - states.position).real),
            "is_above_terrain": np.tanh(_fill_absent(above_terrain_m, 0)),
        }
        observations = {} if np.isnan(terrain_m).all() else {Noise.TERRAIN: terrain_m.astype(complex)}
        return Features(magnitudes, flags), observations


def find_knots(time_s: Floats, is_start: Mask) -> Ints:
    """Return the first row of each knot. Both ends of a segment are knots of their own."""
    is_first = compute_steps((time_s - time_s[0]) // KNOT_INTERVAL_S) != 0
    is_first |= is_start
    is_first[1:] |= is_start[:-1]
    is_first[:-1] |= is_start[1:]
    is_first[-1] = True
    return np.flatnonzero(is_first)


def compute_knot_means(values: Floats | Mask, first_rows: Ints) -> Floats:
    """Return the mean of each knot's values that are not NaN, or NaN if it has none."""
    is_absent = np.isnan(values)
    if is_absent.all():
        return np.full(len(first_rows), np.nan)
    counts = np.add.reduceat(~is_absent, first_rows, dtype=float)
    counts[counts == 0] = np.nan
    return np.add.reduceat(np.where(is_absent, 0.0, values), first_rows) / counts


def estimate_datum(knots: Profile) -> float:
    """Return the offset of the recorded elevations from the terrain: the mode of their difference.

    On the ground that difference hardly changes, and it is more likely small than large.
    """
    difference_m = knots.elevation_m - knots.terrain_m
    is_known = ~np.isnan(difference_m)
    counts, edges_m = np.histogram(
        difference_m[is_known], DATUM_BINS_M, weights=1 / knots.terrain_error_m[is_known]
    )
    centres_m = (edges_m[1:] + edges_m[:-1]) / 2
    density = np.convolve(counts, DATUM_KERNEL, "same") / (1 + (centres_m / TYPICAL_DATUM_M) ** 2)
    return float(centres_m[density.argmax()]) if density.any() else 0.0


def _describe_terrain(knots: Profile, fix_m: Floats) -> dict[str, Floats]:
    terrain_step_m, difference_m = compute_steps(knots.terrain_m), fix_m - knots.terrain_m
    magnitudes = {
        "terrain_error": knots.terrain_error_m,
        "terrain_step": terrain_step_m,
        "terrain_deviation": compute_steps(terrain_step_m),
        "terrain_difference": difference_m,
        "terrain_difference_step": compute_steps(difference_m),
    }
    return {name: _fill_absent(np.abs(values)) for name, values in magnitudes.items()}


def _fill_absent(values: Floats, default: float = 1) -> Floats:
    return np.where(np.isnan(values), default, values)
