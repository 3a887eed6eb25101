"""Refuses the changes to an existing pod that the API server forbids.

Upstream: pkg/apis/core/validation/validation.go.
"""

from msgspec.structs import asdict, replace

from twin.errors import RefusedError
from twin.model.podspec import Container, PodSpec
from twin.model.selector import NodeSelector


def check_pod_update(old: PodSpec, new: PodSpec) -> None:
    """Only images, tolerations, the deadline, gates and a gated pod's placement may change."""
    # Upstream: ValidatePodUpdate.
    old, new = old.without_excerpts(), new.without_excerpts()
    for gate in new.scheduling_gates:
        if gate not in old.scheduling_gates:
            reason = f"only deletion is allowed, but found new scheduling gate '{gate.name}'"
            raise _invalid("spec.schedulingGates", reason)
    kept = {replace(t, toleration_seconds=None) for t in new.tolerations}
    if any(replace(t, toleration_seconds=None) not in kept for t in old.tolerations):
        reason = "existing toleration can not be modified except its seconds"
        raise _invalid("spec.tolerations", reason)
    allowed = replace(
        old,
        scheduling_gates=new.scheduling_gates,
        tolerations=new.tolerations,
        active_deadline_seconds=new.active_deadline_seconds,
        containers=_with_images(old.containers, new.containers),
        init_containers=_with_images(old.init_containers, new.init_containers),
        lost=new.lost,
    )
    if old.scheduling_gates:
        if not old.node_selector.items() <= new.node_selector.items():
            reason = "only additions to spec.nodeSelector are allowed (no mutations or deletions)"
            raise _invalid("spec.nodeSelector", reason)
        _check_narrowed(old.affinity.node_affinity.required, new.affinity.node_affinity.required)
        affinity = replace(old.affinity, node_affinity=new.affinity.node_affinity)
        allowed = replace(allowed, node_selector=new.node_selector, affinity=affinity)
    if allowed != new:
        fields = zip(PodSpec.__struct_encode_fields__, asdict(allowed).items(), strict=True)
        changed = next(name for name, (field, value) in fields if value != getattr(new, field))
        raise _invalid(
            f"spec.{changed}",
            "pod updates may not change fields other than images, activeDeadlineSeconds "
            "and additions to tolerations",
        )


def _with_images(old: tuple[Container, ...], new: tuple[Container, ...]) -> tuple[Container, ...]:
    if len(old) != len(new):
        return old
    return tuple(
        replace(a, image=b.image, image_pull_policy=b.image_pull_policy, lost=b.lost)
        for a, b in zip(old, new, strict=True)
    )


def _check_narrowed(old: NodeSelector | None, new: NodeSelector | None) -> None:
    """A gated pod's required node affinity may only get stricter."""
    # Upstream: validateNodeAffinityMutation.
    if old is None or not old.node_selector_terms:
        return
    field = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
    terms = new.node_selector_terms if new else ()
    if len(terms) != len(old.node_selector_terms):
        raise _invalid(field, "no additions/deletions to non-empty NodeSelectorTerms are allowed")
    for before, after in zip(old.node_selector_terms, terms, strict=True):
        if (
            after.match_expressions[: len(before.match_expressions)] != before.match_expressions
            or after.match_fields[: len(before.match_fields)] != before.match_fields
        ):
            raise _invalid(field, "only additions are allowed (no mutations or deletions)")


def _invalid(field: str, reason: str) -> RefusedError:
    return RefusedError(f"{field}: Forbidden: {reason}", 422)
