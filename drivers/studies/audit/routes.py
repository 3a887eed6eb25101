"""Finds the entry points that a change leaves unusable. No run measures what never worked."""

from collections.abc import Collection, Iterator

from twin.graph import Graph
from twin.reports.verdict.judgement import Finding
from twin.reports.words import listing


def broken_routes(before: Graph, after: Graph, measured: Collection[str]) -> Iterator[Finding]:
    """`measured` has the entry points that serve any request with the change."""
    for name, route in after.routes.items():
        old = before.routes.get(name)
        if old is None and name not in measured:
            cause = f"no request gets through to {listing(route.backends) or 'any Service'}"
            fix = "check the Service's name, port and selector, and what its pods call"
            summary = "is new, and fails every request"
            yield Finding(f"never-ready:{name}", "error", name, summary, cause, fix, "no-endpoints")
        elif old and len(route.through) < len(old.through):
            lost = listing(each for each in old.through if each not in route.through)
            summary = f"no longer comes in through {lost}, and may not be reached at all"
            fix = "check its class, and the type of its controller's Service"
            yield Finding(f"blind-spot:{name}", "unknown", name, summary, "", fix, "unobserved")
