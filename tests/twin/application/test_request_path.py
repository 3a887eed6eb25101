"""Topology, proxies, a mesh and load balancers decide which pod a request reaches."""

import pytest

from tests.twin import builders as b
from tests.twin.application.shop import (
    NODES,
    SIDECAR,
    app,
    crash,
    failing,
    finding,
    ingress,
    lost,
    sleeping,
)

SHOP = ingress("shop", "web")
TRAFFIC = [{"service": "web", "rate": 100}]
NGINX = {"app.kubernetes.io/name": "ingress-nginx"}
ON_AWS = [b.node(name, providerID=f"aws:///x/{name}") for name in ("a1", "a2", "b1", "b2")]
BALANCED = "default/Service/web"
DELETE_ONE = {"steps": [{"at": 5, "deletePod": {"pod": "web-h-0"}}]}


@pytest.mark.parametrize(
    ("service", "failures"),
    [
        ({}, 100 / 3),
        # Of the four live nodes, a2 has only the dead pod in its zone, and c1 has none.
        ({"trafficDistribution": "PreferClose"}, 100 / 4 + 100 / 4 / 3),
        ({"trafficDistribution": "PreferSameNode"}, 100 / 4 + 100 / 4 / 3),
        ({"internalTrafficPolicy": "Local"}, 100 / 2),
    ],
)
def test_declared_traffic_starts_on_all_live_nodes(service, failures):
    cluster = [*NODES, *app("web", "a1", "b1", "b2", service=service)]
    story = b.play(cluster, crash("a1", traffic=TRAFFIC))
    assert story.run.traffic[20].failures == pytest.approx(failures, abs=0.01)


@pytest.mark.parametrize(("on", "failures"), [("a1 a2 b1 b2", 100 / 3 / 2), ("a1 b1 b2", 100 / 3)])
def test_automatic_hints_need_enough_endpoints_for_each_zone(on, failures):
    *pods, service = app("web", *on.split())
    service["metadata"]["annotations"] = {"service.kubernetes.io/topology-mode": "Auto"}
    story = b.play([*NODES[:4], *pods, service], crash("a1", traffic=TRAFFIC))
    assert story.run.traffic[20].failures == pytest.approx(failures, abs=0.01)


@pytest.mark.parametrize(("caller", "share"), [("a2", 1), ("b2", 0)])
def test_a_call_starts_where_its_caller_runs(caller, share):
    api = app("api", "a1", "b1", service={"trafficDistribution": "PreferClose"})
    story = b.play([*NODES, SHOP, *app("web", caller, calls=["api"]), *api], crash("a1"))
    assert (failing(story, 20), failing(story, 70)) == (share, 0)


def test_a_change_to_the_local_policy_cuts_off_callers_on_other_nodes():
    cluster = [*NODES, SHOP, *app("web", "a1", "c1", calls=["api"]), *app("api", "a1")]
    patch = {"object": "svc/api", "patch": {"spec": {"internalTrafficPolicy": "Local"}}}
    story = b.play(cluster, {"steps": [{"patch": patch}]})
    assert story.judgement.entry_points[0].lasting_error_rate == pytest.approx(1 / 2)
    assert (story.verdict, finding(story, "customer-impact").category) == ("FAIL", "traffic-policy")


@pytest.mark.parametrize(
    ("on", "share"), [("a1 a1 b1", 0), ("a1 a1 a1 b1", 3 / 4 * 2 / 3 * 1 / 2), ("a1", 1)]
)
def test_a_proxy_tries_three_different_pods(on, share):
    cluster = [*NODES, ingress("shop", "web", by="nginx"), *app("nginx", "c1", labels=NGINX)]
    story = b.play([*cluster, *app("web", *on.split())], crash("a1"))
    assert failing(story, 20) == pytest.approx(share)


def test_a_proxy_does_not_retry_a_request_that_a_pod_has_failed():
    cluster = [*NODES, ingress("shop", "web", by="nginx"), *app("nginx", "c1", labels=NGINX)]
    cluster += [*app("web", "b1", "b2", calls=["db"]), *app("db", "a1", "b1")]
    assert failing(b.play(cluster, crash("a1")), 20) == pytest.approx(1 / 2)


