"""`--out` replaces our own files, whole or not at all, and nobody else's."""

import errno
import json
import signal
from pathlib import Path

import pytest

from twin.errors import InputError
from twin.reports.folder import staged
from twin.reports.folder.staging import LEDGER


def write(out, files, then=lambda: None):
    with staged(out) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        then()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != LEDGER)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


OLD = {"timeline.csv": "old", "seeds/2/timeline.csv": "old", "seeds/3/timeline.csv": "old"}
NEW = {"timeline.csv": "new", "inputs/scenario.yaml": "new"}


def test_earlier_run_is_replaced_and_added_files_stay(tmp_path):
    write(tmp_path, OLD)
    (tmp_path / "seeds/2/notes.md").write_text("mine")
    write(tmp_path, NEW)
    assert contents(tmp_path) == NEW | {"seeds/2/notes.md": "mine"}
    assert not (tmp_path / "seeds/3").exists()


@pytest.mark.parametrize("name", ["thesis.txt", "timeline.csv", "run.json", ".git/HEAD"])
def test_folder_of_other_files_is_refused(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="--out"):
        write(tmp_path, NEW)
    assert contents(tmp_path) == {name: "{}"}


def test_added_file_is_never_overwritten(tmp_path):
    write(tmp_path, OLD)
    (tmp_path / "inputs").mkdir()
    (tmp_path / "inputs/scenario.yaml").write_text("mine")
    with pytest.raises(InputError, match="is in the way"):
        write(tmp_path, NEW)
    assert contents(tmp_path) == OLD | {"inputs/scenario.yaml": "mine"}


def test_ledger_reaches_nothing_outside_the_folder(tmp_path):
    out, other = tmp_path / "out", tmp_path / "other"
    write(other, {"kept": "mine"})
    write(out, OLD)
    (out / "link").symlink_to(other)
    names = [*OLD, "../other/kept", str(other / "kept"), "link/kept"]
    (out / LEDGER).write_text(json.dumps({"format": 1, "files": names}))
    write(out, NEW)
    assert contents(other) == {"kept": "mine"}


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), InputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_failure_while_writing_leaves_things_as_they_were(error, raised, tmp_path):
    def fail():
        raise error

    write(tmp_path / "earlier", OLD)
    for out in (tmp_path / "earlier", tmp_path / "fresh/run"):
        with pytest.raises(raised):
            write(out, NEW, fail)
    assert contents(tmp_path / "earlier") == OLD
    assert not (tmp_path / "fresh").exists()


@pytest.mark.parametrize("nth", range(7))
def test_trouble_in_the_swap_leaves_one_whole_run(nth, tmp_path, monkeypatch):
    rename = Path.rename

    def swap_with(trouble):
        calls = iter(range(100))

        def troubled(source, target):
            if next(calls) == nth:
                trouble()
            return rename(source, target)

        monkeypatch.setattr(Path, "rename", troubled)
        write(tmp_path, NEW)

    def fill_disk():
        raise OSError(errno.ENOSPC, "No space left")

    write(tmp_path, OLD)
    with pytest.raises(InputError):
        swap_with(fill_disk)
    assert contents(tmp_path) == OLD
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            swap_with(lambda: signal.raise_signal(signal.SIGINT))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert contents(tmp_path) == NEW
