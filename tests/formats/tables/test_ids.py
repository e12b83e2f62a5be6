"""Several tracks in one table, and our own tables read back."""

import gpxpy
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import kalmantrack
from tests.formats.fit.packing import TIMER_START, TIMER_STOP_ALL, pack_file, pack_record, pack_timer_event
from tests.formats.helpers import assert_close, read_data, smooth_data, write_data, write_with_notes
from tests.helpers import simulate_ride

RIDES = [simulate_ride(0), simulate_ride(1).assign(lon=lambda table: table.lon + 0.001)]
ADDITIVE_STATS = (
    "points",
    "rejected",
    "smoothed_distance_m",
    "raw_distance_m",
    "moving_time_s",
    "smoothed_ascent_m",
)


def interleave_rides(id_column="device_id", ids=("a", "b")):
    tables = [table.assign(**{id_column: value}) for table, value in zip(RIDES, ids, strict=True)]
    return pd.concat(tables, ignore_index=True).sort_values("time", kind="stable")


def read_as_csv(table):
    return read_data(table.to_csv(index=False))


@pytest.mark.parametrize("id_column", ["device_id", "Track ID", "MMSI", "individual.local.identifier", "id"])
@pytest.mark.parametrize("is_csv", [False, True])
def test_each_id_is_smoothed_independently(id_column, is_csv):
    table = interleave_rides(id_column)
    result = kalmantrack.smooth(read_as_csv(table) if is_csv else table)
    separate_results = [kalmantrack.smooth(ride) for ride in RIDES]
    assert result.points[id_column].tolist() == table[id_column].tolist()
    columns = ["lat", "lon", "ele", "distance_m"]
    for value, expected in zip("ab", separate_results, strict=True):
        points = result.points[result.points[id_column] == value]
        assert_close(points[columns], expected.points[columns], 1e-6)
    for name in ADDITIVE_STATS:
        assert result.stats[name] == approx(sum(each.stats[name] for each in separate_results), abs=0.01)


def test_named_id_column_combines_with_detected_ones():
    table = interleave_rides("rider").assign(track_id=np.arange(240) // 120)
    for source in (table, read_as_csv(table)):
        assert kalmantrack.smooth(source, id="rider").stats["segments"] == 4
    with pytest.raises(kalmantrack.ReadError, match="is named 'driver'"):
        kalmantrack.smooth(table, id="driver")
    with pytest.raises(kalmantrack.ReadError, match="is named 'time'; give --id one of ele, rider"):
        kalmantrack.smooth(table, id="time")
    assert kalmantrack.smooth(table, id="Rider").stats["id_columns"] == ["rider", "track_id"]


def simulate_device(seed, step_s=1.0, offset_m=0j, delay_s=0.0, speed_mps=5.0, row_count=120, noise_m=1.0):
    """Return a device that moves east. `offset_m` is east + i·north."""
    rng = np.random.default_rng(seed)
    time_s = delay_s + step_s * np.arange(row_count)
    position_m = offset_m + speed_mps * time_s + [1, 1j] @ rng.normal(0, noise_m, (2, row_count))
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2024-05-01T08:00:00Z") + pd.to_timedelta(time_s, "s"),
            "lat": 45 + position_m.imag / 111_132,
            "lon": 7 + position_m.real / 78_847,
        }
    )


def merge_devices(label, devices):
    tables = [table.assign(**{label: value}) for value, table in devices.items()]
    return pd.concat(tables).sort_values("time", kind="stable", ignore_index=True)


def count_tracks(table):
    """Return the track count, which must be the same for the DataFrame and for its CSV."""
    [count] = {len(kalmantrack.smooth(source).get_part_labels()) for source in (table, read_as_csv(table))}
    return count


FLEETS = {
    "same times": {"a": simulate_device(0), "b": simulate_device(1, offset_m=20j)},
    "alternating times": {7: simulate_device(0), 9: simulate_device(1, offset_m=20j, delay_s=0.5)},
    "one behind the other": {1: simulate_device(0), 2: simulate_device(1, offset_m=-40, delay_s=0.3)},
    "different rates": {"a": simulate_device(0), "b": simulate_device(1, 8, 50j, 0.5, row_count=15)},
    "one parked": {"a": simulate_device(0), "b": simulate_device(1, 1, 90j, 0.5, speed_mps=0, noise_m=0)},
    "late start": {"a": simulate_device(0, row_count=900), "b": simulate_device(1, 1, 60j, 700)},
    "whole minutes": {name: simulate_device(name, 60, 900j * name, row_count=20) for name in range(30)},
}


