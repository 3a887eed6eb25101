"""Splits a file's bytes into documents, leaving the items of a JSON list undecoded."""

import re
from typing import Any, Final, Required, TypedDict

import msgspec
from msgspec import Raw

from twin.drivers.inputs.snapshot.fields import Json, dig
from twin.errors import InputError
from twin.scenarios.documents import load_documents

_LOGS_START: Final = b"==== START logs for "
_LOGS: Final = re.compile(rb"(?ms)^==== START logs for .*?(?:==== END logs for [^\n]*|\Z)")
_SIGN_OFF: Final = re.compile(rb"\nCluster info dumped to [^\n]*\s*\Z")
# A larger file that begins as JSON is not tried as YAML, which takes a hundred times as long.
_SMALL_BYTES: Final = 2**20


class _Listing(TypedDict, total=False):
    items: Required[list[Raw] | None]
    kind: str
    apiVersion: str
    metadata: Any
    twin: Any


_read_listing: Final = msgspec.json.Decoder(_Listing).decode


def split_documents(data: bytes, source: str) -> list[Any]:
    """Return the documents in UTF-8 `data`, which may be `kubectl cluster-info dump`'s output."""
    if data[:256].lstrip().startswith(b"{") and (listing := _as_listing(data, source)):
        return [listing]
    if data[:16].strip() == b"null":
        return [[]]  # Go writes an empty slice as null.
    if _LOGS_START in data:
        # The logs are blanked but their newlines are kept, so that errors name the right line.
        data = _LOGS.sub(lambda logs: b"\n" * logs[0].count(b"\n"), data)
    if sign_off := _SIGN_OFF.search(data, max(0, len(data) - 1024)):
        data = data[: sign_off.start()]
    return load_documents(data, source)


def _as_listing(data: bytes, source: str) -> _Listing | None:
    try:
        listing = _read_listing(data)
    except (msgspec.ValidationError, UnicodeError, RecursionError):
        return None
    except msgspec.DecodeError as error:
        if "truncated" in str(error):
            raise InputError(f"{source}: the JSON is cut short; export or copy it again") from None
        if len(data) > _SMALL_BYTES and "trailing" not in str(error):
            byte = re.search(r"byte (\d+)", str(error))
            line = data.count(b"\n", 0, int(byte[1]) if byte else 0) + 1
            raise InputError(f"{source}:{line}: {error}; mend it, or export it again") from None
        return None
    if listing.get("twin") is None:
        listing.pop("twin", None)
    return listing if is_list(listing) else None


def item_kind(document: Json) -> str:
    """Return the kind that a typed list holds: `Pod` for a `PodList`."""
    kind = str(document.get("kind") or "")
    return kind.removesuffix("List") if kind.endswith("List") else ""


def is_list(document: Any) -> bool:
    """Whether it is a `List`, a `PodList` or any nameless mapping of `items`."""
    if not isinstance(document, dict):
        return False
    kind = str(document.get("kind") or "")
    if "items" in document:
        return not kind or kind.endswith("List") or not dig(document, "metadata", "name")
    return kind == "List" or (kind.endswith("List") and "spec" not in document)
