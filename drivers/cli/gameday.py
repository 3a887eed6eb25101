"""`twin gameday`: plays a scenario on a live cluster, and compares it with the forecast."""

import sys
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Final

from typer import Option

from twin.drivers.cli import options
from twin.drivers.cli.destination import new_run_folder, reserve
from twin.drivers.cli.inputs import (
    LiveClusterFlags,
    SeedFlags,
    parse_duration_flag,
    parse_positive_duration,
)
from twin.drivers.cli.load import LoadFlags
from twin.drivers.cli.main import INTERNAL_ERROR
from twin.drivers.cli.output import emit, note, show, wants_color
from twin.drivers.cli.progress import progress
from twin.drivers.cli.record import judge_runs
from twin.drivers.cli.restore import FaultFlags, report
from twin.errors import ClusterUnreachableError, InputError
from twin.words import plain

if TYPE_CHECKING:
    from twin.drivers.live.gameday.alerts import Alerts
    from twin.drivers.live.gameday.following import Stop
    from twin.drivers.live.undoing import Restoration
    from twin.reports.rehearsal import Rehearsal
    from twin.scenarios.format import Scenario

_FAILED: Final = 1
_SIGNALLED: Final = 128

Yes = Annotated[bool, Option("--yes", help="Do not ask. Needs an explicit --context.")]
DryRun = Annotated[
    bool, Option("--dry-run", help="Show the forecast and the plan, check them, and stop.")
]
MaxGap = Annotated[
    str,
    Option("--max-gap", metavar="DURATION", help="Stop once the cluster is out of sight so long."),
]
Maintenance = Annotated[
    str | None,
    Option(
        "--maintenance-command",
        metavar="'CMD {node}'",
        help="What upgradeNodes does to each drained node. It runs without a shell.",
    ),
]


@dataclass(frozen=True)
class PrometheusFlags:
    url: Annotated[
        str | None,
        Option("--prometheus", metavar="URL", help="The server that answers abort's queries."),
    ] = None
    token_file: options.TokenFile = None
    headers: options.Headers = None

    def alerts(self, scenario: "Scenario") -> "Alerts":
        from twin.drivers.live.gameday.alerts import Alerts
        from twin.drivers.live.prometheus.client import Prometheus

        connect = partial(Prometheus, self.url or "", self.token_file, self.headers or ())
        return Alerts(scenario, connect if self.url else None)


