"""`twin replay`: derives a scenario from a recording, rehearses it, and compares the two."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from twin.drivers.cli import options
from twin.drivers.cli.destination import reserve
from twin.drivers.cli.inputs import SeedFlags, load_profile, parse_duration_flag
from twin.drivers.cli.output import note, show
from twin.drivers.cli.progress import progress
from twin.errors import InputError
from twin.reports.words import count

Snapshots = Annotated[
    list[str] | None,
    Option("--snapshot", metavar="PATH", help="The cluster at time zero, for a bare timeline."),
]
Out = Annotated[
    Path | None,
    Option("--out", metavar="FOLDER", help="Where the twin's run goes. By default RUN/replay."),
]


def replay(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder that `twin record` wrote.")],
    seeds: SeedFlags,
    snapshot: Snapshots = None,
    profile: options.ProfileFile = None,
    tolerance: options.Tolerance = "15s",
    out: Out = None,
    output: options.Output = options.OutputFormat.TEXT,
) -> int:
    """Work out what was done in a recording, write that as a scenario, rehearse it and compare.

    Exit 0 if the twin agrees with the recording, and 1 if it does not.
    """
    tolerance_s = parse_duration_flag("--tolerance", tolerance) / 1000
    from twin.drivers.live.folder import COMPARISON
    from twin.drivers.saving import Inputs, save_rehearsal
    from twin.drivers.simulated.rehearse import rehearse
    from twin.drivers.studies.replay.recordings import read_recording
    from twin.reports.calibrate.fitting import fit
    from twin.reports.compare.brief import comparison_brief
    from twin.reports.compare.comparison import Side, compare
    from twin.reports.html.comparison import render_comparison
    from twin.reports.html.page import write_page
    from twin.scenarios.documents import dump_documents

    recording = read_recording(run, snapshot, load_profile(profile) if profile else None)
    if (prepared := recording.prepared) is None:
        raise InputError(f"{run}: has no snapshot among its inputs; give one with --snapshot")
    out = out or recording.path / "replay"
    if out.resolve() == recording.path.resolve():
        raise InputError(f"--out {out}: would replace the recording; choose another")
    reserve(out)
    scenario = recording.scenario(fit([recording.real_run], recording.settings))
    with progress("Rehearsing"):
        rehearsal = rehearse(prepared, scenario, seeds.chosen)
        twin = Side("replay", [each.run for each in rehearsal.runs])
        comparison = compare(twin, [Side("recording", [recording.without_steps()])], tolerance_s)
        inputs = Inputs(
            prepared.base.snapshot, scenario, prepared.profile, (), recording.scheduler_config
        )
        save_rehearsal(out, rehearsal, inputs)
        write_page(out / COMPARISON, render_comparison(comparison))
    note(f"The recording shows {count(len(scenario.steps), 'step')}")
    derived = scenario.with_fields(behaviors=recording.derived.behaviors).written()
    shown = {k: v for k, v in derived.items() if k in ("steps", "behaviors", "settings") and v}
    if shown:
        note(dump_documents([shown]).rstrip())
    for text in recording.derived.notes:
        note(f"warning: {text}")
    show(comparison_brief(comparison), output)
    note(f"The scenario, a {rehearsal.verdict}: {out / 'inputs' / 'scenario.yaml'}")
    return comparison.exit_code
