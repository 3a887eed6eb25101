"""Follows a game day as it plays: records it, shows it, and says when it is over."""

import time
from dataclasses import dataclass
from typing import Final, NamedTuple

from twin.drivers.live.folder import LiveFolder
from twin.drivers.live.gameday.alerts import Alerts
from twin.drivers.live.gameday.calm import Calm
from twin.drivers.live.gameday.plan import Plan
from twin.drivers.live.gameday.player import Player
from twin.drivers.live.gameday.session import Session
from twin.drivers.live.gameday.view import LiveView
from twin.drivers.live.load.counting import Load
from twin.drivers.live.lock import Lock
from twin.engine.spans import MINUTE_MS, NEVER_MS, SECOND_MS
from twin.events import Event, cluster_event
from twin.reports.render.outline import sentence
from twin.reports.verdict.judge import Judge
from twin.reports.words import span
from twin.run import Ending, TrafficRow

_TICK_S: Final = 0.1
_JUDGE_PERIOD_MS: Final = 250
# How much longer than forecast a cluster may take to settle.
_OVERTIME_MS: Final = 3 * MINUTE_MS


class Stop(NamedTuple):
    because: Ending
    # What to tell the user, if the day was cut short.
    why: str = ""
    # When the day ended, if that was before now.
    at_ms: int = NEVER_MS


@dataclass
class Follower:
    plan: Plan
    session: Session
    player: Player
    load: Load
    calm: Calm
    alerts: Alerts
    lock: Lock
    # How long the cluster or Prometheus may be out of sight before the game day stops.
    max_gap_ms: int
    # Gains an entry when the user wants us to stop.
    signals: list[int]

    def __post_init__(self) -> None:
        self._recorder = self.session.recorder
        self._judge = Judge(self._recorder.base.initial, self.plan.scenario)
        self._judged_ms = 0

    def follow(self, folder: LiveFolder, view: LiveView) -> Stop:
        recorder, counted_s = self._recorder, 0
        while True:
            events = recorder.pump(_TICK_S)
            now_ms = recorder.now_ms
            complete_s = max(counted_s, int(now_ms / SECOND_MS - self.load.lag_s))
            rows = self.load.rows(recorder.zero, range(counted_s, complete_s))
            counted_s = complete_s
            self._observe(events, rows)
            folder.append(events, rows, recorder.take_applied())
            view.show(now_ms, events, rows)
            if self.player.crash:
                raise self.player.crash
            if stop := self._aborted(now_ms) or self._cut_short() or self._over(now_ms, counted_s):
                return stop

    def _observe(self, events: list[Event], rows: list[TrafficRow]) -> None:
        self.calm.observe(rows)
        for event in events:
            self._judge.observe(event)
        for row in rows:
            self._judge.observe_traffic(row)

    def _aborted(self, now_ms: int) -> Stop | None:
        if why := self.player.failure or self.alerts.broken:
            self._recorder.add(cluster_event(now_ms, "aborted", "", why))
            return Stop("aborted", why)
        if now_ms - self._judged_ms >= _JUDGE_PERIOD_MS:
            self._judged_ms = now_ms
            if finding := self._judge.violated(now_ms):
                return Stop("aborted", sentence(finding))
        return None

    def _cut_short(self) -> Stop | None:
        if self.lock.lost:
            return Stop("interrupted", "someone has removed the lock")
        if self.signals:
            return Stop("interrupted", "interrupted")
        watches = self._recorder.watches
        for blind_s, reason in (
            (time.monotonic() - (watches.blind_since or time.monotonic()), watches.reason),
            (self.alerts.blind_for_s, self.alerts.reason or "Prometheus does not answer"),
        ):
            if blind_s * SECOND_MS > self.max_gap_ms:
                return Stop("lostSight", f"no sight for {span(blind_s)}: {reason}")
        if service := self.load.stopped():
            return Stop("lostSight", f"Locust has stopped sending to {service}")
        return None

    def _over(self, now_ms: int, counted_s: int) -> Stop | None:
        if (duration_ms := self.plan.scenario.duration_ms) is not None:
            return Stop("duration") if now_ms >= duration_ms else None
        expected, player = self.session.expected, self.player
        # The API cannot show that a container is yet to exit, so last as long as the forecast.
        due = player.done and now_ms >= expected.shortest_ms - player.ahead_ms
        if due and (end_ms := self.calm.end_ms(counted_s)) is not None:
            return Stop("settled", at_ms=end_ms)
        if now_ms > expected.longest_ms - player.ahead_ms + player.allowance_ms + _OVERTIME_MS:
            return Stop("horizon", "the cluster has not settled, long after the forecast did")
        return None
