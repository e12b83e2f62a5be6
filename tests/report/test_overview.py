"""The overview's totals, table and tracks, by their visible effect on a desktop and on a phone."""

import io
import re
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import kalmantrack
from benchmarks.simulation import make_table, simulate_jitter
from kalmantrack.cli import run_command
from kalmantrack.report.outline import build_outline
from kalmantrack.report.overview import Activity, render_overview
from kalmantrack.report.style import REJECTED_COLOR, SMOOTHED_COLOR, Style
from tests.helpers import write_files
from tests.report.recordings import HOSTILE_TEXT, hide_positions, make_straight_table

TITLES = "#activities .title"


def make_gpx(name, sport, date, north_m, length_m, spike_m=0, has_outage=False):
    """Return a track due east at 5 m/s that climbs 1 m in 100 m, `north_m` from the origin."""
    east_m = np.arange(0, length_m + 1, 5.0)
    fixes_m = east_m + 1j * north_m + simulate_jitter(np.random.default_rng(0), len(east_m), 0.05)
    fixes_m[50] += 1j * spike_m
    table = make_table(fixes_m, ele=east_m / 100)
    table["time"] += pd.Timestamp(date, tz="UTC") - pd.Timestamp("2024-05-01", tz="UTC")
    if has_outage:
        table = table.drop(range(200, 500))
    buffer = io.BytesIO()
    kalmantrack.write(kalmantrack.Track.from_columns(dict(table), name=name, sport=sport), buffer, "gpx")
    return buffer.getvalue()


@pytest.fixture(scope="module")
def overview_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("overview")
    with chdir(directory):
        write_files(
            {
                "in/a.gpx": make_gpx("Alder", "running", "2023-03-01", 0, 2000),
                "in/sub/b #1 100%?.gpx": make_gpx("Birch", "cycling", "2023-07-01", 500, 3000, spike_m=500),
                "in/c.gpx": make_gpx("Cedar", "cycling", "2024-01-15", 1000, 4000, has_outage=True),
                "in/javascript:d.gpx": make_gpx("Dogwood", "cycling", "2024-06-01", 1500, 5000, spike_m=100),
            }
        )
        assert run_command(["smooth", "in", "-o", "out", "--plot", "html", "-q"]) == 0
    return directory / "out" / "index.html"


@pytest.fixture
def browser(open_page, overview_path):
    return open_page(overview_path)


def write_overview(directory, results, **stats):
    """Return the path of an overview of `results`, which may repeat, with `stats` replaced in each."""
    outlines = {id(result): build_outline(result.columns, result.samples) for result in set(results)}
    activities = [
        Activity(f"{index}.html", f"{index}.fit", result.stats | stats, outlines[id(result)])
        for index, result in enumerate(results)
    ]
    (directory / "index.html").write_bytes(render_overview(activities, Style()))
    return directory / "index.html"


def list_initials(browser):
    return "".join(title[0] for title in browser.list_texts(TITLES))


def count_tracks(browser, color=SMOOTHED_COLOR):
    """Return the number of horizontal lines on the map."""
    rows = np.unique(browser.find_pixels("#map", color)[:, 1])
    return np.count_nonzero(np.diff(rows, prepend=-10) > 3)


def read_totals(browser):
    """Return each row's label, and then its numbers."""
    rows = [row.split("\t", 1) for row in browser.list_texts("#totals tbody tr")]
    return [(label, [float(n) for n in re.findall(r"[\d.]+", text.replace(",", ""))]) for label, text in rows]


