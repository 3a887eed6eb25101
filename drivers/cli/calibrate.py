"""`twin calibrate`: fits a profile to real runs, and to what Prometheus has measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from twin.drivers.cli import options
from twin.drivers.cli.inputs import load_profile, parse_duration_flag
from twin.drivers.cli.output import note, show
from twin.drivers.cli.progress import progress
from twin.errors import InputError, located
from twin.reports.words import count, listing, percent

if TYPE_CHECKING:
    from twin.drivers.live.prometheus.measuring import Measurement
    from twin.drivers.studies.replay.calibrating import Check
    from twin.reports.calibrate.calibration import Calibration
    from twin.reports.calibrate.fitting import Error
    from twin.reports.render.brief import Brief
    from twin.scenarios.profile import Profile

Recordings = Annotated[
    list[Path] | None,
    Argument(metavar="[RUN...]", help="Folders of `twin record` or `twin gameday`."),
]
Checked = Annotated[
    list[Path] | None,
    Option("--check", metavar="RUN", help="A run to measure the error on, unfitted. Repeatable."),
]
Snapshots = Annotated[
    list[str] | None,
    Option(
        "--snapshot",
        metavar="PATH",
        help="The cluster: for a bare timeline, and to match the names in series.",
    ),
]


@dataclass(frozen=True)
class PrometheusFlags:
    url: Annotated[
        str | None,
        Option("--prometheus", metavar="URL", help="Read calls and start-up times from here."),
    ] = None
    token_file: options.TokenFile = None
    headers: options.Headers = None
    window: Annotated[
        str, Option("--window", metavar="DURATION", help="How far back to read Prometheus.")
    ] = "1h"
    namespace: Annotated[
        str,
        Option("-n", "--namespace", metavar="NAME", help="For names that have no namespace."),
    ] = "default"

    def measure(self, snapshots: Sequence[str] | None, profile: "Profile") -> "Measurement":
        from twin.drivers.inputs.cluster import read_snapshot
        from twin.drivers.live.prometheus.client import Prometheus
        from twin.drivers.live.prometheus.measuring import Measurement, measure
        from twin.drivers.simulated.prepared import prepare
        from twin.reports.calibrate.calibration import Calibration
        from twin.scenarios.names import parse_namespace

        if self.url is None:
            if self.token_file or self.headers:
                raise InputError("--token-file and --header are for Prometheus; add --prometheus")
            return Measurement(Calibration(), [], [])
        server = Prometheus(self.url, self.token_file, self.headers or ())
        if not (window_ms := parse_duration_flag("--window", self.window)):
            raise InputError("--window: cannot be 0; write it like 1h")
        with located("-n"):
            namespace = parse_namespace(self.namespace)
        base = prepare(read_snapshot(snapshots, namespace), profile).base if snapshots else None
        return measure(server, window_ms, base, namespace)


def calibrate(
    runs: Recordings = None,
    *,
    out: Annotated[Path, Option("--out", metavar="FILE", help="The profile to write.")],
    prometheus: PrometheusFlags,
    check: Checked = None,
    snapshot: Snapshots = None,
    profile: options.ProfileFile = None,
    tolerance: options.Tolerance = "15s",
    output: options.Output = options.OutputFormat.TEXT,
) -> None:
    """Fit a profile to real runs, to what Prometheus has measured, or to both.

    Runs give start-up, shutdown, detection and controller times, and the calls that proved
    optional. Prometheus gives calls, their rates and start-up times.

    What --profile says is kept, unless it is measured. The error is reported on unfitted runs.
    """
    tolerance_s = parse_duration_flag("--tolerance", tolerance) / 1000
    runs, check = runs or [], check or []
    if output == options.OutputFormat.JUNIT:
        raise InputError("-o junit: a calibration passes no tests; use text, json or markdown")
    if not runs and prometheus.url is None:
        raise InputError("nothing to calibrate from; name a RUN, or give --prometheus URL")
    folders = [path.resolve() for path in (*runs, *check)]
    if len(set(folders)) < len(folders):
        raise InputError("a run is named twice, so it would be checked against itself; keep one")
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"{out}: --out names a file in a folder that exists, like profile.yaml")
    from twin.drivers.studies.replay import calibrating
    from twin.drivers.studies.replay.recordings import read_recording
    from twin.reports.files import replace_file
    from twin.reports.unrestored import check_replaceable
    from twin.scenarios.loading import dump_profile

    check_replaceable([out])
    base = load_profile(profile)
    with progress("Calibrating"):
        measured = prometheus.measure(snapshot, base)
        fitted, others = (
            [read_recording(path, snapshot, base) for path in paths] for paths in (runs, check)
        )
        calibration = calibrating.calibrate(fitted, measured.calibration)
        if not (calibration.values or calibration.optional or measured.producers):
            raise InputError(
                f"{runs[0]}: no pod starts or stops and no node fails, so there is nothing to fit; "
                "record a drain, a rollout or a failure"
            )
        checks = list(calibrating.checks(fitted, others, measured.calibration, base, tolerance_s))
    for each in fitted:
        if each.run.source == "twin":
            note(f"warning: the twin made {each.path}, so it says nothing new of a real cluster")
    for text in measured.notes:
        note(f"warning: {text}")
    sources = [count(len(runs), "run")] * bool(runs) + ["Prometheus"] * bool(measured.producers)
    heading = f"# Fitted by `twin calibrate` to {listing(sources)}.\n"
    better = calibrating.improves(checks)
    if better is False and profile and Path(profile).resolve() == out.resolve():
        advice = f"{out} is left as it was; another --out would get the fit"
    else:
        replace_file(out, [(heading + dump_profile(calibration.added_to(base))).encode()])
        advice = (
            f"It is in {out} all the same" if better is False else f"Use it with --profile {out}"
        )
    show(_brief(calibration, measured, checks, bool(runs), better), output)
    note(advice)


def _brief(
    calibration: "Calibration",
    measured: "Measurement",
    checks: "Sequence[Check]",
    of_runs: bool,
    better: bool | None,
) -> "Brief":
    from msgspec import to_builtins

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
    sections: list[Section] = []
    if better is False:
        title = "Not recommended: the fit is no better on the runs that it has not seen"
        sections.append(Topic(title, ["Keep the timings that you have, or fit to more runs."]))
    if rows:
        header = "", "Setting", "Value", "Samples"
        sections += [Topic("Fitted", []), Table("", header, rows, UNLIMITED)]
    if measured.producers:
        calls = [
            ("", c.caller, c.service, f"{c.rate_per_second or 0:g}/s", percent(c.share))
            for c in calibration.calls
        ]
        found = f"{count(len(calls), 'call')} in the series of {listing(measured.producers, 9)}"
        table = Table("", ("", "Caller", "Service", "Rate", "Share"), calls, UNLIMITED)
        sections += [Topic(f"Measured {found}", []), table]
    if calibration.optional:
        title = "Marked optional, since the traffic of the run went on while the Service was down"
        marked = [f"{caller} does without {service}" for caller, service in calibration.optional]
        advice = "Remove a mark if requests that the run did not send need that Service."
        sections.append(Topic(title, [*marked, advice]))
    for run, before, after in checks:
        title = f"Error of the forecast on {run}, which the fit has not seen"
        sections.append(Topic(title, [f"before  {said(before)}", f"after   {said(after)}"]))
    if of_runs and not checks:
        advice = "Measuring it takes a second run with its snapshot, or --check RUN."
        sections.append(Topic("The error is unknown", [advice]))
    checked = [{"run": c.run, "before": fields(c.before), "after": fields(c.after)} for c in checks]
    document = {
        "format": 1,
        "fitted": fitted,
        "checks": checked,
        "recommended": better,
        "calls": [to_builtins(call) | {"share": call.share} for call in calibration.calls],
        "optional": [{"from": caller, "to": service} for caller, service in calibration.optional],
        "producers": measured.producers,
        "notes": measured.notes,
    }
    return Brief(sections, lambda: document)
