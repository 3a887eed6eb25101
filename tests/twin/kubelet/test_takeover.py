"""The kubelet carries on with each pod from the state in which the snapshot shows it."""

import pytest

from tests.twin import builders as b

WAITING = {"waiting": {"reason": "PodInitializing"}}
FORCED_DRAIN = {"steps": [{"drain": {"node": "a1", "timeout": "1m", "force": True}}]}


def test_found_crash_loop_goes_on_in_the_background():
    cluster = [*b.nodes("a1", "b1"), b.crash_looping_pod("x", "a1"), b.timed_pod("y", "b1")]
    assert b.play(cluster, "steps: []").run.ended_ms < 1000
    story = b.play(cluster, "duration: 20m")
    assert len(story.rows("restarted")) == 3
    assert not story.rows("ready")
    assert story.verdict == "PASS"


def ran(start, end, code):
    """The state of a container that started and exited so many seconds ago."""
    return {"terminated": {"exitCode": code, "startedAt": b.ago(start), "finishedAt": b.ago(end)}}


def exited_twice(before, last, **spec):
    state = {"restartCount": 1, "state": ran(4, 1, last), "lastState": ran(8, 5, before)}
    return b.found_pod("web", "a1", ready=False, state=state, **spec)


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize("declared", [True, False])
def test_back_off_goes_on_though_the_status_does_not_name_it(code, declared):
    exits = {"selector": "app=web", "exitAfter": "3s", "exitCode": code}
    scenario = {"duration": "2m", "behaviors": [exits] * declared}
    story = b.play([*b.TWO_NODES, b.NOW, exited_twice(code, code)], scenario)
    first, second, third = story.times("restarted")
    # On two real kubelets the first gap was 29 and 30 s, and the second 47 and 45 s.
    assert 9 <= first <= 17
    assert 23 <= second - first <= 38
    assert 43 <= third - second <= 58


def test_success_after_a_failure_is_no_loop():
    done = exited_twice(1, 0, restartPolicy="OnFailure")
    assert b.play([*b.TWO_NODES, b.NOW, done], "duration: 2m").times("restarted") == []


@pytest.mark.parametrize(("now", "least", "most"), [(120, 10, 18), (1800, 0, 3)])
def test_restart_before_the_snapshot_leaves_a_back_off_for_ten_minutes(now, least, most):
    state = {"restartCount": 1, "state": {"running": {"startedAt": b.at(60)}}}
    pods = [b.timed_pod("x", "a1", 60, state=state), b.timed_pod("y", "a1", now)]
    story = b.play([b.node("a1"), *pods], "steps: [killContainer: {pod: web-5d-x}]")
    assert least < story.time("restarted") < most


def initialising(*states, **first):
    inits = [{"name": f"init-{i}", "image": "setup:1"} for i in range(len(states))]
    inits[0] |= first
    statuses = [{"name": f"init-{i}", "state": state} for i, state in enumerate(states)]
    status = {"phase": "Pending", "initContainerStatuses": statuses}
    waiting = {"state": {"waiting": {"reason": "PodInitializing"}}}
    return b.found_pod("web", "a1", ready=False, state=waiting, status=status, initContainers=inits)


def takes(*numbers, **more):
    """Behaviors by which each of these init containers runs for 60 s."""
    each = {"selector": "app=web", "exitAfter": "60s", **more}
    return [{**each, "container": f"init-{number}"} for number in numbers]


def running(seconds):
    return {"running": {"startedAt": b.ago(seconds)}}


@pytest.mark.parametrize(
    ("states", "seconds"),
    [
        ((WAITING, WAITING), 120),
        ((running(40), WAITING), 80),
        ((ran(61, 1, 0), WAITING), 60),
        ((ran(100, 40, 0), running(40)), 20),
        ((ran(121, 61, 0), ran(61, 1, 0)), 0),
    ],
)
def test_init_containers_get_credit_for_what_they_have_done(states, seconds):
    story = b.play(
        [*b.TWO_NODES, b.NOW, initialising(*states)], {"behaviors": takes(0, 1), "duration": "3m"}
    )
    assert seconds <= story.time("ready") <= seconds + 6


def test_running_sidecar_is_not_waited_for_again():
    pod = initialising(running(41), running(40), restartPolicy="Always")
    story = b.play([*b.TWO_NODES, b.NOW, pod], {"behaviors": takes(1), "duration": "3m"})
    assert 20 <= story.time("ready") <= 25


def test_image_is_still_pulled_after_a_running_init_container():
    pull = {"selector": "app=web", "container": "main", "pullTime": "30s"}
    scenario = {"behaviors": [*takes(0), pull], "duration": "3m"}
    story = b.play([*b.TWO_NODES, b.NOW, initialising(running(40))], scenario)
    assert 50 <= story.time("ready") <= 55


