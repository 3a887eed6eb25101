"""`twin sweep`: rehearses a scenario on every node, zone or label value."""

from typing import Annotated

from typer import Option

from twin.drivers.api.flags import parse_params
from twin.drivers.cli import options, studying
from twin.drivers.cli.inputs import ClusterFlags, SeedFlags
from twin.drivers.python_gc import long_lived

Each = Annotated[
    str | None,
    Option("--each", metavar="node|zone|LABEL", help="The targets. Default: the scenario's each."),
]
Pairs = Annotated[bool, Option("--pairs", help="Every two targets at once.")]
ExactRoom = Annotated[
    bool,
    Option("--exact-room", help="Count the nodes to spare to the end, on a large cluster too."),
]


def sweep(
    scenario: options.ScenarioName,
    cluster: ClusterFlags,
    each: Each = None,
    pairs: Pairs = False,
    exact_room: ExactRoom = False,
    selector: studying.NodeSelector = None,
    params: options.Params = None,
    changes: options.Changes = None,
    fail_on: options.FailOn = options.FailOnLevel.ERROR,
    *,
    seeds: SeedFlags,
    flags: studying.StudyFlags,
) -> int:
    """Rehearse a scenario once for each node, zone or label value, and rank them, worst first.

    The target is passed as the parameter `node`, or else `selector`. With -f, each is rehearsed
    with and without the change. With --out, an interrupted sweep resumes.
    """
    with long_lived():
        from twin.drivers.studies import sweep as sweeping
        from twin.reports.studies.sweep_brief import sweep_brief
        from twin.scenarios.loading import read_scenario_file

    values = parse_params(params)
    file, among = read_scenario_file(scenario), studying.parse_node_selector(selector)
    sweeping.check_sweep(file, values, each)
    manifests = cluster.load_changes(changes)
    study = studying.Study("sweep", cluster, flags, manifests)
    with study.runner() as runner:
        found = sweeping.sweep(
            runner,
            file,
            values,
            cluster.namespace,
            each,
            seeds.chosen,
            pairs=pairs,
            among=among,
            changes=manifests,
            fail_on=fail_on.value,
            count_spare=True,
            exact_spare=exact_room,
            partial=True,
        )
    return study.conclude(sweep_brief(found), {}, interrupted=bool(found.unfinished))
