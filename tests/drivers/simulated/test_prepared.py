"""Placing plain manifests before time zero leaves no trace in the run itself."""

from tests.twin import builders as b


def test_profiles_exits_count_from_time_zero_for_plain_manifests():
    profile = "{assumeNone: [pdb], behaviors: [{exitAfter: 2h}]}"
    story = b.play([*b.THREE_NODES, b.FRAGILE_JOB], {"steps": [b.DRAIN_A1_AT_5S]}, profile=profile)
    assert story.codes == {"job-failed"}


def test_guesses_made_in_placing_manifests_do_not_contradict_the_scenario():
    story = b.play(b.SPREAD_WEB, {"steps": [b.DRAIN_A1_AT_5S], "behaviors": [{"readyAfter": 5}]})
    assert "readyAfter" not in story.assumptions
