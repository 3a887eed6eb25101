"""Lays out the map of requests in columns, from the entry points rightwards. It has no colours."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import groupby, pairwise
from statistics import fmean
from typing import Final, Literal, NamedTuple

from twin.graph import Graph
from twin.refs import split_ref
from twin.reports.graph.links import Links, behind
from twin.reports.html.map_choice import GAP, chosen_links, columns_of

_WIDTH: Final = 150
_HEIGHT: Final = 42
_PROXY_WIDTH: Final = 92
_PROXY_GAP: Final = 16
_COLUMN_GAP: Final = 42
_ROW_GAP: Final = 16
_MARGIN: Final = 12
# The room that a line takes in a column that it only passes.
_LANE: Final = 2
_SHELF_LENGTH: Final = 5

# A box's place in a column, or that of the lines from a box that pass the column.
_Slot = tuple[str, int]


class Box(NamedTuple):
    key: str
    kind: Literal["entry", "proxy", "workload", "gap", "dns"]
    lines: tuple[str, ...]
    x: float
    y: float
    width: float = _WIDTH
    height: float = _HEIGHT


class Line(NamedTuple):
    source: str
    target: str
    inferred: bool
    path: str


class RequestMap(NamedTuple):
    boxes: list[Box]
    lines: list[Line]
    links: Links
    # The workloads of cluster DNS, and those that need it.
    dns: tuple[str, ...]
    lookups: set[str]
    width: float
    height: float


def lay_out(graph: Graph, causes: Mapping[str, Collection[str]]) -> RequestMap:
    """`causes` has the entry points, worst first, each with the workloads that must be shown."""
    links = chosen_links(graph, causes)
    names = [name for name in causes if name in links]
    ways = {name: graph.routes[name].through for name in names}
    order = list(ways.values())
    # Those that pass the same proxies are neighbours, so that one box can lie across their lines.
    names.sort(key=lambda name: order.index(ways[name]))
    columns = columns_of(links, names)
    routes = {(s, t): _route(s, t, columns) for s, targets in links.items() for t in targets}
    ys = _rows(names, list(routes.values()), columns)
    first = _WIDTH + (_PROXY_WIDTH + _PROXY_GAP) * any(order) + _COLUMN_GAP
    xs = [_MARGIN] + [_MARGIN + first + i * (_WIDTH + _COLUMN_GAP) for i in range(len(links))]

    boxes = [
        Box(ref, "entry" if ref in ways else "gap" if ref.startswith(GAP) else "workload",
            _label(ref), xs[column], ys[ref, column] - _HEIGHT / 2)
        for ref, column in columns.items()
    ]  # fmt: skip
    for (way, fronts), group in groupby(names, lambda n: (ways[n], graph.routes[n].fronts)):
        if way:
            members = list(group)
            top, bottom = ys[members[0], 0] - _HEIGHT / 2, ys[members[-1], 0] + _HEIGHT / 2
            key = behind(graph, fronts[0])[0] if fronts else " ".join(way)
            x = _MARGIN + _WIDTH + _PROXY_GAP
            boxes.append(Box(key, "proxy", way, x, top, _PROXY_WIDTH, bottom - top))

    # DNS, and causes that no line leads to, stand in rows below the rest.
    lookups = {call.caller for call in graph.calls if not call.pooled} & links.keys()
    dns = behind(graph, graph.dns) if graph.dns and lookups else ()
    wanted = dict.fromkeys([*dns, *(ref for name in names for ref in causes[name])])
    placed = {box.key for box in boxes}
    top = max(ys.values()) + _HEIGHT / 2 + 2 * _ROW_GAP
    for i, ref in enumerate([ref for ref in wanted if ref not in placed][:_SHELF_LENGTH]):
        x = xs[1] + i * (_WIDTH + _COLUMN_GAP)
        label = (_label(ref)[0], "cluster DNS") if ref in dns else _label(ref)
        boxes.append(Box(ref, "dns" if ref in dns else "workload", label, x, top))

    lines = [
        Line(s, t, links[s][t], " ".join(_path(route, xs, ys))) for (s, t), route in routes.items()
    ]
    width = max(box.x + box.width for box in boxes) + _COLUMN_GAP / 2
    height = max(*ys.values(), *(box.y + box.height for box in boxes)) + _MARGIN
    return RequestMap(boxes, lines, links, dns, lookups, width, height)


def _label(ref: str) -> tuple[str, ...]:
    namespace, kind, name = split_ref(ref)
    return (ref.rpartition("/")[2],) if namespace == GAP else (name, f"{namespace} · {kind}")


def _route(source: str, target: str, columns: Mapping[str, int]) -> list[_Slot]:
    """Return the slots from left to right, or from right to left for a call that goes back."""
    start, end = columns[source], columns[target]
    step = 1 if end > start else -1
    lanes = [(f"{source} {target}", column) for column in range(start + step, end, step)]
    return [(source, start), *lanes, (target, end)]


def _rows(
    names: list[str], routes: list[list[_Slot]], columns: Mapping[str, int]
) -> dict[_Slot, float]:
    """Return the height of each slot's middle: as near as can be to its neighbours on the left."""
    left: defaultdict[_Slot, list[_Slot]] = defaultdict(list)
    for route in routes:
        for before, after in pairwise(sorted(route, key=lambda slot: slot[1])):
            left[after].append(before)
    ys: dict[_Slot, float] = {(name, 0): i * (_HEIGHT + _ROW_GAP) for i, name in enumerate(names)}
    for column in range(1, max(columns.values()) + 1):
        wishes = {s: fmean(ys[each] for each in left[s]) for s in left if s[1] == column}
        # Slots that would overlap form a block, which is centred on what its members wish.
        blocks: list[list[tuple[_Slot, float]]] = []
        stacked = 0.0
        for slot in sorted(wishes, key=wishes.__getitem__):
            room = _HEIGHT + _ROW_GAP if slot[0] in columns else _LANE + _ROW_GAP / 2
            ys[slot] = stacked + room / 2
            stacked += room
            blocks.append([(slot, wishes[slot] - ys[slot])])
            while blocks[1:] and _shift(blocks[-2]) > _shift(blocks[-1]):
                blocks[-2:] = [blocks[-2] + blocks[-1]]
        for block in blocks:
            for slot, _ in block:
                ys[slot] += _shift(block)
    offset = _MARGIN + _HEIGHT / 2 - min(ys.values())
    return {slot: round(y + offset) for slot, y in ys.items()}


def _shift(block: list[tuple[_Slot, float]]) -> float:
    return fmean(shift for _, shift in block)


def _path(route: list[_Slot], xs: list[int], ys: Mapping[_Slot, float]) -> Iterator[str]:
    """Yield an SVG path that runs level through each column, and bends between them."""
    ahead = route[-1][1] > route[0][1]
    # A call that goes back runs a little lower, apart from the one that it answers.
    drop = 0 if ahead else _HEIGHT // 4
    yield f"M{xs[route[0][1]] + _WIDTH * ahead},{ys[route[0]] + drop}"
    for before, after in pairwise(route):
        end = xs[after[1]] + _WIDTH * (not ahead)
        start = end + (-_COLUMN_GAP if ahead else _COLUMN_GAP)
        y0, y1 = (ys[s] + drop * (s in (route[0], route[-1])) for s in (before, after))
        tip = end + (-6 if ahead else 6)
        middle = (start + tip) / 2
        yield f"H{start} C{middle},{y0} {middle},{y1} {tip},{y1} H{end}"
