"""Says what the update of a Rollout takes for granted, and doubts what is not modelled.

No upstream file: these are limits of the twin.
"""

from twin.addons.argo.stages import waits_for_a_verdict
from twin.engine.store import Store
from twin.model.argo import ROLLOUT_HASH, Rollout
from twin.model.pod import Pod
from twin.model.workloads import Deployment, ReplicaSet
from twin.run import Doubt
from twin.words import listed
from twin.world import World


def review_update(world: World, rollout: Rollout) -> None:
    history, spec = world.history, rollout.spec
    if unknown := _unknown(world.store, rollout):
        problem, remedy = unknown
        summary = f"{rollout.ref} is updated, and {problem}"
        history.doubt(Doubt("unmodelled-change", None, summary, remedy))
    if waits_for_a_verdict(spec):
        text = "Each analysis succeeds at once, and a pause without a duration is promoted at once"
        history.assume(text, rollout.ref)
    if spec.strategy.canary and spec.strategy.canary.traffic_routing:
        text = "A canary's router works, and its share of requests is counted at the stable Service"
        history.assume(text, rollout.ref)


def review_reference(
    world: World, rollout: Rollout, old: Deployment | None, new: Deployment
) -> None:
    """A rebuilt Rollout may take its template from any Deployment that would select its pods."""
    spec = rollout.spec
    if spec.strategy.canary or spec.strategy.blue_green or spec.workload_ref:
        return
    changed = old.spec.template != new.spec.template if old else not world.base.saw(new.kind())
    if changed and new.spec.selector.matches(spec.template.metadata.labels):
        summary = f"{new.ref} changes, and {rollout.ref} may take its template from it"
        remedy = "add `kubectl get rollouts -A -o json` with another --snapshot"
        world.history.doubt(Doubt("unmodelled-change", None, summary, remedy))


def review_loss(world: World, rollout: Rollout, pod: Pod, in_use: list[ReplicaSet]) -> None:
    """All of a workload's pods count as serving, which hides a loss among those in service."""
    preview = rollout.spec.strategy.services[1]
    for service in world.store.services_of(pod.template) if in_use[1:] else ():
        if ROLLOUT_HASH in service.spec.selector and service.name != preview:
            summary = (
                f"loses a pod behind Service {service.key}, and its counts include the pods of a "
                "ReplicaSet that this Service does not select"
            )
            remedy = "rehearse once its update is promoted or aborted"
            world.history.doubt(Doubt("preview-pods", rollout.ref, summary, remedy))


def _unknown(store: Store, rollout: Rollout) -> tuple[str, str] | None:
    """Return what the twin cannot tell, and the remedy."""
    spec = rollout.spec
    # The schema names the types of a Rollout's own fields after it.
    own = [mark for mark in rollout.metadata.blind_spots or () if mark.startswith(rollout.kind())]
    if own:
        names = listed(sorted({mark.partition(".")[2] for mark in own}))
        return f"the twin does not model its {names}", "rehearse it without that field"
    if not (spec.strategy.canary or spec.strategy.blue_green):
        return "its strategy is not known", "give its whole manifest, with canary or blueGreen"
    if not (ref := spec.workload_ref):
        return None
    if (source := store.deployments.get(rollout.template_from)) is None:
        problem = f"the twin has no template of {ref.kind}/{ref.name}, which it refers to"
        return problem, "add that Deployment with -f or --snapshot"
    if source.spec.replicas and ref.scale_down.lower() != "never":
        problem = f"the twin does not model how it scales Deployment/{ref.name} down"
        return problem, "rehearse it with `scaleDown: never`, and then the Deployment at 0 replicas"
    return None
