"""Supplies the nodes, and their storage, that plain manifests lack (`--nodes`)."""

import string
from dataclasses import replace
from typing import Final

from twin.errors import InputError, located, suggest
from twin.model.meta import DEFAULT_STORAGE_CLASS, HOSTNAME, ZONE, Condition, Object, ObjectMeta
from twin.model.node import Node, NodeStatus
from twin.model.quantity import Quantity, amount
from twin.model.snapshot import Snapshot
from twin.model.storage import ClaimSpec, PersistentVolume, PersistentVolumeClaim, StorageClass
from twin.model.workloads import StatefulSet

MAX_NODES: Final = 20_000
SYNTAX: Final = "--nodes COUNT[,cpu=8,memory=32Gi,zones=3]"

_DEFAULTS: Final = {
    "cpu": "8",
    "memory": "32Gi",
    "pods": "110",
    "ephemeral-storage": "100Gi",
    "zones": "3",
}
_PLATFORM: Final = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}


def with_nodes(snapshot: Snapshot, text: str) -> Snapshot:
    """Add the nodes that `--nodes` describes, named `node-1`, `node-2`, ..."""
    with located(f'--nodes "{text}"'):
        count, zones, room = _parse(text)
    taken = {node.name for node in snapshot.of(Node)}
    names = (f"node-{number}" for number in range(1, count + len(taken) + 1))
    status = NodeStatus(room, room, (Condition("Ready", "True"),))
    nodes: list[Object] = list(snapshot.of(Node))
    for index, name in enumerate([name for name in names if name not in taken][:count]):
        labels = {HOSTNAME: name, **_PLATFORM}
        if zones:
            labels[ZONE] = f"zone-{string.ascii_lowercase[index % zones]}"
        nodes.append(Node(ObjectMeta(name, labels=labels), "v1", status=status))
    objects = snapshot.objects | {"Node": nodes}
    notes = [
        f"--nodes supplies {count} empty node(s) with {room['cpu']} CPUs and {room['memory']} "
        f"each, in {min(zones, count)} zone(s)."
    ]
    if not taken and (classes := _missing_storage_classes(snapshot)):
        objects["StorageClass"] = [*snapshot.of(StorageClass), *classes]
        notes.append(
            f"--nodes supplies the StorageClass {', '.join(c.name for c in classes)}, "
            "which provisions a volume for each claim once its pod is scheduled."
        )
    return replace(snapshot, objects=objects, notes=(*snapshot.notes, *notes))


def _parse(text: str) -> tuple[int, int, dict[str, Quantity]]:
    count, *pairs = (part.strip() for part in text.split(","))
    options = dict(_DEFAULTS)
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f'"{pair}" lacks a value; write {SYNTAX}')
        # Extended resources, as nvidia.com/gpu, have a domain.
        if key not in _DEFAULTS and "/" not in key:
            raise InputError(f'no option "{key}"{suggest(key, _DEFAULTS)}')
        options[key] = value
    zones = _whole(options.pop("zones"), "zones", 0, len(string.ascii_lowercase))
    for resource, quantity in options.items():
        if amount(resource, quantity) <= 0:
            raise InputError(f"{resource} must be more than 0")
    if amount("memory", options["memory"]) < 2**20:
        raise InputError(f"memory={options['memory']} is in bytes; write it like 32Gi")
    return _whole(count, "COUNT", 1, MAX_NODES), zones, dict(options)


def _whole(text: str, name: str, least: int, most: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10 and least <= int(text) <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}; write {SYNTAX}")
    return int(text)


def _missing_storage_classes(snapshot: Snapshot) -> list[StorageClass]:
    if snapshot.of(PersistentVolume):
        return []
    claims: list[ClaimSpec] = [claim.spec for claim in snapshot.of(PersistentVolumeClaim)]
    claims += [c.spec for s in snapshot.of(StatefulSet) for c in s.spec.volume_claim_templates]
    wanted = {claim.storage_class_name for claim in claims}
    present = snapshot.of(StorageClass)
    missing: dict[str, dict[str, str]] = {name: {} for name in sorted(filter(None, wanted))}
    if None in wanted and not any(
        c.metadata.annotations.get(DEFAULT_STORAGE_CLASS) == "true" for c in present
    ):
        missing["default"] = {DEFAULT_STORAGE_CLASS: "true"}
    return [
        StorageClass(
            ObjectMeta(name, annotations=annotations),
            StorageClass.served_at,
            provisioner="assumed.k8s-twin",
            volume_binding_mode="WaitForFirstConsumer",
        )
        for name, annotations in missing.items()
        if name not in {c.name for c in present}
    ]
