"""A study's brief as text, Markdown, JUnit, JSON or a page."""

from typing import Final

from twin.reports.render.document import json_document
from twin.reports.render.escaping import markdown
from twin.reports.render.junit import junit_document
from twin.reports.render.markdown import folded, table
from twin.reports.render.page import BOLD, DIM, Page
from twin.reports.studies.brief import Brief, HeatMap, Items, Notes, Part, Table
from twin.words import plain

_MOST_ITEMS: Final = 8
_MOST_ROWS: Final = 12
_MOST_COLUMNS: Final = 16
_GLYPHS: Final = {"error": "X", "unknown": "?", "warning": "!", "ok": "o", "": "."}
_LEGEND: Final = "X error, ? unknown, ! warning, o disturbed without harm, . untouched"


def render(
    brief: Brief,
    output: str = "text",
    *,
    color: bool = False,
    width: int | None = None,
    everything: bool = False,
) -> str:
    if output == "json":
        return json_document(brief.document)
    if output == "junit":
        return junit_document({brief.study: brief.cases})
    if output == "markdown":
        return _markdown(brief)
    page = Page(color, width, everything)
    page.add(brief.verdict, brief.headline, BOLD)
    page.add("", brief.provenance, DIM)
    page.gap()
    for label, text in brief.answers:
        page.add(label, text)
    for part in brief.parts:
        if part.rows:
            _add_part(page, part)
    return page.text()


def render_html(brief: Brief) -> str:
    from twin.reports.html.page import render_page

    return render_page("study.html", brief=brief)


def _add_part(page: Page, part: Part) -> None:
    if isinstance(part, Notes):
        page.add_list(part.label, part.rows)
        return
    shown = page.room(len(part.rows), _MOST_ITEMS if isinstance(part, Items) else _MOST_ROWS)
    page.gap()
    if isinstance(part, Items):
        _add_items(page, part, shown)
    elif isinstance(part, Table):
        _add_table(page, part, shown)
    else:
        _add_heat_map(page, part, shown)
    page.add_rest(len(part.rows) - shown)


def _add_items(page: Page, part: Items, shown: int) -> None:
    fixes: set[str] = set()
    for item in part.rows[:shown]:
        page.add(item.label, item.text, BOLD)
        for key, text in item.details:
            if text and text not in fixes:
                page.add("", f"{key}: {text}", hang=len(key) + 2)
            if key == "fix":
                fixes.add(text)
        page.gap()


def _add_table(page: Page, part: Table, shown: int) -> None:
    rows = [[plain(cell) for cell in row] for row in (part.header, *part.rows[:shown])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row[1:], widths[1:], strict=True))
        style = DIM if row is rows[0] else ""
        page.add(
            row[0], "  ".join(cells).rstrip(), style, hang=sum(widths[1:-1]) + 2 * len(row) - 4
        )


def _add_heat_map(page: Page, part: HeatMap, shown: int) -> None:
    columns = min(len(part.columns), _MOST_COLUMNS)
    page.add("#", "".join(f"{n + 1:<3}" for n in range(columns)).rstrip(), DIM)
    for name, cells in part.rows[:shown]:
        glyphs = (_GLYPHS[cell.tone if cell else ""] for cell in cells[:columns])
        page.add("", f"{'  '.join(glyphs)}  {name}")
    page.add("", _LEGEND, DIM)


def _markdown(brief: Brief) -> str:
    blocks = [f"## {brief.verdict}: {markdown(brief.headline)}", markdown(brief.provenance)]
    blocks.append("\n".join(f"- {markdown(text)}" for _, text in brief.answers))
    for part in brief.parts:
        if not part.rows:
            continue
        if isinstance(part, Notes):
            notes = table((part.title,), [(row,) for row in part.rows])
            blocks.append(folded(part.title, len(part.rows), notes))
        elif isinstance(part, Table):
            blocks += [f"### {part.title}", table(part.header, part.rows)]
        elif isinstance(part, Items):
            blocks += [f"### {part.title}", _markdown_items(part)]
        else:
            header = ["Workload", *map(markdown, part.columns[:_MOST_COLUMNS])]
            rows = [
                [name, *(_GLYPHS[c.tone if c else ""] for c in cells[:_MOST_COLUMNS])]
                for name, cells in part.rows
            ]
            blocks.append(folded(part.title, len(rows), f"{table(header, rows)}\n\n{_LEGEND}"))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _markdown_items(part: Items) -> str:
    lines = []
    for item in part.rows[: 2 * _MOST_ITEMS]:
        lines.append(f"- **{item.label}** {markdown(item.text)}")
        lines += [f"  - {key}: {markdown(text)}" for key, text in item.details if text]
    if (more := len(part.rows) - 2 * _MOST_ITEMS) > 0:
        lines.append(f"- And {more:,} more.")
    return "\n".join(lines)
