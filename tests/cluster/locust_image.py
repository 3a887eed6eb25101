"""Builds an image like the official one of Locust, from this machine's Python and packages."""

import sys
import sysconfig
import tarfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from tests.cluster.image import libraries, write_archive

LOCUST_IMAGE = "lab.local/locust:1"
_LIB = Path("usr/local/lib", f"python{sysconfig.get_python_version()}")
_NEEDLESS = {"site-packages", "test", "tests", "idlelib", "ensurepip", "__pycache__", ".."}


def _distributions(name: str, found: dict) -> dict:
    distribution = metadata.distribution(name)
    if distribution.name not in found:
        found[distribution.name] = distribution
        for needed in map(Requirement, distribution.requires or ()):
            if not needed.marker or needed.marker.evaluate({"extra": ""}):
                _distributions(needed.name, found)
    return found


def _files() -> Iterator[tuple[Path, Path]]:
    """Yield each file's place in the image, and its source."""
    yield Path("usr/local/bin/python"), Path(sys.executable).resolve()
    standard = Path(sysconfig.get_path("stdlib"))
    for entry in (each for each in standard.iterdir() if each.name not in _NEEDLESS):
        for file in (entry, *entry.rglob("*")):
            if file.suffix in (".py", ".so"):
                yield _LIB / file.relative_to(standard), file
    for distribution in _distributions("locust", {}).values():
        for file in distribution.files:
            if _NEEDLESS.isdisjoint(file.parts):
                yield _LIB / "site-packages" / file, Path(file.locate())


def write_locust_image(path: Path) -> None:
    files = {str(place): source for place, source in _files()}
    linked = [source for place, source in files.items() if place.endswith((".so", "bin/python"))]
    layer = path.with_suffix(".layer")
    with tarfile.open(layer, "w", dereference=True) as tar:
        for place, source in (files | dict(libraries(*linked))).items():
            tar.add(source, place)
    settings = {"Env": ["PATH=/usr/local/bin"], "Entrypoint": ["locust"], "User": "locust"}
    write_archive(path, layer.read_bytes(), settings, [LOCUST_IMAGE])
    layer.unlink()
