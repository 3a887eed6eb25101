"""What a snapshot shows, or evidently lacks, is not lost on the way to a verdict."""

import json

import pytest

from tests.twin import builders as b
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.inputs.manifests.writing import dump_manifests
from twin.drivers.simulated.rehearse import rehearse

TWO = b.nodes("a1", "b1")
DRAIN = {"drain": {"node": "a1", "timeout": "10m"}}
CRASH = "steps: [failNode: {node: a1}]"
# Puts time zero five hours after the pods' birth.
LATER = b.item("v1", "Namespace", "x", {"uid": "x", "creationTimestamp": "2026-01-01T05:00:00Z"})
NO_PODS = b.item("v1", "ResourceQuota", "none", spec={"hard": {"pods": "0"}})
LOOPING = {
    "restartCount": 9,
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"exitCode": 1}},
}


def web(number, on, **fields):
    labels = {"app": "web", "pod-template-hash": "abc"}
    owner = ("apps/v1", "ReplicaSet", "web-abc")
    return b.found_pod(f"web-abc-{number}", on, owner, labels, **fields)


def changed(folder, cluster, text, steps, **more):
    (folder / "change.yaml").write_text(text)
    manifests = read_manifests([folder / "change.yaml"], "default")
    return rehearse(b.prepared_of(cluster), b.scenario_of({"steps": steps, **more}), [1], manifests)


def test_start_up_time_outlives_the_pods_that_a_change_replaces(tmp_path):
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:01:30Z"}
    on_a1 = {"affinity": b.preferring("a1")}
    found = web(1, "a1", status={"conditions": [ready]}, **on_a1)
    cluster = [*TWO, b.stored(b.deployment("web", **on_a1)), found]
    change = b.deployment("web", container={"env": [{"name": "A", "value": "b"}]}, **on_a1)
    rehearsal = changed(tmp_path, cluster, json.dumps(change), [DRAIN])
    assert rehearsal.verdict == "FAIL"
    assert rehearsal.findings[0].downtime_seconds == pytest.approx(90, abs=3)


def test_new_resource_that_makes_pods_is_unknown_also_from_a_run_folder(tmp_path):
    rollout = b.deployment("new") | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    cluster = [*TWO, web(1, "b1")]
    assert changed(tmp_path, cluster, json.dumps(rollout), [DRAIN]).verdict == "UNKNOWN"
    kept = dump_manifests(read_manifests([tmp_path / "change.yaml"], "default"), "")
    assert changed(tmp_path, cluster, kept, [DRAIN]).verdict == "UNKNOWN"


@pytest.mark.parametrize("state", [LOOPING, None], ids=["crash loop", "long unready"])
@pytest.mark.parametrize(
    ("behavior", "verdict"), [({"readyAfter": "5s"}, "FAIL"), ({"exitAfter": "never"}, "PASS")]
)
def test_start_up_time_does_not_heal_a_failing_pod(state, behavior, verdict):
    failing = web(2, "b1", ready=False, state=state)
    cluster = [*TWO, LATER, b.budget("web", minAvailable=1), web(1, "a1"), failing]
    scenario = {"behaviors": [{"selector": "app=web", **behavior}], "steps": [DRAIN]}
    assert b.play(cluster, scenario).verdict == verdict


def test_pod_with_nothing_but_a_phase_is_ready():
    found = web(1, "a1", status={"conditions": [], "containerStatuses": []})
    assert "dark" in b.play([*TWO, found], CRASH).codes


def test_pod_stuck_terminating_hides_no_outage():
    stuck = web(0, "b1")
    stuck["metadata"] |= {"deletionTimestamp": b.BORN, "deletionGracePeriodSeconds": 30}
    assert "dark" in b.play([*TWO, LATER, stuck, web(1, "a1")], CRASH).codes


def elsewhere(pod):
    return pod | {"metadata": pod["metadata"] | {"namespace": "other"}}


@pytest.mark.parametrize(
    ("cluster", "code"),
    [
        ([*TWO, b.stored(b.deployment("db")), elsewhere(web(1, "b1"))], "pods-unseen"),
        ([b.item("v1", "Node", "a1"), b.deployment("web")], "capacity-unseen"),
        ([*TWO, b.deployment("web", schedulerName="volcano")], "unknown-scheduler"),
        ([*TWO, b.deployment("web", cpu="999")], "never-placed"),
        ([*TWO, b.deployment("web", nodeSelector={"pool": "none"})], "never-placed"),
        ([*TWO, b.deployment("web"), NO_PODS], "never-placed"),
        ([*TWO, b.pod("web", nodeSelector={"pool": "none"})], "never-placed"),
    ],
)
def test_workload_that_no_fault_can_hit_is_unknown(cluster, code):
    story = b.play(cluster, CRASH)
    assert (story.verdict, code in story.codes) == ("UNKNOWN", True)


