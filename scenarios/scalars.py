"""The types that kubectl gives to YAML's unquoted scalars."""

import math
import re
from typing import Any, Final

_NULLS: Final = frozenset({"", "~", "null", "Null", "NULL"})
_WORDS: Final[dict[str, bool | None]] = {
    **dict.fromkeys(_NULLS),
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF"), False),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER: Final = re.compile(
    r"[+-]?(?:0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|0[oO][0-7]{1,22}|(0[0-7]{0,22})|[1-9]\d{0,19})",
    re.ASCII,
)
_FLOAT: Final = re.compile(r"[+-]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][+-]?\d+)?", re.ASCII)


class Plain(str):
    """An unquoted scalar or a `--set` value. The field that receives it decides its type."""

    __slots__ = ()


def resolve(text: str) -> Any:
    """Return what kubectl makes of an unquoted scalar."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        return int(digits, 8 if match[1] else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # kubectl sends JSON, where 1e3 and 1.0 are written as integers.
        return int(number) if number.is_integer() and abs(number) < 1e21 else number
    return text


def as_plain(text: str) -> Plain | None:
    return None if text in _NULLS else Plain(text)
