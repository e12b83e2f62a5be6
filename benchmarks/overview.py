"""How long an overview of 5,000 simulated rides takes to open: python -m benchmarks.overview [PAGE ...]

The rides all start in one town and have outlines of the greatest size, so that every one is drawn in full.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import kalmantrack
from benchmarks.simulation import make_table, simulate_streets
from kalmantrack.report.outline import build_outline
from kalmantrack.report.overview import Activity, render_overview
from kalmantrack.report.style import Style

ACTIVITY_COUNT = 5000
ROUTE_COUNT = 50
REPEAT_COUNT = 5
DEVICES = {
    "desktop": {"viewport": {"width": 1280, "height": 900}},
    "phone size": {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "device_scale_factor": 3},
}
WAIT_FOR_FRAME = "new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))"


def write_overview(path):
    rng = np.random.default_rng(0)
    results = [kalmantrack.smooth(make_table(simulate_streets(rng, 7, 10_000))) for _ in range(ROUTE_COUNT)]
    outlines = [build_outline(result.columns, result.samples) for result in results]
    activities = []
    for index in range(ACTIVITY_COUNT):
        route = index % ROUTE_COUNT
        start_time = f"{np.datetime64('2012-01-01') + np.timedelta64(index, 'D')}T08:00:00Z"
        stats = results[route].stats | {"name": f"Ride {index}", "start_time": start_time}
        bounds = np.add(outlines[route]["bounds"], np.tile(rng.integers(-3000, 3000, 2), 2)).tolist()
        activities.append(
            Activity(f"{index}.html", f"{index}.fit", stats, outlines[route] | {"bounds": bounds})
        )
    path.write_bytes(render_overview(activities, Style()))
    return path


def measure_load(browser, path, device):
    """Return the elapsed seconds, and the CPU seconds of all Chromium's processes, until the map is drawn."""
    session = browser.new_browser_cdp_session()

    def get_cpu_time():
        return sum(process["cpuTime"] for process in session.send("SystemInfo.getProcessInfo")["processInfo"])

    page = browser.new_page(**device)
    page.wait_for_timeout(1000)
    start_cpu_s, start_s = get_cpu_time(), time.perf_counter()
    page.goto(path.resolve().as_uri())
    page.evaluate(WAIT_FOR_FRAME)
    page.wait_for_function("() => document.querySelector('canvas').ariaBusy === 'false'")
    times_s = time.perf_counter() - start_s, get_cpu_time() - start_cpu_s
    page.close()
    return times_s


def main():
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        paths = list(map(Path, sys.argv[1:])) or [write_overview(Path(directory, "index.html"))]
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for path in paths:
            for name, device in DEVICES.items():
                elapsed_s, cpu_s = np.min(
                    [measure_load(browser, path, device) for _ in range(REPEAT_COUNT)], 0
                )
                print(f"{path.stat().st_size / 1e6:.1f} MB, {name}: {elapsed_s:.2f} s, {cpu_s:.2f} s of CPU")


if __name__ == "__main__":
    main()
