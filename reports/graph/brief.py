"""The brief of `twin graph`: entry points and what they reach, calls, add-ons and tiers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple, get_args

from twin.graph import Call, Graph, Tier
from twin.reports.graph.links import links_of, reached
from twin.reports.render import brief as b
from twin.reports.words import count, listing, percent

_FORMAT: Final = 1
_MOST_ROWS: Final = 12
_MOST_NAMES: Final = 8
_NO_ENTRY_POINT: Final = (
    "There is no entry point, so what customers lose is not measured. If the cluster has some, "
    "collect services, ingresses, ingressclasses, httproutes, grpcroutes, gateways, "
    "gatewayclasses and OpenShift's routes, as `twin snapshot` does"
)


class Beliefs(NamedTuple):
    graph: Graph
    # Every workload, including those that the graph does not name.
    workloads: Sequence[str]
    notes: Sequence[str]

    def document(self) -> dict[str, object]:
        graph = self.graph
        return {
            "format": _FORMAT,
            "entryPoints": list(graph.routes),
            "routes": graph.routes,
            "calls": graph.calls,
            "services": graph.services,
            "dns": graph.dns or None,
            "addons": graph.addons,
            "tiers": {ref: graph.tier_of(ref) for ref in self.workloads},
            "notes": self.notes,
        }


def graph_brief(beliefs: Beliefs, everything: bool = False) -> b.Brief:
    graph, most = beliefs.graph, b.UNLIMITED if everything else _MOST_NAMES
    tiers = {
        tier: [ref for ref in beliefs.workloads if graph.tier_of(ref) == tier]
        for tier in get_args(Tier)
    }
    # Customers' calls come first.
    calls = sorted(graph.calls, key=lambda call: graph.tier_of(call.caller) != "customer")
    addons = [
        f"{each.name} ({', '.join(each.mechanisms) or 'no mechanism'}): "
        + (listing(each.workloads, most // 4) or "outside the cluster")
        for each in sorted(graph.addons, key=lambda each: each.name)
    ]
    in_tiers = [
        f"{tier}, {count(len(refs), 'workload')}: {listing(refs, most // 2)}"
        for tier, refs in tiers.items()
        if refs
    ]
    sections: list[b.Section] = [
        b.Items("Entry points", _entry_points(graph, most), _MOST_ROWS),
        b.Notes("", "mind", [] if graph.routes else [_NO_ENTRY_POINT]),
        b.Notes("Calls", "calls", _calls(calls, most), _MOST_ROWS),
        b.Notes("", "mind", [_dismissal(c) for c in calls if c.basis == "inferred"][:1]),
        b.Notes("Add-ons", "add-on", addons, _MOST_ROWS),
        b.Notes("Tiers", "tier", in_tiers),
        b.Notes("Notes", "note", beliefs.notes),
    ]
    bases = Counter(call.basis for call in calls)
    known = ", ".join(f"{number:,} {basis}" for basis, number in bases.items())
    headline = (
        f"{count(len(graph.routes), 'entry point')}, {count(len(calls), 'call')}"
        f"{known and f' ({known})'}, {count(len(addons), 'add-on')}"
    )
    return b.Brief(sections, beliefs.document, verdict="GRAPH", headline=headline)


def _entry_points(graph: Graph, most: int) -> list[b.Item]:
    """Following calls takes time in a large graph, so it is done only for the rows shown."""
    links, items = links_of(graph), []
    for row, (name, route) in enumerate(graph.routes.items()):
        refs = reached(links, name) if row <= max(most, _MOST_ROWS) else {}
        backends = (
            f"{key} ({percent(share)})" if share < 1 else key
            for key, share in route.backends.items()
        )
        details = [
            ("through", ", then ".join(route.through)),
            ("to", listing(backends, most)),
            ("reaches", listing(refs, most)),
        ]
        items.append(b.Item("entry", name, details))
    return items


def _calls(calls: Iterable[Call], most: int) -> list[str]:
    called: dict[tuple[str, str], list[str]] = {}
    for call in calls:
        how = ", ".join(
            filter(None, (percent(call.share) * (call.share < 1), "pooled" * call.pooled))
        )
        called.setdefault((call.caller, call.basis), []).append(
            call.service + (how and f" ({how})")
        )
    return [f"{ref}, {basis}: {listing(keys, most)}" for (ref, basis), keys in called.items()]


def _dismissal(call: Call) -> str:
    return (
        "A call is inferred where a pod's settings name a Service. If the caller can do without "
        f"it, add a line such as `{call.dismissal}` under behaviors in the profile"
    )
