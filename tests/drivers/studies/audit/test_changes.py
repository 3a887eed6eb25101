"""The pull-request check finds where a change lands, and blames it only for what it causes."""

import pytest

from tests.drivers.studies.audit import shops as s
from tests.twin import builders as b
from tests.twin.addons import pools
from tests.twin.application import shop

OLD_RISKS = [*s.single("cart"), *s.single("admin"), *s.single("legacy")]
SHOP = s.shop(*OLD_RISKS, calls=["cart"], nodes=s.MANY_NODES)
RELEASE = s.deployment("web", image="app:2", calls=["cart"])


def test_a_release_passes_beside_old_risks_and_only_its_nodes_are_tried(audit):
    code, found = audit(SHOP, change=[RELEASE, *s.single("admin")])

    assert (code, s.regressions(found)) == (0, [])
    assert found["touched"] == ["default/Deployment/web"]
    assert (found["faults"]["drain"], found["faults"]["crash"]) == (3, 3)
    assert "cart" in s.names(found["risks"])


def test_a_release_of_what_is_already_at_risk_passes(audit):
    code, found = audit(SHOP, change=s.single("cart", image="app:2"))

    assert (code, found["risks"][0]["status"]) == (0, "unchanged")


def _with_selector(app):
    return b.service("web") | {"spec": {"selector": {"app": app}, "ports": [{"port": 80}]}}


@pytest.mark.parametrize(
    ("change", "root", "kind"),
    [
        ([RELEASE, b.budget("web", maxUnavailable=0)], "web", "drain"),
        ([b.budget("web", maxUnavailable=0)], "web", "drain"),
        ([s.deployment("web", 1, calls=["cart"])], "web", "crash"),
        ([s.deployment("web", calls=["cart"], nodeSelector={b.ZONE: "a"})], "web", "zone"),
        ([s.deployment("web", calls=["cart"], cpu="64")], "web", "restart"),
        ([s.deployment("web", calls=["cart", "legacy"])], "legacy", "crash"),
        ([shop.ingress("admin", "admin")], "admin", "crash"),
        ([b.budget("cart", minAvailable=1)], "cart", "drain"),
        (s.single("new"), "new", "crash"),
        (s.single("cart", tolerations=b.tolerating(420)), "cart", "crash"),
        ([shop.ingress("typo", "wbe")], "typo", "restart"),
    ],
    ids=[
        "a budget that blocks, as the pods move",
        "a budget that blocks",
        "one replica",
        "one zone",
        "no node is large enough",
        "a new call to a weak service",
        "a new entry point to a weak service",
        "a second weakness in a weak service",
        "a new workload",
        "an old outage, two minutes longer",
        "a new entry point to nothing",
    ],
)
def test_a_change_that_adds_a_risk_fails(audit, change, root, kind):
    code, found = audit(SHOP, change=change)

    assert (code, s.regressions(found)) == (1, [root])
    assert kind in s.kinds(found["risks"][0])
    assert "-f" in found["risks"][0]["command"].split()


def test_a_service_that_selects_nothing_fails_and_fixes_nothing(audit):
    code, found = audit(SHOP, change=[_with_selector("other")])

    assert (code, found["fixed"]) == (1, [])
    assert found["risks"][0]["entryPoints"] == ["default/Ingress/shop"]


def test_a_fix_is_told(audit):
    code, found = audit(SHOP, change=s.app("cart"))

    assert (code, found["fixed"]) == (0, ["default/Deployment/cart"])


def test_what_any_restart_would_bring_is_not_the_changes_doing(audit):
    apart = shop.app("web", "a1", "b1", affinity=b.preferring("a1"), container=shop.sleeping(5))
    cluster = [*s.NODES, *apart, b.budget("web", maxUnavailable=1)]
    release = b.deployment("web", 2, affinity=b.preferring("a1"), container={"image": "app:2"})

    code, found = audit(cluster, change=[release])

    assert (code, [risk["status"] for risk in found["risks"]]) == (0, ["latent"])


