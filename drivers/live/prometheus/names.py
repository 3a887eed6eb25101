"""Finds the workloads and Services that the names in series stand for."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Final, NamedTuple

from twin.model.names import is_dns_label, is_dns_subdomain
from twin.refs import BATCH_KINDS, key_of, kind_of, namespace_of, split_ref
from twin.start.base import Base
from twin.words import listed, plain

# Tracing libraries commonly take a service's name from one of these labels.
_APP_LABELS: Final = ("app.kubernetes.io/name", "app")
_INVALID: Final = "Skipped, since no workload or Service can have such a name"
_UNMATCHED: Final = "Skipped, since nothing in the snapshot matches"
_AMBIGUOUS: Final = "Skipped, since several objects match; --namespace chooses among namespaces"
_NO_KIND: Final = "Taken to be Deployments; --snapshot would tell"
_NO_SERVICE: Final = "Taken to have a Service of the same name; --snapshot would tell"
_NO_NAMESPACE: Final = "Taken to be in the namespace {}; --snapshot or --namespace would tell"


class Name(NamedTuple):
    """A name as a series gives it. Its namespace and kind may be unknown, and so empty."""

    namespace: str
    name: str
    kind: str = ""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}".removeprefix("/")


class Names:
    """With a snapshot, only its objects match. Without one, a name that is new is believed."""

    def __init__(self, base: Base | None, owners: Iterable[Name], namespace: str) -> None:
        """`owners` are the workloads that are known, with their kinds, without a snapshot."""
        self._base, self._namespace = base, namespace
        self._noted: defaultdict[str, set[str]] = defaultdict(set)
        # Workloads and Services by their bare names, and workloads by the other names they go by.
        self._workloads: defaultdict[str, set[str]] = defaultdict(set)
        self._services: defaultdict[str, set[str]] = defaultdict(set)
        self._aliases: defaultdict[str, set[str]] = defaultdict(set)
        # The workloads behind each Service, and the Services before each workload.
        self._behind: defaultdict[str, set[str]] = defaultdict(set)
        self._before: defaultdict[str, set[str]] = defaultdict(set)
        if base:
            self._index(base)
        else:
            for owner in owners:
                self.workload(owner)

    def _index(self, base: Base) -> None:
        for service in base.store.services:
            self._services[service.name].add(service.key)
        for ref, workload in base.initial.workloads.items():
            self._workloads[split_ref(ref)[2]].add(ref)
            services = {name for pod in workload.pods for name in pod.services}
            apps = {each[key] for each in workload.labels for key in _APP_LABELS if key in each}
            for alias in {split_ref(ref)[2], *services, *apps}:
                self._aliases[_squashed(alias)].add(ref)
            for key in (f"{namespace_of(ref)}/{name}" for name in services):
                self._behind[key].add(ref)
                self._before[ref].add(key)

    @property
    def notes(self) -> list[str]:
        return [f"{text}: {listed(sorted(names), 20)}" for text, names in self._noted.items()]

    def workload(self, name: Name, near: str = "") -> str | None:
        """Return `NAMESPACE/Kind/name`. `near` is the likeliest namespace for a name with none."""
        found = self._matching(name)
        if self._base or (found and not name.kind):
            return self._one(
                name,
                found,
                lambda ref: namespace_of(ref) == (near or self._namespace),
                lambda ref: kind_of(ref) == name.kind,
                lambda ref: kind_of(ref) not in BATCH_KINDS,
            )
        if not (namespace := self._believed(name, near, is_dns_subdomain)):
            return None
        if not name.kind:
            self._note(_NO_KIND, name)
        self._workloads[name.name].add(
            ref := f"{namespace}/{name.kind or 'Deployment'}/{name.name}"
        )
        return ref

    def service(self, name: Name, near: str) -> str | None:
        """Return `NAMESPACE/name`."""
        found = _within(self._services, name)
        if not (self._base or found):
            found = set(map(key_of, self._matching(name)))
            if not found and (namespace := self._believed(name, near, is_dns_label)):
                found = {f"{namespace}/{name.name}"}
            if not found:
                return None
            self._services[name.name] |= found
        return self._one(name, found, lambda key: namespace_of(key) == near)

    def service_before(self, workload: Name, near: str) -> str | None:
        """Return the Service that a call to this workload most likely went through."""
        if _within(self._services, workload):
            return self.service(workload, near)
        if self._base is None:
            if key := self.service(workload, near):
                self._note(_NO_SERVICE, workload)
            return key
        if (ref := self.workload(workload, near)) is None:
            return None
        # The Service with the fewest other workloads is the first to fail with this one.
        keys = sorted(self._before[ref], key=lambda key: (len(self._behind[key]), key))
        return self._one(workload, set(keys[:1]))

    def receiver(self, service: Name | None, workload: Name | None) -> str | None:
        """Return the known workload that got a request, if it can be only one."""
        found: set[str] = set()
        if service and self._base and not workload:
            found = self._behind[str(service)]
        elif name := workload or service:
            found = self._matching(name)
        return min(found) if len(found) == 1 else None

    def _matching(self, name: Name) -> set[str]:
        # A name that comes with its kind is a workload's own.
        if (found := _within(self._workloads, name)) or name.kind:
            return found
        return _within(self._aliases, name._replace(name=_squashed(name.name)))

    def _one(self, name: Name, found: set[str], *preferences: Callable[[str], bool]) -> str | None:
        for preferred in preferences:
            found = set(filter(preferred, found)) or found
        if len(found) == 1:
            return min(found)
        self._note(_AMBIGUOUS if found else _UNMATCHED, name)
        return None

    def _believed(self, name: Name, near: str, is_valid: Callable[[str], bool]) -> str | None:
        """Return the namespace of a name that nothing confirms, if the name is valid."""
        namespace = name.namespace or near or self._namespace
        if not (is_dns_label(namespace) and is_valid(name.name)):
            self._note(_INVALID, name)
            return None
        if not name.namespace:
            self._note(_NO_NAMESPACE.format(namespace), name)
        return namespace

    def _note(self, text: str, name: Name) -> None:
        self._noted[text].add(plain(str(name)[:100]))


def _within(index: dict[str, set[str]], name: Name) -> set[str]:
    return {each for each in index.get(name.name, ()) if name.namespace in ("", namespace_of(each))}


def _squashed(name: str) -> str:
    """A trace may say `CartService` for `cart-service`."""
    return re.sub(r"[-_ ]", "", name.lower())
