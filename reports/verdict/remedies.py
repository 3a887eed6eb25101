"""What to do about each category of cause."""

from typing import Final

from twin.refs import kind_of
from twin.reports.timeline.reader import TimelineReader
from twin.reports.verdict.judgement import Category
from twin.reports.verdict.why_not_ready import why_not_ready

REMEDIES: Final[dict[Category, str]] = {
    "single-replica": "run 2 or more replicas on different nodes, under a PodDisruptionBudget "
    "with maxUnavailable: 1",
    "co-located": "spread the replicas with topologySpreadConstraints on kubernetes.io/hostname "
    "and topology.kubernetes.io/zone",
    "no-budget": "add a PodDisruptionBudget with maxUnavailable: 1, so that pods leave one by one",
    "slow-detection": "retry in the client or health-check in a proxy, since Kubernetes routes to "
    "a dead node until it is marked; more replicas on more nodes shrink each one's share",
    "stuck-terminating": "once the machine is surely off, taint it "
    "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute, or delete the Node",
    "pinned-to-dead-node": "remove the blanket NoExecute toleration, or give it tolerationSeconds",
    "eviction-paused": "Kubernetes stops evicting when most of a zone is down: keep enough "
    "replicas in other zones, or delete the dead Nodes",
    "no-capacity": "keep a node's worth of room free, lower the requests, or declare the "
    "autoscaler under nodeGroups in the profile",
    "no-scale-up": "let the autoscaler add the node: raise the pool's limit, keep a replica of the "
    "autoscaler out of each fault's reach, and spread nodes over three zones; or keep room free",
    "do-not-disrupt": "remove the annotation, give it a duration, or set terminationGracePeriod in "
    "the NodePool",
    "addon-down": "run the add-on with two or more replicas in different zones, and keep it out of "
    "the rules of webhooks that need it",
    "addon-stopped": "the step stops every pod of the add-on, so more of them cannot help: let "
    "what needs it ride out such an outage, or shorten the step to the time that a repair takes",
    "volume-zone": "keep a second schedulable node with room in the volume's zone, or use "
    "storage that spans zones",
    "volume-attach": "taint a dead node node.kubernetes.io/out-of-service=nodeshutdown:NoExecute "
    "to detach its volumes at once; roll out a Deployment with a ReadWriteOnce disk by Recreate",
    "anti-affinity": "add a node beyond the replica count, or make the anti-affinity preferred; "
    "for rollouts, set maxSurge: 0 and maxUnavailable: 1",
    "topology-spread": "set nodeTaintsPolicy: Honor on the spread constraint, or "
    "whenUnsatisfiable: ScheduleAnyway",
    "node-affinity": "add another node that matches, or widen the nodeSelector or node affinity",
    "no-node": "add a node that the pod tolerates, or bring one back first",
    "gated": "release the gate with a releaseGate step, or declare its controller under gateRules",
    "budget-blocks": "leave the budget room: add a replica, or set maxUnavailable: 1; for pods "
    "that are not Ready, set unhealthyPodEvictionPolicy: AlwaysAllow",
    "budgets-overlap": "delete a budget or narrow its selector, so that each pod is under one",
    "tolerates-cordon": "tolerate only the taints that it must, and not "
    "node.kubernetes.io/unschedulable; and leave nodeName out of its template",
    "bare-pod": "run it under a Deployment, StatefulSet or Job, which would replace it",
    "create-refused": "mend what refuses the pod: meet the policy, create what it names, raise the "
    "quota, or keep the webhook's own pods replicated and outside its rules",
    "image-pull": "check the image's name, tag and pull secret",
    "missing-config": "create the ConfigMap or Secret with that key, correct the reference, or "
    "mark it optional: true",
    "node-pressure": "free disk space or process IDs on the node, or let the pod run elsewhere: "
    "no toleration gets it past the kubelet",
    "crash-loop": "mend the container or its probes, or roll back: the kubelet restarts it in "
    "place, and nothing reschedules it",
    "out-of-memory": "set memory requests and limits above the real use, so that the scheduler "
    "leaves room for it",
    "not-ready": "check the readiness probe and what the container needs in order to start",
    "unanswered": "add a readinessProbe that passes only while the pod answers, so that requests "
    "and rollouts wait for it; if it has one, check what lies between the client and the pod",
    "preempted": "add capacity, or raise its priorityClassName",
    "rollout": "roll with maxUnavailable: 0 and a readiness probe, not by Recreate",
    "control-plane": "run three control-plane nodes in different zones, and disrupt one at a time",
    "data-loss": "keep what must survive on a PersistentVolumeClaim; if it is scratch space, add "
    "{finding: emptydir-lost} under ignore",
    "misplaced": "restart the workload or add a deschedule step: affinity is checked only when a "
    "pod is scheduled",
    "job-failed": "raise backoffLimit, or add a podFailurePolicy that ignores DisruptionTarget",
    "step": "mend the step, or expect it with fails: true",
    "traffic": "add replicas, a readiness probe, and a preStop sleep that outlasts the "
    "endpoint's removal",
    "overload": "keep enough replicas that those left can carry the load, or add an autoscaler",
    "no-endpoints": "match the Service's selector to the pods' labels, and keep a replica running",
    "wrong-port": "set the Service's targetPort to a name or a number under the container's ports",
    "load-balancer": "give each container, or all but native sidecars, a preStop sleep that "
    "outlasts the load balancer's checks and its deregistration; or check more often",
    "traffic-policy": "roll out with maxSurge, so that each node keeps a pod; or replace the Local "
    "policy with trafficDistribution: PreferSameNode, which falls back to other nodes",
    "mesh-down": "run two or more replicas of the proxies' control plane, on different nodes",
    "quorum": "run an odd number of voters, spread so that no node or zone holds half of them, "
    "under a PodDisruptionBudget with maxUnavailable: 1",
    "failover": "keep a Ready replica on another node, and the operator up; let clients retry for "
    "as long as a failover takes",
    "deadline": "raise activeDeadlineSeconds to leave time for a retry, or checkpoint the work",
    "unsettled": "lengthen duration, or remove it to run until the cluster settles",
}
# More replicas would not help an add-on that is down for one of these reasons.
_BROKEN: Final[frozenset[Category]] = frozenset(
    {"image-pull", "missing-config", "crash-loop", "out-of-memory", "create-refused"}
)


def control_plane_remedy(zones: tuple[str, ...]) -> str:
    """`zones` has the zone of each node of the control plane."""
    if len(zones) < 3:
        return REMEDIES["control-plane"]
    if 2 * max(map(zones.count, zones)) >= len(zones) and all(zones):
        return "spread the control plane's nodes over three zones, and disrupt one at a time"
    return "disrupt one of the control plane's nodes at a time, and replace a dead one soon"


def addon_remedy(name: str, workloads: list[str], timeline: TimelineReader) -> str:
    """Fit the remedy to why the add-on was down. It is empty if the add-on only lost its pods."""
    tracks = [timeline.tracks[ref] for ref in workloads if ref in timeline.tracks]
    if any(track.all("addonStopped") for track in tracks):
        return REMEDIES["addon-stopped"]
    for track in tracks:
        if (own := why_not_ready(track, timeline.nodes)) and own.category in _BROKEN:
            return f"get the pods of the add-on {name} to run: {REMEDIES[own.category]}"
    if {kind_of(ref) for ref in workloads} == {"DaemonSet"}:
        return (
            f"keep a pod of the add-on {name} on each node: its DaemonSet must select the node, "
            "and needs a toleration for each taint; if it just starts slowly, uncordon later"
        )
    return ""
