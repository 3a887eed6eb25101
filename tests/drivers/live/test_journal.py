"""The journal, on disk and in the cluster."""

import json

import pytest

from tests.drivers.live.shop import WEB
from twin.drivers.live import journal_copy
from twin.drivers.live.journal import (
    FORMAT,
    Changed,
    Deleted,
    Faulted,
    Field,
    Header,
    Journal,
    Ran,
    check_restored,
)
from twin.errors import InputError
from twin.reports.unrestored import JOURNAL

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
    assert (folder / JOURNAL).stat().st_mode & 0o077 == 0
    assert pending(folder) == ["n2"]


def test_line_cut_short_by_a_power_cut_is_dropped_and_later_lines_are_whole(folder):
    with (folder / JOURNAL).open("a") as file:
        file.write('{"number":3,"sta')
    with Journal.reopen(folder) as journal:
        journal.intend(Faulted("n3", "Node/n3"))
    assert pending(folder) == ["n2", "n3"]


def test_damaged_line_is_named_and_not_skipped(folder):
    with (folder / JOURNAL).open("a") as file:
        file.write("what\n")
    with pytest.raises(InputError, match=r"journal\.jsonl:5: not a line of a journal"):
        pending(folder)


def test_newer_format_is_refused(tmp_path):
    (tmp_path / JOURNAL).write_text(json.dumps({"format": FORMAT + 1}) + "\n")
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


def test_journal_that_is_damaged_or_in_use_is_never_written_over(folder):
    with Journal.reopen(folder) as journal:
        journal.settle(journal.pending)
        with pytest.raises(InputError, match="still running"):
            check_restored(folder)
    check_restored(folder)
    with (folder / JOURNAL).open("a") as file:
        file.write("what\n")
    with pytest.raises(InputError, match="twin restore"):
        check_restored(folder)


@pytest.mark.parametrize(
    "change",
    [
        Deleted("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/x", "", {}),
        Changed("/api/v1/nodes/n1/../../secrets/x", "", ()),
        Changed(WEB, "", (Field(("spec", "template"), "", {"spec": {}}),)),
        Changed(WEB, "", (Field(("spec",), "", {"template": {}}),)),
        Changed(WEB, "", (Field(("spec", "template"), "", revision="/api/v1/podtemplates/x"),)),
        Faulted("--help", ""),
        Ran("key", "", {"node": "a b"}),
    ],
)
def test_copy_in_the_cluster_gives_only_what_a_game_day_could_have_done(change):
    journal = Journal(HEADER)
    journal.intend(change)
    with pytest.raises(InputError, match="no game day made its entry 1"):
        journal_copy.decode(journal_copy.encode(journal), "the Lease")


def test_damaged_copy_points_to_the_folder():
    with pytest.raises(InputError, match="damaged; restore from the game day's folder"):
        journal_copy.decode("H4sI", "the Lease")


def test_change_that_cannot_be_copied_is_not_left_pending():
    journal = Journal(HEADER)
    journal.copy = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        journal.intend(Faulted("n1", "Node/n1"))
    assert journal.pending == []
