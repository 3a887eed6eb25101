"""A seed gives the same run anywhere, and five seeds show the spread of each timing."""

import os
import subprocess

from tests.command_line import TWIN
from tests.paths import DISRUPTIONS
from tests.twin import builders as b
from twin.engine.draws import Draws
from twin.engine.spans import Span


def test_timeline_is_byte_identical_under_any_hash_seed(tmp_path):
    case = DISRUPTIONS / "game-day"
    timelines = set()
    for hash_seed in ("0", "1", "4242"):
        out = tmp_path / hash_seed
        arguments = ["run", case / "scenario.yaml", "--snapshot", case / "cluster.json.gz"]
        subprocess.run(
            [*TWIN, *arguments, "--seed", "3", "--out", out],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            capture_output=True,
            check=False,
        )
        timelines.add((out / "timeline.csv").read_bytes())
    assert len(timelines) == 1


def test_five_seeds_cover_every_fifth_of_a_span():
    for key in map(str, range(50)):
        for first in (1, 6):
            draws = (
                Draws(seed, "test").span_ms(Span(0, 999), key) for seed in range(first, first + 5)
            )
            assert sorted(draw // 200 for draw in draws) == [0, 1, 2, 3, 4]


def test_another_workload_does_not_shift_a_pods_timings():
    cluster = [*b.nodes("a1", "b1"), b.deployment("web", affinity=b.preferring("a1"))]
    scenario = (
        "{behaviors: [{namespace: default, readyAfter: 5s..60s}], steps: [failNode: {node: a1}]}"
    )
    alone = b.play(cluster, scenario)
    together = b.play([*cluster, b.deployment("other", 3, nodeSelector={b.ZONE: "a"})], scenario)
    assert together.time("ready", "Deployment/web") == alone.time("ready", "Deployment/web")
