"""What the paths on a command line mean. This module needs no numpy, so a usage error is reported at once."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from kalmantrack import files
from kalmantrack.errors import OptionError, ReadError
from kalmantrack.formats import registry
from kalmantrack.report import plots

DEFAULT_FORMAT = "gpx"
DEFAULT_PLOT_FORMAT = "png"


@dataclass(frozen=True)
class Request:
    """The inputs, and a file or a directory for each kind of output."""

    inputs: tuple[str, ...]
    format: str = DEFAULT_FORMAT
    output_file: str | None = None
    output_directory: str | None = None
    plot_format: str = ""
    plot_file: str | None = None
    plot_directory: str | None = None
    stats_file: str | None = None
    terrain: str | None = None
    references: tuple[str, ...] = ()
    joins_inputs: bool = False

    def __post_init__(self) -> None:
        if "" in (*self.inputs, self.output_file, self.stats_file, self.terrain, *self.references):
            raise OptionError("a path is empty; check the variables in the command")
        if "-" in self.inputs and (self.is_batch or self.output_directory):
            raise OptionError("standard input has no name to use in a directory; give it alone, with -o FILE")
        if "-" in self.inputs and self.joins_inputs:
            raise OptionError("--join cannot read standard input; save it to a file first")
        if len({Path(name).resolve() for name in self.named_files}) < len(self.named_files):
            raise OptionError("-o, --stats and --plot must name different files")

    @property
    def named_files(self) -> list[str]:
        return [name for name in (self.output_file, self.plot_file, self.stats_file) if name]

    @property
    def output_directories(self) -> list[Path]:
        return [Path(name) for name in (self.output_directory, self.plot_directory) if name]

    @property
    def is_batch(self) -> bool:
        if self.joins_inputs:
            return False
        return len(self.inputs) > 1 or files.is_zip(self.inputs[0]) or files.is_directory(self.inputs[0])

    def add_output(self, output: str, format: str | None) -> Self:
        """Return the request with the values of `-o` and `--format`."""
        implied_format = registry.get_format_name(output)
        if implied_format not in registry.OUTPUT_FORMATS:
            implied_format = None
        if _is_directory_name(output):
            return replace(self, output_directory=output, format=format or DEFAULT_FORMAT)
        if self.is_batch:
            is_file = implied_format or files.is_zip(output) or files.get_file_id(Path(output))
            if is_file or _is_stream(output) or not output:
                raise OptionError(
                    f"a directory, an archive or several inputs need a directory for -o, not {output!r}"
                )
            return replace(self, output_directory=output, format=format or DEFAULT_FORMAT)
        if implied_format and format not in (None, "same", implied_format):
            raise OptionError(f"--format {format} contradicts the extension of {output}; omit one")
        if not (implied_format or format or _is_stream(output)):
            self._check_input_exists()
            extensions = ", .".join(registry.OUTPUT_FORMATS)
            raise OptionError(
                f"cannot infer a format from {output!r}; end it in .{extensions}, or in / for a directory"
            )
        return replace(self, output_file=output, format=format or implied_format or DEFAULT_FORMAT)

    def add_stats(self, path: str | None) -> Self:
        """Return the request with the value of `--stats`."""
        if path and not _is_stream(path) and not path.lower().endswith((".json", ".csv")):
            raise OptionError(f"--stats needs a name that ends in .json or .csv, not {path!r}")
        return replace(self, stats_file=path)

    def add_plot(self, plot: str | None) -> Self:
        """Return the request with the value of `--plot`: a file, a bare format, or a directory."""
        if plot is None:
            return self
        if _is_directory_name(plot) and self.output_directory:
            plots.check_format(DEFAULT_PLOT_FORMAT)
            return replace(self, plot_format=DEFAULT_PLOT_FORMAT, plot_directory=plot)
        format = plots.get_plot_format(plot)
        plots.check_format(format)
        is_bare_format = plot.lower() in (format, f".{format}")
        if self.is_batch or (is_bare_format and self.output_directory):
            return replace(
                self, plot_format=format, plot_directory=os.path.split(plot)[0] or self.output_directory
            )
        if is_bare_format:
            if not self.output_file or _is_stream(self.output_file):
                raise OptionError(f"--plot needs a file name here, such as ride.{format}")
            plot = str(Path(self.output_file).with_name(f"{registry.get_stem(self.output_file)}.{format}"))
        return replace(self, plot_format=format, plot_file=plot)

    def _check_input_exists(self) -> None:
        """Report a mistyped input directory as such, rather than as a problem with `-o`."""
        path = self.inputs[0]
        if path != "-" and not registry.get_format_name(path) and not os.path.lexists(path):
            raise ReadError(f"{path}: no such file or directory; check the path")


def _is_directory_name(path: str) -> bool:
    return path.endswith(("/", os.sep)) or (path != "-" and files.is_directory(path))


def _is_stream(path: str) -> bool:
    return path == "-" or files.is_stream(Path(path))
