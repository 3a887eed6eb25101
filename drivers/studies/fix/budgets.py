"""The edits of PodDisruptionBudgets. None leaves a pod without a budget."""

from collections.abc import Callable, Iterator

from twin.drivers.inputs.snapshot.fields import to_raw
from twin.drivers.studies.fix.edits import Edit
from twin.model.pod import Pod
from twin.model.policy import PodDisruptionBudget
from twin.model.quantity import scaled
from twin.model.selector import LabelSelector, Requirement
from twin.refs import split_ref
from twin.reports.words import listing
from twin.start.base import Base
from twin.start.missing_owners import PER_POD_LABELS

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
    elif (least := spec.min_available) is not None and scaled(
        least, pods, round_up=True
    ) < pods - 1:
        yield _edit(budget, "minAvailable", pods - 1, f"minAvailable {least} → {pods - 1}")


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
        if scaled(spec.min_available, pods, round_up=True) >= pods:
            yield edit("minAvailable", max(pods - 1, 1), spec.min_available)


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
    """Of a pod's budgets, keep an operator's, or else the narrowest, or else its namesake."""
    budgets, name = base.store.budgets_of(pod.template), split_ref(pod.workload)[2]
    if not budgets[1:]:
        return budgets[0]
    return min(budgets, key=lambda b: (not managed(b), len(_pods(base, b)), b.name != name, b.name))
