"""Plans a game day's traffic, checks that its targets answer, and starts it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from twin.drivers.live.changes import Changer
from twin.drivers.live.client import LiveCluster
from twin.drivers.live.load import Load, Stream
from twin.engine.spans import SECOND_MS
from twin.engine.store import Store
from twin.errors import InputError
from twin.reports.verdict.rules.traffic import DEFAULT_ERROR_RATE
from twin.reports.words import percent
from twin.run import Run
from twin.scenarios.format import Scenario


@dataclass(frozen=True)
class Traffic:
    scenario: Scenario
    streams: tuple[Stream, ...]

    def lines(self) -> Iterator[str]:
        """Yield what the plan says of the traffic."""
        for stream in self.streams:
            load = stream.locustfile.name if stream.locustfile else "Locust"
            rate = f"{stream.rate_per_second:g} a second"
            yield f"Throughout, {load} sends {rate} to {stream.service}"

    def check(self, cluster: LiveCluster, *, dry_run: bool) -> list[str]:
        """Return warnings, or raise InputError. It changes nothing."""
        return []

    @contextmanager
    def flowing(self, cluster: LiveCluster, changer: Changer, signals: list[int]) -> Iterator[Load]:
        """Yield the load once its first requests have been answered."""
        with Load(self.streams) as load:
            check_traffic(load.warm_up(), self.scenario)
            yield load


def plan_traffic(
    scenario: Scenario, store: Store, forecast: Sequence[Run], targets: Collection[str]
) -> Traffic:
    """`targets` are the nodes that the steps act on."""
    return Traffic(scenario, tuple(_streams(scenario, store)))


def check_locustfiles(scenario: Scenario) -> None:
    for index, traffic in enumerate(scenario.traffic):
        if traffic.locustfile and not (scenario.folder / traffic.locustfile).is_file():
            place = scenario.locate("traffic", index, "locustfile")
            raise InputError(f"{place}: no such file; it is relative to the scenario")


def check_traffic(counts: Mapping[str, tuple[int, int]], scenario: Scenario) -> None:
    """`counts` holds the requests and failures of a warm-up, by Service."""
    for service, (requests, failures) in counts.items():
        limits = [
            entry.max_error_rate
            for entry in (*scenario.expect, *scenario.abort)
            if entry.service_key(scenario.namespace) == service and entry.max_error_rate is not None
        ]
        if not requests:
            raise InputError(f"Locust sent no request to {service}; check its locustfile")
        # A warm-up has few requests, so a single failure among them is tolerated.
        stray = failures == 1 < requests
        if failures / requests > min(limits, default=DEFAULT_ERROR_RATE) and not stray:
            raise InputError(
                f"the cluster already fails the expectations: {percent(failures / requests)} of "
                f"the requests to {service} fail; if they cannot get there from this machine, "
                "give its traffic a url"
            )


def _streams(scenario: Scenario, store: Store) -> Iterator[Stream]:
    for index, entry in enumerate(scenario.traffic):
        key = entry.target(scenario.namespace)
        url = entry.url or _cluster_url(store, key)
        if url is None:
            raise InputError(
                f"{scenario.locate('traffic', index)}: Service {key} has no cluster IP with a TCP "
                "port to send to; add url"
            )
        namespace, _, service = key.partition("/")
        own = (scenario.folder / entry.locustfile).absolute() if entry.locustfile else None
        timeout_s = entry.timeout_ms / SECOND_MS
        yield Stream(
            namespace, service, url, entry.rate_per_second, timeout_s, entry.keep_alive, own
        )


def _cluster_url(store: Store, key: str) -> str | None:
    service = store.services.get(key)
    if service is None or service.spec.cluster_ip in ("", "None"):
        return None
    address = service.spec.cluster_ip
    host = f"[{address}]" if ":" in address else address
    port = (first := service.tcp_port()) and first.port
    return None if port is None else f"{'https' if port == 443 else 'http'}://{host}:{port}"
