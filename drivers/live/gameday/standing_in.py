"""Plays a step with the team's own tool. Steps on hosts use theirs in `failing.py`."""

from typing import Final

from twin.drivers.live.commands import CommandError, Commands
from twin.drivers.live.gameday.expected import subject_of
from twin.drivers.live.gameday.session import POLL_S, Session
from twin.drivers.live.gameday.step import Step
from twin.engine.spans import SECOND_MS
from twin.events import Event
from twin.reports.words import listing, span
from twin.run import Doubt
from twin.scenarios.actions import Action, NodeAction, ObjectAction, PodAction

# The events that show that an action has reached a pod.
_EFFECTS: Final = ("terminating", "deleted", "exited", "ungated")


class ToolStep(Step[Action]):
    def play(self, session: Session) -> None:
        """A tool may act a while after it was asked, so the step lasts until that is seen."""
        assert self.tool is not None
        recorder, timeout_s = session.recorder, self.tool.timeout_s(session.commands)
        for_ms, began_ms = getattr(self.action, "for_ms", None), recorder.now_ms
        undo = self.tool.use(session, self.targets)
        patience_s = timeout_s + (
            0 if for_ms else session.expected.duration_ms(self.number) / SECOND_MS
        )
        due_ms = recorder.now_ms + patience_s * SECOND_MS
        while untouched := self._untouched(
            session, [e for e in recorder.so_far() if e.time_ms >= began_ms]
        ):
            if recorder.now_ms > due_ms:
                raise CommandError(
                    f"its tool had no visible effect on {listing(untouched)} in {span(patience_s)}"
                )
            session.sleep(POLL_S)
        if for_ms is not None:
            session.sleep(for_ms / SECOND_MS)
            undo()

    def doubt(self, session: Session) -> Doubt | None:
        if self._untouched(session, []):
            return None
        summary = f"Step {self.number} changes no node or workload, so its tool was not checked"
        return Doubt("blind-spot", None, summary, "play the action itself, without via")

    def timeout_ms(self, commands: Commands) -> int:
        assert self.tool is not None
        return round(3 * self.tool.timeout_s(commands) * SECOND_MS)

    def irreversible(self) -> str:
        return "pods that it stops or moves do not come back as they were"

    def _untouched(self, session: Session, events: list[Event]) -> list[str]:
        """Return what the step changes in the forecast, and these events show no change of."""
        assert self.tool is not None
        base, names = session.recorder.base, {target.name for target in self.targets}
        if isinstance(self.action, PodAction):
            struck = [event for event in events if event.kind == "Pod" and event.event in _EFFECTS]
            seen = {f"{event.namespace}/{event.name}" for event in struck}
            if "pod" in self.tool.placeholders:
                return sorted(names - seen)
            # The tool picks its own pods, so any of the same workload will do.
            wanted = {pod.workload if (pod := base.store.pods.get(n)) else n for n in names}
            return sorted(wanted - seen - {event.workload for event in struck})
        forecast = session.expected.subjects(self.number)
        seen = {subject_of(event, base.initial) for event in events}
        if isinstance(self.action, NodeAction | ObjectAction):
            return sorted((forecast & names) - seen)
        return [] if forecast & seen else sorted(forecast)
