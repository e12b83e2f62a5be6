"""Run a request and report on it."""

import os
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from kalmantrack.batch import aiding, overview_file
from kalmantrack.batch.job import Job, Outcome, Report, Settings, report_failure, run_job
from kalmantrack.batch.manifest import Manifest
from kalmantrack.batch.plan import make_plan
from kalmantrack.batch.request import Request
from kalmantrack.batch.stats_file import open_stats_file
from kalmantrack.batch.targets import STDOUT, write_output
from kalmantrack.batch.workers import map_in_workers
from kalmantrack.cli.console import Verbosity, escape_controls
from kalmantrack.cli.progress import Progress
from kalmantrack.compiled import call_before_compiling
from kalmantrack.errors import WriteError
from kalmantrack.formats import registry
from kalmantrack.report import terminal
from kalmantrack.units import UNIT_SYSTEMS
lazy from kalmantrack.editing.privacy import compute_zone_digest


def execute_request(
    request: Request, settings: Settings, process_count: int | None, verbosity: Verbosity
) -> int:
    """Return the exit status, which is 1 if any file or the overview failed."""
    if settings.edits.privacy_zone:  # this also creates the key, before any worker needs it
        settings = replace(settings, zone_digest=compute_zone_digest(settings.edits.privacy_zone))
    settings, reference_sources = aiding.find_aiding(request, settings)
    plan = make_plan(request, reference_sources)
    joined_inputs = request.inputs if request.joins_inputs else ()
    settings = replace(settings, input_ids=plan.input_ids, joined_inputs=joined_inputs)
    process_count = process_count or os.process_cpu_count() or 1
    is_batch = request.is_batch
    if plan.page_manifest and is_batch:
        overview_file.publish_shared_script(plan.page_manifest)
        settings = replace(settings, shares_script=True)

    with ExitStack() as stack:
        units = UNIT_SYSTEMS[settings.style.units]
        progress = stack.enter_context(Progress(len(plan.jobs), is_batch, verbosity, units))
        stack.enter_context(call_before_compiling(progress.announce_compilation))
        settings, warnings = aiding.load_references(
            request, reference_sources, plan.jobs, settings, process_count
        )
        for warning in warnings:
            progress.print_message(f"warning: {warning}")
        stats_writer = None
        if request.stats_file:
            stats_writer = stack.enter_context(
                open_stats_file(Path(request.stats_file), is_batch, plan.manifest)
            )

        reports = stack.enter_context(closing(_run_jobs(plan.jobs, settings, is_batch, process_count)))
        for report in reports:
            if report.stats and not _print_summary(report, request, progress):
                break
            progress.add(report)
            if stats_writer and (is_batch or report.stats):
                stats_writer.add(report)
        if verbosity.summaries_to_stdout and is_batch and not verbosity.verbose:
            _print_to_stdout(progress.list_worst_first())
        if plan.page_manifest:
            _update_overview(plan.page_manifest, settings, progress)
    return int(progress.has_errors)


def _run_jobs(jobs: list[Job], settings: Settings, is_batch: bool, process_count: int) -> Generator[Report]:
    if is_batch:
        task = partial(run_job, settings=settings)
        libraries = registry.find_libraries(job.source.filename for job in jobs if not job.source.error)
        yield from map_in_workers(task, jobs, report_failure, process_count, libraries)
        return
    for job in jobs:
        report = run_job(job, settings)
        # What a batch would skip is a failure when it is the only input.
        yield replace(report, outcome=Outcome.FAILED) if report.outcome is Outcome.SKIPPED else report


def _update_overview(manifest: Manifest, settings: Settings, progress: Progress) -> None:
    """Write a batch's overview. A single input only updates one that exists."""
    try:
        progress.overview_path = overview_file.publish_overview(
            manifest, settings.style, settings.input_ids, creates_file=progress.is_batch
        )
    except WriteError as error:  # the statistics and the totals are still written
        progress.print_error(str(error))


def _print_summary(report: Report, request: Request, progress: Progress) -> bool:
    """Print the report's full summary, if this run shows one. Return False if standard output was closed."""
    verbosity, is_batch = progress.verbosity, progress.is_batch
    if verbosity.summaries_to_stdout and (verbosity.verbose or not is_batch):
        lines = _format_summary(report, progress)
        return _print_to_stdout([*lines, ""] if is_batch else lines)
    if not is_batch and (request.output_file or request.output_directory):
        for line in _format_summary(report, progress):
            progress.print_message(line)
    return True


def _format_summary(report: Report, progress: Progress) -> list[str]:
    heading = f"{report.input} -> {report.output}" if report.output else report.input
    if report.outcome is Outcome.ALREADY_DONE:
        heading += " (already done)"
    lines = terminal.format_summary(report.stats, progress.units, progress.verbosity.verbose)
    return [heading, *(f"  {line}".rstrip() for line in lines)]


def _print_to_stdout(lines: list[str]) -> bool:
    return write_output(STDOUT, [f"{escape_controls(line)}\n".encode() for line in lines])
