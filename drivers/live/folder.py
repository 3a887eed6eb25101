"""Writes a live run's folder as the run goes, so that a killed process leaves a readable one."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Final

import msgspec

from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.inputs.manifests.writing import dump_manifests
from twin.drivers.live.client import Json
from twin.drivers.live.recorder import APPLIED, Applied
from twin.drivers.saving import Inputs, save_rehearsal, write_inputs
from twin.errors import InputError
from twin.events import Event
from twin.reports.files import replace_file, replace_text
from twin.reports.folder import read_rehearsal, staged, tables, write_rehearsal, write_run
from twin.reports.folder.ledger import WORK_PREFIX
from twin.reports.folder.summary import encode, read_occasion, read_summary
from twin.reports.html.page import write_page
from twin.reports.html.run import render_run
from twin.reports.occasion import Occasion, Restored
from twin.reports.rehearsal import Rehearsal
from twin.run import Initial, Run, TrafficRow

if TYPE_CHECKING:
    from twin.reports.compare.comparison import Comparison

FORECAST: Final = "forecast"
COMPARISON: Final = "comparison.html"


class LiveFolder:
    def __init__(self, path: Path, inputs: Inputs, extra: Mapping[str, object]) -> None:
        """`extra` holds further keys for run.json."""
        self.path = path
        self._inputs = inputs
        self._extra = extra

    def begin(self, initial: Initial, forecast: Rehearsal | None = None) -> None:
        """Write a run without events. It is marked as interrupted until `finish` replaces it."""
        unfinished = Run("live", None, initial, [], 0, "interrupted")
        with staged(self.path) as folder:
            write_inputs(folder, self._inputs)
            # Without `endedSeconds`, a reader takes the time of the last row as the end.
            write_run(folder, unfinished, None, {**self._extra, "endedSeconds": None})
            if forecast:
                save_rehearsal(folder / FORECAST, forecast, self._inputs)
                replace_text(folder / COMPARISON, "<p>This game day did not finish.</p>\n")
        shutil.rmtree(self.path / "inputs" / APPLIED, ignore_errors=True)

    def started(self, at: datetime) -> None:
        """Keep the wall-clock time of time zero. A naive time is this machine's local time."""
        _amend(self.path, Occasion(started_at=at if at.tzinfo else at.astimezone()))

    def append(
        self, events: Sequence[Event], rows: Sequence[TrafficRow], applied: Sequence[Applied]
    ) -> None:
        for file, body in applied:
            self._write_manifest(self.path / "inputs" / file, body)
        if events:
            self._append("timeline.csv", tables.timeline_lines(events))
        if rows:
            self._append("traffic.csv", tables.traffic_lines(rows))

    def finish(self, real: Rehearsal) -> Rehearsal:
        """Replace the tables with complete, sorted ones, and add the verdict and the report.

        Return the rehearsal to show: it also has the cluster, the date and what was restored.
        """
        real = replace(real, occasion=_occasion(self.path))
        with tempfile.TemporaryDirectory(prefix=WORK_PREFIX, dir=self.path) as name:
            folder = Path(name)
            write_rehearsal(folder, real, self._extra)
            # run.json is moved last, because it says that the other files are complete.
            for file in sorted(folder.iterdir(), key=lambda file: file.name == "run.json"):
                file.replace(self.path / file.name)
        write_page(self.path / "report.html", render_run(real))
        return real

    def add_comparison(self, comparison: "Comparison") -> None:
        from twin.reports.html.comparison import render_comparison

        write_page(self.path / COMPARISON, render_comparison(comparison))

    def _append(self, name: str, lines: Iterable[str]) -> None:
        with (self.path / name).open("ab") as file:
            file.write("".join(lines).encode(errors="backslashreplace"))

    def _write_manifest(self, path: Path, body: Json) -> None:
        metadata = body["metadata"]
        identity = body["kind"], metadata["namespace"], metadata["name"]
        manifest = Manifest(*identity, "the cluster", body, complete=True)
        try:
            text = dump_manifests([manifest], self._inputs.snapshot.salt)
        except (InputError, ValueError):
            # A replay will miss the file and say so; the recording must go on.
            return
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")


def note_restoration(
    folder: Path, undone: Sequence[str], left: Sequence[str], failed: Sequence[str]
) -> None:
    """Add a restore's lines to the run that has begun in the folder, and to its report.

    What failed earlier has been tried again, so only the latest failures are kept.
    """
    # A folder that is missing, damaged or full must not turn a restore into an error.
    with suppress(InputError, OSError):
        before = _occasion(folder).restored or Restored()
        restored = Restored((*before.undone, *undone), (*before.left, *left), tuple(failed))
        _amend(folder, Occasion(restored=restored))
        if (folder / "report.html").exists():
            write_page(folder / "report.html", render_run(read_rehearsal(folder)))


def _occasion(folder: Path) -> Occasion:
    *_, document = read_summary(folder / "run.json")
    return read_occasion(folder / "run.json", document)


def _amend(folder: Path, news: Occasion) -> None:
    *_, document = read_summary(folder / "run.json")
    replace_file(folder / "run.json", [encode(document | msgspec.to_builtins(news))])
