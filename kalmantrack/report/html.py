"""What the report and the overview share: their frame, map controls, scripts and embedded data."""

import json
from collections.abc import Iterable
from functools import cache
from html import escape
from importlib import resources
from string import Template
from typing import Any

from kalmantrack.report.style import DEFAULT_TILES, Style
from kalmantrack.units import UNIT_SYSTEMS

COMMON_SCRIPTS = ("common.js", "gestures.js", "tiles.js", "map.js")
LINK = '<a href="{}" target="_blank" rel="noopener noreferrer">{}</a>'
# EOX's terms ask for these links.
DEFAULT_TILE_ATTRIBUTION = (
    f"{LINK.format('https://maps.eox.at/', 'EOX::Maps')}. "
    f"Data © {LINK.format('https://www.openstreetmap.org/copyright', 'OpenStreetMap')} contributors, "
    f"rendering © {LINK.format('https://eox.at/', 'EOX')} "
    f"and {LINK.format('https://github.com/mapserver/basemaps', 'MapServer')}"
)


@cache
def read_asset(name: str) -> str:
    return (resources.files(__package__) / "web" / name).read_text("utf-8")


def fill_template(name: str, /, **values: str) -> str:
    """Return the asset `name` with `values`, which must be HTML already."""
    return Template(read_asset(name)).substitute(values)


def bundle_scripts(names: Iterable[str]) -> str:
    """Return one classic script, since browsers refuse to import a module from a file: URL."""
    sources = "\n".join(map(read_asset, (*COMMON_SCRIPTS, *names)))
    return f'(async () => {{\n"use strict";\n{sources}}})();\n'


def render_map(style: Style) -> str:
    is_default = style.tiles == DEFAULT_TILES
    return fill_template(
        "map.html",
        tile_host=escape(style.tile_origin.partition("//")[2]),
        attribution=DEFAULT_TILE_ATTRIBUTION if is_default else escape(f"Map from {style.tile_origin}"),
    )


def render_document(
    title: str, body: str, stylesheet: str, script_element: str, data: dict[str, Any], style: Style
) -> bytes:
    """Return a whole page. Its script reads `data`, with the units and the tile URL of `style` added."""
    units = {name: unit._asdict() for name, unit in UNIT_SYSTEMS[style.units]._asdict().items()}
    data = data | {"units": units, "tileUrl": style.tiles}
    document = fill_template(
        "document.html",
        title=escape(title),
        tile_origin=escape(style.tile_origin),
        stylesheet=read_asset("common.css") + read_asset(stylesheet),
        body=body,
        # Without a literal "<", no text can end the script element that holds the data.
        data=json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"),
        script_element=script_element,
    )
    return document.encode(errors="replace")
