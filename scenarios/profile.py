"""The profile: facts about one cluster that its snapshot cannot tell."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Final, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from twin.engine.addon import Addon
from twin.engine.config import (
    Behavior,
    CallRule,
    Config,
    GateRule,
    MachineType,
    NodeGroup,
    TierRule,
)
from twin.errors import InputError
from twin.graph import Tier
from twin.model.quantity import CPU, MEMORY, PODS, amount, amounts, format_amount, parse_quantity
from twin.model.selector import LabelSelector
from twin.refs import namespace_of, short_name
from twin.scenarios import fields, values
from twin.scenarios.addons import AddonEntry, catalog, with_entries
from twin.scenarios.fields import FieldError, Section, Syntax, errors_under, numeric
from twin.scenarios.findings import parse_code
from twin.scenarios.names import name_key, object_key, parse_kind
from twin.scenarios.places import Place, locate
from twin.scenarios.settings import format_settings, parse_settings

FORMAT: Final = 1
_GROUP: Final = NodeGroup(LabelSelector())
# Assumed: what Karpenter's default disk of 20 GiB leaves for pods.
_DISK: Final = {"ephemeral-storage": "17Gi"}


def parse_format(value: object) -> int:
    if (version := values.parse_integer(value, low=1)) > FORMAT:
        raise InputError(f"is {version}, and this release reads {FORMAT}; upgrade k8s-twin")
    return version


def _parse_amount(value: object) -> str:
    quantity = str(value).strip()
    if parse_quantity(quantity, 10**9) < 0:
        raise InputError(f"{values.shown(value)} is negative; write it like 500m, 2 or 1.5Gi")
    return quantity


def _parse_bytes(value: object) -> int:
    return amount(MEMORY, _parse_amount(value))


def _parse_cpu(value: object) -> float:
    # A file's values arrive as text. A number comes from code, and is in millicores.
    if isinstance(value, int | float):
        return values.parse_number(value)
    return parse_quantity(_parse_amount(value), 10**9) / 10**6


def _format_cpu(millicores: float) -> str:
    return format_amount(CPU, int(millicores)) if millicores % 1 == 0 else f"{millicores:f}m"


SettingValues = Annotated[
    dict[str, Any], Syntax(parse_settings, format_settings, types=("object",))
]
Quantity = Annotated[str, numeric(_parse_amount)]
Bytes = Annotated[int, numeric(_parse_bytes, partial(format_amount, MEMORY), like=("512Mi",))]
Millicores = Annotated[float, numeric(_parse_cpu, _format_cpu, like=("5m",))]


class CallEntry(Section):
    """A Service that requests call. Its name alone will do."""

    service: fields.ServiceName
    share: fields.Share = 1.0
    pooled: fields.Flag = False
    optional: fields.Flag = False
    # `twin calibrate` writes these two.
    basis: Literal["declared", "measured"] = "declared"
    rate_per_second: fields.Number | None = None


def _as_call(value: object) -> object:
    return {"service": value} if isinstance(value, str) else value


class BehaviorEntry(Section):
    """What the matching containers do, counted from each start."""

    selector: fields.Selector | None = None
    namespace: fields.Namespace | None = None
    workload: fields.ObjectName | None = None
    container: fields.Name | None = None
    image: fields.Text | None = None

    ready_after: fields.DurationRange | None = None
    unhealthy_after: fields.DurationRange | None = None
    exit_after: fields.DurationRange | None = None
    exit_code: fields.ExitCode | None = None
    stop_after: fields.DurationRange | None = None
    stop_code: fields.ExitCode | None = None
    pull_time: fields.DurationRange | None = None
    post_start_time: fields.DurationRange | None = None
    pre_stop_time: fields.DurationRange | None = None
    readiness_gate_after: fields.DurationRange | None = None
    memory_bytes: Bytes | None = None
    memory_after: fields.DurationRange | None = None
    needs: tuple[fields.ServiceName, ...] | None = None
    capacity_per_second: fields.Number | None = None
    cpu_per_request_millicores: Millicores | None = None
    calls: tuple[Annotated[CallEntry, BeforeValidator(_as_call)], ...] | None = None
    optional: tuple[fields.ServiceName, ...] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.model_fields_set <= {"selector", "namespace", "workload", "container", "image"}:
            raise InputError("says nothing of what containers do; add readyAfter, for example")
        return self

    def behavior(self, default_namespace: str) -> Behavior:
        """Convert the entry for the simulator. A selector without a namespace matches in all."""
        given = {field: getattr(self, field) for field in type(self).model_fields}
        namespace = self.namespace or default_namespace
        if self.workload:
            ref = object_key(self.workload, namespace)
            namespace = namespace_of(ref)
            given |= {"namespace": namespace, "workload": short_name(ref)}
        if self.needs is not None:
            given["needs"] = tuple(name_key(service, namespace) for service in self.needs)
        if self.calls is not None or self.optional is not None:
            calls = [(name_key(call.service, namespace), call) for call in self.calls or ()]
            given["calls"] = tuple(
                CallRule(key, c.basis, c.share, c.pooled, c.rate_per_second) for key, c in calls
            )
            optional = [name_key(service, namespace) for service in self.optional or ()]
            given["optional"] = (*optional, *(key for key, call in calls if call.optional))
        return Behavior(**given)


class NodeGroupEntry(Section):
    """Nodes that an autoscaler adds to for unschedulable pods, and replaces when they die."""

    selector: fields.Selector
    min: fields.Count = 0
    max: fields.Count
    boot_time: fields.DurationRange = _GROUP.boot_time
    replace_after: fields.DurationRange = _GROUP.replace_after

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.min > self.max:
            raise FieldError(f"is above max; write at most {self.max}", "min")
        return self


class MachineTypeEntry(Section):
    """A machine type that Karpenter may launch. Its family's other sizes follow from its name."""

    name: fields.Text
    # What is allocatable on it.
    cpu: Quantity
    memory: Quantity
    pods: fields.Ordinal = 110
    # Other resources, such as nvidia.com/gpu.
    resources: dict[fields.Key, Quantity] = Field(default_factory=dict)
    labels: dict[fields.Key, fields.Text] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_a_machine(self) -> Self:
        has = self.machine_type().allocatable
        if not self.name.strip():
            raise FieldError("is empty; write it like m7g.xlarge", "name")
        if has[CPU] <= 0:
            raise FieldError("must be more than 0", "cpu")
        if has[MEMORY] < 2**20:
            raise FieldError(f"{self.memory} is in bytes; write it like 16Gi", "memory")
        return self

    def machine_type(self) -> MachineType:
        own: dict[str, str | int] = {CPU: self.cpu, MEMORY: self.memory, PODS: self.pods}
        return MachineType(self.name, amounts(_DISK | self.resources | own), self.labels)


