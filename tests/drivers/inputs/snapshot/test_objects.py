"""What becomes of each object in a snapshot."""

import json
import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.drivers.inputs.manifests import cases
from tests.drivers.inputs.snapshot.objects import item, mutated, pod, read_items
from twin.drivers.inputs.snapshot.decoding import decode
from twin.drivers.inputs.snapshot.writing import encode_snapshot
from twin.errors import InputError
from twin.model.podspec import REQUIRED, Handler, PodObject, Sleep
from twin.model.workloads import Deployment
from twin.scenarios.documents import dump_documents


def as_yaml(document):
    return dump_documents([document])


# JSON is decoded directly, and YAML through the tolerant path.
both_paths = pytest.mark.parametrize("dump", [json.dumps, as_yaml], ids=["json", "yaml"])
RICH_SPEC = cases.RICH["spec"]["template"]["spec"]
RICH_POD = item("v1", "Pod", "web", cases.RICH["spec"]["template"]["metadata"], spec=RICH_SPEC)


@both_paths
def test_nothing_private_survives(tmp_path, dump):
    claim = {"metadata": {"name": "data", "annotations": {"a": "hush"}}}
    owner = {"apiVersion": "example.com/v1", "kind": "Cache", "name": "c"}
    snapshot = read_items(
        tmp_path,
        cases.RICH,
        RICH_POD,
        cases.workload(spec=f"volumeClaimTemplates: [{json.dumps(claim)}]", kind="StatefulSet"),
        item("v1", "Service", "web", {"annotations": {"a": "hush"}, "ownerReferences": [owner]}),
        item("example.com/v1", "Cache", "c", {"annotations": {"a": "hush"}}, spec={"a": "hush"}),
        item("v1", "Secret", "s", data={"a": "hush"}, stringData={"b": "hush"}),
        item("v1", "ConfigMap", "c", data={"a": "hush"}, binaryData={"b": "hush"}),
        dump=dump,
    )
    text = b"".join(encode_snapshot(snapshot)).decode()
    assert all(kind in text for kind in ("Deployment", "Pod", "StatefulSet", "Service", "Cache"))
    assert not cases.leaks(text)
    assert "TOKEN" not in text


@both_paths
def test_replicas_differ_only_in_their_node(tmp_path, dump):
    def replica(name, node, token):
        volumes = [{"name": f"kube-api-access-{token}", "projected": {}}, {"name": "tmp"}]
        return pod(name, nodeName=node, volumes=volumes)

    pods = replica("p", "a", "abcde"), replica("q", "b", "fghij")
    first, second = read_items(tmp_path, *pods, dump=dump).of(PodObject)

    assert msgspec.structs.replace(first.spec, node_name="b") == second.spec != first.spec
    assert [(v.name, v.empty_dir is not None) for v in first.spec.volumes] == [("tmp", True)]


@both_paths
@pytest.mark.parametrize(
    ("kind", "key"),
    [
        ("ReplicaSet", "availableReplicas"),
        ("StatefulSet", "availableReplicas"),
        ("DaemonSet", "numberAvailable"),
    ],
)
def test_the_count_of_available_pods_is_kept(tmp_path, dump, kind, key):
    counted = cases.workload(kind=kind) | {"status": {key: 2}}
    (found,) = read_items(tmp_path, counted, dump=dump).objects[kind]
    assert msgspec.to_builtins(found.status) == {key: 2}


def test_a_selector_called_node_name_is_not_taken_for_the_node(tmp_path):
    pods = [pod(n, nodeSelector={"nodeName": n}) for n in "pq"]
    for each in pods:
        del each["spec"]["nodeName"]
    specs = [p.spec for p in read_items(tmp_path, *pods).of(PodObject)]
    assert [(s.node_name, s.node_selector["nodeName"]) for s in specs] == [("", "p"), ("", "q")]


def test_nor_is_one_that_names_the_node_by_chance(tmp_path):
    pods = [pod(n, nodeSelector={"nodeName": n}) for n in "ab"]
    specs = [p.spec for p in read_items(tmp_path, *pods).of(PodObject)]
    assert [(s.node_name, s.node_selector["nodeName"]) for s in specs] == [("a", "a"), ("a", "b")]


