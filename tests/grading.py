"""Holds the twin against what real clusters did; docs/recordings.md states the rules.

python -m tests.grading [CASE...]          every case and scheduling set, or those named
python -m tests.grading --noise [CASE...]  each real run against the others of its case
"""

import argparse
import csv
import gzip
import io
import json
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from tests.command_line import VERDICTS
from tests.paths import DISRUPTIONS, RECORDINGS

CASES = sorted(DISRUPTIONS.iterdir())
SETS = sorted((RECORDINGS / "scheduling").iterdir())
SEEDS, SEEDS_NEEDED = range(1, 6), 4
POD_EVENTS = {"created", "ungated", "scheduled", "ready", "unready", "restarted"}
POD_EVENTS |= {"succeeded", "failed", "terminating", "deleted"}
FAILURES_SHARE, FAILURES_MARGIN = 0.2, 20
NOTES_SHOWN = 6

# "Deployment/web ready" -> [(time, node)]
Facts = dict[str, list[tuple[float, str]]]


class Grade(NamedTuple):
    agreed: int
    needed: int
    total: int
    notes: list[str]

    @property
    def holds(self) -> bool:
        return self.agreed >= self.needed


class NoVerdictError(Exception):
    """The command gave no answer to grade."""


def differences(case: Path, candidate: Path, real_runs: list[Path]) -> Iterator[str]:
    rules = _rules(case)
    got = _facts(candidate, rules)
    reals = [_facts(run, rules) for run in real_runs]
    for key in sorted({*got, *(key for real in reals for key in real)}):
        counts = [len(real[key]) for real in reals]
        if not min(counts) <= len(got[key]) <= max(counts):
            yield f"{key}: {len(got[key])} times, really {counts}"
            continue
        for i, (time, _) in enumerate(got[key]):
            seen = [real[key][i][0] for real in reals if i < len(real[key])]
            if not min(seen) - rules["slack"] <= time <= max(seen) + rules["slack"]:
                yield f"{key} #{i + 1}: at {time:.1f} s, really {seen}"
        owner, event = key.split()[:2]
        if event == "scheduled" and (level := rules["placed"].get(owner)):
            wanted = [_places(real[key], level) for real in reals]
            if _places(got[key], level) not in wanted:
                yield f"{key}: on {_places(got[key], level)}, really {wanted}"
    if (real_runs[0] / "traffic.csv").exists():
        yield from _traffic_differences(candidate, real_runs)


def grade_disruption(case: Path) -> Grade:
    agreed, notes = 0, []
    right_verdict = _rules(case)["verdict"]
    inputs = (case / "scenario.yaml", "--snapshot", case / "cluster.json.gz")
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "run"
            _, verdict = _twin("run", *inputs, "--assume-none", "pdb", "--seed", seed, "--out", out)
            wrong = list(differences(case, out, sorted(case.glob("real-*"))))
        if right_verdict not in (None, verdict):
            wrong.insert(0, f"verdict {verdict}, really {right_verdict}")
        agreed += not wrong
        notes = notes or [f"seed {seed}: {line}" for line in wrong]
    return Grade(agreed, SEEDS_NEEDED, len(SEEDS), notes)


def grade_noise(case: Path) -> Grade:
    runs = sorted(case.glob("real-*"))
    wrong = [list(differences(case, run, [r for r in runs if r != run])) for run in runs]
    notes = [line for lines in wrong for line in lines]
    return Grade(sum(not lines for lines in wrong), len(runs), len(runs), notes)


def grade_scheduling(folder: Path) -> Grade:
    expected = json.loads(gzip.decompress((folder / "expected.json.gz").read_bytes()))
    inputs = ("--snapshot", folder / "cluster.json.gz", "-f", folder / "pods.json")
    output, _ = _twin("explain", *inputs, "--output", "json")
    answers = {answer["pod"]: answer for answer in json.loads(output)}
    notes = [
        f"{real['pod']}: {wrong}"
        for real in expected
        if (wrong := next(_placement_differences(answers.get(real["pod"], {}), real), None))
    ]
    return Grade(len(expected) - len(notes), len(expected), len(expected), notes)


