"""Merges raw objects by the schema's list keys, as a strategic patch or as server-side apply."""

from typing import Any, Final

from twin.drivers.inputs.schema import Field, schema
from twin.drivers.inputs.snapshot.fields import Json
from twin.drivers.inputs.snapshot.fingerprints import merge_lost

_UNTYPED: Final = Field("any")
_KEY_DEFAULTS: Final = {"protocol": "TCP"}
_DELETE_FROM: Final = "$deleteFromPrimitiveList/"


def merge(base: Json, change: Json, kind: str, *, apply: bool) -> Json:
    """Return `base` with `change` merged in. Null removes a field."""
    return _merge_map(base, change, Field(kind), apply)


def _merge(base: Any, change: Any, field: Field, apply: bool) -> Any:
    if isinstance(change, dict):
        return _merge_map(base if isinstance(base, dict) else {}, change, field, apply)
    if isinstance(change, list):
        return _merge_list(base if isinstance(base, list) else [], change, field, apply)
    return change


def _merge_map(base: Json, change: Json, field: Field, apply: bool) -> Json:
    type_, directive = schema().types.get(field.type), change.get("$patch")
    if directive == "delete":
        return {}
    atomic = field.atomic or (type_ and type_.atomic) if apply else field.strategy == "replace"
    merged = {} if atomic or directive == "replace" else dict(base)
    if isinstance(retained := change.get("$retainKeys"), list):
        merged = {key: value for key, value in merged.items() if key in retained}
    for key, value in change.items():
        if key.startswith(_DELETE_FROM) and isinstance(value, list):
            name = key.removeprefix(_DELETE_FROM)
            merged[name] = [entry for entry in merged.get(name, ()) if entry not in value]
        elif key.startswith("$"):
            continue
        elif value is None:
            merged.pop(key, None)
        elif key == "lost" and type_ and isinstance(value, dict):
            merged[key] = merge_lost(merged.get(key, {}), value)
        elif key == "excerpt" and type_:
            merged[key] = _merge(merged.get(key), value, Field(field.type), apply)
        else:
            inner = type_.field(key) if type_ else None
            merged[key] = _merge(merged.get(key), value, inner or _UNTYPED, apply)
    return merged


def _merge_list(base: list[Any], change: list[Any], field: Field, apply: bool) -> list[Any]:
    entries = [entry for entry in change if entry not in (None, {"$patch": "replace"})]
    if {"$patch": "replace"} in change or "merge" not in field.strategy:
        base = []
    if not field.merge_key:
        added = [_merge(None, entry, field.inner, apply) for entry in entries]
        return [entry for entry in base if entry not in added] + added
    keys = field.list_keys if apply and field.list_keys else (field.merge_key,)

    def identity(entry: Json) -> tuple[Any, ...]:
        return tuple(entry.get(key, _KEY_DEFAULTS.get(key)) for key in keys)

    deleted = [identity(entry) for entry in entries if entry.get("$patch") == "delete"]
    base = [entry for entry in base if identity(entry) not in deleted]
    identities = [identity(entry) for entry in base]
    # Each changed entry, with its position in `base` if it has one.
    changed: list[tuple[int | None, Json]] = []
    for entry in entries:
        if entry.get("$patch") == "delete":
            continue
        taken = [position for position, _ in changed]
        matches = (i for i, known in enumerate(identities) if known == identity(entry))
        position = next((i for i in matches if i not in taken), None)
        current = None if position is None else base[position]
        changed.append((position, _merge(current, entry, field.inner, apply)))
    return _interleaved(base, changed, new_first=not apply)


def _interleaved(
    base: list[Any], changed: list[tuple[int | None, Json]], *, new_first: bool
) -> list[Any]:
    """Keep the order of the changed entries, and that of the untouched ones around them."""
    touched = {position for position, _ in changed}
    waiting = [position for position in range(len(base)) if position not in touched]
    result = []
    for index, (position, entry) in enumerate(changed):
        if position is None:
            later = (p for p, _ in changed[index:] if p is not None)
            position = 0 if new_first else next(later, len(base))
        while waiting and waiting[0] < position:
            result.append(base[waiting.pop(0)])
        result.append(entry)
    return result + [base[position] for position in waiting]
