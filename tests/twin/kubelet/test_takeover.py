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
