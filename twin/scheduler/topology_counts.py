"""Counts groups of pods by node and by topology domain, and keeps the counts up to date.

No upstream file: kube-scheduler counts the matching pods again in every scheduling cycle.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Final

import msgspec
import numpy as np

from twin.engine.indexes import ANY_NAMESPACE
from twin.engine.store import Store
from twin.model.pod import Pod
from twin.model.template import Template
from twin.scheduler.arrays import Ints, Mask, Rows
from twin.scheduler.nodes import Domains, NodeTable
from twin.scheduler.pod_info import AffinityTerm, PodInfoIndex, PodSelector, PodSelectorIndex

# An array of counts by domain can be as long as the node table, so only the newest are kept.
_MAX_ARRAYS: Final = 256
# A group on no more nodes than this is counted afresh each time, which costs less than keeping it.
_FEW_ROWS: Final = 16
_Selectors = tuple[PodSelector, ...]


class Group:
    """The placed pods that a selector matches, or that use one port, disk, claim or term.

    With two of them on row 0 in zone a, and one on row 5 in zone b, `rows` is {0: 2, 5: 1}.
    `by_domain[zones]` is then [0, 2, 1], indexed by the numbers that `Domains` gives to the zones.
    """

    __slots__ = ("by_domain", "counts_terminating", "rows")

    def __init__(self, counts_terminating: bool = True) -> None:
        self.counts_terminating = counts_terminating
        self.rows: dict[int, int] = {}
        self.by_domain: dict[Domains, Ints] = {}

    def count(self, row: int, sign: int) -> None:
        if total := self.rows.get(row, 0) + sign:
            self.rows[row] = total
        else:
            del self.rows[row]
        for domains, counts in self.by_domain.items():
            # An array from before the node was added is too short, and is never read again.
            if row < len(domains.id_list) and (domain := domains.id_list[row]):
                counts[domain] = counts.item(domain) + sign


class TopologyCounts:
    def __init__(
        self, store: Store, initial: PodInfoIndex, locate: Callable[[Pod], int | None]
    ) -> None:
        self._store = store
        self._locate = locate
        # All runs share the index of time zero, so later templates go into a second one.
        self._initial, self._added = initial, PodInfoIndex()
        self._node_rules: dict[Template, bytes] = {}
        # A zero for each node, which `per_row` borrows.
        self._blank: Ints = np.zeros(0, np.int64)
        self.empty = Group()
        self.reset()

    def reset(self) -> None:
        """Drop every count, as when a namespace's labels change what selectors mean."""
        self._selected: dict[tuple[_Selectors, bool], Group] = {}
        self._using: dict[Hashable, Group] = {}
        self._selectors: PodSelectorIndex[tuple[_Selectors, Group]] = PodSelectorIndex()
        self._groups_of: dict[Template, list[Group]] = {}
        self._arrays: deque[tuple[Group, Domains]] = deque()
        # Plugins keep here the groups that they found for a template. It is emptied when a new
        # affinity term appears, and by its owner when a Service or a controller changes.
        self.by_template: dict[Hashable, Any] = {}

    def selected(self, *selectors: PodSelector, terminating: bool = True) -> Group:
        """Return the group of the pods that match every selector."""
        group = self._selected.get((selectors, terminating))
        if group is None:
            group = self._selected[selectors, terminating] = Group(terminating)
            first, unchecked, store = selectors[0], selectors[1:], self._store
            self._selectors.add(first, (unchecked, group))
            selector = first.selector.thaw()
            namespaces: Iterable[str] = dict.fromkeys(first.namespaces)
            if first.namespace_selector is not None:
                namespaces, unchecked = [ANY_NAMESPACE], selectors
            templates = [t for n in namespaces for t in store.templates.matching(n, selector)]
            if unchecked:
                templates = [t for t in templates if all(s.matches(t, store) for s in unchecked)]
            self._count_existing(group, templates)
        return group

    def using(self, item: Hashable) -> Group:
        """Return the group of the pods that use `item`. A pod that uses it twice counts twice."""
        group = self._using.get(item)
        if group is None:
            group = self._using[item] = Group()
            for index in (self._initial, self._added):
                self._count_existing(group, index.users.get(item, ()))
        return group

    def uses_of(self, template: Template) -> list[Hashable]:
        used = self._initial.uses.get(template)
        if used is None:
            used = self._added.uses.get(template)
        if used is None:
            known = self._added.term_count
            used = self._added.add(template, self._initial)
            if self._added.term_count > known:
                self.by_template.clear()
        return used

    def node_rules(self, template: Template) -> bytes:
        """Return a key that is equal for templates that tolerate and require the same of nodes."""
        rules = self._node_rules.get(template)
        if rules is None:
            spec = template.spec
            parts = spec.tolerations, spec.node_selector, spec.affinity.node_affinity.required
            rules = self._node_rules[template] = msgspec.msgpack.encode(parts)
        return rules

    def terms_of(self, template: Template) -> list[AffinityTerm]:
        used = self.uses_of(template)
        return [item for item in used if isinstance(item, AffinityTerm)] if used else []

    def terms_matching(self, template: Template) -> list[AffinityTerm]:
        """Return the affinity terms of other pods that match this template."""
        initial, added = self._initial.terms, self._added.terms
        return initial.matching(template, self._store) + added.matching(template, self._store)

    def per_domain(self, group: Group, domains: Domains) -> Ints:
        """Return how many of the group's pods each domain has. The caller must not change it."""
        counts = group.by_domain.get(domains)
        if counts is None:
            counts = np.zeros(domains.size, np.int64)
            ids, cells = domains.id_list, counts.data
            for row, count in group.rows.items():
                cells[ids[row]] += count
            cells[0] = 0
            if len(group.rows) > _FEW_ROWS:
                group.by_domain[domains] = counts
                self._arrays.append((group, domains))
                if len(self._arrays) > _MAX_ARRAYS:
                    oldest, key = self._arrays.popleft()
                    del oldest.by_domain[key]
        return counts

    def near(self, group: Group, domains: Domains) -> Mask:
        """Return the nodes that share a domain with a pod of the group."""
        if len(group.rows) > _FEW_ROWS:
            return domains.by_node(self.per_domain(group, domains) > 0)
        occupied, ids = np.zeros(domains.size, np.bool_), domains.id_list
        for row in group.rows:
            occupied[ids[row]] = True
        occupied[0] = False
        return domains.by_node(occupied)

    def per_row(self, group: Group, nodes: NodeTable, rows: Rows, times: int = 1) -> Ints:
        """Return how many of the group's pods each of the rows has, multiplied by `times`."""
        if len(group.rows) > _FEW_ROWS:
            return self.per_domain(group, nodes.each_alone())[1:].take(rows) * times
        if len(self._blank) < nodes.size:
            self._blank = nodes.zeros()
        cells = self._blank.data
        for row, count in group.rows.items():
            cells[row] = count * times
        counts = self._blank.take(rows)
        for row in group.rows:
            cells[row] = 0
        return counts

    def groups_of(self, template: Template) -> list[Group]:
        groups = self._groups_of.get(template)
        if groups is None:
            groups = [self._using[item] for item in self.uses_of(template) if item in self._using]
            for unchecked, group in self._selectors.matching(template, self._store):
                if not unchecked or all(s.matches(template, self._store) for s in unchecked):
                    groups.append(group)
            self._groups_of[template] = groups
        return groups

    def count(self, pod: Pod, row: int, sign: int) -> None:
        for group in self.groups_of(pod.template):
            if pod.deleted_ms is None or group.counts_terminating:
                group.count(row, sign)

    def start_terminating(self, pod: Pod, row: int) -> None:
        for group in self.groups_of(pod.template):
            if not group.counts_terminating:
                group.count(row, -1)

    def _count_existing(self, group: Group, templates: Iterable[Template]) -> None:
        rows, locate = group.rows, self._locate
        for template in templates:
            if template in self._groups_of:
                self._groups_of[template].append(group)
            for pod in self._store.pods.made_from(template):
                row = locate(pod)
                if row is not None and (pod.deleted_ms is None or group.counts_terminating):
                    rows[row] = rows.get(row, 0) + 1
