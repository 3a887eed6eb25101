"""The conditions that a scenario lists under `expect` and `abort`."""

import math
from typing import Annotated, Final, Self

from pydantic import model_validator

from twin.engine.spans import SECOND_MS
from twin.errors import InputError
from twin.scenarios import fields, values
from twin.scenarios.fields import FieldError, Section, Syntax
from twin.scenarios.findings import parse_finding
from twin.scenarios.names import name_key, object_key
from twin.scenarios.values import shown

# A real run keeps these percentiles of each second's latency.
PERCENTILES: Final = (50, 95, 99)
DEFAULT_PERCENTILE: Final = 95
_WORKLOAD_CONDITIONS: Final = (
    "min_ready",
    "min_serving",
    "max_unavailable",
    "max_downtime_ms",
    "recovers_within_ms",
)
_CONDITIONS: Final = {
    "workload": _WORKLOAD_CONDITIONS,
    "selector": _WORKLOAD_CONDITIONS,
    "service": ("max_error_rate", "max_latency_ms", "percentile", "window_ms"),
    "entry_point": ("max_lost_seconds",),
    "step": ("finishes_within_ms", "fails"),
    "query": ("max", "min"),
}
_QUALIFIERS: Final = ("percentile", "window_ms")


def _parse_percentile(value: object) -> int:
    if (text := str(value).strip().removeprefix("p")) not in map(str, PERCENTILES):
        raise InputError(f"{shown(value)} is not measured; write 50, 95 or 99")
    return int(text)


def _parse_latency(value: object) -> int:
    # Elsewhere a bare number is seconds, which nobody means by a latency of 300.
    if not str(value).strip().endswith(("s", "m")):
        raise InputError(f"{shown(value)} has no unit; write it like 300ms or 1.5s")
    if not (latency_ms := values.parse_duration(value)):
        raise InputError("cannot be 0; write it like 300ms or 1.5s")
    return latency_ms


def _parse_query(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"expected PromQL, found {shown(value)}; write the query in quotes")
    return str(value)


def _parse_limit(value: object) -> float:
    """A query's value may be negative, or as large as a count of bytes."""
    try:
        limit = float(str(value))
    except ValueError:
        limit = math.nan
    if not math.isfinite(limit):
        advice = "write it in the query's own unit, like 0.05 for 5% or 0.3 for 300ms"
        raise InputError(f"{shown(value)} is not a plain number; {advice}")
    return limit


def _spelled(value: object) -> str:
    return str(value).lower().removesuffix(".0") if isinstance(value, bool | float) else str(value)


_Limit = Annotated[float, fields.numeric(_parse_limit)]
_Latency = Annotated[int, Syntax(_parse_latency, "{}ms".format, like=("300ms",))]


class Expectation(Section):
    """A condition on workloads, a Service, an entry point, a step or a Prometheus query."""

    workload: fields.ObjectName | None = None
    selector: fields.Selector | None = None
    service: fields.ServiceName | None = None
    entry_point: fields.ObjectName | None = None
    # The number of a step, counted from 1.
    step: fields.Ordinal | None = None
    # PromQL, which only a game day's `abort` asks.
    query: Annotated[str, Syntax(_parse_query)] | None = None
    namespace: fields.Namespace | None = None

    # A percentage is of the desired replicas.
    min_ready: fields.CountOrPercent | None = None
    min_serving: fields.CountOrPercent | None = None
    max_unavailable: fields.CountOrPercent | None = None
    max_downtime_ms: fields.Duration | None = None
    recovers_within_ms: fields.Duration | None = None
    # A fraction from 0 to 1.
    max_error_rate: fields.Share | None = None
    max_latency_ms: _Latency | None = None
    percentile: Annotated[int, fields.numeric(_parse_percentile, like=PERCENTILES)] | None = None
    window_ms: fields.Duration | None = None
    max_lost_seconds: fields.Number | None = None
    finishes_within_ms: fields.Duration | None = None
    fails: fields.Flag | None = None
    max: _Limit | None = None
    min: _Limit | None = None
    # The code of a finding that must be reported, about the subject if there is one.
    finding: Annotated[str, Syntax(parse_finding, like=("dark",))] | None = None

    @model_validator(mode="after")
    def _conditions_suit_the_subject(self) -> Self:
        if not self.finding or self._given(*_CONDITIONS):
            self._require_one(*_CONDITIONS)
        subject = next((field for field in _CONDITIONS if self._given(field)), None)
        own = _CONDITIONS[subject] if subject else ()
        for other, conditions in _CONDITIONS.items():
            if stray := self._given(*(field for field in conditions if field not in own)):
                wanted = "an entryPoint" if other == "entry_point" else f"a {other}"
                raise FieldError(f"applies to {wanted}; move it to an entry with one", stray[0])
        if not self.finding and not self._given(*own):
            limits = (fields.written_name(field) for field in own if field not in _QUALIFIERS)
            raise InputError(f"has no condition; add {' or '.join(limits)}")
        if self.percentile is not None and self.max_latency_ms is None:
            raise FieldError("needs a limit; add maxLatency", "percentile")
        if self.window_ms is not None and not self._given("max_error_rate", "max_latency_ms"):
            raise FieldError("needs a limit; add maxErrorRate or maxLatency", "window")
        if self.window_ms is not None and self.window_ms < SECOND_MS:
            raise FieldError("requests are counted by the second; write 1s or more", "window")
        if self.fails and self.finishes_within_ms is not None:
            raise FieldError("contradicts finishesWithin; keep one", "fails")
        if self.query and (stray := self._given("namespace", "finding")):
            raise FieldError("does not apply to a query; remove it", stray[0])
        if self.min is not None and self.max is not None and self.min > self.max:
            raise FieldError(f"is over max, {self.max:g}, so no value would do; lower it", "min")
        return self

    def __str__(self) -> str:
        """Return `service: web, maxErrorRate: 1%`."""
        return ", ".join(f"{key}: {_spelled(value)}" for key, value in self.written().items())

    @property
    def only_a_finding(self) -> bool:
        return not any(self._given(*conditions) for conditions in _CONDITIONS.values())

    def workload_key(self, default_namespace: str) -> str | None:
        """Return `NAMESPACE/Kind/name`."""
        return self.workload and object_key(self.workload, self.namespace or default_namespace)

    def entry_point_key(self, default_namespace: str) -> str | None:
        """Return `NAMESPACE/Kind/name`."""
        namespace = self.namespace or default_namespace
        return self.entry_point and object_key(self.entry_point, namespace)

    def service_key(self, default_namespace: str) -> str | None:
        """Return `NAMESPACE/NAME`."""
        return self.service and name_key(self.service, self.namespace or default_namespace)
