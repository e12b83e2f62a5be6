"""Inputs for the speed benchmark: directories of real recordings, and simulated rides of any length."""

import csv
import gzip
import io
import json
import shutil
import struct
import zipfile
from functools import reduce
from itertools import cycle, islice, product
from operator import xor
from pathlib import Path

import numpy as np
import pandas as pd
from fastcrc import crc16

from benchmarks.simulation import simulate_drift

START_TIME = pd.Timestamp("2024-05-01T08:00:00Z")
FIT_EPOCH = pd.Timestamp("1989-12-31T00:00:00Z")
METRES_PER_DEGREE = 111_200


def list_recordings(corpus: Path, format: str) -> list[Path]:
    """Return the corpus's valid, timed recordings in one format."""
    with (corpus / "expected.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["outcome"] == "track" and row["first_time_utc"]]
    paths = [corpus / row["path"] for row in rows if row["path"].endswith(f".{format}")]
    return [path for path in paths if "course" not in path.stem.split("-")[:2]]


def fill_directory(originals: list[Path], count: int, directory: Path) -> Path:
    """Fill `directory` with `count` files, repeating `originals` as needed."""
    directory.mkdir(exist_ok=True)
    for number, original in enumerate(islice(cycle(originals), count)):
        shutil.copyfile(original, directory / f"{number:05}{''.join(original.suffixes)}")
    return directory


def write_ride(directory: Path, point_count: int, extension: str) -> Path:
    """Write a simulated ride at 1 Hz, in a format of `ENCODERS`. A last .gz compresses it."""
    path = directory / f"ride{point_count}.{extension}"
    if not path.exists():
        data = ENCODERS[extension.removesuffix(".gz")](_simulate_ride(point_count))
        path.write_bytes(gzip.compress(data) if extension.endswith(".gz") else data)
    return path


def write_fleet(directory: Path, track_count: int, point_count: int) -> Path:
    """Write one table of many simulated tracks."""
    path = directory / f"fleet{track_count}.csv"
    ride = _simulate_ride(track_count * point_count)
    path.write_bytes(_encode_csv(ride.assign(device_id=ride.index // point_count)))
    return path


def write_terrain(directory: Path) -> Path:
    """Write simulated SRTM tiles of one arc second, around the start of the simulated ride."""
    directory.mkdir(exist_ok=True)
    waves = 20 * np.sin(np.arange(3601) * np.pi / 60)
    for north, east in product((44, 45), (6, 7)):
        (500 + waves[:, None] + waves).astype(">i2").tofile(directory / f"N{north}E00{east}.hgt")
    return directory


def write_archive(directory: Path, count: int, shared_route_count: int) -> Path:
    """Write `count` simulated hours on as many days. The first `shared_route_count` share their roads."""
    directory.mkdir()
    ride = _simulate_ride(3600)
    for day in range(count):
        error = simulate_drift(np.random.default_rng(day), 3600, 3) / METRES_PER_DEGREE + 0.5 * (
            day >= shared_route_count
        )
        shifted = ride.assign(lat=ride.lat + error.imag, lon=ride.lon + error.real)
        (directory / f"{day:05}.fit").write_bytes(_encode_fit(shifted.set_axis(ride.index + day * 86_400)))
    return directory


def write_days(directory: Path, count: int, extension: str) -> Path:
    """Write a directory with the same simulated hour on each of `count` days."""
    directory = directory / f"days{count}-{extension}"
    if not directory.exists():
        directory.mkdir()
        ride = _simulate_ride(3600)
        for day in range(count):
            time_s = ride.index.to_numpy() + day * 86_400
            times = np.datetime_as_string(
                START_TIME.to_datetime64().astype("M8[s]") + time_s.astype("m8[s]"), timezone="UTC"
            )
            shifted = ride.assign(time=times).set_axis(time_s)
            (directory / f"{day:05}.{extension}").write_bytes(ENCODERS[extension](shifted))
    return directory


def write_laps(directory: Path) -> Path:
    """Write a simulated hour at 4 m/s in lane 1 of a running track, as FIT."""
    straight_m, radius_m = 84.39, 36.8
    along_m = np.arange(3600) * 4.0
    bend_rad = (along_m % 200 - straight_m).clip(0) / radius_m
    half_lap_m = (
        np.minimum(along_m % 200, straight_m) - straight_m / 2 - 1j * radius_m * np.exp(1j * bend_rad)
    )
    fixes_m = half_lap_m * (-1) ** (along_m // 200) + simulate_drift(np.random.default_rng(0), 3600, 1.5)
    fixes = fixes_m / METRES_PER_DEGREE
    path = directory / "laps.fit"
    laps = _simulate_ride(3600).assign(lat=45 + fixes.imag, lon=7 + fixes.real * 2**0.5, speed=4.0)
    path.write_bytes(_encode_fit(laps))
    return path


def _simulate_ride(point_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    time_s = np.arange(point_count)
    speed = 7 + 2 * np.sin(time_s / 90)
    path = np.cumsum(speed * np.exp(1j * np.cumsum(rng.normal(0, 0.05, point_count))))
    error = rng.normal(0, 1.5, point_count) + 1j * rng.normal(0, 1.5, point_count)
    fixes = (path + error * np.where(rng.random(point_count) < 0.002, 40, 1)) / METRES_PER_DEGREE
    return pd.DataFrame(
        {
            "time": np.datetime_as_string(
                START_TIME.to_datetime64().astype("M8[s]") + time_s.astype("m8[s]"), timezone="UTC"
            ),
            "lat": (45 + fixes.imag).round(7),
            "lon": (7 + fixes.real / np.cos(np.radians(45))).round(7),
            "ele": (500 + 80 * np.sin(time_s / 400) + rng.normal(0, 0.5, point_count)).round(1),
            "speed": speed.round(2),
            "heart_rate": 130 + time_s // 30 % 30,
        }
    )


def _encode_csv(ride: pd.DataFrame) -> bytes:
    return ride.to_csv(index=False).encode()


def _to_degrees_minutes(degrees: float) -> float:
    return degrees // 1 * 100 + degrees % 1 * 60


def _encode_nmea(ride: pd.DataFrame) -> bytes:
    def format_sentences(point) -> list[str]:
        time_of_day = point.time[11:19].replace(":", "")
        date = point.time[8:10] + point.time[5:7] + point.time[2:4]
        position = f"{_to_degrees_minutes(point.lat):010.5f},N,{_to_degrees_minutes(point.lon):011.5f},E"
        return [
            f"GPGGA,{time_of_day},{position},1,09,0.9,{point.ele},M,47.0,M,,",
            f"GPRMC,{time_of_day},A,{position},{point.speed * 3600 / 1852:.2f},,{date},,,A",
        ]

    lines = (line for point in ride.itertuples() for line in format_sentences(point))
    return "".join(f"${line}*{reduce(xor, line.encode()):02X}\r\n" for line in lines).encode()


def _encode_gpx(ride: pd.DataFrame) -> bytes:
    points = "".join(
        f'<trkpt lat="{point.lat}" lon="{point.lon}"><ele>{point.ele}</ele><time>{point.time}</time>'
        f"<extensions><g:TrackPointExtension><g:hr>{point.heart_rate}</g:hr></g:TrackPointExtension>"
        "</extensions></trkpt>\n"
        for point in ride.itertuples()
    )
    return (
        '<gpx version="1.1" creator="simulated" xmlns="http://www.topografix.com/GPX/1/1" '
        'xmlns:g="http://www.garmin.com/xmlschemas/TrackPointExtension/v1">'
        f"<trk><trkseg>{points}</trkseg></trk></gpx>"
    ).encode()


def _encode_tcx(ride: pd.DataFrame) -> bytes:
    points = "".join(
        f"<Trackpoint><Time>{point.time}</Time><Position><LatitudeDegrees>{point.lat}</LatitudeDegrees>"
        f"<LongitudeDegrees>{point.lon}</LongitudeDegrees></Position><AltitudeMeters>{point.ele}</AltitudeMeters>"
        f"<HeartRateBpm><Value>{point.heart_rate}</Value></HeartRateBpm></Trackpoint>\n"
        for point in ride.itertuples()
    )
    return (
        '<TrainingCenterDatabase xmlns="http://www.garmin.com/xmlschemas/TrainingCenterDatabase/v2">'
        f'<Activities><Activity Sport="Biking"><Lap StartTime="{ride.time.iloc[0]}">'
        f"<Track>{points}</Track></Lap>"
        "</Activity></Activities></TrainingCenterDatabase>"
    ).encode()


def _encode_columbus(ride: pd.DataFrame) -> bytes:
    rows = "".join(
        f"{point.Index + 1},T,{point.time[2:10].replace('-', '')},{point.time[11:19].replace(':', '')},"
        f"{point.lat:.7f}N,{point.lon:011.7f}E,{point.ele:.0f},{point.speed * 3.6:.1f},0\r\n"
        for point in ride.itertuples()
    )
    return f"INDEX,TAG,DATE,TIME,LATITUDE N/S,LONGITUDE E/W,HEIGHT,SPEED,HEADING\r\n{rows}".encode()


def _encode_igc(ride: pd.DataFrame) -> bytes:
    records = []
    for point in ride.itertuples():
        # The last digit of each goes in an extension.
        lat, lon = (int(_to_degrees_minutes(degrees) * 10_000) for degrees in (point.lat, point.lon))
        records.append(
            f"B{point.time[11:19].replace(':', '')}{lat // 10:07}N{lon // 10:08}EA"
            f"{point.ele - 20:05.0f}{point.ele:05.0f}{lat % 10}{lon % 10}\r\n"
        )
    return f"AXXX001\r\nHFDTE{START_TIME:%d%m%y}\r\nI023636LAD3737LOD\r\n{''.join(records)}".encode()


def _wrap_in_kml(content: str) -> bytes:
    return (
        '<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2">'
        f"<Document>{content}</Document></kml>"
    ).encode()


def _encode_kml(ride: pd.DataFrame) -> bytes:
    times = "".join(f"<when>{time}</when>\n" for time in ride.time)
    coords = "".join(
        f"<gx:coord>{point.lon} {point.lat} {point.ele}</gx:coord>\n" for point in ride.itertuples()
    )
    values = "".join(f"<gx:value>{value}</gx:value>\n" for value in ride.heart_rate)
    return _wrap_in_kml(
        f"<Placemark><gx:Track>{times}{coords}<ExtendedData><SchemaData>"
        f'<gx:SimpleArrayData name="heartrate">{values}</gx:SimpleArrayData>'
        "</SchemaData></ExtendedData></gx:Track></Placemark>"
    )


def _encode_kml_placemarks(ride: pd.DataFrame) -> bytes:
    return _wrap_in_kml(
        "".join(
            f"<Placemark><TimeStamp><when>{point.time}</when></TimeStamp>"
            f"<Point><coordinates>{point.lon},{point.lat},{point.ele}</coordinates></Point></Placemark>\n"
            for point in ride.itertuples()
        )
    )


def _encode_kmz(ride: pd.DataFrame) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("doc.kml", _encode_kml(ride))
    return buffer.getvalue()


def _encode_geojson_points(ride: pd.DataFrame) -> bytes:
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [point.lon, point.lat, point.ele]},
            "properties": {"time": point.time, "speed": point.speed, "heart_rate": point.heart_rate},
        }
        for point in ride.itertuples()
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def _encode_geojson_line(ride: pd.DataFrame) -> bytes:
    geometry = {"type": "LineString", "coordinates": ride[["lon", "lat", "ele"]].to_numpy().tolist()}
    arrays = {"times": ride.time.tolist(), "heart": ride.heart_rate.tolist()}
    feature = {"type": "Feature", "geometry": geometry, "properties": {"coordinateProperties": arrays}}
    return json.dumps(feature).encode()


def _encode_records(ride: pd.DataFrame) -> bytes:
    """Return a Takeout Records.json of about 450 bytes a point, in which every other one has activities."""
    activities = [{"type": name, "confidence": 30} for name in ("ON_BICYCLE", "IN_VEHICLE", "UNKNOWN")]
    records = []
    for point in ride.itertuples():
        record = {
            "latitudeE7": round(point.lat * 1e7),
            "longitudeE7": round(point.lon * 1e7),
            "accuracy": 5,
            "altitude": round(point.ele),
            "velocity": round(point.speed),
            "source": "GPS",
            "deviceTag": 1234567890,
            "platformType": "ANDROID",
            "timestamp": point.time,
        }
        if point.Index % 2:
            record["activity"] = [{"activity": activities, "timestamp": point.time}]
        records.append(json.dumps(record, indent=4))
    return f'{{"locations": [{", ".join(records)}]}}'.encode()


def _encode_android_timeline(ride: pd.DataFrame) -> bytes:
    """Return a Timeline.json with each point as a raw signal, and one a minute in a path too."""
    points = [
        (f"{point.lat}°, {point.lon}°", point.time.replace("Z", ".000+00:00")) for point in ride.itertuples()
    ]
    path = [{"point": position, "time": time} for position, time in points[::60]]
    signals = [
        {"position": {"LatLng": position, "accuracyMeters": 5, "source": "GPS", "timestamp": time}}
        for position, time in points
    ]
    export = {"semanticSegments": [{"timelinePath": path}], "rawSignals": signals}
    return json.dumps(export, indent=2, ensure_ascii=False).encode()


def _encode_ios_timeline(ride: pd.DataFrame) -> bytes:
    """Return the iOS export. Its times are whole minutes, so the ride is 60 times slower."""
    path = [
        {
            "point": f"geo:{point.lat:.6f},{point.lon:.6f}",
            "durationMinutesOffsetFromStartTime": str(point.Index),
        }
        for point in ride.itertuples()
    ]
    return json.dumps([{"startTime": ride.time[0], "timelinePath": path}], indent=2).encode()


def _encode_fit(ride: pd.DataFrame) -> bytes:
    # Field number, base type, dtype and values, from the FIT profile's record message.
    fields = [
        (253, 0x86, "<u4", int((START_TIME - FIT_EPOCH).total_seconds()) + ride.index),
        (0, 0x85, "<i4", ride.lat * 2**31 / 180),
        (1, 0x85, "<i4", ride.lon * 2**31 / 180),
        (2, 0x84, "<u2", (ride.ele + 500) * 5),
        (6, 0x84, "<u2", ride.speed * 1000),
        (3, 0x02, "u1", ride.heart_rate),
    ]
    columns = [np.asarray(values).astype(dtype) for _, _, dtype, values in fields]
    records = np.rec.fromarrays([np.zeros(len(ride), "u1"), *columns])
    definition = struct.pack("<BBBHB", 0x40, 0, 0, 20, len(fields))
    definition += b"".join(
        bytes([number, np.dtype(dtype).itemsize, base_type]) for number, base_type, dtype, _ in fields
    )
    file_id = struct.pack("<BBBHB", 0x40, 0, 0, 0, 1) + bytes([0, 1, 0]) + bytes([0, 4])  # type: activity
    body = file_id + definition + records.tobytes()
    data = struct.pack("<BBHI4s", 12, 0x20, 2100, len(body), b".FIT") + body
    return data + struct.pack("<H", crc16.arc(data))


ENCODERS = {
    "fit": _encode_fit,
    "gpx": _encode_gpx,
    "tcx": _encode_tcx,
    "csv": _encode_csv,
    "columbus.csv": _encode_columbus,
    "nmea": _encode_nmea,
    "igc": _encode_igc,
    "kml": _encode_kml,
    "placemarks.kml": _encode_kml_placemarks,
    "kmz": _encode_kmz,
    "points.geojson": _encode_geojson_points,
    "line.geojson": _encode_geojson_line,
    "records.json": _encode_records,
    "android.json": _encode_android_timeline,
    "ios.json": _encode_ios_timeline,
}
