"""Reads and writes scenario and profile files, and finds the library's."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, TypeVar

from twin.errors import InputError, suggest
from twin.scenarios.documents import dump_documents, load_located
from twin.scenarios.fields import FROM_FILE, FieldError, errors_under
from twin.scenarios.format import Scenario
from twin.scenarios.parameters import Filler, as_written, escaped
from twin.scenarios.places import Place
from twin.scenarios.profile import FORMAT, Facts, Origin, Profile, parse_format
from twin.scenarios.values import parse_json, shown

LIBRARY: Final = Path(__file__).with_name("library")
# The parameters that a sweep sets.
TARGET_PARAMS: Final = frozenset({"node", "selector", "zone"})
MAX_FILE_BYTES: Final = 8 * 2**20
MAX_DEPTH: Final = 50
PRESET: Final = "preset"
_LEADING_KEYS: Final = ("format", "name", "description", "params", "each", "namespace", "duration")
_MAY_BE_EMPTY: Final = frozenset(
    {"params", "behaviors", "settings", "owners", "nodeGroups", "gateRules", "assumeNone"}
    | {"description", "ignore", "traffic", "steps", "expect", "abort", "addons", "tiers"}
)

F = TypeVar("F", bound=Facts)


@dataclass(frozen=True)
class ScenarioFile:
    """A scenario before its parameters are filled in. A sweep fills it once for each target."""

    origin: Origin
    name: str
    description: str
    each: str | None
    # Each parameter's default: None if it is required, and empty if it is optional.
    params: dict[str, Any]
    presets: dict[str, dict[str, Any]]
    # Parameters of which exactly one must be set.
    one_of: tuple[str, ...]
    body: dict[str, Any]

    def sweeps(self, params: Mapping[str, object]) -> bool:
        """Whether it has `each`, and `params` do not single out one of its targets."""
        return bool(self.each) and not params.keys() & TARGET_PARAMS

    def fill(
        self, params: Mapping[str, object] | None = None, namespace: str = "default"
    ) -> Scenario:
        given = {
            name: as_written(value, self.params.get(name)) for name, value in (params or {}).items()
        }
        values = self._values(given)
        optional = frozenset(name for name, default in self.params.items() if default == "")
        filler = Filler(values, optional)
        with self.origin.locating_errors():
            body = filler.fill(self.body)
        if unused := [name for name in given if name not in {*filler.used, PRESET}]:
            fix = f'write "${{{unused[0]}}}" where it belongs, or drop --set {unused[0]}'
            raise InputError(f"{self.origin.locate(('params', unused[0]))}: is never used; {fix}")
        flags = {place: f"--set {name}" for place, name in filler.filled.items() if name in given}
        filled = {
            name: str(value) if isinstance(value, str) else parse_json(value)
            for name, value in values.items()
            if value != ""
        }
        document = {"name": self.name, "namespace": namespace, **body, "params": filled}
        scenario = _validate(Scenario, document, self.origin._replace(flags=flags))
        if not body.keys() & {"steps", "behaviors", "duration", "expect", "traffic"}:
            raise InputError(f"{self.origin.source}: nothing happens in this scenario; add steps")
        return scenario

    def _values(self, given: dict[str, Any]) -> dict[str, Any]:
        source = self.origin.source
        for name in given:
            if name not in self.params:
                problem = f"--set {name}: {source} has no parameter {shown(name)}"
                fix = suggest(name, self.params) if self.params else "; declare it under params"
                raise InputError(problem + fix)
        values = self.params | given
        if self.presets and (preset := values[PRESET]):
            if not isinstance(preset, str) or preset not in self.presets:
                problem = f"{source} has no preset {shown(preset)}"
                raise InputError(problem + suggest(str(preset), self.presets))
            values = self.params | self.presets[preset] | given
        for name, value in values.items():
            if value is None or (value == "" and self.params[name] is None):
                hint = "|".join(self.presets) if name == PRESET and self.presets else "VALUE"
                where = self.origin.locate(("params", name))
                sweep = ", or run it with twin sweep" if self.each else ""
                raise InputError(f"{where}: has no value; add --set {name}={hint}{sweep}")
        chosen = [name for name in self.one_of if values[name] != ""]
        if self.one_of and not chosen:
            flags = " or ".join(f"--set {name}=..." for name in self.one_of)
            raise InputError(f"{source}: {self.name} needs a target; add {flags}")
        if len(chosen) > 1:
            raise InputError(f"{source}: both {chosen[0]} and {chosen[1]} are set; keep one")
        return values


def library_names() -> list[str]:
    return sorted(path.stem for path in LIBRARY.glob("*.yaml"))


def is_library(source: str) -> bool:
    return source in library_names() and not Path(source).is_file()


def read_scenario_file(name_or_path: str | Path) -> ScenarioFile:
    """Read a file if there is one of that name, else the library's scenario."""
    path, source = Path(name_or_path), str(name_or_path)
    if is_library(source):
        path, source = LIBRARY / f"{source}.yaml", f"{source}.yaml"
    # Unlike `Path.exists`, `os.path.exists` does not raise for a name that is too long.
    elif source in ("", path.name) and not path.suffix and not os.path.exists(source):  # noqa: PTH110
        problem = f"no file or library scenario {shown(source)}"
        raise InputError(problem + suggest(source, library_names()))
    return parse_scenario_file(_read(path), source, path.parent)


