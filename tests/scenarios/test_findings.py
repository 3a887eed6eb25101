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


def test_each_code_in_the_manual_is_known():
    table = (ROOT / "docs/verdict.md").read_text().split("## Findings")[1].split("\n## ")[0]
    cells = " ".join(re.findall(r"^\|([^|]*)\|", table, re.MULTILINE))
    documented = set(re.findall(r"`([a-z-]+)`", cells))
    assert "short" in documented
    assert documented - CODES == set()


def test_each_known_code_can_be_reported():
    assert [code for code in sorted(CODES) if not re.search(f'"{code}[":]', SOURCE)] == []
