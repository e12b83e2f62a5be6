"""The stages composed: Track → Samples → Measurements → Trajectory → Result → bytes.

`api` and `batch` both call these functions. They take arrays only, and ignore edits made to `Track.points`.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
lazy import gpxpy
lazy from gpxpy.gpx import GPX

from kalmantrack.arrays import Mask, Vectors
from kalmantrack.editing.edits import NO_EDITS, Edits
from kalmantrack.errors import OptionError
from kalmantrack.estimation.pipeline import NO_AIDING, Aiding, collect_warnings, estimate_trajectory
from kalmantrack.formats import registry
from kalmantrack.formats.write import Rendering, serialize_track
from kalmantrack.metrics.statistics import Stats, compute_statistics
from kalmantrack.metrics.steps import Estimation, Steps, build_smoothed_columns
from kalmantrack.metrics.totals import TrackTotals
from kalmantrack.options import Options
from kalmantrack.report import plots
from kalmantrack.report.style import Style
from kalmantrack.timeline import Samples, store_segments
from kalmantrack.track import SmoothedColumns, Track
from kalmantrack.track.columns import ADDED_COLUMNS, ESTIMATED_COLUMNS, STANDARD_COLUMNS
from kalmantrack.track.totals import TotalsPolicy
from kalmantrack.units import UNIT_SYSTEMS
lazy from kalmantrack.editing.apply import edit_estimation, hide_stops
lazy from kalmantrack.report.commands import Invocation
lazy from kalmantrack.report.figure import render_figure
lazy from kalmantrack.report.page import render_page
lazy from kalmantrack.report.plot_data import PlotData


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Track):
    """A smoothed track: `points` has the estimates beside the recorded values, and `stats` what changed.

    Attributes:
        samples: The recorded values in chronological order. The totals need any hidden positions.
        options, aiding: What it was smoothed with, so that `edit` can repeat that.
        reference_lines: The references beside the track, in Web Mercator, with NaN between lines.
        is_on_lane: For each sample, whether it was measured along `options.lane`.
    """

    columns: SmoothedColumns = field(repr=False)
    stats: Stats = field(repr=False)
    samples: Samples = field(repr=False)
    options: Options = field(repr=False)
    aiding: Aiding = field(repr=False)
    reference_lines: Vectors = field(repr=False)
    is_on_lane: Mask = field(repr=False)

    def apply_edits(self) -> Self:
        edited = super().apply_edits()
        if edited is self:
            return self
        samples = Samples.from_track(edited)
        is_on_lane = (
            self.is_on_lane if len(samples) == len(self.samples) else np.zeros(len(samples), dtype=bool)
        )
        return replace(edited, samples=samples, is_on_lane=is_on_lane)

    def get_recorded(self) -> Track:
        """Return the track as it was before smoothing."""
        track = Track(**_get_track_fields(self))
        column_names = tuple(name for name in self.column_names if name not in ADDED_COLUMNS)
        return replace(track, columns=self.columns.get_recorded(), column_names=column_names)

    def to_gpxpy(self) -> GPX:
        """Return the smoothed track as a new gpxpy document."""
        return gpxpy.parse(render_track(self.apply_edits(), "gpx").data.decode())


def smooth_track(
    track: Track, options: Options, aiding: Aiding = NO_AIDING, edits: Edits = NO_EDITS
) -> Result:
    """Smooth all of a recorded `track`, and then apply `edits`."""
    estimation = _estimate(track, options, aiding)
    if edits != NO_EDITS or track.hidden_circles:
        estimation = edit_estimation(estimation, edits)
    estimation = _add_warnings(estimation)
    stats = compute_statistics(estimation)
    if estimation.track.hidden_circles:
        hide_stops(stats, estimation.track.hidden_circles)
    return Result(
        **_get_track_fields(_build_smoothed_track(estimation)),
        stats=stats,
        samples=estimation.samples,
        options=options,
        aiding=aiding,
        reference_lines=estimation.trajectory.reference_lines.position,
        is_on_lane=estimation.trajectory.is_on_oval & (options.lane is not None),
    )


def edit_track(track: Track, edits: Edits) -> Track:
    """Return a recorded `track` after `edits`. Distances are measured along the smoothed path."""
    return edit_estimation(_estimate(track, Options(), NO_AIDING), edits).track


def render_track(
    track: Track, format: str, *, keep_totals: bool = False, recompute_totals: bool = False
) -> Rendering:
    """Return `track` as the bytes of a file, with notes on what they could not hold."""
    if keep_totals and recompute_totals:
        raise OptionError("keep_totals and recompute_totals contradict each other; omit one")
    policy = TotalsPolicy.REPAIR
    if keep_totals:
        policy = TotalsPolicy.KEEP
    elif recompute_totals:
        policy = TotalsPolicy.RECOMPUTE
    if isinstance(track, Result):
        totals = TrackTotals(track, track.samples, policy, track.is_on_lane)
    else:
        totals = TrackTotals(track, Samples.from_track(track), policy)
    return serialize_track(track, format, totals)


def render_plot(
    result: Result,
    format: str,
    filename: str,
    style: Style,
    invocation: Invocation | None = None,
    script_url: str | None = None,
) -> bytes:
    """Return a figure or an HTML page of `result`, with `filename` in its title.

    A page builds its commands from `invocation`, and loads its script from `script_url` if that is given.
    """
    plots.check_format(format)
    units = UNIT_SYSTEMS[style.units]
    data = PlotData.build(
        result.columns,
        result.samples,
        result.stats,
        result.reference_lines,
        filename,
        units,
        result.is_cropped,
    )
    if format != plots.PAGE_FORMAT:
        return render_figure(data, format)
    invocation = invocation or Invocation.from_track(result)
    output = f"{registry.get_stem(filename) or 'track'}-cut.{registry.resolve_same_format(result.format)}"
    return render_page(data, style, invocation.build_command(output, result.options, result), script_url)


def _estimate(track: Track, options: Options, aiding: Aiding) -> Estimation:
    samples = Samples.from_track(track, options.interval)
    trajectory = estimate_trajectory(samples, options, aiding, track.barometer)
    steps = Steps.from_trajectory(samples, trajectory)
    return Estimation(store_segments(track, samples), samples, trajectory, steps, options)


def _add_warnings(estimation: Estimation) -> Estimation:
    track = estimation.track
    warnings = track.warnings + collect_warnings(estimation.samples, estimation.trajectory, track.is_planned)
    return replace(estimation, track=replace(track, warnings=tuple(dict.fromkeys(warnings))))


def _build_smoothed_track(estimation: Estimation) -> Track:
    track, samples, trajectory = estimation.track, estimation.samples, estimation.trajectory
    names = {*track.column_names, *ESTIMATED_COLUMNS, *ADDED_COLUMNS}
    extra_columns = {
        name: values for name, values in track.extra_columns.items() if name not in ADDED_COLUMNS
    }
    columns = build_smoothed_columns(track.columns, samples, trajectory, estimation.steps)
    if estimation.is_hidden is not None:
        columns = columns.hide_positions(estimation.is_hidden)
    return replace(
        track,
        columns=columns,
        column_names=(*(name for name in STANDARD_COLUMNS if name in names), *extra_columns),
        extra_columns=extra_columns,
        barometer=trajectory.barometer,
    )


def _get_track_fields(track: Track) -> dict[str, Any]:
    return {field.name: getattr(track, field.name) for field in fields(Track)}
