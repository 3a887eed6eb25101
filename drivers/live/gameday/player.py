"""Plays a plan's steps, each in a thread of its own."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Final

from twin.drivers.live.changes import NotUndoableError, StoppedError
from twin.drivers.live.client import ApiError
from twin.drivers.live.faults import FaultError
from twin.drivers.live.gameday.step import POLL_S, Session, Step, Target
from twin.drivers.live.resources import PODS, Address
from twin.engine.spans import SECOND_MS
from twin.errors import ClusterUnreachableError, RefusedError
from twin.scenarios.actions import NodeAction, ObjectAction, PodAction

# Two steps with the same `at` keep their order: the second waits up to this long for the first.
_HEAD_START_S: Final = 1.0
# These fail one step. Any other exception stops the game day.
_FAILURES: Final = (RefusedError, ApiError, ClusterUnreachableError, FaultError, NotUndoableError)


class Player:
    def __init__(
        self, steps: tuple[Step[Any], ...], session: Session, say: Callable[[str], None]
    ) -> None:
        self._steps, self._session, self._say = steps, session, say
        self._recorder = session.recorder
        self._ended = {step.number: threading.Event() for step in steps}
        # An unexpected error in a step's thread, such as a journal that cannot be written.
        self.crash: Exception | None = None

    @property
    def done(self) -> bool:
        return all(ended.is_set() for ended in self._ended.values())

    def start(self) -> None:
        for step in self._steps:
            threading.Thread(target=self._run, args=[step], daemon=True).start()

    def stop(self) -> None:
        """Return once no step can change anything any more."""
        self._session.stopped.set()
        self._session.changer.close()

    def _run(self, step: Step[Any]) -> None:
        try:
            self._wait_for_turn(step)
            self._play(replace(step, targets=tuple(self._targets_now(step))))
        except StoppedError:
            pass
        except Exception as error:
            self.crash = error
        else:
            self._ended[step.number].set()

    def _play(self, step: Step[Any]) -> None:
        number, verb = step.number, step.action.verb
        self._recorder.step(number, "started", " ".join([verb, *(t.name for t in step.targets)]))
        try:
            if isinstance(step.action, NodeAction | PodAction | ObjectAction) and not step.targets:
                raise RefusedError("it has no target")
            step.play(self._session)
        except _FAILURES as error:
            if isinstance(error, FaultError) and error.output:
                self._say(error.output)
            reason = error.reason if isinstance(error, RefusedError | ApiError) else ""
            self._recorder.step(number, "failed", verb, str(error), reason)
        else:
            self._recorder.step(number, "finished", verb)

    def _wait_for_turn(self, step: Step[Any]) -> None:
        before = self._steps[step.number - 2] if step.number > 1 else None
        if step.at_ms is not None:
            self._session.sleep((step.at_ms - self._recorder.now_ms) / SECOND_MS)
            if before and before.at_ms == step.at_ms:
                self._ended[before.number].wait(_HEAD_START_S)
        elif before:
            while not self._ended[before.number].wait(POLL_S):
                self._session.sleep(0)
        # No step starts while the watches are disconnected from the cluster.
        self._session.wait_until(lambda: self._recorder.watches.blind_since is None)

    def _targets_now(self, step: Step[Any]) -> Iterator[Target]:
        """Yield the targets. Where the plan says `a new pod of`, take the oldest that matches."""
        yield from (target for target in step.targets if not target.new_pod_of)
        wanted = [target.new_pod_of for target in step.targets if target.new_pod_of]
        if not wanted:
            return
        with self._recorder.observing() as observer:
            changed = list(observer.changed_pods.values())
        for pod in changed:
            meta = pod.seen.metadata
            key = f"{meta.namespace}/{meta.name}"
            if (
                pod.workload in wanted
                and key not in self._recorder.base.store.pods
                and not (pod.seen.terminating or pod.seen.terminal)
                and step.action.selector.matches(meta.labels)
            ):
                wanted.remove(pod.workload)
                yield Target(key, Address(PODS, meta.namespace, meta.name))
