"""`twin completion`, and the answers that a shell gets when the user presses Tab."""

from enum import StrEnum
from typing import Annotated

import typer
from typer.completion import completion_init, get_completion_script  # type: ignore[attr-defined]

from twin.drivers.cli.commands import COMPLETE_VARIABLE, ENTRIES
from twin.drivers.cli.invocation import application
from twin.drivers.cli.output import emit


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"
    POWERSHELL = "powershell"


def completion(shell: Annotated[Shell, typer.Argument(help="The shell to complete in.")]) -> None:
    """Print the script that completes commands, flags and the library's scenarios.

    Load it when the shell starts: in ~/.bashrc, `source <(twin completion bash)`.
    """
    emit(get_completion_script(prog_name="twin", complete_var=COMPLETE_VARIABLE, shell=shell))


def complete() -> int:
    completion_init()
    try:
        application(*ENTRIES.values()).main([], "twin", COMPLETE_VARIABLE)
    except SystemExit as leaving:
        return int(leaving.code or 0)
    return 0
