"""An audit names one risk for each root cause, worst first, and says what it could not see."""

import json
import shlex
from xml.etree import ElementTree as ET

import pytest

import twin
from tests.drivers.studies import clusters as c
from tests.drivers.studies.audit import shops as s
from tests.twin import builders as b
from tests.twin.addons import pools
from tests.twin.application.shop import dns, ingress

WEAK = s.shop(
    *s.single("cart"),
    *s.single("admin"),
    *s.app("report", limit=0),
    *dns("a1", "a1"),
    ingress("api", "api"),
    *s.app("api", calls=["web"]),
    calls=["cart"],
)


def test_a_sound_shop_passes_and_survives_every_kind_of_fault(audit):
    code, found = audit(s.shop())

    assert (code, found["verdict"], found["risks"]) == (0, "PASS", [])
    assert found["faults"] == {"drain": 6, "upgrade": 1, "restart": 1, "crash": 6, "zone": 3}
    (entry,) = found["entryPoints"]
    assert entry["survives"] == dict.fromkeys(found["faults"], True)
    assert entry["lostSeconds"]["drain"] == 0 < entry["lostSeconds"]["crash"] < 60


def test_what_customers_lose_comes_first_and_the_background_last(audit):
    code, found = audit(WEAK)

    assert code == 1
    assert {*s.names(found["risks"][:2])} == {"kube-dns", "cart"}
    assert s.names(found["risks"][2:]) == ["report", "admin"]
    first, second, blocker, admin = found["risks"]
    assert first["lostSeconds"] >= second["lostSeconds"] > 600
    assert sorted(first["entryPoints"]) == ["default/Ingress/api", "default/Ingress/shop"]
    assert {f["kind"]: f["routine"] for f in blocker["faults"]} == {"drain": True, "upgrade": True}
    assert (admin["tier"], admin["lostSeconds"]) == ("background", 0)


def test_each_command_shows_its_risk(audit, cli):
    for risk in audit(WEAK)[1]["risks"]:
        code, text = cli(*shlex.split(risk["command"])[1:], "-o", "json")
        run = json.loads(text)

        assert code == 1
        assert risk["cause"] in {finding["cause"] for finding in run["findings"]}
        assert sum(e["lostSeconds"] for e in run["entryPoints"]) >= risk["lostSeconds"]


@pytest.mark.parametrize(("flags", "code"), [((), 0), (("--fail-on=error",), 1)])
def test_a_background_workload_fails_only_if_asked(audit, flags, code):
    assert audit(s.shop(*s.single("admin")), *flags)[0] == code


def test_an_outage_without_end_outranks_a_longer_one_that_ends(audit):
    pinned = s.app("db", nodeSelector={b.ZONE: "b"}, spread=False)

    _, found = audit(s.shop(*s.single("cart"), *pinned, calls=["cart", "db"]))

    assert [(s.names([r])[0], r["lasts"]) for r in found["risks"]] == [
        ("db", True),
        ("cart", False),
    ]
    assert "holds it to zone b" in found["risks"][0]["fix"]


def test_a_doubt_is_no_pass_and_says_what_settles_it(audit):
    code, found = audit([*s.NODES, *s.app("web", schedulerName="other")])

    assert (code, found["verdict"]) == (3, "UNKNOWN")
    assert all(risk["severity"] == "unknown" and risk["fix"] for risk in found["risks"])


def test_an_ignored_finding_is_no_risk(audit, tmp_path):
    (tmp_path / "profile.yaml").write_text(
        "ignore: [{workload: deploy/cart}, {workload: deploy/cart, finding: customer-impact}]"
    )

    code, found = audit(s.shop(*s.single("cart"), calls=["cart"]), "--profile=profile.yaml")

    assert (code, found["risks"]) == (0, [])


def test_a_full_cluster_is_one_risk_and_the_nodes_that_it_names_suffice(audit):
    full = [s.deployment(f"big{i}", 1, cpu="3", spread=False) for i in range(6)]

    _, found = audit([*s.NODES, *full])

    (capacity,) = (risk for risk in found["risks"] if risk["id"] == "capacity")
    assert (capacity["workload"], s.kinds(capacity)) == (None, {"zone", "crash", "drain"})
    assert [sum(n["count"] for n in zone["toAdd"]) for zone in found["zones"]] == [2, 2, 2]
    assert [(n["zone"], n["count"]) for n in found["nodesToAdd"]] == [("a", 1), ("b", 1), ("c", 1)]
    _, after = audit([*s.NODES, *b.nodes("a3", "b3", "c3"), *full])
    assert (after["nodesToAdd"], "capacity" in s.names(after["risks"])) == ([], False)


