"""`twin demo`: rehearses a recorded game day, and compares the forecast with what happened."""

import shlex
from pathlib import Path
from typing import Final

from twin.drivers.cli import options
from twin.drivers.cli.inputs import ClusterFlags
from twin.drivers.cli.output import emit, note, show
from twin.drivers.cli.progress import progress

DEFAULT_OUT: Final = Path("twin-runs/demo")


def demo(out: options.Out = None, output: options.Output = options.OutputFormat.TEXT) -> int:
    """Rehearse a game day that was recorded on a real cluster, and compare twin with reality.

    Needs no cluster and no network. Exit 0 if they agree. Files go to twin-runs/demo.
    """
    from twin.drivers.demo import unpack
    from twin.drivers.saving import Inputs, save_rehearsal
    from twin.drivers.simulated.rehearse import rehearse
    from twin.reports.compare.brief import comparison_brief
    from twin.reports.compare.comparison import Side, compare
    from twin.reports.folder import read_run, staged
    from twin.reports.html.comparison import render_comparison
    from twin.reports.html.page import write_page
    from twin.reports.render.run_brief import run_brief

    out = out or DEFAULT_OUT
    with staged(out) as folder, progress("Rehearsing the game day"):
        unpack(folder)
        cluster = ClusterFlags(snapshot=[str(folder / "cluster.json")])
        scenario = cluster.load_scenario(str(folder / "scenario.yaml"), None)
        rehearsal = rehearse(cluster.load_prepared(), scenario)
        save_rehearsal(folder / "twin", rehearsal, Inputs(cluster.loaded_snapshot, scenario))
        real = [Side(path.name, [read_run(path).run]) for path in sorted(folder.glob("real-*"))]
        comparison = compare(Side("twin", [run for run, _ in rehearsal.runs]), real)
        write_page(folder / "report.html", render_comparison(comparison, rehearsal))

    if output == options.OutputFormat.TEXT:
        emit(f"{scenario.description}\n\nThe twin's forecast, from a snapshot taken before:\n\n")
        show(run_brief(rehearsal), output)
        emit("\nThe forecast against three runs on a real cluster:\n\n")
    show(comparison_brief(comparison), output)
    attempt = ["twin", "run", "node-failure", "--set", "node=c1", "--snapshot"]
    note(
        f"\nTwin against reality: {out / 'report.html'}\n"
        f"The forecast in full: {out / 'twin' / 'report.html'}\n"
        f"Try your own question: {shlex.join([*attempt, str(out / 'cluster.json')])}"
    )
    return comparison.exit_code
