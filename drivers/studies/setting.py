"""What stays of a scenario when a study writes the steps."""

from twin.scenarios.format import Scenario


def setting_of(scenario: Scenario) -> Scenario:
    """Keep its facts, its traffic and what it expects of workloads and Services."""
    expect = tuple(e for e in scenario.expect if e.step is None and e.finding is None)
    abort = tuple(entry for entry in scenario.abort if entry.step is None)
    kept = {"expect": expect, "abort": abort, "defaults": scenario.defaults or not expect}
    return facts_of(scenario).model_copy(update={**kept, "traffic": scenario.traffic})


def facts_of(scenario: Scenario) -> Scenario:
    """Keep only what it says of the cluster."""
    said = dict.fromkeys(("steps", "traffic", "expect", "abort"), ())
    return scenario.model_copy(
        update={**said, "params": {}, "each": None, "duration_ms": None, "defaults": True}
    )
