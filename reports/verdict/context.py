"""What the rules share while they judge one run, and where they put what they find."""

from functools import cached_property
from typing import Any, Final

from twin.graph import LossRow, Tier, is_entry_point
from twin.reports.timeline.initial_index import services_of
from twin.reports.timeline.reader import TimelineReader
from twin.reports.timeline.tracks import Track
from twin.reports.verdict.addon_waits import stop_in_force
from twin.reports.verdict.call_chains import CallChains
from twin.reports.verdict.event_causes import Cause
from twin.reports.verdict.fitting import fit_remedy
from twin.reports.verdict.identity import finding_id
from twin.reports.verdict.judgement import EntryPointResult, Finding, Severity
from twin.reports.verdict.losses import entry_point_results, losses_by_entry_point, measured_losses
from twin.reports.verdict.measurements import Measurements
from twin.reports.verdict.remedies import REMEDIES
from twin.reports.words import listing
from twin.run import Doubt, Ending, Run
from twin.scenarios.findings import ON_REQUESTS, Code
from twin.scenarios.format import Scenario

# A run that ends in one of these ways says nothing of what would have happened next.
CUT_SHORT: Final[tuple[Ending, ...]] = ("eventLimit", "aborted", "interrupted", "lostSight")
# No controller, modelled or not, replaces a pod sooner than this.
_REACTION_MS: Final = 2000


class Context(Measurements):
    def __init__(self, timeline: TimelineReader, scenario: Scenario, run: Run) -> None:
        super().__init__(timeline, run)
        self.scenario = scenario
        self.findings: list[Finding] = []
        self.margin = 1.0

    def report(
        self,
        code: Code,
        severity: Severity,
        subject: Track | str,
        summary: str,
        cause: Cause,
        at_ms: int | None = None,
        **details: Any,
    ) -> None:
        """The subject is a workload's track, or a name such as `step-2`, or empty for the run."""
        if isinstance(subject, Track):
            key = finding_id(code, subject.ref, subject.initial)
            details["workload"] = subject.ref
        else:
            key = f"{code}:{subject}" if subject else code
        fix = "" if severity == "info" else fit_remedy(self, cause, details.get("workload"))
        details = {"workload": None, "fix": fix, "category": cause.category} | details
        details["tier"], details["addon"] = self._tier(code, details["workload"]), cause.addon
        details["at_seconds"] = None if at_ms is None else at_ms / 1000
        self.findings.append(Finding(key, severity, summary=summary, cause=cause.text, **details))

    def _tier(self, code: Code, workload: str | None) -> Tier:
        """Failed requests are the customers', whoever is to blame. The run is the platform's."""
        if code in ON_REQUESTS:
            return "customer"
        return self.run.graph.tier_of(workload) if workload else "platform"

    def report_unobserved(
        self, code: Code, summary: str, cause: str, fix: str, subject: str = ""
    ) -> None:
        """Report a doubt that is about no one workload."""
        self.report(code, "unknown", subject, summary, Cause(cause, "unobserved"), fix=fix)

    def note_margin(self, margin: float) -> None:
        """Note how far one rule was from being broken, from 1 (untouched) to 0."""
        self.margin = min(self.margin, margin)

    def still_changing(self, ref: str) -> bool:
        """Whether the workload could still have changed, had the run gone on."""
        run = self.run
        if run.ended_because in CUT_SHORT:
            return True
        if run.ended_because == "horizon":
            # If a loop ended the run, any workload may be unfinished. If a step did, none is.
            return bool(run.unsettled_workloads)
        if run.unsettled_workloads or run.source == "twin":
            return ref in run.unsettled_workloads
        return bool(run.unsettled)

    def certain_until_ms(self, track: Track) -> int | None:
        """Return when something unmodelled, such as an operator, could first have helped it."""
        if track.ref not in self.excuses:
            return None
        turns = track.all("unschedulable") or [
            event
            for what in ("terminating", "deleted", "failed", "created", "ungated")
            for event in track.all(what)[:1]
        ]
        # If no pod was removed, its owner could have acted once the pod turned unready.
        turns = turns or track.all("unready")
        return min((event.time_ms for event in turns), default=0) + _REACTION_MS

    def severity_at(self, track: Track, time_ms: int) -> Severity:
        """A rule that is broken at this time is an error, unless a doubt may explain it."""
        until_ms = self.certain_until_ms(track)
        return "error" if until_ms is None or time_ms <= until_ms else "unknown"

    def severity_at_end(self, track: Track, severity: Severity = "error") -> Severity:
        """Return the severity of a workload's failure to recover."""
        return (
            "unknown" if track.ref in self.excuses or self.still_changing(track.ref) else severity
        )

    def fix_at_end(self, track: Track, cause: Cause) -> str:
        if doubt := self.excuses.get(track.ref):
            return doubt.remedy
        if self.still_changing(track.ref):
            return REMEDIES["unsettled"]
        return fit_remedy(self, cause, track.ref)

    def has_traffic(self, track: Track) -> bool:
        if not self.loaded_services or track.initial is None:
            return False
        return not self.loaded_services.isdisjoint(services_of(track.ref, track.initial))

    def labels(self, ref: str) -> list[dict[str, str]]:
        initial = self.run.initial.workloads.get(ref)
        return initial.labels if initial else self.run.new_workloads.get(ref, [])

    @cached_property
    def losses(self) -> dict[str, list[LossRow]]:
        if self.run.source == "live":
            return measured_losses(self.timeline.traffic)
        return losses_by_entry_point(self.run)

    @cached_property
    def entry_points(self) -> dict[str, EntryPointResult]:
        return {each.entry_point: each for each in entry_point_results(self.run, self.losses)}

    @cached_property
    def chains(self) -> CallChains:
        return CallChains(self.run.graph)

    @cached_property
    def excuses(self) -> dict[str, Doubt]:
        """By workload or budget, the doubt that turns its failure to recover into an unknown."""
        return {d.workload: d for d in self.run.doubts if d.excuses and d.workload}

    @cached_property
    def loaded(self) -> set[str]:
        """The Services and entry points that traffic goes to."""
        declared = {entry.target(self.scenario.namespace) for entry in self.scenario.traffic}
        return declared | self.timeline.traffic.keys()

    @cached_property
    def loaded_services(self) -> set[str]:
        return {target for target in self.loaded if not is_entry_point(target)}

    @cached_property
    def faults(self) -> str:
        """The faults in force at the end, as `a1 is still cordoned`; empty if there are none."""
        faults = self.timeline.nodes.faults()
        parts = []
        for state in ("dead", "cordoned", "tainted"):
            if nodes := [node for node, fault in faults.items() if fault == state]:
                parts.append(f"{listing(nodes, 2)} {'are' if nodes[1:] else 'is'} still {state}")
        stops = filter(None, map(stop_in_force, self.timeline.tracks.values()))
        parts += {f"{stop.detail} is still stopped": None for stop in stops}
        return " and ".join(parts)
