"""The shell commands that a page offers for cutting its recording. `web/commands.js` appends the spans."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from kalmantrack.arrays import drop_nan
from kalmantrack.metrics.messages import Finding
from kalmantrack.options import Options
from kalmantrack.report.plot_data import PlotData
from kalmantrack.track import Track

# Times that step back by no more than this still select one contiguous range of samples, to within it.
MAX_BACKWARD_STEP_S = 5.0
ZONE_PLACEHOLDER = "LAT,LON,RADIUS"
ZONE_INSTRUCTION = f"This page does not know your privacy zones: add each one in place of {ZONE_PLACEHOLDER}."

type OptionValue = str | float | bool | tuple[str, ...] | None
type BoundType = Literal["elapsed", "time", "distance"]


class Command(NamedTuple):
    """A command without a span, quoted for a POSIX shell, and how to run it. `text` may be empty."""

    text: str
    instruction: str


@dataclass(frozen=True)
class Invocation:
    """How to smooth a page's recording again.

    Attributes:
        inputs: The inputs as a command line names them.
        instruction: Where to run the command, and what to do first.
        options: The flags to repeat besides `Options`. The page shows their values to anyone who opens it.
    """

    inputs: tuple[str, ...]
    instruction: str
    options: Mapping[str, OptionValue] = frozendict()

    @classmethod
    def from_track(cls, track: Track) -> Self:
        """Return the invocation for a track that did not come from a command line."""
        names = tuple(path.name if path else "INPUT" for path in track.joined_paths or [track.path])
        options = {"--join": bool(track.joined_paths)}
        if "INPUT" in names:
            return cls(names, "Replace INPUT with the recording's file.", options)
        return cls(names, "Run it in the folder that holds the recording.", options)

    def build_command(self, output: str, smoothing_options: Options, track: Track) -> Command:
        """Return the command that repeats everything that shaped `track`, apart from a crop."""
        if track.edit_arguments is None:
            return Command("", "There are no commands for a track that was edited in several steps.")
        paths = [*map(_escape_leading_dash, self.inputs), "-o", _escape_leading_dash(output)]
        arguments = _list_arguments({**_list_changed_options(smoothing_options), **self.options})
        text = shlex.join(["kalmantrack", "smooth", *paths, *arguments, *track.edit_arguments])
        if not track.hidden_circles:
            return Command(text, self.instruction)
        # The command is refused until the placeholder is replaced, so the zone cannot be forgotten.
        return Command(f"{text} --privacy-zone {ZONE_PLACEHOLDER}", f"{ZONE_INSTRUCTION} {self.instruction}")


def format_finding_options(data: PlotData, findings: Sequence[Finding]) -> str:
    """Return the options that cut out what `findings` of one kind describe, or "" if they suggest none."""
    if "remove" not in findings[0]:
        return f"--crop {findings[0]['crop']}" if "crop" in findings[0] else ""
    options = [f"--remove {finding['remove']}" for finding in findings]
    if data.is_cropped:
        times = data.samples.recorded.time[~np.isnan(data.samples.elapsed_s)]
        options.insert(0, "--crop {}Z..{}Z".format(*np.datetime_as_string([times.min(), times.max()], "ms")))
    return " ".join(options)


def choose_bound_type(data: PlotData) -> BoundType | None:
    """Return the type of bound that selects the same samples in the original input, if there is one.

    Elapsed times and distances count from the start of a cropped result, so only absolute times fit that.
    """
    if len(data.samples.order.track_boundaries) > 2:
        # One span applies to all tracks of a table, so it cannot also repeat a crop of each.
        return "time" if data.axis.is_time and not data.is_cropped else None
    time_s = drop_nan(data.samples.elapsed_s)
    if data.axis.is_time and (np.maximum.accumulate(time_s) - time_s).max() <= MAX_BACKWARD_STEP_S:
        return "time" if data.is_cropped else "elapsed"
    return None if data.is_cropped else "distance"


def _list_changed_options(options: Options) -> dict[str, OptionValue]:
    """Return the `options` that differ from their defaults, by flag."""
    defaults = asdict(Options())
    return {
        f"--{name.replace('_', '-')}": value
        for name, value in asdict(options).items()
        if value != defaults[name]
    }


def _list_arguments(options: Mapping[str, OptionValue]) -> Iterator[str]:
    for flag, value in options.items():
        if value is True:
            yield flag
        elif isinstance(value, tuple):
            for item in value:
                yield from (flag, item)
        elif value:
            yield from (flag, str(value))


def _escape_leading_dash(path: str) -> str:
    return f"./{path}" if path.startswith("-") and path != "-" else path
