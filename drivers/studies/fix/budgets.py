"""The edits of PodDisruptionBudgets. None leaves a pod without a budget."""

from collections import Counter
from collections.abc import Callable, Iterator

from twin.drivers.inputs.snapshot.fields import to_raw
from twin.drivers.studies.fix.edits import Edit
from twin.model.autoscaling import HorizontalPodAutoscaler
from twin.model.pod import Pod
from twin.model.policy import PodDisruptionBudget
from twin.model.quantity import scaled
from twin.model.selector import LabelSelector, Requirement
from twin.refs import split_ref
from twin.reports.words import listing
from twin.start.base import Base
from twin.start.revisions import PER_POD_LABELS

# Whether an operator would undo an edit of the budget.
Managed = Callable[[PodDisruptionBudget], bool]


def budget_edits(base: Base, budget: PodDisruptionBudget, managed: Managed) -> Iterator[Edit]:
    if not managed(budget):
        yield from _narrowed(base, budget, managed)
        yield from _loosened(base, budget)
        yield from tightened(base, budget)


def tightened(base: Base, budget: PodDisruptionBudget) -> Iterator[Edit]:
    """Make a budget that lets several pods go at once let one go."""
    spec, pods = budget.spec, len(_pods(base, budget))
    if (most := spec.max_unavailable) is not None:
        if scaled(most, pods, round_up=True) > 1:
            yield _edit(budget, "maxUnavailable", 1, f"maxUnavailable {most} → 1")
    elif (old := spec.min_available) is not None and (new := _all_but_one(base, budget)):
        if scaled(old, pods, round_up=True) < min(scaled(new, pods, round_up=True), pods - 1):
            yield _edit(budget, "minAvailable", new, f"minAvailable {old} → {new}")


def _all_but_one(base: Base, budget: PodDisruptionBudget) -> int | str | None:
    """Return the highest minAvailable that leaves room even once autoscalers have scaled down."""
    pods, fewest = len(_pods(base, budget)), _fewest(base, budget)
    if fewest == pods:
        return max(pods - 1, 1)
    return f"{100 * (fewest - 1) // fewest}%" if fewest > 1 else None


def _fewest(base: Base, budget: PodDisruptionBudget) -> int:
    """Return how many of its pods are left when each autoscaler is at its minReplicas."""
    counts = Counter(pod.workload for pod in _pods(base, budget))
    for scaler in base.store.table(HorizontalPodAutoscaler).in_namespace(budget.namespace):
        counts[scaler.target_ref] = min(counts[scaler.target_ref], scaler.spec.min_replicas)
    return counts.total()


def _edit(
    budget: PodDisruptionBudget, field: str, value: object, text: str, mind: str = ""
) -> Edit:
    # The edit repeats the whole spec. Under kubectl's field manager, omitted fields are lost.
    whole = {"spec": to_raw(budget.spec)}
    return Edit(budget.ref, field, text, {"spec": {field: value}}, caveat=mind, unchanged=whole)


def _pods(base: Base, budget: PodDisruptionBudget) -> list[Pod]:
    pods = base.store.selected(budget.namespace, budget.spec.selector)
    return [pod for pod in pods if pod.active]


def _loosened(base: Base, budget: PodDisruptionBudget) -> Iterator[Edit]:
    """Loosen a budget to allow one eviction, but never the eviction of all of several pods.

    The budget keeps its field, because server-side apply cannot swap minAvailable for
    maxUnavailable.
    """
    spec, pods = budget.spec, len(_pods(base, budget))

    def edit(field: str, value: object, old: object) -> Edit:
        return _edit(budget, field, value, f"{field} {old} → {value}")

    if spec.unhealthy_pod_eviction_policy != "AlwaysAllow" and base.version >= (1, 27):
        yield edit("unhealthyPodEvictionPolicy", "AlwaysAllow", "IfHealthyBudget")
    if spec.max_unavailable is not None:
        if not scaled(spec.max_unavailable, pods, round_up=True):
            yield edit("maxUnavailable", 1, spec.max_unavailable)
    elif spec.min_available is not None and spec.min_available != 1:
        if not _allows(budget, pods) and (new := _all_but_one(base, budget)):
            yield edit("minAvailable", new, spec.min_available)


def _allows(budget: PodDisruptionBudget, pods: int) -> int:
    """Return how many of so many Ready pods may be evicted."""
    return min(budget.allows(pods), pods)


def _narrowed(base: Base, budget: PodDisruptionBudget, managed: Managed) -> Iterator[Edit]:
    """Take out of a budget's selector all the pods that another budget keeps."""
    pods = list({pod.template: pod for pod in _pods(base, budget)}.values())
    keepers = {pod.template: _keeper(base, pod, managed) for pod in pods}
    kept = [pod for pod in pods if keepers[pod.template].ref == budget.ref]
    others = {keeper.name: keeper for keeper in keepers.values() if keeper.ref != budget.ref}
    excluded: dict[str, set[str]] = {}
    for pod in pods:
        if (keeper := keepers[pod.template]).ref != budget.ref:
            named = (
                [key for key, _ in keeper.spec.selector.anchors()] if keeper.spec.selector else []
            )
            for key in (*named, *sorted(pod.labels.keys() - PER_POD_LABELS)):
                if all(each.labels.get(key) != pod.labels[key] for each in kept):
                    excluded.setdefault(key, set()).add(pod.labels[key])
                    break
    if excluded and (old := budget.spec.selector) is not None:
        rules = [Requirement(key, "NotIn", tuple(sorted(v))) for key, v in excluded.items()]
        selector = LabelSelector(old.match_labels, (*old.match_expressions, *rules))
        text = f"leave out the pods that are also under {listing(others)}"
        mind = "" if kept else "it then selects no pod, so better delete it"
        yield _edit(budget, "selector", to_raw(selector), text, mind)


def _keeper(base: Base, pod: Pod, managed: Managed) -> PodDisruptionBudget:
    """Keep an operator's budget, or else the strictest that always allows an eviction.

    Among equals, keep the narrowest, or else the workload's namesake.
    """
    budgets, name = base.store.budgets_of(pod.template), split_ref(pod.workload)[2]
    if not budgets[1:]:
        return budgets[0]

    def rank(each: PodDisruptionBudget) -> tuple[bool, bool, int, int, bool, str]:
        pods, blocks = len(_pods(base, each)), not _allows(each, _fewest(base, each))
        return not managed(each), blocks, _allows(each, pods), pods, each.name != name, each.name

    return min(budgets, key=rank)
