"""Runs a game day from its first step until the cluster is as it was."""

import secrets
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NamedTuple

from twin.drivers.live import journal as journals
from twin.drivers.live import lock
from twin.drivers.live.changes import Changer
from twin.drivers.live.client import ApiError, LiveCluster
from twin.drivers.live.faults import FaultCommand
from twin.drivers.live.folder import LiveFolder
from twin.drivers.live.gameday import health, preflight
from twin.drivers.live.gameday.plan import Plan
from twin.drivers.live.gameday.player import Player
from twin.drivers.live.gameday.step import Session
from twin.drivers.live.gameday.traffic import Traffic
from twin.drivers.live.gameday.view import LiveView
from twin.drivers.live.load import Load
from twin.drivers.live.recorder import Recorder, start_recording
from twin.drivers.live.restoring import Restoration, cluster_uid, restore
from twin.drivers.simulated.prepared import PreparedCluster
from twin.engine.spans import MINUTE_MS, NEVER_MS, SECOND_MS
from twin.errors import ClusterUnreachableError
from twin.reports.rehearsal import Rehearsal
from twin.reports.verdict.judge import Judge
from twin.reports.words import span
from twin.run import Ending, Run

_TICK_S: Final = 0.1
_JUDGE_PERIOD_MS: Final = 250
# How much longer than forecast a cluster may take to settle.
_OVERTIME_MS: Final = 3 * MINUTE_MS
RESTORE_PATIENCE_S: Final = 60


class Stop(NamedTuple):
    because: Ending
    # What to tell the user, if the day was cut short.
    why: str = ""


