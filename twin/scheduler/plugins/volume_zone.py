"""VolumeZone: a volume labelled with a zone or region holds its pod there.

Upstream: pkg/scheduler/framework/plugins/volumezone/volume_zone.go.
"""

from collections.abc import Sequence
from typing import Final

from twin.model.meta import REGION, ZONE
from twin.model.pod import Pod
from twin.model.selector import Requirement
from twin.model.storage import PersistentVolume
from twin.scheduler.cluster import Cluster
from twin.scheduler.plugin import BuiltInFilter, Rejection, Tie

REASON: Final = "node(s) had no available volume zone"
# Each label, and the newer one that a node may have in its place. Upstream: translateToGALabel.
_LABELS: Final = {
    ZONE: ZONE,
    REGION: REGION,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
}


class VolumeZone(BuiltInFilter):
    name = "VolumeZone"
    reads_storage = True

    def pre_filter(self, pod: Pod, cluster: Cluster) -> str | None:
        """Upstream: VolumeZone.getPVbyPod."""
        for claim in cluster.claims_of(pod):
            name = claim.spec.volume_name
            if name and name not in cluster.store.volumes and cluster.saw(PersistentVolume.kind()):
                return f'persistentvolume "{name}" not found'
        return None

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        """Upstream: VolumeZone.Filter."""
        nodes = cluster.nodes
        elsewhere, ties = nodes.filled(False), []
        for claim in cluster.claims_of(pod):
            volume = cluster.store.volumes.get(claim.spec.volume_name)
            for key, newer in _LABELS.items():
                if volume and (value := volume.metadata.labels.get(key)):
                    places = tuple(place.strip() for place in value.split("__"))
                    unlabelled = nodes.domains(key).ids == 0
                    there = nodes.meeting(Requirement(key, "In", places))
                    there |= unlabelled & nodes.meeting(Requirement(newer, "In", places))
                    elsewhere |= ~there
                    ties.append(Tie(claim.name, key, places))
        if not ties:
            return ()
        # A node with none of the labels is taken to be in a cluster of one zone.
        labelled = nodes.filled(False)
        for key in _LABELS:
            labelled |= nodes.domains(key).ids > 0
        return [Rejection(REASON, elsewhere & labelled, True, ties[0])]
