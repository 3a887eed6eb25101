"""A page of terminal text: labelled lines, wrapped, coloured and cut to length."""

import textwrap
from collections.abc import Sequence
from typing import Final

from twin.words import plain

MOST_LINES: Final = 6
_GUTTER: Final = 9
_RED, _GREEN, _YELLOW, _MAGENTA, BOLD, DIM = "1;31", "1;32", "1;33", "1;35", "1", "2"
_COLORS: Final = {
    **dict.fromkeys(("FAIL", "DISAGREE", "error", "new", "worse"), _RED),
    **dict.fromkeys(("PASS", "AGREE", "ok", "better", "fixed"), _GREEN),
    **dict.fromkeys(("UNKNOWN", "unknown"), _MAGENTA),
    "warning": _YELLOW,
}


class Page:
    """Lines with a label in a gutter. All text passes through `plain` here."""

    def __init__(
        self, color: bool = False, width: int | None = None, everything: bool = False
    ) -> None:
        self.lines: list[str] = []
        self._color, self._width, self._everything = color, width, everything

    def add(self, label: str, text: str, style: str = "", hang: int = 0) -> None:
        text = plain(text)
        parts = [text]
        if self._width:
            parts = textwrap.wrap(
                text,
                max(self._width - _GUTTER, 40),
                subsequent_indent=" " * hang,
                break_long_words=False,
                break_on_hyphens=False,
            )
        for part in parts:
            gutter = self._paint(label, _COLORS.get(label, DIM)) + " " * (_GUTTER - len(label))
            self.lines.append(gutter + self._paint(part, style))
            label = ""

    def gap(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def room(self, wanted: int, most: int) -> int:
        """Return how many of `wanted` to show: counting one left out takes a line too."""
        return wanted if self._everything or wanted <= most + 1 else most

    def add_list(self, label: str, texts: Sequence[str], most: int = MOST_LINES) -> None:
        shown = self.room(len(texts), most)
        self.gap()
        for text in texts[:shown]:
            self.add(label, text, hang=2)
        self.add_rest(len(texts) - shown)

    def add_rest(self, left_out: int, flag: str = "--all") -> None:
        if left_out > 0:
            self.add("", f"and {left_out:,} more; {flag} lists them", DIM)

    def text(self) -> str:
        return "\n".join(self.lines).rstrip() + "\n"

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self._color and style and text else text
