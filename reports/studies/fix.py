"""The result of `twin fix`, which is the changes and their proof, and its brief."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from msgspec import Struct

from twin.model.quantity import CPU, MEMORY, format_amount
from twin.reports.rehearsal import ROLLOUT_SUFFIX, Rehearsal
from twin.reports.render import brief as b
from twin.reports.render.impact import told_together
from twin.reports.render.outline import sentence
from twin.reports.studies.brief import case_of, seeds_text, study_brief
from twin.reports.verdict.change import compare_findings
from twin.reports.verdict.judgement import Finding
from twin.reports.words import count, listing, lost

FIX_FILE: Final = "fix.yaml"
NODES_FILE: Final = "more-nodes.yaml"
_MOST_REJECTIONS: Final = 3


class Amendment(Struct, frozen=True, rename="camel"):
    object: str
    change: str
    # The ids of the findings that this change cleared.
    clears: tuple[str, ...]
    cpu_millicores: int
    memory_bytes: int
    restarts_pods: bool
    # Whether kubectl can apply it. It cannot provide a new node.
    applicable: bool
    caveat: str


class Rejection(Struct, frozen=True, rename="camel"):
    changes: tuple[str, ...]
    reason: str

    def __str__(self) -> str:
        return f"{'; '.join(self.changes)}, but {self.reason}"


class Unfixed(Struct, frozen=True, rename="camel"):
    finding: Finding
    rejected: tuple[Rejection, ...]
    # The changes that were not tried, and why.
    withheld: str = ""


@dataclass(frozen=True)
class Fix:
    scenario: str
    seeds: tuple[int, ...]
    before: Rehearsal
    # The result of `twin run -f` with `files`.
    after: Rehearsal
    amendments: tuple[Amendment, ...]
    unfixed: tuple[Unfixed, ...]
    files: dict[str, str]
    # The warnings that the changes cause.
    warnings: tuple[Finding, ...]
    # The changes are also tested by draining each node. These fields describe those drains.
    drained: int
    drain_seeds: tuple[int, ...]
    unknown_nodes: tuple[str, ...]
    doubt: Finding | None
    # The workloads whose pods a bare restart happens to place well.
    restart_helps: tuple[str, ...] = ()

    @property
    def proven(self) -> bool:
        return bool(self.amendments) and self.after.verdict == "PASS" and not self.unknown_nodes

    @property
    def cost(self) -> tuple[int, int]:
        return cost_of(self.amendments)


def fix_brief(fix: Fix) -> b.Brief:
    before, after = fix.before.verdict, fix.after.verdict
    if fix.amendments:
        headline = f"{count(len(fix.amendments), 'change')}, {before} before and {after} after"
    else:
        headline = (
            "no change that was tried holds" if fix.unfixed else "nothing fails, so no change"
        )
    doubts = [finding for finding in fix.after.findings if finding.severity == "unknown"]
    sections: list[b.Section] = [
        b.Items("Changes", [_item(each) for each in fix.amendments]),
        b.Table("Before and after", ["", "Finding", "Before", "After"], _moves(fix)),
        b.Items("Not fixed", [*map(_unfixed, fix.unfixed), *map(b.finding_item, doubts)]),
        b.Notes(
            "New warnings", "warning", [f"new: {t.sentence}" for t in told_together(fix.warnings)]
        ),
        b.assumed(fix.after.assumptions),
    ]
    cases = [case_of(e.finding.id, "FAIL", sentence(e.finding)) for e in fix.unfixed]
    cases += [case_of(each.id, "UNKNOWN", sentence(each)) for each in doubts]
    cases += [case_of(f"{each.object}: {each.change}", "PASS", "kept") for each in fix.amendments]
    cases.append(case_of("verdict", after, headline))
    fields: dict[str, object] = {
        "scenario": fix.scenario,
        "seeds": fix.seeds,
        "proven": fix.proven,
        "changes": fix.amendments,
        "cost": dict(zip(("cpuMillicores", "memoryBytes"), fix.cost, strict=True)),
        "before": {"verdict": before, "findings": fix.before.findings},
        "after": {"verdict": after, "findings": fix.after.findings},
        "unfixed": fix.unfixed,
        "restartHelps": fix.restart_helps,
        "newWarnings": fix.warnings,
        "drains": {"nodes": fix.drained, "seeds": fix.drain_seeds, "unknown": fix.unknown_nodes},
        "files": fix.files,
        "assumptions": fix.after.assumptions,
    }
    provenance = f"Rehearsed on {seeds_text(fix.seeds)}."
    headline = f"{fix.scenario}: {headline}"
    return study_brief("fix", after, headline, provenance, _answers(fix), sections, fields, cases)


def _answers(fix: Fix) -> list[tuple[str, str]]:
    answers = []
    if fix.restart_helps:
        helps = f"A restart alone spreads {listing(fix.restart_helps)} for now"
        answers.append(("note", f"{helps}, but the pods may come together again."))
    if not fix.amendments:
        return answers
    before, after = (each.worst.judgement.lost_seconds for each in (fix.before, fix.after))
    if before or after:
        answers.append(("lost", f"Customers lose {lost(before)} before, and {lost(after)} after."))
    if known := fix.drained - len(fix.unknown_nodes):
        nodes = f"{'any' if known == fix.drained else f'{known:,}'} of the {fix.drained:,} nodes"
        answers.append(("ok", f"No new error in a drain of {nodes}."))
    if fix.doubt:
        unproven = f"Not proven for a drain of {listing(fix.unknown_nodes)}"
        answers.append(("unknown", f"{unproven}: {sentence(fix.doubt)}; {fix.doubt.fix}."))
    answers.append(("cost", f"{cost_text(*fix.cost) or 'No more CPU or memory'}."))
    if NODES_FILE in fix.files:
        flags = " ".join(f"-f {name}" for name in fix.files)
        answers.append(("node", f"It takes more machines. To rehearse that: twin run {flags}"))
    return answers


def cost_of(amendments: Sequence[Amendment]) -> tuple[int, int]:
    """Return the millicores and bytes that added replicas request, plus those of added nodes."""
    return sum(a.cpu_millicores for a in amendments), sum(a.memory_bytes for a in amendments)


def cost_text(cpu: int, memory: int) -> str:
    amounts = f"{format_amount(CPU, cpu)} CPU and {format_amount(MEMORY, memory)} memory more"
    return amounts if cpu or memory else ""


def _item(each: Amendment) -> b.Item:
    details = [
        ("clears", listing(each.clears)),
        ("cost", cost_text(each.cpu_millicores, each.memory_bytes)),
        ("note", "it restarts the pods; that rollout was rehearsed too" * each.restarts_pods),
        ("mind", each.caveat),
    ]
    if not each.applicable:
        return b.Item("node", each.change, details)
    return b.Item("change", f"{each.object}: {each.change}", details)


def _moves(fix: Fix) -> list[list[str]]:
    def said(finding: Finding | None) -> str:
        return f"{finding.severity}: {finding.summary}" if finding else "-"

    change = compare_findings(fix.before.findings, fix.after.findings)
    moved = change.of("fixed", "better", "new", "worse")
    return [[d.status, d.finding.id, said(d.before), said(d.after)] for d in moved]


def _unfixed(each: Unfixed) -> b.Item:
    # A change that cleared the finding but caused another is the most useful, so it comes first.
    ranked = sorted(each.rejected, key=lambda rejection: rejection.reason.startswith("still"))
    tried = [("tried", str(rejection)) for rejection in ranked]
    if len(tried) > _MOST_REJECTIONS:
        tried[_MOST_REJECTIONS:] = [("tried", f"{len(tried) - _MOST_REJECTIONS} more")]
    item = b.finding_item(each.finding)
    if each.finding.id.endswith(ROLLOUT_SUFFIX):
        once = "only while the change itself rolls out, since the old pods lack it"
        return b.Item(item.label, item.text, [("when", once)])
    if each.withheld:
        tried.append(("not tried", each.withheld))
    tried = tried or [("tried", "nothing: no change that twin fix knows bears on it")]
    return item._replace(details=[*item.details, *tried])
