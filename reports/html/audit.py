"""The page of `twin audit`. Its lists and its map are drawn in the browser, from `audit_data`."""

from collections import Counter
from typing import NamedTuple

from twin.reports.audit.brief import audit_brief
from twin.reports.audit.fixes import fix_sections
from twin.reports.audit.result import Audit, ZoneLoss
from twin.reports.audit.words import loss_figure, zone_answer
from twin.reports.html.audit_data import data_of
from twin.reports.html.audit_faults import Shown, Tally, shown_runs, tallies
from twin.reports.html.page import Page, render_page
from twin.reports.words import count, span


class Tile(NamedTuple):
    label: str
    value: str
    note: str = ""
    bad: bool = False


class Zone(NamedTuple):
    loss: ZoneLoss
    # How many nodes it has in each pool, the most first.
    pools: list[tuple[str, int]]
    # None if its loss harms nothing.
    run: Shown | None


def render_audit(audit: Audit) -> Page:
    brief, runs = audit_brief(audit), shown_runs(audit)
    kinds = tallies(audit, runs)
    return render_page(
        "audit.html",
        audit=audit,
        brief=brief,
        tiles=_tiles(audit, kinds) if audit.touched is None else _change_tiles(audit),
        kinds=kinds,
        fixes=fix_sections(audit.fixes) if audit.fixes and audit.fixes.remedies else [],
        zone_answer=zone_answer(audit),
        zones=[_zone(audit, loss, runs) for loss in audit.zones],
        data=data_of(audit, runs, kinds),
    )


def _change_tiles(audit: Audit) -> list[Tile]:
    statuses = Counter(risk.status for risk in audit.risks)
    new, worse = statuses["new"], statuses["worse"]
    return [
        Tile("New risks", f"{new:,}", "only with the change", new > 0),
        Tile("Worse", f"{worse:,}", "than without it", worse > 0),
        Tile("Old", f"{len(audit.risks) - new - worse:,}", "there without it too"),
        Tile("Fixed", f"{len(audit.fixed):,}", "gone with the change"),
    ]


def _tiles(audit: Audit, kinds: list[Tally]) -> list[Tile]:
    risks = [risk for risk in audit.deciding if risk.severity != "unknown"]
    others = len(audit.risks) + len(audit.warnings) - len(risks)
    note = f"and {count(others, 'lesser one')}" if others else ""
    tiles = [Tile("Risks", f"{len(risks):,}", note, bool(risks))]
    if audit.survival:
        cells = ((name, cell) for name, row in audit.survival.items() for cell in row.values())
        name, cell = max(cells, key=lambda e: (e[1].lasting_error_rate, e[1].lost_seconds))
        value = loss_figure(cell.lost_seconds, cell.lasting_error_rate).capitalize()
        note = name if cell.lasting_error_rate or cell.lost_seconds else "at any entry point"
        tiles.append(Tile("Worst loss", value, note, cell.severity == "error"))
    elif dark := [h.finding for r in risks for h in r.harms if h.finding.code == "dark"]:
        worst = max(dark, key=lambda finding: finding.downtime_seconds)
        tiles.append(Tile("Longest dark", span(worst.downtime_seconds), worst.workload or "", True))
    for label, routine in ("Routine operations", True), ("Accidents", False):
        if own := [kind for kind in kinds if kind.routine == routine]:
            tried, failed = sum(k.tried for k in own), sum(k.failed for k in own)
            tiles.append(Tile(label, f"{failed:,} of {tried:,}", "end in an error", failed > 0))
    return tiles


def _zone(audit: Audit, loss: ZoneLoss, runs: list[Shown]) -> Zone:
    pools = Counter(place.pool for place in audit.nodes.values() if place.zone == loss.zone)
    own = (run for run in runs if run.tried.fault[:2] == ("zone", loss.zone))
    return Zone(loss, pools.most_common(), next(own, None))
