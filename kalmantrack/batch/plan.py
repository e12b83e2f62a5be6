"""Turn a request into jobs, and refuse it before any work starts if it would destroy something."""

from dataclasses import dataclass
from pathlib import Path

from kalmantrack import files
from kalmantrack.batch import overview_file, stats_file
from kalmantrack.batch.job import Job
from kalmantrack.batch.manifest import Manifest, normalize_filename
from kalmantrack.batch.naming import assign_output_names
from kalmantrack.batch.request import Request
from kalmantrack.batch.targets import Target
from kalmantrack.errors import NotATrackError, ReadError
from kalmantrack.inputs.sources import STDIN, Source, find_sources
from kalmantrack.report.plots import PAGE_FORMAT


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    input_ids: frozenset[files.FileId | None]  # of the inputs and the references
    manifest: Manifest | None  # of the output directory
    page_manifest: Manifest | None  # of the directory for HTML reports


def make_plan(request: Request, reference_sources: list[Source]) -> Plan:
    """Raise WriteError if a named output is an input or a reference, or cannot be written."""
    manifest = Manifest(Path(request.output_directory)) if request.output_directory else None
    plot_manifest = Manifest(Path(request.plot_directory)) if request.plot_directory else None
    manifests = [candidate for candidate in (manifest, plot_manifest) if candidate]
    named_inputs = set(request.inputs)
    sources = [
        source
        for source in find_sources(request.inputs, request.output_directories)
        if source.path in named_inputs or not _is_previous_output(source, manifests, request.stats_file)
    ]
    input_paths = {source.path for source in sources + reference_sources}
    input_ids = frozenset(files.get_file_id(0 if path == STDIN else Path(path)) for path in input_paths)

    for output_manifest in manifests:
        output_manifest.create()
    for name in request.named_files:
        Target(name, "").check(input_ids)
    if request.stats_file:
        stats_file.check_not_recording(Path(request.stats_file))

    joined: tuple[Source, ...] = ()
    if request.joins_inputs:
        joined = _list_joined_sources(sources)
        sources = [joined[0]]
    output_names = {}
    if manifest:
        reserved_names = [_get_relative_name(manifest, name) for name in request.named_files]
        readable = [source for source in sources if not source.error]
        output_names = assign_output_names(readable, request.format, manifest, reserved_names)
    jobs = [
        Job(source, _list_targets(request, output_names.get(source), manifest, plot_manifest), joined)
        for source in sources
    ]
    return Plan(jobs, input_ids, manifest, plot_manifest if request.plot_format == PAGE_FORMAT else None)


def _list_joined_sources(sources: list[Source]) -> tuple[Source, ...]:
    """Return those that may be recordings, in an order that does not depend on the command line's."""
    candidates = [source for source in sources if not isinstance(source.error, NotATrackError)]
    if not candidates:
        raise ReadError("there are no files to join, apart from any earlier outputs; check the path")
    return tuple(sorted(candidates, key=lambda source: (source.relative_path, source.label)))


def _list_targets(
    request: Request, output_name: str | None, manifest: Manifest | None, plot_manifest: Manifest | None
) -> tuple[Target, ...]:
    targets = []
    if request.output_file:
        targets.append(Target(request.output_file, request.format))
    elif output_name:
        targets.append(Target(output_name, request.format, manifest))
        if plot_manifest:
            targets.append(Target(_build_plot_name(request, output_name), request.plot_format, plot_manifest))
    if request.plot_file:
        targets.append(Target(request.plot_file, request.plot_format))
    return tuple(targets)


def _build_plot_name(request: Request, output_name: str) -> str:
    """Return a.html for a.gpx, or a.gpx.html where the shorter name may be another's or the overview's."""
    name = f"{output_name.rpartition('.')[0]}.{request.plot_format}"
    if request.format == "same" or normalize_filename(name) in overview_file.OVERVIEW_NAMES:
        return f"{output_name}.{request.plot_format}"
    return name


def _is_previous_output(source: Source, manifests: list[Manifest], stats_path: str | None) -> bool:
    """Return whether an earlier run of the same command left `source` among the inputs."""
    if source.member_indices:
        return False
    path = Path(source.path)
    if stats_path and path.name == Path(stats_path).name and path.resolve() == Path(stats_path).resolve():
        return stats_file.is_stats_file(path)
    name = source.relative_path
    return any(
        (manifest.read_entry(name) or overview_file.is_generated(manifest.directory / name))
        and _get_relative_name(manifest, source.path) == name
        for manifest in manifests
    )


def _get_relative_name(manifest: Manifest, path: str) -> str:
    """Return `path` relative to the output directory, or absolute if it lies outside."""
    directory, resolved = manifest.directory.resolve(), Path(path).resolve()
    return (resolved.relative_to(directory) if resolved.is_relative_to(directory) else resolved).as_posix()
