"""The import layering that docs/architecture.md describes, and the libraries that a run loads."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import kalmantrack
from kalmantrack.estimation.models import MODELS
from kalmantrack.options import MODEL_DESCRIPTIONS
from tests.helpers import make_ride_gpx, make_tcx, simulate_ride, write_files

PACKAGE_DIRECTORY = Path(kalmantrack.__file__).parent
UTILITY_MODULES = {"arrays", "compiled", "errors", "files", "options", "units"}
# What each package or top-level module may import, besides itself and the utility modules.
ALLOWED_IMPORTS = {
    **{name: set() for name in UTILITY_MODULES},
    "kalman": set(),
    "track": set(),
    "formats": {"track"},
    "timeline": {"track"},
    "editing": {"track", "timeline", "estimation", "metrics", "formats"},
    "estimation": {"track", "timeline", "kalman"},
    "metrics": {"track", "timeline", "estimation"},
    "report": {"track", "timeline", "metrics"},
    "inputs": {"track", "timeline", "estimation", "formats"},
    "pipeline": {"track", "timeline", "estimation", "metrics", "editing", "formats", "report"},
    "api": {"editing", "track", "timeline", "estimation", "formats", "inputs", "report", "pipeline"},
    "batch": {
        "__version__",
        "track",
        "editing",
        "estimation",
        "metrics",
        "formats",
        "inputs",
        "report",
        "pipeline",
    },
    "cli": {"__version__", "batch", "editing", "formats", "metrics", "report"},
    "__init__": {"api", "inputs", "metrics", "pipeline", "track"},
    "__main__": {"cli"},
}


def list_imports(path):
    """Return the qualified name of everything that the module at `path` imports, lazily or not."""
    names = []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return names


def list_loaded_modules(command_line, expected_status=0):
    """Run a command line in a new process, and return the modules that it had imported by the end."""
    code = f"import sys, kalmantrack.cli as cli; print(cli.run_command({command_line.split()}), *sys.modules)"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    status, *modules = process.stdout.splitlines()[-1].split()
    assert int(status) == expected_status, process.stderr
    return set(modules)


def test_packages_import_only_lower_layers():
    violations = []
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        relative_path = path.relative_to(PACKAGE_DIRECTORY)
        layer = relative_path.parts[0].removesuffix(".py")
        allowed = ALLOWED_IMPORTS[layer] | UTILITY_MODULES | {layer}
        for name in list_imports(path):
            if name.startswith("kalmantrack.") and name.split(".")[1] not in allowed:
                violations.append(f"{relative_path} imports {name}")
    assert violations == []


def test_every_model_option_has_an_implementation():
    assert MODELS.keys() == MODEL_DESCRIPTIONS.keys()


@pytest.mark.parametrize(
    ("command_line", "expected_status"),
    [("--help", 0), ("smooth --help", 0), ("--version", 0), ("smooth a.csv -o b.kml", 2)],
)
def test_help_and_usage_errors_import_no_large_library(command_line, expected_status):
    modules = list_loaded_modules(command_line, expected_status)
    assert "click" in modules
    assert not {"numpy", "pandas", "numba", "lxml"} & modules


@pytest.mark.parametrize(
    "arguments",
    [
        "a.fit -o out.gpx",
        "a.fit -o out.fit --crop 0:00:10..",
        "a.fit -o out.fit --remove 0:00:10..0:00:20 --shift-time +1:00:00",
        "a.fit -o out.csv --stats out.json",
        "a.gpx -o out.gpx",
        "a.tcx -o out.tcx",
    ],
)
def test_fit_gpx_and_tcx_runs_do_not_import_pandas(working_directory, sample_directory, arguments):
    fit = (sample_directory / "ride.fit").read_bytes()
    write_files({"a.fit": fit, "a.gpx": make_ride_gpx(), "a.tcx": make_tcx(simulate_ride())})
    modules = list_loaded_modules(f"smooth {arguments}")
    assert "numpy" in modules
    assert "pandas" not in modules


def test_run_without_edits_does_not_import_them(working_directory, sample_directory):
    write_files({"a.fit": (sample_directory / "ride.fit").read_bytes()})
    modules = list_loaded_modules("smooth a.fit -o out/ --format same")
    syntax_modules = {"kalmantrack.editing.edits", "kalmantrack.editing.span"}
    editing = {
        name for name in modules if re.match(r"kalmantrack.*\.(editing\.|edit$|select|join|kept)", name)
    }
    assert editing == syntax_modules
