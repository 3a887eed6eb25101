"""The result of `twin audit`, which every format shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from twin.graph import Graph
from twin.reports.audit.change import DECIDING
from twin.reports.audit.faults import KINDS, Kind, Tried
from twin.reports.audit.fixes import Fixes
from twin.reports.audit.harms import Harm
from twin.reports.audit.risks import Risk
from twin.reports.render.places import Place
from twin.reports.verdict.judgement import SEVERITY_RANK, FailOn, Severity, Verdict, verdict_of
from twin.run import merge_assumptions


class Nodes(Struct, frozen=True, rename="camel"):
    zone: str
    pool: str
    # The node that they are copies of; empty for those that an autoscaler chooses.
    like: str
    count: int


class ZoneLoss(Struct, frozen=True, rename="camel"):
    """What it takes for the pods of one lost zone to run elsewhere."""

    zone: str
    # The nodes to add beforehand, and how many an autoscaler launches by itself.
    to_add: tuple[Nodes, ...] = ()
    launched: int = 0
    # The workloads that stay short however many nodes there are, as one whose disk is in the zone.
    stranded: tuple[str, ...] = ()


class Survival(NamedTuple):
    """How one entry point fares in one kind of fault, at worst."""

    severity: Severity
    lost_seconds: float
    lasting_error_rate: float
    worst: Tried

    @property
    def survives(self) -> bool:
        return self.severity in ("info", "warning")


@dataclass(frozen=True)
class Audit:
    fail_on: FailOn
    # Every run, in order. With a change: those with it, and its rollout.
    tried: tuple[Tried, ...]
    # Both worst first. Risks are errors and doubts, unless `--fail-on warning` is given.
    risks: tuple[Risk, ...]
    warnings: tuple[Risk, ...]
    graph: Graph
    nodes: dict[str, Place]
    blind_spots: tuple[str, ...]
    # The flags that make `twin run` use the same cluster and change.
    flags: tuple[str, ...] = ()
    zones: tuple[ZoneLoss, ...] = ()
    # With a change: the workloads that it touches, and the risks that are gone.
    touched: frozenset[str] | None = None
    fixed: tuple[Risk, ...] = ()
    # How many runs Ctrl-C left out, or could not be made.
    unfinished: int = 0
    interrupted: bool = False
    fixes: Fixes | None = None

    @cached_property
    def verdict(self) -> Verdict:
        findings = tuple(risk.worst.finding for risk in self.deciding)
        verdict = verdict_of(findings, self.fail_on)
        return "UNKNOWN" if verdict == "PASS" and self.unfinished else verdict

    @property
    def deciding(self) -> list[Risk]:
        return [risk for risk in self.risks if self.decides(risk)]

    @property
    def aside(self) -> list[Risk]:
        return [risk for risk in self.risks if not self.decides(risk)]

    def decides(self, risk: Risk) -> bool:
        """Whether it counts towards the verdict. With `--fail-on new`, an old risk does not."""
        if self.fail_on == "new":
            return risk.status in DECIDING
        return self.fail_on != "customer" or not risk.in_background

    def command(self, harm: Harm) -> str:
        return harm.fault.command(self.flags, harm.seed)

    @cached_property
    def kinds(self) -> list[Kind]:
        found = {each.fault.kind for each in self.tried}
        return [kind for kind in KINDS if kind in found]

    @cached_property
    def survival(self) -> dict[str, dict[Kind, Survival]]:
        """By entry point, the worst hit first."""
        table: dict[str, dict[Kind, Survival]] = {}
        for tried in self.tried:
            judgement, kind = tried.outcome.judgement, tried.fault.kind
            severities = judgement.loss_severities
            for each in judgement.entry_points:
                severity = severities.get(each.entry_point, "info")
                cell = Survival(severity, each.lost_seconds, each.lasting_error_rate, tried)
                row = table.setdefault(each.entry_point, {})
                row[kind] = max(row.get(kind, cell), cell, key=_badness)
        order = sorted(
            sorted(table), key=lambda e: max(map(_badness, table[e].values())), reverse=True
        )
        return {name: table[name] for name in order}

    @cached_property
    def nodes_to_add(self) -> list[Nodes]:
        """Enough for the loss of any one zone: in each place, the most that one loss takes."""
        every = sorted(
            (nodes for zone in self.zones for nodes in zone.to_add), key=lambda n: n.count
        )
        return [nodes for _, nodes in sorted({(n.zone, n.pool, n.like): n for n in every}.items())]

    @cached_property
    def assumptions(self) -> tuple[str, ...]:
        return merge_assumptions(dict.fromkeys(t.outcome.judgement.assumptions for t in self.tried))


def _badness(cell: Survival) -> tuple[int, float, float]:
    return SEVERITY_RANK[cell.severity], cell.lasting_error_rate, cell.lost_seconds
