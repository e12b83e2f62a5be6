// The overview's controls. The filters and the sort order are kept in the URL's fragment, so that they
// survive a visit to a report.

const PAGE_SIZE = 100; // rows; laying out thousands would take seconds
const MAP_HINT = "Tap or click a track. Zoom with two fingers, or with Ctrl and the wheel.";
const DEFAULT_SORT_ORDER = { column: "date", isDescending: true };

const form = getElement("filters");
const state = { shown: [], sortOrder: DEFAULT_SORT_ORDER, rowLimit: PAGE_SIZE, selected: null };

const map = new MapView({
  draw: (context) => drawOutlines(context, map, state.shown, state.selected),
  tap: handleMapTap,
  getFocus: () => state.selected && measureOutline(map, state.selected),
  reset: resetMap,
});

function fitActivities(group) {
  const bounds = group.map(getOutlineBounds).reduce(mergeBounds, EMPTY_BOUNDS);
  // The projection diverges at the poles, so one stray position there would shrink all other tracks.
  const limit = bounds.north - bounds.south > WORLD_SIZE / 2 ? WORLD_SIZE / 2 : Infinity;
  map.fit({ ...bounds, south: Math.max(bounds.south, -limit), north: Math.min(bounds.north, limit) });
}

function resetMap() {
  selectActivity(null);
  fitActivities(state.shown);
}

// A tap on a dot zooms to the tracks around it, and a tap on a line selects its activity.
function handleMapTap(pixel) {
  const boxes = pickOutlines(map, state.shown, pixel);
  const dots = boxes[0]?.isDot ? boxes.filter((box) => box.isDot) : [];
  if (dots.length) fitActivities(dots.map((box) => box.activity));
  selectActivity(dots.length > 1 ? null : (boxes[0]?.activity ?? null));
}

function selectActivity(activity) {
  state.selected = activity;
  const selection = getElement("selection");
  if (activity) {
    const details = [activity.date, formatDistance(activity.distance, 2), activity.verdict].filter(Boolean);
    selection.replaceChildren(createReportLink(activity), ` · ${details.join(" · ")}`);
  } else {
    selection.replaceChildren(createElement("small", {}, MAP_HINT));
  }
  highlightSelectedRow();
  map.requestDraw();
}

function highlightSelectedRow() {
  [...getElement("activities").tBodies[0].rows].forEach((row, index) => {
    row.classList.toggle("selected", state.shown[index] === state.selected);
  });
}

function showOnMap(activity) {
  selectActivity(activity);
  fitActivities([activity]);
  getElement("map-area").scrollIntoView({ block: "nearest" });
}

function listFilters() {
  return [...new FormData(form)].filter(([, value]) => value !== "");
}

function updateRows() {
  const rows = state.shown.slice(0, state.rowLimit).map((activity) => createActivityRow(activity, showOnMap));
  const remainingCount = state.shown.length - rows.length;
  getElement("activities").tBodies[0].replaceChildren(...rows);
  getElement("show-more").hidden = remainingCount === 0;
  getElement("show-more").textContent = `Show more (${formatNumber(remainingCount)} left)`;
  highlightSelectedRow();
}

function applySortOrder() {
  const { column, isDescending } = state.sortOrder;
  state.shown = sortActivities(state.shown, state.sortOrder);
  state.rowLimit = PAGE_SIZE;
  for (const button of document.querySelectorAll("[data-sort]")) {
    const direction = isDescending ? "descending" : "ascending";
    button.parentElement.ariaSort = button.dataset.sort === column ? direction : null;
  }
  updateRows();
}

function applyFilters() {
  state.shown = filterActivities(listFilters());
  getElement("headline").textContent = describeTotals(state.shown);
  getElement("totals").tBodies[0].replaceChildren(...createTotalsRows(state.shown));
  applySortOrder();
  resetMap();
}

function saveState() {
  const { column, isDescending } = state.sortOrder;
  const parameters = new URLSearchParams([...listFilters(), ["sort", column], ["descending", isDescending]]);
  location.replace(`#${parameters}`);
}

function restoreState() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  for (const name of Object.keys(FILTERS)) form.elements[name].value = parameters.get(name) ?? "";
  if (Object.hasOwn(SORT_ORDERS, parameters.get("sort"))) {
    state.sortOrder = {
      column: parameters.get("sort"),
      isDescending: parameters.get("descending") === "true",
    };
  }
}

function addOptions(name, values) {
  form.elements[name].append(...[...values].map((value) => new Option(value, value)));
}

const listDistinct = (values) => [...new Set(values)].sort(compareText);

addOptions("sport", listDistinct(activities.map((activity) => activity.sport)));
addOptions("verdict", data.verdicts);
addOptions("finding", [NO_FINDINGS, ...listDistinct(activities.flatMap((activity) => activity.findings))]);
addOptions("change", CHANGE_FILTERS.keys());

function handleFilterChange() {
  applyFilters();
  saveState();
}

form.addEventListener("input", handleFilterChange);
form.addEventListener("submit", (event) => event.preventDefault());
getElement("clear-filters").addEventListener("click", () => {
  form.reset();
  handleFilterChange();
});
getElement("activities").tHead.addEventListener("click", ({ target }) => {
  const column = target.dataset.sort;
  if (!column) return;
  const isRepeated = column === state.sortOrder.column;
  state.sortOrder = {
    column,
    isDescending: isRepeated ? !state.sortOrder.isDescending : SORT_ORDERS[column].startsDescending,
  };
  applySortOrder();
  saveState();
});
getElement("show-more").addEventListener("click", () => {
  state.rowLimit *= 2; // so that a few clicks reach the end of a long list
  updateRows();
});

restoreState();
applyFilters();
