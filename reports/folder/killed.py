"""Judges a real run whose process was killed before it could, from the rows that it wrote."""

from pathlib import Path

from msgspec.structs import replace

from twin.reports.verdict.judge import judge
from twin.reports.verdict.judgement import Finding, Judgement, verdict_of
from twin.reports.words import span
from twin.run import Run
from twin.scenarios.loading import load_profile, load_scenario


def judge_killed(folder: Path, run: Run) -> Judgement:
    """No `expect` or `ignore` can waive the doubt that it was cut short, so it never passes."""
    scenario, profile = (folder / "inputs" / name for name in ("scenario.yaml", "profile.yaml"))
    played = load_scenario(scenario)
    found = judge(run, played, played.ignores(load_profile(profile) if profile.exists() else None))
    cut_short = Finding(
        "unsettled",
        "unknown",
        None,
        f"the run was cut short, and its last row is at {span(run.ended_ms / 1000)}",
        "its process was killed, or is still running",
        "run it again",
        "unsettled",
        tier="platform",
    )
    errors = found.of("error")
    others = (f for f in found.findings if f.severity != "error" and f.id != cut_short.id)
    findings = (*errors, cut_short, *others)
    return replace(found, verdict=verdict_of(findings), findings=findings)
