"""Parses YAML and JSON as kubectl does, with limits on size, depth and aliases."""

import codecs
import re
from collections.abc import Callable, Iterator
from typing import Any, Final

import msgspec
import yaml

from twin.errors import InputError
from twin.scenarios.places import Place, format_place
from twin.scenarios.scalars import as_plain, resolve

MAX_DEPTH: Final = 200
MAX_YAML_BYTES: Final = 1024 * 2**20
MAX_ALIASED_VALUES: Final = 250_000
MAX_ALIASED_CHARACTERS: Final = 64 * 2**20

_BOMS: Final = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_TAG: Final = "tag:yaml.org,2002:"
_TYPED_TAGS: Final = frozenset(_TAG + name for name in ("int", "float", "bool", "null"))
_NO_KEY: Final = object()
_MERGE: Final = object()


def to_utf8(data: bytes, source: str) -> bytes:
    """Return `data` as UTF-8 without a byte order mark."""
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), None)
    if encoding is None and len(data) > 3 and data[:4].count(0) == 2:
        encoding = {b"\0\0": "utf-16-le"}.get(data[1:4:2], "utf-16-be")
    if encoding is None:
        return data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode(encoding).encode()
    except UnicodeError:
        raise InputError(f"{source}: broken {encoding.upper()}; save the file as UTF-8") from None


def load_documents(data: bytes, source: str) -> list[Any]:
    """Return the documents that are not empty. If a key is given twice, the last value wins."""
    data = to_utf8(data, source)
    if data[:256].lstrip()[:1] in (b"{", b"[") and (found := _load_json(data, source)) is not None:
        return found
    return [document for document, _ in _load_yaml(data, source, resolve, located=False)]


def load_located(
    data: bytes, source: str, *, as_text: bool = False
) -> list[tuple[Any, dict[Place, int]]]:
    """Return each document with the line of each value. Two equal keys are an error.

    With `as_text`, unquoted scalars other than null stay `Plain`.
    """
    scalar = as_plain if as_text else resolve
    return list(_load_yaml(to_utf8(data, source), source, scalar, located=True))


def dump_documents(documents: list[Any]) -> str:
    """Return YAML that kubectl and `load_documents` read back to the same values."""
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None if isinstance(resolve(text), str) else "'"
        return self.represent_scalar(_TAG + "str", text, style=style)


_Dumper.add_representer(str, _Dumper.represent_text)


def _load_json(data: bytes, source: str) -> list[Any] | None:
    """Return one JSON value or a stream of them; None for anything else, such as flow YAML."""
    try:
        try:
            found = [msgspec.json.decode(data)]
        except msgspec.DecodeError:
            found = _load_json_stream(data.decode())
    except ValueError:
        return None
    except RecursionError:
        raise _too_deep(source) from None
    level = found
    for _ in range(MAX_DEPTH):
        values = (value.values() if type(value) is dict else value for value in level if value)
        level = [child for children in values for child in children if type(child) in (dict, list)]
        if not level:
            return found
    raise _too_deep(source)


def _load_json_stream(text: str) -> list[Any]:
    import json

    decoder, opening = json.JSONDecoder(), re.compile(r"\s*(?:(?=[{\[])|\Z)")
    found: list[Any] = []
    end = 0
    while match := opening.match(text, end):
        if match.end() == len(text):
            return found
        value, end = decoder.raw_decode(text, match.end())
        found.append(value)
    raise ValueError("not a stream of JSON values")


def _too_deep(where: str) -> InputError:
    return InputError(f"{where}: nested deeper than the limit of {MAX_DEPTH} levels")


def _load_yaml(
    data: bytes, source: str, scalar: Callable[[str], Any], *, located: bool
) -> Iterator[tuple[Any, dict[Place, int]]]:
    if len(data) > MAX_YAML_BYTES:
        limit = f"{MAX_YAML_BYTES >> 20} MiB"
        raise InputError(f"{source}: YAML is read up to {limit}; split it, or save it as JSON")
    try:
        yield from _Builder(source, scalar, located).documents(yaml.CSafeLoader(data).get_event)
    except yaml.MarkedYAMLError as error:
        raise InputError(_explain(error, data, source)) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        problem = f"{source}:{line}: not text ({error.reason})"
        raise InputError(f"{problem}; save the file as UTF-8 YAML or JSON") from None
    except UnicodeError:
        raise InputError(f"{source}: a tag or escape is not valid UTF-8; remove it") from None


def _explain(error: yaml.MarkedYAMLError, data: bytes, source: str) -> str:
    number = error.problem_mark.line if error.problem_mark else 0
    opened = error.context_mark.line if error.context_mark else number
    if "nesting depth" in str(error.problem):  # Newer parsers have a limit of their own.
        return str(_too_deep(f"{source}:{number + 1}"))
    near = data.split(b"\n", number + 1)[max(number - 1, 0) : number + 1]
    line = near[-1] if near else b""
    if b"\t" in line[: len(line) - len(line.lstrip())]:
        fix = "indent with spaces, not tabs"
    elif line.startswith(b"```"):
        fix = "remove the Markdown fences"
    elif "\N{NO-BREAK SPACE}".encode() in b"".join(near):
        fix = "replace the no-break spaces, on this line or above it, with plain ones"
    elif b"${" in line:
        fix = 'put quotes around "${...}"'
    elif opened != number:
        fix = f"check the indentation, quotes and brackets from line {opened + 1} on"
    else:
        fix = "check this line's indentation, and quote text that has special characters"
    return f"{source}:{number + 1}: not valid YAML or JSON ({error.problem}); {fix}"


