"""A call is marked optional only where a real run leaves no doubt."""

import json
from dataclasses import replace

import pytest

from tests.drivers.studies.clusters import nodes, service, workload
from twin.drivers.cli.main import main
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.simulated.prepared import prepare
from twin.events import Event, cluster_event, step_event, workload_event
from twin.graph import Call, Graph
from twin.reports.optional_calls import optional_calls
from twin.run import Initial, InitialPod, InitialWorkload, Run, TrafficRow
from twin.scenarios.loading import load_profile

WEB, API, ADS = (f"shop/Deployment/{name}" for name in ("web", "api", "ads"))
SERVICES = {"shop/web": (WEB,), "shop/api": (API,), "shop/ads": (ADS,)}
INFERRED = Call(API, "shop/ads", "inferred")
GRAPH = Graph(calls=(INFERRED,), services=SERVICES)
FOUND = {(API, "shop/ads")}


def pod(time_s, event, name="ads-1", node="n1"):
    return Event(time_s * 1000, "Pod", "shop", name, "Deployment/ads", node, event)


def node(time_s, event, reason=""):
    return Event(time_s * 1000, "Node", "", "n1", "", "n1", event, reason=reason)


def traffic(to="api", failing=(), idle=()):
    return [TrafficRow(s, "shop", to, 10 * (s not in idle), s in failing) for s in range(60)]


OUTAGE = [pod(10, "deleted"), pod(10, "created", "ads-2"), pod(40, "ready", "ads-2")]


def run(timeline=OUTAGE, rows=None):
    ads, api = (
        InitialPod(*where, True, True) for where in [("ads-1", "", "n1"), ("api", "", "n2")]
    )
    initial = Initial({ADS: InitialWorkload(1, [ads], []), API: InitialWorkload(1, [api], [])})
    return Run("live", None, initial, timeline, 60_000, "duration", traffic=rows or traffic())


@pytest.mark.parametrize(
    "real",
    [
        pytest.param(run(), id="replaced"),
        pytest.param(run([node(10, "crashed"), node(40, "unready")]), id="crashed to the end"),
        pytest.param(run(rows=traffic(failing=[5, 50])), id="failures at other times"),
        pytest.param(run(rows=traffic() + traffic("ads", range(10, 40))), id="its own traffic"),
    ],
)
def test_proof(real):
    assert optional_calls([(real, GRAPH)]) == FOUND


@pytest.mark.parametrize(
    "real",
    [
        pytest.param(run([]), id="never down"),
        pytest.param(run([pod(10, "deleted"), pod(25, "ready", "ads-2")]), id="brief"),
        pytest.param(run([pod(5, "ready", "ads-3", "n2"), *OUTAGE]), id="another pod"),
        pytest.param(run([pod(10, "unready"), pod(10, "notServing")]), id="unready"),
        pytest.param(run([pod(10, "terminating"), pod(10, "notServing")]), id="terminating"),
        pytest.param(run([node(5, "partitioned"), *OUTAGE]), id="partitioned"),
        pytest.param(run([node(5, "crashed", "HeartbeatsStopped"), *OUTAGE]), id="silent"),
        pytest.param(run([node(10, "crashed"), node(20, "recovered")]), id="recovered"),
        pytest.param(run(rows=traffic(failing=[10])), id="one failure"),
        pytest.param(run(rows=traffic(idle=range(15, 35))), id="few requests"),
        pytest.param(run(rows=traffic("web")), id="other traffic"),
        pytest.param(run([*OUTAGE, cluster_event(45_000, "gap", "5", "")]), id="gap"),
        pytest.param(run([step_event(0, 1, "started", "apply", "", ""), *OUTAGE]), id="applied"),
        pytest.param(
            run([workload_event(0, API, "rolloutStarted", "", ""), *OUTAGE]), id="rollout"
        ),
        pytest.param(replace(run(), new_workloads={"shop/Pod/ads": []}), id="new workload"),
        pytest.param(replace(run(), source="twin"), id="simulated"),
    ],
)
def test_no_proof(real):
    assert optional_calls([(real, GRAPH)]) == set()


@pytest.mark.parametrize(
    ("calls", "services", "found"),
    [
        ([Call(WEB, "shop/api", "declared"), INFERRED], {}, FOUND),
        ([Call(WEB, "shop/api", "declared", 0.9), INFERRED], {}, set()),
        ([Call(WEB, "shop/api", "measured"), INFERRED], {}, set()),
        ([Call(WEB, "shop/api", "inferred"), INFERRED], {}, set()),
        ([INFERRED], {"shop/web": (API, WEB)}, set()),
        ([INFERRED], {"shop/web": (API,), "shop/ads": ()}, set()),
        ([Call(API, "shop/ads", "measured")], {"shop/web": (API,)}, set()),
    ],
)
def test_traffic_must_surely_reach_an_inferred_call(calls, services, found):
    graph = Graph(calls=tuple(calls), services=SERVICES | services)
    assert optional_calls([(run(rows=traffic("web")), graph)]) == found


def test_a_failure_in_another_run_or_other_traffic_outweighs_proof():
    graph = Graph(calls=(Call(WEB, "shop/api", "inferred"), INFERRED), services=SERVICES)
    assert optional_calls([(run(), graph)]) == FOUND
    assert not optional_calls([(run(), graph), (run(rows=traffic(failing=[20])), graph)])
    assert not optional_calls([(run(rows=traffic() + traffic("web", [20])), graph)])


@pytest.mark.parametrize("unready_too", [False, True])
def test_the_mark_is_written_beside_what_the_profile_says(tmp_path, capsys, unready_too):
    env = [{"name": f"{name.upper()}_URL", "value": f"http://{name}"} for name in ("ads", "cart")]
    api, ads = workload("api", 1), service("ads")
    api["spec"]["template"]["spec"]["containers"][0]["env"] = env
    ads["spec"]["publishNotReadyAddresses"] = unready_too
    others = workload("ads", 1), workload("cart", 1), service("api"), service("cart")
    cluster, profile = tmp_path / "cluster.json", tmp_path / "profile.yaml"
    cluster.write_text(json.dumps({"kind": "List", "items": [*nodes(1), api, ads, *others]}))
    (lost,) = prepare(read_snapshot([str(cluster)])).base.pods_of("default/Deployment/ads")
    (tmp_path / "timeline.csv").write_text(
        "time,kind,namespace,name,owner,node,event,detail\n"
        f"10,Pod,default,{lost.name},Deployment/ads,n0,terminating,Deleted\n"
        f"11,Pod,default,{lost.name},Deployment/ads,n0,deleted,\n"
    )
    rows = "".join(f"{second},default,api,10,0\n" for second in range(40))
    (tmp_path / "traffic.csv").write_text(f"time,namespace,service,requests,failures\n{rows}")
    profile.write_text("behaviors: [{workload: default/Deployment/api, optional: [mail]}]")
    flags = ["--snapshot", cluster, "--profile", profile, "--out", profile, "-o", "json"]

    assert main(list(map(str, ["calibrate", tmp_path, *flags]))) == 0

    marked = [] if unready_too else ["default/ads"]
    assert load_profile(profile).behaviors[0].optional == ("mail", *marked)
    assert [each["to"] for each in json.loads(capsys.readouterr().out)["optional"]] == marked
