"""The HorizontalPodAutoscaler controller, driven by the CPU that simulated traffic uses.

Upstream: pkg/controller/podautoscaler/horizontal.go.
"""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Final, TypeAlias

from msgspec.structs import replace

from twin.apiserver.admission.webhooks import WebhookError
from twin.apiserver.providers import first_down
from twin.application.behaviors import Behaviors
from twin.application.cpu_usage import WINDOW_MS, CpuUsage
from twin.application.traffic import TrafficModel
from twin.controllers.replica_calculator import MetricError, ReplicaCalculator, starting_until_ms
from twin.controllers.workqueue import WorkQueue
from twin.engine import features
from twin.engine.clock import Timer, next_tick_ms
from twin.engine.spans import SECOND_MS
from twin.engine.store import Table
from twin.model.argo import Rollout
from twin.model.autoscaling import HorizontalPodAutoscaler, ScalingBehavior, ScalingPolicy
from twin.model.meta import Object
from twin.model.pod import Pod
from twin.model.quantity import CPU, parse_quantity
from twin.model.workloads import Deployment, ReplicaSet, StatefulSet
from twin.world import World

# Upstream constant: defaultHPAScaleUpRules and defaultHPAScaleDownRules.
_DEFAULT_UP: Final = (ScalingPolicy("Percent", 100, 15), ScalingPolicy("Pods", 4, 15))
_DEFAULT_DOWN: Final = (ScalingPolicy("Percent", 100, 15),)

_Target: TypeAlias = Deployment | StatefulSet | ReplicaSet


@dataclass
class _History:
    """What the controller keeps in memory about one autoscaler."""

    # Each replica count that was recommended, and the last time that it was.
    recommended: dict[int, int]
    latest: int | None = None  # The latest sync's recommendation, if it made one.
    # When it scaled, and by how much.
    changes: list[tuple[int, int]] = field(default_factory=list)
    retry: Timer | None = None  # Set while a webhook refuses the scaling.
    held: bool = False  # True once it would have scaled, but for an outage of the metrics API.


