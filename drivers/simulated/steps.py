"""Plays a scenario's steps on the twin, each as a SimPy process."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import simpy

from twin.apiserver.eviction import EvictionRefusedError
from twin.drivers.simulated import targets
from twin.drivers.simulated.objects import Objects
from twin.errors import InputError, RefusedError, combined, suggest
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.quantity import scaled
from twin.operations.drain import Drain
from twin.operations.upgrade import Process, Upgrade, UpgradeRules
from twin.scenarios import actions as a
from twin.scenarios.format import Scenario
from twin.simulation import Simulation
from twin.words import listed

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest


class Player:
    def __init__(self, simulation: Simulation, scenario: Scenario, target_seed: int) -> None:
        self._simulation, self._scenario, self._seed = simulation, scenario, target_seed
        self._world = world = simulation.world
        self._clock, self._store, self._history = world.clock, world.store, world.history
        self._objects = Objects(simulation)
        self._manifests = dict(read_step_files(scenario))

    def start(self) -> None:
        before: simpy.Event | None = None
        for index, step in enumerate(self._scenario.steps):
            self._simulation.open_steps[index + 1] = (
                f"step {index + 1} ({step.action.verb}) had not begun"
            )
            wait_for = before if step.at_ms is None else self._clock.sleep(step.at_ms)
            before = self._clock.env.process(self._play(index, wait_for))

    def _play(self, index: int, wait_for: simpy.Event | None) -> Process:
        if wait_for is not None:
            yield wait_for
        number, action = index + 1, self._scenario.steps[index].action
        self._simulation.open_steps[number] = f"step {number} ({action.verb}) had not finished"
        try:
            with targets.located(self._scenario, index):
                yield from self._act(number, action)
        except RefusedError as error:
            self._history.step(number, "failed", action.verb, str(error), error.reason)
        else:
            self._history.step(number, "finished", action.verb)
        del self._simulation.open_steps[number]

    def _act(self, number: int, action: a.Action) -> Process:
        namespace = getattr(action, "namespace", None) or self._scenario.namespace
        cause = f"step {number} ({action.verb})"

        def started(*names: str) -> None:
            self._history.step(number, "started", " ".join((action.verb, *names)))

        self._refuse_if_gone(number, action, namespace)
        match action:
            case a.NodeAction():
                names = targets.resolve_nodes(action, self._store, self._seed, number)
                started(*names)
                yield from self._on_nodes(action, names, cause)
            case a.PodAction():
                pods = targets.resolve_pods(action, self._store, self._seed, number, namespace)
                started(*(pod.key for pod in pods))
                self._on_pods(action, pods, cause)
            case a.AddNode():
                like = (
                    self._store.nodes.get(action.like) or self._world.base.store.nodes[action.like]
                )
                started(action.like)
                self._world.api.check_reachable()
                for _ in range(action.count):
                    self._simulation.nodes.add(like, action.node, cause)
            case a.Wait():
                started()
                wait_ms = action.duration_ms
                yield self._clock.settled() if wait_ms is None else self._clock.sleep(wait_ms)
            case a.Deschedule():
                started()
                self._deschedule(action)
            case a.Apply() | a.Delete() if action.file:
                started(action.file)
                self._on_file(action, self._manifests[number], cause)
            case a.Scale() | a.RolloutRestart() | a.Patch() | a.Delete():
                name = action.object if isinstance(action, a.Patch | a.Delete) else action.workload
                current = targets.resolve_object(name or "", namespace, self._store)
                started(current.key if isinstance(current, Pod) else current.ref.removeprefix("/"))
                if isinstance(action, a.Scale):
                    self._objects.scale(current, action.replicas)
                elif isinstance(action, a.RolloutRestart):
                    self._objects.restart(current)
                elif isinstance(action, a.Patch):
                    self._objects.patch(current, action.patch, cause)
                else:
                    self._objects.delete(current, cause)

    def _refuse_if_gone(self, number: int, action: a.Action, namespace: str) -> None:
        """A target that never was is bad input; one that has gone since only fails its step."""
        try:
            targets.check_targets(action, namespace, self._store)
        except targets.TargetError as error:
            try:
                targets.check_targets(action, namespace, self._world.base.store)
            except targets.TargetError:
                raise error from None
            if not isinstance(action, a.AddNode):
                self._history.step(number, "started", action.verb)
                raise RefusedError(f"not found: {str(error).partition(';')[0]}", 404) from None

    def _on_nodes(self, action: a.NodeAction, names: list[str], cause: str) -> Process:
        faults, nodes = self._simulation.faults, self._simulation.nodes
        match action:
            case a.FailNode():
                fail = {
                    "crash": faults.crash,
                    "partition": faults.partition,
                    "shutdown": faults.shut_down,
                }
                takes_ms = max(fail[action.mode](name, cause) or 0 for name in names)
                if action.for_ms is not None:
                    yield self._clock.sleep(takes_ms + action.for_ms)
                    for name in names:
                        faults.recover(name, cause)
            case a.RecoverNode():
                for name in names:
                    faults.recover(name, cause)
            case a.Cordon() | a.Uncordon():
                for name in names:
                    nodes.cordon(name, cause, unschedulable=isinstance(action, a.Cordon))
            case a.DeleteNode():
                for name in names:
                    self._objects.delete(self._store.nodes[name], cause)
            case a.Drain():
                yield from self._drain(action, names, cause)
            case a.UpgradeNodes():
                upgrade = Upgrade(self._world, nodes, faults, _rules(action, len(names)))
                yield from upgrade.run(_in_order(names, action.order))
            case _:
                self._edit_nodes(action, [self._store.nodes[name] for name in names], cause)

    def _drain(self, action: a.Drain, names: list[str], cause: str) -> Process:
        """Cordon all, then drain each in turn; a failure does not stop the later ones."""
        for name in names:
            self._simulation.nodes.cordon(name, cause)
        errors = []
        for name in names:
            if error := (
                yield Drain(self._world, name, action.timeout_ms, force=action.force).done
            ):
                errors.append(error.reworded(f"{name}: {error}") if len(names) > 1 else error)
        if errors:
            raise combined(errors)

    def _edit_nodes(self, action: a.NodeAction, nodes: list[Node], cause: str) -> None:
        edited = [_edited(node, action) for node in nodes]
        if isinstance(action, a.Untaint) and edited == nodes:
            raise RefusedError(f'taint "{action.taint}" not found', 404)
        for old, new in zip(nodes, edited, strict=True):
            self._simulation.nodes.update(new, cause)
            for pod in self._store.pods.on(new.name) if old.labels != new.labels else ():
                stays = pod.active and pod.owner_kind != "DaemonSet"
                if stays and pod.template.selects(old) and not pod.template.selects(new):
                    why = f"{new.name} no longer meets its node affinity; only scheduling checks it"
                    self._history.workload(pod.workload, "misplaced", pod.name, why)

    def _on_pods(self, action: a.PodAction, pods: list[Pod], cause: str) -> None:
        if isinstance(action, a.ReleaseGate):
            _check_gate(action, pods)
        for pod in pods:
            if isinstance(action, a.ReleaseGate):
                self._world.api.check_reachable()
                self._world.api.release_gate(pod, action.gate, cause)
            elif isinstance(action, a.DeletePod):
                self._objects.delete(pod, cause, force=action.force)
            elif isinstance(action, a.KillContainer):
                names = [
                    c.name
                    for c in (*pod.template.spec.containers, *pod.template.spec.init_containers)
                ]
                name = action.container or next(iter(names), "")
                if name not in names:
                    problem = f'pod {pod.name} has no container "{name}"{suggest(name, names)}'
                    raise targets.TargetError(problem, "container")
                killed = self._simulation.kubelets.kill(pod, name, action.exit_code)
                if not killed and len(pods) == 1:
                    raise RefusedError(f"container {name} of pod {pod.name} is not running", 400)

    def _on_file(self, action: a.Action, manifests: "list[Manifest]", cause: str) -> None:
        if isinstance(action, a.Apply):
            try:
                self._objects.apply(manifests, cause)
            except RefusedError as error:
                # A timeline must not depend on the folder that the scenario is in.
                path = str(self._scenario.folder / action.file)
                raise error.reworded(str(error).replace(path, action.file)) from None
            return
        found = [(m, self._objects.find(m)) for m in manifests if m.modelled]
        for _, current in found:
            if current:
                self._objects.delete(current, cause)
        if missing := [f"{m.kind}/{m.name}" for m, current in found if current is None]:
            raise RefusedError(f"not found: {listed(missing)}", 404)

    def _deschedule(self, action: a.Deschedule) -> None:
        from twin.operations.descheduler import misplaced

        self._world.api.check_reachable()
        for pod, reason in misplaced(self._world):
            chosen = action.namespace in (None, pod.namespace) and (
                action.selector is None or action.selector.matches(pod.labels)
            )
            if chosen and pod.owner_kind not in ("", "DaemonSet", "Node"):
                try:
                    self._world.api.evict(pod, f"the descheduler evicted it: {reason}")
                except EvictionRefusedError as error:
                    self._history.inside_pod(
                        pod, "evictionBlocked", " ".join(error.budgets), str(error)
                    )


def _edited(node: Node, action: a.NodeAction) -> Node:
    taints = node.spec.taints
    if isinstance(action, a.AddTaint):
        return node.with_taints([*(t for t in taints if str(t) != str(action.taint)), action.taint])
    if isinstance(action, a.Untaint):
        return node.with_taints(taint for taint in taints if not action.taint.matches(taint))
    assert isinstance(action, a.Label)
    key, value = action.label
    others = {k: v for k, v in node.labels.items() if k != key}
    return node.with_metadata(labels=others if value is None else others | {key: value})


def _check_gate(action: a.ReleaseGate, pods: list[Pod]) -> None:
    gates = {gate for pod in pods for gate in pod.gates}
    if action.gate and gates and action.gate not in gates:
        raise targets.TargetError(f'no gate "{action.gate}"{suggest(action.gate, gates)}', "gate")
    if not gates:
        raise RefusedError(f"{listed(pod.name for pod in pods)}: no scheduling gate to remove", 422)


def _in_order(names: list[str], order: tuple[str, ...]) -> list[str]:
    known = set(names)
    if stray := next((name for name in order if name not in known), None):
        raise targets.TargetError(
            f'"{stray}" is not among its nodes{suggest(stray, names)}', "order"
        )
    return list(dict.fromkeys([*order, *names]))


def _rules(action: a.UpgradeNodes, nodes: int) -> UpgradeRules:
    surge = scaled(action.max_surge, nodes, round_up=True)
    return UpgradeRules(
        surge,
        max(scaled(action.max_unavailable, nodes, round_up=False), 0 if surge else 1),
        action.drain_timeout_ms,
        action.on_timeout == "force",
        action.replace,
        action.down_for_ms,
        action.respect_do_not_disrupt,
        action.surge_in_each_zone,
        action.cordon_first,
        action.pause_ms,
    )


def read_step_files(scenario: Scenario) -> "Iterator[tuple[int, list[Manifest]]]":
    """Yield the manifests that each step applies or deletes, with its number."""
    for index, step in enumerate(scenario.steps):
        action = step.action
        if isinstance(action, a.Apply | a.Delete) and action.file:
            from twin.drivers.inputs.manifests.reading import read_manifests

            path = scenario.folder / action.file
            if not path.exists():
                place = scenario.locate("steps", index, action.verb, "file")
                raise InputError(f'{place}: no file "{path}"; its name is relative to the scenario')
            yield index + 1, read_manifests([path], action.namespace or scenario.namespace)
