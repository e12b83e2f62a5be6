// The report's charts, which share one zoomable horizontal axis.

const CHART_MARGIN = { left: 42, right: 6, top: 6, bottom: 6 };
const TICK_SPACING_PIXELS = 72;
const PEAK_RADIUS_PIXELS = 5; // how far to either side of the pointer a peak is picked
const MIN_PART_PIXELS = 14; // a narrower part gets no label and no separator
const MIN_OUTAGE_LABEL_PIXELS = 76;
const MAX_CLOSE_UP_SAMPLES = 100;
const SPAN_COLOR = "#FFE97F";
const GRID_COLOR = "#0000001A";

class ChartGroup {
  requestDraw = throttleToFrame(() => this.#draw());
  #axisEnd = samples.x[lastSample] || 1;
  #range = { start: 0, end: this.#axisEnd };
  #plotWidth = 1; // in pixels; cached because the drawing loops must not query the layout
  #draggedSpan = null;
  #charts;

  // `handlers` has tap(sample), hover(sample or null) and select(span).
  constructor(handlers) {
    this.#charts = [...document.querySelectorAll(".chart")].map((element, index) => ({
      ...data.charts[index],
      canvas: element.querySelector("canvas"),
      cursor: element.querySelector(".cursor"),
      primaryValues: samples[`primary${index}`],
      secondaryValues: samples[`secondary${index}`],
    }));
    for (const chart of this.#charts) this.#addListeners(chart, handlers);
    getElement("part-labels").classList.toggle("has-parts", data.partNames.length > 0);
    new ResizeObserver(this.requestDraw).observe(getElement("charts"));
  }

  showSamples(first, last) {
    this.#setRange(samples.x[first], samples.x[last]);
  }

  // Scroll the axis so that `sample` is visible.
  revealSample(sample) {
    const [x, halfWidth] = [samples.x[sample], this.#rangeWidth / 2];
    if (x < this.#range.start || x > this.#range.end) this.#setRange(x - halfWidth, x + halfWidth);
  }

  updateCursor() {
    const x = samples.x[getCursorSample()];
    for (const { cursor } of this.#charts) {
      cursor.hidden = !(x >= this.#range.start && x <= this.#range.end);
      cursor.style.left = `${this.#toPixel(x)}px`;
    }
  }

  get #rangeWidth() {
    return this.#range.end - this.#range.start;
  }

  #toPixel(x) {
    return CHART_MARGIN.left + ((x - this.#range.start) / this.#rangeWidth) * this.#plotWidth;
  }

  #toAxis(pixel) {
    return this.#range.start + ((pixel - CHART_MARGIN.left) / this.#plotWidth) * this.#rangeWidth;
  }

  #clampWidth(width) {
    const minWidth = data.axis.isTime ? 5 : 0.01;
    return Math.min(Math.max(width, minWidth), this.#axisEnd);
  }

  #setRange(start, end) {
    const width = this.#clampWidth(end - start);
    start = clamp((start + end - width) / 2, 0, this.#axisEnd - width);
    this.#range = { start, end: start + width };
    this.requestDraw();
  }

  #addListeners(chart, handlers) {
    const setDraggedSpan = (span) => {
      this.#draggedSpan = span;
      this.requestDraw();
    };
    addGestureListeners(chart.canvas, {
      tap: (pixel) => handlers.tap(this.#pickSample(chart, pixel)),
      hover: (pixel) => handlers.hover(pixel && this.#pickSample(chart, pixel)),
      drag: ({ start, current }) => {
        const [a, b] = [start, current].map(({ x }) => findNearestSample(this.#toAxis(x)));
        setDraggedSpan({ first: Math.min(a, b), last: Math.max(a, b) });
      },
      endDrag: () => {
        handlers.select(this.#draggedSpan);
        setDraggedSpan(null);
      },
      cancelDrag: () => setDraggedSpan(null),
      zoom: (from, to, factor) => {
        const width = this.#clampWidth(this.#rangeWidth / factor);
        const start = this.#toAxis(from.x) - ((to.x - CHART_MARGIN.left) / this.#plotWidth) * width;
        this.#setRange(start, start + width);
      },
    });
  }

  // Of the samples within PEAK_RADIUS_PIXELS, return the nearest in both directions, so that a peak is easy
  // to hit.
  #pickSample(chart, { x, y }) {
    const [first, last] = [-1, 1].map((sign) =>
      findNearestSample(this.#toAxis(x + sign * PEAK_RADIUS_PIXELS)),
    );
    const getDistance = (index) =>
      Math.hypot(this.#toPixel(samples.x[index]) - x, chart.toPixelY(chart.primaryValues[index]) - y);
    return findBestSample(getDistance, first, last) ?? findNearestSample(this.#toAxis(x));
  }

  #draw() {
    this.#plotWidth = getElement("charts").clientWidth - CHART_MARGIN.left - CHART_MARGIN.right;
    const first = Math.max(bisectSamples(this.#range.start) - 1, 0);
    const last = this.#range.end >= this.#axisEnd ? lastSample : bisectSamples(this.#range.end);
    const ticks = this.#listTicks();
    const runs = partRuns.filter((run) => run.last >= first && run.first <= last);
    const labelledRuns = runs.filter(
      (run) => data.partNames.length && this.#measureSpan(run).width >= MIN_PART_PIXELS,
    );
    for (const chart of this.#charts) {
      const context = resetCanvas(chart.canvas);
      this.#drawBands(context, chart);
      this.#drawGrid(context, chart, this.#computeLimits(chart, first, last), ticks, labelledRuns);
      context.beginPath();
      context.rect(CHART_MARGIN.left, 0, this.#plotWidth, chart.canvas.clientHeight);
      context.clip();
      this.#drawSeries(context, chart, runs, first, last);
    }
    getElement("tick-labels").replaceChildren(
      ...ticks.map(({ pixel, label }) => createElement("span", { style: `left: ${pixel}px` }, label)),
    );
    getElement("part-labels").replaceChildren(
      ...labelledRuns.map((run) => {
        const { left, width } = this.#measureSpan(run);
        const style = `left: ${left}px; width: ${width}px; border-color: ${run.color}`;
        return createElement("span", { style }, data.partNames[run.part]);
      }),
    );
    this.updateCursor();
  }

  // Return the visible extent of a range of samples, in pixels.
  #measureSpan({ first, last }) {
    const [left, right] = [first, last].map((index) =>
      this.#toPixel(clamp(samples.x[index], this.#range.start, this.#range.end)),
    );
    return { left, width: right - left };
  }

  #listTicks() {
    const minStep = (this.#rangeWidth / this.#plotWidth) * TICK_SPACING_PIXELS;
    let step = findRoundNumber(2.5 * minStep);
    if (data.axis.isTime)
      step = data.axis.timeSteps.find((seconds) => seconds >= minStep) ?? 86400 * Math.ceil(minStep / 86400);
    // The label of a tick further right would overflow.
    const maxPixel = CHART_MARGIN.left + this.#plotWidth - TICK_SPACING_PIXELS / 4;
    const ticks = [];
    for (const [start, end, offset] of data.axis.intervals) {
      const maxValue = Math.min(end, this.#range.end) + offset;
      for (
        let count = Math.ceil((Math.max(start, this.#range.start) + offset) / step - 1e-6);
        count * step <= maxValue;
        count++
      ) {
        const pixel = this.#toPixel(count * step - offset);
        if (pixel > maxPixel || pixel - ticks.at(-1)?.pixel < 0.8 * TICK_SPACING_PIXELS) continue;
        ticks.push({ pixel, label: (data.axis.isTime ? formatDuration : formatRoundNumber)(count * step) });
      }
    }
    return ticks;
  }

  // Return the vertical range of the samples `first` to `last`. `chart.limits` leaves out recorded spikes,
  // which would flatten the rest, so it applies unless the user has zoomed in on a few samples.
  #computeLimits(chart, first, last) {
    const primary = computeExtent(chart.primaryValues, first, last);
    const secondary = computeExtent(chart.secondaryValues, first, last);
    const [min, max] = [Math.min(primary.min, secondary.min), Math.max(primary.max, secondary.max)];
    const margin = 0.1 * Math.max(max - min, 1);
    const isCloseUp = last - first < Math.min(MAX_CLOSE_UP_SAMPLES, lastSample);
    if (isCloseUp && min <= max) return [min - margin, max + margin];
    const limits = [Math.max(min - margin, chart.limits[0]), Math.min(max + margin, chart.limits[1])];
    return limits[0] < limits[1] ? limits : chart.limits;
  }

  #drawBands(context, chart) {
    const height = chart.canvas.clientHeight;
    const drawBand = (span, color) => {
      if (samples.x[span.last] < this.#range.start || samples.x[span.first] > this.#range.end) return;
      const { left, width } = this.#measureSpan(span);
      context.fillStyle = color;
      context.fillRect(left, 0, Math.max(width, 2), height);
    };
    const outages = isLayerVisible("outages") ? data.outages : [];
    for (const outage of outages) drawBand(outage, data.colors.outageBand);
    const span = this.#draggedSpan ?? state.span;
    if (span) drawBand(span, `${SPAN_COLOR}66`);
    context.fillStyle = data.colors.outage;
    context.textAlign = "center";
    for (const { left, width } of outages.map((outage) => this.#measureSpan(outage))) {
      if (width >= MIN_OUTAGE_LABEL_PIXELS) context.fillText("no positions", left + width / 2, 13);
    }
  }

  #drawGrid(context, chart, [min, max], ticks, labelledRuns) {
    const height = chart.canvas.clientHeight;
    const plotHeight = height - CHART_MARGIN.top - CHART_MARGIN.bottom;
    // Values far outside the range are clamped, since a canvas drops lines with huge coordinates.
    chart.toPixelY = (value) => CHART_MARGIN.top + clamp((max - value) / (max - min), -10, 10) * plotHeight;
    const step = findRoundNumber((max - min) / 2);
    context.textAlign = "right";
    context.textBaseline = "middle";
    for (let index = 0; index < 6; index++) {
      const value = (Math.ceil(min / step) + index) * step;
      if (value > max) break;
      const y = Math.round(chart.toPixelY(value));
      context.fillStyle = GRID_COLOR;
      context.fillRect(CHART_MARGIN.left, y, this.#plotWidth, 1);
      context.fillStyle = "#555";
      context.fillText(formatRoundNumber(value), CHART_MARGIN.left - 4, y, CHART_MARGIN.left - 4);
    }
    context.fillStyle = GRID_COLOR;
    for (const { pixel } of ticks) context.fillRect(Math.round(pixel), 0, 1, height);
    context.fillStyle = "#888";
    for (const run of labelledRuns.slice(1))
      context.fillRect(Math.round(this.#measureSpan(run).left), 0, 1, height);
  }

  #drawSeries(context, chart, runs, first, last) {
    if (isLayerVisible(chart.secondary.label)) {
      strokePath(context, chart.secondary.color, 1, () =>
        this.#traceSeries(context, chart, chart.secondaryValues, first, last),
      );
    }
    for (const run of runs.filter(({ layer }) => isLayerVisible(layer))) {
      const [start, end] = [Math.max(run.first, first), Math.min(run.last, last)];
      strokePath(context, run.color, 1.5, () =>
        this.#traceSeries(context, chart, chart.primaryValues, start, end),
      );
    }
    if (chart.name === "Moved" && isLayerVisible("rejected")) {
      const toPixel = (index) => ({
        x: this.#toPixel(samples.x[index]),
        y: chart.toPixelY(chart.primaryValues[index]),
      });
      drawCrosses(
        context,
        data.rejectedSamples.filter((index) => index >= first && index <= last).map(toPixel),
        3,
      );
    }
  }

  // Trace the first, least, greatest and last value in each pixel column, which looks the same as tracing
  // all.
  #traceSeries(context, chart, values, first, last) {
    let previousLine = NaN;
    for (let index = first; index <= last;) {
      if (Number.isNaN(values[index])) {
        index++;
        continue;
      }
      const [line, x, firstValue] = [samples.line[index], this.#toPixel(samples.x[index]), values[index]];
      const columnEnd = this.#toAxis(x + 1 / devicePixelRatio);
      let [min, max, lastValue] = [firstValue, firstValue, firstValue];
      for (index++; index <= last && samples.x[index] < columnEnd && samples.line[index] === line; index++) {
        if (Number.isNaN(values[index])) continue;
        lastValue = values[index];
        min = Math.min(min, lastValue);
        max = Math.max(max, lastValue);
      }
      if (line !== previousLine) context.moveTo(x - 0.25, chart.toPixelY(firstValue));
      for (const value of min < max ? [firstValue, min, max, lastValue] : [firstValue])
        context.lineTo(x, chart.toPixelY(value));
      previousLine = line;
    }
  }
}
