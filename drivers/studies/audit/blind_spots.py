"""Says what an audit could not see or did not try, and what would let it."""

from collections.abc import Iterator, Sequence

from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.studies.audit.faults import MOST_UPGRADED, Faults
from twin.graph import Graph
from twin.model.autoscaling import HorizontalPodAutoscaler
from twin.reports.audit.faults import Tried
from twin.reports.words import count, listing
from twin.start.base import Base


def blind_spots(base: Base, graph: Graph, faults: Faults, tried: Sequence[Tried]) -> Iterator[str]:
    for each in {each.fault: each for each in tried if each.outcome.refusal}.values():
        yield f"It could not rehearse {each.fault.phrase}: {each.outcome.refusal}"
    measured = {e.entry_point for each in tried for e in each.outcome.judgement.entry_points}
    if not graph.routes:
        yield (
            "No Ingress, route or LoadBalancer Service shows where customers come in, so what they "
            "lose is not measured. Take a fresh `twin snapshot`, or set `tiers` in the profile"
        )
    elif graph.default_tier == "customer":
        yield (
            "The snapshot does not show where the ingress sends requests, so what they lose behind "
            "it is not measured. Take a fresh `twin snapshot`, or add the routes with --snapshot"
        )
    if broken := sorted(graph.routes.keys() - measured) if tried else []:
        yield f"Every request to {listing(broken)} fails before any fault; see `twin graph`"
    if inferred := sum(call.basis == "inferred" for call in graph.calls):
        yield (
            f"{count(inferred, 'call')} between services: inferred from settings, and taken to be "
            "needed. See `twin graph`, or measure with `twin calibrate --prometheus`"
        )
    if short := [ref for ref in base.initial.short if graph.tier_of(ref) != "background"]:
        yield f"Short of Ready pods already: {listing(short, 2)}"
    if shrinking := list(_may_shrink_to_one(base, graph)):
        yield f"Rehearsed at today's size, but may scale down to one pod: {listing(shrinking, 2)}"
    if len({node.zone for node in faults.nodes} - {""}) < 2:
        yield "The nodes show no second zone, so the loss of one is that of the whole cluster"
    for words, pool in faults.pools().items():
        if len(pool) > MOST_UPGRADED:
            yield f"The upgrade of {words} took {MOST_UPGRADED} of its {len(pool):,} nodes"
    if others := faults.never_restarted():
        yield f"Not restarted, as kubectl cannot: {listing(others, 2)}"


def _may_shrink_to_one(base: Base, graph: Graph) -> Iterator[str]:
    for scaler in base.store.table(HorizontalPodAutoscaler):
        ref = scaler.target_ref
        if scaler.spec.min_replicas < 2 <= len(base.pods_of(ref)):
            yield from [ref] if graph.tier_of(ref) != "background" else []


def ignored_objects(manifests: Sequence[Manifest]) -> Iterator[str]:
    if kinds := [each.kind for each in manifests if not (each.modelled or each.routing)]:
        yield f"Not modelled, and taken to stop no pod and no request: {listing(kinds, 6)}"
