"""Replaces the private values in a patch by hashes, so that it still causes the same rollout."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Final

from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.inputs.snapshot.excerpts import DATA_FIELDS
from twin.drivers.inputs.snapshot.fields import FieldError
from twin.errors import InputError
from twin.model.snapshot import KINDS

# These keys say which entry of a list is meant, or how to merge it, so they are not masked.
_MERGE_KEYS: Final = frozenset({"name", "mountPath", "devicePath", "$patch", "$retainKeys"})
# The words of a lifecycle hook that only sleeps are not masked, because the twin reads them.
_SLEEPING: Final = re.compile(r"(/[a-z/]*/)?(sh|bash|ash|-c|sleep( \d{1,5}[smh]?)?)|\d{1,3}[smh]?")
_MASK: Final = "redacted-"


def masked(patch: dict[str, Any], kind: str, salt: str, hidden: list[str]) -> dict[str, Any]:
    """Replace each text that the model drops by a salted hash, and add the text to `hidden`."""
    kept: set[str] = set()
    if kind in KINDS:
        # If the patch is invalid, none of its values are known to be safe.
        with suppress(FieldError, InputError):
            kept.update(_texts(Manifest(kind, "", "", "", patch).reduce(salt)))

    def mask(value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            return {key: mask(inner, (*path, key)) for key, inner in value.items()}
        if isinstance(value, list):
            return [mask(inner, path) for inner in value]
        private = ("env" in path and path[-1] == "value") or path[0] in DATA_FIELDS
        if isinstance(value, int | float) and (private or path[-1] in {"args", "command"}):
            hidden.append(str(value))
            return 0
        if not isinstance(value, str) or not value or value.startswith(_MASK):
            return value
        if not private and (value in kept or (kind in KINDS and path[-1] in _MERGE_KEYS)):
            return value
        if "lifecycle" in path and _SLEEPING.fullmatch(value):
            return value
        hidden.append(value)
        return _MASK + hashlib.blake2s((salt + value).encode(), digest_size=6).hexdigest()

    result: dict[str, Any] = mask(patch, ())
    return result


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