def test_the_proxys_own_pods_are_on_the_way_also_of_declared_traffic():
    proxy = app("nginx", "a1", "c1", labels=NGINX, service={"type": "LoadBalancer"})
    cluster = [*NODES, ingress("shop", "web", by="nginx"), *proxy, *app("web", "b1")]
    story = b.play(cluster, crash("a1", traffic=TRAFFIC))
    assert list(story.run.graph.routes) == ["default/Ingress/shop"]
    assert story.run.traffic[20].failures == pytest.approx(50)
    assert finding(story, "error-rate").workload == "default/Deployment/nginx"
    assert "customer-impact" not in story.codes


def test_a_gateway_splits_by_weight_and_gives_a_dead_backends_share_to_no_other():
    version, refs = "gateway.networking.k8s.io/v1", [("web", 9), ("canary", 1), ("off", 0)]
    rules = [{"backendRefs": [{"name": name, "weight": weight} for name, weight in refs]}]
    controller = {"controllerName": "gateway.envoyproxy.io/gatewayclass-controller"}
    routing = [
        b.item(version, "HTTPRoute", "shop", spec={"parentRefs": [{"name": "g"}], "rules": rules}),
        b.item(version, "Gateway", "g", spec={"gatewayClassName": "eg"}),
        b.item(version, "GatewayClass", "eg", spec=controller),
    ]
    labels = {
        "app.kubernetes.io/managed-by": "envoy-gateway",
        "app.kubernetes.io/component": "proxy",
    }
    ours = app("ours", "c1", labels=labels | {"owning-gateway-name": "g"})
    other = app("other", "a1", labels=labels | {"owning-gateway-name": "h"})
    pods = [*ours, *other, *app("web", "b1"), *app("canary", "a1"), *app("off", "a1")]
    story = b.play([*NODES, *routing, *pods], crash("a1"))
    assert failing(story, 100, "default/HTTPRoute/shop") == pytest.approx(0.1)


def test_an_openshift_route_goes_through_the_router():
    labels = {"ingresscontroller.operator.openshift.io/deployment-ingresscontroller": "default"}
    spec = {"to": {"kind": "Service", "name": "web"}}
    route = b.item("route.openshift.io/v1", "Route", "shop", spec=spec)
    cluster = [*NODES, route, *app("router", "a1", labels=labels), *app("web", "b1")]
    impact = finding(b.play(cluster, crash("a1")), "customer-impact")
    assert (impact.objects, impact.workload) == (
        ("default/Route/shop",),
        "default/Deployment/router",
    )


def mesh(istiod_on):
    web, api = app("web", "c1", calls=["api"], sidecar=SIDECAR), app("api", "b1", "b2")
    return [*NODES, SHOP, *web, *api, *app("istiod", istiod_on)]


def test_a_sidecar_retries_past_a_dead_pod():
    story = b.play(mesh("c1"), crash("b1"))
    assert lost(story) == 0
    assert "a proxy retries" in story.assumptions


@pytest.mark.parametrize(("istiod_on", "share"), [("a1", 1), ("c1", 0)])
def test_sidecars_keep_their_endpoints_while_the_control_plane_is_down(istiod_on, share):
    scenario = crash("a1")
    scenario["steps"].append({"at": 10, "rolloutRestart": {"workload": "deploy/api"}})
    story = b.play(mesh(istiod_on), scenario)
    assert (failing(story, 9), failing(story, 200), failing(story, 1000)) == (0, share, 0)
    if share:
        assert finding(story, "customer-impact").category == "mesh-down"


def test_a_sidecar_does_not_retry_what_is_not_http():
    port = {"name": "tcp-postgres", "port": 80}
    callee = app("api", "b1", "b2", service={"ports": [port]})
    story = b.play(
        [*NODES, SHOP, *app("web", "c1", calls=["api"], sidecar=SIDECAR), *callee], crash("b1")
    )
    assert failing(story, 20) == pytest.approx(1 / 2)


