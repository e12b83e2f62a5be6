"""The map controls that the report and the overview share, on both pages and both devices."""

import re
from contextlib import chdir

import numpy as np
import pytest
from pytest import approx

from benchmarks.simulation import ORIGIN_LAT, ORIGIN_LON, make_table
from kalmantrack.cli import run_command
from kalmantrack.report.style import DEFAULT_TILES, SMOOTHED_COLOR
from tests.helpers import encode_csv, write_files

RADIUS_M = 500
CIRCLE = make_table(RADIUS_M * np.exp(2j * np.pi * np.arange(601) / 600))
TILE_ON_WHITE = "#59FF59"  # the mock's tiles are green, and are drawn translucent


def write_batch(directory, tile_url):
    with chdir(directory):
        write_files({"in/ride.csv": encode_csv(CIRCLE)})
        assert run_command(["smooth", "in", "-o", "out", "--plot", "html", "-q", "--tiles", tile_url]) == 0
    return directory / "out"


@pytest.fixture(scope="module")
def batch_directory(tmp_path_factory, tile_server):
    return write_batch(tmp_path_factory.mktemp("map"), tile_server.tile_url)


@pytest.fixture(params=["ride.html", "index.html"])
def filename(request):
    return request.param


@pytest.fixture
def browser(open_page, batch_directory, filename):
    return open_page(batch_directory / filename)


def measure_circle(browser):
    """Return the centre of the drawn track, and its width and height, in pixels."""
    pixels = browser.find_pixels("#map", SMOOTHED_COLOR)
    return (pixels.min(axis=0) + pixels.max(axis=0)) / 2, np.ptp(pixels, axis=0)


def test_track_has_true_proportions_and_scale_after_resizing(browser):
    for size in (browser.page.viewport_size, {"width": 700, "height": 380}):
        browser.page.set_viewport_size(size)
        _, extent = measure_circle(browser)
        assert extent * browser.measure_map_scale() == approx([2 * RADIUS_M] * 2, rel=0.04)


def test_buttons_zoom_out_and_in_and_reset(browser):
    _, initial_extent = measure_circle(browser)
    for selector, factor in (("#zoom-out", 0.5), ("#zoom-out", 0.25), ("#zoom-in", 0.5), ("#reset-view", 1)):
        browser.press(selector)
        assert measure_circle(browser)[1] == approx(factor * initial_extent, abs=7)


def test_zoom_gesture_magnifies(browser):
    for _ in range(2):
        browser.press("#zoom-out")
    _, initial_extent = measure_circle(browser)
    browser.zoom_at(browser.locate("#map"))
    assert measure_circle(browser)[1] == approx(np.e * initial_extent, rel=0.15)


def test_drag_pans(browser):
    initial_centre, _ = measure_circle(browser)
    start = browser.locate("#map")
    browser.drag(start, start + np.array([-60, 0]))
    assert measure_circle(browser)[0] - initial_centre == approx([-60, 0], abs=2)


def test_scrolling_over_the_map_moves_only_the_page(browser):
    browser.page.set_viewport_size(browser.page.viewport_size | {"height": 460})
    initial_view = np.ravel(measure_circle(browser))
    point = browser.locate("#map")
    initial_scroll = browser.page.evaluate("scrollY")
    browser.scroll_over(point, drift=20)
    browser.page.wait_for_function(f"() => scrollY < {initial_scroll} - 30")
    browser.page.wait_for_timeout(500)  # a swipe's momentum
    assert np.ravel(measure_circle(browser)) == approx(initial_view, abs=1)


def test_tiles_of_the_track_load_only_while_enabled(browser, tile_server):
    requests = []
    browser.page.on("request", lambda request: requests.append(request.url))
    tile_server.requested_paths.clear()
    browser.page.reload()
    browser.press("#zoom-out")
    assert all(url.startswith("file:") for url in requests)
    assert browser.page.locator("#attribution").is_hidden()

    with browser.page.expect_response(re.compile(r"\.png")):
        browser.press("#show-tiles")
    for _ in range(100):
        if (np.abs(browser.capture("#map")[..., 0] - 0.35) < 0.02).mean() > 0.85:
            break
    assert browser.count_pixels("#map", TILE_ON_WHITE) > 0.85 * browser.capture("#map")[..., 0].size
    assert browser.count_pixels("#map", SMOOTHED_COLOR) > 0
    assert "127.0.0.1" in browser.get_text("#attribution")
    # The tile that holds the track's centre, by the formula for slippy map tile names.
    zoom = int(tile_server.requested_paths[0].split("/")[1])
    column = int((ORIGIN_LON + 180) / 360 * 2**zoom)
    row = int((1 - np.arcsinh(np.tan(np.radians(ORIGIN_LAT))) / np.pi) / 2 * 2**zoom)
    assert f"/{zoom}/{column}/{row}.png" in tile_server.requested_paths

    browser.press("#show-tiles")
    requests.clear()
    browser.press("#zoom-out")
    assert browser.count_pixels("#map", TILE_ON_WHITE) == 0
    assert browser.page.locator("#attribution").is_hidden()
    assert requests == []


def test_failed_tiles_are_reported(browser, tile_server):
    browser.page.route(
        f"http://127.0.0.1:{tile_server.server_port}/**", lambda route: route.fulfill(status=404)
    )
    browser.press("#show-tiles")
    browser.page.wait_for_selector("text=did not load")


def test_default_attribution_has_links(open_page, tmp_path, filename):
    """The map stays off, so that nothing is requested from the default server."""
    browser = open_page(write_batch(tmp_path, DEFAULT_TILES) / filename)
    links = {
        link.text_content(): link.get_attribute("href")
        for link in browser.page.locator("#attribution a").all()
    }
    assert links == {
        "EOX::Maps": "https://maps.eox.at/",
        "OpenStreetMap": "https://www.openstreetmap.org/copyright",
        "EOX": "https://eox.at/",
        "MapServer": "https://github.com/mapserver/basemaps",
    }
