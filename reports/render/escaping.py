"""Keeps names and messages text in Markdown."""

import re
from typing import Final

from twin.words import plain

_MARKUP: Final = re.compile(r"[\\`*_\[\]|~#$!]")
_ENTITIES: Final = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def markdown(text: str) -> str:
    """Return inline Markdown that shows the text as it is, in a table's cell too."""
    return _MARKUP.sub(r"\\\g<0>", plain(text)).translate(_ENTITIES)
