// The map tiles. None is requested until the user enables them.

const EARTH_RADIUS_METRES = 6378137;
const WORLD_SIZE = 2 * Math.PI * EARTH_RADIUS_METRES; // in Web Mercator metres
const TILE_PIXELS = 256;
const MAX_TILE_ZOOM = 17;
const MAX_CACHED_TILES = 500;
const TILE_OPACITY = 0.65;

class TileLayer {
  #checkbox = getElement("show-tiles");
  #images = new Map();
  #requestDraw;

  constructor(requestDraw) {
    this.#requestDraw = requestDraw;
    this.#checkbox.checked = false; // a browser may restore it from the last visit
    this.#checkbox.addEventListener("change", () => {
      this.#images.clear(); // so that failed tiles are requested again
      getElement("attribution").hidden = !this.#checkbox.checked;
      getElement("tile-error").hidden = true;
      requestDraw();
    });
  }

  draw(context, view) {
    if (!this.#checkbox.checked) return;
    const zoom = clamp(
      Math.round(Math.log2(WORLD_SIZE / TILE_PIXELS / view.metresPerPixel)),
      0,
      MAX_TILE_ZOOM,
    );
    const tileCount = 2 ** zoom;
    const size = WORLD_SIZE / tileCount / view.metresPerPixel;
    const origin = view.toPixel(-WORLD_SIZE / 2, WORLD_SIZE / 2);
    const getLeft = (column) => Math.round(origin.x + column * size);
    const getTop = (row) => Math.round(origin.y + row * size);
    context.globalAlpha = TILE_OPACITY;
    for (
      let row = Math.max(0, Math.floor(-origin.y / size));
      row < tileCount && getTop(row) < view.height;
      row++
    ) {
      for (let column = Math.floor(-origin.x / size); getLeft(column) < view.width; column++) {
        const image = this.#getImage(zoom, ((column % tileCount) + tileCount) % tileCount, row);
        if (!image.complete || !image.naturalWidth) continue;
        const [left, top] = [getLeft(column), getTop(row)];
        context.drawImage(image, left, top, getLeft(column + 1) - left, getTop(row + 1) - top);
      }
    }
    context.globalAlpha = 1;
  }

  #getImage(zoom, column, row) {
    const url = data.tileUrl.replaceAll(
      /\{([zxy])\}/gi,
      (_, name) => ({ z: zoom, x: column, y: row })[name.toLowerCase()],
    );
    if (!this.#images.has(url)) {
      if (this.#images.size >= MAX_CACHED_TILES) this.#images.delete(this.#images.keys().next().value);
      const showError = () => (getElement("tile-error").hidden = !this.#checkbox.checked);
      this.#images.set(
        url,
        createElement("img", { onload: this.#requestDraw, onerror: showError, src: url }),
      );
    }
    return this.#images.get(url);
  }
}
