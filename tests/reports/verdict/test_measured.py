"""Measured traffic overrules Ready, in the verdict, the downtime and the comparison."""

from dataclasses import replace

import pytest

from tests.reports.verdict.stories import (
    crashed,
    evicted,
    judged,
    said,
    scenario,
    started,
    story,
    traffic,
    workload,
)
from twin.reports.compare.brief import comparison_brief
from twin.reports.compare.comparison import Side, compare
from twin.reports.downtime.split import split_downtime
from twin.reports.render.formats import render
from twin.reports.verdict.judge import Judge

WEB = workload("a1", "b1")
# Without a probe, each new pod is Ready at once, and the old ones go.
ROLLOUT = (
    "3 Deployment/web rolloutStarted\n8 Deployment/web rolloutFinished",
    started(3, "web-2@a1", takes=1),
    evicted(4, "web-0@a1", "Deleted"),
    started(5, "web-3@b1", takes=1),
    evicted(7, "web-1@b1", "Deleted"),
)
ALLOWED = "traffic: [{service: web, rate: 10}]\nexpect: [{service: web, maxErrorRate: 100%}]"


def real(*lines, failing, end=30, workloads=WEB, share=1.0):
    return story(workloads, *lines, end=end, source="live", traffic=traffic(end, failing, share))


def forecast(end=10, failing=(7,), share=0.1):
    return story(WEB, *ROLLOUT, end=end, traffic=traffic(end, failing, share))


def test_ready_pods_that_answer_nothing_do_not_serve():
    run = real(*ROLLOUT, failing=range(8, 20))
    judgement = judged(run)
    (web,) = judgement.workloads
    assert (web.min_ready, web.min_serving, web.outages) == (2, 0, ((8, 20),))
    assert said(judgement) == "FAIL error dark, error error-rate"
    for finding in judgement.findings:
        assert (
            finding.cause == "its pods were Ready, but answered no request to Service default/web"
        )
        assert finding.fix.startswith("add a readinessProbe")
    assert [split.short_ms["detection"] for split in split_downtime(run)] == [12_000]


def test_a_run_that_ends_unanswered_is_still_dark():
    judgement = judged(real(*ROLLOUT, failing=(8, 9), end=10), ALLOWED)
    assert [f.summary for f in judgement.of("error")] == ["goes dark at 8 s and is still dark"]


def test_pods_to_which_nothing_happened_are_overruled_too():
    assert judged(real(failing=range(8, 20))).workloads[0].outages == ((8, 20),)


def test_an_outage_goes_on_until_its_ready_replacement_answers():
    lines = evicted(4, "web-0@a1"), started(4, "web-1@b1", takes=2)
    (web,) = judged(real(*lines, failing=range(5, 20), workloads=workload("a1"))).workloads
    assert web.outages == ((4.5, 20),)
    assert web.cause.startswith("its only pod was evicted from a1; then its pods were Ready, but")


@pytest.mark.parametrize(
    "run",
    [
        pytest.param(real(*ROLLOUT, failing=range(8, 20), share=0.9), id="some are answered"),
        pytest.param(real(crashed(5, "a1", "web-0"), failing=range(8, 20)), id="a lost pod"),
        pytest.param(
            real(
                "7 db-0@c1 notServing\n19 db-0@c1 serving",
                failing=range(8, 20),
                workloads=WEB | workload("c1", name="db"),
            ),
            id="what it calls is dark",
        ),
        pytest.param(
            replace(
                real(*ROLLOUT, failing=()),
                traffic=[r._replace(requests=2, failures=2 * (r.time_s > 7)) for r in traffic(10)],
            ),
            id="too few to tell",
        ),
    ],
)
def test_failures_that_have_another_explanation_make_nothing_dark(run):
    findings = judged(run).findings
    assert "dark:default/Deployment/web" not in [finding.id for finding in findings]
    assert {"unanswered", "no-endpoints"}.isdisjoint(finding.category for finding in findings)


def test_a_running_day_aborts_on_pods_that_only_seem_to_serve():
    run = real(*ROLLOUT, failing=range(8, 20))
    judge = Judge(run.initial, scenario("abort: [{workload: deploy/web, minServing: 1}]"))
    for event in run.timeline:
        judge.observe(event)
    for row in run.traffic[:8]:
        judge.observe_traffic(row)
    assert judge.violated(9000) is None
    judge.observe_traffic(run.traffic[8])
    assert judge.violated(10_000).summary == "falls to 0 serving; expected at least 1"


@pytest.mark.parametrize(
    ("twin", "run", "agrees", "lasting"),
    [
        (forecast(), real(*ROLLOUT, failing=(7,)), True, False),
        (forecast(), real(*ROLLOUT, failing=(7, 8)), False, False),
        # These come after the twin had settled.
        (forecast(), real(*ROLLOUT, failing=range(12, 20)), False, False),
        (forecast(), real(*ROLLOUT, failing=(9,), end=10), False, True),
        (forecast(11, range(7, 11), 1), real(*ROLLOUT, failing=range(7, 30)), True, False),
    ],
)
def test_failures_that_the_forecast_lacks_disagree(twin, run, agrees, lasting):
    sides = Side("forecast", [twin]), Side("real", [run])
    for first, other in (sides, sides[::-1]):
        comparison = compare(first, [other])
        assert comparison.agrees == agrees
        assert ("still fail at the end" in render(comparison_brief(comparison))) == lasting
