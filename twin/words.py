"""Names and other users' text, made fit for a sentence."""

from collections.abc import Iterable


def plain(text: str) -> str:
    """Return one line, with control and other invisible characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def listed(names: Iterable[str], most: int = 5, separator: str = ", ") -> str:
    """Join names for a sentence, counting those past `most`."""
    every = list(names)
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return separator.join(every[:most]) + more
