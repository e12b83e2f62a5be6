"""The `Finding` record, the sentence for each kind, and the verdict over several findings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, NotRequired, TypedDict

from kalmantrack.units import UnitSystem, format_approximate_duration, format_duration

type Verdict = Literal["good", "repaired", "doubtful"]

VERDICTS = ("good", "repaired", "doubtful")  # by increasing severity


class Finding(TypedDict):
    kind: str
    verdict: str
    start: str | None
    end: str | None
    size: float  # in metres; its meaning depends on the kind
    text: str
    elapsed_s: float | None  # from the first timestamp to its start
    duration_s: float | None
    rows: list[int]  # its first and last row, counted from 0
    crop: NotRequired[str]
    remove: NotRequired[str]
    shift_time: NotRequired[str]
    part: NotRequired[str]  # the table track that it is in


class Severity(NamedTuple):
    """Sorts recordings, or groups of findings, from best to worst."""

    rank: int  # the index in `VERDICTS`
    size_m: float


class Template(NamedTuple):
    """The sentences for one kind. In `plural`, {size} is the maximum, and {total} and {duration} are sums."""

    singular: str
    plural: str = ""
    is_vertical: bool = False
    weight: float = 1.0  # of its size in the severity


TEMPLATES = {
    "spike": Template(
        "The position spiked {size} away {at}, and was put back.",
        "{count} spikes of up to {size} were put back.",
    ),
    "jump": Template(
        "The position was up to {size} off for {duration} {at}, and was put back.",
        "{count} jumps of up to {size}, lasting {duration} in all, were put back.",
    ),
    "cold_start": Template(
        "The GPS took {duration} to find itself {at}, and was up to {size} off until then.",
        "The GPS took time to find itself after {count} starts, and was up to {size} off until then.",
    ),
    "frozen": Template(
        "The position froze for {duration} {at}, and the {size} that it missed were filled in.",
        "The position froze {count} times, and the {total} that it missed were filled in.",
    ),
    "wandering": Template(
        "The position wandered {size} during a stop of {duration} {at}, and was held still.",
        "The position wandered {total} during {count} stops, and was held still.",
    ),
    "outage": Template(
        "There are no positions for {duration} {at}, so about {size} of the distance are an estimate.",
        "There are no positions in {count} gaps, so about {total} of the distance are an estimate.",
    ),
    "break": Template(
        "The position leaps {size} {at} and never returns, so both sides were kept.",
        "The position leaps {count} times, by up to {size}, and never returns, so all sides were kept.",
    ),
    "weak_signal": Template(
        "The signal was weak for {duration} {at}, so {size} of the route are a rough guess.",
        "The signal was weak for {duration} in {count} spells, so {total} of the route are a rough guess.",
    ),
    "poor_fit": Template(
        "The positions make little sense for {duration} {at}, so {size} of the route may be wrong.",
        "The positions make little sense in {count} spells, so {total} of the route may be wrong.",
    ),
    "drive": Template(
        "{size} in {duration} {at} look like a drive; {remedy} it.",
        "{count} stretches of {total} look like drives; {remedy} them.",
    ),
    "height_dropout": Template(
        "The height was {size} off for {duration} {at}, and was mended.",
        "The height dropped out {count} times, by up to {size}, and was mended.",
        is_vertical=True,
    ),
    # These describe the whole recording, so they have no plural.
    "jitter": Template("GPS jitter had added {size} to the distance, and was smoothed out."),
    "height_jitter": Template(
        "GPS jitter had added {size} to the ascent, and was smoothed out.", is_vertical=True
    ),
    "out_of_order": Template(
        "Points along {size} of the route are out of order or repeated, and were counted once, in order."
    ),
    "wrong_times": Template(
        "Points along {size} of the route have impossible times, so no speed was taken from them."
    ),
    "week_rollover": Template(
        "The dates along {size} of the route are 1,024 weeks early, after a GPS week rollover. No duration "
        "includes that; --shift-time {shift_time} corrects them."
    ),
    "untimed": Template("{size} of the route have no usable times, and were left as they are.", weight=0.01),
    "damage": Template(
        "The file is damaged or unfinished, so the recording may have gone on after these {size}.",
        weight=0.01,
    ),
    "laps": Template("{size} look like laps of a 400 m track; --lane N measures them along lane N."),
    "lane": Template("{size} of laps were measured along the lane."),
    "terrain": Template("The terrain model covered {size} of the route."),
    "reference": Template("Other recordings or routes covered {size} of the route."),
}


def describe_findings(findings: Sequence[Finding], units: UnitSystem) -> str:
    """Return the sentence for one or more `findings` of the same kind."""
    first = findings[0]
    template = TEMPLATES[first["kind"]]
    format_size = units.format_length if template.is_vertical else units.format_distance
    sizes_m = [finding["size"] for finding in findings]
    if first["elapsed_s"] is None:
        location = f"at point {first['rows'][0] + 1:,}"
    else:
        location = f"at {format_duration(first['elapsed_s'])}"
    if "part" in first:
        location += f" of {first['part']}"
    sentence = template.singular if len(findings) == 1 else template.plural
    return sentence.format(
        count=f"{len(findings):,}",
        size=format_size(max(sizes_m)),
        total=format_size(sum(sizes_m)),
        duration=format_approximate_duration(sum(finding["duration_s"] or 0 for finding in findings)),
        at=location,
        remedy=_describe_remedy(findings),
        shift_time=first.get("shift_time"),
    )


def _describe_remedy(findings: Sequence[Finding]) -> str:
    if "remove" in findings[0]:
        return " ".join(f"--remove {finding['remove']}" for finding in findings) + " keeps the rest without"
    return f"--crop {findings[0].get('crop')} keeps the longest part without"


def group_findings(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Return the findings grouped by kind, with the most severe group first."""
    groups = defaultdict(list)
    for finding in findings:
        groups[finding["kind"]].append(finding)
    return sorted(groups.values(), key=compute_severity, reverse=True)


def compute_severity(findings: Iterable[Finding]) -> Severity:
    """Return the worst verdict's rank, and the weighted total size of the findings that have it."""
    sizes_m = [0.0] * len(VERDICTS)
    worst_rank = 0
    for finding in findings:
        rank = VERDICTS.index(finding["verdict"])
        sizes_m[rank] += finding["size"] * TEMPLATES[finding["kind"]].weight
        worst_rank = max(worst_rank, rank)
    return Severity(worst_rank, sizes_m[worst_rank] if worst_rank else 0.0)
