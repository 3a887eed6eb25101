"""Finds how many nodes it would take to run the pods of a lost zone elsewhere."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, cycle, islice, zip_longest
from typing import Final

from twin.drivers.studies.audit.faults import Faults
from twin.drivers.studies.runner import Runner
from twin.drivers.studies.trials import Trial
from twin.model.node import Node
from twin.model.quantity import CPU, MEMORY, amounts
from twin.reports.audit.result import Nodes, ZoneLoss
from twin.reports.studies.outcome import Outcome
from twin.scenarios.actions import AddNode, Wait
from twin.scenarios.steps import Step

# The categories of findings whose pods a new node may take.
_NO_ROOM: Final = {"no-capacity", "no-scale-up", "anti-affinity", "node-affinity", "no-node"}
_NAME: Final = "spare-for-zone-{}"


def zone_losses(
    runner: Runner, faults: Faults, runs: Sequence[tuple[str, Trial, Outcome]]
) -> tuple[ZoneLoss, ...]:
    """`runs` has each zone's loss. Where pods found no room, it is played again with more nodes.

    The nodes join one at a time, each once the last is full, and only those that get a pod count.
    """
    short = [
        each for each in runs if any(f.category in _NO_ROOM for f in each[2].judgement.findings)
    ]
    spares = {zone: _spares(faults, zone, outcome) for zone, _, outcome in short}
    reruns = runner.run([_with_spares(trial, spares[zone]) for zone, trial, _ in short])
    outcomes = {zone: outcome for zone, _, outcome in runs}
    outcomes |= {zone: rerun for (zone, _, _), rerun in zip(short, reruns, strict=True)}
    return tuple(_loss(faults, zone, spares.get(zone, []), each) for zone, each in outcomes.items())


def _spares(faults: Faults, zone: str, outcome: Outcome) -> list[Node]:
    """For each node that a pool loses, offer two of its largest from the other zones, in turn."""
    pending = sum(each.pending_at_end for each in outcome.judgement.workloads)
    offers = []
    for pool in faults.pools().values():
        others = sorted((n for n in pool if n.zone not in (zone, "")), key=_size)
        # Nodes that a taint sets apart take other pods, even within one pool.
        likes = {(n.zone, *map(str, n.spec.taints)): n for n in others if not n.is_control_plane}
        lost = min(sum(node.zone == zone for node in pool), pending)
        offers.append(
            islice(cycle([likes[key] for key in sorted(likes)]), max(2, len(likes)) * lost)
        )
    return list(filter(None, chain.from_iterable(zip_longest(*offers))))


def _size(node: Node) -> tuple[int, int]:
    room = amounts(node.allocatable)
    return room.get(CPU, 0), room.get(MEMORY, 0)


def _with_spares(trial: Trial, spares: list[Node]) -> Trial:
    steps, settle = list(trial.scenario.steps), Step(action=Wait())
    for number, like in enumerate(spares):
        steps += settle, Step(action=AddNode(like=like.name, node=_NAME.format(number)))
    return Trial(trial.scenario.with_fields(steps=tuple(steps)), trial.seed, trial.proposal)


def _loss(faults: Faults, zone: str, spares: list[Node], outcome: Outcome) -> ZoneLoss:
    offered = {_NAME.format(number): like for number, like in enumerate(spares)}
    likes = {like.name: like for like in spares}
    used = Counter(offered[name].name for name in outcome.new_nodes if name in offered)
    pool_of = faults.providers.pool_of
    to_add = [Nodes(likes[name].zone, pool_of(likes[name]), name, n) for name, n in used.items()]
    stranded = [each.workload for each in outcome.judgement.workloads if each.pending_at_end]
    return ZoneLoss(zone, tuple(to_add), len(outcome.new_nodes) - used.total(), tuple(stranded))
