"""The static figure, drawn with matplotlib."""

import io
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from kalmantrack.report import fonts, summary
from kalmantrack.report.axis import list_ticks
from kalmantrack.report.figure_maps import draw_lines, draw_maps, select_worst_rejected
from kalmantrack.report.plot_data import Chart, PlotData, format_title
from kalmantrack.report.style import OUTAGE_BAND_COLOR, OUTAGE_COLOR, REJECTED_COLOR

SIZE_INCHES = (11.0, 9.0)
DPI = 130
CHARTS_RECT = (0.07, 0.055, 0.91, 0.39)  # left, bottom, width and height, as fractions of the figure
CHART_GAP = 0.025
MAX_TICK_COUNT = 12
MIN_OUTAGE_LABEL_FRACTION = 0.08  # of the axis
MAX_LINEAR_RESIDUAL = 50  # above this the residual chart is logarithmic, or spikes would flatten the rest
MISSING_FONT_NOTE = "No installed font has all the letters of the name"
RC_PARAMS: Any = {
    "font.size": 9,
    "text.parse_math": False,  # a $ in a track's name is a dollar sign
    "axes.edgecolor": "#888888",
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "agg.path.chunksize": 5000,
    "svg.hashsalt": "kalmantrack",  # with the dates omitted, the same track gives the same bytes
}
METADATA_WITHOUT_DATE: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


def render_figure(data: PlotData, format: str) -> bytes:
    with matplotlib.style.context(["default", RC_PARAMS]), fonts.suppress_font_warnings():
        figure = Figure(SIZE_INCHES, DPI)
        title = figure.text(
            CHARTS_RECT[0], 0.968, format_title(data.stats["name"], data.filename), size=13, weight="bold"
        )
        figure.text(CHARTS_RECT[0], 0.958, _format_subtitle(data), size=10, va="top")
        draw_maps(figure, data)
        _draw_charts(figure, data)
        _apply_fonts(figure, title, data)
        output = io.BytesIO()
        figure.savefig(output, format=format, metadata=METADATA_WITHOUT_DATE[format])
    return output.getvalue()


def _format_subtitle(data: PlotData) -> str:
    _, *rows = summary.build_comparison_table(data.stats, data.units)
    changes = [
        f"{label} {raw or '-'} → {smoothed}"
        for label, raw, smoothed, *_ in rows
        if label in ("Distance", "Ascent")
    ]
    worst_finding = "".join(summary.list_findings(data.stats, data.units)[:1])
    return "     ".join([data.stats["verdict"].capitalize(), *changes]) + "\n" + worst_finding


def _apply_fonts(figure: Figure, title: Text, data: PlotData) -> None:
    """Give the texts that may come from the input a font for each character, or else omit the character."""
    texts = [*figure.texts, *(text for legend in figure.legends for text in legend.get_texts())]
    selection = fonts.select_fonts("".join(text.get_text() for text in texts).replace("\n", ""))
    for text in texts:
        text.set(text=selection.replace_missing(text.get_text()), fontfamily=selection.families)
    if not selection.lacks_letters:
        return
    figure.text(0.98, 0.008, MISSING_FONT_NOTE, size=7, color="#555555", ha="right")
    # If nothing is left of the name, the sport and the date identify the recording instead.
    name = data.stats["name"] or data.filename.partition(".")[0]
    if not any(map(str.isalnum, selection.replace_missing(name))):
        description = summary.describe_activity({**data.stats, "name": None, "device": None})
        has_readable_filename = selection.replace_missing(data.filename) == data.filename
        title.set_text(
            selection.replace_missing(
                format_title(description, data.filename if has_readable_filename else "")
            )
        )


def _draw_charts(figure: Figure, data: PlotData) -> None:
    left, bottom, width, height = CHARTS_RECT
    axes = None
    for number, chart in enumerate(data.charts, 1):
        pitch = height / len(data.charts)
        axes = figure.add_axes(
            (left, bottom + height - number * pitch, width, pitch - CHART_GAP), sharex=axes
        )
        _draw_chart(axes, data, chart)
        _draw_outages(axes, data, has_labels=number == 1)
    if axes:
        ticks = list_ticks(data.axis, MAX_TICK_COUNT)
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.set(xlim=(0, data.axis.x[-1] or 1), xlabel=data.axis.label)
        axes.tick_params(labelbottom=True)


def _draw_chart(axes: Axes, data: PlotData, chart: Chart) -> None:
    x, secondary, primary = data.axis.x, chart.secondary, chart.primary
    with np.errstate(invalid="ignore"):  # an infinite value becomes NaN, and is skipped
        secondary_points, primary_points = x + 1j * secondary.values, x + 1j * primary.values
    draw_lines(axes, data, secondary_points, secondary.color, secondary.label, 0.8)
    for layer in data.layers:
        label = primary.label if layer is data.layers[0] else ""
        draw_lines(axes, data, np.where(layer.mask, primary_points, np.nan), layer.color, label, 1.1)
    axes.set(ylabel=chart.label, ylim=chart.compute_limits())
    axes.yaxis.set_label_coords(-0.055, 0.5)
    axes.tick_params(labelbottom=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#EEEEEE")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(
            loc="lower right", bbox_to_anchor=(1, 1), ncols=2, fontsize=8, borderaxespad=0, borderpad=0
        )
    if chart.name != "Moved":
        return
    marked = select_worst_rejected(data, data.rejected_samples)
    axes.plot(x[marked], primary.values[marked], "x", c=REJECTED_COLOR, ms=4)
    if (primary.values > MAX_LINEAR_RESIDUAL).any():
        axes.set_yscale("symlog", linthresh=10)
        axes.set_ylim(0, 1.5 * chart.compute_limits()[1])
        axes.yaxis.set_major_formatter("{x:g}")


def _draw_outages(axes: Axes, data: PlotData, has_labels: bool) -> None:
    if not data.outages:
        return
    x, transform = data.axis.x, axes.get_xaxis_transform()
    bands = [(x[first], x[last] - x[first]) for first, last in data.outages]
    axes.broken_barh(bands, (0, 1), color=OUTAGE_BAND_COLOR, transform=transform, zorder=0)
    for start, width in bands:
        if has_labels and width > MIN_OUTAGE_LABEL_FRACTION * x[-1]:
            axes.text(
                start + width / 2, 0.8, "no positions", c=OUTAGE_COLOR, ha="center", transform=transform
            )
