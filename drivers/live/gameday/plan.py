"""What a game day will do, to which targets, and what of it cannot be undone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple

from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.live.load import Stream
from twin.drivers.live.resources import RESOURCES, Address
from twin.engine.config import SECOND_MS
from twin.engine.store import Store
from twin.errors import InputError
from twin.refs import kind_of, split_ref
from twin.run import Run
from twin.scenarios import actions as a
from twin.scenarios.format import Scenario
from twin.scenarios.names import name_key, object_key

_NEEDS_THE_PROVIDER: Final = "it needs the provider's API; do that yourself under `twin record`"
_NOT_PLAYABLE: Final[dict[type[a.Action], str]] = {
    a.AddNode: _NEEDS_THE_PROVIDER,
    a.UpgradeNodes: _NEEDS_THE_PROVIDER,
    a.DeleteNode: "a Node object cannot be put back as it was; use failNode or drain",
    a.Deschedule: "it needs a descheduler; run yours under `twin record`",
}
PLAYABLE: Final = (
    *(a.FailNode, a.RecoverNode, a.AddTaint, a.Untaint, a.Label, a.Cordon, a.Uncordon, a.Drain),
    *(a.ReleaseGate, a.DeletePod, a.KillContainer),
    *(a.Scale, a.RolloutRestart, a.Patch, a.Apply, a.Delete, a.Wait),
)
_KILLED: Final = 137


class Target(NamedTuple):
    address: Address
    manifest: Manifest | None = None


class PodTarget(NamedTuple):
    namespace: str
    # Empty for a pod that an earlier step brings about: only its workload can be known.
    name: str
    workload: str = ""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.name else f"a new pod of {self.workload}"


class PlannedStep(NamedTuple):
    number: int
    at_ms: int | None
    action: a.Action
    nodes: tuple[str, ...] = ()
    pods: tuple[PodTarget, ...] = ()
    objects: tuple[Target, ...] = ()

    @property
    def targets(self) -> list[str]:
        return [*self.nodes, *map(str, self.pods), *(str(each.address) for each in self.objects)]

    @property
    def irreversible(self) -> str:
        """What restoring will not bring back, if anything."""
        kinds = {each.address.resource.kind for each in self.objects}
        match self.action:
            case a.Drain():
                return "evicted pods do not move back, and their emptyDir data is lost"
            case a.AddTaint(taint=taint) if taint.effect == "NoExecute":
                return "evicted pods do not move back, and their emptyDir data is lost"
            case a.FailNode(mode="crash"):
                return "whatever its processes held in memory is lost"
            case a.FailNode():
                return "pods evicted meanwhile do not move back"
            case a.ReleaseGate():
                return "the API never lets a gate be put back"
            case a.KillContainer():
                return "whatever the container held in memory is lost"
            case a.RolloutRestart():
                return "the pods are replaced, and the mark of the restart stays"
            case a.DeletePod() | a.Delete() if self.pods or "Pod" in kinds:
                return "a deleted pod is gone, and only a controller replaces it"
            case a.Patch() if "Pod" in kinds:
                return "a pod's spec cannot be changed back"
            case a.Scale() | a.Apply() | a.Patch() if "StatefulSet" in kinds:
                return "the volume claims of new replicas stay"
        return ""


@dataclass(frozen=True)
class Plan:
    scenario: Scenario
    steps: tuple[PlannedStep, ...]
    streams: tuple[Stream, ...]
    # By when the forecast has settled, and the real steps have had their timeouts.
    patience_ms: int


def check_playable(scenario: Scenario, *, has_fault_command: bool) -> None:
    """Refuse what no cluster would let us play. Needs no connection."""
    if scenario.each:
        raise InputError(f"{scenario.locate('each')}: a game day is one run; remove each")
    for index, step in enumerate(scenario.steps):
        action = step.action
        if why := _why_unplayable(action, has_fault_command):
            place = scenario.locate("steps", index, action.verb)
            raise InputError(f"{place}: cannot be played live: {why}")
        list(_objects(scenario, index))
    for index, entry in enumerate(scenario.behaviors):
        enacted = any(not isinstance(step.action, a.Wait) for step in scenario.steps)
        if (entry.exit_after or entry.unhealthy_after) and not enacted:
            raise InputError(
                f"{scenario.locate('behaviors', index)}: cannot be played live: a behavior only "
                "tells the twin what containers do; add a killContainer step, or apply a pod "
                "that crashes"
            )
    for index, traffic in enumerate(scenario.traffic):
        if traffic.locustfile and not (scenario.folder / traffic.locustfile).is_file():
            place = scenario.locate("traffic", index, "locustfile")
            raise InputError(f"{place}: no such file; it is relative to the scenario")


def _why_unplayable(action: a.Action, has_fault_command: bool) -> str:
    if not isinstance(action, PLAYABLE):
        return _NOT_PLAYABLE.get(type(action), "only the twin can do that")
    if isinstance(action, a.FailNode) and action.mode == "shutdown":
        return "a fault command knows crash and partition; use one of those"
    if isinstance(action, a.FailNode | a.RecoverNode) and not has_fault_command:
        return "it needs the host; give --fault-command 'CMD {action} {node}'"
    if isinstance(action, a.Patch) and re.search(r"redacted-[0-9a-f]{6}", str(action.patch)):
        return "this is a copy from a run folder, with its values redacted; play the original"
    if isinstance(action, a.KillContainer) and action.exit_code != _KILLED:
        return "a real process chooses its own exit code; remove exitCode"
    return ""


def make_plan(scenario: Scenario, store: Store, forecast: Run) -> Plan:
    """Take each step's targets from the forecast, so that both hit the same ones."""
    if scenario.duration_ms is None and forecast.ended_because != "settled":
        raise InputError(
            f"{scenario.locate()}: the forecast never settles ({'; '.join(forecast.unsettled)}), "
            "so the game day would not end; give the scenario a duration"
        )
    started = {
        int(event.name): event.detail.split()[1:]
        for event in forecast.timeline
        if event.kind == "Step" and event.event == "started"
    }
    born = {
        f"{event.namespace}/{event.name}": event.workload
        for event in forecast.timeline
        if event.kind == "Pod" and event.event == "created"
    }
    steps = []
    for index, step in enumerate(scenario.steps):
        action, planned = step.action, PlannedStep(index + 1, step.at_ms, step.action)
        names = started.get(planned.number, [])
        if isinstance(action, a.NodeAction):
            planned = planned._replace(nodes=(action.node,) if action.node else tuple(names))
        elif isinstance(action, a.PodAction):
            if action.pod:
                names = [name_key(action.pod, action.namespace or scenario.namespace)]
            pods = (_pod(key, born.get(key, "") if action.selector else "") for key in names)
            planned = planned._replace(pods=tuple(pods))
        else:
            planned = planned._replace(objects=tuple(_objects(scenario, index)))
        steps.append(planned)
    timeouts_ms = sum(s.action.timeout_ms or 0 for s in steps if isinstance(s.action, a.Drain))
    streams = tuple(_streams(scenario, store))
    return Plan(scenario, tuple(steps), streams, forecast.ended_ms + timeouts_ms)


