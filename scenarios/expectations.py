"""The conditions that a scenario lists under `expect` and `abort`."""

from typing import Annotated, Final, Self

from pydantic import model_validator

from twin.engine.spans import SECOND_MS
from twin.errors import InputError
from twin.scenarios import fields
from twin.scenarios.fields import FieldError, Section, Syntax
from twin.scenarios.findings import parse_finding
from twin.scenarios.names import name_key, object_key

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
    "service": ("max_error_rate", "window_ms"),
    "entry_point": ("max_lost_seconds",),
    "step": ("finishes_within_ms", "fails"),
    "query": ("max", "min"),
}


class Expectation(Section):
    """A condition on workloads, a Service, an entry point, a step or a Prometheus query."""

    workload: fields.ObjectName | None = None
    selector: fields.Selector | None = None
    service: fields.ServiceName | None = None
    entry_point: fields.ObjectName | None = None
    # The number of a step, counted from 1.
    step: fields.Ordinal | None = None
    # PromQL, which only a game day's `abort` asks.
    query: fields.Text | None = None
    namespace: fields.Namespace | None = None

    # A percentage is of the desired replicas.
    min_ready: fields.CountOrPercent | None = None
    min_serving: fields.CountOrPercent | None = None
    max_unavailable: fields.CountOrPercent | None = None
    max_downtime_ms: fields.Duration | None = None
    recovers_within_ms: fields.Duration | None = None
    # A fraction from 0 to 1.
    max_error_rate: fields.Share | None = None
    window_ms: fields.Duration | None = None
    max_lost_seconds: fields.Number | None = None
    finishes_within_ms: fields.Duration | None = None
    fails: fields.Flag | None = None
    max: fields.Number | None = None
    min: fields.Number | None = None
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
            raise InputError(f"has no condition; add {' or '.join(map(fields.written_name, own))}")
        if self.window_ms is not None and self.max_error_rate is None:
            raise FieldError("needs a limit; add maxErrorRate", "window")
        if self.window_ms is not None and self.window_ms < SECOND_MS:
            raise FieldError("requests are counted by the second; write 1s or more", "window")
        if self.fails and self.finishes_within_ms is not None:
            raise FieldError("contradicts finishesWithin; keep one", "fails")
        return self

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
