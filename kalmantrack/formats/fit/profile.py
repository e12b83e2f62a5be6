"""The FIT profile: message numbers, field specifications and enumeration names, from fit-tool.

Importing fit-tool takes a tenth of a run on one file, so its tables are cached beside this module's bytecode.
"""

import json
import re
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source, find_spec
from pathlib import Path
from typing import Any, NamedTuple

lazy from fit_tool.profile.field_catalog import PROFILE_FIELDS
lazy from fit_tool.profile.profile_type import GarminProduct, Manufacturer, MesgNum, Sport

from kalmantrack.files import write_atomically


class FieldSpec(NamedTuple):
    """A field's number and encoding: value = stored / scale - offset."""

    number: int
    base_type: int
    scale: float = 1.0
    offset: float = 0.0
    developer_index: int = -1  # -1 for a field of the profile


def load_tables(cache_path: Path) -> Any:
    """Return the tables from `cache_path`. If it is missing, stale or damaged, extract and store them."""
    library = find_spec("fit_tool")
    assert library is not None and library.origin is not None
    sources = [Path(source).stat() for source in (library.origin, __file__)]
    cache_key = [[source.st_size, source.st_mtime_ns] for source in sources]
    with suppress(OSError, ValueError, TypeError):
        stored_key, tables = json.loads(cache_path.read_bytes())
        if stored_key == cache_key:
            return tables
    tables = _extract_tables()
    with suppress(OSError):  # a read-only installation extracts them in each run
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(cache_path, [json.dumps([cache_key, tables]).encode()])
    return tables


def _extract_tables() -> dict[str, Any]:
    kinds = {member.value: member.name.lower() for member in MesgNum}
    fields: dict[str, dict[str, list[float]]] = {kind: {} for kind in kinds.values()}
    time_fields: dict[str, list[int]] = {}
    for (message_number, field_number), entry in PROFILE_FIELDS.items():
        name, base_type, type_name, _, scale, offset = entry
        if type_name in ("date_time", "local_date_time"):  # fit-tool scales dates to Unix milliseconds
            scale, offset = 1.0, 0.0
            time_fields.setdefault(kinds[message_number], []).append(field_number)
        fields[kinds[message_number]][name] = [field_number, base_type.value, scale, offset]
    # fit-tool makes identifiers of the profile's names: 4iiiis becomes N4IIIIS, and fenix6S becomes FENIX6_S.
    return {
        "fields": fields,
        "time_fields": time_fields,
        "kinds": [[number, kind] for number, kind in kinds.items()],
        "sports": [[member.value, member.name.lower()] for member in Sport],
        "manufacturers": [
            [member.value, re.sub(r"^n(?=\d)", "", member.name.lower())] for member in Manufacturer
        ],
        "garmin_products": [
            [member.value, re.sub(r"(?<=\d)_(?=s(_|$))", "", member.name.lower())] for member in GarminProduct
        ],
    }


_TABLES = load_tables(Path(cache_from_source(__file__)).with_suffix(".json"))
MESSAGE_KINDS = frozendict[int, str](_TABLES["kinds"])
MESSAGE_NUMBERS = frozendict({kind: number for number, kind in MESSAGE_KINDS.items()})
SPORT_NAMES = frozendict[int, str](_TABLES["sports"])
MANUFACTURER_NAMES = frozendict[int, str](_TABLES["manufacturers"])
GARMIN_PRODUCT_NAMES = frozendict[int, str](_TABLES["garmin_products"])


@cache
def get_field_specs(kind: str) -> frozendict[str, FieldSpec]:
    """Return the fields of a message kind by name. Positions are in degrees, and times in FIT seconds."""
    return frozendict({name: FieldSpec(*entry) for name, entry in _TABLES["fields"][kind].items()})


@cache
def get_field_names(kind: str) -> frozendict[int, str]:
    """Return the fields of a message kind by number. An unknown kind has none."""
    return frozendict({entry[0]: name for name, entry in _TABLES["fields"].get(kind, {}).items()})


def get_time_field_numbers(kind: str) -> list[int]:
    return list(_TABLES["time_fields"].get(kind, ()))
