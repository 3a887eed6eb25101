"""`twin compare`: compares the first run with the others."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument

from twin.drivers.cli import options
from twin.drivers.cli.destination import reserve_for_report
from twin.drivers.cli.inputs import parse_duration_flag
from twin.drivers.cli.output import note, show
from twin.drivers.cli.progress import progress
from twin.errors import InputError

Folders = Annotated[
    list[Path],
    Argument(metavar="RUN RUN...", help="Run folders. A timeline.csv alone is enough for one."),
]


def compare(
    runs: Folders,
    tolerance: options.Tolerance = "15s",
    out: options.Out = None,
    output: options.Output = options.OutputFormat.TEXT,
) -> int:
    """Compare the first run with each of the others: a twin's forecast with what really happened.

    Exit 0 if they agree within the tolerance of the range over the seeds, and 1 if they do not.
    With --out, write report.html and comparison.json.
    """
    if len(runs) < 2:
        raise InputError(f"nothing to compare {runs[0]} with; name another run after it")
    tolerance_ms = parse_duration_flag("--tolerance", tolerance)
    from twin.reports.compare import comparison
    from twin.reports.compare.brief import comparison_brief
    from twin.reports.folder import read_runs, staged
    from twin.reports.render.formats import render

    if out:
        reserve_for_report(out)
    with progress("Comparing"):
        first, *others = (
            comparison.Side(label, [stored.run for stored in read_runs(path)])
            for label, path in zip(_labels(runs), runs, strict=True)
        )
        result = comparison.compare(first, others, tolerance_ms / 1000)
        brief = comparison_brief(result)
        if out:
            from twin.reports.files import replace_text
            from twin.reports.html.comparison import render_comparison
            from twin.reports.html.page import write_page

            with staged(out) as folder:
                write_page(folder / "report.html", render_comparison(result))
                replace_text(folder / "comparison.json", render(brief, "json"))
    show(brief, output)
    if out:
        note(f"Report: {out / 'report.html'}")
    return result.exit_code


def _labels(paths: Sequence[Path]) -> list[str]:
    """Name each run by the shortest end of its path that is unique."""
    folders = [path.parent if path.name in {"timeline.csv", "run.json"} else path for path in paths]
    parts = [folder.resolve().parts for folder in folders]
    depths = range(1, max(map(len, parts)) + 1)
    depth = next(d for d in depths if len({each[-d:] for each in parts}) == len(set(parts)))
    names = [str(Path(*each[-depth:])) for each in parts]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]
