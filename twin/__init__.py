"""A chaos and disruption digital twin for Kubernetes. docs/python-api.md describes the API."""

import importlib
import os
import sys
from typing import TYPE_CHECKING

from twin.errors import ClusterUnreachableError, InputError

if TYPE_CHECKING:
    from drivers.api import Cluster, compare, live_cluster, load_cluster, open_run
    from drivers.results import Result, SweepResult
    from reports.compare.comparison import Comparison
    from reports.verdict.judgement import Finding

__all__ = [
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
    "Result": "drivers.results",
    "SweepResult": "drivers.results",
    "Comparison": "reports.compare.comparison",
    "Finding": "reports.verdict.judgement",
}


def __dir__() -> list[str]:
    return __all__


def _share_package_names() -> None:
    """Keep our other packages importable beside a project's own `scenarios` or `reports`."""
    from importlib.machinery import PathFinder
    from pathlib import Path
    from pkgutil import iter_modules

    for name in ("scenarios", "reports", "drivers"):
        ours = Path(__file__).resolve().parents[1] / name
        package = importlib.import_module(name)
        folders = list(getattr(package, "__path__", ()))
        if ours in (Path(folder).resolve() for folder in folders):
            continue
        for module in iter_modules([str(ours)]):
            theirs = PathFinder.find_spec(module.name, folders)
            if theirs and theirs.origin:
                problem = f"{theirs.origin} hides {name}.{module.name} of k8s-twin"
                raise ImportError(f"{problem}; rename it, or use the twin command")
        package.__path__ = [*folders, str(ours)]


def _load_pytest_plugin() -> object:
    """Load it by its file: importing `drivers` would take that name from every test suite."""
    from importlib.machinery import SourceFileLoader
    from types import ModuleType

    path = os.path.join(__path__[0], os.pardir, "drivers", "pytest_plugin.py")  # noqa: PTH118
    plugin = ModuleType("twin._pytest_plugin")
    plugin.__file__ = os.path.normpath(path)
    SourceFileLoader(plugin.__name__, plugin.__file__).exec_module(plugin)
    return sys.modules.setdefault(plugin.__name__, plugin)


if not TYPE_CHECKING:  # A type checker would accept any name.

    def __getattr__(name):
        if name == "_pytest_plugin":
            return _load_pytest_plugin()
        if name not in __all__:
            raise AttributeError(f"module 'twin' has no attribute {name!r}")
        _share_package_names()
        return getattr(importlib.import_module(_HOMES.get(name, "drivers.api")), name)
