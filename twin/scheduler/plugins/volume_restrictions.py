"""VolumeRestrictions: some disks and claims serve only one pod at a time.

Upstream: pkg/scheduler/framework/plugins/volumerestrictions/volume_restrictions.go.
"""

from collections.abc import Sequence
from typing import Final

from twin.model.pod import Pod
from twin.model.storage import PersistentVolumeClaim
from twin.scheduler import features
from twin.scheduler.cluster import Cluster
from twin.scheduler.plugin import BuiltInFilter, Rejection, Some
from twin.scheduler.pod_info import Claim, Disk, disks
from twin.scheduler.topology_counts import Group

REASON_DISK: Final = "node(s) had no available disk"
REASON_ONCE_POD: Final = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)
_OLD_REASON_ONCE_POD: Final = (
    "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"
)


class VolumeRestrictions(BuiltInFilter):
    name = "VolumeRestrictions"
    reads_storage = True

    def pre_filter(self, pod: Pod, cluster: Cluster) -> str | None:
        """Upstream: VolumeRestrictions.readWriteOncePodPVCsForPod."""
        for volume in pod.template.spec.volumes:
            source = volume.persistent_volume_claim
            missing = source and f"{pod.namespace}/{source.claim_name}" not in cluster.store.claims
            if source and missing and cluster.saw(PersistentVolumeClaim.kind()):
                return f'persistentvolumeclaim "{source.claim_name}" not found'
        return None

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        """Upstream: satisfyVolumeConflicts, satisfyReadWriteOncePod."""
        clashing = cluster.hosts_of(_disk_conflicts(pod, cluster))
        found = [Rejection(REASON_DISK, clashing)]
        for key in _exclusive_claims(pod, cluster):
            if cluster.hosts_of([cluster.topology.using(Claim(key))]).any():
                old = cluster.version < features.NEW_READ_WRITE_ONCE_POD_MESSAGE
                reason = _OLD_REASON_ONCE_POD if old else REASON_ONCE_POD
                return [*found, Rejection(reason, ~clashing, False, key)]
        return found

    def groups(self, pod: Pod, cluster: Cluster) -> list[Group]:
        users = [cluster.topology.using(Claim(key)) for key in _exclusive_claims(pod, cluster)]
        return users + _disk_conflicts(pod, cluster)

    def explain(self, pod: Pod, cluster: Cluster, rejection: Rejection, nodes: Some) -> str:
        if rejection.reason == REASON_DISK:
            return f"another pod holds its disk on {nodes}"
        return f"another pod still uses its ReadWriteOncePod claim {rejection.detail}"


def _disk_conflicts(pod: Pod, cluster: Cluster) -> list[Group]:
    """Two users of a disk conflict unless both can share it. Upstream: isVolumeConflict."""
    return [
        cluster.topology.using(Disk(disk.identity, not disk.exclusive))
        for volume in pod.template.spec.volumes
        for disk in disks(volume)
    ]


def _exclusive_claims(pod: Pod, cluster: Cluster) -> list[str]:
    claims = cluster.claims_of(pod)
    return [claim.key for claim in claims if "ReadWriteOncePod" in claim.spec.access_modes]
