"""A cluster at time zero, loaded and indexed once for any number of runs."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any, Final, NamedTuple

from twin.derived import DerivedCache
from twin.engine.config import SNAPSHOT_LAG_MS
from twin.engine.draws import Draws
from twin.engine.features import Gate
from twin.engine.indexes import Templates
from twin.engine.spans import SECOND_MS, Span
from twin.engine.store import Pods, Store, Table
from twin.engine.versions import MODELLED, effective_settings, is_enabled, release_of
from twin.model.ownership import Ownership
from twin.model.pod import TERMINAL, Pod
from twin.model.podspec import PodObject
from twin.model.snapshot import Snapshot
from twin.model.workloads import Job, ReplicaSet
from twin.run import Initial
from twin.start.argo_rollouts import complete_rollouts
from twin.start.initial_state import describe
from twin.start.missing_owners import rebuild_owners
from twin.start.silent_nodes import silent_nodes
from twin.start.snapshot_pods import snapshot_pods
from twin.start.time_zero import Offsets, leeway_ms, time_zero_of

# Our own: runs share this many time zeros, since each one is indexed afresh.
_TIME_ZEROS: Final = 5
# Our own: a smaller leeway is lost in timestamps of whole seconds. Large clusters have no more.
_LEAST_LEEWAY_MS: Final = SECOND_MS


class Provenance(NamedTuple):
    """What the real snapshot showed. A snapshot that a run exports keeps this unchanged."""

    seen_kinds: frozenset[str]
    # The workloads whose controller was missing, and was rebuilt from its pods.
    rebuilt: frozenset[str]
    # The real pods of each workload in which the twin has since replaced some.
    originals: Mapping[str, list[Pod]]


class Base(DerivedCache):
    """Each run works on a fork of `store`, so the base itself never changes."""

    def __init__(
        self,
        snapshot: Snapshot,
        owners: Mapping[str, str] | None = None,
        provenance: Provenance | None = None,
        late_ms: int = 0,
    ) -> None:
        """A snapshot that a run exported comes with the `provenance` of that run's base.

        `late_ms` puts time zero so long after the earliest that the snapshot allows.
        """
        self.snapshot = snapshot
        self.owners = dict(owners or {})
        self.release = release_of(snapshot) or (*MODELLED, 0)
        self.version = self.release[:2]
        earliest = time_zero_of(snapshot)
        self.time_zero = earliest + timedelta(milliseconds=late_ms)
        self.late_ms, self._leeway_ms = late_ms, leeway_ms(snapshot, earliest)
        # What was due no longer than this before time zero may be missing from the snapshot.
        self.lag_ms = SNAPSHOT_LAG_MS + late_ms
        self.offsets = Offsets(self.time_zero)
        self.ownership = Ownership(self.owners)
        for controller in (*snapshot.of(ReplicaSet), *snapshot.of(Job)):
            self.ownership.learn(controller.ref, controller.metadata)

        objects = snapshot.of(PodObject)
        # A pod without a phase was given as a manifest, and has yet to be created.
        self.pod_manifests = [pod for pod in objects if not pod.status.phase]
        existing = [pod for pod in objects if pod.status.phase] if self.pod_manifests else objects
        settings = effective_settings(self.version, snapshot.flags, {})
        # The last heartbeat of each node that had stopped sending them. These count as powered off.
        self.silent_since_ms = silent_nodes(snapshot, self.offsets, settings)
        dead = frozenset(self.silent_since_ms)
        templates = Templates()
        pods = Pods(snapshot_pods(existing, templates, self.ownership, self.offsets, dead))
        tables: dict[str, Table[Any]] = {
            kind: Table({item.key: item for item in items})
            for kind, items in snapshot.objects.items()
            if kind != PodObject.kind()
        }
        self.store = Store(tables, pods, templates)
        present = {kind for kind, items in snapshot.objects.items() if items}
        rebuilt = rebuild_owners(self.store)
        rebuilt |= complete_rollouts(self.store, snapshot.custom_resources)
        own = Provenance(snapshot.collected | present, rebuilt, {})
        self.provenance = provenance or own
        self._derived: dict[object, Any] = {}

    def __reduce__(self) -> tuple[object, ...]:
        # Indexing is quicker than unpickling the indexes.
        return Base, (self.snapshot, self.owners, self.provenance, self.late_ms)

    def for_run(self, owners: Mapping[str, str], seed: int) -> "Base":
        """Return the base with these owners, and with the time zero that the seed draws."""
        late_ms = self.late_ms
        if self._leeway_ms >= _LEAST_LEEWAY_MS:
            part = Draws(seed, "time-zero").span_ms(Span(0, _TIME_ZEROS - 1), "part")
            late_ms = self._leeway_ms * (2 * part + 1) // (2 * _TIME_ZEROS)
        if (owners, late_ms) == (self.owners, self.late_ms):
            return self
        variants, key = self.derived(_variants), (late_ms, *sorted(owners.items()))
        if key not in variants:
            variants[key] = Base(self.snapshot, owners, self.provenance, late_ms)
        return variants[key]

    @cached_property
    def initial(self) -> Initial:
        return describe(self.store, self.ownership)

    def pods_of(self, workload: str) -> list[Pod]:
        """Return the workload's pods at time zero, except those that had Succeeded or Failed."""
        return list(self._by_workload.get(workload, ()))

    @cached_property
    def _by_workload(self) -> dict[str, list[Pod]]:
        found = defaultdict(list)
        for pod in self.store.pods:
            if pod.phase not in TERMINAL:
                found[pod.workload].append(pod)
        return found

    def observed_pods(self, workload: str) -> list[Pod]:
        """Return the real pods whose timestamps tell how long the workload's containers take."""
        return self.provenance.originals.get(workload) or self.pods_of(workload)

    def enabled(self, gate: Gate) -> bool:
        return is_enabled(gate, self.release, self.snapshot.flags)

    def saw(self, kind: str) -> bool:
        """Whether the snapshot can be trusted to hold every object of this kind."""
        return kind in self.provenance.seen_kinds


def _variants(base: Base) -> dict[tuple[object, ...], Base]:
    return {}
