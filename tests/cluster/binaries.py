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
    prefix = CACHE / f"kubernetes-{version}"
    complete = prefix / "complete"
    with exclusively(prefix.name):
        if not complete.exists():
            # A process of its own keeps rattler's threads out of test workers, which fork.
            argv = [sys.executable, __file__, version, str(prefix)]
            done = subprocess.run(argv, capture_output=True, text=True, check=False)
            if not complete.exists():
                raise UnavailableError(f"cannot install Kubernetes {version}: {done.stderr[-400:]}")
    return prefix / "bin"


async def _install(version: str, prefix: Path) -> None:
    import rattler

    specs = [f"kubernetes-server={version}", f"kubernetes-client={version}", "etcd"]
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=CACHE / "packages", show_progress=False)
    (prefix / "complete").touch()


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1], Path(sys.argv[2])))
