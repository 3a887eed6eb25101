"""Every output format gives the verdict first, stays short, and keeps names text."""

import json
from xml.etree import ElementTree as ET

import pytest

from tests.reports.verdict.stories import evicted, judged, started, story, workload
from twin.reports.rehearsal import Rehearsal, worst_first
from twin.reports.render import formats
from twin.reports.render.run_brief import run_brief
from twin.reports.verdict.change import compare_findings
from twin.reports.verdict.judgement import Finding, Judged, Judgement
from twin.run import Initial, Run

HOSTILE = "<script>|[red]\x1b[2J\x00\x9b\n=1 *é* ]]>"


def render(rehearsal, output="text", **options):
    return formats.render(run_brief(rehearsal), output, **options)


def rehearsal(*findings, verdict="FAIL", **fields):
    run = Run("twin", 1, Initial(), [], 1000, "settled")
    return Rehearsal("drill", (Judged(run, Judgement(verdict, findings)),), **fields)


def dark(name, severity="error", **fields):
    return Finding(f"dark:{name}", severity, f"x/Deployment/{name}", "is dark", **fields)


def over_seeds(*takes):
    runs = []
    for seed, took in enumerate(takes, 1):
        run = story(workload("a1"), evicted(5, "web-0@a1"), started(5.5, "web-9@b1", took))
        runs.append(Judged(Run(**{**vars(run), "seed": seed}), judged(run)))
    return Rehearsal("drill", worst_first(runs))


def test_worst_seed_decides_and_is_named_beside_the_median():
    several = over_seeds(10, 40, 20)
    text = render(several)
    assert text.split()[0] == "FAIL"
    assert "is dark for 40 s" in text
    assert "40 s (median 20 s)" in text
    assert "(1 FAIL, 2 PASS); --seed 2 repeats it" in text
    document = json.loads(render(several, "json"))
    assert (document["verdict"], document["seed"]) == ("FAIL", 2)
    assert document["ranges"][0]["medianDowntimeSeconds"] == 20


def test_hostile_text_stays_text():
    shown = rehearsal(Finding(HOSTILE, "error", HOSTILE, HOSTILE, HOSTILE, HOSTILE))
    outputs = {name: render(shown, name) for name in ("text", "markdown", "junit", "json")}
    assert all(c.isprintable() or c == "\n" for text in outputs.values() for c in text)
    assert "<script>|[red]\\x1b[2J" in outputs["text"]
    assert "&lt;script&gt;\\|\\[red\\]" in outputs["markdown"]
    assert "<script>" not in outputs["markdown"]
    assert "<script>|[red]" in ET.fromstring(outputs["junit"]).find(".//failure").text
    assert json.loads(outputs["json"])["findings"][0]["cause"] == HOSTILE


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_thousands_of_findings_are_summed(output):
    many = rehearsal(*(dark(f"w{n}") for n in range(3000)))
    assert len(render(many, output).splitlines()) < 40
    assert "2,98" in render(many, output)
    assert render(many, everything=True).count("is dark") == 3000


def test_colour_and_wrapping_are_for_terminals():
    shown = rehearsal(dark("web", cause="very " * 50))
    assert "\x1b" not in render(shown)
    assert "\x1b[1;31mFAIL" in render(shown, color=True)
    assert max(map(len, render(shown, width=80).splitlines())) <= 80


@pytest.mark.parametrize(
    ("severity", "verdict", "failures", "errors"),
    [("error", "FAIL", "1", "0"), ("unknown", "UNKNOWN", "0", "1"), ("warning", "PASS", "0", "0")],
)
def test_junit_is_green_only_for_a_pass(severity, verdict, failures, errors):
    root = ET.fromstring(render(rehearsal(dark("web", severity), verdict=verdict), "junit"))
    assert (root.get("failures"), root.get("errors")) == (failures, errors)


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ([], [dark("a")], "new"),
        ([dark("a", "info")], [dark("a")], "new"),
        ([dark("a")], [], "fixed"),
        ([dark("a", "warning")], [dark("a")], "worse"),
        ([dark("a")], [dark("a", "warning")], "better"),
        ([dark("a", downtime_seconds=40)], [dark("a", downtime_seconds=56)], "worse"),
        ([dark("a", downtime_seconds=40)], [dark("a", downtime_seconds=55)], "unchanged"),
        ([dark("a", downtime_seconds=400)], [dark("a", missing_replicas=1)], "worse"),
        ([dark("a", missing_replicas=1)], [dark("a", downtime_seconds=400)], "better"),
    ],
)
def test_findings_compare_by_id(before, after, status):
    (difference,) = compare_findings(before, after).differences
    assert difference.status == status


@pytest.mark.parametrize(
    ("old", "added", "verdict"),
    [
        ([dark("old")], [], "PASS"),
        ([dark("old")], [dark("web")], "FAIL"),
        ([dark("old", "unknown")], [], "PASS"),
        ([], [dark("web", "unknown")], "UNKNOWN"),
        ([Finding("no-pdb", "unknown", None, "no budgets were seen")], [], "UNKNOWN"),
    ],
)
def test_old_problems_do_not_block_a_change(old, added, verdict):
    rollout = rehearsal(verdict="PASS").worst
    changed = rehearsal(*old, *added, fail_on="new").against(rehearsal(*old), rollout)
    assert changed.verdict == verdict
    assert render(changed, "markdown").startswith(f"## {verdict}: drill, with the change")
    root = ET.fromstring(render(changed, "junit"))
    assert (root.get("failures") == "1") == (verdict == "FAIL")
