"""Knows the API path of each kind, and lists its objects a page at a time."""

from collections.abc import Callable
from typing import Final, NamedTuple
from urllib.parse import quote

import msgspec

from twin.drivers.live.client import ApiError, LiveCluster, Query
from twin.model.lease import NODE_LEASE_NAMESPACE, Lease
from twin.model.meta import OwnerReference, Shape
from twin.model.snapshot import BUILT_IN_KINDS
from twin.refs import group_of

PAGE_SIZE: Final = 500
_EXPIRED_LIST_TRIES: Final = 3
# Marks the Job and the pod in which a game day runs Locust.
LOAD_LABEL: Final = "k8s-twin/load"


class Resource(NamedTuple):
    kind: str
    api_version: str
    plural: str
    namespaced: bool
    # Lists and watches keep to this namespace; empty for all of them.
    within: str = ""

    @property
    def group(self) -> str:
        return group_of(self.api_version)

    @property
    def visible(self) -> Query:
        """Keeps a game day's own load out of a list or a watch."""
        return {"labelSelector": f"!{LOAD_LABEL}"} if self.kind in ("Pod", "Job") else {}

    def path(self, namespace: str = "", name: str = "") -> str:
        parts = [_root(self.api_version)]
        if self.namespaced and (namespace := namespace or self.within):
            parts += ["namespaces", quote(namespace, safe="")]
        return "/".join([*parts, self.plural, *([quote(name, safe=":")] if name else [])])


class Address(NamedTuple):
    """Identifies one object in a cluster."""

    resource: Resource
    namespace: str
    name: str

    @property
    def path(self) -> str:
        return self.resource.path(self.namespace, self.name)

    @property
    def collection(self) -> str:
        return self.resource.path(self.namespace)

    def __str__(self) -> str:
        within = f"{self.namespace}/" if self.resource.namespaced else ""
        return f"{within}{self.resource.kind}/{self.name}"


RESOURCES: Final = {
    kind: Resource(kind, cls.served_at, cls.plural, cls.namespaced)
    for kind, cls in BUILT_IN_KINDS.items()
}
NODES: Final = RESOURCES["Node"]
PODS: Final = RESOURCES["Pod"]
LEASES: Final = Resource(Lease.kind(), Lease.served_at, Lease.plural, namespaced=True)
NODE_LEASES: Final = LEASES._replace(within=NODE_LEASE_NAMESPACE)
REVISIONS: Final = Resource("ControllerRevision", "apps/v1", "controllerrevisions", namespaced=True)


class Listing(NamedTuple):
    resource: Resource
    # Each object's JSON, which in a list has no `kind`.
    items: list[bytes]
    resource_version: str


class _PageMeta(msgspec.Struct, rename={"version": "resourceVersion", "token": "continue"}):
    version: str = ""
    token: str = ""


class _Page(msgspec.Struct):
    metadata: _PageMeta
    items: list[msgspec.Raw] | None = None


class _Metadata(Shape, frozen=True):
    name: str = ""
    namespace: str = ""
    owner_references: tuple[OwnerReference, ...] = ()


class _AnyObject(Shape, frozen=True):
    metadata: _Metadata


# Reads only the identity and the owners from an object's JSON.
decode_identity: Final = msgspec.json.Decoder(_AnyObject).decode


def list_objects(
    cluster: LiveCluster, resource: Resource, on_page: Callable[[int], None] = lambda count: None
) -> Listing:
    """List one consistent version of a resource; `on_page` gets the count so far."""
    items: list[bytes] = []
    token, expiries = "", 0
    while True:
        try:
            query = {**resource.visible, "limit": PAGE_SIZE, "continue": token}
            body = cluster.read(resource.path(), query)
        except ApiError as error:
            # 410 Gone: etcd has compacted the version that we were paging through.
            expiries += 1
            if error.status != 410 or expiries == _EXPIRED_LIST_TRIES:
                raise
            items, token = [], ""
            continue
        page = msgspec.json.decode(body, type=_Page)
        items += map(bytes, page.items or ())
        on_page(len(items))
        if not (token := page.metadata.token):
            return Listing(resource, items, page.metadata.version)


def list_heartbeats(cluster: LiveCluster) -> list[Listing]:
    """List the nodes' Leases, if allowed. Without them, a failure is known once it is detected."""
    try:
        return [list_objects(cluster, NODE_LEASES)]
    except ApiError:
        return []


def discover(cluster: LiveCluster, api_version: str, kind: str) -> Resource | None:
    """Ask the API server where it serves a kind."""
    known = RESOURCES.get(kind)
    if known and known.api_version == api_version:
        return known
    for entry in (cluster.find(_root(api_version)) or {}).get("resources", ()):
        if entry["kind"] == kind and "/" not in entry["name"]:
            return Resource(kind, api_version, entry["name"], entry["namespaced"])
    return None


def discover_in(cluster: LiveCluster, group: str, kind: str, first: str = "") -> Resource | None:
    """As `discover`, in any version of a group. The API version `first` is tried first."""
    served = (cluster.find(f"/apis/{quote(group, safe='')}") or {}).get("versions", ())
    versions = sorted((each["groupVersion"] for each in served), key=lambda each: each != first)
    return next(filter(None, (discover(cluster, version, kind) for version in versions)), None)


def _root(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"
