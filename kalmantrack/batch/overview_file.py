"""The files that the HTML reports of an output directory share: their script and their overview.

Neither has a manifest entry. Each carries a checksum of its content, by which a later run recognizes it as
unedited, wherever the earlier one was killed.
"""

import os
import re
import zlib
from pathlib import Path

from kalmantrack import files
from kalmantrack.batch.manifest import Manifest, hash_filename
from kalmantrack.errors import WriteError
from kalmantrack.report.style import Style
lazy from kalmantrack.report.overview import Activity, render_overview
lazy from kalmantrack.report.page import build_shared_script

OVERVIEW_NAMES = ("index.html", "kalmantrack-index.html")  # the second is used if the first is the user's
SCRIPT_NAME = re.compile(r"kalmantrack-(?P<checksum>[0-9a-f]{8})\.js")


def publish_shared_script(manifest: Manifest) -> None:
    """Write the reports' script unless it exists. Raise WriteError if another file has its name."""
    name, content = build_shared_script()
    path = manifest.directory / name
    with files.wrap_os_errors(WriteError, f"cannot write {path}"), manifest.lock(name):
        if not os.path.lexists(path):
            files.write_atomically(path, [content], hash_filename(name))
        elif not is_generated(path):
            raise WriteError(f"{path} already exists and was edited; move it away, and run again")


def publish_overview(
    manifest: Manifest, style: Style, input_ids: frozenset[files.FileId | None], creates_file: bool
) -> Path | None:
    """Write the overview of every report in the directory, from any run, and return its path.

    Return None if there are no reports, or if there is no overview yet and `creates_file` is false.
    """
    paths = [manifest.directory / name for name in OVERVIEW_NAMES]
    # With the entries read under the lock, the last of several concurrent runs includes them all.
    with files.wrap_os_errors(WriteError, f"cannot write {paths[0]}"), manifest.lock(OVERVIEW_NAMES[0]):
        existing = [path for path in paths if is_generated(path) and files.get_file_id(path) not in input_ids]
        if not existing and not creates_file:
            return None
        activities = _list_activities(manifest)
        if not existing and not activities:
            return None
        available = existing or [path for path in paths if not os.path.lexists(path)]
        if not available:
            raise WriteError(
                f"cannot write the overview: {paths[0]} and {paths[1]} are other files, or were edited; "
                "move one away, and run again"
            )
        page = render_overview(activities, style)
        files.write_atomically(available[0], [page, _format_trailer(page)], hash_filename(OVERVIEW_NAMES[0]))
    return available[0]


def is_generated(path: Path) -> bool:
    """Return whether `path` is an overview or a shared script, as a run wrote it."""
    script_match = SCRIPT_NAME.fullmatch(path.name)
    if not (script_match or path.name in OVERVIEW_NAMES) or path.is_symlink() or not path.is_file():
        return False
    try:
        content = path.read_bytes()
    except OSError:
        return False
    if script_match:
        return zlib.crc32(content) == int(script_match["checksum"], 16)
    return content.endswith(_format_trailer(content[: -len(_format_trailer(b""))]))


def _format_trailer(page: bytes) -> bytes:
    return f"<!-- kalmantrack overview {zlib.crc32(page):08x} -->\n".encode()


def _list_activities(manifest: Manifest) -> list[Activity]:
    """Return the reports that exist. Of several for one input, as --format may cause, the newest counts."""
    activities = {}
    for entry in manifest.iterate_entries():
        record = entry.get("overview")
        if record and (manifest.directory / record["report"]).is_file():
            activity = Activity(record["report"], record["source"], entry["stats"], record["outline"])
            activities[entry["origin"], entry["input"]] = activity
    return sorted(activities.values(), key=lambda activity: activity.report)
