"""The arguments and options that both commands take."""

from collections.abc import Callable
from typing import Any

import click

from kalmantrack.formats.registry import list_input_formats
from kalmantrack.options import LANE_COUNT, MAX_VALUE, MIN_VALUE, MODEL_DESCRIPTIONS, Options
from kalmantrack.report.style import Style
from kalmantrack.units import UNIT_SYSTEMS

# A path is checked when it is used, so that in a batch a missing file is one failure among many.
PATH = click.Path(readable=False, allow_dash=True)


def _make_number_option(name: str, unit: str, help: str) -> Any:
    def check_range(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
        if value is not None and not MIN_VALUE <= value <= MAX_VALUE:
            raise click.BadParameter(f"{value:g} is not from {MIN_VALUE} to {MAX_VALUE}.")
        return value

    return click.option(name, type=float, metavar=unit, callback=check_range, help=help)


def _require_single(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> str | None:
    """Reject a repeated option. click would keep the last value, though the user may expect both."""
    if len(values) > 1:
        raise click.BadParameter("it can be given only once.")
    return values[0] if values else None


COMMON_PARAMETERS = (
    click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=PATH),
    click.option(
        "--model",
        type=click.Choice(MODEL_DESCRIPTIONS),
        default=Options.model,
        show_default=True,
        help="; ".join(f"{name} {description}" for name, description in MODEL_DESCRIPTIONS.items()) + ".",
    ),
    click.option(
        "--forward-only", is_flag=True, help="Skip the backward pass. Causal only with --model classic."
    ),
    _make_number_option(
        "--gps-noise", "METRES", "Error of a fix. Larger is smoother. Fitted to each track by default."
    ),
    _make_number_option(
        "--acceleration",
        "M_PER_S2",
        "Typical change of velocity in a second. Smaller is smoother. Fitted by default.",
    ),
    click.option("--keep-elevation", is_flag=True, help="Leave the recorded heights as they are."),
    _make_number_option("--interval", "SECONDS", "Smooth a recording without times, as made at this step."),
    click.option(
        "--lane",
        type=click.IntRange(1, LANE_COUNT),
        metavar="N",
        help="Measure any laps of a 400 m running track along this lane, from 1 at the inside.",
    ),
    click.option(
        "--terrain",
        type=PATH,
        multiple=True,
        callback=_require_single,
        help="Correct the heights by a terrain model: an SRTM .hgt or GeoTIFF tile, or a directory of them.",
    ),
    click.option(
        "--reference",
        "references",
        type=PATH,
        multiple=True,
        help="Correct the drift by other recordings or routes: a file, a directory or an export. Repeatable.",
    ),
    click.option(
        "--crop",
        metavar="START..END",
        multiple=True,
        callback=_require_single,
        help="Keep only this span. Each side is a time since the start (0:10:00), "
        "a distance (42.2km, 26.2mi), an ISO time, or empty. "
        "A minus counts from the end (500m..-500m).",
    ),
    click.option(
        "--remove",
        metavar="START..END",
        multiple=True,
        help="Cut this span out, and leave a pause. It has the syntax of --crop. Repeatable.",
    ),
    click.option(
        "--privacy-zone",
        metavar="LAT,LON,RADIUS",
        multiple=True,
        help="Hide every position in a circle, such as 47.3769,8.5417,300m, "
        "and in a secret margin around it. Repeatable.",
    ),
    click.option(
        "--shift-time",
        metavar="SHIFT",
        multiple=True,
        callback=_require_single,
        help="Move every timestamp by +H:MM:SS or -H:MM:SS, or move the start to an ISO date and time.",
    ),
    click.option("--join", is_flag=True, help="Make one activity of all inputs, with pauses between them."),
    click.option(
        "--id",
        "ids",
        metavar="COLUMN",
        multiple=True,
        help="A column that tells a table's tracks apart. Repeatable.",
    ),
    click.option(
        "-j",
        "--jobs",
        "process_count",
        type=click.IntRange(min=1),
        metavar="N",
        help="Files to work on at once. By default, the cores that this process may use.",
    ),
    click.option(
        "--units",
        type=click.Choice(UNIT_SYSTEMS),
        default=Style.units,
        show_default=True,
        help="For summaries and pictures. Data files stay in metres.",
    ),
    click.option("-v", "--verbose", is_flag=True, help="Also show the noise levels and the filter's health."),
    click.option("-q", "--quiet", is_flag=True, help="Print only errors to standard error."),
)


def insert_format_names(command: Callable[..., Any]) -> Callable[..., Any]:
    """Insert the readable formats into a command's help text."""
    command.__doc__ = (command.__doc__ or "").format(
        any_format=list_input_formats("or"), all_formats=list_input_formats("and")
    )
    return command


def add_common_options(command: Callable[..., int]) -> Callable[..., int]:
    for decorator in reversed(COMMON_PARAMETERS):
        command = decorator(command)
    return command
