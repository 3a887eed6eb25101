"""How many runs `twin search` needs to find each planted weakness, beside uniform random search.

python -m benchmarks.search [--seeds 20] [--cap 10]

Both draw from the same faults. A random search that has found nothing after `cap` times the
guided median is stopped, and its median is then given as "over".
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from tests.drivers.studies.planted import WEAKNESSES, plant
from twin.drivers.studies.executors import open_executor
from twin.drivers.studies.runner import Runner
from twin.drivers.studies.search.hunting import Budget, search
from twin.scenarios.format import Scenario

GUIDED_BUDGET = 1000
REQUIRED_RATIO = 3


def median_runs(runner: Runner, setting: Scenario, seeds: int, budget: int, guided: bool) -> float:
    """Count up to the run that first fails; a search that finds nothing counts as one more."""
    needed = []
    for seed in range(1, seeds + 1):
        found = search(runner, setting, Budget(budget, failures=1), seed=seed, guided=guided)
        needed.append(found.failures[0].found_at_run if found.failures else budget + 1)
        if needed.count(budget + 1) > seeds // 2:
            return budget + 1
    return statistics.median(needed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--cap", type=int, default=10)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    print("| Weakness | Faults | Guided | Uniform | Ratio |\n|---|---|---|---|---|")
    ratios = []
    for name, weakness in WEAKNESSES.items():
        with tempfile.TemporaryDirectory() as folder:
            _, prepared, setting = plant(Path(folder), weakness)
        executor = open_executor(prepared, options.jobs)
        runner = Runner(prepared, executor)
        guided = median_runs(runner, setting, options.seeds, GUIDED_BUDGET, guided=True)
        cap = round(options.cap * guided)
        uniform = median_runs(runner, setting, options.seeds, cap, guided=False)
        executor.shutdown()
        over, uniform = "over " * (uniform > cap), min(uniform, cap)
        ratios.append(uniform / guided)
        figures = f"{guided:g} | {over}{uniform:g} | {over}{ratios[-1]:.1f}×"
        print(f"| {name} | {weakness.faults} | {figures} |", flush=True)
    return int(min(ratios) < REQUIRED_RATIO)


if __name__ == "__main__":
    sys.exit(main())
