"""The nodes that a NodePool can make: each machine type, in each zone and capacity type.

Upstream: sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling/nodeclaimtemplate.go.
"""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Final, NamedTuple

from twin.addons.demand import Demand
from twin.addons.karpenter.machine_types import (
    Shape,
    implied_labels,
    is_device,
    is_of_the_type,
    known_shapes,
    price_of,
)
from twin.model.karpenter import CAPACITY_TYPE, NODE_POOL, NodePool, PoolRequirement
from twin.model.meta import HOSTNAME, INSTANCE_TYPE, ZONE, Condition, ObjectMeta
from twin.model.node import NO_LOAD_BALANCER, Node, NodeSpec, NodeStatus
from twin.model.quantity import format_amount
from twin.model.selector import Requirement
from twin.model.template import Template
from twin.start.base import Base
from twin.world import World

SPOT: Final = "spot"
_ON_DEMAND: Final = "on-demand"
# The categories of AWS machines that have no GPU or accelerator.
_WITHOUT_DEVICES: Final = frozenset("cmrtixz")
_OF_ONE_NODE: Final = (HOSTNAME, NO_LOAD_BALANCER)
_CLUSTER_WIDE: Final = ("kubernetes.io/os", "/region", "karpenter.sh/registered", "/initialized")


class Offering(NamedTuple):
    pool: NodePool
    shape: Shape
    node: Node
    # What is left for pods, beside those of DaemonSets.
    room: dict[str, int]
    price: float
    zone: str
    capacity_type: str


class Offerings:
    def __init__(self, world: World, demand: Demand) -> None:
        self._world, self._demand = world, demand
        self._known: dict[tuple[object, ...], tuple[NodePool, list[Offering]]] = {}
        self._suiting: dict[tuple[Template, str], tuple[list[Offering], list[Offering]]] = {}

    @property
    def shapes(self) -> list[Shape]:
        return self._world.base.last_derived(known_shapes, self._world.config.machine_types)

    def of(self, pool: NodePool, template: Template | None = None) -> list[Offering]:
        """Return them cheapest first. A pod chooses the values that the pool leaves open."""
        own = _own_labels(pool, template, self._world.base.derived(Landscape))
        key = pool.name, self._demand.generation, *own.items()
        if key not in self._known or self._known[key][0] is not pool:
            self._known[key] = pool, self._with_room(self._machines(pool, own))
        return self._known[key][1]

    def _machines(self, pool: NodePool, own: dict[str, str]) -> list[Offering]:
        """All runs on one cluster share these. Only their room depends on the run."""
        made = self._world.base.last_derived(_no_machines, self._world.config.machine_types)
        key = pool.name, *own.items()
        if key not in made or made[key][0] is not pool:
            made[key] = pool, sorted(self._make(pool, own), key=lambda offering: offering.price)
        return made[key][1]

    def _with_room(self, offerings: Iterable[Offering]) -> list[Offering]:
        return [each._replace(room=self._demand.room_on(each.node)) for each in offerings]

    def suiting(self, pool: NodePool, template: Template) -> list[Offering]:
        """Return those whose labels and taints let the pod in."""
        every, key = self.of(pool, template), (template, pool.name)
        if key not in self._suiting or self._suiting[key][0] is not every:
            tolerated = every and template.tolerates_node(every[0].node)
            self._suiting[key] = every, [o for o in every if tolerated and template.selects(o.node)]
        return self._suiting[key][1]

    def allows(self, pool: NodePool, labels: dict[str, str]) -> bool:
        """Whether a node meets the pool's requirements. One that no node could show, it does."""
        labels = implied_labels(labels.get(INSTANCE_TYPE, "")) | labels
        shown = self._world.base.derived(Landscape).keys
        return all(
            each.matches(labels)
            for each in _requirements(pool)
            if each.key in labels or each.key in shown or not _is_the_clouds(each.key)
        )

    def may_have_other(self, pool: NodePool, template: Template) -> list[Offering]:
        """Return a stand-in for each place in which a type that the twin lacks may suit the pod."""
        requirements = [r for r in _requirements(pool) if is_of_the_type(r.key)]
        for each in requirements:
            known = {shape.labels.get(each.key) for shape in self.shapes}
            names_types = each.key.endswith(("-type", "-family", "-name"))
            if each.operator == "In" and names_types and known.issuperset(each.values):
                return []
            plain = each.key.endswith("-category") and _WITHOUT_DEVICES.issuperset(each.values)
            if each.operator == "In" and plain and any(map(is_device, template.requests)):
                return []
        both: list[Requirement | PoolRequirement] = [*requirements, *_asked_for(template)]
        labels = {r.key: _value_for(r.key, both) for r in both if is_of_the_type(r.key)}
        for shape in self.shapes[:1]:
            labels = {k: v for k, v in shape.labels.items() if k.endswith("/arch")} | labels
        own = _own_labels(pool, template, self._world.base.derived(Landscape))
        found = self._with_room(self._make(pool, own, [Shape("", labels, {}, {})]))
        return [o for o in found if template.tolerates_node(o.node) and template.selects(o.node)]

    def _make(
        self, pool: NodePool, own: dict[str, str], shapes: list[Shape] | None = None
    ) -> Iterator[Offering]:
        landscape, spec = self._world.base.derived(Landscape), pool.spec.template.spec
        named = {r.key: r.values for r in _requirements(pool) if r.operator == "In"}
        kinds = named.get(CAPACITY_TYPE) or landscape.capacity_types.get(pool.name, [_ON_DEMAND])
        if any(r.key == CAPACITY_TYPE and r.operator != "In" for r in spec.requirements):
            kinds = (*kinds, SPOT)
        # Reserved capacity runs out, so it counts only where nothing else is allowed.
        kinds = [kind for kind in (SPOT, _ON_DEMAND) if kind in kinds] or list(kinds)
        zones = named.get(ZONE) or landscape.zones
        for shape, zone, kind in product(shapes or self.shapes, zones, kinds):
            labels = own | landscape.zonal_labels(zone) | shape.labels | {CAPACITY_TYPE: kind}
            if self.allows(pool, labels):
                status = NodeStatus(
                    _quantities(shape.capacity),
                    _quantities(shape.allocatable),
                    (Condition("Ready", "True"),),
                    node_info=landscape.sample(pool.name).status.node_info,
                )
                cloud = landscape.sample(pool.name).spec.provider_id
                meta = ObjectMeta(pool.name, labels=labels)
                node = Node(meta, "v1", NodeSpec(False, spec.taints, cloud), status)
                price = price_of(shape.capacity, spot=kind == SPOT)
                yield Offering(pool, shape, node, {}, price, zone, kind)


