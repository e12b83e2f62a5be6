"""The maps of the static figure: the whole path, and a zoom on the largest repair."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from kalmantrack.arrays import Floats, Ints, Vectors, mark_changes
from kalmantrack.report.plot_data import PlotData, SampleRange
from kalmantrack.report.style import MARKER_COLOR, OUTAGE_COLOR, RAW_COLOR, REFERENCE_COLOR, REJECTED_COLOR
from kalmantrack.track.geodesy import from_mercator
from kalmantrack.units import UnitSystem

MEAN_EARTH_RADIUS_M = 6_371_009.0
# Left, bottom, width and height, as fractions of the figure. A layout engine would double the time.
FULL_WIDTH_RECT = (0.07, 0.46, 0.91, 0.425)
OVERVIEW_RECT = (0.07, 0.46, 0.53, 0.425)
ZOOM_RECT = (0.615, 0.46, 0.365, 0.425)
MIN_ZOOMED_RESIDUAL_M = 1.0  # a track whose fixes all moved less has nothing to zoom on
# The zoom spans the repair within these radii, so it shows the path even if the fix is very far away.
MIN_ZOOM_RADIUS_M = 6.0
WIDE_ZOOM_RADIUS_M = 500.0
MAX_REJECTED_MARKERS = 60  # more would hide the lines under them


class ProjectedPaths(NamedTuple):
    """Metres east and north of one point."""

    raw: Vectors
    smoothed: Vectors
    references: Vectors


def draw_maps(figure: Figure, data: PlotData) -> None:
    residual_m = data.columns.residual_m
    has_zoom = (data.has_position & (residual_m >= MIN_ZOOMED_RESIDUAL_M)).any()
    overview = figure.add_axes(OVERVIEW_RECT if has_zoom else FULL_WIDTH_RECT, xticks=[], yticks=[])
    positioned = np.flatnonzero(data.has_position)
    if not len(positioned):
        overview.text(0.5, 0.5, "No positions", ha="center", color="#555555", transform=overview.transAxes)
        return
    paths = _project_paths(data, positioned[len(positioned) // 2])
    _draw_paths(overview, data, paths, SampleRange(0, len(residual_m) - 1), is_zoom=False)
    # An outlier may be on another continent, so only recorded fixes near the path are framed.
    extent_m = np.nanmax(np.abs(paths.smoothed))
    _set_view(overview, data.units, np.r_[paths.smoothed, paths.raw[residual_m < 0.25 * extent_m]])
    _draw_legends(figure, overview, data)
    if not has_zoom:
        return

    worst = int(np.nanargmax(np.where(data.has_position, residual_m, np.nan)))
    centre_m, size_m = _draw_zoom(figure.add_axes(ZOOM_RECT, xticks=[], yticks=[]), data, worst, extent_m)
    box_m = max(abs(size_m), 0.06 * extent_m) * size_m / abs(size_m)
    if abs(box_m) < 2 * extent_m:
        corner_m = paths.smoothed[worst] + centre_m - box_m / 2
        outline = Rectangle(
            (corner_m.real, corner_m.imag), box_m.real, box_m.imag, fill=False, ls="--", zorder=6
        )
        overview.add_patch(outline)


def draw_lines(axes: Axes, data: PlotData, points: Vectors, color: str, label: str, width: float) -> None:
    """Connect the samples' `points` within each line, skipping NaN. A line of one point becomes a dot."""
    samples = np.flatnonzero(np.isfinite(points))
    if not len(samples):
        return
    is_line_start = mark_changes(data.line_index[samples])
    separated = np.insert(points[samples], np.flatnonzero(is_line_start), complex(np.nan, np.nan))
    axes.plot(separated.real, separated.imag, c=color, label=label, lw=width)
    is_isolated = np.r_[True, is_line_start[1:]] & np.r_[is_line_start[1:], True]
    if is_isolated.any():
        isolated = points[samples[is_isolated]]
        axes.plot(isolated.real, isolated.imag, ".", c=color, ms=2.5 * width)


