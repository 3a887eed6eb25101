"""`twin mirror`: follows a live cluster, and rehearses again when it changes."""

import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Final

from typer import Argument, Option

from twin.drivers.api.flags import parse_params
from twin.drivers.cli import options
from twin.drivers.cli.inputs import LiveClusterFlags, SeedFlags, parse_positive_duration
from twin.drivers.cli.output import emit, note
from twin.errors import ClusterUnreachableError, InputError
from twin.words import plain

if TYPE_CHECKING:
    from twin.reports.rehearsal import Rehearsal
    from twin.scenarios.format import Scenario

_TICK_S: Final = 0.2
_MOST_FINDINGS: Final = 3

Scenarios = Annotated[
    list[str], Argument(metavar="SCENARIO...", help="Scenario files, or names from `twin list`.")
]
Listen = Annotated[
    str, Option("--listen", metavar="[HOST:]PORT", help="Where to serve Prometheus metrics.")
]
Settle = Annotated[
    str,
    Option("--settle", metavar="DURATION", help="Rehearse once nothing has changed for so long."),
]
SnapshotFile = Annotated[
    Path | None, Option("--out", metavar="FILE", help="Keep the latest snapshot in this file.")
]


def mirror(
    scenarios: Scenarios,
    flags: LiveClusterFlags,
    seeds: SeedFlags,
    params: options.Params = None,
    listen: Listen = "127.0.0.1:9464",
    settle: Settle = "5s",
    duration: options.Duration = None,
    out: SnapshotFile = None,
) -> None:
    """Follow a live cluster, read-only, and rehearse the scenarios again when it has changed.

    Prints each verdict that changes, and serves all of them as Prometheus metrics.
    """
    quiet_s = parse_positive_duration("--settle", settle) / 1000
    lasting_s = parse_positive_duration("--duration", duration) / 1000 if duration else float("inf")
    from twin.drivers.inputs.snapshot.writing import write_snapshot
    from twin.drivers.live.client import connect
    from twin.drivers.live.metrics import Metrics, serving
    from twin.drivers.live.mirroring import Mirror
    from twin.drivers.simulated.prepared import prepare
    from twin.drivers.simulated.rehearse import rehearse
    from twin.reports.render.outline import sentence
    from twin.reports.signals import caught_signals

    loaded = _load(scenarios, parse_params(params), flags.namespace)
    profile, scheduler = flags.loaded_profile, flags.load_scheduler_config()
    cluster = connect(flags.kubeconfig, flags.context)
    copy = Mirror(cluster, quiet_s)
    metrics = Metrics(lambda: copy.watches.blind_since is None)
    verdicts: dict[str, str] = {}

    def rehearse_all() -> None:
        snapshot = copy.snapshot()
        if out:
            write_snapshot(snapshot, out)
        prepared = prepare(snapshot, profile, scheduler)
        for name, scenario in loaded.items():
            rehearsal: Rehearsal | None
            try:
                rehearsal = rehearse(prepared, scenario, seeds.chosen)
            except InputError as error:
                # On the first pass it is the user's mistake. Later, the scenario's target is gone.
                if name not in verdicts:
                    raise
                rehearsal, verdict, reasons = None, "UNKNOWN", [str(error)]
            else:
                serious = (f for f in rehearsal.findings if f.severity in ("error", "unknown"))
                verdict, reasons = rehearsal.verdict, [*map(sentence, serious)]
            metrics.update(name, rehearsal)
            if verdict != verdicts.get(name):
                _announce(name, verdict, verdicts.get(name), reasons)
            verdicts[name] = verdict

    with caught_signals() as signals, serving(metrics, listen) as url, copy:
        note(f"Mirroring {cluster.context}; metrics at {url}")
        end, blind = time.monotonic() + lasting_s, False
        rehearse_all()
        while not signals and time.monotonic() < end:
            try:
                if copy.follow(_TICK_S):
                    rehearse_all()
            except ClusterUnreachableError as error:
                note(f"warning: {error}")
                time.sleep(quiet_s)
            if blind != bool(copy.watches.blind_since):
                blind = not blind
                note(f"warning: out of step: {copy.watches.reason}" if blind else "In step again.")


def _load(names: list[str], params: dict[str, str], namespace: str) -> "dict[str, Scenario]":
    """Give each scenario the parameters that it declares."""
    from twin.scenarios.loading import read_scenario_file

    files = [read_scenario_file(name) for name in names]
    declared = {name for file in files for name in file.params}
    loaded: dict[str, Scenario] = {}
    for given, file in zip(names, files, strict=True):
        if file.each:
            raise InputError(f"{given}: `each` makes it a sweep, which a mirror does not run")
        # A parameter that no scenario declares is passed on, so that it is reported as unknown.
        own = {k: v for k, v in params.items() if k in file.params or k not in declared}
        scenario = file.fill(own, namespace)
        if loaded.setdefault(scenario.name, scenario) is not scenario:
            raise InputError(f'{given}: another scenario is called "{scenario.name}"; rename one')
    return loaded


def _announce(name: str, verdict: str, was: str | None, reasons: list[str]) -> None:
    change = f" (was {was})" if was else ""
    lines = [f"{datetime.now():%Y-%m-%d %H:%M:%S} {verdict} {name}{change}"]
    lines += [f"  {reason}" for reason in reasons[:_MOST_FINDINGS]]
    emit("\n".join(map(plain, lines)))