def _rules(case: Path) -> dict:
    return json.loads((case / "grading.json").read_text())


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _facts(run: Path, rules: dict) -> Facts:
    found: Facts = defaultdict(list)
    leaving: set[str] = set()
    for row in sorted(_rows(run / "timeline.csv"), key=lambda row: float(row["time"])):
        kind, name, event, detail = row["kind"], row["name"], row["event"], row["detail"]
        if kind == "Node" and rules.get("nodesByZone"):
            name = name[0]
        subject = row["owner"] if kind == "Pod" else f"{kind}/{name}"
        if kind == "Pod":
            graded = event in POD_EVENTS and (name not in leaving or event == "deleted")
            if event == "terminating":
                leaving.add(name)
            elif event == "deleted":
                leaving.discard(name)
        elif kind == "Node":
            graded = event in {"ready", "unready", "deleted"} or detail.endswith(":NoExecute")
        else:
            graded = kind == "Step" and event in {"finished", "failed"}
        if graded and not {event, f"{subject} {event}"} & set(rules["ignore"]):
            suffix = f" {detail}" if event in {"terminating", "tainted", "untainted"} else ""
            found[f"{subject} {event}{suffix}"].append((float(row["time"]), row["node"]))
    return found


def _places(events: list[tuple[float, str]], level: str) -> list[str]:
    # A recorded node's name begins with its zone.
    return sorted(node if level == "node" else node[0] for _, node in events)


def _traffic_differences(candidate: Path, real_runs: list[Path]) -> Iterator[str]:
    if not (candidate / "traffic.csv").exists():
        yield "traffic: no traffic.csv"
        return
    mine, *lost = (
        sum(float(row["failures"]) for row in _rows(run / "traffic.csv"))
        for run in [candidate, *real_runs]
    )
    low = (1 - FAILURES_SHARE) * min(lost) - FAILURES_MARGIN
    high = (1 + FAILURES_SHARE) * max(lost) + FAILURES_MARGIN
    if not low <= mine <= high:
        yield f"traffic: {mine:.0f} requests failed, really {lost}"


def _placement_differences(got: dict, real: dict) -> Iterator[str]:
    nodes = got.get("nodes", {})
    feasible = sorted(name for name, node in nodes.items() if not node.get("reasons"))
    if feasible != real["feasible"]:
        yield f"feasible {feasible}, really {real['feasible']}"
    if got.get("message") != real["message"]:
        yield f"message {got.get('message')!r}, really {real['message']!r}"
    for name, scores in real["scores"].items():
        # Counters take a missing plugin for a score of 0.
        mine = Counter(nodes.get(name, {}).get("scores", {}))
        if mine != Counter(scores):
            yield f"{name} scored {dict(mine)}, really {scores}"


def _twin(*argv: object) -> tuple[str, str]:
    """Return the command's standard output and its verdict."""
    from twin.drivers.cli.main import main as twin

    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = twin([str(argument) for argument in argv])
    if code not in VERDICTS or "Traceback" in err.getvalue():
        raise NoVerdictError(f"exit {code}: {err.getvalue()[-1500:]}")
    return out.getvalue(), VERDICTS[code]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="a name, a pattern or a folder")
    parser.add_argument("--noise", action="store_true")
    args = parser.parse_args()
    known = CASES if args.noise else CASES + SETS
    folders = []
    for name in args.cases or ["*"]:
        matches = [Path(name)] if "/" in name else [path for path in known if path.match(name)]
        folders += matches or parser.error(f"no case {name} in {RECORDINGS}")
    held = 0
    for folder in folders:
        grader = grade_disruption if (folder / "grading.json").exists() else grade_scheduling
        try:
            grade = (grade_noise if args.noise else grader)(folder)
        except NoVerdictError as error:
            print(f"FAIL {folder.name}\n       {error}")
            continue
        held += grade.holds
        print(f"{'ok  ' if grade.holds else 'FAIL'} {folder.name} {grade.agreed}/{grade.total}")
        for note in grade.notes[:NOTES_SHOWN]:
            print(f"       {note[:400]}")
    print(f"{held}/{len(folders)} hold")
    return int(held != len(folders))


if __name__ == "__main__":
    sys.exit(main())
