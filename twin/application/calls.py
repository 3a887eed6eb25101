"""The Services that a workload calls: as behaviors declare or measure, and as its pods name."""

from collections.abc import Iterator

from twin.application.behaviors import applies, selects
from twin.engine.config import Behavior
from twin.engine.store import Store
from twin.graph import Call
from twin.model.configuration import ConfigMap
from twin.model.pod import Pod
from twin.model.references import used_while_serving
from twin.model.routes import Mentions, resolved
from twin.refs import namespace_of
from twin.start.installed import Installed


class Calls:
    def __init__(self, store: Store, addons: Installed, behaviors: tuple[Behavior, ...]) -> None:
        self._store, self._addons = store, addons
        # By the workload that each names, if it does: a calibrated profile has one for each.
        self._behaviors: dict[str, list[Behavior]] = {}
        for each in behaviors:
            if each.calls is not None:
                named = f"{each.namespace}/{each.workload}" if each.workload else ""
                self._behaviors.setdefault(named, []).append(each)
        self._behind: dict[str, dict[str, Pod]] = {}

    def of(self, pod: Pod, mentions: dict[str, Mentions]) -> list[Call]:
        """Of several calls to one Service, the one that is most certain counts."""
        workload, spec = pod.workload, pod.template.spec
        behaviors = [
            each
            for each in (*self._behaviors.get("", ()), *self._behaviors.get(workload, ()))
            if selects(each, pod.template, workload)
            and any(applies(each, container, init=False) for container in spec.all_containers)
        ]
        named = (resolved(key, mentions) for key in _named_by(pod, mentions))
        found = {key: Call(workload, key, "inferred") for key in named}
        rules = [rule for each in behaviors for rule in each.calls or ()]
        for rule in sorted(rules, key=lambda rule: rule.basis == "declared"):
            how = rule.basis, rule.share, rule.pooled, rule.rate_per_second
            key = resolved(rule.service, mentions)
            found[key] = Call(workload, key, *how)
        optional = {resolved(key, mentions) for each in behaviors for key in each.optional or ()}
        return [
            call
            for key, call in found.items()
            if key not in optional and (call.basis == "declared" or self._is_needed(call))
        ]

    def behind(self, key: str) -> dict[str, Pod]:
        """Return a pod of each workload that the Service selected when it was first asked about."""
        if key not in self._behind:
            service = self._store.services.get(key)
            selector = self._addons.with_selector(service).selector if service else None
            pods = self._store.selected(namespace_of(key), selector)
            self._behind[key] = {pod.workload: pod for pod in pods if not pod.terminal}
        return self._behind[key]

    def _is_needed(self, call: Call) -> bool:
        """A pod that names its own Service does not call it, and telemetry may be lost."""
        if call.basis == "measured" and call.service not in self._store.services:
            return False
        behind, system = self.behind(call.service), self._addons.systems.get(call.caller)
        if not behind.keys().isdisjoint(system.workloads if system else (call.caller,)):
            return False
        return not (behind and all(map(self._is_optional, behind.values())))

    def _is_optional(self, pod: Pod) -> bool:
        """A collector that is only a sidecar of the pod does not make the pod optional."""
        addons = self._addons.of(pod)
        return any(a.optional and self._addons.is_main_part(a, pod) for a in addons)


def _named_by(pod: Pod, mentions: dict[str, Mentions]) -> Iterator[str]:
    if not mentions:
        return
    own = mentions.get(pod.workload) or mentions.get(pod.owner) or {}
    for keys in own.values():
        yield from keys
    for used in used_while_serving(pod.template.spec, pod.template.long_running):
        if used.cls is ConfigMap:
            data = mentions.get(f"{pod.namespace}/{ConfigMap.kind()}/{used.name}", {})
            for key in used.keys or data:
                yield from data.get(key, ())
