"""The default rules: each row is a run that an operator would recognise, and its verdict."""

import pytest

from tests.reports.verdict.stories import (
    crashed,
    evicted,
    judged,
    pending,
    said,
    scenario,
    started,
    story,
    traffic,
    workload,
)
from twin.reports.verdict.judge import judge
from twin.run import Doubt

WEB = "default/Deployment/web"
ONE, TWO = workload("a1"), workload("a1", "b1")
AGENT = workload("a1", "b1", kind="DaemonSet", name="agent")
BARE = workload("a1", kind="Pod", name="solo")
JOB = workload("a1", kind="Job", name="job")
MOVED = (evicted(5, "web-0@a1"), started(5, "web-9@b1"))
STRANDED = (evicted(5, "web-0@a1"), pending(5, "web-9"))
RESTART = "1 1 started+finished rolloutRestart\n1 Deployment/web rolloutStarted"
OPERATOR = Doubt("owner", WEB, "is owned by a Kafka", "add owners", excuses=True)


def loop(pod, since=10):
    return "\n".join(
        f"{t} {pod} exited main Error 1\n{t} {pod} notServing+unready\n"
        f"{t} {pod} crashLooping main\n{t + 8} {pod} restarted+serving+ready"
        for t in range(since, 600, 10)
    )


