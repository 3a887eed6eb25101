"""Finds the entry points that a change leaves unusable. No run measures what never worked."""

from collections.abc import Collection, Iterator

from twin.drivers.simulated.prepared import PreparedCluster
from twin.refs import kind_of, short_name
from twin.reports.verdict.judgement import Finding
from twin.reports.words import listing


def broken_routes(
    before: PreparedCluster, after: PreparedCluster, measured: Collection[str]
) -> Iterator[Finding]:
    """`measured` has the entry points that serve any request with the change."""
    for name, route in after.graph.routes.items():
        old = before.graph.routes.get(name)
        if (parent := _missing_parent(after, name)) and parent != _missing_parent(before, name):
            summary, fix = f"names {short_name(parent)}, which the cluster lacks", "check the name"
            yield Finding(f"never-ready:{name}", "error", name, summary, "", fix, "no-endpoints")
        elif old is None and name not in measured:
            cause = f"no request gets through to {listing(route.backends) or 'any Service'}"
            fix = "check the Service's name, port and selector, and what its pods call"
            summary = "is new, and fails every request"
            yield Finding(f"never-ready:{name}", "error", name, summary, cause, fix, "no-endpoints")
        elif old and len(route.through) < len(old.through):
            lost = listing(each for each in old.through if each not in route.through)
            summary = f"no longer comes in through {lost}, and may not be reached at all"
            fix = "check its class, and the type of its controller's Service"
            yield Finding(f"blind-spot:{name}", "unknown", name, summary, "", fix, "unobserved")


def _missing_parent(prepared: PreparedCluster, name: str) -> str:
    """Return the route's class or Gateway, if the snapshot has others of its kind but not it."""
    routes = prepared.base.snapshot.routes
    parent = routes[name].parent if name in routes else ""
    missing = parent and parent not in routes and kind_of(parent) in map(kind_of, routes)
    return parent if missing else ""
