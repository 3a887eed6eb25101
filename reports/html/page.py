"""The frame that every report shares: its styles, its scripts and its charts' data."""

import base64
import gzip
import importlib.util
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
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


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Keeps compiled templates with Python's own bytecode, which halves a small report's cost."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@dataclass(frozen=True)
class Page:
    """A report. `str` gives all of it, which with Plotly's bundle takes 20 MB of memory."""

    without_plotly: str

    def chunks(self) -> Iterator[bytes]:
        """Yield UTF-8. A character that cannot be encoded is written as an escape."""
        html = self.without_plotly.encode("utf-8", "backslashreplace")
        head, end, tail = html.rpartition(b"</body>")
        yield head
        # Only pages with charts carry Plotly, which is most of their size.
        if b'class="chart"' in head:
            for script in (_plotly_path(), _TEMPLATES / "charts.js"):
                yield from (b"<script>", script.read_bytes(), b"</script>\n")
        yield end + tail

    def __str__(self) -> str:
        return b"".join(self.chunks()).decode()


def render_page(template: str, /, **values: object) -> Page:
    """Fill a template that extends `page.html`.

    Values are escaped. `macros.html` has the building blocks; `chart(ID, FIGURE, LABEL)` is one.
    """
    return Page(_environment().get_template(template).render(values))


def write_page(path: Path, page: Page) -> None:
    replace_file(path, page.chunks())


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


def _plotly_path() -> Path:
    """Find the bundle in Plotly's package without importing it, which would take too long."""
    spec = importlib.util.find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("reports need Plotly: pip install plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"
