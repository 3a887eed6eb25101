"""A game day has settled only when its measured requests say so."""

from types import SimpleNamespace

import pytest

from twin.drivers.live.gameday.calm import Calm
from twin.drivers.live.gameday.expected import Expected
from twin.run import Initial, Run, TrafficRow
from twin.scenarios.format import Scenario


def rows(*failures, start=0, rate=10):
    return [TrafficRow(s, "default", "web", rate, n) for s, n in enumerate(failures, start)]


def calm_of(forecast=(), expect=()):
    recorder = SimpleNamespace(now_ms=0, last_change_ms=0, settled=lambda: True)
    run = Run("twin", 1, Initial(), [], 1000 * len(forecast), "settled", traffic=rows(*forecast))
    scenario = Scenario(traffic=[{"service": "web", "rate": 10}], expect=expect)
    return Calm(recorder, Expected([run]), scenario), recorder


@pytest.mark.parametrize(
    ("failures", "expect", "failing"),
    [(1, [], False), (4, [], True), (4, [{"service": "web", "maxErrorRate": 0.05}], False)],
)
def test_failures_that_are_allowed_are_not_called_failing(failures, expect, failing):
    calm, _ = calm_of(expect=expect)
    calm.observe(rows(failures, rate=90))
    assert bool(calm.failing()) == failing


@pytest.mark.parametrize(
    ("forecast", "real", "settled"),
    [((0, 2, 0), (3, 0, 0), False), ((0, 2, 2), (3, 2, 1), True), ((0, 0, 0), (0, 0, 1), False)],
)
def test_only_failures_that_last_in_the_forecast_may_last(forecast, real, settled):
    calm, _ = calm_of(forecast)
    calm.observe(rows(*real))
    assert calm.settled() == settled


@pytest.mark.parametrize(("late_failures", "end_ms"), [(0, 4600), (3, None)])
def test_the_end_waits_for_the_requests_under_way(late_failures, end_ms):
    calm, recorder = calm_of()
    calm.observe(rows(0, 0, 0))
    recorder.now_ms = 4600
    assert calm.end_ms(3) is None

    calm.observe(rows(late_failures, start=3))
    recorder.now_ms = 5600
    assert calm.end_ms(4) == end_ms
