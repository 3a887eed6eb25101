"""Prepares a snapshot for runs, and plays scenarios and proposed changes on it."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from msgspec.structs import replace

from twin.application.graph import graph_of, unmatched_entries
from twin.drivers.simulated.objects import Objects
from twin.drivers.simulated.steps import Player
from twin.drivers.simulated.subjects import check_subjects
from twin.drivers.simulated.unplaced import unplaced_by, unplaced_doubts
from twin.ending.to_snapshot import export
from twin.engine.config import Config
from twin.errors import InputError, RefusedError
from twin.graph import Graph, is_entry_point
from twin.model.argo import Rollout
from twin.model.ownership import BUILT_IN
from twin.model.podspec import PodObject
from twin.model.snapshot import Snapshot
from twin.run import Doubt, Run, merge_assumptions
from twin.scenarios.addons import catalog
from twin.scenarios.format import Scenario
from twin.scenarios.profile import Profile
from twin.scheduler.config import SchedulerConfig
from twin.simulation import Simulation
from twin.start.base import Base

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest

# Every seed starts from the same placement of a manifest's pods.
_PLACEMENT_SEED: Final = 0
_INVALID: Final = 422


@dataclass(frozen=True)
class PreparedCluster:
    """A cluster that is ready for any number of runs."""

    base: Base
    profile: Profile
    scheduler: SchedulerConfig | None = None
    # The assumptions and doubts from preparing it. They apply to every run on it.
    assumptions: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    # The workloads of plain manifests that got no pod onto a node, each with the reason.
    unplaced: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def graph(self) -> Graph:
        """What the twin believes of its requests, under the profile alone."""
        return graph_of(self.base, self.profile.config())


def prepare(
    snapshot: Snapshot, profile: Profile | None = None, scheduler: SchedulerConfig | None = None
) -> PreparedCluster:
    """Index the snapshot. If it holds plain manifests, create their pods and let them settle."""
    profile = profile or Profile()
    prepared = PreparedCluster(Base(snapshot, profile.config().all_owners), profile, scheduler)
    if not (prepared.base.pod_manifests or _has_manifests(snapshot)):
        return prepared
    simulation = Simulation(
        prepared.base, _for_install(profile.config()), _PLACEMENT_SEED, scheduler
    )
    objects = Objects(simulation)
    for manifest in prepared.base.pod_manifests:
        try:
            objects.create_pod(manifest, "")
        except RefusedError as error:
            raise InputError(f"Pod {manifest.key} would be refused: {error}") from None
    run = simulation.run()
    note = "The pods of plain manifests were created and placed by the twin before time zero"
    # Defaults that stood in for a missing behavior are left out: a scenario may yet supply it.
    lasting = simulation.world.history.assumptions(stand_ins=False)
    prepared = _after(prepared, simulation, (note, *lasting), _install_doubts(run, simulation))
    return dataclasses.replace(prepared, unplaced=unplaced_by(run, prepared.base.initial))


def settle(prepared: PreparedCluster) -> PreparedCluster:
    """Let rollouts and the like finish first, so that their effects are not put on a change."""
    config = replace(_for_install(prepared.profile.config()), installing=False, rolling_out=True)
    simulation = Simulation(prepared.base, config, _PLACEMENT_SEED, prepared.scheduler)
    run = simulation.run()
    if not any(event.places or event.event in ("ready", "terminating") for event in run.timeline):
        return prepared
    note = "What was under way in the snapshot settled first, with and without the change"
    return _after(prepared, simulation, (note,), run.doubts)


def simulate(
    prepared: PreparedCluster, scenario: Scenario, seed: int, target_seed: int | None = None
) -> Run:
    """Play the scenario. `target_seed` fixes what `count` picks across seeds."""
    config = scenario.config(prepared.profile)
    simulation = _simulation(prepared, config, seed)
    for entry in unmatched_entries(prepared.base, config, {each.name for each in catalog()}):
        simulation.world.history.assume("These match no workload, and so have no effect", entry)
    player = Player(simulation, scenario, seed if target_seed is None else target_seed)
    player.check_targets()
    player.start()
    run = simulation.run(scenario.duration_ms)
    check_subjects(scenario, simulation.world, run)
    return _with_preparation(run, prepared)


def roll_out(
    prepared: PreparedCluster, manifests: "Sequence[Manifest]", scenario: Scenario, seed: int
) -> tuple[PreparedCluster, Run]:
    """Apply a proposed change, and return the settled cluster with the run that got it there."""
    config = scenario.config(prepared.profile)
    # Traffic goes only to what exists before the change.
    services = prepared.base.store.services
    traffic = tuple(t for t in config.traffic if t.target in services or is_entry_point(t.target))
    simulation = _simulation(prepared, replace(config, traffic=traffic, rolling_out=True), seed)
    history = simulation.world.history
    history.step(1, "started", "apply")
    try:
        Objects(simulation).apply(manifests, "the proposed change")
    except RefusedError as error:
        if error.status == _INVALID:
            raise InputError(str(error)) from None
        history.step(1, "failed", "apply", str(error), error.reason)
    else:
        history.step(1, "finished", "apply")
    run = simulation.run()
    lasting = tuple(doubt for doubt in run.doubts if doubt.code == "unmodelled-change")
    return _after(prepared, simulation, (), lasting), _with_preparation(run, prepared)


def _install_doubts(run: Run, simulation: Simulation) -> tuple[Doubt, ...]:
    """No fault can hit a pod that an unknown scheduler left Pending, so doubt the whole run."""
    unplaced = {pod.workload for pod in simulation.world.store.pods.on("") if not pod.gates}
    return tuple(
        doubt._replace(workload=None, summary=f"{doubt.workload} was not placed: {doubt.summary}")
        if doubt.workload in unplaced and doubt.code == "unknown-scheduler"
        else doubt
        for doubt in run.doubts
    )


def _for_install(config: Config) -> Config:
    """Switch off exits, failing probes and memory use, which must not begin before time zero."""
    behaviors = tuple(
        replace(b, exit_after=None, exit_code=None, unhealthy_after=None, memory_bytes=None)
        for b in config.behaviors
    )
    return replace(config, behaviors=behaviors, installing=True)


def _simulation(prepared: PreparedCluster, config: Config, seed: int) -> Simulation:
    base = prepared.base.for_run(config.all_owners, seed)
    return Simulation(base, config, seed, prepared.scheduler)


def _after(
    prepared: PreparedCluster,
    simulation: Simulation,
    assumptions: tuple[str, ...],
    doubts: tuple[Doubt, ...],
) -> PreparedCluster:
    world, provenance = simulation.world, prepared.base.provenance
    changed = dict.fromkeys(event.workload for event in world.history.timeline if event.owner)
    originals = {**provenance.originals, **{ref: world.base.observed_pods(ref) for ref in changed}}
    snapshot = dataclasses.replace(
        export(world), answers=dict(world.api.admission.policies.answers)
    )
    base = Base(snapshot, prepared.base.owners, provenance._replace(originals=originals))
    return dataclasses.replace(
        prepared,
        base=base,
        assumptions=prepared.assumptions + assumptions,
        doubts=prepared.doubts + doubts,
    )


def _with_preparation(run: Run, prepared: PreparedCluster) -> Run:
    if not (prepared.assumptions or prepared.doubts or prepared.unplaced):
        return run
    merged = merge_assumptions([run.assumptions, prepared.assumptions])
    earlier = [text for text in merged if text not in run.assumptions]
    every = (*prepared.doubts, *unplaced_doubts(prepared.unplaced, run), *run.doubts)
    doubts = {(doubt.code, doubt.workload): doubt for doubt in every}
    return dataclasses.replace(
        run, assumptions=(*earlier, *run.assumptions), doubts=tuple(doubts.values())
    )


def _has_manifests(snapshot: Snapshot) -> bool:
    """Whether a controller has yet to create its pods: it has no UID, or the dump has no pods."""
    kinds = (*BUILT_IN, Rollout.kind())
    metas = [item.metadata for kind in kinds for item in snapshot.objects.get(kind, ())]
    if not snapshot.of(PodObject) and PodObject.kind() not in snapshot.collected:
        return bool(metas)
    return any(not (meta.uid or meta.creation_timestamp) for meta in metas)
