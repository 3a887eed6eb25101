"""What counts as a regression, and what explains it."""

from datetime import UTC, datetime

import pytest

from twin.reports.regress.facts import Facts
from twin.reports.regress.nightly import Outcome, hold_against
from twin.reports.regress.store import FORMAT, Baseline
from twin.reports.verdict.judgement import Finding

WEB, BATCH = "default/Deployment/web", "default/Deployment/batch"


def outcome(best, worst, severity="error", **more):
    finding = Finding("dark:web", severity, WEB, "is dark", downtime_seconds=worst, **more)
    return Outcome("s", "FAIL", (finding,), spread_seconds={finding.id: worst - best})


def second_night(first, second, before=None, after=None):
    settings = {"at": datetime(2030, 1, 1, tzinfo=UTC), "tolerance_seconds": 15}
    night = hold_against(Baseline(FORMAT, {}, {}), [first], Facts(before or {}), **settings)
    (entry,) = hold_against(night.baseline, [second], Facts(after or {}), **settings).entries
    return entry


@pytest.mark.parametrize(
    ("tonight", "status"),
    [
        pytest.param(outcome(75, 115), "unchanged", id="every seed later by the tolerance"),
        pytest.param(outcome(76, 116), "worse", id="every seed later by more"),
        pytest.param(outcome(60, 130), "unchanged", id="the worst seed later, as by chance"),
        pytest.param(outcome(60, 156), "worse", id="the worst seed later than chance explains"),
        pytest.param(outcome(40, 80), "better", id="every seed sooner"),
        pytest.param(outcome(60, 100, missing_replicas=9), "unchanged", id="a larger workload"),
    ],
)
def test_downtime_against_seeds_from_60_to_100_seconds(tonight, status):
    assert second_night(outcome(60, 100), tonight).status == status


def test_higher_severity_is_worse_at_any_downtime():
    assert second_night(outcome(9, 9, "warning"), outcome(9, 9)).reason == "warning → error"


@pytest.mark.parametrize(
    ("category", "causes"),
    [("no-capacity", (f"{BATCH}: replicas 1 → 50",)), ("single-replica", ())],
)
def test_another_workloads_growth_explains_only_a_lack_of_room(category, causes):
    before, after = ({BATCH: {"replicas": replicas}} for replicas in ("1", "50"))

    entry = second_night(outcome(9, 9), outcome(99, 99, category=category), before, after)

    assert entry.explained_by == causes


def loss(seconds, severity="error"):
    return Finding("customer-impact:shop", severity, WEB, "costs", downtime_seconds=seconds)


def nights(*findings_of, facts=({}, {}, {}), sights=((), ("requests",), ("requests",))):
    """Return the statuses of each night after the first."""
    baseline, statuses = Baseline(FORMAT, {}, {}), []
    for findings, known, sight in zip(findings_of, facts, sights, strict=False):
        tonight = [Outcome("s", "FAIL", findings, sight=sight)]
        at = datetime(2030, 1, 1, tzinfo=UTC)
        night = hold_against(baseline, tonight, Facts({WEB: known}), at=at, tolerance_seconds=15)
        baseline = night.baseline
        statuses.append((night.verdict, *(entry.status for entry in night.entries)))
    return statuses[1:]


def test_what_an_upgrade_uncovers_is_listed_apart_once_and_then_held_to():
    assert nights((), (loss(100),), (loss(100),)) == [("PASS", "uncovered"), ("PASS", "unchanged")]
    assert nights((), (loss(100),), (loss(200),))[1] == ("FAIL", "worse")


@pytest.mark.parametrize(
    ("finding", "fact", "status"),
    [
        (loss(100), "placement", "uncovered"),
        (loss(100), "replicas", "new"),
        (outcome(60, 100).findings[0], "placement", "new"),
    ],
)
def test_an_upgrade_hides_no_regression_of_the_same_night(finding, fact, status):
    assert nights((), (finding,), facts=({fact: "2"}, {fact: "1"}))[0][1] == status


@pytest.mark.parametrize(("fact", "status"), [("placement", "unchanged"), ("replicas", "worse")])
def test_a_loss_that_only_crosses_a_threshold_by_chance_is_no_regression(fact, status):
    findings = (loss(58, "warning"),), (loss(62),)
    assert nights(*findings, facts=({fact: "2"}, {fact: "1"}), sights=((), ()))[0][1] == status
