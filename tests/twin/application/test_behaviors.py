"""Whether a pod that the snapshot shows failing, or its replacement, goes on failing."""

import pytest

from tests.twin import builders as b


@pytest.mark.parametrize("state", [b.CRASH_LOOPING, None], ids=["crash loop", "long unready"])
@pytest.mark.parametrize(
    ("behavior", "verdict"), [({"readyAfter": "5s"}, "FAIL"), ({"exitAfter": "never"}, "PASS")]
)
def test_start_up_time_does_not_heal_a_failing_pod(state, behavior, verdict):
    failing = b.web_pod(2, "b1", ready=False, state=state)
    cluster = [
        *b.TWO_NODES,
        b.FIVE_HOURS_LATER,
        b.budget("web", minAvailable=1),
        b.web_pod(1, "a1"),
        failing,
    ]
    scenario = {"behaviors": [{"selector": "app=web", **behavior}], "steps": [b.DRAIN_A1]}
    assert b.play(cluster, scenario).verdict == verdict


def test_restart_is_not_known_to_cure_a_crash_loop():
    cluster = [*b.TWO_NODES, b.web_pod(1, "a1", ready=False, state=b.CRASH_LOOPING)]
    story = b.play(cluster, "steps: [rolloutRestart: {workload: deploy/web}]")
    assert (story.verdict, "was-failing" in story.codes) == ("UNKNOWN", True)


@pytest.mark.parametrize("sibling_is_well", [True, False])
def test_replacement_crashes_only_if_all_its_siblings_do(sibling_is_well):
    sibling = b.timed_pod("y", "b1") if sibling_is_well else b.crash_looping_pod("y", "b1")
    story = b.play(
        [*b.nodes("a1", "b1"), b.crash_looping_pod("x", "a1"), sibling], b.draining_a1("2m")
    )
    assert bool(story.rows("ready")) is sibling_is_well
