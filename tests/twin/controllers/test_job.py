"""The Job controller: deadlines and back-off, also for a Job that the snapshot shows running."""

import pytest

from tests.twin import builders as b


@pytest.mark.parametrize(("run_time", "verdict"), [(None, "UNKNOWN"), ("1h", "FAIL")])
def test_job_fails_its_deadline_only_if_its_run_time_is_known(run_time, verdict):
    job = b.workload("Job", "work", {"activeDeadlineSeconds": 200}, restartPolicy="Never")
    behaviors = [{"selector": "app=work", "exitAfter": run_time}] if run_time else []
    story = b.play([*b.TWO_NODES, job], {"behaviors": behaviors, "steps": [{"wait": "5m"}]})
    assert story.verdict == verdict


def suspend(at, value):
    return {"at": at, "patch": {"object": "Job/j", "patch": {"spec": {"suspend": value}}}}


@pytest.mark.parametrize(
    ("version", "had_started", "resumed_at", "fails_at"),
    [
        ("v1.34.3", False, 600, 900),
        ("v1.34.3", True, 200, 500),
        ("v1.34.3", True, 600, 600),
        ("v1.36.0", True, 600, 900),
    ],
)
def test_resuming_restarts_a_deadline_that_has_not_passed(
    version, had_started, resumed_at, fails_at
):
    own = {"activeDeadlineSeconds": 300, "suspend": not had_started}
    job = b.stored(b.workload("Job", "j", own, restartPolicy="Never"))
    steps = [suspend(10, True), suspend(resumed_at, False)]
    story = b.play([b.node("a1", version=version), job], {"steps": steps, "duration": "20m"})
    assert story.time("jobFailed") == pytest.approx(fails_at, abs=1)


@pytest.mark.parametrize(("policy", "end"), [("Never", "jobSucceeded"), ("OnFailure", "jobFailed")])
def test_sidecars_restart_counts_only_under_on_failure(policy, end):
    proxy = {"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}
    job = b.workload("Job", "j", {"backoffLimit": 0}, restartPolicy=policy, initContainers=[proxy])
    kill = {"at": 5, "killContainer": {"selector": "app=j", "container": "proxy"}}
    behaviors = [{"container": "main", "exitAfter": "2m"}]
    story = b.play([*b.TWO_NODES, job], {"behaviors": behaviors, "steps": [kill]})
    assert story.rows("restarted")
    assert story.rows(end)


def test_container_that_exits_at_once_spends_its_jobs_restarts():
    job = b.workload("Job", "j", {"backoffLimit": 2}, restartPolicy="OnFailure")
    story = b.play([*b.THREE_NODES, job], {"behaviors": [{"exitAfter": 0, "exitCode": 1}]})
    assert story.time("jobFailed") < 35


def job_pod(number, phase, seconds, **spec):
    ready = {
        "type": "Ready",
        "status": str(phase == "Running"),
        "lastTransitionTime": b.ago(seconds),
    }
    status = {"phase": phase, "conditions": [ready]}
    owner = ("batch/v1", "Job", "job")
    return b.found_pod(
        f"job-{number}", "a1", owner, ready=phase == "Running", status=status, **spec
    )


def stored_job(own=None, **status):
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
    story = b.play([*b.TWO_NODES, b.NOW, stored_job(**counts), *pods], "duration: 1m")
    assert story.times("created")[0] == pytest.approx(seconds, abs=1.5)


def test_terminating_pod_counts_once_it_has_ended():
    strict = stored_job({"backoffLimit": 0, "podReplacementPolicy": "Failed"})
    pod = b.terminating(job_pod(0, "Running", 200, restartPolicy="Never"), 1)
    scenario = {"behaviors": [{"selector": "app=job", "stopAfter": "9s"}], "duration": "1m"}
    assert b.play([*b.TWO_NODES, b.NOW, strict, pod], scenario).rows("jobFailed")


def test_deadline_of_a_running_pod_of_a_job_still_holds():
    pod = job_pod(0, "Running", 200, restartPolicy="Never", activeDeadlineSeconds=320)
    scenario = {"behaviors": [{"selector": "app=job", "exitAfter": "1h"}], "duration": "1m"}
    story = b.play([*b.TWO_NODES, b.NOW, stored_job(), pod], scenario)
    assert story.time("failed") == pytest.approx(20, abs=1)


@pytest.mark.parametrize(
    ("stops", "end"),
    [
        ({}, "jobFailed"),
        ({"stopCode": 0}, "jobSucceeded"),
        ({"stopCode": 0, "stopAfter": 5}, "jobFailed"),
    ],
)
def test_evicted_pod_succeeds_if_it_exits_with_0_before_the_next_sync(stops, end):
    behavior = {"selector": "app=j", "exitAfter": "1h", "exitCode": 0, **stops}
    scenario = {"behaviors": [behavior], "steps": [b.DRAIN_A1_AT_5S]}
    assert b.play([*b.TWO_NODES, b.FRAGILE_JOB], scenario).time(end) == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize(("failed", "succeeded", "longest"), [(3, 0, 40), (3, 1, 10)])
def test_back_off_from_pods_that_are_gone_may_end_at_any_time(failed, succeeded, longest):
    cluster = [
        *b.TWO_NODES,
        b.NOW,
        stored_job(failed=failed, succeeded=succeeded),
        b.web_pod(0, "a1"),
    ]
    waits = [b.play(cluster, "duration: 1m", seed).time("created") for seed in range(1, 6)]
    assert min(waits) < longest * 0.2 + 0.1
    assert longest * 0.8 < max(waits) < longest + 0.1


def test_failures_of_pods_that_are_gone_lengthen_the_next_back_off():
    pod = job_pod(0, "Running", 200, restartPolicy="Never")
    exits = {"selector": "app=job", "exitAfter": "305s", "exitCode": 1}
    cluster = [*b.TWO_NODES, b.NOW, stored_job(failed=2), pod]
    story = b.play(cluster, {"behaviors": [exits], "duration": "1m"})
    assert story.time("created") == pytest.approx(5 + 40, abs=1.5)


def test_jobs_deadline_runs_from_its_start_time():
    job = stored_job({"activeDeadlineSeconds": 120}, startTime=b.ago(100))
    scenario = {"behaviors": [{"selector": "app=job", "exitAfter": "1h"}], "duration": "1m"}
    story = b.play([*b.TWO_NODES, b.NOW, job, job_pod(0, "Running", 100)], scenario)
    assert story.time("jobFailed") == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize(("disrupted", "code", "fails"), [(1, 42, 0), (0, 42, 1), (0, 1, 0)])
def test_failure_policy_judges_a_pod_that_is_yet_to_be_counted(disrupted, code, fails):
    rules = [
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
        {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}},
    ]
    pod = job_pod(0, "Failed", 0, state={"state": {"terminated": {"exitCode": code}}})
    pod["metadata"]["finalizers"] = ["batch.kubernetes.io/job-tracking"]
    target = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    pod["status"]["conditions"] += [target] * disrupted
    job = stored_job({"podFailurePolicy": {"rules": rules}})
    assert len(b.play([*b.TWO_NODES, b.NOW, job, pod], "duration: 5s").rows("jobFailed")) == fails
