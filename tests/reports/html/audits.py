"""Audits of any size, written without the twin."""

from random import Random

from twin.graph import Call, EntryRoute, Graph, RootCause
from twin.reports.audit.faults import Fault, Tried
from twin.reports.audit.harms import Blamer
from twin.reports.audit.result import Audit, ZoneLoss
from twin.reports.audit.risks import risks_of
from twin.reports.render.places import Place
from twin.reports.studies.outcome import Outcome
from twin.reports.verdict.judgement import EntryPointResult, Finding, Judgement
from twin.run import Initial


def audit_of(graph, nodes, tried, **fields):
    blamer = Blamer(graph, Initial(), ())
    every = risks_of(blamer.harms(tried), graph)
    risks = tuple(risk for risk in every if risk.severity != "warning")
    warnings = tuple(risk for risk in every if risk.severity == "warning")
    fields = {"blind_spots": ()} | fields
    return Audit("customer", tuple(tried), risks, warnings, graph, nodes, **fields)


def tried(graph, kind, target, dark=(), losses=(), why="its only pod was lost"):
    """`dark` are workloads, and `losses` are (entry point, root cause, seconds)."""
    findings, results = [], []
    for entry, cause, seconds in losses:
        severity = "error" if seconds > 60 else "warning"
        figures = {"downtime_seconds": seconds, "objects": (entry,)}
        findings.append(
            Finding(f"customer-impact:{entry}", severity, cause, "", why, why, **figures)
        )
        root = RootCause(cause, "a/b", "no-endpoints", seconds)
        results.append(EntryPointResult(entry, seconds, 1, root_causes=(root,)))
    for ref in dark:
        figures = {"downtime_seconds": 351, "tier": graph.tier_of(ref)}
        findings.append(Finding(f"dark:{ref}", "error", ref, "is dark", why, why, **figures))
    judgement = Judgement("FAIL", tuple(findings), entry_points=tuple(results))
    return Tried(Fault(kind, target, "node-failure", (("node", target),)), Outcome(1, judgement))


def large_audit(size):
    """For each node there are three workloads, a Service and two calls. Each node's loss harms."""
    draw = Random(1)
    refs = [f"team-{i % (size // 10)}/Deployment/service-{i}" for i in range(3 * size)]
    keys = [ref.replace("/Deployment", "") for ref in refs[:size]]
    entries = [ref.replace("Deployment", "Ingress") for ref in refs[: size // 10]]
    # Each Service has a caller nearer to an entry point, and another that makes cycles.
    callers = {i: i // 2 for i in range(size // 10, size)}
    pairs = [*callers.items(), *((draw.randrange(size), i) for i in range(size))]
    graph = Graph(
        {name: EntryRoute({keys[i]: 1}, through=("lb",)) for i, name in enumerate(entries)},
        tuple(Call(refs[caller], keys[called], "inferred") for called, caller in pairs),
        {key: (refs[i],) for i, key in enumerate(keys)},
        tiers=dict.fromkeys(refs[2 * size :], "background"),
    )

    def loss(i, seconds):
        first = i
        while first in callers:
            first = callers[first]
        return entries[first], refs[i], round(draw.uniform(0.5, 1) * seconds, 3)

    nodes = {f"node-{i}": Place(f"zone-{i % 3}", f"pool-{i % 7}") for i in range(size)}
    runs = []
    for i, node in enumerate(nodes):
        why = f"its only pod was on {node}, which crashed; detection took {draw.randrange(60)} s, "
        why += (
            f"then the pod tolerated the taint for 5 min; it started on node-{draw.randrange(size)}"
        )
        small = [loss(draw.randrange(size), 9) for _ in range(3)]
        losses = [loss(i, 400), *small] if i % 2 else small
        runs.append(tried(graph, "crash", node, refs[i + size :: size], losses, why))
        runs.append(tried(graph, "drain", node, (), small, why))
    for i, ref in enumerate(refs):
        runs.append(tried(graph, "restart", ref, (), [loss(i, 9)] if i < size else ()))
    zones = [f"zone-{z}" for z in range(3)]
    for z, zone in enumerate(zones):
        losses = {each[0]: each for each in (loss(i, 500) for i in range(z, size, 3))}
        runs.append(tried(graph, "zone", zone, refs[size + z :: 3], losses.values()))
    return audit_of(graph, nodes, runs, zones=tuple(map(ZoneLoss, zones)))
