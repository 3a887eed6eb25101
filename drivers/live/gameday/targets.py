"""What a step acts on, and the rights that it needs there."""

from typing import Final, NamedTuple

from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.live.client import LiveCluster
from twin.drivers.live.resources import Address, Resource

_REVIEWS: Final = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class Target(NamedTuple):
    """A node, a pod or another object that a step acts on."""

    # What the plan and the timeline call it.
    name: str
    address: Address
    manifest: Manifest | None = None
    # Set for a pod that an earlier step creates: its workload is known, but not yet its name.
    new_pod_of: str = ""


class Permission(NamedTuple):
    verb: str
    resource: Resource
    namespace: str = ""
    name: str = ""
    subresource: str = ""

    def is_granted(self, cluster: LiveCluster) -> bool:
        resource = {"group": self.resource.group, "resource": self.resource.plural}
        review = {"spec": {"resourceAttributes": self._asdict() | resource}}
        return bool(cluster.write("POST", _REVIEWS, review)["status"]["allowed"])

    def __str__(self) -> str:
        what = "/".join(filter(None, (self.resource.plural, self.subresource)))
        return f"{self.verb} {what}" + (f" in {self.namespace}" if self.namespace else "")


def permissions_on(address: Address, *verbs: str, subresource: str = "") -> list[Permission]:
    namespace = address.namespace if address.resource.namespaced else ""
    return [Permission(verb, address.resource, namespace, "", subresource) for verb in verbs]
