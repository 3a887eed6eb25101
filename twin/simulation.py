"""One run of the twin: connects all components to one world, and runs it until it ends."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Final

from twin.addons.argo.controller import RolloutController
from twin.addons.capacity import Capacity
from twin.addons.operators import OperatorController
from twin.addons.primaries import Primaries
from twin.addons.scheduling_gates import SchedulingGateController
from twin.application.run_graph import graph_of_run
from twin.application.traffic import TrafficModel
from twin.controllers.cronjob import CronJobController
from twin.controllers.daemonset import DaemonSetController
from twin.controllers.deployment import DeploymentController
from twin.controllers.garbagecollector import GarbageCollector, record_desired_counts
from twin.controllers.horizontalpodautoscaler import HorizontalController
from twin.controllers.job import JobController
from twin.controllers.nodelifecycle import NodeLifecycleController
from twin.controllers.persistentvolume import PersistentVolumeController
from twin.controllers.podgc import PodGarbageCollector
from twin.controllers.replicaset import ReplicaSetController
from twin.controllers.statefulset import StatefulSetController
from twin.controllers.tainteviction import TaintEvictionController
from twin.ending.assumptions import general_assumptions
from twin.ending.blind_spots.objects import name_touched
from twin.ending.blind_spots.operators import Majorities, doubt_budgets
from twin.ending.blind_spots.webhooks import PodWebhooks
from twin.ending.broken_services import BrokenServices
from twin.ending.headroom import headroom
from twin.ending.missing_inputs import doubt_missing_inputs
from twin.ending.next_pods import NextPods
from twin.ending.webhook_outages import WebhookOutages
from twin.engine.config import HORIZON_MS, Config
from twin.engine.store import Writes
from twin.kubelet.kubelets import Kubelets
from twin.model.pod import BY_EVICTION, FAILED, Pod
from twin.operations.control_plane_outage import ControlPlane
from twin.operations.node_faults import NodeFaults
from twin.operations.nodes import NodeOperations
from twin.run import Ending, Run
from twin.scheduler.config import SchedulerConfig
from twin.scheduler.scheduler import Scheduler
from twin.start.base import Base
from twin.words import listed
from twin.world import World

# Our own: a run is cut short after this many simulated events, and some more for each pod.
MAX_EVENTS: Final = 2_000_000
MAX_EVENTS_PER_POD: Final = 100
# Our own: a run with a fixed duration is simulated for at most this many events past its end.
_LOOKAHEAD_EVENTS: Final = 100_000
# Our own: a workload is in an eviction loop after losing this many new pods, and more per replica.
_LOOP_LOSSES: Final = 50
_LOOP_LOSSES_PER_REPLICA: Final = 5


class Simulation:
    def __init__(
        self, base: Base, config: Config, seed: int, scheduler: SchedulerConfig | None = None
    ) -> None:
        self.world = world = World(base, config, seed)
        world.api.admission.webhooks.enforced = not config.installing
        self.scheduler = Scheduler(world, scheduler)
        world.on_resume.append(self.scheduler.resume)
        self.kubelets = kubelets = Kubelets(world)
        self.faults = NodeFaults(kubelets, NodeLifecycleController(world))
        self.nodes = NodeOperations(kubelets, self.faults)
        self._traffic = TrafficModel(world, kubelets.behaviors, self.faults.unreachable)
        self.faults.on_change.append(self._traffic.nodes_changed)
        Primaries(world, self._traffic)
        self.capacity = Capacity(world, self.scheduler, self.nodes, self.faults)
        self._broken_services = BrokenServices(world)
        self._next_pods = NextPods(world, kubelets.configuration.first_missing)
        WebhookOutages(world)
        if not config.installing:
            Majorities(world)
            PodWebhooks(world)
        ControlPlane(world, kubelets, self.faults)
        HorizontalController(world, self._traffic, kubelets.behaviors)
        record_desired_counts(world)
        for controller in (
            TaintEvictionController,
            PodGarbageCollector,
            GarbageCollector,
            PersistentVolumeController,
            DeploymentController,
            RolloutController,
            ReplicaSetController,
            StatefulSetController,
            DaemonSetController,
            partial(JobController, behaviors=kubelets.behaviors),
            CronJobController,
            OperatorController,
        ):
            controller(world)
        self._gates = SchedulingGateController(world)
        # A description of each step that is still running, by its number.
        self.open_steps: dict[int, str] = {}
        self._losses: Counter[str] = Counter()
        self._in_eviction_loop = ""
        self._pinned: set[str] = set()
        self._new_workloads: dict[str, list[dict[str, str]]] = {}
        world.store.pods.watch(self._pod_changed, writes=Writes.ALL_BUT_STATUS)
        kubelets.take_over()

    def run(self, duration_ms: int | None = None) -> Run:
        """Run for the duration, or else until the cluster has settled."""
        world, clock, history = self.world, self.world.clock, self.world.history
        limit = MAX_EVENTS + MAX_EVENTS_PER_POD * len(world.store.pods)
        settled = clock.run(duration_ms or HORIZON_MS, settle=not duration_ms, max_fired=limit)
        ended_because: Ending
        if clock.fired >= limit:
            ended_because = "eventLimit"
        elif duration_ms and not clock.halted:
            ended_because = "duration"
        else:
            ended_because = "settled" if settled and not self.open_steps else "horizon"
        self.capacity.explain()
        self._broken_services.report()
        self._next_pods.report()
        self._gates.doubt_injected()
        doubt_missing_inputs(world)
        if not world.config.installing:
            doubt_budgets(world)
            name_touched(world)
        requests = self._traffic.outcome(clock.now_ms, settled=ended_because == "settled")
        run = Run(
            "twin",
            world.seed,
            world.base.initial,
            history.timeline,
            clock.now_ms,
            ended_because,
            queues=list(self.scheduler.queue_rows),
            headroom=headroom(world),
            new_workloads=dict(self._new_workloads),
            assumptions=(*general_assumptions(world), *history.assumptions()),
            doubts=tuple(history.doubts.values()),
            simulated_events=clock.fired,
            graph=graph_of_run(world),
            **requests._asdict(),
        )
        unsettled = list(self.open_steps.values())
        workloads: list[str] = []
        if self._in_eviction_loop:
            workloads = [self._in_eviction_loop]
            unsettled.append(f"{self._in_eviction_loop} keeps losing the pods that it creates")
        elif ended_because == "duration":
            workloads = self._simulate_past_end(unsettled)
        elif ended_because != "settled" and not unsettled:
            workloads = list(dict.fromkeys(e.workload for e in run.timeline[-100:] if e.owner))
            unsettled.append(f"the cluster kept changing: {listed(workloads)}")
        return replace(run, unsettled=tuple(unsettled), unsettled_workloads=frozenset(workloads))

    def _simulate_past_end(self, unsettled: list[str]) -> list[str]:
        """Simulate on without recording, to find the workloads that had not settled."""
        clock, history = self.world.clock, self.world.history
        past, history.timeline = history.timeline, []
        settled = clock.run(HORIZON_MS, settle=True, max_fired=clock.fired + _LOOKAHEAD_EVENTS)
        if settled and not history.timeline:
            return []
        # Crash loops and CronJobs never end, so their events do not make a workload unsettled.
        looping = {(e.namespace, e.name) for e in past if e.event == "crashLooping"}
        ahead = [
            event
            for event in history.timeline
            if event.owner
            and event.owner_kind != "CronJob"
            and ((event.namespace, event.name) not in looping or event.event == "terminating")
            and event.event != "unschedulable"
        ]
        workloads = list(dict.fromkeys(event.workload for event in ahead))
        if workloads:
            first = ahead[0]
            unsettled.append(
                f"{listed(workloads)} had not settled: next, {first.name} would have been "
                f"{first.event} at {first.time_ms // 1000} s"
            )
        elif not settled:
            unsettled.append("the cluster kept changing")
        return workloads

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        """Note the workloads that the run adds, and halt it if one is in an eviction loop."""
        if new is None or new.snapshot_pod:
            return
        if old is None:
            if new.node:
                self._pinned.add(new.workload)
            if new.workload not in self.world.base.initial.workloads:
                self._new_workloads.setdefault(new.workload, [new.labels])
            return
        if new.deleted_ms == old.deleted_ms and new.phase != FAILED:
            return
        # An eviction moves a pod, unless its template names the node.
        harmless = ("",) if new.workload in self._pinned else ("", BY_EVICTION)
        lost = new.disruption not in harmless or (new.phase == FAILED and new.reason)
        if lost and old.active and new.owner_kind != "Job":
            self._losses[new.workload] += 1
            if self._losses[new.workload] > _LOOP_LOSSES:
                replicas = sum(pod.active for pod in self.world.store.pods.owned_by(new.owner))
                if self._losses[new.workload] > _LOOP_LOSSES + _LOOP_LOSSES_PER_REPLICA * replicas:
                    self._in_eviction_loop, self.world.clock.halted = new.workload, True
