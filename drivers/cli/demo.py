"""`twin demo`: audits an example cluster, and holds a forecast against a recorded game day."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Final

from twin.drivers.cli import options
from twin.drivers.cli.inputs import ClusterFlags
from twin.drivers.cli.output import emit, note, show
from twin.drivers.cli.progress import progress

DEFAULT_OUT: Final = Path("twin-runs/demo")
# One seed finds the same risks as five, in a fifth of the time.
_AUDIT_SEED: Final = 1


def demo(out: options.Out = None, output: options.Output = options.OutputFormat.TEXT) -> int:
    """Audit an example cluster, then compare twin with a game day recorded on a real one.

    Needs no cluster and no network. Exit 0 if twin and reality agree. Only text shows the audit.
    Files go to twin-runs/demo.
    """
    from twin.drivers.demo import SHOP, unpack
    from twin.drivers.saving import Inputs, save_rehearsal
    from twin.drivers.simulated.rehearse import rehearse
    from twin.drivers.studies.audit.asking import audit
    from twin.drivers.studies.runner import Runner
    from twin.reports.audit.brief import audit_brief
    from twin.reports.compare.brief import comparison_brief
    from twin.reports.compare.comparison import Side, compare
    from twin.reports.folder import read_run, staged
    from twin.reports.html.audit import render_audit
    from twin.reports.html.comparison import render_comparison
    from twin.reports.html.page import write_page
    from twin.reports.render.run_brief import run_brief

    out = out or DEFAULT_OUT
    shop_flags = ["--snapshot", str(out / SHOP.name)]
    with staged(out) as folder, progress("Rehearsing the demo"):
        unpack(folder)
        shop = ClusterFlags(snapshot=[str(folder / SHOP.name)]).load_prepared()
        found = audit(Runner(shop), [_AUDIT_SEED], flags=shop_flags)
        write_page(folder / "audit.html", render_audit(found))

        cluster = ClusterFlags(snapshot=[str(folder / "cluster.json")])
        scenario = cluster.load_scenario(str(folder / "scenario.yaml"), None)
        rehearsal = rehearse(cluster.load_prepared(), scenario)
        save_rehearsal(folder / "twin", rehearsal, Inputs(cluster.loaded_snapshot, scenario))
        real = [Side(path.name, [read_run(path).run]) for path in sorted(folder.glob("real-*"))]
        comparison = compare(Side("twin", [run for run, _ in rehearsal.runs]), real)
        write_page(folder / "report.html", render_comparison(comparison, rehearsal))

    compared = comparison_brief(comparison)
    if output == options.OutputFormat.TEXT:
        emit("1. What are a cluster's top risks? `twin audit`, on an example shop:\n\n")
        show(audit_brief(found), output)
        emit("\n2. Is the twin right? A game day, recorded on another cluster.\n\n")
        emit(f"{scenario.description}\n\nThe twin's forecast, from a snapshot taken before:\n\n")
        show(run_brief(rehearsal), output)
        emit("\nThe forecast against three runs on a real cluster:\n\n")
        # The page has the details that other formats fold away.
        compared = replace(compared, sections=[s for s in compared.sections if not s.folded])
    show(compared, output)
    again = ["twin", "audit", *shop_flags, "--seed", str(_AUDIT_SEED)]
    attempt = ["twin", "run", "node-failure", "--set", "node=c1", "--snapshot"]
    note(
        f"\nThe audit's page: {out / 'audit.html'}\n"
        f"Twin against reality: {out / 'report.html'}\n"
        f"The forecast in full: {out / 'twin' / 'report.html'}\n"
        f"Repeat the audit: {shlex.join(again)}\n"
        f"Try your own question: {shlex.join([*attempt, str(out / 'cluster.json')])}"
    )
    return comparison.exit_code
