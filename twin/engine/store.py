"""The objects of a cluster. Values are immutable, so a fork shares them with its base."""

from collections.abc import Callable, Collection, Iterable, Iterator
from enum import IntEnum
from typing import Any, Generic, TypeAlias, TypeVar

from twin.derived import DerivedCache
from twin.engine.indexes import Index, SelectorIndex, Templates
from twin.model import policy, storage, workloads
from twin.model.argo import Rollout
from twin.model.meta import Object
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.podspec import PodObject
from twin.model.selector import LabelSelector
from twin.model.snapshot import KINDS
from twin.model.template import Template
from twin.refs import split_ref

T = TypeVar("T", bound=Object)
S = TypeVar("S", policy.Service, policy.PodDisruptionBudget)
V = TypeVar("V")

# A watcher is called after a write, with the old and the new value; None means absent. It may
# take notes and set timers, but must not write, since other watchers have yet to see this write.
Watcher: TypeAlias = Callable[[V | None, V | None], None]


class Writes(IntEnum):
    """The writes to pods that a watcher hears of. Each level includes those before it."""

    # A pod is created or removed, or gets another template.
    TEMPLATES = 0
    ALL_BUT_STATUS = 1
    ALL = 2


class Table(DerivedCache, Generic[T]):
    """The objects of one kind, by key."""

    def __init__(self, rows: dict[str, T]) -> None:
        self._rows = rows
        self.get: Callable[[str], T | None] = rows.get
        self._watchers: list[Watcher[T]] = []
        self._derived: dict[object, Any] = {}
        self._shared = False
        self._by_owner: Index[str, str] | None = None

    def fork(self) -> "Table[T]":
        fork = Table(self._rows)
        fork._derived = self._derived  # Shared until either table is written to.
        self._shared = fork._shared = True
        return fork

    def __getitem__(self, key: str) -> T:
        return self._rows[key]

    def __contains__(self, key: str) -> bool:
        return key in self._rows

    def __iter__(self) -> Iterator[T]:
        return iter(self._rows.values())

    def __len__(self) -> int:
        return len(self._rows)

    def keys(self) -> Collection[str]:
        return self._rows.keys()

    def in_namespace(self, namespace: str) -> list[T]:
        return self.derived(_by_namespace).get(namespace, [])

    def owned_by(self, owner: str) -> list[T]:
        """Return the objects whose controller is `NAMESPACE/Kind/name`."""
        if self._by_owner is None:
            self._by_owner = Index(self.derived(_by_owner))
        return [self._rows[key] for key in self._by_owner[owner]]

    def watch(self, watcher: Watcher[T]) -> None:
        self._watchers.append(watcher)

    def when_used(self, then: Callable[[], None]) -> None:
        """Call `then` now if the table has objects, or else at each write to it."""
        if self._rows:
            then()
        else:
            self.watch(lambda *_: then())

    def put(self, new: T) -> None:
        key = new.key
        old = self._rows.get(key)
        self._writable()[key] = new
        self._changed(old, new)

    def remove(self, key: str) -> None:
        self._changed(self._writable().pop(key), None)

    def _changed(self, old: T | None, new: T | None) -> None:
        if (index := self._by_owner) is not None:
            if old and not (new and _owner_of(new) == _owner_of(old)):
                index.remove(_owner_of(old), old.key)
            if new:
                index.add(_owner_of(new), new.key)
        for watcher in self._watchers:
            watcher(old, new)

    def _writable(self) -> dict[str, T]:
        if self._shared:
            self._rows, self._shared = self._rows.copy(), False
            self.get = self._rows.get
        self._derived = {}
        return self._rows


class _Audiences(dict[str, list[Watcher[Pod]]]):
    """For each kind of controller, the watchers that hear of such a write to its pods."""

    def __init__(self, watchers: dict[Watcher[Pod], tuple[str | None, Writes]], write: Writes):
        self._watchers, self._write = watchers, write

    def __missing__(self, kind: str) -> list[Watcher[Pod]]:
        self[kind] = [
            watcher
            for watcher, (only, writes) in self._watchers.items()
            if only in (None, kind) and writes >= self._write
        ]
        return self[kind]


