"""Relations between the statistics that hold for every recording."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import kalmantrack
from benchmarks.simulation import simulate_chipset_error, simulate_streets
from tests.estimation.helpers import make_track
from tests.formats.helpers import smooth_data, write_data

ROW_COUNT = 400
# Each is a row, the seconds and the metres that are added from it on, and whether a pause is declared there.
DISCONTINUITIES = st.lists(
    st.tuples(
        st.integers(1, ROW_COUNT - 1),
        st.sampled_from([-3600, -5, -1, 0, 15, 60, 500, 100_000]),
        st.sampled_from([0, 5, 50, 2000]),
        st.booleans(),
    ),
    max_size=4,
)


def assert_consistent(stats, label=""):
    for figures in (stats, *stats["parts"]):
        assert (figures["moving_time_s"] or 0) <= (figures["elapsed_time_s"] or 0), label
        if figures["top_speed_mps"] is not None:
            assert (figures["average_speed_mps"] or 0) <= figures["top_speed_mps"], label


@settings(max_examples=60)
@given(seed=st.integers(0, 999), step_s=st.sampled_from([0.2, 1, 30]), discontinuities=DISCONTINUITIES)
def test_times_and_speeds_are_consistent(seed, step_s, discontinuities):
    rng = np.random.default_rng(seed)
    fixes_m = simulate_streets(rng, 3, ROW_COUNT) + simulate_chipset_error(rng, ROW_COUNT)
    time_s, segment = step_s * np.arange(ROW_COUNT), np.zeros(ROW_COUNT, int)
    for row, added_s, added_m, is_declared in discontinuities:
        time_s[row:] += added_s
        fixes_m[row:] += added_m
        segment[row:] += is_declared
    assert_consistent(kalmantrack.smooth(make_track(fixes_m, time_s, segment=segment)).stats)


def test_stuck_clock_with_microsecond_noise_gives_no_average_speed():
    track = make_track(10.0 * np.arange(100) + 0j, (np.arange(100) > 50) * 0.001)
    assert kalmantrack.smooth(track).stats["average_speed_mps"] is None


# In these, smoothing the output again repairs excursions that the first pass kept.
AMBIGUOUS_RECORDINGS = {
    "gpx/viking-hike-many-backwards-times.gpx": "hike",
    "tcx/coros-openwater-swim-backwards-time.tcx": "swim",
    "tcx/vivoactive-openwater-swim-noisy.tcx": "noisy swim",
}


@pytest.mark.parametrize("subset", [*AMBIGUOUS_RECORDINGS.values(), "others"])
def test_real_recordings_are_consistent_in_every_format(corpus_directory, subset):
    cases = pd.read_csv(corpus_directory / "expected.csv")
    is_selected = cases.path.map(AMBIGUOUS_RECORDINGS).fillna("others") == subset
    for path in cases.path[is_selected & cases.outcome.isin(["track", "salvage"])]:
        result = kalmantrack.smooth(kalmantrack.read(corpus_directory / path))
        assert_consistent(result.stats, path)
        for format in ("same", "csv", "gpx"):
            points = result.points
            if format == "gpx" != result.format:  # GPX has no rows before the first fix or after the last
                points = points.dropna(subset="raw_lat")
            distance_m = smooth_data(write_data(result, format)).stats["smoothed_distance_m"]
            expected_m = (
                result.stats["smoothed_distance_m"]
                if len(result.stats["parts"]) > 1
                else np.ptp(points.distance_m)
            )
            assert distance_m == approx(expected_m, rel=0.015, abs=15), (path, format)
