"""How two sides' events and failed requests are matched and judged."""

from dataclasses import replace

import pytest

from tests.reports.stories import real, story
from twin.errors import InputError
from twin.reports.compare import brief as wording
from twin.reports.compare.comparison import Side, compare
from twin.run import Initial, InitialWorkload


def pair(first, other, tolerance=15.0):
    first, other = (runs if isinstance(runs, list) else [runs] for runs in (first, other))
    return compare(Side("first", first), [Side("other", other)], tolerance).pairs[0]


def twin(text, **more):
    return story(text, source="twin", **more)


def statuses(result):
    return list(result.events["status"])


def test_real_runs_agree_though_their_pods_have_other_names():
    result = pair(real("game-day", 1), real("game-day", 3))

    assert result.verdict == "PASS"
    assert len(result.matched) == 28
    # The NoExecute taint came at 103.81 s and at 110.03 s.
    taint = result.events[result.events["event"].str.startswith("tainted")]
    assert list(taint["error"]) == [6.22]


def test_runs_of_different_scenarios_disagree():
    assert pair(real("game-day"), real("node-crash")).verdict == "FAIL"


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(
    ("time", "error", "verdict"),
    [(110, 0, "PASS"), (135, 15, "PASS"), (135.1, 15.1, "FAIL"), (84, -16, "FAIL")],
)
def test_error_is_the_distance_from_the_range_of_the_seeds(time, error, verdict, swapped):
    seeds = [twin(f"{at} Pod x ready") for at in (100, 120, 104)]
    sides = [seeds, story(f"{time} Pod y ready")]

    result = pair(*reversed(sides)) if swapped else pair(*sides)

    assert result.verdict == verdict
    assert list(result.events["error"]) == [-error if swapped else error]


def test_first_difference_is_where_they_part():
    first = story("5 Pod a created; 20 Pod a ready; 30 Pod b created; 40 Pod b ready")
    other = story("5 Pod c created; 20 Pod c ready; 90 Pod d created; 95 Node a unready")

    result = pair(first, other)

    assert statuses(result) == ["agrees", "agrees", "late", "missing", "extra"]
    assert wording.problems(result, 2) == [
        "default/Deployment/web created #2: at 30.0 s in first, at 90.0 s in other (60 s late)",
        "default/Deployment/web ready #2: at 40.0 s in first, never in other",
        "and 1 more event",
    ]


def test_event_of_some_seeds_only_may_be_absent():
    seeds = [twin("1 Pod a created; 9 Pod a ready"), twin("1 Pod a created")]

    assert statuses(pair(seeds, story("1 Pod b created"))) == ["agrees", "someSeeds"]


def test_reason_for_termination_must_match():
    evicted, tainted = (story(f"5 Pod a terminating {why}") for why in ("Eviction", "Taint"))

    assert pair(evicted, tainted).verdict == "FAIL"


@pytest.mark.parametrize(
    "racy",
    [
        pytest.param("6 Pod a unready; 6 Pod a succeeded", id="a pod's last words"),
        pytest.param("6 Pod b unschedulable 0/1 nodes", id="the scheduler's messages"),
        pytest.param("6 Node a cordoned; 6 Node a tainted k:NoSchedule", id="cordons"),
        pytest.param("6 Pod b notServing; 6 Node a crashed", id="what only a twin knows"),
        pytest.param(
            "6 Node a unready; 6 Node a tainted node.kubernetes.io/not-ready:NoExecute;"
            "7 Node a ready; 8 Node a untainted node.kubernetes.io/not-ready:NoExecute",
            id="a starting kubelet's flicker",
        ),
    ],
)
def test_what_races_or_cannot_be_watched_is_left_out(racy):
    plain = story("5 Pod a terminating Deleted; 9 Pod a deleted")
    noisy = story(f"5 Pod a terminating Deleted; {racy}; 9 Pod a deleted")

    assert statuses(pair(plain, noisy)) == ["agrees", "agrees"]


def test_stateful_pod_counts_again_once_its_name_is_reused():
    gone = "5 Pod db terminating Deleted; 9 Pod db deleted; 9 Pod db created"

    assert pair(story(f"{gone}; 20 Pod db ready"), story(gone)).verdict == "FAIL"


