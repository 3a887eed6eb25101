"""Pod Security admission: a namespace's label names the standard that each new pod must meet.

Upstream: k8s.io/pod-security-admission/api/helpers.go,
k8s.io/pod-security-admission/policy/registry.go.
"""

import re
from collections.abc import Mapping
from typing import Final, NamedTuple

from twin.model.excerpt import Action, PodExcerpt, SecurityContext
from twin.model.podspec import PodSpec

ENFORCE: Final = "pod-security.kubernetes.io/enforce"

_DEFAULT_CAPABILITIES: Final = frozenset({
    "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE",
    "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
})  # fmt: skip
_SAFE_VOLUMES: Final = frozenset({
    "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image", "persistentVolumeClaim",
    "projected", "secret",
})  # fmt: skip
# Each allowed value, with the minor version from which the standards allow it.
_SAFE_SYSCTLS: Final = {
    "kernel.shm_rmid_forced": 0,
    "net.ipv4.ip_local_port_range": 0,
    "net.ipv4.ip_unprivileged_port_start": 0,
    "net.ipv4.ping_group_range": 0,
    "net.ipv4.tcp_syncookies": 0,
    "net.ipv4.ip_local_reserved_ports": 27,
    "net.ipv4.tcp_fin_timeout": 29,
    "net.ipv4.tcp_keepalive_intvl": 29,
    "net.ipv4.tcp_keepalive_probes": 29,
    "net.ipv4.tcp_keepalive_time": 29,
    "net.ipv4.tcp_rmem": 32,
    "net.ipv4.tcp_wmem": 32,
    "net.ipv4.tcp_notsent_lowat": 37,
    "net.ipv4.tcp_slow_start_after_idle": 37,
}
_SELINUX_TYPES: Final = {
    **dict.fromkeys(("", "container_t", "container_init_t", "container_kvm_t"), 0),
    "container_engine_t": 31,
}
_CONFINED: Final = ("RuntimeDefault", "Localhost")
# From this version, a pod in its own user namespace may run as root and unmask /proc.
_USER_NAMESPACES_RELAX: Final = 35
# A pod fails these checks by leaving a field out, which a mutating webhook may fill in.
_OMISSIONS: Final = frozenset({
    "allowPrivilegeEscalation != false", "unrestricted capabilities", "runAsNonRoot != true",
    "seccompProfile",
})  # fmt: skip


class Standard(NamedTuple):
    level: str
    # `latest` or `v1.N`, as the label has it, and the minor version that this comes to.
    version: str
    minor: int

    def __str__(self) -> str:
        return f"{self.level}:{self.version}"


def enforced(labels: Mapping[str, str], server_minor: int) -> Standard | None:
    """Return what a namespace enforces. A label that cannot be read means the strictest."""
    # Upstream: PolicyToEvaluate.
    level = labels.get(ENFORCE, "privileged")
    if level == "privileged":
        return None
    level = level if level == "baseline" else "restricted"
    if pinned := re.fullmatch(r"v1\.(0|[1-9]\d*)", labels.get(f"{ENFORCE}-version", "")):
        return Standard(level, pinned[0], min(int(pinned[1]), server_minor))
    return Standard(level, "latest", server_minor)


def violations(spec: PodSpec, standard: Standard) -> list[str]:
    """Return the checks that the pod fails, in the API server's words."""
    # Upstream: checkRegistry.EvaluatePod.
    pod = spec.excerpt or PodExcerpt()
    own_users = not pod.host_users and standard.minor >= _USER_NAMESPACES_RELAX
    failed = _baseline(spec, pod, standard.minor, own_users)
    if standard.level == "restricted" and spec.excerpt:
        failed |= _restricted(spec, pod, standard.minor, own_users)
    return [check for check, fails in failed.items() if fails]


def only_omissions(failed: list[str]) -> bool:
    return _OMISSIONS.issuperset(failed)


def _contexts(spec: PodSpec) -> list[SecurityContext]:
    return [each.excerpt.security_context for each in spec.all_containers]


def _baseline(spec: PodSpec, pod: PodExcerpt, minor: int, own_users: bool) -> dict[str, bool]:
    """Return for each check whether the pod fails it."""
    containers, own = spec.all_containers, _contexts(spec)
    every = [pod.security_context, *own]
    armor = {c.app_armor_profile.type for c in every if c.app_armor_profile}
    armor.update(pod.app_armor_annotations.values())
    seccomp = {c.seccomp_profile.type for c in every if c.seccomp_profile}
    added = {capability for c in own for capability in c.capabilities.add}
    actions = {action for each in containers for action in each.excerpt.actions}
    sysctls = [each.name for each in pod.security_context.sysctls]
    labels = [c.se_linux_options for c in every]

    def allowed(value: str, since: Mapping[str, int]) -> bool:
        return value in since and since[value] <= minor

    relabelled = any(s.user or s.role or not allowed(s.type, _SELINUX_TYPES) for s in labels)
    return {
        "forbidden AppArmor profile": not armor <= {*_CONFINED, "", "runtime", "localhost"},
        "non-default capabilities": not added <= _DEFAULT_CAPABILITIES,
        "host namespaces": spec.host_network or pod.host_pid or pod.host_ipc,
        "hostPath volumes": any(volume.source == "hostPath" for volume in pod.volumes),
        "hostPort": any(port.host_port for each in containers for port in each.ports),
        "probe or lifecycle host": minor >= 34 and not actions <= {Action()},
        "privileged": any(c.privileged for c in own),
        "procMount": not own_users and any(c.proc_mount != "Default" for c in own),
        "seLinuxOptions": relabelled,
        "seccompProfile": minor >= 19 and not seccomp <= {*_CONFINED},
        "forbidden sysctls": not all(allowed(name, _SAFE_SYSCTLS) for name in sysctls),
        "hostProcess": any(c.windows_options.host_process for c in every),
    }


def _restricted(spec: PodSpec, pod: PodExcerpt, minor: int, own_users: bool) -> dict[str, bool]:
    """Return the further checks. Some replace one of the baseline's, which then passes."""
    shared, own = pod.security_context, _contexts(spec)
    linux = not (pod.os.name == "windows" and minor >= 25)
    failed = {"hostPath volumes": False}
    if linux and minor >= 8:
        escalates = any(c.allow_privilege_escalation is not False for c in own)
        failed["allowPrivilegeEscalation != false"] = escalates
    if minor >= 22:
        failed["non-default capabilities"] = False
        failed["unrestricted capabilities"] = linux and any(
            "ALL" not in c.capabilities.drop or set(c.capabilities.add) - {"NET_BIND_SERVICE"}
            for c in own
        )
    if minor >= _USER_NAMESPACES_RELAX:
        failed["procMount"] = any(c.proc_mount != "Default" for c in own)
    failed["restricted volume types"] = any(v.source not in _SAFE_VOLUMES for v in pod.volumes)
    if not own_users:
        settings = [c.run_as_non_root for c in (shared, *own)]
        unset = shared.run_as_non_root is None and None in settings[1:]
        failed["runAsNonRoot != true"] = unset or False in settings
        failed["runAsUser=0"] = minor >= 23 and any(c.run_as_user == 0 for c in (shared, *own))
    if minor >= 19:
        profiles = [c.seccomp_profile for c in (shared, *own)]
        unset = shared.seccomp_profile is None and None in profiles[1:]
        unconfined = any(profile and profile.type not in _CONFINED for profile in profiles)
        failed["seccompProfile"] = linux and (unset or unconfined)
    return failed
