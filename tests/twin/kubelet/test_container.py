"""A container's probes, memory limit and restart rules."""

import pytest

from tests.twin import builders as b


def test_ready_pod_that_never_answers_is_not_taken_to_serve():
    cluster = [*b.TWO_NODES, b.deployment("web", container={"readinessProbe": None})]
    mute = {"selector": "app=web", "readyAfter": "never"}
    assert b.play(cluster, {"behaviors": [mute], "steps": [b.scale_web(3)]}).verdict == "FAIL"


def test_pod_that_could_answer_is_dark_until_its_probe_lets_requests_in():
    probe = {"readinessProbe": {"tcpSocket": {"port": 80}, "initialDelaySeconds": 60}}
    story = b.play(
        [*b.THREE_NODES, b.deployment("web", container=probe, affinity=b.ON_A1)],
        {"steps": [b.DRAIN_A1_AT_5S]},
    )
    assert story.verdict == "FAIL"
    assert 60 <= story.judgement.workloads[0].downtime_seconds <= 72


def test_container_over_its_limit_is_killed_when_it_gets_there():
    limited = {"resources": {"limits": {"memory": "1Gi"}}}
    story = b.play(
        [b.node("a1"), b.deployment("web", container=limited)],
        "behaviors: [{selector: app=web, memory: 4Gi, memoryAfter: 100s}]",
    )
    assert story.times("exited", detail="main OOMKilled 137")[0] == pytest.approx(25)
    assert not story.rows("scheduled")
    assert story.rows("crashLooping")
    assert "oom" in story.codes


@pytest.mark.parametrize(("code", "restarted"), [(42, True), (1, False)])
def test_restart_rule_overrides_the_policy_for_its_exit_codes(code, restarted):
    rule = {"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}}
    task = b.pod("task", container={"restartPolicy": "Never", "restartPolicyRules": [rule]})
    story = b.play([b.node("a1"), task], f"steps: [killContainer: {{pod: task, exitCode: {code}}}]")
    assert bool(story.rows("restarted")) is restarted
    assert bool(story.rows("failed", "task")) is not restarted