def test_a_pool_that_can_replace_nothing_fails(audit):
    cluster = [pools.node_pool(), *pools.machines("a1", "b1", "c1"), *s.app("web", cpu="3")]

    assert audit(cluster, change=[pools.node_pool(limits={"cpu": "1000"})])[0] == 0
    code, found = audit(cluster, change=[pools.node_pool(limits={"cpu": "4"})])

    assert code == 1
    assert "limit" in found["risks"][0]["cause"]


def test_without_fail_on_new_the_changed_cluster_is_audited_whole(audit, tmp_path):
    audit(SHOP, change=[RELEASE])

    code, found = audit(SHOP, "-f", tmp_path / "change.json")

    assert (code, found["faults"]["drain"], s.regressions(found)) == (1, 24, [])


def test_an_old_doubt_about_what_is_rolled_out_is_no_pass(audit):
    claims = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}
    cluster = s.shop(*s.app("model", **claims))

    code, found = audit(cluster, change=s.app("model", image="app:2", **claims))

    assert (code, found["risks"][0]["status"]) == (3, "open")


def test_taking_the_only_room_that_another_workload_could_move_to_fails(audit):
    special = {"nodeSelector": {"disk": "fast"}, "spread": False}
    nodes = [*s.MANY_NODES, b.node("a9", "3", labels={"disk": "fast"})]
    nodes.append(b.node("a10", "3", labels={"disk": "fast", "own": "hog"}))
    stock = shop.app("stock", "a9", cpu="2", nodeSelector={"disk": "fast"})
    hog = special | {"nodeSelector": {"own": "hog"}}
    cluster = s.shop(*stock, s.deployment("hog", 1, **hog), calls=["stock"], nodes=nodes)

    code, found = audit(cluster, change=[s.deployment("hog", 1, cpu="1500m", **hog)])

    assert (code, s.regressions(found)) == (1, ["stock"])


def test_a_rollout_that_cannot_finish_fails_although_a_restart_could_not_either(audit):
    fields = {"affinity": b.apart("web"), "spread": False}
    cluster = [*b.nodes("a1", "b1", "c1"), *s.app("web", **fields)]

    code, found = audit(cluster, change=s.app("web", image="app:2", **fields))

    assert (code, found["risks"][0]["summary"]) == (
        1,
        "default/Deployment/web does not finish its rollout",
    )


@pytest.mark.parametrize(
    "change",
    [
        shop.ingress("alias", "web"),
        b.workload("Job", "j", {"backoffLimit": 0}, restartPolicy="Never"),
    ],
    ids=["a second name for an entry point", "a Job that runs once"],
)
def test_what_adds_no_weakness_passes(audit, change):
    assert audit(SHOP, change=[change])[0] == 0


def test_pods_that_a_release_happens_to_part_are_no_fix_and_one_replica_is_worse(audit):
    cluster = [*s.NODES, *shop.app("web", "a1", "a1"), b.budget("web", maxUnavailable=1)]

    code, found = audit(cluster, change=[b.deployment("web", 2, container={"image": "app:2"})])

    assert (code, found["risks"], found["fixed"]) == (0, [], [])
    assert audit(cluster, change=[b.deployment("web", 1)])[0] == 1


def test_an_object_that_the_twin_ignores_is_named(audit):
    policy = b.item("networking.k8s.io/v1", "NetworkPolicy", "deny", spec={"podSelector": {}})

    assert audit(s.shop(), change=[policy])[1]["blindSpots"][0].endswith(": NetworkPolicy")


def test_an_ingress_whose_class_the_cluster_lacks_fails(audit):
    nginx = b.item("networking.k8s.io/v1", "IngressClass", "nginx", spec={"controller": "a.io/b"})

    assert audit(s.shop(nginx), change=[shop.ingress("shop", "web", by="nginx")])[0] == 0
    code, found = audit(s.shop(nginx), change=[shop.ingress("shop", "web", by="ngnix")])

    assert (code, s.regressions(found)) == (1, ["shop"])
