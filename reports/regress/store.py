"""The baseline folder: the accepted findings, and a line of history for each night."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Final, TypeVar

import msgspec
from msgspec import Struct, field

from twin.errors import InputError
from twin.reports.files import replace_file
from twin.reports.folder.summary import encode
from twin.reports.regress.facts import Facts
from twin.reports.verdict.judgement import Finding, Verdict

FORMAT: Final = 1
BASELINE: Final = "baseline.json"
HISTORY: Final = "history.json"


class _Versioned(Struct, frozen=True, rename="camel"):
    format: int


class Accepted(Struct, frozen=True, rename="camel"):
    """What one scenario found, on the night that it was accepted."""

    accepted_at: datetime
    verdict: Verdict
    findings: tuple[Finding, ...]
    # A key of `Baseline.clusters`.
    cluster: str
    # A digest of each input besides the cluster: `scenario`, `profile`, ...
    inputs: dict[str, str]
    # By a finding's id: its downtime on the worst seed minus that on the best.
    spread_seconds: dict[str, float]
    # What the twin could see that night; see `sight_of`.
    sight: tuple[str, ...] = ()


class Baseline(_Versioned, frozen=True):
    scenarios: dict[str, Accepted]
    clusters: dict[str, Facts]


class Figures(Struct, frozen=True, rename="camel"):
    """One scenario on one night."""

    verdict: Verdict
    errors: int
    warnings: int
    regressions: int
    downtime_seconds: float
    # The twin's worst timing error against real runs; None without any.
    real_error_seconds: float | None = None


class Night(Struct, frozen=True):
    at: datetime
    scenarios: dict[str, Figures]


class History(_Versioned, frozen=True):
    nights: list[Night] = field(default_factory=list)


T = TypeVar("T", Baseline, History)


def read_baseline(folder: Path) -> Baseline:
    """If the folder has no baseline.json, the baseline is empty."""
    return _read(folder / BASELINE, Baseline) or Baseline(FORMAT, {}, {})


def read_history(folder: Path) -> History:
    return _read(folder / HISTORY, History) or History(FORMAT)


def write(folder: Path, document: Baseline | History) -> None:
    path = folder / (BASELINE if isinstance(document, Baseline) else HISTORY)
    with _as_input_error(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, [encode(document)])


def _read(path: Path, kind: type[T]) -> T | None:
    with _as_input_error(path):
        if not os.path.lexists(path) and not path.parent.is_file():
            return None
        data = path.read_bytes()
    try:
        if (version := msgspec.json.decode(data, type=_Versioned).format) > FORMAT:
            raise InputError(
                f"{path}: is in format {version}, and this release reads up to format {FORMAT}; "
                "upgrade k8s-twin"
            )
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: not a {kind.__name__.lower()} ({error}); restore it, or remove it"
        ) from None


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; --baseline names a writable folder") from None
