"""Prepare a run's terrain and references, before any of its files is smoothed."""

import hashlib
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from kalmantrack import files
from kalmantrack.arrays import Vectors
from kalmantrack.batch.job import Job, Settings, find_cached_report
from kalmantrack.batch.request import Request
from kalmantrack.batch.stats_file import is_stats_file
from kalmantrack.batch.workers import map_in_workers
from kalmantrack.errors import KalmantrackError, ReadError
from kalmantrack.estimation.pipeline import Aiding
from kalmantrack.formats.read import read_track
from kalmantrack.formats.registry import find_libraries
from kalmantrack.inputs import references
from kalmantrack.inputs.sources import Source
from kalmantrack.inputs.terrain import Terrain


def find_aiding(request: Request, settings: Settings) -> tuple[Settings, list[Source]]:
    """Return `settings` with the terrain, and the references to load. Raise ReadError for an invalid path."""
    terrain = Terrain(request.terrain) if request.terrain else None
    sources = []
    if request.references:
        sources = references.find_reference_sources(request.references, request.output_directories)
        sources = [source for source in sources if not _is_own_stats_file(source, request)]
    digest = _compute_digest(terrain, sources) if request.output_directory else ""  # only a manifest needs it
    settings = replace(settings, aiding=Aiding(terrain), has_references=bool(sources), aiding_digest=digest)
    return settings, sources


def load_references(
    request: Request, sources: list[Source], jobs: Sequence[Job], settings: Settings, process_count: int
) -> tuple[Settings, tuple[str, ...]]:
    """Return `settings` with the references, if any job needs them, and warnings about those skipped."""
    if not sources or all(job.source.error or find_cached_report(job, settings) for job in jobs):
        return settings, ()
    cells = _find_cells_near(jobs[0].source) if len(jobs) == 1 and not jobs[0].joined else None
    task = partial(references.load_reference, cells=cells)
    libraries = find_libraries(source.filename for source in sources)
    loaded = map_in_workers(task, sources, lambda _, reason: ReadError(reason), process_count, libraries)
    with closing(loaded):
        index, warnings = references.build_reference_index(request.references, sources, loaded)
    return replace(settings, aiding=settings.aiding._replace(references=index)), warnings


def _is_own_stats_file(source: Source, request: Request) -> bool:
    """Return whether `source` is this command's statistics file, which changes with each run."""
    if not request.stats_file:
        return False
    path = Path(source.path)
    return files.get_file_id(path) == files.get_file_id(Path(request.stats_file)) and is_stats_file(path)


def _compute_digest(terrain: Terrain | None, sources: list[Source]) -> str:
    fingerprints = sorted(map(_try_fingerprint, sources))
    if terrain:
        fingerprints += terrain.list_fingerprints()
    if not fingerprints:
        return ""
    return hashlib.sha256("\n".join(fingerprints).encode(errors="replace")).hexdigest()


def _try_fingerprint(source: Source) -> str:
    try:
        return source.compute_fingerprint()
    except KalmantrackError:
        return "unreadable"


def _find_cells_near(source: Source) -> Vectors | None:
    """Return the grid cells around the only input, unless it is invalid or cannot be read twice."""
    if files.get_file_id(Path(source.path)):
        with suppress(KalmantrackError), source.open() as stream:
            return references.find_nearby_cells(read_track(stream, source.filename))
    return None
