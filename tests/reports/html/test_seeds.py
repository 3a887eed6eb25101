"""A headline and the figures beside it agree, or say which run each is from."""

import re

import pytest

from tests.paths import DISRUPTIONS, ROOT
from twin import load_cluster
from twin.reports.rehearsal import Rehearsal
from twin.reports.render.formats import render
from twin.reports.render.run_brief import run_brief
from twin.reports.studies.sweep import Sweep, Target, TargetResult
from twin.reports.studies.sweep_brief import sweep_brief
from twin.reports.verdict.judgement import Finding, Judged, Judgement
from twin.run import Initial, Run


def rehearse(case, cluster="cluster.json.gz", **options):
    twin = load_cluster(case / cluster, assume_none="pdb")
    return twin.rehearse(case / "scenario.yaml", **options)


def head_of(result):
    """Return the headline of the page, and its tiles by label."""
    page = result.render("html")
    headline = " ".join(re.search(r"<h1>(.*?)</h1>", page, re.DOTALL)[1].split())
    return headline, dict(re.findall(r'class="tile"><span>(.*?)</span><b.*?>(.*?)</b>', page))


def test_headline_from_another_seed_than_the_tiles_names_both_seeds():
    result = rehearse(DISRUPTIONS / "zone-recovers")
    workloads = result.workloads()
    darkest = workloads.loc[workloads["downtime_seconds"].idxmax()]
    assert darkest["seed"] != result.seed

    headline, tiles = head_of(result)

    assert headline.endswith(f"for {darkest['downtime_seconds']:.0f} s (seed {darkest['seed']})")
    assert all(label.endswith(f", seed {result.seed}") for label in tiles)
    assert headline in result.render("markdown")


def test_headline_from_the_rollout_says_that_the_tiles_come_after_it(tmp_path):
    change = tmp_path / "change.yaml"
    change.write_text(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},"
        " spec: {template: {spec: {nodeSelector: {disk: none}}}}}"
    )

    headline, tiles = head_of(rehearse(DISRUPTIONS / "game-day", changes=change, seed=1))

    assert headline.endswith("in the rollout")
    assert all(label.endswith(", after the rollout") for label in tiles)


def test_headline_counts_the_workloads_that_the_tile_does():
    headline, tiles = head_of(rehearse(ROOT / "examples/mechanisms/webhook", "cluster.yaml"))

    assert headline.startswith(f"{tiles['Workloads affected']} workloads affected")


@pytest.fixture
def mixed():
    """Seed 1 is the worst, and only seed 2 has the longest outage."""

    def judged(seed, **dark):
        findings = tuple(
            Finding(f"dark:{name}", "error", name, "is dark", downtime_seconds=seconds)
            for name, seconds in dark.items()
        )
        return Judged(Run("twin", seed, Initial(), [], 1, "settled"), Judgement("FAIL", findings))

    return Rehearsal("drill", (judged(1, a=5, b=5), judged(2, c=50)))


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_head_says_when_its_counts_come_from_several_seeds(mixed, output):
    note = "Findings are from all seeds; the count of workloads is from that seed."

    assert note in render(run_brief(mixed), output)
    assert note not in render(run_brief(Rehearsal("drill", mixed.runs[:1] * 2)), output)


def test_row_of_a_sweep_names_the_seed_of_its_finding(mixed):
    result = TargetResult(Target("a1", ("a1",), {"node": "a1"}), mixed)

    text = render(sweep_brief(Sweep("drill", "node", False, (1, 2), (result,))))

    assert "c is dark (seed 2), and 2 more" in text
