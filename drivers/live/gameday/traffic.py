"""Plans a game day's traffic, checks that its targets answer, and starts it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Final
from urllib.parse import urlsplit

from twin.drivers.live.changes import Changer
from twin.drivers.live.client import ApiError, LiveCluster
from twin.drivers.live.gameday.caveats import caveats, is_loopback, unmeasured
from twin.drivers.live.gameday.load_pod import LoadPod
from twin.drivers.live.gameday.targets import Permission
from twin.drivers.live.load.counting import Load
from twin.drivers.live.load.entry_urls import PORTS, to_port, way_to
from twin.drivers.live.load.locusts import Result, Stream
from twin.drivers.live.load.waiting import wait_for
from twin.drivers.live.resources import RESOURCES
from twin.engine.spans import SECOND_MS
from twin.engine.store import Store
from twin.errors import ClusterUnreachableError, InputError, RefusedError
from twin.graph import Graph, is_entry_point
from twin.reports.verdict.rules.traffic import DEFAULT_ERROR_RATE
from twin.reports.words import percent
from twin.run import Run
from twin.scenarios.format import Scenario

# A dry run sends no more requests a second than this.
_TRIAL_RATE: Final = 4
_ANY_STATUS: Final = 1000
_PROXY_TIMEOUT_S: Final = 5


@dataclass(frozen=True)
class Traffic:
    scenario: Scenario
    # One for each entry. That of an entry point may lack its URL, which only the cluster knows.
    streams: tuple[Stream, ...]
    # None if Locust runs on this machine.
    pod: LoadPod | None = None
    # Why the requests may miss what customers would meet.
    caveats: tuple[str, ...] = ()

    def lines(self) -> Iterator[str]:
        """Yield what the plan says of the traffic."""
        for stream in self.streams:
            load = stream.locustfile.name if stream.locustfile else "Locust"
            rate = f"{stream.rate_per_second:g} a second"
            yield f"Throughout, {load} sends {rate} to {stream.service}"
        if self.pod:
            where = f"in namespace {self.pod.namespace}, away from the steps' nodes"
            yield f"It runs in a pod of {self.pod.image} {where}"

    def check(self, cluster: LiveCluster, *, dry_run: bool) -> list[str]:
        """Return warnings, or raise InputError. It changes nothing."""
        streams, warnings = self._addressed(cluster), [*self.caveats, *unmeasured(self.scenario)]
        if self.pod:
            for needed in self.pod.permissions():
                if not needed.is_granted(cluster):
                    raise InputError(
                        f'"{cluster.context}" may not {needed}, which --load-image needs; '
                        "bind the role in examples/rbac/load.yaml"
                    )
            self.pod.check(cluster, len(streams))
            warnings += self._unconfirmed(cluster, streams) if dry_run else ()
        elif dry_run:
            self._check_answers(_try_from_here(streams))
        return warnings

    @contextmanager
    def flowing(self, cluster: LiveCluster, changer: Changer, signals: list[int]) -> Iterator[Load]:
        """Yield the load once its first requests have been answered."""
        streams = wait_for(lambda: self._addressed(cluster), signals)
        start = self.pod.start(cluster, changer, len(streams), signals) if self.pod else None
        with Load(streams, start, signals, self.caveats) as load:
            results = load.warm_up()
            if target := load.stopped():
                raise InputError(f"Locust has stopped sending to {target}; check its locustfile")
            self._check_answers(results)
            yield load

    def _addressed(self, cluster: LiveCluster) -> list[Stream]:
        streams = list(self.streams)
        for index, stream in enumerate(streams):
            if not stream.url:
                try:
                    way = way_to(cluster, stream.target)
                except RefusedError as error:
                    raise _needs_url(self.scenario, index, str(error)) from None
                streams[index] = stream._replace(url=way.url, address=way.address or "")
        return streams

    def _check_answers(self, results: Mapping[str, Sequence[Result]]) -> None:
        scenario = self.scenario
        for target, requests in results.items():
            limits = [
                entry.max_error_rate
                for entry in (*scenario.expect, *scenario.abort)
                if entry.service_key(scenario.namespace) == target
                and entry.max_error_rate is not None
            ]
            if not requests:
                raise InputError(f"Locust sent no request to {target}; check its locustfile")
            failures = [each.failure for each in requests if each.failure]
            share = len(failures) / len(requests)
            # A warm-up has few requests, so a single failure among them is tolerated.
            stray = len(failures) == 1 < len(requests)
            if share > min(limits, default=DEFAULT_ERROR_RATE) and not stray:
                fix = "if they cannot get there from this machine, give --load-image"
                if failures[-1].startswith("HTTP"):
                    fix = "give its traffic a url that succeeds"
                elif self.pod:
                    fix = f"see that network policies and meshes let in {self.pod.namespace}'s pod"
                raise InputError(
                    f"the cluster already fails the expectations: {percent(share)} of the "
                    f"requests to {target} fail ({failures[-1]}); {fix}"
                )

    def _unconfirmed(self, cluster: LiveCluster, streams: Sequence[Stream]) -> Iterator[str]:
        """A dry run starts no pod. Other ways to a target can only confirm that it answers."""
        outside = _try_from_here([stream for stream in streams if stream.address])
        for stream, entry in zip(streams, self.scenario.traffic, strict=True):
            if entry.url:
                why = "its url is meant for the pod"
            elif stream.address:
                failures = [each.failure for each in outside[stream.target]] or ["no answer"]
                why = failures[-1] and f"from this machine it gives {failures[-1]}"
            else:
                why = _try_through_api(cluster, stream)
            if why:
                yield (
                    f"a dry run starts no pod, and has not seen {stream.target} answer: {why}; "
                    "the game day checks that before its first step"
                )


def plan_traffic(
    scenario: Scenario,
    store: Store,
    forecast: Sequence[Run],
    targets: Collection[str],
    pod: LoadPod | None = None,
) -> Traffic:
    """`targets` are the nodes that the steps act on."""
    graph = forecast[0].graph
    streams = tuple(_streams(scenario, store, graph))
    if pod and streams:
        touched = {event.name for run in forecast for event in run.timeline if event.kind == "Node"}
        pod = replace(pod, avoided=frozenset({*targets, *touched}))
        if not any(map(pod.may_run_on, store.nodes)):
            raise InputError(
                "--load-image: every node is a step's target, tainted, cordoned or not Ready; "
                "leave one for Locust, or send from this machine to an entry point"
            )
        for index, stream in enumerate(streams):
            if is_loopback(stream.url):
                place = scenario.locate("traffic", index, "url")
                raise InputError(f"{place}: with --load-image, that is Locust's own pod; remove it")
    notes = tuple(caveats(streams, store, graph, in_pod=pod is not None))
    return Traffic(scenario, streams, pod if streams else None, notes)


def check_locustfiles(scenario: Scenario) -> None:
    for index, traffic in enumerate(scenario.traffic):
        if traffic.locustfile and not (scenario.folder / traffic.locustfile).is_file():
            place = scenario.locate("traffic", index, "locustfile")
            raise InputError(f"{place}: no such file; it is relative to the scenario")


def _streams(scenario: Scenario, store: Store, graph: Graph) -> Iterator[Stream]:
    for index, entry in enumerate(scenario.traffic):
        target, url = entry.target(scenario.namespace), entry.url or ""
        if not url and not is_entry_point(target) and not (url := _cluster_url(store, target)):
            raise _needs_url(scenario, index, "it has no cluster IP with a TCP port")
        if not url and len(graph.routes[target].backends) > 1:
            raise _needs_url(scenario, index, "it leads to several Services")
        namespace, _, service = target.partition("/")
        yield Stream(
            namespace,
            service,
            url,
            entry.rate_per_second,
            entry.timeout_ms / SECOND_MS,
            entry.keep_alive,
            (scenario.folder / entry.locustfile).absolute() if entry.locustfile else None,
            # A proxy redirects to HTTPS or to a login whether or not any pod is behind it.
            failing_status=300 if is_entry_point(target) else 400,
        )


def _cluster_url(store: Store, key: str) -> str:
    service = store.services.get(key)
    if service is None or service.spec.cluster_ip in ("", "None"):
        return ""
    port = service.tcp_port()
    return to_port(service.spec.cluster_ip, port.port).url if port else ""


def _needs_url(scenario: Scenario, index: int, why: str) -> InputError:
    target = scenario.traffic[index].target(scenario.namespace)
    place = scenario.locate("traffic", index)
    return InputError(f"{place}: cannot tell where to send to {target}: {why}; add url")


def _try_from_here(streams: Sequence[Stream]) -> dict[str, list[Result]]:
    """A locustfile may write, so it is not run, and any answer from its host will do."""
    trials = [
        stream._replace(
            rate_per_second=min(stream.rate_per_second, _TRIAL_RATE),
            locustfile=None,
            failing_status=_ANY_STATUS if stream.locustfile else stream.failing_status,
        )
        for stream in streams
    ]
    with Load(trials) as load:
        return load.warm_up()


def _try_through_api(cluster: LiveCluster, stream: Stream) -> str:
    """Return what keeps a Service from answering through the API server's proxy, if anything."""
    services, url = RESOURCES["Service"], urlsplit(stream.url)
    needed = Permission("get", services, stream.namespace, subresource="proxy")
    if not needed.is_granted(cluster):
        return f'"{cluster.context}" may not {needed}'
    name = f"{url.scheme}:{stream.service}:{url.port or PORTS[url.scheme]}"
    try:
        cluster.read(f"{services.path(stream.namespace, name)}/proxy/", timeout_s=_PROXY_TIMEOUT_S)
    except ApiError as error:
        return f"through the API server it gives HTTP {error.status}" if error.status >= 400 else ""
    except ClusterUnreachableError:
        return "through the API server it gives no answer"
    return ""
