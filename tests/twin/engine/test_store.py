"""Which watchers hear of which writes."""

import pytest
from msgspec.structs import replace

from twin.engine.store import Pods, Table, Writes
from twin.model.meta import ObjectMeta
from twin.model.pod import Pod
from twin.model.podspec import PodSpec
from twin.model.policy import Namespace
from twin.model.template import Template

POD = Pod("default/web", "web", "u", Template("default", {}, PodSpec()), "", "", "web", 0)


def life(pods):
    """Yield the name of each write just after it is made."""
    pods.put(POD)
    yield "created"
    pods.put(replace(POD, node="a1"))
    yield "bound"
    pods.put_status(replace(pods[POD.key], ready=True))
    yield "ready"
    pods.put(replace(pods[POD.key], template=Template("default", {"a": "b"}, PodSpec())))
    yield "relabelled"
    pods.remove(POD.key)
    yield "removed"


@pytest.mark.parametrize(
    ("owner_kind", "writes", "expected"),
    [
        (None, Writes.TEMPLATES, ["created", "relabelled", "removed"]),
        (None, Writes.ALL_BUT_STATUS, ["created", "bound", "relabelled", "removed"]),
        (None, Writes.ALL, ["created", "bound", "ready", "relabelled", "removed"]),
        ("Job", Writes.ALL, []),
    ],
)
def test_watcher_hears_once_of_each_write_that_it_asked_for(owner_kind, writes, expected):
    pods, calls, heard = Pods(), [], []

    def watcher(old, new):
        calls.append(new)

    pods.watch(watcher, owner_kind, writes)
    pods.watch(watcher, owner_kind, writes)
    for write in life(pods):
        heard += [write] * len(calls)
        calls.clear()
    assert heard == expected


def test_when_used_waits_for_a_tables_first_object():
    table, calls = Table({}), []
    table.when_used(lambda: calls.append("early"))
    assert calls == []
    table.put(Namespace(ObjectMeta("shop")))
    table.when_used(lambda: calls.append("late"))
    assert calls == ["early", "late"]
