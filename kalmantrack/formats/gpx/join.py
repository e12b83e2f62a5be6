"""Join GPX documents. The first keeps its metadata, and gains the others' points, waypoints and routes."""

from collections.abc import Sequence

import numpy as np
from lxml import etree

from kalmantrack.formats.gpx.document import (
    STATISTICS_LAYOUT,
    GpxDocument,
    count_points_by_track,
    find_statistics,
    update_bounds,
)
from kalmantrack.formats.xml.editor import Editor
from kalmantrack.formats.xml.elements import read_summary, store_summary
from kalmantrack.formats.xml.join import copy_element, format_declarations, has_one_sport, open_editors
from kalmantrack.formats.xml.parse import Element, local_name
from kalmantrack.formats.xml.points import Points
from kalmantrack.track.selection import JoinedPart
from kalmantrack.track.totals import ADDITIVE_METRICS, Metric, Summary


def join_gpx(documents: Sequence[GpxDocument], parts: Sequence[JoinedPart]) -> bytes | None:
    """Return None if the documents have different versions of GPX, whose elements do not mix."""
    editors = open_editors(documents, parts)
    if len({etree.QName(editor.root).namespace for editor in editors}) > 1:
        return None
    target, root = editors[0], editors[0].root
    tracks = [list(count_points_by_track(editor.points)) for editor in editors]
    if any(
        element.getparent() is not editor.root for editor, [element, *_] in zip(editors, tracks, strict=True)
    ):
        return None
    for name in ("wpt", "rte"):  # the schema orders them so, before the tracks
        successor = next(root.iterchildren("{*}trk", "{*}rte" if name == "wpt" else "{*}trk"), tracks[0][0])
        copied = {"".join(target.read_element(element)) for element in root.iterfind("{*}" + name)}
        for source in editors[1:]:
            for element in source.root.iterfind("{*}" + name):
                if (xml := "".join(source.read_element(element))) not in copied:
                    target.insert_before(successor, copy_element(source, element, root))
                    copied.add(xml)

    if has_one_sport(parts) and all(len(elements) == 1 for elements in tracks):
        _merge_statistics(editors, parts)
        _append_segments(editors, parts)
    else:
        for source, elements in zip(editors[1:], tracks[1:], strict=True):
            for element in elements:
                target.insert_after(tracks[0][-1], copy_element(source, element, root))
    joined = Editor(Points(target.serialize(), documents[0].layout))
    update_bounds(joined)
    return joined.serialize()


def _append_segments(editors: Sequence[Editor], parts: Sequence[JoinedPart]) -> None:
    """Continue the first document's last segment, and start another wherever there is a pause."""
    target = editors[0]
    previous = last_segment = target.points.parents[-1][0]
    _, _, end_tag = target.read_element(last_segment)
    name = end_tag.strip("</> \t\r\n")
    xml = ""
    for source, part in zip(editors[1:], parts[1:], strict=True):
        for index, (segment, _) in enumerate(source.points.parents):
            declarations = format_declarations(segment, _get_parent(last_segment))
            is_continued = (
                part.is_continuation and index == 0 and not declarations and _has_only_points(previous)
            )
            if not is_continued:
                xml += f"{end_tag}\n<{name}{declarations}>"
            xml += source.read_element(segment)[1]
            previous = segment
    target.append_content(last_segment, xml)


def _merge_statistics(editors: Sequence[Editor], parts: Sequence[JoinedPart]) -> None:
    """Combine Garmin's statistics in the first document's. Delete those that not all documents have."""
    found = [[element for element, _ in find_statistics(editor.points)] for editor in editors]
    if not found[0]:
        return
    summaries = [read_summary(elements[0], STATISTICS_LAYOUT) if elements else {} for elements in found]
    merged: Summary = {}
    for metric in set.intersection(*map(set, summaries)):
        values = [summary[metric] for summary in summaries]
        if metric in ADDITIVE_METRICS:
            merged[metric] = sum(values)
        elif metric in (Metric.MAX_SPEED, Metric.MAX_ELEVATION):
            merged[metric] = max(values)
        elif metric is Metric.MIN_ELEVATION:
            merged[metric] = min(values)
    merged[Metric.ELAPSED_TIME] = float((parts[-1].end - parts[0].start) / np.timedelta64(1, "s"))
    if Metric.DISTANCE in merged and merged.get(Metric.MOVING_TIME):
        merged[Metric.MEAN_SPEED] = merged[Metric.DISTANCE] / merged[Metric.MOVING_TIME]
    updated = store_summary(editors[0], found[0][0], STATISTICS_LAYOUT, merged)
    editors[0].delete_elements(child for child in found[0][0] if child not in updated)


def _has_only_points(segment: Element) -> bool:
    return all(local_name(child.tag) == "trkpt" for child in segment)


def _get_parent(element: Element) -> Element:
    return next(element.iterancestors(), element)
