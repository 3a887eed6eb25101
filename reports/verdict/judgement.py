"""What the judge says of a run. In JSON, the fields are in camel case."""

from collections.abc import Iterable
from typing import Final, Literal, NamedTuple, get_args

from msgspec import Struct

from twin.graph import RootCause, Tier
from twin.run import Run
from twin.scenarios.findings import LOST_SECONDS, Code, ExpectationCode

Verdict = Literal["PASS", "FAIL", "UNKNOWN"]
# `unknown` is a doubt: it fails nothing, and forbids a PASS.
Severity = Literal["error", "unknown", "warning", "info"]
FailOn = Literal["error", "warning", "new", "customer"]

# An entry point that loses fewer seconds than this counts as unharmed.
_LEAST_LOSS: Final = 0.05

EXIT_CODES: Final[dict[Verdict, int]] = {"PASS": 0, "FAIL": 1, "UNKNOWN": 3}
# Higher is worse.
VERDICT_RANK: Final[dict[Verdict, int]] = {"PASS": 0, "UNKNOWN": 1, "FAIL": 2}
SEVERITY_RANK: Final[dict[Severity, int]] = {"info": 0, "warning": 1, "unknown": 2, "error": 3}

# Why it happened, for programs; docs/verdict.md explains each.
Category = Literal[
    "single-replica",
    "co-located",
    "no-budget",
    "slow-detection",
    "stuck-terminating",
    "pinned-to-dead-node",
    "eviction-paused",
    "no-capacity",
    "no-scale-up",
    "do-not-disrupt",
    "addon-down",
    "addon-stopped",
    "volume-zone",
    "volume-attach",
    "anti-affinity",
    "topology-spread",
    "node-affinity",
    "no-node",
    "gated",
    "budget-blocks",
    "budgets-overlap",
    "tolerates-cordon",
    "bare-pod",
    "create-refused",
    "image-pull",
    "missing-config",
    "node-pressure",
    "crash-loop",
    "out-of-memory",
    "not-ready",
    "unanswered",
    "preempted",
    "rollout",
    "control-plane",
    "data-loss",
    "misplaced",
    "job-failed",
    "step",
    "traffic",
    "latency",
    "overload",
    "no-endpoints",
    "wrong-port",
    "load-balancer",
    "traffic-policy",
    "mesh-down",
    "quorum",
    "failover",
    "operator-budget",
    "deadline",
    "pre-existing",
    "unsettled",
    "unobserved",
    "other",
]
# The categories of findings that a change to another workload or to the nodes can cause.
SHARED_CAUSES: Final[frozenset[Category]] = frozenset(
    {
        *("no-capacity", "no-scale-up", "no-node", "preempted", "eviction-paused"),
        *("create-refused", "volume-zone", "anti-affinity", "topology-spread", "node-affinity"),
    }
)


class Finding(Struct, frozen=True, rename="camel"):
    # `CODE:SUBJECT`, or `CODE` for the whole run. Free of pod and node names, and unique in a run.
    id: str
    severity: Severity
    # `NAMESPACE/Kind/name`
    workload: str | None
    summary: str
    cause: str = ""
    fix: str = ""
    category: Category = "other"
    # When it began, in seconds from the start.
    at_seconds: float | None = None
    # How long users felt it: a workload's time dark, or the seconds' worth of failed requests.
    downtime_seconds: float = 0.0
    # The replicas that are lacking: at the end, or at worst if an expectation is broken.
    missing_replicas: int = 0
    # What else a fix would edit, each as `NAMESPACE/Kind/name`: budgets, Services.
    objects: tuple[str, ...] = ()
    tier: Tier = "customer"
    # The add-on whose outage is to blame, if the category is `addon-down`.
    addon: str = ""

    @property
    def code(self) -> Code:
        return self.id.partition(":")[0]  # type: ignore[return-value]

    @property
    def entry_point(self) -> str | None:
        """The entry point whose lost seconds it reports. Its `workload` is then the root cause."""
        return self.objects[0] if self.objects and self.code in LOST_SECONDS else None


