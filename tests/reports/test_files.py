"""Replacing a file atomically."""

import errno

import pytest

from twin.errors import InputError
from twin.reports.files import replace_file


def test_a_file_is_replaced_whole_or_not_at_all_and_a_link_stays_one(tmp_path):
    def failing():
        yield b"half"
        raise OSError(errno.ENOSPC, "No space left on device")

    file, link = tmp_path / "file", tmp_path / "link"
    link.symlink_to(file)
    replace_file(link, [b"who", b"le"])
    with pytest.raises(OSError, match="No space"):
        replace_file(link, failing())
    assert link.is_symlink()
    assert file.read_bytes() == b"whole"
    assert sorted(tmp_path.iterdir()) == [file, link]


def test_the_draft_that_a_killed_process_left_goes_with_the_next_write(tmp_path):
    others = {".b[1].json.bak.7.partial", ".b[1].json.mine.partial"}
    for name in (".b[1].json.4711.partial", *others):
        (tmp_path / name).write_text("half")
    replace_file(tmp_path / "b[1].json", [b"whole"])
    assert {path.name for path in tmp_path.iterdir()} == {"b[1].json", *others}


def test_a_second_writer_is_told_and_leaves_the_first_one_its_draft(tmp_path):
    def raced():
        yield b"fir"
        with pytest.raises(InputError, match="file: another run is writing there"):
            replace_file(tmp_path / "file", [b"second"])
        yield b"st"

    replace_file(tmp_path / "file", raced())
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]
