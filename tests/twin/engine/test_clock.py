"""Timers share SimPy's queue with its events, and decide when a run ends."""

from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from twin.engine.clock import Clock


def test_timers_and_processes_take_turns_by_time_and_then_by_creation():
    clock, seen = Clock(), []

    def note(what):
        seen.append((what, clock.now_ms, clock.env.now))

    def process():
        yield clock.sleep(20)
        note("process")
        clock.after(-5, note, "overdue")

    clock.after(20, note, "before")
    clock.env.process(process())
    clock.after(10, lambda: clock.after(10, note, "after"))
    clock.after(15, note, "cancelled").cancel()
    assert clock.run(1000, settle=True)
    assert seen == [(what, 20, 20) for what in ("before", "process", "after", "overdue")]


def test_run_stops_at_its_end_and_goes_on_from_there():
    clock, seen = Clock(), []
    clock.after(30, seen.append, "timer")
    assert not clock.run(25)
    assert (seen, clock.now_ms, clock.env.now, clock.pending) == ([], 25, 25, 1)
    clock.in_background(100, seen.append, "background")
    assert clock.run(1000, settle=True)
    assert (seen, clock.now_ms) == (["timer"], 30)


def test_soon_calls_once_for_all_that_ask_before_the_call():
    clock, seen = Clock(), []

    def look():
        seen.append(clock.now_ms)

    for delay_ms in (5, 5, 7):
        clock.after(delay_ms, clock.soon, look)
    clock.run(1000, settle=True)
    assert seen == [5, 7]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from([0, 1, 9_999, 10_000, 10_001, 600_000]), max_size=4)))
def test_near_and_far_timers_fire_in_one_order(chains):
    clock, fired, numbers = Clock(), [], count()

    def follow(delays):
        if delays:
            clock.after(delays[0], fire, clock.now_ms + delays[0], next(numbers), delays[1:])

    def fire(due_ms, number, delays):
        assert clock.now_ms == due_ms
        fired.append((due_ms, number))
        follow(delays)

    def process(delays):
        for delay_ms in delays:
            due_ms = clock.now_ms + delay_ms
            yield clock.sleep(delay_ms)
            assert clock.now_ms == due_ms

    for delays in chains:
        follow(delays)
        clock.env.process(process(delays))
    clock.run(10_000)
    assert clock.run(10**9, settle=True)
    assert fired == sorted(fired)
    assert len(fired) == sum(map(len, chains))
