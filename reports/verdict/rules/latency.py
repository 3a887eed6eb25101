"""The rule on a percentile of a Service's latency, which only a real run measures.

A run keeps three percentiles of each second, and percentiles cannot be averaged. But each request
took between two of them, which gives a lower and an upper bound on any percentile of any span.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from twin.refs import ref_of
from twin.reports.verdict.context import Context
from twin.reports.verdict.event_causes import Cause
from twin.reports.verdict.judgement import Severity
from twin.reports.verdict.rules.traffic import tally
from twin.reports.words import latency, span
from twin.run import TrafficRow
from twin.scenarios.expectations import DEFAULT_PERCENTILE, PERCENTILES, Expectation

_TOO_COARSE: Final = (
    "a run keeps three percentiles of each second, which only bound that of a longer time",
    "set window: 1s, which is exact",
)
_TIMED_OUT: Final = (
    "requests failed, and each is given up before it reaches the limit",
    "set the traffic's timeout above maxLatency",
)
_SLOW: Final = (
    "keep enough replicas to carry the load, and have clients give up on a lost pod sooner"
)


class _Band(NamedTuple):
    """So many requests each took from `least_ms` to `most_ms`."""

    requests: int
    least_ms: float
    most_ms: float


def check_latency(context: Context, service: str, entry: Expectation, *, aborting: bool) -> None:
    """A limit between the bounds is a doubt; but it is enough to stop a game day."""
    if context.run.source == "twin" or (limit_ms := entry.max_latency_ms) is None:
        return
    percentile, window_ms = entry.percentile or DEFAULT_PERCENTILE, entry.window_ms
    ref = ref_of(service, "Service")
    subject = f"{ref}/p{percentile}" + (f"/{window_ms // 1000}s" if window_ms else "")
    rows = context.timeline.traffic.get(service, [])
    if all(row.p95_ms is None for row in rows):
        summary = f"the latency of Service {service} was not checked"
        why = "the run has timed no request to it"
        context.report_unobserved("max-latency", summary, why, "run it for longer", subject)
        return
    # A request that was given up before the limit might have taken any time.
    hidden = _timeout_ms(context, service) <= limit_ms
    for certain in (True, False):
        slow = [row._replace(failures=_slow(row, limit_ms, certain, hidden)) for row in rows]
        worst = tally(slow, window_ms)
        if 100 * worst.failures > (100 - percentile) * worst.requests:
            break
    else:
        return
    least_ms, most_ms = bounds([row for row in rows if row.time_s in worst.seconds], percentile)
    if timed_out := most_ms <= limit_ms:
        most_ms = math.inf
    within = f" in its worst {span(window_ms / 1000)}" if window_ms else ""
    summary = (
        f"the p{percentile} latency of Service {service} is {_between(least_ms, most_ms)}{within}; "
        f"the limit is {latency(limit_ms)}"
    )
    severity: Severity = "error" if certain or aborting else "unknown"
    cause, fix = Cause("", "latency"), _SLOW
    if severity == "unknown":
        why, fix = _TIMED_OUT if timed_out else _TOO_COARSE
        cause = Cause(why, "unobserved")
    began_s = next(row.time_s for row in slow if row.failures and row.time_s in worst.seconds)
    details = {"fix": fix, "objects": (ref,)}
    context.report("max-latency", severity, subject, summary, cause, began_s * 1000, **details)


def bounds(rows: Sequence[TrafficRow], percentile: int) -> tuple[float, float]:
    """Return the least and the most that the percentile of all these requests can be."""
    least, most = Counter[float](), Counter[float]()
    for band in (band for row in rows for band in _bands(row)):
        least[band.least_ms] += band.requests
        most[band.most_ms] += band.requests
    return _percentile(least, percentile), _percentile(most, percentile)


def _percentile(requests: Counter[float], percentile: int) -> float:
    rank = _rank(requests.total(), percentile)
    for latency_ms in sorted(requests):
        if (rank := rank - requests[latency_ms]) <= 0:
            return latency_ms
    return math.inf


def _rank(requests: float, percentile: int) -> int:
    return math.ceil(requests * percentile / 100)


def _bands(row: TrafficRow) -> Iterator[_Band]:
    """The request at a percentile's rank took just that long, and those below it no longer."""
    counted, least_ms = 0, 0.0
    for percentile, latency_ms in zip(PERCENTILES, row[5:], strict=True):
        if latency_ms is not None and (rank := _rank(row.requests, percentile)) > counted:
            yield _Band(rank - counted - 1, least_ms, latency_ms)
            yield _Band(1, latency_ms, latency_ms)
            counted, least_ms = rank, latency_ms
    yield _Band(round(row.requests) - counted, least_ms, math.inf)


def _slow(row: TrafficRow, limit_ms: int, certain: bool, hidden: bool) -> float:
    """Count the requests that are certain to be over the limit, or that may be."""
    if certain:
        return sum(band.requests for band in _bands(row) if band.least_ms > limit_ms)
    slow = sum(band.requests for band in _bands(row) if band.most_ms > limit_ms)
    return min(row.requests, slow + row.failures * hidden)


def _timeout_ms(context: Context, service: str) -> float:
    scenario = context.scenario
    sent = (entry for entry in scenario.traffic if entry.target(scenario.namespace) == service)
    return min((entry.timeout_ms for entry in sent), default=math.inf)


def _between(least_ms: float, most_ms: float) -> str:
    if most_ms == math.inf:
        return f"at least {latency(least_ms)}"
    return " to ".join(dict.fromkeys(map(latency, (least_ms, most_ms))))
