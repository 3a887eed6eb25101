"""An outage is split into what each part of it waited for."""

import pytest

from tests.paths import DISRUPTIONS
from tests.reports.stories import WEB, real, story
from twin.reports.downtime.split import split_downtime
from twin.reports.frames import downtime_frame, replicas_frame
from twin.reports.timeline.bare import complete

CRASH = "10 Node a crashed; 50 Node a unready; 50 Pod web-0@a unready"
TAINT = "Node a tainted node.kubernetes.io/unreachable:NoExecute"


def seconds(parts_ms):
    return {part: ms / 1000 for part, ms in parts_ms.items() if ms}


def test_outage_passes_through_every_part():
    run = story(f"""
        {CRASH}; 60 {TAINT}; 120 Pod web-0@a terminating; 150 Pod web-0@a deleted
        150 Pod web-0 created; 150 Pod web-0 unschedulable 0/2 nodes; 170 Pod web-0@b scheduled
        170 Pod web-0@b volumeWaiting data; 175 Pod web-0@b volumeAttached; 182 Pod web-0@b ready
    """)

    (split,) = split_downtime(run)

    assert seconds(split.short_ms) == {
        "detection": 40,
        "evictionBlocked": 10,
        "toleration": 60,
        "termination": 30,
        "pending": 20,
        "volumeAttach": 5,
        "startUp": 7,
    }
    assert split.downtime_ms == split.outage_ms == 172_000
    assert (split.reasons["pending"], split.reasons["volumeAttach"]) == ("0/2 nodes", "data")
    assert not split.open


def test_replaced_pod_that_is_stuck_terminating_takes_no_blame():
    run = story(
        f"""{CRASH}; 50 {TAINT}; 60 Pod web-0@a terminating; 60 Pod new@c created
        65 Pod new@c ready; 280 Node b crashed""",
        nodes="ab",
    )

    (split,) = split_downtime(run)

    assert seconds(split.short_ms) == {"detection": 60, "toleration": 10, "startUp": 5}
    assert split.downtime_ms == 0
    assert split.open


def test_twin_knows_that_a_partitioned_pod_still_serves():
    assert split_downtime(story("10 Node a partitioned", source="twin")) == []


def test_refused_replacement_is_pending_with_the_reason():
    run = story("10 Pod web-0@a terminating; 10 Workload web createRefused exceeded quota", end=40)

    (split,) = split_downtime(run)

    assert seconds(split.short_ms) == {"pending": 30}
    assert split.reasons == {"pending": "exceeded quota"}


def test_taint_in_the_controllers_next_pass_is_not_held_back():
    (split,) = split_downtime(story(f"{CRASH}; 55 {TAINT}", end=100))

    assert seconds(split.short_ms) == {"detection": 45, "toleration": 45}


@pytest.mark.parametrize(
    ("ending", "outages"),
    [("succeeded", 0), ("terminating Deleted", 0), ("terminating EvictionByEvictionAPI", 1)],
)
def test_bare_pod_is_missed_unless_it_is_done_or_deleted_on_purpose(ending, outages):
    run = story(f"0 Pod solo@a created; 0 Pod solo@a ready; 10 Pod solo@a {ending}")
    run.timeline[:] = [event._replace(owner="Pod/solo") for event in run.timeline]

    assert len(split_downtime(run)) == outages


def test_nothing_is_dark_before_it_first_serves():
    run = story("0 Workload web desired 1; 0 Pod new@a created; 30 Pod new@a ready", nodes="")

    (split,) = split_downtime(run)

    assert (split.outage_ms, split.downtime_ms) == (30_000, 0)


def test_scaling_down_is_no_outage():
    run = story("10 Workload web desired 1; 10 Pod web-0@a terminating", nodes="ab")

    assert split_downtime(run) == []


def test_bare_timeline_takes_the_crash_from_its_step():
    frame = downtime_frame([real("game-day")]).set_index(["workload", "part"])
    checkout = frame.loc["default/Deployment/checkout", "seconds"]

    # failNode at 60.31, NotReady at 103.67, tainted at 103.81, evicted at 163.84, Ready at 180.07.
    assert checkout["detection"] == 43.5
    assert checkout["toleration"] == 60.03
    assert checkout.sum() == pytest.approx(180.07 - 60.31)


def test_bare_timeline_takes_the_pods_that_never_change_from_a_full_run():
    like = story("5 Step 1 started failNode a1; 5 Node a1 crashed", nodes=["a1", "x", "y"])
    bare = real("node-reboot", 2)

    assert split_downtime(complete(bare))[0].downtime_ms > 0
    assert split_downtime(complete(bare, like))[0].downtime_ms == 0
    assert len(complete(bare, like).initial.workloads[WEB].pods) == 3


def test_real_pending_pod_carries_the_schedulers_reason():
    (split,) = split_downtime(complete(real("drain-zonal-volume")))

    assert split.short_ms["pending"] == 35_150 - 5_600
    assert "PersistentVolume's node affinity" in split.reasons["pending"]


@pytest.mark.parametrize("case", sorted(path.name for path in DISRUPTIONS.iterdir()))
def test_parts_sum_to_the_time_short(case):
    run = real(case)
    levels = replicas_frame([run])
    until = levels.groupby("workload")["time"].shift(-1).fillna(run.ended_ms / 1000)

    short = (until - levels["time"])[levels["serving"] < levels["desired"]].sum()

    assert downtime_frame([run])["seconds"].sum() == pytest.approx(short)


def test_a_pod_tolerates_nothing_once_the_node_controller_has_taken_its_taint_back():
    taint = "node.kubernetes.io/unreachable:NoExecute"
    run = story(
        f"10 Node a crashed; 50 Node a unready; 50 Node a tainted {taint}\n"
        f"60 Node a untainted {taint}"
    )

    (split,) = split_downtime(run)

    assert (split.short_ms["toleration"], split.short_ms["evictionBlocked"]) == (10_000, 240_000)
