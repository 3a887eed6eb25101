"""What each container does: as behaviors say, else as its siblings did, else by default."""

from datetime import datetime
from typing import Final, TypeAlias

from msgspec import Struct
from msgspec.structs import asdict, replace

from twin.application import observed_timings
from twin.engine.config import NEVER, SECOND_MS, Behavior, Span
from twin.model.pod import Pod
from twin.model.podspec import Container, Handler
from twin.model.template import Template
from twin.refs import kind_of, short_name
from twin.run import Doubt
from twin.world import World

AT_ONCE: Final = Span(0, 0)
_INIT_TIME: Final = Span(SECOND_MS, SECOND_MS)
_CRON_TIME: Final = Span(30 * SECOND_MS, 30 * SECOND_MS)
_GATE_TIME: Final = Span(15 * SECOND_MS, 15 * SECOND_MS)
_ENDLESS: Final = "Jobs' pods outlast the run, for want of `exitAfter`"
_FIRST_PROBE: Final = "Containers answer their first probe, for want of `readyAfter`"
_QUICK_INIT: Final = "Init containers succeed in 1 s, for want of `exitAfter`"
_QUICK_CRON: Final = "CronJobs' pods succeed in 30 s, for want of `exitAfter`"
_INSTANT_HOOKS: Final = "Hooks take no time, for want of `preStopTime` or `postStartTime`"
# These guesses have no evidence in the snapshot, and only fill in for a behavior.
_STAND_INS: Final = frozenset({_ENDLESS, _FIRST_PROBE, _QUICK_INIT, _QUICK_CRON, _INSTANT_HOOKS})
_EXPLAINING: Final = frozenset({"exit_after", "unhealthy_after", "memory_bytes", "needs"})
_SELECTING: Final = frozenset({"selector", "namespace", "workload", "container", "image"})


class ResolvedBehavior(Struct, frozen=True):
    """A behavior with nothing left open."""

    ready_after: Span = AT_ONCE
    unhealthy_after: Span = NEVER
    exit_after: Span = NEVER
    exit_code: int | None = None
    stop_after: Span = AT_ONCE
    pull_time: Span | None = None
    post_start_time: Span = AT_ONCE
    pre_stop_time: Span = AT_ONCE
    readiness_gate_after: Span = AT_ONCE
    memory_bytes: int = 0
    memory_after: Span = AT_ONCE
    needs: tuple[str, ...] = ()
    capacity_per_second: float | None = None
    cpu_per_request_millicores: float | None = None
    # The fields that a behavior gave. A guessed start-up time never fails a liveness probe.
    declared: frozenset[str] = frozenset()
    start_up_observed: bool = False


# The conduct of each container, and what had to be guessed.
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


