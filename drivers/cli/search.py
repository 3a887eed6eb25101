"""`twin search`: hunts for a short sequence of faults that breaks an expectation."""

from typing import Annotated

from typer import Option

from twin.drivers.cli import options, studying
from twin.drivers.cli.inputs import ClusterFlags, parse_duration_flag
from twin.drivers.python_gc import long_lived
from twin.errors import InputError, suggest

MaxFaults = Annotated[
    int, Option("--max-faults", metavar="N", min=1, max=10, help="The most faults in one run.")
]
BudgetText = Annotated[
    str, Option("--budget", metavar="RUNS|DURATION", help="How many runs, or how long: 500, 2m.")
]
MaxFailures = Annotated[
    int, Option("--max-failures", metavar="N", min=1, help="Stop once it has this many.")
]
Faults = Annotated[
    str | None,
    Option(
        "--faults",
        metavar="KIND,...",
        help="Some of drain, failure, taint, rollout, gate and kill. Default: all.",
    ),
]
SearchSeed = Annotated[
    int, Option("--seed", metavar="N", min=0, max=2**31 - 1, help="Another seed, another hunt.")
]


def search(
    cluster: ClusterFlags,
    scenario: studying.FactsScenario = None,
    params: options.Params = None,
    max_faults: MaxFaults = 2,
    budget: BudgetText = "1000",
    max_failures: MaxFailures = 10,
    faults: Faults = None,
    selector: studying.NodeSelector = None,
    seed: SearchSeed = 1,
    *,
    flags: studying.StudyFlags,
) -> int:
    """Hunt for short sequences of faults that break an expectation, led by the near misses.

    Each failure is shrunk until no step can go, and written into --out as a scenario. Finding
    nothing says what was covered; it is no proof of safety.
    """
    with long_lived():
        from twin.drivers.studies.search import hunting
        from twin.drivers.studies.search.faults import KINDS
        from twin.reports.studies.search import search_brief

    runs, seconds = _parse_budget(budget)
    kinds = KINDS if faults is None else [kind.strip() for kind in faults.split(",")]
    for kind in kinds:
        if kind not in KINDS:
            raise InputError(f'--faults: no kind "{kind}"{suggest(kind, KINDS)}')
    among = studying.parse_node_selector(selector)
    setting = studying.load_facts(cluster, scenario, params)
    study = studying.Study("search", cluster, flags)
    with study.runner() as runner:
        limits = hunting.Budget(runs, seconds, max_failures)
        found = hunting.search(runner, setting, limits, max_faults, seed, kinds=kinds, among=among)
    files = {failure.file: failure.scenario for failure in found.failures}
    interrupted = found.ended_because == "interrupted"
    return study.conclude(search_brief(found), files, interrupted=interrupted)


def _parse_budget(text: str) -> tuple[int | None, float | None]:
    """Return the number of runs or the seconds. A number without a unit counts runs."""
    runs = int(text) if text.isdecimal() and len(text) < 10 else None
    seconds = parse_duration_flag("--budget", text) / 1000 if runs is None else None
    if not (runs or seconds):
        raise InputError("--budget: allows no run; give a number like 500, or a time like 2m")
    return runs, seconds
