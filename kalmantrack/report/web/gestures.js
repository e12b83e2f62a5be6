// Translate mouse and touch events on a canvas into gestures. The wheel and a vertical swipe are left to the
// browser, so the page always scrolls. Positions are in CSS pixels within the canvas.

const DRAG_THRESHOLD_PIXELS = { mouse: 5, touch: 12 };
const MAX_WHEEL_DELTA = 60;
const WHEEL_DELTA_PER_E_FOLD = 120;

// `handlers` has tap(position), drag({ start, previous, current }) and zoom(from, to, factor), and optionally
// hover(position or null), endDrag() and cancelDrag().
function addGestureListeners(canvas, handlers) {
  const getPosition = ({ clientX, clientY }) => {
    const box = canvas.getBoundingClientRect();
    return { x: clientX - box.left, y: clientY - box.top };
  };
  addPointerListeners(canvas, handlers, getPosition);
  addZoomListeners(canvas, handlers, getPosition);
}

function addPointerListeners(canvas, handlers, getPosition) {
  let press = null;
  const cancelPress = () => {
    if (press?.isDragging) handlers.cancelDrag?.();
    press = null;
  };

  canvas.addEventListener("pointerdown", (event) => {
    cancelPress(); // a second finger starts a pinch
    if (!event.isPrimary || event.button !== 0) return;
    const start = getPosition(event);
    press = { start, previous: start, startClientY: event.clientY, isDragging: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const current = getPosition(event);
    const isMouse = event.pointerType === "mouse";
    if (!press) {
      if (isMouse) handlers.hover?.(current);
      return;
    }
    if (!press.isDragging) {
      const dx = Math.abs(current.x - press.start.x);
      const dy = Math.abs(event.clientY - press.startClientY);
      if (Math.hypot(dx, dy) < DRAG_THRESHOLD_PIXELS[isMouse ? "mouse" : "touch"]) return;
      if (!isMouse && dy > dx / 2) return cancelPress();
      press.isDragging = true;
    }
    handlers.drag({ start: press.start, previous: press.previous, current });
    press.previous = current;
  });
  canvas.addEventListener("pointerup", (event) => {
    if (press?.isDragging) handlers.endDrag?.();
    else if (press) handlers.tap(getPosition(event));
    press = null;
  });
  canvas.addEventListener("pointercancel", cancelPress);
  // Otherwise a quick drag ends in a fling, during which the browser discards the next tap.
  const suppressFling = (event) => {
    if (press?.isDragging && event.cancelable) event.preventDefault();
  };
  canvas.addEventListener("touchmove", suppressFling, { passive: false });
  canvas.addEventListener("pointerleave", () => handlers.hover?.(null));
}

function addZoomListeners(canvas, handlers, getPosition) {
  // A pinch on a trackpad arrives as a wheel event with ctrlKey.
  const handleWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const delta = clamp(event.deltaY, -MAX_WHEEL_DELTA, MAX_WHEEL_DELTA);
    handlers.zoom(getPosition(event), getPosition(event), Math.exp(-delta / WHEEL_DELTA_PER_E_FOLD));
  };
  canvas.addEventListener("wheel", handleWheel, { passive: false });

  let previousPinch = null;
  const handleTouch = (event) => {
    if (event.touches.length !== 2) {
      previousPinch = null;
      return;
    }
    if (event.cancelable) event.preventDefault();
    const [a, b] = [...event.touches].map(getPosition);
    const pinch = { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, distance: Math.hypot(a.x - b.x, a.y - b.y) || 1 };
    if (previousPinch) handlers.zoom(previousPinch, pinch, pinch.distance / previousPinch.distance);
    previousPinch = pinch;
  };
  for (const type of ["touchstart", "touchmove", "touchend", "touchcancel"]) {
    canvas.addEventListener(type, handleTouch, { passive: false });
  }
}
