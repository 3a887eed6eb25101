"""Shares of failure multiply along the calls, and through DNS."""

import pytest

from tests.twin import builders as b
from tests.twin.application.shop import (
    NODES,
    app,
    crash,
    dns,
    failing,
    finding,
    ingress,
    lost,
    members,
)
from tests.twin.controllers.autoscalers import autoscaler

FRONT = [*NODES, ingress("shop", "web")]
WEB = "workload: deploy/web"


def play(*parts, scenario=None, profile=""):
    objects = [each for part in (FRONT, *parts) for each in part]
    return b.play(objects, scenario or crash("a1"), profile=f"assumeNone: [pdb]\n{profile}")


def test_failures_multiply_along_a_chain_until_the_node_is_noticed():
    chain = app("web", "c1", calls=["api"]), app("api", "a1", "b1", calls=["db"])
    story = play(*chain, app("db", "a1", "a2", "b1", "b2"))
    assert failing(story, 20) == pytest.approx(1 - 1 / 2 * 3 / 4)
    assert failing(story, 70) == 0
    assert lost(story) == pytest.approx(5 / 8 * (story.time("unready", "a1") - 5), abs=0.3)
    assert (story.verdict, finding(story, "customer-impact").severity) == ("PASS", "warning")
    assert not story.rows("unready", "Deployment/web")


def test_the_root_cause_is_blamed_with_the_chain_and_the_line_that_dismisses_it():
    chain = app("web", "c1", calls=["cart"]), app("cart", "b1", calls=["redis"]), app("redis", "a1")
    impact = finding(play(*chain), "customer-impact")
    assert (impact.severity, impact.workload) == ("error", "default/Deployment/redis")
    assert impact.cause.startswith("web calls cart, cart calls redis; in redis, its only pod was")
    line = impact.fix.split("`")[1]
    assert lost(play(*chain, profile=f"behaviors: [{line}]")) == 0


@pytest.mark.parametrize(
    ("profile", "share"),
    [
        ("", 1 - 1 / 2 * 1 / 2),
        (f"behaviors: [{{{WEB}, calls: [{{service: api, pooled: true}}]}}]", 1 / 2),
        (f"behaviors: [{{{WEB}, calls: [{{service: db, share: 20%}}]}}]", 1 - 1 / 2 * 9 / 10),
        (f"behaviors: [{{{WEB}, optional: [api, db]}}]", 0),
        (f"behaviors: [{{{WEB}, calls: [{{service: db, optional: true}}]}}]", 1 / 2),
    ],
    ids=["two lookups", "one is pooled", "one is rare", "both optional", "one optional"],
)
def test_each_call_needs_dns(profile, share):
    callees = app("api", "b1"), app("db", "b1")
    story = play(app("web", "c1", calls=["api", "db"]), *callees, dns("a1", "b1"), profile=profile)
    assert failing(story, 20) == pytest.approx(share)


def test_a_workload_that_calls_nothing_needs_no_dns():
    assert lost(play(app("web", "c1"), dns("a1"))) == 0


def test_a_call_that_leaves_the_cluster_through_a_service_needs_dns():
    alias = b.item("v1", "Service", "db", spec={"type": "ExternalName", "externalName": "x.test"})
    story = play(app("web", "c1", calls=["db"]), [alias], dns("a1", "b1"))
    assert failing(story, 20) == pytest.approx(1 / 2)


@pytest.mark.parametrize(
    ("hosts", "share"), [(["db-0.db"], 1), (["db-1.db"], 0), (["db-0.db", "db-1.db"], 0)]
)
def test_a_call_to_pods_by_name_needs_one_of_those(hosts, share):
    service = b.service("db")
    service["spec"]["clusterIP"] = "None"
    story = play(app("web", "c1", calls=hosts), members("db", "a1", "b1"), [service])
    assert failing(story, 200) == share


@pytest.mark.parametrize(("dropped", "share"), [(80, 1), (9090, 0)])
def test_a_call_needs_the_port_that_it_names_and_no_other(dropped, share):
    ports = [{"name": "metrics", "port": 9090}, {"name": "http", "port": 80}]
    patch = {"spec": {"ports": [{"port": dropped, "$patch": "delete"}]}}
    steps = [{"at": 5, "patch": {"object": "svc/api", "patch": patch}}]
    parts = app("web", "c1", calls=["api:80"]), app("api", "b1", service={"ports": ports})
    assert failing(play(*parts, scenario={"steps": steps}), 20) == share


def test_behind_a_gateway_whose_routes_are_unseen_no_workload_is_background():
    labels, service = {"istio": "ingressgateway"}, {"type": "LoadBalancer"}
    gateway = app(
        "gateway", "b1", labels=labels, service=service, container={"image": "istio/proxyv2:1"}
    )
    graph = b.play([*NODES, *gateway, *app("web", "a1")], crash("a1")).run.graph
    assert graph.tier_of("default/Deployment/web") == "customer"


