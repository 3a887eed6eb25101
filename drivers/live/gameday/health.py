"""Refuses to disrupt a cluster that is failing already, or is no longer as it was forecast."""

from twin.drivers.live.gameday.plan import Plan
from twin.errors import InputError
from twin.refs import BATCH_KINDS, kind_of
from twin.reports.verdict.judge import judge
from twin.reports.words import listing
from twin.run import Initial, Run
from twin.scenarios.format import Scenario
from twin.scenarios.profile import Profile


def check_workloads(initial: Initial, scenario: Scenario, profile: Profile) -> None:
    # `recoversWithin` is left out: a workload that is short now may still recover in time.
    standing = tuple(
        entry.model_copy(update={"recovers_within_ms": None, "finding": None})
        for entry in (*scenario.expect, *scenario.abort)
        if entry.workload or entry.selector
    )
    as_it_stands = scenario.model_copy(
        update={"steps": (), "traffic": (), "abort": (), "expect": standing, "defaults": False}
    )
    run = Run("live", None, initial, [], 0, "settled")
    for finding in judge(run, as_it_stands, scenario.ignores(profile)).of("error"):
        raise InputError(
            f"the cluster already fails the expectations: {finding.workload} {finding.summary}; "
            "mend that first"
        )


def check_as_forecast(plan: Plan, then: Initial, now: Initial) -> None:
    """Refuse if a target node has gone or has gained a workload since the user saw the plan."""
    nodes = plan.nodes

    def workloads_on_targets(initial: Initial) -> set[str]:
        return {
            ref
            for ref, workload in initial.workloads.items()
            if kind_of(ref) not in BATCH_KINDS and any(pod.node in nodes for pod in workload.pods)
        }

    changes = [f"{node} is gone" for node in sorted(nodes - now.nodes.keys())]
    changes += [
        f"{ref} has come to a target"
        for ref in sorted(workloads_on_targets(now) - workloads_on_targets(then))
    ]
    if changes:
        raise InputError(
            f"the cluster has changed since the forecast: {listing(changes)}; "
            "nothing was done, so run the game day again"
        )