class Behaviors:
    def __init__(self, world: World) -> None:
        self._world = world
        self._behaviors = world.config.behaviors
        self._by_name = any(behavior.workload for behavior in self._behaviors)
        self._cache: dict[tuple[Template, str], _Resolved] = {}
        # StatefulSets' and DaemonSets' pods each have a template, and mostly the same containers.
        self._latest: dict[str, tuple[object, _Resolved]] = {}

    def of(self, pod: Pod) -> dict[str, ResolvedBehavior]:
        """Return the conduct of each of the pod's containers, by name."""
        return self._resolved(pod)[0]

    def runs_on_by_guess(self, pod: Pod) -> bool:
        """Whether it is a Job's pod that never ends only because nothing says when it does."""
        return _ENDLESS in self._resolved(pod)[1]

    def note_guesses(self, pod: Pod) -> None:
        """List what had to be guessed about a pod that starts."""
        for guess in self._resolved(pod)[1]:
            self._world.history.assume(guess, pod.workload, stand_in=guess in _STAND_INS)

    def as_found(
        self, pod: Pod, container: Container, resolved: ResolvedBehavior
    ) -> ResolvedBehavior:
        """Return the conduct of a container that was failing in the snapshot: it goes on so."""
        status = observed_timings.status_of(pod, container.name)
        if observed_timings.blocked_by(status):
            return (
                resolved if "pull_time" in resolved.declared else replace(resolved, pull_time=NEVER)
            )
        # A start-up time does not say why it fails; only a behavior that can fail it stands in.
        if resolved.declared & _EXPLAINING:
            return resolved
        if crash := observed_timings.last_crash(status, self._world.base.time_zero):
            lifetime_ms = observed_timings.lifetime_ms(crash)
            lifetime = Span(lifetime_ms, lifetime_ms)
            return replace(
                resolved, exit_after=lifetime, exit_code=crash.exit_code, ready_after=NEVER
            )
        if status and status.state.running and not status.ready:
            if not self._still_starting(container, resolved, status.state.running.started_at):
                # As a guess, it fails no liveness probe: the container has outlived those.
                declared = resolved.declared - {"ready_after"}
                if resolved.ready_after != NEVER:
                    return replace(resolved, ready_after=NEVER, declared=declared)
        return resolved

    def _still_starting(
        self, container: Container, resolved: ResolvedBehavior, since: datetime | None
    ) -> bool:
        probe = container.startup_probe or container.readiness_probe
        if probe is None or not (resolved.start_up_observed or "ready_after" in resolved.declared):
            return probe is None
        age_ms = -self._world.base.offsets[since]
        patience_s = probe.initial_delay_seconds + 2 * probe.period_seconds
        return age_ms <= resolved.ready_after.high_ms + patience_s * SECOND_MS

    def _resolved(self, pod: Pod) -> _Resolved:
        # Bare pods of one template have no siblings to tell them apart.
        key = pod.template, pod.workload if pod.owner or self._by_name else ""
        if key not in self._cache:
            spec = pod.template.spec
            behaviors = [b for b in self._behaviors if selects(b, pod.template, pod.workload)]
            inputs = (
                pod.workload,
                behaviors,
                spec.containers,
                spec.init_containers,
                spec.readiness_gates,
            )
            if pod.owner not in self._latest or self._latest[pod.owner][0] != inputs:
                self._latest[pod.owner] = inputs, self._resolve(pod, behaviors)
            self._cache[key] = self._latest[pod.owner][1]
        return self._cache[key]

    def _resolve(self, pod: Pod, behaviors: list[Behavior]) -> _Resolved:
        spec, guesses = pod.template.spec, list[str]()
        siblings = self._world.base.observed_pods(pod.workload) if pod.owner else []
        by_container = {}
        for container in (*spec.init_containers, *spec.containers):
            init = container not in spec.containers
            given = {
                name: value
                for behavior in behaviors
                if applies(behavior, container, init=init)
                for name, value in asdict(behavior).items()
                if value is not None and name not in _SELECTING
            }
            resolved = ResolvedBehavior(**given, declared=frozenset(given))
            resolved = _with_hooks(resolved, container, guesses)
            resolved = self._with_start_up(resolved, container, siblings, guesses)
            if "exit_after" not in given:
                resolved = self._with_run_time(resolved, container, pod, siblings, guesses)
            if spec.readiness_gates and "readiness_gate_after" not in given and not init:
                seen = observed_timings.readiness_gate_time(siblings)
                resolved = replace(resolved, readiness_gate_after=seen or _GATE_TIME)
                guesses.append(f"Readiness gates open {'as for other pods' if seen else 'in 15 s'}")
            by_container[container.name] = self._with_flaws(resolved, container, pod, guesses)
        return by_container, guesses

    def _with_start_up(
        self,
        resolved: ResolvedBehavior,
        container: Container,
        siblings: list[Pod],
        guesses: list[str],
    ) -> ResolvedBehavior:
        if "ready_after" in resolved.declared:
            return resolved
        if seen := observed_timings.start_up(siblings, container):
            guesses.append("Start-up times are inferred from the pods' timestamps")
            return replace(resolved, ready_after=seen, start_up_observed=True)
        if container.readiness_probe or container.startup_probe:
            guesses.append(_FIRST_PROBE)
        elif container.ports:
            guesses.append("Containers without a readiness probe serve as soon as they start")
        return resolved

    def _with_run_time(
        self,
        resolved: ResolvedBehavior,
        container: Container,
        pod: Pod,
        siblings: list[Pod],
        guesses: list[str],
    ) -> ResolvedBehavior:
        if container.restart_policy == "Always":
            return resolved
        if container not in pod.template.spec.containers:
            seen = observed_timings.run_time(siblings, container.name)
            guesses.append("Init containers succeed as they did before" if seen else _QUICK_INIT)
            return replace(resolved, exit_after=seen or _INIT_TIME, exit_code=0)
        if pod.owner_kind != "Job":
            return resolved
        store = self._world.base.store
        ended = [
            p for t in store.templates.in_namespace(pod.namespace) for p in store.pods.made_from(t)
        ]
        if seen := observed_timings.run_time(
            [p for p in ended if p.workload == pod.workload], container.name
        ):
            guesses.append("Jobs' pods run as long as their finished ones did")
            return replace(resolved, exit_after=seen)
        if kind_of(pod.workload) == "CronJob":
            guesses.append(_QUICK_CRON)
            return replace(resolved, exit_after=_CRON_TIME)
        guesses.append(_ENDLESS)
        return resolved

    def _with_flaws(
        self, resolved: ResolvedBehavior, container: Container, pod: Pod, guesses: list[str]
    ) -> ResolvedBehavior:
        """A new pod fails as its siblings do, if all that were made like it fail."""
        siblings = self._world.base.pods_of(pod.workload) if pod.owner else []
        own = [other for other in siblings if other.owner == pod.owner]
        alike = [
            other
            for other in own or (siblings if pod.owner_kind == "ReplicaSet" else ())
            if (node := self._world.base.store.nodes.get(other.node))
            and node.ready
            and any(
                c.image == container.image for c in _containers(other) if c.name == container.name
            )
        ]
        if not alike or any(other.ready for other in alike):
            return resolved
        flawed = [self.as_found(other, container, resolved) for other in alike]
        if any(each == resolved for each in flawed):
            return resolved
        if not own:
            summary = f"was failing, and its new pods may too: they still run {container.image}"
            remedy = "say what they do with a behavior, such as `exitAfter: never`"
            self._world.history.doubt(Doubt("was-failing", pod.workload, summary, remedy))
            return resolved
        guesses.append("New pods fail as all their siblings do")
        return flawed[-1]


def _containers(pod: Pod) -> tuple[Container, ...]:
    return (*pod.template.spec.init_containers, *pod.template.spec.containers)


def _with_hooks(
    resolved: ResolvedBehavior, container: Container, guesses: list[str]
) -> ResolvedBehavior:
    lifecycle = container.lifecycle
    if lifecycle is None:
        return resolved

    def time_of(field: str, hook: Handler | None) -> Span:
        given: Span = getattr(resolved, field)
        if hook is None or field in resolved.declared:
            return given
        if hook.sleep is None:
            guesses.append(_INSTANT_HOOKS)
            return AT_ONCE
        return Span(hook.sleep.seconds * SECOND_MS, hook.sleep.seconds * SECOND_MS)

    return replace(
        resolved,
        post_start_time=time_of("post_start_time", lifecycle.post_start),
        pre_stop_time=time_of("pre_stop_time", lifecycle.pre_stop),
    )
