"""The distances, speeds and ascents that a file stores, read back by Garmin's SDK and by lxml."""

import gpxpy
import pytest
from pytest import approx

from tests.formats.fit.packing import (
    DEVICE_INFO,
    SEMICIRCLES_PER_DEGREE,
    make_time_field,
    pack_file,
    pack_message,
    pack_record,
)
from tests.formats.helpers import (
    decode_tables,
    find_numbers,
    read_data,
    smooth_data,
    write_data,
    write_with_notes,
)
from tests.formats.simulated_run import (
    LAP_ROW_COUNT,
    ROW_COUNT,
    encode_fit,
    encode_gpx,
    encode_tcx,
    simulate_run,
)

TRUE_DISTANCE_M = 3 * (ROW_COUNT - 1)
M_PER_DEGREE = 111_000
SUMMARY_KINDS = ("lap_mesgs", "split_mesgs", "split_summary_mesgs", "session_mesgs")


def rewrite_file(data, **options):
    """Return `data` smoothed and written in its own format."""
    return write_data(smooth_data(data), **options)


def get_gpx_creator(fit_data):
    return gpxpy.parse(write_data(smooth_data(fit_data), "gpx").decode()).creator


@pytest.mark.parametrize("options", [{}, {"recompute_totals": True}])
def test_every_fit_total_is_repaired(options):
    data = encode_fit(simulate_run())
    before, after = decode_tables(data), decode_tables(rewrite_file(data, **options))
    assert before["session_mesgs"].total_distance[0] > 2 * TRUE_DISTANCE_M
    records = after["record_mesgs"]
    assert records.distance.iloc[-1] == approx(TRUE_DISTANCE_M, rel=0.005)
    assert records.distance.diff().max() < 4
    assert records.speed.max() < 4
    for kind in SUMMARY_KINDS:
        assert after[kind].total_distance.sum() == approx(records.distance.iloc[-1], abs=0.5)
        assert after[kind].avg_speed.to_numpy() == approx(3, rel=0.01)
        assert after[kind].max_speed.max() < 4
    for kind in ("lap_mesgs", "split_mesgs", "session_mesgs"):
        north_extent_m = (after[kind].nec_lat - after[kind].swc_lat) / SEMICIRCLES_PER_DEGREE * M_PER_DEGREE
        assert north_extent_m.max() < 5
        assert after[kind].end_position_long.iloc[-1] == approx(records.position_long.iloc[-1], abs=1)
        assert after[kind].total_calories.equals(before[kind].total_calories)
    assert after["gps_metadata_mesgs"].position_lat.tolist() == approx(records.position_lat.tolist(), abs=1)


def test_repair_is_noted_and_keeps_valid_lap_and_barometric_ascent():
    data = encode_fit(simulate_run())
    output, [note] = write_with_notes(smooth_data(data))
    before, after = decode_tables(data), decode_tables(output)
    fields = ["total_distance", "avg_speed", "max_speed", "total_ascent", "max_altitude"]
    assert after["lap_mesgs"][fields].iloc[0].equals(before["lap_mesgs"][fields].iloc[0])
    assert after["session_mesgs"].total_ascent.equals(before["session_mesgs"].total_ascent)
    assert "mended the stored distance" in note
    assert "--keep-totals" in note


@pytest.mark.parametrize(
    ("run_options", "write_options"),
    [({"has_faults": False}, {}), ({"has_wheel_sensor": True}, {}), ({}, {"keep_totals": True})],
)
def test_valid_or_kept_totals_are_unchanged(run_options, write_options):
    data = encode_fit(simulate_run(**run_options))
    output, notes = write_with_notes(smooth_data(data), **write_options)
    before, after = decode_tables(data), decode_tables(output)
    assert notes == ()
    for kind in SUMMARY_KINDS:
        assert after[kind].equals(before[kind])
    assert after["record_mesgs"][["distance", "speed"]].equals(before["record_mesgs"][["distance", "speed"]])


def test_ascent_from_gps_elevations_is_repaired():
    data = encode_fit(simulate_run(has_faults=False, has_barometer=False))
    before, after = decode_tables(data), decode_tables(rewrite_file(data))
    assert before["session_mesgs"].total_ascent[0] > 200
    session = after["session_mesgs"].iloc[0]
    assert session.total_ascent == approx(30, abs=12)
    assert session.total_ascent == approx(after["lap_mesgs"].total_ascent.sum(), abs=2)
    assert session.max_altitude == approx(after["record_mesgs"].altitude.max(), abs=0.2)
    assert session.total_distance == before["session_mesgs"].total_distance[0]


