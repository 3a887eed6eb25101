"""How many nodes a cluster can lose before pods stay Pending."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Final

from twin.drivers.studies.nodes import movable, out_of_service, workers
from twin.drivers.studies.skeleton import facts_of
from twin.engine.store import Store
from twin.model.node import Node
from twin.model.quantity import CPU, MEMORY, amounts
from twin.reports.render.outline import sentence
from twin.reports.studies.outcome import Outcome
from twin.reports.studies.sweep import Slack, TargetResult
from twin.scenarios.actions import DeleteNode, Wait
from twin.scenarios.format import Scenario
from twin.scenarios.steps import Step

# The categories of findings whose pods fit on no node.
UNSCHEDULABLE: Final = frozenset(
    {"no-capacity", "volume-zone", "anti-affinity", "topology-spread", "node-affinity", "no-node"}
)
_MOST_MOVED: Final = 1500


def removal_order(store: Store, nodes: Sequence[Node]) -> list[str]:
    """Return the workers, largest first, until the rest cannot hold the sum of all requests."""
    room = {n.name: amounts(n.allocatable) for n in store.nodes if not out_of_service(n)}
    used = {name: _requested(store, name) for name in room}
    spare = {
        resource: sum(room[name].get(resource, 0) - used[name][resource] for name in room)
        for resource in (CPU, MEMORY)
    }

    def size(name: str) -> tuple[int, ...]:
        return room[name].get(CPU, 0), room[name].get(MEMORY, 0), *used[name].values()

    lost = []
    for name in sorted((n.name for n in workers(nodes) if n.name in room), key=size, reverse=True):
        lost.append(name)
        spare = {resource: left - room[name].get(resource, 0) for resource, left in spare.items()}
        if min(spare.values()) < 0:
            break
    return lost


def quick_to_rehearse(store: Store, names: Sequence[str]) -> list[str]:
    """Return the first few nodes, up to a limit on the number of pods that have to move."""
    moved = accumulate((len(movable(store, name)) for name in names), initial=0)
    return [name for name, before in zip(names, moved, strict=False) if before < _MOST_MOVED]


def removal_scenario(names: Sequence[str], like: Scenario) -> Scenario:
    """Remove the nodes one after another, and let the cluster settle after each."""
    settle = Step(action=Wait())
    steps = [step for name in names for step in (Step(action=DeleteNode(node=name)), settle)]
    return facts_of(like).with_fields(name="slack", steps=(settle, *steps))


def count_spare(
    names: Sequence[str], pool: Sequence[Node], outcome: Outcome, results: Sequence[TargetResult]
) -> Slack:
    """Count the nodes that can go. It is 0 if the sweep found one whose loss left pods Pending."""
    alone, of = {(node.name,) for node in pool}, len(pool)
    for result in results:
        if result.target.nodes in alone and (stuck := _left_pending(result)):
            cause = next((f.cause for f in result.findings if f.workload == stuck[0]), "")
            return Slack(0, of, result.target.name, stuck, cause)
    stranding = outcome.stranding
    # Step 1 is a wait. Each node then takes two steps: its removal, and another wait.
    ended = [step.number for step in outcome.judgement.steps if step.outcome == "finished"]
    lost = (stranding.step - 3) // 2 if stranding else max(len(ended) - 1, 0) // 2
    # A doubt about the pods that stayed Pending could only raise the number.
    stuck = stranding.workloads if stranding else ()
    doubts = [f for f in outcome.judgement.of("unknown") if f.workload not in stuck]
    if stranding is None:
        # A pod that is refused is never Pending, whatever room there is.
        doubts += [f for f in outcome.judgement.of("error") if f.category == "create-refused"]
    doubt = sentence(doubts[0]) if doubts and lost else ""
    if stranding is None:
        # By the sum of requests alone, every node in `names` but the last could go.
        return Slack(lost, of, doubt=doubt, at_most=len(names) - 1 if names[lost + 1 :] else None)
    return Slack(lost, of, names[lost], stuck, stranding.message, doubt)


def _left_pending(result: TargetResult) -> tuple[str, ...]:
    blamed = {f.workload for f in result.findings if f.category in UNSCHEDULABLE}
    fared = (w for _, judgement in result.rehearsal.runs for w in judgement.workloads)
    return tuple({w.workload: 0 for w in fared if w.pending_at_end and w.workload in blamed})


def _requested(store: Store, node: str) -> dict[str, int]:
    requests = [pod.template.requests for pod in movable(store, node)]
    return {resource: sum(r.get(resource, 0) for r in requests) for resource in (CPU, MEMORY)}
