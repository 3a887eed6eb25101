"""What a study keeps of one run."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct

from twin.reports.rehearsal import Rehearsal, worst_first
from twin.reports.verdict.judgement import FailOn, Judged, Judgement
from twin.run import Initial, Run


class Stranding(Struct, frozen=True, rename="camel"):
    """The first `wait` step that ended with new pods which no node would take."""

    step: int
    workloads: tuple[str, ...]
    message: str


class Outcome(Struct, frozen=True, rename="camel", omit_defaults=True):
    seed: int
    # Findings of severity `info` are left out.
    judgement: Judgement
    ended_ms: int = 0
    # The judgement of the rollout, if a proposed change was rolled out before the scenario.
    rollout: Judgement | None = None
    stranding: Stranding | None = None
    # Why the run could not be made; the verdict is then UNKNOWN.
    refusal: str = ""
    # The nodes that joined during the run, and got a pod other than a DaemonSet's.
    new_nodes: tuple[str, ...] = ()
    # For each workload, the nodes on which the rollout placed its pods.
    placed: dict[str, list[str]] = {}

    @property
    def passed(self) -> bool:
        rolled_out = self.rollout is None or self.rollout.verdict == "PASS"
        return rolled_out and self.judgement.verdict == "PASS"


def together(
    outcomes: Sequence[Outcome], without: Sequence[Outcome] = (), fail_on: FailOn = "error"
) -> Rehearsal:
    """Combine one scenario's seeds, as `twin run` does. The runs have no timeline."""
    runs = [_judged(outcome, outcome.judgement) for outcome in outcomes]
    rehearsal = Rehearsal("", worst_first(runs), fail_on=fail_on)
    rollouts = [_judged(outcome, outcome.rollout) for outcome in outcomes if outcome.rollout]
    if not rollouts:
        return rehearsal
    rollout = worst_first(rollouts)[0]
    if not without:
        return replace(rehearsal, rollout=rollout)
    # If the scenario names an object that only the change creates, it cannot run without it.
    before = None if any(outcome.refusal for outcome in without) else together(without)
    return rehearsal.against(before, rollout)


def _judged(outcome: Outcome, judgement: Judgement) -> Judged:
    return Judged(Run("twin", outcome.seed, Initial(), [], outcome.ended_ms, "duration"), judgement)
