"""Finds the control plane's timing flags and feature gates in its own pods."""

import re
from typing import Final

from twin.drivers.inputs.snapshot.fields import Json, dig, mappings
from twin.engine.features import GATES
from twin.engine.versions import REMOTE_ETCD, gate_flag

_ALLOWED: Final = {
    "kube-controller-manager": frozenset(
        {
            "node-monitor-grace-period",
            "node-monitor-period",
            "node-eviction-rate",
            "secondary-node-eviction-rate",
            "large-cluster-size-threshold",
            "unhealthy-zone-threshold",
            "disable-force-detach-on-timeout",
            "kube-api-qps",
            "kube-api-burst",
            "horizontal-pod-autoscaler-sync-period",
            "horizontal-pod-autoscaler-downscale-stabilization",
            "horizontal-pod-autoscaler-tolerance",
        }
    ),
    "kube-apiserver": frozenset(
        {"default-not-ready-toleration-seconds", "default-unreachable-toleration-seconds"}
    ),
}
COMPONENTS: Final = tuple(_ALLOWED)
# In any other namespace, a pod of that name runs the control plane of another cluster.
NAMESPACES: Final = frozenset({"kube-system", *(f"openshift-{name}" for name in COMPONENTS)})

_SWITCH: Final = "disable-force-detach-on-timeout"
_FLAG: Final = re.compile(
    r"""(?<![\w-])--([a-z-]+)(?:(?:=|\s+)["']?(true|false|\d[\d.hmsun]*)(?![^\s"';\\])|(?!\S))"""
)
_GATES: Final = re.compile(r"--feature-gates[=\s]+(\S+)")
_ETCD_SERVERS: Final = re.compile(r"--etcd-servers[=\s]+(\S+)")
_LOOPBACK: Final = re.compile(r"//(?:localhost|127\.0\.0\.1|\[::1\])")


def command_line(container: Json) -> str:
    """Return a raw container's command and arguments as one text."""
    lists = (container.get(key) for key in ("command", "args"))
    return " ".join(str(word) for words in lists if isinstance(words, list) for word in words)


def timing_flags(pod: Json) -> dict[str, str]:
    """Return the allowed flags in a raw pod's commands, which may be shell scripts."""
    name = str(dig(pod, "metadata", "name"))
    component = next((c for c in COMPONENTS if name.startswith(c)), None)
    if component is None or dig(pod, "metadata", "namespace") not in NAMESPACES:
        return {}
    if dig(pod, "status", "phase") in ("Succeeded", "Failed"):
        return {}
    found = {}
    for container in mappings(dig(pod, "spec", "containers")):
        if container.get("name") != component:
            continue
        line = command_line(container)
        for flag, value in _FLAG.findall(line):
            if flag in _ALLOWED[component] and (value or flag == _SWITCH):
                found[flag] = value or "true"
        gates = dict(re.findall(r"(\w+)=(true|false)", ",".join(_GATES.findall(line)).lower()))
        for gate in GATES:
            if value := gates.get(gate.name.lower()):
                found[gate_flag(component, gate)] = value
        if (servers := _ETCD_SERVERS.search(line)) and not _LOOPBACK.search(servers[1]):
            found[REMOTE_ETCD] = "true"
    return found
