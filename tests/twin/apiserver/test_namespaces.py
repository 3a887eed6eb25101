"""What becomes of the objects in a namespace that is deleted."""

from tests.twin import builders as b


def test_a_deleted_namespace_takes_its_pods_and_services_along():
    elsewhere = b.deployment("api")
    elsewhere["metadata"]["namespace"] = "other"
    cluster = [*b.SPREAD_WEB, b.pod("bare"), elsewhere, b.item("v1", "Namespace", "default")]
    steps = [{"at": 5, "delete": {"object": "namespace/default"}}]
    scenario = {"duration": 30, "traffic": [{"service": "web", "rate": 10}], "steps": steps}
    story = b.play(cluster, scenario)
    assert sorted(row.owner for row in story.rows("deleted")) == [
        *["Deployment/web"] * 3,
        "Pod/bare",
    ]
    assert not story.rows("created")
    assert (story.verdict, round(story.failed_requests, -1)) == ("FAIL", 250)
