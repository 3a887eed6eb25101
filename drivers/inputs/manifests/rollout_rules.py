"""The rules by which Argo Rollouts finds a Rollout's strategy invalid."""

from typing import Final

from twin.addons.argo.stages import pause_ms
from twin.drivers.inputs.snapshot.fields import FieldError, FieldErrors, Json, dig, mappings
from twin.model.argo import Canary, Rollout
from twin.scenarios.places import Place, indexed

_CANARY: Final = ("spec", "strategy", "canary")
# Upstream: requireCanaryStableServices.
_ROUTERS: Final = ("alb", "ambassador", "apisix", "appMesh", "istio", "nginx", "smi", "traefik")
# Upstream: hasMultipleStepsType.
_EXCLUSIVE: Final = frozenset({"setWeight", "pause", "experiment", "analysis"})


def validate_rollout(rollout: Rollout) -> FieldErrors:
    strategy, path = rollout.spec.strategy, ("spec", "strategy")
    if strategy.canary and strategy.blue_green:
        yield FieldError(path, "has both canary and blueGreen; keep one")
    elif strategy.canary:
        yield from _validate_canary(strategy.canary, (*path, "canary"))
    elif strategy.blue_green and not strategy.blue_green.active_service:
        yield FieldError((*path, "blueGreen", "activeService"), "is required; add it")
    stable, new = strategy.services
    if stable and stable == new:
        yield FieldError(path, f'names the Service "{stable}" twice; use two Services')


def _validate_canary(canary: Canary, path: Place) -> FieldErrors:
    if {canary.max_surge, canary.max_unavailable} <= {0, "0%"}:
        yield FieldError((*path, "maxUnavailable"), "cannot be 0 when maxSurge is 0; raise one")
    most = canary.traffic_routing.max_traffic_weight if canary.traffic_routing else 100
    for here, step in indexed(canary.steps, *path, "steps"):
        if not 0 <= (step.set_weight or 0) <= most:
            yield FieldError((*here, "setWeight"), f"must be between 0 and {most}")
        if step.pause and pause_ms(step.pause) is None:
            problem = "is not a duration; write seconds, or one such as 30s, 5m or 1h"
            yield FieldError((*here, "pause", "duration"), problem)
        if step.set_canary_scale and not canary.traffic_routing:
            yield FieldError((*here, "setCanaryScale"), "needs trafficRouting; use setWeight")


def validate_as_written(rollout: Rollout, body: Json) -> FieldErrors:
    """Check what the model drops from the manifest or patch that led to this Rollout."""
    written, canary = dig(body, *_CANARY), rollout.spec.strategy.canary
    if not (canary and isinstance(written, dict)):
        return
    for index, step in enumerate(mappings(written.get("steps"))):
        given = {key for key, value in step.items() if value is not None}
        if not given or len(given & _EXCLUSIVE) > 1:
            yield FieldError((*_CANARY, "steps", index), "must do one thing, such as setWeight")
    if written.get("scaleDownDelaySeconds") is not None and not canary.traffic_routing:
        yield FieldError((*_CANARY, "scaleDownDelaySeconds"), "needs trafficRouting; remove it")
    routers = {each for each in _ROUTERS if dig(written, "trafficRouting", each) is not None}
    if dig(written, "trafficRouting", "istio", "destinationRule") is not None:
        routers.discard("istio")
    if written.get("pingPong") is not None or "RolloutCanary.pingPong" in (
        rollout.metadata.blind_spots or ()
    ):
        routers -= {"alb", "istio"}
    for key, name in zip(
        ("stableService", "canaryService"), rollout.spec.strategy.services, strict=True
    ):
        if routers and not name:
            yield FieldError((*_CANARY, key), f"is required to route by {min(routers)}; add it")
