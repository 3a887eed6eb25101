"""The ConfigMaps, Secrets and keys that a pod needs in order to start."""

import json

import pytest

from tests.twin import builders as b

KILL = {"at": 5, "killContainer": {"pod": "web-abc-0"}}
REBOOT = {"failNode": {"node": "a1", "for": "20s"}}


def secret(name, *keys, **meta):
    return b.stored(b.item("v1", "Secret", name, meta, data=dict.fromkeys(keys, "eA==")))


def from_env(**more):
    source = {"secretKeyRef": {"name": "db", "key": "password", **more}}
    return {"container": {"env": [{"name": "PASSWORD", "valueFrom": source}]}}


def from_volume(**more):
    source = {"secretName": "db", "items": [{"key": "password", "path": "p"}], **more}
    mounts = {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}
    return {"container": mounts, "volumes": [{"name": "v", "secret": source}]}


def stuck(reason, **spec):
    waiting = {"state": {"waiting": {"reason": reason}}}
    return b.web_pod(9, "b1", ready=False, state=waiting, status={"phase": "Pending"}, **spec)


def play(objects, *steps):
    return b.play([*b.TWO_NODES, b.FIVE_HOURS_LATER, *objects], {"steps": list(steps)})


@pytest.mark.parametrize("source", [from_env, from_volume])
@pytest.mark.parametrize("step", [b.DRAIN_A1, REBOOT])
@pytest.mark.parametrize(
    ("found", "words"),
    [
        (secret("other"), "needs Secret/db,"),
        (secret("db", "user"), "the key password of Secret/db"),
    ],
)
def test_pod_does_not_come_back_without_what_it_needs(source, step, found, words):
    story = play([found, b.web_pod(0, "a1", **source())], step)
    worst = story.judgement.findings[0]
    assert (story.verdict, worst.category) == ("FAIL", "missing-config")
    assert words in worst.cause
    assert "optional" in worst.fix
    assert play([found, b.web_pod(0, "a1", **source(optional=True))], step).rows("ready")


@pytest.mark.parametrize(("source", "restarts"), [(from_env, False), (from_volume, True)])
def test_deletion_spares_what_runs_and_a_restart_needs_only_its_environment(source, restarts):
    cluster = [secret("db", "password"), b.web_pod(0, "a1", **source())]
    story = play(cluster, {"delete": {"object": "secret/db"}}, KILL)
    assert story.times("notServing")[0] == 5
    assert bool(story.rows("restarted")) is restarts


def test_replica_that_cannot_start_is_an_error_though_others_serve():
    pods = [b.web_pod(i, on, **from_env()) for i, on in enumerate(["a1", "b1"])]
    assert play([secret("other"), *pods], b.DRAIN_A1).verdict == "FAIL"
    assert play([secret("other"), *pods]).verdict == "PASS"


@pytest.mark.parametrize("collected", [[secret("other")], []])
@pytest.mark.parametrize(
    ("source", "reason", "latest"),
    [(from_env, "CreateContainerConfigError", 118), (from_volume, "ContainerCreating", 135)],
)
def test_stuck_pod_starts_at_the_first_retry_after_its_object_is_applied(
    tmp_path, collected, source, reason, latest
):
    path = tmp_path / "db.json"
    path.write_text(json.dumps(b.item("v1", "Secret", "db", stringData={"password": "x"})))
    cluster = [*collected, stuck(reason, **source())]
    idle = play(cluster)
    assert (idle.verdict, idle.rows("ready")) == ("PASS", [])
    story = play(cluster, {"at": 100, "apply": {"file": str(path)}})
    assert 100 < story.time("ready") < latest


def test_kind_that_was_not_collected_is_an_assumption():
    story = play([b.web_pod(0, "a1", **from_env())], b.DRAIN_A1)
    assert story.verdict == "PASS"
    assert "twin snapshot --secrets" in story.assumptions
    assert "default/db" in story.assumptions


@pytest.mark.parametrize(
    ("source", "reason", "verdict"),
    [
        (from_env, "CreateContainerConfigError", "FAIL"),
        (from_volume, "ContainerCreating", "UNKNOWN"),
    ],
)
def test_stuck_sibling_tells_of_what_was_not_collected(source, reason, verdict):
    ready = [b.web_pod(i, on, **source()) for i, on in enumerate(["a1", "b1"])]
    story = play([*ready, stuck(reason, **source())], b.DRAIN_A1)
    assert story.verdict == verdict


def test_object_with_an_owner_may_be_made_again():
    owner = {"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "name": "db"}
    cluster = [secret("db", "password", ownerReferences=[owner]), b.web_pod(0, "a1", **from_env())]
    story = play(cluster, {"delete": {"object": "secret/db"}}, b.DRAIN_A1)
    assert story.verdict == "UNKNOWN"
    assert "ExternalSecret/db" in story.run.doubts[0].summary


@pytest.mark.parametrize(
    ("version", "kind", "verdict"),
    [("cert-manager.io/v1", "Certificate", "UNKNOWN"), ("networking.k8s.io/v1", "Ingress", "FAIL")],
)
def test_custom_resource_that_a_change_adds_may_make_it(tmp_path, version, kind, verdict):
    change = [b.item(version, kind, "db"), b.deployment("new", 1, **from_env())]
    cluster = [*b.TWO_NODES, secret("other"), b.web_pod(0, "a1")]
    assert b.rehearse_change(tmp_path, cluster, change, {"steps": [b.DRAIN_A1]}).verdict == verdict


@pytest.mark.parametrize(("others", "verdict"), [(["shop"], "PASS"), (["shop", "mail"], "FAIL")])
def test_secrets_of_one_namespace_say_nothing_of_another(others, verdict):
    secrets = [secret("db", "password", namespace=each) for each in others]
    assert play([*secrets, b.web_pod(0, "a1", **from_env())], b.DRAIN_A1).verdict == verdict


def test_a_new_namespace_has_only_what_the_change_brings(tmp_path):
    cluster = [*b.TWO_NODES, b.stored(b.item("v1", "Namespace", "default"))]
    web = b.deployment("web", **from_env())
    web["metadata"]["namespace"] = "new"
    change = [b.item("v1", "Namespace", "new"), web]
    assert b.rehearse_change(tmp_path, cluster, change, {"duration": 1}).verdict == "FAIL"


@pytest.mark.parametrize(("own", "verdict"), [({}, "FAIL"), ({"runAsUser": 7}, "PASS")])
def test_run_as_non_root_refuses_user_0(own, verdict):
    context = {"securityContext": {"runAsNonRoot": True, "runAsUser": 0}}
    spec = context | {"containers": [{"name": "main", "securityContext": own}]}
    assert play([b.deployment("web", 2)], b.patch_web(template={"spec": spec})).verdict == verdict


def test_a_reboot_is_in_doubt_once_the_service_account_is_gone():
    pods = [b.web_pod(i, on, serviceAccountName="web") for i, on in enumerate(("a1", "b1"))]
    default, own = (b.stored(b.item("v1", "ServiceAccount", name)) for name in ("default", "web"))
    assert play([default, own, *pods], REBOOT).verdict == "PASS"
    assert play([default, *pods], REBOOT).verdict == "UNKNOWN"
