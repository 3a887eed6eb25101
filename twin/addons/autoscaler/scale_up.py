"""Each scan, Cluster Autoscaler grows the one group that best helps the pods that wait.

Upstream: k8s.io/autoscaler/cluster-autoscaler/core/static_autoscaler.go,
k8s.io/autoscaler/cluster-autoscaler/core/scaleup/orchestrator/orchestrator.go,
k8s.io/autoscaler/cluster-autoscaler/estimator/binpacking_estimator.go,
k8s.io/autoscaler/cluster-autoscaler/expander/waste/waste.go.
"""

from typing import Final, NamedTuple

from twin.addons.autoscaler.groups import Group, listed_sizes, shows_autoscaler
from twin.addons.autoscaler.options import NAME
from twin.addons.autoscaler.state import ClusterState
from twin.addons.cloud import Launch
from twin.addons.demand import Refusal, biggest_first, likeness, requested
from twin.controllers.workqueue import WorkQueue
from twin.engine.limits import check_added_nodes
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.quantity import CPU, MEMORY, amounts
from twin.run import Doubt
from twin.scheduler.trial import Trial
from twin.words import listed

# Upstream constant: the default of --max-nodes-per-scaleup.
_MOST_AT_ONCE: Final = 1000
_DECLARE: Final = "declare `nodeGroups` in the profile (`[]` if nothing can grow)"
_COLLECT: Final = f"add the ConfigMap {NAME}-status with --snapshot, or {_DECLARE}"


class _Option(NamedTuple):
    group: Group
    like: Node
    nodes: int
    pods: list[Pod]

    @property
    def waste(self) -> float:
        """The shares of CPU and of memory that the new nodes would leave unused."""
        has = amounts(self.like.allocatable)
        used = (requested(self.pods, each) / (has.get(each) or 1) for each in (CPU, MEMORY))
        return 2 - sum(used) / self.nodes