class Pods:
    """Pods by key, indexed by node, controller and template."""

    def __init__(self, pods: Iterable[Pod] = ()) -> None:
        rows: dict[str, Pod] = {}
        by_node: dict[str, dict[str, None]] = {}
        by_owner: dict[str, dict[str, None]] = {}
        by_template: dict[Template, dict[str, None]] = {}
        for pod in pods:
            key = pod.key
            rows[key] = pod
            by_node.setdefault(pod.node, {})[key] = None
            by_owner.setdefault(pod.owner, {})[key] = None
            by_template.setdefault(pod.template, {})[key] = None
        self.by_node, self.by_owner = Index(by_node), Index(by_owner)
        self.by_template = Index(by_template)
        self._rows = rows
        self.get = rows.get
        self._watchers: dict[Watcher[Pod], tuple[str | None, Writes]] = {}
        self._gather_audiences()

    def fork(self) -> "Pods":
        fork = Pods()
        fork._rows = self._rows.copy()
        fork.get = fork._rows.get
        fork.by_node, fork.by_owner = self.by_node.fork(), self.by_owner.fork()
        fork.by_template = self.by_template.fork()
        return fork

    def __getitem__(self, key: str) -> Pod:
        return self._rows[key]

    def __contains__(self, key: str) -> bool:
        return key in self._rows

    def __iter__(self) -> Iterator[Pod]:
        return iter(self._rows.values())

    def __len__(self) -> int:
        return len(self._rows)

    def on(self, node: str) -> list[Pod]:
        """Return the pods bound to a node; the empty name gives the unbound ones."""
        return [*map(self._rows.__getitem__, self.by_node[node])]

    def owned_by(self, owner: str) -> list[Pod]:
        return [*map(self._rows.__getitem__, self.by_owner[owner])]

    def made_from(self, template: Template) -> list[Pod]:
        return [*map(self._rows.__getitem__, self.by_template[template])]

    def watch(
        self, watcher: Watcher[Pod], owner_kind: str | None = None, writes: Writes = Writes.ALL
    ) -> None:
        """With `owner_kind`, it hears only of the pods of such controllers. Twice is as once."""
        if watcher not in self._watchers:
            self._watchers[watcher] = owner_kind, writes
            self._gather_audiences()

    def _gather_audiences(self) -> None:
        audiences = (_Audiences(self._watchers, write) for write in Writes)
        self._of_templates, self._of_changes, self._of_status = audiences

    def put(self, new: Pod) -> None:
        key = new.key
        old = self._rows.get(key)
        self._rows[key] = new
        audiences = self._of_templates
        if old is None:
            self.by_node.add(new.node, key)
            self.by_owner.add(new.owner, key)
            self.by_template.add(new.template, key)
        else:
            if old.node != new.node:
                self.by_node.remove(old.node, key)
                self.by_node.add(new.node, key)
            assert old.owner == new.owner, "a pod keeps its controller"
            if old.template is new.template:
                audiences = self._of_changes
            else:
                self.by_template.remove(old.template, key)
                self.by_template.add(new.template, key)
        for watcher in audiences[new.owner_kind]:
            watcher(old, new)

    def put_status(self, new: Pod) -> None:
        """Store a pod that differs only in its status, and has not ended."""
        old, self._rows[new.key] = self._rows[new.key], new
        for watcher in self._of_status[new.owner_kind]:
            watcher(old, new)

    def remove(self, key: str) -> None:
        old = self._rows.pop(key)
        self.by_node.remove(old.node, key)
        self.by_owner.remove(old.owner, key)
        self.by_template.remove(old.template, key)
        for watcher in self._of_templates[old.owner_kind]:
            watcher(old, None)


class Store:
    def __init__(self, tables: dict[str, Table[Any]], pods: Pods, templates: Templates) -> None:
        kinds = [kind for kind in KINDS if kind != PodObject.kind()]
        self.tables: dict[str, Table[Any]] = {kind: Table({}) for kind in kinds} | tables
        self.pods = pods
        self.templates = templates
        self.nodes = self.table(Node)
        self.namespaces = self.table(policy.Namespace)
        self.services = self.table(policy.Service)
        self.budgets = self.table(policy.PodDisruptionBudget)
        self.deployments = self.table(workloads.Deployment)
        self.rollouts = self.table(Rollout)
        self.replica_sets = self.table(workloads.ReplicaSet)
        self.stateful_sets = self.table(workloads.StatefulSet)
        self.daemon_sets = self.table(workloads.DaemonSet)
        self.jobs = self.table(workloads.Job)
        self.claims = self.table(storage.PersistentVolumeClaim)
        self.volumes = self.table(storage.PersistentVolume)
        self.storage_classes = self.table(storage.StorageClass)

    def fork(self) -> "Store":
        tables = {kind: table.fork() for kind, table in self.tables.items()}
        return Store(tables, self.pods.fork(), self.templates.fork())

    def table(self, cls: type[T]) -> Table[T]:
        return self.tables[cls.kind()]

    def find(self, ref: str) -> Object | None:
        """Return the object, other than a pod, that `NAMESPACE/Kind/name` names."""
        namespace, kind, name = split_ref(ref)
        table = self.tables.get(kind)
        if table is None:
            return None
        return table.get(f"{namespace}/{name}" if KINDS[kind].namespaced else name)

    def selected(self, namespace: str, selector: LabelSelector | None) -> list[Pod]:
        if selector is None:
            return []
        templates = self.templates.matching(namespace, selector)
        return [pod for template in templates for pod in self.pods.made_from(template)]

    def services_of(self, template: Template) -> list[policy.Service]:
        keys = self.services.derived(_by_selector).matching(template.namespace, template.labels)
        return [self.services[key] for key in keys]

    def budgets_of(self, template: Template) -> list[policy.PodDisruptionBudget]:
        keys = self.budgets.derived(_by_selector).matching(template.namespace, template.labels)
        return [self.budgets[key] for key in keys]

    def namespace_labels(self, name: str) -> dict[str, str]:
        namespace = self.namespaces.get(name)
        labels = namespace.metadata.labels if namespace else {}
        return labels | {"kubernetes.io/metadata.name": name}


def _by_namespace(table: Table[T]) -> dict[str, list[T]]:
    found: dict[str, list[T]] = {}
    for item in table:
        found.setdefault(item.namespace, []).append(item)
    return found


def _owner_of(item: Object) -> str:
    owner = item.metadata.controller
    return f"{item.namespace}/{owner.kind}/{owner.name}" if owner else ""


def _by_owner(table: Table[T]) -> dict[str, dict[str, None]]:
    found: dict[str, dict[str, None]] = {}
    for item in table:
        found.setdefault(_owner_of(item), {})[item.key] = None
    return found


def _by_selector(table: Table[S]) -> SelectorIndex[str]:
    index: SelectorIndex[str] = SelectorIndex()
    for item in table:
        if (selector := item.selector) is not None:
            index.add(item.namespace, selector, item.key)
    return index
