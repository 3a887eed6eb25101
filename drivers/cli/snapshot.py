"""`twin snapshot`: saves a live cluster to a file."""

from pathlib import Path
from typing import Annotated

from typer import Option

from twin.drivers.cli import options
from twin.drivers.cli.destination import check_file
from twin.drivers.cli.output import note
from twin.drivers.cli.progress import progress
from twin.drivers.python_gc import long_lived
from twin.reports.words import count


def snapshot(
    out: Annotated[
        Path, Option("--out", metavar="FILE", help="Where to save it; gzipped if it ends in .gz.")
    ],
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    secrets: Annotated[
        bool, Option("--secrets", help="List Secrets too. Only their names and keys are kept.")
    ] = False,
    probe: Annotated[
        bool,
        Option(
            "--probe-admission",
            help="Create each workload's pod as a dry run, and keep what admission answers.",
        ),
    ] = False,
) -> None:
    """Save a live cluster for --snapshot. It changes nothing, and keeps no secret."""
    from twin.drivers.inputs.snapshot.writing import write_snapshot
    from twin.drivers.live.snapshot import take_snapshot

    check_file(out, like="cluster.json.gz")
    with long_lived(), progress("Reading the live cluster") as bar:
        taken = take_snapshot(kubeconfig, context, bar.update, secrets=secrets, probe=probe)
    write_snapshot(taken, out)
    for text in taken.notes:
        note(f"warning: {text}")
    nodes, pods = (len(taken.objects.get(kind, ())) for kind in ("Node", "Pod"))
    note(f"Saved {count(nodes, 'node')} and {count(pods, 'pod')} of {taken.version} to {out}")
