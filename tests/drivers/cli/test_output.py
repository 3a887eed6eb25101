"""Standard output that cannot be written to."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.command_line import TWIN


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's /dev/full")
def test_standard_output_on_a_full_disk_is_one_line_and_exit_2():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*TWIN, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert line.startswith("error: standard output: cannot write there (No space left")


def test_a_closed_pipe_is_quiet_and_keeps_the_exit_code():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*TWIN, "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
