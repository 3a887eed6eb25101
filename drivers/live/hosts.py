"""Waits until hosts are back: each renews its Lease, and its node is Ready."""

import time
from collections.abc import Callable, Collection, Mapping
from typing import Final, Literal, TypeAlias

from twin.drivers.live.client import ApiError, Json, LiveCluster, Query
from twin.drivers.live.observing.faults import silence_ms
from twin.drivers.live.resources import NODE_LEASES, NODES
from twin.engine.spans import SECOND_MS
from twin.errors import ClusterUnreachableError

# `ready` is all that can be said of a node without a Lease. `unseen`: the cluster does not answer.
State: TypeAlias = Literal["back", "ready", "gone", "down", "unseen"]

_POLL_S: Final = 0.5


def wait_until_back(
    connect: Callable[[], LiveCluster],
    hosts: Mapping[str, float],
    timeout_s: float,
    sleep: Callable[[float], None] = time.sleep,
) -> dict[str, State]:
    """Return each host's state once it is back, or the time is up.

    `hosts` holds the Unix time until which each must stay up, as a fault may still land.
    A Ready condition outlives its host by most of a minute, so only a new heartbeat proves life.
    """
    deadline = time.time() + timeout_s
    states: dict[str, State] = dict.fromkeys(hosts, "unseen")
    waiting = set(hosts)
    renewals: dict[str, str] = {}
    heard: dict[str, float] = {}
    while waiting:
        now = time.time()
        try:
            leases = _leases(connect(), waiting)
            for name in sorted(waiting):
                states[name], spec = "down", leases.get(name, {})
                renewal = spec.get("renewTime", "")
                if renewals.setdefault(name, renewal) != renewal:
                    renewals[name], heard[name] = renewal, now
                if not spec or heard.get(name, -1) >= hosts[name]:
                    states[name] = _state_of(connect(), name, "back" if spec else "ready")
                limit_s = silence_ms(spec.get("leaseDurationSeconds", 0)) / SECOND_MS
                fell_silent = name in heard and now - heard[name] > limit_s
                if (
                    states[name] != "down"
                    or (fell_silent and heard[name] < hosts[name])
                    or now > max(deadline, hosts[name] + limit_s)
                ):
                    waiting.remove(name)
        except (ApiError, ClusterUnreachableError):
            if now > deadline:
                return states | dict.fromkeys(waiting, "unseen")
        if waiting:
            sleep(_POLL_S)
    return states


def _leases(cluster: LiveCluster, names: Collection[str]) -> dict[str, Json]:
    """Return the Leases' specs. Without the right to list them, only Ready can tell."""
    query: Query = {} if len(names) > 1 else {"fieldSelector": f"metadata.name={min(names)}"}
    try:
        items = cluster.get(NODE_LEASES.path(), query)["items"]
    except ApiError as error:
        # An API server that has just started answers 403 to everything.
        if error.status != 403 or not cluster.get(NODES.path(), {"limit": 1}):
            raise
        return {}
    return {lease["metadata"]["name"]: lease["spec"] for lease in items}


def find_node(cluster: LiveCluster, name: str) -> Json | None:
    """It lists, since a game day that patches no node may lack the right to get one."""
    found = cluster.get(NODES.path(), {"fieldSelector": f"metadata.name={name}"})["items"]
    return next(iter(found), None)


def _state_of(cluster: LiveCluster, name: str, if_ready: State) -> State:
    if (node := find_node(cluster, name)) is None:
        return "gone"
    conditions = node.get("status", {}).get("conditions", ())
    ready = any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
    return if_ready if ready else "down"
