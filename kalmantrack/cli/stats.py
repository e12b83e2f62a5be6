"""`kalmantrack stats`."""

from typing import Any

import click

from kalmantrack.batch.request import Request
from kalmantrack.cli.common_options import add_common_options
from kalmantrack.cli.console import Verbosity
from kalmantrack.editing.edits import Edits
from kalmantrack.options import Options
from kalmantrack.report.style import Style
lazy from kalmantrack.batch.job import Settings
lazy from kalmantrack.cli.execute import execute_request


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON: an object for one file, a list for more.")
@add_common_options
def stats(
    inputs: tuple[str, ...],
    as_json: bool,
    ids: tuple[str, ...],
    crop: str | None,
    remove: tuple[str, ...],
    privacy_zone: tuple[str, ...],
    shift_time: str | None,
    join: bool,
    terrain: str | None,
    references: tuple[str, ...],
    process_count: int | None,
    quiet: bool,
    verbose: bool,
    units: str,
    **smoothing_options: Any,
) -> int:
    """Show what smoothing would change, and write no track. Many files get a line each, worst first.

    \b
    Examples:
      kalmantrack stats ride.fit
      kalmantrack stats activities/ --json > stats.json
    """
    request = Request(
        inputs, stats_file="-" if as_json else None, terrain=terrain, references=references, joins_inputs=join
    )
    edits = Edits(shift_time, crop, remove, privacy_zone)
    options = Options(**smoothing_options)
    options.check_aiding(has_terrain=bool(terrain), has_references=bool(references))
    settings = Settings(options=options, ids=ids, edits=edits, style=Style(units))
    verbosity = Verbosity(quiet, verbose, summaries_to_stdout=not as_json)
    return execute_request(request, settings, process_count, verbosity)