@pytest.mark.parametrize("fleet", FLEETS)
def test_interleaved_devices_under_an_unknown_label_are_split(fleet):
    table = merge_devices("player", FLEETS[fleet])
    assert count_tracks(table) == len(FLEETS[fleet])
    result = kalmantrack.smooth(read_as_csv(table))
    expected_m = sum(kalmantrack.smooth(each).stats["smoothed_distance_m"] for each in FLEETS[fleet].values())
    assert result.stats["smoothed_distance_m"] == approx(expected_m, rel=1e-3)
    assert "'player' identifies devices" in result.warnings[0]
    assert read_data(write_data(result, "csv")).ids == ("player",)


def test_device_column_is_chosen_among_others_and_within_known_ids():
    table = merge_devices("player", {name: simulate_device(name, offset_m=30j * name) for name in range(4)})
    table.insert(0, "team", table.player // 2)
    table.insert(0, "battery", 20 * table.player + table.index // 200)
    assert kalmantrack.smooth(table).ids == ("player",)
    table = table.assign(user_id=table.team, shirt=table.player % 2).drop(columns=["player", "battery"])
    assert kalmantrack.smooth(table).ids == ("user_id", "shirt")


def test_speed_unit_is_inferred_after_devices_are_split():
    assert_close(read_as_csv(merge_devices("player", FLEETS["same times"]).assign(speed=18)).points.speed, 5)


def test_devices_within_their_noise_of_each_other_are_refused_with_the_option_named():
    table = merge_devices("phone", {"left": simulate_device(0), "right": simulate_device(1)})
    with pytest.raises(kalmantrack.ReadError, match="add --id phone"):
        kalmantrack.smooth(table)
    assert kalmantrack.smooth(table, id="phone").ids == ("phone",)
    assert count_tracks(table.sort_values("phone", kind="stable")) == 2


def test_columns_of_one_device_do_not_split_it():
    ride = simulate_device(0, row_count=300, noise_m=2)
    row = ride.index
    tower = simulate_device(1, 3, 800j, 0.5, speed_mps=0, row_count=100, noise_m=0)
    laps = simulate_device(2, 300, speed_mps=0, row_count=300, noise_m=5)
    corner = np.exp(2j * np.pi * row / 5) / 100
    tables = [
        ride.assign(foot=row % 2, note=np.random.default_rng(0).choice(list("xyz"), len(row))),
        ride.assign(time=ride.time[0] + pd.to_timedelta(row // 5, "s"), millisecond=row % 5 * 200),
        merge_devices("sensor", {"hr": ride, "cadence": ride}),
        merge_devices("source", {"gps": ride, "network": tower}),
        merge_devices("satellites", {9: ride, 0: tower}),
        laps.assign(
            lat=laps.lat + corner.to_numpy().imag, lon=laps.lon + corner.to_numpy().real, stop=row % 5
        ),
    ]
    assert list(map(count_tracks, tables)) == [1] * len(tables)


@pytest.mark.parametrize("label", ["device_id", "id", "rider"])
def test_id_in_the_index_is_refused(label):
    with pytest.raises(kalmantrack.ReadError, match="reset_index"):
        kalmantrack.smooth(interleave_rides(label).set_index(label))


@pytest.mark.parametrize("label", ["track_id", "player"])
@pytest.mark.parametrize("fleet", ["same times", "alternating times"])
def test_id_that_counts_the_rows_of_each_track_is_no_id(label, fleet):
    table = merge_devices(label, {name: each.assign(id=each.index) for name, each in FLEETS[fleet].items()})
    assert count_tracks(table) == 2
    assert count_tracks(table.sort_values(label, kind="stable")) == 2


@pytest.mark.parametrize("step_s", [1, 30])
def test_id_that_counts_rows_and_restarts_is_no_id(step_s):
    ride = simulate_device(0, step_s, row_count=300)
    assert count_tracks(ride.assign(id=ride.index % 100)) == 1
    assert count_tracks(ride.assign(id=[f"p{row % 16}" for row in ride.index])) == 1


@pytest.mark.parametrize("delay_s", [0, 0.01])
def test_id_of_devices_that_report_in_turn_is_an_id(delay_s):
    offsets_m = [1, 1j] @ np.random.default_rng(0).uniform(0, 500, (2, 20))
    devices = {name: simulate_device(name, 1, offsets_m[name], name * delay_s) for name in range(20)}
    assert count_tracks(merge_devices("id", devices)) == 20


def test_ids_that_differ_by_spaces_are_one_track_and_pass_through():
    table = interleave_rides(ids=("van 1", "van 2")).reset_index(drop=True)
    table.loc[::3, "device_id"] += " "
    table.loc[::5, "device_id"] = table.device_id.str.replace(" ", "\N{NO-BREAK SPACE}")
    for source in (table, read_as_csv(table)):
        result = kalmantrack.smooth(source)
        assert [label.name for label in result.get_part_labels()] == ["van 1", "van 2"]
        assert result.points.device_id.tolist() == table.device_id.tolist()


def test_id_column_of_row_numbers_is_ignored():
    table = simulate_ride().assign(id=range(120))
    assert kalmantrack.smooth(pd.concat([table, table[-1:]])).stats["segments"] == 1


def test_gpx_has_one_track_per_id():
    data, notes = write_with_notes(kalmantrack.smooth(interleave_rides(ids=("<Ann>", "Bo"))), "gpx")
    tracks = gpxpy.parse(data.decode()).tracks
    assert [track.name for track in tracks] == ["<Ann>", "Bo"]
    assert [(len(track.segments), track.get_points_no()) for track in tracks] == [(1, 120)] * 2
    assert notes == ()


@pytest.mark.parametrize("separator", "-.")
def test_movebank_headers_are_recognized(separator):
    headers = {
        "time": "timestamp",
        "lat": "location-lat",
        "lon": "location-long",
        "ele": "height-above-ellipsoid",
        "speed": "ground-speed",
        "hacc": "eobs-horizontal-accuracy-estimate",
    }
    table = simulate_ride().assign(speed=5.0, hacc=7.0)
    track = read_as_csv(table.rename(columns=lambda name: headers[name].replace("-", separator)))
    assert list(track.points) == ["time", "segment", "lat", "lon", "ele", "speed", "hacc"]


def test_whole_minutes_shared_by_several_tracks_are_not_truncated_times():
    times = pd.date_range("2024-05-01", periods=30, freq="min").repeat(5)
    row = np.arange(150)
    table = pd.DataFrame({"time": times, "lat": 45 + row * 1e-4, "lon": 7.0, "mmsi": row % 5})
    assert kalmantrack.smooth(read_as_csv(table)).stats["segments"] == 5


def test_speed_unit_of_own_table_is_not_inferred():
    points = read_as_csv(simulate_ride()).points.assign(speed=11.0)
    assert (kalmantrack.smooth(points).points.raw_speed == 11).all()


def test_filled_rows_are_not_fixes_when_smoothed_again():
    table = simulate_ride()
    table.loc[60:64, ["lat", "lon"]] = np.nan
    result = kalmantrack.smooth(kalmantrack.smooth(table))
    assert result.stats["filled"] == 5
    assert result.points.raw_lat[60:65].isna().all()


def test_paused_rows_survive_a_csv_round_trip():
    events = (
        pack_timer_event(0, TIMER_START),
        pack_timer_event(30, TIMER_STOP_ALL),
        pack_timer_event(60, TIMER_START),
    )
    original = smooth_data(pack_file(*events, *map(pack_record, range(90))))
    reread = smooth_data(write_data(original, "csv"))
    assert original.paused().sum() == 29
    assert reread.paused().tolist() == original.paused().tolist()
    for name in ("smoothed_distance_m", "moving_time_s"):
        assert reread.stats[name] == approx(original.stats[name], abs=0.01)


def test_leap_between_two_logs_does_not_make_a_sensor_column_an_id():
    first = simulate_ride(0)
    first["gear"] = np.arange(len(first)) % 3
    second = simulate_ride(1).assign(lon=lambda table: table.lon + 20, gear=np.arange(len(first)) % 3 + 3)
    second["time"] += pd.Timedelta(days=1)
    assert read_as_csv(pd.concat([first, second])).ids == ()
