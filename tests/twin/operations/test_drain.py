"""`kubectl drain`: when it is blocked, what it destroys, and when its outcome is unknown."""

from tests.twin import builders as b


def test_blocked_drain_outwaits_a_late_step_that_frees_it():
    cluster = [*b.TWO_NODES, b.deployment("web", 2), b.budget("web", minAvailable=2)]
    steps = "steps: [drain: {node: a1}, {at: 2h, delete: {object: pdb/web}}]"
    assert b.play(cluster, steps).verdict == "PASS"


def test_blocked_drain_without_a_timeout_ends_at_the_horizon():
    story = b.play(
        [*b.TWO_NODES, b.deployment("web", 2), b.budget("web", minAvailable=2)],
        "steps: [drain: {node: a1}]",
    )
    assert (story.run.ended_because, story.run.ended_ms // 60_000) == ("horizon", 60)
    assert "drain-blocked" in story.codes


def test_drain_is_unknown_without_any_budget_in_the_dump():
    cluster = [*b.TWO_NODES, b.deployment("web", 2)]
    assert b.play(cluster, b.draining_a1("1m"), profile="{}").verdict == "UNKNOWN"
    story = b.play([*cluster, b.budget("other", minAvailable=1)], b.draining_a1("1m"), profile="{}")
    assert story.verdict == "PASS"


def test_drain_names_the_scratch_data_that_it_destroys():
    web = b.deployment("web", 2, volumes=[{"name": "cache", "emptyDir": {}}])
    story = b.play([*b.nodes("a1", "b1"), web], "steps: [drain: {node: a1}]")
    assert [row.detail for row in story.rows("emptyDirLost")] == ["cache"]


def test_drain_that_fails_in_several_ways_names_the_one_that_waiting_cannot_mend():
    slow, bare = b.web_on("a1"), b.pod("solo", nodeName="a2")
    scenario = """
behaviors: [{selector: app=web, stopAfter: never}]
steps: [drain: {selector: "kubernetes.io/hostname in (a1,a2)", timeout: 10s}]
"""
    story = b.play([*b.nodes("a1", "a2", "b1"), slow, bare], scenario)
    (failed,) = (row for row in story.rows("failed") if row.kind == "Step")
    assert failed.cause.index("still Terminating") < failed.cause.index("no controller")
    assert failed.reason == "NoController"
