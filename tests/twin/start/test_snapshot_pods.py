"""Which of a snapshot's pods count as serving at time zero."""

from tests.twin import builders as b


def test_pod_with_nothing_but_a_phase_is_ready():
    found = b.web_pod(1, "a1", status={"conditions": [], "containerStatuses": []})
    assert "dark" in b.play([*b.TWO_NODES, found], b.CRASHING_A1).codes


def test_pod_stuck_terminating_hides_no_outage():
    stuck = b.web_pod(0, "b1")
    stuck["metadata"] |= {"deletionTimestamp": b.BORN, "deletionGracePeriodSeconds": 30}
    story = b.play([*b.TWO_NODES, b.FIVE_HOURS_LATER, stuck, b.web_pod(1, "a1")], b.CRASHING_A1)
    assert "dark" in story.codes
