"""The command line, run in a copy of the files that release 0.1.0 wrote."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture
def twin(twin, tmp_path, monkeypatch):
    """Its first argument may be several words."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "kept"))
    return lambda command, *more: twin(*command.split(), *more)
