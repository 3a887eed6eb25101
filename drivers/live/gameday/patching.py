"""The base class of the steps that send a patch to each of their targets."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, ClassVar, Final

from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.live.changes import Changer, NotUndoableError, dry_run, undo_notes
from twin.drivers.live.client import MERGE, ApiError, Json, LiveCluster
from twin.drivers.live.gameday.session import Session
from twin.drivers.live.gameday.step import A, Step
from twin.drivers.live.gameday.targets import Target
from twin.drivers.live.resources import RESOURCES, Address
from twin.engine.store import Store
from twin.errors import RefusedError
from twin.scenarios.actions import ObjectAction

_DEFAULT_REVISIONS: Final = 10


class PatchStep(Step[A]):
    verbs = ("get", "patch")
    content_type: ClassVar[str] = MERGE
    # The kinds that it works on. The API server would accept the patch for others, and ignore it.
    kinds: ClassVar[Collection[str]] = RESOURCES

    @abstractmethod
    def patch(self, target: Target, current: Json) -> Json:
        """Return the patch for a target, given the object as it is now."""

    def play(self, session: Session) -> None:
        self.patch_all(session.changer)

    def patch_all(self, changer: Changer) -> bool:
        """Return whether any target changed."""
        changed = False
        for target in self.targets:
            changed |= self.patch_one(changer, target)
        return changed

    def patch_one(self, changer: Changer, target: Target) -> bool:
        if (resource := target.address.resource).kind not in self.kinds:
            raise RefusedError(f"{self.action.verb} is not supported for {resource.plural}")
        return changer.patch(target.address, partial(self.patch, target), self.content_type)

    def irreversible(self) -> str:
        return "the volume claims of new replicas stay" if self.acts_on("StatefulSet") else ""

    def check(self, cluster: LiveCluster, store: Store, steps: Sequence[Step[Any]]) -> None:
        """Send the patch as a dry run, to see whether its result could be undone."""
        for target in self.targets if isinstance(self.action, ObjectAction) else ():
            path = target.address.path
            # An object that does not exist yet is created by the game day, and deleted afterwards.
            if (current := cluster.find(path)) is None:
                continue
            try:
                trial = dry_run(cluster, path, self.patch(target, current), self.content_type)
            except ApiError:
                # A step that the API refuses fails in its turn, as it does in the forecast.
                continue
            if any(note.revision for note in undo_notes(cluster, current, trial, "")):
                _check_history(steps, target.address, current)


def _check_history(steps: Sequence[Step[Any]], address: Address, workload: Json) -> None:
    rollouts = sum(s.may_roll_out and address in (t.address for t in s.targets) for s in steps)
    limit = dig(workload, "spec", "revisionHistoryLimit")
    if (_DEFAULT_REVISIONS if limit is None else limit) < rollouts:
        raise NotUndoableError(
            f"{address} would forget the revision to roll back to; "
            f"raise its revisionHistoryLimit to {rollouts}"
        )
