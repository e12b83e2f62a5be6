// The recorded and smoothed values of the hovered or pinned sample.

const MISSING_VALUE = "–";
const STATUS_DESCRIPTIONS = { ok: null, missing: "no position" }; // any other status is shown by its name

function formatPosition(path, index) {
  if (Number.isNaN(path.east[index])) return MISSING_VALUE;
  const toDegrees = (radians) => (radians * 180) / Math.PI;
  const lat = toDegrees(Math.atan(Math.sinh(path.north[index] / EARTH_RADIUS_METRES)));
  const lon = toDegrees(path.east[index] / EARTH_RADIUS_METRES);
  return `${lat.toFixed(5)}, ${(lon - 360 * Math.round(lon / 360)).toFixed(5)}`;
}

function formatChartValue(series, chartIndex, index) {
  const value = samples[series + chartIndex][index];
  return Number.isNaN(value) ? MISSING_VALUE : `${formatNumber(value, 1)} ${data.charts[chartIndex].unit}`;
}

function describeTime(index) {
  const time = new Date(samples.unixMilliseconds[index]);
  const fields = [];
  if (!Number.isNaN(samples.elapsedSeconds[index]))
    fields.push(formatDuration(samples.elapsedSeconds[index]));
  if (!Number.isNaN(samples.distanceMetres[index]))
    fields.push(formatQuantity(samples.distanceMetres[index], data.units.distance, 2));
  if (!Number.isNaN(time.getTime()))
    fields.push(
      time
        .toISOString()
        .replace("T", " ")
        .replace(/\.\d+Z/, " UTC"),
    );
  return fields.join(" · ");
}

function describeDetails(index) {
  const status = data.statusNames[samples.status[index]];
  const fields = [
    data.partNames[samples.part[index]],
    status in STATUS_DESCRIPTIONS ? STATUS_DESCRIPTIONS[status] : status,
  ];
  const chartIndex = data.charts.findIndex((chart) => chart.name === "Moved");
  for (const [series, label] of chartIndex < 0
    ? []
    : [
        ["primary", "moved"],
        ["secondary", "uncertainty"],
      ]) {
    const text = formatChartValue(series, chartIndex, index);
    if (text !== MISSING_VALUE) fields.push(`${label} ${text}`);
  }
  if (index === state.pinned) fields.push("pinned");
  return fields.filter(Boolean).join(" · ");
}

function updateReadout() {
  const index = getCursorSample();
  getElement("readout-hint").hidden = index !== null;
  getElement("readout-values").hidden = index === null;
  if (index === null) return;
  const chartIndices = [...data.charts.keys()].filter(
    (chartIndex) => data.charts[chartIndex].name !== "Moved",
  );
  const createValueRow = (label, path, series) =>
    createTableRow("td", [
      label,
      formatPosition(path, index),
      ...chartIndices.map((chartIndex) => formatChartValue(series, chartIndex, index)),
    ]);
  getElement("readout-time").textContent = describeTime(index);
  getElement("readout-table").replaceChildren(
    createTableRow("th", ["", "Position", ...chartIndices.map((chartIndex) => data.charts[chartIndex].name)]),
    createValueRow("recorded", recordedPath, "secondary"),
    createValueRow("smoothed", smoothedPath, "primary"),
  );
  getElement("readout-details").textContent = describeDetails(index);
}
