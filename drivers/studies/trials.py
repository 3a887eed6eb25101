"""A trial, which is one run that a study asks for, and the worker that runs trials."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple

from msgspec.structs import replace

from twin.drivers.simulated.prepared import PreparedCluster
from twin.drivers.simulated.rehearse import roll_out_judged, run_judged
from twin.errors import InputError
from twin.events import Event
from twin.reports.studies.outcome import Outcome, Stranding
from twin.reports.verdict.judgement import FailOn, Judgement
from twin.scenarios.format import Scenario

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest

_NOT_OF_THE_ROLLOUT: Final = {"steps", "params", "name", "description"}


@dataclass(frozen=True)
class Proposal:
    """Manifests to roll out before time zero, as `-f` does."""

    manifests: "tuple[Manifest, ...]"

    @cached_property
    def digest(self) -> str:
        return digest([(m.namespace, m.body, m.complete, m.reduced) for m in self.manifests])


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    seed: int
    proposal: Proposal | None = None
    fail_on: FailOn = "error"
    # Whether to look for the first `wait` that ends with pods Pending.
    watch_pending: bool = False

    @cached_property
    def key(self) -> str:
        """Trials with equal keys have equal outcomes on the same cluster."""
        change = self.proposal and self.proposal.digest
        scenario = self.scenario.written(), files_digest(self.scenario)
        return digest([scenario, self.seed, change, self.fail_on, self.watch_pending])


class _RolledOut(NamedTuple):
    prepared: PreparedCluster
    judgement: Judgement | None
    placed: dict[str, list[str]]


class Worker:
    """Runs trials on one cluster. It caches the last rollout, which a sweep's targets share."""

    def __init__(self, prepared: PreparedCluster) -> None:
        self._prepared = prepared
        self._rolled_out: dict[str, _RolledOut] = {}

    def perform(self, trials: Sequence[Trial]) -> list[Outcome]:
        outcomes = []
        for trial in trials:
            try:
                outcomes.append(self._perform(trial))
            except InputError as error:
                outcomes.append(Outcome(trial.seed, Judgement("UNKNOWN"), refusal=str(error)))
        return outcomes

    def _perform(self, trial: Trial) -> Outcome:
        prepared, rollout, placed = self._roll_out(trial)
        run, judgement = run_judged(prepared, trial.scenario, trial.seed, trial.fail_on)
        stranding = _stranding(run.timeline) if trial.watch_pending else None
        bound = (e for e in run.timeline if e.event == "scheduled" and e.owner_kind != "DaemonSet")
        new_nodes = tuple(sorted({event.node for event in bound} - run.initial.nodes.keys()))
        judgement = _without_info(judgement)
        return Outcome(
            trial.seed, judgement, run.ended_ms, rollout, stranding, "", new_nodes, placed
        )

    def _roll_out(self, trial: Trial) -> _RolledOut:
        if (proposal := trial.proposal) is None:
            return _RolledOut(self._prepared, None, {})
        fields = trial.scenario.written()
        fields = {k: v for k, v in fields.items() if k not in _NOT_OF_THE_ROLLOUT}
        key = digest([fields, trial.seed, proposal.digest, trial.fail_on])
        if key not in self._rolled_out:
            prepared, (run, judgement) = roll_out_judged(
                self._prepared, proposal.manifests, trial.scenario, trial.seed, trial.fail_on
            )
            placed: dict[str, list[str]] = {}
            for event in run.timeline:
                if event.places:
                    placed.setdefault(event.workload, []).append(event.node)
            self._rolled_out = {key: _RolledOut(prepared, _without_info(judgement), placed)}
        return self._rolled_out[key]


def first_refusal(outcomes: Sequence[Outcome]) -> str:
    return next((outcome.refusal for outcome in outcomes if outcome.refusal), "")


def digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def files_digest(scenario: Scenario) -> str:
    """Hash the files that the steps apply or delete; empty if there are none."""
    actions = (step.action for step in scenario.steps)
    named = [scenario.folder / a.manifest_file for a in actions if a.manifest_file]
    files = [file for path in named for file in (path, *sorted(path.rglob("*")))]
    return digest([_content(file) for file in files]) if files else ""


def _content(path: Path) -> str:
    try:
        return hashlib.blake2b(path.read_bytes()).hexdigest()
    except OSError:
        return ""


def _without_info(judgement: Judgement) -> Judgement:
    return replace(judgement, findings=tuple(f for f in judgement.findings if f.severity != "info"))


def _stranding(timeline: Sequence[Event]) -> Stranding | None:
    waiting: dict[tuple[str, str], Event] = {}
    # Pods that are Pending after the first wait are not counted: no node had been removed yet.
    from_the_start: list[str] | None = None
    for event in timeline:
        if event.event == "unschedulable" and event.owner_kind != "DaemonSet":
            waiting[event.namespace, event.name] = event
        elif event.kind == "Pod" and event.event in {"scheduled", "deleted"}:
            waiting.pop((event.namespace, event.name), None)
        elif (event.kind, event.event, event.detail) == ("Step", "finished", "wait"):
            stuck = [each.workload for each in waiting.values()]
            from_the_start = stuck if from_the_start is None else from_the_start
            if new := [w for w in dict.fromkeys(stuck) if stuck.count(w) > from_the_start.count(w)]:
                message = next(e.detail for e in waiting.values() if e.workload == new[0])
                return Stranding(int(event.name), tuple(new), message)
    return None
