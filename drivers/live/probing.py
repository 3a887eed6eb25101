"""Asks a cluster's admission chain about each workload's next pod, by a dry run."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Final, NamedTuple

from twin.apiserver.admission import pod_security
from twin.apiserver.admission.policies import refusal_key
from twin.apiserver.admission.questions import Request
from twin.apiserver.admission.validating import Bound, bound_policies
from twin.drivers.inputs.snapshot.decoding import decode
from twin.drivers.inputs.snapshot.fields import Json, dig, pruned
from twin.drivers.inputs.snapshot.next_pods import NextPod, next_pods
from twin.drivers.inputs.snapshot.originals import Originals
from twin.drivers.live.client import ApiError, LiveCluster
from twin.drivers.live.resources import PODS
from twin.engine.addon import owners_of
from twin.errors import ClusterUnreachableError
from twin.model.admission_policy import UNKNOWN, Answer
from twin.model.meta import ObjectMeta
from twin.model.podspec import PodObject, PodTemplateSpec
from twin.model.snapshot import Snapshot
from twin.reports.words import listing
from twin.scenarios.addons import catalog
from twin.start.base import Base

_AT_ONCE: Final = 4
_ALLOWED: Final = Answer("allowed")
_REFUSED: Final = Answer("refused")
# A refusal can quote anything, so only its opening, which the API server writes, is read.
_OPENING: Final = re.compile(r'(Internal error occurred: |pods? "[^"]*" is forbidden: )*')
_WEBHOOK: Final = re.compile(r'admission webhook "([\w.-]+)" denied the request')
_POLICY: Final = re.compile(
    r"ValidatingAdmissionPolicy '([\w.:-]+)'(?: with binding '([\w.:-]+)')?"
)
_QUOTA: Final = re.compile(r"(exceeded|failed|status unknown for|insufficient) quota")
# The twin works these out itself, from objects that a change can add.
_MODELLED: Final = re.compile(
    r"error looking up service account|no PriorityClass with|pod rejected: RuntimeClass"
    r"|\[?(m(ax|in)imum \S+ usage|\S+ max limit to request ratio) per"
)
_NO_RIGHT: Final = "we may not create their pods (see examples/rbac/probe-admission.yaml)"
_NO_ANSWER: Final = {
    r'(pods is forbidden: )?User ".*" cannot create': _NO_RIGHT,
    r"failed calling webhook": "a webhook did not answer",
    r'admission webhook "[^"]*" does not support dry run': "a webhook allows no dry run",
}
_SCC: Final = "unable to validate against any security context constraint"


class _Finding(NamedTuple):
    answers: dict[str, Answer]
    # Why the cluster gave no answer.
    excuse: str = ""


def probe_admission(
    cluster: LiveCluster,
    snapshot: Snapshot,
    originals: Originals,
    progress: Callable[[int], None] = lambda count: None,
) -> Snapshot:
    """Return the snapshot with the real answers, and a note of the workloads that got none."""
    prober = _Prober(cluster, Base(snapshot, owners_of(catalog())))
    pods = list(next_pods(prober.base, originals))
    answers: dict[str, Answer] = {}
    unanswered: dict[str, dict[str, None]] = {}
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        for done, (pod, found) in enumerate(zip(pods, pool.map(prober.ask, pods), strict=True), 1):
            answers |= {k: a for k, a in found.answers.items() if answers.get(k) != _REFUSED}
            if found.excuse:
                unanswered.setdefault(found.excuse, {})[pod.request.ref] = None
            progress(done)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    if not answers and list(unanswered) == [_NO_RIGHT]:
        raise ClusterUnreachableError(
            f'cluster "{cluster.context}" allows us no dry run of a pod; '
            "bind the role in examples/rbac/probe-admission.yaml"
        )
    notes = (
        f"Admission was not probed where {excuse}: {listing(sorted(refs))}."
        for excuse, refs in sorted(unanswered.items())
    )
    return replace(snapshot, answers=snapshot.answers | answers, notes=(*snapshot.notes, *notes))


class _Prober:
    def __init__(self, cluster: LiveCluster, base: Base) -> None:
        self._cluster, self.base = cluster, base
        self._bound = bound_policies(base.store, bindings_seen=True)

    def ask(self, pod: NextPod) -> _Finding:
        request, body = pod.request, pod.submitted or _renamed(pod.sibling or {})
        try:
            stored = self._cluster.write(
                "POST", PODS.path(request.namespace), body, query={"dryRun": "All"}
            )
        except ApiError as error:
            return self._refused(request, error)
        admitted = decode(stored, PodObject.kind())
        assert isinstance(admitted, PodObject)
        sent = dig(body, "metadata", "labels") or {}
        added = {k: v for k, v in admitted.metadata.labels.items() if sent.get(k) != v}
        answer = Answer("allowed", pod=PodTemplateSpec(ObjectMeta(labels=added), admitted.spec))
        labelled = request._replace(labels=admitted.metadata.labels)
        return _Finding(self._passed(labelled) | {request.key(): answer})

    def _passed(self, request: Request) -> dict[str, Answer]:
        store, own = self.base.store, self.base.snapshot.answers
        answers = {request.key(self._standard(request)): _ALLOWED}
        for bound in self._bound:
            key = bound.key(request, store) if bound.covers(request, store) else None
            # The policy saw us ask, whereas our own judgement had the controller ask.
            if key and not (bound.asks_who and own.get(key, UNKNOWN) != UNKNOWN):
                answers[key] = _ALLOWED
        return answers

    def _refused(self, request: Request, error: ApiError) -> _Finding:
        text = _OPENING.sub("", error.original, count=1)
        for sign, excuse in _NO_ANSWER.items():
            if re.match(sign, text):
                return _Finding({}, excuse)
        if webhook := _WEBHOOK.match(text):
            return _refusal(request, Answer("refused", webhook=webhook[1]))
        if policy := _POLICY.match(text):
            return self._refused_by_policy(request, policy[1], policy[2])
        if _QUOTA.match(text):
            # Quotas are checked last, so every other plugin has let the pod through.
            return _Finding(self._passed(request))
        if _MODELLED.match(text):
            return _Finding({}, "the pod was refused for a reason that the twin works out")
        if text.startswith("violates PodSecurity") and (standard := self._standard(request)):
            return _Finding({request.key(standard): _REFUSED})
        if error.status != 403:
            return _Finding({}, f"the API server answered {error.status}")
        known = {"violates PodSecurity": "PodSecurity", _SCC: "SecurityContextConstraint"}
        names = (name for sign, name in known.items() if text.startswith(sign))
        plugin = next(names, "an admission plugin")
        return _refusal(request, Answer("refused", plugin=plugin))

    def _refused_by_policy(self, request: Request, name: str, binding: str | None) -> _Finding:
        def is_meant(bound: Bound) -> bool:
            named = bound.policy.name == name and binding in (None, bound.binding.name)
            return named and bound.covers(request, self.base.store)

        bound = next(filter(is_meant, self._bound), None)
        if bound is None:
            plugin = f"ValidatingAdmissionPolicy '{name}'"
            return _refusal(request, Answer("refused", plugin=plugin))
        if bound.asks_who:
            return _Finding({}, "a policy that asks who creates a pod refused us")
        return _Finding({bound.key(request, self.base.store): _REFUSED})

    def _standard(self, request: Request) -> pod_security.Standard | None:
        labels = self.base.store.namespace_labels(request.namespace)
        return pod_security.enforced(labels, self.base.version[1])


def _refusal(request: Request, answer: Answer) -> _Finding:
    return _Finding({request.key(): answer, refusal_key(request.ref): answer})


def _renamed(pod: Json) -> Json:
    """Return an operator's pod under a free name, without the fields that only admission sets."""
    # Blocking an owner's deletion takes a right to that owner.
    metadata = pruned(pod["metadata"], lambda key, _: key == "blockOwnerDeletion")
    metadata["generateName"] = f"{metadata.pop('name')}-"
    derived = ("priority", "preemptionPolicy", "overhead")
    spec = {key: value for key, value in pod["spec"].items() if key not in derived}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
