"""Builds the container image of a test cluster from the machine's static busybox."""

import hashlib
import io
import json
import os
import re
import subprocess
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from tests.cluster.binaries import install_programs

IMAGE = "lab.local/busybox:1"
# The same image under the names by which the twin knows these programs.
ALIASES = [
    f"lab.local/{name}:1" for name in ("coredns", "etcd", "csi-attacher", "csi-driver", "redis")
]
# Each program that the image can hold on request, and its conda-forge package.
PACKAGES = {"coredns": "coredns", "redis-cli": "redis-server", "redis-server": "redis-server"}


def _files(program: str) -> Iterator[tuple[str, Path]]:
    """Yield the program, its libraries and its loader, each with its place in the image."""
    file = install_programs(PACKAGES[program], PACKAGES[program]) / program
    yield f"bin/{program}", file
    yield from libraries(file)


def libraries(*files: Path) -> Iterator[tuple[str, Path]]:
    needs = subprocess.run(["ldd", *files], capture_output=True, text=True, check=False).stdout
    for library, source in re.findall(r"(?:(\S+) => |\s)(/\S+) \(", needs):
        # Only the loader has no bare name, and it keeps its path.
        yield str(Path("/lib", library or source).relative_to("/")), Path(source)


def add(tar: tarfile.TarFile, name: str, data: bytes = b"", **fields: object) -> None:
    info = tarfile.TarInfo(name)
    info.size, info.mode = len(data), 0o755
    for field, value in fields.items():
        setattr(info, field, value)
    tar.addfile(info, io.BytesIO(data))


def write_image(path: Path, programs: Sequence[str] = ()) -> None:
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        for folder in ("bin", "tmp", "www"):
            add(tar, folder, type=tarfile.DIRTYPE)
        add(tar, "www/index.html", b"ok\n")
        add(tar, "bin/busybox", Path("/bin/busybox").read_bytes())
        for applet in subprocess.check_output(["/bin/busybox", "--list"], text=True).split():
            if applet != "busybox":
                add(tar, f"bin/{applet}", type=tarfile.SYMTYPE, linkname="busybox")
        for name, source in dict(file for program in programs for file in _files(program)).items():
            add(tar, name, source.read_bytes())
    settings = {
        "Env": ["PATH=/bin"],
        "Entrypoint": ["sh", "-c", "trap 'exit 0' TERM; sleep 9999999 & wait"],
    }
    write_archive(path, layer.getvalue(), settings, [IMAGE, *ALIASES])


def write_archive(path: Path, layer: bytes, settings: dict, tags: Sequence[str]) -> None:
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        "os": "linux",
        "config": settings,
        "rootfs": {
            "type": "layers",
            "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()],
        },
    }
    manifest = [{"Config": "config.json", "RepoTags": tags, "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w") as tar:
        add(tar, "layer.tar", layer)
        add(tar, "config.json", json.dumps(config).encode())
        add(tar, "manifest.json", json.dumps(manifest).encode())
