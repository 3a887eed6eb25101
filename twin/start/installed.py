"""Recognises the add-ons in a cluster, and the stateful systems that their pods form."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Final, NamedTuple

from msgspec.structs import replace

from twin.engine.addon import Addon, Match
from twin.engine.spans import Span
from twin.model.pod import Pod
from twin.model.podspec import Container, Volume
from twin.model.policy import Service
from twin.model.template import Template
from twin.model.workloads import DaemonSet, Deployment, StatefulSet
from twin.refs import BATCH_KINDS, kind_of, namespace_of
from twin.start.base import Base

# Their pods have no lasting identity, and so are not members of a stateful system.
_STATELESS: Final = ("ReplicaSet", "DaemonSet", "Node", *BATCH_KINDS)


class System(NamedTuple):
    """Pods that keep a quorum, or have one primary among them."""

    name: str
    addon: Addon
    workloads: tuple[str, ...]

    def is_primary(self, labels: dict[str, str]) -> bool:
        marks = self.addon.primary.labels if self.addon.primary else ()
        return any(labels.get(key) == value for key, _, value in (m.partition("=") for m in marks))

    @property
    def role_keys(self) -> set[str]:
        marks = self.addon.primary.labels if self.addon.primary else ()
        return {mark.partition("=")[0] for mark in marks}

    def is_selected_by_role(self, service: Service) -> bool:
        return not self.role_keys.isdisjoint(service.spec.selector)

    def votes(self, pod: Pod) -> bool:
        voters = self.addon.quorum and self.addon.quorum.voters
        return not voters or voters.matches(pod.labels)


class Installed:
    def __init__(self, base: Base, catalog: tuple[Addon, ...]) -> None:
        self.catalog = catalog
        self.by_name = {addon.name: addon for addon in catalog}
        # Each match is filed under one thing that a pod must have, since pods are many.
        self._filed: dict[object, list[tuple[int, Match]]] = {}
        for index, addon in enumerate(catalog):
            for match in addon.match:
                for clue in _clues_needed(match):
                    self._filed.setdefault(clue, []).append((index, match))
        # The names of the containers and images that go on serving after SIGTERM.
        draining = (match for addon in catalog if addon.drain_time for match in addon.match)
        self._draining = {match.container or _last_part(match.image or "") for match in draining}
        self._known: dict[tuple[Template, str], tuple[Addon, ...]] = {}
        # The workloads of each add-on at time zero, by its name.
        self.workloads: dict[str, list[str]] = {}
        # A pod of each of those workloads; for one without pods, what its template would make.
        self.samples: dict[str, Pod] = {}
        groups: dict[tuple[str, str], list[str]] = {}
        pods = base.store.pods
        for ref, workload in base.initial.workloads.items():
            first = workload.pods and pods[f"{namespace_of(ref)}/{workload.pods[0].name}"]
            pod = first or _unmade_pod(base, ref)
            if not pod or pod.owner_kind in BATCH_KINDS:
                continue
            for addon in self.of(pod):
                if not (first or addon.provides):
                    continue
                self.workloads.setdefault(addon.name, []).append(ref)
                self.samples[ref] = pod
                group = pod.labels.get(addon.group_by or "")
                # A group may have a Deployment for each member.
                lasting = pod.owner_kind not in _STATELESS or (group and workload.desired == 1)
                if (addon.quorum or addon.primary) and lasting and first:
                    name = f"{pod.namespace}/{group}" if group else ref
                    groups.setdefault((addon.name, name), []).append(ref)
        # The add-on that injects and opens readiness gates, by how their names begin.
        self.gate_openers = {
            prefix: name for name in self.workloads for prefix in self.by_name[name].readiness_gates
        }
        # By workload. Of two entries that make a system of one workload, the first wins.
        self.systems: dict[str, System] = {}
        self.all_systems: list[System] = []
        for (addon_name, name), refs in groups.items():
            if refs[0] not in self.systems:
                system = System(name, self.by_name[addon_name], tuple(refs))
                self.all_systems.append(system)
                self.systems |= dict.fromkeys(refs, system)

    def of(self, pod: Pod) -> tuple[Addon, ...]:
        """Return the add-ons that the pod is a part of, in the catalog's order."""
        if (key := (pod.template, pod.owner_kind)) not in self._known:
            self._known[key] = self._recognise(pod)
        return self._known[key]

    def providing(self, what: str) -> list[Addon]:
        return [a for a in self.catalog if a.provides == what and a.name in self.workloads]

    def in_use(self, addons: Iterable[Addon]) -> list[Pod]:
        """Return a sample of each of their workloads. One without pods counts only if all are."""
        pods = [self.samples[ref] for addon in addons for ref in self.workloads.get(addon.name, ())]
        return [pod for pod in pods if pod.name] or pods

    def own_workloads(self, name: str) -> list[str]:
        """Leave out the workloads in which it is a sidecar that they can do without."""
        addon = self.by_name[name]
        return [
            ref
            for ref in self.workloads.get(name, ())
            if not addon.optional or self.is_main_part(addon, self.samples[ref])
        ]

    def why_unstoppable(self, name: str) -> str:
        addon = self.by_name.get(name)
        if addon and addon.proxy and addon.proxy.sidecar:
            instead = f"; stop {addon.needs} instead" if addon.needs else ""
            return f"{name} is a sidecar, and to stop it is to stop every pod that has it{instead}"
        return "" if addon and self.own_workloads(name) else f"{name} has no workload of its own"

    def drain_time(self, pod: Pod, container: Container) -> Span | None:
        """Return how long an add-on's own container goes on serving after SIGTERM, if it does."""
        if self._draining.isdisjoint((container.name, _last_part(container.image))):
            return None
        for addon in (each for each in self.of(pod) if each.drain_time):
            named = (match for match in addon.match if match.image or match.container)
            if any(_matches(match, pod, (container,)) for match in named):
                return addon.drain_time
        return None

    def is_main_part(self, addon: Addon, pod: Pod) -> bool:
        """Whether the add-on is the pod's first container, and not just a sidecar of it."""
        return any(_matches(match, pod, pod.template.spec.containers[:1]) for match in addon.match)

    def is_scratch(self, pod: Pod, volume: Volume) -> bool:
        if volume.empty_dir and volume.empty_dir.medium == "Memory":
            return True
        addons = (*self.of(pod), *(addon for addon in self.catalog if not addon.match))
        return any(fnmatchcase(volume.name, each) for addon in addons for each in addon.scratch)

    def with_selector(self, service: Service) -> Service:
        """Where the members write a Service's endpoints themselves, its labels name the role."""
        labels = service.metadata.labels
        for system in () if service.spec.selector else self.all_systems:
            key = system.addon.group_by or ""
            if system.name == f"{service.namespace}/{labels.get(key)}":
                keys = (key, *system.role_keys)
                selector = {each: labels[each] for each in keys if each in labels}
                return replace(service, spec=replace(service.spec, selector=selector))
        return service

    def _recognise(self, pod: Pod) -> tuple[Addon, ...]:
        filed = self._filed
        if not (clues := filed.keys() & _clues(pod)):
            return ()
        found = {
            index
            for clue in clues
            for index, match in filed[clue]
            if _matches(match, pod, pod.template.long_running)
        }
        return tuple(self.catalog[index] for index in sorted(found))


