"""What placed pods hold against newcomers: ports, disks, claims and affinity terms."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Final, NamedTuple

from twin.engine.indexes import SelectorIndex
from twin.engine.store import Store
from twin.model.podspec import PodAffinityTerm, Volume
from twin.model.selector import LabelSelector, Requirement
from twin.model.template import Template

# Held once for each volume that may count against a node's attach limit.
ATTACHMENT: Final = "attachment"
# The scope under which a selector is filed if its namespaces are themselves selected.
ANY_NAMESPACE: Final = "*"


class Selector(NamedTuple):
    """A label selector that can be a key."""

    labels: tuple[tuple[str, str], ...]
    expressions: tuple[Requirement, ...] = ()

    @staticmethod
    def of(selector: LabelSelector) -> "Selector":
        return Selector(tuple(selector.match_labels.items()), selector.match_expressions)

    def thaw(self) -> LabelSelector:
        return LabelSelector(dict(self.labels), self.expressions)


class Target(NamedTuple):
    """The pods that a term or a constraint is about."""

    selector: Selector
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None = None

    @staticmethod
    def of(term: PodAffinityTerm, namespace: str) -> "Target | None":
        """A term without a selector is about no pod."""
        if term.label_selector is None:
            return None
        selector = Selector.of(term.label_selector)
        if term.namespace_selector is None:
            return Target(selector, term.namespaces or (namespace,))
        return Target(selector, term.namespaces, Selector.of(term.namespace_selector))

    @property
    def scopes(self) -> Iterable[str]:
        if self.namespace_selector is None:
            return dict.fromkeys(self.namespaces)
        return (ANY_NAMESPACE,)

    def reaches(self, namespace: str, store: Store) -> bool:
        return namespace in self.namespaces or (
            self.namespace_selector is not None
            and self.namespace_selector.thaw().matches(store.namespace_labels(namespace))
        )

    def matches(self, template: Template, store: Store) -> bool:
        return self.selector.thaw().matches(template.labels) and self.reaches(
            template.namespace, store
        )


class Term(NamedTuple):
    """A pod affinity term. Anti-affinity weighs less than nothing; a required term, 1 or -1."""

    target: Target
    topology_key: str
    required: bool
    weight: int


class Port(NamedTuple):
    protocol: str
    number: int
    # None is held by every user of the port, whatever its address.
    address: str | None


class Disk(NamedTuple):
    identity: tuple[str, ...]
    # Every user holds the mark with False, and one that will not share also that with True.
    exclusive: bool


class Claim(NamedTuple):
    key: str


def terms(template: Template) -> Iterator[Term]:
    affinity = template.spec.affinity
    for sign, rules in ((1, affinity.pod_affinity), (-1, affinity.pod_anti_affinity)):
        for term in rules.required:
            if target := Target.of(term, template.namespace):
                yield Term(target, term.topology_key, True, sign)
        for weighted in rules.preferred:
            term = weighted.pod_affinity_term
            if target := Target.of(term, template.namespace):
                yield Term(target, term.topology_key, False, sign * weighted.weight)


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


def constraints(template: Template) -> list[Hashable]:
    held: list[Hashable] = [*terms(template)]
    for protocol, number, address in template.host_ports:
        held += Port(protocol, number, address), Port(protocol, number, None)
    for volume in template.spec.volumes:
        own: list[Hashable] = [*disks(volume)]
        own += [Disk(disk.identity, False) for disk in disks(volume) if disk.exclusive]
        if volume.persistent_volume_claim:
            own.append(Claim(f"{template.namespace}/{volume.persistent_volume_claim.claim_name}"))
        if own or volume.ephemeral:
            held += *own, ATTACHMENT
    return held


class ConstraintIndex:
    """Finds the templates that hold a mark, and the terms that are about a template."""

    def __init__(self, templates: Iterable[Template] = ()) -> None:
        self.held: dict[Template, list[Hashable]] = {}
        self.holders: dict[Hashable, list[Template]] = {}
        self._terms: SelectorIndex[Term] = SelectorIndex()
        self._scopes: set[str] = set()
        for template in templates:
            self.add(template)

    def add(self, template: Template, inherited: "ConstraintIndex | None" = None) -> list[Hashable]:
        """File a template. Terms that `inherited` finds already are left to it."""
        held = self.held[template] = constraints(template)
        for constraint in held:
            holders = self.holders.setdefault(constraint, [])
            known = holders or (inherited and constraint in inherited.holders)
            if isinstance(constraint, Term) and not known:
                for scope in constraint.target.scopes:
                    self._scopes.add(scope)
                    self._terms.add(scope, constraint.target.selector.thaw(), constraint)
            holders.append(template)
        return held

    def terms_about(self, template: Template, store: Store) -> list[Term]:
        namespace, labels = template.namespace, template.labels
        found = self._terms.matching(namespace, labels) if namespace in self._scopes else []
        if ANY_NAMESPACE in self._scopes:
            wide = self._terms.matching(ANY_NAMESPACE, labels)
            found += [term for term in wide if term.target.reaches(namespace, store)]
        return found
