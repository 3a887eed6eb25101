"""Gate controllers: release gated pods in order of arrival as quota frees, like Kueue.

No upstream file: Kubernetes only honours gates; this is a simple model of what removes them.
"""

from collections import Counter

from twin.controllers.workqueue import WorkQueue
from twin.engine.config import GateRule
from twin.model.pod import Pod
from twin.model.quantity import PODS
from twin.run import Doubt
from twin.world import World


class SchedulingGateController:
    def __init__(self, world: World) -> None:
        self._world = world
        self._rules = {str(i): rule for i, rule in enumerate(world.config.gate_rules)}
        self._queue = WorkQueue(world, "gates", self.reconcile)
        if self._rules:
            world.store.pods.watch(self._pod_changed)
            self._queue.add_all(self._rules)

    def doubt_injected(self) -> None:
        """Doubt the pods that still wait at a gate that a webhook added, and that has no rule."""
        world, ruled = self._world, {rule.gate for rule in self._rules.values()}
        remedy = "declare that gate's controller under gateRules in the profile"
        for template, gates in world.api.admission.policies.injected_gates.items():
            for pod in world.store.pods.made_from(template) if gates else ():
                for gate in sorted(gates.intersection(pod.gates) - ruled):
                    summary = f"waits at scheduling gate {gate}, which a webhook adds"
                    world.history.doubt(Doubt("blind-spot", pod.workload, summary, remedy, True))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if (pod := new or old) and not (old and new and old.terminal == new.terminal):
            keys = (key for key, rule in self._rules.items() if rule.covers(pod.template))
            self._queue.add_all(keys)

    def reconcile(self, key: str) -> None:
        rule, store = self._rules[key], self._world.store
        templates = [template for template in store.templates if rule.covers(template)]
        pods = [pod for t in templates for pod in store.pods.made_from(t) if not pod.terminal]
        pods.sort(key=lambda pod: (-pod.template.priority, pod.created_ms, pod.key))
        used = _usage([pod for pod in pods if rule.gate not in pod.gates])
        groups: dict[str, list[Pod]] = {}
        for pod in pods:
            label = pod.labels.get(rule.group_by or "")
            name = pod.key if label is None else f"{pod.namespace} {label}"
            groups.setdefault(name, []).append(pod)
        for group in groups.values():
            waiting = [pod for pod in group if rule.gate in pod.gates]
            if not waiting or _is_incomplete(rule, group):
                continue
            # A group that does not fit is skipped, so smaller ones behind it may go first.
            after = used + _usage(waiting)
            if all(after[name] <= most for name, most in rule.quota.items()):
                used = after
                self._release(rule, waiting)

    def _release(self, rule: GateRule, pods: list[Pod]) -> None:
        for pod in pods:
            self._world.api.release_gate(pod, rule.gate, f"the quota behind {rule.gate} had room")


def _is_incomplete(rule: GateRule, group: list[Pod]) -> bool:
    return (rule.group_by or "") in group[0].labels and len(group) < (rule.group_size or 1)


def _usage(pods: list[Pod]) -> Counter[str]:
    total = Counter({PODS: len(pods)})
    for pod in pods:
        total.update(pod.template.requests)
    return total
