// A zoomable map on a canvas, in Web Mercator metres. Each page supplies what is drawn on it.

const MIN_METRES_PER_PIXEL = 0.005;
const MAX_METRES_PER_PIXEL = 2e5;
const MIN_FITTED_METRES = 40;
const FIT_MARGIN = 1.2;
const CULLING_MARGIN_PIXELS = 10;
const MAX_SCALE_BAR_PIXELS = 120;
const PICK_RADIUS_PIXELS = 30;
const EMPTY_BOUNDS = { west: Infinity, south: Infinity, east: -Infinity, north: -Infinity };

const mergeBounds = (a, b) => ({
  west: Math.min(a.west, b.west),
  south: Math.min(a.south, b.south),
  east: Math.max(a.east, b.east),
  north: Math.max(a.north, b.north),
});

class MapView {
  canvas = getElement("map").querySelector("canvas");
  center = { east: 0, north: 0 };
  metresPerPixel = MAX_METRES_PER_PIXEL;
  width = 0;
  height = 0;
  requestDraw = throttleToFrame(() => this.#draw());
  #fittedBounds = EMPTY_BOUNDS; // refitted on resizing; null once the user has moved the view
  #tiles = new TileLayer(this.requestDraw);
  #handlers;
  #drawingSteps = null;

  // `handlers` has draw(context), tap(pixel), hover(pixel or null), reset(), and getFocus(), which returns
  // the pixel that the zoom buttons centre on, or null. If draw is a generator, it gets one frame for each
  // step.
  constructor(handlers) {
    this.#handlers = handlers;
    addGestureListeners(this.canvas, {
      tap: handlers.tap,
      hover: handlers.hover,
      drag: ({ previous, current }) => this.zoom(previous, current, 1),
      zoom: (from, to, factor) => this.zoom(from, to, factor),
    });
    const zoomToFocus = (factor) => {
      const middle = { x: this.width / 2, y: this.height / 2 };
      const focus = handlers.getFocus();
      this.zoom(focus && this.contains(focus) ? focus : middle, middle, factor);
    };
    getElement("zoom-in").addEventListener("click", () => zoomToFocus(2));
    getElement("zoom-out").addEventListener("click", () => zoomToFocus(0.5));
    getElement("reset-view").addEventListener("click", handlers.reset);
    new ResizeObserver(() => this.fit(this.#fittedBounds)).observe(this.canvas);
  }

  toPixel(east, north) {
    return {
      x: this.width / 2 + (east - this.center.east) / this.metresPerPixel,
      y: this.height / 2 - (north - this.center.north) / this.metresPerPixel,
    };
  }

  toPosition({ x, y }) {
    return {
      east: this.center.east + (x - this.width / 2) * this.metresPerPixel,
      north: this.center.north - (y - this.height / 2) * this.metresPerPixel,
    };
  }

  contains({ x, y }) {
    return x >= 0 && x <= this.width && y >= 0 && y <= this.height;
  }

  // Show all of `bounds`. If it is null or empty, the view stays.
  fit(bounds) {
    this.#drawingSteps = null;
    this.#fittedBounds = bounds;
    this.width = this.canvas.clientWidth || 1;
    this.height = this.canvas.clientHeight || 1;
    if (bounds && bounds.west <= bounds.east) {
      const { west, south, east, north } = bounds;
      const scale = Math.max(
        (east - west) / this.width,
        Math.max(north - south, MIN_FITTED_METRES) / this.height,
      );
      this.center = { east: (west + east) / 2, north: (south + north) / 2 };
      this.metresPerPixel = Math.min(FIT_MARGIN * scale, MAX_METRES_PER_PIXEL);
    }
    this.requestDraw();
  }

  // Magnify by `factor`, and move the position at the pixel `from` to the pixel `to`.
  zoom(from, to, factor) {
    const anchor = this.toPosition(from);
    this.metresPerPixel = clamp(this.metresPerPixel / factor, MIN_METRES_PER_PIXEL, MAX_METRES_PER_PIXEL);
    const target = this.toPosition(to);
    this.center = {
      east: this.center.east + anchor.east - target.east,
      north: clamp(this.center.north + anchor.north - target.north, -WORLD_SIZE * 2, WORLD_SIZE * 2),
    };
    this.fit(null);
  }

  // Add the points `first` to `last` of `path` to the current canvas path. Only points with equal `line`
  // values are connected, and NaN is skipped. Steps that are off screen or under `tolerance` pixels are left
  // out, so that the cost of stroking does not grow with the length of the track.
  tracePath(context, { east, north, line }, first = 0, last = east.length - 1, tolerance = 0.5) {
    const origin = this.toPixel(0, 0);
    const scale = 1 / this.metresPerPixel;
    const [min, maxX, maxY] = [
      -CULLING_MARGIN_PIXELS,
      this.width + CULLING_MARGIN_PIXELS,
      this.height + CULLING_MARGIN_PIXELS,
    ];
    let [previousX, previousY, previousLine, previousOutcode, isConnected] = [0, 0, NaN, 0, false];
    for (let index = first; index <= last; index++) {
      const x = origin.x + east[index] * scale;
      const y = origin.y - north[index] * scale;
      if (Number.isNaN(x)) continue;
      const outcode = (x < min) | ((x > maxX) << 1) | ((y < min) << 2) | ((y > maxY) << 3);
      if (line[index] !== previousLine) {
        isConnected = outcode === 0;
        if (isConnected) {
          context.moveTo(x - 0.25, y); // an isolated point is drawn as a dot
          context.lineTo(x, y);
        }
      } else if (outcode & previousOutcode) {
        isConnected = false;
      } else if (Math.abs(x - previousX) + Math.abs(y - previousY) >= tolerance || index === last) {
        if (!isConnected) context.moveTo(previousX, previousY);
        context.lineTo(x, y);
        isConnected = true;
      } else {
        continue;
      }
      previousX = x;
      previousY = y;
      previousLine = line[index];
      previousOutcode = outcode;
    }
  }

  #draw() {
    const context = resetCanvas(this.canvas);
    this.#tiles.draw(context, this);
    this.#drawingSteps = this.#handlers.draw(context);
    this.#continueDrawing(this.#drawingSteps);
    this.#updateScaleBar();
  }

  #continueDrawing(steps) {
    if (steps !== this.#drawingSteps) return; // the view has changed since
    const isDone = steps?.next().done ?? true;
    this.canvas.ariaBusy = String(!isDone);
    if (!isDone) requestAnimationFrame(() => this.#continueDrawing(steps));
  }

  #updateScaleBar() {
    const groundMetresPerPixel = this.metresPerPixel / Math.cosh(this.center.north / EARTH_RADIUS_METRES);
    const maxMetres = groundMetresPerPixel * Math.min(this.width / 3, MAX_SCALE_BAR_PIXELS);
    const unit = maxMetres >= data.units.distance.size ? data.units.distance : data.units.length;
    const length = findRoundNumber(maxMetres / unit.size);
    const scaleBar = getElement("scale-bar");
    // No one scale holds across a continent.
    scaleBar.hidden = this.metresPerPixel * this.height > WORLD_SIZE / 8;
    scaleBar.textContent = `${formatRoundNumber(length)} ${unit.name}`;
    scaleBar.style.width = `${(length * unit.size) / groundMetresPerPixel}px`;
  }
}
