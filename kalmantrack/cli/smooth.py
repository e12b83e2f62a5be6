"""`kalmantrack smooth`."""

from typing import Any

import click

from kalmantrack.batch.request import Request
from kalmantrack.cli.common_options import PATH, add_common_options, insert_format_names
from kalmantrack.cli.console import Verbosity
from kalmantrack.editing.edits import Edits
from kalmantrack.formats.registry import OUTPUT_FORMATS
from kalmantrack.options import Options
from kalmantrack.report.style import Style
lazy from kalmantrack.batch.job import Settings
lazy from kalmantrack.cli.execute import execute_request


@click.command()
@click.option(
    "-o",
    "--output",
    required=True,
    type=PATH,
    help="A file, whose extension picks the format; a directory; or - for standard output.",
)
@click.option(
    "--format",
    type=click.Choice([*OUTPUT_FORMATS, "same"], case_sensitive=False),
    help="The format where no extension picks it: gpx by default. same keeps each input's.",
)
@click.option(
    "--stats", type=PATH, help="Write the statistics to a .json file, or a .csv with a row per input."
)
@click.option(
    "--plot",
    type=PATH,
    help="Draw what changed to a .png, .svg, .pdf or .html file. "
    "In a batch, --plot png puts a picture beside each output, and --plot html adds an overview, index.html.",
)
@click.option(
    "--tiles", metavar="URL", default=Style.tiles, help="Where the page gets its map, with {z}, {x} and {y}."
)
@click.option(
    "--keep-totals",
    is_flag=True,
    help="Leave the distances, speeds and climbs that a file stores. "
    "By default, those that followed faults are mended.",
)
@click.option("--recompute-totals", is_flag=True, help="Rewrite them all from the smoothed track.")
@click.option(
    "--overwrite", is_flag=True, help="Replace files in the output directory. Never replaces an input."
)
@add_common_options
@insert_format_names
def smooth(
    inputs: tuple[str, ...],
    output: str,
    format: str | None,
    stats: str | None,
    plot: str | None,
    keep_totals: bool,
    recompute_totals: bool,
    ids: tuple[str, ...],
    crop: str | None,
    remove: tuple[str, ...],
    privacy_zone: tuple[str, ...],
    shift_time: str | None,
    join: bool,
    terrain: str | None,
    references: tuple[str, ...],
    overwrite: bool,
    process_count: int | None,
    quiet: bool,
    verbose: bool,
    units: str,
    tiles: str,
    **smoothing_options: Any,
) -> int:
    """Smooth tracks and write them out.

    An INPUT is a {any_format} file, gzipped or not, a directory, a zip archive, or - for standard
    input. An interrupted batch carries on when it is run again.

    \b
    Examples:
      kalmantrack smooth ride.fit -o out.gpx
      kalmantrack smooth ride.fit -o out.csv --stats stats.json --plot ride.png
      kalmantrack smooth ride.fit -o fixed.fit --crop ..1:30:00
      kalmantrack smooth a.fit b.fit --join -o ride.fit
      kalmantrack smooth activities/ export.zip -o smoothed/ --stats summary.csv
    """
    if keep_totals and recompute_totals:
        raise click.UsageError("--keep-totals and --recompute-totals contradict each other; omit one.")
    request = Request(inputs, terrain=terrain, references=references, joins_inputs=join)
    request = request.add_output(output, format).add_stats(stats).add_plot(plot)
    edits = Edits(shift_time, crop, remove, privacy_zone)
    options = Options(**smoothing_options)
    options.check_aiding(has_terrain=bool(terrain), has_references=bool(references))
    style = Style(units, tiles)
    settings = Settings(
        options=options,
        ids=ids,
        edits=edits,
        keep_totals=keep_totals,
        recompute_totals=recompute_totals,
        style=style,
        overwrite=overwrite,
        repeated_options={
            "--id": ids,
            "--terrain": terrain,
            "--reference": references,
            "--keep-totals": keep_totals,
            "--recompute-totals": recompute_totals,
        },
    )
    return execute_request(request, settings, process_count, Verbosity(quiet, verbose))