class GateRuleEntry(Section):
    """Gates new pods, and releases them as quota frees: singly, or by whole groups."""

    gate: fields.Key
    selector: fields.Selector
    quota: dict[fields.Key, Quantity]
    namespace: fields.Namespace | None = None
    group_by: fields.Key | None = None
    group_size: fields.Ordinal | None = None

    @model_validator(mode="after")
    def _groups_by_a_label(self) -> Self:
        if self.group_size and not self.group_by:
            raise FieldError("needs the label that tells groups apart; add groupBy", "groupSize")
        return self

    def rule(self) -> GateRule:
        return GateRule(**{**dict(self), "quota": amounts(self.quota)})


class Ignore(Section):
    """Findings that do not count: those that match every field given."""

    namespace: fields.Namespace | None = None
    workload: fields.ObjectName | None = None
    selector: fields.Selector | None = None
    finding: Annotated[str, Syntax(parse_code, like=("emptydir-lost",))] | None = None
    reason: fields.Text = ""

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if not self._given("namespace", "workload", "selector", "finding"):
            raise InputError("would ignore everything; give namespace, workload or selector")
        return self

    def matches(self, workload: str | None, labels: Mapping[str, str], code: str) -> bool:
        """`workload` is `NAMESPACE/Kind/name`, and `labels` are its pods'."""
        if self.finding not in (None, code):
            return False
        if workload is None:
            return not self._given("namespace", "workload", "selector")
        return (
            self.namespace in (None, namespace_of(workload))
            and self.within("default").workload in (None, workload)
            and (self.selector is None or self.selector.matches(labels))
        )

    def within(self, default_namespace: str) -> Self:
        """Return it with its workload as `NAMESPACE/Kind/name`."""
        if self.workload is None:
            return self
        namespace = self.namespace or default_namespace
        return self.with_fields(workload=object_key(self.workload, namespace))


