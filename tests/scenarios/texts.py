"""Reads a scenario from its text."""

from twin.scenarios.loading import parse_scenario_file


def load(text, namespace="default", **params):
    return parse_scenario_file(text.encode(), "s.yaml").fill(params, namespace)
