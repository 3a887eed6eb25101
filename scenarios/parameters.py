"""Fills `${name}` in a scenario. A value is put in after parsing, so it is never read as YAML."""

import re
from collections.abc import Mapping
from typing import Any, Final

from twin.errors import suggest
from twin.scenarios.fields import FieldError
from twin.scenarios.places import Place
from twin.scenarios.scalars import Plain
from twin.scenarios.values import shown

MAX_FILLED_CHARACTERS: Final = 16 * 2**20
_REFERENCE: Final = re.compile(r"\$\$\{|\$\{([^{}]*)(\}?)")
_DROPPED: Final = object()


class Filler:
    """Fills one document. A field whose whole value is an unset optional parameter is left out."""

    def __init__(self, values: Mapping[str, Any], optional: frozenset[str]) -> None:
        self._values = values
        self._optional = optional
        self._characters = 0
        self.used: set[str] = set()
        # The name of the parameter that was filled in at each place.
        self.filled: dict[Place, str] = {}

    def fill(self, value: Any, place: Place = ()) -> Any:
        if isinstance(value, dict):
            pairs = [
                (self._fill_text(key, (*place, key)), self.fill(item, (*place, key)))
                for key, item in value.items()
            ]
            if len(dict(pairs)) < len(pairs):
                raise FieldError("a parameter makes two keys equal; change it", *place)
            return {key: item for key, item in pairs if item is not _DROPPED}
        if isinstance(value, list):
            items = (self.fill(item, (*place, i)) for i, item in enumerate(value))
            return [item for item in items if item is not _DROPPED]
        if not isinstance(value, str) or "${" not in value:
            return value
        if not (match := _REFERENCE.fullmatch(value)) or match[1] is None:
            return self._fill_text(value, place)
        found = self._look_up(match, place)
        return _DROPPED if found == "" and match[1] in self._optional else found

    def _fill_text(self, text: str, place: Place) -> str:
        def replacement(match: re.Match[str]) -> str:
            if match[1] is None:
                return "${"
            found = self._look_up(match, place)
            if not isinstance(found, str):
                problem = f"{match[0]} is {shown(found)}, which cannot be part of a text"
                raise FieldError(f"{problem}; use it as a whole value", *place)
            return found

        return _REFERENCE.sub(replacement, text)

    def _look_up(self, match: re.Match[str], place: Place) -> Any:
        name = match[1]
        if not match[2]:
            raise FieldError("${ is not closed; add }, or write $${ for the text itself", *place)
        if name not in self._values:
            fix = suggest(name, self._values) if self._values else "; declare it under params"
            raise FieldError(f"no parameter {shown(name)}{fix}", *place)
        self._characters += len(str(self._values[name]))
        if self._characters > MAX_FILLED_CHARACTERS:
            limit = f"{MAX_FILLED_CHARACTERS >> 20} MiB"
            raise FieldError(f"parameters expand past the limit of {limit}; shorten them", *place)
        self.used.add(name)
        self.filled[place] = name
        return self._values[name]


def as_written(value: object, default: object) -> Any:
    """Return a `--set` value as if it came from the file. It counts as quoted if `default` is."""
    if isinstance(value, str) and value and not (default and type(default) is str):
        return Plain(value)
    return _as_document(value)


def _as_document(value: object) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_document(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_document(item) for item in value]
    if isinstance(value, bool):
        return Plain(str(value).lower())
    return value if value is None or isinstance(value, str) else Plain(value)


def escaped(value: Any) -> Any:
    """Escape each `${` as `$${`, so that filling the result gives `value` back."""
    if isinstance(value, dict):
        return {escaped(key): escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escaped(item) for item in value]
    return value.replace("${", "$${") if isinstance(value, str) else value
