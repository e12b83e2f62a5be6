"""The report of one recording: a page that makes no request until the map is switched on.

The summary is plain HTML. The scripts in `web/` draw the map and the charts from `page_data`.
"""

import zlib
from functools import cache
from html import escape
from typing import NamedTuple

from kalmantrack.metrics.messages import Finding, compute_severity, describe_findings, group_findings
from kalmantrack.metrics.stops import Stop
from kalmantrack.report import html, style, summary
from kalmantrack.report.commands import ZONE_INSTRUCTION, Command, choose_bound_type, format_finding_options
from kalmantrack.report.page_data import build_script_data, locate_finding
from kalmantrack.report.plot_data import Chart, PlotData, SampleRange, format_title
from kalmantrack.units import format_count, format_duration

MAX_LISTED_FINDINGS = 30  # of one kind; the most severe are listed
MAX_EXPANDED_STOPS = 20  # a longer list starts collapsed
SCRIPTS = ("samples.js", "charts.js", "track_map.js", "readout.js", "commands.js", "report.js")


class SharedScript(NamedTuple):
    filename: str
    content: bytes


class LegendEntry(NamedTuple):
    layer: str
    label: str
    color: str
    symbol: str


@cache
def build_shared_script() -> SharedScript:
    """Return the reports' script, named after its content so that earlier reports keep their own."""
    content = html.bundle_scripts(SCRIPTS).encode()
    return SharedScript(f"kalmantrack-{zlib.crc32(content):08x}.js", content)


def render_page(data: PlotData, page_style: style.Style, command: Command, script_url: str | None) -> bytes:
    """Return the page. It loads its script from `script_url`, or else contains it."""
    stats, units = data.stats, data.units
    title = format_title(stats["name"], data.filename)
    tables = summary.build_comparison_table(stats, units), summary.build_parts_table(stats, units)
    details = summary.build_details(stats, units)
    script_element = f"<script>{build_shared_script().content.decode()}</script>"
    requirement = "JavaScript"
    if script_url:
        script_element = f'<script src="{escape(script_url)}"></script>'
        requirement = f"JavaScript, and the file {escape(script_url)} that was written with this page"
    body = html.fill_template(
        "report.html",
        title=escape(title),
        activity=escape(summary.describe_activity({**stats, "name": None})),
        crop_notice=f"<p>Cropped. {data.axis.label}.</p>" if data.is_cropped else "",
        verdict=stats["verdict"],
        headline=summary.HEADLINES[stats["verdict"]],
        findings="".join(
            _render_finding_group(data, group, command) for group in group_findings(stats["findings"])
        ),
        warnings="".join(f"<li>Warning: {escape(warning)}</li>" for warning in stats["warnings"]),
        tables="".join(_render_table(table) for table in tables if table),
        details="".join(f"<dt>{label}</dt><dd>{text}</dd>" for label, text in details.items()),
        requirement=requirement,
        legend="".join(map(_render_legend_entry, _list_legend_entries(data))),
        map=html.render_map(page_style),
        charts="".join(map(_render_chart, data.charts)),
        axis_label=data.axis.label,
        command_note=escape(_describe_commands(data, command)),
        stops=_render_stops(data),
    )
    script_data = build_script_data(data) | {"command": command.text}
    if not command.text:
        script_data["boundType"] = None
    return html.render_document(title, body, "report.css", script_element, script_data, page_style)


def _describe_commands(data: PlotData, command: Command) -> str:
    is_table = len(data.samples.order.track_boundaries) > 2
    if not command.text:
        return command.instruction
    if choose_bound_type(data) is None:
        if data.is_cropped:
            return "To get commands, plot this recording without --crop and --remove."
        return "There are no commands for a table of tracks without times."
    if is_table:
        return f"{command.instruction} It cuts every track of the table at these times."
    return command.instruction


