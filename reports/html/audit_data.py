"""What the scripts of an audit's page draw from."""

from typing import Final

from twin.graph import Graph
from twin.reports.audit.change import REGRESSIONS
from twin.reports.audit.faults import Kind
from twin.reports.audit.harms import Harm
from twin.reports.audit.result import Audit, Survival
from twin.reports.audit.risks import Risk
from twin.reports.audit.words import details_of, headline_of, loss_figure
from twin.reports.graph.links import behind, links_of
from twin.reports.html.audit_faults import Shown, Tally, run_id
from twin.reports.html.map_colours import tone_of
from twin.reports.render.impact import in_background, root_of
from twin.reports.words import lost, span

Json = dict[str, object]
# A cause is most of a finding's size, so only a run's worst findings keep theirs.
_MOST_EXPLAINED: Final = 30
_STATUSES: Final = {"unchanged": "old", "latent": "after any restart"}


def data_of(audit: Audit, runs: list[Shown], kinds: list[Tally]) -> Json:
    return {
        "groups": _groups(audit),
        "kinds": [kind._asdict() for kind in kinds],
        "runs": [_run(audit, run) for run in runs],
        "table": _entry_rows(audit) or _risk_rows(audit),
        "graph": _graph(audit.graph),
    }


def _groups(audit: Audit) -> list[Json]:
    """The first group that `leads` and is not empty is open, and the others are folded."""
    of_change = audit.fail_on == "new"
    warnings = sorted(audit.warnings, key=lambda risk: risk.status not in REGRESSIONS)
    groups = [
        ("risk", True, [risk for risk in audit.deciding if risk.severity != "unknown"]),
        ("doubt", True, [risk for risk in audit.deciding if risk.severity == "unknown"]),
        ("warning", not of_change, warnings),
        ("old risk" if of_change else "background risk", False, audit.aside),
    ]
    fixed = [_about(risk) | {"tone": "fixed", "labels": ["fixed"]} for risk in audit.fixed]
    return [
        *({"noun": n, "leads": x, "risks": [_risk(audit, r) for r in rs]} for n, x, rs in groups),
        {"noun": "fixed risk", "leads": True, "risks": fixed},
    ]


def _about(risk: Risk) -> Json:
    refs = {risk.workload, *(name for harm in risk.by_kind.values() for name in harm.losses)}
    return {"headline": headline_of(risk), "tier": risk.tier, "refs": sorted(filter(None, refs))}


def _risk(audit: Audit, risk: Risk) -> Json:
    status = [_STATUSES.get(risk.status, risk.status)] if risk.status else []
    return _about(risk) | {
        "tone": risk.severity if audit.decides(risk) or risk.severity == "warning" else "info",
        "labels": [*status, "doubt" if risk.severity == "unknown" else risk.severity],
        "faults": [_harm(harm) for harm in risk.by_kind.values()],
        # The faults are shown as buttons, in place of the words for them.
        "details": [(key, text) for key, text in details_of(audit, risk) if text and key != "when"],
    }


def _harm(harm: Harm) -> Json:
    finding = harm.finding
    if harm.losses:
        worst = max(harm.losses.values(), key=lambda loss: (loss.lasting, loss.seconds))
        figure = loss_figure(worst.seconds, worst.lasting)
    elif finding.code == "drain-blocked":
        figure = "blocked"
    elif harm.lasts:
        figure = "no end"
    else:
        figure = f"dark {span(finding.downtime_seconds)}" if finding.code == "dark" else ""
    return {
        "run": run_id(harm.fault, harm.seed),
        "kind": harm.fault.kind,
        "tone": finding.severity,
        "figure": figure,
        "focus": finding.workload,
    }


def _run(audit: Audit, run: Shown) -> Json:
    fault, outcome = run.tried
    judgement = outcome.judgement
    severities = judgement.loss_severities
    losses = [
        {
            "ref": result.entry_point,
            "tone": severities.get(result.entry_point, "info"),
            "figure": loss_figure(result.lost_seconds, result.lasting_error_rate),
            "causes": [
                (each.ref, tone_of(result, each), lost(each.lost_seconds))
                for each in result.root_causes
            ],
        }
        for result in run.hurt
    ]
    others = sorted((f for f in judgement.findings if not root_of(f)), key=in_background)
    findings = [
        (f.workload or "", f.severity, f.tier, f.summary, f.cause * (i < _MOST_EXPLAINED))
        for i, f in enumerate(others)
    ]
    place = audit.nodes.get(fault.target) if fault.kind in ("crash", "drain") else None
    return {
        "id": run.id,
        "kind": fault.kind,
        "target": fault.target,
        "place": " · ".join(filter(None, (place.zone, place.pool) if place else ())),
        "phrase": fault.phrase,
        "tone": run.tone,
        "figure": run.figure,
        "command": fault.command(audit.flags, outcome.seed),
        "refusal": outcome.refusal,
        "losses": losses,
        "findings": findings,
    }


def _entry_rows(audit: Audit) -> list[Json]:
    def cell(name: str, worst: Survival) -> Json:
        fault, outcome = worst.worst
        harmed = worst.lost_seconds or worst.lasting_error_rate
        figure = loss_figure(worst.lost_seconds, worst.lasting_error_rate) if harmed else ""
        run = run_id(fault, outcome.seed)
        return {"run": run, "tone": worst.severity, "figure": figure, "focus": name}

    return [
        {"name": name, "refs": [name], "cells": {k: cell(name, c) for k, c in cells.items()}}
        for name, cells in audit.survival.items()
    ]


def _risk_rows(audit: Audit) -> list[Json]:
    """A cluster without entry points has a row for each root cause."""
    rows = []
    for risk in (*audit.risks, *audit.warnings):
        worst: dict[Kind, Harm] = {harm.fault.kind: harm for harm in reversed(risk.harms)}
        cells = {k: _harm(worst[k]) if k in worst else {"tone": "info"} for k in audit.kinds}
        rows.append(_about(risk) | {"name": risk.workload or risk.id, "cells": cells})
    return rows


def _graph(graph: Graph) -> Json:
    entries = {
        name: {"through": r.through, "proxy": behind(graph, r.fronts[0])[0] if r.fronts else ""}
        for name, r in graph.routes.items()
    }
    return {
        "entries": entries,
        "links": links_of(graph),
        "dns": behind(graph, graph.dns) if graph.dns else (),
        "lookups": sorted({call.caller for call in graph.calls if not call.pooled}),
        "tiers": graph.tiers,
        "defaultTier": graph.default_tier,
    }
