"""Audits of a production-shaped cluster and of a real OpenShift one, if they are there."""

import json

import pytest

from tests.drivers.studies.audit import shops as s

COREDNS = "kube-system/Deployment/coredns"


def test_dns_leads_and_its_fix_holds(cli, production, tmp_path):
    audit = "audit", "--snapshot", production / "night1.json.gz", "--out", tmp_path / "out"

    assert len(cli(*audit)[1].splitlines()) <= 50
    before = json.loads(cli(*audit, "--fix", "-o", "json")[1])
    fix = (tmp_path / "out/fix.yaml").rename(tmp_path / "fix.yaml")
    after = json.loads(cli(*audit, "-f", fix, "-o", "json")[1])

    top = before["risks"][:5]
    assert top[0]["workload"] == COREDNS
    assert "redis-cart" in s.names(top)
    assert "background" not in {risk["tier"] for risk in top}
    assert {*s.names(after["risks"])} <= {*s.names(before["risks"])} - {"coredns"}
    assert s.regressions(after) == []
    assert cli(*audit, "-f", fix, "--fail-on=new")[0] == 0


@pytest.mark.parametrize(
    ("name", "code"),
    [
        *((name, 0) for name in ("benign", "pdb-removed", "bigger")),
        *((name, 1) for name in ("pdb-zero", "bad-port", "bad-selector", "one-zone")),
        *((name, 1) for name in ("rollout", "nodepool")),
    ],
)
def test_each_pull_request_gets_its_verdict(cli, production, name, code):
    change = "-f", production / f"changes/{name}.yaml", "--fail-on=new"

    assert cli("audit", "--snapshot", production / "night1.json.gz", *change)[0] == code


def test_the_extra_seeds_of_a_reclaim_are_not_claimed_for_every_fault(cli, production):
    change = "-f", production / "changes/benign.yaml"

    _, text = cli("audit", "--snapshot", production / "night1.json.gz", *change)

    assert "1 spot reclaim, on seed 1." in text


def test_openshift_leads_with_the_platform_and_not_with_its_single_operators(cli, corpus):
    flags = "--snapshot", corpus / "openshift-must-gather", "--runs=3", "-o", "json"

    found = json.loads(cli("audit", *flags)[1])

    assert s.names(r for r in found["risks"] if r["tier"] != "background") == ["metrics-server"]
    assert "let its rollout finish" in found["risks"][0]["fix"]
    assert s.names(found["warnings"][:2]) == ["router-default", "prometheus-k8s"]
