"""Lists and reads the files in folders and archives, with size limits and without extracting."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Final, NamedTuple, cast

from twin.errors import InputError, nearest

MAX_FILE_BYTES: Final = 4 * 2**30
MAX_TOTAL_BYTES: Final = 16 * 2**30
MAX_FILES: Final = 500_000
# Past FREE_BYTES, nothing may unpack to more than MAX_RATIO times its size.
FREE_BYTES: Final = 64 * 2**20
MAX_RATIO: Final = 200

HEAD_BYTES: Final = 4096
_CHUNK_BYTES: Final = 4 * 2**20
_GZIP: Final = b"\x1f\x8b"
_ZIP: Final = (b"PK\x03\x04", b"PK\x05\x06")
_OTHER_PACKINGS: Final = (b"\xfd7zXZ", b"BZh91", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")
_TAR_MAGIC: Final = slice(257, 262)


class LimitError(InputError):
    """The input is too large. This is an error even for a file that could otherwise be skipped."""


class File(NamedTuple):
    # How messages name it.
    source: str
    # Its path in its folder or archive; None if the user named the file itself.
    place: PurePosixPath | None
    # Returns the gunzipped content, or None if the given function rejects the first bytes. In an
    # archive, it works only until the next file is listed.
    read: Callable[[Callable[[bytes], bool]], bytes | None]


def list_files(path: str | os.PathLike[str]) -> Iterator[File]:
    """Yield the file at `path`, or those in the folder or archive there; `-` is standard input."""
    for count, file in enumerate(_list(os.fspath(path))):
        if count >= MAX_FILES:
            raise LimitError(f"{path}: has over {MAX_FILES:,} files; name a folder inside it")
        yield file


def _list(name: str) -> Iterator[File]:
    path = Path(name)
    with _reading(name):
        if name == "-":
            yield from _list_stream("standard input", _spooled("standard input", sys.stdin.buffer))
        elif path.is_dir():
            yield from _list_folder(path)
        elif path.exists():
            with path.open("rb") as stream:
                yield from _list_stream(name, stream if path.is_file() else _spooled(name, stream))
        else:
            beside = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
            close = nearest(path.name, beside)
            fix = f'use "{path.with_name(close)}"' if close else "check the path"
            raise InputError(f"{name}: no such file or folder; {fix}")


def _spooled(source: str, pipe: IO[bytes]) -> IO[bytes]:
    if pipe.isatty():
        raise InputError(f"{source}: is a terminal; pipe the objects in, or name a file")
    return io.BytesIO(_drain(source, pipe, b"", lambda _: None))


def _list_folder(root: Path) -> Iterator[File]:
    def refuse(error: OSError) -> None:
        raise error

    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(folder))
        here = Path(folder)
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(".") and os.path.realpath(here / name) not in seen
        )
        for name in sorted(names):
            path = here / name
            place = PurePosixPath(path.relative_to(root).as_posix())
            yield File(str(path), place, partial(_read_path, path))


def _read_path(path: Path, wanted: Callable[[bytes], bool]) -> bytes | None:
    if path.exists() and not path.is_file():
        return None
    with _reading(str(path)), path.open("rb") as stream:
        return _read(str(path), stream, path.stat().st_size, _Meter(str(path), None), wanted)


def _list_stream(source: str, stream: IO[bytes]) -> Iterator[File]:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    if head.startswith(_OTHER_PACKINGS):
        raise InputError(f"{source}: only gzip, tar and zip are read; unpack it first")
    if head.startswith(_GZIP):
        head = gzip.GzipFile(fileobj=stream).read(HEAD_BYTES)
        stream.seek(0)
    if head.startswith(_ZIP):
        yield from _list_zip(source, stream)
    elif head[_TAR_MAGIC] == b"ustar":
        yield from _list_tar(source, stream, size)
    else:
        yield File(source, None, partial(_read, source, stream, size, _Meter(source, None)))


def _list_zip(source: str, stream: IO[bytes]) -> Iterator[File]:
    import zipfile

    def read(member: zipfile.ZipInfo, wanted: Callable[[bytes], bool]) -> bytes | None:
        name = f"{source}:{member.filename}"
        with _reading(name, zipfile.BadZipFile, RuntimeError), archive.open(member) as opened:
            return _read(name, opened, member.file_size, meter, wanted)

    meter = _Meter(source, stream.seek(0, os.SEEK_END))
    with _reading(source, zipfile.BadZipFile), zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                place = PurePosixPath(member.filename.replace("\\", "/"))
                yield File(f"{source}:{member.filename}", place, partial(read, member))


def _list_tar(source: str, stream: IO[bytes], size: int) -> Iterator[File]:
    import tarfile

    def read(member: tarfile.TarInfo, wanted: Callable[[bytes], bool]) -> bytes | None:
        name, opened = f"{source}:{member.name}", archive.extractfile(member)
        with _reading(name, tarfile.TarError):
            return _read(name, opened, member.size, meter, wanted) if opened else None

    meter = _Meter(source, size)
    with _reading(source, tarfile.TarError), tarfile.open(fileobj=stream) as archive:
        for member in archive:
            # Skipped members count towards the limits too, because skipping decompresses them.
            _Meter(source, size).add(member.offset_data + member.size)
            if member.isfile():
                place = PurePosixPath(member.name)
                yield File(f"{source}:{member.name}", place, partial(read, member))
        # Read to the end, because that is where gzip verifies its checksum.
        archive.fileobj.read(_CHUNK_BYTES)


class _Meter:
    """Enforces the limits on how much a file or archive of `packed` bytes unpacks to."""

    def __init__(self, source: str, packed: int | None) -> None:
        self._source = source
        self._packed = packed
        self._count = 0

    def add(self, count: int) -> None:
        self._count += count
        if self._count > MAX_TOTAL_BYTES:
            limit = f"{MAX_TOTAL_BYTES >> 30} GiB"
            raise LimitError(f"{self._source}: unpacks to over {limit}; pack it without its logs")
        if self._packed is not None:
            _check_ratio(self._source, self._count, self._packed)


def _check_ratio(source: str, unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_RATIO * packed):
        problem = f"unpacks to over {MAX_RATIO} times its size, which is the limit"
        raise LimitError(f"{source}: {problem}; if it really is a cluster, unpack it first")


def _check_size(source: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LimitError(
            f"{source}: is over the limit of {MAX_FILE_BYTES >> 30} GiB a file; "
            "save the cluster with `twin snapshot`, or a file for each namespace"
        )


def _read(
    source: str, stream: IO[bytes], size: int, meter: _Meter, wanted: Callable[[bytes], bool]
) -> bytes | None:
    with _reading(source):
        gzipped = stream.read(len(_GZIP)) == _GZIP
        stream.seek(0)
        content = cast("IO[bytes]", gzip.GzipFile(fileobj=stream)) if gzipped else stream
        head = content.read(HEAD_BYTES)
        if not wanted(head):
            return None
        _check_size(source, size)
        meter.add(size)
        if gzipped:
            return _drain(source, content, head, lambda n: _check_ratio(source, n, stream.tell()))
        if len(head) < HEAD_BYTES:
            return head
        stream.seek(0)
        return stream.read(size)


def _drain(source: str, stream: IO[bytes], head: bytes, check: Callable[[int], None]) -> bytes:
    buffer = io.BytesIO()
    buffer.write(head)
    while chunk := stream.read(_CHUNK_BYTES):
        buffer.write(chunk)
        _check_size(source, buffer.tell())
        check(buffer.tell())
    return buffer.getvalue()


@contextmanager
def _reading(source: str, *damage: type[Exception]) -> Iterator[None]:
    damage = (EOFError, zlib.error, gzip.BadGzipFile, *damage)
    try:
        yield
    except damage as error:
        raise InputError(f"{source}: is damaged or cut short ({error}); copy it again") from None
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror or error}") from None
    except MemoryError:
        raise LimitError(f"{source}: does not fit in memory; give the twin more") from None
