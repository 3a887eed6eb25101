"""`--out` replaces our own files, whole or not at all, and nobody else's."""

import errno
import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from twin.errors import InputError
from twin.reports.folder import reserved, staged
from twin.reports.folder.ledger import LEDGER, WORK_PREFIX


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
@pytest.mark.usefixtures("ctrl_c")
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
    with pytest.raises(KeyboardInterrupt):
        swap_with(lambda: signal.raise_signal(signal.SIGINT))
    assert contents(tmp_path) == NEW


@pytest.mark.parametrize("earlier", [OLD, {}], ids=["over a run", "into a new folder"])
def test_kill_at_any_moment_is_cleared_up_by_the_next_run(earlier, tmp_path, monkeypatch):
    out, killed = tmp_path / "out", []

    def keeping_a_copy(call):
        def spy(*arguments, **keywords):
            killed.append(tmp_path / f"killed-{len(killed)}")
            shutil.copytree(out, killed[-1])
            return call(*arguments, **keywords)

        return spy

    if earlier:
        write(out, earlier)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", keeping_a_copy(Path.rename))
        patch.setattr(shutil, "rmtree", keeping_a_copy(shutil.rmtree))
        write(out, NEW, keeping_a_copy(lambda: None))
    assert len(killed) >= len(earlier) + len(NEW) + 3
    for folder in killed:
        assert list(folder.glob(".twin-writing-*"))
        with reserved(folder):
            assert contents(folder) == (NEW if folder == killed[-1] else earlier)
        assert not list(folder.glob(".twin-writing-*"))
        write(folder, {"other": "next"})
        assert contents(folder) == {"other": "next"}


def test_draft_of_a_killed_report_goes_too(tmp_path):
    (tmp_path / ".report.html.4711.partial").write_text("half")
    (tmp_path / ".twin-writing-left/new").mkdir(parents=True)
    write(tmp_path, OLD)
    assert {path.name for path in tmp_path.iterdir()} == {LEDGER, "timeline.csv", "seeds"}


def test_draft_of_another_programs_file_stays(tmp_path):
    draft = tmp_path / ".film.mp4.4711.partial"
    draft.write_text("half")
    with pytest.raises(InputError, match="holds files that twin did not write"):
        write(tmp_path, OLD)
    write(tmp_path / "out", OLD)
    draft = draft.rename(tmp_path / "out" / draft.name)
    write(tmp_path / "out", NEW)
    assert draft.read_text() == "half"


def test_second_run_is_told_and_takes_nothing_from_the_first(tmp_path):
    def race():
        with pytest.raises(InputError, match="out: another run is writing there"):
            write(tmp_path / "out", OLD)

    with ThreadPoolExecutor(1) as other, reserved(tmp_path / "out"):
        other.submit(race).result()
        write(tmp_path / "out", NEW, lambda: (race(), other.submit(race).result()))
    assert contents(tmp_path / "out") == NEW
    write(tmp_path / "out", OLD)
    assert contents(tmp_path / "out") == OLD


def test_file_system_without_locks_is_written_to_and_keeps_what_may_be_live(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", unsupported)
    out = tmp_path / "run"
    write(out, OLD)
    (work := out / f"{WORK_PREFIX}other").mkdir()
    write(out, {"timeline.csv": "new"})
    assert contents(out) == {"timeline.csv": "new"}
    assert work.is_dir()
