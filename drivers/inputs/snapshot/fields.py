"""Helpers for raw objects, and `fit`, which names the field that does not match the model."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cache
from typing import Any, Final, TypeAlias

import msgspec
from msgspec import inspect

from twin.errors import InputError, suggest
from twin.scenarios.places import Place, format_place

Json: TypeAlias = dict[str, Any]
# Rancher's support bundles have this text in place of null, and of the empty string.
NULL_TEXT: Final = "null"

_SCALARS: Final[dict[type[inspect.Type], type]] = {
    inspect.StrType: str,
    inspect.IntType: int,
    inspect.FloatType: float,
    inspect.BoolType: bool,
}
_NAMES: Final[dict[type, str]] = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a mapping",
}
_type_info: Final = cache(inspect.type_info)


class FieldError(InputError):
    """An error in one field of an object. The caller adds the name of the file."""

    def __init__(self, path: Place, problem: str) -> None:
        super().__init__(path, problem)
        self.path = path
        self.problem = problem

    def __str__(self) -> str:
        return f"{format_place(self.path)}: {self.problem}" if self.path else self.problem


FieldErrors: TypeAlias = Iterator[FieldError]


def dig(value: Any, *path: str) -> Any:
    """Return what lies at `path`, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def with_value(raw: Json, path: tuple[str, ...], value: Any) -> Json:
    """Return a copy of `raw` that has `value` at `path`."""
    key, *rest = path
    return raw | {key: with_value(raw.get(key) or {}, tuple(rest), value) if rest else value}


def to_raw(value: object) -> Any:
    """Return an object of the model, or a part of one, as the API would send it."""
    return msgspec.json.decode(msgspec.json.encode(value))


def pruned(value: Any, drop: Callable[[str, Any], bool]) -> Any:
    """Return a copy without the entries for which `drop(key, item)` holds, at any depth."""
    if isinstance(value, dict):
        return {key: pruned(item, drop) for key, item in value.items() if not drop(key, item)}
    if isinstance(value, list):
        return [pruned(item, drop) for item in value if not drop("", item)]
    return value


def mappings(value: Any) -> list[Json]:
    """Return the mappings in a list. Anything that is not a list gives none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def wrong_type(path: Place, value: Any, *wanted: type) -> FieldError:
    """Describe a value of the wrong type. Text is never quoted, because it may be a secret."""
    found = _NAMES.get(type(value), "something else")
    if isinstance(value, bool | int | float):
        found = str(value).lower()
    if str in wanted and isinstance(value, bool | int | float):
        fix = "; put it in quotes"
    elif isinstance(value, str) and {int, bool} & set(wanted):
        fix = "; write it without quotes or a unit"
    elif list in wanted:
        fix = '; begin each entry with "- "'
    elif dict in wanted and isinstance(value, list):
        fix = '; remove the "- " in front of its fields'
    else:
        fix = ""
    expected = " or ".join(_NAMES[type_] for type_ in wanted)
    return FieldError(path, f"must be {expected}, not {found}{fix}")


def fit(raw: Json, cls: type, *, fragment: bool = False) -> Json:
    """Return `raw` without nulls and without the fields that `cls` lacks, or raise FieldError.

    A `fragment` is a patch or a partial manifest. It may lack required fields, and keeps its nulls
    and `$patch` directives.
    """
    fitted: Json = _fit(raw, _type_info(cls), (), fragment)
    return fitted


def _fit_struct(raw: Json, info: inspect.StructType, path: Place, fragment: bool) -> Json:
    fitted = {"$patch": raw["$patch"]} if fragment and "$patch" in raw else {}
    for field in info.fields:
        name = field.encode_name
        value = raw.get(name)
        if value == "" and isinstance(field.default, str):
            value = None  # Go reads the empty string as unset.
        elif value == NULL_TEXT and not (fragment or _takes_any_text(field.type)):
            value = None
        if value is not None:
            # The fields of an excerpt are named as the user wrote them, beside it.
            place = path if name == "excerpt" else (*path, name)
            fitted[name] = _fit(value, field.type, place, fragment)
        elif fragment and name in raw:
            fitted[name] = None
        elif field.required and not fragment:
            raise FieldError((*path, name), "is required; add it")
    return fitted


def _options(info: inspect.Type) -> tuple[inspect.Type, ...]:
    return info.types if isinstance(info, inspect.UnionType) else (info,)


def _takes_any_text(info: inspect.Type) -> bool:
    return any(isinstance(option, inspect.StrType) for option in _options(info))


def _fit(value: Any, info: inspect.Type, path: Place, fragment: bool) -> Any:
    options = _options(info)
    match options[0]:
        case inspect.StructType() as struct:
            return _fit_struct(_expect(value, dict, path), struct, path, fragment)
        case inspect.VarTupleType(item_type=item):
            return [
                _fit(entry, item, (*path, index), fragment)
                for index, entry in enumerate(_expect(value, list, path))
                if entry is not None
            ]
        case inspect.DictType(value_type=item):
            return _fit_map(_expect(value, dict, path), item, path, fragment)
        case inspect.LiteralType(values=values):
            if value not in values:
                fix = suggest(str(value), map(str, values))
                raise FieldError(path, f'"{value}" is not supported{fix}')
            return value
        case inspect.DateTimeType():
            return _fit_time(value, path)
    wanted = [_SCALARS[type(option)] for option in options if type(option) in _SCALARS]
    if int in wanted and isinstance(value, float) and value.is_integer():
        return int(value)
    if type(value) not in wanted:
        raise wrong_type(path, value, *wanted)
    return value


def _fit_map(raw: Json, item: inspect.Type, path: Place, fragment: bool) -> Json:
    fitted: Json = {}
    for key, value in raw.items():
        if value is not None:
            fitted[str(key)] = _fit(value, item, (*path, str(key)), fragment)
        elif fragment or isinstance(item, inspect.StrType):
            fitted[str(key)] = None if fragment else ""
    return fitted


def _fit_time(value: Any, path: Place) -> str:
    try:
        time = msgspec.convert(value, datetime)
    except msgspec.ValidationError:
        raise FieldError(path, "is not a time; write it like 2024-10-24T14:43:36Z") from None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).isoformat()


def _expect(value: Any, wanted: type, path: Place) -> Any:
    if not isinstance(value, wanted):
        raise wrong_type(path, value, wanted)
    return value
