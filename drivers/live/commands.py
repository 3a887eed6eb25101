"""Runs the user's commands, so that none outlives its timeout, the game day or this process."""

import re
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from msgspec import Struct

from twin.errors import InputError
from twin.reports.words import span

_POLL_S: Final = 0.05
_GRACE_S: Final = 1
# A watchdog waits beside the command for a line on its standard input. If that closes first, as it
# does when this process is killed, it ends the process group. The shell never reads the command.
_WATCHED: Final = f"""exec 3<&0 </dev/null
( (trap '' TERM; read _ <&3 || {{ kill -TERM 0; sleep {_GRACE_S}; kill -KILL 0; }}) & )
exec "$@" 3<&-"""


class StoppedError(Exception):
    """The game day is over, and no more changes are made."""


class CommandError(Exception):
    """A command failed, or did not have its effect. Its output is never saved: it may be secret."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class Command(Struct, frozen=True):
    words: tuple[str, ...]
    working_directory: str

    @classmethod
    def parse(cls, text: str, place: str, *needs: str, folder: Path | None = None) -> "Command":
        """Split the text as a shell would. It must hold each placeholder that it `needs`."""
        try:
            words = tuple(shlex.split(text)) or ("",)
        except ValueError as error:
            raise InputError(f"{place}: {error}; mend its quotes") from None
        for placeholder in needs:
            if placeholder not in text:
                raise InputError(f"{place}: no {placeholder} in it; write 'CMD {' '.join(needs)}'")
        folder = (folder or Path()).absolute()
        if shutil.which(folder / words[0] if "/" in words[0] else words[0]) is None:
            raise InputError(f'{place}: no program "{words[0]}"; give its path')
        return cls(words, str(folder))

    def __str__(self) -> str:
        return shlex.join(self.words)

    def run(
        self,
        values: Mapping[str, str],
        name: str,
        timeout_s: float,
        stopped: threading.Event | None = None,
    ) -> None:
        """Fill in the placeholders, and run it. `name` is what errors call the command."""
        # Output goes to a file, because any daemon that the command starts would keep a pipe open.
        with tempfile.TemporaryFile() as log:
            # In a session of its own, Ctrl-C does not reach it, and it cannot ask on the terminal.
            process = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHED, "sh", *(filled(word, values) for word in self.words)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.working_directory if Path(self.working_directory).is_dir() else None,
                start_new_session=True,
            )
            status = _wait(process, timeout_s, stopped or threading.Event())
            if status == 0:
                return
            if stopped and stopped.is_set():
                raise StoppedError
            log.seek(0)
            output = log.read().decode(errors="replace").strip()[-500:]
        if status is None:
            raise CommandError(f"{name} did not return within {span(timeout_s)}", output)
        raise CommandError(f"{name} exited {status}", output)


class Commands(NamedTuple):
    """What a game day or its restore may run."""

    # How long a command may run, a fault may take to land, and a node may take to come back.
    timeout_s: float
    fault: Command | None = None
    maintenance: Command | None = None
    # The steps' undo commands, by the key under which the journal names them.
    undo: Mapping[str, Command] = {}

    def act_on_host(self, action: str, node: str, stopped: threading.Event | None = None) -> None:
        if self.fault is None:
            raise CommandError("no fault command is known; give --fault-command")
        name = f"the fault command ({action} {node})"
        self.fault.run({"action": action, "node": node}, name, self.timeout_s, stopped)


def filled(text: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), text)


def _wait(
    process: "subprocess.Popen[bytes]", timeout_s: float, stopped: threading.Event
) -> int | None:
    """Return the exit status, if any. Unless that is 0, the command's processes are gone."""
    assert process.stdin is not None
    deadline = time.monotonic() + timeout_s
    with suppress(BrokenPipeError), process.stdin:
        while (status := process.poll()) is None and time.monotonic() < deadline:
            if stopped.wait(_POLL_S):
                break
        if status == 0:
            process.stdin.write(b"\n")
    if status != 0:
        time.sleep(_GRACE_S + 4 * _POLL_S)
        process.poll()
    return status
