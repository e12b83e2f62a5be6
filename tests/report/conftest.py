"""Headless Chromium, in which no host name resolves, and a local mock of a tile server."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright

from tests.report.browser import DEVICES, TILE_COLOR, Browser

OFFLINE_ARGUMENTS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
TILE = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256">'
    f'<rect width="256" height="256" fill="{TILE_COLOR}"/></svg>'
)


class TileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        self.send_response(200)
        self.send_header("Content-Type", "image/svg+xml")
        self.end_headers()
        self.wfile.write(TILE.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def tile_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), TileHandler) as server:
        server.requested_paths = []
        server.tile_url = f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{y}}.png"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE_ARGUMENTS)


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def open_page(chromium, device):
    """Return a function that opens a file on each device. A script error fails the test."""
    context = chromium.new_context(**DEVICES[device], permissions=["clipboard-read", "clipboard-write"])
    errors = []
    context.on("weberror", lambda error: errors.append(error.error))

    def open_path(path, ready_selector="#map"):
        browser = Browser(context.new_page(), is_phone=device == "phone")
        browser.page.goto(path.resolve().as_uri())
        browser.page.wait_for_selector(ready_selector)
        browser.wait_for_frame()
        return browser

    yield open_path
    context.close()
    assert errors == []
