"""Starts `twin` as a process, and follows the timeline that it writes."""

import subprocess
from contextlib import contextmanager

from tests.cluster.control_plane import until
from tests.command_line import TWIN
from tests.paths import ROOT


def start(command):
    """Its standard error is joined to its output."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL, **pipes)


def start_twin(*argv):
    return start([*TWIN, *map(str, argv)])


@contextmanager
def running(command):
    """Start it, and kill it if it outlasts the block."""
    with start(command) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_row(process, folder, *words):
    """Wait until the timeline that a command is writing has a row with all of the words."""

    def written():
        timeline = folder / "timeline.csv"
        rows = timeline.read_text().splitlines() if timeline.exists() else []
        found = any(all(word in row for word in words) for row in rows)
        assert found or process.poll() is None, process.communicate()[0]
        return found

    until(written, 120, f"a row with {words}")
