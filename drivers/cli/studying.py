"""What the study commands share: their flags, the runner, and printing and saving the answer."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Option

from twin.drivers.cli import options
from twin.drivers.cli.destination import reserve
from twin.drivers.cli.inputs import ClusterFlags
from twin.drivers.cli.output import note, show
from twin.drivers.cli.progress import progress
from twin.drivers.python_gc import long_lived
from twin.errors import InputError, located

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest
    from twin.drivers.studies.runner import Runner
    from twin.model.selector import LabelSelector
    from twin.reports.html.page import Page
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
FactsScenario = Annotated[
    str | None,
    Option(
        "--scenario",
        metavar="FILE",
        help="A scenario whose behaviors, traffic and expectations hold; its steps are left out.",
    ),
]


@dataclass(frozen=True)
class StudyFlags:
    """The flags that say where a study's runs are made, and where its answer goes."""

    jobs: Jobs = None
    dask: DaskAddress = None
    out: options.Out = None
    output: options.Output = options.OutputFormat.TEXT
    everything: options.Everything = False


@dataclass
class Study:
    """One command's inputs and outputs. It refuses bad flags before it reads the cluster."""

    name: str
    cluster: ClusterFlags
    flags: StudyFlags
    changes: "Sequence[Manifest]" = ()
    # Whether the study proposes changes itself. As with `-f`, the cluster then settles first.
    proposes_changes: bool = False

    def __post_init__(self) -> None:

        if self.flags.jobs and self.flags.dask:
            raise InputError("--jobs is for this machine, and --dask for others; keep one")
        if self.flags.out:
            reserve(self.flags.out)
        self.prepared = self.as_found = self.cluster.load_prepared()
        if self.changes or self.proposes_changes:
            from twin.drivers.simulated.prepared import settle

            self.prepared = settle(self.prepared)

    @contextmanager
    def runner(self) -> "Iterator[Runner]":
        with long_lived():
            from twin.drivers.studies.executors import open_executor
            from twin.drivers.studies.results import ResultsFile
            from twin.drivers.studies.runner import Runner

        out = self.flags.out
        executor = open_executor(self.prepared, self.flags.jobs, self.flags.dask)
        try:
            results = ResultsFile(out, self.prepared) if out else None
            with progress("Starting") as bar:
                yield (runner := Runner(self.prepared, executor, results, bar))
        except KeyboardInterrupt:
            self._say_how_to_resume()
            raise
        finally:
            executor.shutdown()
        if runner.resumed:
            note(f"Resumed: {runner.resumed:,} of {runner.runs:,} runs were in {out} already.")

    def conclude(
        self,
        brief: "Brief",
        files: Mapping[str, str],
        scenario: "Scenario | None" = None,
        interrupted: bool = False,
        page: "Callable[[], Page] | None" = None,
    ) -> int:
        """Print the answer, save it with `files` if --out is given, and return the exit code.

        `page` renders the study's own report, in place of the common one.
        """
        from twin.reports.verdict.judgement import EXIT_CODES

        show(brief, self.flags.output, self.flags.everything)
        if out := self.flags.out:
            self._save(out, brief, files, scenario, page)
            for name in [*files, "report.html"]:
                note(f"Wrote {shlex.quote(str(out / name))}")
        elif files:
            note(f"To keep {' and '.join(list(files)[:2])}, add --out FOLDER.")
        if interrupted:
            self._say_how_to_resume()
            raise KeyboardInterrupt
        return EXIT_CODES[cast("Verdict", brief.verdict)]

    def _say_how_to_resume(self) -> None:
        kept = f"The finished runs are kept in {self.flags.out}; the same command resumes."
        note(
            kept if self.flags.out else "With --out FOLDER, a rerun resumes where this one stopped."
        )

    def _save(
        self,
        out: Path,
        brief: "Brief",
        files: Mapping[str, str],
        scenario: "Scenario | None",
        page: "Callable[[], Page] | None",
    ) -> None:
        from twin.drivers.saving import Inputs, write_inputs
        from twin.reports.files import replace_text
        from twin.reports.folder import staged
        from twin.reports.html.page import render_page, write_page
        from twin.reports.render.formats import render

        html = page() if page else render_page("study.html", study=self.name, brief=brief)
        files = {**files, f"{self.name}.json": render(brief, "json")}
        snapshot, scheduler = self.cluster.loaded_snapshot, self.cluster.scheduler_config
        inputs = Inputs(snapshot, scenario, self.prepared.profile, self.changes, scheduler)
        with progress("Writing the report"), staged(out) as folder:
            write_inputs(folder, inputs)
            for name, text in files.items():
                replace_text(folder / name, text)
            write_page(folder / "report.html", html)


def parse_node_selector(text: str | None) -> "LabelSelector | None":
    from twin.scenarios.labels import parse_selector

    with located("-l"):
        return None if text is None else parse_selector(text)


def load_facts(cluster: ClusterFlags, name: str | None, params: list[str] | None) -> "Scenario":
    """Read `--scenario`."""
    from twin.scenarios.format import Scenario

    if params and not name:
        raise InputError("--set fills in a scenario; name one with --scenario")
    return cluster.load_scenario(name, params) if name else Scenario(namespace=cluster.namespace)