class TierEntry(Section):
    """Puts the workloads that match every field given into a tier."""

    tier: Tier
    namespace: fields.Namespace | None = None
    workload: fields.ObjectName | None = None
    selector: fields.Selector | None = None

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if not self._given("namespace", "workload", "selector"):
            raise InputError("has no target; give namespace, workload or selector")
        return self

    def rule(self, default_namespace: str) -> TierRule:
        if self.workload is None:
            return TierRule(self.tier, self.namespace, None, self.selector)
        ref = object_key(self.workload, self.namespace or default_namespace)
        return TierRule(self.tier, namespace_of(ref), short_name(ref), self.selector)


class Origin(NamedTuple):
    """Where a file's values were written."""

    source: str
    folder: Path
    lines: dict[Place, int]
    # The flag that supplied a value, where one did.
    flags: dict[Place, str]

    def locate(self, place: Place) -> str:
        flag = self.flags.get(place)
        return locate(self.source, self.lines, place) + (f" ({flag})" if flag else "")

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Put the file, line and field in front of the message of any input error in the block."""
        try:
            with errors_under():
                yield
        except FieldError as error:
            raise InputError(f"{self.locate(error.place)}: {error}") from None


class Facts(Section):
    """The keys that profiles and scenarios share."""

    format: Annotated[int, Syntax(parse_format, types=("integer",))] = FORMAT
    behaviors: tuple[BehaviorEntry, ...] = ()
    # The keys are fields of `twin.engine.config.Settings`.
    settings: SettingValues = Field(default_factory=dict)
    owners: dict[fields.Name, fields.OwnerKind] = Field(default_factory=dict)
    # None means that nothing was declared, and an empty tuple that the cluster has no groups.
    node_groups: tuple[NodeGroupEntry, ...] | None = None
    machine_types: tuple[MachineTypeEntry, ...] = ()
    gate_rules: tuple[GateRuleEntry, ...] = ()
    addons: tuple[AddonEntry, ...] = ()
    tiers: tuple[TierEntry, ...] = ()
    assume_none: tuple[Annotated[str, Syntax(parse_kind, like=("pdb",))], ...] = ()
    assume_inert: tuple[fields.Name, ...] = ()
    ignore: tuple[Ignore, ...] = ()

    _origin: Origin = PrivateAttr(Origin("", Path(), {}, {}))

    @property
    def folder(self) -> Path:
        """The folder that relative file names are resolved against."""
        return self._origin.folder

    def locate(self, *place: str | int) -> str:
        """Return `drain.yaml:14: step 1: drain.node`, to begin an error message with."""
        return self._origin.locate(place)

    def with_origin(self, origin: Origin) -> Self:
        copy = self.model_copy()
        copy._origin = origin
        return copy

    def _config(self, namespace: str, addons: tuple[Addon, ...]) -> Config:
        """This file's entries are merged into `addons`."""
        with self._origin.locating_errors(), errors_under("addons"):
            addons = with_entries(addons, self.addons)
        groups = None
        if self.node_groups is not None:
            groups = tuple(NodeGroup(**dict(group)) for group in self.node_groups)
        return Config(
            behaviors=tuple(entry.behavior(namespace) for entry in self.behaviors),
            settings=dict(self.settings),
            owners=dict(self.owners),
            node_groups=groups,
            machine_types=tuple(entry.machine_type() for entry in self.machine_types),
            gate_rules=tuple(entry.rule() for entry in self.gate_rules),
            addons=addons,
            tiers=tuple(entry.rule(namespace) for entry in self.tiers),
            assume_none=frozenset(self.assume_none),
            assume_inert=frozenset(self.assume_inert),
        )


class Profile(Facts):
    """Facts about one cluster, shared by its scenarios."""

    def config(self) -> Config:
        return self._config("default", catalog())

    def assuming_none(self, kinds: Iterable[str]) -> Self:
        """Return it with more kinds under `assumeNone`."""
        together = dict.fromkeys([*self.assume_none, *map(parse_kind, kinds)])
        return self.with_fields(assume_none=tuple(together))
