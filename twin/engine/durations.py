"""Go's durations, such as `1m30s`, in which Kubernetes' flags and our scenarios are written."""

import re
from fractions import Fraction
from typing import Final

from twin.engine.spans import HOUR_MS, MINUTE_MS, SECOND_MS

DECIMAL: Final = r"(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})"
# Upstream constant: unitMap, in Go's time package.
_UNITS_MS: Final[dict[str, Fraction | int]] = {
    "ns": Fraction(1, 10**6),
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"), Fraction(1, 1000)),
    "ms": 1,
    "s": SECOND_MS,
    "m": MINUTE_MS,
    "h": HOUR_MS,
}
_PART: Final = re.compile(rf"({DECIMAL})({'|'.join(_UNITS_MS)})")
_DURATION: Final = re.compile(rf"\+?(?:{_PART.pattern}){{1,8}}")


def go_duration_ms(text: str) -> Fraction | None:
    """Return the exact milliseconds, or None if the text is not a duration."""
    if not _DURATION.fullmatch(text):
        return None
    parts = _PART.findall(text)
    return sum((Fraction(number) * _UNITS_MS[unit] for number, unit in parts), Fraction())
