"""The ServiceAccount, ConfigMaps and Secrets that a pod cannot do without.

Upstream: pkg/kubelet/kubelet_pods.go,
pkg/kubelet/volumemanager/populator/desired_state_of_world_populator.go.
"""

from collections.abc import Iterator
from typing import Final, NamedTuple

from msgspec.structs import replace

from twin.model.configuration import ConfigMap, Secret, ServiceAccount
from twin.model.excerpt import Projection, Reference
from twin.model.meta import Object
from twin.model.podspec import Container, PodSpec

# Stands for a pod's volumes, among the names of its containers.
VOLUMES: Final = ""


class Required(NamedTuple):
    cls: type[ConfigMap]
    name: str
    keys: tuple[str, ...] = ()


def references(spec: PodSpec) -> Iterator[tuple[type[Object], str]]:
    """Yield the kind and name of each object."""
    if spec.excerpt and spec.excerpt.service_account_name:
        yield ServiceAccount, spec.excerpt.service_account_name
    for needs in required_by_part(spec).values():
        yield from ((each.cls, each.name) for each in needs)


def required_by_part(spec: PodSpec) -> dict[str, tuple[Required, ...]]:
    """Return what VOLUMES need, and what each container needs for its environment."""
    parts = (
        {VOLUMES: tuple(volume_references(spec))} if spec.excerpt and spec.excerpt.volumes else {}
    )
    for container in spec.all_containers:
        if container.excerpt.env or container.excerpt.env_from:
            parts[container.name] = tuple(env_references(container))
    return parts


def used_while_serving(spec: PodSpec, containers: tuple[Container, ...]) -> Iterator[Required]:
    """Yield what these containers read, whether or not they could start without it."""
    yield from volume_references(replace(spec, containers=containers, init_containers=()), True)
    for container in containers:
        yield from env_references(container, True)


def volume_references(spec: PodSpec, optional: bool = False) -> Iterator[Required]:
    """A volume that no container mounts is not set up. Upstream: processPodVolumes."""
    containers = spec.all_containers
    mounted = {mount.name for container in containers for mount in container.excerpt.volume_mounts}
    for volume in spec.excerpt.volumes if spec.excerpt else ():
        sources: tuple[Projection, ...] = {
            "configMap": (Projection(config_map=volume.config_map),),
            "secret": (Projection(secret=volume.secret),),
            "projected": volume.projected.sources,
        }.get(volume.source, ())
        for source in sources if volume.name in mounted else ():
            yield from _required(source.config_map, source.secret, optional)


def env_references(container: Container, optional: bool = False) -> Iterator[Required]:
    """Upstream: makeEnvironmentVariables."""
    for source in container.excerpt.env_from:
        yield from _required(source.config_map_ref, source.secret_ref, optional)
    for variable in container.excerpt.env:
        yield from _required(
            variable.value_from.config_map_key_ref, variable.value_from.secret_key_ref, optional
        )


def _required(
    config_map: Reference | None, secret: Reference | None, optional: bool
) -> Iterator[Required]:
    for cls, reference in ((ConfigMap, config_map), (Secret, secret)):
        if reference and (optional or not reference.optional):
            keys = (reference.key,) if reference.key else tuple(i.key for i in reference.items)
            yield Required(cls, reference.name or reference.secret_name, keys)
