"""Finds what manifests say of requests, before their private fields are dropped."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.inputs.snapshot.mentions import mentions_of
from twin.drivers.inputs.snapshot.routes import decode_route


def with_wiring(manifests: Sequence[Manifest], services: Iterable[str]) -> list[Manifest]:
    """Return them with their routes, and with the Services, old or new, that they name."""
    known = {*services, *(f"{m.namespace}/{m.name}" for m in manifests if m.kind == "Service")}

    def wired(manifest: Manifest) -> Manifest:
        body, kind, namespace = manifest.body, manifest.kind, manifest.namespace
        if manifest.routing and "spec" in body:
            return replace(manifest, route=decode_route(body, kind, namespace))
        if manifest.reduced or not manifest.modelled:
            return manifest
        return replace(manifest, mentions=mentions_of(body, kind, namespace, known))

    return [wired(manifest) for manifest in manifests]
