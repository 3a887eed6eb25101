"""The series that tell of calls, and which of their labels name each end."""

from collections.abc import Mapping
from typing import Final, NamedTuple

from twin.drivers.live.prometheus.names import Name


class End(NamedTuple):
    """The labels that name a workload or a Service. Of several, the first with a value counts."""

    namespaces: tuple[str, ...] = ()
    names: tuple[str, ...] = ()

    def read(self, labels: Mapping[str, str]) -> Name | None:
        namespace, name = (
            next((key for key in keys if labels.get(key, "") not in ("", "unknown")), "")
            for keys in self
        )
        return Name(labels.get(namespace, ""), labels[name], _KINDS.get(name, "")) if name else None


class Producer(NamedTuple):
    name: str
    series: str
    caller: End = End()
    service: End = End()
    # The workload that gets the request.
    receiver: End = End()
    # Whether it sees only some requests, so that its rates compare with no other producer's.
    sampled: bool = False
    # Whether it counts connections, each of which may carry any number of requests.
    connections: bool = False
    # The labels of a caller that stands for the outside world.
    outsider: tuple[tuple[str, str], ...] = ()
    # What it takes for its series to name both ends.
    needs: str = "its standard labels"

    @property
    def labels(self) -> list[str]:
        ends = (*self.caller, *self.service, *self.receiver)
        return sorted({REPORTER, *dict(self.outsider), *(key for keys in ends for key in keys)})


# Both ends of a call may count it. This label tells their counts apart.
REPORTER: Final = "reporter"
# Linkerd names the label after the workload's kind.
_KINDS: Final = {
    "deployment": "Deployment",
    "statefulset": "StatefulSet",
    "daemonset": "DaemonSet",
    "cronjob": "CronJob",
}
_LINKERD_PROXY: Final = End(("namespace",), tuple(_KINDS))
_ISTIO: Final = Producer(
    "Istio",
    "istio_requests_total",
    caller=End(("source_workload_namespace",), ("source_workload",)),
    service=End(("destination_service_namespace",), ("destination_service_name",)),
    receiver=End(("destination_workload_namespace",), ("destination_workload",)),
)

# Of the producers that see a call, the first gives its figures.
PRODUCERS: Final = (
    _ISTIO,
    Producer(
        "Linkerd",
        'request_total{direction="outbound"}',
        caller=_LINKERD_PROXY,
        service=End(("dst_namespace",), ("dst_service",)),
        receiver=End(("dst_namespace",), tuple(f"dst_{kind}" for kind in _KINDS)),
        needs="the namespace and workload labels that linkerd-viz's scrape configuration adds",
    ),
    # Probes and scrapes of the proxy make no calls, so they would lower every share.
    Producer(
        "Linkerd",
        'request_total{direction="inbound",authz_name!="probe",target_port!="4191"}',
        receiver=_LINKERD_PROXY,
    ),
    Producer(
        "Hubble",
        "hubble_http_requests_total",
        caller=End(("source_namespace",), ("source_workload",)),
        receiver=End(("destination_namespace",), ("destination_workload",)),
        needs="httpV2 with the namespace and workload of both ends in labelsContext",
    ),
    # The scraper puts exported_ before the labels that it has itself.
    Producer(
        "ingress-nginx",
        "nginx_ingress_controller_requests",
        service=End(("exported_namespace", "namespace"), ("exported_service", "service")),
    ),
    # A message's sender does not wait for its consumer, so that is no call.
    Producer(
        "service graph",
        'traces_service_graph_request_total{connection_type!="messaging_system"}',
        caller=End(("client_k8s_namespace_name",), ("client",)),
        receiver=End(("server_k8s_namespace_name",), ("server",)),
        sampled=True,
        outsider=(("client", "user"), ("connection_type", "virtual_node")),
    ),
    _ISTIO._replace(
        name="Istio TCP", series="istio_tcp_connections_opened_total", connections=True
    ),
)
