"""`twin restore`: undoes the changes that an interrupted game day left in a cluster."""

import os
import shlex
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Final

from typer import Argument, Option

from twin.drivers.api.flags import parse_params
from twin.drivers.cli import options
from twin.drivers.cli.inputs import parse_positive_duration
from twin.drivers.cli.main import INTERNAL_ERROR
from twin.drivers.cli.output import note
from twin.errors import ClusterUnreachableError, InputError

if TYPE_CHECKING:
    from twin.drivers.live.commands import Commands
    from twin.drivers.live.journal import Header
    from twin.drivers.live.undoing import Restoration

_PATIENCE_S: Final = 5
_TIMEOUT: Final = "1m"

Folder = Annotated[
    Path | None,
    Argument(metavar="[RUN]", help="The game day's folder. Without it, give --context."),
]
Played = Annotated[
    str | None,
    Option("--scenario", metavar="FILE", help="Take the steps' undo commands from this scenario."),
]


@dataclass(frozen=True)
class FaultFlags:
    fault_command: Annotated[
        str | None,
        Option(
            "--fault-command",
            metavar="'CMD {action} {node}'",
            help="What crashes, partitions and recovers a node's host. It runs without a shell.",
        ),
    ] = None
    fault_timeout: Annotated[
        str | None,
        Option(
            "--fault-timeout",
            metavar="DURATION",
            help=f"How long a command, a fault or a node's return may take. By default {_TIMEOUT}.",
        ),
    ] = None

    def commands(self) -> "Commands":
        from twin.drivers.live.commands import Command, Commands

        timeout_s = (
            parse_positive_duration("--fault-timeout", self.fault_timeout or _TIMEOUT) / 1000
        )
        if not self.fault_command:
            return Commands(timeout_s)
        fault = Command.parse(self.fault_command, "--fault-command", "{action}", "{node}")
        return Commands(timeout_s, fault)


def restore(
    run: Folder = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    *,
    faults: FaultFlags,
    scenario: Played = None,
    params: options.Params = None,
) -> int:
    """Undo what a game day left when it was killed. Safe to repeat.

    With a folder, the kubeconfig, context and commands are the game day's, unless given. Without
    one, the journal's copy in the cluster is used, which holds no commands.
    """
    if run is None and not context:
        raise InputError("name the game day's folder, or its cluster with --context NAME")
    from twin.drivers.live import lock, restoring
    from twin.drivers.live.client import ApiError, LiveCluster, connect
    from twin.drivers.live.journal import Journal
    from twin.reports.signals import caught_signals
    from twin.reports.unrestored import JOURNAL

    commands = faults.commands()
    journal = Journal.reopen(run) if run else lock.abandoned_journal(connect(kubeconfig, context))
    with journal or ExitStack(), caught_signals():
        if not (journal and journal.pending):
            note("Nothing is left to undo.")
            return 0
        header = journal.header
        # Another user's journal could name a command or a kubeconfig that runs anything.
        if run and sys.platform != "win32" and (run / JOURNAL).stat().st_uid != os.getuid():
            header = header.without_commands()
        commands = _completed(commands, header, scenario, params)
        if not faults.fault_timeout:
            commands = commands._replace(timeout_s=header.fault_timeout_seconds)
        present = any(map(os.path.isfile, header.kubeconfig.split(os.pathsep)))
        own = header.kubeconfig if present else None

        @cache
        def reach() -> LiveCluster:
            # Another kubeconfig may name its contexts differently. The journal checks the cluster.
            same_file = own and (not kubeconfig or str(Path(kubeconfig).absolute()) == own)
            return connect(kubeconfig or own, context or (header.context if same_file else None))

        # Hosts are recovered even if the cluster does not answer.
        with suppress(ApiError, ClusterUnreachableError):
            lock.check_no_other_day(reach(), header.id)
        restoration = restoring.restore(journal, reach, commands, _PATIENCE_S, note)
        if restoration.failed:
            with suppress(ClusterUnreachableError):
                lock.Lock(reach(), journal).try_to_renew()
    report(restoration, run, header.context if run else context or "")
    return INTERNAL_ERROR if restoration.failed else 0


def _completed(
    given: "Commands", header: "Header", scenario: str | None, params: list[str] | None
) -> "Commands":
    """Add the journal's commands, and the scenario's, to those of the flags."""
    from twin.drivers.live.commands import Command

    undo = dict(header.undo_commands)
    if scenario:
        from twin.drivers.live.gameday.plan import undo_commands
        from twin.scenarios.loading import load_scenario

        undo |= undo_commands(load_scenario(scenario, parse_params(params)), header.id)
    own = Command(header.fault_command, header.working_directory) if header.fault_command else None
    return given._replace(fault=given.fault or own, undo=undo)


def report(restoration: "Restoration", folder: Path | None, context: str) -> None:
    """Say what is left. What was undone has been said as it happened."""
    from twin.drivers.live.folder import note_restoration

    if folder:
        note_restoration(folder, restoration.undone, restoration.left, restoration.failed)
    for line in restoration.left:
        note(f"left      {line}")
    for line in restoration.failed:
        note(f"error: not restored: {line}")
    if restoration.failed:
        again = shlex.join([str(folder)] if folder else ["--context", context])
        note(f"Changes and the lock are still in the cluster. To try again: twin restore {again}")
    elif restoration.left:
        note("All else that can be undone is undone.")
    else:
        note("All of our changes that can be undone are undone.")
