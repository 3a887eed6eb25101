"""A provider's upgrade of a node pool."""

import pytest

from tests.twin import builders as b
from twin.drivers.simulated.rehearse import run_judged
from twin.scenarios.loading import load_scenario


def upgrade(preset, objects, **params):
    scenario = load_scenario("pool-upgrade", {"preset": preset, **params})
    return b.Story(*run_judged(b.prepared_of([*b.nodes("a1", "b1", "c1"), *objects]), scenario, 1))


@pytest.mark.parametrize("preset", ["eks", "gke", "in-place"])
def test_upgrade_keeps_a_budgeted_workload_up(preset):
    web = [b.deployment("web", 3, affinity=b.apart("web")), b.budget("web", maxUnavailable=1)]
    story = upgrade(preset, [*web, b.workload("DaemonSet", "agent")])
    assert story.verdict == "PASS"
    assert story.rows("finished", "1")
    replaced = [row.name for row in story.rows("deleted", detail="replaced")]
    assert replaced == ([] if preset == "in-place" else ["a1", "b1", "c1"])
    assert min(w.min_serving for w in story.judgement.workloads if "web" in w.workload) == 2


@pytest.mark.parametrize(
    ("preset", "event", "minutes"), [("eks", "failed", 15), ("gke", "finished", 60)]
)
def test_provider_fails_or_forces_a_blocked_drain(preset, event, minutes):
    story = upgrade(
        preset,
        [b.deployment("web", 3), b.budget("web", minAvailable=3)],
        selector="kubernetes.io/hostname=a1",
    )
    assert story.time(event, "1") == pytest.approx(90 + minutes * 60, abs=40)


@pytest.mark.parametrize("respected", [True, False])
def test_do_not_disrupt_holds_an_upgrade_where_it_applies(respected):
    web = b.deployment("web", 3, annotations={"karpenter.sh/do-not-disrupt": "true"})
    story = upgrade("eks", [web], respectDoNotDisrupt=str(respected).lower())
    assert bool(story.rows("failed", "1")) is respected


def test_forced_upgrade_names_the_budget_that_it_broke():
    upgrade = {"node": "a1", "maxSurge": 1, "drainTimeout": "1h", "onTimeout": "force"}
    story = b.play(
        [*b.SPREAD_WEB, b.budget("web", maxUnavailable=0)], {"steps": [{"upgradeNodes": upgrade}]}
    )
    (finding,) = story.judgement.findings
    assert (finding.code, finding.severity) == ("drain-forced", "warning")
    assert finding.objects == ("default/PodDisruptionBudget/web",)


def test_upgrade_pauses_between_a_drain_and_the_nodes_end():
    story = b.play(b.SPREAD_WEB, {"steps": [{"upgradeNodes": {"node": "a1", "pause": "1m"}}]})
    assert 60 <= story.time("deleted", "a1") - story.time("deleted", "Deployment/web") <= 62
