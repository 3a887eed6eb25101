"""`twin calibrate`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from twin.drivers.cli import options
from twin.drivers.cli.inputs import load_profile, parse_duration_flag
from twin.drivers.cli.output import emit, note
from twin.drivers.cli.progress import progress
from twin.drivers.cli.replay import Snapshots
from twin.errors import InputError

if TYPE_CHECKING:
    from twin.drivers.studies.replay.calibrating import Check
    from twin.reports.calibrate import Calibration, Error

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
    from twin.reports.words import count
    from twin.scenarios.loading import dump_profile
    from twin.words import plain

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
    if output == options.OutputFormat.JSON:
        emit(_json(calibration, checks))
    elif output == options.OutputFormat.MARKDOWN:
        # Indented, it is a code block that nothing in a name can end.
        emit("\n".join(f"    {plain(line)}".rstrip() for line in _lines(calibration, checks)))
    else:
        emit("\n".join(map(plain, _lines(calibration, checks))))
    note(f"Use it with --profile {out}")


def _values(calibration: "Calibration") -> Iterator[tuple[str, str, str, int]]:
    from twin.scenarios.fields import written_name
    from twin.scenarios.values import format_duration, format_span

    for workload, field, value, samples in calibration.values:
        text = format_duration(value) if isinstance(value, int) else format_span(value)
        yield workload, written_name(field), text, samples


def _lines(calibration: "Calibration", checks: "Sequence[Check]") -> Iterator[str]:
    from twin.reports.words import count

    def said(error: "Error") -> str:
        return (
            f"{error.mean_seconds:.1f} s on average, {error.worst_seconds:.1f} s at worst, "
            f"{count(error.disagreements, 'disagreement')}"
        )

    rows = [(f"{w} {field}".strip(), text, n) for w, field, text, n in _values(calibration)]
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]  # type: ignore[arg-type]
    yield "Fitted"
    for what, text, samples in rows:
        yield f"  {what:<{widths[0]}}  {text:<{widths[1]}}  {count(samples, 'sample')}"
    yield ""
    if not checks:
        yield "The error is unknown: that takes a second run with its snapshot, or --check RUN."
        return
    yield "Error of the forecast, on runs that the fit has not seen"
    for run, before, after in checks:
        yield from (f"  {run}", f"    before  {said(before)}", f"    after   {said(after)}")


def _json(calibration: "Calibration", checks: "Sequence[Check]") -> str:
    from twin.reports.render.document import json_document

    def error(of: "Error") -> dict[str, float]:
        return dict(zip(("meanSeconds", "worstSeconds", "disagreements"), of, strict=True))

    fitted = [
        {"workload": workload or None, "name": name, "value": text, "samples": samples}
        for workload, name, text, samples in _values(calibration)
    ]
    checked = [{"run": c.run, "before": error(c.before), "after": error(c.after)} for c in checks]
    return json_document({"format": 1, "fitted": fitted, "checks": checked})
