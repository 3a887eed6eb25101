"""`twin regress audit` fails for a new risk, and not because pods have moved."""

import json

import pytest

from tests.drivers.studies import clusters as c
from tests.drivers.studies.audit import shops as s
from tests.twin.application import shop


@pytest.fixture
def night(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(cart=("a1", "b1"), admin=("a1", "b1")):
        placed = [*shop.app("cart", *cart), *shop.app("admin", *admin)]
        snapshot = c.write(tmp_path / "cluster.json", s.shop(*placed, calls=["cart"]))
        flags = "--baseline=nightly", "--seed=1", "--jobs=1", "--output=json"
        code, text = cli("regress", "audit", "--snapshot", snapshot, *flags)
        found = json.loads(text)
        return code, {key: [e["finding"]["id"] for e in found[key]] for key in ("new", "moved")}

    run()
    return run


def test_the_same_cluster_is_quiet(night):
    assert night(cart=("a2", "c1")) == (0, {"new": [], "moved": []})


def test_pods_that_came_together_count_where_customers_would_feel_it(night):
    assert night(admin=("a1", "a1")) == (0, {"new": [], "moved": ["dark:default/Deployment/admin"]})
    code, found = night(cart=("a1", "a2"))

    assert code == 1
    assert found["new"] == [
        "customer-impact:default/Deployment/cart",
        "dark:default/Deployment/cart",
    ]


def test_a_folder_of_scenarios_named_audit_keeps_its_meaning(night, cli, tmp_path):
    (tmp_path / "audit").mkdir()
    (tmp_path / "audit/mine.yaml").write_text("steps: [drain: {node: c2}]")

    _, text = cli("regress", "audit", "--snapshot=cluster.json", "--baseline=b", "-o", "json")

    assert [each["name"] for each in json.loads(text)["scenarios"]] == ["mine"]
