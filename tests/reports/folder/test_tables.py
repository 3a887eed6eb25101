"""Run folders read back as they were written, and as spreadsheets save them."""

import csv
import io
import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.paths import DISRUPTIONS, TESTS
from tests.reports.verdict.stories import crashed, judged, story, traffic, workload
from twin.errors import InputError
from twin.events import Event
from twin.reports.folder import read_run, read_runs, write_run, write_runs
from twin.reports.verdict.judgement import Judged
from twin.run import Doubt, Headroom, Initial, InitialPod, InitialWorkload, QueueRow, Run

REAL = DISRUPTIONS / "drain-zonal-volume/real-1"
RUN = story(
    workload("a1", "!b1", "?") | workload(name="idle") | workload("a1", kind="Pod", static=True),
    crashed(5.125, "a1", "web-0"),
    traffic=traffic(3, {1}, share=0.25),
    queues=[QueueRow(1500, 1, 2, 3, 4)],
    headroom=[Headroom("a1", 4000, 100, 0, 2**40, 2**30, 0)],
    doubts=(Doubt("pdb", None, "no budgets", "--assume-none pdb"),),
    assumptions=("pods start in 5 s",),
    unsettled=("a1",),
    unsettled_workloads=frozenset({"default/Deployment/web"}),
)


def test_run_and_judgement_read_back_equal(tmp_path):
    write_run(tmp_path, RUN, judged(RUN))
    stored = read_run(tmp_path)
    assert stored.run == RUN
    assert stored.judgement == judged(RUN)


@pytest.mark.parametrize("table", ["timeline", "traffic", "initial", "nodes", "queues", "headroom"])
def test_table_that_is_cut_at_the_end_of_a_line_is_refused(table, tmp_path):
    write_run(tmp_path, RUN, judged(RUN))
    path = tmp_path / f"{table}.csv"
    *kept, _ = path.read_text().splitlines(keepends=True)
    path.write_text("".join(kept))
    with pytest.raises(
        InputError, match=f"{table}.csv: has {len(kept) - 1} of the {len(kept)} rows"
    ):
        read_run(tmp_path)


def test_timeline_of_the_first_release_is_refused_if_cut_before_a_step_ends(tmp_path):
    shutil.copytree(TESTS / "compatibility/format-1/game-day", tmp_path, dirs_exist_ok=True)
    assert read_run(tmp_path).judgement.steps[0].outcome == "finished"
    text = (tmp_path / "timeline.csv").read_text()
    (tmp_path / "timeline.csv").write_text(text[: text.rindex("\n", 0, text.index("finished")) + 1])
    with pytest.raises(InputError, match=r"timeline\.csv: does not show that step 1 finished"):
        read_run(tmp_path)


def test_other_seeds_go_below_the_worst(tmp_path):
    runs = [Run("twin", seed, Initial(), [], 0, "settled") for seed in (3, 10, 2)]
    write_runs(tmp_path, [Judged(run, judged(run)) for run in runs])
    assert [stored.run.seed for stored in read_runs(tmp_path)] == [3, 2, 10]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(text=st.text("'=+-@ \t\r\n\",;a1é\0\x1b", max_size=6))
def test_any_text_is_no_formula_and_reads_back(text, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "cells"
    event = Event(1, "Node", "", "a1", "", "a1", "tainted", text, cause=text)
    write_run(folder, Run("twin", 1, Initial(), [event], 1, "settled"), None)
    assert read_run(folder).run.timeline == [event]
    with (folder / "timeline.csv").open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert not any(cell.lstrip(" ").startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize("name", ["-2+3", "=1", "a,b", "a\nb", " a", "é"])
@pytest.mark.parametrize("place", [0, 1])
def test_one_odd_name_among_plain_ones_stays_text(name, place, tmp_path):
    pods = [InitialPod(f"web-{n}", f"u{n}", "a1", True, True, services=("web",)) for n in range(3)]
    pods[place] = InitialPod(name, name, name, ready=False, serving=False)
    initial = Initial({"shop/Deployment/web": InitialWorkload(3, pods, [{"app": name}])})
    write_run(tmp_path, Run("twin", 1, initial, [], 1, "settled"), None)
    assert read_run(tmp_path).run.initial == initial
    with (tmp_path / "initial.csv").open(newline="", encoding="utf-8") as file:
        assert not any(cell.startswith(("=", "-")) for row in csv.reader(file) for cell in row)


def saved(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


def decimal_commas(rows):
    return [[row[0].replace(".", ","), *row[1:]] for row in rows]


SAVED = {
    "BOM and CRLF": lambda rows: saved(rows).encode("utf-8-sig"),
    "UTF-16 with tabs": lambda rows: saved(rows, "\t").encode("utf-16"),
    "semicolons": lambda rows: ("sep=;\r\n" + saved(decimal_commas(rows), ";")).encode("cp1252"),
    "quoted": lambda rows: saved(decimal_commas(rows), quoting=csv.QUOTE_ALL).encode(),
    "columns moved": lambda rows: saved([[*row[::-1], "", ""] for row in rows]).encode(),
    "title and blank rows": lambda rows: saved([["Game day"], [], *rows, [""] * 8]).encode(),
    "capitals": lambda rows: saved([[c.title() for c in rows[0]], *rows[1:]]).encode(),
    "sorted by name": lambda rows: saved([rows[0], *sorted(rows[1:], key=lambda r: r[3])]).encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_bare_timeline_survives_a_spreadsheet(save, tmp_path):
    with (REAL / "timeline.csv").open(newline="") as file:
        (tmp_path / "timeline.csv").write_bytes(save(list(csv.reader(file))))
    timeline = read_run(tmp_path).run.timeline
    assert sorted(timeline) == sorted(read_run(REAL).run.timeline)
    assert (timeline[0].time_ms, timeline[-1].time_ms) == (5130, 35680)


HEADER = "time,kind,namespace,name,owner,node,event,detail\n"


def test_thousands_separators_are_not_decimals(tmp_path):
    rows = [f"{time},Node,,a,,a,ready,\n" for time in ("5.5", '"1,234"', '"2,345.5"')]
    (tmp_path / "timeline.csv").write_text(HEADER + "".join(rows))
    assert [e.time_ms for e in read_run(tmp_path).run.timeline] == [5500, 1_234_000, 2_345_500]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", 'timeline.csv:1: no column "time"'),
        (HEADER + "soon,Node,,a,,a,ready,", 'timeline.csv:2: time is "soon"'),
        (HEADER + "1,Pdo,x,a,Pod/a,a,ready,", 'use "Pod"'),
        (HEADER + "1,Pod,x,a,,a,ready,", "its owner as Kind/name"),
        (HEADER + "5,13,Node,,a,,a,tainted,x", "9 cells under 8 columns"),
        (HEADER + '1,Node,,a,,a,tainted,"x', "mend the quotes"),
    ],
)
def test_wrong_timeline_is_refused_with_its_place(text, message, tmp_path):
    (tmp_path / "timeline.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_run(tmp_path)


def test_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 2, "source": {"new": "shape"}}))
    with pytest.raises(InputError, match=r"format 2.*upgrade"):
        read_run(tmp_path)
