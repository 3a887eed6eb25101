"""Saves a rehearsal as a run folder: its runs, its report, and the inputs to run it again."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from twin.drivers.saving.inputs import Inputs, write_inputs
from twin.reports.folder import staged, write_rehearsal
from twin.reports.rehearsal import Rehearsal

__all__ = ["Inputs", "save_rehearsal", "saving", "write_inputs"]


@contextmanager
def saving(out: Path, inputs: Inputs) -> Iterator[Callable[[Rehearsal], None]]:
    """Yield the function that saves the rehearsal. `out` is written only if the block succeeds.

    Meanwhile a thread writes the inputs, since compressing a large snapshot releases the GIL.
    """
    with staged(out) as folder, ThreadPoolExecutor(1) as pool:
        arguments = pool.submit(write_inputs, folder, inputs)

        def save(rehearsal: Rehearsal) -> None:
            from twin.reports.html.page import write_page
            from twin.reports.html.run import render_run

            write_page(folder / "report.html", render_run(rehearsal))
            again = ["twin", "run", *arguments.result(), "--seed", str(rehearsal.worst.run.seed)]
            if rehearsal.fail_on != "error":
                again += ["--fail-on", rehearsal.fail_on]
            write_rehearsal(folder, rehearsal, {"command": " ".join(again)})

        yield save


def save_rehearsal(out: Path, rehearsal: Rehearsal, inputs: Inputs) -> None:
    with saving(out, inputs) as save:
        save(rehearsal)
