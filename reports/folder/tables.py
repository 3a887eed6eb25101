"""The CSV files of a run folder: each one's columns, and how it is written and read."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Final, TypeVar, get_args

import msgspec

from twin.errors import suggest
from twin.events import Event, Kind
from twin.graph import LossRow
from twin.reports.folder import format_1
from twin.reports.folder.cells import (
    Cells,
    flag,
    lines_of,
    number,
    numerals,
    quoted,
    read_table,
    write_table,
)
from twin.run import (
    Headroom,
    Initial,
    InitialNode,
    InitialPod,
    InitialWorkload,
    QueueRow,
    TrafficRow,
)

T = TypeVar("T")

TIMELINE: Final = ("time", *Event._fields[1:])
TRAFFIC: Final = ("time", *TrafficRow._fields[1:])
LOSSES: Final = ("time", *LossRow._fields[1:])
QUEUES: Final = ("time", *QueueRow._fields[1:])
NODES: Final = ("node", *InitialNode._fields)
INITIAL: Final = ("namespace", "owner", "desired", *InitialPod._fields, "static", "labels")

_KINDS: Final = {kind.lower(): kind for kind in get_args(Kind)}
# Rows written at a time: few enough to stay in the processor's cache.
_BATCH: Final = 500
_WORDS: Final = ("false", "true")
_encode_sorted: Final = msgspec.json.Encoder(order="sorted").encode


def write_timeline(path: Path, timeline: list[Event]) -> None:
    write_table(path, TIMELINE, timeline_lines(timeline))


def timeline_lines(timeline: Iterable[Event]) -> Iterator[str]:
    """Yield the lines, many at a time."""
    cells = Cells()
    for batch in _batches(timeline):
        times_ms, *columns = zip(*batch, strict=True)
        yield lines_of([_seconds(times_ms), *map(cells.of_column, columns)])


def _seconds(times_ms: Iterable[int]) -> list[str]:
    return numerals([ms / 1000 for ms in times_ms])


def _batches(rows: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(rows)
    while batch := list(islice(rest, _BATCH)):
        yield batch


def read_timeline(path: Path) -> list[Event]:
    timeline = sorted(read_table(path, TIMELINE, 8, _event), key=attrgetter("time_ms"))
    return timeline if any(e.reason for e in timeline) else [*map(format_1.with_reason, timeline)]


def _event(cells: Sequence[str]) -> Event:
    time, word, *names, detail, uid, cause, basis, reason = cells
    namespace, name, owner, node, event = (sys.intern(cell.strip()) for cell in names)
    if (kind := _KINDS.get(word.strip().lower())) is None:
        raise ValueError(f'no kind "{word}"{suggest(word, _KINDS.values())}')
    if not event:
        raise ValueError("the row has no event; complete it or remove it")
    if not event[0].islower():
        event = event.lower() if event.isupper() else event[0].lower() + event[1:]
    if kind == "Pod" and not (namespace and name and "/" in owner):
        raise ValueError("a Pod's row needs its namespace, its name, and its owner as Kind/name")
    if kind == "Step":
        name = str(round(number(name, "a step's name")))
    detail, cause, basis = sys.intern(detail), sys.intern(cause), sys.intern(basis or "observed")
    # An event or reason that this release does not know is kept, and no rule acts on it.
    where = kind, namespace, name, owner, node
    return Event._make((_ms(time), *where, event, detail, uid, cause, basis, reason.strip()))


def _ms(cell: str) -> int:
    return round(number(cell, "time") * 1000)


def write_traffic(path: Path, traffic: list[TrafficRow]) -> None:
    write_table(path, TRAFFIC, traffic_lines(traffic))


def traffic_lines(traffic: Iterable[TrafficRow]) -> Iterator[str]:
    c = Cells()
    return (
        f"{row.time_s},{c[row.namespace]},{c[row.service]},{','.join(map(_amount, row[3:]))}\n"
        for row in traffic
    )


def _amount(value: float | None) -> str:
    return "" if value is None else f"{value:.6f}".rstrip("0").rstrip(".")


def read_traffic(path: Path) -> list[TrafficRow]:
    def parse(cells: Sequence[str]) -> TrafficRow:
        time, namespace, service, requests, failures, *latencies = cells
        if not (namespace and service):
            raise ValueError("the row needs a namespace and a service")
        counts = number(requests, "requests"), number(failures, "failures")
        p50, p95, p99 = (number(cell, "a latency") if cell else None for cell in latencies)
        second = _ms(time) // 1000
        return TrafficRow(second, namespace.strip(), service.strip(), *counts, p50, p95, p99)

    return sorted(read_table(path, TRAFFIC, 5, parse), key=attrgetter("time_s"))


def write_losses(path: Path, losses: list[LossRow]) -> None:
    c = Cells()
    lines = (f"{ms // 1000},{c[name]},{_amount(rate)}\n" for ms, name, rate in losses)
    write_table(path, LOSSES, lines)


def read_losses(path: Path) -> list[LossRow]:
    def parse(cells: Sequence[str]) -> LossRow:
        return LossRow(_ms(cells[0]), cells[1].strip(), number(cells[2], "error_rate"))

    return sorted(read_table(path, LOSSES, len(LOSSES), parse))


def write_queues(path: Path, queues: list[QueueRow]) -> None:
    write_table(path, QUEUES, map(_queue_lines, _batches(queues)))


def _queue_lines(queues: list[QueueRow]) -> str:
    times_ms, *counts = zip(*queues, strict=True)
    return lines_of([_seconds(times_ms), *map(numerals, counts)])


def read_queues(path: Path) -> list[QueueRow]:
    def parse(cells: Sequence[str]) -> QueueRow:
        return QueueRow(_ms(cells[0]), *_integers(cells, QUEUES))

    return read_table(path, QUEUES, len(QUEUES), parse)


def write_headroom(path: Path, headroom: list[Headroom]) -> None:
    write_table(path, Headroom._fields, map(_headroom_lines, _batches(headroom)))


def _headroom_lines(headroom: list[Headroom]) -> str:
    nodes, *amounts = zip(*headroom, strict=True)
    return lines_of([Cells().of_column(nodes), *map(numerals, amounts)])


def read_headroom(path: Path) -> list[Headroom]:
    def parse(cells: Sequence[str]) -> Headroom:
        return Headroom(cells[0], *_integers(cells, Headroom._fields))

    return read_table(path, Headroom._fields, len(Headroom._fields), parse)


def _integers(cells: Sequence[str], columns: Sequence[str]) -> list[int]:
    return [round(number(*pair)) for pair in zip(cells[1:], columns[1:], strict=True)]


def write_initial(folder: Path, initial: Initial) -> None:
    write_table(folder / "initial.csv", INITIAL, _initial_lines(initial))
    c = Cells()
    lines = (
        f"{c[name]},{c[zone]},{_WORDS[ready]},{_WORDS[cordoned]},{c[' '.join(taints)]}\n"
        for name, (zone, ready, cordoned, taints) in initial.nodes.items()
    )
    write_table(folder / "nodes.csv", NODES, lines)


def _initial_lines(initial: Initial) -> Iterator[str]:
    cells = Cells()
    for batch in _batches(_initial_rows(initial, cells)):
        *texts, rest = zip(*batch, strict=True)
        yield lines_of([*map(cells.of_column, texts), rest])


def _initial_rows(initial: Initial, c: Cells) -> Iterator[tuple[str, ...]]:
    """Yield the texts up to a pod's node, and then the finished cells, which neighbours share."""
    no_pod = [InitialPod("", "", "", ready=False, serving=False)]
    last_state, shared = None, ""
    last_labels, label_cell = None, ""
    for ref, (desired, pods, label_sets, static) in initial.workloads.items():
        (namespace, _, owner), wanted = ref.partition("/"), str(desired)
        if label_sets != last_labels:
            last_labels, label_cell = label_sets, quoted(_encode_sorted(label_sets).decode())
        # Only a workload's first row has its labels, which would otherwise be most of the file.
        labels = label_cell
        for pod in pods or no_pod:
            if (state := (pod[3:], static)) != last_state:
                ready, serving, leaving, gated, services = state[0]
                flags = f"{_WORDS[ready]},{_WORDS[serving]},{_WORDS[leaving]},{_WORDS[gated]}"
                last_state, shared = state, f"{flags},{c[' '.join(services)]},{_WORDS[static]},"
            yield namespace, owner, wanted, pod.name, pod.uid, pod.node, shared + labels
            labels = ""


