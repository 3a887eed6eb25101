"""The brief of `twin audit`: the few risks that matter, and what each entry point survives."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Final

from twin.reports.audit.change import REGRESSIONS
from twin.reports.audit.document import cases_of, fields_of
from twin.reports.audit.faults import KINDS, ROLLOUT
from twin.reports.audit.fixes import fix_sections
from twin.reports.audit.result import Audit, Survival
from twin.reports.audit.risks import TOP, Risk
from twin.reports.audit.words import details_of, headline_of, loss_figure, zone_answer
from twin.reports.render import brief as b
from twin.reports.studies.brief import seeds_text, study_brief
from twin.reports.words import count, listing

# Where there are fewer risks than this, the worst warnings fill their places.
_FEW: Final = 3
_MOST_ENTRY_POINTS: Final = 6
# A terminal leaves out the clauses of a cause that only say where the usual minutes went.
_TIMINGS: Final = ("detection took", "the replacement took")


def audit_brief(audit: Audit) -> b.Brief:
    deciding, aside = audit.deciding, audit.aside
    warnings = [risk for risk in audit.warnings if not risk.in_background]
    if audit.fail_on == "new":
        warnings = [risk for risk in warnings if risk.status in REGRESSIONS]
    shown = warnings[: max(_FEW - len(deciding), 0)]
    others = "old" if audit.fail_on == "new" else "in the background"
    rest = {others: aside, "minor": warnings[len(shown) :]}
    hidden = [_in_brief(audit, r)._replace(kind=kind) for kind, each in rest.items() for r in each]
    top = [_in_brief(audit, risk) for risk in deciding]
    top += [_in_brief(audit, risk, ("when", "fix") if deciding else ("fix",)) for risk in shown]
    folded = {"Old risks" if audit.fail_on == "new" else "Background": aside, "Warnings": warnings}
    sections: list[b.Section] = [
        b.Items("", top, TOP, only="text"),
        b.Items("", hidden, 0, only="text"),
        b.Items("Risks", [_item(audit, risk) for risk in deciding], only="markdown"),
        b.Notes("Fixed", "fixed", [headline_of(risk) for risk in audit.fixed], 3),
        *(fix_sections(audit.fixes) if audit.fixes else ()),
        _table(audit),
        b.Notes("A zone's loss", "zones", zone_answer(audit)),
        *(b.Notes(k, "", _lines(v), folded=True, only="markdown") for k, v in folded.items()),
        b.Notes("What it could not see", "unseen", audit.blind_spots, 2),
        replace(b.assumed(audit.assumptions), only="markdown"),
    ]
    head = audit.verdict, _headline(audit), _provenance(audit)
    return study_brief("audit", *head, [], sections, fields_of(audit), cases_of(audit))


def _headline(audit: Audit) -> str:
    deciding = audit.deciding
    doubts = sum(risk.severity == "unknown" for risk in deciding)
    risks = len(deciding) - doubts
    noun = "new or worse risk" if audit.fail_on == "new" else "risk"
    parts = [count(risks, noun) if risks else f"no {noun}", count(doubts, "doubt") * bool(doubts)]
    text = listing(filter(None, parts))
    if risks:
        felt = [r for r in deciding if r.worst.losses and r.severity != "unknown"]
        routine = sum(risk.is_routine for risk in deciding if risk.severity != "unknown")
        text += f"; customers feel {len(felt) or 'none'}" if audit.survival else ""
        text += f"; {routine or 'none'} in routine operations"
    if audit.unfinished:
        text += f"; {count(audit.unfinished, 'run')} not made"
    return f"audit{', with the change' if audit.touched is not None else ''}: {text}"


def _provenance(audit: Audit) -> str:
    faults = {each.fault for each in audit.tried} - {ROLLOUT}
    tally = Counter(kind for kind, _ in {(fault.kind, fault.target) for fault in faults})
    made = [count(tally[kind], words.noun) for kind, words in KINDS.items() if tally[kind]]
    made = ["its rollout"] * (audit.touched is not None) + made
    # Spot reclaims, and the rollouts before them, run on extra seeds, which are not named.
    plain = (
        each for each in audit.tried if each.fault.kind != "spot" and each.fault is not ROLLOUT
    )
    seeds = sorted({each.outcome.seed for each in plain})
    return f"Rehearsed {listing(made, 7)}, on {seeds_text(seeds)}." if seeds else ""


def _item(audit: Audit, risk: Risk) -> b.Item:
    label: str = risk.severity
    if not audit.decides(risk):
        label = "old" if audit.fail_on == "new" else "aside"
    elif risk.status in REGRESSIONS and risk.severity == "error":
        label = risk.status
    return b.Item(label, headline_of(risk), details_of(audit, risk))


def _in_brief(audit: Audit, risk: Risk, keys: Collection[str] = ()) -> b.Item:
    """A terminal gets the remedy alone. The risk's command prints the hints that follow it."""
    item = _item(audit, risk)
    details = dict(item.details)
    clauses = details["why"].split("; ")
    details["why"] = "; ".join(each for each in clauses if not each.startswith(_TIMINGS))
    details["fix"] = details["fix"].partition(". ")[0]
    return item._replace(details=[e for e in details.items() if e[0] in keys or not keys])


def _lines(risks: list[Risk]) -> list[str]:
    latent = ", as after any restart"
    return [
        f"{headline_of(risk)}, in {risk.worst.fault.phrase}{latent * (risk.status == 'latent')}"
        for risk in risks
    ]


def _table(audit: Audit) -> b.Table:
    """A pull request's check shows only the entry points that the change hurts."""
    hurt, rows = {name for risk in audit.deciding for name in risk.worst.losses}, []
    for name, cells in audit.survival.items():
        if audit.fail_on == "new" and name not in hurt:
            continue
        rows.append(["", name, *(_cell(cells.get(kind)) for kind in audit.kinds)])
    header = ["", "Lost seconds, at worst", *(KINDS[kind].heading for kind in audit.kinds)]
    return b.Table("What each entry point survives", header, rows, _MOST_ENTRY_POINTS, numeric=True)


def _cell(cell: Survival | None) -> str:
    if cell is None:
        return "-"
    mark = {"error": "FAIL", "unknown": "?"}.get(cell.severity, "ok")
    if cell.severity == "info":
        return mark
    return f"{mark} {loss_figure(cell.lost_seconds, cell.lasting_error_rate)}"
