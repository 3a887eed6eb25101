"""The Eviction API: which pods a PodDisruptionBudget protects."""

from tests.twin import builders as b


def test_budget_holds_a_pod_that_runs_but_has_yet_to_pass_its_startup_probe():
    probe = {"startupProbe": {"tcpSocket": {"port": 80}, "failureThreshold": 99}}
    web = b.deployment("web", container=probe, affinity=b.ON_A1)
    steps = [
        {"deletePod": {"selector": "app=web"}},
        {"at": 9, "drain": {"node": "a1", "timeout": 20}},
    ]
    scenario = {"steps": steps, "behaviors": [{"readyAfter": 60}]}
    story = b.play([*b.THREE_NODES, web, b.budget("web", minAvailable=1)], scenario)
    assert "drain-blocked" in story.codes
