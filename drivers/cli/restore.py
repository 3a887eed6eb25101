"""`twin restore`: undoes the changes that an interrupted game day left in a cluster."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Final

from typer import Argument, Option

from twin.drivers.cli import options
from twin.drivers.cli.main import INTERNAL_ERROR
from twin.drivers.cli.output import note

if TYPE_CHECKING:
    from twin.drivers.live.restoring import Restoration

_PATIENCE_S: Final = 5

FaultCommandFlag = Annotated[
    str | None,
    Option(
        "--fault-command",
        metavar="'CMD {action} {node}'",
        help="What crashes, partitions and recovers a node's host. It runs without a shell.",
    ),
]


def restore(
    run: Annotated[Path, Argument(metavar="RUN", help="The game day's folder.")],
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    fault_command: FaultCommandFlag = None,
) -> int:
    """Undo what a game day left when it was killed. Safe to repeat.

    The kubeconfig, context and fault command are the game day's, unless given.
    """
    from twin.drivers.live import restoring
    from twin.drivers.live.client import LiveCluster, connect
    from twin.drivers.live.faults import FaultCommand
    from twin.drivers.live.journal import FILE_NAME, Journal
    from twin.drivers.live.signals import caught_signals

    faults = FaultCommand.parse(fault_command) if fault_command else None
    with Journal.reopen(run) as journal, caught_signals():
        if not journal.pending:
            note("Nothing is left to undo.")
            return 0
        header = journal.header
        # Another user's journal could name a command or a kubeconfig that runs anything.
        trusted = sys.platform == "win32" or (run / FILE_NAME).stat().st_uid == os.getuid()
        if faults is None and header.fault_command and trusted:
            folder = header.working_directory
            faults = FaultCommand(header.fault_command, folder if Path(folder).is_dir() else ".")
        present = any(map(os.path.isfile, header.kubeconfig.split(os.pathsep)))
        own = header.kubeconfig if present and trusted else None

        def reach() -> LiveCluster:
            # Another kubeconfig may name its contexts differently. The journal checks the cluster.
            same_file = own and (not kubeconfig or str(Path(kubeconfig).absolute()) == own)
            return connect(kubeconfig or own, context or (header.context if same_file else None))

        restoration = restoring.restore(journal, reach, faults, _PATIENCE_S)
    report(restoration, run)
    return INTERNAL_ERROR if restoration.failed else 0


def report(restoration: "Restoration", folder: Path) -> None:
    for line in restoration.undone:
        note(f"restored  {line}")
    for line in restoration.left:
        note(f"left      {line}")
    for line in restoration.failed:
        note(f"error: not restored: {line}")
    if restoration.failed:
        note(f"Changes are still in the cluster. Run `twin restore {folder}` to try again.")
    else:
        note("All of our changes that can be undone are undone.")
