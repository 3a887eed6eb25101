"""Oversized input is refused within a cap on memory and time."""

import io
import subprocess
import sys
import tarfile
import zipfile
import zlib

import pytest

from tests.files import write

MEBIBYTE = b" " * 2**20
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from twin.drivers.inputs.cluster import read_snapshot
from twin.errors import InputError
try:
    read_snapshot(sys.argv[1:])
except InputError as error:
    print(error)
"""


def gzip_of_blanks(path, start=b"{"):
    """Eight gibibytes, as gzip members in a row."""
    return write(path, zlib.compress(start, wbits=31) + zlib.compress(MEBIBYTE, wbits=31) * 8192)


def tar_of_blanks(path):
    member = tarfile.TarInfo("pods.json")
    member.size = 2**33 - 1
    return gzip_of_blanks(path, member.tobuf())


def zip_of_blanks(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("pods.json", MEBIBYTE * 65)
    return path


def gzip_in_a_tar(path):
    inner = gzip_of_blanks(path).read_bytes()
    member = tarfile.TarInfo("other.json.gz")
    member.size = len(inner)
    with tarfile.open(path, "w") as archive:
        archive.addfile(member, io.BytesIO(inner))
    return path


def sparse(size):
    def make(path):
        with path.open("wb") as file:
            file.truncate(size)
        return path

    return make


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (gzip_of_blanks, "200 times its size"),
        (tar_of_blanks, "200 times its size"),
        (zip_of_blanks, "200 times its size"),
        (gzip_in_a_tar, "200 times its size"),
        (sparse(2**33), "over the limit of 4 GiB"),
        (sparse(2**31), "does not fit in memory"),
        (lambda path: write(path, '{"items": [' + "[" * 10**5 + "]" * 10**5 + "]}"), "nested"),
    ],
)
def test_too_much_is_refused(tmp_path, request, make, message):
    command = [sys.executable, "-c", CAPPED, make(tmp_path / "input")]
    done = subprocess.run(command, capture_output=True, text=True, cwd=request.config.rootpath)
    assert message in done.stdout, done.stderr
