"""Reading and writing a profile, and what a scenario adds to it."""

import re

import pytest

from twin.engine.config import Behavior, Config, GateRule, NodeGroup, Settings, Traffic
from twin.engine.spans import Span
from twin.errors import InputError
from twin.scenarios.addons import catalog
from twin.scenarios.fields import written_name
from twin.scenarios.loading import dump_profile, load_profile, parse_profile, parse_scenario_file
from twin.scenarios.profile import BehaviorEntry, GateRuleEntry, NodeGroupEntry

PROFILE = b"""
format: 1
behaviors: [{selector: app=web, readyAfter: 20s, memory: 1Ki, cpuPerRequest: 0.002}]
settings: {--node-monitor-grace-period: 40s, kubeAPIQPS: 50, serializeImagePulls: false}
owners: {Rollout: deploy}
nodeGroups: [{selector: pool=a, max: 20}]
gateRules: [{gate: a.io/quota, selector: queue=a, quota: {cpu: 0.5}}]
assumeNone: [pdb]
ignore: [{namespace: sandbox, reason: not production}]
"""
SCENARIO = b"""
behaviors: [{workload: deploy/web, needs: [db, data/cache]}]
settings: {nodeMonitorGracePeriod: 20}
nodeGroups: []
ignore: [{workload: deploy/web, finding: dark}]
traffic: [{service: web, rate: 20}, {service: shop/web, rate: 5}]
"""


def test_the_scenario_adds_to_the_profile_and_wins():
    scenario = parse_scenario_file(SCENARIO, "s").fill(namespace="shop")
    config = scenario.config(parse_profile(PROFILE, "p"))
    first, second = config.behaviors
    assert first.ready_after == Span(20_000, 20_000)
    assert (first.namespace, first.memory_bytes, first.cpu_per_request_millicores) == (
        None,
        1024,
        2,
    )
    assert second == Behavior(None, "shop", "Deployment/web", needs=("shop/db", "data/cache"))
    assert config.settings == {
        "node_monitor_grace_period_ms": 20_000,
        "kube_api_qps": 50,
        "serialize_image_pulls": False,
    }
    assert config.owners == {"Rollout": "Deployment"}
    assert config.node_groups == ()
    assert config.gate_rules[0].quota == {"cpu": 500}
    assert config.assume_none == {"PodDisruptionBudget"}
    assert config.traffic == (Traffic("shop/web", 25),)


@pytest.mark.parametrize(
    ("workload", "code", "ignored"),
    [
        ("sandbox/Job/a", "short", True),
        ("shop/Deployment/web", "dark", True),
        ("shop/Deployment/web", "short", False),
        ("default/Deployment/web", "dark", False),
        (None, "dark", False),
    ],
)
def test_an_ignore_must_match_in_every_field(workload, code, ignored):
    scenario = parse_scenario_file(SCENARIO, "s").fill(namespace="shop")
    ignores = scenario.ignores(parse_profile(PROFILE, "p"))
    assert any(entry.matches(workload, {}, code) for entry in ignores) is ignored


def test_no_profile_says_nothing():
    assert load_profile(None).config() == Config(addons=catalog())


def test_a_profile_reads_back_as_it_was_written():
    profile = parse_profile(PROFILE, "p")
    assert parse_profile(dump_profile(profile).encode(), "p").config() == profile.config()


@pytest.mark.parametrize(
    ("entry", "struct"),
    [(BehaviorEntry, Behavior), (NodeGroupEntry, NodeGroup), (GateRuleEntry, GateRule)],
)
def test_files_can_say_all_that_the_twin_takes(entry, struct):
    assert set(entry.model_fields) == set(struct.__struct_fields__)


def test_every_setting_can_be_set_by_its_flags_name():
    names = {written_name(field): field for field in Settings.__struct_fields__}
    lines = [
        f"  {name}: {'true' if isinstance(getattr(Settings(), field), bool) else 1}"
        for name, field in names.items()
    ]
    profile = parse_profile("\n".join(["settings:", *lines]).encode(), "p")
    assert list(profile.settings) == list(names.values())
    assert profile.settings["node_monitor_period_ms"] == 1000
    assert profile.settings["node_lease_duration_seconds"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("settings:\n  nodeGracePeriod: 5", "p:2: settings.nodeGracePeriod: no setting"),
        ("settings: {node_monitor_period_ms: 5}", 'use "nodeMonitorPeriod"'),
        ("settings: {nodeMonitorPeriod: 0}", "cannot be 0"),
        ("settings: {unhealthyZoneThreshold: 55}", "at most 1"),
        ("settings: {kubeApiQps: 5, --kube-api-qps: 6}", "sets kubeApiQps again"),
        ("owners: {Rollout: Deploymnet}", 'owners.Rollout: no kind "Deploymnet"; use "deployment"'),
        ("owners: {Rollout: Service}", "a Service does not replace pods"),
        ("nodeGroups: [{selector: a, min: 3, max: 2}]", "nodeGroups[0].min: is above max"),
        ('machineTypes: [{name: "", cpu: 1, memory: 1Gi}]', "machineTypes[0].name: "),
        ("machineTypes: [{name: a, cpu: 0, memory: 1Gi}]", "machineTypes[0].cpu: "),
        ("machineTypes: [{name: a, cpu: 1, memory: 16}]", "memory: 16 is in bytes"),
        ("nodeGroups: [{selector: a}]", "nodeGroups[0].max: is missing"),
        ("behaviors: [{selector: a}]", "says nothing"),
        ("behaviors: [{memory: 1GB}]", '"1GB" is not a quantity'),
        ("behaviors: [{memory: -1Gi}]", "is negative"),
        ("behaviors: [{exitCode: 256}]", "0 to 255"),
        ("ignore: [{reason: noise}]", "would ignore everything"),
        ("steps: []", 'no field "steps"'),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_fix(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_profile(text.encode(), "p")
