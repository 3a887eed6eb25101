"""Serves a mirror's verdicts as Prometheus metrics."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from twin.errors import InputError
from twin.reports.rehearsal import Rehearsal
from twin.reports.verdict.judgement import EXIT_CODES, SEVERITY_RANK


class Metrics(Collector):
    def __init__(self, in_step: Callable[[], bool]) -> None:
        self._in_step = in_step
        # By scenario: the time of its last rehearsal, and the result, which is None after an error.
        self._latest: dict[str, tuple[float, Rehearsal | None]] = {}

    def update(self, scenario: str, rehearsal: Rehearsal | None) -> None:
        self._latest = self._latest | {scenario: (time.time(), rehearsal)}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        def gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"twin_{name}", text, labels=["scenario", *labels])

        verdicts = gauge("verdict", "1 for the scenario's verdict, 0 for the others.", "verdict")
        findings = gauge("findings", "The number of findings.", "severity")
        downtime = gauge("downtime_seconds", "Time dark, in the worst seed.", "workload")
        rehearsed = gauge("rehearsed_timestamp_seconds", "When it was last rehearsed.")
        in_step = self._in_step()
        for name, (moment, rehearsal) in self._latest.items():
            # While the watches are disconnected, the last verdict may be out of date.
            verdict = rehearsal.verdict if rehearsal and in_step else "UNKNOWN"
            for each in EXIT_CODES:
                verdicts.add_metric([name, each], each == verdict)
            rehearsed.add_metric([name], moment)
            if rehearsal:
                severities = [finding.severity for finding in rehearsal.findings]
                for severity in SEVERITY_RANK:
                    findings.add_metric([name, severity], severities.count(severity))
                for workload, spread in rehearsal.spreads.items():
                    downtime.add_metric([name, workload], spread.worst_downtime_seconds)
        yield GaugeMetricFamily("twin_mirror_in_step", "0 while sight is lost.", value=in_step)
        yield from (verdicts, findings, downtime, rehearsed)


@contextmanager
def serving(metrics: Metrics, address: str) -> Iterator[str]:
    """Serve at `[HOST:]PORT`, and yield the URL. The default host is loopback."""
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 2**16 - 1:
        raise InputError(f'--listen: "{address}" is not [HOST:]PORT; write it like 127.0.0.1:9464')
    host = host or "127.0.0.1"
    registry = CollectorRegistry()
    registry.register(metrics)
    try:
        server, _ = start_http_server(int(port), host.strip("[]"), registry)
    except OSError as error:
        raise InputError(
            f"--listen: cannot serve at {host}:{port}: {error.strerror}; choose another"
        ) from None
    try:
        yield f"http://{host}:{server.server_port}/metrics"
    finally:
        server.shutdown()
        server.server_close()
