"""Harm that a quiet start, a late step or the way a cluster was loaded must not hide."""

import json

import pytest

from tests.twin import builders as b
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.simulated.rehearse import rehearse

NODES = b.nodes("a1", "a2", "b1")
ON_A1 = b.preferring("a1")
WEB = [*NODES, b.deployment("web", 3, affinity=b.apart("web")), b.service("web")]
FRAGILE = b.workload("Job", "j", {"backoffLimit": 0}, restartPolicy="Never", affinity=ON_A1)
DRAIN = {"at": 5, "drain": {"node": "a1"}}
RESELECT = {"patch": {"object": "svc/web", "patch": {"spec": {"selector": {"app": "other"}}}}}


@pytest.fixture
def with_change(tmp_path):
    def rehearsed(objects, change, scenario):
        path = tmp_path / "change.json"
        path.write_text(json.dumps(change))
        manifests = read_manifests([path], "default")
        return rehearse(b.prepared_of(objects), b.scenario_of(scenario), [1], manifests)

    return rehearsed


@pytest.mark.parametrize(
    ("step", "share", "category"),
    [
        ({"drain": {"node": "a1"}}, "20 %", "overload"),
        ({"scale": {"workload": "deploy/web", "replicas": 0}}, "100 %", "no-endpoints"),
        (RESELECT, "100 %", "no-endpoints"),
    ],
)
def test_requests_that_fail_for_ever_are_not_diluted_by_a_quiet_hour(step, share, category):
    load = {"traffic": [{"service": "web", "rate": 250}], "behaviors": [{"capacity": 100}]}
    story = b.play(WEB, {"steps": [{"at": "1h", **step}], **load})
    finding = story.judgement.findings[0]
    assert (story.verdict, finding.code, finding.category) == ("FAIL", "error-rate", category)
    assert f"goes on failing {share}" in finding.summary


def test_service_that_a_new_selector_empties_is_no_pass():
    story = b.play(WEB, {"steps": [RESELECT]})
    assert (story.verdict, story.codes) == ("UNKNOWN", {"service-emptied"})


@pytest.mark.parametrize(("selected", "verdict"), [({"v": "1"}, "UNKNOWN"), ({}, "PASS")])
def test_service_that_new_labels_empty_is_no_pass(with_change, selected, verdict):
    def web(version):
        made = b.deployment("web")
        made["spec"]["template"]["metadata"]["labels"] = {"app": "web", "v": version}
        return made

    service = b.service("web")
    service["spec"]["selector"] |= selected
    assert with_change([*NODES, web("1"), service], web("2"), {"duration": 1}).verdict == verdict


def test_profiles_exits_count_from_time_zero_for_plain_manifests():
    profile = "{assumeNone: [pdb], behaviors: [{exitAfter: 2h}]}"
    assert b.play([*NODES, FRAGILE], {"steps": [DRAIN]}, profile=profile).codes == {"job-failed"}


def test_job_does_not_finish_while_an_unrelated_change_rolls_out(with_change):
    scenario = {"steps": [DRAIN], "behaviors": [{"exitAfter": "2h"}]}
    rehearsal = with_change([*NODES, FRAGILE], b.service("other"), scenario)
    assert [finding.code for finding in rehearsal.findings] == ["job-failed"]


def test_webhook_among_plain_manifests_is_up_at_time_zero_and_can_lock_itself_out():
    rule = {"operations": ["CREATE"], "apiGroups": [""], "resources": ["pods"]}
    target = {"service": {"namespace": "default", "name": "hook"}}
    config = b.item(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "hook",
        webhooks=[{"name": "hook.example.com", "clientConfig": target, "rules": [rule]}],
    )
    hook = [b.deployment("hook", affinity=ON_A1), b.service("hook"), config]
    story = b.play([*NODES, *hook], {"steps": [{"failNode": {"node": "a1"}}]})
    (finding,) = story.judgement.findings
    assert (story.verdict, finding.code, finding.category) == ("FAIL", "dark", "create-refused")


