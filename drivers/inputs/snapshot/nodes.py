"""Supplies the nodes, and their storage, that plain manifests lack (`--nodes`)."""

import string
from dataclasses import replace
from typing import Final, NamedTuple

from twin.engine.limits import MAX_NODES
from twin.errors import InputError, located, suggest
from twin.model.meta import DEFAULT_STORAGE_CLASS, HOSTNAME, ZONE, Condition, Object, ObjectMeta
from twin.model.node import Node, NodeStatus
from twin.model.quantity import Quantity, amount
from twin.model.snapshot import Snapshot
from twin.model.storage import ClaimSpec, PersistentVolume, PersistentVolumeClaim, StorageClass
from twin.model.workloads import StatefulSet
from twin.scenarios.labels import parse_label_change

SYNTAX: Final = "--nodes COUNT[,cpu=8,memory=32Gi,zones=3]"

_DEFAULTS: Final = {
    "cpu": "8",
    "memory": "32Gi",
    "pods": "110",
    "ephemeral-storage": "100Gi",
    "zones": "3",
}
_PLATFORM: Final = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
_LABEL: Final = "label:"


class _Pool(NamedTuple):
    size: int
    zones: int
    room: dict[str, Quantity]
    labels: dict[str, str]


def with_nodes(snapshot: Snapshot, *pools: str) -> Snapshot:
    """Add the nodes that each `--nodes` describes, named `node-1`, `node-2`, ..."""
    supplied = 0
    for text in pools:
        with located(f'--nodes "{text}"'):
            pool = _parse(text)
            if (supplied := supplied + pool.size) > MAX_NODES:
                problem = f"makes {supplied:,} in all, over the limit of {MAX_NODES:,}"
                raise InputError(f"{problem}; ask for fewer")
        snapshot = _with_pool(snapshot, pool)
    return snapshot


def _with_pool(snapshot: Snapshot, pool: _Pool) -> Snapshot:
    count, zones, room, own_labels = pool
    taken = {node.name for node in snapshot.of(Node)}
    names = (f"node-{number}" for number in range(1, count + len(taken) + 1))
    status = NodeStatus(room, room, (Condition("Ready", "True"),))
    nodes: list[Object] = list(snapshot.of(Node))
    for index, name in enumerate([name for name in names if name not in taken][:count]):
        labels = {HOSTNAME: name, **_PLATFORM}
        if zones:
            labels[ZONE] = f"zone-{string.ascii_lowercase[index % zones]}"
        nodes.append(Node(ObjectMeta(name, labels=labels | own_labels), "v1", status=status))
    objects = snapshot.objects | {"Node": nodes}
    in_zones = 1 if ZONE in own_labels else min(zones, count)
    notes = [
        f"--nodes supplies {count} empty node(s) with {room['cpu']} CPUs and {room['memory']} "
        f"each, in {in_zones} zone(s)."
    ]
    if not taken and (classes := _missing_storage_classes(snapshot)):
        objects["StorageClass"] = [*snapshot.of(StorageClass), *classes]
        notes.append(
            f"--nodes supplies the StorageClass {', '.join(c.name for c in classes)}, "
            "which provisions a volume for each claim once its pod is scheduled."
        )
    return replace(snapshot, objects=objects, notes=(*snapshot.notes, *notes))


def _parse(text: str) -> _Pool:
    count, *pairs = (part.strip() for part in text.split(","))
    options, labels = dict(_DEFAULTS), {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f'"{pair}" lacks a value; write {SYNTAX}')
        if key.startswith(_LABEL):
            labels[parse_label_change(pair.removeprefix(_LABEL)).key] = value
        # Extended resources, as nvidia.com/gpu, have a domain.
        elif key in _DEFAULTS or "/" in key:
            options[key] = value
        else:
            raise InputError(f'no option "{key}"{suggest(key, _DEFAULTS)}{_as_label(key, value)}')
    if HOSTNAME in labels:
        raise InputError(f"each node has its own name as {HOSTNAME}; remove that label")
    zones = _whole(options.pop("zones"), "zones", 0, len(string.ascii_lowercase))
    for resource, quantity in options.items():
        try:
            positive = amount(resource, quantity) > 0
        except InputError as error:
            hint = "" if resource in _DEFAULTS else _as_label(resource, quantity)
            raise InputError(f"{error}{hint}") from None
        if not positive:
            raise InputError(f"{resource} must be more than 0")
    if amount("memory", options["memory"]) < 2**20:
        raise InputError(f"memory={options['memory']} is in bytes; write it like 32Gi")
    return _Pool(_whole(count, "COUNT", 1, MAX_NODES), zones, dict(options), labels)


def _as_label(key: str, value: str) -> str:
    pair = value if key == _LABEL[:-1] else f"{key}={value}"
    return f"; for a label, write {_LABEL}{pair}"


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