class HorizontalController:
    def __init__(self, world: World, traffic: TrafficModel, behaviors: Behaviors) -> None:
        self._world, self._usage = world, CpuUsage(world, traffic, behaviors)
        self._table = world.store.table(HorizontalPodAutoscaler)
        self._queue = WorkQueue(world, "horizontal", self.reconcile)
        self._draws = world.draws("horizontal")
        self._period_ms = world.settings.horizontal_pod_autoscaler_sync_period_ms
        self._histories: dict[str, _History] = {}
        self._metrics = [world.leader(addon.name) for addon in world.addons.providing("metrics")]
        self._table.watch(self._autoscaler_changed)
        self._table.when_used(partial(world.store.pods.watch, self._pod_changed))
        for cls in (Deployment, Rollout, StatefulSet, ReplicaSet):
            world.store.tables[cls.kind()].watch(self._target_changed)
        traffic.on_load_change.append(self._wake)
        world.on_resume.append(self._start)
        self._start()

    def _start(self) -> None:
        """A restarted controller has forgotten its recommendations, so its windows begin afresh."""
        self._histories.clear()
        if any(b.cpu_per_request_millicores is not None for b in self._world.config.behaviors):
            for autoscaler in self._table:
                self._next_sync(autoscaler.key)

    def _autoscaler_changed(
        self, old: HorizontalPodAutoscaler | None, new: HorizontalPodAutoscaler | None
    ) -> None:
        if old and new is None:
            self._histories.pop(old.key, None)
        for autoscaler in filter(None, (old, new)):
            self._wake(autoscaler.target_ref)

    def _target_changed(self, old: Object | None, new: Object | None) -> None:
        if new and self._table:
            self._wake(new.ref)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and not (new and _as_measured(old) == _as_measured(new)):
            self._wake(old.workload)

    def _wake(self, target: str) -> None:
        for key in self._table.derived(_by_target).get(target, ()):
            self._next_sync(key)

    def _tick_ms(self, key: str, due_ms: int = 0) -> int:
        after_ms = max(due_ms - self._period_ms, self._world.clock.now_ms)
        return next_tick_ms(after_ms, self._period_ms, self._draws.below(self._period_ms, key))

    def _next_sync(self, key: str, due_ms: int = 0) -> None:
        """Skip the syncs before the last one by `due_ms`. If that is too early, it asks again."""
        self._queue.add_at(key, self._tick_ms(key, due_ms))

    def reconcile(self, key: str) -> None:
        """Upstream: reconcileAutoscaler."""
        store, clock, autoscaler = self._world.store, self._world.clock, self._table.get(key)
        target = autoscaler and store.find(autoscaler.target_ref)
        if not (autoscaler and isinstance(target, _Target) and target.spec.replicas):
            return
        spec, current = autoscaler.spec, target.spec.replicas
        past = self._histories.setdefault(key, _History({current: clock.now_ms}))
        if past.retry:
            past.retry.cancel()
        # The syncs that were skipped, while nothing changed, would all have recommended the same.
        if past.latest is not None:
            past.recommended[past.latest] = clock.now_ms - self._period_ms
        in_range = spec.min_replicas <= current <= spec.max_replicas
        past.latest = self._recommend(autoscaler, target) if in_range else None
        if past.latest is not None and self._lacks_metrics(key, past, target):
            past.latest = None
        wanted = current
        if past.latest is not None:
            wanted = self._stabilized(autoscaler, past, past.latest, current)
            wanted = self._rate_limited(autoscaler, past, wanted, current)
        wanted = max(spec.min_replicas, min(spec.max_replicas, wanted))
        if wanted != current:
            self._scale(key, past, target, wanted)

    def _lacks_metrics(self, key: str, past: _History, target: _Target) -> bool:
        """Without the metrics API a sync fails, and the count stays as it is."""
        if (server := first_down(self._metrics)) is None:
            past.held = False
            return False
        server.when_acting(partial(self._next_sync, key))
        if past.latest != target.spec.replicas and not past.held:
            past.held = True
            cause = f"its autoscaler had no metrics, as the add-on {server.name} was down"
            self._world.history.workload(target.ref, "scalingHeld", server.name, cause)
        return True

    def _scale(self, key: str, past: _History, target: _Target, replicas: int) -> None:
        """A write that is refused is tried again at each sync, without back-off."""
        world, now_ms = self._world, self._world.clock.now_ms
        scaled = replace(target, spec=replace(target.spec, replicas=replicas))
        try:
            world.api.put(scaled, target.ref, "scale")
        except WebhookError as error:
            if past.retry is None:
                world.history.workload(target.ref, "createRefused", str(error))
            wait_ms = self._tick_ms(key) - now_ms
            past.retry = world.clock.retry(wait_ms, error.lifted, self._queue.add, key)
        else:
            past.changes.append((now_ms, replicas - target.spec.replicas))
            past.retry = None

    def _recommend(self, autoscaler: HorizontalPodAutoscaler, target: _Target) -> int | None:
        """Return the most that any metric asks for, or None if the sync ends in an error."""
        # Upstream: computeReplicasForMetrics, validateAndParseSelector.
        world, key, current = self._world, autoscaler.key, target.spec.replicas
        if len(self._table.derived(_by_target)[target.ref]) > 1:
            world.history.assume("Autoscalers that share a target do not scale it", key)
            return None
        pods = world.store.selected(target.namespace, target.spec.selector)
        measured = (
            metric.resource or metric.container_resource for metric in autoscaler.spec.metrics
        )
        metrics = [metric for metric in measured if metric and metric.name == CPU]
        if not (metrics and self._usage.is_known(pods)):
            text = "Autoscalers hold their counts, for want of `traffic` and `cpuPerRequest`"
            if any(pod.ready for pod in pods):
                world.history.assume(text, key, stand_in=True)
            return current
        self._await_samples(key, pods)
        calculator = ReplicaCalculator(
            pods,
            self._usage.samples(pods),
            current,
            self._tolerated(autoscaler.spec.behavior or ScalingBehavior()),
            world.base.enabled(features.POD_LEVEL_RESOURCES),
            world.clock.now_ms,
        )
        counts = []
        for metric in metrics:
            try:
                counts.append(calculator.replicas(metric))
            except MetricError as error:
                if error.args:
                    world.history.assume(f"Autoscalers cannot scale on CPU, because {error}", key)
        # While one metric fails, the others may scale up, but not down.
        failed = len(counts) < len(metrics)
        if len(metrics) < len(autoscaler.spec.metrics):
            world.history.assume("Autoscalers' metrics other than CPU ask for no change", key)
            counts.append(current)
        return None if failed and max(counts, default=0) < current else max(counts)

    def _await_samples(self, key: str, pods: list[Pod]) -> None:
        """Sync again when time alone changes how a pod is measured."""
        for pod in pods:
            for at_ms in (starting_until_ms(pod), pod.ready_since_ms + WINDOW_MS):
                if self._world.clock.now_ms < at_ms < math.inf:
                    self._next_sync(key, int(at_ms))

    def _tolerated(self, behavior: ScalingBehavior) -> tuple[float, float]:
        """Upstream: tolerancesForHpa."""
        configurable = self._world.base.enabled(features.HPA_CONFIGURABLE_TOLERANCE)
        down, up = (
            parse_quantity(rules.tolerance, 10**9) / 10**9
            if configurable and rules.tolerance is not None
            else self._world.settings.horizontal_pod_autoscaler_tolerance
            for rules in (behavior.scale_down, behavior.scale_up)
        )
        return 1 - down, 1 + up

    def _stabilized(
        self, autoscaler: HorizontalPodAutoscaler, past: _History, wanted: int, current: int
    ) -> int:
        """Upstream: stabilizeRecommendation, stabilizeRecommendationWithBehaviors."""
        behavior = autoscaler.spec.behavior
        # Going up, the window's lowest recommendation counts; else its highest.
        up = behavior is not None and wanted > current
        window_ms = self._world.settings.horizontal_pod_autoscaler_downscale_stabilization_ms
        rules = behavior and (behavior.scale_up if up else behavior.scale_down)
        if rules and (up or rules.stabilization_window_seconds is not None):
            window_ms = (rules.stabilization_window_seconds or 0) * SECOND_MS
        holding = {
            count: at_ms + window_ms
            for count, at_ms in past.recommended.items()
            if at_ms + window_ms > self._world.clock.now_ms
            and (count < wanted if up else count > wanted)
        }
        if not holding:
            return wanted
        if wanted != current:
            self._next_sync(autoscaler.key, min(holding.values()))
        if behavior is None:
            # Without a behavior, an earlier recommendation may even raise the count.
            return max(holding)
        return max(current, min(holding)) if up else min(current, max(holding))

    def _rate_limited(
        self, autoscaler: HorizontalPodAutoscaler, past: _History, wanted: int, current: int
    ) -> int:
        """Upstream: calculateScaleUpLimit, convertDesiredReplicasWithBehaviorRate."""
        behavior, up = autoscaler.spec.behavior, wanted > current
        if behavior is None:
            return min(wanted, max(2 * current, 4))
        rules = behavior.scale_up if up else behavior.scale_down
        if rules.select_policy == "Disabled" or wanted == current:
            return current
        steps = []
        for policy in rules.policies or (_DEFAULT_UP if up else _DEFAULT_DOWN):
            period_ms = policy.period_seconds * SECOND_MS
            recent = [c for c in past.changes if c[0] + period_ms > self._world.clock.now_ms]
            if recent:
                self._next_sync(autoscaler.key, recent[0][0] + period_ms)
            limit = _limit(policy, current - sum(change for _, change in recent), up=up)
            steps.append(max(0, limit - current if up else current - limit))
        allowed = min(steps) if rules.select_policy == "Min" else max(steps)
        return min(wanted, current + allowed) if up else max(wanted, current - allowed)


def _limit(policy: ScalingPolicy, start: int, *, up: bool) -> int:
    """Return how far a policy lets the count go from where it was when the period began."""
    # Upstream: calculateScaleUpLimitWithScalingRules, calculateScaleDownLimitWithBehaviors.
    if policy.type == "Pods":
        return start + policy.value if up else start - policy.value
    share = policy.value / 100
    return math.ceil(start * (1 + share)) if up else int(start * (1 - share))


def _as_measured(pod: Pod) -> tuple[object, ...]:
    return pod.ready, pod.serving, pod.phase, pod.terminating


def _by_target(table: Table[HorizontalPodAutoscaler]) -> dict[str, list[str]]:
    keys: dict[str, list[str]] = {}
    for autoscaler in table:
        keys.setdefault(autoscaler.target_ref, []).append(autoscaler.key)
    return keys
