"""Finds what manifests say of requests, before their private fields are dropped."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.inputs.snapshot.fields import dig, mappings
from twin.drivers.inputs.snapshot.hosts import ports_of
from twin.drivers.inputs.snapshot.mentions import mentions_of
from twin.drivers.inputs.snapshot.routes import decode_route
from twin.model.policy import Service


def with_wiring(
    manifests: Sequence[Manifest], services: Iterable[Service], earlier: Sequence[Manifest] = ()
) -> list[Manifest]:
    """Return them with their routes, and with the Services, old or new, that they name."""
    known = ports_of(services)
    for each in (each for each in (*earlier, *manifests) if each.kind == Service.kind()):
        key, ports = f"{each.namespace}/{each.name}", mappings(dig(each.body, "spec", "ports"))
        known[key] = [*known.get(key, ()), *(port["port"] for port in ports if "port" in port)]

    def wired(manifest: Manifest) -> Manifest:
        body, kind, namespace = manifest.body, manifest.kind, manifest.namespace
        if manifest.routing and "spec" in body:
            return replace(manifest, route=decode_route(body, kind, namespace))
        if manifest.reduced or not manifest.modelled:
            return manifest
        return replace(manifest, mentions=mentions_of(body, kind, namespace, known))

    return [wired(manifest) for manifest in manifests]
