"""What `twin demo` shows: an example shop, and a game day with three real runs of it."""

import shutil
import zipfile
from pathlib import Path
from typing import Final

SHOP: Final = Path(__file__).with_name("shop.yaml")


def unpack(folder: Path) -> None:
    """Write shop.yaml, and the game day's scenario.yaml, cluster.json and real-N/ into `folder`."""
    shutil.copyfile(SHOP, folder / SHOP.name)
    with zipfile.ZipFile(Path(__file__).with_name("game-day.zip")) as archive:
        archive.extractall(folder)
