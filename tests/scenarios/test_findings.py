"""The table of codes, the manual and the source agree. mypy holds the rules to the table."""

import re

from tests.paths import ROOT
from twin.scenarios.findings import CODES

SOURCE = "".join(
    file.read_text()
    for package in ("twin", "reports", "drivers")
    for file in (ROOT / package).rglob("*.py")
    if file != ROOT / "twin/run.py"  # It lists the doubts' codes.
)


def test_the_manual_explains_exactly_the_known_codes():
    page = (ROOT / "docs/verdict.md").read_text()
    tables = page[page.index("## Findings") : page.index("## Expectations")]
    cells = " ".join(re.findall(r"^\|([^|]*)\|", tables, re.MULTILINE))
    assert set(re.findall(r"`([a-z-]+)`", cells)) == CODES


def test_each_known_code_can_be_reported():
    assert [code for code in sorted(CODES) if not re.search(f'"{code}[":]', SOURCE)] == []
