"""`twin list` and `twin schema`: what there is to rehearse, and how to write more."""

import json
import textwrap
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from twin.drivers.cli.output import emit
from twin.errors import InputError, suggest

if TYPE_CHECKING:
    from twin.scenarios.loading import ScenarioFile


class Listing(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


class SchemaFormat(StrEnum):
    JSON = "json"


class FileKind(StrEnum):
    SCENARIO = "scenario"
    PROFILE = "profile"


def list_library(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="Print this scenario's file, to start from.")
    ] = None,
    output: Annotated[
        Listing, Option("-o", "--output", help="What standard output gets.")
    ] = Listing.TEXT,
) -> None:
    """List the library's scenarios with their parameters, or print one of them."""
    from twin.scenarios.loading import LIBRARY, library_names, read_scenario_file

    names = library_names()
    if name and name not in names:
        raise InputError(f'no library scenario "{name}"{suggest(name, names)}')
    paths = [LIBRARY / f"{each}.yaml" for each in ([name] if name else names)]
    if output is Listing.JSON:
        emit(json.dumps([_summary(read_scenario_file(path)) for path in paths], indent=2))
    elif output is Listing.MARKDOWN:
        from twin.reports.render.markdown import table

        files = map(read_scenario_file, paths)
        rows = [(f.name, f.description, *map(", ".join, _parameters(f).values())) for f in files]
        emit(table(("Scenario", "Asks", "Needs", "Optional", "Presets"), rows))
    elif name:
        emit(paths[0].read_text(encoding="utf-8"))
    else:
        emit("\n\n".join(_describe(read_scenario_file(path)) for path in paths))


def schema(
    kind: Annotated[FileKind, Argument(help="The kind of file.")] = FileKind.SCENARIO,
    output: Annotated[
        SchemaFormat, Option("-o", "--output", help="What standard output gets.")
    ] = SchemaFormat.JSON,
) -> None:
    """Print the JSON Schema of scenarios or profiles, for editors."""
    from twin.scenarios.schema import profile_schema, scenario_schema

    emit(json.dumps(scenario_schema() if kind is FileKind.SCENARIO else profile_schema(), indent=2))


def _summary(file: "ScenarioFile") -> dict[str, object]:
    return {
        "name": file.name,
        "description": file.description,
        "params": file.params,
        "oneOf": file.one_of,
        "presets": file.presets,
    }


def _parameters(file: "ScenarioFile") -> dict[str, list[str]]:
    needed = [" or ".join(file.one_of)] if file.one_of else []
    optional = []
    for name, default in file.params.items():
        if default is None:
            needed.append(name)
        elif name not in file.one_of:
            optional.append(f"{name}={default}" if default else name)
    return {"needs": needed, "optional": optional, "presets": list(file.presets)}


def _describe(file: "ScenarioFile") -> str:
    rows = [file.description]
    rows += [f"{title}: {', '.join(items)}" for title, items in _parameters(file).items() if items]
    indent = " " * 17
    body = "\n".join(
        textwrap.fill(
            row, 100, initial_indent=indent, subsequent_indent=indent + "  ", break_on_hyphens=False
        )
        for row in rows
    )
    return file.name + body[len(file.name) :]