def test_guesses_made_in_placing_manifests_do_not_contradict_the_scenario():
    story = b.play(WEB, {"steps": [DRAIN], "behaviors": [{"readyAfter": 5}]})
    assert "readyAfter" not in story.assumptions


def test_forced_upgrade_names_the_budget_that_it_broke():
    upgrade = {"node": "a1", "maxSurge": 1, "drainTimeout": "1h", "onTimeout": "force"}
    story = b.play(
        [*WEB, b.budget("web", maxUnavailable=0)], {"steps": [{"upgradeNodes": upgrade}]}
    )
    (finding,) = story.judgement.findings
    assert (finding.code, finding.severity) == ("drain-forced", "warning")
    assert finding.objects == ("default/PodDisruptionBudget/web",)


def test_upgrade_pauses_between_a_drain_and_the_nodes_end():
    story = b.play(WEB, {"steps": [{"upgradeNodes": {"node": "a1", "pause": "1m"}}]})
    assert 60 <= story.time("deleted", "a1") - story.time("deleted", "Deployment/web") <= 62


@pytest.mark.parametrize(("steps", "verdict"), [([], "PASS"), ([DRAIN], "FAIL")])
def test_jobs_pod_is_unavailable_when_it_is_lost_but_not_when_it_is_done(steps, verdict):
    own = {"completions": 5, "parallelism": 2}
    job = b.workload("Job", "j", own, restartPolicy="Never", affinity=ON_A1)
    expect = [{"workload": "job/j", "maxUnavailable": 0}]
    scenario = {"steps": steps, "behaviors": [{"exitAfter": "1m..2m"}], "expect": expect}
    assert b.play([*NODES, job], scenario).verdict == verdict


def test_missed_deadline_is_blamed_on_what_cost_the_time():
    own = {"activeDeadlineSeconds": 700}
    job = b.workload("Job", "j", own, restartPolicy="Never", affinity=ON_A1)
    story = b.play(
        [*NODES, job], {"steps": [{**DRAIN, "at": 300}], "behaviors": [{"exitAfter": 600}]}
    )
    (finding,) = story.judgement.findings
    assert finding.category == "deadline"
    assert finding.cause.endswith("node a1 was drained")
    assert story.rows("created")[0].name != story.rows("terminating")[0].name


def test_pod_below_the_partition_comes_back_as_it_was(with_change):
    held = {"updateStrategy": {"rollingUpdate": {"partition": 2}}}
    change = b.stateful_set("db", 2, held, cpu="9")
    scenario = {"steps": [{"deletePod": {"pod": "db-0"}}]}
    assert with_change([*NODES, b.stateful_set("db", 2)], change, scenario).verdict == "PASS"


def test_group_replaces_a_node_that_was_due_while_the_api_was_down():
    role = "node-role.kubernetes.io/control-plane"
    steps = [{"failNode": {"node": "a1"}}, {"at": 400, "failNode": {"node": "c1", "for": "20m"}}]
    groups = [{"selector": f"!{role}", "min": 3, "max": 3}]
    story = b.play(
        [*NODES, b.node("c1", labels={role: ""})], {"steps": steps, "nodeGroups": groups}
    )
    assert story.time("deleted", "a1") > story.time("controlPlaneUp")


def test_shutdown_is_named_though_the_stateful_pods_name_is_reused_at_once():
    step = {"failNode": {"node": "a1", "mode": "shutdown"}}
    scenario = {"steps": [step], "settings": {"shutdownGracePeriod": "30s"}}
    story = b.play([*NODES, b.stateful_set("db", affinity=ON_A1)], scenario)
    assert story.judgement.findings[0].cause.startswith("its only pod was on a1, which shut down;")


