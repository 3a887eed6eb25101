"""The command line, run in a copy of the files that release 0.1.0 wrote."""

import shutil
from pathlib import Path

import pytest

from twin.drivers.cli.main import main


@pytest.fixture
def twin(capsys, tmp_path, monkeypatch):
    """Returns the exit code, standard output and standard error of a command."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "kept"))

    def call(command, *more):
        return main([*command.split(), *map(str, more)]), *capsys.readouterr()

    return call
