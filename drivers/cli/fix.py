"""`twin fix`: proposes changes that turn FAIL into PASS."""

from twin.drivers.cli import options, studying
from twin.drivers.cli.inputs import ClusterFlags, chosen_seeds
from twin.drivers.python_gc import long_lived
from twin.errors import InputError


def fix(
    scenario: options.ScenarioName,
    cluster: ClusterFlags,
    params: options.Params = None,
    seed: options.Seed = None,
    runs: options.Runs = None,
    fail_on: options.FailOn = options.FailOnLevel.ERROR,
    jobs: studying.Jobs = None,
    dask: studying.DaskAddress = None,
    out: options.Out = None,
    output: options.Output = options.OutputFormat.TEXT,
    everything: options.Everything = False,
) -> int:
    """Find small changes that clear a scenario's findings, and prove each by reruns.

    A change is kept only if it causes no other finding, in the scenario or in a drain of any
    node. --out gets fix.yaml, for `twin run -f` and `kubectl apply --server-side`. The verdict is
    the scenario's with the changes.
    """
    with long_lived():
        from twin.drivers.studies.fix.choosing import find_fix
        from twin.reports.studies.fix import fix_brief

    if fail_on is options.FailOnLevel.NEW:
        raise InputError("--fail-on new judges a change of yours; twin fix takes error or warning")
    seeds, loaded = chosen_seeds(seed, runs), cluster.load_scenario(scenario, params)
    study = studying.Study("fix", cluster, out, jobs, dask, compares=True)
    with study.runner() as runner:
        found = find_fix(
            runner,
            loaded,
            seeds,
            "warning" if fail_on is options.FailOnLevel.WARNING else "error",
            study.as_found,
        )
    return study.conclude(fix_brief(found), output, everything, found.files, loaded)
