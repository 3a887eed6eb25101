"""The brief of a sweep: what the cluster survives, the ranking, the causes and the heat map."""

import shlex
from collections import Counter
from typing import Final

import msgspec

from twin.reports.render import brief as b
from twin.reports.render.impact import Told, in_background, root_of, told_together
from twin.reports.render.outline import moved, other_seed, sentence
from twin.reports.render.places import Place, PlaceColumns
from twin.reports.studies.brief import (
    case_of,
    seeds_text,
    skipped,
    study_brief,
    told_item,
    told_text,
)
from twin.reports.studies.sweep import Cause, Slack, Sweep, TargetResult, told_causes
from twin.reports.verdict.change import STATUSES
from twin.reports.verdict.judgement import SEVERITY_RANK, Finding
from twin.reports.words import count, listing, lost

_MOST_WORKLOADS: Final = 60
_MOST_TARGETS: Final = 40


def sweep_brief(sweep: Sweep) -> b.Brief:
    items = [
        _item(sweep, *each)
        for status in STATUSES
        for each in told_causes([cause for cause in sweep.causes if _status(cause) == status])
    ]
    targets = (result.target for result in sweep.results)
    places = PlaceColumns({each.name: Place(each.zone, each.pool) for each in targets})
    rows = [_row(sweep, places, *each) for each in enumerate(sweep.results)]
    sections: list[b.Section] = [
        b.Table("Worst first", _header(sweep, places), rows),
        _heat_map(sweep),
        b.Items("Findings", items),
        skipped(sweep.skipped),
        b.assumed(sweep.assumptions),
    ]
    cases = [
        case_of(r.target.name, r.verdict, _worst(r), [*map(sentence, r.findings), _rerun_hint(r)])
        for r in sweep.results
    ]
    cases += [case_of(name, "UNKNOWN", "interrupted") for name in sweep.unfinished]
    cases += [b.JunitCase(each.name, "skipped", each.reason) for each in sweep.skipped]
    runs = count(len(sweep.results) * len(sweep.seeds) * (1 + sweep.changed), "run")
    provenance = f"{runs} on {seeds_text(sweep.seeds)}; each row is that of its worst seed."
    answers = _answers(sweep)
    fields = _fields(sweep, answers)
    return study_brief(
        "sweep", sweep.verdict, _headline(sweep), provenance, answers, sections, fields, cases
    )


def _noun(sweep: Sweep) -> str:
    return sweep.each if sweep.each in {"node", "zone"} else f"{sweep.each} value"


def _headline(sweep: Sweep) -> str:
    noun, total = _noun(sweep), len(sweep.results) + len(sweep.unfinished)
    over = f"{count(total, 'pair')} of {noun}s" if sweep.pairs else count(total, noun)
    tally = ", ".join(f"{number:,} {verdict}" for verdict, number in sweep.tally.items())
    left = f"{len(sweep.unfinished):,} not run" if sweep.unfinished else ""
    change = ", with the change" if sweep.changed else ""
    return f"{sweep.scenario} on {over}{change}: {', '.join(filter(None, (tally, left)))}"


def _answers(sweep: Sweep) -> list[tuple[str, str]]:
    noun = _noun(sweep)
    names = {
        verdict: [r.target.name for r in sweep.results if r.verdict == verdict]
        for verdict in ("PASS", "FAIL", "UNKNOWN")
    }

    def named(verdict: str) -> str:
        return (
            f"{noun}{'s' * (sweep.pairs or len(names[verdict]) > 1)} {listing(names[verdict], 5)}"
        )

    good, bad = "The cluster survives", "It does not survive"
    if sweep.fail_on == "new":
        good, bad = "The change makes nothing worse for", "The change makes it worse for"
    answers = []
    if sweep.verdict == "PASS":
        scope = f" among {sweep.among}" if sweep.among else ""
        scope += f", of those swept ({len(sweep.skipped)} skipped)" if sweep.skipped else ""
        answers.append(
            ("ok", f"{good} any {f'two {noun}s' if sweep.pairs else f'one {noun}'}{scope}.")
        )
    elif names["PASS"]:
        answers.append(("ok", f"{good} {named('PASS')}."))
    if names["FAIL"] and len(names["FAIL"]) == len(sweep.results) > 1 and not sweep.unfinished:
        each = f"every pair of {noun}s" if sweep.pairs else f"every {noun}"
        answers.append(
            ("error", f"{bad} {each}." if sweep.fail_on == "new" else f"It fails on {each}.")
        )
    elif names["FAIL"]:
        answers.append(("error", f"{bad} {named('FAIL')}."))
    if names["UNKNOWN"]:
        answers.append(("unknown", f"The twin cannot tell for {named('UNKNOWN')}."))
    if sweep.unfinished:
        answers.append(("unknown", f"It was interrupted before {listing(sweep.unfinished)}."))
    if sweep.has_entry_points:
        answers.append(("lost", _customers(sweep)))
    if sweep.slack:
        answers.append(("room", _spare_nodes(sweep.slack)))
    return answers


