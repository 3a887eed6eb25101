"""Finds where etcd and the other programs of the control plane run, in any distribution."""

import re
from typing import Final, NamedTuple

from twin.model.pod import Pod
from twin.refs import kind_of
from twin.start.base import Base

ETCD: Final = "etcd"
API_SERVER: Final = "kube-apiserver"
CONTROLLER_MANAGER: Final = "kube-controller-manager"
SCHEDULER: Final = "kube-scheduler"

# A program's name, with what distributions put around it in labels, containers and images.
_NAME: Final = re.compile(
    rf"(?:openshift-|hardened-)?({ETCD}|{API_SERVER}|{CONTROLLER_MANAGER}|{SCHEDULER})"
    r"(?:-(?:manager|server|member|container|main|slim|amd64|arm64))*"
)
_NAME_LABELS: Final = ("component", "k8s-app", "app", "app.kubernetes.io/name")
# kOps runs further etcd clusters for Events and for Cilium. The API server works without them.
_OTHER_ETCD: Final = re.compile(r"etcd(?:-manager|-server)?-(?:events|cilium)")
# k3s and RKE run the programs outside pods, and label their nodes.
_ETCD_ROLE: Final = "node-role.kubernetes.io/etcd"
_RKE_ROLE: Final = "node-role.kubernetes.io/controlplane"


class Member(NamedTuple):
    """One copy of a program. Without a pod, it is taken to run whenever its node does."""

    node: str
    pod: str = ""
    container: str = ""


class Layout(NamedTuple):
    members: dict[str, list[Member]]
    # The programs whose nodes nothing in the snapshot shows.
    guessed: frozenset[str]
    # The programs that a Deployment or a DaemonSet runs, so that their pods come and go.
    self_hosted: frozenset[str]


def member_of(pod: Pod) -> tuple[str, Member] | None:
    """Return the program that a static pod, or one of kube-system, runs."""
    names = [pod.labels.get(label, "") for label in _NAME_LABELS]
    names.append(pod.name.removesuffix(f"-{pod.node}"))
    containers = pod.template.spec.containers
    if not (containers and pod.node) or any(map(_OTHER_ETCD.fullmatch, names)):
        return None
    clues = [(container.name, container) for container in containers]
    if pod.mirror:
        # Other pods use these images too, as clients or for a control plane that is not ours.
        clues += [(re.split("[:@]", c.image.rpartition("/")[2])[0], c) for c in containers]
    for name, container in (*clues, *((name, containers[0]) for name in names)):
        if match := _NAME.fullmatch(name):
            return match[1], Member(pod.node, pod.key, container.name)
    return None


def find_layout(base: Base) -> Layout:
    """Find each program by its pods, else by the nodes' roles, else beside the API server."""
    store = base.store
    owners = [owner for owner in store.pods.by_owner.keys() if kind_of(owner) == "Node"]
    members = _members([pod for owner in owners for pod in store.pods.owned_by(owner)], base)
    system = [template for template in store.templates if template.namespace == "kube-system"]
    hosted = _members([pod for each in system for pod in store.pods.made_from(each)], base)
    # An etcd or a scheduler that is no static pod belongs to an add-on.
    self_hosted = (hosted.keys() & {API_SERVER, CONTROLLER_MANAGER}) - members.keys()
    members |= {program: hosted[program] for program in sorted(self_hosted)}
    if labelled := [Member(node.name) for node in store.nodes if _ETCD_ROLE in node.labels]:
        members.setdefault(ETCD, labelled)
    hosts = (
        [member.node for member in members.get(API_SERVER, ())]
        or [node.name for node in store.nodes if node.is_control_plane or _RKE_ROLE in node.labels]
        or [member.node for each in members.values() for member in each]
    )
    guessed = {ETCD, API_SERVER, CONTROLLER_MANAGER, SCHEDULER} - members.keys()
    members |= {
        program: [Member(name) for name in sorted(set(hosts))] for program in sorted(guessed)
    }
    return Layout(members if hosts else {}, frozenset(guessed), frozenset(self_hosted))


def needed(program: str, copies: int) -> int:
    """Return how many copies must be up: a majority of etcd's, and one of any other program."""
    return copies // 2 + 1 if program == ETCD else 1


def _members(pods: list[Pod], base: Base) -> dict[str, list[Member]]:
    found: dict[str, list[Member]] = {}
    for pod in sorted(pods, key=lambda pod: pod.node):
        if not pod.terminal and pod.node in base.store.nodes and (match := member_of(pod)):
            found.setdefault(match[0], []).append(match[1])
    for program, members in found.items():
        if sum(base.store.pods[m.pod].serving for m in members) < needed(program, len(members)):
            # The cluster answered when the snapshot was taken, so these statuses are stale.
            found[program] = [Member(member.node) for member in members]
    return found
