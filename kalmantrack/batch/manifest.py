"""An output directory's record of what each of its files was made from.

Each output has one small entry in `.kalmantrack/`, so that runs on many machines can share a directory. The
entry is written before the output and holds its fingerprint: wherever a run is killed, an output is either
absent or matches its manifest entry.
"""

import hashlib
import json
import os
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

lazy from filelock import FileLock

from kalmantrack import __version__, files
from kalmantrack.errors import WriteError
from kalmantrack.options import Options
from kalmantrack.report.style import Style

LOCK_POLL_INTERVAL_S = 0.002
DEFAULT_OPTIONS: dict[str, Any] = {
    **asdict(Options()),
    **asdict(Style()),
    **dict.fromkeys(("terrain", "reference", "keep_totals", "recompute_totals", "join"), False),
    **dict.fromkeys(("crop", "shift_time", "privacy_zones")),
    "id": [],
    "remove": [],
}


class OverviewRecord(TypedDict):
    """What the overview needs about a report, besides its statistics. This is a stored format."""

    report: str  # its name in the output directory
    source: str  # the input's relative path
    outline: dict[str, Any] | None  # see `report.outline.Outline`


class ManifestEntry(TypedDict):
    """One output's entry. This is a stored format, so its keys must not change."""

    version: NotRequired[str]  # of the release; 0.1.0 wrote none
    surroundings: NotRequired[str]  # the digest of the terrain and the references
    origin: str  # the input's absolute label
    input: str  # the input's fingerprint
    options: dict[str, Any]
    output: str  # the output's fingerprint
    stats: dict[str, Any]
    notes: list[str]
    replaces: NotRequired[str]  # the fingerprint of a stale output, which remains if that run was killed
    overview: NotRequired[OverviewRecord]  # of an HTML report; 0.2.0 wrote none


@dataclass(frozen=True)
class Manifest:
    """The entries of one output `directory`. Output names are relative to it."""

    directory: Path

    def create(self) -> None:
        with files.wrap_os_errors(WriteError, f"cannot write in {self.directory}"):
            (self.directory / files.MANIFEST_DIRECTORY).mkdir(parents=True, exist_ok=True)

    def lock(self, name: str) -> AbstractContextManager[object]:
        """Lock `name` against other processes. Sixteen locks serve all names, and end with their holder."""
        lock_number = hash_filename(normalize_filename(name))[0]
        lock = FileLock(self.directory / files.MANIFEST_DIRECTORY / f"lock-{lock_number}")
        return lock.acquire(poll_interval=LOCK_POLL_INTERVAL_S)

    def read_entry(self, name: str) -> ManifestEntry | None:
        """Return the entry of an output, if the file is still as it was written."""
        entry = _load_entry(self._get_entry_path(name))
        if entry is None:
            return None
        try:
            fingerprint = files.compute_fingerprint(self.directory / name)
        except OSError:
            return None
        if fingerprint == entry["output"]:
            return entry
        if fingerprint == entry.get("replaces"):
            return {**entry, "version": "", "output": fingerprint}
        return None

    def iterate_entries(self) -> Iterator[ManifestEntry]:
        """Yield every entry, the oldest first, whether or not its output still exists."""
        paths = (self.directory / files.MANIFEST_DIRECTORY).glob("*.json")
        yield from filter(None, map(_load_entry, sorted(paths, key=lambda path: path.lstat().st_mtime_ns)))

    def publish(self, name: str, data: bytes, entry: ManifestEntry, overwrite: bool) -> None:
        """Write a new output and its `entry`. Raise WriteError if a different file has that name."""
        path = self.directory / name
        with files.wrap_os_errors(WriteError, f"cannot write {path}"), self.lock(name):
            if os.path.lexists(path) and not overwrite:
                existing = _check_replaceable(path, self.read_entry(name), entry)
                if not is_stale(existing, entry.get("surroundings", "")):
                    return
                entry = {**entry, "replaces": existing["output"]}
            path.parent.mkdir(parents=True, exist_ok=True)
            fingerprint = files.format_fingerprint(len(data), zlib.crc32(data))
            self._get_entry_path(name).write_text(json.dumps({**entry, "output": fingerprint}))
            files.write_atomically(path, [data], hash_filename(normalize_filename(name)))

    def _get_entry_path(self, name: str) -> Path:
        return self.directory / files.MANIFEST_DIRECTORY / f"{hash_filename(name)}.json"


def normalize_filename(name: str) -> str:
    """Return a string that is equal for any two names that some file system treats as one."""
    return unicodedata.normalize("NFC", name).casefold()


def hash_filename(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:32]


def has_options(entry: ManifestEntry, options: dict[str, Any]) -> bool:
    """Return whether the output was made with `options`. An option that `entry` lacks had its default.

    An export's title and sport have no default, since they are no choice of the user's.
    """
    stored = DEFAULT_OPTIONS | entry["options"]
    return all(stored.get(name, value) == value for name, value in options.items())


def is_stale(entry: ManifestEntry, aiding_digest: str) -> bool:
    """Return whether another release made the output, or the terrain or references have changed since."""
    return entry.get("version") != __version__ or entry.get("surroundings", "") != aiding_digest


def _load_entry(path: Path) -> ManifestEntry | None:
    try:
        entry = json.loads(path.read_bytes())
    except OSError, ValueError:
        return None
    is_valid = isinstance(entry, dict) and entry.keys() >= ManifestEntry.__required_keys__
    return cast(ManifestEntry, entry) if is_valid else None


def _check_replaceable(path: Path, existing: ManifestEntry | None, new: ManifestEntry) -> ManifestEntry:
    """Return `existing` if it has the same input and options as `new`. Otherwise raise WriteError."""
    if existing is None:
        conflict = "was edited, or made by something else"
    elif existing["input"] != new["input"]:
        conflict = f"came from a different input ({existing['origin']})"
    elif not has_options(existing, new["options"]):
        conflict = "was made with different options"
    else:
        return existing
    raise WriteError(f"{path} already exists and {conflict}; use --overwrite or another directory")
