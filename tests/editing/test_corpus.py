"""Each edit of each real FIT, GPX and TCX file, against Garmin's SDK and the schemas."""

import numpy as np
import pandas as pd
import pytest
from lxml import etree
from pytest import approx

import kalmantrack
from tests.formats.fit.packing import SEMICIRCLES_PER_DEGREE
from tests.formats.helpers import decode_messages, passes_integrity_check, read_data, write_data
from tests.formats.test_corpus import (
    MAX_SDK_RECORDS,
    TRACK_CASES,
    collect_schema_errors,
    parametrize_cases,
    parse_leniently,
    read_content,
)

RADIUS_M = 30
METRES_PER_DEGREE = 111_000


def count_inside(lat, lon, centre):
    east_deg = (np.array(lon, dtype=float) - centre.lon) * np.cos(np.radians(centre.lat))
    distance_m = np.hypot(np.array(lat, dtype=float) - centre.lat, east_deg) * METRES_PER_DEGREE
    return np.count_nonzero(distance_m < RADIUS_M)


def check_fit(output, centre=None):
    assert passes_integrity_check(output)
    messages = decode_messages(output)
    for entries in messages.values() if centre is not None else ():
        table = pd.DataFrame(entries)
        for name in table.filter(regex="_lat$"):
            lat, lon = (table[name[:-3] + axis] / SEMICIRCLES_PER_DEGREE for axis in ("lat", "long"))
            assert count_inside(lat, lon, centre) == 0, name


def make_checker(case, corpus_directory):
    """Return a function that fails for an output with a fault that the input does not have."""
    if case.path.startswith("fit"):
        return check_fit
    input_root = parse_leniently(read_content(case))
    schema_name = "gpx10" if "1/0" in input_root.tag else "gpx11"
    if case.path.startswith("tcx"):
        schema_name = "TrainingCenterDatabasev2"
    schema = etree.XMLSchema(file=corpus_directory / "xsd" / f"{schema_name}.xsd")
    input_errors = collect_schema_errors(schema, input_root)

    def check_xml(output, centre=None):
        assert collect_schema_errors(schema, etree.fromstring(output)) <= input_errors

    return check_xml


def format_time(time):
    return time.isoformat(timespec="microseconds")


@pytest.mark.usefixtures("privacy_key_path")
@parametrize_cases(
    [
        case
        for case in TRACK_CASES
        if not case.path.startswith("csv") and 20 < case.n_position < MAX_SDK_RECORDS
    ]
)
def test_each_edit_gives_a_valid_file(case, corpus_directory):
    check = make_checker(case, corpus_directory)
    track = read_data(read_content(case))
    result = kalmantrack.smooth(track)
    distance_m = result.stats["smoothed_distance_m"]
    if distance_m < 300:
        pytest.skip("too short to edit")

    removed = kalmantrack.edit(
        result, remove=f"{0.3 * distance_m / 1000:.4f}km..{0.6 * distance_m / 1000:.4f}km"
    )
    check(output := write_data(removed))
    assert removed.stats["smoothed_distance_m"] < 0.8 * distance_m
    assert len(read_data(output).points) == len(removed.points)

    fixes = track.points.dropna(subset="lat")
    centre = fixes.iloc[len(fixes) // 2]
    hidden = kalmantrack.edit(result, privacy_zone=f"{centre.lat:.7f},{centre.lon:.7f},{RADIUS_M}m")
    check(output := write_data(hidden), centre)
    points = read_data(output).points
    assert count_inside(points.lat, points.lon, centre) == 0
    assert hidden.stats["smoothed_distance_m"] == distance_m

    if track.is_planned or not fixes.time.is_monotonic_increasing or fixes.time.nunique() < 20:
        return
    check(output := write_data(kalmantrack.edit(track, shift_time="+1:00:01")))
    assert (read_data(output).points.time - track.points.time)[fixes.index].eq(pd.Timedelta("3601s")).all()

    middle = format_time(centre.time)
    parts = [read_data(write_data(kalmantrack.crop(track, span))) for span in (f"{middle}..", f"..{middle}")]
    check(output := write_data(kalmantrack.join(*parts)))
    joined, whole = read_data(output), read_data(write_data(track))
    names = whole.points.columns.intersection(["time", "lat", "lon", "ele", "heart_rate", "cadence", "power"])
    pd.testing.assert_frame_equal(joined.points[names], whole.points[names])
    # If the row at the split stores no distance, the step to the next stored one is in neither part.
    stored_m = whole.points.get("raw_distance_m", pd.Series([0.0]))
    step_m = float(np.nan_to_num((stored_m.bfill() - stored_m.ffill()).get(centre.name, 0)))
    for name, tolerance_m in (("device_distance_m", 2 + step_m), ("device_ascent_m", 2)):
        if expected := getattr(whole, name):
            assert getattr(joined, name) == approx(expected, rel=0.002, abs=tolerance_m)
