"""The errors that callers can act on."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input (exit code 2). The message names the place and the fix."""


class ClusterUnreachableError(RuntimeError):
    """A live cluster cannot be reached, or refuses our credentials (exit code 4)."""


class RefusedError(Exception):
    """The simulated API server refused a request, with the real one's status and reason."""

    def __init__(self, message: str, status: int = 403) -> None:
        super().__init__(message)
        self.status = status


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that `word` most likely misspells."""
    word, by_lower = word.lower(), {choice.lower(): choice for choice in choices}
    if word in by_lower:
        return by_lower[word]
    # Swapped letters, and a name without its generated suffix, are closer than difflib thinks.
    letters = sorted(word)
    likely = [name for name in by_lower if len(name) == len(word) and sorted(name) == letters]
    close = difflib.get_close_matches(word, likely, n=1, cutoff=0.6)
    close = close or sorted(name for name in by_lower if name.startswith(f"{word}-"))
    close = close or difflib.get_close_matches(word, by_lower, n=1, cutoff=0.5)
    return by_lower[close[0]] if close else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return the tail of an error message: the nearest choice, else a few of them."""
    names = sorted(choices)
    if close := nearest(word, names):
        return f'; use "{close}"'
    if not names:
        return "; there are none"
    return f"; use one of {', '.join(names[:8])}{', ...' if len(names) > 8 else ''}"
