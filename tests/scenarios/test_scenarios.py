"""Reading and writing a scenario."""

import pickle
import re
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.scenarios.texts import load
from twin.errors import InputError
from twin.scenarios.actions import ACTIONS, Drain, FailNode, Untaint, Wait
from twin.scenarios.expectations import Expectation
from twin.scenarios.format import Scenario
from twin.scenarios.loading import dump_scenario, load_scenario
from twin.scenarios.steps import Step

EVERYTHING = Path(__file__).with_name("everything.yaml")


def test_the_full_example_is_read_into_typed_values():
    scenario = load_scenario(EVERYTHING, {"node": "a1"}, "shop")
    drain, fail = scenario.steps[:2]
    assert drain == Step(at_ms=5000, action=Drain(node="a1", timeout_ms=300_000, force=True))
    assert fail == Step(
        action=FailNode(selector="pool=a", count=2, mode="partition", for_ms=90_000)
    )
    assert scenario.expect[0].workload_key(scenario.namespace) == "shop/Deployment/web"
    assert scenario.abort == (Expectation(service="web", max_error_rate=0.2, window_ms=10_000),)
    assert scenario.folder == EVERYTHING.parent
    assert {step.action.verb for step in scenario.steps} == set(ACTIONS)


def test_a_scenario_survives_writing_and_pickling():
    scenario = load_scenario(EVERYTHING, {"node": "a1"}, "shop")
    assert dict(load(dump_scenario(scenario))) == dict(scenario)
    assert pickle.loads(pickle.dumps(scenario)) == scenario


def test_a_scenario_built_in_code_is_written_as_a_person_would():
    steps = [Step(at_ms=1500, action=Drain(node="010")), Step(action=Wait())]
    assert dump_scenario(Scenario(name="${x}", steps=steps)) == (
        "format: 1\nname: $${x}\nsteps:\n- at: 1.5s\n  drain:\n    node: '010'\n- wait: settled\n"
    )


@pytest.mark.parametrize("name", ["n", "1e3", "010", "1.10", "true"])
def test_a_name_that_looks_like_something_else_stays_a_name(name):
    assert load(f"steps: [{{cordon: {{node: {name}}}}}]").steps[0].action.node == name


def test_a_patch_is_typed_as_kubectl_would():
    scenario = load("steps: [{patch: {object: po/a, patch: {a: 3, b: '3', c: null, d: [y]}}}]")
    assert scenario.steps[0].action.patch == {"a": 3, "b": "3", "c": None, "d": [True]}


def test_a_dash_after_a_taint_removes_it():
    (step,) = load("steps: [{taint: {node: a, taint: 'k:NoExecute-'}}]").steps
    assert step.action == Untaint(node="a", taint="k:NoExecute")


def test_a_list_that_is_commented_out_is_empty():
    assert load("steps:\n- wait: 5\nexpect:\n# - {step: 1, fails: true}\n").expect == ()


