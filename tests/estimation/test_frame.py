"""The local frame, against geodesics on the ellipsoid."""

import numpy as np
from geographiclib.geodesic import Geodesic
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from kalmantrack.estimation.frame import LocalFrame


@given(
    lat=st.floats(-89, 89),
    lon=st.floats(-180, 180),
    azimuth_deg=st.floats(0, 360),
    distance_m=st.sampled_from([1, 100, 5000, 1e6, 1.5e7]),
)
def test_projection_is_locally_exact_and_invertible(lat, lon, azimuth_deg, distance_m):
    end = Geodesic.WGS84.Direct(lat, lon, azimuth_deg, distance_m)
    frame = LocalFrame.from_fixes(np.array([lat]), np.array([lon]))
    position_m = frame.project(np.array([end["lat2"]]), np.array([end["lon2"]])).position_m
    if distance_m <= 5000:
        expected_m = 1j * distance_m * np.exp(-1j * np.radians(azimuth_deg))
        assert abs(position_m[0] - expected_m) < 1e-4 * distance_m
    restored = frame.unproject(position_m)
    error = Geodesic.WGS84.Inverse(restored.lat[0], restored.lon[0], end["lat2"], end["lon2"])
    assert error["s12"] == approx(0, abs=1e-4)
