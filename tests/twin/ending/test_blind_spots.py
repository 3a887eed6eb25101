"""A blind spot gives nothing, an assumption or UNKNOWN, by how far the run came to hang on it."""

import json

import pytest

from tests.twin import builders as b
from tests.twin.apiserver.webhooks import webhook
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.inputs.snapshot.writing import encode_snapshot

NFS = [{"name": "share", "nfs": {"server": "files.example.com", "path": "/hunter2"}}]
DRAIN = {"steps": [b.DRAIN_A1]}


def inert(name):
    return f"{{assumeNone: [pdb], assumeInert: [{name}]}}"


def fixes(story):
    return " ".join(f.fix for f in story.judgement.findings if f.severity == "unknown")


def owned(manifest):
    return b.owned(manifest, "example.com/v1", "Store", "main")


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"volumes": NFS}, "nfs"),
        ({"container": {"lifecycle": {"stopSignal": "SIGUSR1"}}}, "stopSignal"),
        pytest.param({"teleport": {"to": "moon"}}, "teleport", id="newer than the twin"),
    ],
)
def test_a_field_is_named_only_by_a_run_that_touches_its_object(fields, named):
    cluster = [
        *b.TWO_NODES,
        b.deployment("web", 2, affinity=b.apart("web"), **fields),
        b.node("c1"),
    ]
    restarted = b.play(cluster, {"steps": [{"rolloutRestart": {"workload": "deploy/web"}}]})
    assert restarted.verdict == "PASS"
    assert f"change nothing: default/Deployment/web ({named})" in restarted.assumptions
    assert named not in b.play(cluster, {"steps": [{"cordon": {"node": "a1"}}]}).assumptions


@pytest.mark.parametrize(
    "container", [{"lifecycle": {"stopSignal": "SIGTERM"}}, {"command": ["serve"], "tty": True}]
)
def test_a_usual_value_or_a_field_that_nearly_all_have_is_not_named(container):
    story = b.play(
        [*b.TWO_NODES, b.deployment("web", container=container)], {"steps": [b.scale_web(2)]}
    )
    assert story.rows("created")
    assert "does not model" not in story.assumptions


@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_a_snapshot_keeps_the_name_of_a_blind_spot_and_not_its_value(tmp_path, suffix):
    """JSON takes the fast decoder, and YAML the general one."""
    service = b.service("web")
    service["spec"]["sessionAffinity"] = "ClientIP"
    objects = [b.deployment("web", volumes=NFS), b.found_pod("solo", "a1", volumes=NFS), service]
    texts = [json.dumps(b.stored(each)) for each in (b.node("a1"), *objects)]
    dump = tmp_path / f"dump.{suffix}"
    as_list = '{"kind": "List", "items": [' + ",".join(texts) + "]}"
    dump.write_text(as_list if suffix == "json" else "".join(f"---\n{text}\n" for text in texts))
    written = tmp_path / "snapshot.json"
    written.write_bytes(b"".join(encode_snapshot(read_snapshot([dump]))))

    assert "hunter2" not in written.read_text()
    assert {each.kind(): each.metadata.blind_spots for each in read_snapshot([written])} == {
        "Node": None,
        "Deployment": {"Volume.nfs": True},
        "Pod": {"Volume.nfs": True},
        "Service": {"ServiceSpec.sessionAffinity": True},
    }


def test_a_budget_that_an_operator_owns_may_be_lifted():
    cluster, budget = [*b.TWO_NODES, b.web_on("a1")], b.budget("web", minAvailable=1)
    assert b.play([*cluster, budget], DRAIN).verdict == "FAIL"
    story = b.play([*cluster, owned(budget)], DRAIN)
    assert story.verdict == "UNKNOWN"
    assert "assumeInert: [Store.budgets]" in fixes(story)
    assert (
        b.play([*cluster, owned(budget)], DRAIN, profile=inert("Store.budgets")).verdict == "FAIL"
    )


def test_an_operators_budget_excuses_only_what_it_blocks():
    api = b.deployment("api", affinity=b.ON_A1)
    budgets = [owned(b.budget("web", minAvailable=1)), b.budget("api", minAvailable=1)]
    story = b.play([*b.TWO_NODES, b.web_on("a1"), api, *budgets], DRAIN)
    blocked = {
        f.workload: f.severity for f in story.judgement.findings if f.code == "drain-blocked"
    }
    assert blocked == {"default/Deployment/web": "unknown", "default/Deployment/api": "error"}


