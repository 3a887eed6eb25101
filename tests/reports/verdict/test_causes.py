"""The cause and the category that a finding gives, on simulated runs."""

from tests.twin import builders as b


def test_missed_deadline_is_blamed_on_what_cost_the_time():
    own = {"activeDeadlineSeconds": 700}
    job = b.workload("Job", "j", own, restartPolicy="Never", affinity=b.ON_A1)
    story = b.play(
        [*b.THREE_NODES, job],
        {"steps": [{**b.DRAIN_A1_AT_5S, "at": 300}], "behaviors": [{"exitAfter": 600}]},
    )
    (finding,) = story.judgement.findings
    assert finding.category == "deadline"
    assert finding.cause.endswith("node a1 was drained")
    assert story.rows("created")[0].name != story.rows("terminating")[0].name


def test_shutdown_is_named_though_the_stateful_pods_name_is_reused_at_once():
    step = {"failNode": {"node": "a1", "mode": "shutdown"}}
    scenario = {"steps": [step], "settings": {"shutdownGracePeriod": "30s"}}
    story = b.play([*b.THREE_NODES, b.stateful_set("db", affinity=b.ON_A1)], scenario)
    assert story.judgement.findings[0].cause.startswith("its only pod was on a1, which shut down;")


def test_drain_of_a_dead_node_is_told_how_to_get_past_it():
    steps = [{"failNode": {"node": "a1"}}, {"drain": {"node": "a1", "timeout": "2m"}}]
    finding = b.play(b.SPREAD_WEB, {"steps": steps}).judgement.findings[0]
    assert (finding.code, finding.category) == ("step-failed", "stuck-terminating")