@dataclass
class GameDay:
    cluster: LiveCluster
    prepared: PreparedCluster
    plan: Plan
    traffic: Traffic
    forecast: Rehearsal
    folder: LiveFolder
    faults: FaultCommand | None
    # How long the watches may be disconnected before the game day stops.
    max_gap_ms: int
    # Gains an entry when the user wants us to stop.
    signals: list[int]
    say: Callable[[str], None]
    on_restored: Callable[[Restoration], None]
    color: bool = False

    def play(self) -> tuple[Run, Stop]:
        """Once the journal exists, a restore is always attempted, and `on_restored` is called."""
        scenario = self.plan.scenario
        preflight.probe_plan(self.cluster, self.plan, self.prepared.base.store)
        journal = journals.Journal(self._header())
        changer = Changer(self.cluster, journal, self.faults)
        with journal, ExitStack() as flowing:
            try:
                lock.acquire(self.cluster, journal, self.folder.path)
                load = flowing.enter_context(
                    self.traffic.flowing(self.cluster, changer, self.signals)
                )
                # The user may have taken long to confirm, so read and check the cluster again.
                recorder = start_recording(self.cluster, scenario.config(self.prepared.profile))
                health.check_workloads(recorder.base.initial, scenario, self.prepared.profile)
                health.check_as_forecast(
                    self.plan, self.prepared.base.initial, recorder.base.initial
                )
                if self.signals:
                    raise KeyboardInterrupt
                self.folder.begin(recorder.base.initial, self.forecast)
                journal.keep_in(self.folder.path)
                with recorder:
                    ending, run = self._disrupt(journal, changer, recorder, load)
                run = load.complete(run, recorder.zero)
            finally:
                flowing.close()
                self.on_restored(
                    restore(journal, lambda: self.cluster, self.faults, RESTORE_PATIENCE_S)
                )
        return run, ending

    def _header(self) -> journals.Header:
        return journals.Header(
            journals.FORMAT,
            secrets.token_hex(8),
            self.cluster.kubeconfig,
            self.cluster.context,
            cluster_uid(self.cluster),
            self.faults.words if self.faults else (),
            str(Path.cwd()),
        )

    def _disrupt(
        self, journal: journals.Journal, changer: Changer, recorder: Recorder, load: Load
    ) -> tuple[Stop, Run]:
        view = LiveView([each.run for each in self.forecast.runs], recorder.base.initial, self.say)
        session = Session(self.cluster, changer, recorder, threading.Event())
        player = Player(self.plan.steps, session, lambda text: view.say(text))
        over, lock_lost = threading.Event(), threading.Event()
        holding = (journal.header.id, over, lock_lost)
        with ExitStack() as exits:
            if sys.stderr.isatty():
                exits.enter_context(view.on_terminal(self.color))
            exits.callback(over.set)
            exits.callback(player.stop)
            threading.Thread(target=self._hold_lock, args=holding, daemon=True).start()
            player.start()
            ending = self._follow(recorder, player, load, view, lock_lost)
            until_ms = min(recorder.now_ms, self.plan.scenario.duration_ms or NEVER_MS)
            if ending.why:
                view.say(f"Stopping: {ending.why}")
            player.stop()
            return ending, recorder.finish(ending.because, until_ms)

    def _follow(
        self,
        recorder: Recorder,
        player: Player,
        load: Load,
        view: LiveView,
        lock_lost: threading.Event,
    ) -> Stop:
        judge = Judge(recorder.base.initial, self.plan.scenario)
        fed_ms = judged_ms = counted_s = 0
        while True:
            events = recorder.pump(_TICK_S)
            now_ms = recorder.now_ms
            complete_s = max(counted_s, int(now_ms / SECOND_MS - load.lag_s))
            rows, counted_s = load.rows(recorder.zero, range(counted_s, complete_s)), complete_s
            for event in events:
                # The judge needs events in time order, but inferred ones can lie in the past.
                fed_ms = max(fed_ms, event.time_ms)
                judge.observe(event._replace(time_ms=fed_ms))
            for row in rows:
                judge.observe_traffic(row)
            self.folder.append(events, rows, recorder.take_applied())
            view.show(now_ms, events, rows)
            if player.crash:
                raise player.crash
            if now_ms - judged_ms >= _JUDGE_PERIOD_MS:
                judged_ms = now_ms
                if finding := judge.violated(now_ms):
                    return Stop("aborted", f"{finding.workload or ''} {finding.summary}".strip())
            if lock_lost.is_set():
                return Stop("interrupted", "someone has removed the lock")
            if ending := self._cut_short(recorder, load) or self._over(recorder, player):
                return ending

    def _cut_short(self, recorder: Recorder, load: Load) -> Stop | None:
        if self.signals:
            return Stop("interrupted", "interrupted")
        since = recorder.watches.blind_since
        if since and (time.monotonic() - since) * SECOND_MS > self.max_gap_ms:
            blind_for = span(time.monotonic() - since)
            return Stop("lostSight", f"no sight for {blind_for}: {recorder.watches.reason}")
        if service := load.stopped():
            return Stop("lostSight", f"Locust has stopped sending to {service}")
        return None

    def _over(self, recorder: Recorder, player: Player) -> Stop | None:
        now_ms = recorder.now_ms
        if (duration_ms := self.plan.scenario.duration_ms) is not None:
            return Stop("duration") if now_ms >= duration_ms else None
        # Run at least as long as the forecast: the API cannot show that a container is yet to exit.
        ends_ms = [each.run.ended_ms for each in self.forecast.runs]
        if player.done and now_ms >= min(ends_ms) and recorder.settled():
            return Stop("settled")
        if now_ms > self.plan.expected_end_ms + _OVERTIME_MS:
            return Stop("horizon", "the cluster has not settled, long after the forecast did")
        return None

    def _hold_lock(self, holder: str, over: threading.Event, lost: threading.Event) -> None:
        while not over.wait(lock.RENEW_PERIOD_S):
            try:
                if not lock.renew(self.cluster, holder):
                    lost.set()
            except (ApiError, ClusterUnreachableError):
                # The watches fail too, and `max_gap_ms` decides when that stops the game day.
                continue