def test_totals_before_and_after_by_year_and_sport(browser):
    # The count, the recorded and smoothed kilometres, and the same for the ascent. A spike counts twice.
    expected = [
        ("All years", [4, 15.2, 14, 140, 140]),
        ("2024", [2, 9.2, 9, 90, 90]),
        ("cycling", [2, 9.2, 9, 90, 90]),
        ("2023", [2, 6, 5, 50, 50]),
        ("cycling", [1, 4, 3, 30, 30]),
        ("running", [1, 2, 2, 20, 20]),
    ]
    totals = read_totals(browser)
    assert [label for label, _ in totals] == [label for label, _ in expected]
    for (_, numbers), (_, expected_numbers) in zip(totals, expected, strict=True):
        assert numbers[:3] == approx(expected_numbers[:3], abs=0.11)
        assert numbers[3:5] == approx(expected_numbers[3:], abs=4)
    assert "4 activities" in browser.get_text("#headline")
    assert count_tracks(browser) == 4
    assert not browser.has_horizontal_overflow()


@pytest.mark.parametrize(
    ("column", "first_order", "second_order"),
    [
        ("Date", "ABCD", "DCBA"),
        ("Title", "ABCD", "DCBA"),
        ("Sport", "...A", "A..."),
        ("Verdict", "CBDA", "ADBC"),
        ("Findings", "C..A", "..CA"),
        ("Distance", "DCBA", "ABCD"),
        ("Change", "BD..", "..DB"),
    ],
)
def test_header_sorts_in_both_directions(browser, column, first_order, second_order):
    assert list_initials(browser) == "DCBA"
    for order in (first_order, second_order):
        browser.press(f"th button:text('{column}')")
        assert re.fullmatch(order, list_initials(browser))
        assert browser.list_texts("th[aria-sort]") == [column]


@pytest.mark.parametrize(
    ("label", "value", "expected"),
    [
        ("Title or file", "CED", "C"),
        ("Title or file", "sub/", "B"),
        ("From", "2023-07-01", "DCB"),
        ("To", "2023-07-01", "BA"),
        ("Sport", "running", "A"),
        ("Verdict", "repaired", "DB"),
        ("Finding", "outage", "C"),
        ("Finding", "none", "A"),
        ("Change in distance", "under 1%", "CA"),
        ("Change in distance", "1% or more", "DB"),
        ("Change in distance", "5% or more", "B"),
        ("Change in distance", "20% or more", "B"),
        ("Change in distance", "shorter by 1% or more", "DB"),
        ("Change in distance", "longer by 1% or more", ""),
    ],
)
def test_filter_narrows_the_table_the_totals_and_the_map(browser, label, value, expected):
    field = browser.page.locator("#filters label").filter(has_text=re.compile(f"^{label} ")).locator("> *")
    if field.evaluate("field => field.tagName") == "SELECT":
        field.select_option(value)
    else:
        field.fill(value)
    assert list_initials(browser) == expected
    assert browser.get_text("#headline").startswith(f"{len(expected)} of 4 activities")
    assert sum(numbers[0] for name, numbers in read_totals(browser) if name.isdigit()) == len(expected)
    assert count_tracks(browser) == len(expected)
    browser.press("#clear-filters")
    assert list_initials(browser) == "DCBA"


def test_each_row_opens_its_working_report_and_going_back_keeps_the_view(browser):
    browser.page.select_option("[name=sport]", "cycling")
    browser.page.fill("[name=from]", "2023-05-01")
    browser.press("th button:text('Title')")
    for title in ("Birch", "Cedar", "Dogwood"):
        browser.page.locator(f"#activities a:text('{title}')").click()
        browser.page.wait_for_selector("#charts")
        assert browser.get_text("h1").startswith(title)
        assert browser.count_pixels("#map", SMOOTHED_COLOR) > 0
        browser.page.go_back()
        browser.page.wait_for_selector(TITLES)
        assert list_initials(browser) == "BCD"


def test_tap_on_a_track_selects_it_and_links_to_its_report(browser):
    pixels = browser.find_pixels("#map", SMOOTHED_COLOR)
    southernmost = pixels[pixels[:, 1] >= pixels[:, 1].max() - 1].mean(axis=0)
    browser.tap(browser.locate("#map", 0, 0) + southernmost)
    assert browser.get_text("#selection") == "Alder · 2023-03-01 · 2.00 km · good"
    assert browser.list_texts(".selected .title") == ["Alder"]
    assert (count_tracks(browser, REJECTED_COLOR), count_tracks(browser)) == (1, 3)
    browser.page.click("#selection a")
    browser.page.wait_for_selector("h1:has-text('Alder')")