class Landscape:
    """What the nodes at time zero show of the labels that a new node gets."""

    def __init__(self, base: Base) -> None:
        self._base = base
        self.keys = {key for node in base.store.nodes for key in node.labels}
        self._by_zone = {node.zone: node for node in base.store.nodes}
        self.zones = sorted(filter(None, self._by_zone)) or [""]
        self._members: dict[str, list[Node]] = {}
        self.capacity_types: dict[str, list[str]] = {}
        for node in base.store.nodes:
            if pool := node.labels.get(NODE_POOL):
                self._members.setdefault(pool, []).append(node)
                self._by_zone[node.zone] = node
                kinds = self.capacity_types.setdefault(pool, [_ON_DEMAND])
                kinds += {node.labels.get(CAPACITY_TYPE, _ON_DEMAND)}.difference(kinds)
        self._common: dict[str, dict[str, str]] = {}

    def sample(self, pool: str) -> Node:
        """Return a node of the pool, else of another pool, else any."""
        near = (*self._members.get(pool, ())[:1], *(each[0] for each in self._members.values()))
        return next(iter((*near, *self._by_zone.values())), Node(ObjectMeta()))

    def zonal_labels(self, zone: str) -> dict[str, str]:
        node = self._by_zone.get(zone) or self.sample("")
        own = {key: value for key, value in node.labels.items() if _is_zonal(key)}
        if node.zone == zone:
            return own
        return {key: zone for key, value in own.items() if value == node.zone} | {ZONE: zone}

    def common_labels(self, pool: str) -> dict[str, str]:
        """Return the labels that all the pool's nodes have, and that its NodePool does not set."""
        if pool not in self._common:
            found = self._base.store.table(NodePool).get(pool)
            template = (found or NodePool(ObjectMeta())).spec.template
            declared = {*template.metadata.labels, *(r.key for r in template.spec.requirements)}
            members = self._members.get(pool, ())
            self._common[pool] = {
                key: value
                for key, value in self.sample(pool).labels.items()
                if key.endswith(_CLUSTER_WIDE)
                or (members and key not in declared and not _varies(key))
                if all(node.labels.get(key) == value for node in members)
            }
        return self._common[pool]


def _no_machines(*_: object) -> dict[tuple[object, ...], tuple[NodePool, list[Offering]]]:
    return {}


def _own_labels(pool: NodePool, template: Template | None, landscape: Landscape) -> dict[str, str]:
    """Return the labels that do not depend on the machine's type, zone or capacity type."""
    labels = landscape.common_labels(pool.name) | pool.spec.template.metadata.labels
    requirements = pool.spec.template.spec.requirements
    for each in requirements:
        unshown = _is_the_clouds(each.key) and each.key not in landscape.keys
        open_to_pods = not _varies(each.key) or (unshown and each.operator == "In")
        if open_to_pods and each.operator in ("In", "Exists", "Gt", "Lt", "Gte", "Lte"):
            wishes = _asked_for(template) if template else ()
            labels[each.key] = _value_for(each.key, [*requirements, *wishes])
    return labels | {NODE_POOL: pool.name}


def _requirements(pool: NodePool) -> list[PoolRequirement]:
    """A label in the pool's template also pins the machine's type, zone or capacity type."""
    labels = pool.spec.template.metadata.labels
    pinned = (PoolRequirement(key, "In", (labels[key],)) for key in labels if _varies(key))
    return [*pool.spec.template.spec.requirements, *pinned]


def _asked_for(template: Template) -> list[Requirement]:
    required = template.spec.affinity.node_affinity.required
    terms = required.node_selector_terms[:1] if required else ()
    equal = [Requirement(k, "In", (v,)) for k, v in template.spec.node_selector.items()]
    return [*equal, *(each for term in terms for each in term.match_expressions)]


def _value_for(key: str, requirements: Iterable[Requirement | PoolRequirement]) -> str:
    """Return a value that meets as many of the requirements as it can, the earliest first."""
    own = [each for each in requirements if each.key == key]
    values = [value for each in own for value in each.values]
    values += [str(int(value) + step) for value in values if value.isdecimal() for step in (1, -1)]
    return max([*values, "any"], key=lambda value: [each.matches({key: value}) for each in own])


def _quantities(resources: dict[str, int]) -> dict[str, str | int | float]:
    return {name: format_amount(name, value) for name, value in resources.items()}


def _is_zonal(key: str) -> bool:
    return key.endswith(("/zone", "/zone-id"))


def _varies(key: str) -> bool:
    return is_of_the_type(key) or _is_zonal(key) or key in (CAPACITY_TYPE, *_OF_ONE_NODE)


def _is_the_clouds(key: str) -> bool:
    return _varies(key) or key.endswith(_CLUSTER_WIDE)
