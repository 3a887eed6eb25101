"""What each container does: as a behavior says, else as its siblings did, else by default."""

from typing import Any, Final, TypeAlias

from msgspec import Struct
from msgspec.structs import asdict, replace

from twin.application import observed_timings
from twin.engine.config import Behavior
from twin.engine.spans import AT_ONCE, NEVER, SECOND_MS, Span
from twin.events import CONFIG_ERROR
from twin.model.pod import SUCCEEDED, Pod
from twin.model.podspec import Container, Handler
from twin.model.template import Template
from twin.refs import kind_of, short_name
from twin.run import Doubt
from twin.start.base import Base
from twin.world import World

# Assumed: the time of an init container, a CronJob's pod and a readiness gate, if nothing tells.
_INIT_TIME: Final = Span(SECOND_MS, SECOND_MS)
_CRON_TIME: Final = Span(30 * SECOND_MS, 30 * SECOND_MS)
_GATE_TIME: Final = Span(15 * SECOND_MS, 15 * SECOND_MS)
_ENDLESS: Final = "Jobs' pods outlast the run, for want of `exitAfter`"
_FIRST_PROBE: Final = "Containers answer their first probe, for want of `readyAfter`"
_QUICK_INIT: Final = "Init containers succeed in 1 s, for want of `exitAfter`"
_QUICK_CRON: Final = "CronJobs' pods succeed in 30 s, for want of `exitAfter`"
_INSTANT_HOOKS: Final = "Hooks take no time, for want of `preStopTime` or `postStartTime`"
# These assumptions rest on nothing in the snapshot; a behavior would replace each.
_STAND_INS: Final = frozenset({_ENDLESS, _FIRST_PROBE, _QUICK_INIT, _QUICK_CRON, _INSTANT_HOOKS})
# The fields of a behavior that can make a container fail, and those that select containers.
_FAILURE_FIELDS: Final = frozenset({"exit_after", "unhealthy_after", "memory_bytes", "needs"})
# The fields of a behavior that only say what it applies to.
SELECTOR_FIELDS: Final = frozenset({"selector", "namespace", "workload", "container", "image"})
# These fields are for `Calls`, and a behavior may have no others.
_CALL_FIELDS: Final = frozenset({"calls", "optional"})


class ResolvedBehavior(Struct, frozen=True):
    """One container's behavior, with every gap filled from the snapshot or by a default."""

    ready_after: Span = AT_ONCE
    unhealthy_after: Span = NEVER
    exit_after: Span = NEVER
    exit_code: int | None = None
    stop_after: Span = AT_ONCE
    stop_code: int | None = None
    pull_time: Span | None = None
    post_start_time: Span = AT_ONCE
    pre_stop_time: Span = AT_ONCE
    readiness_gate_after: Span = AT_ONCE
    memory_bytes: int = 0
    memory_after: Span = AT_ONCE
    needs: tuple[str, ...] = ()
    capacity_per_second: float | None = None
    cpu_per_request_millicores: float | None = None
    # The fields that a behavior set. Only a declared `ready_after` can fail a liveness probe.
    declared: frozenset[str] = frozenset()
    start_up_observed: bool = False
    # Whether `pull_time` was given for this image or workload, and so says that the pull works.
    pull_vouched: bool = False
    # Why the runtime cannot create the container, such as `CreateContainerError`.
    blocked_by: str = ""


# The behavior of each container by name, and the assumptions that were needed.
_Resolved: TypeAlias = tuple[dict[str, ResolvedBehavior], list[str]]


def selects(behavior: Behavior, template: Template, workload: str) -> bool:
    return (
        behavior.namespace in (None, template.namespace)
        and behavior.workload in (None, short_name(workload))
        and (behavior.selector is None or behavior.selector.matches(template.labels))
    )


def applies(behavior: Behavior, container: Container, *, init: bool) -> bool:
    if behavior.image is not None and container.image != behavior.image:
        return False
    if behavior.container is not None:
        return behavior.container == container.name
    return not init or behavior.image is not None


def _given(behavior: Behavior) -> dict[str, Any]:
    fields = asdict(behavior).items()
    passed_over = SELECTOR_FIELDS | _CALL_FIELDS
    return {name: value for name, value in fields if value is not None and name not in passed_over}


