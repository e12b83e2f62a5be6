"""The plot formats. matplotlib is an optional extra, and is imported only to draw."""

from importlib.util import find_spec

from kalmantrack.errors import OptionError

PAGE_FORMAT = "html"
PLOT_FORMATS = ("png", "svg", "pdf", PAGE_FORMAT)


def get_plot_format(name: str) -> str:
    """Return the format that a filename, or a bare extension, implies."""
    return name.rpartition(".")[2].lower()


def check_format(format: str) -> None:
    """Raise OptionError unless `format` is a plot format that this installation can draw."""
    if format not in PLOT_FORMATS:
        raise OptionError(f"a plot's name must end in one of .{', .'.join(PLOT_FORMATS)}, not {format!r}")
    if format != PAGE_FORMAT and find_spec("matplotlib") is None:
        raise OptionError(
            f"{format} plots need matplotlib; install the plot extra from your clone: "
            "pip install 'path/to/kalmantrack[plot]'"
        )
