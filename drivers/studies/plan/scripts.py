"""Writes a maintenance as a scenario: in batches, or as a provider's upgrade."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from typing import Any, Final, NamedTuple

from twin.drivers.studies.nodes import hostnames, selector_of
from twin.drivers.studies.plan.batching import Batches
from twin.engine.store import Store
from twin.model.meta import HOSTNAME
from twin.scenarios import actions as a
from twin.scenarios.format import Scenario
from twin.scenarios.labels import LabelChange
from twin.scenarios.steps import Step

_BATCH: Final = "k8s-twin/batch"


class NodeBatch(NamedTuple):
    """Nodes to maintain in order, `at_once` at a time. The next starts as soon as one is back."""

    nodes: tuple[str, ...]
    at_once: int


def in_batches(batches: Batches) -> tuple[NodeBatch, ...]:
    return tuple(NodeBatch(batch, len(batch)) for batch in batches)


@dataclass(frozen=True)
class Scripts:
    store: Store
    skeleton: Scenario
    maintenance_ms: int
    drain_timeout_ms: int
    # For each surge node, the existing node that it is a copy of.
    surge: Sequence[str] = ()

    @cached_property
    def surge_names(self) -> list[str]:
        names = (f"surge-{number}" for number in count(1))
        return list(islice((n for n in names if n not in self.store.nodes), len(self.surge)))

    def batched(self, batches: Batches, *, whole: bool = True) -> Scenario:
        return self.scenario(in_batches(batches), whole=whole)

    def scenario(self, node_batches: Sequence[NodeBatch], *, whole: bool = True) -> Scenario:
        """Return the maintenance. Only a `whole` one also drains and deletes the surge nodes."""
        added = zip(self.surge, self.surge_names, strict=True)
        actions: list[a.Action] = [a.AddNode(like=like, node=name) for like, name in added]
        # A new node is of use only once it is Ready, and has pulled its daemons' images.
        actions += [a.Wait()] if self.surge else []
        for number, (nodes, at_once) in enumerate(node_batches, 1):
            targeting, target = self.targeting(nodes, str(number))
            rolls = at_once < len(nodes)
            upgrade = a.UpgradeNodes(
                **target,
                max_unavailable=at_once,
                drain_timeout_ms=self.drain_timeout_ms,
                replace=False,
                down_for_ms=self.maintenance_ms,
                cordon_first=not rolls,
                order=nodes if rolls else (),
            )
            actions += [*targeting, upgrade, a.Wait()]
        if whole:
            actions += [a.Cordon(node=name) for name in self.surge_names]
            for name in self.surge_names:
                drain = a.Drain(node=name, timeout_ms=self.drain_timeout_ms)
                actions += [drain, a.Wait(), a.DeleteNode(node=name)]
        return self.of(actions)

    def of(self, actions: Sequence[a.Action]) -> Scenario:
        steps = tuple(Step(action=action) for action in actions)
        return self.skeleton.with_fields(name="plan", description="", steps=steps)

    def targeting(self, names: Sequence[str], value: str) -> tuple[list[a.Action], dict[str, Any]]:
        """Return any steps needed to label the nodes, and the fields that then select them."""
        if not names[1:]:
            return [], {"node": names[0]}
        if self._hostnames:
            return [], {"selector": selector_of(HOSTNAME, map(self._hostnames.__getitem__, names))}
        labelling = (a.Label(node=name, label=LabelChange(_BATCH, value)) for name in names)
        return [*labelling], {"selector": selector_of(_BATCH, [value])}

    @cached_property
    def _hostnames(self) -> dict[str, str]:
        return hostnames(self.store)
