"""The brief of a rehearsal: the verdict, what customers lose and why, and the assumptions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Final

import msgspec

from twin.refs import short_name
from twin.reports.folder.summary import overview, summarise
from twin.reports.rehearsal import Rehearsal
from twin.reports.render import brief as b
from twin.reports.render import outline as say
from twin.reports.render import review
from twin.reports.render.impact import in_background, told_together
from twin.reports.verdict.change import Change
from twin.reports.verdict.judgement import Finding, WorkloadResult
from twin.reports.words import listing, span
from twin.run import Run

_MOST_PROBLEMS: Final = 12
_COLUMNS: Final = "why", "fix"


def run_brief(rehearsal: Rehearsal, every_note: bool = False) -> b.Brief:
    """Without `every_note`, the notes on pods that went down with their node are summed up."""
    restored = rehearsal.occasion.restored
    unrestored = [review.restoration(restored)] if restored and restored.failed else []
    sections: list[b.Section] = [b.Notes("", "error", unrestored), _customers(rehearsal)]
    if rehearsal.change is None:
        sections += _by_tier(rehearsal)
    else:
        sections += _change(rehearsal, rehearsal.change)
    unharmed = b.Worded(partial(_unharmed_note, rehearsal), _unharmed(rehearsal))
    header = "", "Workload", "Serving at worst", "Dark", "Whole again after"
    affected = b.Worded(partial(_affected_row, rehearsal), rehearsal.worst.judgement.workloads)
    sections += [
        b.Notes("", "nodes", _machines(rehearsal.worst.run)),
        b.Notes("", "ok", unharmed, most=8, only="text"),
        b.Table("Affected workloads", header, affected, folded=True, only="markdown"),
        *_for_the_review(rehearsal),
        b.Notes("Notes", "info", _notes(rehearsal, every_note), folded=True),
        b.assumed(rehearsal.assumptions, most=12),
    ]
    head = rehearsal.verdict, say.headline(rehearsal), say.provenance(rehearsal)
    return b.Brief(sections, partial(run_document, rehearsal), partial(_suites, rehearsal), *head)


def run_document(rehearsal: Rehearsal) -> dict[str, object]:
    """Return run.json, but with the findings of every seed, each with the seed that shows it."""
    findings = [
        {**msgspec.to_builtins(finding), "seed": rehearsal.seed_of(finding)}
        for finding in rehearsal.findings
    ]
    document = summarise(*rehearsal.worst) | overview(rehearsal)
    return document | {"findings": findings, "assumptions": rehearsal.assumptions}


def _for_the_review(rehearsal: Rehearsal) -> Iterator[b.Section]:
    """A real run also says how each expectation fared, its latency, and what was restored."""
    (run, judgement), occasion = rehearsal.worst, rehearsal.occasion
    if run.source != "live":
        return
    outcomes = [
        f"{review.OUTCOMES[each.outcome]}: {each.condition}"
        + f" ({each.reason})" * (each.outcome == "unchecked")
        for each in sorted(judgement.expectations, key=lambda each: each.outcome == "met")
    ]
    yield b.Notes("Expectations", "expect", outcomes, most=8)
    timed = review.timed(run).items()
    lines = [f"{target}: {review.latencies(occasion, rows)}" for target, rows in timed]
    yield b.Notes("Latency", "latency", lines, most=4)
    if restored := occasion.restored:
        undone = restored.undone or [review.restoration(restored)] * (not restored.failed)
        yield b.Notes("Restored", "restored", undone, most=4)
        yield b.Notes("Left in the cluster", "left", restored.left)


def _problems(rehearsal: Rehearsal) -> dict[str, list[Finding]]:
    """Group the findings above `info` by workload. One on the whole run is a group of its own."""
    groups: dict[str, list[Finding]] = {}
    for finding in rehearsal.findings:
        if finding.severity != "info":
            groups.setdefault(finding.workload or finding.id, []).append(finding)
    return groups


def _customers(rehearsal: Rehearsal) -> b.Table:
    """What each entry point loses on the worst seed, or in a change's rollout if that is more."""
    judged = rehearsal.costliest
    severities = judged.judgement.loss_severities
    rows = [
        (severities.get(each.entry_point, ""), each.entry_point, *say.loss(each), say.blame(each))
        for each in judged.judgement.hurt_entry_points
    ]
    lost = "Lost in the rollout" if judged is rehearsal.rollout else "Lost"
    header = "", "Entry point", lost, "At worst", "Root cause"
    return b.Table("What customers lose", header, rows, most=8)


def _by_tier(rehearsal: Rehearsal) -> list[b.Section]:
    """Background workloads come last. They get a line each, unless one of them is the worst."""
    first: list[b.Item] = []
    last: list[b.Item] = []
    for findings in _problems(rehearsal).values():
        aside = all(map(in_background, findings))
        (last if aside else first).append(_problem(rehearsal, findings))
    if last and in_background(rehearsal.findings[0]):
        return [b.Items("", each, _MOST_PROBLEMS, _COLUMNS) for each in (first, last)]
    lines = [f"background {item.label}: {item.text}" for item in last]
    return [
        b.Items("", first, _MOST_PROBLEMS, _COLUMNS),
        b.Notes("", "aside", lines, most=4, only="text"),
        b.Items("Background workloads", last, columns=_COLUMNS, folded=True, only="markdown"),
    ]


