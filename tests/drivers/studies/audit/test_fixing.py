"""`twin audit --fix` proves what an SRE would apply, alone and together."""

import yaml

from tests.drivers.studies.audit import shops as s
from tests.twin import builders as b
from tests.twin.application import shop

TOGETHER = shop.app("api", "a1", "a1", container=shop.sleeping(5))
WEAK = s.shop(
    *s.single("cart"),
    *s.single("cache", image="redis:7"),
    *s.app("pay", limit=0),
    *TOGETHER,
    calls=["cart", "cache", "pay", "api"],
)


def remedies(found):
    return {
        each["risk"].rpartition("/")[2]: (each["outcome"], [c["change"] for c in each["changes"]])
        for each in found["fixes"]["remedies"]
    }


def test_each_top_risk_gets_its_own_kind_of_fix_and_the_file_holds_in_an_audit(audit, tmp_path):
    code, found = audit(WEAK, "--fix", "--out=out")

    spread, budget = "spread its pods over zones, as a hard rule", "add it, with maxUnavailable: 1"
    assert code == 1
    assert remedies(found) == {
        "api": ("cleared", [spread, budget]),
        "cart": ("cleared", ["replicas 1 → 2", spread, budget]),
        "cache": ("eased", ["leave a dead node after 30 s (tolerationSeconds)"]),
        "pay": ("cleared", ["maxUnavailable 0 → 1"]),
    }
    assert (found["fixes"]["proven"], found["fixes"]["newRisks"]) == (True, [])
    written = yaml.safe_load_all((tmp_path / "out/fix.yaml").read_text())
    assert [d["metadata"]["name"] for d in written if "replicas" in d["spec"]] == ["cart"]
    _, after = audit(WEAK, "-f", "out/fix.yaml")
    assert (s.names(after["risks"]), s.regressions(after)) == (["cache"], [])


def test_a_lack_of_several_nodes_gets_them(audit):
    full = [part for i in range(4) for part in s.app(f"big{i}", 2, cpu="3")]
    nodes = b.nodes("a1", "a2", "a3", "a4", "b1", "b2", "b3", "b4")

    _, found = audit([*nodes, *full], "--fix", "--fail-on=warning")

    outcome, (change,) = remedies(found)["capacity"]
    assert outcome == "cleared"
    assert change.startswith("provide 8 more nodes")
    assert "more-nodes.yaml" in found["fixes"]["files"]


def test_a_sound_shop_gets_no_change(audit):
    code, found = audit(s.shop(), "--fix")

    assert (code, found["fixes"]["files"], found["fixes"]["proven"]) == (0, {}, False)