def test_briefly_unreachable_node_is_no_flicker():
    blip = "6 Node a unready; 6 Node a tainted node.kubernetes.io/unreachable:NoExecute"

    result = pair(story(f"{blip}; 7 Node a ready"), story(""))

    assert statuses(result) == ["missing"] * 3


def test_added_nodes_are_matched_by_order():
    first, other = (story(f"5 Node {n} created; 60 Node {n} ready") for n in ("new-1", "ip-10"))

    assert statuses(pair(first, other)) == ["agrees"]


def test_steps_count_only_if_both_sides_have_some():
    drained = story("1 Pod a created; 5 Step 1 finished drain")

    assert pair(drained, story("1 Pod a created")).verdict == "PASS"
    assert pair(drained, story("1 Pod a created; 5 Step 1 failed drain: late")).verdict == "FAIL"


@pytest.mark.parametrize(
    ("shorter", "status"),
    [
        pytest.param(story("1 Pod a created", end=100), "unobserved", id="it stopped looking"),
        pytest.param(twin("1 Pod a created", end=9, because="settled"), "missing", id="settled"),
        pytest.param(
            replace(story("1 Pod a created", end=1), initial=Initial()), "missing", id="bare"
        ),
    ],
)
def test_event_after_the_end_of_a_shorter_run(shorter, status):
    assert statuses(pair(story("1 Pod a created; 200 Pod a ready"), shorter)) == ["agrees", status]


def test_wide_tolerance_does_not_excuse_a_missing_event():
    result = pair(story("1 Pod a created; 200 Pod a ready"), story("1 Pod a created"), 3600)

    assert result.verdict == "FAIL"


def test_crash_loop_may_go_on_after_the_twin_settled():
    loop = twin("5 Pod a restarted; 5 Pod a crashLooping", end=9, because="settled")

    assert pair(loop, story("5 Pod a restarted; 99 Pod a restarted")).verdict == "PASS"


def test_gap_excuses_what_it_hides_and_nothing_else():
    first = story("1 Pod a created; 2 Pod b created; 60 Pod a ready; 70 Pod a unready")
    seen = "1 Pod a created; 2 Pod b created; 50 Cluster - gap 50; 100 Pod a ready"

    assert statuses(pair(first, story(seen))) == ["agrees", "agrees", "agrees", "unobserved"]
    assert pair(first, story(f"{seen}; 200 Pod b deleted")).verdict == "FAIL"


@pytest.mark.parametrize(
    ("first", "other"),
    [
        pytest.param(story(""), story(""), id="both empty"),
        pytest.param(real("game-day"), story("", end=5), id="one ended before anything happened"),
    ],
)
def test_nothing_in_common_is_no_agreement(first, other):
    assert compare(Side("a", [first]), [Side("b", [other])]).exit_code == 3


def test_runs_on_unrelated_clusters_disagree():
    first = story("5 Step 1 finished cordon")
    elsewhere = replace(first, initial=Initial({"x/Deployment/y": InitialWorkload(1, [], [])}))

    assert pair(first, elsewhere).verdict == "FAIL"


@pytest.mark.parametrize(
    ("failed", "verdict"), [(59, "FAIL"), (60, "PASS"), (260, "PASS"), (261, "FAIL")]
)
def test_failed_requests_agree_within_a_fifth_and_twenty(failed, verdict):
    seeds = [twin("", failures=[100]), twin("", failures=[200])]
    # The last second is one that the twin did not run.
    measured = story("", failures=[failed, 999])

    assert pair(seeds, measured).verdict == pair(measured, seeds).verdict == verdict


def test_traffic_on_one_side_only_is_noted():
    result = pair(twin("1 Pod a ready", failures=[500]), story("1 Pod a ready"))

    assert result.verdict == "PASS"
    assert result.notes == ["Only one side measured the requests to default/web."]


def test_every_other_run_must_agree():
    first, near, far = (Side(str(at), [story(f"{at} Pod a ready")]) for at in (10, 20, 90))

    result = compare(first, [near, far])

    assert result.exit_code == 1
    assert list(result.events["other"]) == ["20", "90"]
    with pytest.raises(InputError, match="at least two"):
        compare(first, [])
