import json

import pytest

from twin.drivers.live.faults import FaultCommand, FaultError
from twin.drivers.live.journal import FILE_NAME, FORMAT, Faulted, Header, Journal, check_restored
from twin.errors import InputError

HEADER = Header(FORMAT, "id", "", "test", "uid")


@pytest.fixture
def folder(tmp_path):
    with Journal(HEADER) as journal:
        journal.keep_in(tmp_path)
        journal.mark(journal.intend(Faulted("n1", "Node/n1")), "settled")
        journal.intend(Faulted("n2", "Node/n2"))
    return tmp_path


def pending(folder):
    with Journal.reopen(folder) as journal:
        return [entry.change.target for entry in journal.pending]


def test_only_its_owner_can_read_it_and_it_remembers_what_is_left(folder):
    assert (folder / FILE_NAME).stat().st_mode & 0o077 == 0
    assert pending(folder) == ["n2"]


def test_line_cut_short_by_a_power_cut_is_dropped_and_later_lines_are_whole(folder):
    with (folder / FILE_NAME).open("a") as file:
        file.write('{"number":3,"sta')
    with Journal.reopen(folder) as journal:
        journal.intend(Faulted("n3", "Node/n3"))
    assert pending(folder) == ["n2", "n3"]


def test_damaged_line_is_named_and_not_skipped(folder):
    with (folder / FILE_NAME).open("a") as file:
        file.write("what\n")
    with pytest.raises(InputError, match=r"journal\.jsonl:5: not a line of a journal"):
        pending(folder)


def test_newer_format_is_refused(tmp_path):
    (tmp_path / FILE_NAME).write_text(json.dumps({"format": FORMAT + 1}) + "\n")
    with pytest.raises(InputError, match="upgrade k8s-twin"):
        pending(tmp_path)


def test_journal_of_a_running_game_day_cannot_be_opened(folder):
    with Journal.reopen(folder), pytest.raises(InputError, match="still running"):
        pending(folder)


def test_journal_with_changes_left_is_never_written_over(folder):
    for attempt in (check_restored, Journal(HEADER).keep_in):
        with pytest.raises(InputError, match="twin restore"):
            attempt(folder)
    assert pending(folder) == ["n2"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("true {node}", "no {action}"),
        ("true {action}", "no {node}"),
        ("no-such-program {action} {node}", "no program"),
        ("true '{action} {node}", "quotes"),
    ],
)
def test_wrong_fault_command_is_refused(text, problem):
    with pytest.raises(InputError, match=problem):
        FaultCommand.parse(text)


def test_fault_command_gets_its_words_without_a_shell(tmp_path):
    FaultCommand(("touch", "{action}-{node}"), str(tmp_path)).run("crash", "a b; $c")
    assert [path.name for path in tmp_path.iterdir()] == ["crash-a b; $c"]


def test_failed_fault_command_keeps_its_output_out_of_the_message():
    with pytest.raises(FaultError, match="exited 3") as caught:
        FaultCommand.parse("sh -c 'echo token; exit 3' {action} {node}").run("crash", "n1")
    assert ("token" in str(caught.value), caught.value.output) == (False, "token")