AVAILABILITY = {
    "one of two moves": (story(TWO, *MOVED), "PASS"),
    "a single replica is briefly dark": (story(ONE, *MOVED), "PASS warning dark"),
    "a single replica is dark for 30 s": (
        story(ONE, evicted(5, "web-0@a1"), started(5, "web-9@b1", 30.5)),
        "FAIL error dark",
    ),
    "brief outages add up": (
        story(
            ONE,
            *(evicted(5, "web-0@a1"), started(5, "web-8@b1", 20)),
            *(evicted(60, "web-8@b1"), started(60, "web-9@c1", 20)),
        ),
        "FAIL error dark",
    ),
    "a single replica with traffic is briefly dark": (
        story(ONE, *MOVED, traffic=traffic(600, {6})),
        "FAIL error dark",
    ),
    "two replicas are briefly dark": (
        story(TWO, *MOVED, evicted(6, "web-1@b1"), started(6, "web-8@c1")),
        "FAIL error dark",
    ),
    "a terminating pod serves until its replacement does": (
        story(ONE, "5 web-0@a1 terminating Deleted\n20 web-0@a1 deleted", started(5, "web-9@b1")),
        "PASS",
    ),
    "dark for good, in a run that settles at once": (
        story(ONE, "5 a1 cordoned", *STRANDED, end=6),
        "FAIL error dark",
    ),
    "Ready, but not serving": (
        story(
            TWO,
            "5 web-0@a1 notServing\n5 web-1@b1 notServing\n9 web-0@a1 serving",
            "9 web-1@b1 serving",
        ),
        "FAIL error dark",
    ),
    "short while cordoned": (story(TWO, "5 a1 cordoned", *STRANDED), "PASS warning short"),
    "short while tainted": (
        story(TWO, "5 a1 tainted x:NoExecute", *STRANDED),
        "PASS warning short",
    ),
    "short after the uncordon": (
        story(TWO, "5 a1 cordoned\n50 a1 uncordoned", *STRANDED),
        "FAIL error short",
    ),
    "a soft taint is no fault": (
        story(TWO, "5 a1 tainted x:PreferNoSchedule", *STRANDED),
        "FAIL error short",
    ),
    "short after a node is retired": (
        story(TWO, "5 a1 cordoned\n50 a1 deleted", *STRANDED),
        "FAIL error short",
    ),
    "short after a dead node is deleted": (
        story(TWO, crashed(1, "a1"), "60 a1 deleted", *STRANDED),
        "PASS warning short",
    ),
    "short after a dead node is replaced": (
        story(TWO, crashed(1, "a1"), "60 a1 deleted\n99 a2 created", *STRANDED),
        "FAIL error short",
    ),
    "short after the provider replaces a node": (
        story(TWO, "1 a1 cordoned+crashed", "9 a1 deleted replaced", *STRANDED),
        "FAIL error short",
    ),
    "scaled to nothing": (
        story(TWO, evicted(5, "web-0@a1"), evicted(5, "web-1@b1"), "5.6 Deployment/web desired 0"),
        "PASS",
    ),
    "scaled down long after going dark": (
        story(TWO, evicted(5, "web-0@a1"), evicted(5, "web-1@b1"), "60 Deployment/web desired 0"),
        "FAIL error dark",
    ),
    "scaled up beyond the room": (
        story(ONE, "5 Deployment/web desired 2", pending(5, "web-9")),
        "FAIL error short",
    ),
    "scaled up from nothing": (
        story(workload(), "5 Deployment/web desired 1", started(5, "web-9@a1", 90)),
        "PASS",
    ),
    "a new workload never comes up, while a node is cordoned": (
        story({}, "1 a1 cordoned\n5 Deployment/web desired 1", pending(5, "web-9"), new=[WEB]),
        "FAIL error never-ready",
    ),
    "a new pod waits at its gate": (story({}, "5 p@ created gated", new=["default/Pod/p"]), "PASS"),
    "a released pod finds no node": (
        story(workload("?"), "5 web-0@ ungated\n5 web-0@ unschedulable no"),
        "FAIL error never-ready",
    ),
    "a replacement is held at a gate": (
        story(TWO, evicted(5, "web-0@a1"), "5 web-9@ created gated"),
        "FAIL error short",
    ),
}
BEFOREHAND = {
    "short, and no worse": (story(workload("a1", "b1", "-"), *MOVED), "PASS"),
    "short, and worse": (story(workload("a1", "b1", "-"), *STRANDED), "FAIL error short"),
    "dark, and no worse": (story(workload("!a1"), *STRANDED), "PASS"),
    "starting, and then lost": (
        story(workload("!a1"), "2 web-0@a1 serving+ready", *STRANDED),
        "FAIL error dark",
    ),
    "crash-looping, and no worse": (story(workload("!a1"), loop("web-0@a1")), "PASS"),
    "crash-looping, and its sound pod joins in": (
        story(workload("!a1", "b1"), loop("web-0@a1"), loop("web-1@b1")),
        "FAIL error crash-loop, error dark",
    ),
    "its last pod was already terminating": (
        story(
            {WEB: ONE[WEB]._replace(pods=[ONE[WEB].pods[0]._replace(terminating=True)])},
            "5 web-0@a1 notServing+deleted",
            started(5, "web-9@b1", 60),
        ),
        "PASS",
    ),
    "mid-rollout": (story(TWO, "0 Deployment/web rolloutStarted", pending(0, "web-9")), "PASS"),
}
KINDS = {
    "a DaemonSet loses a node": (story(AGENT, crashed(5, "a1", "agent-0")), "PASS"),
    "a DaemonSet loses every node": (
        story(AGENT, crashed(5, "a1", "agent-0"), crashed(5, "b1", "agent-1")),
        "PASS",
    ),
    "a DaemonSet also breaks on a sound node": (
        story(
            workload("a1", "b1", "c1", kind="DaemonSet", name="agent"),
            crashed(5, "a1", "agent-0"),
            "9 agent-1@b1 notServing+unready",
        ),
        "PASS warning short",
    ),
    "a DaemonSet's pod does not return with its node": (
        story(AGENT, "5 a1 crashed\n5 agent-0@a1 notServing\n20 a1 recovered"),
        "FAIL error short",
    ),
    "a static pod loses its node": (
        story(workload("a1", kind="Pod", name="etcd-a1", static=True), crashed(5, "a1", "etcd-a1")),
        "PASS",
    ),
    "a step deletes a bare pod": (
        story(BARE, "5 1 started+finished deletePod", evicted(5, "solo@a1", "Deleted")),
        "PASS",
    ),
    "a drain destroys a bare pod": (
        story(BARE, "5 a1 cordoned", evicted(5, "solo@a1"), "6 Pod/solo desired 0", end=7),
        "FAIL error dark",
    ),
    "an upgrade deletes a bare pod by force": (
        story(BARE, "1 1 started upgradeNodes\n9 1 finished", evicted(5, "solo@a1", "Deleted")),
        "FAIL error dark",
    ),
    "a bare pod completes": (story(BARE, "5 solo@a1 notServing\n7 solo@a1 succeeded"), "PASS"),
    "a bare pod fails": (story(BARE, "5 solo@a1 notServing\n7 solo@a1 failed"), "FAIL error dark"),
    "a Job retries and finishes": (
        story(
            JOB,
            *("5 a1 cordoned", evicted(5, "job-0@a1"), started(60, "job-1@b1")),
            "90 job-1@b1 succeeded\n90 Job/job desired 0\n90 Job/job jobSucceeded",
        ),
        "PASS",
    ),
    "a Job gives up": (
        story(JOB, "5 a1 cordoned", evicted(5, "job-0@a1"), "6 Job/job jobFailed BackoffLimit"),
        "FAIL error job-failed",
    ),
    "a Job's new pod finds no node": (
        story(JOB, "5 a1 cordoned\n9 a1 uncordoned", evicted(5, "job-0@a1"), pending(6, "job-1")),
        "FAIL error short",
    ),
    "a rollout finishes": (
        story(TWO, RESTART, *MOVED, "20 Deployment/web rolloutFinished"),
        "PASS",
    ),
    "a rollout does not": (story(TWO, RESTART, pending(1, "web-9")), "FAIL error rollout-stuck"),
}
MISTAKES = {
    "relabelling": (story(TWO, "5 Deployment/web misplaced web-0"), "PASS warning misplaced"),
    "an OOM kill": (story(TWO, "5 web-0@a1 exited main OOMKilled 137"), "PASS warning oom"),
    "a kubelet's eviction": (
        story(TWO, "5 web-0@a1 failed Evicted", started(5, "web-9@b1")),
        "PASS warning oom",
    ),
    "a blanket toleration": (
        story(TWO, crashed(5, "a1", "web-0")),
        "PASS warning pinned",
    ),
    "a crash loop that is up as the run ends": (
        story(TWO, "1 c1 cordoned", loop("web-0@a1")),
        "FAIL error crash-loop",
    ),
    "a crash loop that ends": (
        story(TWO, loop("web-0@a1"), end=3600),
        "PASS warning crash-loop",
    ),
    "lost emptyDir data": (
        story(TWO, *MOVED, "5 web-0@a1 emptyDirLost cache"),
        "PASS warning emptydir-lost",
    ),
}
BLOCKED = "5 1 started drain a1\n5 web-0@a1 evictionBlocked web-pdb | web-0 and web-1 hold it"
RUNS = {
    "a step fails": (story(TWO, "5 1 started+failed patch | refused"), "FAIL error step-failed"),
    "a drain times out": (story(TWO, BLOCKED, "35 1 failed drain"), "FAIL error drain-blocked"),
    "a drain waits for ever": (
        story(TWO, BLOCKED, because="horizon"),
        "FAIL error drain-blocked, unknown unsettled",
    ),
    "a drain is cut short while it moves": (
        story(
            TWO,
            *(BLOCKED, evicted(5, "web-1@b1"), "5 web-9@ created"),
            end=9,
            because="duration",
            unsettled=("step 1",),
            unsettled_workloads=frozenset({WEB}),
        ),
        "UNKNOWN unknown drain-blocked, unknown short, unknown unsettled",
    ),
    "1 % of requests fail": (story(TWO, traffic=traffic(100, {5})), "PASS"),
    "more do": (story(TWO, traffic=traffic(99, {5})), "FAIL error error-rate"),
    "the control plane stays down": (
        story(TWO, "5 1 started+finished failNode\n5 cluster controlPlaneDown"),
        "FAIL error control-plane-down",
    ),
    "events of pods that the run does not know": (
        story(TWO, "5 web-7@a1 unready", source="live"),
        "UNKNOWN unknown no-initial",
    ),
    "a gap": (story(TWO, "5 cluster gap 20"), "UNKNOWN unknown gap"),
    "an end by duration, with all settled": (story(TWO, *MOVED, because="duration"), "PASS"),
    "an end before a dead node is noticed": (
        story(
            ONE,
            "5 a1 crashed\n5 web-0@a1 notServing",
            end=20,
            because="duration",
            unsettled=("a1",),
            unsettled_workloads=frozenset({WEB}),
        ),
        "UNKNOWN unknown dark, unknown unsettled",
    ),
    "an unsettled end, after something failed": (
        story(
            ONE,
            "5 a1 crashed\n5 web-0@a1 notServing",
            end=40,
            because="duration",
            unsettled=("a1",),
        ),
        "FAIL error dark, unknown unsettled",
    ),
    "an eviction loop": (
        story(
            workload("-"),
            *(f"{t} web-{t}@a1 created\n{t} web-{t}@a1 failed Taint" for t in range(9, 600, 9)),
            because="eventLimit",
        ),
        "UNKNOWN unknown loop, unknown unsettled",
    ),
    "a doubt on the run": (story(TWO, doubts=(Doubt("pdb", None, "", ""),)), "UNKNOWN unknown pdb"),
    "a doubt on a workload left alone": (story(TWO, doubts=(OPERATOR,)), "PASS"),
    "a doubt on one that recovers": (
        story(TWO, *MOVED, doubts=(OPERATOR,)),
        "UNKNOWN unknown owner",
    ),
    "a doubt excuses not coming back": (
        story(ONE, evicted(5, "web-0@a1"), doubts=(OPERATOR,)),
        "UNKNOWN unknown dark, unknown owner",
    ),
    "but not the minutes on a dead node": (
        story(ONE, crashed(5, "a1", "web-0"), "353 web-0@a1 terminating X", doubts=(OPERATOR,)),
        "FAIL error dark, unknown owner",
    ),
    "nor losing every replica at once": (
        story(TWO, evicted(5, "web-0@a1"), evicted(5, "web-1@b1"), doubts=(OPERATOR,)),
        "FAIL error dark, unknown owner",
    ),
    "without serving events, a crash counts from its start": (
        story(ONE, "5 a1 crashed\n45 a1 recovered", source="live"),
        "FAIL error dark",
    ),
}
CASES = AVAILABILITY | BEFOREHAND | KINDS | MISTAKES | RUNS


