"""The step that the team's own tool does, in place of any action but those on hosts."""

from twin.drivers.live.commands import Commands
from twin.drivers.live.gameday.expected import subject_of
from twin.drivers.live.gameday.session import Session
from twin.drivers.live.gameday.step import Step
from twin.engine.spans import SECOND_MS
from twin.events import Event
from twin.reports.words import listing
from twin.run import Doubt, Run
from twin.scenarios.actions import Action


class ToolStep(Step[Action]):
    def play(self, session: Session) -> None:
        assert self.tool is not None
        undo = self.tool.use(session, self.targets)
        if (for_ms := getattr(self.action, "for_ms", None)) is not None:
            session.sleep(for_ms / SECOND_MS)
            undo()

    def confirm(self, session: Session) -> None:
        """A tool may act a while after it was asked. If it never does, the run is in doubt."""
        recorder = session.recorder
        due_ms = recorder.now_ms + self.timeout_ms(session.commands) // 2
        session.wait_until(
            lambda: recorder.now_ms > due_ms or not self._untouched(session, recorder.so_far())
        )

    def doubt(self, session: Session, run: Run) -> Doubt | None:
        if not (untouched := self._untouched(session, run.timeline)):
            return None
        summary = f"Step {self.number}'s tool had no visible effect on {listing(untouched)}"
        return Doubt("blind-spot", None, summary, f"see that it does what {self.action.verb} does")

    def timeout_ms(self, commands: Commands) -> int:
        assert self.tool is not None
        return round(2 * self.tool.timeout_s(commands) * SECOND_MS)

    def irreversible(self) -> str:
        return "pods that it stops or moves do not come back as they were"

    def _untouched(self, session: Session, timeline: list[Event]) -> list[str]:
        """Return what the step changes in the forecast, and has had no event since it started."""
        starts = (e.time_ms for e in timeline if (e.kind, e.name) == ("Step", str(self.number)))
        if (started_ms := min(starts, default=None)) is None:
            return []
        touched = {subject_of(event) for event in timeline if event.time_ms >= started_ms}
        return sorted(session.expected.subjects(self.number) - touched)
