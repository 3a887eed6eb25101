"""The progress bar of slow work."""

import os
import pty
import subprocess
import sys

SLOW_WORK = """
import sys
from twin.drivers.cli import progress
progress.DELAY_SECONDS = 0
with progress.progress("Sweeping [red]", 4) as bar:
    bar.advance(3)
    sys.stdin.readline()
"""


def test_slow_work_shows_progress_on_a_terminal_only():
    command = [sys.executable, "-c", SLOW_WORK]
    assert subprocess.run(command, input=b"\n", capture_output=True, check=True).stderr == b""
    screen, terminal = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "1", "TTY_INTERACTIVE": "1"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal, env=env):
        os.close(terminal)
        shown = b""
        while b"3/4" not in shown and len(shown) < 10_000:
            shown += os.read(screen, 1024)
    os.close(screen)
    assert b"Sweeping [red]" in shown
    assert b"3/4" in shown
    assert b"\x1b[32m" not in shown
