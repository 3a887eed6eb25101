"""Writes runs into a folder. `staged` gives a folder that is safe to write into."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from twin.reports.folder import tables
from twin.reports.folder.summary import encode, overview, summarise, write_graph
from twin.reports.rehearsal import Rehearsal
from twin.reports.verdict.judgement import Judged, Judgement
from twin.run import Run


def write_run(
    folder: Path,
    run: Run,
    judgement: Judgement | None,
    extra: Mapping[str, object] | None = None,
) -> None:
    """Write one run's tables and run.json, to which `extra` adds keys."""
    folder.mkdir(parents=True, exist_ok=True)
    tables.write_initial(folder, run.initial)
    tables.write_timeline(folder / "timeline.csv", run.timeline)
    tables.write_traffic(folder / "traffic.csv", run.traffic)
    tables.write_losses(folder / "losses.csv", run.losses)
    write_graph(folder / "graph.json", run.graph)
    tables.write_queues(folder / "queues.csv", run.queues)
    tables.write_headroom(folder / "headroom.csv", run.headroom)
    (folder / "run.json").write_bytes(encode({**summarise(run, judgement), **(extra or {})}))


def write_runs(
    folder: Path, runs: Sequence[Judged], extra: Mapping[str, object] | None = None
) -> None:
    """Write the first run, which is the worst, at the top, and the rest in `seeds/N/`."""
    write_run(folder, *runs[0], extra)
    for run, judgement in runs[1:]:
        write_run(folder / "seeds" / str(run.seed), run, judgement)


def write_rehearsal(
    folder: Path, rehearsal: Rehearsal, extra: Mapping[str, object] | None = None
) -> None:
    """Write its runs; with a change, also `rollout/` and the same seeds in `without/`."""
    write_runs(folder, rehearsal.runs, {**overview(rehearsal), **(extra or {})})
    if rehearsal.rollout:
        write_run(folder / "rollout", *rehearsal.rollout)
    if rehearsal.without:
        write_rehearsal(folder / "without", rehearsal.without)
