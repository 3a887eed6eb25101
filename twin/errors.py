"""The errors that callers can act on."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from twin.words import listed

if TYPE_CHECKING:
    from twin.events import Reason


class InputError(ValueError):
    """Bad input (exit code 2). The message names the place and the fix."""


class ClusterUnreachableError(RuntimeError):
    """A live cluster cannot be reached, or refuses our credentials (exit code 4)."""


class RefusedError(Exception):
    """A request or a step was refused. `status` is the HTTP status that the API server gives."""

    def __init__(self, message: str, status: int = 403, reason: "Reason" = "") -> None:
        super().__init__(message)
        self.status, self.reason = status, reason

    def reworded(self, message: str) -> "RefusedError":
        """Return the same refusal with another message, such as one that adds where it was."""
        return RefusedError(message, self.status, self.reason)


def combined(errors: Sequence[RefusedError], most: int = 3) -> RefusedError:
    """Return one refusal for several. A reason that waiting cannot mend comes first."""
    order = ("NoController", "WebhookFailed", "StillTerminating")
    telling = next((error for each in order for error in errors if error.reason == each), errors[0])
    return telling.reworded(listed(dict.fromkeys(map(str, errors)), most, "; "))


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put a place, such as a flag, in front of the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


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