def gameday(
    scenario: options.ScenarioName,
    flags: LiveClusterFlags,
    seeds: SeedFlags,
    load: LoadFlags,
    faults: FaultFlags,
    prometheus: PrometheusFlags,
    params: options.Params = None,
    maintenance_command: Maintenance = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    max_gap: MaxGap = "10s",
    tolerance: options.Tolerance = "15s",
    out: options.RunFolder = None,
    output: options.Output = options.OutputFormat.TEXT,
) -> int:
    """Forecast a scenario, play it on the live cluster under load, restore, and compare.

    The exit code is the real run's verdict; with --dry-run, the forecast's.
    """
    if yes and not flags.context:
        raise InputError("--yes needs --context NAME, so that no default chooses the cluster")
    tolerance_s = parse_duration_flag("--tolerance", tolerance) / 1000
    max_gap_ms = parse_positive_duration("--max-gap", max_gap)
    from twin.drivers.live import client, journal, snapshot
    from twin.drivers.live.commands import Command
    from twin.drivers.live.folder import FORECAST, LiveFolder
    from twin.drivers.live.gameday import day, health, plan, preflight, preview
    from twin.drivers.saving import Inputs, save_rehearsal
    from twin.drivers.simulated.prepared import simulate
    from twin.drivers.simulated.rehearse import default_seeds
    from twin.reports.compare.brief import comparison_brief
    from twin.reports.compare.comparison import Side, compare
    from twin.reports.render.run_brief import run_brief
    from twin.reports.signals import caught_signals

    loaded = flags.load_scenario(scenario, params)
    commands = faults.commands()
    if maintenance_command:
        maintenance = Command.parse(maintenance_command, "--maintenance-command", "{node}")
        commands = commands._replace(maintenance=maintenance)
    plan.check_playable(loaded, commands)
    alerts = prometheus.alerts(loaded)
    profile = flags.loaded_profile
    folder = out or new_run_folder("gameday")
    journal.check_restored(folder)
    if out or not dry_run:
        reserve(folder)

    cluster = client.connect(flags.kubeconfig, flags.context)
    with progress("Reading the live cluster") as bar:
        taken = snapshot.collect(cluster, bar.update).snapshot()
    prepared = flags.load_prepared(taken)
    # The first seed picks the targets, and the forecast uses those targets on every seed.
    chosen = seeds.chosen or default_seeds(prepared)
    with progress("Rehearsing"):
        runs = [simulate(prepared, loaded, seed, chosen[0]) for seed in chosen]
    forecast = judge_runs(runs, loaded, profile)
    planned = plan.make_plan(loaded, runs[0], commands)
    traffic = load.plan(loaded, prepared, runs, planned.nodes)
    where = f'Game day on "{cluster.context}" at {cluster.server}'
    throughout = [*traffic.lines(), *alerts.lines()]
    _present(
        [where, "", *preview.plan_lines(planned, throughout, forecast)], forecast, output, dry_run
    )
    inputs = Inputs(taken, loaded, profile, (), flags.scheduler_config)
    restorations: list[Restoration] = []
    try:
        preflight.check_plan(cluster, planned, prepared.base.store)
        health.check_workloads(prepared.base.initial, loaded, profile)
        alerts.check()
        for warning in traffic.check(cluster, dry_run=dry_run):
            note(f"warning: {warning}")
        if dry_run:
            if out:
                save_rehearsal(out, forecast, inputs)
            note("A dry run: nothing was changed.")
            return forecast.exit_code
        if not yes:
            _confirm(cluster.context)

        def on_restored(restoration: "Restoration", begun: bool) -> None:
            restorations.append(restoration)
            if begun or restoration.failed:
                report(restoration, folder if begun else None, cluster.context)

        extra = {"scenario": loaded.name, "context": cluster.context, "targetSeed": chosen[0]}
        extra["server"] = cluster.server
        writer = LiveFolder(folder, inputs, extra)
        with caught_signals() as signals:
            note(f"Playing into {folder}. Ctrl-C stops and restores.")
            run, ending = day.GameDay(
                cluster,
                prepared,
                planned,
                traffic,
                alerts,
                forecast,
                writer,
                max_gap_ms,
                signals,
                say=note,
                on_restored=on_restored,
                color=wants_color(sys.stderr),
            ).play()
            real = writer.finish(judge_runs([run], loaded, profile))
            twin = Side("forecast", [each.run for each in forecast.runs])
            comparison = compare(twin, [Side("real", [run])], tolerance_s)
            writer.add_comparison(comparison)
    except client.ApiError as error:
        raise ClusterUnreachableError(f'cluster "{cluster.context}" refused: {error}') from None
    except KeyboardInterrupt:
        if any(each.failed for each in restorations):
            return INTERNAL_ERROR
        raise

    if output == options.OutputFormat.TEXT:
        emit("\nWhat happened")
    show(run_brief(real), output)
    if output == options.OutputFormat.TEXT:
        emit("")
        show(comparison_brief(comparison), output)
    note(f"Report: {folder / 'report.html'}; again: twin compare {folder / FORECAST} {folder}")
    return _exit_code(real, ending, restorations[0], signals)


def _present(
    plan: list[str], forecast: "Rehearsal", output: options.OutputFormat, dry_run: bool
) -> None:
    from twin.reports.render.formats import render
    from twin.reports.render.run_brief import run_brief

    lines = "\n".join(map(plain, ["", *plan, ""]))
    if output == options.OutputFormat.TEXT:
        emit("Forecast")
        show(run_brief(forecast), output)
        emit(lines + "\n")
    else:
        note(render(run_brief(forecast)) + lines)
        if dry_run:
            show(run_brief(forecast), output)


def _confirm(context: str) -> None:
    note(f'This disrupts a real cluster. To go on, type the name of its context, "{context}":')
    if sys.stdin.readline().strip() != context:
        raise InputError(
            f"not confirmed, so nothing was changed; unattended, give --yes --context {context}"
        )


def _exit_code(
    real: "Rehearsal", ending: "Stop", restoration: "Restoration", signals: list[int]
) -> int:
    if restoration.failed and ending.because != "lostSight":
        return INTERNAL_ERROR
    if ending.because in ("aborted", "lostSight"):
        return _FAILED
    if signals:
        return _SIGNALLED + signals[0]
    return _FAILED if ending.because == "interrupted" else real.exit_code
