"""The Python interface. No function here prints, or modifies its arguments."""

import io
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, BinaryIO, cast, overload

lazy from gpxpy.gpx import GPX
lazy from pandas import DataFrame

from kalmantrack import files, pipeline
from kalmantrack.editing.edits import Edits
from kalmantrack.errors import OptionError, ReadError, WriteError
from kalmantrack.estimation.pipeline import Aiding
from kalmantrack.formats import registry
from kalmantrack.formats.read import read_track
from kalmantrack.inputs.references import References
from kalmantrack.inputs.terrain import Terrain
from kalmantrack.options import Options
from kalmantrack.pipeline import Result
from kalmantrack.report import plots
from kalmantrack.report.style import Style
from kalmantrack.timeline import assign_segments
from kalmantrack.track import Track
from kalmantrack.track.geometry import move_points
lazy from kalmantrack.editing.join import join_tracks
lazy from kalmantrack.formats.gpx.objects import read_gpxpy
lazy from kalmantrack.formats.tables.dataframe import read_dataframe

type PathLike = str | os.PathLike[str]
type File = PathLike | IO[bytes] | io.BufferedIOBase
type TrackLike = Track | DataFrame | GPX
type Texts = str | Sequence[str]


def read(file: File, *, id: Texts = ()) -> Track:
    """Read a recording in any supported format, gzipped or not, from a path or an open binary file.

    Args:
        id: One or more columns that identify the tracks of a table, besides the usual ones.

    Raises:
        NotATrackError: The file is valid but has no recorded positions.
        LimitError: The file is too large.
        ReadError: It cannot be read for another reason.
    """
    path = _get_path(file)
    try:
        with files.wrap_os_errors(ReadError, "cannot read it"):
            track = _read_file(file, path.name if path else "", _to_tuple(id))
    except ReadError as error:
        if path:
            error.args = (f"{path}: {error}",)
        raise
    return replace(assign_segments(track), path=path.resolve() if path else None)


def smooth(
    track: TrackLike,
    *,
    model: str = Options.model,
    forward_only: bool = False,
    gps_noise: float | None = None,
    acceleration: float | None = None,
    keep_elevation: bool = False,
    interval: float | None = None,
    lane: int | None = None,
    id: Texts = (),
    terrain: PathLike | Terrain | None = None,
    reference: PathLike | Sequence[PathLike] | References | None = None,
) -> Result:
    """Smooth a track, a DataFrame with time, lat and lon columns, or a gpxpy document.

    Every row is kept and no time is changed. A DataFrame keeps its index and its other columns.
    A GeoDataFrame of points comes back as one, with its geometry smoothed.

    Args:
        model: "adaptive" fits itself to each track; "classic" is the plain speed-and-heading EKF.
        forward_only: Skip the backward pass. Only the "classic" model is then causal.
        gps_noise: Error of a fix in metres. Larger is smoother. Fitted to the track by default.
        acceleration: Typical acceleration in m/s². Smaller is smoother. Fitted by default.
        keep_elevation: Leave the recorded elevations unchanged.
        interval: Seconds between the points of a recording that has no timestamps.
        lane: The lane, from 1 at the inside, along which to measure any laps of a 400 m running track.
        id: One or more columns that identify the tracks of a table, besides the usual ones.
        terrain: A terrain tile or a directory of tiles, which corrects the elevations.
        reference: Other recordings, courses or routes, as files, directories or exports, which correct the
            drift wherever the track follows them. For many tracks, load them once with `References`.

    Raises:
        OptionError: An option is invalid.
        ReadError: The table or document is not a track.
    """
    options = Options(model, forward_only, gps_noise, acceleration, keep_elevation, interval, lane)
    has_references = reference is not None and not (isinstance(reference, Sequence) and not reference)
    options.check_aiding(has_terrain=terrain is not None, has_references=has_references)
    recorded = _to_recorded_track(track, _to_tuple(id))
    if terrain is not None and not isinstance(terrain, Terrain):
        terrain = Terrain(terrain)
    if reference is None or not has_references:
        return _move_geometry(pipeline.smooth_track(recorded, options, Aiding(terrain)))
    references = _load_references(reference, recorded)
    recorded = replace(recorded, warnings=recorded.warnings + references.warnings)
    return _move_geometry(pipeline.smooth_track(recorded, options, Aiding(terrain, references.index)))


@overload
def crop(track: Result, span: str) -> Result: ...
@overload
def crop(track: TrackLike, span: str) -> Track: ...
def crop(track: TrackLike, span: str) -> Track:
    """Keep one span of a track. This is short for `edit(track, crop=span)`."""
    return _apply_edits(track, Edits(crop=span))


