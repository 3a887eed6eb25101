"""Plays a plan's steps, each in a thread of its own."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Final

from twin.drivers.live.changes import Changer, NotUndoableError, StoppedError
from twin.drivers.live.client import ApiError, LiveCluster
from twin.drivers.live.faults import FaultError
from twin.drivers.live.gameday import edits, killing
from twin.drivers.live.gameday.draining import NodeDrain
from twin.drivers.live.gameday.plan import PlannedStep, Target
from twin.drivers.live.recorder import Recorder
from twin.drivers.live.resources import NODES, PODS, RESOURCES, Address
from twin.engine.config import SECOND_MS
from twin.errors import ClusterUnreachableError, RefusedError, combined
from twin.scenarios import actions as a

_POLL_S: Final = 0.2
# How long a step waits for one before it that starts at the same time, to keep their order.
_HEAD_START_S: Final = 1.0
# How long a container has to end, and its kubelet to say so.
_KILL_PATIENCE_S: Final = 30


_STEP_FAILURES: Final = (
    RefusedError,
    ApiError,
    ClusterUnreachableError,
    FaultError,
    NotUndoableError,
    killing.CannotKillError,
)


class Player:
    def __init__(
        self,
        steps: tuple[PlannedStep, ...],
        cluster: LiveCluster,
        changer: Changer,
        recorder: Recorder,
        say: Callable[[str], None],
    ) -> None:
        self._steps = steps
        self._cluster = cluster
        self._changer = changer
        self._recorder = recorder
        self._say = say
        self._stopped = threading.Event()
        self._ended = {step.number: threading.Event() for step in steps}
        # What no step should meet, such as a journal that cannot be written: the day must stop.
        self.crash: Exception | None = None

    @property
    def done(self) -> bool:
        return all(ended.is_set() for ended in self._ended.values())

    def start(self) -> None:
        for step in self._steps:
            threading.Thread(target=self._run, args=[step], daemon=True).start()

    def stop(self) -> None:
        """Return once no step can change anything any more."""
        self._stopped.set()
        self._changer.close()

    def _run(self, step: PlannedStep) -> None:
        number, verb = step.number, step.action.verb
        try:
            self._wait_for_turn(step)
            pods = list(self._pods(step))
            names = [f"{pod.namespace}/{pod.name}" for pod in pods] if step.pods else step.targets
            self._recorder.step(number, "started", " ".join([verb, *names]))
            try:
                self._act(step, pods)
            except _STEP_FAILURES as error:
                if isinstance(error, FaultError) and error.output:
                    self._say(error.output)
                reason = error.reason if isinstance(error, RefusedError | ApiError) else ""
                self._recorder.step(number, "failed", verb, str(error), reason)
            else:
                self._recorder.step(number, "finished", verb)
        except StoppedError:
            return
        except Exception as error:
            self.crash = error
            return
        self._ended[number].set()

    def _wait_for_turn(self, step: PlannedStep) -> None:
        before = self._steps[step.number - 2] if step.number > 1 else None
        if step.at_ms is not None:
            self._sleep((step.at_ms - self._recorder.now_ms) / SECOND_MS)
            if before and before.at_ms == step.at_ms:
                self._ended[before.number].wait(_HEAD_START_S)
        elif before:
            while not self._ended[before.number].wait(_POLL_S):
                self._sleep(0)
        # Nothing is done to a cluster that we cannot see.
        self._wait_until(lambda: self._recorder.watches.blind_since is None)

    def _sleep(self, seconds: float) -> None:
        if self._stopped.wait(max(0, seconds)):
            raise StoppedError

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        self._sleep(0)
        while not condition():
            self._sleep(_POLL_S)

    def _pods(self, step: PlannedStep) -> Iterator[Address]:
        """Yield the planned pods. For each that had no name yet, the oldest like it stands in."""
        yield from (Address(PODS, pod.namespace, pod.name) for pod in step.pods if pod.name)
        wanted = [pod.workload for pod in step.pods if not pod.name]
        if not (wanted and isinstance(step.action, a.PodAction) and step.action.selector):
            return
        with self._recorder.observing() as observer:
            changed = list(observer.changed_pods.values())
        for pod in changed:
            meta = pod.seen.metadata
            if (
                pod.workload in wanted
                and f"{meta.namespace}/{meta.name}" not in self._recorder.base.store.pods
                and not (pod.seen.terminating or pod.seen.terminal)
                and step.action.selector.matches(meta.labels)
            ):
                wanted.remove(pod.workload)
                yield Address(PODS, meta.namespace, meta.name)

    def _act(self, step: PlannedStep, pods: list[Address]) -> None:
        action = step.action
        nodes = [Address(NODES, "", name) for name in step.nodes]
        if not (nodes or pods or step.objects or isinstance(action, a.Wait)):
            raise RefusedError("it has no target")
        match action:
            case a.Wait(duration_ms=None):
                self._wait_until(self._recorder.settled)
            case a.Wait(duration_ms=int(duration_ms)):
                self._sleep(duration_ms / SECOND_MS)
            case a.FailNode():
                with self._recorder.observing() as observer:
                    theirs = {name for name, outage in observer.down.items() if not outage.ours}
                # A host that was down already is not ours to bring back.
                hosts = tuple(name for name in step.nodes if name not in theirs)
                self._fault(action.mode, hosts)
                if action.for_ms is not None:
                    self._sleep(action.for_ms / SECOND_MS)
                    self._fault("recover", hosts)
            case a.RecoverNode():
                self._fault("recover", step.nodes)
            case a.Drain():
                self._drain(action, nodes)
            case a.DeletePod():
                for pod in pods:
                    self._changer.delete(pod, force=action.force)
            case a.KillContainer():
                self._kill(pods, action.container)
            case a.Delete():
                for target in step.objects:
                    self._changer.delete(target.address)
            case _:
                self._edit(action, [*step.objects, *map(Target, nodes + pods)])

    def _edit(self, action: a.Action, targets: list[Target]) -> None:
        changed = False
        for address, manifest in targets:
            if address.resource.kind not in edits.KINDS.get(type(action), RESOURCES):
                raise RefusedError(f"{action.verb} is not supported for {address.resource.plural}")
            if manifest and self._cluster.find(address.path) is None:
                self._changer.create(address, manifest.body)
            elif patching := edits.patching(action, manifest):
                changed |= self._changer.patch(address, *patching)
        if isinstance(action, a.Untaint) and not changed:
            raise RefusedError(f'taint "{action.taint}" not found')
        if isinstance(action, a.ReleaseGate) and not changed:
            raise RefusedError("no scheduling gate to remove")

    def _fault(self, action: str, nodes: tuple[str, ...]) -> None:
        def run(node: str) -> None:
            self._changer.fault(action, node)
            with self._recorder.observing() as observer:
                observer.fault(self._recorder.now_ms, action, node)

        # All at once, as a zone fails.
        with ThreadPoolExecutor(len(nodes) or 1) as pool:
            list(pool.map(run, nodes))

    def _drain(self, action: a.Drain, nodes: list[Address]) -> None:
        for node in nodes:
            self._changer.patch(node, *edits.cordon(True))
        drain = NodeDrain(self._cluster, self._changer, self._recorder, self._sleep)
        if problems := [problem for node in nodes for problem in drain.run(node.name, action)]:
            raise combined(problems)

    def _kill(self, addresses: list[Address], wanted: str | None) -> None:
        killed: list[tuple[Address, str, str]] = []
        for address in addresses:
            pod = self._cluster.get(address.path)
            container = killing.container_to_kill(pod, wanted)
            if container_id := killing.running_id(pod, container):
                with self._recorder.observing() as observer:
                    if watched := observer.pods.get(pod["metadata"]["uid"]):
                        watched.killing = container
                with self._changer.changing():
                    # The exec dies with the container, so its own result says nothing.
                    killing.run_in(self._cluster, pod, container, killing.KILL)
                killed.append((address, container, container_id))
        if not killed:
            raise RefusedError("no such container is running")
        deadline = time.monotonic() + _KILL_PATIENCE_S
        for address, container, was in killed:
            while killing.running_id(self._cluster.find(address.path) or {}, container) == was:
                if time.monotonic() > deadline:
                    raise RefusedError(f"{container} of {address.name} survived SIGTERM")
                self._sleep(_POLL_S)
