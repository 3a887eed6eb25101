"""Indexes of the cluster at time zero, built on first use and shared by all its runs."""

from collections import defaultdict
from functools import cached_property

from twin.model.selector import LabelSelector
from twin.reports.verdict.identity import finding_id
from twin.reports.verdict.judgement import Finding
from twin.run import Initial, InitialWorkload


class Zero:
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

    @cached_property
    def broken(self) -> dict[str, Finding]:
        """A note on each workload that was short already. Jobs come and go by design."""
        return {
            ref: _already_short(ref, self._initial.workloads[ref])
            for ref in self._initial.short
            if ref.split("/")[1] not in {"Job", "CronJob"}
        }


def zero_of(initial: Initial) -> Zero:
    # Kept on the value itself, as its cached properties are, so that the two die together.
    zero: Zero = vars(initial).setdefault("_zero", Zero(initial))
    return zero


def services_of(ref: str, workload: InitialWorkload) -> list[str]:
    namespace = ref.partition("/")[0]
    names = {name for pod in workload.pods for name in pod.services}
    return [f"{namespace}/{name}" for name in sorted(names)]


def _already_short(ref: str, workload: InitialWorkload) -> Finding:
    staying = [pod for pod in workload.pods if not pod.terminating]
    ready, gated = sum(pod.ready for pod in staying), sum(pod.gated for pod in staying)
    states = {
        "gated": gated,
        "Pending": sum(not pod.node for pod in staying) - gated,
        "not Ready": sum(bool(pod.node) and not pod.ready for pod in staying),
        "terminating": len(workload.pods) - len(staying),
    }
    return Finding(
        finding_id("already-short", ref, workload),
        "info",
        ref,
        f"had {ready} of {workload.desired} Ready before the run began",
        ", ".join(f"{number} {state}" for state, number in states.items() if number),
        category="pre-existing",
        at_seconds=0.0,
        missing_replicas=workload.desired - ready,
    )
