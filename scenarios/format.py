"""The scenario: steps, traffic and expectations."""

from typing import Any, Self

from pydantic import Field, model_validator

from twin.engine.config import HORIZON_MS, Config, Traffic
from twin.engine.limits import check_traffic
from twin.engine.spans import SECOND_MS
from twin.errors import InputError
from twin.scenarios import fields, values
from twin.scenarios.actions import Action, FailNode, NodeAction, PoolAction, Wait
from twin.scenarios.addons import catalog
from twin.scenarios.expectations import Expectation
from twin.scenarios.fields import FieldError
from twin.scenarios.profile import Facts, Ignore, Profile
from twin.scenarios.steps import Step
from twin.scenarios.traffic import TrafficEntry


class Scenario(Facts):
    """What to rehearse, with its parameters filled in."""

    # The loader handles these keys, and removes them before the scenario is validated.
    shorthands = ("presets", "oneOf")

    name: fields.Text = "scenario"
    description: fields.Text = ""
    # The value that each parameter was given.
    params: dict[str, Any] = Field(default_factory=dict)
    # Makes the scenario a sweep, with a run for each `node`, `zone` or value of this label.
    each: fields.Key | None = None
    # The namespace of every name that is written without one.
    namespace: fields.Namespace = "default"
    # None runs until the cluster settles.
    duration_ms: fields.Duration | None = None
    traffic: tuple[TrafficEntry, ...] = ()
    steps: tuple[Step, ...] = ()
    defaults: fields.Flag = True
    expect: tuple[Expectation, ...] = ()
    abort: tuple[Expectation, ...] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.duration_ms == 0:
            raise FieldError("cannot be 0; remove it to run until the cluster settles", "duration")
        self._check_length()
        for i, step in enumerate(self.steps):
            with fields.errors_under("steps", i, step.action.verb):
                self._check_nodes(step.action, i + 1)
            if self.duration_ms and (step.at_ms or 0) >= self.duration_ms:
                end = values.format_duration(self.duration_ms)
                raise FieldError(f"the run ends at {end}; lengthen duration", "steps", i, "at")
        for key in ("expect", "abort"):
            for i, entry in enumerate(getattr(self, key)):
                self._check_subject(entry, key, i)
        if not self.defaults and not self.expect:
            raise FieldError("leaves nothing to check; add expect, or remove it", "defaults")
        return self

    def _check_nodes(self, action: Action, number: int) -> None:
        if isinstance(action, NodeAction) and (source := action.nodes_of):
            if source >= number:
                problem = f"this is step {number}, counted from 1; name an earlier one"
                raise FieldError(problem, "nodesOf")
            if not isinstance(other := self.steps[source - 1].action, NodeAction | PoolAction):
                problem = f"step {source} ({other.verb}) picks no nodes; name one that does"
                raise FieldError(problem, "nodesOf")
        if not isinstance(action, FailNode) or self.names_whole_zones(number):
            return
        if action.mode == "terminate" and action.for_ms is not None:
            problem = "a terminated machine does not come back; remove for, or use mode: crash"
            raise FieldError(problem, "for")

    def _check_length(self) -> None:
        """Refuse a run that is too long, even if the other steps take no time."""
        limit = f"a run lasts at most {values.format_duration(HORIZON_MS)}"
        if (self.duration_ms or 0) > HORIZON_MS:
            raise FieldError(f"{limit}; shorten it", "duration")
        self._check_traffic(self.duration_ms or 0, "duration")
        reached_ms = 0
        for i, step in enumerate(self.steps):
            action, place = step.action, ["at"]
            reached_ms = reached_ms if step.at_ms is None else step.at_ms
            if reached_ms < HORIZON_MS and isinstance(action, Wait):
                reached_ms, place = reached_ms + (action.duration_ms or 0), [action.verb]
            elif reached_ms < HORIZON_MS and (for_ms := getattr(action, "for_ms", None)):
                reached_ms, place = reached_ms + for_ms, [action.verb, "for"]
            if reached_ms >= HORIZON_MS:
                problem = f"reaches {values.format_duration(reached_ms)}, and {limit}; shorten it"
                raise FieldError(problem, "steps", i, *place)
            if not self.duration_ms:
                self._check_traffic(reached_ms, "steps", i, *place)

    def _check_traffic(self, length_ms: int, *place: str | int) -> None:
        try:
            check_traffic(len(self.traffic), length_ms // SECOND_MS)
        except InputError as error:
            raise FieldError(str(error), *place) from None

    def _check_subject(self, entry: Expectation, *place: str | int) -> None:
        if entry.step and entry.step > len(self.steps):
            problem = f"no step {entry.step}; steps count from 1, and there are {len(self.steps)}"
            raise FieldError(problem, *place, "step")
        if entry.query is not None and place[0] != "abort":
            raise FieldError("only stops a game day; move it under abort", *place, "query")
        service = entry.service_key(self.namespace)
        if service and all(sent.target(self.namespace) != service for sent in self.traffic):
            fix = f"add {{service: {service}, rate: 20}} under traffic"
            raise FieldError(f"no requests go to {service}; {fix}", *place, "service")

    def locate(self, *place: str | int) -> str:
        return self._origin._replace(source=self._origin.source or self.name).locate(place)

    def locate_step(self, number: int, *field: str) -> str:
        """Return the file and line of a step's action, or of a field in it. Steps count from 1."""
        return self.locate("steps", number - 1, self.steps[number - 1].action.verb, *field)

    def namespace_of(self, number: int) -> str:
        """Return the namespace of the step's action if it has one, else the scenario's."""
        return getattr(self.steps[number - 1].action, "namespace", None) or self.namespace

    def names_whole_zones(self, number: int) -> bool:
        """Whether the step names zones, and not just nodes that happen to fill one."""
        action = self.steps[number - 1].action
        if not isinstance(action, NodeAction):
            return False
        if action.nodes_of and not action.count:
            return self.names_whole_zones(action.nodes_of)
        return action.names_whole_zones

    def config(self, profile: Profile | None = None) -> Config:
        """Merge the profile's facts with the scenario's. Where both set one, the scenario wins."""
        base = profile.config() if profile else Config(addons=catalog())
        own = self._config(self.namespace, base.addons)
        rates: dict[str, float] = {}
        for entry in self.traffic:
            target = entry.target(self.namespace)
            rates[target] = rates.get(target, 0) + entry.rate_per_second
        own_gates = {rule.gate for rule in own.gate_rules}
        return Config(
            behaviors=base.behaviors + own.behaviors,
            settings=base.settings | own.settings,
            owners=base.owners | own.owners,
            node_groups=base.node_groups if own.node_groups is None else own.node_groups,
            machine_types=base.machine_types + own.machine_types,
            gate_rules=(*(r for r in base.gate_rules if r.gate not in own_gates), *own.gate_rules),
            traffic=tuple(Traffic(target, rate) for target, rate in rates.items()),
            addons=own.addons,
            tiers=base.tiers + own.tiers,
            assume_none=base.assume_none | own.assume_none,
            assume_inert=base.assume_inert | own.assume_inert,
        )

    def ignores(self, profile: Profile | None = None) -> tuple[Ignore, ...]:
        """Return the `ignore` entries of the profile and the scenario, with namespaces added."""
        inherited = [entry.within("default") for entry in profile.ignore] if profile else []
        return (*inherited, *(entry.within(self.namespace) for entry in self.ignore))
