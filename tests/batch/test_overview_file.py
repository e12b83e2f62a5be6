"""Which reports an output directory's overview lists, and which files it leaves alone."""

import json
import re
from pathlib import Path

import pytest

from tests.helpers import (
    linux_only,
    make_ride_csv,
    read_files,
    start_process,
    wait_until,
    write_files,
)

USER_PAGE = b"<h1>My own page</h1>"


@pytest.fixture(autouse=True)
def input_files(working_directory):
    write_files(
        {"in/a.csv": make_ride_csv(0), "in/sub/b.csv": make_ride_csv(1), "more/c.csv": make_ride_csv(2)}
    )


def read_activities(path="out/index.html"):
    return json.loads(re.search(r'id="data">(.*?)</script>', Path(path).read_text())[1])["activities"]


def list_reports(path="out/index.html"):
    return [activity["url"] for activity in read_activities(path)]


def test_reports_share_one_script_and_a_single_report_contains_it(run_cli):
    assert "Overview: out/index.html\n2 smoothed" in run_cli("smooth in -o out --plot html").stderr
    [script] = Path("out").glob("*.js")
    assert f'src="{script.name}"' in Path("out/a.html").read_text()
    assert f'src="../{script.name}"' in Path("out/sub/b.html").read_text()
    assert script.read_text() not in Path("out/a.html").read_text()
    for arguments in ("-o single/ --plot html", "-o single/a.gpx --plot single/a.html"):
        run_cli(f"smooth in/a.csv {arguments}")
        assert set(read_files("single")) == {"a.gpx", "a.html"}
        assert script.read_text() in Path("single/a.html").read_text()


def test_overview_is_in_the_plot_directory_and_only_for_html(run_cli):
    run_cli("smooth in -o out --plot pages/.html")
    run_cli("smooth more -o out --plot svg")
    assert list_reports("pages/index.html") == ["a.html", "sub/b.html"]
    assert not Path("out/index.html").exists()


def test_resumed_run_restores_the_overview_and_the_script(run_cli):
    run_cli("smooth in -o out --plot html")
    expected = read_files("out")
    for path in (Path("out/index.html"), Path("out/a.html"), *Path("out").glob("*.js")):
        path.unlink()
    assert "1 smoothed, 0 skipped, 0 failed, 1 already done" in run_cli("smooth in -o out --plot html").stderr
    assert read_files("out") == expected


@linux_only
def test_overview_is_complete_after_a_killed_run(run_cli):
    write_files({f"many/{index}.csv": make_ride_csv(index) for index in range(40)})
    with start_process("smooth many -o out --plot html --jobs 1") as process:
        wait_until(Path("out/0.html").exists)
        process.kill()
    run_cli("smooth many -o out --plot html")
    assert len(list_reports()) == 40


def test_overview_lists_the_reports_of_every_run_that_still_exist(run_cli):
    run_cli("smooth in -o out --plot html")
    run_cli("smooth more -o out --plot html")
    assert list_reports() == ["a.html", "c.html", "sub/b.html"]
    Path("out/a.html").unlink()
    write_files({"d.csv": make_ride_csv(3)})
    run_cli("smooth d.csv -o out/ --plot html")
    assert list_reports() == ["c.html", "d.html", "sub/b.html"]


def test_concurrent_runs_give_one_complete_overview():
    with (
        start_process("smooth in -o out --plot html") as first,
        start_process("smooth more -o out --plot html") as second,
    ):
        assert (first.wait(), second.wait()) == (0, 0)
    assert list_reports() == ["a.html", "c.html", "sub/b.html"]


def test_input_with_two_reports_is_counted_once(run_cli):
    run_cli("smooth more -o out --plot html")
    run_cli("smooth more -o out --plot html --format same")
    assert list_reports() == ["c.csv.html"]


def test_overview_describes_only_the_cropped_span(run_cli):
    run_cli("smooth more -o out --plot html")
    [whole] = read_activities()
    run_cli("smooth more -o out --plot html --crop 0:01:00.. --overwrite")
    [cropped] = read_activities()
    assert cropped["startTime"] == "2024-05-01T08:01:00Z"
    assert cropped["distance"] == pytest.approx(295, rel=0.1)
    _, south, _, north = whole["outline"]["bounds"]
    assert cropped["outline"]["bounds"][1] == pytest.approx((south + north) / 2, abs=20)


@pytest.mark.parametrize("name", ["index", "Index", "kalmantrack-index"])
def test_activity_named_like_the_overview_gets_another_report_name(run_cli, name):
    write_files({f"more/{name}.csv": make_ride_csv(3)})
    run_cli("smooth in -o out --plot html")
    assert run_cli("smooth more -o out --plot html").status == 0
    assert f"{name}.gpx.html" in list_reports()
    assert {f"{name}.gpx", f"{name}.gpx.html"} <= set(read_files("out"))


@pytest.mark.parametrize("is_edited_overview", [False, True])
def test_index_page_of_the_user_is_kept(run_cli, is_edited_overview):
    content = USER_PAGE
    if is_edited_overview:
        run_cli("smooth in -o out --plot html")
        content = Path("out/index.html").read_bytes().replace(b"<h1>Activities", b"<h1>My year")
    write_files({"out/index.html": content})
    for _ in range(2):
        result = run_cli("smooth in -o out --plot html --overwrite")
        assert (result.status, Path("out/index.html").read_bytes()) == (0, content)
        assert "Overview: out/kalmantrack-index.html" in result.stderr
    assert list_reports("out/kalmantrack-index.html") == ["a.html", "sub/b.html"]


def test_overview_without_a_free_name_is_an_error_that_stops_nothing_else(run_cli):
    write_files({"out/index.html": USER_PAGE, "out/kalmantrack-index.html": USER_PAGE})
    result = run_cli("smooth in -o out --plot html --stats s.csv")
    assert result.status == 1
    assert "error: cannot write the overview" in result.stderr
    assert Path("out/index.html").read_bytes() == Path("out/kalmantrack-index.html").read_bytes() == USER_PAGE
    assert Path("s.csv").exists()


def test_input_named_index_html_is_kept(run_cli):
    write_files({"out/index.html": make_ride_csv(3)})
    run_cli("smooth out/index.html more -o out --plot html --overwrite")
    assert Path("out/index.html").read_bytes() == make_ride_csv(3)


def test_edited_script_is_kept(run_cli):
    run_cli("smooth in -o out --plot html")
    [script] = Path("out").glob("*.js")
    script.write_text("// mine")
    assert "was edited" in run_cli("smooth in -o out --plot html --overwrite").stderr
    assert script.read_text() == "// mine"


def test_output_directory_may_be_the_input_directory(run_cli):
    run_cli("smooth in -o in --plot html")
    write_files({"in/d.csv": make_ride_csv(3)})
    assert "1 smoothed, 0 skipped, 0 failed, 2 already done" in run_cli("smooth in -o in --plot html").stderr
    assert list_reports("in/index.html") == ["a.html", "d.html", "sub/b.html"]


def test_report_of_an_earlier_release_joins_the_overview_when_it_is_made_again(run_cli):
    run_cli("smooth in -o out --plot html")
    for path in Path("out/.kalmantrack").glob("*.json"):
        entry = json.loads(path.read_text()) | {"version": "0.1.9"}
        entry.pop("overview", None)
        del entry["stats"]["stop_list"]
        path.write_text(json.dumps(entry))
    assert run_cli("smooth more -o out --plot html").status == 0
    run_cli("smooth in -o out --plot html")
    assert list_reports() == ["a.html", "c.html", "sub/b.html"]
