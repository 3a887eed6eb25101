"""How a scenario's parameters are filled in."""

import re

import pytest

from tests.scenarios.texts import load
from twin.engine.spans import Span
from twin.errors import InputError
from twin.scenarios.actions import FailNode
from twin.scenarios.loading import library_names, load_scenario

TARGETS = {
    "addon-outage": {"addon": "coredns"},
    "consolidation": {},
    "crash-loop": {"selector": "app=web"},
    "gate-release": {"pod": "held"},
    "idle": {},
    "karpenter-drift": {},
    "pool-upgrade": {},
    "rollout": {"workload": "deploy/web"},
    "spot-reclaim": {},
}
PATCH = """
params: {value: 3}
description: "is ${value}, not $${value}"
steps: [{patch: {object: deploy/web, patch: {whole: "${value}", part: "v${value}"}}}]
"""


def test_a_whole_value_keeps_its_type_and_a_part_is_text():
    scenario = load(PATCH)
    assert scenario.steps[0].action.patch == {"whole": 3, "part": "v3"}
    assert scenario.description == "is 3, not ${value}"
    assert load(PATCH, value="5").steps[0].action.patch == {"whole": 5, "part": "v5"}


def test_a_parameter_with_a_quoted_default_stays_text():
    scenario = load(PATCH.replace("value: 3", "value: '1.9'"), value="1.10")
    assert scenario.steps[0].action.patch == {"whole": "1.10", "part": "v1.10"}


@pytest.mark.parametrize("text", ["{a: b}", "[1]", "a: b\nsteps: []", "*x", "${value}", '"', "# c"])
def test_a_value_is_never_read_as_yaml_or_filled_again(text):
    assert load(PATCH, value=text).steps[0].action.patch == {"whole": text, "part": f"v{text}"}


def test_a_parameter_may_be_a_list():
    text = "params: {kinds: [pdb]}\nassumeNone: ${kinds}\nsteps: []"
    assert load(text).assume_none == ("PodDisruptionBudget",)
    assert load(text, kinds=["no"]).assume_none == ("Node",)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("drain", {}, "drain needs a target; add --set node=... or --set selector=..."),
        ("drain", {"node": ""}, "needs a target"),
        ("drain", {"node": "a", "selector": "a=b"}, "both node and selector are set"),
        ("drain", {"nod": "a"}, '--set nod: drain.yaml has no parameter "nod"; use "node"'),
        ("drain", {"node": "a", "timeout": "5 min"}, 'timeout (--set timeout): "5 min" is not a'),
        ("drain", {"node": "a", "timeout": ""}, "is not a duration"),
        ("rollout", {}, "params.workload: has no value; add --set workload=VALUE"),
        ("pool-upgrade", {"preset": "gk"}, 'no preset "gk"; use "gke"'),
        ("zone-outage", {"zone": "a,b"}, 'zone (--set zone): "a,b" is not a valid value'),
    ],
)
def test_wrong_parameters_are_refused(name, params, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_scenario(name, params)


def test_a_misspelt_reference_is_refused():
    with pytest.raises(InputError, match=r's\.yaml:2: step 1: wait: .*use "pause"'):
        load("params: {pause: 5}\nsteps: [{wait: '${puase}'}]")


def test_setting_a_parameter_that_changes_nothing_is_refused():
    with pytest.raises(InputError, match=r"params\.node: is never used"):
        load("params: {node: a}\nsteps: [{drain: {node: a}}]", node="b")


@pytest.mark.parametrize("name", library_names())
def test_a_library_scenario_needs_only_its_target(name):
    scenario = load_scenario(name, TARGETS.get(name, {"node": "a1"}))
    assert scenario.name == name
    assert scenario.description


def test_a_zone_is_named_by_itself_by_its_label_or_by_a_node():
    label = "topology.kubernetes.io/zone=a"
    for params in ({"zone": "a"}, {"selector": label}):
        assert load_scenario("zone-outage", params).steps[0].action == FailNode(selector=label)
    assert load_scenario("zone-outage", {"node": "a1"}).steps[0].action == FailNode(zone_of="a1")


def test_crash_loop_is_a_behavior_in_the_flags_namespace():
    scenario = load_scenario("crash-loop", {"workload": "deploy/web", "exitCode": 2}, "shop")
    (behavior,) = scenario.config().behaviors
    assert (behavior.namespace, behavior.workload) == ("shop", "Deployment/web")
    assert (behavior.exit_after, behavior.exit_code) == (Span(10_000, 10_000), 2)


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"preset": "eks"}, (1, 0, 900_000, "fail", True)),
        ({"preset": "eks", "onTimeout": "force"}, (1, 0, 900_000, "force", True)),
        ({"preset": "gke"}, (1, 0, 3_600_000, "force", True)),
        ({}, (0, 1, 3_600_000, "fail", False)),
    ],
)
def test_a_preset_is_a_bundle_of_parameters_that_flags_override(params, expected):
    up = load_scenario("pool-upgrade", params).steps[0].action
    found = (up.max_surge, up.max_unavailable, up.drain_timeout_ms, up.on_timeout, up.replace)
    assert found == expected


def test_a_file_wins_over_the_library_but_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "drain").mkdir()
    (tmp_path / "idle").write_text("name: mine\nsteps: []")
    assert load_scenario("drain", {"node": "a"}).name == "drain"
    assert load_scenario("idle").name == "mine"
