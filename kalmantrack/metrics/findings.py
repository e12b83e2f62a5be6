"""Run the detectors, and turn their detections into the findings that the statistics hold."""

from collections.abc import Sequence

import numpy as np

from kalmantrack.arrays import Timestamps
from kalmantrack.metrics import drives
from kalmantrack.metrics.detectors import (
    GLOBAL_DETECTORS,
    LOCAL_DETECTORS,
    Detection,
    detect_elevation_shift,
    detect_jitter,
)
from kalmantrack.metrics.messages import TEMPLATES, Finding, describe_findings
from kalmantrack.metrics.steps import Estimation
from kalmantrack.track.timestamps import ROLLOVER_S, count_rollovers
from kalmantrack.track.track import PartLabel
from kalmantrack.units import UNIT_SYSTEMS, format_duration


def collect_findings(estimation: Estimation, part_labels: Sequence[PartLabel]) -> list[Finding]:
    """Return the findings in chronological order."""
    track, samples, trajectory = estimation.track, estimation.samples, estimation.trajectory
    local = [detection for detect in LOCAL_DETECTORS for detection in detect(estimation)]
    detections = [*local, *detect_jitter(estimation, local)]
    detections += [detection for detect in GLOBAL_DETECTORS for detection in detect(estimation)]
    detections += list(detect_elevation_shift(estimation, detections))

    found_drives = []
    if not track.ids:
        part_sports = [label.sport for label in part_labels]
        found_drives = drives.find_drives(samples, trajectory.speed_mps, trajectory.elevation_m, part_sports)
    for first, last in found_drives:
        length_m = estimation.steps.distance_m[first + 1 : last + 1].sum()
        detections.append(Detection("drive", first, last, length_m, "doubtful"))
    crop, removals = "", []
    if found_drives:
        crop = drives.suggest_crop(samples, found_drives, track.is_cropped)
        removals = drives.suggest_removals(
            samples, found_drives, estimation.steps.distance_m, track.is_cropped
        )

    detections.sort(key=lambda detection: detection.first)
    findings = _build_findings(estimation, detections)
    for detection, finding in zip(detections, findings, strict=True):
        if detection.kind == "drive":
            finding["crop"] = crop
            if removals:
                finding["remove"] = removals.pop(0)
        if detection.kind == "week_rollover":
            finding["shift_time"] = _suggest_shift(samples.recorded.time)
        if track.ids and TEMPLATES[detection.kind].plural:
            finding["part"] = part_labels[samples.part_index[detection.first]].name or ""
        finding["text"] = describe_findings([finding], UNIT_SYSTEMS["metric"])
    return findings


def _suggest_shift(timestamps: Timestamps) -> str:
    """Return the `--shift-time` that moves the earliest period of `timestamps` to the latest one."""
    period_count = int(np.ptp(count_rollovers(timestamps)))
    return f"+{format_duration(period_count * ROLLOVER_S)}"


def _build_findings(estimation: Estimation, detections: list[Detection]) -> list[Finding]:
    """Return the findings without their text. A table may have thousands, so arrays are converted at once."""
    if not detections:
        return []
    samples = estimation.samples
    bounds = np.array([(detection.first, detection.last) for detection in detections])
    timestamps = np.datetime_as_string(samples.recorded.time[bounds], "s").tolist()
    elapsed_s = samples.elapsed_s[bounds].tolist()
    rows = samples.order.to_rows(bounds).tolist()
    findings = []
    for index, detection in enumerate(detections):
        start, end = (None if text == "NaT" else f"{text}Z" for text in timestamps[index])
        start_s, end_s = elapsed_s[index]
        findings.append(
            Finding(
                kind=detection.kind,
                verdict=detection.verdict,
                start=start,
                end=end,
                size=round(float(detection.size_m), 1),
                text="",
                elapsed_s=round(start_s, 3) if start_s >= 0 else None,
                duration_s=round(end_s - start_s, 3) if end_s >= start_s else None,
                rows=rows[index],
            )
        )
    return findings
