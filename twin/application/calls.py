"""The Services that a workload calls: as behaviors declare or measure, and as its pods name."""

import re
from collections.abc import Iterator
from typing import Final

from twin.application.behaviors import applies, selects
from twin.engine.config import Behavior
from twin.engine.store import Store
from twin.graph import Call
from twin.model.configuration import ConfigMap
from twin.model.pod import Pod
from twin.model.references import used_while_serving
from twin.model.routes import Host, Mentions, resolved
from twin.refs import namespace_of
from twin.start.installed import Installed

_LABEL: Final = re.compile(r"\{([^{}]*)\}")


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
        named: dict[str, list[Host]] = {}
        for host in (*_named_by(pod, mentions), *self._of_addons(pod)):
            named.setdefault(resolved(host.service, mentions), []).append(host)
        found = {key: _inferred(workload, key, hosts) for key, hosts in named.items()}
        rules = [rule for each in behaviors for rule in each.calls or ()]
        for rule in sorted(rules, key=lambda rule: rule.basis == "declared"):
            how = rule.basis, rule.share, rule.pooled, rule.rate_per_second
            key = resolved(rule.service, mentions)
            known = found.get(key) or Call(workload, key, rule.basis)
            found[key] = Call(workload, key, *how, known.port, known.ordinals)
        optional = {resolved(key, mentions) for each in behaviors for key in each.optional or ()}
        return [
            call
            for key, call in found.items()
            if key not in optional and (call.basis == "declared" or self._is_needed(call))
        ]

    def _of_addons(self, pod: Pod) -> Iterator[Host]:
        for pattern in (each for addon in self._addons.of(pod) for each in addon.calls):
            name = _LABEL.sub(lambda found: pod.labels.get(found[1], ""), pattern)
            if (key := f"{pod.namespace}/{name}") in self._store.services:
                yield Host(key)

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


def _inferred(workload: str, key: str, hosts: list[Host]) -> Call:
    ordinals = [host.ordinal for host in hosts if host.ordinal is not None]
    only = tuple(sorted(set(ordinals))) if len(ordinals) == len(hosts) else ()
    port = next((host.port for host in hosts if host.port), None)
    return Call(workload, key, "inferred", port=port, ordinals=only)


def _named_by(pod: Pod, mentions: dict[str, Mentions]) -> Iterator[Host]:
    if not mentions:
        return
    own = mentions.get(pod.workload) or mentions.get(pod.owner) or {}
    for hosts in own.values():
        yield from hosts
    for used in used_while_serving(pod.template.spec, pod.template.long_running):
        if used.cls is ConfigMap:
            data = mentions.get(f"{pod.namespace}/{ConfigMap.kind()}/{used.name}", {})
            for key in used.keys or data:
                yield from data.get(key, ())
