"""Replacing a file atomically."""

import errno

import pytest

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