@pytest.mark.parametrize(("run", "expected"), CASES.values(), ids=CASES)
def test_verdict(run, expected):
    judgement = judged(run)
    assert said(judgement) == expected
    assert (judgement.margin > 0) == (judgement.verdict != "FAIL")
    assert len({finding.id for finding in judgement.findings}) == len(judgement.findings)


def test_warnings_fail_on_request():
    assert judged(story(ONE, *MOVED), fail_on="warning").verdict == "FAIL"


def test_cause_tells_the_whole_outage():
    taken = "353 web-0@a1 terminating DeletionByTaintManager"
    judgement = judged(story(ONE, crashed(5, "a1", "web-0"), taken, started(353, "web-9@b1", 12)))
    (finding,), (result,) = judgement.findings, judgement.workloads
    assert (finding.id, finding.category) == (f"dark:{WEB}", "single-replica")
    assert finding.cause == (
        "its only pod was on a1, which crashed; detection took 48 s, then the pod tolerated the "
        "taint for 5 min; the replacement took 12 s to start on b1"
    )
    assert (result.min_ready, result.min_serving) == (0, 0)
    assert (result.downtime_seconds, result.recovered_after_seconds) == (360, 360)


def test_blocked_drain_names_the_budget_and_its_pods():
    (finding,) = judged(story(TWO, BLOCKED, "35 1 failed drain")).findings
    assert "web-pdb" in finding.cause
    assert "web-0 and web-1 hold it" in finding.cause
    assert finding.objects == ("default/PodDisruptionBudget/web-pdb",)


