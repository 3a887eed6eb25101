"""The loss of control plane nodes, and what happens when they return."""

import pytest

from tests.twin import builders as b

CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
RESERVED = [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]


def control_plane(count):
    return [b.node(f"m{i}", labels=CONTROL_PLANE, taints=RESERVED) for i in range(1, count + 1)]


@pytest.mark.parametrize(
    ("members", "lost", "survives"),
    [(3, ["m1"], True), (3, ["m1", "m2"], False), (1, ["m1"], False)],
)
def test_nothing_is_replaced_without_a_quorum(members, lost, survives):
    steps = [{"failNode": {"node": name}} for name in [*lost, "a1"]]
    story = b.play(
        [*control_plane(members), *b.nodes("a1", "b1"), b.web_on("a1")], {"steps": steps}
    )
    assert bool(story.rows("created")) is survives
    assert bool(story.rows("controlPlaneDown")) is not survives


def test_restarted_control_plane_begins_its_timers_afresh():
    story = b.play(
        [*control_plane(1), *b.nodes("a1", "b1"), b.web_on("a1")],
        "steps: [failNode: {node: a1}, {at: 200s, failNode: {node: m1, for: 20s}}]",
    )
    assert story.time("terminating") == pytest.approx(story.time("controlPlaneUp") + 300, abs=1)


def test_steps_fail_while_the_api_server_is_down():
    cluster = [*control_plane(1), b.stored(b.node("a1"))]
    story = b.play(cluster, "steps: [failNode: {node: m1}, cordon: {node: a1}]")
    assert "cannot be reached" in story.rows("failed", "2")[0].cause
