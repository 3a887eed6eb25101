"""A scenario's traffic: where requests go, and how many."""

from typing import Annotated, Self

from pydantic import model_validator

from twin.engine.spans import SECOND_MS
from twin.errors import InputError
from twin.scenarios import fields, values
from twin.scenarios.fields import FieldError, Section, Syntax
from twin.scenarios.names import name_key, object_key
from twin.scenarios.values import shown


def _parse_url(value: object) -> str:
    url = values.parse_text(value).strip()
    scheme, _, rest = url.partition("://")
    if scheme not in ("http", "https") or not rest or not url.isprintable() or " " in url:
        raise InputError(f"{shown(url)} is not a URL; write it like http://10.0.0.1:8080/healthz")
    return url


class TrafficEntry(Section):
    """Requests to a Service or an entry point. The twin uses only that, and their rate."""

    service: fields.ServiceName | None = None
    entry_point: fields.ObjectName | None = None
    rate_per_second: fields.Number
    namespace: fields.Namespace | None = None
    url: Annotated[str, Syntax(_parse_url)] | None = None
    locustfile: fields.Text | None = None
    keep_alive: fields.Flag = False
    timeout_ms: fields.Duration = SECOND_MS

    @model_validator(mode="after")
    def _sends_something(self) -> Self:
        self._require_one("service", "entry_point")
        for key, value in (("rate", self.rate_per_second), ("timeout", self.timeout_ms)):
            if not value:
                raise FieldError("cannot be 0; write a larger value", key)
        return self

    def target(self, default_namespace: str) -> str:
        """Return a Service's `NAMESPACE/NAME`, or an entry point's `NAMESPACE/Kind/name`."""
        namespace = self.namespace or default_namespace
        if self.entry_point:
            return object_key(self.entry_point, namespace)
        return name_key(self.service or "", namespace)
