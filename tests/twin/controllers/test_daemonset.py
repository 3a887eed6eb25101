"""The DaemonSet controller: the order of an update, and a DaemonSet that matches no node."""

import pytest

from tests.twin import builders as b


def test_seeds_differ_in_the_node_that_a_daemon_set_updates_first():
    cluster = [*b.nodes("a1", "b1", "c1"), b.workload("DaemonSet", "agent")]
    steps = "steps: [rolloutRestart: {workload: DaemonSet/agent}]"
    first = {b.play(cluster, steps, seed).rows("terminating")[0].node for seed in range(1, 11)}
    assert first == {"a1", "b1", "c1"}


def test_daemon_set_that_is_left_without_a_node_is_unknown():
    typo = "{spec: {template: {spec: {nodeSelector: {pool: gneeral}}}}}"
    story = b.play(
        [*b.TWO_NODES, b.workload("DaemonSet", "agent")],
        f"steps: [patch: {{object: ds/agent, patch: {typo}}}]",
    )
    assert (story.verdict, len(story.rows("deleted"))) == ("UNKNOWN", 2)
    assert "no pods but those of namespace default" in story.assumptions


def test_old_pod_on_a_dead_node_is_replaced_once_the_node_is_back():
    def agent(on, generation):
        labels = {"app": "agent", "controller-revision-hash": f"r{generation}"}
        labels["pod-template-generation"] = str(generation)
        owner = ("apps/v1", "DaemonSet", "agent")
        return b.found_pod(f"agent-{on}", on, owner, labels, tolerations=[{"operator": "Exists"}])

    status = {"currentNumberScheduled": 1, "updatedNumberScheduled": 1}
    owner = b.stored(b.workload("DaemonSet", "agent")) | {"status": status}
    taint = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}
    nodes = [b.node("a1", ready="Unknown", taints=[taint]), b.node("b1")]
    cluster = [*nodes, b.NOW, owner, agent("a1", 1), agent("b1", 2)]
    story = b.play(cluster, "steps: [{at: 20s, recoverNode: {node: a1}}]")
    assert [row.name for row in story.rows("terminating")] == ["agent-a1"]
    assert story.time("created") > 20


@pytest.mark.parametrize(
    "steps",
    [
        "upgradeNodes: {node: a1}",
        "upgradeNodes: {node: a1, maxUnavailable: 1, downFor: 2m}",
        "taint: {node: a1, taint: 'node.kubernetes.io/out-of-service:NoExecute'}",
    ],
)
def test_daemon_set_is_not_doubted_while_its_only_node_is_replaced_or_down(steps):
    story = b.play([b.node("a1"), b.workload("DaemonSet", "agent")], f"steps: [{steps}]")
    assert story.rows("desired", "DaemonSet/agent", "0")
    assert "daemonset-emptied" not in story.codes


def test_daemon_set_is_doubted_if_its_only_node_is_set_aside():
    steps = "steps: [taint: {node: a1, taint: 'dedicated=db:NoExecute'}]"
    story = b.play([b.node("a1"), b.workload("DaemonSet", "agent")], steps)
    assert "daemonset-emptied" in story.codes
