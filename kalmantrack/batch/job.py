"""The work on one input, from opening it to its report."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any

from kalmantrack import __version__, files, pipeline
from kalmantrack.batch.manifest import ManifestEntry, has_options, is_stale
from kalmantrack.batch.targets import Target
from kalmantrack.editing.edits import NO_EDITS, Edits
from kalmantrack.errors import KalmantrackError, NotATrackError, ReadError
from kalmantrack.estimation.pipeline import NO_AIDING, Aiding
from kalmantrack.formats import registry
from kalmantrack.formats.read import read_track
from kalmantrack.inputs.sources import Source
from kalmantrack.options import Options
from kalmantrack.report.plots import PAGE_FORMAT, PLOT_FORMATS
from kalmantrack.report.style import Style
from kalmantrack.track import Track
lazy from kalmantrack.batch import pages
lazy from kalmantrack.editing.join import join_tracks
lazy from kalmantrack.report.commands import OptionValue

MAX_JOINED_LABELS = 4


class Outcome(StrEnum):
    SMOOTHED = "smoothed"
    SKIPPED = "skipped"
    FAILED = "failed"
    ALREADY_DONE = "already done"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What all the jobs of a run share."""

    options: Options
    ids: tuple[str, ...] = ()
    edits: Edits = NO_EDITS
    zone_digest: str | None = None  # stands for `edits.privacy_zone`, which is never stored
    joined_inputs: tuple[str, ...] = ()  # the command line's inputs, if it joins them
    keep_totals: bool = False
    recompute_totals: bool = False
    style: Style = field(default_factory=Style)
    overwrite: bool = False
    input_ids: frozenset[files.FileId | None] = frozenset()
    aiding: Aiding = NO_AIDING
    has_references: bool = False  # known before they are loaded into `aiding`
    aiding_digest: str = ""
    repeated_options: Mapping[str, OptionValue] = frozendict()  # in a page's commands, besides `options`
    shares_script: bool = False  # the pages load one script from their output directory

    def build_cache_key(self, source: Source, target: Target) -> dict[str, Any]:
        """Return the options that affect this output, as its manifest entry stores them."""
        key = asdict(self.options) | {
            "id": list(self.ids),
            "crop": self.edits.crop,
            "remove": sorted(self.edits.remove),
            "shift_time": self.edits.shift_time,
            "privacy_zones": self.zone_digest,
            "join": bool(self.joined_inputs),
            "title": source.title,
            "sport": source.sport,
            "terrain": self.aiding.terrain is not None,
            "reference": self.has_references,
        }
        if target.format in PLOT_FORMATS:
            return key | asdict(self.style)
        return key | {"keep_totals": self.keep_totals, "recompute_totals": self.recompute_totals}


@dataclass(frozen=True, slots=True)
class Job:
    """An input, with the target for its track and then the one for its plot.

    To join inputs, `joined` has them all, and `source` is the one that names the output.
    """

    source: Source
    targets: tuple[Target, ...] = ()
    joined: tuple[Source, ...] = ()

    @property
    def label(self) -> str:
        labels = [source.label for source in self.joined or [self.source]]
        if len(labels) > MAX_JOINED_LABELS:
            labels[1:] = [f"{len(labels) - 1:,} more"]
        return " + ".join(labels)

    def compute_fingerprint(self) -> str:
        return " ".join(sorted(source.compute_fingerprint() for source in self.joined or [self.source]))


@dataclass(frozen=True)
class Report:
    """The result of a job. The field names are also those of the statistics file."""

    input: str
    outcome: Outcome
    reason: str | None = None
    output: str | None = None
    stats: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def run_job(job: Job, settings: Settings) -> Report:
    """Run `job`. Any error is in the report, so that one file never stops the others."""
    try:
        return find_cached_report(job, settings) or _process_job(job, settings)
    except NotATrackError as error:
        return Report(job.label, Outcome.SKIPPED, str(error))
    except KalmantrackError as error:
        return report_failure(job, str(error))
    except MemoryError:
        return report_failure(job, "out of memory; try fewer --jobs")
    except Exception as error:
        return report_failure(job, f"unexpected {type(error).__name__}: {error}; please report this bug")


def report_failure(job: Job, reason: str) -> Report:
    return Report(job.label, Outcome.FAILED, reason)


