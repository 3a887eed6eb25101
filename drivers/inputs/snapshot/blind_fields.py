"""Finds the blind spots that a raw object sets. Only their names are kept, never their values."""

import re
from functools import cache
from typing import Any, Final, Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import Raw

from twin.drivers.inputs.schema import schema
from twin.drivers.inputs.snapshot.fields import NULL_TEXT, Json
from twin.model.blind_spots import BLIND, TABLE

# True for each `Type.field` that is set. In a patch, None says that one no longer is.
Found: TypeAlias = dict[str, bool | None]

# Nothing in these tells a component what to do, except what is modelled.
_PASSED_OVER: Final = frozenset({"metadata", "status"})
# Anything else in a field's place is a directive, such as `$patch`, or a mistake.
_FIELD_NAME: Final = re.compile(r"[a-z][A-Za-z0-9]{0,62}")
_UNSET: Final[tuple[object, ...]] = (None, NULL_TEXT, "", [], False)


class _Plan(NamedTuple):
    # The fields that need no look; and those that hold other fields, with their type.
    plain: frozenset[str]
    holders: dict[str, str]


def with_blind_spots(raw: Json, kind: str, *, fragment: bool = False) -> Json:
    """Return the object with the names of its blind spots in its metadata."""
    metadata = raw.get("metadata") or {}
    if not isinstance(metadata, dict):
        return raw
    copied = is_copy(kind, metadata.get("ownerReferences"))
    found = {} if copied else blind_spots(raw, kind, fragment=fragment)
    if found or "blindSpots" in metadata:
        return raw | {"metadata": metadata | {"blindSpots": found or None}}
    return raw


def is_copy(kind: str, owners: object) -> bool:
    """A ReplicaSet only repeats its owner's template, and a dump has many, so none is searched."""
    return kind == "ReplicaSet" and bool(owners)


def blind_spots(raw: Json, type_name: str, *, fragment: bool = False) -> Found:
    found: Found = {}
    if type_name in schema().types:
        _search(raw, type_name, found)
    return {name: found[name] for name in sorted(found) if fragment or found[name]}


def blind_spots_in(text: Raw | bytes, type_name: str) -> Found:
    """Most objects have none, which the decoder alone can tell."""
    try:
        msgspec.json.decode(text, type=_without_blind_spots(type_name))
    except msgspec.ValidationError:
        return blind_spots(msgspec.json.decode(text, type=Json), type_name)
    return {}


@cache
def _without_blind_spots(type_name: str) -> Any:
    """Return a struct that refuses every field that may be a blind spot, at any depth."""
    plain, holders = _plan(type_name)
    types: dict[str, Any] = dict.fromkeys(plain, Raw)
    for name in schema().types[type_name].fields.keys() - plain:
        if name in holders:
            inner = _without_blind_spots(holders[name])
            types[name] = inner | list[inner] | None  # type: ignore[valid-type]
        elif usual := TABLE[f"{type_name}.{name}"].usual:
            types[name] = Literal[usual]
    fields = [(name, each, None) for name, each in types.items()]
    return msgspec.defstruct(type_name, fields, forbid_unknown_fields=True, gc=False)


def _search(raw: Json, type_name: str, found: Found) -> None:
    plain, holders = _plan(type_name)
    for key, value in raw.items():
        if key in plain:
            continue
        if inner := holders.get(key):
            for each in value if type(value) is list else (value,):
                if type(each) is dict:
                    _search(each, inner, found)
        elif _FIELD_NAME.fullmatch(str(key)):
            name = f"{type_name}.{key}"
            found[name] = found.get(name) or _is_set(name, value) or None


def _is_set(name: str, value: Any) -> bool:
    if name in TABLE and (usual := TABLE[name].usual):
        values = value.values() if isinstance(value, dict) else (value,)
        return any(each and each != usual for each in values)
    return value not in _UNSET


@cache
def _plan(type_name: str) -> _Plan:
    types = schema().types
    plain, holders = set(_PASSED_OVER), {}
    for name in types[type_name].fields.keys() - _PASSED_OVER:
        entry, field = TABLE.get(f"{type_name}.{name}"), types[type_name].field(name)
        if field and not entry and (inner := field.type.removeprefix("[]")) in types:
            holders[name] = inner
        elif not (entry and entry.standing is BLIND):
            plain.add(name)
    return _Plan(frozenset(plain), holders)
