"""Notices a workload whose next pod a change has made impossible, before one is needed."""

from collections.abc import Callable
from typing import Final, TypeAlias

from twin.apiserver.admission.chain import Admission
from twin.apiserver.admission.injection import with_injections
from twin.engine.history import History
from twin.engine.store import Store
from twin.errors import RefusedError
from twin.events import Missing
from twin.model import admission_policy, configuration, policy
from twin.model import workloads as w
from twin.model.argo import Rollout
from twin.model.meta import Object
from twin.model.template import Template
from twin.world import World

_FindMissing: TypeAlias = Callable[[Store, Template], Missing | None]
# A change to any of these starts no pod by itself, and may keep the next one from starting.
_PREREQUISITES: Final[tuple[type[Object], ...]] = (
    *(configuration.ServiceAccount, configuration.ConfigMap, configuration.Secret),
    *(policy.Namespace, policy.LimitRange, policy.PriorityClass, policy.RuntimeClass),
    admission_policy.ValidatingAdmissionPolicy,
    admission_policy.ValidatingAdmissionPolicyBinding,
    w.CronJob,
)


class NextPods:
    def __init__(self, world: World, find_missing: _FindMissing) -> None:
        self._world, self._find_missing = world, find_missing
        # Where something changed. The empty name stands for the whole cluster.
        self._namespaces: set[str] = set()
        for cls in _PREREQUISITES:
            world.store.table(cls).watch(self._changed)

    def report(self) -> None:
        world, changed = self._world, self._namespaces
        if not changed:
            return
        now = _Trial(world, self._find_missing)
        before = _Trial(World(world.base, world.config, world.seed), self._find_missing)
        for cls in (w.Deployment, Rollout, w.StatefulSet, w.DaemonSet, w.CronJob):
            for each in world.store.tables[cls.kind()]:
                if changed.isdisjoint(("", each.namespace)):
                    continue
                if (obstacle := now.obstacle(each.ref)) and not before.obstacle(each.ref):
                    world.history.workload(each.ref, "nextPodBlocked", *obstacle)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if isinstance(old, w.CronJob) and isinstance(new, w.CronJob) and old.spec == new.spec:
            return
        if item := new or old:
            self._namespaces.add(
                item.name if isinstance(item, policy.Namespace) else item.namespace
            )


class _Trial:
    """Tries pods against admission. Its doubts and assumptions are not the run's."""

    def __init__(self, world: World, find_missing: _FindMissing) -> None:
        self._world, self._find_missing = world, find_missing
        self._history = History(world.clock)
        self._admission = Admission(world.base, world.store, world.settings, self._history)
        self._admission.policies.answers = world.api.admission.policies.answers

    def obstacle(self, workload: str) -> tuple[str, str] | None:
        """Return what would surely keep a new pod from starting, as a detail and a cause."""
        base, store = self._world.base, self._world.store
        controller = store.find(workload)
        source = w.template_of(controller)
        suspended = isinstance(controller, w.CronJob) and controller.spec.suspend
        if not (controller and source) or suspended:
            return None
        labels, spec = with_injections(base, workload, workload, "", source)
        try:
            template = self._admission.mutate(controller.namespace, labels, spec)
            self._admission.check_rules(template, workload)
        except RefusedError as error:
            if ("blind-spot", workload) in self._history.doubts:
                return None
            return "", f"the API would refuse its next pod: {error}"
        if missing := self._find_missing(store, template):
            return str(missing), f"its next pod needs {missing.words}, which does not exist"
        return None
