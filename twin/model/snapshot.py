"""A cluster as it was read, and the kinds that it can hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Final, TypeVar, cast

from twin.errors import InputError, suggest
from twin.model import admission_policy, configuration, policy, storage, workloads
from twin.model.argo import Rollout
from twin.model.autoscaling import HorizontalPodAutoscaler
from twin.model.karpenter import NodeClaim, NodePool
from twin.model.lease import Lease
from twin.model.meta import Object
from twin.model.node import Node
from twin.model.podspec import PodObject
from twin.model.routes import Mentions, Route

T = TypeVar("T", bound=Object)

_SHORT_NAMES: Final[dict[type[Object], str]] = {
    policy.Namespace: "ns",
    Node: "no",
    NodePool: "",
    NodeClaim: "",
    policy.PriorityClass: "pc",
    policy.RuntimeClass: "",
    storage.StorageClass: "sc",
    storage.CSIDriver: "",
    storage.CSINode: "",
    storage.CSIStorageCapacity: "",
    storage.PersistentVolume: "pv",
    storage.PersistentVolumeClaim: "pvc",
    configuration.ServiceAccount: "sa",
    configuration.ConfigMap: "cm",
    configuration.Secret: "",
    policy.ResourceQuota: "quota",
    policy.LimitRange: "limits",
    policy.Service: "svc",
    policy.PodDisruptionBudget: "pdb",
    workloads.Deployment: "deploy",
    Rollout: "ro",
    workloads.ReplicaSet: "rs",
    workloads.StatefulSet: "sts",
    workloads.DaemonSet: "ds",
    workloads.CronJob: "cj",
    workloads.Job: "",
    PodObject: "po",
    HorizontalPodAutoscaler: "hpa",
    policy.ValidatingWebhookConfiguration: "",
    policy.MutatingWebhookConfiguration: "",
    admission_policy.ValidatingAdmissionPolicy: "",
    admission_policy.ValidatingAdmissionPolicyBinding: "",
}
KINDS: Final[dict[str, type[Object]]] = {cls.kind(): cls for cls in _SHORT_NAMES}
# Only a cluster with their definitions serves these, and another API group may have the same names.
CUSTOM_KINDS: Final = (NodePool.kind(), NodeClaim.kind(), Rollout.kind())
BUILT_IN_KINDS: Final = {kind: cls for kind, cls in KINDS.items() if kind not in CUSTOM_KINDS}
_SPELLINGS: Final = {
    spelling: cls.kind()
    for cls, short in _SHORT_NAMES.items()
    for spelling in (cls.kind().lower(), cls.plural, short)
    if spelling
}


def find_kind(word: str) -> str | None:
    """Return the kind that kubectl means by `deploy`, `Deployment` or `deployments.apps`."""
    return _SPELLINGS.get(word.lower().partition(".")[0])


def canonical_kind(word: str) -> str:
    """As `find_kind`, but an unknown word is an error."""
    if kind := find_kind(word):
        return kind
    raise InputError(f'no kind "{word}"{suggest(word, _SPELLINGS)}')


@dataclass(frozen=True)
class Snapshot:
    # By kind. Namespaced objects all have a namespace, and no key occurs twice.
    objects: dict[str, list[Object]]
    custom_resources: tuple[workloads.CustomResource, ...] = ()
    # Kinds known to be complete, even if empty: listed by us, or present as an empty typed list.
    collected: frozenset[str] = frozenset()
    # None if the source does not say. The newest timestamp in the snapshot is then used.
    taken_at: datetime | None = None
    # The API server's version, such as `v1.34.3`. If it is empty, the newest kubelet's is used.
    version: str = ""
    salt: str = ""
    # Timing flags of kube-controller-manager and kube-apiserver, by name without dashes in front;
    # and the autoscalers' settings, as `karpenter/NAME` and `cluster-autoscaler/NAME`.
    flags: dict[str, str] = field(default_factory=dict)
    # What the reader skipped or guessed; each becomes one of a run's assumptions.
    notes: tuple[str, ...] = ()
    # What admission makes of requests, found while their private fields were at hand.
    answers: dict[str, admission_policy.Answer] = field(default_factory=dict)
    # Those of the nodes and of the control plane.
    leases: tuple[Lease, ...] = ()
    # Both by `NAMESPACE/Kind/name`.
    routes: dict[str, Route] = field(default_factory=dict)
    mentions: dict[str, Mentions] = field(default_factory=dict)
    # Whether it was saved in format 1, which has neither of those, nor the types of Services.
    format_1: bool = False

    def of(self, cls: type[T]) -> Sequence[T]:
        return cast("Sequence[T]", self.objects.get(cls.kind(), ()))

    def __iter__(self) -> Iterator[Object]:
        for kind in KINDS:
            yield from self.objects.get(kind, ())