def find_cached_report(job: Job, settings: Settings) -> Report | None:
    """Return the stored report if every output of `job` is up to date."""
    if settings.overwrite or not job.targets:
        return None
    entries = []
    for target in job.targets:
        entry = target.manifest.read_entry(target.name) if target.manifest else None
        if entry is None or is_stale(entry, settings.aiding_digest):
            return None
        if not has_options(entry, settings.build_cache_key(job.source, target)):
            return None
        entries.append(entry)
    if {entry["input"] for entry in entries} != {job.compute_fingerprint()}:
        return None
    output = str(job.targets[0].path)
    return Report(job.label, Outcome.ALREADY_DONE, None, output, entries[0]["stats"], entries[0]["notes"])


def _process_job(job: Job, settings: Settings) -> Report:
    source = job.source
    track = _read_joined(job.joined, settings.ids) if job.joined else _read_source(source, settings.ids)
    result = pipeline.smooth_track(track, settings.options, settings.aiding, settings.edits)
    stats = dict(result.stats)
    # Everything is rendered before anything is written, so that an error leaves nothing behind.
    outputs, notes = _render_outputs(job, result, settings)

    has_manifest = any(target.manifest for target in outputs)
    fingerprint = job.compute_fingerprint() if has_manifest else ""
    for target, data in outputs.items():
        entry = ManifestEntry(
            version=__version__,
            surroundings=settings.aiding_digest,
            origin=source.origin,
            input=fingerprint,
            options=settings.build_cache_key(source, target),
            output="",
            stats=stats,
            notes=notes,
        )
        if target.manifest and target.format == PAGE_FORMAT:
            entry["overview"] = pages.build_overview_record(source, target, result)
        target.write(data, entry, settings.overwrite)
    output = next((str(target.path) for target in outputs), None)
    return Report(job.label, Outcome.SMOOTHED, None, output, stats, notes)


def _read_source(source: Source, ids: tuple[str, ...]) -> Track:
    with source.open() as stream:
        track = read_track(stream, source.filename, ids)
    return replace(track, name=source.title or track.name, sport=source.sport or track.sport)


def _read_joined(sources: tuple[Source, ...], ids: tuple[str, ...]) -> Track:
    """Join the activities among `sources`. What a batch would skip is left out, with a warning."""
    tracks, labels, warnings = [], [], []
    for source in sources:
        try:
            tracks.append(_read_source(source, ids))
            labels.append(source.label)
        except NotATrackError as error:
            warnings.append(f"left out {source.label}: {error}")
        except ReadError as error:
            raise ReadError(f"cannot join {source.label}: {error}") from error
    if not tracks:
        raise NotATrackError("none of the inputs has recorded positions; there is nothing to join")
    joined = join_tracks(tracks, labels)
    return replace(joined, warnings=(*joined.warnings, *warnings))


def _render_outputs(
    job: Job, result: pipeline.Result, settings: Settings
) -> tuple[dict[Target, bytes], list[str]]:
    outputs = {}
    notes: list[str] = []
    for target in job.targets:
        if target.format == "same":
            target = _resolve_format(target, registry.resolve_same_format(result.format))
        target.check(settings.input_ids)
        if target.format in PLOT_FORMATS:
            outputs[target] = _render_plot(job.source, target, result, settings)
        else:
            rendering = pipeline.render_track(
                result,
                target.format,
                keep_totals=settings.keep_totals,
                recompute_totals=settings.recompute_totals,
            )
            outputs[target] = rendering.data
            notes += rendering.notes
    return outputs, notes


def _render_plot(source: Source, target: Target, result: pipeline.Result, settings: Settings) -> bytes:
    invocation = pages.build_invocation(source, settings.repeated_options, settings.joined_inputs)
    script_url = pages.get_script_url(target) if settings.shares_script else None
    return pipeline.render_plot(
        result, target.format, source.filename, settings.style, invocation, script_url
    )


def _resolve_format(target: Target, format: str) -> Target:
    """Set the format that the input's content has. A generated name may need that extension appended."""
    name = target.name
    if not target.manifest:
        registry.check_same_format(format, name)
    elif registry.get_format_name(name) != format:
        name = f"{name}.{format}"
    return replace(target, name=name, format=format)
