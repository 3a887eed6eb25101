"""Excerpts of a pod spec's private fields: what a pod refers to, and how it is confined.

Fields such as `env` and `volumes` can hold secrets, so a snapshot keeps only their fingerprints and
these excerpts, which have the API's shape. An excerpt never makes two templates differ.
"""

from msgspec import field

from twin.model.meta import Shape


class Item(Shape, frozen=True):
    key: str = ""


class Reference(Shape, frozen=True):
    """Names a ConfigMap or a Secret, and perhaps one `key` or some `items` of it."""

    name: str = ""
    secret_name: str = ""
    key: str = ""
    items: tuple[Item, ...] = ()
    optional: bool = False


class EnvSource(Shape, frozen=True):
    config_map_key_ref: Reference | None = None
    secret_key_ref: Reference | None = None


class EnvVar(Shape, frozen=True):
    # A hash of the variable's name, by which a patch finds it.
    name: str = ""
    value_from: EnvSource = EnvSource()


class EnvFromSource(Shape, frozen=True):
    config_map_ref: Reference | None = None
    secret_ref: Reference | None = None


class VolumeMount(Shape, frozen=True):
    # A hash of the path, by which a patch finds it.
    mount_path: str = ""
    name: str = ""


class NamedPort(Shape, frozen=True):
    container_port: int = 0
    name: str = ""
    protocol: str = "TCP"


class Projection(Shape, frozen=True):
    config_map: Reference | None = None
    secret: Reference | None = None


class Projected(Shape, frozen=True):
    sources: tuple[Projection, ...] = ()


class VolumeExcerpt(Projection, frozen=True):
    name: str = ""
    # The field that gives the volume its content, such as `hostPath`. Only that one counts.
    source: str = "emptyDir"
    projected: Projected = Projected()


class Profile(Shape, frozen=True):
    """A seccomp or AppArmor profile."""

    type: str = ""


class SELinuxOptions(Shape, frozen=True):
    user: str = ""
    role: str = ""
    type: str = ""


class WindowsOptions(Shape, frozen=True):
    host_process: bool = False


class Capabilities(Shape, frozen=True):
    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


class Sysctl(Shape, frozen=True):
    name: str = ""


class SecurityContext(Shape, frozen=True):
    """What Pod Security reads of a pod's or a container's context."""

    run_as_non_root: bool | None = None
    run_as_user: int | None = None
    seccomp_profile: Profile | None = None
    app_armor_profile: Profile | None = None
    se_linux_options: SELinuxOptions = SELinuxOptions()
    windows_options: WindowsOptions = WindowsOptions()
    sysctls: tuple[Sysctl, ...] = ()
    privileged: bool = False
    allow_privilege_escalation: bool | None = None
    capabilities: Capabilities = Capabilities()
    proc_mount: str = "Default"


class Target(Shape, frozen=True):
    # Not empty if the probe or hook is sent to another host than its pod. The address is not kept.
    host: str = ""


class Action(Shape, frozen=True):
    http_get: Target = Target()
    tcp_socket: Target = Target()


class Hooks(Shape, frozen=True):
    post_start: Action = Action()
    pre_stop: Action = Action()


class ContainerExcerpt(Shape, frozen=True):
    env: tuple[EnvVar, ...] = ()
    env_from: tuple[EnvFromSource, ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()
    ports: tuple[NamedPort, ...] = ()
    security_context: SecurityContext = SecurityContext()
    startup_probe: Action = Action()
    liveness_probe: Action = Action()
    readiness_probe: Action = Action()
    lifecycle: Hooks = Hooks()

    @property
    def actions(self) -> tuple[Action, ...]:
        probes = (self.startup_probe, self.liveness_probe, self.readiness_probe)
        return (*probes, self.lifecycle.post_start, self.lifecycle.pre_stop)


class PodOS(Shape, frozen=True):
    name: str = ""


class PodExcerpt(Shape, frozen=True):
    service_account_name: str = ""
    image_pull_secrets: tuple[Reference, ...] = ()
    volumes: tuple[VolumeExcerpt, ...] = ()
    security_context: SecurityContext = SecurityContext()
    host_pid: bool = field(default=False, name="hostPID")
    host_ipc: bool = field(default=False, name="hostIPC")
    host_users: bool = True
    os: PodOS = PodOS()
    # The AppArmor profile that an annotation gives each container, by the container's name.
    app_armor_annotations: dict[str, str] = field(default_factory=dict)
