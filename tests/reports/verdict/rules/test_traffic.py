"""The rule on failed requests: neither a long run nor a late step hides them."""

import pytest

from tests.twin import builders as b


@pytest.mark.parametrize(
    ("step", "share", "category"),
    [
        ({"drain": {"node": "a1"}}, "20 %", "overload"),
        ({"scale": {"workload": "deploy/web", "replicas": 0}}, "100 %", "no-endpoints"),
        (b.RESELECT_WEB, "100 %", "no-endpoints"),
    ],
)
def test_requests_that_fail_for_ever_are_not_diluted_by_a_quiet_hour(step, share, category):
    load = {"traffic": [{"service": "web", "rate": 250}], "behaviors": [{"capacity": 100}]}
    story = b.play(b.SPREAD_WEB, {"steps": [{"at": "1h", **step}], **load})
    finding = story.judgement.findings[0]
    assert (story.verdict, finding.code, finding.category) == ("FAIL", "error-rate", category)
    assert f"goes on failing {share}" in finding.summary


def test_unrelated_job_that_lengthens_the_run_does_not_dilute_failed_requests():
    job = b.workload("Job", "j", restartPolicy="Never")
    scenario = {
        "steps": [{"failNode": {"node": "a1"}}],
        "traffic": [{"service": "web", "rate": 1}],
        "behaviors": [{"workload": "job/j", "exitAfter": "2h"}],
    }
    story = b.play([*b.SPREAD_WEB, job], scenario)
    assert (story.verdict, story.judgement.findings[0].code) == ("FAIL", "error-rate")


def test_failures_that_begin_as_the_duration_ends_still_count():
    load = {"traffic": [{"service": "web", "rate": 1}], "duration": "10m"}
    story = b.play(b.SPREAD_WEB, {"steps": [{"at": 597, **b.RESELECT_WEB}], **load})
    assert story.codes == {"error-rate"}
