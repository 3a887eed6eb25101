"""Gathers raw objects, from files or from an API server, into a Snapshot."""

import dataclasses
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Final, NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import force_setattr

from twin.drivers.inputs.snapshot.autoscalers import autoscaler_flags
from twin.drivers.inputs.snapshot.contents import is_list, item_kind
from twin.drivers.inputs.snapshot.decoding import decode_as, decode_custom, describe, identify
from twin.drivers.inputs.snapshot.fast_decoding import DECLINED, FastDecoder, Head, read_head
from twin.drivers.inputs.snapshot.fields import NULL_TEXT, FieldError, Json, dig
from twin.drivers.inputs.snapshot.flags import timing_flags
from twin.drivers.inputs.snapshot.hosts import ports_of
from twin.drivers.inputs.snapshot.leases import decode_lease
from twin.drivers.inputs.snapshot.mentions import cluster_mentions
from twin.drivers.inputs.snapshot.node_classes import class_fingerprint
from twin.drivers.inputs.snapshot.originals import Original, Originals
from twin.drivers.inputs.snapshot.redacting import TEMPLATE_PATHS
from twin.drivers.inputs.snapshot.routes import decode_route, is_routing, route_ref
from twin.drivers.inputs.snapshot.versions import misspelled_kind, modelled
from twin.errors import InputError
from twin.model.admission_policy import Answer, ValidatingAdmissionPolicy
from twin.model.karpenter import is_node_class
from twin.model.lease import Lease
from twin.model.meta import Object
from twin.model.policy import Service
from twin.model.routes import Route
from twin.model.snapshot import BUILT_IN_KINDS, CUSTOM_KINDS, KINDS, Snapshot
from twin.model.workloads import CustomResource
from twin.refs import group_of
from twin.reports.words import listing

# These built-in kinds run no pods. They are never kept as owners of another object.
IGNORED_KINDS: Final = frozenset(
    {"Event", "Endpoints", "EndpointSlice", "Lease", "ControllerRevision"}
)


class Origin(NamedTuple):
    """The source of some items, and the kind and API version for items that omit their own."""

    source: str = ""
    kind: str = ""
    api_version: str = ""
    # Whether `write_snapshot` wrote the items, in which case they are already redacted.
    verbatim: bool = False


