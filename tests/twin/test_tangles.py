"""Random mixes of every mechanism must not crash, end early, or PASS with a dark workload."""

import os
from collections import Counter
from random import Random

from hypothesis import Phase, given, reject, settings
from hypothesis import strategies as st

from tests.twin import builders as b
from tests.twin.tangles import Tangle
from twin.drivers.simulated.steps import Player
from twin.ending.to_snapshot import export
from twin.engine.spans import HOUR_MS
from twin.errors import InputError
from twin.reports.verdict.judge import judge
from twin.simulation import Simulation
from twin.start.base import Base


def start(base, profile, scenario, seed):
    simulation = Simulation(base, scenario.config(profile), seed)
    Player(simulation, scenario, seed).start()
    return simulation


def check_tangle(seed):
    tangle = Tangle(Random(seed))
    cluster, earlier, scenario = [*tangle.cluster()], tangle.scenario(), tangle.scenario()
    earlier, scenario = b.scenario_of(earlier), b.scenario_of(scenario)
    try:
        prepared = b.prepared_of(cluster)
        base = prepared.base
        if seed % 2:
            # Start from a snapshot that was taken in the middle of an earlier scenario.
            world = start(base, prepared.profile, earlier, seed).world
            world.clock.run(tangle.number(1, 300_000))
            base = Base(export(world))
        simulation = start(base, prepared.profile, scenario, seed)
        run = simulation.run()
    except InputError:
        # A step named an object that no longer existed.
        reject()
    assert run.ended_because != "eventLimit"
    store, judgement = simulation.world.store, judge(run, scenario)

    ready = Counter(pod.workload for pod in store.pods if pod.ready and pod.active)
    for result in judgement.workloads:
        assert result.ready_at_end == ready[result.workload], "the timeline and the store differ"
    if judgement.verdict == "PASS":
        serving = {pod.workload for pod in store.pods if pod.serving}
        for item in (*store.deployments, *store.stateful_sets):
            served = any(pod.serving and pod.active for pod in base.pods_of(item.ref))
            assert item.ref in serving or not (served and item.spec.replicas), "dark, and PASS"
    if run.ended_because == "settled" and not any(
        f.code == "crash-loop" for f in judgement.findings
    ):
        check_nothing_follows(simulation, run)


def check_nothing_follows(simulation, run):
    """Simulate one more hour, in which a settled cluster must not change."""
    world, seen = simulation.world, len(run.timeline)
    for cron in list(world.store.tables["CronJob"]):
        world.store.tables["CronJob"].remove(cron.key)
    # A run does not wait for a CronJob's Jobs or for a Job's deadline. When such a Job ends, other
    # pods may be scheduled in its place, so later events prove nothing.
    busy = any(
        not job.finished and (job.metadata.controller or job.spec.active_deadline_seconds)
        for job in world.store.jobs
    ) or any("/CronJob/" in pod.workload and not pod.terminal for pod in world.store.pods)
    world.clock.run(run.ended_ms + HOUR_MS)
    looping = {event.name for event in run.timeline if event.event == "crashLooping"}
    later = [e for e in run.timeline[seen:] if "Job/" not in e.owner and e.name not in looping]
    assert busy or not [e for e in later if e.event != "unschedulable"], "it had not settled"


@settings(
    max_examples=int(os.environ.get("TWIN_EXAMPLES", 100)),
    derandomize=True,
    deadline=None,
    # Only a seed is drawn, and a smaller seed is not a simpler case.
    phases=[Phase.generate],
)
@given(st.integers(1, 10**6))
def test_tangled_runs_end_and_are_judged_by_what_happened(seed):
    check_tangle(seed)