def _lost_seconds(result: TargetResult) -> float:
    return result.rehearsal.worst.judgement.lost_seconds


def _customers(sweep: Sweep) -> str:
    worst = sorted(filter(_lost_seconds, sweep.results), key=_lost_seconds, reverse=True)
    names = listing(f"{each.target.name} ({lost(_lost_seconds(each))})" for each in worst)
    return f"Customers lose most on {names}." if worst else "No entry point loses a request."


def _spare_nodes(slack: Slack) -> str:
    stuck = f"pods of {listing(slack.workloads)} stay Pending"
    if slack.next_node and not slack.nodes:
        return f"There is no node to spare: without {slack.next_node}, {stuck}."
    of = f"{slack.nodes:,} of its {count(slack.of, 'worker node')}, the largest first"
    text = f"It can lose {of}; after one more, {stuck}."
    if slack.at_most:
        bound = f"by the sum of requests, about {slack.at_most:,} at most (--exact-room finds out)"
        text = f"It can lose at least {of}; {bound}."
    elif not slack.next_node:
        text = f"It can lose {of}, and no pod stays Pending."
    return f"{text} That is uncertain: {slack.doubt}." if slack.doubt else text


def _header(sweep: Sweep, places: PlaceColumns) -> list[str]:
    figures = ["Lost"] * sweep.has_entry_points + ["Affected", "Dark"]
    return ["", "#", _noun(sweep).capitalize(), *places.header, *figures, "Worst finding"]


def _row(sweep: Sweep, places: PlaceColumns, index: int, result: TargetResult) -> list[str]:
    judgement, target = result.rehearsal.worst.judgement, result.target
    name = f"{target.name} ({target.note})" if target.note else target.name
    dark = sum(w.downtime_seconds > 0 and w.severity != "info" for w in judgement.workloads)
    figures = [lost(judgement.lost_seconds)] * sweep.has_entry_points
    figures += str(len(judgement.workloads)), str(dark or "-")
    where = places.cells(target.name)
    return [result.verdict, str(index + 1), name, *where, *figures, _worst(result, name_seed=True)]


def _worst(result: TargetResult, name_seed: bool = False) -> str:
    if not result.rehearsal.deciding:
        return "nothing new" if result.findings else "none"
    worst, *others = told_together(result.rehearsal.deciding)
    seed = other_seed(result.rehearsal, worst.finding) if name_seed else ""
    return (
        told_text(worst)
        + seed
        + (f"{';' if worst.more else ','} and {len(others)} more" if others else "")
    )


def _status(cause: Cause) -> str:
    return cause.difference.status if cause.difference else "new"


def _item(sweep: Sweep, told: Told, cause: Cause) -> b.Item:
    number, total = len(cause.targets), len(sweep.results)
    where = listing(cause.targets, 4) + (f" ({number:,} of {total:,})" if number > 4 else "")
    if cause.difference and cause.difference.status in {"fixed", "better"}:
        return b.Item(cause.difference.status, moved(cause.difference) + told.more, [("on", where)])
    result = next(r for r in sweep.results if r.target.name == cause.targets[0])
    item = told_item(told, ("on", where))
    item = item._replace(details=[*item.details, ("see", _rerun_hint(result, cause.finding))])
    if cause.difference is None:
        return item
    label = "same" if cause.difference.status == "unchanged" else cause.difference.status
    return item._replace(label=label, text=f"{item.label}: {moved(cause.difference)}{told.more}")


