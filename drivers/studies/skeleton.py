"""A scenario's skeleton: what is left of the user's scenario when a study writes the steps."""

from twin.scenarios.format import Scenario


def skeleton_of(scenario: Scenario) -> Scenario:
    """Keep its facts, its traffic and what it expects of workloads and Services."""
    expect = tuple(e for e in scenario.expect if e.step is None and e.finding is None)
    abort = tuple(entry for entry in scenario.abort if entry.step is None)
    defaults = scenario.defaults or not expect
    kept = facts_of(scenario)
    return kept.with_fields(traffic=scenario.traffic, expect=expect, abort=abort, defaults=defaults)


def facts_of(scenario: Scenario) -> Scenario:
    """Keep only what it says about the cluster, such as behaviors and settings."""
    emptied = dict.fromkeys(("steps", "traffic", "expect", "abort"), ())
    return scenario.with_fields(**emptied, params={}, each=None, duration_ms=None, defaults=True)
