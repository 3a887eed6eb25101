"""An audit for programs: its JSON fields, and its JUnit cases."""

from msgspec import to_builtins

from twin.reports.audit.faults import ROUTINE
from twin.reports.audit.result import Audit
from twin.reports.audit.risks import Risk
from twin.reports.audit.words import details_of, headline_of
from twin.reports.render.brief import JunitCase
from twin.reports.studies.brief import case_of


def fields_of(audit: Audit) -> dict[str, object]:
    entry_points = [
        {
            "entryPoint": name,
            "lostSeconds": {kind: cell.lost_seconds for kind, cell in cells.items()},
            "survives": {kind: cell.survives for kind, cell in cells.items()},
        }
        for name, cells in audit.survival.items()
    ]
    faults = {
        kind: {t.fault.target for t in audit.tried if t.fault.kind == kind} for kind in audit.kinds
    }
    return {
        "failOn": audit.fail_on,
        "risks": [risk_fields(audit, risk) for risk in audit.risks],
        "warnings": [risk_fields(audit, risk) for risk in audit.warnings],
        "fixed": [risk.id for risk in audit.fixed],
        "touched": None if audit.touched is None else sorted(audit.touched),
        "entryPoints": entry_points,
        "zones": audit.zones,
        "nodesToAdd": audit.nodes_to_add,
        "faults": {kind: len(targets) for kind, targets in faults.items()},
        "fixes": audit.fixes and {"proven": audit.fixes.proven, **to_builtins(audit.fixes)},
        "unfinished": audit.unfinished,
        "blindSpots": audit.blind_spots,
        "assumptions": audit.assumptions,
    }


def risk_fields(audit: Audit, risk: Risk) -> dict[str, object]:
    worst, finding = risk.worst, risk.worst.finding
    faults = [
        {
            "kind": kind,
            "routine": kind in ROUTINE,
            "target": harm.fault.target,
            "finding": harm.finding.id,
            "cause": harm.finding.cause,
            "fix": harm.finding.fix,
            "lostSeconds": harm.lost_seconds,
            "command": audit.command(harm),
        }
        for kind, harm in risk.by_kind.items()
    ]
    return {
        "id": risk.id,
        "workload": risk.workload,
        "tier": risk.tier,
        "severity": risk.severity,
        "status": risk.status,
        "summary": headline_of(risk),
        "lostSeconds": worst.lost_seconds,
        "lasts": worst.lasts,
        "entryPoints": list(worst.losses),
        "category": finding.category,
        "cause": finding.cause,
        "fix": risk.fix,
        "command": audit.command(worst),
        "faults": faults,
    }


def cases_of(audit: Audit) -> list[JunitCase]:
    """Return a case for each risk. One that does not count towards the verdict is skipped."""
    cases = []
    for risk in audit.risks:
        lines = [f"{key}: {text}" for key, text in details_of(audit, risk)]
        case = case_of(
            risk.id, "UNKNOWN" if risk.severity == "unknown" else "FAIL", headline_of(risk), lines
        )
        cases.append(case if audit.decides(risk) else case._replace(outcome="skipped"))
    return [*cases, case_of("verdict", audit.verdict, audit.verdict, audit.blind_spots)]
