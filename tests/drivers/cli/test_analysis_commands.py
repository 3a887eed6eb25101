"""`twin demo`, `twin compare` and `twin report`, as a user calls them."""

import csv
import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree as ET

import pytest

from tests.reports.stories import NASTY, RECORDINGS, nasty_run
from twin.drivers.cli.main import main
from twin.reports.compare.brief import comparison_brief
from twin.reports.compare.comparison import Side, compare
from twin.reports.render.formats import render


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def twin(capsys):
    def call(*argv):
        capsys.readouterr()
        return main(list(map(str, argv))), *capsys.readouterr()

    return call


def edited(source, target, edit):
    """Copy a real run, passing each row of its timeline through `edit`."""
    shutil.copytree(source, target)
    with (source / "timeline.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    with (target / "timeline.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *filter(None, map(edit, rows))])
    return target


def test_demo_works_in_an_empty_folder_and_twice(tmp_path, monkeypatch, twin):
    monkeypatch.chdir(tmp_path)

    first, second = twin("demo"), twin("demo")

    assert first == second
    code, out, err = first
    assert code == 0
    assert out.index("audit:") < out.index("checkout is dark") < out.index("AGREE")
    assert len(out.splitlines()) <= 75
    assert "twin-runs/demo/report.html" in err
    assert "real-3" in (tmp_path / "twin-runs/demo/report.html").read_text("utf-8")


def test_demo_says_how_to_repeat_its_audit(tmp_path, twin):
    _, out, err = twin("demo", "--out", tmp_path / "my demo")

    (line,) = (line for line in err.splitlines() if line.startswith("Repeat the audit: twin "))
    code, again, _ = twin(*shlex.split(line.partition(": twin ")[2]))
    assert code == 1
    assert again in out
    assert str(tmp_path / "my demo/audit.html") in err
    assert "shop/Ingress/store" in (tmp_path / "my demo/audit.html").read_text("utf-8")


@pytest.mark.parametrize("output", ["json", "markdown", "junit"])
def test_demo_gives_programs_only_the_comparison(tmp_path, twin, output):
    code, out, _ = twin("demo", "--out", tmp_path, "-o", output)

    _, compared, _ = twin("compare", tmp_path / "twin", *tmp_path.glob("real-*"), "-o", output)
    assert code == 0
    assert len(out.splitlines()) == len(compared.splitlines())
    assert "shop/" not in out


def test_demo_embeds_the_recording_unchanged(demo):
    for path in (RECORDINGS / "game-day").glob("real-*/*.csv"):
        assert (demo / path.parent.name / path.name).read_bytes() == path.read_bytes()


def test_twin_and_real_split_the_game_day_alike(demo, twin):
    _, out, _ = twin("compare", demo / "twin", *sorted(demo.glob("real-*")), "-o", "json")

    splits = {(each["workload"], each["run"]): each for each in json.loads(out)["downtime"]}
    assert len(splits) == 4 * 4
    for (workload, _), split in splits.items():
        assert sum(split["parts"].values()) == pytest.approx(split["outageSeconds"])
        assert split["parts"] == pytest.approx(splits[workload, "twin"]["parts"], abs=15)
    # The node lost power at 60.31 s, and the replacement was Ready at 180.07 s.
    dark = splits["default/Deployment/checkout", "real-1"]["downtimeSeconds"]
    assert dark == pytest.approx(119.76, abs=0.5)


def test_reported_split_sums_to_the_verdicts_downtime(demo, twin, tmp_path):
    code, out, _ = twin("report", demo / "twin", "-o", "json", "--out", tmp_path / "again.html")

    report = json.loads(out)
    assert code == 1
    assert {each["workload"]: each["downtimeSeconds"] for each in report["downtime"]} == {
        each["workload"]: each["downtimeSeconds"] for each in report["workloads"]
    }
    assert (tmp_path / "again.html").read_bytes() == (demo / "twin/report.html").read_bytes()


def test_report_restores_a_deleted_page(demo, twin, tmp_path):
    run = shutil.copytree(demo / "twin", tmp_path / "run")
    (run / "report.html").unlink()

    _, out, _ = twin("report", run)

    assert out.startswith("FAIL")
    assert (run / "report.html").is_file()


def test_late_event_is_named_and_fails_until_the_tolerance_allows_it(demo, twin, tmp_path):
    def delay(row):
        return ["220", *row[1:]] if row[0] == "180.07" else row

    late = edited(demo / "real-1", tmp_path / "late", delay)

    code, out, _ = twin("compare", demo / "twin", late, "--out", tmp_path / "report")
    assert code == 1
    assert "they part first at default/Deployment/checkout ready" in out
    parting = json.loads((tmp_path / "report/comparison.json").read_text())["others"][0]
    assert parting["firstDivergence"]["otherMin"] == 220
    assert twin("compare", late, demo / "twin", "--tolerance", "1m")[0] == 0


def test_lone_timeline_is_enough_and_is_held_to_the_end(demo, twin, tmp_path):
    whole = edited(demo / "real-2", tmp_path / "whole", lambda row: row)
    cut = edited(demo / "real-2", tmp_path / "cut", lambda row: float(row[0]) < 150 and row)
    for folder in (whole, cut):
        (folder / "traffic.csv").unlink()

    assert twin("compare", demo / "twin", whole / "timeline.csv")[0] == 0
    assert twin("compare", demo / "twin", cut)[0] == 1


def test_empty_runs_are_unknown_in_every_format(demo, twin, tmp_path):
    empty = edited(demo / "real-1", tmp_path / "empty", lambda row: None)
    (empty / "traffic.csv").unlink()

    for output in ("text", "json", "markdown", "junit"):
        assert twin("compare", empty, empty, "-o", output, "--out", tmp_path / "out")[0] == 3
    assert ET.fromstring(twin("compare", empty, empty, "-o", "junit")[1]).get("errors") == "1"


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["compare", "twin"], "name another run"),
        (["compare", "twin", "nowhere"], "no such folder"),
        (["compare", "twin", "real-1", "--tolerance", "soon"], "--tolerance"),
        (["compare", "twin", "real-1", "--out", "twin"], "holds a run"),
        (["report", "real-1"], "has no verdict"),
        (["demo", "--out", "real-1"], "did not write"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(demo, twin, monkeypatch, argv, message):
    monkeypatch.chdir(demo)
    before = sorted(demo.rglob("*"))

    code, _, err = twin(*argv)

    assert code == 2
    assert message in err
    assert sorted(demo.rglob("*")) == before


def test_names_stay_text_in_every_format():
    run = nasty_run()
    result = compare(Side("a", [run]), [Side("b", [replace(run, timeline=run.timeline[:-1])])])
    brief, subject = comparison_brief(result), f"default/Deployment/{NASTY}"

    assert subject in render(brief, "text")
    assert json.loads(render(brief, "json"))["others"][0]["firstDivergence"]["subject"] == subject
    failed = ET.fromstring(render(brief, "junit")).find(".//testcase[failure]")
    assert failed.get("name") == subject
    assert not any(raw in render(brief, "markdown") for raw in ("<script", "1|", "[red]"))


def test_run_report_imports_neither_pandas_nor_plotly(demo):
    code = (
        "import sys; from twin.reports.folder import read_rehearsal;"
        "from twin.reports.html.run import render_run; render_run(read_rehearsal(sys.argv[1]));"
        "print([name for name in ('pandas', 'plotly') if name in sys.modules])"
    )

    printed = subprocess.check_output([sys.executable, "-c", code, demo / "twin"], text=True)

    assert printed.strip() == "[]"
