"""What a later release changes is not taken for a change of the user's."""

import json
from dataclasses import replace

import pytest

from tests.twin import builders as b
from tests.twin.addons.rollouts import rollout
from twin.drivers.studies.nightly.outcomes import NightlyJob, outcome_of
from twin.drivers.studies.nightly.suite import load_suite
from twin.drivers.studies.runner import Runner
from twin.reports.regress.facts import describe_cluster

# What the first release stored for `node-failure --each node`.
FIRST = "447eb29c49f1cdc25b78937d5febf568"


def scenario_input(name, params=None, each=None, **edits):
    (member,) = load_suite([name], params or {}, each, (), ())
    member = replace(member, file=replace(member.file, body=member.file.body | edits))
    runner = Runner(b.prepared_of([*b.TWO_NODES, b.deployment("web")]))
    return outcome_of(member, NightlyJob(runner, "default", [1], ())).inputs["scenario"]


def test_a_library_scenario_changes_only_with_the_users_flags():
    assert scenario_input("node-failure", each="node", description="Ours.") == FIRST
    assert scenario_input("node-failure", {"for": "1m"}, "node") != FIRST
    assert scenario_input("node-failure", {"node": "a1"}) != FIRST


@pytest.mark.parametrize("own", [True, False])
def test_only_the_text_of_the_users_own_scenario_counts(tmp_path, own):
    (path := tmp_path / "idle.yaml").write_text(json.dumps({"steps": []}))
    name = str(path) if own else "idle"
    assert (scenario_input(name) != scenario_input(name, description="New.")) == own


def test_a_rollout_is_still_described_by_its_pods():
    facts = describe_cluster(b.prepared_of([*b.TWO_NODES, rollout()]).base)
    assert "for 300 s" in facts.objects["default/Rollout/web"]["tolerations"]
