"""What a pod uses that bears on other pods: host ports, disks, claims and affinity terms.

Upstream: pkg/scheduler/framework/types.go, k8s.io/kube-scheduler/framework/types.go.
"""

from collections.abc import Hashable, Iterable, Iterator
from typing import Final, Generic, NamedTuple, TypeVar

from twin.engine.indexes import ANY_NAMESPACE, SelectorIndex
from twin.engine.store import Store
from twin.model.podspec import PodAffinityTerm, Volume
from twin.model.selector import LabelSelector, Requirement
from twin.model.template import Template

V = TypeVar("V", bound=Hashable)

# A pod uses this once for each volume that may count against a node's attach limit.
ATTACHMENT: Final = "attachment"


class FrozenSelector(NamedTuple):
    """A hashable form of a LabelSelector."""

    labels: tuple[tuple[str, str], ...]
    expressions: tuple[Requirement, ...]

    @staticmethod
    def of(selector: LabelSelector) -> "FrozenSelector":
        return FrozenSelector(tuple(selector.match_labels.items()), selector.match_expressions)

    def thaw(self) -> LabelSelector:
        return LabelSelector(dict(self.labels), self.expressions)


class PodSelector(NamedTuple):
    """Selects pods by labels and namespace, for an affinity term or a spread constraint."""

    selector: FrozenSelector
    namespaces: tuple[str, ...]
    namespace_selector: FrozenSelector | None = None

    @staticmethod
    def of(term: PodAffinityTerm, namespace: str) -> "PodSelector | None":
        """A term without a label selector matches no pod. Upstream: newAffinityTerm."""
        if term.label_selector is None:
            return None
        selector = FrozenSelector.of(term.label_selector)
        if term.namespace_selector is None:
            return PodSelector(selector, term.namespaces or (namespace,))
        return PodSelector(selector, term.namespaces, FrozenSelector.of(term.namespace_selector))

    def includes(self, namespace: str, store: Store) -> bool:
        return namespace in self.namespaces or (
            self.namespace_selector is not None
            and self.namespace_selector.thaw().matches(store.namespace_labels(namespace))
        )

    def matches(self, template: Template, store: Store) -> bool:
        """Upstream: AffinityTerm.Matches."""
        labels_match = self.selector.thaw().matches(template.labels)
        return labels_match and self.includes(template.namespace, store)


class AffinityTerm(NamedTuple):
    """The weight is negative for anti-affinity. A required term weighs 1 or -1."""

    pods: PodSelector
    topology_key: str
    required: bool
    weight: int


class HostPort(NamedTuple):
    protocol: str
    number: int
    # A pod is also indexed with None here, which finds the users of the port on any address.
    address: str | None


class Disk(NamedTuple):
    identity: tuple[str, ...]
    # A pod that cannot share the disk is indexed under both values, so False finds every user.
    exclusive: bool


class Claim(NamedTuple):
    key: str


def _terms(template: Template) -> Iterator[AffinityTerm]:
    """Upstream: PodInfo.Update."""
    affinity = template.spec.affinity
    for sign, rules in ((1, affinity.pod_affinity), (-1, affinity.pod_anti_affinity)):
        for term in rules.required:
            if pods := PodSelector.of(term, template.namespace):
                yield AffinityTerm(pods, term.topology_key, True, sign)
        for weighted in rules.preferred:
            term = weighted.pod_affinity_term
            if pods := PodSelector.of(term, template.namespace):
                yield AffinityTerm(pods, term.topology_key, False, sign * weighted.weight)


def disks(volume: Volume) -> Iterator[Disk]:
    if disk := volume.gce_persistent_disk:
        yield Disk(("gce", disk.pd_name), not disk.read_only)
    if disk := volume.aws_elastic_block_store:
        yield Disk(("aws", disk.volume_id), True)
    if disk := volume.iscsi:
        yield Disk(("iscsi", disk.iqn), not disk.read_only)
    if disk := volume.rbd:
        for monitor in disk.monitors:
            yield Disk(("rbd", monitor, disk.pool or "rbd", disk.image), not disk.read_only)


def _uses(template: Template) -> list[Hashable]:
    """Upstream: NodeInfo.update."""
    used: list[Hashable] = [*_terms(template)]
    for protocol, number, address in template.host_ports:
        used += HostPort(protocol, number, address), HostPort(protocol, number, None)
    for volume in template.spec.volumes:
        own: list[Hashable] = [*disks(volume)]
        own += [Disk(disk.identity, False) for disk in disks(volume) if disk.exclusive]
        if volume.persistent_volume_claim:
            own.append(Claim(f"{template.namespace}/{volume.persistent_volume_claim.claim_name}"))
        if own or volume.ephemeral:
            used += *own, ATTACHMENT
    return used


class PodSelectorIndex(Generic[V]):
    """Stores values under pod selectors, and finds those whose selector matches a template."""

    def __init__(self) -> None:
        self._by_namespace: SelectorIndex[V] = SelectorIndex()
        # Those that select namespaces by their labels.
        self._anywhere: SelectorIndex[tuple[PodSelector, V]] = SelectorIndex()

    def add(self, pods: PodSelector, value: V) -> None:
        if pods.namespace_selector is not None:
            self._anywhere.add(ANY_NAMESPACE, pods.selector.thaw(), (pods, value))
            return
        for namespace in dict.fromkeys(pods.namespaces):
            self._by_namespace.add(namespace, pods.selector.thaw(), value)

    def matching(self, template: Template, store: Store) -> list[V]:
        namespace, labels = template.namespace, template.labels
        found = self._by_namespace.matching(namespace, labels)
        for pods, value in self._anywhere.matching(ANY_NAMESPACE, labels):
            if pods.includes(namespace, store):
                found.append(value)
        return found


class PodInfoIndex:
    """What each template uses, and the reverse: `users[Claim("shop/data")]` lists templates."""

    def __init__(self, templates: Iterable[Template] = ()) -> None:
        self.uses: dict[Template, list[Hashable]] = {}
        self.users: dict[Hashable, list[Template]] = {}
        self.terms: PodSelectorIndex[AffinityTerm] = PodSelectorIndex()
        self.term_count = 0
        for template in templates:
            self.add(template)

    def add(self, template: Template, parent: "PodInfoIndex | None" = None) -> list[Hashable]:
        """Index a template. A term that `parent` has is left out of `terms`, to be found once."""
        used = self.uses[template] = _uses(template)
        for item in used:
            users = self.users.setdefault(item, [])
            known = users or (parent and item in parent.users)
            if isinstance(item, AffinityTerm) and not known:
                self.terms.add(item.pods, item)
                self.term_count += 1
            users.append(template)
        return used
