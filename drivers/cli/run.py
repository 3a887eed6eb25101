"""`twin run`: rehearses a scenario, and says PASS, FAIL or UNKNOWN."""

import sys
from contextlib import ExitStack

from twin.drivers.api.flags import parse_params
from twin.drivers.cli import options
from twin.drivers.cli.destination import reserve
from twin.drivers.cli.inputs import ClusterFlags, SeedFlags, check_step_files
from twin.drivers.cli.output import note, show
from twin.drivers.cli.progress import progress
from twin.drivers.cli.studying import StudyFlags
from twin.drivers.cli.sweep import sweep
from twin.drivers.python_gc import long_lived


def run(
    scenario: options.ScenarioName,
    cluster: ClusterFlags,
    seeds: SeedFlags,
    params: options.Params = None,
    changes: options.Changes = None,
    fail_on: options.FailOn = options.FailOnLevel.ERROR,
    out: options.Out = None,
    output: options.Output = options.OutputFormat.TEXT,
    everything: options.Everything = False,
) -> int:
    """Rehearse a scenario on a twin of the cluster: what goes down, for how long, and why.

    With -f, rehearse it with and without the change. With --out, keep the run and its report.
    A scenario with `each` is swept, unless --set names one target.
    """
    with long_lived():
        from twin.drivers.simulated.rehearse import default_seeds, rehearse
        from twin.reports.render.run_brief import run_brief
        from twin.scenarios.loading import read_scenario_file

        file, values = read_scenario_file(scenario), parse_params(params)
    if file.sweeps(values):
        flags = StudyFlags(out=out, output=output, everything=everything)
        return sweep(
            scenario,
            cluster,
            params=params,
            changes=changes,
            fail_on=fail_on,
            seeds=seeds,
            flags=flags,
        )
    loaded = file.fill(values, cluster.namespace)
    check_step_files(loaded)
    manifests = cluster.load_changes(changes)
    if out:
        reserve(out)
    prepared = cluster.load_prepared()
    chosen = seeds.chosen or default_seeds(prepared)

    with ExitStack() as stack:
        bar = stack.enter_context(progress("Rehearsing", len(chosen) * (3 if manifests else 1)))
        if out:
            from twin.drivers.saving import Inputs, saving

            snapshot, scheduler = cluster.loaded_snapshot, cluster.scheduler_config
            inputs = Inputs(snapshot, loaded, prepared.profile, manifests, scheduler)
            save = stack.enter_context(saving(out, inputs))
        if len(chosen) == 1:
            # With one seed there is no garbage from earlier runs, so the collector can stay off.
            stack.enter_context(long_lived())
        rehearsal = rehearse(prepared, loaded, chosen, manifests, fail_on.value, bar.advance)
        if out:
            bar.label = "Writing the report"
            save(rehearsal)
    show(run_brief(rehearsal, everything and output == "text"), output, everything)
    if out:
        note(f"Report: {out / 'report.html'}")
    elif sys.stderr.isatty():
        note("\nFor charts and the timeline, add --out FOLDER.")
    return rehearsal.exit_code
