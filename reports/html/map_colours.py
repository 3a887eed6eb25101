"""Colours a map of requests by what one run loses."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from twin.graph import RootCause
from twin.reports.graph.links import reached
from twin.reports.html.map_layout import RequestMap
from twin.reports.verdict.judgement import EntryPointResult
from twin.reports.verdict.rules.customers import ERROR_SECONDS

Tone = Literal["error", "warning"]


class Colours(NamedTuple):
    # By the key of a box, and by the two ends of a line. What loses nothing has no tone.
    boxes: dict[str, Tone]
    lines: dict[tuple[str, str], Tone]
    causes: set[str]


def colour(drawn: RequestMap, hurt: Sequence[EntryPointResult]) -> Colours:
    """Colour every way from an entry point to one of its root causes. The worst loss wins."""
    colours = Colours({}, {}, set())
    onward = {ref: {ref, *reached(drawn.links, ref)} for ref in drawn.links}
    ways = [(r, c) for r in hurt if r.entry_point in onward for c in r.root_causes]
    for result, cause in sorted(ways, key=lambda way: tone_of(*way) == "error"):
        name, key, tone = result.entry_point, cause.ref, tone_of(result, cause)
        ends = drawn.lookups if key in drawn.dns else {key}
        failing = {ref for ref in onward[name] if onward[ref] & ends}
        colours.causes.add(key)
        colours.boxes.update(dict.fromkeys([name, key, *failing], tone))
        colours.lines.update({(s, t): tone for s in failing for t in failing & {*drawn.links[s]}})
    for result in hurt:
        lost = result.lasting_error_rate or result.lost_seconds > ERROR_SECONDS
        colours.boxes[result.entry_point] = "error" if lost else "warning"
    return colours


def tone_of(result: EntryPointResult, cause: RootCause) -> Tone:
    lasting = result.lasting_error_rate and cause is result.root_causes[0]
    return "error" if lasting or cause.lost_seconds > ERROR_SECONDS else "warning"
