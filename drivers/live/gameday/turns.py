"""Says when each step may start, so that disruptions which the forecast keeps apart stay apart."""

import threading
from collections.abc import Sequence
from typing import Any, Final

from twin.drivers.live.gameday.session import POLL_S, Session
from twin.drivers.live.gameday.step import Step
from twin.engine.spans import SECOND_MS

# Two steps with the same `at` keep their order: the second waits up to this long for the first.
_HEAD_START_S: Final = 1.0


class Turns:
    def __init__(self, steps: Sequence[Step[Any]], session: Session) -> None:
        self._steps, self._session = steps, session
        self.played = {step.number: threading.Event() for step in steps}
        self.confirmed = {step.number: threading.Event() for step in steps}
        # How long each step was held up, with the steps before it. Later ones move by as much.
        self._delays_ms = dict.fromkeys(self.played, 0)

    def wait_for(self, step: Step[Any]) -> None:
        session, recorder = self._session, self._session.recorder
        before = self._steps[step.number - 2] if step.number > 1 else None
        awaited = [other for other in self._steps if self._must_follow(step, other)]
        if step.at_ms is not None:
            session.sleep((step.at_ms - recorder.now_ms) / SECOND_MS)
            if before and before.at_ms == step.at_ms:
                self.played[before.number].wait(_HEAD_START_S)
        elif before:
            self._until(self.played[before.number])
        due_ms = recorder.now_ms
        for other in awaited:
            over = (self.confirmed if other.recovers else self.played)[other.number]
            if not over.wait(_HEAD_START_S):
                session.say(f"step {step.number} waits for step {other.number}")
                self._until(over)
        if step.at_ms is None:
            delay_ms = self._delays_ms[before.number] if before else 0
        else:
            delay_ms = 0
            inherited_ms = max((self._delays_ms[other.number] for other in awaited), default=0)
            session.sleep((step.at_ms + inherited_ms - recorder.now_ms) / SECOND_MS)
        self._delays_ms[step.number] = delay_ms + recorder.now_ms - due_ms
        # No step starts while the watches are disconnected, or while another step is failing.
        session.wait_until(
            lambda: (
                recorder.watches.blind_since is None
                and (step.harmless or not session.faltering.is_set())
            )
        )

    def _must_follow(self, step: Step[Any], other: Step[Any]) -> bool:
        if step.harmless and not {t.name for t in step.targets} & {t.name for t in other.targets}:
            return False
        if step.at_ms is not None and other.at_ms == step.at_ms and not other.recovers:
            return False
        return self._session.expected.precedes(other.number, step.number)

    def _until(self, event: threading.Event) -> None:
        while not event.wait(POLL_S):
            self._session.sleep(0)
