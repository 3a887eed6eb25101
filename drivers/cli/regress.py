"""`twin regress`: the nightly job, which reports what is new, worse or fixed."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from twin.drivers.api.flags import parse_params
from twin.drivers.cli import options
from twin.drivers.cli.destination import reserve_for_report
from twin.drivers.cli.inputs import ClusterFlags, SeedFlags, parse_duration_flag
from twin.drivers.cli.output import note, show
from twin.drivers.cli.progress import progress
from twin.drivers.cli.studying import Jobs
from twin.errors import InputError

Scenarios = Annotated[
    list[str],
    Argument(
        metavar="SCENARIO...", help="audit, scenario files, folders of them, or library names."
    ),
]
BaselineFolder = Annotated[
    Path,
    Option("--baseline", metavar="DIR", help="Holds the accepted findings and the history."),
]
Each = Annotated[
    str | None,
    Option("--each", metavar="node|zone|LABEL", help="Sweep those that take a target."),
]
Update = Annotated[bool, Option("--update", help="Accept tonight's findings as the baseline.")]
Waivers = Annotated[
    Path | None,
    Option("--waivers", metavar="FILE", help="Findings that are accepted, each until a date."),
]
RealRuns = Annotated[
    list[str] | None,
    Option(
        "--real",
        metavar="[SCENARIO=]RUN",
        help="A real run of a scenario, to chart the twin's error against. Repeatable.",
    ),
]


def regress(
    scenarios: Scenarios,
    baseline: BaselineFolder,
    cluster: ClusterFlags,
    seeds: SeedFlags,
    params: options.Params = None,
    each: Each = None,
    tolerance: options.Tolerance = "15s",
    update: Update = False,
    waivers: Waivers = None,
    real: RealRuns = None,
    jobs: Jobs = None,
    out: options.Out = None,
    output: options.Output = options.OutputFormat.TEXT,
) -> int:
    """Rehearse scenarios, and report the findings that are new, worse or fixed since the baseline.

    Exit 1 only for new or worse. A scenario's first night, or --update, writes its baseline.
    With --out, write report.html, report.md, junit.xml and nightly.json.
    """
    from twin.drivers.studies.executors import open_executor
    from twin.drivers.studies.nightly.outcomes import NightlyJob, audit_outcome, outcome_of
    from twin.drivers.studies.nightly.suite import AUDIT, is_audit, load_suite
    from twin.drivers.studies.runner import Runner
    from twin.reports.files import replace_text
    from twin.reports.folder import staged
    from twin.reports.html.nightly import render_nightly
    from twin.reports.html.page import write_page
    from twin.reports.regress import store
    from twin.reports.regress.brief import nightly_brief
    from twin.reports.regress.facts import describe_cluster
    from twin.reports.regress.nightly import hold_against
    from twin.reports.regress.waivers import read_waivers
    from twin.reports.render.formats import render
    from twin.reports.verdict.judgement import EXIT_CODES

    tolerance_ms = parse_duration_flag("--tolerance", tolerance)
    not_scenarios = [waivers, cluster.profile, *map(Path, cluster.snapshot or ())]
    named = [name for name in scenarios if not is_audit(name)]
    suite = load_suite(named, parse_params(params), each, real or (), not_scenarios)
    if named != scenarios and any(member.file.name == AUDIT for member in suite):
        raise InputError(f'a scenario is named "{AUDIT}", as the audit is; give it another `name`')
    waived = read_waivers(waivers) if waivers else []
    before, history = store.read_baseline(baseline), store.read_history(baseline)
    if out:
        reserve_for_report(out)
    prepared = cluster.load_prepared()

    executor = open_executor(prepared, jobs)
    try:
        with progress("Rehearsing") as bar:
            runner = Runner(prepared, executor, meter=bar)
            job = NightlyJob(runner, cluster.namespace, seeds.chosen, cluster.as_words())
            outcomes = [outcome_of(member, job) for member in suite]
            outcomes += [audit_outcome(job)] if named != scenarios else []
    finally:
        executor.shutdown()
    nightly = hold_against(
        before,
        outcomes,
        describe_cluster(prepared.base),
        at=datetime.now(UTC).replace(microsecond=0),
        tolerance_seconds=tolerance_ms / 1000,
        waivers=waived,
        update=update,
    )

    nights, brief = [*history.nights, nightly.night], nightly_brief(nightly)
    if out:
        with staged(out) as folder:
            write_page(folder / "report.html", render_nightly(nightly, nights))
            files = {"report.md": "markdown", "junit.xml": "junit", "nightly.json": "json"}
            for name, form in files.items():
                replace_text(folder / name, render(brief, form))
    if nightly.baseline.scenarios != before.scenarios:
        store.write(baseline, nightly.baseline)
    store.write(baseline, store.History(store.FORMAT, nights))
    show(brief, output)
    if out:
        note(f"Report: {out / 'report.html'}")
    return EXIT_CODES[nightly.verdict]
