// The report's controls: each changes `state`, and then updates the views.

const MIN_CONTEXT_SAMPLES = 10; // shown on either side of a finding, a stop or a span

getElement("script-notice").hidden = true;
getElement("plots").hidden = false;

const map = new MapView({
  draw: (context) => {
    drawTrack(context, map);
    updateMapCursor();
  },
  tap: (pixel) => togglePin(pickSampleOnMap(map, pixel)),
  hover: (pixel) => setHovered(pixel && pickSampleOnMap(map, pixel)),
  getFocus: () => state.pinned !== null && getPathPixel(map, smoothedPath, state.pinned),
  reset: resetView,
});
const charts = new ChartGroup({ tap: togglePin, hover: setHovered, select: setSpan });

function updateMapCursor() {
  const pixel = getPathPixel(map, smoothedPath, getCursorSample());
  const cursor = getElement("map-cursor");
  cursor.hidden = !map.contains(pixel);
  Object.assign(cursor.style, { left: `${pixel.x}px`, top: `${pixel.y}px` });
}

function setHovered(sample) {
  state.hovered = sample;
  updateReadout();
  updateMapCursor();
  charts.updateCursor();
}

// The map and the charts follow a pin that is outside their view.
function setPinned(sample) {
  state.pinned = sample;
  if (sample !== null) {
    const pixel = getPathPixel(map, smoothedPath, sample);
    if (Number.isFinite(pixel.x) && !map.contains(pixel))
      map.zoom(pixel, { x: map.width / 2, y: map.height / 2 }, 1);
    charts.revealSample(sample);
  }
  setHovered(null);
  updateCommands();
}

function togglePin(sample) {
  setPinned(sample === state.pinned ? null : sample);
}

function movePin(step) {
  setPinned(clamp(state.pinned + step, 0, lastSample));
}

function setSpan(span) {
  state.span = span && span.first < span.last ? span : null;
  updateCommands();
  requestDraw();
}

function requestDraw() {
  map.requestDraw();
  charts.requestDraw();
}

function zoomToSamples({ first, last }) {
  const contextCount = Math.max(MIN_CONTEXT_SAMPLES, Math.round((last - first) / 4));
  const [start, end] = [Math.max(first - contextCount, 0), Math.min(last + contextCount, lastSample)];
  map.fit(
    mergeBounds(computePathBounds(smoothedPath, start, end), computePathBounds(recordedPath, first, last)),
  );
  charts.showSamples(start, end);
}

function clearSelection() {
  setPinned(null);
  setSpan(null);
}

function resetView() {
  // The view fits the smoothed path only, since a rejected fix may be on another continent.
  map.fit(computePathBounds(smoothedPath, 0, lastSample));
  charts.showSamples(0, lastSample);
  clearSelection();
}

// Show the finding or the stop that `button` stands for.
function showRange(button) {
  const [first, last, pin] = ["first", "last", "pin"].map((name) => Number(button.dataset[name]));
  zoomToSamples({ first, last });
  setSpan({ first, last });
  setPinned(pin);
  getElement("plots").scrollIntoView();
}

const CLICK_HANDLERS = {
  "[data-pin]": showRange,
  ".copy": copyCommand,
  "#previous-sample": () => movePin(-1),
  "#next-sample": () => movePin(1),
  "#set-span-start": () =>
    setSpan({ first: state.pinned, last: state.span?.last > state.pinned ? state.span.last : lastSample }),
  "#set-span-end": () =>
    setSpan({ first: state.span?.first < state.pinned ? state.span.first : 0, last: state.pinned }),
  "#zoom-to-span": () => zoomToSamples(state.span),
  "#clear-span": () => setSpan(null),
};

document.addEventListener("click", ({ target }) => {
  for (const [selector, handleClick] of Object.entries(CLICK_HANDLERS)) {
    if (target.matches(selector)) handleClick(target);
  }
});

document.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === "Escape") clearSelection();
  if (step && state.pinned !== null && !event.altKey && !event.metaKey) movePin(step);
});

getElement("legend").addEventListener("change", ({ target }) => {
  if (target.checked) state.hiddenLayers.delete(target.dataset.layer);
  else state.hiddenLayers.add(target.dataset.layer);
  requestDraw();
});

for (const code of document.querySelectorAll(".command code"))
  code.replaceChildren(...createCommandWords(code.textContent));
resetView();
