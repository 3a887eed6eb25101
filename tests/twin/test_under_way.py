"""What was under way when the snapshot was taken goes on from there."""

import pytest

from tests.twin import builders as b

TWO = b.nodes("a1", "b1")
DRAIN = {"steps": [{"drain": {"node": "a1", "timeout": "1m", "force": True}}]}


def ago(seconds):
    return b.at(300 - seconds)


NOW = b.item("v1", "Namespace", "x", {"uid": "x", "creationTimestamp": ago(0)})


def ran(start, end, code):
    return {"terminated": {"exitCode": code, "startedAt": ago(start), "finishedAt": ago(end)}}


def exited_twice(before, last, **spec):
    state = {"restartCount": 1, "state": ran(4, 1, last), "lastState": ran(8, 5, before)}
    return b.found_pod("web", "a1", ready=False, state=state, **spec)


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize("declared", [True, False])
def test_back_off_goes_on_though_the_status_does_not_name_it(code, declared):
    exits = {"selector": "app=web", "exitAfter": "3s", "exitCode": code}
    scenario = {"duration": "2m", "behaviors": [exits] * declared}
    first, second, third = b.play([*TWO, NOW, exited_twice(code, code)], scenario).times(
        "restarted"
    )
    # Real kubelets: 29 and 30 s, then 47 and 45 s.
    assert 9 <= first <= 17
    assert 23 <= second - first <= 38
    assert 43 <= third - second <= 58


def test_success_after_a_failure_is_no_loop():
    done = exited_twice(1, 0, restartPolicy="OnFailure")
    assert b.play([*TWO, NOW, done], "duration: 2m").times("restarted") == []


def initialising(*states, **first):
    inits = [{"name": f"init-{i}", "image": "app:1"} for i in range(len(states))]
    inits[0] |= first
    statuses = [{"name": f"init-{i}", "state": state} for i, state in enumerate(states)]
    status = {"phase": "Pending", "initContainerStatuses": statuses}
    waiting = {"state": {"waiting": {"reason": "PodInitializing"}}}
    return b.found_pod("web", "a1", ready=False, state=waiting, status=status, initContainers=inits)


def running(seconds):
    return {"running": {"startedAt": ago(seconds)}}


def takes(*numbers, **more):
    each = {"selector": "app=web", "exitAfter": "60s", **more}
    return [{**each, "container": f"init-{number}"} for number in numbers]


WAITING = {"waiting": {"reason": "PodInitializing"}}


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
    story = b.play([*TWO, NOW, initialising(*states)], {"behaviors": takes(0, 1), "duration": "3m"})
    assert seconds <= story.time("ready") <= seconds + 6


def test_running_sidecar_is_not_waited_for_again():
    pod = initialising(running(41), running(40), restartPolicy="Always")
    story = b.play([*TWO, NOW, pod], {"behaviors": takes(1), "duration": "3m"})
    assert 20 <= story.time("ready") <= 25


def test_image_is_still_pulled_after_a_running_init_container():
    pull = {"selector": "app=web", "container": "main", "pullTime": "30s"}
    scenario = {"behaviors": [*takes(0), pull], "duration": "3m"}
    assert 50 <= b.play([*TWO, NOW, initialising(running(40))], scenario).time("ready") <= 55


def terminating(pod, seconds, **more):
    deletion = {"deletionTimestamp": ago(seconds - 30), "deletionGracePeriodSeconds": 30}
    return pod | {"metadata": pod["metadata"] | deletion | more}


def test_init_container_of_a_terminating_pod_gets_its_grace_period():
    pod = terminating(initialising(running(5)), 2)
    story = b.play([*TWO, NOW, pod], {"behaviors": takes(0, stopAfter="never"), "duration": "1m"})
    assert story.time("deleted") == pytest.approx(29, abs=1.5)


@pytest.mark.parametrize(("finalizers", "drain"), [([], "finished"), (["a.io/hold"], "failed")])
@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_terminating_pod_that_has_ended_goes_unless_it_is_held(phase, finalizers, drain):
    state = {"state": ran(60, 0, 0)}
    ended = b.found_pod("web", "a1", ready=False, state=state, status={"phase": phase})
    story = b.play([*TWO, NOW, terminating(ended, 1, finalizers=finalizers)], DRAIN)
    assert story.rows(drain, detail="drain")


def job_pod(number, phase, seconds, **spec):
    ready = {"type": "Ready", "status": str(phase == "Running"), "lastTransitionTime": ago(seconds)}
    status = {"phase": phase, "conditions": [ready]}
    owner = ("batch/v1", "Job", "job")
    return b.found_pod(
        f"job-{number}", "a1", owner, ready=phase == "Running", status=status, **spec
    )


def job(own=None, **status):
    manifest = b.workload("Job", "job", {"completions": 5, **(own or {})}, restartPolicy="Never")
    return b.stored(manifest) | {"status": status}


@pytest.mark.parametrize(
    ("phases", "seconds"),
    [
        (["Failed"], 4),
        (["Failed", "Failed", "Failed"], 34),
        (["Failed", "Succeeded", "Failed"], 4),
        (["Failed", "Succeeded"], 0),
    ],
)
def test_job_backs_off_from_the_pods_that_it_left(phases, seconds):
    pods = [job_pod(i, phase, 5 + 50 * i) for i, phase in enumerate(reversed(phases))]
    counts = {"failed": phases.count("Failed"), "succeeded": phases.count("Succeeded")}
    story = b.play([*TWO, NOW, job(**counts), *pods], "duration: 1m")
    assert story.times("created")[0] == pytest.approx(seconds, abs=1.5)


def test_terminating_pod_counts_once_it_has_ended():
    strict = job({"backoffLimit": 0, "podReplacementPolicy": "Failed"})
    pod = terminating(job_pod(0, "Running", 200, restartPolicy="Never"), 1)
    scenario = {"behaviors": [{"selector": "app=job", "stopAfter": "9s"}], "duration": "1m"}
    assert b.play([*TWO, NOW, strict, pod], scenario).rows("jobFailed")


def test_deadline_of_a_running_pod_of_a_job_still_holds():
    pod = job_pod(0, "Running", 200, restartPolicy="Never", activeDeadlineSeconds=320)
    scenario = {"behaviors": [{"selector": "app=job", "exitAfter": "1h"}], "duration": "1m"}
    assert b.play([*TWO, NOW, job(), pod], scenario).time("failed") == pytest.approx(20, abs=1)


@pytest.mark.parametrize(("dated", "seconds"), [({}, 300), ({"timeAdded": ago(100)}, 200)])
def test_taint_without_a_date_is_an_assumption(dated, seconds):
    taint = {"key": "maintenance", "effect": "NoExecute"}
    patient = [taint | {"operator": "Exists", "tolerationSeconds": 300}]
    pod = b.found_pod("web", "a1", tolerations=patient)
    story = b.play([b.node("a1", taints=[taint | dated]), NOW, pod], "duration: 6m")
    assert story.time("terminating") == pytest.approx(seconds, abs=1)
    assert ("timeAdded" in story.assumptions) == (not dated)
