"""Reads a cluster from files, folders, archives or standard input."""

import gc
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from operator import attrgetter
from pathlib import Path, PurePosixPath
from typing import Any, Final

import msgspec

from twin.drivers.inputs.snapshot import bundle_paths
from twin.drivers.inputs.snapshot.building import Origin, SnapshotBuilder
from twin.drivers.inputs.snapshot.contents import is_list, split_documents
from twin.drivers.inputs.snapshot.fields import Json, dig
from twin.drivers.inputs.snapshot.files import File, LimitError, list_files
from twin.drivers.inputs.snapshot.nodes import SYNTAX, with_nodes
from twin.drivers.inputs.snapshot.own_kinds import holds_needed_kind
from twin.drivers.inputs.snapshot.writing import FORMAT, HEADER_KEY, Header
from twin.errors import InputError
from twin.model.node import Node
from twin.model.snapshot import Snapshot
from twin.reports.words import listing
from twin.scenarios.documents import to_utf8

_GATHER_TIME: Final = re.compile(rb"(?m)^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)[.\d]* ([+-]\d{4})")
# `kubectl cluster-info dump` is recognised by having these lists, and no StatefulSetList.
_DUMP_LISTS: Final = frozenset({"NodeList", "ReplicationControllerList"})
_ROOMY_NODE: Final = "1,cpu=1000000,memory=1Pi,ephemeral-storage=1Pi,pods=1000000"
_EXPORT: Final = "save one with `twin snapshot` or `kubectl get nodes,pods,... -A -o json`"


def read_snapshot(
    paths: Iterable[str | os.PathLike[str]],
    namespace: str = "default",
    nodes: str | Sequence[str] | None = None,
    needs_nodes: bool = True,
) -> Snapshot:
    """Read `paths` as one cluster.

    `namespace` is for objects that have none, and `nodes` has the values of `--nodes`. Unless the
    caller `needs_nodes`, a cluster without any gets a roomy one, on which its pods can start.
    """
    paths = list(paths)
    reader = _Reader(namespace)
    # Decoded objects have no reference cycles, so garbage collection would only cost time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        for path in paths:
            for file in list_files(path):
                reader.read(file)
        snapshot = reader.snapshot()
    except RecursionError:
        raise InputError(f"{reader.source}: nested too deeply to be a Kubernetes object") from None
    except MemoryError:
        raise LimitError(f"{reader.source}: does not fit in memory; give the twin more") from None
    finally:
        if collecting:
            gc.enable()
    sources = listing(["standard input" if path == "-" else os.fspath(path) for path in paths])
    if not snapshot.objects and nodes is None:
        raise InputError(f"{sources}: holds no Kubernetes objects that the twin models; {_EXPORT}")
    if nodes is not None:
        snapshot = with_nodes(snapshot, *([nodes] if isinstance(nodes, str) else nodes))
    if not (snapshot.of(Node) or needs_nodes):
        snapshot = replace(with_nodes(snapshot, _ROOMY_NODE), notes=snapshot.notes)
    if not snapshot.of(Node):
        raise InputError(
            f"{sources}: has no nodes; supply some with {SYNTAX}, as in --nodes 3, "
            "or add the output of `kubectl get nodes -o json` with another --snapshot"
        )
    return snapshot


