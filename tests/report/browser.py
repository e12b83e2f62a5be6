"""Operate a page as a user does, with a mouse or with fingers, and inspect what is on the screen."""

import io

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.image import imread

DEVICES = {
    "desktop": {"viewport": {"width": 1280, "height": 900}},
    "phone": {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True},
}
TILE_COLOR = "#00FF00"
COLOR_TOLERANCE = 0.06
GESTURE_STEP_COUNT = 8


class Browser:
    """One open page. `page` is Playwright's, for whatever is the same on both devices."""

    def __init__(self, page, is_phone):
        self.page = page
        self.is_phone = is_phone

    def wait_for_frame(self):
        self.page.evaluate(
            "new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))"
        )

    def get_text(self, selector):
        return self.page.inner_text(selector)

    def list_texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def press(self, selector):
        element = self.page.locator(selector).first
        if self.is_phone:
            element.tap()
        else:
            element.click()
        self.wait_for_frame()

    def locate(self, selector, x=0.5, y=0.5):
        """Scroll an element to the middle, and return the screen point at the fractions `x` and `y` of it."""
        element = self.page.locator(selector).first
        element.evaluate("element => element.scrollIntoView({block: 'center'})")
        self.wait_for_frame()
        box = element.bounding_box()
        return np.array([box["x"] + x * box["width"], box["y"] + y * box["height"]])

    def tap(self, point):
        if self.is_phone:
            self.page.touchscreen.tap(*point)
        else:
            self.page.mouse.click(*point)
            self.page.mouse.move(0, 0)
        self.wait_for_frame()

    def drag(self, start, end):
        if self.is_phone:
            self.send_touches(np.linspace([start], [end], GESTURE_STEP_COUNT))
        else:
            self.page.mouse.move(*start)
            self.page.mouse.down()
            self.page.mouse.move(*end, steps=GESTURE_STEP_COUNT)
            self.page.mouse.up()
            self.page.mouse.move(0, 0)
        self.wait_for_frame()

    def scroll_over(self, point, drift=0):
        """Scroll up with the pointer at `point`. A finger also drifts sideways, by `drift` pixels."""
        if self.is_phone:
            self.send_touches(np.linspace([point], [point + np.array([drift, 100])], GESTURE_STEP_COUNT))
        else:
            self.page.mouse.move(*point)
            self.page.mouse.wheel(0, -100)
            self.page.mouse.move(0, 0)

    def zoom_at(self, point):
        """Magnify by e, about 2.7, with a pinch or with Ctrl and the wheel."""
        if self.is_phone:
            offsets = np.array([[-30, 0], [30, 0]])
            self.send_touches(np.linspace(point + offsets, point + np.e * offsets, GESTURE_STEP_COUNT))
        else:
            self.page.mouse.move(*point)
            self.page.keyboard.down("Control")
            for _ in range(2):
                self.page.mouse.wheel(0, -60)
                self.wait_for_frame()
            self.page.keyboard.up("Control")
            self.page.mouse.move(0, 0)
        self.wait_for_frame()

    def send_touches(self, frames):
        """Send one touch gesture. Each frame lists the points of the fingers."""
        session = self.page.context.new_cdp_session(self.page)
        for index, fingers in enumerate(frames.tolist()):
            event_type = "touchStart" if index == 0 else "touchMove"
            points = [{"x": x, "y": y, "id": finger_id} for finger_id, (x, y) in enumerate(fingers)]
            session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def capture(self, selector):
        """Return a screenshot of an element, as RGB values from 0 to 1."""
        self.locate(selector)
        return imread(io.BytesIO(self.page.locator(selector).first.screenshot()))[..., :3]

    def find_pixels(self, selector, color):
        """Return the x and y, within an element, of each pixel that shows `color`."""
        rows, columns = np.nonzero(
            np.abs(self.capture(selector) - to_rgb(color)).max(axis=2) < COLOR_TOLERANCE
        )
        return np.column_stack([columns, rows])

    def count_pixels(self, selector, color):
        return len(self.find_pixels(selector, color))

    def measure_map_scale(self):
        """Return the metres per pixel that the scale bar states."""
        length, unit = self.get_text("#scale-bar").replace(",", "").split()
        metres = float(length) * {"m": 1, "km": 1000, "ft": 0.3048, "mi": 1609.344}[unit]
        return metres / self.page.locator("#scale-bar").bounding_box()["width"]

    def has_horizontal_overflow(self):
        return self.page.evaluate("document.documentElement.scrollWidth") > self.page.viewport_size["width"]
