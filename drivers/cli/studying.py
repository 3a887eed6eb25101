"""What the studies' commands share: their flags, the lab, and showing and keeping the answer."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Option

from twin.drivers.cli import options
from twin.drivers.cli.inputs import ClusterFlags
from twin.drivers.cli.output import note, show
from twin.drivers.cli.progress import progress
from twin.drivers.python_gc import long_lived
from twin.errors import InputError

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest
    from twin.drivers.studies.runner import Runner
    from twin.model.selector import LabelSelector
    from twin.reports.render.brief import Brief
    from twin.reports.verdict.judgement import Verdict
    from twin.scenarios.format import Scenario

Jobs = Annotated[
    int | None,
    Option("-j", "--jobs", metavar="N", min=1, max=256, help="Processes. Default: one a core."),
]
DaskAddress = Annotated[
    str | None,
    Option("--dask", metavar="ADDRESS", help="Make the runs on this Dask scheduler's workers."),
]
NodeSelector = Annotated[
    str | None,
    Option("-l", "--selector", metavar="SELECTOR", help="Only the nodes with these labels."),
]
Setting = Annotated[
    str | None,
    Option(
        "--scenario",
        metavar="FILE",
        help="A scenario whose behaviors, traffic and expectations hold; its steps are left out.",
    ),
]


@dataclass
class Study:
    """One command's inputs and outputs. Making it refuses bad flags before the cluster is read."""

    name: str
    cluster: ClusterFlags
    out: Path | None
    jobs: int | None
    dask: str | None
    changes: "Sequence[Manifest]" = ()
    # Whether the study makes changes of its own, to compare as those of `-f` are.
    compares: bool = False

    def __post_init__(self) -> None:
        from twin.reports.folder import check_destination

        if self.jobs and self.dask:
            raise InputError("--jobs is for this machine, and --dask for others; keep one")
        if self.out:
            check_destination(self.out)
        self.cluster.load_profile()
        self.snapshot = self.cluster.load_snapshot()
        self.prepared = self.as_found = self.cluster.load_prepared(self.snapshot)
        if self.changes or self.compares:
            from twin.drivers.simulated.prepared import settle

            self.prepared = settle(self.prepared)

    @contextmanager
    def runner(self) -> "Iterator[Runner]":
        with long_lived():
            from twin.drivers.studies.executors import open_executor
            from twin.drivers.studies.results import ResultsFile
            from twin.drivers.studies.runner import Runner

        executor = open_executor(self.prepared, self.jobs, self.dask)
        try:
            results = ResultsFile(self.out, self.prepared) if self.out else None
            with progress("Starting") as bar:
                yield (runner := Runner(self.prepared, executor, results, bar))
        except KeyboardInterrupt:
            self.say_how_to_resume()
            raise
        finally:
            executor.shutdown()
        if runner.resumed:
            note(f"Resumed: {runner.resumed:,} of {runner.runs:,} runs were in {self.out} already.")

    def say_how_to_resume(self) -> None:
        kept = f"The finished runs are kept in {self.out}; the same command resumes."
        note(kept if self.out else "With --out FOLDER, a rerun resumes where this one stopped.")

    def conclude(
        self,
        brief: "Brief",
        output: options.OutputFormat,
        everything: bool,
        files: Mapping[str, str] | None = None,
        scenario: "Scenario | None" = None,
    ) -> int:
        """Print the answer, write it with `files` if there is a folder, and give the exit code."""
        from twin.reports.verdict.judgement import EXIT_CODES

        show(brief, output, everything)
        if self.out:
            self._save(self.out, brief, files or {}, scenario)
            for name in [*(files or ()), "report.html"]:
                note(f"Wrote {shlex.quote(str(self.out / name))}")
        elif files:
            note(f"To keep {' and '.join(list(files)[:2])}, add --out FOLDER.")
        return EXIT_CODES[cast("Verdict", brief.verdict)]

    def _save(
        self, out: Path, brief: "Brief", files: Mapping[str, str], scenario: "Scenario | None"
    ) -> None:
        from twin.drivers.saving import Inputs, write_inputs
        from twin.reports.folder import staged
        from twin.reports.html.page import render_page
        from twin.reports.render.formats import render

        page = render_page("study.html", study=self.name, brief=brief)
        report = {f"{self.name}.json": render(brief, "json"), "report.html": page}
        profile, scheduler = self.prepared.profile, self.cluster.scheduler_config
        with progress("Writing the report"), staged(out) as folder:
            write_inputs(folder, Inputs(self.snapshot, scenario, profile, self.changes, scheduler))
            for name, text in {**files, **report}.items():
                (folder / name).write_text(text, "utf-8", "backslashreplace")


def parse_node_selector(text: str | None) -> "LabelSelector | None":
    from twin.scenarios.labels import parse_selector

    try:
        return None if text is None else parse_selector(text)
    except InputError as error:
        raise InputError(f"-l: {error}") from None


def load_setting(cluster: ClusterFlags, name: str | None, params: list[str] | None) -> "Scenario":
    """Read `--scenario`."""
    from twin.scenarios.format import Scenario

    if params and not name:
        raise InputError("--set fills in a scenario; name one with --scenario")
    return cluster.load_scenario(name, params) if name else Scenario(namespace=cluster.namespace)
