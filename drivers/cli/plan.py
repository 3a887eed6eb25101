"""`twin plan`: the quickest safe order and batches for draining nodes."""

from typing import Annotated

from typer import Option

from twin.drivers.cli import options, studying
from twin.drivers.cli.inputs import ClusterFlags, SeedFlags, parse_duration_flag
from twin.drivers.python_gc import long_lived
from twin.errors import InputError

Maintenance = Annotated[
    str,
    Option("--maintenance", metavar="DURATION", help="How long a node is out, once it is drained."),
]
Surge = Annotated[
    int | None,
    Option("--surge", metavar="N", min=0, max=1000, help="Extra nodes while it lasts."),
]
DrainTimeout = Annotated[
    str, Option("--drain-timeout", metavar="DURATION", help="A drain that takes longer fails.")
]
Provider = Annotated[
    str | None,
    Option(
        "--provider",
        metavar="aks|eks|gke|in-place",
        help="The provider picks the order: find the best maxSurge and maxUnavailable.",
    ),
]


def plan(
    cluster: ClusterFlags,
    selector: studying.NodeSelector = None,
    maintenance: Maintenance = "5m",
    surge: Surge = None,
    drain_timeout: DrainTimeout = "10m",
    provider: Provider = None,
    scenario: studying.FactsScenario = None,
    params: options.Params = None,
    *,
    seeds: SeedFlags,
    flags: studying.StudyFlags,
) -> int:
    """Find the batches and order in which a node pool is drained soonest, with nothing broken.

    It lists what blocks a node first. --out gets plan.yaml, a scenario.
    """
    with long_lived():
        from twin.drivers.studies.plan import planning
        from twin.reports.studies.plan import PLAN_FILE, plan_brief

    terms = planning.PlanOptions(
        studying.parse_node_selector(selector),
        parse_duration_flag("--maintenance", maintenance),
        parse_duration_flag("--drain-timeout", drain_timeout),
        surge,
        provider,
    )
    if not terms.drain_timeout_ms:
        raise InputError("--drain-timeout: a plan cannot wait for ever; give a time like 10m")
    if provider:
        planning.provider_upgrade(provider)
    setting = studying.load_facts(cluster, scenario, params)
    study = studying.Study("plan", cluster, flags)
    with study.runner() as runner:
        found = planning.plan(runner, terms, setting, seeds.chosen)
    return study.conclude(plan_brief(found), {PLAN_FILE: found.scenario})
