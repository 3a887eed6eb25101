"""Reads run folders, down to a bare one that holds nothing but a timeline."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, get_args

from msgspec import structs

from twin.errors import InputError
from twin.reports.folder import tables
from twin.reports.folder.killed import judge_killed
from twin.reports.folder.summary import Summary, read_graph, read_occasion, read_summary, row_counts
from twin.reports.occasion import Occasion, Restored
from twin.reports.rehearsal import ROLLOUT_SUFFIX, Rehearsal
from twin.reports.unrestored import JOURNAL, pending_changes
from twin.reports.verdict.judgement import FailOn, Judged, Judgement, verdict_of
from twin.run import Run

T = TypeVar("T")


@dataclass(frozen=True)
class StoredRun:
    path: Path
    # Without initial.csv its `initial` is empty; without run.json it counts as live.
    run: Run
    # None if the folder holds no verdict.
    judgement: Judgement | None = None
    # All of run.json, with the keys that its writer added: `scenario`, `description`, ...
    summary: dict[str, Any] = field(default_factory=dict)


def read_run(path: Path | str) -> StoredRun:
    """Read the run at the top of a folder, which may also be named by its timeline.csv."""
    folder = Path(path)
    timeline_path = folder / "timeline.csv"
    if folder.is_file():
        if folder.suffix.lower() in {".csv", ".tsv"}:
            timeline_path = folder
        elif folder.name != "run.json":
            raise InputError(f"{path}: not a run; name a folder that --out wrote")
        else:
            timeline_path = folder.with_name("timeline.csv")
        folder = folder.parent
    summary, judgement, document = Summary("live"), None, dict[str, Any]()
    if (folder / "run.json").exists():
        summary, judgement, document = read_summary(folder / "run.json")
    if not timeline_path.exists():
        problem = "no timeline.csv in it" if folder.is_dir() else "no such folder"
        raise InputError(f"{path}: {problem}; name a folder that --out wrote")
    timeline = tables.read_timeline(timeline_path)
    traffic = _optional(folder / "traffic.csv", tables.read_traffic)
    if summary.ended_seconds is not None:
        ended_ms = round(summary.ended_seconds * 1000)
    else:
        ends_ms = [event.time_ms for event in timeline[-1:]]
        ended_ms = max([0, *ends_ms, *((row.time_s + 1) * 1000 for row in traffic[-1:])])
    run = Run(
        summary.source,
        summary.seed,
        tables.read_initial(folder),
        timeline,
        ended_ms,
        summary.ended_because,
        unsettled=summary.unsettled,
        unsettled_workloads=frozenset(summary.unsettled_workloads),
        traffic=traffic,
        queues=_optional(folder / "queues.csv", tables.read_queues),
        headroom=_optional(folder / "headroom.csv", tables.read_headroom),
        new_workloads=summary.new_workloads,
        assumptions=summary.assumptions,
        doubts=summary.run_doubts(),
        simulated_events=summary.simulated_events,
        graph=read_graph(folder / "graph.json"),
        losses=_optional(folder / "losses.csv", tables.read_losses),
        root_causes=summary.root_causes,
    )
    if timeline_path.name == "timeline.csv":
        _check_whole(folder, run, summary, judgement)
    return StoredRun(folder, run, judgement, document)


def _check_whole(folder: Path, run: Run, summary: Summary, judgement: Judgement | None) -> None:
    """A table that was cut at a line's end reads well, and would tell of a calmer run."""
    fix = "it was cut short; copy it again, or remove run.json to compare what is left"
    for name, found in row_counts(run).items():
        if found < (written := summary.rows.get(name, 0)) and (folder / name).exists():
            problem = f"has {found:,} of the {written:,} rows that run.json counts"
            raise InputError(f"{folder / name}: {problem}, so {fix}")
    # Release 0.1.0 did not count rows, but it did list the steps.
    told = {(event.name, event.event) for event in run.timeline if event.kind == "Step"}
    for step in judgement.steps if judgement else ():
        event = "started" if step.outcome == "running" else step.outcome
        if event != "notStarted" and (str(step.number), event) not in told:
            problem = f"does not show that step {step.number} {event}, as run.json does"
            raise InputError(f"{folder / 'timeline.csv'}: {problem}, so {fix}")


def read_runs(path: Path | str) -> list[StoredRun]:
    """Read the run at the top of a folder, which is the worst, and then its other seeds."""
    top = read_run(path)
    seeds = [file.parent for file in top.path.glob("seeds/*/timeline.csv")]
    seeds.sort(key=lambda folder: (len(folder.name), folder.name))
    return [top, *map(read_run, seeds)]


def read_rehearsal(path: Path | str) -> Rehearsal:
    """Read all that `write_rehearsal` wrote, any folder of judged runs, or a killed real run."""
    stored = read_runs(path)
    folder, summary = stored[0].path, stored[0].summary
    fail_on: FailOn = next((on for on in get_args(FailOn) if on == summary.get("failOn")), "error")
    runs = [_judged(each) for each in stored]
    name, description = summary.get("scenario") or folder.resolve().name, summary.get("description")
    rehearsal = Rehearsal(
        str(name), tuple(runs), str(description or ""), fail_on, occasion=_occasion(stored[0])
    )
    if not (folder / "rollout").is_dir():
        return rehearsal
    # The top run.json also lists the rollout's findings, which are not this run's own.
    run, judgement = runs[0]
    own = tuple(f for f in judgement.findings if not f.id.endswith(ROLLOUT_SUFFIX))
    runs[0] = Judged(
        run, structs.replace(judgement, findings=own, verdict=verdict_of(own, fail_on))
    )
    without = read_rehearsal(folder / "without") if (folder / "without").is_dir() else None
    rollout = _judged(read_run(folder / "rollout"))
    return replace(rehearsal, runs=tuple(runs)).against(without, rollout)


def _judged(stored: StoredRun) -> Judged:
    if stored.judgement is not None:
        return Judged(stored.run, stored.judgement)
    if stored.run.ended_because == "interrupted":
        return Judged(stored.run, judge_killed(stored.path, stored.run))
    raise InputError(f"{stored.path}: has no verdict in a run.json; `twin compare` can read it")


def _occasion(stored: StoredRun) -> Occasion:
    """The journal knows what is still in the cluster, even if no restore has said so."""
    occasion = read_occasion(stored.path / "run.json", stored.summary)
    if not (stored.path / JOURNAL).exists():
        return occasion
    restored = occasion.restored or Restored()
    failed = restored.failed or tuple(pending_changes(stored.path))
    return structs.replace(occasion, restored=structs.replace(restored, failed=failed))


def _optional(path: Path, read: Callable[[Path], list[T]]) -> list[T]:
    return read(path) if path.exists() else []
