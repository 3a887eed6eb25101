"""What identical pods have in common, stored once so that it is evaluated once.

Upstream: k8s.io/component-helpers/resource/helpers.go,
k8s.io/component-helpers/scheduling/corev1/helpers.go,
k8s.io/component-helpers/scheduling/corev1/nodeaffinity/nodeaffinity.go,
k8s.io/component-helpers/storage/ephemeral/ephemeral.go, pkg/apis/core/v1/helper/qos/qos.go,
pkg/scheduler/util/utils.go, pkg/scheduler/framework/types.go,
pkg/kubelet/kuberuntime/security_context_others.go.
"""

from collections.abc import Callable
from typing import Final

from twin.derived import cached
from twin.model.node import NO_EXECUTE, PREFER_NO_SCHEDULE, Node, Taint
from twin.model.podspec import Container, ContainerPort, PodSpec
from twin.model.quantity import CPU, MEMORY, amounts
from twin.model.references import Required, required_by_part

# What a container without a request counts for when nodes are scored.
# Upstream constant: DefaultMilliCPURequest, DefaultMemoryRequest.
_SCORING_DEFAULTS: Final = {CPU: 100, MEMORY: 200 * 2**20}


class Template:
    """An admitted pod's namespace, labels and spec, less its node and its gates.

    Pods in which these are equal share one object, which is hashed by identity and never changed.
    """

    # These are read for every event, and are quicker to reach outside the dictionary.
    __slots__ = ("__dict__", "labels", "namespace", "priority", "spec")

    def __init__(self, namespace: str, labels: dict[str, str], spec: PodSpec) -> None:
        self.namespace = namespace
        self.labels = labels
        self.spec = spec
        self.priority = spec.priority or 0

    @cached
    def requests(self) -> dict[str, int]:
        """Millicores of CPU, and whole units of the other resources. Upstream: PodRequests."""
        return self._total(lambda container: amounts(container.resources.requests))

    @cached
    def scoring_requests(self) -> dict[str, int]:
        """As `requests`, with defaults for CPU and memory. Upstream: PodInfo.CalculateResource."""
        for container in self.spec.all_containers:
            if not container.resources.requests.keys() >= _SCORING_DEFAULTS.keys():
                return self._total(lambda c: _SCORING_DEFAULTS | amounts(c.resources.requests))
        return self.requests

    @cached
    def limits(self) -> dict[str, int]:
        """Upstream: PodLimits."""
        return self._total(lambda container: amounts(container.resources.limits), "limits")

    @cached
    def best_effort(self) -> bool:
        """A RuntimeClass's overhead does not count. Upstream: ComputePodQOS."""
        spec = self.spec
        each = [spec.resources, *(c.resources for c in spec.all_containers)]
        sides = (amounts(side) for r in each if r for side in (r.requests, r.limits))
        return not any(side.get(CPU) or side.get(MEMORY) for side in sides)

    @cached
    def required(self) -> dict[str, tuple[Required, ...]]:
        """The ConfigMaps and Secrets that its volumes and each of its containers need."""
        return required_by_part(self.spec)

    @cached
    def forbidden_root(self) -> tuple[str, ...]:
        """The containers that run as root, though `runAsNonRoot` forbids it."""
        spec = self.spec
        return tuple(c.name for c in spec.all_containers if _runs_as_forbidden_root(spec, c))

    @cached
    def has_gated_fields(self) -> bool:
        """Whether it has pod-level resources, or restart rules of a container's own."""
        spec = self.spec
        return bool(spec.resources) or any(
            c.restart_policy_rules or c.restart_policy not in usual
            for group, usual in ((spec.containers, ("",)), (spec.init_containers, ("", "Always")))
            for c in group
        )

    @cached
    def host_ports(self) -> tuple[tuple[str, int, str], ...]:
        """The protocol, port and address of each host port. Upstream: GetHostPorts."""
        ports = [port for each in self.long_running for port in each.ports if port.host_port]
        return tuple(map(_address, ports))

    @cached
    def long_running(self) -> tuple[Container, ...]:
        """Sidecars, then regular containers."""
        if not self.spec.init_containers:
            return self.spec.containers
        sidecars = (c for c in self.spec.init_containers if c.restart_policy == "Always")
        return (*sidecars, *self.spec.containers)

    def claims(self, pod_name: str) -> list[str]:
        """Return the keys of the claims that the pod mounts. Upstream: VolumeClaimName."""
        keys = []
        for volume in self.spec.volumes:
            if volume.persistent_volume_claim:
                keys.append(f"{self.namespace}/{volume.persistent_volume_claim.claim_name}")
            elif volume.ephemeral:
                keys.append(f"{self.namespace}/{pod_name}-{volume.name}")
        return keys

    def tolerates(self, taint: Taint) -> bool:
        """Upstream: TolerationsTolerateTaint."""
        return any(toleration.tolerates(taint) for toleration in self.spec.tolerations)

    def tolerates_node(self, node: Node, *, running: bool = False) -> bool:
        """Whether the node's taints let the pod in, or, if it is `running` there, let it stay."""
        # Upstream: FindMatchingUntoleratedTaint.
        return all(
            self.tolerates(taint)
            for taint in node.spec.taints
            if taint.effect == NO_EXECUTE or not (running or taint.effect == PREFER_NO_SCHEDULE)
        )

    def selects(self, node: Node) -> bool:
        """Check `nodeSelector` and required affinity. Upstream: RequiredNodeAffinity.Match."""
        required = self.spec.affinity.node_affinity.required
        return self.spec.node_selector.items() <= node.labels.items() and (
            required is None or required.matches(node.name, node.labels)
        )

    def _total(
        self, of: Callable[[Container], dict[str, int]], pod_level: str = "requests"
    ) -> dict[str, int]:
        spec = self.spec
        running: dict[str, int] = {}
        peak: dict[str, int] = {}
        for container in spec.init_containers:
            # An init container runs beside the sidecars declared before it.
            together = _sum(running, of(container))
            if container.restart_policy == "Always":
                running = together
            peak = _max(peak, together)
        for container in spec.containers:
            running = _sum(running, of(container))
        total = _max(running, peak) if peak else running
        if spec.resources:
            total = total | amounts(getattr(spec.resources, pod_level))
        if not spec.overhead:
            return total
        # A resource without a limit stays without one.
        added = amounts(spec.overhead).items()
        return _sum(total, {k: v for k, v in added if pod_level == "requests" or total.get(k)})


def _runs_as_forbidden_root(spec: PodSpec, container: Container) -> bool:
    """The container's own context wins over the pod's. Upstream: verifyRunAsNonRoot."""
    own = container.excerpt.security_context
    pods = spec.excerpt.security_context if spec.excerpt else own
    user = pods.run_as_user if own.run_as_user is None else own.run_as_user
    rule = pods.run_as_non_root if own.run_as_non_root is None else own.run_as_non_root
    return user == 0 and bool(rule)


def _address(port: ContainerPort) -> tuple[str, int, str]:
    return port.protocol, port.host_port, port.host_ip or "0.0.0.0"


def _sum(a: dict[str, int], b: dict[str, int]) -> dict[str, int]:
    return a | {name: a.get(name, 0) + value for name, value in b.items()} if a else b


def _max(a: dict[str, int], b: dict[str, int]) -> dict[str, int]:
    return a | {name: max(a.get(name, 0), value) for name, value in b.items()}
