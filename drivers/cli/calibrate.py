"""`twin calibrate`: fits a profile's timings to real runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from twin.drivers.cli import options
from twin.drivers.cli.inputs import load_profile, parse_duration_flag
from twin.drivers.cli.output import note, show
from twin.drivers.cli.progress import progress
from twin.drivers.cli.replay import Snapshots
from twin.errors import InputError
from twin.reports.words import count

if TYPE_CHECKING:
    from twin.drivers.studies.replay.calibrating import Check
    from twin.reports.calibrate import Calibration, Error
    from twin.reports.render.brief import Brief

Recordings = Annotated[
    list[Path], Argument(metavar="RUN...", help="Folders of `twin record` or `twin gameday`.")
]
Checked = Annotated[
    list[Path] | None,
    Option("--check", metavar="RUN", help="A run to measure the error on, unfitted. Repeatable."),
]


def calibrate(
    runs: Recordings,
    out: Annotated[Path, Option("--out", metavar="FILE", help="The profile to write.")],
    check: Checked = None,
    snapshot: Snapshots = None,
    profile: options.ProfileFile = None,
    tolerance: options.Tolerance = "15s",
    output: options.Output = options.OutputFormat.TEXT,
) -> None:
    """Fit start-up, shutdown, detection and controller times to real runs, into a profile.

    What --profile says is kept, unless a run measures it. The error is reported on unfitted runs.
    """
    tolerance_s = parse_duration_flag("--tolerance", tolerance) / 1000
    if output == options.OutputFormat.JUNIT:
        raise InputError("-o junit: a calibration passes no tests; use text, json or markdown")
    folders = [path.resolve() for path in (*runs, *(check or ()))]
    if len(set(folders)) < len(folders):
        raise InputError("a run is named twice, so it would be checked against itself; keep one")
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"{out}: --out names a file in a folder that exists, like profile.yaml")
    from twin.drivers.studies.replay import calibrating
    from twin.drivers.studies.replay.recordings import read_recording
    from twin.scenarios.loading import dump_profile

    base = load_profile(profile)
    with progress("Calibrating"):
        fitted, others = (
            [read_recording(path, snapshot, base) for path in paths]
            for paths in (runs, check or ())
        )
        calibration = calibrating.calibrate(fitted)
        if not calibration.values:
            raise InputError(
                f"{runs[0]}: no pod starts or stops and no node fails, so there is nothing to fit; "
                "record a drain, a rollout or a failure"
            )
        checks = list(calibrating.checks(fitted, others, base, tolerance_s))
    for each in fitted:
        if each.run.source == "twin":
            note(f"warning: the twin made {each.path}, so it says nothing new of a real cluster")
    heading = f"# Fitted by `twin calibrate` to {count(len(runs), 'run')}.\n"
    out.write_text(heading + dump_profile(calibration.added_to(base)), "utf-8")
    show(_brief(calibration, checks), output)
    note(f"Use it with --profile {out}")


def _brief(calibration: "Calibration", checks: "Sequence[Check]") -> "Brief":
    from twin.reports.render.brief import UNLIMITED, Brief, Section, Table, Topic
    from twin.scenarios.fields import written_name
    from twin.scenarios.values import format_duration, format_span

    def said(error: "Error") -> str:
        return (
            f"{error.mean_seconds:.1f} s on average, {error.worst_seconds:.1f} s at worst, "
            f"{count(error.disagreements, 'disagreement')}"
        )

    def fields(error: "Error") -> dict[str, float]:
        return dict(zip(("meanSeconds", "worstSeconds", "disagreements"), error, strict=True))

    fitted, rows = [], []
    for workload, field, value, samples in calibration.values:
        name = written_name(field)
        text = format_duration(value) if isinstance(value, int) else format_span(value)
        fitted.append(
            {"workload": workload or None, "name": name, "value": text, "samples": samples}
        )
        rows.append(("", f"{workload} {name}".strip(), text, f"{samples:,}"))
    sections: list[Section] = [
        Topic("Fitted", []),
        Table("", ("", "Setting", "Value", "Samples"), rows, UNLIMITED),
    ]
    for run, before, after in checks:
        title = f"Error of the forecast on {run}, which the fit has not seen"
        sections.append(Topic(title, [f"before  {said(before)}", f"after   {said(after)}"]))
    if not checks:
        advice = "Measuring it takes a second run with its snapshot, or --check RUN."
        sections.append(Topic("The error is unknown", [advice]))
    checked = [{"run": c.run, "before": fields(c.before), "after": fields(c.after)} for c in checks]
    return Brief(sections, lambda: {"format": 1, "fitted": fitted, "checks": checked})
