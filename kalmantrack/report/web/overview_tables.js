// The overview's totals, and the rows of its table. Text from the inputs is only ever inserted as text nodes.

const TOTAL_FIELDS = ["rawDistance", "distance", "rawAscent", "ascent", "movingTime"];
const UNKNOWN_YEAR = "No date";

function sumActivities(group) {
  const sumField = (field) => group.reduce((sum, activity) => sum + (activity[field] ?? 0), 0);
  return Object.fromEntries(TOTAL_FIELDS.map((field) => [field, sumField(field)]));
}

function formatChange(change) {
  if (change === null) return "";
  const percent = formatNumber(Math.abs(100 * change), 1);
  if (percent === "0.0") return "0.0%";
  return `${change < 0 ? "−" : "+"}${percent}%`;
}

const formatActivityCount = (count) => `${formatNumber(count)} ${count === 1 ? "activity" : "activities"}`;
const formatDistance = (metres, decimals) =>
  metres === null ? "" : formatQuantity(metres, data.units.distance, decimals);

function describeTotals(shown) {
  const { rawDistance, distance } = sumActivities(shown);
  const count = formatActivityCount(activities.length);
  const change = formatChange(computeChange(rawDistance, distance));
  const fields = [shown.length < activities.length ? `${formatNumber(shown.length)} of ${count}` : count];
  if (change)
    fields.push(
      `${formatDistance(rawDistance, 1)} recorded, ${formatDistance(distance, 1)} smoothed (${change})`,
    );
  for (const verdict of data.verdicts) {
    const verdictCount = shown.filter((activity) => activity.verdict === verdict).length;
    if (verdictCount) fields.push(`${formatNumber(verdictCount)} ${verdict}`);
  }
  return fields.join(" · ");
}

function createComparison(before, after, unit, decimals) {
  const smoothed = createElement("b", {}, formatQuantity(after, unit, decimals));
  return createElement("span", {}, `${formatNumber(before / unit.size, decimals)} → `, smoothed);
}

function createTotalsRow(label, group, className = "") {
  const totals = sumActivities(group);
  const cells = [
    label,
    formatNumber(group.length),
    createComparison(totals.rawDistance, totals.distance, data.units.distance, 1),
    createComparison(totals.rawAscent, totals.ascent, data.units.length, 0),
    `${formatNumber(totals.movingTime / 3600, 1)} h`,
  ];
  return Object.assign(createTableRow("td", cells), { className });
}

// Return a row for the whole of `group`, and one for each of its sports, the most frequent first.
function createGroupRows(label, group) {
  const sports = [...Map.groupBy(group, (activity) => activity.sport)];
  sports.sort(([sportA, a], [sportB, b]) => b.length - a.length || compareText(sportA, sportB));
  return [
    createTotalsRow(label, group, "subtotal"),
    ...sports.map(([sport, members]) => createTotalsRow(sport, members)),
  ];
}

function createTotalsRows(shown) {
  const newestFirst = sortActivities(shown, { column: "date", isDescending: true });
  const years = [...Map.groupBy(newestFirst, (activity) => activity.date?.slice(0, 4) ?? UNKNOWN_YEAR)];
  const rows = years.flatMap(([label, group]) => createGroupRows(label, group));
  return years.length > 1 ? [createTotalsRow("All years", shown, "subtotal"), ...rows] : rows;
}

function createReportLink(activity) {
  return createElement("a", { href: activity.url, title: activity.source, dir: "auto" }, activity.title);
}

function createActivityRow(activity, showOnMap) {
  const cells = {
    date: activity.date ?? "",
    title: createReportLink(activity),
    sport: activity.sport,
    verdict: createElement("span", { className: activity.verdict }, activity.verdict),
    findings: activity.findings.join(", "),
    distance: formatDistance(activity.distance, 2),
    change: formatChange(activity.change),
    actions: activity.outline ? createElement("button", { onclick: () => showOnMap(activity) }, "Map") : "",
  };
  return createElement(
    "tr",
    {},
    ...Object.entries(cells).map(([className, content]) => createElement("td", { className }, content)),
  );
}
