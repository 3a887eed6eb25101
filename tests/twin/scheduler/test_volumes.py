"""Late binding and provisioning, and volumes that the snapshot does not show."""

from tests.twin.scheduler import objects as o
from tests.twin.scheduler.bench import Bench
from twin.apiserver import volume_binding as provisioning
from twin.drivers.inputs.snapshot.decoding import decode
from twin.model.meta import HOSTNAME, ZONE

NODES = o.node("a1", zone="a"), o.node("b1", zone="b")


def test_provisioned_volume_holds_the_next_pod_to_its_zone():
    bench = Bench(*NODES, o.storage_class("disk"), o.claim("data", "disk"))
    home = bench.create(o.pod("db", claims=["data"]))["db"].node
    assert bench.store.claims["default/data"].status.phase == "Bound"
    assert 2000 < bench.clock.now_ms < 7100

    bench.remove("db").change_node(home, unschedulable=True).create(o.pod("db", claims=["data"]))
    assert bench.cause("db") == (
        f"it cannot leave its volume's zone: claim data is in {home[0]}, "
        "where the only node is cordoned"
    )


def test_two_pods_never_take_the_same_static_volume():
    local = o.storage_class("local", "kubernetes.io/no-provisioner")
    disk = o.volume("disk", "local", reach=o.within(HOSTNAME, "b1"))
    bench = Bench(*NODES, local, disk, o.claim("one", "local"), o.claim("two", "local"))
    bench.create(o.pod("x", claims=["one"]), o.pod("y", claims=["two"]))
    assert (bench["x"].node, bench["y"].node) == ("b1", "")
    assert bench.put(o.volume("more", "local", reach=o.within(HOSTNAME, "a1")))["y"].node == "a1"


def test_pod_waits_for_the_controller_to_bind_an_immediate_claim():
    immediate = o.storage_class("disk", mode="Immediate", zones=["b"])
    bench = Bench(*NODES, immediate, o.claim("data", "disk")).create(o.pod("db", claims=["data"]))
    assert bench.cause("db") == "its claim data is not bound to a volume"
    bench.world.provision(bench.store.claims["default/data"], None)
    assert bench.settle()["db"].node == "b1"


def test_smallest_volume_that_suits_is_chosen():
    sizes = {"tiny": "1Gi", "large": "9Gi", "snug": "3Gi"}
    volumes = [o.volume(name, size=size) for name, size in sizes.items()]
    store = Bench(*NODES, *volumes, o.volume("other", "fast", "2Gi")).store
    assert provisioning.find_volume(store, decode(o.claim("c", size="2Gi")), None).name == "snug"


def test_uncollected_claim_is_a_doubt_and_a_missing_one_is_an_obstacle():
    db = o.pod("db", claims=["data"])
    unseen = Bench(*NODES).create(db)
    assert unseen["db"].node
    assert unseen.doubts["volumes-not-collected"].excuses

    missing = Bench(*NODES, collected=["PersistentVolumeClaim"]).create(db)
    assert missing.cause("db") == 'persistentvolumeclaim "data" not found'
    assert not missing.doubts


def test_uncollected_volume_is_a_doubt():
    claim, _ = o.bound("data", reach=o.within(ZONE, "a"))
    bench = Bench(*NODES, claim).create(o.pod("db", claims=["data"]))
    assert bench["db"].node
    assert "PersistentVolume objects" in bench.doubts["volumes-not-collected"].summary


def test_detaching_room_wakes_a_pod_at_the_attach_limit():
    cluster = NODES[0], o.csi_node("a1", 1), *o.bound("one"), *o.bound("two")
    bench = Bench(*cluster, o.pod("x", "a1", claims=["one"])).create(o.pod("y", claims=["two"]))
    assert bench.cause("y") == "the only node cannot attach another volume"
    assert bench.remove("x")["y"].node == "a1"
