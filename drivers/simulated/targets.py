"""Finds what a scenario names in a cluster, for the twin and for a game day alike."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Final, TypeVar

from twin.engine.draws import Draws
from twin.engine.store import Store
from twin.errors import InputError, nearest, suggest
from twin.model.meta import Object
from twin.model.pod import Pod
from twin.model.selector import LabelSelector
from twin.model.snapshot import KINDS
from twin.refs import short_name, split_ref
from twin.scenarios import actions as a
from twin.scenarios.format import Scenario
from twin.scenarios.names import name_key, object_key

T = TypeVar("T")

# After one of these, a step may name what did not exist at time zero.
_CREATING: Final = (a.Apply, a.AddNode, a.Label, a.Patch, a.Scale, a.UpgradeNodes)


class TargetError(InputError):
    """A step names nothing that exists; `field` is where."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


def resolve_nodes(action: a.NodeAction, store: Store, seed: int, step_number: int) -> list[str]:
    if action.node:
        return [find_node(action.node, store, "node")]
    if action.zone_of:
        zone = store.nodes[find_node(action.zone_of, store, "zoneOf")].failure_domain
        if not zone[1]:
            raise TargetError(f'node "{action.zone_of}" has no zone label; use selector', "zoneOf")
        names = [node.name for node in store.nodes if node.failure_domain == zone]
    else:
        selector = action.selector or LabelSelector()
        names = [node.name for node in store.nodes if selector.matches(node.labels)]
        if not names:
            hint = selector_hint(selector, (node.labels for node in store.nodes))
            raise TargetError(f'no node matches "{selector}"{hint}', "selector")
    return _picked({name: name for name in sorted(names)}, action.count, seed, step_number)


def find_node(name: str, store: Store, field: str) -> str:
    if name not in store.nodes:
        raise TargetError(f'no node "{name}"{suggest(name, store.nodes.keys())}', field)
    return name


def resolve_pods(
    action: a.PodAction, store: Store, seed: int, step_number: int, namespace: str = "default"
) -> list[Pod]:
    namespace = action.namespace or namespace
    if action.pod:
        return [_find_pod(name_key(action.pod, namespace), store, "pod")]
    selector = action.selector or LabelSelector()
    pods = [pod for pod in store.selected(namespace, selector) if pod.active]
    if not pods:
        hint = _pod_hint(selector, namespace, store)
        raise TargetError(
            f'no pod in namespace "{namespace}" matches "{selector}"{hint}', "selector"
        )
    if isinstance(action, a.ReleaseGate):
        pods = [pod for pod in pods if pod.gates] or pods
    by_key = {pod.draw_key: pod for pod in sorted(pods, key=lambda pod: pod.key)}
    return _picked(by_key, action.count, seed, step_number)


def resolve_object(text: str, namespace: str, store: Store, field: str = "object") -> Object | Pod:
    ref = object_key(text, namespace)
    namespace, kind, name = split_ref(ref)
    if kind == "Pod":
        return _find_pod(f"{namespace}/{name}", store, field)
    if kind not in KINDS:
        raise TargetError(f'the twin cannot change a "{kind}"{suggest(kind, KINDS)}', field)
    if found := store.find(ref):
        return found
    known = [item.ref.removeprefix("/") for item in store.tables[kind]]
    raise TargetError(
        f'no {kind} "{name}" in namespace "{namespace}"{name_hint(ref, known)}', field
    )


def check_scenario(scenario: Scenario, store: Store) -> None:
    """Refuse steps whose targets do not exist, as far as that can be told beforehand."""
    creating = [i for i, step in enumerate(scenario.steps) if isinstance(step.action, _CREATING)]
    # A step with `at` may run before any other.
    timed = {i for i in creating if scenario.steps[i].at_ms is not None}
    for index, step in enumerate(scenario.steps):
        if not (creating and creating[0] < index) and timed <= {index}:
            with located(scenario, index):
                check_targets(step.action, scenario.namespace, store)


def check_targets(action: a.Action, namespace: str, store: Store) -> None:
    namespace = getattr(action, "namespace", None) or namespace
    match action:
        case a.NodeAction():
            resolve_nodes(action, store, 0, 0)
        case a.PodAction():
            resolve_pods(action, store, 0, 0, namespace)
        case a.AddNode():
            find_node(action.like, store, "like")
        case a.Scale() | a.RolloutRestart():
            resolve_object(action.workload, namespace, store, "workload")
        case a.Patch() | a.Delete() if action.object:
            resolve_object(action.object, namespace, store)


@contextmanager
def located(scenario: Scenario, index: int) -> Iterator[None]:
    """Put the step's place in front of a target's error."""
    try:
        yield
    except TargetError as error:
        place = scenario.locate("steps", index, scenario.steps[index].action.verb, error.field)
        raise InputError(f"{place}: {error}") from None


def name_hint(ref: str, known: Collection[str]) -> str:
    """Suggest the same name in another namespace, else the nearest name."""
    rest = short_name(ref)
    elsewhere = sorted(other for other in known if short_name(other) == rest)
    return f'; use "{elsewhere[0]}"' if elsewhere else suggest(ref, known)


def selector_hint(selector: LabelSelector, labels: Iterable[dict[str, str]]) -> str:
    pairs = {f"{key}={value}" for each in labels for key, value in each.items()}
    wanted = [f"{key}={values[0]}" for key, values in selector.anchors() if values]
    for pair in wanted:
        if pair not in pairs and (close := nearest(pair, sorted(pairs))):
            return f'; the nearest label is "{close}"'
    return "; check its labels with `kubectl get --show-labels`"


def _pod_hint(selector: LabelSelector, namespace: str, store: Store) -> str:
    used = [template for template in store.templates if store.pods.by_template[template]]
    elsewhere = sorted({t.namespace for t in used if selector.matches(t.labels)} - {namespace})
    if elsewhere:
        return f"; use namespace {elsewhere[0]}"
    return selector_hint(selector, (template.labels for template in used))


def _find_pod(key: str, store: Store, field: str) -> Pod:
    pod = store.pods.get(key)
    if pod is None:
        raise TargetError(f'no pod "{key}"{name_hint(key, [p.key for p in store.pods])}', field)
    return pod


def _picked(by_key: dict[str, T], count: int | None, seed: int, step_number: int) -> list[T]:
    if count is None:
        return list(by_key.values())
    if count > len(by_key):
        raise TargetError(f"only {len(by_key)} match; lower count, or widen the selector", "count")
    draws = Draws(seed, "targets")
    chosen = set(sorted(by_key, key=lambda key: draws.bits(key, step_number))[:count])
    return [item for key, item in by_key.items() if key in chosen]
