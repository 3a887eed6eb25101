"""Asks the cluster, without changing it, whether a plan could be played and then undone."""

from collections.abc import Iterator
from typing import Final, NamedTuple

from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.live import lock
from twin.drivers.live.changes import DRY_RUN, NotUndoableError, recreatable, undo_notes
from twin.drivers.live.client import ApiError, Json, LiveCluster
from twin.drivers.live.gameday import edits, killing
from twin.drivers.live.gameday.plan import Plan, PlannedStep
from twin.drivers.live.resources import LEASES, NODES, PODS, Address, Resource
from twin.engine.store import Store
from twin.errors import InputError
from twin.scenarios import actions as a

_REVIEWS: Final = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_FIX: Final = "bind the role in examples/rbac/gameday.yaml"
_DEFAULT_REVISIONS: Final = 10


class _Right(NamedTuple):
    verb: str
    resource: Resource
    namespace: str = ""
    name: str = ""
    subresource: str = ""

    def __str__(self) -> str:
        what = "/".join(filter(None, (self.resource.plural, self.subresource)))
        return f"{self.verb} {what}" + (f" in {self.namespace}" if self.namespace else "")


def check_plan(cluster: LiveCluster, plan: Plan, store: Store) -> None:
    """Raise InputError at the first thing that would stop a step or its undoing."""
    for verb in ("create", "get", "patch", "delete"):
        name = "" if verb == "create" else lock.NAME
        if not _allowed(cluster, right := _Right(verb, LEASES, lock.NAMESPACE, name)):
            raise InputError(f'"{cluster.context}" may not {right}, which the lock needs; {_FIX}')
    lock.check_free(cluster)
    for step in plan.steps:
        try:
            for right in dict.fromkeys(_rights(step, store)):
                if not _allowed(cluster, right):
                    raise _refused(plan, step, f'"{cluster.context}" may not {right}; {_FIX}')
            _check_undoable(cluster, plan, step)
            list(_kill_targets(cluster, step, store))
        except (NotUndoableError, killing.CannotKillError) as error:
            raise _refused(plan, step, str(error)) from None


def check_shells(cluster: LiveCluster, plan: Plan, store: Store) -> None:
    """Run an empty script in each container that is to be killed. A dry run stops before this."""
    for step in plan.steps:
        for pod, container in _kill_targets(cluster, step, store):
            if not killing.run_in(cluster, pod, container, killing.NOTHING):
                name = pod["metadata"]["name"]
                why = f"exec cannot run sh in {container} of {name}; use deletePod"
                raise _refused(plan, step, why)


def _refused(plan: Plan, step: PlannedStep, why: str) -> InputError:
    place = plan.scenario.locate("steps", step.number - 1, step.action.verb)
    return InputError(f"{place}: cannot be played live: {why}")


def _allowed(cluster: LiveCluster, right: _Right) -> bool:
    attributes = {
        "verb": right.verb,
        "group": right.resource.group,
        "resource": right.resource.plural,
        "subresource": right.subresource,
        "namespace": right.namespace,
        "name": right.name,
    }
    review = cluster.write("POST", _REVIEWS, {"spec": {"resourceAttributes": attributes}})
    return bool(review["status"]["allowed"])


def _rights(step: PlannedStep, store: Store) -> Iterator[_Right]:
    action = step.action
    if step.nodes and not isinstance(action, a.FailNode | a.RecoverNode):
        yield from (_Right(verb, NODES) for verb in ("get", "patch"))
    for node in step.nodes if isinstance(action, a.Drain) else ():
        for pod in store.pods.on(node):
            if pod.owner_kind not in ("DaemonSet", "Node"):
                yield _Right("create", PODS, pod.namespace, subresource="eviction")
    for target in step.pods:
        yield _Right("get", PODS, target.namespace)
        if isinstance(action, a.KillContainer):
            yield _Right("get", PODS, target.namespace, subresource="exec")
        else:
            verb = "delete" if isinstance(action, a.DeletePod) else "patch"
            yield _Right(verb, PODS, target.namespace)
    for (resource, namespace, name), _ in step.objects:
        table = store.pods if resource is PODS else store.tables[resource.kind]
        exists = (f"{namespace}/{name}" if resource.namespaced else name) in table
        verbs = ["patch"]
        if isinstance(action, a.Delete) or (isinstance(action, a.Apply) and not exists):
            verbs = ["delete"] if resource is PODS and exists else ["create", "delete"]
        within = namespace if resource.namespaced else ""
        yield from (_Right(verb, resource, within) for verb in ("get", *verbs))


def _check_undoable(cluster: LiveCluster, plan: Plan, step: PlannedStep) -> None:
    for address, manifest in step.objects:
        # What is not there yet is created by an earlier step, or by this one, and is ours.
        if (current := cluster.find(address.path)) is None:
            continue
        if isinstance(step.action, a.Delete) and address.resource is not PODS:
            recreatable(current)
        elif patching := edits.patching(step.action, manifest):
            try:
                trial = cluster.write(
                    "PATCH",
                    address.path,
                    patching.edit(current),
                    content_type=patching.content_type,
                    query=DRY_RUN,
                )
            except ApiError:
                # A step that the API refuses fails in its turn, as it does in the forecast.
                continue
            if any(note.revision for note in undo_notes(cluster, current, trial, "")):
                _check_history(plan, address, current)


def _check_history(plan: Plan, address: Address, workload: Json) -> None:
    rollouts = sum(
        not isinstance(step.action, a.Scale) and address in (t.address for t in step.objects)
        for step in plan.steps
    )
    limit = dig(workload, "spec", "revisionHistoryLimit")
    if (_DEFAULT_REVISIONS if limit is None else limit) < rollouts:
        raise NotUndoableError(
            f"{address} would forget the revision to roll back to; "
            f"raise its revisionHistoryLimit to {rollouts}"
        )


def _kill_targets(
    cluster: LiveCluster, step: PlannedStep, store: Store
) -> Iterator[tuple[Json, str]]:
    """Yield the running containers to be killed; for a pod yet to come, those of a sibling."""
    if not isinstance(step.action, a.KillContainer):
        return
    for target in step.pods:
        name = target.name or next(
            (pod.name for pod in store.pods if pod.workload == target.workload and pod.ready), ""
        )
        if name and (pod := cluster.find(PODS.path(target.namespace, name))):
            container = killing.container_to_kill(pod, step.action.container)
            if killing.running_id(pod, container):
                yield pod, container