class SnapshotBuilder:
    """Collects objects. If two have the same kind, namespace and name, the later one wins."""

    def __init__(self, namespace: str = "default") -> None:
        self._namespace = namespace
        self._fast = FastDecoder(namespace)
        self._objects: dict[str, list[Object]] = {kind: [] for kind in KINDS}
        # Objects with a template are decoded last: the salt comes from a Namespace's UID.
        self._waiting: list[tuple[str, Json | Head, Original, Origin]] = []
        self._custom: dict[tuple[str, str, str, str], CustomResource] = {}
        # Admission is judged on objects as they were given. These hold secrets, so none is kept.
        self.originals = Originals()
        self._leases: dict[str, Lease] = {}
        self._routes: dict[str, Route] = {}
        self._unmodelled: list[str] = []
        self._collected: set[str] = set()
        self._incomplete: set[str] = set()
        self._flags: dict[str, str] = {}
        self._notes: list[str] = []

    def add(self, raw: Json | bytes | Raw, kind_hint: str = "", source: str = "") -> None:
        """Add one object. `kind_hint` is for an item that does not name its kind."""
        self.add_all([raw], Origin(source, kind_hint))

    def add_all(self, items: Iterable[Any], origin: Origin) -> None:
        pods, read_pod, verbatim = self._objects["Pod"], self._fast.pod, origin.verbatim
        keep_pod = self.originals.pods.append
        for item in items:
            if isinstance(item, (Raw, bytes)):
                try:
                    head = read_head(item)
                    kind = head.kind or origin.kind
                    if kind == "Pod" and (head.api_version or origin.api_version) in ("v1", ""):
                        pods.append(pod := read_pod(head, verbatim=verbatim))
                        if not verbatim:
                            keep_pod((pod, item))
                        continue
                    if self._add_fast(kind, head, item, origin):
                        continue
                except DECLINED:
                    pass
                item = _parsed(item, origin)
            if item is not None:
                self._add_mapping(item, origin)

    def add_list(self, document: Json, origin: Origin) -> None:
        """Add the items of a `List`. A typed list, like `PodList`, marks its kind as collected."""
        items, more = (
            None if value == NULL_TEXT else value
            for value in (document.get("items"), dig(document, "metadata", "continue"))
        )
        if not isinstance(items, list | None):
            raise InputError(f"{origin.source}: items: must be a list; export the file again")
        if kind := item_kind(document):
            origin = origin._replace(kind=kind, api_version=str(document.get("apiVersion") or ""))
            if modelled(kind, origin.api_version):
                self.collected(kind)
        if more:
            self.incomplete(origin.kind, "a list is one page of several")
        self.add_all(items or (), origin)

    def incomplete(self, kind: str, why: str) -> None:
        """Record that some objects of this kind are missing. This overrides `collected`."""
        self._incomplete.add(kind)
        what = KINDS[kind].plural if kind in KINDS else "objects"
        self.note(f"Some {what} may be missing from the dump: {why}.")

    def collected(self, kind: str) -> None:
        """Record that every object of this kind has been, or will be, added."""
        self._collected.add(kind)

    def note(self, text: str) -> None:
        self._notes.append(text)

    def salt(self) -> str:
        """Return a salt that is stable for a cluster, derived from the UID of a Namespace."""
        uids = {ns.name: ns.metadata.uid for ns in self._objects["Namespace"] if ns.metadata.uid}
        uid = uids.get("kube-system") or uids.get("default") or uids.get(min(uids, default=""), "")
        return hashlib.sha256(f"k8s-twin/{uid}".encode()).hexdigest()[:32]

    def build(
        self,
        *,
        taken_at: datetime | None = None,
        version: str = "",
        salt: str = "",
        flags: Mapping[str, str] | None = None,
        notes: Sequence[str] = (),
        answers: Mapping[str, Answer] | None = None,
    ) -> Snapshot:
        salt = salt or self.salt()
        for kind, item, raw, origin in self._waiting:
            try:
                self._keep(self._with_template(kind, item, origin, salt), raw, origin)
            except InputError as error:
                if kind not in CUSTOM_KINDS:
                    raise
                # A newer release of an add-on must not make the whole cluster unreadable.
                self._incomplete.add(kind)
                self.note(f"Skipped, as it cannot be read: {error}.")
        self._waiting.clear()
        self._fingerprint_node_classes(salt)
        objects = {kind: self._unique(found) for kind, found in self._objects.items() if found}
        if self._unmodelled:
            self.note(f"No pods are created for {listing(self._unmodelled)}: not a modelled kind.")
        services = ports_of(
            each for each in objects.get("Service", ()) if isinstance(each, Service)
        )
        snapshot = Snapshot(
            objects,
            self._kept_custom(objects),
            frozenset(self._collected - self._incomplete),
            taken_at,
            version,
            salt,
            {**self._flags, **autoscaler_flags(self.originals), **(flags or {})},
            tuple(dict.fromkeys((*notes, *self._notes))),
            dict(answers or {}),
            tuple(self._leases[key] for key in sorted(self._leases)),
            dict(self._routes),
            cluster_mentions(self.originals, services) if services else {},
        )
        if ValidatingAdmissionPolicy.kind() not in objects:
            return snapshot
        from twin.drivers.inputs.snapshot.judging import judge_cluster

        found = judge_cluster(snapshot, self.originals)
        return dataclasses.replace(snapshot, answers=snapshot.answers | found)

    def _keep(self, obj: Object, raw: Original, origin: Origin) -> None:
        self._objects[obj.kind()].append(obj)
        if not origin.verbatim:
            self.originals.add(obj, raw)

    def _add_fast(self, kind: str, head: Head, raw: Raw | bytes, origin: Origin) -> bool:
        head.api_version = api_version = head.api_version or origin.api_version
        if kind in IGNORED_KINDS:
            return kind != Lease.kind()
        if kind not in BUILT_IN_KINDS or api_version != KINDS[kind].served_at:
            return False
        if kind in TEMPLATE_PATHS:
            self._waiting.append((kind, head, raw, origin))
        else:
            self._keep(self._fast.plain(kind, raw, verbatim=origin.verbatim), raw, origin)
        return True

    def _add_mapping(self, raw: Any, origin: Origin) -> None:
        where = f"{origin.source}: " if origin.source else ""
        if not isinstance(raw, dict):
            raise InputError(f"{where}an item is not an object; export the file again")
        if is_list(raw):
            self.add_list(raw, origin)
            return
        kind, api_version = identify(raw, origin.kind, origin.api_version)
        kind = kind or _evident_kind(raw)
        if not kind:
            name = describe(raw, "the item")
            raise InputError(f'{where}{name} has no kind; add one, as in "kind: Pod"')
        if meant := misspelled_kind(kind, api_version):
            raise InputError(f'{where}{describe(raw, kind)}: kind: no kind "{kind}"; use "{meant}"')
        if modelled(kind, api_version) is None or (origin.verbatim and _is_bare(raw, kind)):
            self._add_custom(raw, kind, api_version, origin)
            return
        raw = raw | {"apiVersion": api_version}
        if kind in TEMPLATE_PATHS or kind in CUSTOM_KINDS:
            self._waiting.append((kind, raw, raw, origin))
            return
        if kind == "Pod":
            self._flags |= timing_flags(raw)
        self._keep(self._decode(kind, raw, origin, ""), raw, origin)

    def _add_custom(self, raw: Json, kind: str, api_version: str, origin: Origin) -> None:
        if kind == Lease.kind() and (lease := decode_lease(raw, api_version)):
            self._leases[lease.key] = lease
        if kind in IGNORED_KINDS:
            return
        if not (custom := decode_custom(raw, kind, api_version, verbatim=origin.verbatim)):
            return
        meta = custom.metadata
        if not origin.verbatim:
            self.originals.custom.append((custom, raw))
            if is_routing(kind, api_version) and meta.name:
                namespace = meta.namespace or self._namespace
                ref = route_ref(kind, namespace, meta.name)
                self._routes[ref] = decode_route(raw, kind, namespace)
        self._custom[group_of(api_version), kind, meta.namespace, meta.name] = custom
        runs_pods = custom.spec.replicas or dig(raw, "spec", "template", "spec", "containers")
        if runs_pods and not (meta.uid or meta.creation_timestamp or origin.verbatim):
            self._unmodelled.append(f"{kind}/{meta.name}")

    def _with_template(self, kind: str, item: Json | Head, origin: Origin, salt: str) -> Object:
        if isinstance(item, Head):
            try:
                return self._fast.controller(kind, item, None if origin.verbatim else salt)
            except DECLINED:
                item = _parsed(msgspec.json.encode(item), origin)
        assert isinstance(item, dict)
        return self._decode(kind, item, origin, salt)

    def _decode(self, kind: str, raw: Json, origin: Origin, salt: str) -> Object:
        try:
            return decode_as(KINDS[kind], raw, None if origin.verbatim else salt, self._namespace)
        except FieldError as error:
            parts = (origin.source, describe(raw, kind), str(error))
            raise InputError(": ".join(filter(None, parts))) from None

    def _unique(self, objects: list[Object]) -> list[Object]:
        if len({obj.metadata.name for obj in objects}) == len(objects):
            return list(objects)
        by_key: dict[tuple[str, str], Object] = {}
        differing = []
        for obj in objects:
            key = obj.metadata.namespace, obj.metadata.name
            if key in by_key and by_key[key] != obj:
                differing.append(f"{obj.kind()} {obj.key}")
            by_key[key] = obj
        if differing:
            self.note(f"Given twice, differently; the later one is used: {listing(differing)}.")
        return list(by_key.values())

    def _fingerprint_node_classes(self, salt: str) -> None:
        for custom, raw in self.originals.custom:
            if is_node_class(custom.kind):
                found = class_fingerprint(raw.get("spec"), custom.api_version, salt)
                force_setattr(custom.spec, "fingerprint", found)

    def _kept_custom(self, objects: dict[str, list[Object]]) -> tuple[CustomResource, ...]:
        """Return the node classes, and what owns a modelled object, directly or through another."""
        if not self._custom:
            return ()
        kinds = {key[1] for key in self._custom}
        owned = [obj.metadata for found in objects.values() for obj in found]
        kept = {key for key in self._custom if is_node_class(key[1])}
        while owned:
            meta = owned.pop()
            for owner in meta.owner_references:
                if owner.kind not in kinds:
                    continue
                for namespace in (meta.namespace, ""):
                    key = (group_of(owner.api_version), owner.kind, namespace, owner.name)
                    if key in self._custom and key not in kept:
                        kept.add(key)
                        owned.append(self._custom[key].metadata)
        return tuple(custom for key, custom in self._custom.items() if key in kept)


def _parsed(item: Raw | bytes, origin: Origin) -> Any:
    try:
        # As Go does, bytes that are not UTF-8 are replaced.
        return msgspec.json.decode(bytes(item).decode(errors="replace"))
    except msgspec.DecodeError as error:
        raise InputError(f"{origin.source}: not valid JSON ({error}); export it again") from None


def _is_bare(raw: Json, kind: str) -> bool:
    """Whether a snapshot that did not model the kind saved the object, merely as an owner."""
    if kind not in CUSTOM_KINDS or "status" in raw:
        return False
    return isinstance(spec := raw.get("spec", {}), dict) and spec.keys() <= {"replicas"}


def _evident_kind(raw: Json) -> str:
    if dig(raw, "spec", "containers"):
        return "Pod"
    return "Node" if dig(raw, "status", "allocatable") or dig(raw, "status", "nodeInfo") else ""
