"""The fitted values, and how they are added to a profile."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from twin.application.behaviors import SELECTOR_FIELDS
from twin.engine.spans import Span
from twin.graph import Call
from twin.refs import namespace_of
from twin.scenarios.names import name_key
from twin.scenarios.profile import BehaviorEntry, CallEntry, Profile


class Fitted(NamedTuple):
    # A workload, or empty for a setting.
    workload: str
    # A field of `Behavior` or of `Settings`.
    field: str
    value: Span | int
    samples: int


@dataclass(frozen=True)
class Calibration:
    values: tuple[Fitted, ...] = ()
    # In order of their callers. If there are any, they replace all calls that were measured before.
    calls: tuple[Call, ...] = ()
    # Each caller with a Service that it does not need.
    optional: tuple[tuple[str, str], ...] = ()

    @property
    def settings(self) -> dict[str, Span | int]:
        return {each.field: each.value for each in self.values if not each.workload}

    @property
    def behaviors(self) -> tuple[BehaviorEntry, ...]:
        by_workload: dict[str, dict[str, object]] = {}
        for workload, field, value, _ in self.values:
            if workload:
                by_workload.setdefault(workload, {"workload": workload})[field] = value
        return tuple(BehaviorEntry(**fields) for fields in by_workload.values())  # type: ignore[arg-type]

    def added_to(self, profile: Profile) -> Profile:
        """Return the profile with the fitted values, which replace those of an earlier fit."""
        entries = list(profile.behaviors)
        if self.calls:
            entries = [kept for entry in entries if (kept := _without_measured_calls(entry))]
        for fitted in self.behaviors:
            changes = {field: getattr(fitted, field) for field in fitted.model_fields_set}
            # The last entry wins, so this one moves there.
            entries.append(entries.pop(_place(entries, fitted.workload)).with_fields(**changes))
        for caller, calls in groupby(self.calls, lambda call: call.caller):
            index = _place(entries, caller)
            entries[index] = _with_calls(entries[index], list(calls))
        for caller, service in self.optional:
            index = _place(entries, caller)
            optional = dict.fromkeys([*(entries[index].optional or ()), service])
            entries[index] = entries[index].with_fields(optional=tuple(optional))
        settings = profile.settings | self.settings
        return profile.with_fields(behaviors=tuple(entries), settings=settings)


def _place(entries: list[BehaviorEntry], workload: str | None) -> int:
    """Return the index of the last entry for this whole workload, adding a blank one if need be."""
    for index in reversed(range(len(entries))):
        if (entry := entries[index]).workload == workload:
            if not (entry.selector or entry.container or entry.image or entry.namespace):
                return index
    entries.append(BehaviorEntry.model_construct(workload=workload))
    return len(entries) - 1


def _without_measured_calls(entry: BehaviorEntry) -> BehaviorEntry | None:
    """Return None if the entry says nothing else."""
    if not (measured := [call for call in entry.calls or () if call.basis == "measured"]):
        return entry
    optional = (*(entry.optional or ()), *(call.service for call in measured if call.optional))
    calls = tuple(call for call in entry.calls or () if call.basis != "measured")
    entry = entry.with_fields(calls=calls or None, optional=optional or None)
    return entry if entry.written().keys() - SELECTOR_FIELDS else None


def _with_calls(entry: BehaviorEntry, calls: Sequence[Call]) -> BehaviorEntry:
    declared = {name_key(call.service, namespace_of(calls[0].caller)) for call in entry.calls or ()}
    measured = (
        CallEntry(
            service=c.service, basis="measured", share=c.share, rate_per_second=c.rate_per_second
        )
        for c in calls
        if c.service not in declared
    )
    return entry.with_fields(calls=(*(entry.calls or ()), *measured))
