"""Smooth GPS tracks with a self-tuning Kalman filter.

import kalmantrack

result = kalmantrack.smooth(kalmantrack.read("ride.fit"))
kalmantrack.write(result, "out.gpx")
"""

from kalmantrack.errors import (
    KalmantrackError,
    LimitError,
    NotATrackError,
    OptionError,
    ReadError,
    WriteError,
)

# These are lazy so that `kalmantrack --help` does not import numpy and numba.
lazy from kalmantrack.api import crop, edit, join, plot, read, smooth, write
lazy from kalmantrack.inputs.references import References
lazy from kalmantrack.inputs.terrain import Terrain
lazy from kalmantrack.metrics.statistics import Stats
lazy from kalmantrack.pipeline import Result
lazy from kalmantrack.track import Track

__version__ = "0.3.0"
__all__ = [
    "KalmantrackError",
    "LimitError",
    "NotATrackError",
    "OptionError",
    "ReadError",
    "References",
    "Result",
    "Stats",
    "Terrain",
    "Track",
    "WriteError",
    "crop",
    "edit",
    "join",
    "plot",
    "read",
    "smooth",
    "write",
]