@both_paths
def test_a_pod_keeps_its_own_apparmor_annotations(tmp_path, dump):
    pods = [pod(name) for name in "abc"]
    key = "container.apparmor.security.beta.kubernetes.io/main"
    pods[1]["metadata"]["annotations"] = {key: "unconfined"}
    specs = [p.spec for p in read_items(tmp_path, *pods, dump=dump).of(PodObject)]
    assert [s.excerpt.app_armor_annotations for s in specs] == [{}, {"main": "unconfined"}, {}]


@both_paths
@pytest.mark.parametrize(
    ("container", "policy"),
    [
        ({"image": "web:1"}, "IfNotPresent"),
        ({"image": "web"}, "Always"),
        ({"image": "web", "imagePullPolicy": "Never"}, "Never"),
    ],
)
def test_a_pod_has_the_pull_policy_that_the_api_server_would_give(
    tmp_path, dump, container, policy
):
    given = item("v1", "Pod", "web", spec={"containers": [{"name": "main", **container}]})
    (found,) = read_items(tmp_path, given, dump=dump).of(PodObject)
    assert found.spec.containers[0].image_pull_policy == policy


def test_specs_with_parts_in_common_keep_what_is_their_own(tmp_path):
    first, *others = RICH_SPEC["containers"]
    containers = [
        {"name": "other"},
        {"image": "web:latest"},
        {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "a", "key": "a"}}}]},
        {"resources": {"requests": {"cpu": "0.5"}}},
    ]
    term = {"topologyKey": "zone", "labelSelector": {}}
    changes = [
        {},
        *({"containers": [first | each, *others]} for each in containers),
        {"nodeName": "b"},
        {"tolerations": [{"key": "b"}]},
        {"affinity": {"podAffinity": {REQUIRED: [term]}}},
        {
            "topologySpreadConstraints": [
                term | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
            ]
        },
        {"serviceAccountName": "b"},
    ]
    items = []
    for number, change in enumerate(changes):
        spec = RICH_SPEC | change
        items.append(item("v1", "Pod", f"p{number}", spec=spec))
        for note in "ab":
            template = {"metadata": {"annotations": {"note": note}}, "spec": spec}
            items.append(
                item("apps/v1", "Deployment", f"{note}{number}", spec={"template": template})
            )

    assert read_items(tmp_path, *items) == read_items(tmp_path, *items, dump=as_yaml)


@pytest.mark.parametrize(
    ("command", "seconds"),
    [
        (["sleep", "15"], 15),
        (["/bin/sleep", "1m"], 60),
        (["sh", "-c", "sleep 15"], 15),
        (["/bin/bash", "-ec", "/bin/sleep 2.5;\n"], 3),
        (["sh", "-c", "sleep 15 && nginx -s quit"], None),
        (["sh", "-c", "drain; sleep 15"], None),
        (["sh", "-c", "drain;/bin/sleep 15"], None),
    ],
)
def test_a_hook_that_only_sleeps_is_read_as_sleep(command, seconds):
    raw = pod(container={"lifecycle": {"preStop": {"exec": {"command": command}}}})
    hook = decode(raw).spec.containers[0].lifecycle.pre_stop
    assert hook == Handler(seconds and Sleep(seconds))


@both_paths
def test_nulls_are_passed_over(tmp_path, dump):
    odd = pod(
        container={"resources": None, "ports": [None], "future": None},
        metadata={"labels": None, "creationTimestamp": None},
        affinity=None,
        restartPolicy="",
    )
    assert read_items(tmp_path, odd, dump=dump) == read_items(tmp_path, pod())


@both_paths
def test_of_unknown_fields_only_the_names_are_kept(tmp_path, dump):
    newer = pod(container={"future": 1}, future={"a": 1})
    (found,) = read_items(tmp_path, newer, dump=dump).objects["Pod"]
    (plain,) = read_items(tmp_path, pod()).objects["Pod"]
    assert found.spec == plain.spec
    assert list(found.metadata.blind_spots) == ["Container.future", "PodSpec.future"]


