"""A run's folder, read back with what it takes to rehearse it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.inputs.scheduler_config import read_scheduler_config
from twin.drivers.simulated.prepared import PreparedCluster, prepare
from twin.drivers.studies.replay.steps import Derived, derive
from twin.engine.config import Settings
from twin.engine.spans import SECOND_MS
from twin.engine.versions import effective_settings
from twin.reports.calibrate.calibration import Calibration
from twin.reports.calibrate.sampling import PodFacts, RealRun
from twin.reports.folder import read_run
from twin.run import Run
from twin.scenarios.format import Scenario
from twin.scenarios.loading import load_profile, load_scenario
from twin.scenarios.profile import Origin, Profile


@dataclass(frozen=True)
class Recording:
    path: Path
    run: Run
    # This is None if the recording has no snapshot.
    prepared: PreparedCluster | None
    # A game day's scenario, and the seed that picked its targets.
    played: Scenario | None
    target_seed: int | None
    scheduler_config: Path | None

    @property
    def profile(self) -> Profile:
        return self.prepared.profile if self.prepared else Profile()

    @cached_property
    def settings(self) -> Settings:
        declared = (self.played or Scenario()).config(self.profile).settings
        if self.prepared is None:
            return Settings(**declared)  # type: ignore[arg-type]
        base = self.prepared.base
        return effective_settings(base.version, base.snapshot.flags, declared)

    @cached_property
    def real_run(self) -> RealRun:
        pods = {pod.workload: pod for pod in self.prepared.base.store.pods} if self.prepared else {}
        touched = {event.workload for event in self.run.timeline}
        return RealRun(self.run, {ref: PodFacts.of(pods[ref]) for ref in touched & pods.keys()})

    @cached_property
    def derived(self) -> Derived:
        return derive(self.run, self.settings)

    def scenario(self, measured: Calibration | None = None) -> Scenario:
        """Return what was done as a scenario, with what was `measured` of the cluster."""
        derived = self.derived
        settings, behaviors = dict(self.played.settings) if self.played else {}, derived.behaviors
        if measured:
            timed = (each for each in measured.behaviors if each.workload in derived.workloads)
            behaviors = (*timed, *behaviors)
            grace_ms = measured.settings.get("node_monitor_grace_period_ms")
            # If the failure times were not recorded, they were estimated from the old grace period,
            # which must then stay.
            dated = any(event.event in ("crashed", "partitioned") for event in self.run.timeline)
            if dated and grace_ms not in (None, self.settings.node_monitor_grace_period_ms):
                settings["node_monitor_grace_period_ms"] = grace_ms
        ended_ms = max([self.run.ended_ms, *(step.at_ms or 0 for step in derived.steps)])
        # Only traffic, exits and failed pulls need the recording's length. Any other replay runs
        # until the cluster settles, even if the recording ended before that.
        fixed_length = self.run.traffic or derived.behaviors
        scenario = Scenario(
            name=f"replay-{self.path.absolute().name}",
            description="What a recording shows was done to the cluster.",
            duration_ms=(ended_ms // SECOND_MS + 1) * SECOND_MS if fixed_length else None,
            steps=derived.steps,
            traffic=derived.traffic,
            behaviors=behaviors,
            settings=settings,
        )
        return scenario.with_origin(Origin(str(self.path), self.path / "inputs", {}, {}))

    def without_steps(self) -> Run:
        """Return the run without its Step rows, whose numbers do not match a replay's steps."""
        return replace(self.run, timeline=[e for e in self.run.timeline if e.kind != "Step"])


def read_recording(
    path: Path, snapshots: Sequence[str] | None = None, profile: Profile | None = None
) -> Recording:
    """`snapshots` and `profile` take the place of those among the run's inputs."""
    stored = read_run(path)
    inputs = {file.name: file for file in (stored.path / "inputs").glob("*")}
    config = inputs.get("scheduler.yaml")
    snapshots = snapshots or [str(file) for name, file in inputs.items() if "snapshot" in name]
    run, prepared = stored.run, None
    if snapshots:
        facts = profile or load_profile(inputs.get("profile.yaml"))
        scheduler = read_scheduler_config(config) if config else None
        prepared = prepare(read_snapshot(snapshots), facts, scheduler)
        if not run.initial.nodes:
            run = replace(run, initial=prepared.base.initial)
    played = load_scenario(inputs["scenario.yaml"]) if "scenario.yaml" in inputs else None
    played = played if played and played.steps else None
    target_seed = stored.summary.get("targetSeed", run.seed)
    return Recording(stored.path, run, prepared, played, target_seed, config)
