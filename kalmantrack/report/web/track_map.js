// The layers of the report's map.

const smoothedPath = { east: samples.east, north: samples.north, line: samples.line };
const recordedPath = { east: samples.rawEast, north: samples.rawNorth, line: samples.line };

function computePathBounds(path, first, last) {
  const [east, north] = [path.east, path.north].map((values) => computeExtent(values, first, last));
  return { west: east.min, east: east.max, south: north.min, north: north.max };
}

const getPathPixel = (view, path, index) => view.toPixel(path.east[index], path.north[index]);

// Return the sample whose smoothed or visible recorded position is nearest to `pixel`, or null if none is
// near.
function pickSampleOnMap(view, pixel) {
  const { east, north } = view.toPosition(pixel);
  const getSquaredDistance = (path, index) =>
    (path.east[index] - east) ** 2 + (path.north[index] - north) ** 2;
  const includesRecorded = isLayerVisible("recorded") || isLayerVisible("rejected");
  const getCost = (index) => {
    const [smoothed, recorded] = [
      getSquaredDistance(smoothedPath, index),
      getSquaredDistance(recordedPath, index),
    ];
    return includesRecorded && recorded < smoothed ? recorded : smoothed;
  };
  return findBestSample(getCost, 0, lastSample, (PICK_RADIUS_PIXELS * view.metresPerPixel) ** 2);
}

function drawTrack(context, view) {
  const drawPath = (color, lineWidth, path, first, last) =>
    strokePath(context, color, lineWidth, () => view.tracePath(context, path, first, last));
  if (state.span) drawPath(SPAN_COLOR, 10, smoothedPath, state.span.first, state.span.last);
  if (isLayerVisible("references")) drawPath(data.colors.reference, 1.5, references);
  if (isLayerVisible("recorded")) drawPath(data.colors.recorded, 1.5, recordedPath);
  for (const run of partRuns) {
    if (isLayerVisible(run.layer)) drawPath(run.color, 2, smoothedPath, run.first, run.last);
  }
  if (isLayerVisible("outages")) drawOutages(context, view);
  if (isLayerVisible("rejected")) drawRejectedFixes(context, view);
  if (isLayerVisible("stops")) drawStops(context, view);
  if (isLayerVisible("endpoints")) drawEndpoints(context, view);
}

// Add a straight line between two samples' positions, each given as [path, index].
function traceSegment(context, view, endpoints) {
  const [east, north] = ["east", "north"].map((axis) => endpoints.map(([path, index]) => path[axis][index]));
  view.tracePath(context, { east, north, line: [0, 0] });
}

// The route in an outage is unknown, so its line is dashed.
function drawOutages(context, view) {
  context.setLineDash([4, 7]);
  strokePath(context, data.colors.outage, 2, () => {
    for (const { endpoints } of data.outages)
      traceSegment(
        context,
        view,
        endpoints.map((index) => [smoothedPath, index]),
      );
  });
  context.setLineDash([]);
}

function drawRejectedFixes(context, view) {
  strokePath(context, `${data.colors.rejected}40`, 1, () => {
    for (const index of data.rejectedSamples)
      traceSegment(context, view, [
        [recordedPath, index],
        [smoothedPath, index],
      ]);
  });
  const pixels = data.rejectedSamples.map((index) => getPathPixel(view, recordedPath, index));
  drawCrosses(
    context,
    pixels.filter((pixel) => view.contains(pixel)),
    4,
  );
}

// Draw a cross at each of `pixels`, except where it would overlap the previous one.
function drawCrosses(context, pixels, radius) {
  strokePath(context, data.colors.rejected, radius / 2, () => {
    let previous = null;
    for (const { x, y } of pixels) {
      if (previous && Math.hypot(x - previous.x, y - previous.y) < 2 * radius) continue;
      previous = { x, y };
      for (const sign of [-1, 1]) {
        context.moveTo(x - radius, y - sign * radius);
        context.lineTo(x + radius, y + sign * radius);
      }
    }
  });
}

function drawStops(context, view) {
  Object.assign(context, { fillStyle: "white", strokeStyle: data.colors.marker, lineWidth: 1 });
  for (const index of data.stopSamples) {
    const { x, y } = getPathPixel(view, smoothedPath, index);
    const square = [Math.round(x) - 3.5, Math.round(y) - 3.5, 7, 7];
    context.fillRect(...square);
    context.strokeRect(...square);
  }
}

function drawEndpoints(context, view) {
  const start = samples.east.findIndex(Number.isFinite);
  const finish = samples.east.findLastIndex(Number.isFinite);
  context.fillStyle = data.colors.marker;
  for (const [index, direction] of [
    [start, -1],
    [finish, 1],
  ]) {
    const { x, y } = getPathPixel(view, smoothedPath, index);
    context.beginPath();
    context.moveTo(x, y + 8 * direction);
    context.lineTo(x - 7, y - 4 * direction);
    context.lineTo(x + 7, y - 4 * direction);
    context.fill();
  }
}
