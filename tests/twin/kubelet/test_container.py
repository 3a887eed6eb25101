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


@pytest.mark.parametrize(
    ("probe", "later"), [({"successThreshold": 2}, 10), ({"initialDelaySeconds": 15}, 20)]
)
def test_first_readiness_probe_runs_when_the_start_is_seen_but_may_not_be_enough(probe, later):
    def ready_at(fields):
        container = {"readinessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 10, **fields}}
        cluster = [b.node("a1"), b.deployment("web", container=container)]
        scenario = {"behaviors": [{"readyAfter": 0}], "steps": [b.scale_web(2)]}
        return b.play(cluster, scenario).times("ready")[0]

    assert ready_at({}) < 4
    assert ready_at(probe) == pytest.approx(ready_at({}) + later)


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
    kill = f"steps: [killContainer: {{pod: task, exitCode: {code}}}]"
    story = b.play([b.node("a1", version="v1.35.0"), task], kill)
    assert bool(story.rows("restarted")) is restarted
    assert bool(story.rows("failed", "task")) is not restarted


def restarting_all(version):
    rule = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [88]}}
    agent = {"name": "agent", "image": "a:1", "restartPolicy": "Always"}
    web = b.deployment("web", initContainers=[{"name": "setup", "image": "s:1"}])
    web["spec"]["template"]["spec"]["containers"].append(agent | {"restartPolicyRules": [rule]})
    return [b.node("a1", version=version), web]


@pytest.mark.parametrize(
    ("version", "code", "restarted"),
    [
        ("v1.36.0", 88, {"setup", "main", "agent"}),
        ("v1.36.0", 1, {"agent"}),
        ("v1.35.0", 88, {"agent"}),
    ],
)
def test_rule_restarts_all_containers_from_the_first_init(version, code, restarted):
    kill = {"killContainer": {"selector": "app=web", "container": "agent", "exitCode": code}}
    scenario = {"behaviors": [{"container": "setup", "exitAfter": "40s"}], "steps": [kill]}
    story = b.play(restarting_all(version), scenario)
    assert {row.detail for row in story.rows("restarted")} == restarted
    assert (story.times("ready")[-1] > 40) is ("setup" in restarted)


def test_run_does_not_wait_for_a_loop_of_restarts_of_all_containers():
    exits = {"container": "agent", "exitAfter": "20s", "exitCode": 88}
    story = b.play(restarting_all("v1.36.0"), {"behaviors": [exits]})
    assert story.run.ended_because == "settled"
    assert "crash-loop" in story.codes


@pytest.mark.parametrize("real", [True, False])
def test_restart_rule_counts_before_its_release_only_if_a_real_pod_has_it(real):
    rule = {"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}}
    spec = {"restartPolicy": "Never"}
    spec["container"] = {"restartPolicy": "Never", "restartPolicyRules": [rule]}
    task = b.found_pod("task", "a1", **spec) if real else b.pod("task", **spec)
    story = b.play([b.node("a1"), task], "steps: [killContainer: {pod: task, exitCode: 42}]")
    assert bool(story.rows("restarted")) is real
    assert ("ContainerRestartRules is off" in story.assumptions) is not real


@pytest.mark.parametrize(("version", "kills"), [("v1.34.0", [25]), ("v1.33.0", [])])
def test_pod_level_limit_binds_a_container_without_its_own(version, kills):
    web = b.deployment("web", resources={"limits": {"memory": "1Gi"}})
    scenario = "behaviors: [{selector: app=web, memory: 4Gi, memoryAfter: 100s}]"
    story = b.play([b.node("a1", version=version), web], scenario)
    assert story.times("exited", detail="main OOMKilled 137")[:1] == pytest.approx(kills)


def test_containers_share_the_pod_level_limit_and_the_largest_is_killed():
    web = b.deployment("web", resources={"limits": {"memory": "1000Mi"}})
    web["spec"]["template"]["spec"]["containers"].append({"name": "cache", "image": "c:1"})
    behaviors = [
        {"container": "main", "memory": "400Mi"},
        {"container": "cache", "memory": "800Mi", "memoryAfter": "80s"},
    ]
    story = b.play([b.node("a1"), web], {"behaviors": behaviors})
    assert {row.detail for row in story.rows("exited")} == {"cache OOMKilled 137"}
    assert story.times("exited")[0] == pytest.approx(60, abs=0.1)
    assert story.run.ended_because == "settled"
