"""Makes a stage of a snapshot, and runs scenarios and proposed changes on it."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from msgspec.structs import replace

from twin.base import Base
from twin.config import Config
from twin.drivers.simulated.objects import Objects
from twin.drivers.simulated.steps import Player
from twin.drivers.simulated.subjects import check_subjects
from twin.drivers.simulated.unplaced import unplaced_by, unplaced_doubts
from twin.drivers.targets import check_scenario
from twin.errors import InputError, RefusedError
from twin.export import export
from twin.model.podspec import PodObject
from twin.model.snapshot import Snapshot
from twin.ownership import BUILT_IN
from twin.run import Doubt, Run
from twin.scenarios.format import Scenario
from twin.scenarios.profile import Profile
from twin.scheduler.config import SchedulerConfig
from twin.simulation import Simulation

if TYPE_CHECKING:
    from twin.drivers.manifests.manifest import Manifest

# Every seed starts from the same placement of a manifest's pods.
_PLACEMENT_SEED: Final = 0
_INVALID: Final = 422


@dataclass(frozen=True)
class Stage:
    """A cluster that is ready for any number of runs."""

    base: Base
    profile: Profile
    scheduler: SchedulerConfig | None = None
    # What was assumed or doubted in getting it ready, which holds for every run on it.
    assumptions: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    # Why each workload of a plain manifest that is on no node is not.
    unplaced: Mapping[str, str] = dataclasses.field(default_factory=dict)


def prepare(
    snapshot: Snapshot, profile: Profile | None = None, scheduler: SchedulerConfig | None = None
) -> Stage:
    """Index the snapshot. Pods and controllers given as manifests are created, and settle."""
    profile = profile or Profile()
    stage = Stage(Base(snapshot, profile.owners), profile, scheduler)
    if not (stage.base.unborn or _has_manifests(snapshot)):
        return stage
    simulation = Simulation(stage.base, _for_install(profile.config()), _PLACEMENT_SEED, scheduler)
    objects = Objects(simulation)
    for manifest in stage.base.unborn:
        try:
            objects.create_pod(manifest, "")
        except RefusedError as error:
            raise InputError(f"Pod {manifest.key} would be refused: {error}") from None
    run = simulation.run()
    note = "The pods of plain manifests were created and placed by the twin before time zero"
    # A guess at what a behavior would have said decided nothing yet, and a scenario may supply it.
    lasting = [text for text in simulation.world.history.assumptions if "for want of" not in text]
    stage = _after(stage, simulation, (note, *lasting), _of_install(run, simulation))
    return dataclasses.replace(stage, unplaced=unplaced_by(run, stage.base.initial))


def settle(stage: Stage) -> Stage:
    """Let what the snapshot has under way finish, so that no change gets the credit or blame."""
    config = replace(_for_install(stage.profile.config()), installing=False, rolling_out=True)
    simulation = Simulation(stage.base, config, _PLACEMENT_SEED, stage.scheduler)
    run = simulation.run()
    if not any(event.event in ("ready", "terminating", "scheduled") for event in run.timeline):
        return stage
    note = "What was under way in the snapshot settled first, with and without the change"
    return _after(stage, simulation, (note,), run.doubts)


def simulate(stage: Stage, scenario: Scenario, seed: int, target_seed: int | None = None) -> Run:
    """Play the scenario. `target_seed` fixes what `count` picks across seeds."""
    simulation = _simulation(stage, scenario.config(stage.profile), seed)
    check_scenario(scenario, simulation.world.store)
    Player(simulation, scenario, seed if target_seed is None else target_seed).start()
    run = simulation.run(scenario.duration_ms)
    check_subjects(scenario, simulation.world, run)
    return _with_stage(run, stage)


def roll_out(
    stage: Stage, manifests: "Sequence[Manifest]", scenario: Scenario, seed: int
) -> tuple[Stage, Run]:
    """Apply a proposed change, and return the settled cluster with the run that got it there."""
    simulation = _simulation(stage, _for_rollout(scenario.config(stage.profile), stage), seed)
    history = simulation.world.history
    history.step(1, "started", "apply")
    try:
        Objects(simulation).apply(manifests, "the proposed change")
    except RefusedError as error:
        if error.status == _INVALID:
            raise InputError(str(error)) from None
        history.step(1, "failed", "apply", str(error))
    else:
        history.step(1, "finished", "apply")
    run = simulation.run()
    lasting = tuple(doubt for doubt in run.doubts if doubt.code == "unmodelled-change")
    return _after(stage, simulation, (), lasting), _with_stage(run, stage)


def _of_install(run: Run, simulation: Simulation) -> tuple[Doubt, ...]:
    """A workload that a doubt kept off the nodes can be hit by no fault, so all runs doubt."""
    unplaced = {pod.workload for pod in simulation.world.store.pods.on("") if not pod.gates}
    return tuple(
        doubt._replace(workload=None, summary=f"{doubt.workload} was not placed: {doubt.summary}")
        if doubt.workload in unplaced and doubt.code == "unknown-scheduler"
        else doubt
        for doubt in run.doubts
    )


def _for_install(config: Config) -> Config:
    """What ends or harms a container counts from time zero, not from before it."""
    behaviors = tuple(
        replace(b, exit_after=None, exit_code=None, unhealthy_after=None, memory_bytes=None)
        for b in config.behaviors
    )
    return replace(config, behaviors=behaviors, installing=True)


def _for_rollout(config: Config, stage: Stage) -> Config:
    """Traffic goes only to the Services that are there before the change."""
    traffic = tuple(t for t in config.traffic if t.service in stage.base.store.services)
    return replace(config, traffic=traffic, rolling_out=True)


def _simulation(stage: Stage, config: Config, seed: int) -> Simulation:
    base = stage.base
    if config.owners != base.owners:
        others = base.derived(_bases_by_owners)
        key = tuple(sorted(config.owners.items()))
        base = others.get(key) or others.setdefault(
            key, Base(base.snapshot, config.owners, base.provenance)
        )
    return Simulation(base, config, seed, stage.scheduler)


def _bases_by_owners(base: Base) -> dict[tuple[tuple[str, str], ...], Base]:
    return {}


def _after(
    stage: Stage, simulation: Simulation, assumptions: tuple[str, ...], doubts: tuple[Doubt, ...]
) -> Stage:
    world, provenance = simulation.world, stage.base.provenance
    changed = dict.fromkeys(event.workload for event in world.history.timeline if event.owner)
    originals = {**provenance.originals, **{ref: world.base.witnesses(ref) for ref in changed}}
    base = Base(export(world), stage.base.owners, provenance._replace(originals=originals))
    return dataclasses.replace(
        stage, base=base, assumptions=stage.assumptions + assumptions, doubts=stage.doubts + doubts
    )


def _with_stage(run: Run, stage: Stage) -> Run:
    if not (stage.assumptions or stage.doubts or stage.unplaced):
        return run
    said = {text.partition(": ")[0] for text in run.assumptions}
    earlier = [text for text in stage.assumptions if text.partition(": ")[0] not in said]
    every = (*stage.doubts, *unplaced_doubts(stage.unplaced, run), *run.doubts)
    doubts = {(doubt.code, doubt.workload): doubt for doubt in every}
    return dataclasses.replace(
        run, assumptions=(*earlier, *run.assumptions), doubts=tuple(doubts.values())
    )


def _has_manifests(snapshot: Snapshot) -> bool:
    """Whether a controller has yet to make its pods: it was never stored, or no pod was dumped."""
    metas = [item.metadata for kind in BUILT_IN for item in snapshot.objects.get(kind, ())]
    if not snapshot.of(PodObject) and PodObject.kind() not in snapshot.collected:
        return bool(metas)
    return any(not (meta.uid or meta.creation_timestamp) for meta in metas)