class ScaleUp:
    """It also grows a declared group of Karpenter's nodes whose NodePool the snapshot lacks."""

    def __init__(self, state: ClusterState, autoscaler: str) -> None:
        self._state, self._world, self._autoscaler = state, state.world, autoscaler
        self._groups = [g for g in state.groups if g.autoscaler == autoscaler and g.max != 0]
        self._leader = state.world.leader(autoscaler)
        self._queue = WorkQueue(state.world, "node-groups", self.reconcile, self._leader)
        # By group and zone: until when it is backed off, and for how long that was.
        self._backoffs: dict[tuple[Group, str], tuple[int, int]] = {}
        if self._groups:
            state.world.store.pods.watch(self._pod_changed)
            state.world.store.nodes.watch(self._node_changed)
            state.cloud.on_launch_end.append(self._launch_ended)
            state.cloud.faults.on_zone_back.append(self._scan_soon)
            if state.world.store.pods.by_node[""] or any(map(self._least, self._groups)):
                self._scan_soon()

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and new.unschedulable and (old is None or old.unschedulable != new.unschedulable):
            self._scan_soon()

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if not (old and new) or old.ready != new.ready:
            self._scan_soon()

    def _launch_ended(self, launch: Launch, started: bool) -> None:
        if not started and (group := self._state.group_of(launch.node)):
            self._back_off(group, launch.node.zone)
        self._scan_soon()

    def _scan_soon(self) -> None:
        self._queue.add_at("", self._state.next_scan_ms())

    def reconcile(self, _key: str) -> None:
        """Upstream: RunOnce, ScaleUpToNodeGroupMinSize, ScaleUp."""
        state = self._state
        if self._why_halted():
            return
        for group in self._groups:
            lacking = self._least(group) - len(state.members(group))
            check_added_nodes(lacking, f"the minimum of node group {group.name}")
            for _ in range(lacking):
                state.launch(group, state.least_crowded(group)[0], "its group was too small")
        with state.scheduler.trial() as trial:
            pods = self._unhelped(trial)
            usable = (each for each in self._candidates() if self._is_worth_trying(*each))
            options = [self._estimate(trial, group, like, pods) for group, like in usable if pods]
        if options := [option for option in options if option.nodes]:
            self._grow(self._expand(options))
            self._scan_soon()
        elif pods:
            for (_group, zone), (until_ms, _) in self._backoffs.items():
                if until_ms > self._world.clock.now_ms and not state.cloud.is_down(zone):
                    self._queue.add_at("", until_ms)

    def _least(self, group: Group) -> int:
        return group.min if group.declared or self._state.options.enforce_node_group_min_size else 0

    def _why_halted(self) -> str:
        own = self._autoscaler == NAME
        return self._state.why_unhealthy(self._world.store.nodes) if own else ""

    def _unhelped(self, trial: Trial) -> list[Pod]:
        """Return the waiting pods that fit no node that is there, or on its way."""
        demand, options, left = self._state.demand, self._state.options, []
        hosts, full = demand.hosts(trial), set()
        for pod in biggest_first(demand.waiting(trial)):
            due_ms = pod.created_ms + options.new_pod_scale_up_delay_ms
            if pod.template.priority < options.expendable_pods_priority_cutoff:
                continue
            if due_ms > self._world.clock.now_ms:
                self._queue.add_at("", due_ms)
            elif likeness(pod) in full or not hosts.place(pod, trial.feasible(pod)):
                full.add(likeness(pod))
                left.append(pod)
        return left

    def _candidates(self) -> list[tuple[Group, Node]]:
        return [(g, like) for g in self._groups for like in self._state.least_crowded(g)]

    def _is_worth_trying(self, group: Group, like: Node) -> bool:
        """One group across zones would start its machine in another zone than one that is down."""
        elsewhere = group.samples[1:] and self._state.cloud.is_down(like.zone)
        return not (self._why_not(group, like) or (elsewhere and not group.declared))

    def _why_not(self, group: Group, like: Node) -> str:
        """Say what keeps the group from growing now. Upstream: IsNodeGroupReadyToScaleUp."""
        state = self._state
        if self._room(group) <= 0:
            return f"node group {group.name} is at its maximum size"
        # A declared group stands for one in each zone.
        members = [n for n in state.members(group) if not group.declared or n.zone == like.zone]
        if self._autoscaler == NAME and (unhealthy := state.why_unhealthy(members)):
            return f"in node group {group.name}, {unhealthy}"
        if self._backoffs.get((group, like.zone), (0, 0))[0] > self._world.clock.now_ms:
            return f"node group {group.name} is backed off"
        return ""

    def _room(self, group: Group) -> int:
        state, total = self._state, self._state.options.max_nodes_total
        coming = sum(not launch.registered for launch in state.cloud.upcoming.values())
        in_cluster = total - len(self._world.store.nodes) - coming if total else _MOST_AT_ONCE
        in_group = _MOST_AT_ONCE if group.max is None else group.max - len(state.members(group))
        return min(in_cluster, in_group)

    def _estimate(
        self, trial: Trial, group: Group, like: Node, pods: list[Pod], most: int | None = None
    ) -> _Option:
        """Pack the pods onto as few copies of the node as they need. Upstream: Estimate."""
        state, most = self._state, self._room(group) if most is None else most
        blank = state.cloud.nodes.blank_like(like, like.name)
        room, helped, unfit = state.demand.room_on(blank), [], set()
        with trial.undone():
            # The last row is a spare, which counts only once a pod takes it.
            rows = [trial.add(blank, room)]
            for pod in pods:
                declined = not group.declared and state.demand.was_declined(pod)
                if declined or likeness(pod) in unfit or state.demand.is_hopeless(pod):
                    continue
                feasible = trial.feasible(pod)
                if (row := next((row for row in rows[:most] if feasible[row]), None)) is None:
                    unfit.add(likeness(pod))
                    continue
                trial.place(pod, row)
                helped.append(pod)
                if row == rows[-1]:
                    rows.append(trial.add(blank, room))
        return _Option(group, like, len(rows) - 1, helped)

    def _expand(self, options: list[_Option]) -> _Option:
        """Of equal options, the first wins: that of the live zone with the fewest nodes."""
        state, now_ms = self._state, self._world.clock.now_ms
        match state.options.expander.partition(",")[0]:
            case "random":
                return options[state.draws.below(len(options), "expander", now_ms)]
            case "most-pods":
                return max(options, key=lambda option: len(option.pods))
            case "least-nodes":
                return min(options, key=lambda option: option.nodes)
            case other if other != "least-waste":
                self._world.history.assume("These expanders choose as least-waste does", other)
        return min(options, key=lambda option: round(option.waste, 6))

    def _grow(self, option: _Option) -> None:
        state, group = self._state, option.group
        pods = listed((pod.name for pod in option.pods), 2)
        for _ in range(option.nodes):
            # One group across zones gets its machine where the cloud sees fit.
            like = option.like if group.declared else state.least_crowded(group)[0]
            if not state.launch(group, like, f"its node group grew for {pods}"):
                self._back_off(group, option.like.zone)
                return
        state.last_scale_up_ms = self._world.clock.now_ms
        state.demand.note_launch(option.pods)
        if group.max is None:
            summary = f"node group {group.name} grows for {pods}, and the snapshot does not show "
            summary += "whether an autoscaler may grow it so far"
            self._world.history.doubt(Doubt("autoscaler", None, summary, _COLLECT))

    def _back_off(self, group: Group, zone: str) -> None:
        """Each failure doubles the wait. It is tried again in vain while its zone is down."""
        options, clock = self._state.options, self._world.clock
        wait_ms = 2 * self._backoffs.get((group, zone), (0, 0))[1]
        wait_ms = wait_ms or options.initial_node_group_backoff_duration_ms
        wait_ms = min(wait_ms, options.max_node_group_backoff_duration_ms)
        self._backoffs[group, zone] = clock.now_ms + wait_ms, wait_ms
        clock.retry(wait_ms, lambda: False, self._scan_soon)

    def refusals(self) -> dict[str, Refusal]:
        """Return why each pod that is Pending now gets no node from these groups."""
        found: dict[object, Refusal | None] = {}
        if not (self._groups or self._unseen_groups()):
            return {}
        with self._state.scheduler.trial() as trial:
            pods = self._unhelped(trial)
            for pod in pods:
                if likeness(pod) not in found:
                    found[likeness(pod)] = self._refusal(trial, pod)
        return {pod.key: refusal for pod in pods if (refusal := found[likeness(pod)])}

    def _refusal(self, trial: Trial, pod: Pod) -> Refusal | None:
        state, who = self._state, "Cluster Autoscaler" if self._autoscaler == NAME else "Karpenter"
        suiting = [c for c in self._candidates() if self._estimate(trial, *c, [pod], 1).nodes]
        live = [(group, like) for group, like in suiting if not state.cloud.is_down(like.zone)]
        unseen = self._unseen_groups()
        if state.demand.is_hopeless(pod):
            return Refusal(f"the nodes that {who} adds for it do not take it", remedy=_DECLARE)
        if (live or unseen) and not self._leader.acts:
            return Refusal(f"{who} is down", withheld=True)
        if (live or unseen) and (halted := self._why_halted()):
            return Refusal(f"{who} has halted, as {halted}", withheld=True)
        if unseen:
            return Refusal(f"{who} may add a node, {unseen}", remedy=_DECLARE)
        if live:
            why = self._why_not(*live[0])
            return Refusal(why, withheld=True) if why else None
        if suiting:
            return Refusal(f"its node group gets no machine in {suiting[0][1].zone}, which is down")
        return Refusal("no node group has nodes that suit it")

    def _unseen_groups(self) -> str:
        """Say so if the autoscaler may have a group of which the twin has no node to copy."""
        base, config = self._world.base, self._world.config
        if self._autoscaler != NAME or config.node_groups is not None:
            return ""
        known = {name for group in self._state.groups for name in group.listed_as}
        sizes = listed_sizes(base)
        if others := [name for name, (_, most) in sizes.items() if most and name not in known]:
            return f"but the snapshot has no node of {listed(others)} to copy"
        listed_all = f"{NAME}/status" in base.snapshot.flags
        if not listed_all and not sizes and shows_autoscaler(base, config.addons):
            return "but the snapshot does not list its node groups"
        return ""
