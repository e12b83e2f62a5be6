"""The commands that the report offers. When run, they must keep the rows that the page shows."""

import re
import shlex
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest

import kalmantrack
from benchmarks.simulation import blur, make_table, simulate_jitter
from kalmantrack.cli import command_group
from tests.helpers import encode_csv, linux_only, make_zip, run_shell, write_files
from tests.report.recordings import make_straight_table, write_report, write_result_report

RIDE = make_straight_table(5).assign(row=np.arange(600))
# Each option of `smooth` is in one of these two. A page shows a repeated option's value to whoever opens it.
REPEATED_ARGUMENTS = [
    "--model classic --forward-only --gps-noise 3.0 --acceleration 0.5 --keep-elevation --interval 2.0",
    "--id row --keep-totals",
    "--lane 2 --join --shift-time -1:00:00 --remove 0:01:00..0:02:00 --remove -0:02:00..-0:01:00",
    "--terrain tiles --reference other.csv --recompute-totals",
]
UNREPEATED_OPTIONS = (
    "--output --format --stats --plot --tiles --overwrite --crop --jobs --units --verbose --quiet "
    "--privacy-zone"
)

on_desktop = pytest.mark.parametrize("device", ["desktop"])


def get_command(browser, caption):
    return browser.page.locator(f"h3:text('{caption}') + .command code").text_content()


def get_pinned_row(browser):
    """Return the pinned row of RIDE, by the time that the page shows."""
    time = re.search(r"[\d-]+ [\d:]+ UTC", browser.get_text("#readout-time"))[0]
    return int((pd.Timestamp(time) - RIDE.time[0]).total_seconds())


def select_span(browser):
    """Pin two moments as the ends of a span, and return their rows."""
    rows = []
    for x, button in ((0.4, "#set-span-start"), (0.7, "#set-span-end")):
        browser.tap(browser.locate(".chart", x=x))
        rows.append(get_pinned_row(browser))
        browser.press(button)
    return rows


@pytest.fixture
def list_kept_rows(run_cli):
    """Return a function that runs a page's command, and returns the `row` column of its output."""

    def run_and_read(command):
        program, *arguments = shlex.split(command)
        assert (program, run_cli("", *arguments).status) == ("kalmantrack", 0)
        return list(pd.read_csv(arguments[arguments.index("-o") + 1]).row)

    return run_and_read


@pytest.mark.parametrize(
    ("crop", "first", "last"),
    [((), 0, 599), (("--crop", "0:01:40..0:08:20"), 100, 500)],
    ids=["whole", "cropped"],
)
def test_commands_cut_the_original_at_the_pin_and_the_span(
    open_page, working_directory, list_kept_rows, crop, first, last
):
    browser = open_page(write_report(working_directory, RIDE, *crop))
    assert browser.page.locator("code").count() == 0
    start, end = select_span(browser)
    assert first < start < end < last
    assert list_kept_rows(get_command(browser, "Keep only the span")) == list(range(start, end + 1))
    assert list_kept_rows(get_command(browser, "Keep up to the pin")) == list(range(first, end + 1))
    assert list_kept_rows(get_command(browser, "Keep from the pin on")) == list(range(end, last + 1))

    assert list_kept_rows(get_command(browser, "Remove the span")) == [
        *range(first, start),
        *range(end + 1, last + 1),
    ]


@on_desktop
@pytest.mark.parametrize("removal", ["", "--remove ..0:00:19 --remove 0:01:00..0:01:09"])
def test_commands_repeat_a_join_a_shift_and_removed_spans(open_page, run_cli, list_kept_rows, removal):
    write_files({"a.csv": encode_csv(RIDE[:150]), "b.csv": encode_csv(RIDE[160:])})
    start_time = RIDE.time[0] + pd.Timedelta(days=1)
    run_cli(
        f"smooth b.csv a.csv --join -o all.csv --plot all.html {removal} --shift-time", start_time.isoformat()
    )
    shown = list(pd.read_csv("all.csv").row)
    browser = open_page(Path("all.html"))
    start, end = (row - 86_400 for row in select_span(browser))
    assert list_kept_rows(get_command(browser, "Keep up to the pin")) == [row for row in shown if row <= end]
    remaining = list_kept_rows(get_command(browser, "Remove the span"))
    assert remaining == [row for row in shown if not start <= row <= end]


def test_page_of_a_track_that_was_edited_in_steps_has_no_command(tmp_path):
    result = kalmantrack.edit(kalmantrack.crop(kalmantrack.smooth(RIDE), "1km.."), remove="0:01:00..0:02:00")
    assert "kalmantrack smooth" not in write_result_report(tmp_path, result).read_text()


def test_copy_button_fills_the_clipboard(open_page, working_directory):
    browser = open_page(write_report(working_directory, RIDE))
    browser.tap(browser.locate(".chart"))
    browser.press("h3:text('Keep from the pin on') + .command button")
    browser.page.wait_for_selector("text=Copied")
    copied = browser.page.evaluate("navigator.clipboard.readText()")
    assert re.fullmatch(r"kalmantrack smooth ride\.csv -o ride-cut\.csv --crop 0:0\d:\d\d\.\.", copied)


