"""Settings and fixtures for every test."""

import gc
from pathlib import Path

import click
import pytest
from hypothesis import settings

from kalmantrack.cli import run_command
from tests.expected_failures import EXPECTED_FAILURES
from tests.helpers import CommandResult

PROJECT_ROOT = Path(__file__).resolve().parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        case_id = item.callspec.id if hasattr(item, "callspec") else None
        if case_id in EXPECTED_FAILURES.get(item.originalname, ()):
            reason = "the shipped weights miss this bound"
            item.add_marker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))


@pytest.fixture(autouse=True)
def unfreeze_objects():
    """Undo the `gc.freeze` of a batch run, which hides objects from Hypothesis's reference checks."""
    yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def sample_directory():
    """Return the directory of the simulated recordings that ship with the project."""
    return PROJECT_ROOT / "sample_data"


@pytest.fixture(scope="session")
def corpus_directory():
    """Return the directory of real recordings, which is outside the project because of their licences."""
    directory = PROJECT_ROOT.parent / "shared" / "corpus"
    if not directory.is_dir():
        pytest.skip("no corpus of real recordings beside the project")
    return directory


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Change to an empty directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run_cli(working_directory, capfd):
    """Return a function that runs a command line in this process."""

    def run_line(command_line, *extra_arguments):
        capfd.readouterr()
        status = run_command([*command_line.split(), *map(str, extra_arguments)])
        return CommandResult(status, *capfd.readouterr())

    return run_line


@pytest.fixture
def privacy_key_path(tmp_path_factory, monkeypatch):
    """Move the user's configuration directory, and return where a fixed key for privacy zones is in it."""
    home_directory = tmp_path_factory.mktemp("home")
    for variable in ("HOME", "XDG_CONFIG_HOME", "APPDATA"):
        monkeypatch.setenv(variable, str(home_directory))
    path = Path(click.get_app_dir("kalmantrack")) / "privacy-key"
    path.parent.mkdir(parents=True)
    path.write_text("0123456789abcdef" * 4)
    return path
