"""Runs a game day from taking the lock until the cluster is as it was."""

import secrets
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Final

from twin.drivers.live.changes import Changer
from twin.drivers.live.client import LiveCluster
from twin.drivers.live.folder import LiveFolder
from twin.drivers.live.gameday import health, preflight
from twin.drivers.live.gameday.alerts import Alerts
from twin.drivers.live.gameday.calm import Calm
from twin.drivers.live.gameday.expected import Expected
from twin.drivers.live.gameday.following import Follower, Stop
from twin.drivers.live.gameday.plan import Plan, undo_commands
from twin.drivers.live.gameday.player import Player
from twin.drivers.live.gameday.rehearsing import why_unsafe
from twin.drivers.live.gameday.session import Session
from twin.drivers.live.gameday.traffic import Traffic
from twin.drivers.live.gameday.view import LiveView
from twin.drivers.live.journal import FORMAT, Header, Journal, discard_restored
from twin.drivers.live.load.counting import Load
from twin.drivers.live.lock import Lock
from twin.drivers.live.recorder import Recorder, start_recording
from twin.drivers.live.restoring import cluster_uid, restore
from twin.drivers.live.undoing import Restoration
from twin.drivers.simulated.prepared import PreparedCluster
from twin.engine.spans import NEVER_MS
from twin.reports.rehearsal import Rehearsal
from twin.run import Run

_RESTORE_PATIENCE_S: Final = 60


@dataclass
class GameDay:
    cluster: LiveCluster
    prepared: PreparedCluster
    plan: Plan
    traffic: Traffic
    alerts: Alerts
    forecast: Rehearsal
    folder: LiveFolder
    max_gap_ms: int
    signals: list[int]
    say: Callable[[str], None]
    # It is told whether the folder has been written.
    on_restored: Callable[[Restoration, bool], None]
    color: bool = False

    def play(self) -> tuple[Run, Stop]:
        """Once the lock was asked for, a restore is always attempted, and `on_restored` called."""
        preflight.probe_plan(self.cluster, self.plan, self.prepared.base.store)
        journal = Journal(self._header())
        self._commands = self.plan.commands._replace(undo=journal.header.undo_commands)
        self._changer = changer = Changer(self.cluster, journal)
        with journal, Lock(self.cluster, journal) as lock, ExitStack() as flowing:
            try:
                discard_restored(self.folder.path)
                lock.acquire(self.folder.path)
                load = flowing.enter_context(
                    self.traffic.flowing(self.cluster, changer, self.signals)
                )
                recorder = self._look_again()
                self.folder.begin(recorder.base.initial, self.forecast)
                journal.keep_in(self.folder.path)
                with recorder, self.alerts:
                    self.folder.started(datetime.now().astimezone())
                    run, stop = self._disrupt(recorder, load, lock)
                # The restore removes Locust's pod, so a day in no hurry awaits its last requests.
                if not stop.why:
                    return load.complete(run, recorder.zero), stop
            finally:
                self._restore(lock)
            return load.complete(run, recorder.zero), stop

    def _header(self) -> Header:
        game, commands = secrets.token_hex(8), self.plan.commands
        tools = [step.tool for step in self.plan.steps if step.tool]
        return Header(
            FORMAT,
            game,
            self.cluster.kubeconfig,
            self.cluster.context,
            cluster_uid(self.cluster),
            commands.fault.words if commands.fault else (),
            commands.fault.working_directory if commands.fault else "",
            max([commands.timeout_s, *(tool.timeout_s(commands) for tool in tools)]),
            undo_commands(self.plan.scenario, game),
        )

    def _look_again(self) -> Recorder:
        """The user may have taken long to confirm, so read and check the cluster again."""
        scenario, profile = self.plan.scenario, self.prepared.profile
        self.alerts.check()
        recorder = start_recording(self.cluster, scenario.config(profile))
        health.check_workloads(recorder.base.initial, scenario, profile)
        health.check_as_forecast(self.plan, self.prepared.base.initial, recorder.base.initial)
        if self.signals:
            raise KeyboardInterrupt
        return recorder

    def _disrupt(self, recorder: Recorder, load: Load, lock: Lock) -> tuple[Run, Stop]:
        plan, runs = self.plan, [each.run for each in self.forecast.runs]
        view, expected = LiveView(runs, recorder.base.initial, self.say), Expected(runs)
        calm = Calm(recorder, expected, plan.scenario)
        session = Session(
            self.cluster,
            self._changer,
            recorder,
            self._commands,
            expected,
            lambda text: view.say(text),
            calm.settled,
            partial(why_unsafe, self.cluster, self.prepared, plan.scenario, self.forecast),
            threading.Event(),
        )
        player = Player(plan.steps, session)
        follower = Follower(
            plan, session, player, load, calm, self.alerts, lock, self.max_gap_ms, self.signals
        )
        with view.on_terminal(self.color) if sys.stderr.isatty() else ExitStack():
            player.start()
            stop = follower.follow(self.folder, view)
            self._changer.stopped.set()
            if stop.why:
                view.say(f"Stopping: {stop.why}")
        until_ms = min(recorder.now_ms, stop.at_ms, plan.scenario.duration_ms or NEVER_MS)
        run = recorder.finish(stop.because, until_ms)
        failing = (f"requests to {each} are failing" for each in calm.failing())
        doubts = (*run.doubts, *filter(None, (step.doubt(session) for step in plan.steps)))
        return replace(run, unsettled=(*run.unsettled, *failing), doubts=doubts), stop

    def _restore(self, lock: Lock) -> None:
        changer = self._changer
        changer.close("commands")
        finish_writes = partial(changer.close, "writes")
        restoration = restore(
            changer.journal,
            lambda: self.cluster,
            self._commands._replace(timeout_s=changer.journal.header.fault_timeout_seconds),
            _RESTORE_PATIENCE_S,
            self.say,
            finish_writes,
        )
        if restoration.failed:
            lock.try_to_renew()
        self.on_restored(restoration, changer.journal.on_disk)
