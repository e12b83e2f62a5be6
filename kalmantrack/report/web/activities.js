// The overview's activities, and how they are filtered and sorted.

const activities = data.activities;
for (const activity of activities) {
  activity.date = activity.startTime?.slice(0, 10) ?? null;
  activity.change = computeChange(activity.rawDistance, activity.distance);
  activity.searchText = normalizeText(`${activity.title}\n${activity.source}`);
}

const NO_FINDINGS = "none";
const CHANGE_FILTERS = new Map([
  ["under 1%", (change) => Math.abs(change) < 0.01],
  ["1% or more", (change) => Math.abs(change) >= 0.01],
  ["5% or more", (change) => Math.abs(change) >= 0.05],
  ["20% or more", (change) => Math.abs(change) >= 0.2],
  ["shorter by 1% or more", (change) => change <= -0.01],
  ["longer by 1% or more", (change) => change >= 0.01],
]);

// Each takes an activity and the non-empty value of the form field of its name.
const FILTERS = {
  search: (activity, text) => activity.searchText.includes(normalizeText(text.trim())),
  from: (activity, date) => activity.date !== null && activity.date >= date,
  to: (activity, date) => activity.date !== null && activity.date <= date,
  sport: (activity, sport) => activity.sport === sport,
  verdict: (activity, verdict) => activity.verdict === verdict,
  finding: (activity, kind) =>
    kind === NO_FINDINGS ? activity.findings.length === 0 : activity.findings.includes(kind),
  change: (activity, name) => activity.change !== null && CHANGE_FILTERS.get(name)(activity.change),
};

const compareText = new Intl.Collator(undefined, { numeric: true }).compare;
const compareNumbers = (a, b) => a - b;
const compareSeverity = (a, b) =>
  data.verdicts.indexOf(a.verdict) - data.verdicts.indexOf(b.verdict) || a.verdictSize - b.verdictSize;

// `getKey` returns null for an unknown value, which sorts last in either direction.
const SORT_ORDERS = {
  date: {
    getKey: (activity) => activity.startTime,
    compare: (a, b) => (a > b) - (a < b),
    startsDescending: true,
  },
  title: { getKey: (activity) => activity.title, compare: compareText, startsDescending: false },
  sport: { getKey: (activity) => activity.sport, compare: compareText, startsDescending: false },
  verdict: { getKey: (activity) => activity, compare: compareSeverity, startsDescending: true },
  findings: {
    getKey: (activity) => activity.findings.join() || null,
    compare: compareText,
    startsDescending: false,
  },
  distance: { getKey: (activity) => activity.distance, compare: compareNumbers, startsDescending: true },
  change: { getKey: (activity) => activity.change, compare: compareNumbers, startsDescending: false },
};

function normalizeText(text) {
  return text.normalize("NFC").toLowerCase();
}

// Return the relative change, or null if it is undefined.
function computeChange(before, after) {
  return before > 0 && after !== null ? after / before - 1 : null;
}

// Return the activities that pass each of `filters`, which are pairs of a name and a value.
function filterActivities(filters) {
  return activities.filter((activity) => filters.every(([name, value]) => FILTERS[name](activity, value)));
}

function sortActivities(unsorted, { column, isDescending }) {
  const { getKey, compare } = SORT_ORDERS[column];
  const keyed = unsorted.map((activity) => ({ activity, key: getKey(activity) }));
  keyed.sort((a, b) => {
    if (a.key === null || b.key === null) return (a.key === null) - (b.key === null);
    return isDescending ? compare(b.key, a.key) : compare(a.key, b.key);
  });
  return keyed.map(({ activity }) => activity);
}
