"""Indexes that a run can change without touching the base that it was forked from."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from hashlib import sha256
from typing import Final, Generic, TypeVar

import msgspec

from twin.model.podspec import PodSpec
from twin.model.selector import LabelSelector
from twin.model.template import Template

K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Hashable)

# Stands for all namespaces at once.
ANY_NAMESPACE: Final = "*"


class Index(Generic[K, V]):
    """An ordered set of values for each key. A fork copies a set when it first writes to it."""

    def __init__(self, shared: dict[K, dict[V, None]] | None = None) -> None:
        self._shared = shared or {}
        self._own: dict[K, dict[V, None]] = {}

    def fork(self) -> "Index[K, V]":
        if self._own:
            self._shared, self._own = self._shared | self._own, {}
        return Index(self._shared)

    def __getitem__(self, key: K) -> Collection[V]:
        members = self._own.get(key)
        return self._shared.get(key, ()) if members is None else members

    def add(self, key: K, value: V) -> None:
        members = self._own.get(key)
        if members is None:
            members = self._own[key] = dict(self._shared.get(key, ()))
        members[value] = None

    def remove(self, key: K, value: V) -> None:
        if key not in self._own:
            self._own[key] = dict(self._shared[key])
        del self._own[key][value]

    def keys(self) -> Iterable[K]:
        return (self._shared | self._own).keys()

    def written(self) -> Iterable[K]:
        """Return the keys whose sets were written since the fork."""
        return self._own.keys()


class Templates:
    """Keeps one shared object for each distinct template, and finds templates by their labels."""

    def __init__(self) -> None:
        self._shared: dict[bytes, Template] = {}
        self._own: dict[bytes, Template] = {}
        self._by_label: Index[tuple[str, ...], Template] = Index()

    def fork(self) -> "Templates":
        if self._own:
            self._shared, self._own = self._shared | self._own, {}
        fork = Templates()
        fork._shared, fork._by_label = self._shared, self._by_label.fork()
        return fork

    def __iter__(self) -> Iterator[Template]:
        yield from self._shared.values()
        yield from self._own.values()

    def intern(self, namespace: str, labels: dict[str, str], spec: PodSpec) -> Template:
        key = sha256(msgspec.msgpack.encode((namespace, labels, spec))).digest()
        template = self._shared.get(key) or self._own.get(key)
        if template is None:
            template = self._own[key] = Template(namespace, labels, spec)
            self._index(namespace, template)
            if self._by_label[ANY_NAMESPACE,]:
                self._index(ANY_NAMESPACE, template)
        return template

    def _index(self, namespace: str, template: Template) -> None:
        self._by_label.add((namespace,), template)
        for label in template.labels.items():
            self._by_label.add((namespace, *label), template)

    def in_namespace(self, namespace: str) -> Collection[Template]:
        return self._by_label[namespace,]

    def matching(self, namespace: str, selector: LabelSelector) -> list[Template]:
        """Return the namespace's templates that match, with or without pods."""
        if namespace == ANY_NAMESPACE and not self._by_label[ANY_NAMESPACE,]:
            # Few clusters ask this, so the index is built on the first question.
            for template in self:
                self._index(ANY_NAMESPACE, template)
        by_label = self._by_label
        anchors = _rarest(selector, lambda label: len(by_label[namespace, *label]))
        if anchors is None:
            return [each for each in self.in_namespace(namespace) if selector.matches(each.labels)]
        return [
            template
            for anchor in anchors
            for template in by_label[namespace, *anchor]
            if selector.matches(template.labels)
        ]


class SelectorIndex(Generic[V]):
    """Finds the selectors that match a set of labels."""

    def __init__(self) -> None:
        # By scope, then by label; None is for the selectors that require no label.
        self._scopes: dict[str, dict[tuple[str, str] | None, list[tuple[LabelSelector, V]]]] = {}

    def add(self, scope: str, selector: LabelSelector, value: V) -> None:
        """Index `value` by the rarest label that the selector requires, within `scope`."""
        filed = self._scopes.setdefault(scope, {})
        anchors = _rarest(selector, lambda label: len(filed.get(label, ())))
        for anchor in (None,) if anchors is None else anchors:
            filed.setdefault(anchor, []).append((selector, value))

    def matching(self, scope: str, labels: dict[str, str]) -> list[V]:
        found = []
        if filed := self._scopes.get(scope):
            for anchor in (None, *labels.items()):
                for selector, value in filed.get(anchor, ()):
                    if selector.matches(labels):
                        found.append(value)
        return found


def _rarest(
    selector: LabelSelector, count: Callable[[tuple[str, str]], int]
) -> Collection[tuple[str, str]] | None:
    """Return the rarest labels of which every match has one; None if it requires no label."""
    choices = [{(key, value): None for value in values} for key, values in selector.anchors()]
    if len(choices) < 2:
        return choices[0] if choices else None
    return min(choices, key=lambda labels: sum(map(count, labels)))