def test_a_new_node_gets_no_requests_until_it_has_passed_the_health_checks():
    web = app("web", "a1", "b1", service={"type": "LoadBalancer", "externalTrafficPolicy": "Local"})
    on_gce = b.nodes("a1", "b1", providerID="gce://x/y")
    steps = [{"at": 5, "addNode": {"like": "a1", "count": 3}}]
    assert b.play([*on_gce, *web], {"steps": steps, "traffic": TRAFFIC}).failed_requests == 0


def behind_alb(**fields):
    return [*NODES, ingress("shop", "web", by="alb"), *app("web", "a1", "b1", **fields)]


@pytest.mark.parametrize("seed", range(1, 6))
def test_prestop_must_outlast_the_deregistration(seed):
    short = b.play(behind_alb(container=sleeping(5)), DELETE_ONE, seed)
    assert (8 - 5) / 2 <= lost(short) <= (14.4 - 5) / 2
    assert finding(short, "customer-impact").category == "load-balancer"
    assert lost(b.play(behind_alb(container=sleeping(25)), DELETE_ONE, seed)) == 0


def test_a_sidecar_that_stops_before_its_application_undoes_the_prestop():
    story = b.play(behind_alb(container=sleeping(25), sidecar=SIDECAR), DELETE_ONE)
    assert story.time("notServing", "web-h-0") == pytest.approx(5 + 5, abs=0.1)
    assert "istio-proxy was stopped while main still ran" in finding(story, "customer-impact").cause
    native = [SIDECAR | {"restartPolicy": "Always"}]
    assert lost(b.play(behind_alb(container=sleeping(25), initContainers=native), DELETE_ONE)) == 0


@pytest.mark.parametrize(("label", "seconds"), [("kube-dns", 5), ("other", 0)])
def test_an_add_on_that_is_known_by_its_image_serves_on_after_sigterm(label, seconds):
    container = {"image": "registry.k8s.io/coredns/coredns:v1.12.1"}
    story = b.play(behind_alb(container=container, labels={"k8s-app": label}), DELETE_ONE)
    assert story.time("notServing", "web-h-0") == pytest.approx(5 + seconds, abs=0.1)


@pytest.mark.parametrize("seed", range(1, 6))
def test_health_checks_notice_a_dead_pod_before_kubernetes_does(seed):
    checks = {"alb.ingress.kubernetes.io/healthcheck-interval-seconds": "6"}
    cluster = [
        *NODES,
        ingress("shop", "web", by="alb", annotations=checks),
        *app("web", "a1", "b1"),
    ]
    # The second check fails 6 to 12 s after the crash, and has taken 5 s to time out.
    assert (6 + 5) / 2 <= lost(b.play(cluster, crash("a1"), seed)) <= (12 + 5) / 2


@pytest.mark.parametrize(("policy", "share"), [("Cluster", 1 / 4), ("Local", 0)])
def test_a_node_without_pods_is_a_target_only_under_the_cluster_policy(policy, share):
    service = {"type": "LoadBalancer", "externalTrafficPolicy": policy}
    story = b.play([*ON_AWS, *app("web", "b1", "b2", service=service)], crash("a1"))
    assert (failing(story, 10, BALANCED), failing(story, 40, BALANCED)) == (share, 0)


def test_the_local_policy_shares_by_node_and_not_by_pod():
    service = {"type": "LoadBalancer", "externalTrafficPolicy": "Local"}
    story = b.play([*ON_AWS, *app("web", "a1", "b1", "b1", "b1", service=service)], crash("a1"))
    assert failing(story, 10, BALANCED) == pytest.approx(1 / 2)


def test_an_upgrade_takes_each_node_out_of_the_load_balancer_first():
    web = app("web", "b1", "b2", service={"type": "LoadBalancer"})
    upgrade = {"upgradeNodes": {"zone": "a", "maxSurge": 1, "pause": "60s"}}
    assert lost(b.play([*ON_AWS, *web], {"steps": [upgrade]})) == 0
