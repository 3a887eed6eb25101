"""`twin report`: renders a stored run again."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from twin.drivers.cli import options
from twin.drivers.cli.output import note, show
from twin.drivers.cli.progress import progress
from twin.errors import InputError

Folder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Page = Annotated[
    Path | None,
    Option(
        "--out", metavar="PATH", help="An .html file or a folder for the page. By default, RUN."
    ),
]


def report(
    run: Folder,
    out: Page = None,
    output: options.Output = options.OutputFormat.TEXT,
    everything: options.Everything = False,
) -> int:
    """Print a stored run's verdict, and write its report.html again. The exit code is the run's."""
    from twin.reports.downtime.split import split_downtime
    from twin.reports.folder import read_rehearsal
    from twin.reports.html.page import is_report, write_page
    from twin.reports.html.run import render_run
    from twin.reports.render.run_brief import run_brief, run_document
    from twin.reports.unrestored import check_replaceable

    folder = run if run.is_dir() else run.parent
    target = out or folder
    if target.is_dir() or target.suffix.lower() not in {".html", ".htm"}:
        target /= "report.html"
    if out and target.resolve() != (folder / "report.html").resolve():
        check_replaceable([out])
    if out and target.is_file() and target.stat().st_size and not is_report(target):
        raise InputError(f"{target}: twin did not write it; move it, or choose another --out")
    with progress("Rendering"):
        rehearsal = read_rehearsal(run)
        page = render_run(rehearsal)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_page(target, page)
    except OSError as error:
        raise InputError(f"{target}: {error.strerror}; put the page elsewhere with --out") from None

    def with_downtime() -> dict[str, object]:
        splits = split_downtime(rehearsal.worst.run)
        downtime = [{"workload": each.workload, **each.document()} for each in splits]
        return run_document(rehearsal) | {"downtime": downtime}

    brief = run_brief(rehearsal, everything and output == "text")
    show(replace(brief, document=with_downtime), output, everything)
    note(f"Report: {target}")
    return rehearsal.exit_code
