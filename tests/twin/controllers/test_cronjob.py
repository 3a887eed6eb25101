"""The CronJob controller, whose Jobs do not keep a run from ending."""

from tests.twin import builders as b


def every_minute(name, **spec):
    return b.cron_job(name, "* * * * *", b.workload("Job", name, restartPolicy="Never"), **spec)


def test_each_cron_job_counts_and_waits_for_its_own_jobs_only():
    crons = [every_minute("serial", concurrencyPolicy="Forbid"), every_minute("loose")]
    slow = {"exitAfter": "90s", "exitCode": 0}

    story = b.play([*b.TWO_NODES, *crons], {"behaviors": [slow], "duration": "200s"})

    def desired(name):
        return [row.detail for row in story.rows("desired", f"CronJob/{name}")][:3]

    assert (desired("serial"), desired("loose")) == (["1", "0", "1"], ["1", "2", "1"])
    first_ended = story.time("jobSucceeded", "CronJob/serial")
    assert 0 < story.times("created", "CronJob/serial")[1] - first_ended < 1


def test_cron_job_that_keeps_failing_lets_the_run_end():
    failing = {"selector": "app=tick", "exitAfter": "5s", "exitCode": 1}
    story = b.play(
        [*b.TWO_NODES, every_minute("tick")],
        {"behaviors": [failing], "steps": [{"wait": "2m"}]},
    )
    assert (story.run.ended_because, story.codes) == ("settled", {"job-failed"})
