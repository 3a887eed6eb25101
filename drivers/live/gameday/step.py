"""The base class of a game day's steps."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from twin.drivers.live.client import LiveCluster
from twin.drivers.live.commands import Commands
from twin.drivers.live.gameday.session import Session
from twin.drivers.live.gameday.targets import Permission, Target, permissions_on
from twin.drivers.live.gameday.tools import Tool
from twin.engine.store import Store
from twin.run import Doubt
from twin.scenarios.actions import Action, NodeAction

A = TypeVar("A", bound=Action)


@dataclass(frozen=True)
class Step(ABC, Generic[A]):
    """A step with its targets. Each action that can be played live has a subclass."""

    number: int
    at_ms: int | None
    action: A
    targets: tuple[Target, ...] = ()
    # The team's own command or resources, which do it in our place.
    tool: Tool | None = None

    # The RBAC verbs that playing and undoing the step need on each target.
    verbs: ClassVar[tuple[str, ...]] = ()
    # Whether it can do no harm, and so need not wait for steps that are late.
    harmless: ClassVar[bool] = False
    # Whether its length is up to the user's command, so that the day need not last as forecast.
    own_pace: ClassVar[bool] = False
    # Whether it can use up an entry of its target's revision history.
    may_roll_out: ClassVar[bool] = True

    @abstractmethod
    def play(self, session: Session) -> None:
        """Return when the step has finished, or raise RefusedError to fail it."""

    def confirm(self, session: Session) -> None:
        """Wait until the effect of `play` is seen, or raise. Later steps go on meanwhile."""

    @property
    def recovers(self) -> bool:
        """Whether it brings hosts back. No step that can do harm starts until that is confirmed."""
        return False

    @property
    def nodes(self) -> list[str]:
        return [t.name for t in self.targets] if isinstance(self.action, NodeAction) else []

    def acts_on(self, kind: str) -> bool:
        return any(target.address.resource.kind == kind for target in self.targets)

    def details(self) -> str:
        """Return what the plan says after the verb and the targets, such as `to 3`."""
        return ""

    def irreversible(self) -> str:
        """Return what restoring the cluster will not bring back, if anything."""
        return ""

    def refusal(self) -> str:
        """Return why the step cannot be played as it is written, on any cluster."""
        return ""

    def lacks(self, commands: Commands) -> str:
        """Return which command it needs, and was not given."""
        return ""

    def doubt(self, session: Session) -> Doubt | None:
        """Return why the run may not show this step."""
        return None

    def timeout_ms(self, commands: Commands) -> int:
        """Return how long the step may go on waiting, even if it did not in the forecast."""
        return 0

    def permissions(self, store: Store) -> Iterator[Permission]:
        for target in self.targets:
            yield from permissions_on(target.address, *self.verbs)

    def check(self, cluster: LiveCluster, store: Store, steps: "Sequence[Step[Any]]") -> None:
        """Raise RefusedError or NotUndoableError to refuse the plan. It must change nothing."""

    def probe(self, cluster: LiveCluster, store: Store) -> None:
        """Like `check`, but called after the user has confirmed, so it may run commands in pods."""
