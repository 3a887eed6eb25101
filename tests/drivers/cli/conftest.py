"""The command line as a fixture."""

import pytest

from twin.drivers.cli.main import main


@pytest.fixture
def twin(capsys, tmp_path, monkeypatch):
    """Runs `twin` in an empty folder, and returns its exit code, standard output and error."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return call
