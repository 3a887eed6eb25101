"""NodeVolumeLimits: a node can attach only so many volumes of each driver.

Upstream: pkg/scheduler/framework/plugins/nodevolumelimits/csi.go.
"""

from collections.abc import Iterable, Sequence
from typing import Final

import numpy as np

from twin.apiserver.volume_binding import class_of, driver_of
from twin.engine.store import Table
from twin.model.pod import Pod
from twin.model.storage import CSINode
from twin.scheduler.arrays import Ints, true_rows
from twin.scheduler.cluster import Cluster
from twin.scheduler.plugin import BuiltInFilter, Rejection, Some
from twin.scheduler.pod_info import ATTACHMENT
from twin.scheduler.topology_counts import Group

REASON: Final = "node(s) exceed max volume count"
_UNLIMITED: Final = 2**31


class NodeVolumeLimits(BuiltInFilter):
    name = "NodeVolumeLimits"
    reads_storage = True

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        """Upstream: CSILimits.Filter."""
        nodes, topology = cluster.nodes, cluster.topology
        full = nodes.filled(False)
        for driver, wanted in _volumes([pod], cluster).items():
            limits = _limits(driver, cluster)
            if limits is None:
                continue
            # A node has no more volumes than mounts, so only nodes with many need a real count.
            mounts = topology.per_domain(topology.using(ATTACHMENT), nodes.each_alone())[1:]
            for row in true_rows(mounts + len(wanted) > limits):
                attached = _volumes(cluster.pods_on(row), cluster).get(driver, set())
                full[row] |= not wanted <= attached and len(wanted | attached) > limits[row]
        return [Rejection(REASON, full)]

    def groups(self, pod: Pod, cluster: Cluster) -> list[Group]:
        limited = any(_limits(driver, cluster) is not None for driver in _volumes([pod], cluster))
        return [cluster.topology.using(ATTACHMENT)] if limited else []

    def explain(self, pod: Pod, cluster: Cluster, rejection: Rejection, nodes: Some) -> str:
        return f"{nodes} cannot attach another volume"


def _volumes(pods: Iterable[Pod], cluster: Cluster) -> dict[str, set[str]]:
    """Return the distinct volumes by driver; a claim stands in for one yet to be provisioned."""
    # Upstream: CSILimits.filterAttachableVolumes.
    store = cluster.store
    found: dict[str, set[str]] = {}
    for pod in pods:
        for claim in cluster.claims_of(pod):
            if volume := store.volumes.get(claim.spec.volume_name):
                found.setdefault(volume.driver, set()).add(volume.name)
            elif storage_class := class_of(store, claim):
                found.setdefault(driver_of(storage_class), set()).add(claim.key)
        for inline in pod.template.spec.volumes:
            if disk := inline.aws_elastic_block_store:
                found.setdefault("ebs.csi.aws.com", set()).add(disk.volume_id)
            if disk := inline.gce_persistent_disk:
                found.setdefault("pd.csi.storage.gke.io", set()).add(disk.pd_name)
    return found


def _limits(driver: str, cluster: Cluster) -> Ints | None:
    by_node = cluster.store.table(CSINode).derived(_declared).get(driver)
    if by_node is None:
        return None
    nodes = cluster.nodes
    source, limits = nodes.by_labels.get((REASON, driver), (None, None))
    if source is not by_node:
        limits = np.array([by_node.get(name, _UNLIMITED) for name in nodes.names], np.int64)
        nodes.by_labels.keep((REASON, driver), (by_node, limits))
    known: Ints = limits
    return known


def _declared(csi_nodes: Table[CSINode]) -> dict[str, dict[str, int]]:
    """Upstream: getVolumeLimits."""
    limits: dict[str, dict[str, int]] = {}
    for node in csi_nodes:
        for driver in node.spec.drivers:
            if driver.allocatable.count is not None:
                limits.setdefault(driver.name, {})[node.name] = driver.allocatable.count
    return limits