def test_drive_finding_has_a_command_and_selects_the_drive(open_page, working_directory, list_kept_rows):
    speed_mps = blur(np.repeat([1.5, 0, 20, 0, 1.5], [1500, 30, 300, 30, 200]), 3)
    fixes_m = np.cumsum(speed_mps) + simulate_jitter(np.random.default_rng(0), len(speed_mps), 0.3)
    browser = open_page(write_report(working_directory, make_table(fixes_m, row=range(len(fixes_m)))))
    browser.press(".verdict .copy")
    browser.page.wait_for_selector("text=Copied")
    rows = list_kept_rows(browser.page.evaluate("navigator.clipboard.readText()"))
    [last_before_drive] = np.flatnonzero(np.diff(rows) > 1)
    assert (rows[0], rows[-1]) == (0, len(fixes_m) - 1)
    assert 1490 < last_before_drive < 1540
    assert 1820 < rows[last_before_drive + 1] < 1870
    browser.press("button:has-text('like a drive')")
    assert re.search(r"--remove 0:25:\d\d\.\.0:3[01]:\d\d$", get_command(browser, "Remove the span"))


@linux_only
@on_desktop
@pytest.mark.parametrize("stem", ['it\'s $(touch injected) `touch injected`; & "é" <b>', "-rf"])
def test_command_is_quoted_for_the_shell(open_page, working_directory, stem):
    browser = open_page(write_report(working_directory, RIDE, filename=f"{stem}.csv"))
    browser.tap(browser.locate(".chart"))
    status, _, stderr = run_shell(get_command(browser, "Keep up to the pin"))
    assert status == 0, stderr
    assert pd.read_csv(f"{stem}-cut.csv").row.max() == get_pinned_row(browser)
    assert not Path("injected").exists()


@on_desktop
def test_bounds_keep_fractions_of_a_second(open_page, working_directory, list_kept_rows):
    table = make_table(np.arange(600) + 0j, np.arange(600) * 0.2, row=range(600))
    browser = open_page(write_report(working_directory, table))
    browser.tap(browser.locate(".chart"))
    last_rows = []
    for _ in range(3):
        last_rows.append(list_kept_rows(get_command(browser, "Keep up to the pin"))[-1])
        browser.press("#next-sample")
    assert list(np.diff(last_rows)) == [1, 1]


@on_desktop
@pytest.mark.parametrize(
    "table",
    [
        RIDE.drop(columns="time"),
        RIDE.assign(time=RIDE.time - pd.Timedelta(hours=1) * (RIDE.row >= 100).astype(int)),
    ],
    ids=["no times", "clock reset"],
)
def test_track_without_usable_times_is_cut_by_distance(open_page, working_directory, list_kept_rows, table):
    browser = open_page(write_report(working_directory, table))
    browser.tap(browser.locate(".chart"))
    lon = float(browser.list_texts("#readout td")[1].split(", ")[1])
    pinned_row = int((table.lon - lon).abs().idxmin())
    assert list_kept_rows(get_command(browser, "Keep from the pin on")) == list(range(pinned_row, 600))
    assert list_kept_rows(get_command(browser, "Keep up to the pin")) == list(range(pinned_row + 1))


@on_desktop
def test_cropped_track_without_times_offers_no_wrong_command(open_page, working_directory):
    browser = open_page(write_report(working_directory, RIDE.drop(columns="time"), "--crop", "1km.."))
    browser.tap(browser.locate(".chart"))
    assert browser.page.locator("code").count() == 0
    assert "without --crop" in browser.get_text("#cutting")


@on_desktop
def test_table_is_cut_by_absolute_time(open_page, working_directory, list_kept_rows):
    table = RIDE.assign(rider=np.where(RIDE.row < 300, "a", "b"))
    browser = open_page(write_report(working_directory, table, "--id", "rider"))
    start, end = select_span(browser)
    assert start < 300 < end
    assert list_kept_rows(get_command(browser, "Keep only the span")) == list(range(start, end + 1))
    assert "every track" in browser.get_text("#cutting")


@on_desktop
def test_command_for_an_archive_member_says_to_unpack_it(open_page, run_cli):
    write_files({"export.zip": make_zip({"activities/1.csv": encode_csv(RIDE)})})
    run_cli("smooth export.zip -o out --plot html")
    browser = open_page(Path("out/activities/1.html"))
    browser.tap(browser.locate(".chart"))
    assert get_command(browser, "Keep up to the pin").startswith("kalmantrack smooth 1.csv -o 1-cut.csv ")
    assert "unpack export.zip/activities/1.csv" in browser.get_text("#cutting")


def test_page_from_the_api_names_the_file_but_not_its_directory(tmp_path):
    write_files({tmp_path / "ride.csv": encode_csv(RIDE)})
    result = kalmantrack.smooth(kalmantrack.read(tmp_path / "ride.csv"), gps_noise=3)
    page = write_result_report(tmp_path, result).read_text()
    assert "kalmantrack smooth ride.csv -o ride-cut.csv --gps-noise 3" in page
    assert tmp_path.name not in page


@pytest.mark.parametrize("arguments", REPEATED_ARGUMENTS)
def test_command_repeats_the_options_that_shape_the_output(working_directory, arguments):
    write_files({"other.csv": encode_csv(RIDE), "tiles/N45E007.hgt": bytes(2 * 1201**2)})
    page = write_report(working_directory, RIDE.assign(row=0), *arguments.split()).read_text()
    assert f'"kalmantrack smooth ride.csv -o ride-cut.csv {arguments}"' in page


def test_every_option_is_repeated_or_deliberately_not():
    classified = " ".join([*REPEATED_ARGUMENTS, UNREPEATED_OPTIONS]).split()
    options = [
        option for option in command_group.commands["smooth"].params if isinstance(option, click.Option)
    ]
    assert [option.opts[-1] for option in options if option.opts[-1] not in classified] == []
