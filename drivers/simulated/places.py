"""Finds the zone and the pool of each node, for tables."""

from twin.drivers.simulated.prepared import PreparedCluster
from twin.reports.render.places import Place
from twin.start.node_pools import Providers


def places_of(prepared: PreparedCluster) -> dict[str, Place]:
    pool_of = Providers(prepared.profile.config().addons).pool_of
    return {node.name: Place(node.zone, pool_of(node)) for node in prepared.base.store.nodes}
