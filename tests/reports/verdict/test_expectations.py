"""`expect`, `ignore`, `defaults` and `abort`."""

import pytest

from tests.reports.verdict.stories import (
    crashed,
    evicted,
    judged,
    pending,
    said,
    scenario,
    started,
    story,
    traffic,
    workload,
)
from twin.reports.verdict.judge import Judge

MOVED = (evicted(5, "web-0@a1"), started(5, "web-9@b1", 60))
DARK = story(workload("a1"), *MOVED)
DIP = story(workload("a1", "b1", "c1"), *MOVED)
STRANDED = (workload("a1", "b1"), evicted(5, "web-0@a1"), pending(5, "web-9"))
NEW = story(
    {}, "5 Deployment/web desired 1", started(5, "web-0@a1"), new=["default/Deployment/web"]
)
UNNOTICED = story(
    workload("a1"), "5 a1 crashed\n5 web-0@a1 notServing\n40 a1 recovered", "45 web-0@a1 serving"
)


@pytest.mark.parametrize(
    ("run", "condition", "expected"),
    [
        (DIP, "minReady: 2", "PASS"),
        (DIP, "minReady: 3", "FAIL error min-ready"),
        (DIP, "minServing: 67%", "FAIL error min-serving"),
        (DIP, "maxUnavailable: 1", "PASS"),
        (DIP, "maxUnavailable: 33%", "FAIL error max-unavailable"),
        (DIP, "recoversWithin: 60s", "PASS"),
        (DIP, "recoversWithin: 59s", "FAIL error recovers-within"),
        (DARK, "maxDowntime: 2m", "PASS"),
        (DARK, "maxDowntime: 59s", "FAIL error max-downtime"),
        (DARK, "recoversWithin: 2m", "PASS"),
        (DARK, "minReady: 0", "PASS"),
        (UNNOTICED, "minReady: 1", "FAIL error dark"),
        (NEW, "minReady: 1", "PASS"),
        (NEW, "minReady: 2", "FAIL error min-ready"),
        (story(workload("a1")), "minReady: 2", "FAIL error min-ready"),
        (story(workload("!a1")), "maxDowntime: 1m", "FAIL error max-downtime"),
        (story(*STRANDED), "minReady: 1", "PASS"),
        (story(*STRANDED, end=9), "recoversWithin: 1m", "FAIL error recovers-within"),
        (
            story(*STRANDED, end=9, because="duration"),
            "recoversWithin: 1m",
            "UNKNOWN unknown recovers-within",
        ),
        (story(workload("a1", name="api")), "minReady: 1", "UNKNOWN unknown unchecked"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_workload_condition(run, condition, expected):
    assert said(judged(run, f"expect: [{{workload: deploy/web, {condition}}}]")) == expected


def test_selector_counts_a_quorum_of_small_workloads_together():
    brokers = {}
    for name, node in {"ka": "a1", "kb": "b1", "kc": "c1"}.items():
        brokers |= workload(node, kind="StatefulSet", name=name, labels=[{"app": "kafka"}])
    text = "expect: [{selector: app=kafka, minServing: 2}]"
    one = evicted(5, "ka-0@a1"), started(6, "ka-0@b1", 60)
    two = evicted(9, "kb-0@b1"), started(10, "kb-0@c1", 60)
    assert said(judged(story(brokers, *one), text)) == "PASS"
    assert said(judged(story(brokers, *one, *two), text)) == "FAIL error min-serving"


def test_selector_does_not_let_one_workload_cover_for_another():
    front = [{"tier": "front"}]
    both = workload("a1", "b1", labels=front) | workload("b1", "c1", name="api", labels=front)
    judgement = judged(story(both, *MOVED), "expect: [{selector: tier=front, minReady: 2}]")
    assert [finding.id for finding in judgement.findings] == ["min-ready:default/Deployment/web"]


def test_selector_for_some_of_a_workloads_pods_cannot_be_checked():
    run = story(workload("a1", "b1", labels=[{"role": "primary"}, {"role": "replica"}]), *MOVED)
    assert judged(run, "expect: [{selector: role=primary, minReady: 1}]").verdict == "UNKNOWN"


@pytest.mark.parametrize(
    ("rows", "condition", "expected"),
    [
        (traffic(100, range(5)), "maxErrorRate: 5%", "PASS"),
        (traffic(100, range(6)), "maxErrorRate: 5%", "FAIL error max-error-rate"),
        (traffic(100, {0, 1}), "maxErrorRate: 20%, window: 10s", "PASS"),
        (traffic(100, {97, 98, 99}), "maxErrorRate: 20%, window: 10s", "FAIL error max-error-rate"),
        ([], "maxErrorRate: 5%", "UNKNOWN unknown max-error-rate"),
    ],
)
def test_service_condition(rows, condition, expected):
    text = f"traffic: [{{service: web, rate: 10}}]\nexpect: [{{service: web, {condition}}}]"
    assert said(judged(story(workload("a1"), traffic=rows), text)) == expected


@pytest.mark.parametrize(
    ("end", "condition", "expected"),
    [
        ("35 1 finished drain", "finishesWithin: 30s", "PASS"),
        ("36 1 finished drain", "finishesWithin: 30s", "FAIL error finishes-within"),
        ("35 1 failed drain", "fails: true", "PASS"),
        ("35 1 finished drain", "fails: true", "FAIL error fails"),
        (
            "35 1 failed drain",
            "finishesWithin: 1m",
            "FAIL error finishes-within, error step-failed",
        ),
    ],
)
def test_step_condition(end, condition, expected):
    text = f"steps: [{{drain: {{node: a1}}}}]\nexpect: [{{step: 1, {condition}}}]"
    assert said(judged(story(workload("b1"), "5 1 started drain a1", end), text)) == expected


def test_step_that_never_starts_is_a_doubt():
    text = "steps: [{at: 1h, drain: {node: a1}}]"
    assert judged(story(workload("a1"), because="duration"), text).verdict == "UNKNOWN"


def test_finding_is_demanded_and_accepted_with_what_follows_from_it():
    text = "expect: [{finding: pinned}]"
    assert said(judged(story(workload("a1"), crashed(5, "a1", "web-0")), text)) == "PASS"
    assert said(judged(DIP, text)) == "FAIL error finding-missing"


def test_expecting_one_finding_accepts_no_unrelated_outage():
    run = story(workload("a1"), *MOVED, "500 Deployment/web misplaced web-9")
    assert said(judged(run, "expect: [{finding: misplaced}]")) == "FAIL error dark"


def test_without_defaults_only_expectations_and_doubts_count():
    text = "defaults: false\nexpect: [{workload: deploy/api, minReady: 1}]"
    both = workload("a1") | workload("b1", name="api")
    assert judged(story(both, *MOVED), text).findings == ()
    assert said(judged(story(both, *MOVED, "9 cluster gap 5"), text)) == "UNKNOWN unknown gap"


@pytest.mark.parametrize(
    ("entry", "verdict"),
    [
        ("namespace: default", "PASS"),
        ("selector: app=web", "PASS"),
        ("finding: dark", "PASS"),
        ("namespace: other", "FAIL"),
        ("workload: deploy/web, finding: short", "FAIL"),
    ],
)
def test_ignore(entry, verdict):
    assert judged(DARK, f"ignore: [{{{entry}}}]").verdict == verdict


def test_ignoring_a_workload_hides_neither_its_blocked_drain_nor_its_expectation():
    blocked = "5 1 started drain a1\n5 web-0@a1 evictionBlocked pdb\n35 1 failed drain"
    text = "ignore: [{namespace: default}]\nexpect: [{workload: deploy/web, minReady: 2}]"
    judgement = judged(story(workload("a1"), blocked), text)
    assert said(judgement) == "FAIL error drain-blocked, error min-ready"


def test_game_day_stops_once_a_full_window_is_over_its_limit():
    text = "traffic: [{service: web, rate: 10}]\n"
    text += "abort: [{service: web, maxErrorRate: 20%, window: 10s}]"
    follower = Judge(DIP.initial, scenario(text))
    stops = []
    for row in traffic(30, {0, 20, 21, 22}):
        follower.observe_traffic(row)
        if follower.violated((row.time_s + 1) * 1000):
            stops.append(row.time_s)
    assert stops[0] == 22


def test_game_day_stops_when_a_crash_leaves_too_few_serving():
    follower = Judge(DIP.initial, scenario("abort: [{workload: deploy/web, minServing: 3}]"))
    assert follower.violated(1000) is None
    follower.observe(story({}, "5 a1 crashed").timeline[0])
    assert follower.violated(5000).code == "min-serving"
