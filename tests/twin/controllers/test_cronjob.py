"""The CronJob controller, whose Jobs do not keep a run from ending."""

from tests.twin import builders as b


def test_cron_job_that_keeps_failing_lets_the_run_end():
    template = {"spec": b.workload("Job", "tick", restartPolicy="Never")["spec"]}
    spec = {"schedule": "* * * * *", "jobTemplate": template}
    failing = {"selector": "app=tick", "exitAfter": "5s", "exitCode": 1}
    story = b.play(
        [*b.TWO_NODES, b.item("batch/v1", "CronJob", "tick", spec=spec)],
        {"behaviors": [failing], "steps": [{"wait": "2m"}]},
    )
    assert (story.run.ended_because, story.codes) == ("settled", {"job-failed"})
