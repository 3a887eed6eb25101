"""The rules on whether a workload stayed available and came back, on simulated runs."""

import pytest

from tests.twin import builders as b


def test_workload_that_cannot_come_back_from_zero_fails():
    cluster = [*b.TWO_NODES, b.deployment("web", 2, nodeSelector={b.HOST: "a1"})]
    story = b.play(cluster, {"steps": [b.scale_web(0), {"wait": 9}, b.DRAIN_A1, b.scale_web(2)]})
    assert story.verdict == "FAIL"


def test_loop_that_never_serves_is_dark_for_good():
    probed = {"livenessProbe": {"tcpSocket": {"port": 80}}}
    web = b.deployment("web", 2, container=probed, affinity=b.ON_A1)
    story = b.play(
        [*b.THREE_NODES, web], {"steps": [b.DRAIN_A1_AT_5S], "behaviors": [{"readyAfter": 60}]}
    )
    assert any("does not come back" in finding.summary for finding in story.judgement.findings)


@pytest.mark.parametrize(("steps", "verdict"), [([], "PASS"), ([b.DRAIN_A1_AT_5S], "FAIL")])
def test_jobs_pod_is_unavailable_when_it_is_lost_but_not_when_it_is_done(steps, verdict):
    own = {"completions": 5, "parallelism": 2}
    job = b.workload("Job", "j", own, restartPolicy="Never", affinity=b.ON_A1)
    expect = [{"workload": "job/j", "maxUnavailable": 0}]
    scenario = {"steps": steps, "behaviors": [{"exitAfter": "1m..2m"}], "expect": expect}
    assert b.play([*b.THREE_NODES, job], scenario).verdict == verdict
