"""Traffic to an entry point: what the twin forecasts, and what a real run's requests show."""

import pytest

from tests.twin import builders as b
from tests.twin.application.shop import NODES, app, crash, finding, ingress, lost
from twin.drivers.studies.replay.steps import derive
from twin.engine.config import Settings
from twin.errors import InputError
from twin.reports.verdict.judge import Judge, judge
from twin.run import Initial, InitialNode, Run, TrafficRow

SHOP = "default/Ingress/shop"
CLUSTER = [*NODES, ingress("shop", "web"), *app("web", "a1", "b1")]
TRAFFIC = [{"entryPoint": "Ingress/shop", "rate": 20}]
INITIAL = Initial(nodes={"a1": InitialNode("a", True, False)})


def limit(seconds):
    return [{"entryPoint": SHOP, "maxLostSeconds": seconds}]


def real(*failures, requests=20):
    rows = [TrafficRow(s, "default", "Ingress/shop", requests, f) for s, f in enumerate(failures)]
    return Run("live", None, INITIAL, [], 1000 * len(rows), "duration", traffic=rows)


def test_the_twin_fails_as_many_requests_as_the_entry_point_loses():
    story = b.play(CLUSTER, crash("a1", traffic=TRAFFIC))
    assert {(row.namespace, row.service) for row in story.run.traffic} == {
        ("default", "Ingress/shop")
    }
    assert sum(row.failures for row in story.run.traffic) == pytest.approx(20 * lost(story), 0.01)
    assert finding(story, "customer-impact").workload == "default/Deployment/web"
    assert "error-rate" not in story.codes


def test_its_requests_load_the_pods_behind_it():
    behaviors = [{"workload": "deploy/web", "capacity": 15}]
    story = b.play(CLUSTER, crash("a1", traffic=TRAFFIC, behaviors=behaviors))
    assert "overload" in {cause.failure for cause in story.run.root_causes[SHOP]}


@pytest.mark.parametrize(
    ("entry", "error"),
    [
        ({"entryPoint": "Ingress/shpo"}, rf'traffic\[0\].entryPoint: no entry point.*"{SHOP}"'),
        ({"entryPoint": SHOP, "service": "web"}, "has both service and entryPoint"),
        ({}, "give service or entryPoint"),
    ],
)
def test_traffic_needs_one_target_that_exists(entry, error):
    with pytest.raises(InputError, match=error):
        b.play(CLUSTER, crash("a1", traffic=[entry | {"rate": 1}]))


@pytest.mark.parametrize(("seconds", "verdict"), [(1.5, "FAIL"), (2, "PASS")])
def test_a_real_run_loses_the_share_of_each_second_that_failed(seconds, verdict):
    scenario = b.scenario_of({"traffic": TRAFFIC, "expect": limit(seconds)})
    judgement = judge(real(0, 20, 10, 5, 0, 1), scenario)
    (result,) = judgement.entry_points
    assert (result.entry_point, result.lost_seconds, result.peak_error_rate) == (SHOP, 1.8, 1)
    assert judgement.verdict == verdict


def test_a_real_loss_that_goes_on_to_the_end_fails_however_small():
    scenario = b.scenario_of({"traffic": TRAFFIC, "expect": limit(60)})
    (only,) = judge(real(0, 2, 3, 2, 4, 2), scenario).findings
    assert (only.severity, f"leaves {SHOP} failing 10 %" in only.summary) == ("error", True)


@pytest.mark.parametrize("scenario", [{"traffic": TRAFFIC}, {"expect": limit(60)}])
@pytest.mark.parametrize("run", [real(), real(0, 0, requests=0)])
def test_an_entry_point_without_real_requests_does_not_pass(scenario, run):
    judgement = judge(run, b.scenario_of(scenario))
    assert (judgement.verdict, judgement.entry_points) == ("UNKNOWN", ())


def test_lost_seconds_abort_once_they_are_measured():
    following = Judge(INITIAL, b.scenario_of({"traffic": TRAFFIC, "abort": limit(6)}))
    broken = []
    for row in real(*[20] * 7).traffic:
        following.observe_traffic(row)
        broken.append(bool(following.violated(1000 * row.time_s + 2500)))
    assert broken == [False] * 6 + [True]


def test_a_replay_sends_to_the_entry_point_again():
    (entry,) = derive(real(0, 0), Settings()).traffic
    assert (entry.entry_point, entry.rate_per_second) == (SHOP, 20)