def test_pending_pod_is_named_with_its_reason():
    message = "0/3 nodes are available: 2 node(s) didn't match PersistentVolume's node affinity."
    judgement = judged(story(TWO, evicted(5, "web-0@a1"), pending(6, "web-0", message)))
    assert "web-0 cannot leave its volume's zone" in judgement.findings[0].cause
    assert judgement.findings[0].category == "volume-zone"
    (result,) = judgement.workloads
    assert (result.pending_at_end, result.gated_at_end) == (1, 0)
    assert result.recovered_after_seconds is None


def test_terminating_pod_is_serving_but_not_ready():
    run = story(ONE, "5 web-0@a1 terminating X\n20 web-0@a1 deleted", started(5, "web-9@b1"))
    (result,) = judged(run).workloads
    assert (result.min_ready, result.min_serving, result.recovered_after_seconds) == (0, 1, 10)


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("Pod", ("etcd-a1", "etcd-b1")),
        ("Pod", ("run-x7k2p", "run-b5vvd")),
        ("Job", ("backup-29012345", "backup-29013785")),
    ],
)
def test_ids_hold_no_node_or_generated_name(kind, names):
    runs = [
        story(
            workload(f"!{node}", kind=kind, name=name), f"5 a1 cordoned\n9 {kind}/{name} misplaced"
        )
        for node, name in zip(("a1", "b1"), names, strict=True)
    ]
    first, second = ([finding.id for finding in judged(run).findings] for run in runs)
    assert first == second != []


def test_margin_shrinks_as_less_is_left():
    four = workload("a1", "a1", "b1", "b1")
    more = (evicted(6, "web-1@a1"), started(6, "web-8@b1"))
    runs = story(four), story(four, *MOVED), story(four, *MOVED, *more)
    assert [judged(run).margin for run in runs] == [1, 0.75, 0.5]


def test_second_run_on_a_base_visits_only_what_it_touches():
    class Unwalkable(dict):
        walks = 0

        def items(self):
            self.walks += 1
            return super().items()

    workloads = Unwalkable(TWO | AGENT)
    run, idle = story(workloads, *MOVED, traffic=traffic(9, {1})), scenario()
    judge(run, idle)
    walks = workloads.walks
    judge(run, idle)
    assert workloads.walks == walks > 0


def test_workload_that_only_comes_up_is_not_affected_until_it_loses_a_pod():
    waiting, up = workload("-"), "5 web-0@a1 scheduled+serving+ready"
    calm = judged(story(waiting, up))
    assert (calm.verdict, calm.workloads, calm.margin) == ("PASS", (), 1)
    lost = judged(story(waiting, up, "50 web-0@a1 notServing+unready"))
    assert (lost.verdict, [each.workload for each in lost.workloads]) == ("FAIL", [WEB])


def test_findings_that_share_an_id_are_told_once():
    pods = {}
    for name in ("probe-bcdfg", "probe-hjklm", "other"):
        pods |= workload("-", kind="Pod", name=name)
    assert [finding.summary for finding in judged(story(pods)).findings] == [
        "had 0 of 1 Ready before the run began",
        "had 0 of 1 Ready before the run began (and 1 like it)",
    ]
