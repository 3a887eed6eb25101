"""Rehearses what a game day is about to do, on the cluster as it now is."""

from twin.drivers.live.client import LiveCluster
from twin.drivers.live.snapshot import collect
from twin.drivers.simulated.prepared import PreparedCluster, prepare
from twin.drivers.simulated.rehearse import rehearse
from twin.errors import InputError
from twin.reports.rehearsal import Rehearsal
from twin.reports.render.outline import sentence
from twin.reports.studies.plan import failed_step
from twin.scenarios.actions import Action
from twin.scenarios.format import Scenario
from twin.scenarios.steps import Step


def why_unsafe(
    cluster: LiveCluster,
    then: PreparedCluster,
    scenario: Scenario,
    forecast: Rehearsal,
    actions: list[Action],
) -> str:
    """Return why the actions would fail, or are in a doubt that the forecast was not."""
    now = prepare(collect(cluster).snapshot(), then.profile, then.scheduler)
    # Conditions on a step, or on a finding that must appear, are about the whole scenario.
    limits = tuple(e for e in scenario.expect if e.step is None and e.finding is None)
    part = scenario.with_fields(
        steps=tuple(Step(action=action) for action in actions),
        expect=limits,
        abort=(),
        duration_ms=None,
        defaults=scenario.defaults or not limits,
    )
    try:
        rehearsal = rehearse(now, part)
    except InputError as error:
        return str(error)
    approved = {finding.id for finding in forecast.findings}
    for finding in rehearsal.findings:
        if finding.severity == "error" or (
            finding.severity == "unknown" and finding.id not in approved
        ):
            return sentence(finding)
    return step.cause if (step := failed_step(rehearsal)) else ""