@overload
def edit(
    track: Result,
    *,
    crop: str | None = ...,
    remove: Texts = ...,
    privacy_zone: Texts = ...,
    shift_time: str | None = ...,
) -> Result: ...
@overload
def edit(
    track: TrackLike,
    *,
    crop: str | None = ...,
    remove: Texts = ...,
    privacy_zone: Texts = ...,
    shift_time: str | None = ...,
) -> Track: ...
def edit(
    track: TrackLike,
    *,
    crop: str | None = None,
    remove: Texts = (),
    privacy_zone: Texts = (),
    shift_time: str | None = None,
) -> Track:
    """Edit a track, with its laps and totals corrected and no removed or hidden position left in it.

    A result is smoothed again from its recorded values, with the same options. Edit after smoothing rather
    than before, and in one call, so that a fault beside a cut is repaired from both sides.

    Args:
        crop: The span to keep, as START..END. Each side is the time since the first row (0:10:00), a distance
            along the smoothed path (42.2km, 26.2mi), either with a minus sign to count from the end, an ISO
            time on the shifted clock, or empty.
        remove: One or more such spans to cut out. Each leaves a pause.
        privacy_zone: One or more circles to hide, as LAT,LON,RADIUS, such as "47.3769,8.5417,300m". The
            first use creates a secret key in the user's configuration directory.
        shift_time: +H:MM:SS or -H:MM:SS to add to every timestamp, or the ISO date and time of the start.

    Raises:
        OptionError: A value is invalid, a span is empty, or the format cannot hold the shifted times.
        NotATrackError: The privacy zones hide every position.
    """
    return _apply_edits(track, Edits(shift_time, crop, _to_tuple(remove), _to_tuple(privacy_zone)))


def join(*tracks: TrackLike) -> Track:
    """Make one recording of several, in time order and with a pause between each two. Smooth it afterwards.

    If all were read from FIT, from GPX or from TCX, the result can be written as an edit in that format.

    Raises:
        ReadError: Two of them overlap in time, or one has no times.
    """
    recorded = [_to_recorded_track(track, ()) for track in tracks]
    labels = [
        track.path.name if track.path else f"track {number}" for number, track in enumerate(recorded, 1)
    ]
    return assign_segments(join_tracks(recorded, labels))


def write(
    track: Track,
    file: File,
    format: str | None = None,
    *,
    keep_totals: bool = False,
    recompute_totals: bool = False,
) -> tuple[str, ...]:
    """Write a track atomically to a path, or to an open binary file.

    A FIT, GPX or TCX track in its own format is an edit of the file that was read: of the changes to
    `points`, only those to positions and elevations are written back.

    Args:
        format: "gpx", "csv", "geojson", "fit", "tcx" or "same". By default the extension decides.
        keep_totals: Keep every distance, speed and ascent that the file stores. By default, those that
            were derived from the repaired faults are corrected.
        recompute_totals: Rewrite them all from the smoothed track.

    Returns:
        Notes on what was corrected, and on what the input had that this format cannot hold.

    Raises:
        OptionError: The format is unknown, or "same" contradicts the extension.
        WriteError: The path is not writable or is the track's source, or an edit would keep rows,
            positions or elevations that were removed from `points`.
    """
    if not isinstance(track, Track):
        raise WriteError(f"cannot write a {_describe_type(track)}; pass what read or smooth returned")
    filename = str(_get_path(file))
    if format == "same" and track.format:
        format = registry.resolve_same_format(track.format)
        registry.check_same_format(format, filename)
    stated = format or filename
    format = format or registry.get_format_name(filename)
    if format is None or format not in registry.OUTPUT_FORMATS:
        choices = ", ".join(registry.OUTPUT_FORMATS)
        raise OptionError(f"format, or else the extension, must be one of {choices}, not {stated!r}")
    data, notes = pipeline.render_track(
        track.apply_edits(), format, keep_totals=keep_totals, recompute_totals=recompute_totals
    )
    _save(data, file, track)
    return notes


