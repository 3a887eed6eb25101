"""Conditions on latency and on a Prometheus query, as they are written."""

import pytest

from tests.scenarios.texts import load
from twin.errors import InputError
from twin.scenarios.loading import dump_scenario

HEAD = "steps: []\ntraffic: [{service: web, rate: 20}]\nabort:\n- "


@pytest.mark.parametrize(
    ("entry", "fields"),
    [
        ("{query: 'sum(up{a=\"b\"})', min: -1.5, max: 8e9}", {"min": -1.5, "max": 8e9}),
        ("{query: up, max: 0.00001}", {"max": 1e-5, "min": None}),
        ("{query: up, max: 0}", {"max": 0}),
        ("{service: web, maxLatency: 0.3s, percentile: p99}", {"max_latency_ms": 300}),
    ],
)
def test_a_condition_is_read_and_survives_being_saved(entry, fields):
    scenario = load(HEAD + entry)
    assert {name: getattr(scenario.abort[0], name) for name in fields} == fields
    assert load(dump_scenario(scenario)).abort == scenario.abort


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{query: up}", "abort[0]: has no condition; add max or min"),
        ("{query: ' ', max: 1}", "query: expected PromQL"),
        ("{query: {a: b}, max: 1}", "found a mapping; write the query in quotes"),
        ("{query: up, max: 5%}", 'max: "5%" is not a plain number; write it in the query\'s own'),
        ("{query: up, max: nan}", "is not a plain number"),
        ("{query: up, min: 2, max: 1}", "min: is over max, 1, so no value would do"),
        ("{query: up, max: 1, namespace: a}", "namespace: does not apply to a query"),
        ("{query: up, finding: dark}", "finding: does not apply to a query"),
        ("{query: up, max: 1, window: 5s}", "window: applies to a service"),
        ("{service: web, max: 1}", "max: applies to a query"),
        ("{service: web}", "has no condition; add maxErrorRate or maxLatency"),
        ("{service: web, maxLatency: 300}", '"300" has no unit; write it like 300ms'),
        ("{service: web, maxLatency: 0s}", "maxLatency: cannot be 0"),
        ("{service: web, maxLatency: 1s, percentile: 90}", "write 50, 95 or 99"),
        ("{service: web, maxErrorRate: 1%, percentile: 99}", "needs a limit; add maxLatency"),
        ("{service: web, window: 5s}", "needs a limit; add maxErrorRate or maxLatency"),
    ],
)
def test_a_wrong_condition_names_its_place_and_the_fix(entry, message):
    with pytest.raises(InputError, match=r"^s\.yaml:4: abort\[0\]") as caught:
        load(HEAD + entry)
    assert message in str(caught.value)
