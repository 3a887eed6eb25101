"""Derives a pod's events from two versions of it."""

from collections.abc import Iterator
from typing import Final

from msgspec.structs import replace

from twin.application.observed_timings import PULL_FAILURES
from twin.drivers.live.observing.watched import SeenPod
from twin.events import CONFIG_ERROR, DELETED, PodEvent
from twin.model.pod import SUCCEEDED
from twin.model.podspec import ContainerStatus, StateDetail

INFERRED: Final = frozenset(
    {"serving", "notServing", "exited", "crashLooping", "pullFailed", "startBlocked"}
)


def pod_events(old: SeenPod | None, new: SeenPod) -> Iterator[tuple[PodEvent, str]]:
    """Yield each event with its detail, except `serving`, which also depends on the node."""
    if old is None:
        yield "created", "gated" if new.spec.scheduling_gates else ""
        # Binding sets this condition. A pod that is born with `nodeName` is never scheduled.
        bound = new.status.condition("PodScheduled")
        old = SeenPod(new.metadata, replace(new.spec, node_name="") if bound else new.spec)
        if new.terminating:
            yield "terminating", _disruption(new)
    if old.spec.scheduling_gates and not new.spec.scheduling_gates:
        yield "ungated", ""
    if new.unschedulable not in ("", old.unschedulable):
        yield "unschedulable", new.unschedulable
    if new.node and not old.node:
        yield "scheduled", ""
    if new.terminating and not old.terminating:
        yield "terminating", _disruption(new)
    before = old.containers
    for name, container in new.containers.items():
        yield from _container_events(before.get(name) or ContainerStatus(name), container, new)
    if old.ready != new.ready:
        yield "ready" if new.ready else "unready", ""
    if new.terminal and not old.terminal:
        yield ("succeeded", "") if new.status.phase == SUCCEEDED else ("failed", new.status.reason)


def _container_events(
    old: ContainerStatus, new: ContainerStatus, pod: SeenPod
) -> Iterator[tuple[PodEvent, str]]:
    name = new.name
    (seen, _), (exits, last) = _exits(old), _exits(new)
    if exits > seen and last and not pod.terminating and not _is_plain_init(name, last, pod):
        yield "exited", f"{name} {last.reason or 'Error'} {last.exit_code}"
    for _ in range(new.restart_count - old.restart_count):
        yield "restarted", name
    waiting, waited = (c.state.waiting.reason if c.state.waiting else "" for c in (new, old))
    if waiting == "CrashLoopBackOff" != waited:
        yield "crashLooping", name
    if waiting in PULL_FAILURES and waited not in PULL_FAILURES:
        specs = (*pod.spec.init_containers, *pod.spec.containers)
        yield "pullFailed", next((each.image for each in specs if each.name == name), "")
    if waiting == CONFIG_ERROR != waited:
        yield "startBlocked", waiting


def _exits(container: ContainerStatus) -> tuple[int, StateDetail | None]:
    """Return how often a container has exited, and its last exit."""
    state, last = container.state, container.last_state.terminated
    stopped = state.terminated is not None or (state.waiting is not None and last is not None)
    return container.restart_count + stopped, state.terminated or last


def _is_plain_init(name: str, exit_: StateDetail, pod: SeenPod) -> bool:
    return exit_.exit_code == 0 and any(each.name == name for each in pod.spec.init_containers)


def _disruption(pod: SeenPod) -> str:
    target = pod.status.condition("DisruptionTarget")
    return target.reason if target else DELETED
