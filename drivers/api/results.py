"""What the Python API returns: a verdict with its findings, and tables."""

from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from twin.drivers.api.flags import check_choice
from twin.reports import frames
from twin.reports.audit.document import risk_fields
from twin.reports.audit.result import Audit
from twin.reports.rehearsal import Rehearsal
from twin.reports.render.formats import render
from twin.reports.render.outline import sentence
from twin.reports.render.run_brief import run_brief
from twin.reports.studies.sweep import Sweep
from twin.reports.verdict.judgement import Finding, Verdict
from twin.run import Run

if TYPE_CHECKING:
    from pandas import DataFrame

OutputFormat: TypeAlias = Literal["text", "json", "markdown", "junit", "html"]


class _Verdict:
    def __init__(self, name: str, judged: Rehearsal | Sweep, worst: Rehearsal) -> None:
        self.name: str = name
        self.verdict: Verdict = judged.verdict
        # The findings of all seeds, worst first.
        self.findings: tuple[Finding, ...] = judged.findings
        self.assumptions: tuple[str, ...] = judged.assumptions
        # The seed that reproduces the worst run; None for a recording.
        self.seed: int | None = worst.worst.run.seed

    @property
    def passed(self) -> bool:
        """True only for PASS, and so False for UNKNOWN."""
        return self.verdict == "PASS"

    def __bool__(self) -> bool:
        """A result is true only if it passed, so `assert result` checks the verdict."""
        return self.passed

    def __repr__(self) -> str:
        worst = f": {sentence(self.findings[0])}" if self.findings and not self.passed else ""
        return f"<{self.verdict} {self.name}, seed {self.seed}{worst}>"


class Result(_Verdict):
    """A rehearsal or a recording. Tables cover every seed, and their times are in seconds."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        super().__init__(rehearsal.name, rehearsal, rehearsal)
        self._rehearsal = rehearsal

    def entry_points(self) -> "DataFrame":
        """Return a row for each entry point: its lost seconds, and their root causes."""
        return frames.entry_points_frame(self._rehearsal.runs)

    def losses(self) -> "DataFrame":
        """Return a row for each change in an entry point's error rate."""
        return frames.losses_frame(runs_of(self))

    def workloads(self) -> "DataFrame":
        """Return a row for each affected workload."""
        return frames.workloads_frame(self._rehearsal.runs)

    def timeline(self) -> "DataFrame":
        """Return a row for each event."""
        return frames.timeline_frame(runs_of(self))

    def traffic(self) -> "DataFrame":
        """Return a row for each second and Service."""
        return frames.traffic_frame(runs_of(self))

    def replicas(self) -> "DataFrame":
        """Return a row for each change in a workload's desired, Ready or serving pods."""
        return frames.replicas_frame(runs_of(self))

    def downtime(self) -> "DataFrame":
        """Return a row for each workload and part of its outage: detection, start-up, ..."""
        return frames.downtime_frame(runs_of(self))

    def render(self, output: OutputFormat = "text") -> str:
        check_choice("output", output, get_args(OutputFormat))
        if output == "html":
            from twin.reports.html.run import render_run

            return str(render_run(self._rehearsal))
        return render(run_brief(self._rehearsal), output)


class SweepResult(_Verdict):
    """A scenario's outcome on each target. The verdict is the worst target's."""

    def __init__(self, sweep: Sweep) -> None:
        super().__init__(sweep.scenario, sweep, sweep.results[0].rehearsal)
        self._sweep = sweep

    def targets(self) -> "DataFrame":
        """Return a row for each target, worst first, with its worst seed and finding."""
        from pandas import DataFrame

        rows = []
        for target, rehearsal in self._sweep.results:
            run, judgement = rehearsal.worst
            worst = next(map(sentence, rehearsal.findings), "")
            figures = judgement.downtime_seconds, worst, judgement.lost_seconds
            rows.append((target.name, rehearsal.verdict, run.seed, *figures))
        columns = ["target", "verdict", "seed", "downtime_seconds", "finding", "lost_seconds"]
        return DataFrame(rows, columns=columns)

    def render(self, output: OutputFormat = "text") -> str:
        from twin.reports.studies.sweep_brief import sweep_brief

        check_choice("output", output, get_args(OutputFormat))
        brief = sweep_brief(self._sweep)
        if output == "html":
            from twin.reports.html.page import render_page

            return str(render_page("study.html", study="sweep", brief=brief))
        return render(brief, output)


class AuditResult:
    """A cluster's risks. It is true only if it passed, so `assert result` checks the verdict."""

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self.verdict: Verdict = audit.verdict
        self.passed: bool = audit.verdict == "PASS"
        # Worst first, each with the fields of `twin audit -o json`.
        self.risks: list[dict[str, Any]] = [risk_fields(audit, risk) for risk in audit.risks]
        self.warnings: list[dict[str, Any]] = [risk_fields(audit, w) for w in audit.warnings]
        # With `fix`, the text of each file of proven changes, by its name.
        self.files: dict[str, str] = audit.fixes.files if audit.fixes else {}
        self.blind_spots: tuple[str, ...] = audit.blind_spots
        self.assumptions: tuple[str, ...] = audit.assumptions

    def entry_points(self) -> "DataFrame":
        """Return a row for each entry point and kind of fault, with its worst target."""
        from pandas import DataFrame

        rows = [
            (name, kind, cell.survives, cell.lost_seconds, cell.worst.fault.target)
            for name, cells in self._audit.survival.items()
            for kind, cell in cells.items()
        ]
        return DataFrame(
            rows, columns=["entry_point", "fault", "survives", "lost_seconds", "target"]
        )

    def render(self, output: OutputFormat = "text") -> str:
        from twin.reports.audit.brief import audit_brief

        check_choice("output", output, get_args(OutputFormat))
        if output == "html":
            from twin.reports.html.audit import render_audit

            return str(render_audit(self._audit))
        return render(audit_brief(self._audit), output)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        worst = f": {self.risks[0]['summary']}" if self.risks and not self.passed else ""
        return f"<{self.verdict} audit{worst}>"


def runs_of(result: Result) -> list[Run]:
    return [judged.run for judged in result._rehearsal.runs]
