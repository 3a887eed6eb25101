"""Installs etcd and the Kubernetes programs from conda-forge, once per machine and version."""

import asyncio
import fcntl
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DEFAULT_VERSION = "1.34.3"
CACHE = Path(os.environ.get("TWIN_TEST_CACHE") or Path.home() / ".cache" / "k8s-twin-tests")


class UnavailableError(Exception):
    """This machine cannot run the cluster that was asked for."""


@contextmanager
def exclusively(name: str) -> Iterator[None]:
    """Hold a lock that parallel test workers share."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install_kubernetes(version: str = DEFAULT_VERSION) -> Path:
    """Return the folder that holds etcd, kubectl and every server program."""
    specs = f"kubernetes-server={version}", f"kubernetes-client={version}", "etcd"
    return install_programs(f"kubernetes-{version}", *specs)


def install_programs(name: str, *specs: str) -> Path:
    prefix = CACHE / name
    complete = prefix / "complete"
    with exclusively(name):
        if not complete.exists():
            # A process of its own keeps rattler's threads out of test workers, which fork.
            argv = [sys.executable, __file__, str(prefix), *specs]
            done = subprocess.run(argv, capture_output=True, text=True, check=False)
            if not complete.exists():
                raise UnavailableError(f"cannot install {name}: {done.stderr[-400:]}")
    return prefix / "bin"


async def _install(prefix: Path, specs: list[str]) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=CACHE / "packages", show_progress=False)
    (prefix / "complete").touch()


if __name__ == "__main__":
    asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
