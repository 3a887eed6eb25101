"""Saves a Snapshot as a Kubernetes `List` with a header of our own."""

import os
import zlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Final

import msgspec

from twin.errors import InputError
from twin.model.admission_policy import Answer
from twin.model.meta import Shape
from twin.model.routes import Mentions, Route
from twin.model.snapshot import KINDS, Snapshot
from twin.reports.files import replace_file
from twin.reports.unrestored import check_replaceable

FORMAT: Final = 2
HEADER_KEY: Final = "twin"

_BATCH: Final = 1000
_GZIP_WINDOW: Final = 31


class Header(Shape, frozen=True):
    """Everything in a Snapshot except its objects."""

    format: int
    collected: tuple[str, ...] = ()
    taken_at: datetime | None = None
    version: str = ""
    salt: str = ""
    flags: dict[str, str] = msgspec.field(default_factory=dict)
    notes: tuple[str, ...] = ()
    answers: dict[str, Answer] = msgspec.field(default_factory=dict)
    routes: dict[str, Route] = msgspec.field(default_factory=dict)
    mentions: dict[str, Mentions] = msgspec.field(default_factory=dict)


def write_snapshot(snapshot: Snapshot, path: str | os.PathLike[str]) -> None:
    """Write JSON, gzipped if the name ends in `.gz`. An existing file is replaced atomically."""
    target = Path(path)
    check_replaceable([target])
    chunks = encode_snapshot(snapshot)
    try:
        replace_file(target, _gzipped(chunks) if target.suffix == ".gz" else chunks)
    except OSError as error:
        raise InputError(f"{target}: cannot be written: {error.strerror}; name another") from None


def encode_snapshot(snapshot: Snapshot) -> Iterator[bytes]:
    """Yield the JSON in pieces, an object to a line."""
    encoder = msgspec.json.Encoder()
    header = Header(
        1 if snapshot.format_1 else FORMAT,
        tuple(sorted(snapshot.collected)),
        snapshot.taken_at,
        snapshot.version,
        snapshot.salt,
        snapshot.flags,
        snapshot.notes,
        snapshot.answers,
        snapshot.routes,
        snapshot.mentions,
    )
    opening = encoder.encode({"apiVersion": "v1", "kind": "List", HEADER_KEY: header})
    yield opening[:-1] + b',"items":['
    separator = b"\n"
    modelled = (snapshot.objects.get(kind, ()) for kind in KINDS)
    for objects in (*modelled, snapshot.custom_resources, snapshot.leases):
        for start in range(0, len(objects), _BATCH):
            lines = encoder.encode_lines(objects[start : start + _BATCH])
            yield separator
            yield lines[:-1].replace(b"\n", b",\n")
            separator = b",\n"
    yield b"\n]}\n"


def _gzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(1, wbits=_GZIP_WINDOW)
    yield from map(compressor.compress, chunks)
    yield compressor.flush()