def test_init_container_of_a_terminating_pod_gets_its_grace_period():
    pod = b.terminating(initialising(running(5)), 2)
    story = b.play(
        [*b.TWO_NODES, b.NOW, pod], {"behaviors": takes(0, stopAfter="never"), "duration": "1m"}
    )
    assert story.time("deleted") == pytest.approx(29, abs=1.5)


@pytest.mark.parametrize(("finalizers", "drain"), [([], "finished"), (["a.io/hold"], "failed")])
@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_terminating_pod_that_has_ended_goes_unless_it_is_held(phase, finalizers, drain):
    state = {"state": ran(60, 0, 0)}
    ended = b.found_pod("web", "a1", ready=False, state=state, status={"phase": phase})
    story = b.play(
        [*b.TWO_NODES, b.NOW, b.terminating(ended, 1, finalizers=finalizers)], FORCED_DRAIN
    )
    assert story.rows(drain, detail="drain")


def test_pod_found_terminating_uses_the_rest_of_its_grace():
    leaving = b.timed_pod("x", "a1", 60)
    leaving["metadata"] |= {"deletionTimestamp": b.at(80), "deletionGracePeriodSeconds": 30}
    story = b.play([*b.nodes("a1", "b1"), leaving, b.timed_pod("y", "b1")], "steps: []")
    assert story.time("deleted") == pytest.approx(20, abs=1.5)


def test_pod_found_unready_stays_so_and_holds_its_budget():
    pods = [b.timed_pod("x", "a1"), b.timed_pod("y", "b1", 900, ready=False)]
    story = b.play(
        [*b.nodes("a1", "b1"), *pods, b.budget("web", maxUnavailable=1)], b.draining_a1("2m")
    )
    assert "web-5d-y (not Ready)" in story.rows("evictionBlocked")[0].cause
    assert story.verdict == "FAIL"


def starting(age, ready=False, **fields):
    """A pod whose container has been running for so many seconds."""
    status = {"startTime": b.ago(age), **fields.pop("status", {})}
    return b.found_pod(
        "web", "a1", ready=ready, state={"state": running(age)}, status=status, **fields
    )


def probe(**fields):
    return {"tcpSocket": {"port": 80}, **fields}


def carry_on(pod, *others, seed=1, **behavior):
    behaviors = [{"selector": "app=web", **behavior}] if behavior else []
    scenario = {"behaviors": behaviors, "duration": "3m"}
    return b.play([*b.TWO_NODES, b.NOW, pod, *others], scenario, seed)


@pytest.mark.parametrize("age", [1, 12, 25, 38])
@pytest.mark.parametrize(
    ("probes", "ready_at"),
    [
        ({"readinessProbe": probe(periodSeconds=10, successThreshold=4)}, 40.5),
        ({"readinessProbe": probe(periodSeconds=10, initialDelaySeconds=35)}, 40.5),
        (
            {
                "startupProbe": probe(periodSeconds=10),
                "readinessProbe": probe(periodSeconds=15, successThreshold=3),
            },
            40,
        ),
    ],
)
def test_pod_turns_ready_at_the_same_age_whenever_the_snapshot_is_taken(probes, ready_at, age):
    story = carry_on(starting(age, container=probes), readyAfter="5s")
    assert age + story.time("ready") == pytest.approx(ready_at, abs=0.5)


@pytest.mark.parametrize(("age", "ready"), [(20, True), (60, False)])
def test_unready_pod_is_stuck_only_once_its_probe_could_have_passed(age, ready):
    pod = starting(age, container={"readinessProbe": probe(initialDelaySeconds=30)})
    assert bool(carry_on(pod).rows("ready")) == ready


def test_failed_liveness_probes_count_too():
    pod = starting(15, container={"livenessProbe": probe(periodSeconds=10)})
    assert carry_on(pod, readyAfter="35s").times("exited")[0] == pytest.approx(15, abs=0.1)


@pytest.mark.parametrize(("age", "seconds"), [(15, 5), (22, 0), (60, 20)])
def test_exit_that_the_snapshot_just_missed_comes_at_once(age, seconds):
    story = carry_on(starting(age, ready=True), exitAfter="20s")
    assert story.times("exited")[0] == seconds


def test_run_time_is_drawn_from_what_is_left_of_its_range():
    pod = starting(90, ready=True)
    exits = [carry_on(pod, seed=s, exitAfter="10s..100s").times("exited")[0] for s in range(1, 6)]
    assert 8 <= max(exits) <= 10


@pytest.mark.parametrize(
    ("ago", "hook", "seconds"), [(2, 0, 0), (2, 10, 8), (11, 10, 0), (12, 0, 18)]
)
def test_pod_ignores_sigterm_only_if_it_has_had_time_to_stop(ago, hook, seconds):
    lifecycle = {"lifecycle": {"preStop": {"sleep": {"seconds": hook}}}}
    story = carry_on(b.terminating(starting(100, ready=True, container=lifecycle), ago))
    assert story.time("unready") == pytest.approx(seconds + 0.2, abs=0.1)


