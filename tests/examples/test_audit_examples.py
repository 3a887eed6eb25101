"""The example shop's audit finds what was planted in it, and nothing else."""

import json

import pytest

from tests.paths import ROOT
from twin.drivers.cli.main import main
from twin.drivers.demo import SHOP

EXAMPLES = ROOT / "examples" / "audit"
PLANTED = [f"shop/Deployment/{name}" for name in ("cart", "stock", "payments")]


@pytest.fixture
def audit(capsys):
    def call(*flags):
        code = main(["audit", "--snapshot", str(SHOP), "-j", "1", "-o", "json", *map(str, flags)])
        return code, json.loads(capsys.readouterr().out)

    return call


@pytest.mark.parametrize("seeds", [(), ("--seed", 1)], ids=["five seeds", "the demo's seed"])
def test_the_planted_weaknesses_are_found_worst_first(audit, seeds):
    code, found = audit(*seeds)

    assert code == 1
    assert [risk["workload"] for risk in found["risks"]] == [*PLANTED, "shop/Deployment/admin"]
    cart, stock, payments, admin = found["risks"]
    kinds = [{fault["kind"] for fault in risk["faults"]} for risk in (cart, stock, payments)]
    assert kinds == [{"zone"}, {"crash", "zone"}, {"drain", "upgrade"}]
    assert (cart["lasts"], cart["entryPoints"]) == (True, ["shop/Ingress/store"])
    assert sorted(stock["entryPoints"]) == ["shop/Ingress/api", "shop/Ingress/store"]
    assert "PodDisruptionBudget shop/payments" in payments["cause"]
    assert admin["tier"] == "background"


def test_the_well_built_shop_passes_without_a_doubt(audit):
    code, found = audit("--snapshot", EXAMPLES / "well-built.yaml")

    assert (code, found["unfinished"]) == (0, 0)
    assert {(risk["tier"], risk["severity"]) for risk in found["risks"]} == {
        ("background", "error")
    }
    assert [all(each["survives"].values()) for each in found["entryPoints"]] == [True, True]


@pytest.mark.parametrize(
    ("name", "expected", "worsened", "fixed"),
    [
        ("pr-risky", 1, ["shop/Deployment/checkout"], []),
        ("pr-safe", 0, [], []),
        ("well-built", 0, [], PLANTED),
    ],
)
def test_a_pull_request_answers_only_for_what_it_changes(audit, name, expected, worsened, fixed):
    code, found = audit("-f", EXAMPLES / f"{name}.yaml", "--fail-on", "new")

    assert code == expected
    assert [r["workload"] for r in found["risks"] if r["status"] in ("new", "worse")] == worsened
    assert found["fixed"] == fixed
