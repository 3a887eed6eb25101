"""Runs with entry points and calls, written without the twin."""

from dataclasses import replace
from random import Random

from tests.reports.stories import story
from twin.graph import Call, EntryRoute, Graph, LossRow, RootCause


def ref(name):
    return f"a/Deployment/{name}"


def graph_of(entries, calls):
    """Each name is a Service with its workload. Each of `entries` has an Ingress of that name."""
    names = {*entries, "dns", *(name for call in calls for name in call)}
    return Graph(
        {f"a/Ingress/{name}": EntryRoute({f"a/{name}": 1}, through=("lb",)) for name in entries},
        tuple(Call(ref(caller), f"a/{service}", "inferred") for caller, service in calls),
        {f"a/{name}": (ref(name),) for name in names},
        "a/dns",
    )


def tangle(services, calls, entries):
    """Random calls, which make many cycles."""
    names, draw = [f"s{i}" for i in range(services)], Random(1)
    return graph_of(names[:entries], [draw.sample(names, 2) for _ in range(calls)])


def losing(graph, causes):
    """`causes` has, for each Ingress that fails from 10 s on, its root cause and the seconds."""
    losses = [LossRow(0, name, 0) for name in graph.routes]
    roots = {}
    for name, (cause, seconds) in causes.items():
        entry = f"a/Ingress/{name}"
        losses += LossRow(10_000, entry, 1), LossRow((10 + seconds) * 1000, entry, 0)
        roots[entry] = (RootCause(ref(cause), f"a/{cause}", "no-endpoints", seconds),)
    return replace(story("", source="twin"), graph=graph, losses=sorted(losses), root_causes=roots)
