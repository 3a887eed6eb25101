"""Units of simulated time, and durations that are drawn from a range."""

from typing import Final, NamedTuple

# Our own: simulated time counts in whole milliseconds.
SECOND_MS: Final = 1000
MINUTE_MS: Final = 60 * SECOND_MS
HOUR_MS: Final = 60 * MINUTE_MS
NEVER_MS: Final = 2**60


class Span(NamedTuple):
    """A duration, drawn uniformly between two bounds."""

    low_ms: int
    high_ms: int


AT_ONCE: Final = Span(0, 0)
NEVER: Final = Span(NEVER_MS, NEVER_MS)
