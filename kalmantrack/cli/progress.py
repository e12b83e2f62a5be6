"""Show a run's progress: a bar on a terminal, a line per file elsewhere, and the counts at the end."""

import re
import sys
from collections import Counter
from pathlib import Path
from typing import Self

import click

from kalmantrack.batch.job import Outcome, Report
from kalmantrack.cli import console
from kalmantrack.cli.console import Verbosity
from kalmantrack.metrics.messages import Severity
from kalmantrack.report import terminal
from kalmantrack.units import UnitSystem

CLEAR_LINE = "\r\033[K"
NUMBER = re.compile(r"\d[\d,.]*s?")
MAX_LISTED_REASONS = 12
MAX_LISTED_FAILURES = 10
MAX_LISTED_WORST = 5


class Progress:
    """A context manager that takes each report, and prints the batch's totals on exit."""

    def __init__(self, job_count: int, is_batch: bool, verbosity: Verbosity, units: UnitSystem) -> None:
        self.job_count = job_count
        self.is_batch = is_batch
        self.verbosity = verbosity
        self.units = units
        self.outcome_counts: Counter[Outcome] = Counter()
        self.has_errors = False
        self.overview_path: Path | None = None
        self._failures: list[str] = []
        self._rated_lines: list[tuple[Severity, str]] = []
        self._skip_reasons: Counter[str] = Counter()
        # Most files of a batch have the same notes apart from their numbers, so each pattern is shown once.
        self._note_patterns: Counter[str] = Counter()
        self._note_examples: dict[str, str] = {}
        self._has_announced_compilation = False
        self._lists_files = is_batch and not verbosity.summaries_to_stdout  # or standard output lists them
        is_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._has_bar = self._lists_files and not verbosity.quiet and is_terminal
        self._bar = click.progressbar(
            length=job_count, file=sys.stderr, hidden=not self._has_bar, show_pos=True
        )

    def __enter__(self) -> Self:
        self._bar.render_progress()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._bar.render_finish()
        self._has_bar = False
        if self.is_batch and not error_type:
            self._print_totals()

    def add(self, report: Report) -> None:
        self.outcome_counts[report.outcome] += 1
        if report.outcome is Outcome.FAILED:
            name = "standard input" if report.input == "-" else report.input
            self.print_error(f"{name}: {report.reason}")
            self._failures.append(f"{name}: {report.reason}")
        elif self._lists_files and not self._has_bar:
            self._print_file_line(report)
        if report.stats and self.is_batch:
            line = terminal.format_one_line(report.input, report.stats, self.units)
            self._rated_lines.append((terminal.get_severity(report.stats), line))
        if report.outcome is Outcome.SKIPPED:
            self._skip_reasons[str(report.reason)] += 1
        elif report.outcome is Outcome.SMOOTHED or not self.is_batch:
            self._add_warnings_and_notes(report)
        self._bar.update(1)

    def announce_compilation(self) -> None:
        if not self._has_announced_compilation:
            self._has_announced_compilation = True
            self.print_message("Compiling the filter. This happens once, and takes some seconds.")

    def print_message(self, line: str) -> None:
        if not self.verbosity.quiet:
            self._print_line(line)

    def print_error(self, message: str) -> None:
        self.has_errors = True
        self._print_line(f"error: {message}")

    def list_worst_first(self, min_rank: int = 0) -> list[str]:
        """Return a line for each recording whose verdict has at least `min_rank`."""
        rated_lines = sorted(self._rated_lines, key=lambda pair: pair[0], reverse=True)
        return [line for severity, line in rated_lines if severity.rank >= min_rank]

    def _print_line(self, line: str) -> None:
        if self._has_bar:
            click.echo(CLEAR_LINE, err=True, nl=False)
        console.print_message(line)

    def _print_file_line(self, report: Report) -> None:
        line = f"[{self.outcome_counts.total()}/{self.job_count}] {report.outcome} {report.input}"
        if report.reason:
            line += f": {report.reason}"
        elif report.output:
            line += f" -> {report.output}"
        self.print_message(line)

    def _add_warnings_and_notes(self, report: Report) -> None:
        prefix = f"{report.input}: " if self.is_batch else ""
        for warning in report.stats.get("warnings", ()):
            self.print_message(f"warning: {prefix}{warning}")
        for note in report.notes:
            if self.is_batch:
                pattern = NUMBER.sub("", note)
                self._note_patterns[pattern] += 1
                self._note_examples.setdefault(pattern, prefix + note)
            else:
                self.print_message(f"note: {note}")

    def _print_totals(self) -> None:
        if not self.job_count:
            self.print_message(
                "warning: there are no files to read, apart from any earlier outputs; check the path"
            )
        for pattern, count in self._note_patterns.most_common(MAX_LISTED_REASONS):
            others = f" (likewise {count - 1:,} more)" if count > 1 else ""
            self.print_message(f"note: {self._note_examples[pattern]}{others}")
        for reason, count in self._skip_reasons.most_common(MAX_LISTED_REASONS):
            self.print_message(f"skipped {count:,}: {reason}")
        self._print_list("Failed:", self._failures[:MAX_LISTED_FAILURES])
        if len(self._failures) > MAX_LISTED_FAILURES:
            self.print_message(f"  and {len(self._failures) - MAX_LISTED_FAILURES:,} more")
        if self._lists_files:
            self._print_list("Most worth a look:", self.list_worst_first(min_rank=1)[:MAX_LISTED_WORST])
        if self.overview_path:
            self.print_message(f"Overview: {self.overview_path}")
        self.print_message(", ".join(f"{self.outcome_counts[outcome]} {outcome}" for outcome in Outcome))

    def _print_list(self, heading: str, lines: list[str]) -> None:
        if lines:
            self.print_message(heading)
        for line in lines:
            self.print_message(f"  {line}")
