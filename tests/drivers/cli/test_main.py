"""What all commands share: their help, their errors and their exit codes."""

import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from twin.drivers.api.flags import parse_params
from twin.drivers.cli import catalog
from twin.drivers.cli.commands import ENTRIES
from twin.drivers.cli.invocation import application
from twin.drivers.cli.main import main
from twin.errors import ClusterUnreachableError, InputError

SCRIPTS = Path(sysconfig.get_path("scripts"))
HEAVY = {"numpy", "pandas", "plotly", "kubernetes", "locust", "distributed", "rich", "pydantic"}


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


def test_help_imports_no_library():
    loaded = modules_after("from twin.drivers.cli.main import main; main(['--help'])")
    assert not loaded & {*HEAVY, "typer", "msgspec", "yaml"}


def test_a_commands_help_imports_nothing_heavy():
    code = (
        "from twin.drivers.cli.main import *\nfor name in ENTRIES: assert main([name, '-h']) == 0"
    )
    assert not modules_after(code) & HEAVY


@pytest.mark.parametrize("entry", ENTRIES.values(), ids=list(ENTRIES))
def test_help_has_an_example_that_parses(entry, capsys):
    for args in (["--help"], [entry.name, "--help"]):
        assert main(args) == 0
        assert entry.example in capsys.readouterr().out
    _, name, *args = shlex.split(entry.example)
    assert application(entry).make_context(name, args).info_name == entry.name


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rnu drain", 'no command "rnu"; use "run"'),
        ("--snapshot a run", "--snapshot comes before the command"),
        ("run", "Missing argument"),
        ("run drain --snapshto a", "--snapshot"),
        ("run drain -o yaml", "see twin run --help"),
        ("run drain --runs 0", "--runs"),
        ("run drain --set node", "write NAME=VALUE"),
        ("run drain --set node=a --set node=b", "--set node has two values"),
        ("run idle --snapshot a --seed 1 --runs 2", "keep one"),
        ("run idle --snapshot a --context b", "each name a cluster"),
        ("run idle --nodes 3", "name those with --snapshot"),
        ("run idle -n Shop", '-n: "Shop" is not a namespace'),
        ("run idle --snapshot a --assume-none pbd", '--assume-none: no kind "pbd"'),
        ("run idle --snapshot a --profile nowhere/p.yaml", "nowhere/p.yaml: no such file"),
        ("run idle --snapshot - -f -", "standard input can be read once"),
        ("list drian", 'use "drain"'),
        ("list \x1b[2J", r"\x1b[2J"),
    ],
)
def test_wrong_usage_is_one_line_and_exit_2(line, message, capsys):
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (InputError("wrong"), 2, "error: wrong"),
        (PermissionError(13, "Permission denied", "a"), 2, "error: a: Permission denied"),
        (ClusterUnreachableError("gone"), 4, "error: gone"),
        (OSError(28, "No space left on device"), 4, "error: No space left on device"),
        (RuntimeError("two\nlines"), 4, "error: internal error (RuntimeError: two lines)"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_an_error_is_one_line_and_its_exit_code(error, code, message, monkeypatch, capsys):
    def fail(text):
        raise error

    monkeypatch.delenv("TWIN_DEBUG", raising=False)
    monkeypatch.setattr(catalog, "emit", fail)
    assert main(["list", "idle"]) == code
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(message)


def test_debugging_shows_the_traceback(monkeypatch, capsys):
    monkeypatch.setenv("TWIN_DEBUG", "1")
    assert main(["list", "nothing"]) == 2
    assert "Traceback" in capsys.readouterr().err


@pytest.mark.parametrize(("script", "name"), [("twin", "twin"), ("kubectl-twin", "kubectl twin")])
def test_each_installed_script_goes_by_its_own_name(script, name):
    assert f"$ {name} demo" in subprocess.check_output([SCRIPTS / script], text=True)


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.startswith("k8s-twin 0.")


@pytest.mark.parametrize(
    ("words", "offered"),
    [("twin sw", "sweep"), ("twin run --sna", "--snapshot"), ("twin run zo", "zone-outage")],
)
def test_a_shell_gets_completions(words, offered, monkeypatch, capsys):
    assert main(["completion", "bash"]) == 0
    assert "_TWIN_COMPLETE=complete_bash" in capsys.readouterr().out
    monkeypatch.setenv("_TWIN_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", words)
    monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
    assert main([]) == 0
    assert capsys.readouterr().out.split() == [offered]


def test_set_splits_at_the_first_equals_sign():
    assert parse_params(["selector=a=b", "for="]) == {"selector": "a=b", "for": ""}
