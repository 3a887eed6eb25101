"""Upgrades nodes in place: each is drained, maintained by the user's command, and uncordoned."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Final

from twin.drivers.live.commands import Commands
from twin.drivers.live.gameday.draining import DrainStep, drain
from twin.drivers.live.gameday.failing import confirm_back
from twin.drivers.live.gameday.session import Session, together
from twin.drivers.live.gameday.step import Step
from twin.drivers.live.gameday.targets import Permission
from twin.drivers.live.journal import Faulted, Ran
from twin.drivers.live.resources import NODES, Address
from twin.drivers.simulated.handlers import upgrade_rules
from twin.engine.spans import MINUTE_MS, SECOND_MS
from twin.engine.store import Store
from twin.errors import RefusedError, combined
from twin.reports.words import listing, span
from twin.scenarios import actions as a
from twin.scenarios.labels import LabelChange, parse_selector

_LONGEST_PAUSE_MS: Final = 10 * MINUTE_MS
_PAUSE_S: Final = 5
# A rehearsal marks a batch's nodes with this label, in the twin alone.
_NEXT: Final = LabelChange("k8s-twin/next", "true")


class UpgradeStep(Step[a.UpgradeNodes]):
    own_pace = True

    def play(self, session: Session) -> None:
        """After a failure, no further node is begun."""
        action = self.action
        waiting = deque(dict.fromkeys([*action.order, *self.nodes]))
        at_once = min(upgrade_rules(action, len(waiting)).max_unavailable, len(waiting))
        self._wait_until_safe(session, list(waiting))
        was_cordoned = {
            n for n in waiting if session.cluster.get(_at(n).path)["spec"].get("unschedulable")
        }
        for node in waiting if action.cordon_first else ():
            _cordon(session, node, True)
        turn = threading.Lock()

        errors: list[Exception] = []

        def work(node: str | None) -> None:
            try:
                while node:
                    self._maintain(session, node)
                    if node not in was_cordoned:
                        _cordon(session, node, None)
                    with turn:
                        if node := next(iter(waiting), None):
                            self._wait_until_safe(session, [node])
                            node = waiting.popleft() if waiting else None
            except Exception as error:
                waiting.clear()
                errors.append(error)
                # A maintenance that is under way on another node is safer finished than ended.
                if not session.expected.foresees(self.number, error):
                    session.faltering.set()

        together(work, [waiting.popleft() for _ in range(at_once)])
        if errors:
            raise min(errors, key=lambda error: session.expected.foresees(self.number, error))

    def details(self) -> str:
        return "in place, rehearsed again before it begins"

    def irreversible(self) -> str:
        return "the maintenance, which a stop cuts short; evicted pods do not move back"

    def refusal(self) -> str:
        action = self.action
        if action.replace or action.shares_surge_nodes:
            return "new nodes need the provider's API; use replace: false and no surge, or via"
        if action.on_timeout == "force" or action.respect_do_not_disrupt:
            return "only a provider does that; remove onTimeout and respectDoNotDisrupt, or use via"
        return ""

    def lacks(self, commands: Commands) -> str:
        why = "it needs what is done to each drained node; give --maintenance-command 'CMD {node}'"
        return "" if commands.maintenance else why

    def timeout_ms(self, commands: Commands) -> int:
        waits_ms = _LONGEST_PAUSE_MS + (self.action.drain_timeout_ms or 0)
        return len(self.nodes) * (waits_ms + round(2 * self._timeout_s(commands) * SECOND_MS))

    def permissions(self, store: Store) -> Iterator[Permission]:
        return DrainStep(self.number, None, a.Drain(node="any"), self.targets).permissions(store)

    def _timeout_s(self, commands: Commands) -> float:
        return 2 * self.action.down_for_ms / SECOND_MS + commands.timeout_s

    def _maintain(self, session: Session, node: str) -> None:
        changer, command = session.changer, session.commands.maintenance
        assert command is not None
        _cordon(session, node, True)
        if problems := list(drain(session, node, self.action.drain_timeout_ms, patient=True)):
            error = combined(problems, most=len(problems))
            raise error.reworded(f"node {node}: {error}")
        session.sleep(self.action.pause_ms / SECOND_MS)
        timeout_s = self._timeout_s(session.commands)
        if session.faltering.is_set():
            raise RefusedError(f"node {node}: not begun, since another has failed")
        host = changer.intend(Faulted(node, f"Node/{node}", time.time() + timeout_s, by_tool=True))
        unfinished = changer.intend(Ran("", f"the unfinished maintenance of {node}", {}))
        session.say(f"{node} is drained, and its maintenance begins")
        with changer.changing("commands"):
            command.run({"node": node}, f"the maintenance of {node}", timeout_s, changer.stopped)
        changer.mark([host], "made")
        changer.mark([unfinished], "settled")
        confirm_back(session, [node], timeout_s)

    def _wait_until_safe(self, session: Session, nodes: list[str]) -> None:
        """Pause for as long as the upgrade of these nodes would fail on the cluster as it is."""
        selector = parse_selector(str(_NEXT))
        unset = dict.fromkeys(("node", "zone_of", "nodes_of", "count"))
        upgrade = self.action.with_fields(**unset, selector=selector, order=tuple(nodes))
        actions: list[a.Action] = [*(a.Label(node=node, label=_NEXT) for node in nodes), upgrade]
        due_ms, told = session.recorder.now_ms + _LONGEST_PAUSE_MS, False
        while why := session.rehearse(actions):
            limit = span(_LONGEST_PAUSE_MS / SECOND_MS)
            if session.recorder.now_ms > due_ms or session.faltering.is_set():
                raise RefusedError(f"{listing(nodes)} did not become safe: {why}")
            if not told:
                session.say(f"Pausing before {listing(nodes)}, for up to {limit}: {why}")
            told = True
            session.sleep(_PAUSE_S)
        if told:
            session.say(f"Going on: {listing(nodes)} can now be drained safely")


def _at(node: str) -> Address:
    return Address(NODES, "", node)


def _cordon(session: Session, node: str, unschedulable: bool | None) -> None:
    session.changer.patch(_at(node), lambda _: {"spec": {"unschedulable": unschedulable}})