def plot(
    result: Result,
    file: File,
    format: str | None = None,
    *,
    units: str = Style.units,
    tiles: str = Style.tiles,
) -> None:
    """Draw what smoothing changed. This needs the `plot` extra.

    Args:
        format: "png", "svg", "pdf" or "html". By default the extension decides.
        units: "metric" or "imperial".
        tiles: The URL, with {z}, {x} and {y}, of the page's map tiles. They load only on request.

    Raises:
        OptionError: The format is unknown, or the extra is not installed.
        WriteError: The path is not writable.
    """
    if not isinstance(result, Result):
        raise OptionError(f"cannot plot a {_describe_type(result)}; pass the track through smooth first")
    format = format or plots.get_plot_format(str(_get_path(file)))
    filename = result.path.name if result.path else ""
    _save(pipeline.render_plot(result.apply_edits(), format, filename, Style(units, tiles)), file, result)


def _apply_edits(track: TrackLike, edits: Edits) -> Track:
    if isinstance(track, Result):
        recorded = track.apply_edits().get_recorded()
        return _move_geometry(pipeline.smooth_track(recorded, track.options, track.aiding, edits))
    return pipeline.edit_track(_to_recorded_track(track, ()), edits)


def _read_file(file: File, filename: str, ids: tuple[str, ...]) -> Track:
    if isinstance(file, str | os.PathLike):
        with Path(file).open("rb") as stream:
            return read_track(stream, filename, ids)
    if isinstance(file, io.TextIOBase) or not callable(getattr(file, "read", None)):
        raise ReadError(f"file must be a path, or a file opened with mode 'rb', not a {_describe_type(file)}")
    return read_track(cast(BinaryIO, file), filename, ids)


def _to_recorded_track(source: TrackLike, ids: tuple[str, ...]) -> Track:
    """Convert any input to a track without estimates. A result counts as a recording of its positions."""
    if isinstance(source, Track):
        if isinstance(source, Result) or not set(ids) <= set(source.ids):
            return _reread_points(source, (*source.ids, *ids))
        return source.apply_edits()
    if isinstance(source, GPX):
        return read_gpxpy(source)
    if isinstance(source, DataFrame):
        return read_dataframe(source, ids)
    remedy = "pass kalmantrack.read(file), a pandas DataFrame with time, lat and lon columns, or a gpxpy GPX"
    if isinstance(source, str | os.PathLike) or hasattr(type(source), "read"):
        remedy = "pass kalmantrack.read(file)"
    elif hasattr(type(source), "to_pandas"):
        remedy = "pass frame.to_pandas()"
    elif hasattr(type(source), "collect"):
        remedy = "pass frame.collect().to_pandas()"
    raise ReadError(f"cannot smooth a {_describe_type(source)}; {remedy}")


def _describe_type(value: object) -> str:
    """Return the name of the type, after that of its package if it is neither ours nor Python's."""
    package = type(value).__module__.partition(".")[0]
    is_foreign = package not in sys.stdlib_module_names and package != "kalmantrack"
    return f"{package} {type(value).__name__}" if is_foreign else type(value).__name__


def _move_geometry(result: Result) -> Result:
    return replace(result, extra_columns=move_points(result.extra_columns, result.columns))


def _reread_points(track: Track, ids: tuple[str, ...]) -> Track:
    """Return `track` with its rows read again as a table that `ids` divide into tracks."""
    table = read_dataframe(track.points.reset_index(drop=True), ids)
    return replace(
        track.get_recorded() if isinstance(track, Result) else track,
        columns=table.columns,
        column_names=table.column_names,
        extra_columns=table.extra_columns,
        row_labels=track.points.index.copy(),
        ids=table.ids,
        gap_segments=None,
    )


def _load_references(reference: PathLike | Sequence[PathLike] | References, track: Track) -> References:
    if isinstance(reference, References):
        return reference
    paths: Any = reference
    if isinstance(paths, str) or hasattr(paths, "columns") or not isinstance(paths, Iterable):
        paths = [paths]  # References refuses a table
    return References(*paths, near=track)


def _to_tuple(names: Texts) -> tuple[str, ...]:
    return tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)


def _get_path(file: File) -> Path | None:
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return Path(name) if isinstance(name, str | os.PathLike) and name else None


def _save(data: bytes, file: File, track: Track) -> None:
    if isinstance(file, str | os.PathLike):
        if source_paths := [path for path in (track.path, *track.joined_paths) if path]:
            files.check_not_input(Path(file), list(map(files.get_file_id, source_paths)))
        files.write_file(Path(file), [data])
    elif isinstance(file, io.TextIOBase) or not hasattr(file, "write"):
        raise WriteError(
            f"file must be a path, or a file opened with mode 'wb', not a {_describe_type(file)}"
        )
    else:
        with files.wrap_os_errors(WriteError, "cannot write the file"):
            file.write(data)
