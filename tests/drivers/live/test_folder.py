"""A real run's folder: killed, restored later, aborted, and in the way of an `--out`."""

import json
from datetime import datetime, timedelta, timezone

import pytest

from tests.paths import DISRUPTIONS
from tests.reports.verdict.stories import scenario
from twin.drivers.cli.record import judge_runs
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.live.folder import LiveFolder, note_restoration
from twin.drivers.saving import Inputs
from twin.drivers.simulated.prepared import prepare, simulate
from twin.events import Event, cluster_event, step_event
from twin.run import Run
from twin.scenarios.profile import Profile

CLUSTER = str(DISRUPTIONS / "game-day" / "cluster.json.gz")
ZERO = datetime(2026, 3, 5, 23, 59, 50, tzinfo=timezone(timedelta(hours=1)))
CORDON = "steps: [cordon: {node: a1}]\n"
# The step's end is written late, after a row that follows it.
ROWS = [
    step_event(1000, 1, "started", "cordon a1", "", ""),
    Event(12_000, "Node", "", "a1", "", "a1", "cordoned"),
    step_event(2000, 1, "finished", "cordon", "", ""),
]


class Day:
    def __init__(self, path, text=CORDON):
        self.path, self.scenario = path, scenario(text)
        prepared = prepare(read_snapshot([CLUSTER]), Profile())
        self.initial = prepared.base.initial
        inputs = Inputs(prepared.base.snapshot, self.scenario, Profile())
        self.folder = LiveFolder(path, inputs, {"context": "lab", "server": "https://lab:6443"})
        forecast = [simulate(prepared, self.scenario, 1)]
        self.folder.begin(self.initial, judge_runs(forecast, self.scenario, Profile()))
        self.folder.started(ZERO)
        self.folder.append(ROWS, (), ())

    def journal(self, *states, tail=""):
        change = {"type": "changed", "subject": "Node/a1"}
        lines = [{"format": 2}, *({"number": 1, "state": s, "change": change} for s in states)]
        (self.path / "journal.jsonl").write_text(
            "".join(f"{json.dumps(line)}\n" for line in lines) + tail
        )

    def finish(self, because="settled", *more):
        run = Run("live", None, self.initial, sorted([*ROWS, *more]), 20_000, because)
        return self.folder.finish(judge_runs([run], self.scenario, Profile()))

    @property
    def files(self):
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}


@pytest.fixture
def day(tmp_path):
    return Day(tmp_path / "day")


RUN = "run", "drain", "--set", "node=a1", "--seed", "1", "--snapshot", CLUSTER
REAL = [DISRUPTIONS / "game-day" / f"real-{n}" for n in (1, 2)]


@pytest.mark.parametrize(
    ("command", "out"),
    [
        (RUN, "."),
        (RUN, "forecast"),
        (RUN, "../link"),
        (("sweep", "drain", "--each", "node", "--snapshot", CLUSTER), "."),
        (("record",), "forecast"),
        (("demo",), "."),
        (("replay", REAL[0], "--snapshot", CLUSTER), "forecast"),
        (("report", "{day}/forecast"), "."),
        (("report", "{day}"), "forecast/report.html"),
        (("calibrate", REAL[0]), "journal.jsonl"),
    ],
)
def test_no_out_replaces_a_day_that_is_not_restored(day, twin, command, out):
    day.journal("intended", "made")
    (day.path.parent / "link").symlink_to(day.path / "forecast")
    before = day.files
    code, _, err = twin(*(str(w).format(day=day.path) for w in command), "--out", day.path / out)
    assert (code, day.files) == (2, before)
    assert f"run `twin restore {day.path}` first" in err


@pytest.mark.parametrize(
    ("states", "tail", "refused"),
    [
        (("made", "settled"), "", False),
        (("made", "settled"), '{"number": 2, "sta', False),
        (("made", "settled"), "damaged\n", True),
        (("settled", "a state of a later release"), "", True),
    ],
)
def test_the_last_word_on_each_change_decides(day, twin, states, tail, refused):
    day.journal(*states, tail=tail)
    assert (twin(*RUN, "--out", day.path)[0] == 2) == refused


def test_a_killed_day_is_reported_and_says_what_is_still_in_the_cluster(tmp_path, twin):
    day = Day(tmp_path / "day", CORDON + "ignore: [{finding: unsettled}]")
    day.journal("made")
    code, out, _ = twin("report", day.path)
    assert code == 3
    assert "the run was cut short, and its last row is at 12 s" in out
    assert (
        '"lab" at https://lab:6443, from 2026-03-05 23:59:50 to 2026-03-06 00:00:02 UTC+01' in out
    )
    assert "Changes are still in the cluster: Node/a1." in out

    day.journal("made", "settled")
    note_restoration(day.path, ["Node/a1: uncordoned"], [], [])
    code, out, _ = twin("report", day.path)
    assert (code, "still in the cluster" in out) == (3, False)
    assert "restored Node/a1: uncordoned" in out


def test_a_later_restore_adds_to_what_was_undone_and_replaces_what_failed(day):
    note_restoration(day.path, ["one"], ["theirs"], ["two: refused"])
    assert day.finish().occasion.restored.failed == ("two: refused",)
    note_restoration(day.path, ["two"], [], [])
    document = json.loads((day.path / "run.json").read_text())
    assert document["restored"] == {"undone": ["one", "two"], "left": ["theirs"], "failed": []}
    assert (document["verdict"], document["startedAt"]) == ("PASS", "2026-03-05T23:59:50+01:00")


def test_a_restore_needs_no_run_beside_its_journal(tmp_path):
    note_restoration(tmp_path, ["one"], [], [])
    assert list(tmp_path.iterdir()) == []


def test_what_aborted_a_day_leads_its_verdict_and_every_reader_copes(day, twin):
    pod = day.initial.workloads["default/StatefulSet/db"].pods[0]
    lost = Event(3000, "Pod", "default", pod.name, "StatefulSet/db", pod.node, "notServing")
    why = "the query up is at 0.3, over 0.05"
    day.scenario = scenario(CORDON + "expect: [{workload: sts/db, minServing: 100%}]")
    real = day.finish("aborted", lost, cluster_event(19_000, "aborted", "", why))
    first, second, *_ = real.findings
    assert (first.summary, second.id, second.severity) == (
        f"the game day was aborted at 19 s: {why}",
        "min-serving:default/StatefulSet/db",
        "error",
    )
    assert twin("report", day.path)[0] == 1
    assert "day was aborted after 20 s." in twin("compare", day.path / "forecast", day.path)[1]
    assert "recording was aborted after 20 s." in twin("replay", day.path, "--seed", 1)[1]
