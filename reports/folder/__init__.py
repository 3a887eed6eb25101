"""The run folder, format 1: docs/run-folder.md describes it."""

from twin.reports.folder.reading import read_rehearsal, read_run, read_runs
from twin.reports.folder.staging import reserved, staged
from twin.reports.folder.writing import write_rehearsal, write_run, write_runs

__all__ = [
    "read_rehearsal",
    "read_run",
    "read_runs",
    "reserved",
    "staged",
    "write_rehearsal",
    "write_run",
    "write_runs",
]
