"""The limits on replicas, nodes and traffic hold by every route."""

import pytest

from tests.twin import builders as b
from tests.twin.controllers.autoscalers import autoscaler
from twin.engine import limits
from twin.errors import InputError

WEB = [*b.TWO_NODES, b.deployment("web", 3), b.service("web")]
SIX_LARGEST = [b.deployment(name, 200_000) for name in "abcdef"]
TOO_MANY_IN_ALL = r"the workloads want [\d,]+ replicas, over the limit of"


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_REPLICAS", 8)
    monkeypatch.setattr(limits, "MAX_PODS", 10)
    monkeypatch.setattr(limits, "MAX_NODES", 3)


def scaling_between(least, most):
    return autoscaler(minReplicas=least, maxReplicas=most)


def job(name, parallelism):
    return b.workload("Job", name, {"parallelism": parallelism}, restartPolicy="Never")


def apply(folder, manifests):
    b.rehearse_change(folder, WEB, manifests, "steps: []")


def test_replicas_of_a_snapshot_are_limited_in_total():
    with pytest.raises(InputError, match="1,200,000 replicas, over the limit of 1,000,000"):
        b.play([*b.TWO_NODES, *SIX_LARGEST], "steps: []")


def test_replicas_of_a_change_are_limited_in_total(tmp_path):
    with pytest.raises(InputError, match=f"200,000 of default/Deployment/e, {TOO_MANY_IN_ALL}"):
        apply(tmp_path, SIX_LARGEST)


def test_autoscaler_whose_minimum_is_past_the_limit_is_refused_at_its_line(tmp_path):
    message = r"change.yaml:1: .*minReplicas: 5,000,000 is over the limit of 200,000"
    with pytest.raises(InputError, match=message):
        apply(tmp_path, [scaling_between(5_000_000, 5_000_000)])


def test_autoscaler_may_have_any_maximum_that_it_does_not_reach():
    assert b.play([*WEB, scaling_between(1, 5_000_000)], "steps: []").verdict == "PASS"


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize(
    "more",
    [
        pytest.param([b.stateful_set("db", 8)], id="a StatefulSet"),
        pytest.param([job("j", 4), job("k", 4)], id="Jobs"),
        pytest.param([b.workload("DaemonSet", name) for name in "abcd"], id="DaemonSets"),
        pytest.param([b.pod(name) for name in "abcdefgh"], id="bare pods"),
        pytest.param([b.deployment("api", 3), scaling_between(8, 8)], id="an autoscaler"),
    ],
)
def test_every_kind_counts_towards_the_total(tmp_path, more):
    with pytest.raises(InputError, match=TOO_MANY_IN_ALL):
        b.play([*WEB, *more], "steps: []")
    with pytest.raises(InputError, match=TOO_MANY_IN_ALL):
        apply(tmp_path, more)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize(
    ("more", "steps", "message"),
    [
        pytest.param([], [b.scale_web(9)], "web wants 9 replicas", id="scale"),
        pytest.param([job("j", 3)], [b.patch_web(replicas=8)], TOO_MANY_IN_ALL, id="patch"),
        pytest.param(
            [b.workload("DaemonSet", name) for name in "ab"],
            [{"addNode": {"like": "a1", "count": 2}}],
            TOO_MANY_IN_ALL,
            id="DaemonSets on new nodes",
        ),
        pytest.param(
            [b.deployment("api", 6, {"strategy": {"rollingUpdate": {"maxSurge": "100%"}}})],
            [{"rolloutRestart": {"workload": "deploy/api"}}],
            TOO_MANY_IN_ALL,
            id="a surge",
        ),
        pytest.param(
            [], [{"addNode": {"like": "a1", "count": 2}}] * 2, "adds 4 nodes", id="several addNode"
        ),
    ],
)
def test_run_that_grows_past_a_limit_is_refused(more, steps, message):
    with pytest.raises(InputError, match=message):
        b.play([*WEB, *more], {"steps": steps})


@pytest.mark.usefixtures("small_limits")
def test_jobs_of_a_cron_job_may_not_pile_up_past_the_limit():
    slow = [{"workload": "CronJob/c", "exitAfter": "1h", "exitCode": 0}]
    with pytest.raises(InputError, match="CronJob/c wants 9 replicas"):
        b.play(
            [*b.TWO_NODES, b.cron_job("c", "* * * * *", job("c", 3))],
            {"behaviors": slow, "duration": "10m"},
        )


@pytest.mark.usefixtures("small_limits")
def test_replicas_that_have_gone_no_longer_count():
    steps = [b.scale_web(1), {"wait": "1m"}, {"scale": {"workload": "deploy/api", "replicas": 8}}]
    story = b.play([*WEB, b.deployment("api", 2)], {"steps": steps})
    assert len(story.rows("ready", "Deployment/api")) == 6


@pytest.mark.parametrize(
    ("length", "place"),
    [
        ({"duration": "100h"}, "duration: "),
        ({"steps": [{"wait": "100h"}]}, "step 1: wait: "),
        ({"steps": [{"at": "100h", "cordon": {"node": "a1"}}]}, "step 1: at: "),
        ({"steps": [{"failNode": {"node": "a1", "for": "100h"}}]}, "failNode.for: "),
        ({"steps": [{"upgradeNodes": {"node": "a1", "downFor": "100h"}}]}, "^"),
    ],
)
def test_traffic_is_limited_however_the_run_gets_long(length, place):
    names = [f"s{number}" for number in range(100)]
    services = [b.service("web") | {"metadata": {"name": name}} for name in names]
    traffic = [{"service": name, "rate": 5} for name in names]
    with pytest.raises(InputError, match=f"{place}traffic is recorded for up to 2,000,000 seconds"):
        b.play([*WEB, *services], {"traffic": traffic, **length})


def test_node_group_whose_minimum_is_past_the_limit_is_refused():
    groups = [{"selector": f"{b.ZONE}=a", "min": 5_000_000, "max": 5_000_000}]
    with pytest.raises(InputError, match=r"minimum of node group .* adds 4,999,999 nodes"):
        b.play(WEB, {"nodeGroups": groups, "steps": [{"failNode": {"node": "b1"}}]})


def test_surge_that_is_larger_than_the_pool_costs_nothing_more():
    story = b.play(WEB, {"steps": [{"upgradeNodes": {"node": "a1", "maxSurge": 2**31 - 1}}]})
    assert len(story.rows("created", "a1-new-1")) == len(story.rows("finished")) == 1