class _Reader:
    def __init__(self, namespace: str) -> None:
        self.source = ""
        self._builder = SnapshotBuilder(namespace)
        self._header: Header | None = None
        self._version = ""
        self._taken_at: datetime | None = None
        self._skipped: list[str] = []
        self._unreadable: list[str] = []
        self._list_kinds: set[str] = set()
        self._bundled_files = 0

    def read(self, file: File) -> None:
        self.source, place = file.source, file.place
        if place is None:
            self._add_file(file, to_utf8(file.read(lambda _: True) or b"", file.source))
        elif place.name == "timestamp":
            self._read_gather_time(file.read(lambda _: True) or b"")
        elif bundle_paths.is_clutter(place):
            self._skipped.append(place.name)
        else:
            self._read_bundled(file, place)

    def snapshot(self) -> Snapshot:
        builder, header = self._builder, self._header or Header(FORMAT)
        if self._skipped:
            names = listing(sorted(self._skipped))
            builder.note(f"Skipped {len(self._skipped):,} file(s) that are not needed: {names}.")
        if self._unreadable:
            names = listing(sorted(self._unreadable))
            builder.note(f"Skipped files that cannot be read and are not needed: {names}.")
        if self._list_kinds >= _DUMP_LISTS and "StatefulSetList" not in self._list_kinds:
            builder.note(
                "`kubectl cluster-info dump` leaves out StatefulSets, Jobs, budgets and volumes, "
                "and, without --all-namespaces, all but two namespaces."
            )
        snapshot = builder.build(
            taken_at=header.taken_at or self._taken_at,
            version=header.version or self._version,
            salt=header.salt,
            flags=header.flags,
            notes=header.notes,
            answers=header.answers,
        )
        routes, mentions = header.routes | snapshot.routes, header.mentions | snapshot.mentions
        snapshot = replace(snapshot, routes=routes, mentions=mentions, format_1=header.format == 1)
        return _sorted(snapshot) if self._bundled_files > 1 and not self._header else snapshot

    def _read_bundled(self, file: File, place: PurePosixPath) -> None:
        data = b""
        try:
            found = file.read(lambda head: bundle_paths.may_hold_objects(place, head))
            data = to_utf8(found or b"", file.source)
            if kind := bundle_paths.failed_kind(place):
                if data.strip() not in (b"", b"[]", b"{}", b"null"):
                    self._builder.incomplete(kind, f"{place.name} reports errors")
            elif found is None or bundle_paths.is_unneeded(place, data):
                self._skipped.append(place.name)
            else:
                self._bundled_files += 1
                self._add_file(file, data)
        except InputError as error:
            if isinstance(error, LimitError) or bundle_paths.is_needed(place, data):
                raise
            self._unreadable.append("/".join(place.parts[-2:]))

    def _add_file(self, file: File, data: bytes) -> None:
        builder, place = self._builder, file.place
        kind = bundle_paths.kind_at(place or PurePosixPath(Path(file.source).name))
        origin = Origin(file.source, kind)
        collected = place is not None and bundle_paths.is_collected(place)
        documents = split_documents(data, file.source)
        if not documents and (place is None or collected):
            raise InputError(f"{file.source}: is empty; {_EXPORT}")
        objects = []
        for number, document in enumerate(documents, 1):
            if is_list(document):
                if HEADER_KEY in document:
                    self._read_header(document[HEADER_KEY], file.source)
                self._list_kinds.add(str(document.get("kind")))
                builder.add_list(document, origin._replace(verbatim=HEADER_KEY in document))
            elif _is_array(document):
                builder.add_all(document, origin)
                if collected:
                    builder.collected(kind)
            elif _is_object(document):
                objects.append(document)
            elif version := _server_version(document):
                self._version = version
            elif place is None or collected or holds_needed_kind(data):
                which = f"document {number} " if len(documents) > 1 else ""
                raise InputError(f"{file.source}: {which}is not a Kubernetes object; {_EXPORT}")
            else:
                self._skipped.append(place.name)
        if any(map(_is_manifest, objects)):
            from twin.drivers.inputs.manifests.reading import review_snapshot_manifests

            objects, notes = review_snapshot_manifests(data, file.source, objects, _is_manifest)
            for note in notes:
                builder.note(note)
        builder.add_all(objects, origin)

    def _read_header(self, raw: Any, source: str) -> None:
        number = dig(raw, "format")
        if isinstance(number, int) and number > FORMAT:
            raise InputError(
                f"{source}: is a snapshot of format {number}, and this release reads up to "
                f"format {FORMAT}; upgrade k8s-twin"
            )
        try:
            header = msgspec.convert(raw, Header)
        except msgspec.ValidationError as error:
            raise InputError(f"{source}: {HEADER_KEY}: {error}; take the snapshot again") from None
        if self._header is None:
            self._header = header
        elif header.salt != self._header.salt:
            raise InputError(f"{source}: is a snapshot of another cluster; give one at a time")
        for kind in header.collected:
            self._builder.collected(kind)

    def _read_gather_time(self, data: bytes) -> None:
        """Take the snapshot's time from a must-gather, which records when it began and ended."""
        for time, offset in _GATHER_TIME.findall(data):
            try:
                found = datetime.fromisoformat((time + offset).decode())
            except ValueError:
                continue
            self._taken_at = max(found, self._taken_at or found)


def _is_object(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    return "metadata" in document or ("kind" in document and "apiVersion" in document)


def _is_array(document: Any) -> bool:
    """Whether it is a bare array of objects."""
    if not isinstance(document, list):
        return False
    return any(is_list(item) or _is_object(item) for item in document) or not any(document)


def _sorted(snapshot: Snapshot) -> Snapshot:
    """Return a snapshot that does not depend on the order of the files in an archive."""
    by_key = attrgetter("metadata.namespace", "metadata.name")
    objects = {kind: sorted(found, key=by_key) for kind, found in snapshot.objects.items()}
    custom = tuple(sorted(snapshot.custom_resources, key=lambda c: (c.kind, by_key(c))))
    notes = tuple(sorted(snapshot.notes))
    snapshot = replace(snapshot, objects=objects, custom_resources=custom, notes=notes)
    routes, mentions = sorted(snapshot.routes.items()), sorted(snapshot.mentions.items())
    return replace(snapshot, routes=dict(routes), mentions=dict(mentions))


def _is_manifest(raw: Json) -> bool:
    """Whether an object has never been through an API server."""
    stored = (dig(raw, "metadata", key) for key in ("uid", "resourceVersion", "creationTimestamp"))
    return raw.get("kind") != "Node" and not (raw.get("status") or any(stored))


def _server_version(document: Any) -> str:
    """Return the version in `kubectl version -o json`, `/version` or a support bundle's copy."""
    for path in (("serverVersion",), ("info",), ()):
        if isinstance(version := dig(document, *path, "gitVersion"), str):
            return version
    return ""
