"""The HorizontalPodAutoscaler controller, driven by the CPU that simulated traffic uses.

Upstream: pkg/controller/podautoscaler/horizontal.go,
pkg/controller/podautoscaler/replica_calculator.go.
"""

import math
from dataclasses import dataclass, field
from typing import Final

from msgspec.structs import replace

from twin.application.behaviors import Behaviors
from twin.application.traffic import TrafficModel
from twin.controllers.workqueue import WorkQueue
from twin.engine.clock import next_tick_ms
from twin.engine.config import SECOND_MS
from twin.engine.store import Table
from twin.model.autoscaling import (
    HorizontalPodAutoscaler,
    Metric,
    ResourceMetric,
    ScalingPolicy,
    ScalingRules,
)
from twin.model.meta import Object
from twin.model.pod import Pod
from twin.model.quantity import CPU, amount
from twin.model.workloads import Deployment, ReplicaSet, StatefulSet
from twin.world import World

# Upstream constant: defaultHPAScaleUpRules and defaultHPAScaleDownRules.
_DEFAULT_UP: Final = (ScalingPolicy("Percent", 100, 15), ScalingPolicy("Pods", 4, 15))
_DEFAULT_DOWN: Final = (ScalingPolicy("Percent", 100, 15),)


@dataclass
class _History:
    latest: int  # The latest recommendation.
    # Each replica count that was recommended, and the last time that it was.
    recommended: dict[int, int] = field(default_factory=dict)
    # When it scaled, and by how much.
    changes: list[tuple[int, int]] = field(default_factory=list)


