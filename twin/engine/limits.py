"""The most that the twin simulates. To ask for more, by whatever route, is bad input."""

from collections.abc import Mapping
from typing import Final

from twin.errors import InputError

# Our own: the replicas of one workload, and of all together.
MAX_REPLICAS: Final = 200_000
MAX_PODS: Final = 1_000_000
# Our own: the nodes that `--nodes` supplies, and those that a run adds.
MAX_NODES: Final = 20_000
# Our own: a run has a row for each second of each target of its traffic.
MAX_TRAFFIC_ROWS: Final = 2_000_000

_FEWER: Final = "ask for fewer in the manifest, step or autoscaler that sets them"


class Replicas:
    """How many pods each controller wants. A count past a limit is refused before a pod is made."""

    def __init__(self, counts: Mapping[str, int]) -> None:
        self._counts, self._total = dict(counts), sum(counts.values())
        if self._total > MAX_PODS:
            raise self._too_many(max(counts, key=counts.__getitem__))

    def set(self, ref: str, count: int) -> None:
        if count > MAX_REPLICAS:
            problem = f"{ref} wants {count:,} replicas, over the limit of {MAX_REPLICAS:,}"
            raise InputError(f"{problem}; {_FEWER}")
        self._total += count - self._counts.get(ref, 0)
        self._counts[ref] = count
        if self._total > MAX_PODS:
            raise self._too_many(ref)

    def _too_many(self, ref: str) -> InputError:
        problem = f"the workloads want {self._total:,} replicas, over the limit of {MAX_PODS:,}"
        return InputError(f"with the {self._counts[ref]:,} of {ref}, {problem}; {_FEWER}")


def check_added_nodes(count: int, cause: str) -> None:
    if count > MAX_NODES:
        problem = f"with {cause}, the run adds {count:,} nodes, over the limit of {MAX_NODES:,}"
        raise InputError(f"{problem}; ask for fewer in the step, node group or pool")


def check_traffic(targets: int, seconds: int) -> None:
    if targets * seconds > MAX_TRAFFIC_ROWS:
        raise InputError(
            f"traffic is recorded for up to {MAX_TRAFFIC_ROWS:,} seconds over all entries, and "
            f"this run has {targets} for {seconds:,} seconds each; shorten it, or send to fewer"
        )
