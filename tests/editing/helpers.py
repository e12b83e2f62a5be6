"""One simulated run in every format that we write, and shortcuts to edit it."""

import kalmantrack
from tests.formats.helpers import read_data, write_data
from tests.formats.simulated_run import encode_fit, encode_gpx, encode_tcx, simulate_run

TABLE = simulate_run(has_faults=False)
FILES = {
    "fit": encode_fit(TABLE),
    "gpx": encode_gpx(TABLE),
    "tcx": encode_tcx(TABLE),
    "csv": TABLE.rename(columns={"distance": "distance (m)"}).to_csv(index=False).encode(),
}
# Each input format, with each format that can be written from it.
CONVERSIONS = [
    (source, target) for source in FILES for target in dict.fromkeys((source, "gpx", "csv", "geojson"))
]


def edit_data(data, format="same", **options):
    """Return `data` smoothed, edited and written in `format`."""
    return write_data(kalmantrack.edit(kalmantrack.smooth(read_data(data)), **options), format)


def compute_stats(data):
    return kalmantrack.smooth(read_data(data)).stats
