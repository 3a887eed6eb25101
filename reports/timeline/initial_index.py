"""Indexes of the cluster at time zero, built on first use and shared by all its runs."""

from collections import defaultdict
from functools import cached_property

from twin.model.selector import LabelSelector
from twin.refs import namespace_of
from twin.run import Initial, InitialWorkload


class InitialIndex:
    def __init__(self, initial: Initial) -> None:
        self._initial = initial
        self._matching: dict[str, list[str]] = {}

    def matching(self, selector: LabelSelector) -> list[str]:
        """Return the workloads with a pod that the selector matches."""
        if (key := str(selector)) not in self._matching:
            workloads = self._initial.workloads.items()
            self._matching[key] = [r for r, w in workloads if any(map(selector.matches, w.labels))]
        return self._matching[key]

    @cached_property
    def pods_by_node(self) -> dict[str, list[tuple[str, str]]]:
        """Each pod as (workload, name)."""
        index = defaultdict(list)
        for ref, workload in self._initial.workloads.items():
            for pod in workload.pods:
                index[pod.node].append((ref, pod.name))
        return dict(index)

    @cached_property
    def backends(self) -> dict[str, list[str]]:
        """The workloads behind each `NAMESPACE/SERVICE`."""
        index = defaultdict(list)
        for ref, workload in self._initial.workloads.items():
            for service in services_of(ref, workload):
                index[service].append(ref)
        return dict(index)


def services_of(ref: str, workload: InitialWorkload) -> list[str]:
    namespace = namespace_of(ref)
    names = {name for pod in workload.pods for name in pod.services}
    return [f"{namespace}/{name}" for name in sorted(names)]
