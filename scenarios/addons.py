"""The format of an add-on's entry, which the shipped catalog and a profile's `addons` share."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Final, Literal, Self

from msgspec import Struct
from msgspec.structs import replace
from pydantic import model_validator

from twin.engine import addon
from twin.engine.addon import Addon
from twin.errors import InputError, suggest
from twin.graph import Tier
from twin.scenarios import fields, labels, values
from twin.scenarios.documents import load_located
from twin.scenarios.fields import FROM_FILE, FieldError, Section, Syntax

CATALOG: Final = Path(__file__).with_name("catalog")
_Overridable = Literal[
    "targets", "checkInterval", "checkTimeout", "unhealthyThreshold", "healthyThreshold"
]


def _parse_label(value: object) -> str:
    selector = labels.parse_selector(value)
    if len(selector.match_labels) != 1 or selector.match_expressions:
        raise InputError(f"{values.shown(value)} is not one label; write it like role=primary")
    return str(selector)


class _Part(Section):
    """A field that is left out keeps the catalog's value, or else the struct's default."""

    struct: ClassVar[type[Struct]]

    def over(self, earlier: Any = None) -> Any:
        """Convert the entry for the simulator, on top of an earlier one."""
        given = {}
        for name, value in self:
            if isinstance(value, _Part):
                value = value.over(getattr(earlier, name, None))
            elif isinstance(value, tuple):
                value = _converted(value)
            if value is not None:
                given[name] = value
        return replace(earlier, **given) if earlier else self.struct(**given)


def _converted(items: tuple[Any, ...]) -> tuple[Any, ...]:
    parts = items and isinstance(items[0], _Part)
    return tuple(item.over() for item in items) if parts else items


class MatchEntry(_Part):
    """Pods that meet every field given."""

    struct = addon.Match

    selector: fields.Selector | None = None
    image: fields.Text | None = None
    container: fields.Name | None = None
    port: fields.Ordinal | None = None
    owner: fields.Name | None = None

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if not self.model_fields_set:
            raise InputError("would match every pod; give selector, image, container or owner")
        return self


class QuorumEntry(_Part):
    """The members serve only while a majority of the voters runs."""

    struct = addon.Quorum

    voters: fields.Selector | None = None
    readiness_follows: fields.Flag | None = None
    clients_fail_over: fields.Flag | None = None


class PrimaryEntry(_Part):
    """One member takes the writes. Another is promoted when it fails, and perhaps on a cordon."""

    struct = addon.Primary

    labels: tuple[Annotated[str, Syntax(_parse_label, like=("role=primary",))], ...] | None = None
    failover_time: fields.DurationRange | None = None
    waits_for_unready: fields.Flag | None = None
    needs_api: fields.Flag | None = None
    switchover_time: fields.DurationRange | None = None
    switches_on_cordon: fields.Flag | None = None


class BudgetsEntry(_Part):
    """The operator owns the PodDisruptionBudgets of these pods."""

    struct = addon.OwnedBudgets

    advice: fields.Text | None = None
    lifts: fields.Flag | None = None


class ManagesEntry(_Part):
    """The operator undoes edits of these objects, and takes these settings instead."""

    struct = addon.Manages

    kinds: tuple[fields.Text, ...] | None = None
    namespaces: tuple[fields.Text, ...] | None = None
    by: fields.Text | None = None
    replicas: fields.Text | None = None
    placement: fields.Text | None = None


class ProxyEntry(_Part):
    """Requests through it go straight to pods, and are retried if a pod does not answer."""

    struct = addon.Proxy

    classes: tuple[fields.Text, ...] | None = None
    sidecar: fields.Flag | None = None
    retries: fields.Count | None = None


class LoadBalancerEntry(_Part):
    """It stands outside the cluster, and goes by its own health checks."""

    struct = addon.LoadBalancer

    classes: tuple[fields.Text, ...] | None = None
    cloud: fields.Name | None = None
    targets: Literal["nodes", "pods"] | None = None
    check_interval_ms: fields.Duration | None = None
    check_timeout_ms: fields.Duration | None = None
    unhealthy_threshold: fields.Ordinal | None = None
    healthy_threshold: fields.Ordinal | None = None
    deregistration_delay: fields.DurationRange | None = None
    annotations: dict[_Overridable, fields.Key] | None = None

    @model_validator(mode="after")
    def _checks_take_turns(self) -> Self:
        if self.check_interval_ms == 0:
            raise FieldError("cannot be 0; write it like 10s", "checkInterval")
        return self


class NodePoolsEntry(_Part):
    """How a provider marks the nodes of its pools, and takes spot machines back."""

    struct = addon.NodePools

    labels: tuple[fields.Key, ...] | None = None
    spot: tuple[fields.Selector, ...] | None = None
    cloud: fields.Name | None = None
    notice_ms: fields.Duration | None = None
    on_notice: Literal["drain", "shutdown", "nothing"] | None = None
    per_zone: fields.Flag | None = None
    replaces_machines: fields.Flag | None = None
    hides_autoscaler: fields.Flag | None = None
    upgrade: Literal["aks", "eks", "gke", "in-place"] | None = None


class AddonEntry(_Part):
    """How to recognise an add-on, and what it does. A name from the catalog changes that entry."""

    struct = Addon

    name: fields.Name
    source: fields.Text | None = None
    match: tuple[MatchEntry, ...] | None = None
    provides: addon.Provided | None = None
    lease_time: fields.DurationRange | None = None
    per_node: fields.Flag | None = None
    cache_time: fields.DurationRange | None = None
    cleared_on_boot: fields.Flag | None = None
    drain_time: fields.DurationRange | None = None
    needs: fields.Name | None = None
    readiness_gates: tuple[fields.Text, ...] | None = None
    group_by: fields.Key | None = None
    calls: tuple[fields.Text, ...] | None = None
    quorum: QuorumEntry | None = None
    primary: PrimaryEntry | None = None
    budgets: BudgetsEntry | None = None
    proxy: ProxyEntry | None = None
    load_balancer: LoadBalancerEntry | None = None
    node_pools: NodePoolsEntry | None = None
    drains_on_notice: fields.Flag | None = None
    owners: dict[fields.Name, fields.OwnerKind] | None = None
    workload_kinds: tuple[fields.Name, ...] | None = None
    manages: ManagesEntry | None = None
    singleton: fields.Text | None = None
    tiers: dict[fields.Text, Tier] | None = None
    scratch: tuple[fields.Text, ...] | None = None
    optional: fields.Flag | None = None


def with_entries(addons: tuple[Addon, ...], entries: Sequence[AddonEntry]) -> tuple[Addon, ...]:
    """Return the add-ons with the entries merged in. New ones come first, and so win a tie."""
    if not entries:
        return addons
    known = {each.name: each for each in addons}
    new: dict[str, Addon] = {}
    names = {*known, *(entry.name for entry in entries)}
    for i, entry in enumerate(entries):
        home = known if entry.name in known else new
        merged = home[entry.name] = entry.over(home.get(entry.name))
        outside = merged.load_balancer or merged.node_pools or merged.manages or merged.tiers
        if not (merged.match or outside or merged.owners or merged.scratch):
            if entry.name in known:
                raise FieldError("is empty; leave it out to keep the catalog's", i, "match")
            problem = f'the catalog has no "{entry.name}", so this new entry needs a match'
            raise FieldError(problem + suggest(entry.name, known), i, "name")
        if entry.needs and entry.needs not in names:
            raise FieldError(f'no add-on "{entry.needs}"{suggest(entry.needs, names)}', i, "needs")
    return (*new.values(), *known.values())


@cache
def catalog() -> tuple[Addon, ...]:
    """Return the shipped entries."""
    entries = [
        AddonEntry.model_validate(raw, context=FROM_FILE)
        for file in sorted(CATALOG.glob("*.yaml"))
        for raw in load_located(file.read_bytes(), file.name, as_text=True)[0][0]["addons"]
    ]
    return with_entries((), entries)
