"""`twin fix`: proposes changes that turn FAIL into PASS."""

from twin.drivers.cli import options, studying
from twin.drivers.cli.inputs import ClusterFlags, SeedFlags
from twin.drivers.python_gc import long_lived
from twin.errors import InputError


def fix(
    scenario: options.ScenarioName,
    cluster: ClusterFlags,
    params: options.Params = None,
    fail_on: options.FailOn = options.FailOnLevel.ERROR,
    *,
    seeds: SeedFlags,
    flags: studying.StudyFlags,
) -> int:
    """Find small changes that clear a scenario's findings, and prove each by reruns.

    A change is kept only if it causes no other finding, in the scenario or in a drain of any
    node. --out gets fix.yaml, for `twin run -f` and `kubectl apply --server-side`. The verdict is
    the scenario's with the changes.
    """
    with long_lived():
        from twin.drivers.studies.fix.choosing import find_fix
        from twin.reports.studies.fix import fix_brief

    if fail_on.value == "new":
        raise InputError("--fail-on new judges a change of yours; twin fix takes error or warning")
    loaded = cluster.load_scenario(scenario, params)
    study = studying.Study("fix", cluster, flags, proposes_changes=True)
    with study.runner() as runner:
        found = find_fix(runner, loaded, seeds.chosen, fail_on.value, study.as_found)
    return study.conclude(fix_brief(found), found.files, loaded)
