"""Finds the nodes, pods and objects that a step names, and suggests a fix for a wrong name."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, TypeVar

from twin.engine.draws import Draws
from twin.engine.store import Store
from twin.errors import InputError, nearest, suggest
from twin.model.karpenter import NODE_POOL, NodePool
from twin.model.meta import Object
from twin.model.pod import Pod
from twin.model.quantity import IntOrPercent, scaled
from twin.model.selector import LabelSelector
from twin.model.snapshot import KINDS
from twin.refs import kind_of, short_name, split_ref
from twin.scenarios import actions as a
from twin.scenarios.names import name_key, object_key
from twin.start.installed import Installed
from twin.start.node_pools import Providers

T = TypeVar("T")


class TargetError(InputError):
    """The step's field `field` names something that does not exist."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class TargetGoneError(TargetError):
    """The target did exist earlier in the run, so the scenario is not at fault."""


class Search(NamedTuple):
    """Where one step looks for its targets. Each public method is one way to name them."""

    store: Store
    time_zero: Store
    addons: Installed
    # The targets of each step that has begun, by its number.
    begun: Mapping[int, list[str]]
    namespace: str
    # These two decide which of the matches `count` picks.
    seed: int
    step_number: int

    def nodes(self, action: a.NodeAction) -> list[str]:
        nodes = self.store.nodes
        if action.node:
            return [self._node(action.node, "node")]
        if action.zone_of:
            zone = nodes[self._node(action.zone_of, "zoneOf")].failure_domain
            if not zone[1]:
                problem = f'node "{action.zone_of}" has no zone label; use selector'
                raise TargetError(problem, "zoneOf")
            names = [node.name for node in nodes if node.failure_domain == zone]
        elif action.nodes_of:
            names = self._nodes_of(action.nodes_of)
        elif (selector := action.selector) is None:
            names = self._spot_nodes()
        else:
            names = [node.name for node in nodes if selector.matches(node.labels)]
            if not names:
                hint = selector_hint(selector, (node.labels for node in nodes))
                raise TargetError(f'no node matches "{selector}"{hint}', "selector")
        if isinstance(action, a.ReclaimNodes) and not action.nodes_of:
            names = self._spot_among(names) or names
        return self._picked({name: name for name in sorted(names)}, action.count)

    def nodes_to_recover(self, action: a.RecoverNode) -> list[str]:
        """A zone can come back although all its Nodes are gone."""
        try:
            return self.nodes(action)
        except TargetError:
            if not action.names_whole_zones:
                raise
            return self._replace(store=self.time_zero).nodes(action)

    def pool_nodes(self, action: a.PoolAction) -> list[str]:
        pool_of = Providers(self.addons.catalog).pool_of
        return self._in_pool(action, {node.name: pool_of(node) for node in self.store.nodes})

    def karpenter_nodes(self, action: a.DriftNodes) -> list[str]:
        pools = {n.name: n.labels[NODE_POOL] for n in self.store.nodes if NODE_POOL in n.labels}
        if not pools:
            problem = f"no node has the label {NODE_POOL}; for other pools, use upgradeNodes"
            raise TargetError(problem)
        names = self._in_pool(action, pools)
        if (selector := action.selector) is not None:
            labels = {name: self.store.nodes[name].labels for name in names}
            if not (names := [name for name in names if selector.matches(labels[name])]):
                hint = selector_hint(selector, labels.values())
                raise TargetError(f'none of its nodes matches "{selector}"{hint}', "selector")
        for pool in sorted({pools[name] for name in names}):
            if pool not in self.store.table(NodePool):
                raise TargetError(
                    f'the snapshot has no NodePool "{pool}"; take it with `twin snapshot`, or add '
                    "`kubectl get nodepools,nodeclaims -o json` with another --snapshot"
                )
        return names

    def addon_workloads(self, action: a.StopAddon) -> list[str]:
        running = self.addons.workloads
        if action.addon in running:
            return running[action.addon]
        if action.addon in self.addons.by_name:
            hint = f"; use one of {', '.join(sorted(running))}" if running else ", nor any other"
        else:
            hint = suggest(action.addon, running)
        raise TargetError(f'the cluster has no add-on "{action.addon}"{hint}', "addon")

    def node_to_copy(self, action: a.AddNode) -> list[str]:
        """A node that has been deleted since time zero can still be copied."""
        name = action.like
        return [name if name in self.time_zero.nodes else self._node(name, "like")]

    def pods(self, action: a.PodAction, *, prefer_gated: bool = False) -> list[Pod]:
        if action.pod:
            return [self._pod(name_key(action.pod, self.namespace), "pod")]
        selector = action.selector or LabelSelector()
        pods = [pod for pod in self.store.selected(self.namespace, selector) if pod.active]
        if not pods:
            problem = f'no pod in namespace "{self.namespace}" matches "{selector}"'
            raise TargetError(problem + _pod_hint(selector, self.namespace, self.store), "selector")
        if prefer_gated:
            pods = [pod for pod in pods if pod.gates] or pods
        pods.sort(key=lambda pod: pod.key)
        return self._picked({pod.draw_key: pod for pod in pods}, action.count)

    def gated_pods(self, action: a.PodAction) -> list[Pod]:
        return self.pods(action, prefer_gated=True)

    def object_or_file(self, action: a.ObjectAction) -> list[Object | Pod | str]:
        if (field := action.target_field) == "file":
            return [action.target]
        ref = object_key(action.target, self.namespace)
        namespace, kind, name = split_ref(ref)
        if kind == "Pod":
            return [self._pod(f"{namespace}/{name}", field)]
        if kind not in KINDS:
            raise TargetError(f'the twin cannot change a "{kind}"{self._kind_hint(ref)}', field)
        if found := self.store.find(ref):
            return [found]
        hint = name_hint(ref, [name_of(item) for item in self.store.tables[kind]])
        raise TargetError(f'no {kind} "{name}" in namespace "{namespace}"{hint}', field)

    def nothing(self, action: a.Action) -> list[str]:
        return []

    def _kind_hint(self, ref: str) -> str:
        """A kind that owns pods is an operator's, rather than a misspelled one."""
        kind = split_ref(ref)[1]
        owned = [pod for pod in self.store.pods if kind_of(pod.workload) == kind]
        if not owned:
            return suggest(kind, KINDS)
        pod = min(owned, key=lambda pod: (pod.workload != ref, pod.key))
        return (
            ": its operator decides how the pods restart or scale; to restart one, use "
            f"`deletePod: {{pod: {pod.key}}}`"
        )

    def _node(self, name: str, field: str) -> str:
        if name not in self.store.nodes:
            raise TargetError(f'no node "{name}"{suggest(name, self.store.nodes.keys())}', field)
        return name

    def _nodes_of(self, number: int) -> list[str]:
        if number not in self.begun:
            problem = f"step {number} has not begun by then; raise this step's at, or remove it"
            raise TargetError(problem, "nodesOf")
        if names := [name for name in self.begun[number] if name in self.store.nodes]:
            return names
        raise TargetGoneError(f"no node of step {number} is left", "nodesOf")

    def _spot_among(self, names: Iterable[str]) -> list[str]:
        is_spot = Providers(self.addons.catalog).is_spot
        return [name for name in names if is_spot(self.store.nodes[name])]

    def _spot_nodes(self) -> list[str]:
        if names := self._spot_among(self.store.nodes.keys()):
            return names
        raise TargetError("no node is labelled as a spot node; name the nodes with a selector")

    def _in_pool(self, action: a.PoolAction, pool_by_node: dict[str, str]) -> list[str]:
        wanted = action.node_pool
        names = sorted(name for name, pool in pool_by_node.items() if wanted in (None, pool))
        if wanted and not names:
            hint = suggest(wanted, set(pool_by_node.values()) - {""})
            raise TargetError(f'no node is in a pool "{wanted}"{hint}', "nodePool")
        return names

    def _pod(self, key: str, field: str) -> Pod:
        if (pod := self.store.pods.get(key)) is None:
            hint = name_hint(key, [other.key for other in self.store.pods])
            raise TargetError(f'no pod "{key}"{hint}', field)
        return pod

    def _picked(self, by_key: dict[str, T], wanted: IntOrPercent | None) -> list[T]:
        if wanted is None:
            return list(by_key.values())
        count = scaled(wanted, len(by_key), round_up=True)
        if count > len(by_key):
            problem = f"only {len(by_key)} match; lower count, or widen the selector"
            raise TargetError(problem, "count")
        draws = Draws(self.seed, "targets")
        chosen = set(sorted(by_key, key=lambda key: draws.bits(key, self.step_number))[:count])
        return [item for key, item in by_key.items() if key in chosen]


def name_of(target: object) -> str:
    """Return the name that the timeline gives to a target. Nodes and files are names already."""
    if isinstance(target, Pod):
        return target.key
    return target.ref.removeprefix("/") if isinstance(target, Object) else str(target)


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