def backing_off(ago):
    waiting = {"waiting": {"reason": "CrashLoopBackOff"}}
    return {"restartCount": 1, "state": waiting, "lastState": ran(ago + 3, ago, 1)}


@pytest.mark.parametrize("ago", [2, 9])
def test_retries_of_a_back_off_run_from_the_exit(ago):
    pod = b.found_pod("web", "a1", ready=False, state=backing_off(ago))
    since_exit = [ago + carry_on(pod, seed=seed).times("restarted")[0] for seed in range(1, 6)]
    assert 11 <= min(since_exit) < max(since_exit) <= 18.1


def test_init_container_keeps_its_back_off():
    pod = initialising(WAITING)
    pod["status"]["initContainerStatuses"][0] |= backing_off(20) | {"restartCount": 4}
    assert 60 <= carry_on(pod).times("restarted")[0] <= 77


def test_pod_whose_last_container_has_exited_ends():
    state = {"state": ran(9, 0, 0)}
    pod = b.found_pod("web", "a1", ready=False, state=state, restartPolicy="Never")
    assert carry_on(pod).time("succeeded") == 1


@pytest.mark.parametrize("age", [0, 25])
def test_deadline_runs_from_the_pods_start(age):
    pod = starting(age, ready=True, activeDeadlineSeconds=40)
    assert carry_on(pod).time("failed") == pytest.approx(40 - age, abs=0.5)
    assert not b.play([*b.TWO_NODES, b.NOW, pod], "steps: []").rows("failed")


def test_deadline_of_a_pod_that_its_kubelet_has_yet_to_see_runs_from_time_zero():
    unseen = {"phase": "Pending", "startTime": None, "containerStatuses": []}
    pod = b.found_pod("web", "a1", ready=False, status=unseen, activeDeadlineSeconds=40)
    assert carry_on(pod).time("failed") == pytest.approx(40, abs=0.5)


def test_deadline_of_a_pod_that_started_at_time_zero_outlasts_a_reboot():
    pod = starting(0, ready=True, activeDeadlineSeconds=40)
    scenario = "{duration: 2m, steps: [failNode: {node: a1, for: 10s}]}"
    assert b.play([*b.TWO_NODES, b.NOW, pod], scenario).time("failed") == pytest.approx(40, abs=0.5)


def test_readiness_gate_has_been_waited_for():
    conditions = [
        {"type": "Ready", "status": "False"},
        {"type": "ContainersReady", "status": "True", "lastTransitionTime": b.ago(20)},
    ]
    gates = [{"conditionType": "a.io/attached"}]
    pod = starting(25, ready=True, status={"conditions": conditions}, readinessGates=gates)
    assert carry_on(pod, readinessGateAfter="30s").time("ready") == 10


@pytest.mark.parametrize(("age", "seconds"), [(40, 20), (100, 60)])
def test_pull_goes_on_unless_it_is_long_overdue(age, seconds):
    status = {"phase": "Pending", "startTime": b.ago(age)}
    creating = {"state": {"waiting": {"reason": "ContainerCreating"}}}
    pod = b.found_pod("web", "a1", ready=False, state=creating, status=status)
    assert seconds < carry_on(pod, pullTime="60s").time("ready") < seconds + 2.5


def test_pod_that_was_starting_when_its_node_died_is_not_stuck():
    cluster = [b.node("a1", ready="Unknown"), b.node("b1"), b.NOW, b.lease("a1", 98), starting(100)]
    behaviors = [{"selector": "app=web", "readyAfter": "5s"}]
    story = b.play(cluster, {"behaviors": behaviors, "steps": [{"recoverNode": {"node": "a1"}}]})
    assert 6 < story.time("ready", "web") < 10


def test_pod_that_turned_unready_on_sigterm_does_not_doom_its_successor():
    leaving = b.terminating(b.timed_pod("x", "a1", 292, ready=False), 10)
    owner = b.stored(b.workload("ReplicaSet", "web-5d", {"replicas": 1}))
    assert b.play([*b.TWO_NODES, b.NOW, owner, leaving], "duration: 1m").rows("ready")


@pytest.mark.parametrize("ago", [2, None])
def test_finalizer_is_a_doubt_however_its_pod_goes(ago):
    pod = b.web_pod(0, "a1")
    pod["metadata"]["finalizers"] = ["a.io/hold"]
    cluster = [*b.TWO_NODES, b.NOW, b.terminating(pod, ago) if ago else pod]
    story = b.play(cluster, "steps: []" if ago else "steps: [deleteNode: {node: a1}]")
    assert "finalizer" in {doubt.code for doubt in story.run.doubts}
