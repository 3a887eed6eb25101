"""The steps that take hosts down and bring them back. Only heartbeats show that they did."""

import time
from collections.abc import Callable, Sequence
from typing import Final

from twin.drivers.live.commands import CommandError, Commands
from twin.drivers.live.gameday.session import POLL_S, Session, together
from twin.drivers.live.gameday.step import A, Step
from twin.drivers.live.hosts import wait_until_back
from twin.drivers.live.journal import Entry, Faulted
from twin.drivers.live.observing.faults import Fault
from twin.drivers.live.recovering import may_land_until
from twin.engine.spans import NEVER_MS, SECOND_MS
from twin.events import NodeEvent
from twin.reports.words import listing, span
from twin.scenarios.actions import FailNode, RecoverNode

# The longest that it takes, at Kubernetes' default settings, to see that heartbeats have stopped.
_NOTICE_MS: Final = 15 * SECOND_MS


class _HostStep(Step[A]):
    def lacks(self, commands: Commands) -> str:
        why = "it needs the host; give --fault-command 'CMD {action} {node}', or via"
        return "" if self.tool or commands.fault else why

    def timeout_ms(self, commands: Commands) -> int:
        return round(3 * self._timeout_s(commands) * SECOND_MS) + _NOTICE_MS

    def _timeout_s(self, commands: Commands) -> float:
        return self.tool.timeout_s(commands) if self.tool else commands.timeout_s


class FailNodeStep(_HostStep[FailNode]):
    def play(self, session: Session) -> None:
        with session.recorder.observing() as observer:
            down = set(observer.down)
        # The game day must not bring back a host that it did not take down.
        hosts = [name for name in self.nodes if name not in down or _entries(session, [name])]
        recover = self._fail(session, hosts)
        if (for_ms := self.action.for_ms) is not None:
            since_ms = self._wait_until_down(session, for_ms)
            session.sleep((since_ms + for_ms - session.recorder.now_ms) / SECOND_MS)
            _mending(session, hosts, recover)

    def confirm(self, session: Session) -> None:
        if self.action.for_ms is None:
            self._wait_until_down(session, NEVER_MS)
        elif self.recovers:
            hosts = {entry.change.target for entry in _entries(session, self.nodes)}
            confirm_back(session, sorted(hosts), self._timeout_s(session.commands))

    @property
    def recovers(self) -> bool:
        return self.action.for_ms is not None and self.action.mode != "terminate"

    def details(self) -> str:
        return f"({self.action.mode})"

    def irreversible(self) -> str:
        if self.action.mode == "terminate":
            return "the machine is gone for good"
        if self.action.mode == "partition":
            return "pods evicted meanwhile do not move back"
        return "whatever its processes held in memory is lost"

    def refusal(self) -> str:
        if self.tool is None and self.action.mode not in ("crash", "partition"):
            return "a fault command knows crash and partition; use one of those, or via"
        no_undo = self.tool and self.tool.command and not self.tool.undo
        if no_undo and self.action.mode != "terminate":
            return "nothing would bring the host back; give via an undo"
        return ""

    def _fail(self, session: Session, hosts: list[str]) -> Callable[[], None]:
        """Return what recovers the hosts."""
        mode, timeout_s = self.action.mode, self._timeout_s(session.commands)
        event: NodeEvent = "partitioned" if mode == "partition" else "crashed"
        until = time.time() + timeout_s
        due_ms = session.recorder.now_ms + round(timeout_s * SECOND_MS)

        def intend(node: str) -> None:
            if mode != "terminate":
                session.changer.intend(Faulted(node, f"Node/{node}", until, self.tool is not None))

        def ask(node: str) -> None:
            with session.recorder.observing() as observer:
                observer.ask(Fault(node, event, session.recorder.now_ms, due_ms))

        def fail(node: str) -> None:
            intend(node)
            _act_on_host(session, mode, node)
            ask(node)

        if self.tool is None:
            together(fail, hosts)
            return lambda: _recover(session, hosts)
        together(intend, hosts)
        undo = self.tool.use(session, [target for target in self.targets if target.name in hosts])
        together(ask, hosts)
        return undo

    def _wait_until_down(self, session: Session, for_ms: int) -> int:
        """Return since when the hosts are down, once that is seen or may be `for_ms` ago."""
        while True:
            now_ms, since = session.recorder.now_ms, [0]
            with session.recorder.observing() as observer:
                faults = [fault for n in self.nodes if (fault := observer.fault_of.get(n))]
                alive = {f.node: observer.alive_ms(now_ms, f.node) for f in faults if f.awaited}
                if up := [f.node for f in faults if alive.get(f.node, 0) > f.due_ms]:
                    # The step's failure says it, so it need not be a doubt as well.
                    observer.faults = [each for each in observer.faults if each.node not in up]
                    limit = span(self._timeout_s(session.commands))
                    raise CommandError(
                        f"{listing(up)} did not fail: its kubelet still reports after {limit}"
                    )
                since += [f.landed_ms or max(f.asked_ms, alive.get(f.node, 0)) for f in faults]
                landed = [fault.node for fault in faults if fault.landed_ms is not None]
            unseen = (e for e in _entries(session, landed) if e.state == "intended")
            session.changer.mark(unseen, "made")
            if not alive or now_ms >= max(since) + for_ms:
                return max(since)
            session.sleep(POLL_S)


class RecoverNodeStep(_HostStep[RecoverNode]):
    harmless = True

    def play(self, session: Session) -> None:
        def recover() -> None:
            if self.tool:
                self.tool.use(session, self.targets)
            else:
                _recover(session, self.nodes)

        _mending(session, self.nodes, recover)

    def confirm(self, session: Session) -> None:
        confirm_back(session, self.nodes, self._timeout_s(session.commands))

    @property
    def recovers(self) -> bool:
        return True


def confirm_back(session: Session, nodes: Sequence[str], timeout_s: float) -> None:
    """A host whose fault was never seen is not back while that fault may still land."""
    entries = _entries(session, nodes)
    hosts = {node: may_land_until(_entries(session, [node])) for node in nodes}
    states = wait_until_back(lambda: session.cluster, hosts, timeout_s, session.sleep)
    back = {node for node, state in states.items() if state in ("back", "ready")}
    session.changer.mark((entry for entry in entries if entry.change.target in back), "settled")
    if down := sorted(states.keys() - back):
        raise CommandError(f"{listing(down)} is not back and Ready, after up to {span(timeout_s)}")


def _mending(session: Session, nodes: list[str], recover: Callable[[], None]) -> None:
    """Recover the hosts, and tell the observer both before and after.

    A heartbeat may come while the command runs, or up to a period after it has returned.
    """

    def mend() -> None:
        with session.recorder.observing() as observer:
            for node in nodes:
                observer.mend(session.recorder.now_ms, node)

    mend()
    recover()
    mend()


def _recover(session: Session, nodes: list[str]) -> None:
    together(lambda node: _act_on_host(session, "recover", node), nodes)


def _act_on_host(session: Session, action: str, node: str) -> None:
    with session.changer.changing("commands"):
        session.commands.act_on_host(action, node, session.changer.stopped)


def _entries(session: Session, nodes: Sequence[str]) -> list[Entry]:
    return [each for each in session.changer.journal.of(Faulted) if each.change.target in nodes]