@both_paths
@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"sessionAffinity": "None"}, None),
        ({"sessionAffinity": "ClientIP"}, {"ServiceSpec.sessionAffinity": True}),
        ({"externalName": "example.com"}, {"ServiceSpec.externalName": True}),
        ({"ports": [{"port": 1}, {"port": 2, "future": 1}]}, {"ServicePort.future": True}),
    ],
)
def test_a_blind_spot_is_named_unless_it_has_its_usual_value(tmp_path, dump, spec, named):
    service = item("v1", "Service", "web", spec=spec)
    (found,) = read_items(tmp_path, service, dump=dump).objects["Service"]
    assert found.metadata.blind_spots == named


@both_paths
@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (
            pod(container={"resources": {"requests": {"cpu": "two"}}}),
            'Pod default/web: spec.containers[0].resources.requests.cpu: "two" is not a quantity',
        ),
        (pod(overhead={"memory": "-1"}), 'spec.overhead.memory: "-1" is negative'),
        (pod(metadata={"labels": {"v": 1}}), "metadata.labels.v: must be a string, not 1; put it"),
        (pod(restartPolicy="never"), 'spec.restartPolicy: "never" is not supported; use "Never"'),
        (pod(metadata={"creationTimestamp": "today"}), "creationTimestamp: is not a time"),
        (pod(metadata={"name": ""}), "metadata.name: is required"),
        (pod() | {"kind": "pod"}, 'use "Pod"'),
        (item("v1", "Node", "b", status={"capacity": {"memory": "8GB"}}), "capacity.memory"),
        (item("v1", "ResourceQuota", "q", spec={"hard": {"pods": "x"}}), "spec.hard.pods"),
        (
            item("v1", "LimitRange", "l", spec={"limits": [{"defaultRequest": {"cpu": "x"}}]}),
            "spec.limits[0].defaultRequest.cpu",
        ),
        (cases.budget("minAvailable: half"), "spec.minAvailable"),
        (cases.rolling("maxSurge: 1.5"), "spec.strategy.rollingUpdate.maxSurge"),
        (cases.workload(container="resources: {limits: {cpu: x}}"), "spec.template.spec.cont"),
        (cases.workload(spec="replicas: 1000000000"), "over the limit of 200,000"),
        (item("apps/v1", "Deployment", "d", spec={}), "spec.template: is required"),
        ("text", "an item is not an object"),
    ],
)
def test_an_error_names_the_file_the_object_and_the_field(tmp_path, dump, raw, message):
    with pytest.raises(InputError, match=f"cluster: .*{re.escape(message)}"):
        read_items(tmp_path, raw, dump=dump)


@both_paths
@pytest.mark.parametrize(("version", "matches"), [("policy/v1beta1", False), ("policy/v1", True)])
def test_an_empty_budget_selector_keeps_its_meaning(tmp_path, dump, version, matches):
    raw = item(version, "PodDisruptionBudget", "b", spec={"selector": {}, "minAvailable": 1})
    (budget,) = read_items(tmp_path, raw, dump=dump).objects["PodDisruptionBudget"]
    assert (budget.selector is not None) is matches


def test_beta_workloads_keep_their_defaults():
    def beta(kind):
        return decode(cases.workload(spec="selector: null", kind=kind) | old)

    old = {"apiVersion": "extensions/v1beta1"}
    assert str(beta("Deployment").spec.selector) == "app=web"
    assert beta("Deployment").spec.strategy.rolling_update.max_unavailable == 1
    assert beta("DaemonSet").spec.update_strategy.type == "OnDelete"