def _machines(run: Run) -> list[str]:
    """Say what the autoscalers and the cloud did, if they launched or removed anything."""
    names: dict[str, set[str]] = defaultdict(set)
    for event in run.timeline:
        if event.kind == "Node":
            names[event.event].add(event.name)
    launched = names["launched"]
    counts = {
        "launched": launched,
        "never joined": launched - names["created"],
        "removed": names["deleted"],
    }
    told = ", ".join(f"{len(nodes):,} {what}" for what, nodes in counts.items() if nodes)
    return [f"On the worst seed, {told}"] if told else []


def _unharmed(rehearsal: Rehearsal) -> list[WorkloadResult]:
    """Return the workloads that were disturbed, recovered and have no finding."""
    harmed = _problems(rehearsal)
    return [
        r
        for r in rehearsal.worst.judgement.workloads
        if r.severity is None and r.workload not in harmed and r.recovered_after_seconds is not None
    ]


def _unharmed_note(rehearsal: Rehearsal, result: WorkloadResult) -> str:
    told = "; ".join(filter(None, (say.figures(rehearsal, result), result.cause)))
    return f"{result.workload}: {told}"


def _affected_row(rehearsal: Rehearsal, result: WorkloadResult) -> tuple[str, ...]:
    times = say.darkness(rehearsal, result), say.recovery(rehearsal, result)
    return "", result.workload, say.lowest(result), *times


def _item(rehearsal: Rehearsal, finding: Finding, text: str) -> b.Item:
    return b.finding_item(finding)._replace(text=text + say.other_seed(rehearsal, finding))


def _problem(rehearsal: Rehearsal, findings: Sequence[Finding]) -> b.Item:
    worst, *others = told_together(findings)
    result = rehearsal.result_of(worst.finding)
    also = [(each.finding, f"also, it {each.finding.summary}{each.more}") for each in others]
    return _item(rehearsal, worst.finding, worst.sentence)._replace(
        figures=say.figures(rehearsal, result) if result and result.desired else "",
        related=[_item(rehearsal, *each) for each in also],
        kind=f"{worst.finding.code} ({worst.finding.severity})",
    )


def _change(rehearsal: Rehearsal, change: Change) -> list[b.Section]:
    worse = [
        _item(rehearsal, d.finding, f"{d.finding.severity}: {say.moved(d)}")._replace(
            label=d.status
        )
        for d in change.regressions
    ]
    old = [each.finding for each in change.of("unchanged")]
    same = [_item(rehearsal, each, say.sentence(each)) for each in old]
    return [
        b.Items("Worse with the change", worse, _MOST_PROBLEMS, _COLUMNS),
        b.Notes("", "", [] if worse else ["Nothing gets worse."], only="markdown"),
        b.Notes("Fixed by the change", "fixed", [*map(say.moved, change.of("fixed"))]),
        b.Notes("Better with the change", "better", [*map(say.moved, change.of("better"))]),
        b.Notes("Rollout", "rollout", [_rollout(rehearsal)]),
        b.Notes("", "same", [f"{each.severity}: {_note(each)}" for each in old], only="text"),
        b.Items("There before the change", same, columns=_COLUMNS, folded=True, only="markdown"),
    ]


def _rollout(rehearsal: Rehearsal) -> str:
    if rehearsal.rollout is None or not (results := rehearsal.rollout.judgement.workloads):
        return "the change restarts no pod"
    names = listing(result.workload for result in results)
    took = span(rehearsal.rollout.run.ended_ms / 1000)
    return f"the change rolls out to {names} in {took}: {rehearsal.rollout.judgement.verdict}"


def _notes(rehearsal: Rehearsal, every_note: bool) -> Sequence[str]:
    infos = [finding for finding in rehearsal.findings if finding.severity == "info"]
    infos.sort(key=lambda finding: finding.category == "pre-existing")
    lost = [short_name(each.workload or "") for each in infos if each.code == "node-lost"]
    if every_note or len(lost) < 3:
        return b.Worded(_note, infos)
    total = f"{len(lost):,} DaemonSets and static pods lose a pod along with a node"
    return [f"{total}: {listing(lost)}", *(_note(f) for f in infos if f.code != "node-lost")]


def _note(finding: Finding) -> str:
    return say.sentence(finding) + (f": {finding.cause}" if finding.cause else "")


def _suites(rehearsal: Rehearsal) -> dict[str, list[b.JunitCase]]:
    """There is a test case for each finding, and for each affected workload that has none."""
    deciding = {finding.id for finding in rehearsal.deciding}
    cases = [
        _case(rehearsal, f, f.id in deciding) for g in _problems(rehearsal).values() for f in g
    ]
    for result in _unharmed(rehearsal):
        cases.append(b.JunitCase(result.workload, lines=[say.figures(rehearsal, result)]))
    if rehearsal.verdict == "PASS":
        cases.append(
            b.JunitCase("verdict", lines=[say.headline(rehearsal), *rehearsal.assumptions])
        )
    return {rehearsal.name: cases}


def _case(rehearsal: Rehearsal, finding: Finding, deciding: bool) -> b.JunitCase:
    message = say.sentence(finding)
    facts = {"why": finding.cause, "fix": finding.fix, "seed": rehearsal.seed_of(finding)}
    lines = [f"{finding.severity}: {message}"]
    lines += [f"{key}: {value}" for key, value in facts.items() if value not in (None, "")]
    if not deciding:
        why = "there before the change" if rehearsal.fail_on == "new" else "in the background"
        return b.JunitCase(finding.id, "skipped", f"{why}: {message}", lines)
    if finding.severity == "unknown":
        return b.JunitCase(finding.id, "error", message, lines)
    fails = finding.severity == "error" or rehearsal.fail_on == "warning"
    return b.JunitCase(finding.id, "failure" if fails else "passed", message, lines)
