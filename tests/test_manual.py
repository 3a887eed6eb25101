"""The files that the manual names exist, and its table of names has every controller."""

import re

import pytest

from tests.paths import ROOT

ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/*.md")), ids=lambda page: page.name)
def test_each_source_file_that_a_page_names_exists(page):
    for path in re.findall(r"`([\w/]+/\w+\.py)`", page.read_text()):
        assert (ROOT / path).exists() or (ROOT / "twin" / path).exists(), path


def test_each_controller_has_its_kubernetes_name():
    for file in (ROOT / "twin/controllers").glob("*.py"):
        if re.search(r"^class \w+(Controller|Collector)\b", file.read_text(), re.MULTILINE):
            assert f"`controllers/{file.name}`" in ARCHITECTURE
