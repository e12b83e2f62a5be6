"""The overview of a batch: one self-contained page with totals, a map and a table of all its reports."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from kalmantrack.metrics.messages import VERDICTS, group_findings
from kalmantrack.report import html
from kalmantrack.report.style import REJECTED_COLOR, SMOOTHED_COLOR, Style
from kalmantrack.report.summary import StatsMapping, format_sport

SCRIPTS = ("activities.js", "overview_map.js", "overview_tables.js", "overview.js")
TITLE = "Activities"
UNKNOWN_SPORT = "unknown"
# For the kinds of finding whose own name would not do.
FINDING_LABELS = {"break": "leap", "untimed": "no times", "damage": "damaged file"}


class Activity(NamedTuple):
    report: str  # its path, relative to the overview
    source: str
    stats: StatsMapping
    outline: Mapping[str, Any] | None


def render_overview(activities: Sequence[Activity], style: Style) -> bytes:
    """Return the page. Text from the inputs appears only in its data, which the script inserts as text."""
    body = html.fill_template("overview.html", title=TITLE, map=html.render_map(style))
    data = {
        "activities": list(map(_build_row, activities)),
        "verdicts": VERDICTS,
        "colors": {"track": SMOOTHED_COLOR, "selected": REJECTED_COLOR},
    }
    script_element = f"<script>{html.bundle_scripts(SCRIPTS)}</script>"
    return html.render_document(TITLE, body, "overview.css", script_element, data, style)


def _build_row(activity: Activity) -> dict[str, Any]:
    stats = activity.stats
    kinds = [group[0]["kind"] for group in group_findings(stats["findings"])]
    return {
        "url": quote(os.fsencode(activity.report)),
        "title": stats["name"] or activity.source.rpartition("/")[2],
        "source": activity.source,
        "startTime": stats["start_time"],
        "sport": format_sport(stats).lower() or UNKNOWN_SPORT,
        "verdict": stats["verdict"],
        "verdictSize": stats["verdict_size_m"],
        "findings": [FINDING_LABELS.get(kind, kind.replace("_", " ")) for kind in kinds],
        "rawDistance": stats["raw_distance_m"],
        "distance": stats["smoothed_distance_m"],
        "rawAscent": stats["raw_ascent_m"],
        "ascent": stats["smoothed_ascent_m"],
        "movingTime": stats["moving_time_s"],
        "outline": activity.outline,
    }
