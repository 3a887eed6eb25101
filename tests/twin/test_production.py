"""A production-shaped cluster of 40 nodes with many add-ons, if it is there: doubt stays rare."""

import pytest

from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.simulated.prepared import prepare
from twin.drivers.simulated.rehearse import run_judged
from twin.scenarios.loading import load_scenario


@pytest.fixture(scope="module")
def prepared(corpus):
    path = corpus.with_name("production") / "night1.json.gz"
    if not path.exists():
        pytest.skip(f"no {path}")
    return prepare(read_snapshot([path]))


def verdict(prepared, name, **values):
    return run_judged(prepared, load_scenario(name, values), 1).judgement.verdict


def test_idle_passes(prepared):
    assert verdict(prepared, "idle") == "PASS"


def test_only_the_drains_that_a_database_operator_must_allow_do_not_pass(prepared):
    verdicts = [verdict(prepared, "drain", node=node.name) for node in prepared.base.store.nodes]
    assert sorted(verdicts) == ["PASS"] * 38 + ["UNKNOWN"] * 2
