"""The display options and colours. This module needs no numpy, so a usage error is reported at once."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from kalmantrack.errors import OptionError
from kalmantrack.units import UNIT_SYSTEMS

# A page that is opened from a file sends no Referer, which openstreetmap.org's own tile servers require.
DEFAULT_TILES = "https://tiles.maps.eox.at/wmts/1.0.0/osm_3857/default/g/{z}/{y}/{x}.jpg"
TILE_URL = re.compile(r"(?i)https?://[\w.-]+(:\d+)?/(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})\S+")

# From Okabe and Ito's palette for colour-blind readers. Line widths and marker shapes differ too.
RAW_COLOR = "#E69F00"
SMOOTHED_COLOR = "#0072B2"
REJECTED_COLOR = "#D55E00"
MARKER_COLOR = "#000000"
RADIUS_COLOR = "#999999"
REFERENCE_COLOR = "#C8C8C8"
OUTAGE_COLOR = "#B2182B"
OUTAGE_BAND_COLOR = "#F9E3E5"
PART_COLORS = (SMOOTHED_COLOR, "#009E73", "#CC79A7", "#56B4E9", "#332288", "#882255", "#44AA99", "#117733")


@dataclass(frozen=True)
class Style:
    """The field names are also keys of the stored manifest entries."""

    units: str = "metric"
    tiles: str = DEFAULT_TILES

    def __post_init__(self) -> None:
        if self.units not in UNIT_SYSTEMS:
            raise OptionError(f"units must be {' or '.join(UNIT_SYSTEMS)}, not {self.units!r}")
        if not TILE_URL.fullmatch(self.tiles):
            raise OptionError(
                "tiles must be a URL like https://example.org/{z}/{x}/{y}.png, with one fixed host, "
                f"not {self.tiles!r}"
            )

    @property
    def tile_origin(self) -> str:
        url = urlsplit(self.tiles)
        return f"{url.scheme}://{url.netloc}"