def select_worst_rejected(data: PlotData, rejected: Ints) -> Ints:
    """Return all `rejected` samples or, if there are too many, the worst of each consecutive group."""
    if len(rejected) <= MAX_REJECTED_MARKERS:
        return rejected
    groups = np.array_split(rejected, MAX_REJECTED_MARKERS)
    return np.array([group[data.columns.residual_m[group].argmax()] for group in groups])


def _draw_legends(figure: Figure, overview: Axes, data: PlotData) -> None:
    """Put one row of entries above the map, and a list of the parts, if there are several, inside it."""
    entries = {label: line for line, label in zip(*overview.get_legend_handles_labels(), strict=True)}
    part_entries = [entries.pop(name) for name in data.part_names if name in entries]
    figure.legend(
        handles=list(entries.values()),
        loc="lower left",
        ncols=len(entries),
        columnspacing=1,
        handlelength=1.2,
        bbox_to_anchor=(0.062, 0.882),
        borderaxespad=0.3,
    )
    if part_entries:
        figure.legend(
            handles=part_entries,
            loc="upper left",
            handlelength=1.2,
            bbox_to_anchor=overview.get_position(),
            bbox_transform=figure.transFigure,
            frameon=True,
            framealpha=0.7,
            edgecolor="none",
        )


def _draw_zoom(axes: Axes, data: PlotData, sample: int, extent_m: float) -> tuple[complex, complex]:
    """Draw the repair of `sample`. Return the view's centre relative to its position, and its size."""
    residual_m = data.columns.residual_m[sample]
    change = "adjustment" if data.stats["verdict"] == "good" else "repair"
    axes.set_title(f"Largest {change}: {data.units.format_distance(residual_m)}", loc="right", size=10)
    paths = _project_paths(data, sample)
    radius_m = max(MIN_ZOOM_RADIUS_M, min(0.8 * residual_m, max(extent_m / 2, WIDE_ZOOM_RADIUS_M)))
    # Only this pass is drawn, since other laps over the same ground would hide it.
    distant = np.flatnonzero(np.abs(paths.smoothed) > 4 * radius_m)
    first = distant[distant < sample].max(initial=0)
    last = distant[distant > sample].min(initial=len(paths.smoothed) - 1)
    _draw_paths(axes, data, paths, SampleRange(int(first), int(last)), is_zoom=True)
    fix_m = paths.raw[sample]
    axes.plot([fix_m.real, 0], [fix_m.imag, 0], ":o", c=MARKER_COLOR, lw=1, ms=3, markevery=[1])
    centre_m = fix_m / 2 * min(1, 1.25 * radius_m / residual_m)
    return centre_m, _set_view(axes, data.units, centre_m + radius_m * np.array([1 + 1j, -1 - 1j]))


def _project_paths(data: PlotData, centre: int) -> ProjectedPaths:
    origin = data.columns.lat[centre], data.lon[centre]
    return ProjectedPaths(
        _project_azimuthal(data.columns.raw_lat, data.raw_lon, *origin),
        _project_azimuthal(data.columns.lat, data.lon, *origin),
        _project_azimuthal(*from_mercator(data.reference_lines), *origin),
    )


def _project_azimuthal(lat: Floats, lon: Floats, origin_lat: float, origin_lon: float) -> Vectors:
    """Apply the azimuthal equidistant projection, which is valid anywhere on Earth."""
    phi, phi0, dlambda = np.radians(lat), np.radians(origin_lat), np.radians(lon - origin_lon)
    east = np.cos(phi) * np.sin(dlambda)
    north = np.cos(phi0) * np.sin(phi) - np.sin(phi0) * np.cos(phi) * np.cos(dlambda)
    up = np.sin(phi0) * np.sin(phi) + np.cos(phi0) * np.cos(phi) * np.cos(dlambda)
    distance_m = MEAN_EARTH_RADIUS_M * np.arctan2(np.hypot(east, north), up)
    position_m: Vectors = distance_m * np.exp(1j * np.arctan2(north, east))
    return position_m