@pytest.mark.parametrize(
    ("operated", "lost", "profile", "verdict"),
    [
        (True, ["a1"], inert("Other.majority"), "PASS"),
        (True, ["a1", "a2"], inert("Other.majority"), "UNKNOWN"),
        (True, ["a1", "a2"], inert("Store.majority"), "PASS"),
        (False, ["a1", "a2"], inert("Other.majority"), "PASS"),
    ],
)
def test_an_operators_store_may_need_a_majority(operated, lost, profile, verdict):
    store = b.stateful_set("db", 3, affinity=b.apart("db"))
    steps = [{"at": 1, "failNode": {"node": name, "for": "60s"}} for name in lost]
    cluster = [*b.THREE_NODES, owned(store) if operated else store]
    story = b.play(cluster, {"steps": steps}, profile=profile)
    assert story.verdict == verdict
    assert ("serve without a majority" in story.assumptions) == (not operated)


def test_members_that_are_scaled_away_are_not_lost():
    cluster = [*b.THREE_NODES, owned(b.stateful_set("db", 5))]
    story = b.play(cluster, {"steps": [{"scale": {"workload": "sts/db", "replicas": 1}}]})
    assert len(story.rows("deleted")) == 4
    assert "blind-spot" not in story.codes


def meshed(*objects):
    """`web`'s pods have a proxy that their template lacks. The injector's only pod is on a1."""
    template = b.deployment("web", 2, tolerations=b.tolerating(300))["spec"]
    template["template"]["metadata"]["labels"] |= {"pod-template-hash": "abc"}
    replicas = b.item("apps/v1", "ReplicaSet", "web-abc", spec=template)
    replicas = b.owned(replicas, "apps/v1", "Deployment", "web")
    web = b.deployment("web", 2, tolerations=b.tolerating(300))
    pods = [b.web_pod(1, "b1"), b.web_pod(2, "b1")]
    for pod in pods:
        pod["spec"]["containers"].append({"name": "proxy", "image": "proxy:1"})
    injector = [b.found_pod("injector-1", "a1"), b.service("injector")]
    return [*map(b.stored, (*b.TWO_NODES, web, replicas, *injector, *objects)), *pods]


def injector(policy):
    fields = {"name": "inject.example.com", "failurePolicy": policy}
    return webhook("CREATE", "pods", "default/injector", "Mutating", "mesh", **fields)


GROWING = {"steps": [{"at": 5, **b.scale_web(3)}]}
WITHOUT_INJECTOR = GROWING | {"steps": [{"deletePod": {"pod": "injector-1"}}, *GROWING["steps"]]}


@pytest.mark.parametrize(
    ("objects", "assumed"),
    [([], "is not in the snapshot, and is up"), ([injector("Fail")], "mesh (inject.example.com)")],
)
def test_an_injector_that_is_up_is_an_assumption(objects, assumed):
    story = b.play(meshed(*objects), GROWING)
    assert story.verdict == "PASS"
    assert assumed in story.assumptions


@pytest.mark.parametrize(
    ("objects", "fix", "profile"),
    [
        (
            [],
            "collect mutatingwebhookconfigurations",
            "assumeNone: [mutatingwebhookconfigurations]",
        ),
        ([injector("Ignore")], "assumeInert: [inject.example.com]", inert("inject.example.com")),
    ],
)
def test_a_pod_that_may_miss_its_sidecar_is_in_doubt(objects, fix, profile):
    story = b.play(meshed(*objects), WITHOUT_INJECTOR)
    assert story.verdict == "UNKNOWN"
    assert fix in fixes(story)
    assert b.play(meshed(*objects), WITHOUT_INJECTOR, profile=profile).verdict == "PASS"


def test_an_expectation_does_not_pass_in_silence_while_an_add_on_is_dark():
    dns = b.deployment("dns", affinity=b.ON_A1)
    dns["metadata"]["namespace"] = "kube-system"
    cluster = [*b.TWO_NODES, dns, b.web_on("b1")]
    scenario = {
        "defaults": False,
        "steps": [{"failNode": {"node": "a1"}}],
        "expect": [{"workload": "deploy/web", "minReady": 1}],
    }
    story = b.play(cluster, scenario)
    assert story.verdict == "UNKNOWN"
    assert "ignore: [{workload: kube-system/Deployment/dns}]" in fixes(story)
    settled = "ignore: [{workload: kube-system/Deployment/dns}]"
    assert b.play(cluster, scenario, profile=settled).verdict == "PASS"
