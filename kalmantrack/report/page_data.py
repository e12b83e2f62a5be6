"""The data that the report's scripts read."""

import base64
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kalmantrack.arrays import Floats, has_values
from kalmantrack.metrics.messages import TEMPLATES, Finding
from kalmantrack.report import style
from kalmantrack.report.axis import TIME_STEPS_S
from kalmantrack.report.commands import choose_bound_type
from kalmantrack.report.plot_data import PlotData, SampleRange, find_samples
from kalmantrack.track import Status
from kalmantrack.track.columns import STATUS_NAMES
from kalmantrack.track.geodesy import to_mercator

POSITION_SCALE = 100  # steps per Web Mercator metre
MAX_EXACT_INTEGER = 2**52  # in a double, and so is the difference of two
COLORS = {
    "recorded": style.RAW_COLOR,
    "rejected": style.REJECTED_COLOR,
    "marker": style.MARKER_COLOR,
    "reference": style.REFERENCE_COLOR,
    "outage": style.OUTAGE_COLOR,
    "outageBand": style.OUTAGE_BAND_COLOR,
    "parts": style.PART_COLORS,
}


class Column(NamedTuple):
    values: NDArray[Any]
    scale: float = 1  # the page gets the values rounded to multiples of 1 / `scale`


def build_script_data(data: PlotData) -> dict[str, Any]:
    references = data.reference_lines
    return {
        "samples": _encode_columns(_list_sample_columns(data)),
        "references": _encode_columns(
            {
                "east": Column(references.real, POSITION_SCALE),
                "north": Column(references.imag, POSITION_SCALE),
                "line": Column(np.cumsum(np.isnan(references))),
            }
        ),
        "axis": {"isTime": data.axis.is_time, "intervals": data.axis.intervals, "timeSteps": TIME_STEPS_S},
        "charts": [
            {
                "name": chart.name,
                "unit": chart.unit,
                "limits": np.nan_to_num(chart.compute_limits()).tolist(),
                "secondary": {"label": chart.secondary.label, "color": chart.secondary.color},
            }
            for chart in data.charts
        ],
        "colors": COLORS,
        "statusNames": STATUS_NAMES,
        "partNames": data.part_names,
        "layerCount": len(data.layers),
        "outages": [
            {**outage._asdict(), "endpoints": data.find_endpoints(outage).tolist()} for outage in data.outages
        ],
        "rejectedSamples": data.rejected_samples.tolist(),
        "stopSamples": data.stop_samples.tolist(),
        "boundType": choose_bound_type(data),
        "isCropped": data.is_cropped,
    }


def locate_finding(data: PlotData, finding: Finding) -> tuple[SampleRange, int]:
    """Return the samples to show for `finding`, and the worst of them."""
    first, last = find_samples(data.samples, finding["rows"])
    severity = _compute_sample_severity(data, finding["kind"], slice(first, last + 1))
    worst = first + int(np.nanargmax(severity)) if has_values(severity) else first
    describes_whole_recording = not TEMPLATES[finding["kind"]].plural
    return SampleRange(worst, worst) if describes_whole_recording else SampleRange(first, last), worst


def _compute_sample_severity(data: PlotData, kind: str, span: slice) -> Floats:
    """Return, for each sample of `span`, the quantity that a finding of this `kind` is about."""
    columns, x = data.columns.select(span), data.axis.x[span]
    if TEMPLATES[kind].is_vertical:
        return np.abs(columns.ele - columns.raw_ele)
    match kind:
        case "drive":
            return columns.speed
        case "weak_signal":
            return columns.radius95_m
        case "outage":  # the time to the nearer fix
            return np.asarray(np.minimum(x - x[0], x[-1] - x))
        case "break":  # the sample after the leap
            return np.arange(len(x), dtype=float)
        case "jitter":  # rejected fixes have their own findings
            return np.where(columns.status == Status.REJECTED, np.nan, columns.residual_m)
        case "out_of_order":
            return data.samples.order.is_misplaced[span].astype(float)
        case "wrong_times" | "untimed":  # the range starts at an affected sample
            return np.zeros(len(x))
    return columns.residual_m


def _list_sample_columns(data: PlotData) -> dict[str, Column]:
    columns, samples = data.columns, data.samples
    position, raw_position = to_mercator(columns.lat, data.lon), to_mercator(columns.raw_lat, data.raw_lon)
    result = {
        "x": Column(data.axis.x, 1000 if data.axis.is_time else 100_000),
        "elapsedSeconds": Column(samples.elapsed_s, 1000),
        "unixMilliseconds": Column((columns.time - np.datetime64(0, "ms")) / np.timedelta64(1, "ms")),
        "distanceMetres": Column(columns.distance_m, 10),
        "east": Column(position.real, POSITION_SCALE),
        "north": Column(position.imag, POSITION_SCALE),
        "rawEast": Column(raw_position.real, POSITION_SCALE),
        "rawNorth": Column(raw_position.imag, POSITION_SCALE),
        "line": Column(data.line_index),
        "part": Column(samples.part_index),
        "status": Column(columns.status),
    }
    for index, chart in enumerate(data.charts):
        result[f"secondary{index}"] = Column(chart.secondary.values, 100)
        result[f"primary{index}"] = Column(chart.primary.values, 100)
    return result


def _encode_columns(columns: Mapping[str, Column]) -> dict[str, Any]:
    """Return columns of equal length as `web/samples.js` decodes them, in a fraction of their raw size.

    Each value is scaled to an integer, and stored as a double: the difference from the previous known one.
    The bytes are transposed before deflating, because most of their planes are zero.
    """
    differences = []
    for values, scale in columns.values():
        is_known = np.abs(values) < MAX_EXACT_INTEGER / scale
        difference = np.full(len(values), np.nan, dtype="<f8")
        difference[is_known] = np.diff(np.rint(values[is_known] * float(scale)), prepend=0)
        differences.append(difference)
    byte_planes = np.concatenate(differences).view(np.uint8).reshape(-1, 8).T
    return {
        "scales": {name: column.scale for name, column in columns.items()},
        "deflated": base64.b64encode(zlib.compress(byte_planes.tobytes(), level=1)).decode(),
    }