def _draw_paths(axes: Axes, data: PlotData, paths: ProjectedPaths, span: SampleRange, is_zoom: bool) -> None:
    def draw(points: Vectors, style: str, color: str, label: str, width: float, size: float = 3.5) -> None:
        if np.isfinite(points).any():
            face = color if style == "." else "white"
            axes.plot(
                points.real, points.imag, style, c=color, label=label, lw=width, ms=size, mew=width, mfc=face
            )

    is_visible = np.zeros(len(paths.smoothed), dtype=bool)
    is_visible[span.first : span.last + 1] = True
    raw, smoothed = np.where(is_visible, paths.raw, np.nan), np.where(is_visible, paths.smoothed, np.nan)
    draw(paths.references, "-", REFERENCE_COLOR, "references", 0.8)
    draw_lines(axes, data, raw, RAW_COLOR, "recorded", 1.0)
    if is_zoom:
        draw(raw[is_visible], ".", RAW_COLOR, "", 1.0)
    for layer in data.layers:
        points = np.where(layer.mask, smoothed, np.nan)
        draw_lines(axes, data, points, layer.color, layer.label, 2.0 if is_zoom else 1.4)
    # The route in an outage is unknown, so its line is dashed.
    separator = complex(np.nan, np.nan)
    outages = [np.r_[smoothed[data.find_endpoints(outage)], separator] for outage in data.outages]
    draw(np.concatenate([[], *outages]), "--", OUTAGE_COLOR, "no positions", 1.2)
    rejected = data.rejected_samples[is_visible[data.rejected_samples]]
    marked = select_worst_rejected(data, rejected)
    label = "worst rejected" if len(marked) < len(rejected) else "rejected"
    draw(raw[marked], "x", REJECTED_COLOR, label, 1.2, 6 if is_zoom else 5)
    draw(smoothed[data.stop_samples], "s", MARKER_COLOR, "stop", 1.0, 5 if is_zoom else 4)
    if not is_zoom:
        positioned = smoothed[data.has_position]
        draw(positioned[:1], "^", MARKER_COLOR, "start", 1.0, 7)
        draw(positioned[-1:], "v", MARKER_COLOR, "finish", 1.0, 7)


def _set_view(axes: Axes, units: UnitSystem, points_m: Vectors) -> complex:
    """Frame `points_m` at true proportions, with a scale bar. Return the view's width + i·height."""
    points_m = points_m[np.isfinite(points_m)]
    low_m = complex(points_m.real.min(), points_m.imag.min())
    high_m = complex(points_m.real.max(), points_m.imag.max())
    aspect = axes.bbox.width / axes.bbox.height
    width_m = 1.16 * max((high_m - low_m).real, (high_m - low_m).imag * aspect, MIN_ZOOM_RADIUS_M)
    size_m = complex(width_m, width_m / aspect)
    corner_m = (low_m + high_m - size_m) / 2
    axes.set_xlim(corner_m.real, corner_m.real + size_m.real)
    axes.set_ylim(corner_m.imag, corner_m.imag + size_m.imag)
    _draw_scale_bar(axes, units, width_m)
    axes.text(0.98, 0.98, "N↑", ha="right", va="top", transform=axes.transAxes)
    return size_m


def _draw_scale_bar(axes: Axes, units: UnitSystem, view_width_m: float) -> None:
    max_length_m = view_width_m / 4
    unit = units.distance if max_length_m >= units.distance.size else units.length
    magnitude = 10 ** np.floor(np.log10(max_length_m / unit.size))
    round_lengths_m = [factor * magnitude * unit.size for factor in (1, 2, 5)]
    length_m = max(length_m for length_m in round_lengths_m if length_m <= max_length_m)
    fraction = length_m / view_width_m
    axes.plot(
        [0.03, 0.03 + fraction], [0.03, 0.03], "k", lw=2.5, solid_capstyle="butt", transform=axes.transAxes
    )
    axes.text(
        0.04 + fraction, 0.03, f"{length_m / unit.size:,g} {unit.name}", va="center", transform=axes.transAxes
    )
