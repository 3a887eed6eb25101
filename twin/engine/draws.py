"""Keyed randomness: a draw depends on its seed, purpose and key, never on other draws."""

from typing import Final
from zlib import crc32

from twin.engine.spans import Span

_MASK: Final = 2**64 - 1
_STRATA: Final = 5


class Draws:
    def __init__(self, seed: int, purpose: str) -> None:
        block, self._turn = divmod(seed - 1, _STRATA)
        self._salt, self._block_salt = _salt(seed, purpose), _salt(block, f"{purpose} strata")

    def bits(self, key: str, ordinal: int = 0) -> int:
        """Return 64 well-mixed bits."""
        return _mix(self._salt + (crc32(key.encode()) << 32) + ordinal)

    def below(self, bound: int, key: str, ordinal: int = 0) -> int:
        """Return an integer from 0 to `bound` - 1."""
        return self.bits(key, ordinal) % bound

    def span_ms(self, span: Span, key: str, ordinal: int = 0) -> int:
        """Draw uniformly from the span.

        Seeds 1 to 5 each draw from a different fifth of it, as do 6 to 10 and so on. This is Latin
        hypercube sampling: a few seeds show the whole range of every timing.
        """
        low, high = span
        if low == high:
            return low
        subject = (crc32(key.encode()) << 32) + ordinal
        shift, step = divmod(_mix(self._block_salt + subject), _STRATA - 1)
        stratum = (shift + self._turn * (step + 1)) % _STRATA
        width = high - low + 1
        return low + (stratum * width + _mix(self._salt + subject) % width) // _STRATA


def _salt(seed: int, purpose: str) -> int:
    return _mix((seed << 32 ^ crc32(purpose.encode())) * 0x9E3779B97F4A7C15)


def _mix(x: int) -> int:
    x &= _MASK
    x = ((x ^ x >> 31) * 0xBF58476D1CE4E5B9) & _MASK
    x = ((x ^ x >> 29) * 0x94D049BB133111EB) & _MASK
    return x ^ x >> 32
