"""`twin report` overwrites only a page that twin wrote."""

from pathlib import Path

from tests.paths import TESTS


def test_report_replaces_its_own_page_and_no_other(twin):
    run = TESTS / "reports/folder/format-1"
    Path("index.html").write_text("mine")
    code, _, err = twin("report", run, "--out", "index.html")
    assert (code, Path("index.html").read_text()) == (2, "mine")
    assert "choose another --out" in err
    codes = [twin("report", run, "--out", "page.html")[0] for _ in range(2)]
    assert codes[0] == codes[1] != 2
