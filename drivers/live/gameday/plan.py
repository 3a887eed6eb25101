"""Plans a game day's steps, with their targets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.live.commands import Command, Commands
from twin.drivers.live.gameday.handlers import HANDLERS
from twin.drivers.live.gameday.standing_in import ToolStep
from twin.drivers.live.gameday.step import Step
from twin.drivers.live.gameday.targets import Target
from twin.drivers.live.gameday.tools import Tool
from twin.drivers.live.gameday.traffic import check_locustfiles
from twin.drivers.live.journal import undo_key
from twin.drivers.live.resources import NODES, PODS, RESOURCES, Address
from twin.drivers.simulated.steps import read_step_files
from twin.errors import InputError, RefusedError
from twin.model.configuration import CONFIGURATION_KINDS
from twin.refs import kind_of, split_ref
from twin.run import Run
from twin.scenarios import actions as a
from twin.scenarios.format import Scenario
from twin.scenarios.names import name_key, object_key


@dataclass(frozen=True)
class Plan:
    scenario: Scenario
    steps: tuple[Step[Any], ...]
    commands: Commands

    @property
    def nodes(self) -> set[str]:
        return {node for step in self.steps for node in step.nodes}


def check_playable(scenario: Scenario, commands: Commands) -> None:
    """Refuse a scenario that could not be played on any cluster. This needs no connection."""
    if scenario.each:
        raise InputError(f"{scenario.locate('each')}: a game day is one run; remove each")
    for step in _steps(scenario):
        if why := step.lacks(commands):
            raise unplayable(scenario, step.number, why)
    only_waits = all(isinstance(step.action, a.Wait) for step in scenario.steps)
    for index, entry in enumerate(scenario.behaviors):
        if (entry.exit_after or entry.unhealthy_after) and only_waits:
            raise InputError(
                f"{scenario.locate('behaviors', index)}: cannot be played live: a behavior only "
                "tells the twin what containers do; add a killContainer step, or apply a pod "
                "that crashes"
            )
    check_locustfiles(scenario)


def unplayable(scenario: Scenario, number: int, why: str) -> InputError:
    return InputError(f"{scenario.locate_step(number)}: cannot be played live: {why}")


def make_plan(scenario: Scenario, forecast: Run, commands: Commands) -> Plan:
    """Take the nodes and pods that selectors pick from the forecast, so both runs hit the same."""
    if scenario.duration_ms is None and forecast.ended_because != "settled":
        raise InputError(
            f"{scenario.locate()}: the forecast never settles ({'; '.join(forecast.unsettled)}), "
            "so the game day would not end; give the scenario a duration"
        )
    picked = {
        int(event.name): event.detail.split()[1:]
        for event in forecast.timeline
        if event.kind == "Step" and event.event == "started"
    }
    # The twin makes up the names of new pods, except for bare pods and those of a StatefulSet.
    made_up = {
        f"{event.namespace}/{event.name}": event.workload
        for event in forecast.timeline
        if (event.kind, event.event) == ("Pod", "created")
        and kind_of(event.workload) not in ("Pod", "StatefulSet")
    }
    steps = []
    for step in _steps(scenario):
        action, names, targets = step.action, picked.get(step.number, []), list(step.targets)
        if isinstance(action, a.NodeAction):
            names = [action.node] if action.node else names
            targets = [Target(name, Address(NODES, "", name)) for name in names]
        elif isinstance(action, a.PodAction) and action.pod:
            targets = [_pod(name_key(action.pod, scenario.namespace_of(step.number)), "")]
        elif isinstance(action, a.PodAction):
            targets = [_pod(key, made_up.get(key, "")) for key in names]
        steps.append(replace(step, targets=tuple(targets)))
    return Plan(scenario, tuple(steps), commands)


def undo_commands(scenario: Scenario, game: str) -> dict[str, Command]:
    """Return the steps' undo commands, by the key that a journal has for each."""
    tools = (Tool.of(scenario, number) for number in range(1, len(scenario.steps) + 1))
    return {undo_key(tool.undo, game): tool.undo for tool in tools if tool and tool.undo}


def _steps(scenario: Scenario) -> Iterator[Step[Any]]:
    """Yield each step with the objects that it names, or raise InputError if it is unplayable."""
    files = dict(read_step_files(scenario))
    for number, written in enumerate(scenario.steps, 1):
        action, handler = written.action, HANDLERS[type(written.action)]
        tool = Tool.of(scenario, number)
        if tool and not isinstance(action, a.FailNode | a.RecoverNode):
            handler = ToolStep
        if isinstance(handler, str):
            raise unplayable(scenario, number, handler)
        try:
            targets = [_object(m.namespace, m.kind, m.name, m) for m in files.get(number, ())]
            if isinstance(action, a.ObjectAction) and number not in files:
                ref = object_key(action.target, scenario.namespace_of(number))
                namespace, kind, name = split_ref(ref)
                targets = [_object(namespace, kind, name)]
        except RefusedError as error:
            raise unplayable(scenario, number, str(error)) from None
        step = handler(number, written.at_ms, action, tuple(targets), tool)
        if why := step.refusal():
            raise unplayable(scenario, number, why)
        yield step


def _object(namespace: str, kind: str, name: str, manifest: Manifest | None = None) -> Target:
    if kind not in RESOURCES:
        raise RefusedError(
            f"the twin does not model {kind}/{name}, so it could forecast nothing of it; "
            "make that change beforehand"
        )
    if kind in CONFIGURATION_KINDS:
        raise RefusedError(
            f"a change to {kind}/{name} cannot be undone without storing what may be a secret; "
            "make that change beforehand"
        )
    address = Address(RESOURCES[kind], namespace, name)
    return Target(str(address), address, manifest)


def _pod(key: str, new_pod_of: str) -> Target:
    namespace, _, name = key.partition("/")
    if new_pod_of:
        return Target(f"a new pod of {new_pod_of}", Address(PODS, namespace, ""), None, new_pod_of)
    return Target(key, Address(PODS, namespace, name))
