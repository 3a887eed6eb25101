"""What carries over between pods alike that are placed in a row, while nothing else changes.

No upstream file: kube-scheduler v1.34 filters and scores each pod afresh.
"""

from collections.abc import Sequence

from twin.derived import cached
from twin.model.pod import Pod
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerProfile
from twin.scheduler.filtering import Filtering
from twin.scheduler.plugin import Score


class Streak:
    def __init__(self, pod: Pod, cluster: Cluster, profile: SchedulerProfile) -> None:
        # This may be an earlier pod's, if the same nodes are still feasible.
        self.filtering = Filtering(pod, cluster, profile)
        # The plugins besides `resource_scores` that have not answered with a `Skip`.
        self.scorers: Sequence[tuple[Score, int]] = profile.other_scores
        # Where the last pod went, and the cluster's generation with that pod on it.
        self._row = self._generation = -1

    def placed(self, row: int) -> None:
        self._row, self._generation = row, self.filtering.cluster.generation

    def try_next(self, pod: Pod) -> bool:
        """Go on with this pod, unless it or the cluster differs, and return whether it went on."""
        earlier, cluster = self.filtering.pod, self.filtering.cluster
        alike = pod.template is earlier.template and pod.owner == earlier.owner
        if not alike or cluster.generation != self._generation:
            return False
        if not (self._compete_only_for_room and cluster.room.surely_fits(pod.template, self._row)):
            self.filtering = Filtering(pod, cluster, self.filtering.profile)
        return True

    @cached
    def _compete_only_for_room(self) -> bool:
        """Whether a pod can bar the next from no node but its own, and that only by filling it.

        A claim or a nomination is one pod's own, and a user's plugin may read anything.
        """
        filtering = self.filtering
        own = filtering.has_attachments or filtering.cluster.nominations
        return not (own or filtering.profile.installed or filtering.depends_on(filtering.pod))
