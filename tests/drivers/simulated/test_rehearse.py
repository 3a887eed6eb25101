"""Rehearsing a proposed change (`-f`): what it is blamed for, and when it is UNKNOWN."""

from tests.twin import builders as b
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.inputs.manifests.writing import dump_manifests


def test_new_resource_that_makes_pods_is_unknown_also_from_a_run_folder(tmp_path):
    clones = b.deployment("new") | {"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet"}
    cluster = [*b.TWO_NODES, b.web_pod(1, "b1")]
    scenario = {"steps": [b.DRAIN_A1]}
    assert b.rehearse_change(tmp_path, cluster, clones, scenario).verdict == "UNKNOWN"
    kept = dump_manifests(read_manifests([tmp_path / "change.yaml"], "default"), "")
    assert b.rehearse_change(tmp_path, cluster, kept, scenario).verdict == "UNKNOWN"


def test_change_gets_no_blame_for_what_was_under_way(tmp_path):
    dying = [
        b.node("a1", ready="False"),
        b.node("b1"),
        b.web_pod(1, "a1", tolerations=b.tolerating(5)),
    ]
    rehearsal = b.rehearse_change(tmp_path, dying, b.deployment("other"), {"steps": [{"wait": 1}]})
    assert not rehearsal.findings


def test_change_gets_no_blame_for_the_scenarios_crash_loop(tmp_path):
    crashing = [{"selector": "app=web", "exitAfter": "5s", "exitCode": 1}]
    cluster, change = [*b.TWO_NODES, b.web_pod(1, "a1")], b.deployment("other")
    rehearsal = b.rehearse_change(tmp_path, cluster, change, {"steps": [], "behaviors": crashing})
    # The id of a finding that the change is blamed for ends in `@rollout`.
    assert {each.id.partition(":")[2] for each in rehearsal.findings} == {"default/Deployment/web"}
    assert rehearsal.verdict == "FAIL"


def test_job_does_not_finish_while_an_unrelated_change_rolls_out(tmp_path):
    scenario = {"steps": [b.DRAIN_A1_AT_5S], "behaviors": [{"exitAfter": "2h"}]}
    rehearsal = b.rehearse_change(
        tmp_path, [*b.THREE_NODES, b.FRAGILE_JOB], b.service("other"), scenario
    )
    assert [finding.code for finding in rehearsal.findings] == ["job-failed"]
