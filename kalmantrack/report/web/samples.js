// The report's samples, as one array per column, and the state that its views share.

// The inverse of `_encode_columns` in page_data.py.
async function decodeColumns({ scales, deflated }) {
  const stream = new Blob([decodeBase64(deflated)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytePlanes = new Uint8Array(await new Response(stream).arrayBuffer());
  const values = new Float64Array(bytePlanes.length / 8);
  const bytes = new Uint8Array(values.buffer);
  for (let plane = 0; plane < 8; plane++) {
    for (let index = 0; index < values.length; index++)
      bytes[8 * index + plane] = bytePlanes[plane * values.length + index];
  }
  const rowCount = values.length / Object.keys(scales).length;
  const columns = {};
  Object.entries(scales).forEach(([name, scale], columnIndex) => {
    const column = values.subarray(columnIndex * rowCount, (columnIndex + 1) * rowCount);
    let sum = 0;
    for (let index = 0; index < rowCount; index++) {
      if (Number.isNaN(column[index])) continue;
      sum += column[index];
      column[index] = sum / scale;
    }
    columns[name] = column;
  });
  return columns;
}

const samples = await decodeColumns(data.samples);
const references = await decodeColumns(data.references);
const lastSample = samples.x.length - 1;

// `pinned` and `hovered` are sample indices, and `span` is { first, last }. Each may be null.
const state = { pinned: null, hovered: null, span: null, hiddenLayers: new Set() };

const getCursorSample = () => state.hovered ?? state.pinned;
const isLayerVisible = (layer) => !state.hiddenLayers.has(layer);

// Return the runs of consecutive samples that belong to one track or leg.
function listPartRuns() {
  const runs = [];
  samples.part.forEach((part, index) => {
    if (part !== runs.at(-1)?.part) {
      const color = data.colors.parts[part % data.colors.parts.length];
      const first = samples.line[index - 1] === samples.line[index] ? index - 1 : index; // with the step into it
      runs.push({ part, color, layer: `smoothed${part % data.layerCount}`, first });
    }
    runs.at(-1).last = index;
  });
  return runs;
}

const partRuns = listPartRuns();

// Return the range of `values` from `first` to `last`. If they are all NaN, min is above max.
function computeExtent(values, first, last) {
  let [min, max] = [Infinity, -Infinity];
  for (let index = first; index <= last; index++) {
    if (values[index] < min) min = values[index];
    if (values[index] > max) max = values[index];
  }
  return { min, max };
}

// Return the sample from `first` to `last` with the least `getCost(index)` below `limit`, or null.
function findBestSample(getCost, first, last, limit = Infinity) {
  let best = null;
  for (let index = first; index <= last; index++) {
    const cost = getCost(index);
    if (cost < limit) [best, limit] = [index, cost];
  }
  return best;
}

// Return the first sample at or after `x` on the axis, or else the last sample.
function bisectSamples(x) {
  let [low, high] = [0, lastSample];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (samples.x[middle] < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

function findNearestSample(x) {
  const after = bisectSamples(x);
  if (x >= samples.x[lastSample]) return lastSample;
  return after > 0 && x - samples.x[after - 1] < samples.x[after] - x ? after - 1 : after;
}
