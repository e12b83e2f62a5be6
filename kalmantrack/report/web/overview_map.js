// The tracks on the overview's map.

const MAX_COORDINATE = 0xfffe; // these two are as in outline.py
const SEPARATOR = 0xffff;
const MAX_DOT_PIXELS = 6; // a smaller track is drawn as a dot
const DOT_RADIUS_PIXELS = 3.5;
const MAX_WIDE_TRACKS = 150; // more are drawn as hairlines, which a canvas strokes many times faster
const TRACKS_PER_FRAME = 400;
const MIN_OPACITY = 0.35;

function getOutlineBounds({ outline }) {
  if (!outline) return EMPTY_BOUNDS;
  const [west, south, east, north] = outline.bounds;
  return { west, south, east, north };
}

// Decode the outline on first use, since most tracks are only dots at first.
function getOutlinePath(activity) {
  if (activity.path) return activity.path;
  const bounds = getOutlineBounds(activity);
  const coordinates = new Uint16Array(decodeBase64(activity.outline.points).buffer);
  const [east, north, line] = [0, 1, 2].map(() => new Float64Array(coordinates.length / 2));
  for (let index = 0, lineIndex = 0; index < line.length; index++) {
    const isSeparator = coordinates[2 * index] === SEPARATOR;
    if (isSeparator) lineIndex++;
    line[index] = lineIndex;
    east[index] = isSeparator
      ? NaN
      : bounds.west + (coordinates[2 * index] / MAX_COORDINATE) * (bounds.east - bounds.west);
    north[index] =
      bounds.south + (coordinates[2 * index + 1] / MAX_COORDINATE) * (bounds.north - bounds.south);
  }
  activity.path = { east, north, line };
  return activity.path;
}

// Return the activity's bounding box in pixels, or null if it is off screen.
function measureOutline(view, activity) {
  if (!activity.outline) return null;
  const { west, south, east, north } = getOutlineBounds(activity);
  const [topLeft, bottomRight] = [view.toPixel(west, north), view.toPixel(east, south)];
  if (bottomRight.x < 0 || bottomRight.y < 0 || topLeft.x > view.width || topLeft.y > view.height)
    return null;
  const [halfWidth, halfHeight] = [(bottomRight.x - topLeft.x) / 2, (bottomRight.y - topLeft.y) / 2];
  const isDot = 2 * Math.max(halfWidth, halfHeight) < MAX_DOT_PIXELS;
  return { activity, x: topLeft.x + halfWidth, y: topLeft.y + halfHeight, halfWidth, halfHeight, isDot };
}

const measureOutlines = (view, shown) =>
  shown.map((activity) => measureOutline(view, activity)).filter(Boolean);

// Draw the `shown` activities under the `selected` one. Yield between batches, so that the page stays
// responsive.
function* drawOutlines(context, view, shown, selected) {
  const boxes = measureOutlines(view, shown);
  const lines = boxes.filter((box) => !box.isDot);
  const isCrowded = lines.length > MAX_WIDE_TRACKS;
  // With translucent lines, the routes that were taken often stand out.
  const opacity = clamp(4 / Math.sqrt(lines.length), MIN_OPACITY, 1);
  const style = {
    color: data.colors.track,
    opacity,
    lineWidth: isCrowded ? 1 / devicePixelRatio : 2,
    isCoarse: isCrowded,
  };
  const selectedBox = selected && measureOutline(view, selected);
  drawDots(
    context,
    boxes.filter((box) => box.isDot),
    data.colors.track,
  );
  for (let start = 0; ; start += TRACKS_PER_FRAME) {
    for (const { activity } of lines.slice(start, start + TRACKS_PER_FRAME))
      drawOutline(context, view, activity, style);
    if (selectedBox?.isDot) drawDots(context, [selectedBox], data.colors.selected);
    else if (selectedBox)
      drawOutline(context, view, selected, { color: data.colors.selected, opacity: 1, lineWidth: 3.5 });
    if (start + TRACKS_PER_FRAME >= lines.length) return;
    yield;
  }
}

function drawOutline(context, view, activity, { color, opacity, lineWidth, isCoarse }) {
  const path = getOutlinePath(activity);
  context.globalAlpha = opacity;
  context.lineCap = isCoarse ? "butt" : "round";
  strokePath(context, color, lineWidth, () =>
    view.tracePath(context, path, 0, path.line.length - 1, isCoarse ? 3 : 1),
  );
  context.globalAlpha = 1;
}

function drawDots(context, boxes, color) {
  context.fillStyle = color;
  const distinctBoxes = new Map(boxes.map((box) => [`${box.x >> 1},${box.y >> 1}`, box]));
  for (const { x, y } of distinctBoxes.values()) {
    context.beginPath();
    context.arc(x, y, DOT_RADIUS_PIXELS, 0, 2 * Math.PI);
    context.fill();
  }
}

// Return the distance from `position` to the nearest segment of `path`, in Web Mercator metres.
function measureDistanceToPath({ east, north, line }, position) {
  let minSquared = Infinity;
  for (let index = 0; index < line.length; index++) {
    const next = line[index + 1] === line[index] ? index + 1 : index;
    const [dx, dy] = [east[next] - east[index], north[next] - north[index]];
    const [offsetX, offsetY] = [position.east - east[index], position.north - north[index]];
    const fraction = clamp((offsetX * dx + offsetY * dy) / (dx * dx + dy * dy || 1), 0, 1);
    const squared = (offsetX - fraction * dx) ** 2 + (offsetY - fraction * dy) ** 2;
    if (squared < minSquared) minSquared = squared;
  }
  return Math.sqrt(minSquared);
}

// Return the boxes of the activities within PICK_RADIUS_PIXELS of `pixel`, the nearest first.
function pickOutlines(view, shown, pixel) {
  const position = view.toPosition(pixel);
  const isNearBox = ({ x, y, halfWidth, halfHeight }) =>
    Math.abs(pixel.x - x) < halfWidth + PICK_RADIUS_PIXELS &&
    Math.abs(pixel.y - y) < halfHeight + PICK_RADIUS_PIXELS;
  const boxes = measureOutlines(view, shown).filter(isNearBox);
  for (const box of boxes)
    box.distance = measureDistanceToPath(getOutlinePath(box.activity), position) / view.metresPerPixel;
  return boxes.filter((box) => box.distance < PICK_RADIUS_PIXELS).sort((a, b) => a.distance - b.distance);
}
