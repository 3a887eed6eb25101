"""What each action does on the twin. To add one, write a method and give it a row in `HANDLERS`."""

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from twin.drivers.simulated.objects import Objects
from twin.drivers.simulated.targets import Search, TargetError
from twin.engine.clock import Process
from twin.errors import RefusedError, combined, suggest
from twin.model.meta import Object
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.quantity import scaled
from twin.operations.addon_outage import addon_outage
from twin.operations.descheduler import deschedule
from twin.operations.drain import Drain
from twin.operations.stranding import Stranding
from twin.operations.upgrade import Upgrade, UpgradeRules
from twin.scenarios import actions as a
from twin.scenarios.format import Scenario
from twin.simulation import Simulation
from twin.start.node_pools import Providers
from twin.words import listed

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest


class Step:
    """A running step. A method raises RefusedError to fail it, and is a generator if it waits."""

    def __init__(
        self,
        simulation: Simulation,
        scenario: Scenario,
        number: int,
        cause: str,
        manifests: "list[Manifest]",
    ) -> None:
        self._cause, self._folder, self._manifests = cause, scenario.folder, manifests
        self._names_whole_zones = scenario.names_whole_zones(number)
        self._world, self._kubelets = simulation.world, simulation.kubelets
        self._nodes, self._faults = simulation.nodes, simulation.faults
        self._capacity, self._scheduler = simulation.capacity, simulation.scheduler
        self._store, self._objects = simulation.world.store, Objects(simulation)

    def fail_node(self, action: a.FailNode, names: list[str]) -> Process:
        faults = self._faults
        fail: dict[str, Callable[[str, str], int | None]] = {
            "crash": faults.crash,
            "partition": faults.partition,
            "shutdown": faults.shut_down,
            "terminate": self._capacity.terminate,
        }
        zones = self._zones_of(names) if self._names_whole_zones else set()
        faults.down_zones |= zones
        takes_ms = max(fail[action.mode](name, self._cause) or 0 for name in names)
        if action.for_ms is not None:
            yield self._world.clock.sleep(takes_ms + action.for_ms)
            self._recover(names, zones)

    def recover_node(self, action: a.RecoverNode, names: list[str]) -> None:
        if not self._names_whole_zones and all(map(self._capacity.is_terminated, names)):
            raise RefusedError(f"{listed(names)}: a terminated machine does not come back", 410)
        self._recover(names, self._zones_of(names))

    def _recover(self, names: list[str], zones: set[str]) -> None:
        for name in names:
            if not self._capacity.is_terminated(name):
                self._faults.recover(name, self._cause)
        self._faults.restore_zones(zones)

    def delete_node(self, action: a.DeleteNode, names: list[str]) -> None:
        for name in names:
            self._objects.delete(self._store.nodes[name], self._cause)

    def add_node(self, action: a.AddNode, _: list[str]) -> Process:
        like = self._present_or_past(action.like)
        self._world.api.check_reachable()
        for name in [self._nodes.add(like, action.node, self._cause) for _n in range(action.count)]:
            yield from self._nodes.until_ready(name)

    def taint(self, action: a.AddTaint, names: list[str]) -> None:
        for node in self._nodes_named(names):
            others = [taint for taint in node.spec.taints if str(taint) != str(action.taint)]
            self._nodes.update(node.with_taints([*others, action.taint]), self._cause)

    def untaint(self, action: a.Untaint, names: list[str]) -> None:
        nodes, matches = self._nodes_named(names), action.taint.matches
        if not any(matches(taint) for node in nodes for taint in node.spec.taints):
            raise RefusedError(f'taint "{action.taint}" not found', 404)
        for node in nodes:
            kept = [taint for taint in node.spec.taints if not matches(taint)]
            self._nodes.update(node.with_taints(kept), self._cause)

    def label(self, action: a.Label, names: list[str]) -> None:
        key, value = action.label
        for old in self._nodes_named(names):
            others = {k: v for k, v in old.labels.items() if k != key}
            new = old.with_metadata(labels=others if value is None else others | {key: value})
            self._nodes.update(new, self._cause)
            for pod in self._store.pods.on(new.name):
                stays = pod.active and pod.owner_kind != "DaemonSet"
                if stays and pod.template.selects(old) and not pod.template.selects(new):
                    why = f"{new.name} no longer meets its node affinity; only scheduling checks it"
                    self._world.history.workload(pod.workload, "misplaced", pod.name, why)

    def cordon(self, action: a.NodeAction, names: list[str]) -> None:
        for name in names:
            self._nodes.cordon(name, self._cause)

    def uncordon(self, action: a.Uncordon, names: list[str]) -> None:
        for name in names:
            self._nodes.cordon(name, self._cause, unschedulable=False)

    def drain(self, action: a.Drain, names: list[str]) -> Process:
        """Cordon all the nodes, then drain each in turn. A failure does not stop the later ones."""
        self.cordon(action, names)
        errors = []
        for name in names:
            drain = Drain(self._world, name, action.timeout_ms, force=action.force)
            if error := (yield drain.done):
                errors.append(error.reworded(f"{name}: {error}") if len(names) > 1 else error)
        if errors:
            raise combined(errors)

    def upgrade_nodes(self, action: a.UpgradeNodes, names: list[str]) -> Process:
        known = set(names)
        if stray := next((name for name in action.order if name not in known), None):
            raise TargetError(f'"{stray}" is not among its nodes{suggest(stray, names)}', "order")
        pool_of = Providers(self._world.addons.catalog).pool_of
        # A surge node of one pool is of no use to the pods of another.
        pools: defaultdict[str, list[Node]] = defaultdict(list)
        for node in self._nodes_named(list(dict.fromkeys([*action.order, *names]))):
            pools[pool_of(node) if action.shares_surge_nodes else ""].append(node)
        for pool in pools.values():
            rules = upgrade_rules(action, len(pool))
            stranding = Stranding(self._world, self._scheduler, pool)
            yield from Upgrade(self._world, self._nodes, self._faults, stranding, rules).run(pool)

    def reclaim_nodes(self, action: a.ReclaimNodes, names: list[str]) -> Process:
        return self._capacity.reclaim(names, action.notice_ms)

    def drift_nodes(self, action: a.DriftNodes, names: list[str]) -> Process:
        return self._capacity.drift(names)

    def consolidate(self, action: a.Consolidate, names: list[str]) -> Process:
        pools, groups = self._capacity.autoscaled(names)
        if not (pools or groups):
            raise TargetError(
                "the snapshot shows no autoscaler that removes these nodes; add its NodePools or "
                "its status ConfigMap with --snapshot, or declare `nodeGroups` in the profile"
            )
        return self._capacity.consolidate(pools, groups)

    def stop_addon(self, action: a.StopAddon, _: list[str]) -> Process:
        return addon_outage(self._kubelets, action.addon, action.for_ms, self._cause)

    def release_gate(self, action: a.ReleaseGate, pods: list[Pod]) -> None:
        gates = {gate for pod in pods for gate in pod.gates}
        if not gates:
            names = listed(pod.name for pod in pods)
            raise RefusedError(f"{names}: no scheduling gate to remove", 422)
        if action.gate and action.gate not in gates:
            raise TargetError(f'no gate "{action.gate}"{suggest(action.gate, gates)}', "gate")
        for pod in pods:
            self._world.api.check_reachable()
            self._world.api.release_gate(pod, action.gate, self._cause)

    def delete_pod(self, action: a.DeletePod, pods: list[Pod]) -> None:
        for pod in pods:
            self._objects.delete(pod, self._cause, force=action.force)

    def kill_container(self, action: a.KillContainer, pods: list[Pod]) -> None:
        for pod in pods:
            spec = pod.template.spec
            names = [container.name for container in (*spec.containers, *spec.init_containers)]
            name = action.container or next(iter(names), "")
            if name not in names:
                problem = f'pod {pod.name} has no container "{name}"{suggest(name, names)}'
                raise TargetError(problem, "container")
            if not self._kubelets.kill(pod, name, action.exit_code) and len(pods) == 1:
                raise RefusedError(f"container {name} of pod {pod.name} is not running", 400)

    def scale(self, action: a.Scale, found: list[Object | Pod]) -> None:
        self._objects.scale(found[0], action.replicas)

    def rollout_restart(self, action: a.RolloutRestart, found: list[Object | Pod]) -> None:
        self._objects.restart(found[0])

    def patch(self, action: a.Patch, found: list[Object | Pod]) -> None:
        self._objects.patch(found[0], action.patch, self._cause)

    def apply(self, action: a.Apply, _: list[str]) -> None:
        try:
            self._objects.apply(self._manifests, self._cause)
        except RefusedError as error:
            # The timeline must not depend on the folder that the scenario is in.
            path = str(self._folder / action.file)
            raise error.reworded(str(error).replace(path, action.file)) from None

    def delete(self, action: a.Delete, found: list[Object | Pod]) -> None:
        if action.file:
            self._objects.delete_all(self._manifests, self._cause)
        else:
            self._objects.delete(found[0], self._cause)

    def deschedule(self, action: a.Deschedule, _: list[str]) -> None:
        deschedule(self._world, action.namespace, action.selector)

    def wait(self, action: a.Wait, _: list[str]) -> Process:
        clock = self._world.clock
        yield clock.settled() if action.duration_ms is None else clock.sleep(action.duration_ms)

    def _nodes_named(self, names: list[str]) -> list[Node]:
        return [self._store.nodes[name] for name in names]

    def _present_or_past(self, name: str) -> Node:
        return self._store.nodes.get(name) or self._world.base.store.nodes[name]

    def _zones_of(self, names: list[str]) -> set[str]:
        return {self._present_or_past(name).zone for name in names} - {""}


