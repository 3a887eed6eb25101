"""One way for requests to reach the pods of a Service."""

from typing import NamedTuple

from twin.engine.spans import AT_ONCE, Span


class Balancer(NamedTuple):
    """A load balancer's entry in the catalog, after the annotations of what it serves."""

    name: str
    to_pods: bool
    check_interval_ms: int
    check_timeout_ms: int
    unhealthy_threshold: int
    healthy_threshold: int
    deregistration_delay: Span


class Path(NamedTuple):
    # `NAMESPACE/NAME`
    service: str
    # A port's number or name. None means the first that works.
    port: int | str | None = None
    # The workload on whose nodes the requests start. Empty means all live nodes, and None that it
    # makes no difference.
    client: str | None = ""
    # The add-on that picks the pod, if kube-proxy does not.
    proxy: str = ""
    balancer: Balancer | None = None
    # If given, the requests go to the pods of these workloads, whatever the Service selects.
    members: tuple[str, ...] = ()
    # If given, they go only to the StatefulSet's pods with these ordinals.
    ordinals: tuple[int, ...] = ()
    # Whether they stay on their node, and whether the client tries every pod until one answers.
    local: bool = False
    fails_over: bool = False
    # For how long a cache on the way hides a failure.
    cache_time: Span = AT_ONCE

    @property
    def through(self) -> str:
        return self.balancer.name if self.balancer else self.proxy
