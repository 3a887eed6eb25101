"""The HorizontalPodAutoscaler controller: what it measures, its rate, windows and tolerance."""

import pytest

from tests.twin import builders as b
from tests.twin.controllers.autoscalers import HALF, autoscaler, cpu


def play(replicas, rate, *objects, pod=None, version="v1.34.3", steps=(), **spec):
    """Each request a second costs the container `main`, which requests 100m, one millicore."""
    web = b.deployment("web", replicas, **(pod or {}))
    return b.play(
        [b.node("a1", "64", version=version), web, b.service("web"), autoscaler(**spec), *objects],
        {
            "behaviors": [{"selector": "app=web", "container": "main", "cpuPerRequest": "1m"}],
            "traffic": [{"service": "web", "rate": rate}],
            "steps": list(steps),
        },
    )


def counts(story):
    return [int(row.detail) for row in story.rows("desired")]


def extra(request=None, **fields):
    resources = {"requests": {"cpu": request}} if request else {}
    return {"name": "extra", "image": "extra:1", "resources": resources, **fields}


def beside(container):
    return {"containers": [*b.pod_spec()["containers"], container]}


def test_autoscaler_at_most_doubles_at_each_sync():
    story = play(2, 480)
    assert counts(story) == [4, 8, 10]
    first, _, last = story.times("desired")
    assert last - first == pytest.approx(30, abs=0.1)


def test_autoscaler_scales_down_only_after_its_window():
    story = play(8, 96)
    assert counts(story) == [2]
    assert 300 <= story.time("desired") <= 315.1


def test_window_runs_from_the_last_sync_that_asked_for_more():
    patch = {"spec": {"metrics": [cpu(HALF | {"averageUtilization": 100})]}}
    story = play(4, 200, steps=[{"at": 600, "patch": {"object": "hpa/web", "patch": patch}}])
    assert counts(story) == [2]
    assert 885 <= story.time("desired") <= 900.1


def test_autoscaler_ignores_a_change_within_its_tolerance():
    assert counts(play(4, 215)) == []


@pytest.mark.parametrize(
    ("version", "direction", "wanted"),
    [("v1.34.3", "scaleUp", [6]), ("v1.35.0", "scaleUp", []), ("v1.35.0", "scaleDown", [6])],
)
def test_own_tolerance_holds_in_its_direction_from_1_35(version, direction, wanted):
    story = play(4, 280, version=version, behavior={direction: {"tolerance": "0.5"}})
    assert counts(story) == wanted


def test_autoscaler_follows_its_policies():
    slow = {"scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]}}
    story = play(2, 200, behavior=slow)
    assert counts(story) == [3, 4]
    first, second = story.times("desired")
    assert second - first == pytest.approx(60, abs=0.1)


@pytest.mark.parametrize(
    ("pod", "wanted"),
    [
        pytest.param({"initContainers": [extra("1")]}, [4], id="init container"),
        pytest.param({"initContainers": [extra()]}, [4], id="init container without request"),
        pytest.param(beside(extra("50m")), [3], id="second container"),
        pytest.param({"initContainers": [extra("50m", restartPolicy="Always")]}, [3], id="sidecar"),
    ],
)
def test_use_is_held_against_the_requests_of_the_containers_that_keep_running(pod, wanted):
    assert counts(play(2, 200, pod=pod)) == wanted


@pytest.mark.parametrize(
    "pod", [beside(extra()), {"initContainers": [extra(restartPolicy="Always")]}]
)
def test_one_container_without_a_request_stops_scaling_on_the_pods_utilization(pod):
    story = play(2, 200, pod=pod)
    assert counts(story) == []
    assert "has no CPU request" in story.assumptions
    for metric in (cpu(HALF, "main"), cpu({"type": "AverageValue", "averageValue": "50m"})):
        assert counts(play(2, 200, pod=pod, metrics=[metric])) == [4]


@pytest.mark.parametrize(("version", "wanted"), [("v1.33.4", []), ("v1.34.3", [3])])
def test_pods_own_request_stands_for_its_containers_from_1_34(version, wanted):
    pod = beside(extra()) | {"resources": {"requests": {"cpu": "150m"}}}
    assert counts(play(2, 200, pod=pod, version=version)) == wanted


def test_limit_hides_how_far_pods_are_overloaded():
    limited = {"container": {"resources": {"limits": {"cpu": "100m"}}}}
    metrics = [cpu(HALF | {"averageUtilization": 80})]
    assert counts(play(2, 960, metrics=metrics)) == [4, 8, 12]
    assert counts(play(2, 960, metrics=metrics, pod=limited)) == [3, 4, 5, 7, 9, 12]


@pytest.mark.parametrize(("rate", "wanted"), [(400, [8]), (40, [])])
def test_metric_that_fails_bars_only_scaling_down(rate, wanted):
    assert counts(play(4, rate, metrics=[cpu(HALF), cpu(HALF, "gone")])) == wanted


def test_autoscalers_that_share_a_target_leave_it_alone():
    assert counts(play(2, 200, autoscaler("second"))) == []


def test_autoscaler_follows_the_load_that_a_callers_rollout_brings():
    behaviors = [
        {"workload": "deploy/front", "image": "app:2", "calls": ["web"]},
        {"workload": "deploy/web", "cpuPerRequest": "1m"},
    ]
    new_image = {
        "spec": {"template": {"spec": {"containers": [{"name": "main", "image": "app:2"}]}}}
    }
    web = b.deployment("web", 2, cpu="100m")
    others = [b.node("a1", "64"), b.deployment("front"), b.service("front"), b.service("web")]
    scenario = {
        "behaviors": behaviors,
        "traffic": [{"service": "front", "rate": 480}],
        "steps": [{"at": 100, "patch": {"object": "deploy/front", "patch": new_image}}],
    }
    assert counts(b.play([*others, web, autoscaler()], scenario)) == [4, 8, 10]
