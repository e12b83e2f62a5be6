"""The static figures, and the plot data that they share with the page."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.image import imread

import kalmantrack
from benchmarks.simulation import blur, make_table, simulate_jitter, simulate_route
from kalmantrack.report import fonts
from kalmantrack.report.plot_data import PlotData
from kalmantrack.units import UNIT_SYSTEMS
from tests.helpers import SPIKE_ROW, make_ride_gpx, simulate_ride
from tests.report.recordings import OUTAGE_ROWS, hide_positions, make_straight_table, simulate_faulty_ride

DEGENERATE_TABLES = {
    "one point": simulate_ride()[:1],
    "two points": simulate_ride()[:2],
    "stationary": simulate_ride().assign(lat=45.0, lon=7.0),
    "no times": simulate_ride()[["lat", "lon"]],
    "one time": simulate_ride().assign(time=lambda table: table.time[0]),
}


def render_plot(result, format):
    buffer = io.BytesIO()
    kalmantrack.plot(result, buffer, format)
    return buffer.getvalue()


def capture_figure(result):
    """Return the figure that `kalmantrack.plot` would save."""
    figures = []
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
        render_plot(result, "png")
    return figures[0]


def build_plot_data(result):
    units = UNIT_SYSTEMS["metric"]
    arguments = result.columns, result.samples, result.stats, result.reference_lines
    return PlotData.build(*arguments, "", units, result.is_cropped)


def find_line(axes, label):
    return next(line for line in axes.lines if line.get_label() == label)


@pytest.mark.parametrize(("format", "signature"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_each_format_has_its_signature_and_is_reproducible(format, signature):
    result = kalmantrack.smooth(simulate_ride())
    data = render_plot(result, format)
    assert data.startswith(signature)
    assert data == render_plot(result, format)


@pytest.mark.parametrize(("lat_offset", "lon_offset"), [(0, 0), (35, 172.9999)])
def test_map_has_equal_axes_and_a_correct_scale_bar(lat_offset, lon_offset):
    table = simulate_ride()
    table = table.assign(lat=table.lat + lat_offset, lon=(table.lon + lon_offset + 180) % 360 - 180)
    overview = capture_figure(kalmantrack.smooth(table)).axes[0]
    (left, bottom), (right, top) = overview.transData.transform([(0, 0), (100, 100)])
    assert right - left == pytest.approx(top - bottom)
    path = find_line(overview, "smoothed")
    assert np.ptp(path.get_ydata()) == pytest.approx(595, rel=0.02)
    assert np.ptp(path.get_xdata()) < 20
    scale_bar_m = np.ptp(overview.lines[-1].get_xdata()) * np.ptp(overview.get_xlim())
    assert overview.texts[0].get_text() == f"{scale_bar_m:.0f} m"


def test_zoom_contains_the_largest_repair():
    zoom = capture_figure(kalmantrack.smooth(simulate_ride())).axes[1]
    [(east_m, north_m)] = find_line(zoom, "rejected").get_xydata()
    assert east_m == pytest.approx(300, abs=10)
    assert zoom.viewLim.contains(east_m, north_m)
    assert zoom.viewLim.contains(0, 0)


def test_lines_break_at_pauses_and_long_pauses_are_shortened():
    table = simulate_ride()
    table.loc[80:, "time"] += pd.Timedelta(days=3)
    result = kalmantrack.smooth(table)
    overview, *_, last_chart = capture_figure(result).axes
    assert list(np.flatnonzero(np.isnan(find_line(overview, "smoothed").get_xdata()))) == [80]
    assert list(build_plot_data(result).rejected_samples) == [SPIKE_ROW]
    assert last_chart.get_xlim()[1] < 5 * 60
    assert last_chart.get_xlabel() == "Time since the start, 2024-05-01 08:00:00 UTC (long pauses cut short)"
    labels = [label.get_text() for label in last_chart.get_xticklabels()]
    assert (labels[0], labels[-1]) == ("0:00:00", "72:01:45")


@pytest.mark.parametrize("name", DEGENERATE_TABLES)
def test_degenerate_track_is_drawn(name):
    result = kalmantrack.smooth(DEGENERATE_TABLES[name])
    assert imread(io.BytesIO(render_plot(result, "png"))).std() > 0
    assert render_plot(result, "html").startswith(b"<!DOCTYPE html>")


def test_track_name_is_escaped():
    data = make_ride_gpx(escaped_name=r"$\nonsense{$ 🚴 --&gt; &lt;script&gt;")
    assert b"<script" not in render_plot(kalmantrack.smooth(kalmantrack.read(io.BytesIO(data))), "svg")


def test_sparse_elevations_are_connected_except_across_a_pause():
    table = simulate_ride().assign(segment=np.arange(120) // 60)
    table["ele"] = table["ele"].where(table.index % 10 == 0)
    raw_line, smoothed_line = capture_figure(kalmantrack.smooth(table)).axes[3].lines
    for line in (raw_line, smoothed_line):
        np.testing.assert_array_equal(line.get_xdata(), [*range(0, 60, 10), np.nan, *range(60, 120, 10)])


def test_only_the_largest_rejected_fixes_are_marked():
    result = kalmantrack.smooth(simulate_ride(row_count=2000))
    result.points["status"] = "rejected"
    overview, *_, residual_chart = capture_figure(result).axes
    for axes in (overview, residual_chart):
        [markers] = [line for line in axes.lines if line.get_marker() == "x"]
        assert len(markers.get_ydata()) == 60
    assert markers.get_ydata().max() == result.points["residual_m"].max()


def test_drawn_stops_match_the_stop_count():
    rng = np.random.default_rng(0)
    speed_mps = blur(np.repeat([3, 0, 3, 0, 3, 0, 3], [200, 100, 200, 7, 200, 100, 200]), 1)
    fixes_m = simulate_route(rng, speed_mps, len(speed_mps)) + simulate_jitter(rng, len(speed_mps), 0.3)
    fixes_m[250] += 200
    result = kalmantrack.smooth(make_table(fixes_m))
    assert len(build_plot_data(result).stop_samples) == result.stats["stops"] == 2


def test_clean_track_has_no_repair_panel():
    figure = capture_figure(kalmantrack.smooth(make_straight_table(5)))
    assert [axes.get_title("right") for axes in figure.axes] == ["", "", ""]
    assert figure.axes[0].get_position().width > 0.9
    zoom = capture_figure(kalmantrack.smooth(simulate_ride())).axes[1]
    assert zoom.get_title("right").startswith("Largest repair: ")


def test_outage_is_dashed_and_shaded_on_an_axis_that_reads_as_a_clock():
    overview, _, *charts = capture_figure(kalmantrack.smooth(simulate_faulty_ride())).axes
    assert find_line(overview, "no positions").get_linestyle() == "--"
    for chart in charts:
        [band] = chart.collections[0].get_paths()
        assert band.get_extents().intervalx == pytest.approx([OUTAGE_ROWS.start - 1, OUTAGE_ROWS.stop])
    assert {label.get_text(): label.get_position()[0] for label in charts[-1].get_xticklabels()}[
        "1:30:00"
    ] == 5400


def test_cropped_figure_says_what_its_clock_counts_from():
    figure = capture_figure(kalmantrack.crop(kalmantrack.smooth(simulate_ride()), "0:01:00.."))
    assert figure.axes[-1].get_xlabel() == "Time since the start of the cropped part, 2024-05-01 08:01:00 UTC"


def test_no_line_crosses_rows_without_a_position():
    result = replace(kalmantrack.smooth(make_straight_table(5)), reference_lines=np.array([0j, 100j]))
    assert find_line(capture_figure(result).axes[0], "references")
    overview = capture_figure(hide_positions(result, slice(40, 45))).axes[0]
    for label in ("recorded", "smoothed"):
        assert np.nanmax(np.diff(find_line(overview, label).get_xdata())) < 6
    assert "references" not in overview.get_legend_handles_labels()[1]


def test_track_without_any_position_is_drawn():
    result = hide_positions(kalmantrack.smooth(simulate_ride()), slice(None))
    assert capture_figure(result).axes[0].texts[0].get_text() == "No positions"
    assert render_plot(result, "png").startswith(b"\x89PNG")


@pytest.fixture
def installed_fonts(monkeypatch):
    """Return the list of the system's font files, which starts empty."""
    paths = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    fonts._load_installed_fonts.cache_clear()
    yield paths
    fonts._load_installed_fonts.cache_clear()


