"""Ten minutes of each producer's series, in its own format. Each has a namespace of its own."""

import json
import time

STEP_S = 15
STARTED_S = 1_700_000_000


def istio(caller, service, reporter="source", to=None, series="istio_requests_total", **labels):
    return series, {
        "reporter": reporter,
        "source_workload": caller,
        "source_workload_namespace": "unknown" if caller == "unknown" else "shop",
        "destination_workload": to or service,
        "destination_workload_namespace": "shop",
        "destination_service": f"{service}.shop.svc.cluster.local",
        "destination_service_name": service,
        "destination_service_namespace": "shop",
        "response_code": "200",
        **labels,
    }


def linkerd(direction, **labels):
    return "request_total", {"direction": direction, "namespace": "vote", "tls": "true", **labels}


def hubble(caller, receiver, reporter):
    return "hubble_http_requests_total", {
        "method": "GET",
        "protocol": "HTTP/1.1",
        "status": "200",
        "reporter": reporter,
        "source_namespace": caller and "bank",
        "source_workload": caller,
        "destination_namespace": "bank",
        "destination_workload": receiver,
    }


def traced(client, server, connection_type=""):
    labels = {"client": client, "server": server, "connection_type": connection_type}
    return "traces_service_graph_request_total", labels


TCP = {"series": "istio_tcp_connections_opened_total", "response_code": ""}
NGINX = {"namespace": "ingress", "service": "metrics", "ingress": "admin", "status": "200"}
ADMIN = {"exported_namespace": "shop", "exported_service": "admin"}
EMOJI = {"dst_namespace": "vote", "dst_service": "emoji-svc", "dst_deployment": "emoji"}
# Each counter, with its increase a second.
COUNTERS = [
    (istio("unknown", "frontend", "destination"), 50),
    (istio("frontend", "cart"), 15),
    (istio("frontend", "cart", response_code="503"), 5),
    (istio("frontend", "cart", "destination"), 15),
    (istio("frontend", "catalog", to="catalog-v1"), 100),
    (istio("frontend", "catalog", to="catalog-v2"), 50),
    (istio("frontend", "idle"), 0),
    (istio("frontend", "PassthroughCluster", to="unknown"), 1),
    (istio("a, b\n\x9b: [", "cart", to="unknown"), 1),
    (istio("cart", "redis", **TCP), 0.02),
    (istio("cart", "redis", "destination", **TCP), 0.02),
    (istio("catalog-v1", "redis", **TCP), 0),
    (istio("admin", "catalog", to="catalog-v1"), 1),
    (("nginx_ingress_controller_requests", NGINX | ADMIN), 4),
    (linkerd("inbound", statefulset="web", target_port="8080", authz_name="all"), 10),
    (linkerd("inbound", statefulset="web", target_port="8080", authz_name="probe"), 3),
    (linkerd("inbound", statefulset="web", target_port="4191", authz_name="all"), 3),
    (linkerd("outbound", statefulset="web", **EMOJI), 2),
    (hubble("", "api", "server"), 8),
    (hubble("api", "ledger", "client"), 6),
    (hubble("api", "ledger", "server"), 6),
    # Traces hold a tenth of the requests.
    (traced("user", "frontend", "virtual_node"), 5),
    (traced("frontend", "cart"), 2),
    (traced("frontend", "catalog-v2"), 5),
    (traced("frontend", "ads"), 0.5),
    (traced("frontend", "mailer", "messaging_system"), 1),
    (traced("CheckoutService", "cart"), 3),
    (traced("lonely", "cart"), 7),
]


def pod(name, kind, owner, start_up_s):
    labels = {"namespace": "shop", "pod": name, "uid": f"uid-{name}"}
    return [
        (("kube_pod_owner", labels | {"owner_kind": kind, "owner_name": owner}), 1),
        (("kube_pod_status_scheduled_time", labels), STARTED_S - 100),
        (("kube_pod_container_state_started", labels | {"container": "proxy"}), STARTED_S - 3),
        (("kube_pod_container_state_started", labels | {"container": "main"}), STARTED_S),
        (("kube_pod_status_ready_time", labels), STARTED_S + start_up_s),
    ]


ROLLOUT = {"replicaset": "admin-7c9", "owner_kind": "Rollout", "owner_name": "admin"}
GAUGES = [
    *pod("frontend-5d8f-a", "ReplicaSet", "frontend-5d8f", 8),
    *pod("frontend-5d8f-b", "ReplicaSet", "frontend-5d8f", 14),
    # Its readiness has flapped since it started.
    *pod("frontend-5d8f-c", "ReplicaSet", "frontend-5d8f", 700),
    *pod("cart-0", "StatefulSet", "cart", 1),
    *pod("admin-7c9-a", "ReplicaSet", "admin-7c9", 1),
    *pod("bare", "<none>", "<none>", 30),
    (("kube_replicaset_owner", ROLLOUT | {"namespace": "shop"}), 1),
]


def exposition(began_s):
    """Samples carry their own times, so that one scrape gives the history, and a minute more."""

    def line(series, value, time_s):
        name, labels = series
        quoted = (f"{key}={json.dumps(text, ensure_ascii=False)}" for key, text in labels.items())
        return f"{name}{{{','.join(quoted)}}} {value} {time_s * 1000}\n"

    lines = []
    for time_s in range(began_s, int(time.time()) + 60, STEP_S):
        lines += [line(series, rate * (time_s - began_s), time_s) for series, rate in COUNTERS]
        lines += [line(series, value, time_s) for series, value in GAUGES]
    return "".join(lines)