class Behaviors:
    def __init__(self, world: World) -> None:
        self._world = world
        self._behaviors = [
            each for each in world.config.behaviors if each.calls is None or _given(each)
        ]
        self._by_name = any(behavior.workload for behavior in self._behaviors)
        self._cache: dict[tuple[Template, str], _Resolved] = {}
        # The last result for each owner. Each pod of a StatefulSet or DaemonSet has a template of
        # its own, and so misses the cache, but usually has the same containers as the one before.
        self._latest: dict[str, tuple[object, _Resolved]] = {}

    def of(self, pod: Pod) -> dict[str, ResolvedBehavior]:
        """Return the behavior of each of the pod's containers, by name."""
        return self._resolved(pod)[0]

    def has_unknown_run_time(self, pod: Pod) -> bool:
        """Whether it is a Job's pod that runs for ever only because its run time is unknown."""
        return _ENDLESS in self._resolved(pod)[1]

    def note_guesses(self, pod: Pod) -> None:
        """Record the assumptions that were needed for a pod that starts."""
        for guess in self._resolved(pod)[1]:
            self._world.history.assume(guess, pod.workload, stand_in=guess in _STAND_INS)

    def _resolved(self, pod: Pod) -> _Resolved:
        # Bare pods of one template all behave alike, unless a behavior names a workload.
        key = pod.template, pod.workload if pod.owner or self._by_name else ""
        if (found := self._cache.get(key)) is None:
            spec = pod.template.spec
            behaviors = [b for b in self._behaviors if selects(b, pod.template, pod.workload)]
            containers = spec.containers, spec.init_containers
            inputs = pod.workload, behaviors, containers, spec.readiness_gates
            if pod.owner not in self._latest or self._latest[pod.owner][0] != inputs:
                self._latest[pod.owner] = inputs, _Resolver(self._world, pod).resolve(behaviors)
            found = self._cache[key] = self._latest[pod.owner][1]
        return found


class _Resolver:
    """Fills the gaps in the behaviors of one pod, and collects the assumptions that this takes."""

    def __init__(self, world: World, pod: Pod) -> None:
        self._base, self._history, self._pod = world.base, world.history, pod
        self._observed = world.base.observed_pods(pod.workload) if pod.owner else []
        self._addons = world.addons
        self._guesses: list[str] = []

    def resolve(self, behaviors: list[Behavior]) -> _Resolved:
        spec, by_container = self._pod.template.spec, {}
        for container in spec.all_containers:
            init = container not in spec.containers
            draining = self._addons.drain_time(self._pod, container)
            given: dict[str, Any] = {"stop_after": draining} if draining else {}
            for behavior in behaviors:
                if applies(behavior, container, init=init):
                    given |= _given(behavior)
            vouched = any(
                each.pull_time and (each.image or each.workload or each.selector)
                for each in behaviors
                if applies(each, container, init=init)
            )
            resolved = ResolvedBehavior(**given, declared=frozenset(given), pull_vouched=vouched)
            if hooks := container.lifecycle:
                resolved = self._with_hook(resolved, "post_start_time", hooks.post_start)
                resolved = self._with_hook(resolved, "pre_stop_time", hooks.pre_stop)
            if "ready_after" not in given:
                resolved = self._with_start_up(resolved, container)
            if "exit_after" not in given and container.restart_policy != "Always":
                resolved = self._with_run_time(resolved, container.name, init=init)
            if spec.readiness_gates and "readiness_gate_after" not in given and not init:
                seen = observed_timings.readiness_gate_time(self._observed)
                resolved = replace(resolved, readiness_gate_after=seen or _GATE_TIME)
                when = "as for other pods" if seen else "in 15 s"
                self._guesses.append(f"Readiness gates open {when}")
            by_container[container.name] = self._with_sibling_failure(resolved, container)
        return by_container, self._guesses

    def _with_hook(
        self, resolved: ResolvedBehavior, field: str, hook: Handler | None
    ) -> ResolvedBehavior:
        if hook is None or field in resolved.declared:
            return resolved
        if hook.sleep is None:
            self._guesses.append(_INSTANT_HOOKS)
            return resolved
        sleep_ms = hook.sleep.seconds * SECOND_MS
        return replace(resolved, **{field: Span(sleep_ms, sleep_ms)})

    def _with_start_up(self, resolved: ResolvedBehavior, container: Container) -> ResolvedBehavior:
        if seen := observed_timings.start_up(self._observed, container):
            self._guesses.append("Start-up times are inferred from the pods' timestamps")
            return replace(resolved, ready_after=seen, start_up_observed=True)
        if container.readiness_probe or container.startup_probe:
            self._guesses.append(_FIRST_PROBE)
        elif container.ports:
            self._guesses.append("Containers without a readiness probe serve as soon as they start")
        return resolved

    def _with_run_time(
        self, resolved: ResolvedBehavior, name: str, *, init: bool
    ) -> ResolvedBehavior:
        pod, guesses = self._pod, self._guesses
        if init:
            seen = observed_timings.run_time(self._observed, name)
            guesses.append("Init containers succeed as they did before" if seen else _QUICK_INIT)
            return replace(resolved, exit_after=seen or _INIT_TIME, exit_code=0)
        if pod.owner_kind != "Job":
            return resolved
        pods = self._base.derived(_succeeded).get(pod.workload, ())
        if seen := observed_timings.run_time(pods, name):
            guesses.append("Jobs' pods run as long as their finished ones did")
            return replace(resolved, exit_after=seen)
        if kind_of(pod.workload) == "CronJob":
            guesses.append(_QUICK_CRON)
            return replace(resolved, exit_after=_CRON_TIME)
        guesses.append(_ENDLESS)
        return resolved

    def _with_sibling_failure(
        self, resolved: ResolvedBehavior, container: Container
    ) -> ResolvedBehavior:
        """A new pod fails as its siblings do, if all that run this image on a Ready node fail."""
        pod, base = self._pod, self._base
        siblings = base.pods_of(pod.workload) if pod.owner else []
        same_owner = [other for other in siblings if other.owner == pod.owner]
        failing = []
        for other in same_owner or (siblings if pod.owner_kind == "ReplicaSet" else ()):
            node = base.store.nodes.get(other.node)
            if node and node.ready and _runs(other, container):
                if other.ready or _was_ready_until_deleted(other):
                    return resolved
                failing.append(with_snapshot_failure(resolved, base, other, container))
        if not failing or resolved in failing:
            return resolved
        if not same_owner:
            summary = f"was failing, and its new pods may too: they still run {container.image}"
            remedy = "say what they do with a behavior, such as `exitAfter: never`"
            self._history.doubt(Doubt("was-failing", pod.workload, summary, remedy))
            return resolved
        self._guesses.append("New pods fail as all their siblings do")
        return failing[-1]


