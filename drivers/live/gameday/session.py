"""What the steps of one game day share."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Final, NamedTuple, TypeVar

from twin.drivers.live.changes import Changer
from twin.drivers.live.client import LiveCluster
from twin.drivers.live.commands import Commands, StoppedError
from twin.drivers.live.gameday.expected import Expected
from twin.drivers.live.recorder import Recorder
from twin.scenarios.actions import Action

T = TypeVar("T")

POLL_S: Final = 0.2


class Session(NamedTuple):
    """Every change must go through `changer`."""

    cluster: LiveCluster
    changer: Changer
    recorder: Recorder
    commands: Commands
    expected: Expected
    say: Callable[[str], None]
    # Whether the cluster and its traffic have settled, for the step of this number.
    settled: Callable[[int], bool]
    # Returns why these actions would fail on the cluster as it now is, if they would.
    rehearse: Callable[[list[Action]], str]
    # Set by a step that is going to stop the day, once what it has begun has ended.
    faltering: threading.Event

    def sleep(self, seconds: float) -> None:
        """Raise StoppedError as soon as the game day stops."""
        if self.changer.stopped.wait(max(0, seconds)):
            raise StoppedError

    def wait_until(self, condition: Callable[[], bool]) -> None:
        self.sleep(0)
        while not condition():
            self.sleep(POLL_S)


def together(work: Callable[[T], object], items: Iterable[T]) -> None:
    """Work on all items together, as a zone's hosts fail. The first error is raised at once."""
    items = list(items)
    pool = ThreadPoolExecutor(len(items) or 1)
    futures = [pool.submit(work, item) for item in items]
    pool.shutdown(wait=False)
    for future in as_completed(futures):
        future.result()
