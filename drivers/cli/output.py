"""Writes results to standard output, and notes to standard error."""

import os
import shutil
import sys
from typing import TYPE_CHECKING, Final, TextIO

from twin.errors import InputError
from twin.words import plain

if TYPE_CHECKING:
    from twin.reports.render.brief import Brief

_WIDEST: Final = 110


def emit(text: str, end: str = "\n") -> None:
    """Print a result. A closed pipe, as with `| head`, does not change the exit code."""
    _write(sys.stdout, text.removesuffix(end) + end)


def show(brief: "Brief", output: str, everything: bool = False) -> None:
    """Print a brief. Text is wrapped for a terminal, and left whole for a pipe."""
    from twin.reports.render.formats import render

    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else None
    emit(render(brief, output, color=wants_color(), width=width, everything=everything))


def note(text: str) -> None:
    """Print a note. Names in it may come from a file, so control characters are shown as text."""
    _write(sys.stderr, "".join(plain(line) + "\n" for line in text.split("\n")))


def wants_color(stream: TextIO | None = None) -> bool:
    """Whether to colour `stream`, by default standard output."""
    refused = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return not refused and (stream or sys.stdout).isatty()


def _write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        # Python flushes the stream again at exit, so point it at the null device.
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            problem = f"cannot write there ({error.strerror}); make room, or redirect it elsewhere"
            raise InputError(f"standard output: {problem}") from None