class HorizontalController:
    def __init__(self, world: World, traffic: TrafficModel, behaviors: Behaviors) -> None:
        self._world, self._traffic, self._behaviors = world, traffic, behaviors
        self._table = world.store.table(HorizontalPodAutoscaler)
        self._queue = WorkQueue(world, "horizontal", self.reconcile)
        self._draws = world.draws("horizontal")
        self._histories: dict[str, _History] = {}
        self._table.watch(lambda _, new: self._next_sync(new.key) if new else None)
        world.store.pods.watch(self._pod_changed)
        for cls in (Deployment, StatefulSet, ReplicaSet):
            world.store.tables[cls.kind()].watch(self._target_changed)
        if any(b.cpu_per_request_millicores is not None for b in world.config.behaviors):
            for autoscaler in self._table:
                self._next_sync(autoscaler.key)

    def _target_changed(self, old: Object | None, new: Object | None) -> None:
        if new and self._table and (key := self._table.derived(_by_target).get(new.ref)):
            self._next_sync(key)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and new and old.ready != new.ready and self._table:
            if key := self._table.derived(_by_target).get(new.workload):
                self._next_sync(key)

    def _next_sync(self, key: str, after_ms: int = 0) -> None:
        period_ms = self._world.settings.horizontal_pod_autoscaler_sync_period_ms
        after_ms = max(after_ms, self._world.clock.now_ms)
        phase_ms = self._draws.below(period_ms, key)
        self._queue.add_at(key, next_tick_ms(after_ms, period_ms, phase_ms))

    def reconcile(self, key: str) -> None:
        """Upstream: reconcileAutoscaler."""
        store, autoscaler = self._world.store, self._table.get(key)
        target = autoscaler and store.find(_target_ref(autoscaler))
        if not (autoscaler and isinstance(target, Deployment | StatefulSet | ReplicaSet)):
            return
        spec, current = autoscaler.spec, target.spec.replicas
        if not current:
            return
        pods = [p for p in store.selected(target.namespace, target.spec.selector) if p.active]
        wanted = self._recommend(autoscaler, pods, current)
        past = self._histories.setdefault(key, _History(latest=current))
        if spec.min_replicas <= current <= spec.max_replicas:
            wanted = self._stabilized(autoscaler, past, wanted, current)
            wanted = self._rate_limited(autoscaler, past, wanted, current)
        else:
            wanted = current
        wanted = max(spec.min_replicas, min(spec.max_replicas, wanted))
        if wanted != current:
            past.changes.append((self._world.clock.now_ms, wanted - current))
            scaled = replace(target, spec=replace(target.spec, replicas=wanted))
            store.tables[target.kind()].put(scaled)

    def _recommend(self, autoscaler: HorizontalPodAutoscaler, pods: list[Pod], current: int) -> int:
        """Upstream: GetResourceReplicas, calcPlainMetricReplicas."""
        metric, history = _cpu_metric(autoscaler.spec.metrics), self._world.history
        ready = sum(pod.ready for pod in pods)
        if not ready:
            return current
        costs = [c.cpu_per_request_millicores for c in self._behaviors.of(pods[0]).values()]
        used = sum(cost or 0 for cost in costs) * self._traffic.rate_to(pods)
        if metric is None or not used:
            text = "Autoscalers hold their counts, for want of `traffic` and `cpuPerRequest`"
            history.assume(text, autoscaler.key, stand_in=True)
            return current
        if metric.target.average_value is not None:
            target_per_pod: float = amount(CPU, metric.target.average_value)
        else:
            percent = metric.target.average_utilization or 80
            target_per_pod = pods[0].template.requests.get(CPU, 0) * percent / 100
        if not target_per_pod:
            return current
        ratio = used / ready / target_per_pod
        if ratio > 1:
            # On the way up, pods that are not Ready count as idle.
            ratio = max(1, used / len(pods) / target_per_pod)
        if abs(ratio - 1) <= self._world.settings.horizontal_pod_autoscaler_tolerance:
            return current
        wanted = math.ceil(round(used / target_per_pod, 6))
        if len(autoscaler.spec.metrics) > 1:
            history.assume("Autoscalers' metrics other than CPU ask for no change", autoscaler.key)
            return max(wanted, current)
        return wanted

    def _stabilized(
        self, autoscaler: HorizontalPodAutoscaler, past: _History, wanted: int, current: int
    ) -> int:
        """Upstream: stabilizeRecommendation, stabilizeRecommendationWithBehaviors."""
        now_ms, behavior = self._world.clock.now_ms, autoscaler.spec.behavior
        # Syncs are skipped while nothing changes, so the last recommendation has held until now.
        past.recommended[past.latest] = now_ms - 1
        past.latest = wanted
        window_ms = self._world.settings.horizontal_pod_autoscaler_downscale_stabilization_ms
        rules = behavior and (behavior.scale_up if wanted > current else behavior.scale_down)
        if rules and rules.stabilization_window_seconds is not None:
            window_ms = rules.stabilization_window_seconds * SECOND_MS
        elif wanted > current:
            return wanted
        low, high = sorted((wanted, current))
        recent = {
            count: at_ms
            for count, at_ms in past.recommended.items()
            if at_ms + window_ms > now_ms
            and (count < wanted if wanted > current else count > wanted)
        }
        if not recent or wanted == current:
            return wanted
        self._next_sync(autoscaler.key, min(recent.values()) + window_ms)
        return max(low, min(high, (min if wanted > current else max)(recent)))

    def _rate_limited(
        self, autoscaler: HorizontalPodAutoscaler, past: _History, wanted: int, current: int
    ) -> int:
        """Upstream: calculateScaleUpLimit, convertDesiredReplicasWithBehaviorRate."""
        behavior, up = autoscaler.spec.behavior, wanted > current
        if behavior is None:
            return min(wanted, max(2 * current, 4))
        rules: ScalingRules = behavior.scale_up if up else behavior.scale_down
        if rules.select_policy == "Disabled" or wanted == current:
            return current
        steps = []
        for policy in rules.policies or (_DEFAULT_UP if up else _DEFAULT_DOWN):
            since_ms = self._world.clock.now_ms - policy.period_seconds * SECOND_MS
            moved = sum(change for at_ms, change in past.changes if at_ms > since_ms)
            start = current - moved
            step = policy.value if policy.type == "Pods" else math.ceil(start * policy.value / 100)
            steps.append(max(0, step - (moved if up else -moved)))
        allowed = min(steps) if rules.select_policy == "Min" else max(steps)
        if not allowed and past.changes:
            self._next_sync(autoscaler.key)
        return min(wanted, current + allowed) if up else max(wanted, current - allowed)


def _cpu_metric(metrics: tuple[Metric, ...]) -> ResourceMetric | None:
    return next((m.resource for m in metrics if m.resource and m.resource.name == CPU), None)


def _target_ref(autoscaler: HorizontalPodAutoscaler) -> str:
    target = autoscaler.spec.scale_target_ref
    return f"{autoscaler.namespace}/{target.kind}/{target.name}"


def _by_target(table: Table[HorizontalPodAutoscaler]) -> dict[str, str]:
    return {_target_ref(autoscaler): autoscaler.key for autoscaler in table}
