"""Changes to Karpenter's NodePools and node classes."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.drivers.inputs import pools
from tests.drivers.inputs.manifests.cases import SALT, created, manifest_of, rows
from tests.drivers.inputs.pools import BETA, SECRET, SPOT, fragment, node_class, pool
from tests.drivers.inputs.snapshot.objects import mutated, read_items
from tests.files import listing, write
from tests.twin import builders as b
from twin.drivers.cli.main import main
from twin.drivers.inputs.manifests.merging import applied, patched
from twin.drivers.inputs.manifests.writing import dump_manifests
from twin.drivers.inputs.snapshot.decoding import decode
from twin.drivers.saving.masking import masked
from twin.drivers.simulated.objects import Objects
from twin.drivers.simulated.prepared import roll_out
from twin.errors import InputError, RefusedError
from twin.model.karpenter import Budget, NodeClaim, NodePool
from twin.simulation import Simulation

NIGHTLY = {"nodes": "0", "schedule": "@daily", "duration": "8h0m0s", "reasons": ["Drifted"]}
RICH = pool(
    nodes={"expireAfter": "24h", "taints": [{"key": "a", "effect": "NoSchedule"}]},
    metadata={"labels": {"team": "a"}, "annotations": {"token": SECRET}},
    limits={"cpu": 100, "memory": "1Ti"},
    disruption={"consolidateAfter": "Never", "budgets": [{"nodes": "20%"}, NIGHTLY]},
    weight=10,
)
IDLE = "steps: [cordon: {node: a1}]"


def budget(**fields):
    return pool(disruption={"budgets": [fields]})


def requiring(**fields):
    return pool(nodes={"requirements": [SPOT | fields]})


@pytest.fixture
def live():
    return decode(RICH, salt=SALT)


def test_values_are_ready_to_use(live):
    nightly = Budget(0, ("Drifted",), "0 0 * * *", "8h")
    assert live.spec.disruption.budgets == (Budget("20%"), nightly)


def test_a_fragment_merges_maps_and_replaces_lists(tmp_path, live):
    change = fragment(limits={"cpu": "8"}, disruption={"budgets": [{"nodes": "1"}]})
    spec = applied(live, manifest_of(tmp_path, change), SALT).spec
    assert (spec.limits, spec.disruption.budgets) == ({"cpu": "8", "memory": "1Ti"}, (Budget(1),))
    assert (spec.template, spec.weight) == (live.spec.template, 10)


def test_a_complete_manifest_drops_what_it_omits(tmp_path, live):
    assert applied(live, manifest_of(tmp_path, pool()), SALT) == decode(pool())


def test_a_patch_removes_by_null_and_can_be_saved(live):
    notes = {"metadata": {"annotations": {"token": SECRET * 2}}}
    patch = {"spec": {"limits": {"cpu": None}, "template": notes, "disruption": {"budgets": []}}}
    saved = masked(patch, "NodePool", SALT, [])
    for spec in (patched(live, each, SALT).spec for each in (patch, saved)):
        assert (spec.limits, spec.disruption.budgets) == ({"memory": "1Ti"}, ())
        assert spec.template != live.spec.template
    assert SECRET not in json.dumps(saved)


@pytest.mark.parametrize(
    ("change", "drifts"),
    rows(
        {
            "the same": (RICH, False),
            "respelled": (fragment(template={"spec": {"expireAfter": "1440m0s"}}), False),
            "annotation": (fragment(template={"metadata": {"annotations": {"token": "b"}}}), True),
            "kubelet": (fragment(template={"spec": {"kubelet": {"maxPods": 9}}}), True),
        }
    ),
)
def test_a_stored_change_is_private_and_has_the_same_effect(tmp_path, live, change, drifts):
    manifest = manifest_of(tmp_path, change)
    after, text = applied(live, manifest, SALT), dump_manifests([manifest], SALT)
    assert (after.spec.template != live.spec.template) is drifts
    assert SECRET not in text + repr(after)
    assert applied(live, manifest_of(tmp_path, text), SALT) == after


MISTAKES = {
    "field": (pool(limts={}), 'spec.limts: is not a field; use "limits"'),
    "place": (pool(disruption={"expireAfter": "1h"}), "move it to spec.template.spec.expireAfter"),
    "kind": (pool() | {"kind": "Nodepool"}, 'no kind "Nodepool"; use "NodePool"'),
    "version": (pool(version="karpenter.sh/v2"), 'use "karpenter.sh/v1"'),
    "duration": (pool(nodes={"expireAfter": "30d"}), 'expireAfter: "30d" is not a duration'),
    "quantity": (pool(limits={"cpu": "8 cores"}), 'limits.cpu: "8 cores" is not a quantity'),
    "nodes": (budget(nodes="110%"), 'budgets[0].nodes: "110%" is neither'),
    "reason": (budget(reasons=["Drift"]), '"Drift" is not supported'),
    "schedule": (budget(schedule="0 25 * * *", duration="1h"), "is not a schedule"),
    "six fields": (budget(schedule="0 0 9 * * *", duration="1h"), "is not a schedule"),
    "endless": (budget(schedule="@daily", duration="Never"), '"Never" is not a duration'),
    "half a window": (budget(schedule="@daily"), "needs both schedule and duration"),
    "operator": (requiring(operator="in"), 'operator: "in" is not supported'),
    "no values": (requiring(values=[]), "values: is required with In"),
    "no number": (requiring(operator="Gte"), "must be one whole number"),
    "weight": (pool(weight=101), "write from 1 to 100"),
    "merged": (fragment(disruption={"consolidateAfter": "soon"}), '"soon" is not a duration'),
}


@pytest.mark.parametrize(("body", "problem"), rows(MISTAKES))
def test_a_mistake_is_located(tmp_path, live, body, problem):
    with pytest.raises((InputError, RefusedError), match=rf"m\.yaml:\d+: .*{re.escape(problem)}"):
        applied(live, manifest_of(tmp_path, body), SALT)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([RICH, pool(version=BETA, disruption={"expireAfter": "1h"})]), st.data())
def test_a_mangled_pool_is_accepted_or_refused_and_never_crashes(tmp_path_factory, body, data):
    folder, odd = tmp_path_factory.getbasetemp(), data.draw(mutated(body))
    with suppress(InputError, RefusedError):
        created(folder, odd)
    with suppress(InputError):
        read_items(folder, odd)


def test_a_field_of_a_newer_release_is_a_blind_spot(tmp_path):
    manifest = manifest_of(tmp_path, pool(hibernation={"at": "night"}))
    assert "spec.hibernation: is unknown to the twin" in manifest.warnings[0]
    assert applied(None, manifest, SALT).metadata.blind_spots == {"NodePoolSpec.hibernation": True}


def test_v1beta1_means_what_it_did(tmp_path):
    old = {"consolidationPolicy": "WhenUnderutilized", "expireAfter": "48h"}
    new = pool(nodes={"expireAfter": "48h"})
    assert created(tmp_path, pool(version=BETA, disruption=old)) == decode(new)


def rolled_out(folder, objects, change):
    prepared, manifests = b.prepared_of(objects), [manifest_of(folder, change)]
    after, run = roll_out(prepared, manifests, b.scenario_of(IDLE), 1)
    return after.base.store, [each for each in run.doubts if each.code == "unmodelled-change"]


def test_a_change_reaches_the_store(tmp_path):
    store, doubts = rolled_out(tmp_path, [pools.node(), pool()], fragment(limits={"cpu": "8"}))
    assert (store.table(NodePool)["general"].spec.limits, doubts) == ({"cpu": "8"}, [])


@pytest.mark.parametrize(
    ("node", "change", "doubted"),
    [
        (pools.node(), pool(), True),
        (b.node("a1"), fragment(weight=1), True),
        (pools.node(), pool("new"), False),
    ],
)
def test_a_pool_that_the_snapshot_may_have_missed_is_a_doubt(tmp_path, node, change, doubted):
    store, doubts = rolled_out(tmp_path, [node], change)
    assert (len(doubts), len(store.table(NodePool))) == (doubted, not doubted)


def test_a_fragment_of_a_pool_that_does_not_exist_is_refused(tmp_path):
    with pytest.raises(InputError, match="the cluster has no such NodePool to merge into"):
        rolled_out(tmp_path, [b.node("a1"), pool("other")], fragment(weight=1))


def deleted(folder, objects, *bodies):
    prepared = b.prepared_of(objects)
    simulation = Simulation(prepared.base, b.scenario_of(IDLE).config(prepared.profile), 1)
    Objects(simulation).delete_all([manifest_of(folder, body) for body in bodies], "")
    return simulation


def test_pools_and_claims_can_be_deleted(tmp_path):
    ours = [pools.claim(), pool()]
    store = deleted(tmp_path, [b.node("a1"), *ours], *ours).world.store
    assert [*store.table(NodePool), *store.table(NodeClaim)] == []


@pytest.mark.parametrize(("objects", "body"), [([], pool()), ([pool()], node_class())])
def test_deleting_an_unseen_pool_or_a_class_in_use_is_a_doubt(tmp_path, objects, body):
    run = deleted(tmp_path, [pools.node(), *objects], body).run()
    assert "unmodelled-change" in [doubt.code for doubt in run.doubts]


STORED_CLASS = node_class(
    metadataOptions={
        "httpEndpoint": "enabled",
        "httpProtocolIPv6": "disabled",
        "httpPutResponseHopLimit": 1,
        "httpTokens": "required",
    }
)
CLASSES = {
    "unchanged": ([pool(), STORED_CLASS], node_class(), False),
    "changed": ([pool(), STORED_CLASS], node_class(userData="other"), True),
    "a field less": ([pool(), STORED_CLASS], node_class(userData=None), True),
    "not collected": ([pool()], node_class(), True),
    "nor its pool": ([], node_class(), True),
    "unused": ([pool(), STORED_CLASS], node_class("spare"), False),
}


@pytest.mark.parametrize(("objects", "change", "doubted"), rows(CLASSES))
def test_a_node_class_is_a_doubt_if_it_may_differ(tmp_path, capsys, objects, change, doubted):
    dump = write(tmp_path / "in" / "dump.json", listing(pools.node(), *objects))
    scenario, out = write(tmp_path / "in" / "s.yaml", IDLE), tmp_path / "run"
    first = [scenario, "--snapshot", dump, "-f", write(tmp_path / "in" / "c.json", change)]
    saved = out / "inputs"
    again = [scenario, "--snapshot", saved / "snapshot.json.gz", "-f", saved / "changes.yaml"]
    for arguments in ([*first, "--out", out], again):
        code = main(["run", *map(str, arguments), "--seed", "1"])
        advised = "karpenter-drift --set nodePool=general" in capsys.readouterr().out
        assert (code != 0, advised) == (doubted, doubted)
    assert SECRET not in (saved / "changes.yaml").read_text()
