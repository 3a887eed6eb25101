"""A change that restarts nothing may still keep the next pod from starting."""

import pytest

from tests.twin import builders as b

FROM_SETTINGS = {"container": {"envFrom": [{"configMapRef": {"name": "settings"}}]}}
CONFIG_MAPS = [
    b.stored(b.item("v1", "ConfigMap", name)) for name in ("kube-root-ca.crt", "settings")
]
CLUSTER = [*b.TWO_NODES, *CONFIG_MAPS, b.stored(b.item("v1", "Namespace", "default"))]
DELETE = {"delete": {"object": "configmap/settings"}}
RESTRICTED = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
TIGHTEN = {"patch": {"object": "namespace/default", "patch": RESTRICTED}}


def nightly(source, **own):
    container = {"envFrom": [{"configMapRef": source}]}
    job = b.workload("Job", "backup", restartPolicy="Never", container=container)
    return b.cron_job("backup", "0 3 * * *", job, **own)


@pytest.mark.parametrize(
    ("step", "category"), [(DELETE, "missing-config"), (TIGHTEN, "create-refused")]
)
def test_running_pods_that_could_not_be_replaced_get_a_warning(step, category):
    story = b.play([*CLUSTER, b.deployment("web", 2, **FROM_SETTINGS)], {"steps": [step]})
    (finding,) = story.judgement.findings
    assert (finding.code, finding.severity) == ("cannot-restart", "warning")
    assert (finding.category, story.verdict) == (category, "PASS")


def test_the_warning_gives_way_to_the_harm():
    cluster = [*CLUSTER, b.deployment("web", 2, **FROM_SETTINGS)]
    assert b.play(cluster, {"steps": [DELETE, b.scale_web(3)]}).codes == {"short"}


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (nightly({"name": "settings"}), nightly({"name": "typo"}), "FAIL"),
        (nightly({"name": "settings"}), nightly({"name": "typo", "optional": True}), "PASS"),
        (nightly({"name": "settings"}), nightly({"name": "typo"}, suspend=True), "PASS"),
        pytest.param(nightly({"name": "gone"}), nightly({"name": "typo"}), "PASS", id="no worse"),
    ],
)
def test_a_cron_job_is_judged_though_it_is_not_due(tmp_path, before, after, verdict):
    rehearsal = b.rehearse_change(tmp_path, [*CLUSTER, before], after, {"duration": 1})
    assert rehearsal.verdict == verdict