STEP = "steps:\n- drain: {node: a}\n"
MISTAKES = {
    "steps:\n- drian: {node: a}": 's.yaml:2: step 1: drian: no action "drian"; use "drain"',
    "steps:\n- drain:\n    node: a\n    timout: 5m": "s.yaml:4: step 1: drain.timout: no field "
    '"timout"; use "timeout"',
    "steps:\n- drain:\n  node: a": "s.yaml:3: step 1: node: is beside drain; indent it",
    "steps:\n- cordon: {node: a}\n  drain: {node: a}": "s.yaml:3: step 1: drain: is beside cordon",
    "steps:\n- at: 5s": "s.yaml:2: step 1: has no action",
    "steps:\n- drain": "s.yaml:2: step 1: expected a mapping",
    "steps:\n- drain: a1": 'step 1: drain: expected a mapping, found "a1"; write {node: ...}',
    "steps:\n- drain: {}": "step 1: drain: has no target; give node or selector",
    "steps:\n- drain: {node: a, selector: a=b}": "has both node and selector",
    "steps:\n- drain: {node: a, count: 2}": "step 1: drain.count: picks among",
    "steps:\n- drain: {node: [a, b]}": "step 1: drain.node: expected text, found a list",
    "steps:\n- drain: {node: a, timeout: }": "step 1: drain.timeout: has no value",
    "steps:\n- drain: {node: a, timeout_ms: 5}": 'use "timeout"',
    "steps:\n- drain: {selector: a=b,c=d}": "quotes around a value that has commas",
    "steps:\n- drain:\n    selector: !spot a=b": "s.yaml:3: YAML reads !spot as a tag",
    "steps:\n- failNode: {node: a, mode: crush}": '"partition", "shutdown" or "terminate"',
    "steps:\n- taint: {node: a, taint: 'm=true:NoExecute-30m'}": 'write "m=true:NoExecute", then',
    "steps:\n- failNode: {node: a, mode: terminate, for: 1m}": "failNode.for: a terminated machine",
    "steps:\n- cordon: {zone: a, count: 0%}": 'found "0%"; write a whole percentage from 1%',
    "steps:\n- cordon: {nodesOf: 1}": "cordon.nodesOf: this is step 1",
    "steps:\n- wait: 1s\n- cordon: {nodesOf: 1}": "step 1 (wait) picks no nodes",
    "steps:\n- cordon: {node: a, nodesOf: 1}": "has both node and nodesOf",
    "steps:\n- scale: {workload: deploy/a}": "step 1: scale.replicas: is missing",
    "steps:\n- scale: {workload: deploy/a, replicas: 1e9}": "0 to 200000",
    "steps:\n- scale: {workload: a, replicas: 1}": "like Deployment/a",
    "steps:\n- upgradeNodes: {selector: a, maxSurge: 0, maxUnavailable: 0}": "raise one of them",
    "steps:\n- wait: soon": 'step 1: wait: "soon" is not a duration',
    "steps:\n  drain: {node: a}": "s.yaml:1: steps: expected a list",
    "step:\n- wait: 5": 's.yaml:1: step: no field "step"; use "steps"',
    "duration: 5s\nsteps:\n- {at: 1m, wait: 5}": "s.yaml:3: step 1: at: the run ends at 5s",
    STEP + STEP: "s.yaml:3: steps: also set on line 1",
    STEP + "---\n" + STEP: "s.yaml:4: a second document",
    STEP + "expect:\n- {step: 2, fails: true}": "s.yaml:4: expect[0].step: no step 2",
    STEP + "expect:\n- {workload: deploy/a}": "expect[0]: has no condition",
    STEP + "expect:\n- {minReady: 1}": "expect[0]: has no target",
    STEP + "expect:\n- {step: 1, minReady: 1}": "expect[0].minReady: applies to a workload",
    STEP + "abort:\n- {service: a, maxErrorRate: 1%}": "abort[0].service: no requests go to",
    STEP + "expect:\n- {service: a, maxErrorRate: 1}": "write it like 1%",
    STEP + "traffic:\n- {service: a, rate: 0}": "traffic[0].rate: cannot be 0",
    "duration: 168h\ntraffic:" + "\n- {service: a, rate: 1}" * 4: "duration: traffic is recorded",
    "duration: 169h": "s.yaml:1: duration: a run lasts at most 168h",
    "steps:\n- {at: 200h, wait: 1s}": "s.yaml:2: step 1: at: reaches 200h, and a run lasts",
    "steps:\n- wait: 100h\n- wait: 100h": "s.yaml:3: step 2: wait: reaches 200h",
    "steps:\n- failNode: {node: a, for: 200h}": "step 1: failNode.for: reaches 200h",
    STEP + "expect:\n- finding: drak": 'finding: no finding has the code "drak"; use "dark"',
    STEP + "ignore:\n- finding: emptyDirLost": 'use "emptydir-lost"',
    STEP + "ignore:\n- finding: dark:a/Pod/b": 'finding: is an id; write its code, "dark"',
    STEP + "defaults: false": "leaves nothing to check",
    "format: 2\nnew: 1": "s.yaml:1: format: is 2, and this release reads 1; upgrade",
    "name: nothing": "nothing happens in this scenario",
    "apiVersion: v1\nkind: Pod": "a Kubernetes manifest, not a scenario",
    "- wait: 5": "a scenario is a mapping",
    "# only a comment": "s.yaml: is empty",
}


@pytest.mark.parametrize(("text", "message"), MISTAKES.items(), ids=list(MISTAKES.values()))
def test_a_mistake_is_refused_with_its_place_and_fix(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(text)


def test_a_wrong_name_suggests_the_nearest_scenario(tmp_path):
    (tmp_path / "peak.yaml").write_text(STEP)
    with pytest.raises(InputError, match='use "node-failure"'):
        load_scenario("node-fail")
    with pytest.raises(InputError, match=r'no such file; use ".*peak\.yaml"'):
        load_scenario(tmp_path / "peek.yaml")


LINES = EVERYTHING.read_text().splitlines()
WORDS = ["", "[]", "{}", "null", "-1", "[a]", "{a: b}", "'${node}'", "'${'", "never", "1e99", "*a"]


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(st.integers(0, len(LINES) - 1), st.integers(0, 9), st.sampled_from(WORDS))
def test_any_damage_is_refused_or_reads_back(row, column, word):
    tokens = re.split(r"([\w$\"'./=%]+)", LINES[row])
    tokens[min(2 * column + 1, len(tokens) - 1)] = word
    try:
        scenario = load("\n".join([*LINES[:row], "".join(tokens), *LINES[row + 1 :]]), node="a1")
    except InputError as error:
        assert "s.yaml" in str(error)  # noqa: PT017
    else:
        assert load(dump_scenario(scenario)).written() == scenario.written()
