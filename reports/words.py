"""Durations, counts and lists, as a person would say them."""

from collections.abc import Iterable
from functools import lru_cache

from twin.words import listed


def span(seconds: float) -> str:
    """Return `0.4 s`, `48 s`, `5 min 51 s` or `4 h 36 min`."""
    if 0 < seconds < 9.95:
        return f"{max(round(seconds, 1), 0.1):g} s"
    return _whole_span(round(seconds))


@lru_cache(maxsize=4096)
def _whole_span(whole: int) -> str:
    if whole < 120:
        return f"{whole} s"
    if whole < 3600:
        return f"{whole // 60} min" + (f" {whole % 60} s" if whole % 60 else "")
    hours, minutes = divmod(round(whole / 60), 60)
    return f"{hours} h" + (f" {minutes} min" if minutes else "")


def latency(milliseconds: float) -> str:
    """Return `2.4 ms`, `300 ms` or `1,002 ms`."""
    return f"{milliseconds:.2g} ms" if milliseconds < 9.95 else f"{milliseconds:,.0f} ms"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(fraction: float) -> str:
    return f"{100 * fraction:.3g} %"


def listing(names: Iterable[str], most: int = 3) -> str:
    """Return `a`, `a and b`, or `a, b, c and 4 more`, without repeats."""
    unique = list(dict.fromkeys(names))
    if len(unique) > most:
        return listed(unique, most)
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))


def lost(seconds: float) -> str:
    """Return `0.4 s` or `351 s`. Lost seconds count failed requests, so they are never minutes."""
    return f"{seconds:,.{int(0 < seconds < 9.95)}f} s"


def lost_seconds(seconds: float) -> str:
    return f"{seconds:,.0f} lost seconds" if seconds >= 9.95 else f"{seconds:.2g} lost seconds"
