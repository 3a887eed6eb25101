"""Tells an object that the cluster lacks from one that the snapshot merely left out."""

from collections.abc import Iterator
from typing import Final, NamedTuple

from twin.engine.store import Store
from twin.model.configuration import ConfigMap, Secret, ServiceAccount
from twin.model.meta import Object
from twin.model.references import references
from twin.refs import namespace_of
from twin.start.base import Base

# The control plane keeps an object of this name in every namespace.
_IN_EVERY_NAMESPACE: Final[dict[type[Object], str]] = {
    ConfigMap: "kube-root-ca.crt",
    ServiceAccount: "default",
}
# Our own: a dump is an extract if it lacks this many objects of a kind that Ready pods name, and
# those are over half of all that they name.
_MANY_MISSING: Final = 3


class _Coverage(NamedTuple):
    everywhere: bool = False
    namespaces: frozenset[str] = frozenset()


def is_absent(
    base: Base, store: Store, cls: type[Object], namespace: str, name: str
) -> bool | None:
    """Whether the ConfigMap, Secret or ServiceAccount does not exist; None if that is unknown."""
    key = f"{namespace}/{name}"
    if key in store.table(cls):
        return False
    if name == _IN_EVERY_NAMESPACE.get(cls):
        return False
    if key in base.store.table(cls):
        return True
    coverage = base.derived(_coverage)[cls]
    covered = coverage.everywhere or namespace in coverage.namespaces
    return True if covered or _is_new(base, store, namespace) else None


def _is_new(base: Base, store: Store, namespace: str) -> bool:
    """Whether a step made the namespace. A dump that lists them all has `default`."""
    known = base.store.namespaces
    made = namespace in store.namespaces and namespace not in known
    return made and "default" in known and not base.store.templates.in_namespace(namespace)


def _coverage(base: Base) -> dict[type[Object], _Coverage]:
    return {cls: _coverage_of(base, cls) for cls in (ConfigMap, Secret, ServiceAccount)}


def _coverage_of(base: Base, cls: type[Object]) -> _Coverage:
    table = base.store.table(cls)
    stored = [item for item in table if item.was_stored]
    if marked := {item.namespace for item in stored if item.name == _IN_EVERY_NAMESPACE.get(cls)}:
        return _Coverage(namespaces=frozenset(marked))
    if not (stored or cls.kind() in base.snapshot.collected):
        return _Coverage()
    named = set(_named_by_ready_pods(base.store, cls))
    namespaces = frozenset(item.namespace for item in stored)
    if alone := len(namespaces) == 1 and cls.kind() not in base.snapshot.collected:
        # It was probably taken with `-n`, and says nothing of other namespaces.
        named = {key for key in named if namespace_of(key) in namespaces}
    missing = sum(key not in table for key in named)
    if missing >= _MANY_MISSING and 2 * missing > len(named):
        return _Coverage()
    return _Coverage(not alone, namespaces)


def _named_by_ready_pods(store: Store, cls: type[Object]) -> Iterator[str]:
    for template in store.templates:
        if any(pod.ready for pod in store.pods.made_from(template)):
            for kind, name in references(template.spec):
                if kind is cls and name != _IN_EVERY_NAMESPACE.get(cls):
                    yield f"{template.namespace}/{name}"