def _succeeded(base: Base) -> dict[str, list[Pod]]:
    """Return the pods that had succeeded at time zero, by workload."""
    found: dict[str, list[Pod]] = {}
    for pod in base.store.pods:
        if pod.phase == SUCCEEDED:
            found.setdefault(pod.workload, []).append(pod)
    return found


def _was_ready_until_deleted(pod: Pod) -> bool:
    return pod.deleted_ms is not None and pod.ready_since_ms >= pod.deleted_ms and not pod.restarts


def _runs(pod: Pod, container: Container) -> bool:
    containers = pod.template.spec.all_containers
    return any(c.name == container.name and c.image == container.image for c in containers)


def with_snapshot_failure(
    resolved: ResolvedBehavior, base: Base, pod: Pod, container: Container
) -> ResolvedBehavior:
    """If the container was failing in the snapshot, return a behavior that keeps it failing."""
    status = observed_timings.status_of(pod, container.name)
    if reason := observed_timings.blocked_by(status):
        # The kubelet finds out for itself whether it has the image and the environment.
        modelled = reason == CONFIG_ERROR or reason in observed_timings.PULL_FAILURES
        if modelled or "pull_time" in resolved.declared:
            return resolved
        return replace(resolved, blocked_by=reason)
    # A behavior that can make the container fail is taken to explain the failure.
    if resolved.declared & _FAILURE_FIELDS:
        return resolved
    if crash := observed_timings.last_crash(status, base.time_zero):
        lifetime_ms = observed_timings.lifetime_ms(crash)
        lifetime = Span(lifetime_ms, lifetime_ms)
        return replace(resolved, exit_after=lifetime, exit_code=crash.exit_code, ready_after=NEVER)
    if status and status.state.running and not status.ready and resolved.ready_after != NEVER:
        # A status is only as new as the last heartbeat of its node.
        seen_ms = base.silent_since_ms.get(pod.node, 0)
        age_ms = seen_ms - base.offsets[status.state.running.started_at]
        if not _still_starting(resolved, container, age_ms - base.lag_ms):
            # It has survived its liveness probes so far, so this must not count as declared.
            declared = resolved.declared - {"ready_after"}
            return replace(resolved, ready_after=NEVER, declared=declared)
    return resolved


def _still_starting(resolved: ResolvedBehavior, container: Container, age_ms: int) -> bool:
    """Whether an unready container is young enough that it may yet turn Ready."""
    probes = [probe for probe in (container.startup_probe, container.readiness_probe) if probe]
    latest_ms = max(resolved.ready_after.high_ms, resolved.post_start_time.high_ms)
    for probe in probes:
        latest_ms = max(latest_ms, probe.initial_delay_seconds * SECOND_MS)
        latest_ms += probe.success_threshold * probe.period_seconds * SECOND_MS
    if resolved.start_up_observed:
        # A time that is inferred from other pods is only known to within a period.
        latest_ms += max((probe.period_seconds for probe in probes), default=0) * SECOND_MS
    return not probes or age_ms <= latest_ms
