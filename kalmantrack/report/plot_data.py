"""What a plot shows, computed once for both the static figure and the page."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kalmantrack.arrays import Floats, Ints, Mask, Vectors, mark_changes
from kalmantrack.metrics.statistics import Stats
from kalmantrack.report.axis import Axis
from kalmantrack.report.style import PART_COLORS, RADIUS_COLOR, RAW_COLOR, SMOOTHED_COLOR
from kalmantrack.report.summary import format_part_name
from kalmantrack.timeline import Samples
from kalmantrack.track import SmoothedColumns, Status, geodesy
from kalmantrack.units import Unit, UnitSystem

MAX_TITLE_LENGTH = 90
MIN_SECONDARY_RANGE = 20.0  # in display units; how far the secondary series may extend a chart's range


class Series(NamedTuple):
    label: str
    color: str
    values: Floats


@dataclass(frozen=True)
class Chart:
    """A quantity over time: the primary line, and a secondary one for comparison."""

    name: str
    unit: str
    secondary: Series
    primary: Series

    @classmethod
    def from_si(cls, name: str, unit: Unit, secondary: Series, primary: Series) -> Self:
        """Convert two series in SI units to `unit`."""
        secondary = secondary._replace(values=secondary.values / unit.size)
        return cls(name, unit.name, secondary, primary._replace(values=primary.values / unit.size))

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})"

    def compute_limits(self) -> tuple[float, float]:
        """Return a range with all of the primary line, and the secondary one without its spikes."""
        primary = self.primary.values[np.isfinite(self.primary.values)]
        secondary = self.secondary.values[np.isfinite(self.secondary.values)]
        secondary_range = np.percentile(secondary, [2, 98]) if len(secondary) else secondary
        extension = max(np.ptp(primary), MIN_SECONDARY_RANGE)
        values = np.r_[primary, secondary_range.clip(primary.min() - extension, primary.max() + extension)]
        margin = 0.1 * max(float(np.ptp(values)), 1.0)
        return float(values.min() - margin), float(values.max() + margin)


class SampleRange(NamedTuple):
    first: int  # sample indices, inclusive
    last: int


class PathLayer(NamedTuple):
    """The smoothed path of the parts that share a colour and a legend entry."""

    label: str
    color: str
    mask: Mask  # its samples, and the one before so that the step into it is drawn


@dataclass(frozen=True)
class PlotData:
    """A smoothed track as it is drawn. Arrays have one element per sample, in chronological order.

    Attributes:
        line_index: Only samples with equal values are connected. See `number_lines`.
        lon, raw_lon: Continuous across the antimeridian.
        layers: One for each part, or a single one if there are more parts than colours.
        charts: Those that have values, in display units.
        outages: From the last sample before each outage to the first one after it.
        stops: One for each element of the statistics' `stop_list`.
        reference_lines: The references beside the track, in Web Mercator, with NaN between lines.
    """

    filename: str
    stats: Stats
    units: UnitSystem
    is_cropped: bool
    samples: Samples
    columns: SmoothedColumns
    line_index: Ints
    lon: Floats
    raw_lon: Floats
    axis: Axis
    layers: list[PathLayer]
    charts: tuple[Chart, ...]
    outages: list[SampleRange]
    stops: list[SampleRange]
    reference_lines: Vectors

    @classmethod
    def build(
        cls,
        columns: SmoothedColumns,
        samples: Samples,
        stats: Stats,
        reference_lines: Vectors,
        filename: str,
        units: UnitSystem,
        is_cropped: bool,
    ) -> Self:
        """Build the data for a smoothed track, whose `columns` are in file order."""
        columns = columns.select(samples.order.rows)
        line_index = number_lines(columns.lat, samples)
        lon = unwrap_longitude(columns.lon)
        outages = [
            find_samples(samples, finding["rows"])
            for finding in stats["findings"]
            if finding["kind"] == "outage"
        ]
        is_in_outage = np.zeros(len(samples), dtype=bool)
        for first, last in outages:
            is_in_outage[first + 1 : last + 1] = True
        return cls(
            filename=filename,
            stats=stats,
            units=units,
            is_cropped=is_cropped,
            samples=samples,
            columns=columns,
            line_index=line_index,
            lon=lon,
            raw_lon=columns.raw_lon + 360 * np.rint((lon - columns.raw_lon) / 360),
            axis=Axis.build(samples, columns.distance_m, is_in_outage, units.distance, is_cropped),
            layers=_list_layers(stats, samples.part_index, line_index),
            charts=_build_charts(columns, samples.elapsed_s, line_index, units),
            outages=outages,
            stops=[find_samples(samples, stop["rows"]) for stop in stats["stop_list"]],
            # Positions may have been withheld on purpose, and references beside them would reveal them.
            reference_lines=reference_lines[:0] if np.isnan(columns.lat).any() else reference_lines,
        )

    @property
    def has_position(self) -> Mask:
        return ~np.isnan(self.columns.lat)

    @property
    def rejected_samples(self) -> Ints:
        return np.flatnonzero((self.columns.status == Status.REJECTED) & self.columns.has_fix)

    @property
    def stop_samples(self) -> Ints:
        """The first sample of each stop, if it has a position."""
        first = np.array([stop.first for stop in self.stops], dtype=int)
        return np.asarray(first[self.has_position[first]])

    @property
    def part_names(self) -> list[str]:
        """The name of each part, or none if there is only one."""
        parts = self.stats["parts"] if len(self.stats["parts"]) > 1 else []
        return [format_part_name(part, number) for number, part in enumerate(parts, 1)]

    def find_endpoints(self, span: SampleRange) -> Ints:
        """Return the first and the last sample of `span` that have a position, or none."""
        positioned = span.first + np.flatnonzero(~np.isnan(self.columns.lat[span.first : span.last + 1]))
        return positioned[[0, -1]] if len(positioned) else positioned


def number_lines(lat: Floats, samples: Samples) -> Ints:
    """Return a number that changes at each new segment, and on both sides of samples without a position."""
    return np.cumsum(samples.is_segment_start | mark_changes(np.isnan(lat)))


def unwrap_longitude(lon: Floats) -> Floats:
    """Return `lon` without jumps at the antimeridian. NaN stays NaN."""
    is_known = ~np.isnan(lon)
    unwrapped = lon.copy()
    unwrapped[is_known] = np.unwrap(lon[is_known], period=360)
    return unwrapped


def find_samples(samples: Samples, rows: list[int]) -> SampleRange:
    """Return the samples of a first and a last row. A user may have dropped rows since they were listed."""
    inverse = samples.order.inverse
    row_count = len(samples) if isinstance(inverse, slice) else len(inverse)
    return SampleRange(*sorted(samples.order.to_samples(np.minimum(rows, row_count - 1)).tolist()))


def format_title(name: str | None, filename: str) -> str:
    title = f"{name} ({filename})" if name and filename else name or filename or "Track"
    title = "".join(character if character.isprintable() else " " for character in title)
    return title if len(title) <= MAX_TITLE_LENGTH else title[: MAX_TITLE_LENGTH - 1] + "…"


def _list_layers(stats: Stats, part_index: Ints, line_index: Ints) -> list[PathLayer]:
    parts = stats["parts"]
    if not 1 < len(parts) <= len(PART_COLORS):
        return [PathLayer("smoothed", SMOOTHED_COLOR, np.ones(len(part_index), dtype=bool))]
    layers = []
    for index, part in enumerate(parts):
        is_in_part = part_index == index
        mask = is_in_part | np.r_[is_in_part[1:] & (np.diff(line_index) == 0), False]
        layers.append(PathLayer(format_part_name(part, index + 1), PART_COLORS[index], mask))
    return layers


def _build_charts(
    columns: SmoothedColumns, time_s: Floats, line_index: Ints, units: UnitSystem
) -> tuple[Chart, ...]:
    charts = (
        Chart.from_si(
            "Speed",
            units.speed,
            Series("recorded", RAW_COLOR, _compute_raw_speed(columns, time_s, line_index)),
            # Without a position nothing was estimated, and the column holds the device's own speed.
            Series("smoothed", SMOOTHED_COLOR, np.where(np.isnan(columns.lat), np.nan, columns.speed)),
        ),
        Chart.from_si(
            "Height",
            units.length,
            Series("recorded", RAW_COLOR, columns.raw_ele),
            Series("smoothed", SMOOTHED_COLOR, columns.ele),
        ),
        Chart.from_si(
            "Moved",
            units.length,
            Series("uncertainty", RADIUS_COLOR, columns.radius95_m),
            Series("moved", SMOOTHED_COLOR, columns.residual_m),
        ),
    )
    return tuple(chart for chart in charts if np.isfinite(chart.primary.values).any())


def _compute_raw_speed(columns: SmoothedColumns, time_s: Floats, line_index: Ints) -> Floats:
    """Return the speed from the previous recorded fix of the same line."""
    fixes = np.flatnonzero(columns.has_fix)
    dt_s = np.diff(time_s[fixes])
    is_valid = (dt_s > 0) & (np.diff(line_index[fixes]) == 0)
    step_m = geodesy.compute_step_distances(columns.raw_lat[fixes], columns.raw_lon[fixes])
    speed_mps = np.full(len(time_s), np.nan)
    speed_mps[fixes[1:]] = step_m / np.where(is_valid, dt_s, np.nan)
    return speed_mps
