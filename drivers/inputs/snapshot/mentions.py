"""Finds the Services that pods and ConfigMaps name, while their private fields are at hand."""

import re
from collections.abc import Iterator
from typing import Any, Final

import msgspec

from twin.drivers.inputs.snapshot.excerpts import digest
from twin.drivers.inputs.snapshot.fields import Json, dig, mappings
from twin.drivers.inputs.snapshot.hosts import Services, hosts_in
from twin.drivers.inputs.snapshot.originals import Original, Originals
from twin.drivers.inputs.snapshot.redacting import TEMPLATE_PATHS
from twin.model.argo import Rollout
from twin.model.configuration import ConfigMap
from twin.model.meta import Object
from twin.model.policy import Service
from twin.model.routes import ALIAS, Mentions

_HOLDERS: Final = frozenset({*TEMPLATE_PATHS, "ConfigMap", "Service"})
_MAY_MENTION: Final = re.compile(rb'"(?:value|args|command|data|externalName)"')


def mentions_of(raw: Json, kind: str, namespace: str, services: Services) -> Mentions:
    """Return an entry for each place that the object sets, also if it names no Service."""
    found: Mentions = {}
    for place, name, text in _texts(raw, kind):
        named = hosts_in(text, name, namespace, services) if isinstance(text, str) else ()
        found[place] = tuple(dict.fromkeys(named))
    return found


def cluster_mentions(originals: Originals, services: Services) -> dict[str, Mentions]:
    """Return them by the ref of each ConfigMap, Service and highest owner of pods."""
    found: dict[str, Mentions] = {}
    holders = [
        (item.ref, item, raw)
        for item, raw in originals.others
        if item.kind() in _HOLDERS
        # The ReplicaSets speak for a Rollout whose template is elsewhere.
        and not (isinstance(item, Rollout) and item.spec.workload_ref)
    ]
    done = {ref for ref, _, _ in holders}
    for ref, item, raw in holders:
        if _owner_of(item) not in done:
            _note(found, ref, item, raw, services)
    last = None
    for pod, raw in originals.pods:
        # Replicas are listed together, and share their owner references.
        if (owners := pod.metadata.owner_references) is not last or not owners:
            last = owners
            if (ref := _owner_of(pod) or pod.ref) not in done:
                done.add(ref)
                _note(found, ref, pod, raw, services)
    return found


def _owner_of(item: Object) -> str:
    owner = item.metadata.controller
    made = owner and owner.kind != "Node" and not isinstance(item, (ConfigMap, Service))
    return f"{item.namespace}/{owner.kind}/{owner.name}" if owner and made else ""


def _note(
    found: dict[str, Mentions], ref: str, item: Object, raw: Original, services: Services
) -> None:
    if not isinstance(raw, dict):
        if not _MAY_MENTION.search(raw := bytes(raw)):
            return
        raw = msgspec.json.decode(raw.decode(errors="replace"))
    assert isinstance(raw, dict)
    every = mentions_of(raw, item.kind(), item.namespace, services)
    if named := {place: keys for place, keys in every.items() if keys}:
        found[ref] = named


def _texts(raw: Json, kind: str) -> Iterator[tuple[str, str, Any]]:
    """Yield each place, with the name that its text is given under, and the text."""
    if kind == ConfigMap.kind():
        data = raw.get("data")
        for key, text in data.items() if isinstance(data, dict) else ():
            yield str(key), str(key), text
        return
    if kind == Service.kind():
        yield ALIAS, "", dig(raw, "spec", ALIAS)
        return
    spec = dig(raw, *TEMPLATE_PATHS.get(kind, ()), "spec")
    # An init container that ends has no part in a request.
    sidecars = [c for c in mappings(dig(spec, "initContainers")) if c.get("restartPolicy")]
    for container in (*sidecars, *mappings(dig(spec, "containers"))):
        own = container.get("name")
        for variable in mappings(container.get("env")):
            name = str(variable.get("name"))
            yield f"{own}/{digest(name)}", name, variable.get("value")
        for key in ("command", "args"):
            if isinstance(words := container.get(key), list):
                yield f"{own}/{key}", "", " ".join(map(str, words))
