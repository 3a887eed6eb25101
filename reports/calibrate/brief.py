"""What `twin calibrate` says: the fitted values, and how well they forecast other runs."""

from collections.abc import Sequence

from msgspec import to_builtins

from twin.reports.calibrate.calibration import Calibration
from twin.reports.calibrate.fitting import Check, Error
from twin.reports.render.brief import UNLIMITED, Brief, Section, Table, Topic
from twin.reports.words import count, listing, percent
from twin.scenarios.fields import written_name
from twin.scenarios.values import format_duration, format_span


def calibration_brief(
    calibration: Calibration,
    checks: Sequence[Check],
    *,
    better: bool | None,
    of_runs: bool,
    producers: list[str],
    notes: list[str],
) -> Brief:
    """`producers` and `notes` are those of what Prometheus measured."""

    def said(error: Error) -> str:
        return (
            f"{error.mean_seconds:.1f} s on average, {error.worst_seconds:.1f} s at worst, "
            f"{count(error.disagreements, 'disagreement')}"
        )

    def fields(error: Error) -> dict[str, float]:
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
    if producers:
        calls = [
            ("", c.caller, c.service, f"{c.rate_per_second or 0:g}/s", percent(c.share))
            for c in calibration.calls
        ]
        found = f"{count(len(calls), 'call')} in the series of {listing(producers, 9)}"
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
        "producers": producers,
        "notes": notes,
    }
    return Brief(sections, lambda: document)
