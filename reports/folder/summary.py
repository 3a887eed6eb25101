"""Writes and reads run.json, which holds a run's judgement and all else that is not a table."""

from pathlib import Path
from typing import Any, Final, Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import astuple

from twin.errors import InputError
from twin.graph import Graph, RootCause
from twin.reports.occasion import Occasion
from twin.reports.rehearsal import Rehearsal
from twin.reports.verdict.change import worst_findings
from twin.reports.verdict.judgement import Judgement
from twin.run import Doubt, Ending, Run

FORMAT: Final = 1


class _Version(Struct):
    format: int


class _Doubt(Struct):
    code: str
    workload: str | None
    summary: str
    remedy: str
    excuses: bool = False


class Summary(Struct, rename="camel"):
    """The keys of run.json beside the judgement's."""

    source: Literal["twin", "live"]
    seed: int | None = None
    ended_seconds: float | None = None
    ended_because: Ending = "duration"
    unsettled: tuple[str, ...] = ()
    unsettled_workloads: tuple[str, ...] = ()
    new_workloads: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    doubts: tuple[_Doubt, ...] = ()
    simulated_events: int = 0
    root_causes: dict[str, tuple[RootCause, ...]] = field(default_factory=dict)
    # How many rows each table has, so that one that was cut short is noticed.
    rows: dict[str, int] = field(default_factory=dict)

    def run_doubts(self) -> tuple[Doubt, ...]:
        return tuple(Doubt(*astuple(doubt)) for doubt in self.doubts)


def summarise(run: Run, judgement: Judgement | None) -> dict[str, Any]:
    summary = Summary(
        run.source,
        run.seed,
        run.ended_ms / 1000,
        run.ended_because,
        run.unsettled,
        tuple(sorted(run.unsettled_workloads)),
        run.new_workloads,
        run.assumptions,
        tuple(_Doubt(*doubt) for doubt in run.doubts),
        run.simulated_events,
        run.root_causes,
        row_counts(run),
    )
    head = {"format": FORMAT, "source": run.source, "seed": run.seed}
    judged = _top_level(judgement) if judgement else {}
    # The judgement's keys come first, and its assumptions, which include the run's, win.
    return {**head, **judged, **msgspec.to_builtins(summary), **judged}


def _top_level(judgement: Judgement) -> dict[str, Any]:
    """What is inside stays as it is, since structs are encoded faster than they are converted."""
    return dict(zip(judgement.__struct_encode_fields__, astuple(judgement), strict=True))


def row_counts(run: Run) -> dict[str, int]:
    return {
        "timeline.csv": len(run.timeline),
        "traffic.csv": len(run.traffic),
        "losses.csv": len(run.losses),
        "initial.csv": sum(len(each.pods) or 1 for each in run.initial.workloads.values()),
        "nodes.csv": len(run.initial.nodes),
        "queues.csv": len(run.queues),
        "headroom.csv": len(run.headroom),
    }


def overview(rehearsal: Rehearsal) -> dict[str, Any]:
    """Return the keys that only the top run.json has: those about all seeds, and about a change."""
    document: dict[str, Any] = {
        "verdict": rehearsal.verdict,
        "scenario": rehearsal.name,
        "description": rehearsal.description,
        "failOn": rehearsal.fail_on,
        "seeds": [{"seed": run.seed, "verdict": said.verdict} for run, said in rehearsal.runs],
        "ranges": list(rehearsal.spreads.values()) if rehearsal.runs[1:] else [],
        **msgspec.to_builtins(rehearsal.occasion),
    }
    if rehearsal.rollout is not None:
        own, rollout = rehearsal.worst.judgement.findings, rehearsal.rollout.judgement.findings
        document["findings"] = worst_findings((*rollout, *own))
    if rehearsal.change is not None:
        document["change"] = rehearsal.change.differences
    return document


def encode(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"


def write_graph(path: Path, graph: Graph) -> None:
    path.write_bytes(msgspec.json.encode(graph) + b"\n")


def read_graph(path: Path) -> Graph:
    """A live run has none, nor has one that an earlier release wrote."""
    try:
        data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        return msgspec.json.decode(data, type=Graph)
    except FileNotFoundError:
        return Graph()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not the graph of a run ({error}); run it again") from None


def read_occasion(path: Path, document: dict[str, Any]) -> Occasion:
    try:
        return msgspec.convert(document, Occasion)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: not the summary of a run ({error}); mend it") from None


def read_summary(path: Path) -> tuple[Summary, Judgement | None, dict[str, Any]]:
    """Return the summary, the judgement if it was judged, and the whole document."""
    try:
        document = msgspec.json.decode(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        if (version := msgspec.convert(document, _Version).format) > FORMAT:
            raise InputError(
                f"{path}: this run is in format {version}, and this release reads up to format "
                f"{FORMAT}; upgrade k8s-twin to open it"
            )
        judgement = msgspec.convert(document, Judgement) if document.get("verdict") else None
        return msgspec.convert(document, Summary), judgement, document
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not the summary of a run ({error}); run it again") from None
