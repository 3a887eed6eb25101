"""A brief as terminal text: labelled lines that are wrapped, coloured and limited in number."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Final

from twin.reports.render.brief import Brief, HeatMap, Item, Items, Notes, Section, Table, Topic
from twin.words import plain

_RED, _GREEN, _YELLOW, _MAGENTA, _BOLD, _DIM = "1;31", "1;32", "1;33", "1;35", "1", "2"
_COLORS: Final = {
    **dict.fromkeys(("FAIL", "DISAGREE", "error", "new", "worse"), _RED),
    **dict.fromkeys(("PASS", "AGREE", "ok", "better", "fixed", "cleared"), _GREEN),
    **dict.fromkeys(("UNKNOWN", "unknown"), _MAGENTA),
    "warning": _YELLOW,
}


class Terminal:
    """Lays out one brief. Control characters in its text are shown as escapes."""

    def __init__(self, brief: Brief, color: bool, width: int | None, everything: bool) -> None:
        self._brief, self._color, self._width, self._everything = brief, color, width, everything
        # The margin holds the labels. A brief without a verdict has none, and is only indented.
        self._margin = 9 if brief.verdict else 2
        self._lines: list[str] = []

    def render(self) -> str:
        self._add(self._brief.verdict, self._brief.headline, _BOLD)
        self._add("", self._brief.provenance, _DIM)
        self._gap()
        for label, text in self._brief.answers:
            self._add(label, text)
        for section in self._brief.sections_for("text"):
            self._gap()
            self._add_section(section)
        return "\n".join(self._lines).rstrip() + "\n"

    def _add_section(self, section: Section) -> None:
        total = len(section.rows)
        # Saying "and 1 more" would take as much room as showing that row.
        fits = section.most and total <= section.most + 1
        shown = total if self._everything or fits else section.most
        kinds: Counter[str] = Counter()
        match section:
            case Topic():
                self._lines.append(self._paint(plain(section.title), _BOLD))
                for row in section.rows:
                    self._add("", row)
            case Notes():
                for row in section.rows[:shown]:
                    self._add(section.label, row, hang=2)
            case Items():
                self._add_items(section.rows[:shown])
                kinds.update(item.kind for item in section.rows[shown:] if item.kind)
            case Table():
                self._add_table(section, shown)
            case HeatMap():
                rows = section.glyphs()[:shown]
                self._add(
                    "#", "".join(f"{n + 1:<3}" for n in range(len(rows[0][1]))).rstrip(), _DIM
                )
                for name, glyphs in rows:
                    self._add("", "  ".join([*glyphs, name]))
                self._add("", section.legend, _DIM)
        if shown < total:
            tally = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items())
            more = f"and {total - shown:,} more{tally and f': {tally}'}"
            label, more = ("", more) if shown else ("aside", tally or more)
            self._add(label, f"{more}; {self._brief.more_flag} lists them", _DIM)

    def _add_items(self, items: Sequence[Item]) -> None:
        """A fix is given once in a section, and a cause once among related items."""
        fixes: set[str] = set()
        for first in items:
            causes: list[str] = []
            for item in (first, *first.related):
                self._add(item.label, item.text, _BOLD if item is first else "")
                self._add("", item.figures, _DIM)
                for key, text in item.details:
                    if key == "fix" and not any(told.startswith(text) for told in fixes):
                        fixes.add(text)
                    elif key == "why" and not any(text in told for told in causes):
                        causes.append(text)
                    elif key in {"fix", "why"}:
                        continue
                    self._add("", f"{key}: {text}" if key and text else text, hang=len(key) + 2)
            self._gap()

    def _add_table(self, table: Table, shown: int) -> None:
        rows = [[plain(cell) for cell in row] for row in (table.header, *table.rows[:shown])]
        _, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        align = str.rjust if table.numeric else str.ljust
        for number, (label, name, *cells) in enumerate(rows):
            line = "  ".join([name.ljust(widths[0]), *map(align, cells, widths[1:])]).rstrip()
            self._add(label, line, "" if number else _DIM, sum(w + 2 for w in widths[:-1]))

    def _add(self, label: str, text: str, style: str = "", hang: int = 0) -> None:
        """Add a line, if there is text. Where it wraps, the rest is indented by `hang`."""
        lines = [plain(text)] if text else []
        if self._width:
            lines = textwrap.wrap(
                plain(text),
                max(self._width - self._margin, 40),
                subsequent_indent=" " * hang,
                break_long_words=False,
                break_on_hyphens=False,
            )
        for line in lines:
            margin = self._paint(label, _COLORS.get(label, _DIM)) + " " * (
                self._margin - len(label)
            )
            self._lines.append(margin + self._paint(line, style))
            label = ""

    def _gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self._color and style and text else text
