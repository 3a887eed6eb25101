"""Commands run in the tests' own process."""

import json

import pytest

from twin.drivers.cli.main import main


@pytest.fixture
def cli(capsys):
    """Runs a command, and returns its exit code with its standard output, or else its errors."""

    def run(*argv):
        code = main([str(each) for each in argv])
        captured = capsys.readouterr()
        return code, captured.out or captured.err

    return run


@pytest.fixture
def study(cli):
    """Runs a study in this process, and returns its exit code with its JSON."""

    def run(*argv):
        code, text = cli(*argv, "--jobs=1", "--output=json")
        return code, json.loads(text)

    return run
