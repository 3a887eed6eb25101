"""Requests to Services go to the endpoints that kube-proxy knows, and fail if those are dead.

Upstream: pkg/proxy/iptables/proxier.go, pkg/proxy/runner/bounded_frequency_runner.go.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Final

from twin.apiserver.endpoints import called_port, endpoints, listens
from twin.application.behaviors import Behaviors
from twin.engine.spans import SECOND_MS
from twin.model.pod import Pod
from twin.model.policy import Service
from twin.model.template import Template
from twin.run import Doubt, TrafficRow
from twin.world import World

# Upstream constant: --iptables-min-sync-period. kube-proxy writes its rules at most this often.
_MIN_SYNC_MS: Final = SECOND_MS


@dataclass
class _Flow:
    rate_per_second: float
    # Clients go on calling this port, whatever becomes of it. None if the Service is new.
    port: int | None
    # The key and uid of each pod in kube-proxy's rules, and how many of those pods answer.
    routes: dict[str, str] = field(default_factory=dict)
    answering: float = 0
    # The keys of those pods that do not listen on the target port.
    refusing: set[str] = field(default_factory=set)
    # Each time at which the share of failing requests changed, with the new share.
    failing: list[tuple[int, float]] = field(default_factory=list)
    synced_ms: int = -_MIN_SYNC_MS
    sync_due: bool = False

    def count(self, answering: float, now_ms: int) -> None:
        self.answering = answering
        share = 1 - answering / len(self.routes) if self.routes else 1.0
        if not self.failing or self.failing[-1][1] != share:
            self.failing.append((now_ms, share))


class TrafficModel:
    def __init__(self, world: World, behaviors: Behaviors) -> None:
        self._world, self._behaviors = world, behaviors
        self._draws = world.draws("endpoints")
        self._flows = {
            each.service: _Flow(each.rate_per_second, called_port(world.base, each.service))
            for each in world.config.traffic
        }
        self._selecting: dict[Template, list[str]] = {}
        # For each workload, the highest request rate that has overloaded one of its pods.
        self._heaviest: dict[str, float] = {}
        self._has_capacity = any(b.capacity_per_second is not None for b in world.config.behaviors)
        if self._flows:
            world.store.pods.watch(self._pod_changed)
            world.store.services.watch(self._service_changed)
            world.on_resume.append(lambda: self._sync_soon(*self._flows))
            for key in self._flows:
                self._sync(key)
                self._flows[key].synced_ms = -_MIN_SYNC_MS

    def rate_to(self, pods: list[Pod]) -> float:
        """Return the requests a second that are meant for these pods."""
        keys = dict.fromkeys(key for pod in pods for key in self._services_of(pod.template))
        return sum(self._flows[key].rate_per_second for key in keys)

    def rows(self, ended_ms: int, *, settled: bool) -> list[TrafficRow]:
        """Return the requests and failures of each Service in each second, up to a whole second.

        If requests still fail when the cluster has settled, one more second is added to show that.
        """
        lasts = settled and any(flow.failing[-1][1] for flow in self._flows.values())
        seconds = max(1, -(-ended_ms // SECOND_MS) + lasts)
        rows = []
        for key, flow in self._flows.items():
            failed_ms = [0.0] * seconds
            ends = [at_ms for at_ms, _ in flow.failing[1:]] + [seconds * SECOND_MS]
            for (start_ms, share), end_ms in zip(flow.failing, ends, strict=True):
                last = min(seconds, -(-end_ms // SECOND_MS)) if share else 0
                for second in range(start_ms // SECOND_MS, last):
                    from_ms = second * SECOND_MS
                    overlap_ms = min(end_ms, from_ms + SECOND_MS) - max(start_ms, from_ms)
                    failed_ms[second] += share * overlap_ms
            namespace, name = key.split("/")
            rate = flow.rate_per_second
            rows += [
                TrafficRow(second, namespace, name, rate, round(rate * failed / SECOND_MS, 3))
                for second, failed in enumerate(failed_ms)
            ]
        return sorted(rows, key=lambda row: row.time_s)

    def _services_of(self, template: Template) -> list[str]:
        if template not in self._selecting:
            services = self._world.store.services_of(template)
            self._selecting[template] = [s.key for s in services if s.key in self._flows]
        return self._selecting[template]

    def _service_changed(self, old: Service | None, new: Service | None) -> None:
        self._selecting.clear()
        if (service := new or old) and service.key in self._flows:
            self._sync_soon(service.key)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is None:
            return
        keys = self._services_of(old.template)
        if new and new.template is not old.template:
            keys = keys + self._services_of(new.template)
        if not keys:
            return
        if change := bool(new and new.serving) - old.serving:
            self._serving_changed(old, change, keys)
        if new is None or _as_endpoint(old) != _as_endpoint(new):
            self._sync_soon(*keys)

    def _serving_changed(self, pod: Pod, change: int, keys: list[str]) -> None:
        if self._has_capacity:
            self._measure(keys)
            return
        for flow in (self._flows[key] for key in dict.fromkeys(keys)):
            if flow.routes.get(pod.key) == pod.uid and pod.key not in flow.refusing:
                flow.count(flow.answering + change, self._world.clock.now_ms)

    def _sync_soon(self, *keys: str) -> None:
        """Upstream: BoundedFrequencyRunner.Loop."""
        clock = self._world.clock
        for key in keys:
            flow = self._flows[key]
            if not flow.sync_due:
                flow.sync_due = True
                latency_ms = self._draws.span_ms(self._world.settings.endpoint_latency, key)
                throttled_ms = flow.synced_ms + _MIN_SYNC_MS - clock.now_ms
                clock.after(max(latency_ms, throttled_ms), self._sync, key)

    def _sync(self, key: str) -> None:
        """Upstream: Proxier.syncProxyRules."""
        world, flow = self._world, self._flows[key]
        flow.sync_due = False
        if not world.control_plane_up:
            return
        service = world.store.services.get(key)
        if service and service.selector is None:
            summary = f"Service {key} has no selector, so the twin cannot tell its endpoints"
            remedy = "send traffic to its pods' Service"
            world.history.doubt(Doubt("no-selector", None, summary, remedy))
            flow.failing = [(0, 0)]
            return
        routes, flow.refusing = {}, set()
        if service and ((port := service.tcp_port(flow.port)) or not flow.port):
            pods = endpoints(world.store, service, port)
            routes = {pod.key: pod.uid for pod in pods}
            alike = {pod.template: pod for pod in pods}
            closed = {t for t, pod in alike.items() if not listens(world.base, service, port, pod)}
            flow.refusing = {pod.key for pod in pods if pod.template in closed}
        if routes != flow.routes:
            flow.routes, flow.synced_ms = routes, world.clock.now_ms
        self._measure([key])

    def _measure(self, keys: list[str]) -> None:
        load: defaultdict[str, float] = defaultdict(float)
        if self._has_capacity:
            # Services can share pods, so a change to one may overload the pods of another.
            keys = list(self._flows)
            for flow in self._flows.values():
                for key in flow.routes:
                    load[key] += flow.rate_per_second / len(flow.routes)
        for flow in (self._flows[key] for key in keys):
            open_ = (route for route in flow.routes.items() if route[0] not in flow.refusing)
            shares = (self._answered_share(key, uid, load[key]) for key, uid in open_)
            flow.count(sum(shares), self._world.clock.now_ms)

    def _answered_share(self, key: str, uid: str, load: float) -> float:
        pod = self._world.store.pods.get(key)
        if pod is None or pod.uid != uid or not pod.serving:
            return 0
        if not load:
            return 1
        limits = (behavior.capacity_per_second for behavior in self._behaviors.of(pod).values())
        limit = min((limit for limit in limits if limit is not None), default=load)
        if limit < load and self._heaviest.get(pod.workload, 0) < load:
            self._heaviest[pod.workload] = load
            cause = f"a pod gets {load:,.0f} requests a second, and can answer {limit:,.0f}"
            self._world.history.workload(pod.workload, "overloaded", cause=cause)
        return min(1, limit / load)


def _as_endpoint(pod: Pod) -> tuple[object, ...]:
    return pod.ready, pod.terminating, pod.occupies, pod.template
