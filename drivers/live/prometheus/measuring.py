"""Reads all that a Prometheus server can tell a profile."""

from collections import defaultdict
from typing import NamedTuple

from twin.drivers.live.prometheus.calls import calls_of, read_rates
from twin.drivers.live.prometheus.client import Prometheus
from twin.drivers.live.prometheus.names import Names
from twin.drivers.live.prometheus.start_ups import read_owners, read_start_ups
from twin.errors import InputError
from twin.reports.calibrate.calibration import Calibration
from twin.reports.calibrate.fitting import fit_start_ups
from twin.reports.calibrate.sampling import PodFacts
from twin.start.base import Base


class Measurement(NamedTuple):
    calibration: Calibration
    # The producers whose series were found.
    producers: list[str]
    # What was guessed or skipped.
    notes: list[str]


def measure(
    prometheus: Prometheus, window_ms: int, base: Base | None, namespace: str
) -> Measurement:
    counted = list(read_rates(prometheus, window_ms))
    owners = read_owners(prometheus, window_ms)
    start_ups = read_start_ups(prometheus, window_ms, owners)
    if not (counted or start_ups):
        raise InputError(
            f"{prometheus.address} has no series of Istio, Linkerd, Hubble, a service graph or "
            "kube-state-metrics' kube_pod_status_ready_time; name the server that scrapes them, "
            "its tenant with --header, or a longer --window"
        )
    names = Names(base, set(owners.values()), namespace)
    calls = calls_of(counted, names)
    samples: defaultdict[str, list[int]] = defaultdict(list)
    for owner, times_ms in start_ups.items():
        if ref := names.workload(owner):
            samples[ref] += times_ms
    pods = {ref: base.pods_of(ref) for ref in samples} if base else {}
    facts = {ref: PodFacts.of(its[0]) for ref, its in pods.items() if its}
    producers = [producer.name for producer, _ in counted] + ["kube-state-metrics"] * bool(owners)
    notes = [
        f"No series of {producer.name} names a caller; that takes {producer.needs}"
        for producer, rates in counted
        if producer.caller.names and not any(producer.caller.read(labels) for labels, _ in rates)
    ]
    calibration = Calibration(fit_start_ups(samples, facts), tuple(calls))
    return Measurement(calibration, list(dict.fromkeys(producers)), notes + names.notes)
