"""Real watch events, from recordings, must give the timelines that those recordings hold."""

from collections import Counter

import pytest

from tests.drivers.live.watches import bodies, watch
from tests.paths import DISRUPTIONS
from twin.drivers.live.observing.settling import under_way
from twin.reports.folder import read_run

WATCHED = sorted(path.parent.name for path in DISRUPTIONS.glob("*/watch.jsonl.gz"))


def shown(events):
    """The rows that a bare timeline has."""
    return Counter(
        (
            e.time_ms,
            e.kind,
            e.name,
            e.owner,
            e.node,
            e.event,
            "" if e.event == "created" else e.detail,
        )
        for e in events
        if e.basis == "observed" and e.kind != "Step" and e.event != "labelled"
    )


@pytest.mark.parametrize("case", WATCHED)
def test_watch_events_give_the_recorded_timeline(case):
    recorded = read_run(DISRUPTIONS / case / "real-1").run
    assert shown(watch(case)[0].take()) == shown(recorded.timeline)


def test_pods_stop_serving_when_their_node_died_not_when_that_was_noticed():
    events = watch("game-day")[0].take()
    (crash,) = (e for e in events if e.event == "crashed")
    stopped = [e for e in events if e.event == "notServing" and e.node == "b1"]
    assert (crash.name, crash.basis) == ("b1", "inferred")
    assert crash.time_ms == pytest.approx(60_300, abs=8000)
    assert [e.time_ms for e in stopped] == [crash.time_ms] * 4


def test_each_exit_is_seen_once_and_a_crash_loop_is_named():
    events = watch("restart-policies")[0].take()
    of = {name: [e for e in events if e.name == name] for name in ("always-1", "never-0")}
    counts = Counter(e.event for e in of["always-1"])
    assert counts["exited"] - counts["restarted"] in (0, 1)
    assert (counts["restarted"] > 2, counts["crashLooping"]) == (True, 1)
    assert {e.detail for e in of["always-1"] if e.event == "exited"} == {"main Error 1"}
    assert [e.detail for e in of["never-0"] if e.event == "desired"] == ["1", "0"]


def test_a_fresh_list_makes_up_for_missed_changes():
    observer, objects = watch("game-day", until_s=40, skip=lambda time_s: True)
    for kind in ("Node", "Pod"):
        observer.see_all(40_000, kind, bodies(objects, kind))
    events = observer.take()
    assert {e.basis for e in events} == {"inferred"}
    assert [e.event for e in events if e.name == "db-2"] == [
        *("notServing", "deleted", "created", "scheduled", "ready", "serving")
    ]


@pytest.mark.parametrize(
    ("time_s", "expected"),
    [
        (18, {"default/Deployment/web", "default/StatefulSet/db"}),
        (40, set()),
        (130, {"default/Deployment/web", "default/StatefulSet/db", "default/Deployment/checkout"}),
        (240, set()),
    ],
    ids=["replacements start", "drained", "tolerations run", "stuck on a dead node"],
)
def test_what_is_under_way(time_s, expected):
    observer, _ = watch("game-day", until_s=time_s)
    assert {w for each in under_way(observer, time_s * 1000) for w in each.workloads} == expected