def node_local(*on):
    owner, labels = ("apps/v1", "DaemonSet", "cache"), {"k8s-app": "node-local-dns"}
    return [b.found_pod(f"cache-{node}", node, owner, labels) for node in on]


def test_a_node_local_cache_hides_only_the_start_of_an_outage():
    caches = node_local("a1", "a2", "b1", "b2", "c1")
    story = play(app("web", "c1", calls=["api"]), app("api", "b1"), dns("a1"), caches)
    assert (failing(story, 8), failing(story, 40)) == (0, 1)


def test_the_pods_of_a_node_whose_cache_is_down_resolve_nothing():
    caches = node_local("a1", "a2", "b1", "b2", "c1")
    scenario = {
        "behaviors": [{"selector": "k8s-app=node-local-dns", "readyAfter": "30s"}],
        "steps": [{"deletePod": {"pod": "cache-c1"}}],
    }
    parts = app("web", "c1", "b1", calls=["api"]), app("api", "b1"), dns("a1"), caches
    assert failing(play(*parts, scenario=scenario), 10) == pytest.approx(1 / 2)


def test_a_cycle_is_cut_wherever_it_is_entered():
    ring = app("web", "c1", calls=["api"]), app("api", "b1", calls=["auth"])
    story = play(*ring, app("auth", "a1", "b1", calls=["web"]), [ingress("side", "auth")])
    assert failing(story, 20) == pytest.approx(1 / 2)
    # A request that begins at auth needs one of its pods again, and that ends the cycle.
    assert failing(story, 20, "default/Ingress/side") == pytest.approx(3 / 4)


def test_a_cycle_passes_on_the_failure_of_what_it_calls():
    ring = app("web", "c1", calls=["api"]), app("api", "b1", calls=["web", "db"])
    story = play(*ring, app("db", "a1", "b1"))
    assert failing(story, 20) == pytest.approx(1 / 2)
    assert finding(story, "customer-impact").workload == "default/Deployment/db"


def test_what_was_down_at_time_zero_is_not_needed_and_hides_nothing():
    story = play(app("web", "c1", calls=["old", "db"]), app("old"), app("db", "a1", "b1"))
    assert (failing(story, 2), failing(story, 20)) == (0, pytest.approx(1 / 2))
    assert "down at time zero" in story.assumptions


def test_a_backend_that_was_down_at_time_zero_costs_nothing():
    story = play(app("web", "c1"), [ingress("side", "web", "gone")], scenario={"duration": "5m"})
    assert (story.verdict, story.judgement.lost_seconds) == ("PASS", 0)


def test_telemetry_is_optional_but_a_pod_with_a_telemetry_sidecar_is_not():
    collector = {"image": "otel/opentelemetry-collector:1"}
    web = app("web", "c1", calls=["otel"])
    assert lost(play(web, app("otel", "a1", container=collector))) == 0
    assert lost(play(web, app("otel", "a1", sidecar={"name": "o", **collector}))) > 300


def test_an_external_name_leads_to_the_service_that_it_names():
    spec = {"type": "ExternalName", "externalName": "db.default.svc.cluster.local"}
    alias = [b.item("v1", "Service", "alias", {"uid": "a"}, spec=spec)]
    assert lost(play(app("web", "c1", calls=["alias"]), alias, app("db", "a1"))) > 300


@pytest.mark.parametrize(("key", "hurt"), [("db", True), ("api", False)])
def test_only_the_keys_of_a_config_map_that_a_pod_uses_count(key, hurt):
    urls = b.item("v1", "ConfigMap", "urls", {"uid": "u"}, data={"db": "db:5432", "api": "api:80"})
    env = [{"name": "X", "valueFrom": {"configMapKeyRef": {"name": "urls", "key": key}}}]
    web = app("web", "c1", container={"env": env})
    assert bool(lost(play(web, [urls], app("db", "a1"), app("api", "b1")))) == hurt


@pytest.mark.parametrize(("repointed", "verdict"), [(True, "PASS"), (False, "FAIL")])
def test_calls_follow_a_rollout(repointed, verdict):
    env = [{"name": "URL_0", "value": "http://new" if repointed else "http://old/v2"}]
    patch = b.patch_web(template={"spec": {"containers": [{"name": "main", "env": env}]}})
    web = b.deployment("web", container={"env": [{"name": "URL_0", "value": "http://old"}]})
    others = [each for name in ("old", "new") for each in (b.deployment(name), b.service(name))]
    steps = [patch, {"wait": "settled"}, {"scale": {"workload": "deploy/old", "replicas": 0}}]
    story = play([web, b.service("web")], others, scenario={"steps": steps})
    assert story.verdict == verdict


def with_image(image):
    return b.patch_web(template={"spec": {"containers": [{"name": "main", "image": image}]}})


