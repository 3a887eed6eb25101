"""Finds the scenarios for `twin regress`, and gives each its parameters and its real runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from twin.drivers.studies.sweep import check_sweep
from twin.errors import InputError, suggest
from twin.reports.folder import read_run
from twin.run import Run
from twin.scenarios.documents import load_documents
from twin.scenarios.loading import TARGET_PARAMS, ScenarioFile, library_names, read_scenario_file

# In place of a scenario, this name stands for `twin audit`.
AUDIT: Final = "audit"


@dataclass(frozen=True)
class Member:
    # The file or library name, as it would be given to `twin run`.
    source: str
    file: ScenarioFile
    params: dict[str, str]
    each: str | None
    real_runs: list[Run] = field(default_factory=list)


def is_audit(name: str) -> bool:
    """A scenario file of that name comes first, as does a folder that holds scenarios."""
    path = Path(name)
    if name != AUDIT or path.is_file():
        return False
    return (path / "audit.json").exists() or not _scenario_files(path, set())


def load_suite(
    names: Sequence[str],
    params: Mapping[str, str],
    each: str | None,
    real_runs: Iterable[str],
    not_scenarios: Iterable[Path | None],
) -> list[Member]:
    """Each scenario takes the parameters that it declares."""
    skipped = {path.resolve() for path in not_scenarios if path}
    members: dict[str, Member] = {}
    declared: set[str] = set()
    for source in dict.fromkeys(s for name in names for s in _sources(name, skipped)):
        file = read_scenario_file(source)
        if file.name in members:
            raise InputError(
                f'{source} and {members[file.name].source} are both named "{file.name}", and the '
                "baseline goes by name; give one another `name`"
            )
        swept = file.each or (None if TARGET_PARAMS.isdisjoint(file.params) else each)
        takes = file.params.keys() - (TARGET_PARAMS if swept else ())
        declared |= takes
        own = {name: value for name, value in params.items() if name in takes}
        members[file.name] = Member(source, file, own, swept)
        # Check the scenario now, so that a mistake shows before a large cluster is read.
        if swept:
            check_sweep(file, own, swept)
        else:
            file.fill(own)
    for name in params.keys() - declared:
        raise InputError(f"--set {name}: no scenario takes this parameter{suggest(name, declared)}")
    for given in real_runs:
        _attach(given, members)
    return list(members.values())


def _sources(name: str, skipped: set[Path]) -> Iterator[str]:
    if not Path(name).is_dir():
        yield name
        return
    files = _scenario_files(Path(name), skipped)
    if not files and name not in library_names():
        raise InputError(f"{name}: holds no scenario; put .yaml files in it")
    yield from map(str, files) if files else [name]


def _scenario_files(folder: Path, skipped: set[Path]) -> list[Path]:
    return [
        path
        for path in sorted(folder.rglob("*.y*ml"))
        # A mounted ConfigMap holds each file once more, in a hidden folder.
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
        and path.resolve() not in skipped
        and not _is_something_else(path)
    ]


def _is_something_else(path: Path) -> bool:
    """Whether it holds manifests, which a scenario may apply, or waivers."""
    documents = load_documents(path.read_bytes(), str(path))
    return any(isinstance(d, dict) and ("apiVersion" in d or "waivers" in d) for d in documents)


def _attach(given: str, members: dict[str, Member]) -> None:
    name, equals, path = given.partition("=")
    if not equals or Path(given).exists():
        name, path = "", given
    stored = read_run(path)
    if stored.run.source == "twin":
        raise InputError(f"--real {given}: a twin made this run; name one from a real cluster")
    only = next(iter(members)) if len(members) == 1 else ""
    name = name or only or str(stored.summary.get("scenario", ""))
    if name not in members:
        fix = suggest(name, members)
        raise InputError(f"--real {given}: of which scenario? Write SCENARIO=RUN{fix}")
    if members[name].each:
        raise InputError(f"--real {given}: {name} is a sweep; name a scenario with one target")
    members[name].real_runs.append(stored.run)