def parse_scenario_file(data: bytes, source: str, folder: Path = Path()) -> ScenarioFile:
    body, origin = _parse(data, source, folder, "scenario")
    with origin.locating_errors():
        params = _mapping(body.pop("params", {}), "params")
        presets = _presets(body.pop("presets", {}), params)
        one_of = _one_of(body.pop("oneOf", []), params)
    name, description, each = (body.get(key) for key in ("name", "description", "each"))
    return ScenarioFile(
        origin=origin,
        name=str(name or Path(source).stem),
        description=str(description or ""),
        each=None if each is None else str(each),
        params=params,
        presets=presets,
        one_of=one_of,
        body=body,
    )


def load_scenario(
    name_or_path: str | Path, params: Mapping[str, object] | None = None, namespace: str = "default"
) -> Scenario:
    return read_scenario_file(name_or_path).fill(params, namespace)


def load_profile(path: str | Path | None) -> Profile:
    if path is None:
        return Profile.model_construct()
    return parse_profile(_read(Path(path)), str(path), Path(path).parent)


def parse_profile(data: bytes, source: str, folder: Path = Path()) -> Profile:
    return _validate(Profile, *_parse(data, source, folder, "profile"))


def dump_scenario(scenario: Scenario) -> str:
    """Return YAML that loads to the same scenario with no `--set` and no `-n`."""
    document = {"format": FORMAT, "name": scenario.name, **escaped(scenario.written())}
    document.setdefault("steps", [])
    if scenario.params:
        document["params"] = scenario.params
    leading = {key: document[key] for key in _LEADING_KEYS if key in document}
    return dump_documents([leading | document])


def dump_profile(profile: Profile) -> str:
    return dump_documents([{"format": FORMAT, **profile.written()}])


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        near = [str(other) for other in path.parent.glob("*.y*ml")]
        fix = suggest(str(path), near) if near else "; check the path"
        raise InputError(f"{path}: no such file{fix}") from None
    except IsADirectoryError:
        raise InputError(f"{path}: is a folder; name a YAML file in it") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path and its permissions") from None


def _parse(data: bytes, source: str, folder: Path, what: str) -> tuple[dict[str, Any], Origin]:
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{source}: a {what} is read up to {MAX_FILE_BYTES >> 20} MiB; split it")
    documents = load_located(data, source, as_text=True)
    if not documents:
        raise InputError(f"{source}: is empty; `twin schema {what}` lists a {what}'s fields")
    if len(documents) > 1:
        line = documents[1][1][()]
        raise InputError(f"{source}:{line}: a second document; keep one {what} in a file")
    body, lines = documents[0]
    origin = Origin(source, folder.absolute(), lines, {})
    if _depth(body) > MAX_DEPTH:
        raise InputError(f"{source}: nested deeper than a {what}'s limit of {MAX_DEPTH} levels")
    if not isinstance(body, dict):
        problem = f"a {what} is a mapping, and this is {shown(body)}"
        raise InputError(f"{origin.locate(())}: {problem}; `twin schema {what}` lists its fields")
    if "apiVersion" in body and "kind" in body:
        problem = f"a Kubernetes manifest, not a {what}"
        raise InputError(f"{origin.locate(())}: {problem}; pass it to --snapshot or -f")
    # YAML reads a list whose entries are all commented out as null.
    body = {
        key: value for key, value in body.items() if value is not None or key not in _MAY_BE_EMPTY
    }
    # The format is checked first, because a newer one would explain any unknown field.
    with origin.locating_errors(), errors_under("format"):
        parse_format(body.get("format", FORMAT))
    return body, origin


def _depth(value: object) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _validate(model: type[F], document: dict[str, Any], origin: Origin) -> F:
    with origin.locating_errors():
        return model.model_validate(document, context=FROM_FILE).with_origin(origin)


def _mapping(value: object, *place: str | int) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise FieldError(f"expected a mapping, found {shown(value)}; write NAME: VALUE", *place)
    return value


def _presets(written: object, params: dict[str, Any]) -> dict[str, dict[str, Any]]:
    presets = _mapping(written, "presets")
    for name, bundle in presets.items():
        for param in _mapping(bundle, "presets", name):
            _check_declared(param, params, ("presets", name, param))
    if presets:
        params.setdefault(PRESET, "")
    return presets


def _one_of(written: object, params: dict[str, Any]) -> tuple[str, ...]:
    if not isinstance(written, list):
        problem = f"expected a list, found {shown(written)}; write [node, selector]"
        raise FieldError(problem, "oneOf")
    for i, name in enumerate(written):
        _check_declared(name, params, ("oneOf", i))
    return tuple(map(str, written))


def _check_declared(name: object, params: dict[str, Any], place: Place) -> None:
    if not isinstance(name, str) or name not in params:
        raise FieldError(f"no parameter {shown(name)}{suggest(str(name), params)}", *place)