def _rerun_hint(result: TargetResult, finding: Finding | None = None) -> str:
    rehearsal = result.rehearsal
    seed = rehearsal.seed_of(finding) if finding else rehearsal.worst.run.seed
    ((name, value),) = result.target.params.items()
    if name != "selector" and "," in value:
        return ""
    return f"twin run with --set {shlex.quote(f'{name}={value}')} --seed {seed}"


def _cells(result: TargetResult) -> dict[str, b.Cell]:
    affected = (w for _, judgement in result.rehearsal.runs for w in judgement.workloads)
    cells = {w.workload: b.Cell("ok", 0.0, "disturbed without harm") for w in affected}
    for finding in reversed(result.findings):
        if finding.workload:
            dark = finding.downtime_seconds if finding.code == "dark" else 0.0
            dark = dark or cells.get(finding.workload, b.Cell("", 0.0, "")).downtime_seconds
            cells[finding.workload] = b.Cell(finding.severity, dark, finding.summary)
    return cells


def _heat_map(sweep: Sweep) -> b.HeatMap:
    results = sweep.results[:_MOST_TARGETS]
    columns = [_cells(result) for result in results]
    ranks = {"ok": 0, **{str(severity): rank for severity, rank in SEVERITY_RANK.items()}}
    tones: dict[str, Counter[int]] = {}
    for column in columns:
        for name, cell in column.items():
            tones.setdefault(name, Counter())[ranks[cell.tone]] += 1
    dark = {n: max(c[n].downtime_seconds for c in columns if n in c) for n in tones}
    ranked = sorted(tones, key=lambda n: ([-tones[n][rank] for rank in (3, 2, 1)], -dark[n], n))
    # Root causes of customers' errors come first, and background workloads last.
    findings = [finding for result in results for finding in result.findings]
    roots = {root_of(finding) for finding in findings if finding.severity == "error"}
    ahead = {finding.workload for finding in findings if not in_background(finding)}
    harmed = [name for name in ranked if max(tones[name])]
    harmed.sort(key=lambda name: (name not in roots, name not in ahead))
    rows = [(name, [c.get(name) for c in columns]) for name in harmed[:_MOST_WORKLOADS]]
    note = (
        f"{len(rows):,} of the {count(len(tones), 'workload')} that the worst "
        f"{count(len(results), 'target')} disturb. Times are times dark."
    )
    targets = [result.target.name for result in results]
    return b.HeatMap("Workloads by target", note, targets, rows, folded=True)


def _fields(sweep: Sweep, answers: list[tuple[str, str]]) -> dict[str, object]:
    findings = [
        {
            **msgspec.to_builtins(cause.finding),
            "targets": cause.targets,
            "seed": cause.seed,
            **({"change": cause.difference.status} if cause.difference else {}),
        }
        for cause in sweep.causes
    ]
    return {
        "scenario": sweep.scenario,
        "each": sweep.each,
        "pairs": sweep.pairs,
        "seeds": sweep.seeds,
        "answers": [text for _, text in answers],
        "targets": [_target_fields(result) for result in sweep.results],
        "findings": findings,
        "slack": sweep.slack,
        "skipped": sweep.skipped,
        "unfinished": sweep.unfinished,
        "assumptions": sweep.assumptions,
    }


def _target_fields(result: TargetResult) -> dict[str, object]:
    run, judgement = result.rehearsal.worst
    return {
        **msgspec.to_builtins(result.target),
        "verdict": result.verdict,
        "seed": run.seed,
        "findings": [finding.id for finding in result.findings],
        "downtimeSeconds": round(judgement.downtime_seconds, 3),
        "lostSeconds": round(judgement.lost_seconds, 3),
        "entryPoints": [each for each in judgement.entry_points if each.peak_error_rate],
        "workloads": {name: cell.tone for name, cell in _cells(result).items()},
    }
