"""Runs the user's command that crashes, partitions and recovers a node's host."""

import shlex
import shutil
import subprocess
import tempfile
from typing import Final, NamedTuple

from twin.errors import InputError

TIMEOUT_S: Final = 600


class FaultError(Exception):
    """The command failed. What it printed is for the terminal only: it could hold a secret."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class FaultCommand(NamedTuple):
    words: tuple[str, ...]
    working_directory: str = "."

    @classmethod
    def parse(cls, text: str) -> "FaultCommand":
        try:
            words = tuple(shlex.split(text))
        except ValueError as error:
            raise InputError(f"--fault-command: {error}; mend its quotes") from None
        for placeholder in ("{action}", "{node}"):
            if not any(placeholder in word for word in words):
                raise InputError(
                    f"--fault-command: no {placeholder} in it; write 'CMD {{action}} {{node}}'"
                )
        if shutil.which(words[0]) is None:
            raise InputError(f'--fault-command: no program "{words[0]}"; give its path')
        return cls(words)

    def run(self, action: str, node: str) -> None:
        argv = [word.replace("{action}", action).replace("{node}", node) for word in self.words]
        # Output goes to a file, because any daemon that the command starts would keep a pipe open.
        with tempfile.TemporaryFile() as log:
            try:
                # The command gets its own session, so that Ctrl-C does not cut it off half-way.
                status = subprocess.run(
                    argv,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=self.working_directory,
                    timeout=TIMEOUT_S,
                    start_new_session=True,
                    check=False,
                ).returncode
            except subprocess.TimeoutExpired:
                raise FaultError(f"the fault command did not {action} {node} in time") from None
            except OSError as error:
                raise FaultError(f"cannot run the fault command: {error.strerror}") from None
            if status:
                log.seek(0)
                output = log.read().decode(errors="replace").strip()[-500:]
                raise FaultError(f"the fault command ({action} {node}) exited {status}", output)
