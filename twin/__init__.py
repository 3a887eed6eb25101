"""A chaos and disruption digital twin for Kubernetes. docs/python-api.md describes the API."""

import importlib
from typing import TYPE_CHECKING

from twin.errors import ClusterUnreachableError, InputError

if TYPE_CHECKING:
    from twin.drivers.api.cluster import Cluster, compare, live_cluster, load_cluster, open_run
    from twin.drivers.api.results import AuditResult, Result, SweepResult
    from twin.reports.compare.comparison import Comparison
    from twin.reports.verdict.judgement import Finding

__all__ = [
    "AuditResult",
    "Cluster",
    "ClusterUnreachableError",
    "Comparison",
    "Finding",
    "InputError",
    "Result",
    "SweepResult",
    "compare",
    "live_cluster",
    "load_cluster",
    "open_run",
]

_HOMES = {
    "AuditResult": "twin.drivers.api.results",
    "Result": "twin.drivers.api.results",
    "SweepResult": "twin.drivers.api.results",
    "Comparison": "twin.reports.compare.comparison",
    "Finding": "twin.reports.verdict.judgement",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # A type checker would accept any name.

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'twin' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES.get(name, "twin.drivers.api.cluster")), name)