def installed(base: Base, catalog: tuple[Addon, ...]) -> Installed:
    return base.last_derived(Installed, catalog)


def _unmade_pod(base: Base, ref: str) -> Pod | None:
    """Return a nameless pod from the template. A DaemonSet that suits no node is not in use."""
    found = base.store.find(ref)
    if not isinstance(found, Deployment | StatefulSet | DaemonSet):
        return None
    if isinstance(found, DaemonSet) and not base.initial.workloads[ref].desired:
        return None
    source = found.spec.template
    template = Template(found.namespace, source.metadata.labels, source.spec)
    return Pod(f"{found.namespace}/", "", "", template, ref, ref, ref, 0, owner_kind=kind_of(ref))


def _clues_needed(match: Match) -> list[object]:
    """A pod that matches has at least one of these clues."""
    if match.image:
        return [("image", _last_part(match.image))]
    if match.selector and (anchors := match.selector.anchors()):
        key, values = anchors[0]
        return [(key, value) for value in values]
    keys = match.selector.match_expressions if match.selector else ()
    key = next((each.key for each in keys if each.operator == "Exists"), "")
    return [key or match.container or match.port or match.owner or ""]


def _clues(pod: Pod) -> list[object]:
    labels = pod.template.labels
    clues: list[object] = ["", pod.owner_kind, *labels, *labels.items()]
    for container in pod.template.long_running:
        clues += container.name, ("image", _last_part(container.image))
        for port in container.ports:
            clues.append(port.container_port)
    return clues


def _matches(match: Match, pod: Pod, containers: tuple[Container, ...]) -> bool:
    def fits(container: Container) -> bool:
        image = f"/{_image_name(container.image)}"
        return (
            match.container in (None, container.name)
            and (match.image is None or image.endswith(f"/{match.image}"))
            and match.port in (None, *(port.container_port for port in container.ports))
        )

    return (
        match.owner in (None, pod.owner_kind)
        and (match.selector is None or match.selector.matches(pod.labels))
        and any(map(fits, containers))
    )


def _image_name(image: str) -> str:
    """Return it without its tag and digest."""
    folder, slash, last = image.partition("@")[0].rpartition("/")
    return folder + slash + last.partition(":")[0]


def _last_part(image: str) -> str:
    """Return `coredns` for `registry.k8s.io/coredns/coredns:v1.12`."""
    return _image_name(image).rpartition("/")[2]