def test_manifest_that_a_step_or_a_change_places_is_rehearsed(tmp_path):
    cluster = [*TWO, b.deployment("web", nodeSelector={"pool": "x"})]
    label = {"label": {"node": "b1", "label": "pool=x"}}
    assert b.play(cluster, {"steps": [label]}).verdict == "PASS"
    change = json.dumps(b.deployment("web", nodeSelector={"kubernetes.io/hostname": "b1"}))
    assert changed(tmp_path, cluster, change, [DRAIN]).verdict == "PASS"


def test_pod_that_was_pending_in_the_snapshot_is_no_doubt():
    pending = web(1, None, ready=False, status={"phase": "Pending"}, nodeSelector={"pool": "none"})
    story = b.play([*TWO, pending, b.deployment("db", 2)], {"steps": [{"wait": "5s"}]})
    assert (story.verdict, "already-short" in story.codes) == ("PASS", True)


def test_released_pod_may_get_a_node_from_an_autoscaler():
    gated = b.deployment("web", 2, cpu="3", schedulingGates=[{"name": "example.com/hold"}])
    cluster = [b.node("a1", labels={"karpenter.sh/nodepool": "x"}), gated]
    assert b.play(cluster, "steps: [releaseGate: {selector: app=web}]").verdict == "UNKNOWN"


def patch(**spec):
    return {"patch": {"object": "deploy/web", "patch": {"spec": spec}}}


def scale(replicas):
    return {"scale": {"workload": "deploy/web", "replicas": replicas}}


def test_resuming_a_deployment_starts_its_rollout():
    nowhere = patch(template={"spec": {"nodeSelector": {"pool": "none"}}})
    steps = [patch(paused=True), nowhere, scale(1), {"wait": "5s"}, patch(paused=False)]
    assert "rollout-stuck" in b.play([*TWO, b.deployment("web", 2)], {"steps": steps}).codes


def test_workload_that_cannot_come_back_from_zero_fails():
    cluster = [*TWO, b.deployment("web", 2, nodeSelector={b.HOST: "a1"})]
    assert b.play(cluster, {"steps": [scale(0), {"wait": 9}, DRAIN, scale(2)]}).verdict == "FAIL"


def test_cron_job_that_keeps_failing_lets_the_run_end():
    template = {"spec": b.workload("Job", "tick", restartPolicy="Never")["spec"]}
    spec = {"schedule": "* * * * *", "jobTemplate": template}
    failing = {"selector": "app=tick", "exitAfter": "5s", "exitCode": 1}
    story = b.play(
        [*TWO, b.item("batch/v1", "CronJob", "tick", spec=spec)],
        {"behaviors": [failing], "steps": [{"wait": "2m"}]},
    )
    assert (story.run.ended_because, story.codes) == ("settled", {"job-failed"})


@pytest.mark.parametrize(("run_time", "verdict"), [(None, "UNKNOWN"), ("1h", "FAIL")])
def test_job_fails_its_deadline_only_if_its_run_time_is_known(run_time, verdict):
    job = b.workload("Job", "work", {"activeDeadlineSeconds": 200}, restartPolicy="Never")
    behaviors = [{"selector": "app=work", "exitAfter": run_time}] if run_time else []
    story = b.play([*TWO, job], {"behaviors": behaviors, "steps": [{"wait": "5m"}]})
    assert story.verdict == verdict


def test_ready_pod_that_never_answers_is_not_taken_to_serve():
    cluster = [*TWO, b.deployment("web", container={"readinessProbe": None})]
    mute = {"selector": "app=web", "readyAfter": "never"}
    assert b.play(cluster, {"behaviors": [mute], "steps": [scale(3)]}).verdict == "FAIL"


def test_blocked_drain_outwaits_a_late_step_that_frees_it():
    cluster = [*TWO, b.deployment("web", 2), b.budget("web", minAvailable=2)]
    steps = "steps: [drain: {node: a1}, {at: 2h, delete: {object: pdb/web}}]"
    assert b.play(cluster, steps).verdict == "PASS"