@pytest.mark.parametrize(
    ("version", "metrics"),
    [
        ("v1", "targetCPUUtilizationPercentage: 60"),
        (
            "v2beta1",
            "metrics: [{type: Resource, resource: {name: cpu, targetAverageUtilization: 60}}]",
        ),
        ("v2beta2", "metrics: [{resource: {name: cpu, target: {averageUtilization: 60}}}]"),
    ],
)
def test_old_autoscalers_keep_their_target(version, metrics):
    spec = f"spec: {{maxReplicas: 3, scaleTargetRef: {{kind: Deployment, name: a}}, {metrics}}}"
    (metric,) = decode(
        cases.thing(f"autoscaling/{version}", "HorizontalPodAutoscaler", spec)
    ).spec.metrics
    assert (metric.resource.name, metric.resource.target.average_utilization) == ("cpu", 60)


@both_paths
def test_only_other_kinds_that_own_something_are_kept(tmp_path, dump):
    def owned_by(api_version, kind, name):
        return {"ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name}]}

    snapshot = read_items(
        tmp_path,
        pod("p", metadata=owned_by("v1", "ReplicationController", "rc")),
        pod("q", metadata=owned_by("v1", "ConfigMap", "map")),
        item(
            "v1",
            "ReplicationController",
            "rc",
            owned_by("a.io/v1", "Top", "t"),
            spec={"replicas": 2},
        ),
        item("a.io/v1", "Top", "t"),
        item("a.io/v1", "Top", "idle"),
        item("v1", "ConfigMap", "map"),
        item("longhorn.io/v1beta1", "Node", "not-a-node"),
        dump=dump,
    )
    kept = [(c.metadata.name, c.spec.replicas) for c in snapshot.custom_resources]
    assert kept == [("rc", 2), ("t", None)]
    assert len(snapshot.objects["Node"]) == 1


def test_of_two_objects_with_one_name_the_later_wins_with_a_note(tmp_path):
    assert read_items(tmp_path, pod(), pod()) == read_items(tmp_path, pod())
    snapshot = read_items(tmp_path, pod(), pod(nodeName="b"), pod(metadata={"namespace": "shop"}))
    assert [p.spec.node_name for p in snapshot.of(PodObject)] == ["b", "a"]
    assert "Pod default/web" in snapshot.notes[0]


@both_paths
def test_only_timing_flags_of_the_control_plane_are_kept(tmp_path, dump):
    def component(name, namespace, *args):
        return pod(f"{name}-a", {"name": name, "args": args}, {"namespace": namespace})

    script = (
        "exec hyperkube \\\n --node-monitor-grace-period=1m0s --token=5 --kube-api-qps '150'\n"
        "--node-eviction-rate=${RATE} --disable-force-detach-on-timeout"
    )
    snapshot = read_items(
        tmp_path,
        component("kube-controller-manager", "openshift-kube-controller-manager", script),
        component("kube-apiserver", "kube-system", "--default-not-ready-toleration-seconds", "30"),
        component("kube-controller-manager", "guest", "--node-monitor-period=1s"),
        dump=dump,
    )
    assert snapshot.flags == {
        "node-monitor-grace-period": "1m0s",
        "kube-api-qps": "150",
        "disable-force-detach-on-timeout": "true",
        "default-not-ready-toleration-seconds": "30",
    }


def test_the_salt_follows_the_cluster_wherever_its_namespace_is_listed(tmp_path):
    def cluster(uid):
        return item("v1", "Namespace", "kube-system", {"uid": uid})

    first = read_items(tmp_path, cases.RICH, cluster("1")).of(Deployment)
    assert read_items(tmp_path, cluster("1"), pod(), cases.RICH).of(Deployment) == first
    assert read_items(tmp_path, cases.RICH, cluster("2")).of(Deployment) != first


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([RICH_POD, pod(), *cases.ACCEPTED.values()]).flatmap(mutated))
def test_both_paths_agree_on_a_mangled_object(tmp_path_factory, raw):
    def outcome(dump):
        try:
            return read_items(tmp_path_factory.getbasetemp(), raw, dump=dump)
        except InputError:
            return "refused"

    # Two JSON documents in a file take the tolerant path.
    assert outcome(json.dumps) == outcome(lambda cluster: json.dumps(cluster) + "[]")