def _render_finding_group(data: PlotData, findings: list[Finding], command: Command) -> str:
    by_severity = sorted(findings, key=lambda finding: compute_severity([finding]), reverse=True)
    content = _render_finding_button(data, by_severity[0], findings)
    if command.text and (options := format_finding_options(data, findings)):
        content += (
            f'<div class="command"><code>{escape(f"{command.text} {options}")}</code>'
            '<button class="copy">Copy</button></div>'
        )
        if ZONE_INSTRUCTION in command.instruction:
            content += f"<small>{ZONE_INSTRUCTION}</small>"
    if len(findings) > 1:
        listed = by_severity[:MAX_LISTED_FINDINGS] if len(findings) > MAX_LISTED_FINDINGS else findings
        items = "".join(f"<li>{_render_finding_button(data, finding, [finding])}</li>" for finding in listed)
        caption = "Each of them" if len(listed) == len(findings) else f"The {len(listed)} largest"
        content += f"<details><summary>{caption}</summary><ul>{items}</ul></details>"
    return f"<li>{content}</li>"


def _render_finding_button(data: PlotData, target: Finding, described: list[Finding]) -> str:
    span, worst_sample = locate_finding(data, target)
    return _render_range_button(describe_findings(described, data.units), span, worst_sample)


def _render_range_button(text: str, span: SampleRange, pin: int) -> str:
    attributes = f'data-first="{span.first}" data-last="{span.last}" data-pin="{pin}"'
    return f'<button class="link" {attributes}>{escape(text)}</button>'


def _render_stops(data: PlotData) -> str:
    stops = data.stats["stop_list"]
    if not stops:
        return ""
    part_header = "<th>Track" if "part" in stops[0] else ""
    rows = "".join(map(_render_stop, stops, data.stops, strict=True))
    return (
        f'<details id="stops"{" open" if len(stops) <= MAX_EXPANDED_STOPS else ""}>'
        f"<summary>{format_count(len(stops), 'stop')}</summary><table>"
        f"<thead><tr><th>At<th>Time (UTC)<th>Duration<th>Position{part_header}<tbody>{rows}</table></details>"
    )


def _render_stop(stop: Stop, span: SampleRange) -> str:
    cells = [
        _render_range_button(format_duration(max(stop["elapsed_s"] or 0, 0)), span, span.first),
        stop["start"].partition("T")[2].removesuffix("Z"),
        format_duration(stop["duration_s"] or 0),
        "-" if stop["lat"] is None else f"{stop['lat']:.5f}, {stop['lon']:.5f}",
    ]
    if "part" in stop:
        cells.append(escape(stop["part"]))
    return "<tr><td>" + "<td>".join(cells)


def _render_table(table: summary.Table) -> str:
    header, *body = ([escape(cell) for cell in row] for row in table)
    rows = ["".join(f"<th>{cell}" for cell in header)]
    rows += [f'<th scope="row">{label}' + "".join(f"<td>{cell}" for cell in cells) for label, *cells in body]
    return f"<table><tr>{'<tr>'.join(rows)}</table>"


def _list_legend_entries(data: PlotData) -> list[LegendEntry]:
    entries = [LegendEntry("recorded", "recorded", style.RAW_COLOR, "━")]
    for index, layer in enumerate(data.layers):
        entries.append(LegendEntry(f"smoothed{index}", layer.label, layer.color, "━"))
    if len(data.reference_lines):
        entries.append(LegendEntry("references", "references", style.REFERENCE_COLOR, "━"))
    if data.outages:
        entries.append(LegendEntry("outages", "no positions", style.OUTAGE_COLOR, "╍"))
    if len(data.rejected_samples):
        entries.append(LegendEntry("rejected", "rejected", style.REJECTED_COLOR, "✕"))
    if len(data.stop_samples):
        entries.append(LegendEntry("stops", "stop", style.MARKER_COLOR, "□"))
    return [*entries, LegendEntry("endpoints", "start, ▼ finish", style.MARKER_COLOR, "▲")]


def _render_legend_entry(entry: LegendEntry) -> str:
    return (
        f'<label><input type="checkbox" data-layer="{entry.layer}" autocomplete="off" checked>'
        f'<span style="color:{entry.color}">{entry.symbol}</span> {escape(entry.label)}</label>'
    )


def _render_chart(chart: Chart) -> str:
    keys = " ".join(
        f'<span style="color:{series.color}">━</span> {series.label}'
        for series in (chart.secondary, chart.primary)
    )
    return (
        f'<h3>{chart.label} <small>{keys}</small></h3><div class="panel chart">'
        f'<canvas role="img" aria-label="{chart.label}"></canvas><div class="cursor" hidden></div></div>'
    )
