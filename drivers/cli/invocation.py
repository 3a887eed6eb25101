"""Builds a subcommand with Typer from its function, and runs it."""

import dataclasses
import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

import typer

from twin.drivers.cli.commands import Entry
from twin.drivers.cli.destination import one_command
from twin.errors import InputError

# Some releases of Typer bundle their own Click, so find UsageError through a class that it exports.
_UsageError: Any = next(
    base for base in typer.BadParameter.__mro__ if base.__name__ == "UsageError"
)


def application(*entries: Entry) -> Any:
    """Return the Click command of one entry, or the group of several."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    for entry in entries:
        module, _, name = (entry.target or f"{entry.name}:{entry.name}").partition(":")
        function = getattr(import_module(f"twin.drivers.cli.{module}"), name)
        app.command(
            entry.name,
            help=inspect.getdoc(function) or entry.summary,
            short_help=entry.summary,
            epilog=f"\b\nExample:\n  {entry.example}",
            context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        )(_with_bundles_spread(function))
    return typer.main.get_command(app)


def invoke(entry: Entry, args: list[str], program: str) -> int:
    """Return what the command's function returns, or 0 for None."""
    command, path = application(entry), f"{program} {entry.name}"
    try:
        with one_command(), command.make_context(path, args) as context:
            return int(command.invoke(context) or 0)
    except typer.Exit as leaving:
        return leaving.exit_code
    except typer.Abort:
        raise KeyboardInterrupt from None
    except _UsageError as error:
        message = " ".join(error.format_message().split()).rstrip(".")
        # Some releases of Typer pass on pydantic's wording.
        message = message.replace("Value error, ", "").replace("Input should", "it should")
        raise InputError(f"{message}; see {path} --help") from None


def _with_bundles_spread(function: Callable[..., Any]) -> Callable[..., Any]:
    """A bundle is a dataclass parameter: Typer sees its fields, and the function gets it whole."""
    bundles: dict[str, Any] = {}
    flags: dict[str, inspect.Parameter] = {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            bundles[name] = parameter.annotation
            flags |= inspect.signature(bundles[name]).parameters
        else:
            flags[name] = parameter

    def spread(**given: Any) -> Any:
        for name, bundle in bundles.items():
            given[name] = bundle(*map(given.pop, inspect.signature(bundle).parameters))
        return function(**given)

    keywords = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags.values()]
    spread.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    spread.__annotations__ = {name: flag.annotation for name, flag in flags.items()}
    return spread