class WorkloadResult(Struct, frozen=True, rename="camel"):
    """How an affected workload fared."""

    workload: str
    # At the end.
    desired: int
    min_ready: int
    min_serving: int
    # Dark: nothing serving, though replicas are wanted.
    downtime_seconds: float
    # Its longest time short of replicas; None if it is still short at the end.
    recovered_after_seconds: float | None
    # The severity of its worst finding; None if it has no finding.
    severity: Severity | None = None
    cause: str = ""
    ready_at_start: int = 0
    ready_at_end: int = 0
    pending_at_end: int = 0
    gated_at_end: int = 0
    # When it first lost a pod; None if it lost none.
    disrupted_at_seconds: float | None = None
    # Each time dark, as (from, until) in seconds.
    outages: tuple[tuple[float, float], ...] = ()
    tier: Tier = "customer"


class EntryPointResult(Struct, frozen=True, rename="camel"):
    # `NAMESPACE/Kind/name`
    entry_point: str
    # The share of its requests that failed, summed over time, and that share in its worst second.
    lost_seconds: float
    peak_error_rate: float
    # The share that goes on failing once the cluster has settled.
    lasting_error_rate: float = 0.0
    # Worst first.
    root_causes: tuple[RootCause, ...] = ()


class ServiceResult(Struct, frozen=True, rename="camel"):
    # `NAMESPACE/NAME`
    service: str
    requests: float
    failures: float


class StepResult(Struct, frozen=True, rename="camel"):
    number: int
    action: str
    targets: tuple[str, ...]
    outcome: Literal["finished", "failed", "running", "notStarted"]
    started_seconds: float | None = None
    ended_seconds: float | None = None
    cause: str = ""


class ExpectationResult(Struct, frozen=True, rename="camel"):
    # The entry under `expect`, on one line.
    condition: str
    outcome: Literal["met", "broken", "unchecked"]
    # Empty if it was met.
    reason: str = ""


class Judgement(Struct, frozen=True, rename="camel"):
    verdict: Verdict
    # Findings and workloads are ordered worst first.
    findings: tuple[Finding, ...] = ()
    workloads: tuple[WorkloadResult, ...] = ()
    services: tuple[ServiceResult, ...] = ()
    steps: tuple[StepResult, ...] = ()
    assumptions: tuple[str, ...] = ()
    # How far the run stayed from an error: 1 if nothing was disturbed, 0 or less if it has one.
    margin: float = 1.0
    # Every entry point, worst first.
    entry_points: tuple[EntryPointResult, ...] = ()
    # In the scenario's order.
    expectations: tuple[ExpectationResult, ...] = ()

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def downtime_seconds(self) -> float:
        """The time dark that the findings blame, over all workloads."""
        return sum(w.downtime_seconds for w in self.workloads if w.severity != "info")

    @property
    def lost_seconds(self) -> float:
        return sum(each.lost_seconds for each in self.entry_points)

    @property
    def hurt_entry_points(self) -> list[EntryPointResult]:
        return [
            e for e in self.entry_points if e.lost_seconds >= _LEAST_LOSS or e.lasting_error_rate
        ]

    @property
    def loss_severities(self) -> dict[str, Severity]:
        """By entry point, the severity of the worst finding on what it loses."""
        return {f.entry_point: f.severity for f in reversed(self.findings) if f.entry_point}

    @property
    def badness(self) -> tuple[int, int, int, float, int, float]:
        """A sort key: the greater, the worse."""
        severities = [finding.severity for finding in self.findings]
        errors, warnings = severities.count("error"), severities.count("warning")
        rank, lost = VERDICT_RANK[self.verdict], int(self.lost_seconds)
        return rank, lost, errors, self.downtime_seconds, warnings, -self.margin

    def of(self, severity: Severity) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == severity]


class Judged(NamedTuple):
    run: Run
    judgement: Judgement


def counts(finding: Finding, fail_on: FailOn) -> bool:
    """Under `customer`, a background workload counts only for a drain or an expectation."""
    if fail_on != "customer" or finding.tier != "background":
        return True
    return finding.code == "drain-blocked" or finding.code in get_args(ExpectationCode)


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=VERDICT_RANK.__getitem__)


def verdict_of(findings: tuple[Finding, ...], fail_on: FailOn = "error") -> Verdict:
    """`new` needs a run to compare with; on one run alone it counts as `error`."""
    severities = {finding.severity for finding in findings if counts(finding, fail_on)}
    if "error" in severities or (fail_on == "warning" and "warning" in severities):
        return "FAIL"
    return "UNKNOWN" if "unknown" in severities else "PASS"