@pytest.mark.parametrize("options", [{}, {"recompute_totals": True}])
def test_distance_still_resets_at_each_leg(options):
    after = decode_tables(rewrite_file(encode_fit(simulate_run(), is_multisport=True), **options))
    end_distances_m = after["record_mesgs"].distance[LAP_ROW_COUNT - 1 :: LAP_ROW_COUNT].tolist()
    assert end_distances_m == approx([900] * 3, abs=8)
    assert after["session_mesgs"].total_distance.tolist() == approx([900] * 3, abs=8)


def test_device_distance_during_an_outage_is_kept():
    table = simulate_run(has_faults=False, has_wheel_sensor=True)
    table.loc[300:599, ["lat", "lon"]] = 0.0
    table.loc[600:, "lon"] -= table.lon[600] - table.lon[299]  # the outage ends where it began
    after = decode_tables(rewrite_file(encode_fit(table), recompute_totals=True))
    lap_distances_m = after["lap_mesgs"].total_distance
    assert lap_distances_m.tolist() == approx([900] * 3, abs=8)
    assert after["session_mesgs"].total_distance[0] == approx(lap_distances_m.sum(), abs=0.1)
    assert after["record_mesgs"].distance.diff().max() < 4


def test_gpx_extensions_bounds_and_statistics_are_repaired():
    output = rewrite_file(encode_gpx(simulate_run(has_barometer=False)))
    assert find_numbers(output, "distance")[-1] == approx(TRUE_DISTANCE_M, rel=0.005)
    assert find_numbers(output, "Distance")[0] == approx(TRUE_DISTANCE_M, rel=0.005)
    assert find_numbers(output, "speed").max() < 4
    assert find_numbers(output, "MaxSpeed")[0] < 4
    assert find_numbers(output, "Ascent")[0] == approx(30, abs=12)
    courses_deg = find_numbers(output, "course")
    assert courses_deg == approx(90, abs=10)
    assert (courses_deg != 90).any()
    bounds = gpxpy.parse(output.decode()).bounds
    assert (bounds.max_latitude - bounds.min_latitude) * M_PER_DEGREE < 5


@pytest.mark.parametrize("tag", ["distance", "speed", "Distance"])
def test_keep_totals_leaves_gpx_values(tag):
    data = encode_gpx(simulate_run(has_barometer=False))
    output = rewrite_file(data, keep_totals=True)
    assert find_numbers(output, tag).tolist() == find_numbers(data, tag).tolist()


def test_tcx_laps_and_points_are_repaired():
    output = rewrite_file(encode_tcx(simulate_run()))
    lap_distances_m = find_numbers(output, "Lap/DistanceMeters")
    assert lap_distances_m.sum() == approx(find_numbers(output, "Trackpoint/DistanceMeters")[-1], abs=0.5)
    assert lap_distances_m == approx([900] * 3, abs=8)
    assert find_numbers(output, "MaximumSpeed").max() < 4


@pytest.mark.parametrize(
    ("product", "device_types", "expected"),
    [
        (3121, [0, 4], "Garmin Edge 530 with barometer"),
        (1836, [], "Garmin Edge 1000 with barometer"),  # every unit of this model has one
        (4315, [0], "Garmin Forerunner 965"),
        (3291, [], "Garmin Fenix 6X with barometer"),
        (1623, [], "Garmin Forerunner 620"),
    ],
)
def test_generated_gpx_creator_names_the_device(product, device_types, expected):
    sensors = [
        pack_message(DEVICE_INFO, [make_time_field(0), (1, "B", device_type), (25, "E", 5)])
        for device_type in device_types
    ]
    data = pack_file(*sensors, *map(pack_record, range(5)), file_id_fields=[(1, "H", 1), (2, "H", product)])
    assert get_gpx_creator(data) == expected


@pytest.mark.parametrize("has_barometer", [True, False])
def test_barometer_is_inferred_from_elevations_without_device_info(has_barometer):
    creator = get_gpx_creator(encode_fit(simulate_run(has_barometer=has_barometer)))
    assert creator.endswith(" with barometer") == has_barometer


def test_sport_unknown_to_fitparse_is_named():
    track = read_data(encode_fit(simulate_run(), is_multisport=True))
    assert [leg.sport for leg in track.legs] == ["running", "cycling", "racket"]
