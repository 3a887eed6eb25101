"""Measures every speed and memory target, each as a ratio within this one run.

python -m benchmarks.speed                    all of it, in 15 to 25 minutes
python -m benchmarks.speed large sweep        some parts: scheduler large shapes fix audit ...
python -m benchmarks.speed --chart FILE.svg   and draw the result
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.chart import Figure, draw
from benchmarks.real_scheduler import bound_per_second
from benchmarks.shapes import SHAPES

ROOT = Path(__file__).resolve().parents[1]
TWIN = Path(sys.executable).with_name("twin")
GAME_DAY = ROOT / "tests/recordings/disruptions/game-day"
# Other people's data, which is not ours to ship.
PRODUCTION = ROOT.parent / "shared/production"
NODES, PENDING = 5000, 10_000
# These many nodes hold just over 2,000 Deployments, each with its Service.
GRAPH_NODES = 667
SHAPED_NODES = 1000
EVICTED, PREEMPTED = ",DeletionByTaintManager,", ",PreemptionByScheduler,"
# What a shape's outage must show besides evictions, and at least how often for each node.
WORK = {
    "full": {",unschedulable,": 3},
    "preempt": {PREEMPTED: 1},
    "ds": {",unready,": 8},
    "jobs": {",created,": 3},
    "cron": {",succeeded,": 10},
    "mix": {PREEMPTED: 0.3, ",launched,": 0.05, ",succeeded,": 0.3},
}


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def cost(*argv: object, repeats: int = 1) -> Cost:
    """Return the least wall time, with the peak memory, of a whole process."""
    costs = []
    for _ in range(repeats):
        began = time.perf_counter()
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen([*map(str, argv)], stdout=subprocess.DEVNULL, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            errors.seek(0)
            if os.waitstatus_to_exitcode(status) not in (0, 1):
                sys.exit(f"{argv} reached no verdict: {errors.read().decode()}")
        costs.append(Cost(time.perf_counter() - began, usage.ru_maxrss / 1024))
    return min(costs)


def summed_mb(*argv: object) -> float:
    """Return the peak memory of a process and its workers together; a shared page counts once."""
    process, peak = psutil.Popen([*map(str, argv)], stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = (process, *process.children(recursive=True))
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        time.sleep(0.25)
    if process.returncode not in (0, 1):
        sys.exit(f"{argv} reached no verdict")
    return peak / 2**20


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.out = folder / "run"

    def cluster(self, *arguments: object, module: str = "bigcluster") -> Path:
        path = self.folder / f"{'_'.join(map(str, arguments))}.json"
        if not path.exists():
            with path.open("w") as file:
                argv = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
                subprocess.run([*map(str, argv)], stdout=file, check=True, cwd=ROOT)
        return path

    def run(self, scenario: object, cluster: Path, *flags: str, repeats: int = 1) -> Cost:
        inputs = (scenario, "--snapshot", cluster, "--seed", 1, *flags)
        return cost(TWIN, "run", *inputs, "--out", self.out, repeats=repeats)

    def expect(self, text: str, least: float) -> None:
        """Check that the last run did its work: the text is in so many rows of its timeline."""
        found = (self.out / "timeline.csv").read_text().count(text)
        assert found >= least, f"only {found} events of {least:g} have {text}"

    def scheduler(self) -> Iterator[Figure]:
        empty = self.run("idle", self.cluster(NODES, "--pods-per-node", 0), repeats=3).seconds
        for shape, group, target in (
            ("basic", 100, 20),
            ("anti-affinity", 100, 25),
            ("spread", 100, 25),
            ("basic", 1, 5),
        ):
            flags = ("--pods-per-node", 0, "--pending", PENDING, "--shape", shape, "--group", group)
            cluster = self.cluster(NODES, *flags)
            ours = PENDING / (self.run("idle", cluster, repeats=3).seconds - empty)
            self.expect(",ready,", PENDING)
            real = bound_per_second(cluster)
            name = shape if group > 1 else "no two pods alike"
            detail = f"{ours:,.0f} against {real:,.0f} pods/s"
            yield Figure(f"Scheduling, {name}", ours / real, target, True, detail)

    def large(self) -> Iterator[Figure]:
        big, small = self.cluster(NODES), self.cluster(NODES // 10)
        load = cost(
            sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", big, repeats=2
        )
        idle = self.run("idle", big, repeats=2)
        outage = self.run("zone-outage", big, "--set", "zone=a", repeats=2)
        self.expect(EVICTED, NODES * 10)
        tenth = self.run("zone-outage", small, "--set", "zone=a", repeats=3)
        yield _at_most("Idle, 150,000 pods: time", idle.seconds, load.seconds, 1.5, "s")
        yield _at_most("Zone outage: time", outage.seconds, load.seconds, 3, "s")
        yield _at_most("Zone outage: memory", outage.peak_mb, load.peak_mb, 0.6, "MB")
        yield _at_most("Ten times the cluster: time", outage.seconds, tenth.seconds, 13, "s")
        yield _at_most("Ten times the cluster: memory", outage.peak_mb, tenth.peak_mb, 11, "MB")

    def shapes(self) -> Iterator[Figure]:
        def outage(shape: str, nodes: int, repeats: int = 1) -> Cost:
            cluster = self.cluster(shape, nodes, module="shapes")
            return self.run("zone-outage", cluster, "--set", "zone=a", repeats=repeats)

        seconds, memory = {}, []
        for shape in SHAPES:
            small, large = outage(shape, SHAPED_NODES // 10, 2), outage(shape, SHAPED_NODES)
            if large.seconds > 10 * small.seconds:
                # Only where it matters is a long run repeated.
                large = min(large, outage(shape, SHAPED_NODES))
            for text, per_node in {EVICTED: 3, **WORK.get(shape, {})}.items():
                self.expect(text, per_node * SHAPED_NODES)
            seconds[shape] = large.seconds
            name = f"Ten times `{shape}`"
            yield _at_most(f"{name}: time", large.seconds, small.seconds, 13, "s")
            name += ": memory, the worst"
            memory.append(_at_most(name, large.peak_mb, small.peak_mb, 11, "MB"))
        yield max(memory, key=lambda figure: figure.ratio)
        yield _at_most("`preempt` against `full`", seconds["preempt"], seconds["full"], 5, "s")

    def fix(self) -> Iterator[Figure]:
        cluster, flags = self.cluster("single", 50, module="shapes"), ("--set", "node=node-1")
        inputs, out = ("node-failure", "--snapshot", cluster, "--seed", 1), self.folder / "fix"
        one = cost(TWIN, "run", *inputs, *flags, repeats=5).seconds
        whole = cost(TWIN, "fix", *inputs, *flags, "--out", out).seconds
        found = json.loads((out / "fix.json").read_text())
        assert (found["proven"], len(found["changes"]), found["drains"]["nodes"]) == (True, 10, 50)
        yield _at_most("Fix of ten workloads", whole, one, 30, "s")

    def graph(self) -> Iterator[Figure]:
        plain, calling = (
            self.run("zone-outage", self.cluster(GRAPH_NODES, *flags), "--set", "zone=a", repeats=3)
            for flags in ((), ("--calls", 5))
        )
        graph = json.loads((self.out / "graph.json").read_text())
        assert len(graph["calls"]) >= 10_000, "too few calls"
        assert len(graph["services"]) >= 2000, "too few Services"
        entries = json.loads((self.out / "run.json").read_text())["entryPoints"]
        assert all(each["lostSeconds"] for each in entries), "an entry point lost nothing"
        yield _at_most("Zone outage with 10,000 calls", calling.seconds, plain.seconds, 2, "s")

    def sweep(self) -> Iterator[Figure]:
        inputs = ("drain", "--snapshot", self.cluster(NODES // 10), "--seed", 1)
        one = cost(TWIN, "run", *inputs, "--set", "node=node-0", repeats=3).seconds
        two, alone = (
            cost(TWIN, "sweep", *inputs, "--each", "node", "--jobs", jobs, repeats=2).seconds
            for jobs in (2, 1)
        )
        yield _at_most("Sweep of 500 drains", two, one, 15, "s")
        yield Figure("Two workers", alone / two, 1.7, True, f"{two:.1f} s against {alone:.1f} s")

    def audit(self) -> Iterator[Figure]:
        def drain(cluster: Path, node: str) -> Cost:
            flags = ("--snapshot", cluster, "--seed", 1, "--set", f"node={node}")
            return cost(TWIN, "run", "drain", *flags, repeats=5)

        audit = (TWIN, "audit", "--jobs", 2, "--snapshot")
        if (night := PRODUCTION / "night1.json.gz").exists():
            one = drain(night, "ip-10-0-32-10.ec2.internal").seconds
            whole = cost(*audit, night, repeats=3).seconds
            yield _at_most("Audit of production", whole, one, 10, "s")
            for name, change in (("passes", "benign"), ("fails", "pdb-zero")):
                flags = ("-f", PRODUCTION / f"changes/{change}.yaml", "--fail-on", "new")
                check = cost(*audit, night, *flags, repeats=3).seconds
                yield _at_most(f"A pull request that {name}", check, one, 4, "s")
        else:
            print(f"No {night}, so only the large audit is measured.", file=sys.stderr)
        big = self.cluster(NODES // 10)
        small, large = drain(big, "node-0"), cost(*audit, big, repeats=2)
        yield _at_most("Audit of 500 nodes: time", large.seconds, small.seconds, 40, "s")
        yield _at_most("Audit of 500 nodes: memory", summed_mb(*audit, big), small.peak_mb, 3, "MB")
        yield _at_most("Its largest process", large.peak_mb, small.peak_mb, 3, "MB")

    def quiet(self) -> Iterator[Figure]:
        counts = []
        for duration in ("24h", "1m"):
            scenario = self.folder / "quiet.yaml"
            scenario.write_text(f"duration: {duration}\n")
            self.run(scenario, self.cluster(NODES // 10))
            counts.append(json.loads((self.out / "run.json").read_text())["simulatedEvents"])
        day, minute = counts
        detail = f"{day} events against {minute}"
        yield Figure("A quiet day", (day + 1) / (minute + 1), 1, False, detail)

    def start(self) -> Iterator[Figure]:
        pandas = cost(sys.executable, "-c", "import pandas", repeats=7).seconds
        inputs = (GAME_DAY / "scenario.yaml", "--snapshot", GAME_DAY / "cluster.json.gz")
        ours = cost(TWIN, "run", *inputs, "--out", self.out, repeats=7).seconds
        yield _at_most("Game day, five seeds", ours, pandas, 2.5, "s")


def _at_most(name: str, ours: float, other: float, target: float, unit: str) -> Figure:
    digits = 2 if unit == "s" else 0
    detail = f"{ours:,.{digits}f} {unit} against {other:,.{digits}f} {unit}"
    return Figure(name, ours / other, target, False, detail)


def main() -> int:
    parts = ("start", "quiet", "large", "shapes", "fix", "graph", "sweep", "audit", "scheduler")
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part {min(unknown)}; use {', '.join(parts)}")
    figures = []
    print("| Work | Measured | Ratio | Target | Met |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for part in arguments.parts or parts:
            for figure in getattr(Bench(Path(folder)), part)():
                figures.append(figure)
                cells = (figure.name, figure.detail, f"{figure.ratio:.2f}×", figure.goal)
                print("|", " | ".join((*cells, "yes" if figure.met else "NO")), "|", flush=True)
    if arguments.chart:
        arguments.chart.write_text(draw(figures))
    return 0 if all(figure.met for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