class _Builder:
    """Builds values from the C parser's events in a loop, so that no nesting can crash it."""

    def __init__(self, source: str, scalar: Callable[[str], Any], located: bool) -> None:
        self._source = source
        self._scalar = scalar
        self._located = located
        self._anchors: dict[str, Any] = {}
        self._aliased_values = self._aliased_characters = 0

    def documents(self, next_event: Callable[[], Any]) -> Iterator[tuple[Any, dict[Place, int]]]:
        scalar, located, anchors = self._scalar, self._located, self._anchors
        scalar_event, mapping_start = yaml.ScalarEvent, yaml.MappingStartEvent
        # For each open list or mapping: its parent, the parent's key and merges, and its anchor.
        stack: list[tuple[Any, Any, list[Any] | None, str | None]] = []
        root: list[Any] = []
        parent: Any = root
        key: Any = _NO_KEY
        merges: list[Any] | None = None
        lines: dict[Place, int] = {}
        known: dict[str, Any] = {}

        while (event := next_event()) is not None:
            kind = type(event)
            if located and type(parent) is list and isinstance(event, yaml.NodeEvent):
                lines[_place(stack, len(parent))] = _line(event)
            if kind is scalar_event:
                value = event.value
                if event.implicit[0] or event.tag in _TYPED_TAGS:
                    if value == "<<" and key is _NO_KEY and type(parent) is dict:
                        key = _MERGE
                        continue
                    # Dumps repeat most scalars, so caching them saves time and memory.
                    if value not in known:
                        known[value] = scalar(value)
                    value = known[value]
                elif located and event.tag is not None and not event.tag.startswith(_TAG):
                    problem = f"YAML reads {event.tag} as a tag; quote text that begins with !"
                    raise InputError(f"{self._where(event)}: {problem}")
                if event.anchor is not None:
                    anchors[event.anchor] = value
            elif kind is mapping_start or kind is yaml.SequenceStartEvent:
                if len(stack) >= MAX_DEPTH:
                    raise _too_deep(self._where(event))
                stack.append((parent, key, merges, event.anchor))
                parent, key, merges = ({} if kind is mapping_start else []), _NO_KEY, None
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                value = self._merged(parent, merges, event) if merges else parent
                parent, key, merges, anchor = stack.pop()
                if anchor is not None:
                    anchors[anchor] = value
            elif kind is yaml.AliasEvent:
                if event.anchor not in anchors:
                    problem = f"*{event.anchor} has no finished &{event.anchor} above it"
                    raise InputError(f"{self._where(event)}: {problem}; define it, or quote it")
                value = self._copy(anchors[event.anchor], len(stack), event)
            else:
                if root and (document := root.pop()) is not None:
                    yield document, lines
                lines = {}
                continue

            if type(parent) is list:
                parent.append(value)
            elif key is _NO_KEY:
                key = value if type(value) is str else self._key(value, event)
                if located:
                    self._note_key(key in parent, _place(stack, key), lines, event)
            else:
                if key is _MERGE:
                    merges = [*(merges or ()), *(value if type(value) is list else [value])]
                else:
                    parent[key] = value
                key = _NO_KEY

    def _where(self, event: Any) -> str:
        return f"{self._source}:{_line(event)}"

    def _key(self, value: Any, event: Any) -> str:
        if isinstance(value, dict | list):
            fix = "render templates first, and quote text that begins with { or ["
            raise InputError(f"{self._where(event)}: a key is a list or a mapping; {fix}")
        return str(value) if isinstance(value, str) else msgspec.json.encode(value).decode()

    def _note_key(self, again: bool, place: Place, lines: dict[Place, int], event: Any) -> None:
        if again:
            problem = f"{format_place(place)}: also set on line {lines[place]}"
            raise InputError(f"{self._where(event)}: {problem}; keep one of them")
        lines[place] = _line(event)

    def _merged(self, own: dict[str, Any], merges: list[Any], event: Any) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for other in reversed(merges):
            if type(other) is not dict:
                raise InputError(f"{self._where(event)}: << takes mappings; write <<: *anchor")
            merged |= other
        return merged | own

    def _copy(self, value: Any, depth: int, event: Any) -> Any:
        """Expand an alias into a copy, so that callers never get shared or cyclic values."""
        self._aliased_values += 1
        self._aliased_characters += len(value) if isinstance(value, str) else 0
        if (
            self._aliased_values > MAX_ALIASED_VALUES
            or self._aliased_characters > MAX_ALIASED_CHARACTERS
        ):
            limit = f"{MAX_ALIASED_VALUES:,} values or {MAX_ALIASED_CHARACTERS >> 20} MiB"
            raise InputError(f"{self._where(event)}: aliases expand past the limit of {limit}")
        if not isinstance(value, dict | list):
            return value
        if depth >= MAX_DEPTH:
            raise _too_deep(self._where(event))
        if isinstance(value, list):
            return [self._copy(item, depth + 1, event) for item in value]
        self._aliased_characters += sum(map(len, value))
        return {key: self._copy(item, depth + 1, event) for key, item in value.items()}


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _place(stack: list[tuple[Any, Any, Any, Any]], last: str | int) -> Place:
    steps = [len(parent) if type(parent) is list else key for parent, key, _, _ in stack]
    # The first step is the index in the list of documents, which is not part of a place.
    return tuple(step if isinstance(step, str | int) else "<<" for step in [*steps, last][1:])
