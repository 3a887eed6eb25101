"""Lists the faults that can happen to a cluster."""

from collections.abc import Collection, Iterator
from typing import Final

from twin.drivers.simulated.prepared import PreparedCluster
from twin.drivers.studies.nodes import chosen_nodes, hostnames, nothing_to_lose, selector_of
from twin.model.karpenter import NODE_POOL, NodePool
from twin.model.meta import DO_NOT_DISRUPT, HOSTNAME, ZONE
from twin.model.node import Node
from twin.refs import BATCH_KINDS, kind_of
from twin.reports.audit.faults import Fault
from twin.start.node_pools import Providers

# A larger pool is upgraded in part. Each of its nodes is still drained alone.
MOST_UPGRADED: Final = 50
_RESTARTED: Final = ("Deployment", "StatefulSet", "DaemonSet", "Rollout")


class Faults:
    def __init__(self, prepared: PreparedCluster) -> None:
        self._base, self._store = prepared.base, prepared.base.store
        self.providers = Providers(prepared.profile.config().addons)
        self.nodes = [n for n in chosen_nodes(self._store) if not nothing_to_lose(n, self._store)]
        self._hostnames = hostnames(self._store)

    def every(self) -> list[Fault]:
        return self.around({node.name for node in self.nodes}, self._base.initial.workloads)

    def around(self, names: Collection[str], workloads: Collection[str]) -> list[Fault]:
        """Return the faults of these nodes and workloads, and of all zones, the longest first."""
        nodes = [node for node in self.nodes if node.name in names]
        faults = [*self.upgrades(nodes), *self._zones()]
        if any(map(self.providers.is_spot, nodes)):
            faults.append(Fault("spot", "30 % of the spot nodes", "spot-reclaim"))
        faults += (Fault("crash", n.name, "node-failure", (("node", n.name),)) for n in nodes)
        faults += (self._drain(node.name) for node in nodes if node.ready)
        restarted = sorted(filter(self.restarts, workloads))
        return faults + [
            Fault("restart", ref, "rollout", (("workload", ref),)) for ref in restarted
        ]

    def restarts(self, ref: str) -> bool:
        """Whether `kubectl rollout restart` would replace any of its pods."""
        if kind_of(ref) not in _RESTARTED or not self._base.pods_of(ref):
            return False
        found = self._store.find(ref)
        return found is not None and not getattr(getattr(found, "spec", None), "paused", False)

    def never_restarted(self) -> list[str]:
        refs = (ref for ref in self._base.initial.workloads if self._base.pods_of(ref))
        return [r for r in refs if kind_of(r) not in (*BATCH_KINDS, "Pod") and not self.restarts(r)]

    def pools(self) -> dict[str, list[Node]]:
        """The nodes in service, by the words that name their pool."""
        pools: dict[str, list[Node]] = {}
        for node in (node for node in self.nodes if node.ready):
            name, other = self.providers.pool_of(node), "the workers"
            other = "the control plane" if node.is_control_plane else other
            pools.setdefault(f"pool {name}" if name else other, []).append(node)
        return pools

    def _drain(self, name: str) -> Fault:
        """A bare pod that ends by itself stops kubectl only for now, so that drain is forced."""
        bare = [pod for pod in self._store.pods.on(name) if pod.active and not pod.owner]
        passing = bare and all(pod.template.spec.restart_policy != "Always" for pod in bare)
        return Fault(
            "drain", name, "drain", (("node", name), ("force", "true"))[: 1 + bool(passing)]
        )

    def _zones(self) -> Iterator[Fault]:
        """With one zone, its loss is the loss of the cluster, which no manifest can help."""
        zones = {node.zone: node for node in reversed(self.nodes) if node.zone}
        for zone, node in sorted(zones.items()) if len(zones) > 1 else ():
            named = ("zone", zone) if ZONE in node.labels else None
            yield Fault("zone", zone, "zone-outage", (named or ("node", node.name),))

    def upgrades(self, nodes: list[Node]) -> Iterator[Fault]:
        names = {node.name for node in nodes}
        for words, pool in sorted(self.pools().items(), key=lambda each: -len(each[1])):
            chosen = [node for node in pool if node.name in names]
            chosen = sorted(chosen, key=self._is_delicate, reverse=True)[:MOST_UPGRADED]
            if chosen and (fault := self._upgrade(words, chosen)):
                yield fault

    def _is_delicate(self, node: Node) -> tuple[bool, bool]:
        """An upgrade differs from a drain for an annotation, and for a disk."""
        pods = self._store.pods.on(node.name)
        marked = [node.metadata.annotations, *(pod.annotations or {} for pod in pods)]
        disks = any(pod.template.claims(pod.name) for pod in pods)
        return any(DO_NOT_DISRUPT in each for each in marked), disks

    def _upgrade(self, words: str, nodes: list[Node]) -> Fault | None:
        """Upgrade the nodes as their pool's owner would."""
        first, entry = nodes[0], self.providers.of(nodes[0])
        name, selector = self.providers.pool_of(first), self._selector(nodes)
        if selector is None:
            return None
        if name in self._store.table(NodePool) and NODE_POOL in first.labels:
            whole = selector == f"{NODE_POOL}={name}"
            params = (("nodePool", name), ("selector", selector))[: 1 if whole else 2]
            return Fault("upgrade", words, "karpenter-drift", params)
        preset = "preset", entry.upgrade if entry else "in-place"
        return Fault("upgrade", words, "pool-upgrade", (preset, ("selector", selector)))

    def _selector(self, nodes: list[Node]) -> str | None:
        """Name the nodes by one label if that can be, and else by their hostnames."""
        first, names = nodes[0], {node.name for node in nodes}
        pool = self.providers.pool_of(first)
        labels = sorted(first.labels.items(), key=lambda e: (e[0] != NODE_POOL, e[1] != pool))
        for key, value in labels:
            if {node.name for node in self._store.nodes if node.labels.get(key) == value} == names:
                return f"{key}={value}"
        if not self._hostnames:
            return None
        return str(selector_of(HOSTNAME, sorted(self._hostnames[name] for name in names)))
