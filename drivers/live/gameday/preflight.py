"""Asks the cluster, without changing it, whether a plan could be played and then undone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from twin.drivers.live import lock
from twin.drivers.live.changes import NotUndoableError
from twin.drivers.live.client import LiveCluster
from twin.drivers.live.gameday.plan import Plan, unplayable
from twin.drivers.live.gameday.targets import Permission
from twin.drivers.live.resources import LEASES
from twin.engine.store import Store
from twin.errors import InputError, RefusedError

_FIX: Final = "bind the role in examples/rbac/gameday.yaml"


def check_plan(cluster: LiveCluster, plan: Plan, store: Store) -> None:
    """Raise InputError at the first thing that would stop a step or its undoing."""
    for verb in ("create", "get", "patch", "delete"):
        needed = Permission(verb, LEASES, lock.NAMESPACE, "" if verb == "create" else lock.NAME)
        if not needed.is_granted(cluster):
            raise InputError(f'"{cluster.context}" may not {needed}, which the lock needs; {_FIX}')
    lock.check_free(cluster)
    for step in plan.steps:
        with _refusing(plan, step.number):
            own = step.tool.permissions(cluster, step.targets) if step.tool else ()
            for needed in dict.fromkeys([*step.permissions(store), *own]):
                if not needed.is_granted(cluster):
                    raise RefusedError(f'"{cluster.context}" may not {needed}; {_FIX}')
            step.check(cluster, store, plan.steps)
            if step.tool:
                step.tool.check(cluster, step.targets)


def probe_plan(cluster: LiveCluster, plan: Plan, store: Store) -> None:
    """Make the checks that run commands in pods. A dry run stops before this."""
    for step in plan.steps:
        with _refusing(plan, step.number):
            step.probe(cluster, store)


@contextmanager
def _refusing(plan: Plan, number: int) -> Iterator[None]:
    try:
        yield
    except (RefusedError, NotUndoableError) as error:
        raise unplayable(plan.scenario, number, str(error)) from None
