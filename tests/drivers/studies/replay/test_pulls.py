"""A recorded failure to pull an image is in the verdict, and the replay repeats it."""

from dataclasses import replace

import pytest

from tests.paths import DISRUPTIONS
from tests.reports.verdict.stories import judged, said, story, workload
from twin.drivers.cli.main import main
from twin.drivers.simulated.prepared import simulate
from twin.drivers.studies.replay.recordings import read_recording
from twin.drivers.studies.replay.steps import derive
from twin.engine.config import Settings
from twin.engine.spans import NEVER, Span
from twin.events import workload_event

FAILS = """
3 Deployment/web rolloutStarted
3 web-2@ created
4 web-2@a1 scheduled
5 web-2@a1 pullFailed shop:2
"""
ROLLED_BACK = "9 web-2@a1 terminating+deleted Deleted\n9 Deployment/web rolloutFinished"
PULLED = "44 web-2@a1 ready+serving\n45 Deployment/web rolloutFinished"


@pytest.mark.parametrize(
    ("then", "verdict", "pull_time"),
    [
        ("", "FAIL error pull-failed, error rollout-stuck", NEVER),
        (ROLLED_BACK, "PASS warning pull-failed", NEVER),
        (PULLED, "PASS warning pull-failed", Span(40_000, 40_000)),
    ],
)
def test_a_failed_pull_is_reported_and_becomes_a_behavior(then, verdict, pull_time):
    run = story(workload("a1", "b1"), FAILS, then, source="live")
    assert said(judged(run)) == verdict
    (behavior,) = derive(run, Settings()).behaviors
    assert (behavior.image, behavior.pull_time) == ("shop:2", pull_time)


def test_the_replay_fails_to_pull_the_same_image(tmp_path):
    case, image = DISRUPTIONS / "rollout-bad-image", "127.0.0.1:1/missing:2"
    flags = "--snapshot", case / "cluster.json.gz", "--seed", 1, "--out", tmp_path
    main(["run", *map(str, (case / "scenario.yaml", *flags))])
    recording = read_recording(tmp_path)
    (tmp_path / "inputs" / "new.yaml").write_text(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},"
        f" spec: {{template: {{spec: {{containers: [{{name: main, image: '{image}'}}]}}}}}}}}"
    )
    applied = workload_event(5000, "default/Deployment/web", "applied", "new.yaml", "")
    timeline = [applied, *(e for e in recording.run.timeline if e.time_ms < 30_000)]
    recording = replace(recording, run=replace(recording.run, timeline=timeline))
    replayed = simulate(recording.prepared, recording.scenario(), 1)
    assert {e.detail for e in replayed.timeline if e.event == "pullFailed"} == {image}