@pytest.mark.parametrize(
    ("stuck_before", "step", "verdict"),
    [(False, {"wait": 1}, "PASS"), (False, DRAIN, "FAIL"), (True, DRAIN, "PASS")],
)
def test_rollout_found_under_way_must_finish_unless_it_was_stuck(stuck_before, step, verdict):
    spec = {"container": {"image": "app:2"}, "nodeSelector": {b.HOST: "a1"}}
    labels, owner = {"app": "web", "pod-template-hash": "def"}, ("apps/v1", "ReplicaSet", "web-def")
    new = b.found_pod("web-def-1", "a1", owner, labels, ready=not stuck_before, **spec)
    cluster = [*TWO, b.stored(b.deployment("web", 2, **spec)), web(1, "b1"), web(2, "b1"), new]
    story = b.play([LATER, *cluster], {"steps": [step]})
    assert (story.verdict, "rollout-stuck" in story.codes) == (verdict, step is DRAIN)


def test_restart_is_not_known_to_cure_a_crash_loop():
    cluster = [*TWO, web(1, "a1", ready=False, state=LOOPING)]
    story = b.play(cluster, "steps: [rolloutRestart: {workload: deploy/web}]")
    assert (story.verdict, "was-failing" in story.codes) == ("UNKNOWN", True)


def test_pod_of_a_missing_runtime_class_is_refused():
    known = b.item("node.k8s.io/v1", "RuntimeClass", "gvisor", handler="runsc")
    steps = [patch(template={"spec": {"runtimeClassName": "kata"}})]
    story = b.play([*TWO, known, b.deployment("web", 2)], {"steps": steps})
    assert "kata" in story.rows("createRefused")[0].detail
    assert story.verdict == "FAIL"


def test_change_gets_no_blame_for_what_was_under_way(tmp_path):
    dying = [b.node("a1", ready="False"), b.node("b1"), web(1, "a1", tolerations=b.tolerating(5))]
    rehearsal = changed(tmp_path, dying, json.dumps(b.deployment("other")), [{"wait": 1}])
    assert not rehearsal.findings


def test_change_gets_no_blame_for_the_scenarios_crash_loop(tmp_path):
    crashing = [{"selector": "app=web", "exitAfter": "5s", "exitCode": 1}]
    cluster, change = [*TWO, web(1, "a1")], json.dumps(b.deployment("other"))
    rehearsal = changed(tmp_path, cluster, change, [], behaviors=crashing)
    assert {finding.id.partition("/web")[2] for finding in rehearsal.findings} == {""}
    assert rehearsal.verdict == "FAIL"


def just_ready(kind, available):
    """Two pods that turned Ready at the dump's newest moment, under `minReadySeconds: 60`."""
    own = {"minReadySeconds": 60} | ({} if kind == "DaemonSet" else {"replicas": 2})
    status = {"availableReplicas": available, "numberAvailable": available}
    owner = b.stored(b.workload(kind, "web", own)) | {"status": status}
    on = enumerate(["a1", "b1"])
    return [*TWO, owner, *(b.found_pod(f"web-{i}", n, ("apps/v1", kind, "web")) for i, n in on)]


@pytest.mark.parametrize(("available", "age_ms"), [(2, 60_000), (0, 0)])
@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet", "DaemonSet"])
def test_available_pods_have_been_ready_for_min_ready_seconds(kind, available, age_ms):
    pods = b.prepared_of(just_ready(kind, available)).base.store.pods
    assert pods["default/web-0"].ready_since_ms == -age_ms


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
def test_pods_that_have_just_become_available_roll_at_once_and_singly(kind):
    story = b.play(just_ready(kind, 2), f"steps: [rolloutRestart: {{workload: {kind}/web}}]")
    assert story.times("terminating") == pytest.approx([0, 63], abs=3)


def test_a_crash_after_the_last_change_of_a_condition_is_not_in_the_future():
    ended = {
        "exitCode": 1,
        "startedAt": "2026-01-01T00:03:59Z",
        "finishedAt": "2026-01-01T00:04:00Z",
    }
    state = LOOPING | {"lastState": {"terminated": ended}}
    story = b.play([*TWO, b.found_pod("job", "a1", ready=False, state=state)], "duration: 6m")
    assert story.times("restarted") == pytest.approx([300], abs=15)


def test_a_toleration_of_the_newest_taint_runs_from_time_zero():
    taint = {"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"}
    tainted = b.node("a1", ready="False", taints=[taint | {"timeAdded": "2026-01-01T00:04:00Z"}])
    story = b.play([tainted, b.node("b1"), b.found_pod("web", "a1")], "duration: 10m")
    assert story.time("terminating") == pytest.approx(300, abs=1)
