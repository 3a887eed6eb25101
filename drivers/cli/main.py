"""The entry point: finds the subcommand, and turns every error into one line and an exit code."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Final

from twin.drivers.cli.commands import COMPLETE_VARIABLE, ENTRIES, GROUPS
from twin.drivers.cli.output import emit, note
from twin.errors import ClusterUnreachableError, InputError, suggest

BAD_INPUT: Final = 2
INTERNAL_ERROR: Final = 4
INTERRUPTED: Final = 130
BROKEN_PIPE: Final = 141
EXIT_CODES: Final = (
    "0 PASS, 1 FAIL, 2 bad input, 3 UNKNOWN, 4 internal error or unreachable cluster"
)


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with _noting_ctrl_c() as pressed:
        try:
            code = _dispatch(list(sys.argv[1:] if argv is None else argv))
            emit("", end="")
            # A command returns 4 only if changes are still in a cluster, which matters more.
            if not pressed or code == INTERNAL_ERROR:
                return code
        except KeyboardInterrupt:
            pass
        except Exception as error:
            if not pressed:
                return _report(error)
        note("interrupted")
        return INTERRUPTED


@contextmanager
def _noting_ctrl_c() -> Iterator[list[int]]:
    """Remember Ctrl-C, since a library may swallow KeyboardInterrupt or raise its own error."""
    pressed: list[int] = []

    def interrupt(number: int, _: object) -> None:
        pressed.append(number)
        raise KeyboardInterrupt

    # A background job ignores Ctrl-C, and only the main thread may set a handler.
    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with ExitStack() as stack:
        if usual and threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, interrupt))
        yield pressed


def _report(error: Exception) -> int:
    if isinstance(error, BrokenPipeError):
        emit("", end="")
        return BROKEN_PIPE
    if os.environ.get("TWIN_DEBUG", "") not in ("", "0"):
        import traceback

        traceback.print_exc()
    code, message = _explain(error)
    note(f"error: {message}")
    return code


def _explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, InputError):
        return BAD_INPUT, str(error)
    if isinstance(error, ClusterUnreachableError):
        return INTERNAL_ERROR, str(error)
    if isinstance(error, MemoryError):
        return INTERNAL_ERROR, "out of memory"
    if isinstance(error, OSError) and error.strerror:
        wrong_path = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)
        if error.filename and isinstance(error, wrong_path):
            return BAD_INPUT, f"{error.filename}: {error.strerror}; check the path"
        return INTERNAL_ERROR, ": ".join(filter(None, (str(error.filename or ""), error.strerror)))
    summary = " ".join(f"{type(error).__name__}: {error}".split())[:300]
    return INTERNAL_ERROR, f"internal error ({summary}); TWIN_DEBUG=1 shows the traceback to report"


def _dispatch(args: list[str]) -> int:
    if COMPLETE_VARIABLE in os.environ:
        from twin.drivers.cli.completion import complete

        return complete()
    if args[:1] == ["help"]:
        args = [*args[1:2], "--help"]
    if not args or args[0] in ("--help", "-h"):
        emit(overview())
        return 0
    name, *rest = args
    if name in ("--version", "version"):
        from importlib.metadata import version

        emit(f"k8s-twin {version('k8s-twin')}")
        return 0
    if name.startswith("-"):
        raise InputError(f"{name} comes before the command; write {program()} COMMAND {name} ...")
    if name not in ENTRIES:
        raise InputError(f'no command "{name}"{suggest(name, ENTRIES)}')
    from twin.drivers.cli.invocation import invoke

    return invoke(ENTRIES[name], rest, program())


def program() -> str:
    """Return the command as the user typed it: kubectl runs this plugin as `kubectl-twin`."""
    return "kubectl twin" if sys.argv[0].removesuffix(".exe").endswith("kubectl-twin") else "twin"


def overview() -> str:
    lines = [
        f"Usage: {program()} COMMAND [OPTIONS]",
        "",
        "Rehearse a disruption on a twin of your Kubernetes cluster: what goes down,",
        "for how long, and why.",
    ]
    for title, entries in GROUPS.items():
        lines += ["", f"{title}:"]
        for entry in entries:
            example = entry.example.replace("twin", program(), 1)
            lines += [f"  {entry.name:<12}{entry.summary}", f"{'':<16}$ {example}"]
    footer = f"{program()} COMMAND --help lists a command's flags; --version prints the version."
    return "\n".join([*lines, "", footer, f"Exit codes: {EXIT_CODES}."])
