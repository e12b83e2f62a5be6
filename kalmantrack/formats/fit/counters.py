"""The cumulative fields of FIT records, which must stay continuous when records are removed or joined."""

import numpy as np

from kalmantrack.arrays import Bytes, Floats, fill_nan, has_values
from kalmantrack.formats.fit import auxiliary
from kalmantrack.formats.fit.messages import Messages

# Each field, and the value at which it wraps around.
COUNTER_MODULI = {
    "accumulated_power": None,
    "calories": None,
    "total_cycles": None,
    "cycles": 2**8,
    "compressed_accumulated_power": 2**16,
}


def read_counter(records: Messages, field: str) -> Floats:
    """Return one of `COUNTER_MODULI`, unwrapped."""
    values = records.read_values(field)
    if (modulus := COUNTER_MODULI[field]) and has_values(values):
        is_known = ~np.isnan(values)
        values[is_known] = np.cumsum(np.diff(values[is_known], prepend=0) % modulus)
    return values


def write_counter(output: Bytes, records: Messages, field: str, values: Floats) -> None:
    if has_values(values):
        modulus = COUNTER_MODULI[field]
        records.write_values(output, field, values % modulus if modulus else values)


def add_to_distances(output: Bytes, records: Messages, offset_m: Floats) -> None:
    """Add `offset_m` to each record's distance, plain or packed."""
    if offset_m.any():
        unchanged = np.full(len(records), np.nan)
        packed_m = auxiliary.read_packed_motion(records).get("raw_distance_m", unchanged)
        distance_m = fill_nan(records.read_values("distance"), packed_m)
        auxiliary.write_motion(output, records, unchanged, (distance_m + offset_m).clip(0))