def test_map_button_of_a_row_zooms_to_its_track(browser):
    browser.press("tr:has-text('Alder') button")
    pixels = browser.find_pixels("#map", REJECTED_COLOR)
    assert np.ptp(pixels[:, 0]) > 0.75 * browser.page.locator("#map").bounding_box()["width"]
    assert np.ptp(pixels[:, 0]) * browser.measure_map_scale() == approx(2000, rel=0.03)
    browser.press("#reset-view")
    assert (count_tracks(browser, REJECTED_COLOR), count_tracks(browser)) == (0, 4)


def test_distant_tracks_are_dots_and_a_tap_zooms_to_one(open_page, tmp_path):
    table = make_straight_table(5)
    results = [
        kalmantrack.smooth(table),
        kalmantrack.smooth(table.assign(lat=table.lat - 30, lon=table.lon + 90)),
    ]
    browser = open_page(write_overview(tmp_path, results))
    assert count_tracks(browser) == 2
    pixels = browser.find_pixels("#map", SMOOTHED_COLOR)
    browser.tap(browser.locate("#map", 0, 0) + pixels[pixels[:, 0].argmin()])
    assert browser.get_text("#selection a") == "0.fit"
    assert np.ptp(browser.find_pixels("#map", REJECTED_COLOR)[:, 0]) > 200


def test_long_table_grows_on_request_and_is_sorted_as_a_whole(open_page, tmp_path):
    browser = open_page(write_overview(tmp_path, [kalmantrack.smooth(make_straight_table(5))] * 250))
    assert browser.page.locator(TITLES).count() == 100
    for _ in range(2):
        browser.press("th button:text('Title')")
    assert browser.list_texts(TITLES)[0] == "249.fit"
    for expected_count in (200, 250):
        browser.press("#show-more")
        assert browser.page.locator(TITLES).count() == expected_count
    assert browser.page.locator("#show-more").is_hidden()


def test_last_of_many_tracks_is_drawn(open_page, tmp_path):
    table = make_straight_table(5)
    results = [kalmantrack.smooth(table)] * 1000 + [kalmantrack.smooth(table.assign(lat=table.lat + 0.01))]
    browser = open_page(write_overview(tmp_path, results), "canvas[aria-busy=false]")
    rows = np.flatnonzero((np.ptp(browser.capture("#map"), axis=2) > 0.05).sum(axis=1) > 200)
    assert np.ptp(rows) * browser.measure_map_scale() == approx(1112, rel=0.03)


def test_titles_and_sports_stay_text(open_page, tmp_path):
    result = kalmantrack.smooth(make_straight_table(5))
    browser = open_page(write_overview(tmp_path, [result], name=HOSTILE_TEXT, sport="<img src=x>"))
    browser.press("#activities td button")
    assert browser.get_text(TITLES) == browser.get_text("#selection a") == HOSTILE_TEXT
    assert "<img src=x>" in browser.get_text("#totals")
    assert browser.page.locator("img").count() == 0
    assert browser.page.evaluate("window.injected") is None
    assert not browser.has_horizontal_overflow()


def test_rows_without_a_position_leave_a_gap_and_activities_without_times_are_listed(open_page, tmp_path):
    table = make_straight_table(5, 100)
    with_gap = hide_positions(kalmantrack.smooth(table), slice(40, 60))
    without_positions = hide_positions(kalmantrack.smooth(table.drop(columns="time")), slice(None))
    browser = open_page(write_overview(tmp_path, [without_positions, with_gap]))
    columns = np.unique(browser.find_pixels("#map", SMOOTHED_COLOR)[:, 0])
    assert np.diff(columns).max() * browser.measure_map_scale() == approx(105, rel=0.05)
    assert browser.list_texts(TITLES) == ["1.fit", "0.fit"]
    assert "No date" in browser.get_text("#totals")