def test_drain_of_a_dead_node_is_told_how_to_get_past_it():
    steps = [{"failNode": {"node": "a1"}}, {"drain": {"node": "a1", "timeout": "2m"}}]
    finding = b.play(WEB, {"steps": steps}).judgement.findings[0]
    assert (finding.code, finding.category) == ("step-failed", "stuck-terminating")


def test_loop_that_never_serves_is_dark_for_good():
    probed = {"livenessProbe": {"tcpSocket": {"port": 80}}}
    web = b.deployment("web", 2, container=probed, affinity=ON_A1)
    story = b.play([*NODES, web], {"steps": [DRAIN], "behaviors": [{"readyAfter": 60}]})
    assert any("does not come back" in finding.summary for finding in story.judgement.findings)


def test_pod_that_could_answer_is_dark_until_its_probe_lets_requests_in():
    probe = {"readinessProbe": {"tcpSocket": {"port": 80}, "initialDelaySeconds": 60}}
    story = b.play(
        [*NODES, b.deployment("web", container=probe, affinity=ON_A1)], {"steps": [DRAIN]}
    )
    assert story.verdict == "FAIL"
    assert 60 <= story.judgement.workloads[0].downtime_seconds <= 72


def test_unrelated_job_that_lengthens_the_run_does_not_dilute_failed_requests():
    job = b.workload("Job", "j", restartPolicy="Never")
    scenario = {
        "steps": [{"failNode": {"node": "a1"}}],
        "traffic": [{"service": "web", "rate": 1}],
        "behaviors": [{"workload": "job/j", "exitAfter": "2h"}],
    }
    story = b.play([*WEB, job], scenario)
    assert (story.verdict, story.judgement.findings[0].code) == ("FAIL", "error-rate")


def test_failures_that_begin_as_the_duration_ends_still_count():
    load = {"traffic": [{"service": "web", "rate": 1}], "duration": "10m"}
    assert b.play(WEB, {"steps": [{"at": 597, **RESELECT}], **load}).codes == {"error-rate"}


def test_container_that_exits_at_once_spends_its_jobs_restarts():
    job = b.workload("Job", "j", {"backoffLimit": 2}, restartPolicy="OnFailure")
    story = b.play([*NODES, job], {"behaviors": [{"exitAfter": 0, "exitCode": 1}]})
    assert story.time("jobFailed") < 35


def test_budget_holds_a_pod_that_runs_but_has_yet_to_pass_its_startup_probe():
    probe = {"startupProbe": {"tcpSocket": {"port": 80}, "failureThreshold": 99}}
    web = b.deployment("web", container=probe, affinity=ON_A1)
    steps = [
        {"deletePod": {"selector": "app=web"}},
        {"at": 9, "drain": {"node": "a1", "timeout": 20}},
    ]
    scenario = {"steps": steps, "behaviors": [{"readyAfter": 60}]}
    assert "drain-blocked" in b.play([*NODES, web, b.budget("web", minAvailable=1)], scenario).codes


def test_init_container_waits_for_the_service_that_it_needs():
    web = b.deployment("web", initContainers=[{"name": "wait", "image": "wait:1"}])
    steps = [
        {"scale": {"workload": "deploy/db", "replicas": 0}},
        {"at": 10, "deletePod": {"selector": "app=web"}},
        {"at": 100, "scale": {"workload": "deploy/db", "replicas": 1}},
    ]
    scenario = {"steps": steps, "behaviors": [{"container": "wait", "needs": ["db"]}]}
    story = b.play([*NODES, web, b.deployment("db"), b.service("db")], scenario)
    assert 100 < story.time("ready", "Deployment/web") < 106


def test_kernel_kills_where_the_kubelet_may_evict_no_pod():
    web = b.deployment("web", 2, priorityClassName="system-node-critical")
    story = b.play(
        [b.node("a1", memory="4Gi"), web], {"behaviors": [{"memory": "3Gi"}], "duration": 600}
    )
    assert "oom" in story.codes
    assert not story.rows("failed")