def read_initial(folder: Path) -> Initial:
    initial = Initial()

    def add_pod(cells: Sequence[str]) -> None:
        namespace, owner, desired, name, uid, node, *states, services, static, labels = cells
        ref = f"{namespace}/{owner}"
        if (workload := initial.workloads.get(ref)) is None:
            wanted = round(number(desired, "desired"))
            workload = InitialWorkload(wanted, [], [], flag(static, "static"))
            initial.workloads[ref] = workload
        if labels:
            try:
                workload.labels.extend(msgspec.json.decode(labels, type=list[dict[str, str]]))
            except msgspec.DecodeError as error:
                raise ValueError(f"labels must be a JSON list of objects: {error}") from None
        if name:
            ready, serving, leaving, gated = map(flag, states, InitialPod._fields[3:])
            behind = tuple(services.split())
            workload.pods.append(
                InitialPod(name, uid, node, ready, serving, leaving, gated, behind)
            )

    def add_node(cells: Sequence[str]) -> None:
        name, zone, ready, cordoned, taints = cells
        states = flag(ready, "ready"), flag(cordoned, "cordoned")
        initial.nodes[name] = InitialNode(zone, *states, tuple(taints.split()))

    if (folder / "initial.csv").exists():
        read_table(folder / "initial.csv", INITIAL, 8, add_pod)
    if (folder / "nodes.csv").exists():
        read_table(folder / "nodes.csv", NODES, len(NODES), add_node)
    return initial
