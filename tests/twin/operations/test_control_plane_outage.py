"""The loss of control plane nodes and containers, and what happens when they return."""

import pytest

from tests.twin import builders as b

CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
RESERVED = [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]


def control_plane(count):
    return [b.node(f"m{i}", labels=CONTROL_PLANE, taints=RESERVED) for i in range(1, count + 1)]


@pytest.mark.parametrize(
    ("members", "lost", "survives"),
    [(3, ["m1"], True), (3, ["m1", "m2"], False), (1, ["m1"], False)],
)
def test_nothing_is_replaced_without_a_quorum(members, lost, survives):
    steps = [{"failNode": {"node": name}} for name in [*lost, "a1"]]
    story = b.play(
        [*control_plane(members), *b.nodes("a1", "b1"), b.web_on("a1")], {"steps": steps}
    )
    assert bool(story.rows("created")) is survives
    assert bool(story.rows("controlPlaneDown")) is not survives


def test_restarted_control_plane_begins_its_timers_afresh():
    story = b.play(
        [*control_plane(1), *b.nodes("a1", "b1"), b.web_on("a1")],
        "steps: [failNode: {node: a1}, {at: 200s, failNode: {node: m1, for: 20s}}]",
    )
    assert story.time("terminating") == pytest.approx(story.time("controlPlaneUp") + 300, abs=1)


def test_steps_fail_while_the_api_server_is_down():
    cluster = [*control_plane(1), b.stored(b.node("a1"))]
    story = b.play(cluster, "steps: [failNode: {node: m1}, cordon: {node: a1}]")
    assert "cannot be reached" in story.rows("failed", "2")[0].cause


def test_restarted_controller_manager_begins_its_timers_afresh_after_an_election():
    kill = {"pod": "kube-controller-manager-m1", "namespace": "kube-system"}
    cluster = [*control_plane(1), b.static_pod("kube-controller-manager", "m1"), *b.TWO_NODES]
    steps = [{"failNode": {"node": "a1"}}, {"at": 240, "killContainer": kill}]
    story = b.play([*cluster, b.web_pod(1, "a1")], {"steps": steps})
    assert 240 + 13 + 300 <= story.time("terminating") <= 240 + 20 + 300
    assert not story.rows("controlPlaneDown")


def test_restart_of_another_static_pod_leaves_the_timers_alone():
    kill = {"pod": "kube-vip-m1", "namespace": "kube-system"}
    cluster = [*control_plane(1), b.static_pod("kube-vip", "m1"), *b.TWO_NODES]
    steps = [{"failNode": {"node": "a1"}}, {"at": 240, "killContainer": kill}]
    assert b.play([*cluster, b.web_pod(1, "a1")], {"steps": steps}).time("terminating") < 360


def test_api_is_away_while_its_only_etcd_restarts():
    kill = {"at": 10, "killContainer": {"pod": "etcd-m1", "namespace": "kube-system"}}
    story = b.play([*control_plane(1), b.static_pod("etcd", "m1")], {"steps": [kill]})
    assert 10 <= story.time("controlPlaneDown") < story.time("controlPlaneUp") < 40


def after_losing(cluster, *lost):
    return b.play(cluster, {"steps": [{"failNode": {"node": name}} for name in lost]})


@pytest.mark.parametrize(
    ("program", "fields", "is_etcd"),
    [
        ("etcd", {}, True),
        ("etcd-manager-main", {"name": "etcd-manager"}, True),
        ("etcd-server", {"name": "etcd-container"}, True),
        ("store", {"labels": {"k8s-app": "etcd"}}, True),
        ("store", {"image": "rancher/hardened-etcd:v3.5.21"}, True),
        ("etcd-manager-events", {"name": "etcd-manager"}, False),
        ("etcd-backup", {}, False),
    ],
)
def test_etcd_is_found_under_each_distributions_name(program, fields, is_etcd):
    hosts = ("e1", "e2", "e3")
    pods = [b.static_pod(program, host, **fields) for host in hosts]
    cluster = [*control_plane(3), *b.nodes(*hosts), *pods]
    assert not after_losing(cluster, "e1").rows("controlPlaneDown")
    assert bool(after_losing(cluster, "e1", "e2").rows("controlPlaneDown")) is is_etcd
    assert bool(after_losing(cluster, "m1", "m2").rows("controlPlaneDown")) is not is_etcd


def test_etcd_without_pods_is_found_by_the_nodes_role():
    hosts = b.nodes("e1", "e2", "e3", labels={"node-role.kubernetes.io/etcd": "true"})
    assert after_losing([*control_plane(3), *hosts], "e1", "e2").rows("controlPlaneDown")
    assert not after_losing([*control_plane(3), *hosts], "m1", "m2").rows("controlPlaneDown")


@pytest.mark.parametrize(("address", "verdict"), [("127.0.0.1", "FAIL"), ("10.0.0.9", "UNKNOWN")])
def test_unseen_etcd_is_beside_the_api_server_only_if_reached_on_loopback(address, verdict):
    args = [f"--etcd-servers=https://{address}:2379"]
    pods = [b.static_pod("kube-apiserver", f"m{i}", args=args) for i in (1, 2, 3)]
    assert after_losing([*control_plane(3), *pods], "m1", "m2").verdict == verdict


def test_loss_of_every_scheduler_is_a_doubt():
    cluster = [*control_plane(3), b.static_pod("kube-scheduler", "m1")]
    assert after_losing(cluster, "m1").verdict == "UNKNOWN"
    assert after_losing(cluster, "m2").verdict == "PASS"
