"""Gate controllers, which release gated pods as quota becomes free."""

import pytest

from tests.twin import builders as b


def queue(rule, *jobs):
    rule = f"gateRules: [{{gate: example.com/queue, selector: queue=q, quota: {{cpu: 2}}{rule}}}]"
    steps = [
        {"at": i, "scale": {"workload": f"deploy/{n}", "replicas": r}}
        for i, (n, r) in enumerate(jobs)
    ]
    steps.append({"at": 60, "scale": {"workload": f"deploy/{jobs[0][0]}", "replicas": 0}})
    cluster = [b.deployment(name, 0, cpu="1") for name, _ in jobs]
    for each in cluster:
        each["spec"]["template"]["metadata"]["labels"] = {
            "app": each["metadata"]["name"],
            "queue": "q",
        }
    return b.play([b.node("a1", cpu="16"), *cluster], {"steps": steps}, profile=rule)


def test_gates_lift_singly_as_quota_frees():
    story = queue("", ("first", 1), ("second", 2))
    assert story.times("ungated", "Deployment/second") == pytest.approx([1, 60], abs=1.5)


def test_group_is_released_whole_or_not_at_all():
    story = queue(", groupBy: app", ("first", 1), ("second", 2))
    assert story.times("ungated", "Deployment/second") == pytest.approx([60, 60], abs=1.5)
