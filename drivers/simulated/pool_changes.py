"""Doubts the changes to an autoscaler and its objects whose effect the snapshot cannot show."""

from typing import TYPE_CHECKING, Final

from twin.model.karpenter import NODE_POOL, NodeClaim, NodeClassReference, NodePool, is_node_class
from twin.model.meta import Object
from twin.model.workloads import Deployment
from twin.run import Doubt
from twin.words import listed
from twin.world import World

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest

_SETTINGS: Final = ("args", "command", "env")


def doubt_if_unseen(world: World, manifest: "Manifest", *, creates: bool) -> bool:
    """Call this for an object that the store lacks. Return whether the real cluster may have it."""
    kind, name, base = manifest.kind, manifest.name, world.base
    if kind not in (NodePool.kind(), NodeClaim.kind()) or base.store.find(f"/{kind}/{name}"):
        return False
    has_nodes = kind == NodePool.kind() and name in _pools_with_nodes(world)
    if not has_nodes and (creates or base.saw(kind)):
        return False
    summary = f"{kind}/{name} changes, and the snapshot does not show what it was"
    remedy = "add `kubectl get nodepools,nodeclaims -o json` with another --snapshot"
    world.history.doubt(Doubt("unmodelled-change", None, summary, remedy))
    return True


def doubt_node_class(world: World, manifest: "Manifest", *, deleted: bool = False) -> bool:
    """Return whether it is a node class that pools use, and that is deleted or may differ."""
    if not is_node_class(manifest.kind) or not (pools := _pools_using(world, manifest)):
        return False
    snapshot, what = world.base.snapshot, f"{manifest.kind}/{manifest.name}"
    stored = (c for c in snapshot.custom_resources if f"{c.kind}/{c.metadata.name}" == what)
    before = next((each.spec.fingerprint for each in stored), "")
    if deleted:
        summary = f"{what} is deleted, after which NodePool {listed(pools)} may launch no node"
        remedy = "first point the pool's nodeClassRef at another class"
    elif before and before == manifest.class_fingerprint(snapshot.salt):
        return False
    else:
        how = "changes" if before else "is not in the snapshot, and may change"
        summary = f"{what} {how}, which may drift every node of NodePool {listed(pools)}"
        remedy = f"rehearse `karpenter-drift --set nodePool={pools[0]}`"
    world.history.doubt(Doubt("unmodelled-change", None, summary, remedy))
    return True


def doubt_settings(world: World, old: Object | None, new: Object) -> None:
    """An autoscaler's settings are read once, from the snapshot."""
    if not (isinstance(old, Deployment) and isinstance(new, Deployment)):
        return
    addons = world.addons
    is_autoscaler = any(new.ref in addons.workloads[a.name] for a in addons.providing("nodes"))
    if is_autoscaler and _settings(old) != _settings(new):
        summary = f"the arguments or variables of {new.ref} change, and the twin keeps the old ones"
        remedy = "give the whole new Deployment with a second --snapshot, rather than as a change"
        world.history.doubt(Doubt("unmodelled-change", None, summary, remedy))


def _settings(deployment: Deployment) -> list[dict[str, str]]:
    return [
        {path: mark for path, mark in each.lost.items() if path.startswith(_SETTINGS)}
        for each in deployment.spec.template.spec.containers
    ]


def _pools_using(world: World, manifest: "Manifest") -> list[str]:
    """Return those with nodes. One that the snapshot lacks may use any class."""
    # In v1beta1 a reference needs no kind.
    references = [NodeClassReference(kind, manifest.name) for kind in (manifest.kind, "")]
    table = world.store.table(NodePool)
    pools = ((name, table.get(name)) for name in sorted(_pools_with_nodes(world)))
    return [
        n for n, pool in pools if not pool or pool.spec.template.spec.node_class_ref in references
    ]


def _pools_with_nodes(world: World) -> set[str]:
    return {node.labels[NODE_POOL] for node in world.store.nodes if NODE_POOL in node.labels}
