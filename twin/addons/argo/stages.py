"""What a Rollout's strategy asks for: the sizes that an update goes through, and its limits.

Upstream: github.com/argoproj/argo-rollouts/utils/replicaset/canary.go,
github.com/argoproj/argo-rollouts/rollout/bluegreen.go.
"""

from collections.abc import Iterator
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from twin.engine.durations import go_duration_ms
from twin.engine.spans import SECOND_MS
from twin.model.argo import BlueGreen, Canary, CanaryScale, Pause, RolloutSpec
from twin.model.quantity import scaled


class Stage(NamedTuple):
    """It ends `wait_ms` after the ReplicaSets have these sizes and the new pods are available."""

    new: int
    stable: int
    wait_ms: int = 0
    # Whether the stable Service then switches to the new pods.
    promotes: bool = False


def stages(spec: RolloutSpec, *, at_once: bool) -> list[Stage]:
    """A first revision, and a return to the stable one, go `at_once`: they skip every step."""
    canary, blue_green, replicas = spec.strategy.canary, spec.strategy.blue_green, spec.replicas
    if at_once or not (canary or blue_green):
        return [Stage(replicas, 0, promotes=True)]
    if blue_green:
        return [*_previewed(blue_green, replicas), *_switch(blue_green, replicas)]
    assert canary is not None
    ending = _switch(canary, replicas) if canary.traffic_routing else ()
    return [*_steps(canary, spec), *(ending or [Stage(replicas, 0, promotes=True)])]


def limits(spec: RolloutSpec) -> tuple[int, int]:
    """Return maxSurge and maxUnavailable, in pods."""
    canary, replicas = spec.strategy.canary or Canary(), spec.replicas
    given = (spec.strategy.blue_green or canary).max_unavailable
    unavailable = scaled("25%" if given is None else given, replicas, round_up=False)
    surge = scaled("25%" if canary.max_surge is None else canary.max_surge, replicas, round_up=True)
    return surge, min(replicas, unavailable if surge or unavailable else 1)


def keeps_stable_whole(spec: RolloutSpec) -> bool:
    """Where a Service or a router moves the traffic, maxSurge does not limit the new pods."""
    canary = spec.strategy.canary
    return bool(spec.strategy.blue_green or (canary and canary.traffic_routing))


def waits_for_a_verdict(spec: RolloutSpec) -> bool:
    """Whether an update needs a person's promotion, or an analysis to succeed."""
    if each := spec.strategy.blue_green:
        analysed = each.pre_promotion_analysis or each.post_promotion_analysis
        return bool(analysed) or not each.auto_promotion_enabled
    canary = spec.strategy.canary or Canary()
    return bool(canary.analysis) or any(s.analysis or s.pause == Pause() for s in canary.steps)


def pause_ms(pause: Pause) -> int | None:
    """Return None for a duration that cannot be read."""
    text = str(pause.duration or 0)
    exact = go_duration_ms(f"{text}s" if text.isdecimal() else text)
    return None if exact is None else int(exact)


def _previewed(strategy: BlueGreen, replicas: int) -> Iterator[Stage]:
    count = strategy.preview_replica_count
    wait_ms = strategy.auto_promotion_seconds * SECOND_MS if strategy.auto_promotion_enabled else 0
    yield Stage(replicas if count is None else count, replicas, wait_ms)


def _switch(strategy: BlueGreen | Canary, replicas: int) -> list[Stage]:
    return [
        Stage(replicas, replicas, promotes=True),
        Stage(replicas, replicas, strategy.scale_down_delay_seconds * SECOND_MS),
        Stage(replicas, 0),
    ]


def _steps(canary: Canary, spec: RolloutSpec) -> Iterator[Stage]:
    routing, replicas = canary.traffic_routing, spec.replicas
    weight, scale = 0, CanaryScale()
    for step in canary.steps:
        weight = weight if step.set_weight is None else step.set_weight
        scale = step.set_canary_scale or scale
        wait_ms = (pause_ms(step.pause) or 0) if step.pause else 0
        if routing is None:
            yield Stage(*_split(replicas, weight, surges=limits(spec)[0] > 0), wait_ms)
        elif scale.replicas is not None:
            yield Stage(scale.replicas, replicas, wait_ms)
        else:
            share = weight if scale.weight is None else scale.weight
            count = ceil(replicas * share / max(1, routing.max_traffic_weight))
            yield Stage(count and max(count, canary.min_pods_per_replica_set), replicas, wait_ms)


def _split(replicas: int, percent: int, *, surges: bool) -> tuple[int, int]:
    """Without a router, the pods' numbers set the weight. Each side keeps a pod, if it can."""
    if percent <= 0 or not replicas:
        return 0, replicas
    if percent >= 100:
        return replicas, 0
    share = Fraction(percent, 100)
    nearest = ceil(replicas * share)
    options = [
        (new, total)
        for total in range(replicas, replicas + 1 + surges)
        for new in (nearest, nearest - 1)
        if 0 < new < total
    ]
    new, total = min(options or [(1, 1), (0, 1)], key=lambda o: abs(Fraction(*o) - share))
    return new, total - new
