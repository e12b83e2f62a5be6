"""The report's summary, layers, charts and pin, by their visible effect on a desktop and on a phone."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from pytest import approx

import kalmantrack
from benchmarks.simulation import make_table, simulate_jitter
from kalmantrack.report import style
from tests.helpers import encode_csv, simulate_ride, write_files
from tests.report.recordings import (
    HOSTILE_TEXT,
    OUTAGE_ROWS,
    ROW_COUNT,
    STOP_ROWS,
    WORST_JUMP_ROW,
    hide_positions,
    make_straight_table,
    simulate_faulty_ride,
    write_report,
    write_result_report,
)

RIDE = simulate_faulty_ride()
SPEED_CHART, MOVED_CHART = 'canvas[aria-label^="Speed"]', 'canvas[aria-label^="Moved"]'
JUMP_FINDING = "button:has-text('was put back')"
SPAN_COLOR = "#FFE97F"


@pytest.fixture(scope="module")
def ride_path(tmp_path_factory):
    return write_report(tmp_path_factory.mktemp("ride"), RIDE)


@pytest.fixture
def browser(open_page, ride_path):
    return open_page(ride_path)


def parse_duration(text):
    hours, minutes, seconds = map(int, re.search(r"(\d+):(\d\d):(\d\d)", text).groups())
    return 3600 * hours + 60 * minutes + seconds


def get_pinned_time(browser):
    assert "pinned" in browser.get_text("#readout")
    return parse_duration(browser.get_text("#readout-time"))


def read_axis(browser):
    """Return the seconds at each tick label, and the screen x of each."""
    labels = browser.page.locator("#tick-labels span").all()
    boxes = [label.bounding_box() for label in labels]
    return [parse_duration(label.inner_text()) for label in labels], [b["x"] + b["width"] / 2 for b in boxes]


def locate_time(browser, time_s, chart=SPEED_CHART, y=0.5):
    """Return the screen point of `time_s` in a chart, as a user reads it off the axis."""
    return np.array([np.polyval(np.polyfit(*read_axis(browser), 1), time_s), browser.locate(chart, y=y)[1]])


def measure_seconds_per_pixel(browser):
    return 1 / np.polyfit(*read_axis(browser), 1)[0]


def find_shaded_columns(browser, chart):
    """Return the x of each pixel column of a chart that is mostly the colour of an outage."""
    difference = np.abs(browser.capture(chart) - to_rgb(style.OUTAGE_BAND_COLOR)).max(axis=2)
    return np.flatnonzero((difference < 0.005).mean(axis=0) > 0.5)


def read_span(browser):
    return [parse_duration(text) for text in browser.get_text("#span-description").split(" to ")]


def test_summary_comes_first_and_fits_the_screen(browser):
    assert browser.get_text("h2").startswith("Doubtful")
    assert "Distance" in browser.get_text("#totals")
    assert (
        browser.page.locator("#totals").bounding_box()["y"] < browser.page.locator("#map").bounding_box()["y"]
    )
    browser.press(JUMP_FINDING)
    assert not browser.has_horizontal_overflow()


def test_text_from_the_input_stays_text(open_page, tmp_path):
    table = pd.concat([RIDE[:1200].assign(rider="<b>a</b>"), RIDE[:1200].assign(rider=HOSTILE_TEXT)])
    result = kalmantrack.smooth(table, id="rider")
    result = replace(result, stats=result.stats | {"name": HOSTILE_TEXT[:80], "device": "<b>watch</b>"})
    browser = open_page(write_result_report(tmp_path, result))
    browser.press("#stops button")
    assert browser.page.title() == browser.get_text("h1") == HOSTILE_TEXT[:80]
    for selector in ("#legend", "#readout", "#stops", "#totals", "#part-labels"):
        assert "<b>a</b>" in browser.get_text(selector)
    assert browser.page.locator("b, img").count() == 0
    assert browser.page.evaluate("window.injected") is None


@pytest.mark.parametrize(
    ("label", "color", "selectors"),
    [
        ("recorded", style.RAW_COLOR, ["#map", SPEED_CHART]),
        ("smoothed", style.SMOOTHED_COLOR, ["#map", SPEED_CHART]),
        ("rejected", style.REJECTED_COLOR, ["#map", MOVED_CHART]),
        ("no positions", style.OUTAGE_COLOR, ["#map"]),
    ],
)
def test_unticked_layer_disappears_and_returns(browser, label, color, selectors):
    if label == "recorded":  # it lies under the smoothed line
        browser.press("#legend >> text=smoothed")
    for is_visible in (True, False, True):
        assert [browser.count_pixels(selector, color) > 0 for selector in selectors] == [is_visible] * len(
            selectors
        )
        browser.press(f"#legend >> text={label}")


@pytest.mark.parametrize("label", ["stop", "finish"])
def test_unticked_marker_disappears_and_returns(browser, label):
    initial_count = browser.count_pixels("#map", style.MARKER_COLOR)
    browser.press(f"#legend >> text={label}")
    assert browser.count_pixels("#map", style.MARKER_COLOR) < initial_count - 20
    browser.press(f"#legend >> text={label}")
    assert browser.count_pixels("#map", style.MARKER_COLOR) == initial_count


def test_unticked_references_disappear(open_page, tmp_path):
    table = make_straight_table(5j)
    reference = table.assign(lon=table.lon + 1e-4, time=table.time - pd.Timedelta(days=1))
    write_files({tmp_path / "other.csv": encode_csv(reference)})
    browser = open_page(write_report(tmp_path, table, "--reference", "other.csv"))
    for label in ("smoothed", "recorded"):
        browser.press(f"#legend >> text={label}")
    initial_count = browser.count_pixels("#map", style.REFERENCE_COLOR)
    browser.press("#legend >> text=references")
    assert browser.count_pixels("#map", style.REFERENCE_COLOR) < initial_count - 100


def test_outage_is_dashed_on_the_path_and_shaded_at_its_times(browser):
    dashes = browser.find_pixels("#map", style.OUTAGE_COLOR)
    chord_m = 2 * 7500 * np.sin(5 * (OUTAGE_ROWS.stop - OUTAGE_ROWS.start) / 7500 / 2)
    assert np.hypot(*np.ptp(dashes, axis=0)) * browser.measure_map_scale() == approx(chord_m, rel=0.15)
    assert np.diff(np.unique(dashes[:, 1])).max() > 2
    expected_x = [locate_time(browser, row)[0] for row in (OUTAGE_ROWS.start, OUTAGE_ROWS.stop)]
    for chart in (SPEED_CHART, MOVED_CHART):
        shaded_x = find_shaded_columns(browser, chart)[[0, -1]] + browser.locate(chart, x=0)[0]
        assert shaded_x == approx(expected_x, abs=3)


def test_unticked_outage_is_not_shaded(browser):
    browser.press("#legend >> text=no positions")
    assert len(find_shaded_columns(browser, SPEED_CHART)) == 0


def test_real_outage_is_marked(open_page, tmp_path, corpus_directory):
    result = kalmantrack.smooth(kalmantrack.read(corpus_directory.parent / "wild/cases/long-outage.fit"))
    browser = open_page(write_result_report(tmp_path, result))
    assert browser.count_pixels("#map", style.OUTAGE_COLOR) > 20
    assert len(find_shaded_columns(browser, SPEED_CHART)) > 100


def test_no_line_crosses_rows_without_a_position(open_page, tmp_path):
    result = hide_positions(kalmantrack.smooth(make_straight_table(5, 100)), slice(40, 60))
    browser = open_page(write_result_report(tmp_path, result))
    image = browser.capture("#map")
    is_coloured = np.ptp(image, axis=2).max(axis=0) > 0.3
    assert np.diff(np.flatnonzero(is_coloured)).max() * browser.measure_map_scale() == approx(105, rel=0.05)


@pytest.mark.parametrize("row_count", [1, 2, 120])
def test_track_without_any_position_opens(open_page, tmp_path, row_count):
    result = hide_positions(kalmantrack.smooth(simulate_ride()[:row_count]), slice(None))
    browser = open_page(write_result_report(tmp_path, result))
    browser.tap(browser.locate(".chart"))
    assert "recorded\t–" in browser.get_text("#readout")  # noqa: RUF001
    assert browser.count_pixels("#map", style.SMOOTHED_COLOR) == 0


def test_finding_pins_its_worst_point_with_recorded_and_smoothed_values(browser):
    initial_scales = browser.measure_map_scale(), measure_seconds_per_pixel(browser)
    browser.press(JUMP_FINDING)
    assert get_pinned_time(browser) == WORST_JUMP_ROW
    assert "rejected" in browser.get_text("#readout")
    recorded, smoothed = (row.split("\t") for row in browser.list_texts("#readout tr")[1:])
    row, before, after = (RIDE.loc[WORST_JUMP_ROW + offset] for offset in (0, -10, 10))
    assert recorded[0] == "recorded"
    assert list(map(float, recorded[1].split(", "))) == approx([row.lat, row.lon], abs=1e-5)
    assert float(recorded[2].removesuffix(" km/h").replace(",", "")) == approx(400 * 3.6, rel=0.02)
    assert recorded[3] == f"{row.ele:.1f} m"
    assert float(smoothed[1].split(", ")[0]) == approx((before.lat + after.lat) / 2, abs=1e-4)
    assert float(smoothed[2].removesuffix(" km/h")) == approx(18, abs=2)

    assert browser.measure_map_scale() < initial_scales[0] / 4
    assert measure_seconds_per_pixel(browser) < initial_scales[1] / 100
    assert browser.page.locator("#map-cursor").is_visible()
    browser.press("#reset-view")
    assert (browser.measure_map_scale(), measure_seconds_per_pixel(browser)) == approx(initial_scales)
    assert "pinned" not in browser.get_text("#readout")
    assert browser.page.locator("#map-cursor").is_hidden()


def test_group_of_findings_pins_the_largest_and_lists_each(open_page, tmp_path):
    fixes_m = 5j * np.arange(600) + simulate_jitter(np.random.default_rng(0), 600, 0.5)
    fixes_m[[100, 300, 500]] += [200, 600, 400]
    browser = open_page(write_report(tmp_path, make_table(fixes_m)))
    browser.press("button:has-text('3 spikes')")
    assert get_pinned_time(browser) == 300
    assert browser.page.locator("button:has-text('at 0:08:20')").is_hidden()
    browser.press("text=Each of them")
    browser.press("button:has-text('at 0:08:20')")
    assert get_pinned_time(browser) == 500


def test_stop_is_listed_and_can_be_shown(browser):
    [row] = browser.list_texts("#stops tbody tr")
    elapsed, time, duration, position = row.split("\t")
    assert parse_duration(elapsed) == parse_duration(time) - 8 * 3600 == approx(STOP_ROWS.start, abs=10)
    assert parse_duration(duration) == approx(120, abs=10)
    assert list(map(float, position.split(", "))) == approx(list(RIDE.loc[950, ["lat", "lon"]]), abs=3e-5)
    browser.press("#stops button")
    assert "stopped" in browser.get_text("#readout")
    assert read_span(browser) == approx([STOP_ROWS.start, STOP_ROWS.stop], abs=10)
    browser.press("#stops summary")
    assert browser.page.locator("#stops table").is_hidden()


def test_tracks_are_told_apart_in_charts_readout_and_legend(open_page, tmp_path):
    table = pd.concat(
        [make_straight_table(5).assign(rider="ann"), make_straight_table(3j).assign(rider="bo")]
    )
    browser = open_page(write_report(tmp_path, table, "--id", "rider"))
    assert browser.list_texts("#part-labels span") == ["1. ann", "2. bo"]
    assert browser.list_texts("#tick-labels span").count("0:00:00") == 2
    assert "each track" in browser.get_text("#axis-label")
    browser.press("#legend >> text=recorded")
    first_x, second_x = (browser.find_pixels(SPEED_CHART, color)[:, 0] for color in style.PART_COLORS[:2])
    assert first_x.max() <= second_x.min() + 2
    browser.tap(browser.locate(SPEED_CHART, x=0.8))
    assert "2. bo" in browser.get_text("#readout")
    browser.press("#legend >> text=2. bo")
    for selector in ("#map", SPEED_CHART):
        assert [browser.count_pixels(selector, color) > 0 for color in style.PART_COLORS[:2]] == [True, False]


def test_time_axis_reads_as_a_clock_and_agrees_with_the_pin(browser):
    assert "1:30:00" in browser.list_texts("#tick-labels span")
    assert browser.get_text("#axis-label") == "Time since the start, 2024-05-01 08:00:00 UTC"
    point = locate_time(browser, 1800)
    browser.tap(point)
    assert get_pinned_time(browser) == approx(1800, abs=6 * measure_seconds_per_pixel(browser))
    assert browser.page.locator(".cursor").first.bounding_box()["x"] == approx(point[0], abs=6)
    browser.tap(point)
    assert "pinned" not in browser.get_text("#readout")


def test_time_axis_stays_true_after_a_shortened_pause(open_page, tmp_path):
    table = make_straight_table(5, 3600)
    table.loc[1800:, "time"] += pd.Timedelta(hours=10)
    browser = open_page(write_report(tmp_path, table.assign(segment=table.index // 1800)))
    assert "long pauses cut short" in browser.get_text("#axis-label")
    times_s, x = read_axis(browser)
    browser.tap((x[-1], browser.locate(SPEED_CHART)[1]))
    assert get_pinned_time(browser) == approx(times_s[-1], abs=80)
    assert times_s[-1] > 10 * 3600


def test_cropped_page_says_what_its_clock_counts_from(open_page, tmp_path):
    browser = open_page(write_report(tmp_path, RIDE, "--crop", "0:10:00..0:30:00"))
    for selector in ("header", "#axis-label"):
        assert "since the start of the cropped part, 2024-05-01 08:10:00 UTC" in browser.get_text(selector)


def test_imperial_units(open_page, tmp_path):
    browser = open_page(write_report(tmp_path, make_straight_table(5), "--units", "imperial"))
    browser.tap(browser.locate(SPEED_CHART))
    assert "11.2 mph" in browser.get_text("#readout")
    assert "km" not in browser.get_text("body")
    line_pixels = np.ptp(browser.find_pixels("#map", style.SMOOTHED_COLOR)[:, 0])
    assert line_pixels * browser.measure_map_scale() == approx(3000, rel=0.06)


def test_tap_near_a_peak_pins_it_and_the_zoom_buttons_follow_it(browser):
    browser.tap(locate_time(browser, WORST_JUMP_ROW, MOVED_CHART, y=0.1) + np.array([3, 0]))
    assert get_pinned_time(browser) == WORST_JUMP_ROW
    browser.press("#zoom-in")
    assert browser.locate("#map-cursor", x=0.5)[0] == approx(browser.locate("#map")[0], abs=2)


def test_tap_on_the_path_pins_it_and_a_tap_elsewhere_unpins(browser):
    pixels = browser.find_pixels("#map", style.SMOOTHED_COLOR)
    westernmost = pixels[pixels[:, 0] <= pixels[:, 0].min()].mean(axis=0)
    browser.tap(browser.locate("#map", 0, 0) + pixels[pixels[:, 1].argmax()])
    assert get_pinned_time(browser) == approx(ROW_COUNT, abs=400)
    browser.tap(browser.locate("#map", 0, 0) + westernmost)
    assert min(abs(get_pinned_time(browser) - row) for row in (OUTAGE_ROWS.start, OUTAGE_ROWS.stop)) < 200
    browser.tap(browser.locate("#map"))
    assert "pinned" not in browser.get_text("#readout")


def test_buttons_and_keys_step_the_pin(browser):
    browser.press(JUMP_FINDING)
    browser.press("#next-sample")
    assert get_pinned_time(browser) == WORST_JUMP_ROW + 1
    browser.press("#previous-sample")
    browser.page.keyboard.press("ArrowLeft")
    assert get_pinned_time(browser) == WORST_JUMP_ROW - 1
    for _ in range(30):  # past the edge of the zoomed charts, which follow
        browser.page.keyboard.press("ArrowRight")
    browser.wait_for_frame()
    assert get_pinned_time(browser) == WORST_JUMP_ROW + 29
    assert browser.page.locator(".cursor").first.is_visible()
    browser.page.keyboard.press("Escape")
    assert "pinned" not in browser.get_text("#readout")
    assert browser.page.locator("#span-buttons").is_hidden()


@pytest.mark.parametrize("device", ["desktop"])
def test_hover_shows_values_without_pinning(browser):
    browser.page.mouse.move(*locate_time(browser, 1800))
    assert parse_duration(browser.get_text("#readout-time")) == approx(1800, abs=60)
    assert "pinned" not in browser.get_text("#readout")
    browser.page.mouse.move(0, 0)
    assert browser.page.locator("#readout-values").is_hidden()


@pytest.mark.parametrize("drift", [0, 20, 70])
def test_scrolling_over_a_chart_moves_only_the_page(browser, drift):
    browser.tap(locate_time(browser, 1800))
    pinned_time, ticks = get_pinned_time(browser), browser.list_texts("#tick-labels span")
    point = locate_time(browser, 3600)
    initial_scroll = browser.page.evaluate("scrollY")
    browser.scroll_over(point, drift)
    browser.page.wait_for_function(f"() => scrollY < {initial_scroll} - 30")
    assert get_pinned_time(browser) == pinned_time
    assert browser.list_texts("#tick-labels span") == ticks
    assert browser.page.locator("#span-buttons").is_hidden()


def test_zoom_gesture_magnifies_the_charts_around_the_pointer(browser):
    point, initial_scale = locate_time(browser, 3600), measure_seconds_per_pixel(browser)
    browser.zoom_at(point)
    assert measure_seconds_per_pixel(browser) == approx(initial_scale / np.e, rel=0.15)
    assert locate_time(browser, 3600)[0] == approx(point[0], abs=6)
    assert browser.page.locator("#span-buttons").is_hidden()


def test_drag_selects_a_span_that_can_be_zoomed_to_and_cleared(browser):
    initial_scales = browser.measure_map_scale(), measure_seconds_per_pixel(browser)
    browser.drag(locate_time(browser, 2700), locate_time(browser, 1500))
    assert read_span(browser) == approx([1500, 2700], abs=2 * initial_scales[1])
    assert browser.count_pixels("#map", SPAN_COLOR) > 200
    shaded_chart = browser.capture(SPEED_CHART)
    browser.press("#clear-span")
    assert browser.count_pixels("#map", SPAN_COLOR) < 10
    assert (browser.capture(SPEED_CHART) != shaded_chart).any(axis=2).mean() == approx(1 / 6, abs=0.04)

    browser.drag(locate_time(browser, 1500), locate_time(browser, 2700))
    browser.press("#zoom-to-span")
    assert browser.measure_map_scale() < initial_scales[0] / 2
    assert measure_seconds_per_pixel(browser) == approx(initial_scales[1] / 4, rel=0.1)


def test_pin_sets_either_end_of_the_span(browser):
    browser.tap(locate_time(browser, 1800))
    start_s = get_pinned_time(browser)
    browser.press("#set-span-start")
    assert read_span(browser) == [start_s, ROW_COUNT - 1]
    browser.tap(locate_time(browser, 3600))
    browser.press("#set-span-end")
    assert read_span(browser) == [start_s, get_pinned_time(browser)]
