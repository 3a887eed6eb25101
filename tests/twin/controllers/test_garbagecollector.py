"""The garbage collector finishes the deletions that a snapshot shows under way."""

import pytest

from tests.twin import builders as b

KINDS = ["ReplicaSet", "StatefulSet", "DaemonSet"]


def deleted(item, *finalizers):
    item = b.stored(item)
    item["metadata"] |= {"deletionTimestamp": b.ago(1), "finalizers": finalizers}
    return item


def with_one_pod_left(kind, finalizer):
    owner = b.workload(kind, "web", {} if kind == "DaemonSet" else {"replicas": 2})
    pod = b.found_pod("web-0", "a1", ("apps/v1", kind, "web"))
    return b.play([*b.TWO_NODES, b.NOW, deleted(owner, finalizer), pod], "steps: []")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("finalizer", "gone"), [("foregroundDeletion", 1), ("a.io/hold", 0)])
def test_deleted_controller_creates_no_pod(kind, finalizer, gone):
    story = with_one_pod_left(kind, finalizer)
    assert not story.rows("created")
    assert len(story.rows("deleted")) == gone


def test_terminating_namespace_is_emptied():
    namespace = deleted(b.item("v1", "Namespace", "default"))
    story = b.play([*b.TWO_NODES, b.NOW, namespace, b.web_pod(0, "a1")], "steps: []")
    assert story.time("deleted") < 2
    assert not story.rows("ready")