def upgrade_rules(action: a.UpgradeNodes, nodes: int) -> UpgradeRules:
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
        action.any_zone,
    )


class Handler(NamedTuple):
    # Returns the action's targets without changing anything, or raises TargetError.
    find: Callable[[Search, Any], list[Any]]
    # Plays the action on those targets.
    play: Callable[[Step, Any, list[Any]], Process | None]


HANDLERS: Final[dict[type[a.Action], Handler]] = {
    a.FailNode: Handler(Search.nodes, Step.fail_node),
    a.RecoverNode: Handler(Search.nodes_to_recover, Step.recover_node),
    a.DeleteNode: Handler(Search.nodes, Step.delete_node),
    a.AddNode: Handler(Search.node_to_copy, Step.add_node),
    a.AddTaint: Handler(Search.nodes, Step.taint),
    a.Untaint: Handler(Search.nodes, Step.untaint),
    a.Label: Handler(Search.nodes, Step.label),
    a.Cordon: Handler(Search.nodes, Step.cordon),
    a.Uncordon: Handler(Search.nodes, Step.uncordon),
    a.Drain: Handler(Search.nodes, Step.drain),
    a.UpgradeNodes: Handler(Search.nodes, Step.upgrade_nodes),
    a.ReclaimNodes: Handler(Search.nodes, Step.reclaim_nodes),
    a.DriftNodes: Handler(Search.karpenter_nodes, Step.drift_nodes),
    a.Consolidate: Handler(Search.pool_nodes, Step.consolidate),
    a.StopAddon: Handler(Search.addon_workloads, Step.stop_addon),
    a.ReleaseGate: Handler(Search.gated_pods, Step.release_gate),
    a.DeletePod: Handler(Search.pods, Step.delete_pod),
    a.KillContainer: Handler(Search.pods, Step.kill_container),
    a.Scale: Handler(Search.object_or_file, Step.scale),
    a.RolloutRestart: Handler(Search.object_or_file, Step.rollout_restart),
    a.Patch: Handler(Search.object_or_file, Step.patch),
    a.Apply: Handler(Search.object_or_file, Step.apply),
    a.Delete: Handler(Search.object_or_file, Step.delete),
    a.Deschedule: Handler(Search.nothing, Step.deschedule),
    a.Wait: Handler(Search.nothing, Step.wait),
}
