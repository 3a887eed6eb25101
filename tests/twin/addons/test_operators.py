"""Pods that an operator owns: replaced if its kind is known, and otherwise UNKNOWN."""

import pytest

from tests.twin import builders as b


def operated(api_version, kind):
    return [
        b.found_pod(f"db-{i}", on, (api_version, kind, "db")) for i, on in enumerate(["a1", "b1"])
    ]


@pytest.mark.parametrize(("acts_like", "same_name"), [("Deployment", False), ("StatefulSet", True)])
def test_operators_pods_are_unknown_until_the_profile_says(acts_like, same_name):
    cluster = [*b.TWO_NODES, *operated("example.com/v1", "Widget")]
    assert b.play(cluster, b.draining_a1("1m")).verdict == "UNKNOWN"
    story = b.play(cluster, f"{{owners: {{Widget: {acts_like}}}, {b.draining_a1('1m')}}}")
    assert story.verdict == "PASS"
    assert (story.rows("ready", "Widget/db")[0].name == "db-0") is same_name


@pytest.mark.parametrize(
    ("api_version", "kind", "verdict"),
    [
        ("postgresql.cnpg.io/v1", "Cluster", "PASS"),
        ("core.strimzi.io/v1beta2", "StrimziPodSet", "PASS"),
        ("example.com/v1", "Cluster", "UNKNOWN"),
        ("apps.kruise.io/v1beta1", "StatefulSet", "UNKNOWN"),
    ],
)
def test_shipped_operators_are_known_by_group_and_kind(api_version, kind, verdict):
    story = b.play([*b.TWO_NODES, *operated(api_version, kind)], b.draining_a1("1m"))
    assert story.verdict == verdict
