"""What a job adds for an HTML report: its commands' input, its script's URL and its part of the overview."""

from collections.abc import Mapping

from kalmantrack.batch.manifest import OverviewRecord
from kalmantrack.batch.targets import Target
from kalmantrack.inputs.sources import STDIN, Source
from kalmantrack.pipeline import Result
from kalmantrack.report.commands import Invocation, OptionValue
from kalmantrack.report.outline import build_outline
from kalmantrack.report.page import build_shared_script


def build_invocation(
    source: Source, options: Mapping[str, OptionValue], joined_inputs: tuple[str, ...]
) -> Invocation:
    """`joined_inputs` are the command line's inputs, if it joins them."""
    instruction = "Run it in the folder where you ran kalmantrack."
    if joined_inputs:
        return Invocation(joined_inputs, instruction, {"--join": True, **options})
    if source.member_indices:  # a command line cannot name one member of an archive
        instruction = (
            f"First unpack {source.label} into the folder where you ran kalmantrack, and run it there."
        )
        return Invocation((source.filename,), instruction, options)
    if source.path == STDIN:
        return Invocation((STDIN,), "Give it the same standard input.", options)
    return Invocation((source.path,), instruction, options)


def get_script_url(target: Target) -> str:
    """Return the URL of the shared script, relative to the report `target`."""
    return "../" * target.name.count("/") + build_shared_script().filename


def build_overview_record(source: Source, target: Target, result: Result) -> OverviewRecord:
    outline = build_outline(result.columns, result.samples)
    return OverviewRecord(
        report=target.name, source=source.relative_path, outline=dict(outline) if outline else None
    )
