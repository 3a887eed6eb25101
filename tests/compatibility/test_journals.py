"""What a game day of release 0.1.0 left in a cluster can be undone from its journal."""

from pathlib import Path

import yaml

from tests.drivers.live import shop
from twin.drivers.live.journal import Journal

APPS = "/apis/apps/v1/namespaces/default"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
CLUSTER_UID = "09ad6640-7137-4312-ac3d-b29c13d79b55"


def test_every_pending_change_is_read(twin):
    with Journal.reopen(Path("journal")) as journal:
        assert [entry.change.subject for entry in journal.pending] == [
            "the lock",
            "default/Deployment/worker",
            "Node/c1",
            "Node/c1",
            "default/Deployment/extra",
            "Node/a1",
        ]


def test_restored_game_day_has_nothing_left_to_undo(twin):
    assert twin("restore game-day") == (0, "", "Nothing is left to undo.\n")


def test_every_kind_of_change_is_undone(twin, start_control_plane):
    plane = start_control_plane(api_flags=["--disable-admission-plugins=TaintNodesByCondition"])
    for path, objects in yaml.safe_load(Path("killed-game-day/objects.yaml").read_text()).items():
        for each in objects:
            # Restore undoes only the fields that this manager, the release's, still owns.
            plane.request("POST", f"{path}?fieldManager=k8s-twin", each)
    # A journal is refused on any cluster but its own.
    uid = plane.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    journal = Path("killed-game-day/journal.jsonl")
    journal.write_text(journal.read_text().replace(CLUSTER_UID, uid))

    code, _, err = twin("restore killed-game-day --kubeconfig", plane.kubeconfig)

    assert code == 0, err
    for node in plane.get("/api/v1/nodes")["items"]:
        assert (node["spec"], node["metadata"]["labels"]["pool"]) == ({}, "general")
    (idle,) = plane.get(f"{APPS}/deployments")["items"]
    image = idle["spec"]["template"]["spec"]["containers"][0]["image"]
    assert (idle["metadata"]["name"], idle["spec"]["replicas"], image) == ("idle", 0, "shop:1")
    assert plane.get(f"{BUDGETS}/idle")["spec"]["minAvailable"] == 1
    assert plane.get(LEASES)["items"] == []
    # The journal's fault command is `touch {action}-{node}`.
    assert Path("recover-n3").exists()


def test_its_six_changes_are_undone(twin, start_control_plane):
    plane = start_control_plane(api_flags=["--disable-admission-plugins=TaintNodesByCondition"])
    game, ours = "3c064b1c2aa0042d", "?fieldManager=k8s-twin"
    marked = shop.node("c1", taints=[{"key": "gd", "value": "1", "effect": "PreferNoSchedule"}])
    marked["metadata"]["labels"] = {"gameday": "yes"}
    extra = shop.workload("extra", 1)
    extra["metadata"]["annotations"] = {"k8s-twin/game-day": game}
    lock = {"metadata": {"name": "k8s-twin-gameday"}, "spec": {"holderIdentity": game}}
    for path, body in (
        (shop.NODES, marked),
        (shop.NODES, shop.node("a1", unschedulable=True)),
        (f"{APPS}/deployments", shop.workload("worker", 2)),
        (f"{APPS}/deployments", extra),
        (LEASES, lock),
    ):
        plane.request("POST", path + ours, body)
    uid = plane.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    journal = Path("journal/journal.jsonl")
    journal.write_text(journal.read_text().replace("b19e25db-c2fe-47bd-bd99-04bd77ab515b", uid))

    code, _, err = twin("restore journal --kubeconfig", plane.kubeconfig)

    assert code == 0, err
    a1, c1 = plane.get(shop.NODES)["items"]
    assert (a1["spec"], c1["spec"], c1["metadata"].get("labels")) == ({}, {}, None)
    (worker,) = plane.get(f"{APPS}/deployments")["items"]
    assert (worker["spec"]["replicas"], plane.get(LEASES)["items"]) == (1, [])
