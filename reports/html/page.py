"""The frame that every report shares: its styles, its scripts and its charts' data."""

import base64
import gzip
import importlib.util
import json
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Final

import jinja2
import msgspec
from jinja2.bccache import Bucket
from markupsafe import Markup, escape

from twin.reports import words
from twin.reports.downtime.parts import LABELS, MEANINGS
from twin.reports.files import replace_file
from twin.reports.html import figures
from twin.reports.render.outline import sentence
from twin.reports.words import lost

_TEMPLATES: Final = Path(__file__).with_name("templates")
_TITLE_END: Final = " · k8s-twin</title>".encode()
_HEAD_BYTES: Final = 65_536
# Characters encoded at a time. A whole page would take three times its size in fresh memory.
_PIECE: Final = 32_768


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Keeps compiled templates with Python's own bytecode, which halves a small report's cost."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def render_page(template: str, /, **values: object) -> str:
    """Fill a template that extends `page.html`.

    Values are escaped. `macros.html` has the building blocks; `chart(ID, FIGURE, LABEL)` is one.
    """
    page = _environment().get_template(template).render(values)
    # Only pages with charts carry Plotly, which is most of their size.
    if 'class="chart"' not in page:
        return page
    head, _, tail = page.rpartition("</body>")
    ours = f"<script>{_asset('charts.js')}</script>\n"
    return "".join([head, "<script>", _plotly_js(), "</script>\n", ours, "</body>", tail])


def write_page(path: Path, page: str) -> None:
    """Write UTF-8 in any locale. A character that cannot be encoded is written as an escape."""
    pieces = (page[start : start + _PIECE] for start in range(0, len(page), _PIECE))
    replace_file(path, (piece.encode("utf-8", "backslashreplace") for piece in pieces))


def is_report(path: Path) -> bool:
    """Whether k8s-twin wrote this page."""
    with path.open("rb") as file:
        return _TITLE_END in file.read(_HEAD_BYTES)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        bytecode_cache=_CompiledTemplates(
            str(Path(importlib.util.cache_from_source(__file__)).parent)
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(asset=_asset, colours=figures, labels=LABELS, meanings=MEANINGS)
    environment.filters.update(
        sentence=sentence,
        span=words.span,
        count=words.count,
        percent=words.percent,
        listing=words.listing,
        lost=lost,
        shortened=figures.shortened,
        number=lambda value: f"{value:,.0f}",
        quoted_code=_quoted_code,
        figure_json=_figure_json,
        packed=_packed,
    )
    return environment


def _quoted_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`<]+)`", r"<code>\1</code>", str(escape(text))))


def _figure_json(figure: figures.Figure) -> Markup:
    # Without `<`, nothing in the data can end the script element that holds it.
    return Markup(msgspec.json.encode(figure).decode().replace("<", "\\u003c"))


def _packed(data: object) -> str:
    """Return gzipped JSON in base 64, which is small and holds no markup."""
    text = json.dumps(data, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _asset(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text(encoding="utf-8"))


@cache
def _plotly_js() -> str:
    """Read the bundle from Plotly's package without importing it, which would take too long."""
    spec = importlib.util.find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("reports need Plotly: pip install plotly")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes().decode()
