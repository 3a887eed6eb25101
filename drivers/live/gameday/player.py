"""Plays a plan's steps, each in a thread of its own."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Final

from twin.drivers.live.changes import NotUndoableError
from twin.drivers.live.client import ApiError
from twin.drivers.live.commands import CommandError, StoppedError
from twin.drivers.live.gameday.session import Session
from twin.drivers.live.gameday.step import Step
from twin.drivers.live.gameday.targets import Target
from twin.drivers.live.gameday.turns import Turns
from twin.drivers.live.resources import PODS, Address
from twin.errors import ClusterUnreachableError, RefusedError
from twin.events import step_event
from twin.scenarios.actions import NodeAction, ObjectAction, PodAction

# These fail one step. Any other exception is an error of our own.
_FAILURES: Final = (RefusedError, ApiError, ClusterUnreachableError, CommandError, NotUndoableError)


class Player:
    def __init__(self, steps: tuple[Step[Any], ...], session: Session) -> None:
        self._steps, self._session = steps, session
        self._recorder = session.recorder
        self._turns = Turns(steps, session)
        # How much sooner than forecast the steps that set their own pace have ended.
        self.ahead_ms = 0
        # How much longer than forecast each step that has started may take, or did take.
        self._allowances_ms = dict.fromkeys(self._turns.played, 0)
        # Why the day must stop: a step has failed against the forecast.
        self.failure = ""
        # An unexpected error in a step's thread, such as a journal that cannot be written.
        self.crash: Exception | None = None

    @property
    def done(self) -> bool:
        return all(each.is_set() for each in self._turns.confirmed.values())

    @property
    def allowance_ms(self) -> int:
        return sum(self._allowances_ms.values())

    def start(self) -> None:
        for step in self._steps:
            threading.Thread(target=self._run, args=[step], daemon=True).start()

    def _run(self, step: Step[Any]) -> None:
        try:
            self._turns.wait_for(step)
            self._play(replace(step, targets=tuple(self._targets_now(step))))
        except StoppedError:
            pass
        except Exception as error:
            self.crash = error
        else:
            self._turns.played[step.number].set()
            self._turns.confirmed[step.number].set()

    def _play(self, step: Step[Any]) -> None:
        session, recorder = self._session, self._recorder
        number, verb, started_ms = step.number, step.action.verb, recorder.now_ms
        detail = " ".join([verb, *(target.name for target in step.targets)])
        recorder.add(step_event(started_ms, number, "started", detail))
        forecast_ms = session.expected.duration_ms(number)
        self._allowances_ms[number] = step.timeout_ms(session.commands)
        try:
            if isinstance(step.action, NodeAction | PodAction | ObjectAction) and not step.targets:
                raise RefusedError("it has no target")
            step.play(session)
            played_ms = recorder.now_ms
            if step.own_pace:
                self.ahead_ms += max(0, forecast_ms - (played_ms - started_ms))
            self._turns.played[number].set()
            step.confirm(session)
        except _FAILURES as error:
            self._fail(step, error)
        else:
            recorder.add(step_event(played_ms, number, "finished", verb))
        late_ms = max(0, recorder.now_ms - started_ms - forecast_ms)
        self._allowances_ms[number] = min(self._allowances_ms[number], late_ms)

    def _fail(self, step: Step[Any], error: Exception) -> None:
        session, recorder = self._session, self._recorder
        if isinstance(error, CommandError) and error.output:
            session.say(error.output)
        number, verb = step.number, step.action.verb
        reason = error.reason if isinstance(error, RefusedError | ApiError) else ""
        recorder.add(step_event(recorder.now_ms, number, "failed", verb, str(error), reason))
        if not session.expected.foresees(number, error):
            why = f"step {number} ({verb}) failed, which the forecast did not"
            self.failure = self.failure or why
            session.changer.stopped.set()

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
