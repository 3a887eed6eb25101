"""Where the pods of each group of interest are, counted once and then kept up to date."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Final

import numpy as np

from twin.engine.indexes import SelectorIndex
from twin.engine.store import Store
from twin.model.pod import Pod
from twin.model.template import Template
from twin.scheduler.arrays import Ints
from twin.scheduler.nodes import Domains
from twin.scheduler.pod_constraints import ANY_NAMESPACE, ConstraintIndex, Target, Term

# A tally can be as long as the node table, so only the newest are kept.
_TALLIES: Final = 256


class Group:
    """The placed pods that a selector matches, or that hold a mark."""

    __slots__ = ("counts_terminating", "rows", "tallies")

    def __init__(self, counts_terminating: bool = True) -> None:
        self.counts_terminating = counts_terminating
        self.rows: dict[int, int] = {}
        self.tallies: dict[Domains, Ints] = {}

    def count(self, row: int, sign: int) -> None:
        if total := self.rows.get(row, 0) + sign:
            self.rows[row] = total
        else:
            del self.rows[row]
        for domains, tally in self.tallies.items():
            # Tallies made before a node arrived are never read again.
            if row < len(domains.ids) and (domain := domains.ids[row]):
                tally[domain] += sign


class TopologyCounts:
    def __init__(
        self, store: Store, found: ConstraintIndex, locate: Callable[[Pod], int | None]
    ) -> None:
        self._store = store
        self._locate = locate
        self._initial_constraints, self._new_constraints = found, ConstraintIndex()
        self.nobody = Group()
        self.forget()

    def forget(self) -> None:
        """Drop every count, as when a namespace's labels change what selectors mean."""
        self._selected: dict[tuple[tuple[Target, ...], bool], Group] = {}
        self._marked: dict[Hashable, Group] = {}
        self._selectors: SelectorIndex[tuple[tuple[Target, ...], Group]] = SelectorIndex()
        self._scopes: set[str] = set()
        self._groups_of: dict[Template, list[Group]] = {}
        self._tallies: deque[tuple[Group, Domains]] = deque()
        self._last_question: object = None
        self._last_answer: list[Term] = []

    def selected(self, *targets: Target, terminating: bool = True) -> Group:
        """Return the group of the pods that match every target."""
        group = self._selected.get((targets, terminating))
        if group is None:
            group = self._selected[targets, terminating] = Group(terminating)
            first, store = targets[0], self._store
            selector = first.selector.thaw()
            for scope in first.scopes:
                self._scopes.add(scope)
                self._selectors.add(scope, selector, (targets, group))
            templates: Iterable[Template] = store.templates
            unchecked = targets
            if first.namespace_selector is None:
                templates = [t for s in first.scopes for t in store.templates.matching(s, selector)]
                unchecked = targets[1:]
            if unchecked:
                templates = [t for t in templates if all(x.matches(t, store) for x in unchecked)]
            self._enrol(group, templates)
        return group

    def holding(self, constraint: Hashable) -> Group:
        """Return the group of the pods that hold a mark, each as often as it holds it."""
        group = self._marked.get(constraint)
        if group is None:
            group = self._marked[constraint] = Group()
            self._enrol(group, self._initial_constraints.holders.get(constraint, ()))
            self._enrol(group, self._new_constraints.holders.get(constraint, ()))
        return group

    def constraints_of(self, template: Template) -> list[Hashable]:
        held = self._initial_constraints.held.get(template)
        if held is None:
            held = self._new_constraints.held.get(template)
        return (
            self._new_constraints.add(template, self._initial_constraints) if held is None else held
        )

    def terms_of(self, template: Template) -> list[Term]:
        held = self.constraints_of(template)
        return [constraint for constraint in held if isinstance(constraint, Term)] if held else []

    def terms_about(self, template: Template) -> list[Term]:
        """Return the affinity terms of other pods that match this template."""
        question = template, len(self._new_constraints.holders)
        if question != self._last_question:
            found = self._initial_constraints.terms_about(template, self._store)
            self._last_answer = found + self._new_constraints.terms_about(template, self._store)
            self._last_question = question
        return self._last_answer

    def tally(self, group: Group, domains: Domains) -> Ints:
        """Return the group's pods in each domain; entry 0 stays 0. Only read it."""
        tally = group.tallies.get(domains)
        if tally is None:
            tally = group.tallies[domains] = np.zeros(domains.size, np.int64)
            ids = domains.ids
            for row, count in group.rows.items():
                tally[ids[row]] += count
            tally[0] = 0
            self._tallies.append((group, domains))
            if len(self._tallies) > _TALLIES:
                oldest, key = self._tallies.popleft()
                del oldest.tallies[key]
        return tally

    def groups_of(self, template: Template) -> list[Group]:
        groups = self._groups_of.get(template)
        if groups is None:
            groups = [self._marked[m] for m in self.constraints_of(template) if m in self._marked]
            for scope in (template.namespace, ANY_NAMESPACE):
                if scope in self._scopes:
                    groups += [
                        group
                        for targets, group in self._selectors.matching(scope, template.labels)
                        if all(target.matches(template, self._store) for target in targets)
                    ]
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

    def _enrol(self, group: Group, templates: Iterable[Template]) -> None:
        rows, locate = group.rows, self._locate
        for template in templates:
            if template in self._groups_of:
                self._groups_of[template].append(group)
            for pod in self._store.pods.made_from(template):
                row = locate(pod)
                if row is not None and (pod.deleted_ms is None or group.counts_terminating):
                    rows[row] = rows.get(row, 0) + 1
