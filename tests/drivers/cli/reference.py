"""Writes docs/commands.md from the commands themselves: `python -m tests.drivers.cli.reference`."""

import inspect
from enum import EnumType
from typing import get_args, get_type_hints

from tests.paths import ROOT
from twin.drivers.cli.commands import ENTRIES, GROUPS
from twin.drivers.cli.invocation import application

PAGE = ROOT / "docs" / "commands.md"
HEAD = """\
# Commands

<!-- Written from the commands' own help by `python -m tests.drivers.cli.reference`. -->

Results go to standard output; progress and notes go to standard error. With the package
installed, `kubectl twin` is the same as `twin`.

| Exit code | Means |
|---|---|
| 0 | PASS, or done |
| 1 | FAIL |
| 2 | Bad input |
| 3 | UNKNOWN |
| 4 | An internal error, or a cluster that cannot be reached |
| 130 | Interrupted |

| Variable | Means |
|---|---|
| `KUBECONFIG` | As in kubectl |
| `NO_COLOR` | No colour |
| `TWIN_DEBUG=1` | An error shows its traceback |
"""
# A flag that this many commands describe alike is listed once.
SHARED_BY = 3


def _row(command, parameter):
    kind = get_type_hints(command.callback)[parameter.name]
    choices = [each for each in (kind, *get_args(kind)) if isinstance(each, EnumType)]
    value = parameter.metavar or ("|".join(choices[0]) if choices else parameter.name.upper())
    if parameter.param_type_name == "argument":
        usage = value
    else:
        spellings = ", ".join(sorted(parameter.opts, key=len) + parameter.secondary_opts)
        usage = spellings if parameter.is_flag else f"{spellings} {value}"
    default = getattr(parameter.default, "value", parameter.default)
    text = parameter.help or ""
    if parameter.required:
        text += " Required."
    elif default:
        text += f" Default: `{default}`."
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in (f"`{usage}`", text)) + " |"


def _table(rows):
    return ["| Argument or flag | Means |", "|---|---|", *rows, ""] if rows else []


def render():
    commands = {name: application(entry) for name, entry in ENTRIES.items()}
    rows = [_row(c, p) for c in commands.values() for p in c.params if p.opts[0].startswith("-")]
    shared = [row for row in dict.fromkeys(rows) if rows.count(row) >= SHARED_BY]
    lines = [HEAD, "## Shared flags", "", *_table(shared)]
    for title, entries in GROUPS.items():
        lines += [f"## {title}", ""]
        for entry in entries:
            command = commands[entry.name]
            lines += [f"### twin {entry.name}", "", inspect.cleandoc(command.help), ""]
            lines += ["```shell", entry.example, "```", ""]
            own = {p.opts[0]: _row(command, p) for p in command.params}
            lines += _table([row for row in own.values() if row not in shared])
            if also := [f"`{flag}`" for flag, row in own.items() if row in shared]:
                lines += [f"[Shared flags](#shared-flags): {', '.join(also)}.", ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
