"""`twin compare`, as a user calls it."""

import csv
import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree as ET

import pytest

from tests.reports.stories import NASTY, nasty_run
from twin.reports.compare.brief import comparison_brief
from twin.reports.compare.comparison import Side, compare
from twin.reports.render.formats import render


def edited(source, target, edit):
    """Copy a real run, passing each row of its timeline through `edit`."""
    shutil.copytree(source, target)
    with (source / "timeline.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    with (target / "timeline.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *filter(None, map(edit, rows))])
    return target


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
