"""Works out each call's rate and share from what the producers counted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

from twin.drivers.live.prometheus.client import Prometheus, Sample
from twin.drivers.live.prometheus.names import Names
from twin.drivers.live.prometheus.producers import PRODUCERS, REPORTER, Producer
from twin.graph import Call
from twin.refs import namespace_of

Counted = Sequence[tuple[Producer, Sequence[Sample]]]
_Key = TypeVar("_Key")


def read_rates(prometheus: Prometheus, window_ms: int) -> Iterator[tuple[Producer, list[Sample]]]:
    """Yield each producer that has series, with their rates."""
    for producer in PRODUCERS:
        rate = f"rate({producer.series}[{prometheus.history_ms(producer.series, window_ms)}ms])"
        if samples := prometheus.query(f"sum by ({','.join(producer.labels)}) ({rate})"):
            yield producer, sorted(samples, key=lambda sample: sorted(sample[0].items()))


def calls_of(counted: Counted, names: Names) -> list[Call]:
    """Return the calls in order of their callers."""
    seen: dict[tuple[str, str], tuple[Producer, float]] = {}
    through: dict[tuple[str, str], str] = {}
    for producer, samples in counted:
        for edge, rate in _totals(_outgoing(producer, samples, names, through)).items():
            # A pool may open no connection for days, and still carry every request.
            if rate or producer.connections:
                seen.setdefault(edge, (producer, rate))
    # By whether the producer samples, and the workload.
    incoming: defaultdict[tuple[bool, str], float] = defaultdict(float)
    for producer, samples in counted:
        if not producer.connections:
            for ref, rate in _totals(_incoming(producer, samples, names)).items():
                incoming[producer.sampled, ref] = max(incoming[producer.sampled, ref], rate)
    calls = []
    for (caller, service), (producer, rate) in sorted(seen.items()):
        requests = 0 if producer.connections else incoming[producer.sampled, caller]
        share = _rounded(min(rate / requests, 1)) if requests else 1.0
        calls.append(Call(caller, service, "measured", share, False, _rounded(rate) or None))
    return calls


def _outgoing(
    producer: Producer, samples: Sequence[Sample], names: Names, through: dict[tuple[str, str], str]
) -> Iterator[tuple[tuple[str, str], Sample]]:
    """`through` collects the Service by which each caller reaches a workload of each name."""
    for labels, rate in samples:
        outside = producer.outsider and labels.items() >= set(producer.outsider)
        name = None if outside else producer.caller.read(labels)
        service, receiver = producer.service.read(labels), producer.receiver.read(labels)
        if not (name and (caller := names.workload(name))):
            continue
        key, near = None, namespace_of(caller)
        if service and (key := names.service(service, near)) and receiver:
            through[caller, receiver.name] = key
        elif receiver and not service:
            key = through.get((caller, receiver.name), "")
            if not (key and receiver.namespace in ("", namespace_of(key))):
                key = names.service_before(receiver, near)
        if key:
            yield (caller, key), (labels, rate)


def _incoming(
    producer: Producer, samples: Sequence[Sample], names: Names
) -> Iterator[tuple[str, Sample]]:
    for labels, rate in samples:
        if ref := names.receiver(producer.service.read(labels), producer.receiver.read(labels)):
            yield ref, (labels, rate)


def _totals(samples: Iterator[tuple[_Key, Sample]]) -> dict[_Key, float]:
    """Sum each reporter's rates, and keep the reporter that saw most."""
    sums: defaultdict[_Key, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for key, (labels, rate) in samples:
        sums[key][labels.get(REPORTER, "")] += rate
    return {key: max(by_reporter.values()) for key, by_reporter in sums.items()}


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")
