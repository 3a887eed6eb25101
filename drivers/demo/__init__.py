"""The recording that `twin demo` rehearses: a cluster, a scenario and three real runs of it."""

import zipfile
from pathlib import Path


def unpack(folder: Path) -> None:
    """Write scenario.yaml, cluster.json and real-N/ into `folder`."""
    with zipfile.ZipFile(Path(__file__).with_name("game-day.zip")) as archive:
        archive.extractall(folder)
