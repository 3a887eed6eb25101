"""Rehearses one scenario of `twin regress`, and reduces its runs to what the baseline needs."""

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from twin.drivers.saving.inputs import REDACTED, redacted
from twin.drivers.simulated.rehearse import rehearse
from twin.drivers.studies.audit.auditing import Auditor
from twin.drivers.studies.nightly.suite import AUDIT, Member
from twin.drivers.studies.runner import Runner
from twin.drivers.studies.sweep import sweep
from twin.drivers.studies.trials import digest
from twin.reports.audit.words import headline_of
from twin.reports.regress.nightly import Outcome
from twin.reports.regress.sight import sight_of
from twin.reports.rehearsal import Rehearsal
from twin.reports.verdict.change import worst_findings
from twin.reports.verdict.judgement import VERDICT_RANK, Finding, counts
from twin.run import Run
from twin.scenarios.loading import is_library


@dataclass(frozen=True)
class NightlyJob:
    """What all scenarios of one `twin regress` command share."""

    runner: Runner
    namespace: str
    seeds: Sequence[int] | None
    # The flags that make `twin run` use the same cluster.
    flags: Sequence[str]


def outcome_of(member: Member, job: NightlyJob) -> Outcome:
    runner, prepared, file = job.runner, job.runner.prepared, member.file
    rehearsals: list[tuple[Mapping[str, str], Rehearsal]]
    if member.each:
        swept = sweep(runner, file, member.params, job.namespace, member.each, job.seeds)
        rehearsals = [(member.params | r.target.params, r.rehearsal) for r in swept.results]
    else:
        runner.begin(f"Rehearsing {file.name}")
        scenario = file.fill(member.params, job.namespace)
        rehearsals = [(member.params, rehearse(prepared, scenario, job.seeds))]

    findings = worst_findings(f for _, rehearsal in rehearsals for f in rehearsal.findings)
    worst = {finding.id: finding for finding in findings if finding.severity != "info"}
    commands, spreads = {}, {}
    private = _redacted_params(member, rehearsals[0][0]) if rehearsals else {}
    for given, rehearsal in rehearsals:
        params = {**given, **private}
        shortest: dict[str, float] = {}
        for each in (f for _, judgement in rehearsal.runs for f in judgement.findings):
            shortest[each.id] = min(each.downtime_seconds, shortest.get(each.id, math.inf))
        for finding in rehearsal.findings:
            if worst.get(finding.id) is finding:
                sets = (word for name in params for word in ("--set", f"{name}={params[name]}"))
                seed = "--seed", str(rehearsal.seed_of(finding))
                words = "twin", "run", member.source, *sets, *job.flags, *seed
                commands[finding.id] = shlex.join(words)
                spreads[finding.id] = round(finding.downtime_seconds - shortest[finding.id], 3)
    return Outcome(
        file.name,
        max((rehearsal.verdict for _, rehearsal in rehearsals), key=VERDICT_RANK.__getitem__),
        findings,
        commands,
        inputs=_inputs(job, [*_text_of(member), member.params, member.each]),
        spread_seconds=spreads,
        real_error_seconds=_error_against_real(rehearsals[0][1], member.real_runs),
        sight=sight_of(prepared.base.snapshot),
    )


def audit_outcome(job: NightlyJob) -> Outcome:
    """Keep each kind of error or doubt once for each root cause. Warnings come and go."""
    found = Auditor(job.runner, job.seeds, job.flags).as_found()
    findings, commands, major = dict[str, Finding](), dict[str, str](), set[str]()
    for risk, harm in ((each, harm) for each in found.risks for harm in each.harms):
        finding = harm.finding
        if finding.severity == "warning":
            continue
        key = f"{finding.code}:{risk.id}" if finding.workload else finding.id
        workload = risk.workload or finding.workload
        summary = headline_of(risk, harm).removeprefix(f"{workload} ")
        named = {"id": key, "workload": workload, "summary": f"{summary}, in {harm.fault.phrase}"}
        findings.setdefault(key, msgspec.structs.replace(finding, **named))
        commands.setdefault(key, found.command(harm))
        # Whether a zone or a reclaim takes every pod of some add-on changes from night to night.
        if counts(finding, "customer") and (finding.tier == "customer" or harm.fault.is_small):
            major.add(key)
    return Outcome(
        AUDIT,
        found.verdict,
        worst_findings(findings.values()),
        commands,
        inputs=_inputs(job, AUDIT),
        # The faults that miss a workload cost it nothing, so its runs differ by the whole figure.
        spread_seconds={key: finding.downtime_seconds for key, finding in findings.items()},
        sight=sight_of(job.runner.prepared.base.snapshot),
        minor=frozenset(findings.keys() - major),
    )


def _text_of(member: Member) -> list[object]:
    """Return what the user wrote. A library scenario is ours to edit, so a constant stands for it.

    The constant is its name, or else the text that the first release hashed into its baselines.
    """
    file = member.file
    if not is_library(member.source):
        return [file.body, file.params]
    data = Path(__file__).with_name("first_library.json").read_bytes()
    return msgspec.json.decode(data, type=dict[str, list[object]]).get(file.name, [file.name])


def _inputs(job: NightlyJob, scenario: object) -> dict[str, str]:
    prepared = job.runner.prepared
    scheduler = msgspec.to_builtins(prepared.scheduler, order="deterministic", enc_hook=repr)
    return {
        "scenario": digest(scenario),
        "profile": digest(prepared.profile.written()),
        "scheduler's configuration": digest(scheduler),
        "choice of seeds": digest(job.seeds),
    }


def _redacted_params(member: Member, params: Mapping[str, str]) -> dict[str, str]:
    """Return a placeholder for each parameter that a run folder would redact."""
    kept = redacted(member.file.fill(params), salt="").params
    return {name: REDACTED for name in member.params if kept.get(name) == REDACTED}


def _error_against_real(rehearsal: Rehearsal, real_runs: Sequence[Run]) -> float | None:
    if not real_runs:
        return None
    from twin.reports.compare.comparison import Side, compare

    forecast = Side("twin", [run for run, _ in rehearsal.runs])
    pairs = compare(forecast, [Side("real", [run]) for run in real_runs]).pairs
    return max((pair.worst_error for pair in pairs if len(pair.matched)), default=None)
