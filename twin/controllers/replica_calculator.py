"""How many replicas one CPU metric of an autoscaler asks for.

Upstream: pkg/controller/podautoscaler/replica_calculator.go,
pkg/controller/podautoscaler/metrics/utilization.go, pkg/controller/podautoscaler/metrics/client.go.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

from twin.application.cpu_usage import WINDOW_MS, Sample
from twin.engine.spans import MINUTE_MS, SECOND_MS
from twin.model.autoscaling import ResourceMetric
from twin.model.pod import FAILED, PENDING, Pod
from twin.model.quantity import CPU, amount
from twin.model.template import Template

# Upstream constant: the defaults of --horizontal-pod-autoscaler-cpu-initialization-period and
# --horizontal-pod-autoscaler-initial-readiness-delay.
_INITIALIZATION_MS: Final = 5 * MINUTE_MS
_INITIAL_READINESS_MS: Final = 30 * SECOND_MS


class MetricError(Exception):
    """The metric cannot be computed. The message, if any, tells the user of a lasting reason."""


@dataclass(frozen=True)
class ReplicaCalculator:
    """One sync of one autoscaler."""

    # Every pod that the target selects, and the samples of those that have one, by key.
    pods: list[Pod]
    samples: Mapping[str, Sample]
    current: int
    # The lowest and highest ratio of use to target that asks for no change.
    tolerated: tuple[float, float]
    pod_level_requests: bool
    now_ms: int

    def replicas(self, metric: ResourceMetric) -> int:
        """Upstream: GetResourceReplicas, calcPlainMetricReplicas."""
        used, unready, missing = self._grouped(metric.container)
        if not used:
            raise MetricError
        percent = metric.target.average_utilization or 80
        average = amount(CPU, metric.target.average_value or 0)
        requests = {} if average else {p.key: self._request(p.template, metric) for p in self.pods}

        def usage_ratio() -> float:
            # Upstream: GetMetricUsageRatio, GetResourceUtilizationRatio.
            if average:
                return sum(used.values()) // len(used) / average
            if not (requested := sum(requests[key] for key in used)):
                raise MetricError("their pods request no CPU")
            return sum(used.values()) * 100 // requested / percent

        # The pods that tell nothing are taken to speak against the change.
        first = usage_ratio()
        if first > 1:
            doubtful = dict.fromkeys(missing + unready, 0)
        else:
            doubtful = {k: average or requests[k] * max(100, percent) // 100 for k in missing}
        used |= doubtful if first != 1 else {}
        ratio = usage_ratio()
        wanted = math.ceil(ratio * len(used))
        reverses = (first - 1) * (ratio - 1) < 0 or (ratio - 1) * (wanted - self.current) < 0
        if self.tolerated[0] <= ratio <= self.tolerated[1] or (doubtful and reverses):
            return self.current
        return wanted

    def _grouped(self, container: str) -> tuple[dict[str, int], list[str], list[str]]:
        """Return the use of the pods that count, those still starting, and those without sample."""
        # Upstream: groupPods, getContainerMetrics.
        if container and any(container not in sample for sample in self.samples.values()):
            raise MetricError("a pod lacks the container that they measure")
        used, unready, missing = {}, [], []
        for pod in self.pods:
            sample = self.samples.get(pod.key)
            if pod.terminating or pod.phase == FAILED:
                continue
            if sample is None and pod.phase != PENDING:
                missing.append(pod.key)
            elif sample is None or self.now_ms < starting_until_ms(pod):
                unready.append(pod.key)
            else:
                used[pod.key] = sample[container] if container else sum(sample.values())
        return used, unready, missing

    def _request(self, template: Template, metric: ResourceMetric) -> int:
        """Upstream: calculateRequests, calculatePodRequestsFromContainers."""
        own = template.spec.resources
        if self.pod_level_requests and own and own.requests and not metric.container:
            requests = [template.requests.get(CPU)]
        else:
            # Sidecars count, and ordinary init containers do not.
            measured = (c for c in template.long_running if metric.container in ("", c.name))
            quantities = (c.resources.requests.get(CPU) for c in measured)
            requests = [None if each is None else amount(CPU, each) for each in quantities]
        if None in requests:
            raise MetricError("a container of their pods has no CPU request")
        return sum(filter(None, requests))


def starting_until_ms(pod: Pod) -> float:
    """Return until when the pod's CPU use is put down to its start, if the pod does not change."""
    # Upstream: groupPods.
    if pod.started_ms is None:
        return math.inf
    initialized_ms = pod.started_ms + _INITIALIZATION_MS
    if pod.ready:
        return min(initialized_ms, pod.ready_since_ms + WINDOW_MS)
    never_ready = pod.ready_since_ms < pod.started_ms + _INITIAL_READINESS_MS
    return math.inf if never_ready else initialized_ms
