"""`twin calibrate`: fits a profile to real runs, and to what Prometheus has measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from twin.drivers.cli import options
from twin.drivers.cli.destination import check_file
from twin.drivers.cli.inputs import load_profile, parse_duration_flag, parse_positive_duration
from twin.drivers.cli.output import note, show
from twin.drivers.cli.progress import progress
from twin.errors import InputError, located
from twin.reports.words import count, listing

if TYPE_CHECKING:
    from twin.drivers.live.prometheus.measuring import Measurement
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
        window_ms = parse_positive_duration("--window", self.window, like="1h")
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
    check_file(out, like="profile.yaml")
    from twin.drivers.studies.replay import calibrating
    from twin.drivers.studies.replay.recordings import read_recording
    from twin.reports.calibrate.brief import calibration_brief
    from twin.reports.files import replace_file
    from twin.scenarios.loading import dump_profile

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
    brief = calibration_brief(
        calibration,
        checks,
        better=better,
        of_runs=bool(runs),
        producers=measured.producers,
        notes=measured.notes,
    )
    show(brief, output)
    note(advice)
