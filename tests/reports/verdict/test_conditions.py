"""Latency as a condition, and what the verdict says of each expectation."""

import math
import random

import pytest

from tests.reports.verdict.stories import evicted, judged, said, scenario, started, story, workload
from twin.reports.verdict.judge import Judge
from twin.reports.verdict.rules.latency import bounds
from twin.run import TrafficRow

WEB = workload("a1", "b1")
FAST, SLOW = [10] * 20, [900] * 20
TRAFFIC = "traffic: [{service: web, rate: 20}]\n"


def percentile(latencies, share):
    return sorted(latencies)[math.ceil(share * len(latencies) / 100) - 1]


def rows(seconds, failures=0):
    return [
        TrafficRow(
            s, "default", "web", len(each), failures, *(percentile(each, p) for p in (50, 95, 99))
        )
        for s, each in enumerate(seconds)
    ]


def timed(seconds, condition, failures=0):
    run = story(WEB, end=len(seconds), source="live", traffic=rows(seconds, failures))
    return judged(run, f"{TRAFFIC}defaults: false\nexpect: [{{service: web, {condition}}}]")


@pytest.mark.parametrize(
    ("seconds", "condition", "outcome"),
    [
        ([FAST] * 19 + [SLOW], "maxLatency: 300ms", "met"),
        ([FAST] * 18 + [SLOW], "maxLatency: 300ms", "unchecked"),
        ([FAST] * 8 + [SLOW], "maxLatency: 300ms", "broken"),
        ([FAST] * 8 + [SLOW], "maxLatency: 300ms, percentile: 50", "met"),
        ([FAST] * 19 + [SLOW], "maxLatency: 300ms, percentile: 99", "broken"),
        ([FAST] * 19 + [SLOW], "maxLatency: 300ms, window: 5s", "broken"),
        ([SLOW], "maxLatency: 900ms", "met"),
        ([SLOW], "maxLatency: 899ms", "broken"),
    ],
)
def test_a_percentile_is_of_requests_and_not_an_average_of_seconds(seconds, condition, outcome):
    judgement = timed(seconds, condition)
    verdict = {"met": "PASS", "broken": "FAIL", "unchecked": "UNKNOWN"}[outcome]
    assert (judgement.verdict, judgement.expectations[0].outcome) == (verdict, outcome)


def test_the_verdict_never_contradicts_the_requests_themselves():
    draw = random.Random(1)
    for _ in range(200):
        seconds = [
            [round(draw.expovariate(1 / scale)) for _ in range(draw.randint(1, 150))]
            for scale in draw.choices([20, 100, 400], k=draw.randint(1, 5))
        ]
        share = draw.choice([50, 95, 99])
        true = percentile([each for second in seconds for each in second], share)
        least, most = bounds(rows(seconds), share)
        assert least <= true <= most
        assert seconds[1:] or least == most
        verdict = timed(seconds, f"maxLatency: 200ms, percentile: {share}").verdict
        assert verdict == ("FAIL" if least > 200 else "UNKNOWN" if most > 200 else "PASS")


def test_a_limit_that_timeouts_hide_is_not_met():
    assert timed([[1000] * 20], "maxLatency: 2s", failures=1).verdict == "PASS"
    (finding,) = timed([[1000] * 20], "maxLatency: 2s", failures=3).findings
    assert (finding.severity, finding.fix) == (
        "unknown",
        "set the traffic's timeout above maxLatency",
    )


def test_a_running_day_aborts_once_a_full_window_may_be_too_slow():
    text = TRAFFIC + "abort: [{service: web, maxLatency: 300ms, window: 3s}]"
    judge, found = Judge(story(WEB).initial, scenario(text)), []
    for row in rows([FAST[2:] + SLOW[:2], FAST, FAST]):
        judge.observe_traffic(row)
        found.append(judge.violated(1000 * (row.time_s + 1)))
    assert found[:2] == [None, None]
    assert found[2].summary == (
        "the p95 latency of Service default/web is 10 ms to 900 ms in its worst 3 s; "
        "the limit is 300 ms"
    )


def test_a_forecast_neither_fails_nor_claims_what_it_cannot_check():
    run = story(WEB, traffic=[TrafficRow(0, "default", "web", 20, 0)])
    text = "expect: [{service: web, maxLatency: 1ms}]\nabort: [{query: up, min: 1}]"
    judgement = judged(run, TRAFFIC + text)
    assert (said(judgement), judgement.expectations[0].outcome) == ("PASS", "unchecked")
    assert [each.rpartition(" ")[2] for each in judgement.assumptions] == [
        "`maxLatency`",
        "`query`",
    ]


@pytest.mark.parametrize(("because", "held"), [("settled", "met"), ("interrupted", "unchecked")])
def test_each_expectation_has_its_outcome_even_if_it_is_ignored(because, held):
    lines = (
        "1 1 started drain a1\n3 1 finished drain",
        evicted(1, "web-0@a1"),
        started(1, "web-2@b1"),
    )
    text = """
    steps: [drain: {node: a1}]
    ignore: [{finding: min-ready}]
    expect:
    - {workload: deploy/web, minReady: 2}
    - {workload: deploy/web, minReady: 50%}
    - {step: 1, fails: false}
    - {workload: deploy/other, minReady: 1}
    """
    results = judged(story(WEB, *lines, source="live", because=because), text).expectations
    assert [(each.condition, each.outcome) for each in results] == [
        ("workload: Deployment/web, minReady: 2", "broken"),
        ("workload: Deployment/web, minReady: 50%", held),
        ("step: 1, fails: false", "met"),
        ("workload: Deployment/other, minReady: 1", "unchecked"),
    ]
