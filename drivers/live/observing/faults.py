"""The faults that a game day asks for. Each counts only once the node's heartbeats show it."""

from dataclasses import dataclass
from typing import Final, NamedTuple

from twin.engine.config import RENEWALS_PER_LEASE
from twin.engine.spans import SECOND_MS
from twin.events import NodeEvent
from twin.reports.words import span
from twin.run import Doubt

# A kubelet that runs is never this late with a heartbeat.
_LATE_MS: Final = 3 * SECOND_MS


def silence_ms(lease_duration_s: int) -> int:
    """Return how long after its last heartbeat a host is taken to be down."""
    return Heartbeat(None, lease_duration_s).period_ms + _LATE_MS


class Heartbeat(NamedTuple):
    # None if there has been none since time zero, or since a gap.
    time_ms: int | None
    lease_duration_s: int

    @property
    def period_ms(self) -> int:
        return self.lease_duration_s * SECOND_MS // RENEWALS_PER_LEASE


@dataclass(slots=True)
class Fault:
    node: str
    event: NodeEvent
    # When its command returned.
    asked_ms: int
    # A host that is still up after this time has not failed.
    due_ms: int
    # When it came into force. It stays None until that was seen.
    landed_ms: int | None = None
    # When its recovery was asked for.
    mended_ms: int | None = None
    # When the node gave a sign of life again.
    ended_ms: int | None = None

    @property
    def awaited(self) -> bool:
        return self.landed_ms is None and self.ended_ms is None

    def dated_ms(self, heard_ms: int, period_ms: int) -> int:
        """Return when it landed: as its command returned, if the last heartbeat allows that."""
        if heard_ms > self.asked_ms + SECOND_MS:
            return heard_ms + period_ms // 2
        return min(self.asked_ms, heard_ms + period_ms)

    def doubt(self) -> Doubt | None:
        if self.landed_ms is None:
            summary = f"Node {self.node} was not seen to fail, so the run may not show that fault"
            remedy = "check the command that fails it, and let the fault last 15 s or more"
        elif self.ended_ms is not None and self.mended_ms is None:
            lasted = span((self.ended_ms - self.landed_ms) / SECOND_MS)
            summary = f"Node {self.node} came back by itself after {lasted}"
            remedy = "make the fault hold until the game day ends it"
        else:
            return None
        return Doubt("blind-spot", None, summary, remedy)
