"""Controller and kubelet flags by their own names, derived from `twin.engine.config.Settings`."""

from typing import Any, Final

from twin.engine.config import Settings
from twin.engine.spans import Span
from twin.errors import InputError, suggest
from twin.scenarios import fields
from twin.scenarios.fields import FieldError, Syntax, errors_under, written_name
from twin.scenarios.values import shown

_BY_TYPE: Final = {Span: fields.SPAN, bool: fields.FLAG, int: fields.COUNT, float: fields.NUMBER}
# The keys are fields of Settings.
SYNTAXES: Final[dict[str, Syntax]] = {
    field: fields.DURATION if field.endswith("_ms") else _BY_TYPE[annotation]
    for field, annotation in Settings.__annotations__.items()
}
_FIELDS: Final = {written_name(field).lower(): field for field in SYNTAXES}
# These cannot be 0, because the twin divides by them or uses them as a period.
_POSITIVE: Final = frozenset(
    {
        "node_monitor_grace_period_ms",
        "node_monitor_period_ms",
        "kube_api_qps",
        "kube_api_burst",
        "horizontal_pod_autoscaler_sync_period_ms",
        "node_lease_duration_seconds",
        "max_container_restart_period_ms",
    }
)


def parse_settings(written: object) -> dict[str, Any]:
    """Return the values, keyed by field of Settings. Code may also use those names as input."""
    if not isinstance(written, dict):
        example = "{nodeMonitorGracePeriod: 40s}"
        raise InputError(f"expected a mapping, found {shown(written)}; write it like {example}")
    settings: dict[str, Any] = {}
    for name, value in written.items():
        if name in SYNTAXES and not isinstance(value, str):
            field, value = name, f"{value}ms" if name.endswith("_ms") else value
        # A flag's own spelling, such as `--node-monitor-period`, works too.
        elif (field := _FIELDS.get(name.replace("-", "").lower())) is None:
            known = map(written_name, SYNTAXES)
            raise FieldError(f"no setting {shown(name)}{suggest(name, known)}", name)
        if field in settings:
            raise FieldError(f"sets {written_name(field)} again; keep one spelling", name)
        with errors_under(name):
            settings[field] = SYNTAXES[field].parse(value)
        if field == "unhealthy_zone_threshold" and settings[field] > 1:
            raise FieldError("is a share of a zone's nodes; write at most 1, like 0.55", name)
        if field in _POSITIVE and not settings[field]:
            raise FieldError("cannot be 0; write a larger value", name)
    return settings


def format_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {written_name(field): SYNTAXES[field].write(value) for field, value in settings.items()}