def test_nodes_are_counted_in_the_pool_that_lacks_them(audit):
    data = pools.group_nodes("a9", "b9", "c9", group="data")
    on_data = {"nodeSelector": {"eks.amazonaws.com/nodegroup": "data"}, "spread": False}

    _, found = audit([*s.NODES, *data, *s.app("web"), s.deployment("db", cpu="3", **on_data)])

    assert {nodes["pool"] for nodes in found["nodesToAdd"]} == {"data"}


def test_each_pool_is_upgraded_as_its_owner_would(audit):
    marked = {"karpenter.sh/do-not-disrupt": "true"}
    batch = s.app("batch", annotations=marked, nodeSelector={pools.POOL: "general"})
    managed = pools.group_nodes("a1", "b1", "c1")
    held = s.app("held", limit=0, nodeSelector={"eks.amazonaws.com/nodegroup": "workers"})
    karpenter = [pools.node_pool(), *pools.machines("a2", "b2", "c2", spot=True)]

    _, found = audit([*managed, *karpenter, *batch, *held])

    commands = {
        risk["workload"]: fault["command"]
        for risk in found["risks"]
        for fault in risk["faults"]
        if fault["kind"] == "upgrade"
    }
    assert "karpenter-drift --set nodePool=general --snap" in commands["default/Deployment/batch"]
    assert "preset=eks --set selector=eks.amazonaws.com" in commands["default/Deployment/held"]
    assert found["faults"]["spot"] == 1


@pytest.mark.parametrize(("policy", "fails"), [("Always", True), ("Never", False)])
def test_only_a_bare_pod_that_never_ends_fails_a_drain(audit, policy, fails):
    _, found = audit(s.shop(b.pod("debug", restartPolicy=policy)))

    assert ("step-failed:bare-pod" in s.names(found["risks"])) is fails


def test_it_lists_what_it_could_not_see(audit):
    _, found = audit([*b.nodes("a1", "a2"), *s.app("web", 2, spread=False)])

    assert [text[:22] for text in found["blindSpots"]] == [
        "No Ingress, route or L",
        "The nodes show no seco",
    ]


def test_every_format_has_the_risks_and_a_rerun_resumes(cli, capsys, tmp_path):
    snapshot = c.write(tmp_path / "cluster.json", WEAK)
    argv = "audit", "--snapshot", snapshot, "--seed=1", "--out", tmp_path / "out"

    code, text = cli(*argv, "--jobs=2")
    kept = (tmp_path / "out/results.jsonl").read_text()

    assert (code, text.split()[0]) == (1, "FAIL")
    assert "by accident, in" in text
    assert "routinely, in a drain of" in text
    assert "admin" not in text
    assert "Deployment/admin" in cli(*argv, "--all")[1]
    assert "**error** default/Deployment/cart costs" in cli(*argv, "-o", "markdown")[1]
    suites = ET.fromstring(cli(*argv, "-o", "junit")[1])
    assert (suites.get("failures"), suites.get("skipped")) == ("4", "1")
    assert (tmp_path / "out/results.jsonl").read_text() == kept
    assert cli(*argv[:-2], "--jobs=1")[1] == text


def test_the_python_api_gives_the_same_risks(audit, tmp_path):
    _, found = audit(WEAK)

    result = twin.load_cluster(tmp_path / "cluster.json", assume_none="pdb").audit(seed=1)

    assert not result
    assert s.names(result.risks) == s.names(found["risks"])
    worst = result.entry_points().groupby("fault")["survives"].all()
    assert (worst["crash"], worst["restart"]) == (False, True)
    assert result.render().startswith("FAIL")


@pytest.mark.parametrize("flags", [("--fail-on=new",), ("--fix", "-f", "cluster.json")])
def test_flags_that_do_not_go_together_are_refused(cli, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    c.write(tmp_path / "cluster.json", s.app("web"))

    code, text = cli("audit", "--snapshot=missing.json", *flags)

    assert code == 2
    assert "-f" in text
