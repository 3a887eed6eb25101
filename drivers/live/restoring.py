"""Undoes all that a journal holds.

Objects are undone while the user's commands run, so that no command can hold them up.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Final

from twin.drivers.live import lock
from twin.drivers.live.changes import NotUndoableError
from twin.drivers.live.client import ApiError, LiveCluster
from twin.drivers.live.commands import Commands
from twin.drivers.live.journal import (
    Changed,
    Created,
    Deleted,
    Entry,
    Faulted,
    Journal,
    Locked,
    Ran,
)
from twin.drivers.live.recovering import recover, unreverted
from twin.drivers.live.resources import NODES, RESOURCES
from twin.drivers.live.undoing import Restoration, StillTerminatingError, undo_object
from twin.errors import ClusterUnreachableError, InputError

_RETRY_PERIOD_S: Final = 1.0


def cluster_uid(cluster: LiveCluster) -> str:
    return str(cluster.get(RESOURCES["Namespace"].path(name="kube-system"))["metadata"]["uid"])


def restore(
    journal: Journal,
    connect: Callable[[], LiveCluster],
    commands: Commands,
    patience_s: float,
    say: Callable[[str], None] = lambda line: None,
    finish_writes: Callable[[], None] = lambda: None,
) -> Restoration:
    """Undo the pending changes. If the cluster does not answer, retry for up to `patience_s`."""
    result = Restoration(say)

    @cache
    def own_cluster() -> LiveCluster:
        cluster, header = connect(), journal.header
        if cluster_uid(cluster) != header.cluster_uid:
            raise InputError(
                f'context "{cluster.context}" is not the cluster of this game day; '
                f'give the --kubeconfig and --context of the one then called "{header.context}"'
            )
        return cluster

    def undo_objects(kept: Collection[str]) -> dict[str, Exception]:
        began = time.monotonic()
        while errors := _undo_objects(journal, own_cluster, kept, result):
            limit_s = max(_patience_for(e, patience_s, commands.timeout_s) for e in errors.values())
            if time.monotonic() - began >= limit_s:
                break
            time.sleep(_RETRY_PERIOD_S)
        return errors

    def nodes_down() -> set[str]:
        return {NODES.path(name=entry.change.target) for entry in journal.of(Faulted)}

    # A node keeps its cordon and taints until its host is back.
    hosts, ran = nodes_down(), journal.of(Ran)
    with ThreadPoolExecutor(1) as pool:
        # Recovery starts without the API server, which may run on one of those hosts.
        recovery = pool.submit(recover, journal, own_cluster, commands, result)
        # A write may hang on a webhook, so every object that has none in flight goes first.
        writing = {entry.change.target for entry in journal.pending if entry.state == "intended"}
        _undo_objects(journal, own_cluster, {*hosts, *writing, lock.PATH}, result)
        finish_writes()
        errors = undo_objects(hosts)
        recovery.result()
    if hosts or not errors:
        errors = undo_objects(nodes_down())
    if ran:
        with suppress(ApiError, ClusterUnreachableError):
            result.left += unreverted(ran, own_cluster())
    for entries in _by_object(journal).values():
        change = entries[0].change
        why = errors.get(change.target, "its changes stay until its host is back")
        result.failed.append(f"{change.subject}: {why}")
    if lock.PATH in errors:
        result.failed.append(f"the lock: {errors[lock.PATH]}")
    return result


def _undo_objects(
    journal: Journal, connect: Callable[[], LiveCluster], kept: Collection[str], result: Restoration
) -> dict[str, Exception]:
    """Undo each object that is not `kept`, newest first, and return the errors by API path."""
    errors: dict[str, Exception] = {}
    objects = {path: each for path, each in _by_object(journal).items() if path not in kept}
    try:
        for path, entries in reversed(objects.items()):
            try:
                undo_object(connect(), entries, journal.header.id, result)
            except (ApiError, NotUndoableError, StillTerminatingError) as error:
                errors[path] = error
            else:
                journal.settle(entries)
        # The lock is released only when every change has been undone.
        if lock.PATH not in kept and journal.pending and journal.pending == journal.of(Locked):
            lock.release(connect(), journal.header.id)
            journal.settle(journal.pending)
    except (ClusterUnreachableError, ApiError) as error:
        return dict.fromkeys([*objects, lock.PATH], error)
    return errors


def _by_object(journal: Journal) -> dict[str, list[Entry]]:
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in journal.of(Changed, Created, Deleted):
        groups[entry.change.target].append(entry)
    return groups


def _patience_for(error: Exception, unanswered_s: float, terminating_s: float) -> float:
    if isinstance(error, StillTerminatingError):
        return terminating_s
    # An API server that has just started answers 403 until it has read its roles.
    if isinstance(error, ApiError):
        return unanswered_s if error.status >= 500 or error.status in (403, 409, 429) else 0
    return unanswered_s if isinstance(error, ClusterUnreachableError) else 0
