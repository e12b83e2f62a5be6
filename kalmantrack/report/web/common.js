// The embedded data, and helpers for the DOM, canvases and text.

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);

const clamp = (value, min, max) => Math.max(min, Math.min(value, max));

// Strings among `children` become text nodes, so they are never parsed as HTML.
function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

function createTableRow(tagName, cells) {
  return createElement("tr", {}, ...cells.map((cell) => createElement(tagName, {}, cell)));
}

// Clear `canvas`, match it to its size on the screen, and return a context that draws in CSS pixels.
function resetCanvas(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.lineCap = "round";
  context.lineJoin = "bevel";
  context.font = "11px system-ui, sans-serif";
  return context;
}

// Stroke the path that `trace` adds to `context`.
function strokePath(context, color, lineWidth, trace) {
  context.strokeStyle = color;
  context.lineWidth = lineWidth;
  context.beginPath();
  trace();
  context.stroke();
}

// Return a function that schedules `callback`, at most once per animation frame.
function throttleToFrame(callback) {
  let frameId = 0;
  return () => {
    cancelAnimationFrame(frameId);
    frameId = requestAnimationFrame(callback);
  };
}

function decodeBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

// Return the largest 1, 2 or 5 times a power of ten that does not exceed `limit`.
function findRoundNumber(limit) {
  const magnitude = 10 ** Math.floor(Math.log10(limit));
  return magnitude * ([5, 2].find((factor) => factor * magnitude <= limit) ?? 1);
}

const NUMBER_FORMATS = [0, 1, 2].map(
  (digits) => new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);

const formatNumber = (value, decimals = 0) => NUMBER_FORMATS[decimals].format(value);
const formatRoundNumber = (value) => (value || 0).toLocaleString("en", { maximumSignificantDigits: 8 });
const formatQuantity = (value, unit, decimals = 0) =>
  `${formatNumber(value / unit.size, decimals)} ${unit.name}`;

// Return H:MM:SS, without any fraction of a second.
function formatDuration(seconds) {
  if (seconds < 0) return `-${formatDuration(-seconds)}`;
  const padField = (value) => String(Math.floor(value) % 60).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${padField(seconds / 60)}:${padField(seconds)}`;
}
