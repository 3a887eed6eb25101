"""The base class of a game day's steps, with their targets, permissions and shared session."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Final, Generic, NamedTuple, TypeVar

from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.live.changes import Changer, StoppedError
from twin.drivers.live.client import LiveCluster
from twin.drivers.live.recorder import Recorder
from twin.drivers.live.resources import Address, Resource
from twin.engine.store import Store
from twin.scenarios.actions import Action, NodeAction

A = TypeVar("A", bound=Action)

POLL_S: Final = 0.2


class Target(NamedTuple):
    """A node, a pod or another object that a step acts on."""

    # What the plan and the timeline call it.
    name: str
    address: Address
    manifest: Manifest | None = None
    # Set for a pod that an earlier step creates: its workload is known, but not yet its name.
    new_pod_of: str = ""


class Permission(NamedTuple):
    verb: str
    resource: Resource
    namespace: str = ""
    name: str = ""
    subresource: str = ""

    def __str__(self) -> str:
        what = "/".join(filter(None, (self.resource.plural, self.subresource)))
        return f"{self.verb} {what}" + (f" in {self.namespace}" if self.namespace else "")


class Session(NamedTuple):
    """What the steps of one game day share. Every write must go through `changer`."""

    cluster: LiveCluster
    changer: Changer
    recorder: Recorder
    stopped: threading.Event

    def sleep(self, seconds: float) -> None:
        """Raise StoppedError as soon as the game day stops."""
        if self.stopped.wait(max(0, seconds)):
            raise StoppedError

    def wait_until(self, condition: Callable[[], bool]) -> None:
        self.sleep(0)
        while not condition():
            self.sleep(POLL_S)


@dataclass(frozen=True)
class Step(ABC, Generic[A]):
    """A step with its targets. Each action that can be played live has a subclass."""

    number: int
    at_ms: int | None
    action: A
    targets: tuple[Target, ...] = ()

    # The RBAC verbs that playing and undoing the step need on each target.
    verbs: ClassVar[tuple[str, ...]] = ()
    needs_fault_command: ClassVar[bool] = False
    # Whether it can use up an entry of its target's revision history.
    may_roll_out: ClassVar[bool] = True

    @abstractmethod
    def play(self, session: Session) -> None:
        """Return when the step has finished, or raise RefusedError to fail it."""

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

    def timeout_ms(self) -> int:
        """Return how long the step may go on waiting, even if it did not in the forecast."""
        return 0

    def permissions(self, store: Store) -> Iterator[Permission]:
        for target in self.targets:
            yield from permissions_on(target.address, *self.verbs)

    def check(self, cluster: LiveCluster, store: Store, steps: "Sequence[Step[Any]]") -> None:
        """Raise RefusedError or NotUndoableError to refuse the plan. It must change nothing."""

    def probe(self, cluster: LiveCluster, store: Store) -> None:
        """Like `check`, but called after the user has confirmed, so it may run commands in pods."""


def permissions_on(address: Address, *verbs: str, subresource: str = "") -> list[Permission]:
    namespace = address.namespace if address.resource.namespaced else ""
    return [Permission(verb, address.resource, namespace, "", subresource) for verb in verbs]
