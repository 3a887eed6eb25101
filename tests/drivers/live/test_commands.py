"""How a game day runs the user's commands, and ends them."""

from contextlib import suppress

import psutil
import pytest

from twin.drivers.live.commands import Command, CommandError
from twin.errors import InputError


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("true {node}", "no {action}"),
        ("true {action}", "no {node}"),
        ("no-such-program {action} {node}", "no program"),
        ("true '{action} {node}", "quotes"),
    ],
)
def test_wrong_command_is_refused(text, problem):
    with pytest.raises(InputError, match=problem):
        Command.parse(text, "--fault-command", "{action}", "{node}")


def test_words_reach_the_program_without_a_shell(tmp_path):
    command = Command.parse("touch {action}-{node}-{other}", "", folder=tmp_path)
    command.run({"action": "{node}", "node": "a b; $c"}, "it", 60)
    assert [path.name for path in tmp_path.iterdir()] == ["{node}-a b; $c-{other}"]


def test_failed_command_keeps_its_output_out_of_the_message():
    with pytest.raises(CommandError, match="it exited 3") as caught:
        Command.parse("sh -c 'echo token; exit 3'", "").run({}, "it", 60)
    assert ("token" in str(caught.value), caught.value.output) == (False, "token")


@pytest.mark.parametrize(("status", "survives"), [(0, True), (1, False)])
def test_what_a_command_left_running_is_ended_only_if_it_failed(tmp_path, status, survives):
    script = f"sleep 600 & echo $! > pid; exit {status}"
    with suppress(CommandError):
        Command(("sh", "-c", script), str(tmp_path)).run({}, "it", 60)
    found = False
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int((tmp_path / "pid").read_text()))
        found = child.status() != psutil.STATUS_ZOMBIE
        child.kill()
    assert found == survives