# With `minReadySeconds`, the rollback comes before any old pod has gone, and so makes no new one.
@pytest.mark.parametrize("own", [{}, {"minReadySeconds": 100}])
def test_calls_follow_a_rollback(own):
    behaviors = [{"workload": "deploy/web", "image": "app:1", "calls": ["db"]}]
    steps = [with_image("app:2"), {"at": 50} | with_image("app:1")]
    steps.append({"at": 400} | b.scale("deploy/db", 0))
    apps = [b.deployment("web", 1, own), b.service("web"), b.deployment("db"), b.service("db")]
    assert "customer-impact" in play(apps, scenario={"steps": steps, "behaviors": behaviors}).codes


@pytest.mark.parametrize(
    "step", [with_image("app:2"), {"rolloutRestart": {"workload": "deploy/web"}}]
)
def test_calls_outlast_a_rollout_where_the_dump_has_only_pods(step):
    steps = [step, {"at": 100} | b.scale("deploy/db", 0)]
    story = play(app("web", "c1", calls=["db"]), app("db", "a1"), scenario={"steps": steps})
    assert failing(story, 110) == 1


def test_a_pod_of_the_old_template_makes_the_old_calls():
    main = {"name": "main", "env": [{"name": "URL", "value": "http://api"}]}
    web = b.deployment("web", 2, container={"env": [{"name": "URL", "value": "http://db"}]})
    others = [each for name in ("api", "db") for each in (b.deployment(name), b.service(name))]
    steps = [
        b.patch_web(paused=True, template={"spec": {"containers": [main]}}),
        {"deletePod": {"selector": "app=web", "count": 1}},
        {"at": 100} | b.scale("deploy/db", 0),
    ]
    story = play([web, b.service("web")], others, scenario={"steps": steps})
    assert "customer-impact" in story.codes


@pytest.mark.parametrize("replaced", [True, False])
def test_a_pod_that_starts_after_an_edit_of_its_config_map_calls_what_that_names(replaced):
    urls = b.item("v1", "ConfigMap", "urls", {"uid": "u"}, data={"url": "api:80"})
    web = b.deployment("web", 2, container={"envFrom": [{"configMapRef": {"name": "urls"}}]})
    others = [each for name in ("api", "db") for each in (b.deployment(name), b.service(name))]
    steps = [{"patch": {"object": "cm/urls", "patch": {"data": {"url": "db:80"}}}}]
    steps += [{"deletePod": {"selector": "app=web", "count": 1}}] * replaced
    steps.append({"at": 100} | b.scale("deploy/db", 0))
    story = play([urls, web, b.service("web")], others, scenario={"steps": steps})
    assert ("customer-impact" in story.codes) == replaced


@pytest.mark.parametrize(("caller", "at_first", "at_last"), [("app:2", 0, 90), ("app:1", 90, 0)])
def test_load_follows_a_rollout(caller, at_first, at_last):
    behaviors = [
        {"workload": "deploy/web", "image": caller, "calls": ["db"]},
        {"workload": "deploy/db", "capacity": 10},
    ]
    scenario = {
        "duration": "1m",
        "behaviors": behaviors,
        "traffic": [{"service": "web", "rate": 100}],
        "steps": [{"at": 5} | with_image("app:2")],
    }
    # Since db has an entry point of its own, the run follows it from the start.
    story = play(app("web", "c1"), app("db", "a1"), [ingress("admin", "db")], scenario=scenario)
    assert [story.run.traffic[second].failures for second in (1, 59)] == [at_first, at_last]
    assert failing(story, 59, "default/Ingress/admin") == at_last / 100


def test_load_goes_down_the_calls_and_overloads_the_survivors():
    behaviors = [
        {"workload": "deploy/web", "calls": [{"service": "api", "share": "50%"}]},
        {"workload": "deploy/api", "capacity": 40},
    ]
    scenario = crash("a1", behaviors=behaviors, traffic=[{"service": "web", "rate": 100}])
    story = play(app("web", "c1"), app("api", "a1", "b1"), scenario=scenario)
    # The one pod left gets 50 requests a second, and answers 40.
    assert [story.run.traffic[second].failures for second in (2, 100)] == [0, pytest.approx(10)]
    assert story.rows("overloaded", "Deployment/api")


def test_a_measured_rate_is_load_without_declared_traffic():
    call = "{service: api, basis: measured, rate: 60}"
    profile = f"behaviors: [{{{WEB}, calls: [{call}]}}, {{workload: deploy/api, capacity: 40}}]"
    story = play(app("web", "c1"), app("api", "a1", "b1"), profile=profile)
    assert (failing(story, 2), failing(story, 100)) == (0, pytest.approx(1 / 3, abs=1e-6))


def test_load_from_a_caller_drives_the_callees_autoscaler():
    hpa = b.stored(autoscaler("api", scales="api", maxReplicas=10))
    scenario = {
        "behaviors": [{"workload": "deploy/api", "cpuPerRequest": "2m"}],
        "traffic": [{"service": "web", "rate": 100}],
        "duration": "5m",
    }
    story = play(app("web", "c1", calls=["api"]), app("api", "b1"), [hpa], scenario=scenario)
    assert story.rows("desired", "Deployment/api")[-1].detail == "4"