def _pod(key: str, new_in: str) -> PodTarget:
    namespace, _, name = key.partition("/")
    # The twin makes up the names of all but bare pods and those of a StatefulSet.
    made_up = new_in and kind_of(new_in) not in ("Pod", "StatefulSet")
    return PodTarget(namespace, "", new_in) if made_up else PodTarget(namespace, name)


def _objects(scenario: Scenario, index: int) -> Iterator[Target]:
    action = scenario.steps[index].action
    if not isinstance(action, a.Scale | a.RolloutRestart | a.Patch | a.Apply | a.Delete):
        return
    namespace = action.namespace or scenario.namespace
    found: list[tuple[str, str, str, Manifest | None]] = []
    if isinstance(action, a.Apply | a.Delete) and action.file:
        manifests = read_manifests([str(scenario.folder / action.file)], namespace)
        found += [(each.namespace, each.kind, each.name, each) for each in manifests]
    elif named := getattr(action, "workload", None) or getattr(action, "object", None):
        space, kind, name = split_ref(object_key(named, namespace))
        found.append((space, kind, name, None))
    refusal = f"{scenario.locate('steps', index, action.verb)}: cannot be played live"
    for space, kind, name, manifest in found:
        if kind not in RESOURCES:
            raise InputError(
                f"{refusal}: the twin does not model {kind}/{name}, so it could forecast nothing "
                "of it; make that change beforehand"
            )
        if manifest and manifest.reduced and isinstance(action, a.Apply):
            raise InputError(
                f"{refusal}: {kind}/{name} is a copy from a run folder, without its commands and "
                "environment; apply the original manifest"
            )
        yield Target(Address(RESOURCES[kind], space, name), manifest)


def _streams(scenario: Scenario, store: Store) -> Iterator[Stream]:
    for index, entry in enumerate(scenario.traffic):
        key = entry.service_key(scenario.namespace)
        url = entry.url or _cluster_url(store, key)
        if url is None:
            raise InputError(
                f"{scenario.locate('traffic', index)}: Service {key} has no cluster IP with a TCP "
                "port to send to; add url"
            )
        namespace, _, service = key.partition("/")
        own = (scenario.folder / entry.locustfile).absolute() if entry.locustfile else None
        timeout_s = entry.timeout_ms / SECOND_MS
        yield Stream(
            namespace, service, url, entry.rate_per_second, timeout_s, entry.keep_alive, own
        )


def _cluster_url(store: Store, key: str) -> str | None:
    service = store.services.get(key)
    if service is None or service.spec.cluster_ip in ("", "None"):
        return None
    address = service.spec.cluster_ip
    host = f"[{address}]" if ":" in address else address
    port = next((port.port for port in service.spec.ports if port.protocol == "TCP"), None)
    return None if port is None else f"{'https' if port == 443 else 'http'}://{host}:{port}"
