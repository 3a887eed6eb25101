"""The CPU that simulated traffic uses, as the metrics API would report it."""

import math
from typing import Final, TypeAlias

from twin.application.behaviors import Behaviors
from twin.application.traffic import TrafficModel
from twin.engine.spans import SECOND_MS
from twin.model.pod import RUNNING, Pod
from twin.model.quantity import CPU, amount
from twin.model.storage import Resources
from twin.world import World

# Assumed: a sample covers this long, as with the --metric-resolution of metrics-server's manifest.
WINDOW_MS: Final = 15 * SECOND_MS

# The millicores that each container of a pod uses, by name.
Sample: TypeAlias = dict[str, int]


class CpuUsage:
    def __init__(self, world: World, traffic: TrafficModel, behaviors: Behaviors) -> None:
        self._world, self._traffic, self._behaviors = world, traffic, behaviors

    def is_known(self, pods: list[Pod]) -> bool:
        """Whether the scenario sends these pods traffic, and says what that costs them."""
        costs = (c.cpu_per_request_millicores for p in pods for c in self._behaviors.of(p).values())
        return any(costs) and bool(self._traffic.rate_to(pods))

    def samples(self, pods: list[Pod]) -> dict[str, Sample]:
        """Return a sample of each pod that runs on a live node, by key."""
        ready = [pod for pod in pods if pod.ready and pod.active]
        # A sample looks back, so it does not yet show the load that a newly Ready pod took over.
        since_ms = self._world.clock.now_ms - WINDOW_MS
        loaded = [pod for pod in ready if pod.ready_since_ms <= since_ms] or ready
        rates = dict.fromkeys(
            (p.key for p in loaded), self._traffic.rate_to(pods) / (len(loaded) or 1)
        )
        return {p.key: self._sample(p, rates.get(p.key, 0)) for p in pods if self._is_scraped(p)}

    def _is_scraped(self, pod: Pod) -> bool:
        node = self._world.store.nodes.get(pod.node)
        # A Ready pod that does not serve has died, and the API has yet to hear of it.
        dead = pod.ready and not pod.serving
        return pod.phase == RUNNING and not dead and bool(node and node.readiness != "Unknown")

    def _sample(self, pod: Pod, rate: float) -> Sample:
        """Limits throttle each container, and then the pod as a whole."""
        behaviors = self._behaviors.of(pod)
        used = {
            c.name: min(
                rate * (behaviors[c.name].cpu_per_request_millicores or 0), _limit(c.resources)
            )
            for c in pod.template.long_running
        }
        share = min(1, _limit(pod.template.spec.resources) / (sum(used.values()) or 1))
        return {name: math.ceil(round(cpu * share, 6)) for name, cpu in used.items()}


def _limit(resources: Resources | None) -> float:
    return amount(CPU, resources.limits.get(CPU, 0) if resources else 0) or math.inf