def write_font(path, characters):
    """Write a font that draws each of `characters` as a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((1000, 0))
    pen.closePath()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "triangle"])
    builder.setupCharacterMap({ord(character): "triangle" for character in characters})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "triangle": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "triangle": (1000, 0)})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular", "psName": path.stem})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


def smooth_named_ride(name):
    return kalmantrack.smooth(kalmantrack.read(io.BytesIO(make_ride_gpx(escaped_name=name))))


def test_title_uses_installed_fonts_that_have_its_glyphs(installed_fonts, tmp_path, caplog):
    (tmp_path / "damaged.ttf").write_bytes(b"?")
    installed_fonts += [write_font(tmp_path / "Kana.ttf", "ラン"), write_font(tmp_path / "Kanji.ttf", "皇居")]
    installed_fonts.append(str(tmp_path / "damaged.ttf"))
    result = smooth_named_ride("皇居ラン")
    assert capture_figure(result).texts[0].get_text() == "皇居ラン"
    svg = render_plot(result, "svg")  # matplotlib warns of a glyph that it cannot find, which fails the test
    assert b'id="Kana-' in svg
    assert b'id="Kanji-' in svg
    assert caplog.records == []


@pytest.mark.parametrize(
    ("name", "expected", "has_note"),
    [
        ("皇居ラン", "1 May 2024 08:00 UTC", True),
        ("Run in 东京", "Run in …", True),
        ("Ride 🚴", "Ride", False),
    ],
)
def test_title_without_a_font_has_no_boxes(installed_fonts, name, expected, has_note):
    result = smooth_named_ride(name)
    texts = [text.get_text() for text in capture_figure(result).texts]
    assert texts[0] == expected
    assert any("No installed font" in text for text in texts) == has_note
    assert render_plot(result, "png")  # a box would come with a warning
