"""Timers share SimPy's queue with its events, and decide when a run ends."""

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
