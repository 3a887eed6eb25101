"""A brief as Markdown, short enough for a comment on a pull request."""

import re
from collections.abc import Sequence
from typing import Final

from twin.reports.render.brief import Brief, HeatMap, Item, Items, Notes, Section, Table, Topic
from twin.words import plain

_MOST_ROWS: Final = 20
_MARKUP: Final = re.compile(r"[\\`*_\[\]|~#$!]")
_ENTITIES: Final = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def render_markdown(brief: Brief) -> str:
    blocks = [
        brief.verdict and f"## {brief.verdict}: {_escape(brief.headline)}",
        _escape(brief.provenance),
        "\n".join(f"- {_escape(text)}" for _, text in brief.answers),
    ]
    for section in brief.sections_for("markdown"):
        title, total = _escape(section.title), len(section.rows)
        more = f"And {total - _MOST_ROWS:,} more." if total > _MOST_ROWS else ""
        if section.folded:
            summary = f"<details><summary>{title} ({total:,})</summary>"
            blocks += [summary, _body(section), more, "</details>"]
        else:
            level = "##" if isinstance(section, Topic) else "###"
            blocks += [title and f"{level} {title}", _body(section), more]
    return "\n\n".join(filter(None, blocks)) + "\n"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a table of plain text, without its first column if that is empty."""
    start = 0 if any(row[0] for row in rows) else 1
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(map(_escape, line[start:]))} |" for line in lines)


def _body(section: Section) -> str:
    match section:
        case Topic():
            return "\n\n".join(map(_escape, section.rows[:_MOST_ROWS]))
        case Notes():
            return "\n".join(f"- {_escape(row)}" for row in section.rows[:_MOST_ROWS])
        case Table():
            return table(section.header, section.rows[:_MOST_ROWS])
        case HeatMap():
            rows = [[name, *glyphs] for name, glyphs in section.glyphs()[:_MOST_ROWS]]
            header = ["Workload", *section.columns][: len(rows[0])]
            return f"{table(header, rows)}\n\n{section.legend}"
        case Items(columns=columns):
            items = [each for item in section.rows[:_MOST_ROWS] for each in (item, *item.related)]
            if not columns:
                return "\n".join(map(_list_entry, items))
            rows = [
                [i.label, i.text, *(dict(i.details).get(c, "") for c in columns)] for i in items
            ]
            return table(["", "Finding", *map(str.capitalize, columns)], rows)


def _list_entry(item: Item) -> str:
    details = (_escape(f"{key}: {text}" if key else text) for key, text in item.details if text)
    return "\n  - ".join([f"- **{item.label}** {_escape(item.text)}", *details])


def _escape(text: str) -> str:
    """Return inline Markdown that shows the text as it is, even in a table's cell."""
    return _MARKUP.sub(r"\\\g<0>", plain(text)).translate(_ENTITIES)
