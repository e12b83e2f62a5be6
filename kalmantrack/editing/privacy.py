"""The circle that is hidden for a privacy zone, and the user's secret key that offsets it.

The ends of many tracks reveal the hidden circle, so its centre must say little about the zone's. The offset
is a sum of steps of 1, 2, 4, ... metres, up to half the radius, each in a secret direction:

- A larger radius only adds steps. So circles of several radii reveal no more than the smallest one does.
- Each direction turns slowly with the zone's position. So a centre that is typed slightly differently gets
  the same offset, which averaging cannot remove, and a zone that is known says nothing about a distant one.
"""

import cmath
import hmac
import math
import os
import secrets
import tempfile
from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np
lazy from filelock import FileLock

from kalmantrack import files
from kalmantrack.arrays import Floats
from kalmantrack.editing.edits import Zone, parse_zone
from kalmantrack.errors import ReadError, WriteError
from kalmantrack.track import geodesy
from kalmantrack.track.track import Circle

KEY_FILENAME = "privacy-key"
KEY_BYTES = 32
MIN_WAVELENGTH_STEPS = 100  # a step's direction makes a full turn over at least this many times its length


def resolve_zones(texts: Iterable[str]) -> tuple[Circle, ...]:
    """Return the circle to hide for each zone. The first use creates the user's key."""
    key = load_key()
    return tuple(offset_zone(parse_zone(text), key) for text in texts)


def compute_zone_digest(texts: Iterable[str]) -> str:
    """Return a value that identifies these zones, and cannot be matched to a guess without the key."""
    zones = sorted({(zone.lat, zone.lon, round(zone.radius_m, 3)) for zone in map(parse_zone, texts)})
    return hmac.digest(load_key(), f"zones {zones}".encode(), "sha256").hex()


def offset_zone(zone: Zone, key: bytes) -> Circle:
    """Return a circle of 1.5 to 2 times the radius that contains `zone`."""
    lat, lon = np.array([zone.lat]), np.array([zone.lon])
    [centre_m] = geodesy.to_cartesian(lat, lon)
    step_count = math.floor(math.log2(zone.radius_m))
    offset_m = 0j
    for step_m in (2**exponent for exponent in range(step_count)):
        digest = hmac.digest(key, f"step {step_m}".encode(), "sha256")
        phase, *direction = np.frombuffer(digest, "<i8") / 2**63
        turn_count = phase + centre_m @ direction / (math.sqrt(3) * MIN_WAVELENGTH_STEPS * step_m)
        offset_m += cmath.rect(step_m, math.tau * turn_count)
    [offset_lat], [offset_lon] = geodesy.from_cartesian(centre_m + _to_tangent_plane(zone, offset_m))
    return Circle(float(offset_lat), float(offset_lon), zone.radius_m + 2**step_count)


def load_key() -> bytes:
    """Return the user's key, and create it if there is none."""
    path = Path(click.get_app_dir("kalmantrack")) / KEY_FILENAME
    with files.wrap_os_errors(WriteError, f"cannot create the key for privacy zones, {path}"):
        if not path.exists():
            _create_key(path)
    with files.wrap_os_errors(ReadError, f"cannot read the key for privacy zones, {path}"):
        key = path.read_bytes().strip()
    if len(key) < 2 * KEY_BYTES:
        raise ReadError(
            f"the key for privacy zones, {path}, is damaged; restore it, or delete it to get a new one"
        )
    return key


def _create_key(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():  # another process was first
            return
        descriptor, partial_name = tempfile.mkstemp(dir=path.parent)  # with mode 600
        with os.fdopen(descriptor, "w", encoding="ascii") as stream:
            print(secrets.token_hex(KEY_BYTES), file=stream, flush=True)
            os.fsync(descriptor)
        Path(partial_name).replace(path)


def _to_tangent_plane(zone: Zone, offset_m: complex) -> Floats:
    """Return an offset east and north of the zone as one row of Cartesian metres. It is valid at a pole."""
    lat_rad, lon_rad = math.radians(zone.lat), math.radians(zone.lon)
    east = np.array([-math.sin(lon_rad), math.cos(lon_rad), 0])
    north = np.array([-math.cos(lon_rad), -math.sin(lon_rad), 0]) * math.sin(lat_rad)
    north[2] = math.cos(lat_rad)
    return np.array([offset_m.real * east + offset_m.imag * north])
