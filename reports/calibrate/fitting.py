"""Fits values to the samples of real runs, and measures how far a forecast is from one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Final, NamedTuple

import pandas as pd

from twin.engine.config import RENEWALS_PER_LEASE, Settings
from twin.engine.spans import NEVER, SECOND_MS, Span
from twin.reports.calibrate.calibration import Calibration, Fitted
from twin.reports.calibrate.sampling import PodFacts, RealRun, Sampler
from twin.reports.compare.comparison import Side, compare
from twin.run import Run

_RESOLUTION_MS: Final = 100
# From this many samples on, the lowest and the highest tenth are left out.
_ENOUGH: Final = 10
# A pod that is Ready this soon after its containers start may have no probe.
_AT_ONCE_MS: Final = 2 * SECOND_MS


class Error(NamedTuple):
    """How far a forecast is from a real run."""

    mean_seconds: float
    worst_seconds: float
    # Events that one side lacks, or that are further apart than the tolerance.
    disagreements: int


class Check(NamedTuple):
    """The forecast error for a run, before and after a calibration made from other runs."""

    run: str
    before: Error
    after: Error


def forecast_error(forecast: Sequence[Run], real: Run, tolerance_s: float) -> Error:
    (pair,) = compare(Side("twin", forecast), [Side("real", [real])], tolerance_s).pairs
    offsets = pair.matched["offset"].abs()
    mean, worst = (float(offsets.mean()), float(offsets.max())) if len(offsets) else (0.0, 0.0)
    return Error(round(mean, 2), round(worst, 2), len(pair.disagreements))


def fit(real: Sequence[RealRun], settings: Settings) -> Calibration:
    """`settings` are the cluster's as far as they are known."""
    rows = [row for each in real for row in Sampler(each, settings).samples()]
    samples = pd.DataFrame(rows, columns=["workload", "field", "ms"])
    values = []
    for (workload, field), group in samples.groupby(["workload", "field"])["ms"]:
        if field not in ("after_heartbeat", "after_failure"):
            values.append(Fitted(str(workload), str(field), _span(group), len(group)))
    return Calibration((*_grace_period(samples, settings), *values))


def fit_start_ups(
    samples_ms: Mapping[str, Sequence[int]], facts: Mapping[str, PodFacts]
) -> tuple[Fitted, ...]:
    """Fit `ready_after` to times from a container's start to Ready, in whole seconds."""
    values = []
    for workload, samples in sorted(samples_ms.items()):
        known = facts.get(workload)
        # Without a probe a pod is Ready at once, whenever it answers.
        if known.probe_period_ms if known else max(samples) > _AT_ONCE_MS:
            probing_ms = (known.probe_period_ms or 0) // 2 if known else 0
            span = _span(pd.Series([float(each - probing_ms) for each in samples]))
            values.append(Fitted(workload, "ready_after", span, len(samples)))
    return tuple(values)


def _span(samples: "pd.Series[float]") -> Span:
    if samples.median() >= NEVER.low_ms:
        return NEVER
    finite = samples[samples < NEVER.low_ms].clip(lower=0)
    low, high = finite.quantile([0.1, 0.9] if len(finite) >= _ENOUGH else [0, 1])
    unit = _RESOLUTION_MS if high > SECOND_MS else _RESOLUTION_MS // 10
    return Span(round(low / unit) * unit, round(high / unit) * unit)


def _grace_period(samples: pd.DataFrame, settings: Settings) -> Iterator[Fitted]:
    """The node controller sees a heartbeat at its next pass, and counts whole passes from there."""
    tick_ms, known_ms = settings.node_monitor_period_ms, settings.node_monitor_grace_period_ms
    heard, failed = (
        samples.loc[samples["field"] == field, "ms"]
        for field in ("after_heartbeat", "after_failure")
    )
    if len(heard):
        ticks = (heard.median() + _RESOLUTION_MS) // tick_ms
    elif len(failed):
        # The last heartbeat came up to a renewal period before the failure.
        renewal_ms = settings.node_lease_duration_seconds * SECOND_MS / RENEWALS_PER_LEASE
        ticks = round((failed.mean() + (renewal_ms - tick_ms) / 2) / tick_ms)
        if failed.between(known_ms - renewal_ms - SECOND_MS, known_ms + tick_ms + SECOND_MS).all():
            ticks = known_ms / tick_ms
    else:
        return
    grace_ms = round(max(ticks, 1) * tick_ms)
    yield Fitted("", "node_monitor_grace_period_ms", grace_ms, len(heard) or len(failed))
