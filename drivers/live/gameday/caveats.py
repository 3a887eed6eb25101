"""Says where a game day's requests may miss a failure that customers would meet."""

from collections.abc import Iterator, Sequence
from ipaddress import ip_address
from typing import Final
from urllib.parse import urlsplit

from twin.application.requests.topology import is_topology_aware
from twin.drivers.live.load.locusts import Stream
from twin.engine.store import Store
from twin.graph import Graph
from twin.scenarios.format import Scenario

_LOOPBACK: Final = (
    "A loopback url is taken to reach every pod. `kubectl port-forward` reaches only one, so that "
    "a fault can pass unseen; --load-image sends from inside the cluster"
)
_NEARBY: Final = (
    "Requests from Locust's one pod reach only the pods near it, by these Services' rules"
)
_SHORT_CUT: Final = "From inside a cluster, kube-proxy may take requests past the load balancer"
_PARTLY: Final = "These entry points have more Services than urls, and the rest are not measured"


def caveats(
    streams: Sequence[Stream], store: Store, graph: Graph, *, in_pod: bool
) -> Iterator[str]:
    """Each is a warning beforehand, and an assumption of the real run."""
    subjects: dict[str, dict[str, None]] = {}
    for stream in streams:
        service, route = store.services.get(stream.target), graph.routes.get(stream.target)
        urls = {each.url for each in streams if each.target == stream.target}
        for text, applies in (
            (_LOOPBACK, is_loopback(stream.url)),
            (_NEARBY, in_pod and service and is_topology_aware(service)),
            (_SHORT_CUT, in_pod and route),
            (_PARTLY, route and not stream.locustfile and len(urls) < len(route.backends)),
        ):
            if applies:
                subjects.setdefault(text, {})[stream.target] = None
    return (f"{text}: {', '.join(targets)}" for text, targets in subjects.items())


def unmeasured(scenario: Scenario) -> Iterator[str]:
    """Warn of the conditions on entry points that no traffic goes to."""
    loaded = {entry.target(scenario.namespace) for entry in scenario.traffic}
    for section in ("expect", "abort"):
        for index, entry in enumerate(getattr(scenario, section)):
            if (name := entry.entry_point_key(scenario.namespace)) and name not in loaded:
                fix = f"add {{entryPoint: {name}, rate: 20}} under traffic"
                yield f"{scenario.locate(section, index)}: the real run cannot check it; {fix}"


def is_loopback(url: str) -> bool:
    host = ""
    try:
        host = (urlsplit(url).hostname or "").rstrip(".")
        address = ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
